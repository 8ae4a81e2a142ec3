// CLVP, which ranks candidates by how well they fit their text (Betker, 2023). As in CLIP, one
// transformer encodes the text and another the codes, and the score is the cosine between the two.
#pragma once

#include "models/model.h"
#include "nn/linear.h"
#include "nn/norm.h"

#define TORTOISE_CLVP "networks.clvp.kwargs."
#define TORTOISE_CLVP_PREFIX "clvp."

// The published values of that section.
// clang-format off
#define TORTOISE_CLVP_DEFAULTS VF_JSON({                                                   \
    "dim_text": 768, "dim_speech": 768, "dim_latent": 768, "use_xformers": true,           \
    "num_text_tokens": 256, "text_enc_depth": 20, "text_heads": 12,                        \
    "num_speech_tokens": 8192, "speech_enc_depth": 20, "speech_heads": 12})
// clang-format on

enum { CLVP_MAX_LAYERS = 64 };

typedef struct {
    int tokens, width, layers, heads;
} clvp_encoder_config;

typedef struct {
    clvp_encoder_config text, speech;
    int latent_channels;
} clvp_config;

// From here on, every int is a parameter.

typedef struct {
    int attention_gain, qkv[3];
    vf_linear_layer attention_out;
    int feed_forward_gain;
    vf_linear_layer feed_forward_in, feed_forward_out;
} clvp_layer;

typedef struct {
    int embedding, frequencies;
    clvp_layer layers[CLVP_MAX_LAYERS];
    vf_norm_layer norm;
    int to_latent;
} clvp_encoder;

typedef struct {
    clvp_config config;
    clvp_encoder text, speech;
    int temperature;
} tortoise_clvp;

void vf_clvp_read_config(vf_config *config, clvp_config *c);

// Two components of a `tortoise`, and the graph of each: "clvp_text" and "clvp_speech".
void vf_clvp_declare_text(vf_model *model, vf_params *params);
void vf_clvp_declare_speech(vf_model *model, vf_params *params);
vf_graph_builder vf_clvp_build_text, vf_clvp_build_speech;

// Gives a score to each of `count` mended candidates, which lie end to end with `codes` codes each.
// Every token and code must be below its encoder's `tokens`.
bool vf_clvp_score(const vf_model *model, vf_runner *runner, const vf_request *request,
                   const float *candidates, int count, int64_t codes, float *scores,
                   vf_error *error);
