// The losses. A clip's rows are its prefix, its text and its codes, the last two padded to the
// longest of its chunk, and each chunk's mean weighs the same.
#include "models/tortoise/tortoise.h"

// Lengths that each clip has. T and M are the most tokens and codes in its chunk.
enum {
    PADDED_TEXT, // T
    TEXT_ROWS,   // T + 2
    OWN_CODES,   // of its first M, those that stand before the stop codes
    CODE_ROWS,   // M + 2
    CHUNK_CLIPS,
    LENGTH_COUNT
};

typedef struct {
    vf_shape shapes[LENGTH_COUNT];
    int chunks;
} layout;

static int64_t whole_codes(const tortoise_config *c, vf_lengths clip_lengths) {
    return c->trains_on_silence ? vf_tortoise_codes(c)
                                : (clip_lengths.frames - 1) * VF_DVAE_HOP / c->samples_a_code;
}

static layout lay_out(vf_graph *graph, const tortoise_config *c, const vf_lengths *all_lengths) {
    int clips = graph->clips, chunk = (int)vf_ceil_div(clips, c->chunks);
    layout l = {.chunks = (int)vf_ceil_div(clips, chunk)};
    int64_t *lengths = vf_alloc((int64_t)LENGTH_COUNT * clips, sizeof *lengths, graph->error);
    for (int clip = 0; lengths && clip < clips; clip++) {
        int first = clip / chunk * chunk, end = (int)vf_min(first + chunk, clips);
        vf_lengths most = {0};
        for (int other = first; other < end; other++)
            most = vf_lengths_max(most, all_lengths[other]);
        int64_t codes = vf_min(whole_codes(c, most), vf_tortoise_codes(c));
        const int64_t own[LENGTH_COUNT] = {[PADDED_TEXT] = most.symbols,
                                           [TEXT_ROWS] = most.symbols + 2,
                                           [OWN_CODES] =
                                               vf_min(whole_codes(c, all_lengths[clip]) + 1, codes),
                                           [CODE_ROWS] = codes + 2,
                                           [CHUNK_CLIPS] = end - first};
        for (int64_t i = 0; i < LENGTH_COUNT; i++)
            lengths[i * clips + clip] = own[i];
    }
    for (int64_t i = 0; lengths && i < LENGTH_COUNT; i++)
        l.shapes[i] = vf_ragged_shape(graph, lengths + i * clips, 1);
    vf_free(lengths);
    return l;
}

static vf_tensor prefix_of(vf_graph *graph, const tortoise *t, vf_tensor windows) {
    const tortoise_config *c = &t->config;
    vf_tensor vectors = vf_conditioning_vectors(graph, &t->gpt.conditioning, windows,
                                                c->has_inference_skip),
              sum = VF_NONE;
    vf_trace(graph, vectors, (vf_axes){3, {graph->clips, c->windows, c->width}},
             "out/conditioning");
    if (!c->averages_windows)
        return vf_reshape(graph, vectors, c->width);
    for (int i = 0; i < c->windows; i++)
        sum = vf_add(graph, sum, vf_channels_of(graph, vectors, i * c->width, c->width));
    return vf_scale(graph, sum, 1 / (float)c->windows);
}

static vf_tensor codes_of(vf_graph *graph, const tortoise *t, vf_tensor field) {
    if (!t->encodes_in_step)
        return field;
    vf_tensor codes = vf_dvae_quantise(graph, &t->encoder, field);
    vf_tensor mel = vf_dvae_reconstruct(graph, &t->decoder, codes);
    vf_trace(graph, codes, (vf_axes){2, {graph->clips, vf_tortoise_codes(&t->config)}},
             "out/codes");
    vf_trace(graph, mel, vf_padded_axes(graph, mel), "out/decoded_mel");
    return codes;
}

// The mean over the chunks of each one's mean over its clips and rows.
static vf_tensor mean_entropy(vf_graph *graph, const layout *l, vf_tensor logits, vf_tensor targets,
                              const char *name) {
    vf_trace(graph, logits, vf_padded_axes(graph, logits), "out/%s", name);
    vf_tensor rows = vf_row_counts(graph, vf_shape_of(graph, targets));
    vf_tensor count = vf_multiply(graph, rows, vf_row_counts(graph, l->shapes[CHUNK_CLIPS]));
    return vf_chunked_cross_entropy(graph, logits, targets, count, l->chunks);
}

typedef struct {
    vf_tensor text, audio, total;
} losses;

static losses losses_of(const tortoise *t, vf_graph *graph, const vf_lengths *all_lengths) {
    const tortoise_config *c = &t->config;
    vf_tensor in[VF_MAX_FIELDS] = {0};
    vf_example_inputs(&t->model, graph, all_lengths, in);
    layout l = lay_out(graph, c, all_lengths);

    vf_tensor tokens = vf_slice_rows(graph, in[TORTOISE_TOKENS], 0, l.shapes[PADDED_TEXT]);
    tokens = vf_pad_ids(graph, tokens, c->text.stop, l.shapes[TEXT_ROWS]);
    vf_tensor codes =
        vf_slice_rows(graph, codes_of(graph, t, in[TORTOISE_CODES]), 0, l.shapes[OWN_CODES]);
    codes = vf_pad_ids(graph, codes, c->audio.stop, l.shapes[CODE_ROWS]);
    vf_tensor prefix = prefix_of(graph, t, in[TORTOISE_WINDOWS]);
    vf_speech_rows rows = vf_speech_gpt_apply(graph, &t->gpt, prefix, tokens, codes);

    // The text's head starts at row 1 however long the prefix is, as the original's does.
    losses result;
    vf_tensor text = vf_slice_rows(graph, rows.all, 1, l.shapes[TEXT_ROWS]);
    result.text = mean_entropy(graph, &l, vf_linear_apply(graph, t->gpt.text.head, text), tokens,
                               "text_logits");
    result.audio = mean_entropy(graph, &l, vf_linear_apply(graph, t->gpt.audio.head, rows.audio),
                                codes, "mel_logits");
    result.total = vf_scale(graph, result.text, c->text.loss_weight);
    result.total = vf_add(graph, result.total, vf_scale(graph, result.audio, c->audio.loss_weight));
    return result;
}

void vf_tortoise_build_step(const vf_model *model, vf_graph *graph, const vf_lengths *all_lengths) {
    const tortoise *t = (const tortoise *)model;
    losses l = losses_of(t, graph, all_lengths);
    vf_optimizer adam = vf_optimizer_begin(graph, t->config.adam);
    adam.ema_decay = t->config.ema_decay;
    vf_autograd tape = vf_autograd_for(graph, t->weights);
    vf_backward_and_step(&adam, &tape, l.total);
    vf_report_loss(&adam, "gpt_total", l.total);
    vf_report_loss(&adam, "mel_ce", l.audio);
    vf_report_loss(&adam, "text_ce", l.text);
    vf_optimizer_end(&adam);
}

void vf_tortoise_build_validation(const vf_model *model, vf_graph *graph,
                                  const vf_lengths *all_lengths) {
    vf_output(graph, losses_of((const tortoise *)model, graph, all_lengths).total, (vf_axes){0},
              "gpt_total");
}
