// The GPT's parameters, with the original's names, order and starting values, and the rows that it
// reads.
#include "models/tortoise/tortoise.h"

#define DEVIATION 0.02F
#define DROPOUT 0.1F

static int declare_embedding(const vf_scope *scope, int rows, int width, const char *name) {
    return vf_scope_add(scope, vf_matrix_param(rows, width, vf_fill_normal, 1, DEVIATION), false,
                        name, ".weight");
}

static void declare_conditioning(tortoise *t, const vf_scope *scope) {
    int width = t->config.width;
    t->conditioning_entry = vf_linear_declare(scope, TORTOISE_BANDS, width, 3, vf_fill_uniform,
                                              "conditioning_encoder.init");
    for (int i = 0; i < TORTOISE_CONDITIONING_BLOCKS; i++) {
        tortoise_conditioning_block *b = &t->conditioning[i];
        const vf_scope block = vf_scope_within(scope, "conditioning_encoder.attn.%d.", i);
        b->norm = vf_norm_declare(&block, width, TORTOISE_NORM_EPSILON, false, "norm");
        b->qkv = vf_linear_declare(&block, width, 3 * width, 3, vf_fill_uniform, "qkv");
        b->out = vf_linear_declare(&block, width, width, 3, NULL, "proj_out");
    }
}

void vf_tortoise_declare(vf_model *model, vf_params *params) {
    tortoise *t = (tortoise *)model;
    const tortoise_config *c = &t->config;
    const vf_scope s = {params, "", c->lora_rank > 0, TORTOISE_UNDECAYED};
    const vf_scope gpt = vf_scope_within(&s, "gpt.");
    const vf_gpt2_spec spec = {
        c->layers, c->width, c->heads, DROPOUT, {c->lora_rank, c->lora_scale}};
    t->weights.first = params->count;
    declare_conditioning(t, &s);
    t->text.embedding = declare_embedding(&s, c->text.size, c->width, "text_embedding");
    t->audio.embedding = declare_embedding(&s, c->audio.size, c->width, "mel_embedding");
    vf_gpt2_declare(&t->gpt, spec, &gpt);
    t->audio.positions =
        declare_embedding(&s, c->audio.positions, c->width, "mel_pos_embedding.emb");
    t->text.positions =
        declare_embedding(&s, c->text.positions, c->width, "text_pos_embedding.emb");
    t->final_norm = vf_norm_declare(&s, c->width, TORTOISE_NORM_EPSILON, false, "final_norm");
    t->text.head = vf_linear_declare(&s, c->width, c->text.size, 2, vf_fill_uniform, "text_head");
    t->audio.head = vf_linear_declare(&s, c->width, c->audio.size, 2, vf_fill_uniform, "mel_head");
    t->weights.end = params->count;
    if (t->encodes_in_step) {
        vf_tortoise_declare_encoder(model, params);
        vf_tortoise_declare_decoder(model, params);
    }
}

// A stretch pads with zeros, so the ids pass through it less the padding.
vf_tensor vf_tortoise_pad(vf_graph *graph, vf_tensor ids, int padding, vf_shape like) {
    return vf_add_scalar(graph,
                         vf_slice_rows(graph, vf_add_scalar(graph, ids, (float)-padding), 0, like),
                         (float)padding);
}

vf_tensor vf_tortoise_embed(vf_graph *graph, const tortoise_stream *stream, vf_tensor ids,
                            vf_tensor positions) {
    vf_tensor rows = vf_gather(graph, vf_read(graph, stream->embedding), ids);
    return vf_add(graph, rows, vf_gather(graph, vf_read(graph, stream->positions), positions));
}

vf_tensor vf_tortoise_embed_before(vf_graph *graph, const tortoise_stream *stream, int start,
                                   vf_tensor targets) {
    vf_shape rows = vf_shape_of(graph, targets);
    vf_tensor delayed =
        vf_slice_rows(graph, vf_add_scalar(graph, targets, (float)-start), -1, rows);
    vf_tensor ids = vf_add_scalar(graph, delayed, (float)start);
    return vf_tortoise_embed(graph, stream, ids, vf_arange(graph, rows));
}
