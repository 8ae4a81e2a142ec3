// GPT-2's transformer (Radford et al., 2019): causal blocks with a norm before each branch. For
// generation, each block has a KV cache on the device.
#pragma once

#include "nn/linear.h"
#include "nn/norm.h"

enum { VF_GPT2_MAX_LAYERS = 128 };

typedef struct {
    int layers, width, heads;
    float dropout;
    vf_lora_spec lora;
} vf_gpt2_spec;

typedef struct {
    vf_norm_layer attention_norm, mlp_norm;
    vf_lora_linear_layer qkv, attention_out, mlp_in, mlp_out;
    int kv_cache; // a row for each position, with its keys beside its values
} vf_gpt2_block;

typedef struct {
    vf_gpt2_spec spec;
    vf_gpt2_block blocks[VF_GPT2_MAX_LAYERS];
    vf_norm_layer last_norm;
} vf_gpt2;

void vf_gpt2_declare(vf_gpt2 *gpt, vf_gpt2_spec spec, const vf_scope *scope);
void vf_gpt2_declare_kv_cache(vf_gpt2 *gpt, vf_params *params, int64_t positions);
// One that several sequences share, and that grows with the budget; see vf_pool_declare.
void vf_gpt2_declare_kv_pool(vf_gpt2 *gpt, vf_params *params, int64_t rows, int64_t max_rows);

// On whole sequences of embeddings.
vf_tensor vf_gpt2_apply(vf_graph *graph, const vf_gpt2 *gpt, vf_tensor x);
// Fills the start of the KV cache from a prompt.
void vf_gpt2_prefill(vf_graph *graph, const vf_gpt2 *gpt, vf_tensor prompt);
// On one more row, which joins the KV cache at `position` and attends to all up to there.
vf_tensor vf_gpt2_decode_step(vf_graph *graph, const vf_gpt2 *gpt, vf_tensor x, vf_tensor position);

// Where some sequences lie in one KV cache, as in PagedAttention (Kwon et al., 2023). Each of these
// has a row for each sequence. One sequence may lie in order, without the last two.
typedef struct {
    vf_tensor positions; // of its new token
    vf_tensor rows;      // of the cache, where that goes
    vf_tensor table;     // the cache's row for each of its positions, that one included
} vf_cache_places;

// The same on one more row of each sequence. They are the rows of one clip.
vf_tensor vf_gpt2_decode_batch(vf_graph *graph, const vf_gpt2 *gpt, vf_tensor x,
                               vf_cache_places places);
