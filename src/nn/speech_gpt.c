#include "nn/speech_gpt.h"

#include "graph/ops.h"
#include "nn/dvae.h"

#define DEVIATION 0.02F
#define DROPOUT 0.1F
#define NORM_EPSILON 1e-5F

static int declare_embedding(const vf_scope *scope, int rows, int width, const char *name) {
    return vf_scope_add(scope, vf_matrix_param(rows, width, vf_fill_normal, 1, DEVIATION), false,
                        name, ".weight");
}

void vf_speech_gpt_declare(vf_speech_gpt *gpt, vf_speech_gpt_spec spec, const vf_scope *s) {
    vf_conditioning_declare(&gpt->conditioning, VF_DVAE_BANDS, spec.width, spec.heads, s);
    vf_speech_gpt_declare_decoder(gpt, spec, s);
}

void vf_speech_gpt_declare_decoder(vf_speech_gpt *gpt, vf_speech_gpt_spec spec, const vf_scope *s) {
    const vf_scope transformer = vf_scope_within(s, "gpt.");
    vf_token_stream *text = &gpt->text, *audio = &gpt->audio;
    int width = spec.width;
    text->start = spec.text.start;
    audio->start = spec.audio.start;
    text->embedding = declare_embedding(s, spec.text.size, width, "text_embedding");
    audio->embedding = declare_embedding(s, spec.audio.size, width, "mel_embedding");
    vf_gpt2_declare(&gpt->transformer,
                    (vf_gpt2_spec){spec.layers, width, spec.heads, DROPOUT, spec.lora},
                    &transformer);
    audio->positions = declare_embedding(s, spec.audio.positions, width, "mel_pos_embedding.emb");
    text->positions = declare_embedding(s, spec.text.positions, width, "text_pos_embedding.emb");
    gpt->final_norm = vf_norm_declare(s, width, NORM_EPSILON, false, "final_norm");
    text->head = vf_linear_declare(s, width, spec.text.size, 2, vf_fill_uniform, "text_head");
    audio->head = vf_linear_declare(s, width, spec.audio.size, 2, vf_fill_uniform, "mel_head");
}

// A stretch pads with zeros, so the ids pass through it less the padding.
vf_tensor vf_pad_ids(vf_graph *graph, vf_tensor ids, int padding, vf_shape like) {
    return vf_add_scalar(graph,
                         vf_slice_rows(graph, vf_add_scalar(graph, ids, (float)-padding), 0, like),
                         (float)padding);
}

vf_tensor vf_stream_embed(vf_graph *graph, const vf_token_stream *stream, vf_tensor ids,
                          vf_tensor positions) {
    vf_tensor rows = vf_gather(graph, vf_read(graph, stream->embedding), ids);
    return vf_add(graph, rows, vf_gather(graph, vf_read(graph, stream->positions), positions));
}

vf_tensor vf_stream_embed_before(vf_graph *graph, const vf_token_stream *stream,
                                 vf_tensor targets) {
    vf_shape rows = vf_shape_of(graph, targets);
    vf_tensor delayed =
        vf_slice_rows(graph, vf_add_scalar(graph, targets, (float)-stream->start), -1, rows);
    vf_tensor ids = vf_add_scalar(graph, delayed, (float)stream->start);
    return vf_stream_embed(graph, stream, ids, vf_arange(graph, rows));
}

vf_tensor vf_row_counts(vf_graph *graph, vf_shape shape) {
    return vf_sum_elements(graph, vf_fill(graph, vf_with_channels(shape, 1), 1));
}

// For each row of `like`, its number plus its clip's `offset`.
static vf_tensor rows_from(vf_graph *graph, vf_tensor offset, vf_shape like) {
    vf_tensor offsets = vf_repeat(graph, offset, like);
    return vf_add(graph, offsets, vf_arange(graph, like));
}

static vf_shape joined_shape(vf_graph *graph, int prefix_rows, vf_shape text, vf_shape audio) {
    int64_t *rows = vf_alloc(graph->clips, sizeof *rows, graph->error);
    for (int clip = 0; vf_graph_ok(graph) && clip < graph->clips; clip++)
        rows[clip] = prefix_rows + vf_clip_rows(text, clip) + vf_clip_rows(audio, clip);
    vf_shape all = vf_graph_ok(graph) ? vf_ragged_shape(graph, rows, 1) : (vf_shape){0};
    vf_free(rows);
    return all;
}

// The prefix and then the text's rows, with zeros after them up to the length of `all`.
static vf_tensor prompt_of(vf_graph *graph, const vf_speech_gpt *gpt, vf_tensor prefix,
                           vf_tensor tokens, vf_shape all) {
    int prefix_rows = (int)vf_longest_clip(vf_shape_of(graph, prefix));
    vf_tensor x = vf_slice_rows(graph, prefix, 0, all);
    vf_tensor rows = vf_stream_embed_before(graph, &gpt->text, tokens);
    return vf_add(graph, x, vf_slice_rows(graph, rows, -prefix_rows, all));
}

void vf_speech_gpt_prefill(vf_graph *graph, const vf_speech_gpt *gpt, vf_tensor prefix,
                           vf_tensor tokens) {
    int64_t rows = vf_shape_of(graph, prefix).rows + vf_shape_of(graph, tokens).rows;
    vf_gpt2_prefill(graph, &gpt->transformer,
                    prompt_of(graph, gpt, prefix, tokens, vf_even_shape(graph, rows, 1)));
}

vf_speech_rows vf_speech_gpt_apply(vf_graph *graph, const vf_speech_gpt *gpt, vf_tensor prefix,
                                   vf_tensor tokens, vf_tensor codes) {
    int prefix_rows = (int)vf_longest_clip(vf_shape_of(graph, prefix));
    vf_shape text = vf_shape_of(graph, tokens), audio = vf_shape_of(graph, codes);
    vf_shape all = joined_shape(graph, prefix_rows, text, audio);
    vf_tensor first_code = vf_add_scalar(graph, vf_row_counts(graph, text), (float)prefix_rows);

    vf_tensor x = prompt_of(graph, gpt, prefix, tokens, all);
    vf_tensor rows = vf_stream_embed_before(graph, &gpt->audio, codes);
    x = vf_add(graph, x,
               vf_gather(graph, rows, rows_from(graph, vf_scale(graph, first_code, -1), all)));
    x = vf_layer_norm_apply(graph, gpt->final_norm, vf_gpt2_apply(graph, &gpt->transformer, x));
    return (vf_speech_rows){x, vf_gather(graph, x, rows_from(graph, first_code, audio))};
}

vf_tensor vf_chunked_cross_entropy(vf_graph *graph, vf_tensor logits, vf_tensor targets,
                                   vf_tensor counts, int chunks) {
    vf_tensor share = vf_exp(graph, vf_scale(graph, vf_log_clamped(graph, counts, 1), -1));
    share = vf_scale(graph, share, 1 / (float)chunks);
    vf_tensor entropy = vf_sum_elements(graph, vf_cross_entropy(graph, logits, targets));
    vf_tensor loss = vf_new_loss(graph);
    vf_add_rows(graph, loss, entropy, share);
    return loss;
}
