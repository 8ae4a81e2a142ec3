// Tortoise's tensors, with the original's names, order and starting values.
#include "models/tortoise/tortoise.h"
#include "nn/fill.h"

#include <stdio.h>

#define DEVIATION 0.02F

typedef struct {
    vf_store *store;
    const tortoise_config *config;
    const char *scope; // the start of each name
} declarer;

static int add(declarer d, vf_slot slot, int group, const char *name, const char *ending) {
    slot.role = d.config->lora_rank ? VF_BUFFER : VF_WEIGHT;
    slot.group = group;
    slot.start.site = vf_random_key(vf_random_key(vf_hash(d.scope), name), ending);
    if (slot.role == VF_BUFFER && group == TORTOISE_MATRICES && d.store->numerics.bf16)
        slot.shape.type = VF_BF16;
    return vf_store_add(d.store, slot, "%s%s%s", d.scope, name, ending);
}

static vf_slot matrix(int rows, int columns, vf_filler *fill, int fan, float gain) {
    return (vf_slot){.role = VF_WEIGHT,
                     .shape = vf_shared_shape(rows, columns),
                     .axes = {2, {rows, columns, 1}},
                     .fill = fill,
                     .start = {.fan = fan, .gain = gain}};
}

static int declare_vector(declarer d, int size, vf_filler *fill, int fan, const char *name,
                          const char *ending) {
    vf_slot slot = vf_vector_slot(VF_WEIGHT, size, fill);
    slot.start = (vf_start){.fan = fan, .gain = 1};
    return add(d, slot, TORTOISE_UNDECAYED, name, ending);
}

static int declare_table(declarer d, int rows, const char *name) {
    return add(d, matrix(rows, d.config->width, vf_fill_normal, 1, DEVIATION), TORTOISE_UNDECAYED,
               name, ".weight");
}

static tortoise_layer declare_norm(declarer d, const char *name) {
    tortoise_layer norm = {declare_vector(d, d.config->width, vf_fill_ones, 1, name, ".weight")};
    norm.bias = declare_vector(d, d.config->width, NULL, 1, name, ".bias");
    return norm;
}

// With a `rank` of 3, files hold it as a convolution of one tap.
static tortoise_layer declare_linear(declarer d, int out, int in, int rank, vf_filler *fill,
                                     const char *name) {
    vf_slot kernel = matrix(out, in, fill, in, 1);
    kernel.axes.rank = rank;
    tortoise_layer layer = {add(d, kernel, TORTOISE_MATRICES, name, ".weight")};
    layer.bias = declare_vector(d, out, fill, in, name, ".bias");
    return layer;
}

// An adapter starts with no effect (Hu et al., 2021).
static void declare_adapter(declarer d, tortoise_projection *p, int in, int out, const char *name) {
    int rank = d.config->lora_rank;
    vf_slot down = matrix(in, rank, vf_fill_uniform, in, 1);
    down.start.site = vf_random_key(vf_hash(d.scope), name);
    p->down = vf_store_add(d.store, down, VF_LORA_PREFIX "%s%s.weight.down", d.scope, name);
    p->up = vf_store_add(d.store, matrix(rank, out, NULL, 1, 1), VF_LORA_PREFIX "%s%s.weight.up",
                         d.scope, name);
}

static tortoise_projection declare_projection(declarer d, int in, int out, int fan,
                                              const char *name) {
    tortoise_projection p = {add(d, matrix(in, out, vf_fill_normal, fan, DEVIATION),
                                 TORTOISE_MATRICES, name, ".weight")};
    p.bias = declare_vector(d, out, NULL, 1, name, ".bias");
    if (d.config->lora_rank)
        declare_adapter(d, &p, in, out, name);
    return p;
}

static tortoise_conditioning_block declare_conditioning_block(declarer d, int index) {
    char scope[VF_NAME_BYTES];
    snprintf(scope, sizeof scope, "conditioning_encoder.attn.%d.", index);
    d.scope = scope;
    int width = d.config->width;
    tortoise_conditioning_block b = {declare_norm(d, "norm")};
    b.qkv = declare_linear(d, 3 * width, width, 3, vf_fill_uniform, "qkv");
    b.out = declare_linear(d, width, width, 3, NULL, "proj_out");
    return b;
}

static tortoise_block declare_block(declarer d, int index) {
    char scope[VF_NAME_BYTES];
    snprintf(scope, sizeof scope, "gpt.h.%d.", index);
    d.scope = scope;
    int width = d.config->width, branches = 2 * d.config->layers;
    tortoise_block b = {declare_norm(d, "ln_1")};
    b.qkv = declare_projection(d, width, 3 * width, 1, "attn.c_attn");
    b.attention_out = declare_projection(d, width, width, branches, "attn.c_proj");
    b.mlp_norm = declare_norm(d, "ln_2");
    b.mlp_in = declare_projection(d, width, 4 * width, 1, "mlp.c_fc");
    b.mlp_out = declare_projection(d, 4 * width, width, branches, "mlp.c_proj");
    return b;
}

void vf_tortoise_declare(tortoise *t, vf_store *store) {
    const tortoise_config *c = &t->config;
    declarer d = {store, c, ""};
    t->weights.first = store->slots.count;
    t->conditioning_entry = declare_linear(d, c->width, TORTOISE_BANDS, 3, vf_fill_uniform,
                                           "conditioning_encoder.init");
    for (int i = 0; i < TORTOISE_CONDITIONING_BLOCKS; i++)
        t->conditioning[i] = declare_conditioning_block(d, i);
    t->text.embedding = declare_table(d, c->text.size, "text_embedding");
    t->audio.embedding = declare_table(d, c->audio.size, "mel_embedding");
    for (int i = 0; i < c->layers; i++)
        t->blocks[i] = declare_block(d, i);
    t->last_norm = declare_norm(d, "gpt.ln_f");
    t->audio.positions = declare_table(d, c->audio.positions, "mel_pos_embedding.emb");
    t->text.positions = declare_table(d, c->text.positions, "text_pos_embedding.emb");
    t->final_norm = declare_norm(d, "final_norm");
    t->text.head = declare_linear(d, c->text.size, c->width, 2, vf_fill_uniform, "text_head");
    t->audio.head = declare_linear(d, c->audio.size, c->width, 2, vf_fill_uniform, "mel_head");
    t->weights.end = store->slots.count;
}
