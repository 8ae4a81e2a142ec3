#include "nn/gpt2.h"

#include "nn/state.h"

#define DEVIATION 0.02F
#define NORM_EPSILON 1e-5F

void vf_gpt2_declare(vf_gpt2 *gpt, vf_gpt2_spec spec, const vf_scope *scope) {
    int width = spec.width, branches = 2 * spec.layers;
    vf_lora_spec lora = spec.lora;
    gpt->spec = spec;
    for (int i = 0; i < spec.layers; i++) {
        vf_gpt2_block *b = &gpt->blocks[i];
        const vf_scope h = vf_scope_within(scope, "h.%d.", i);
        b->attention_norm = vf_norm_declare(&h, width, NORM_EPSILON, false, "ln_1");
        b->qkv = vf_lora_linear_declare(&h, width, 3 * width, 1, DEVIATION, lora, "attn.c_attn");
        b->attention_out =
            vf_lora_linear_declare(&h, width, width, branches, DEVIATION, lora, "attn.c_proj");
        b->mlp_norm = vf_norm_declare(&h, width, NORM_EPSILON, false, "ln_2");
        b->mlp_in = vf_lora_linear_declare(&h, width, 4 * width, 1, DEVIATION, lora, "mlp.c_fc");
        b->mlp_out =
            vf_lora_linear_declare(&h, 4 * width, width, branches, DEVIATION, lora, "mlp.c_proj");
    }
    gpt->last_norm = vf_norm_declare(scope, width, NORM_EPSILON, false, "ln_f");
}

void vf_gpt2_declare_kv_pool(vf_gpt2 *gpt, vf_params *params, int64_t rows, int64_t max_rows) {
    for (int i = 0; i < gpt->spec.layers; i++)
        gpt->blocks[i].kv_cache =
            vf_pool_declare(params, rows, max_rows, 2 * gpt->spec.width, "kv_cache");
}

void vf_gpt2_declare_kv_cache(vf_gpt2 *gpt, vf_params *params, int64_t positions) {
    vf_gpt2_declare_kv_pool(gpt, params, positions, positions);
}

typedef struct {
    bool fills_cache;
    vf_cache_places places; // zeroed for a whole sequence
} pass;

static vf_tensor attend(vf_graph *graph, const vf_gpt2_spec *s, const vf_gpt2_block *b,
                        vf_tensor qkv, pass p) {
    vf_tensor keys_and_values =
        p.fills_cache ? vf_channels_of(graph, qkv, s->width, 2 * s->width) : VF_NONE;
    if (p.places.table)
        vf_index_copy_each(graph, b->kv_cache, keys_and_values, p.places.rows);
    else if (p.fills_cache)
        vf_index_copy(graph, b->kv_cache, keys_and_values, p.places.positions);
    if (p.places.positions == VF_NONE)
        return vf_causal_attention(graph, qkv, s->heads, s->dropout);
    return vf_decode_attention(graph, vf_channels_of(graph, qkv, 0, s->width),
                               vf_read(graph, b->kv_cache), p.places.positions, p.places.table,
                               s->heads);
}

static vf_tensor transform(vf_graph *graph, const vf_gpt2 *gpt, vf_tensor x, pass p) {
    const vf_gpt2_spec *s = &gpt->spec;
    x = vf_dropout(graph, x, s->dropout);
    for (const vf_gpt2_block *b = gpt->blocks; b < gpt->blocks + s->layers; b++) {
        vf_tensor y = vf_layer_norm_apply(graph, b->attention_norm, x);
        y = attend(graph, s, b, vf_lora_linear_apply(graph, &b->qkv, y), p);
        y = vf_lora_linear_apply(graph, &b->attention_out, y);
        x = vf_add(graph, x, vf_dropout(graph, y, s->dropout));

        y = vf_lora_linear_apply(graph, &b->mlp_in, vf_layer_norm_apply(graph, b->mlp_norm, x));
        y = vf_lora_linear_apply(graph, &b->mlp_out, vf_gelu(graph, y));
        x = vf_add(graph, x, vf_dropout(graph, y, s->dropout));
    }
    return vf_layer_norm_apply(graph, gpt->last_norm, x);
}

vf_tensor vf_gpt2_apply(vf_graph *graph, const vf_gpt2 *gpt, vf_tensor x) {
    return transform(graph, gpt, x, (pass){0});
}

void vf_gpt2_prefill(vf_graph *graph, const vf_gpt2 *gpt, vf_tensor prompt) {
    transform(graph, gpt, prompt, (pass){.fills_cache = true});
}

vf_tensor vf_gpt2_decode_step(vf_graph *graph, const vf_gpt2 *gpt, vf_tensor x,
                              vf_tensor position) {
    return vf_gpt2_decode_batch(graph, gpt, x, (vf_cache_places){position});
}

vf_tensor vf_gpt2_decode_batch(vf_graph *graph, const vf_gpt2 *gpt, vf_tensor x,
                               vf_cache_places places) {
    return transform(graph, gpt, x, (pass){true, places});
}
