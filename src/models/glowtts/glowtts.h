// Glow-TTS (Kim, Kim, Kong and Yoon, 2020): an encoder gives each symbol a Gaussian over mel
// frames, a flow maps the mel to a latent, and a search finds which symbol each latent frame is
// likeliest under. Shapes are noted for one clip, as [time, channels]. A clip has only its own
// symbols and frames, so the paper's masks have nothing to do.
#pragma once

#include "models/upstream.h"
#include "nn/flow.h"
#include "nn/transformer.h"
#include "nn/wavenet.h"

enum { GLOWTTS_PRENET_LAYERS = 3, GLOWTTS_DURATION_LAYERS = 2, GLOWTTS_MAX_BLOCKS = 48 };

#define GLOWTTS_EMBEDDING "encoder.emb.weight"

typedef struct {
    int symbols; // in the table, without the blank
    bool blanks;
    int speakers, speaker_channels; // both 0 for one speaker

    vf_transformer_spec encoder;
    int duration_channels;
    bool has_prenet, mean_only;

    vf_wavenet_spec wavenet;
    int blocks, squeeze, split;
    int width; // of the flow: the mel's bands, times the squeeze
    bool sigmoid_scale;

    vf_mel_settings mel;
    bool dithers;
    int shortest_text, longest_text;

    double learning_rate;
    int warmup_steps, schedule_channels; // the first is 0 for a constant rate
    vf_adam_settings adam;
} glowtts_config;

typedef struct {
    const glowtts_config *config;
    int embedding; // in vf_params
    vf_conv_layer prenet[GLOWTTS_PRENET_LAYERS], prenet_out;
    vf_norm_layer prenet_norms[GLOWTTS_PRENET_LAYERS];
    vf_transformer transformer;
    vf_conv_layer means, log_deviations;
    vf_conv_layer duration[GLOWTTS_DURATION_LAYERS], duration_out;
    vf_norm_layer duration_norms[GLOWTTS_DURATION_LAYERS];
} glowtts_encoder;

// A row for each symbol.
typedef struct {
    vf_tensor means, log_deviations; // the second is VF_NONE under mean_only
    vf_tensor log_durations;
} glowtts_prior;

typedef struct {
    vf_act_norm norm;
    int mixing; // the matrix of an invertible convolution
    vf_conv_layer start, end;
    vf_wavenet wavenet;
} glowtts_block;

typedef struct {
    const glowtts_config *config;
    glowtts_block blocks[GLOWTTS_MAX_BLOCKS];
    vf_channel_groups groups;
} glowtts_decoder;

typedef struct {
    vf_tensor z;               // like the mel
    vf_tensor log_determinant; // a number for each clip
} glowtts_latent;

typedef struct {
    vf_model model;
    glowtts_config config;
    glowtts_encoder encoder;
    glowtts_decoder decoder;
    int speaker_table; // in vf_params
    vf_param_range weights;

} glowtts;

// An example's fields. The last is only for a model with speakers.
enum { GLOWTTS_SYMBOLS, GLOWTTS_MEL, GLOWTTS_SPEAKER };

extern const vf_config_spec vf_glowtts_config;
extern const vf_upstream_format vf_glowtts_upstream;

bool vf_glowtts_read_config(vf_config *config, glowtts_config *c, vf_model *model);

// Looks up each clip's speaker embedding by its id, and normalises it. VF_NONE for one speaker.
vf_tensor vf_glowtts_speaker(vf_graph *graph, const glowtts *g, vf_tensor numbers);

void vf_glowtts_declare_encoder(glowtts_encoder *e, const glowtts_config *c, vf_params *params);
glowtts_prior vf_glowtts_encode(vf_graph *graph, const glowtts_encoder *e, vf_tensor symbols,
                                vf_tensor speaker);

void vf_glowtts_declare_decoder(glowtts_decoder *d, const glowtts_config *c, vf_params *params);
glowtts_latent vf_glowtts_flow(vf_graph *graph, const glowtts_decoder *d, vf_tensor mel,
                               vf_tensor speaker);
vf_tensor vf_glowtts_flow_inverse(vf_graph *graph, const glowtts_decoder *d, vf_tensor z,
                                  vf_tensor speaker);
// Sets every ActNorm from its input, for a flow whose couplings are still as they started. An input
// depends on the ActNorms before it, so each run settles one more of them.
void vf_glowtts_init_flow(vf_graph *graph, const glowtts_decoder *d, vf_tensor mel);

vf_graph_builder vf_glowtts_build_step, vf_glowtts_build_validation, vf_glowtts_build_data_init;
vf_graph_builder vf_glowtts_build_encoder, vf_glowtts_build_decoder,
    vf_glowtts_build_teacher_forced;
vf_generate_function vf_glowtts_generate;
