// Tacotron 2 (Shen et al., 2018), as NVIDIA's trainer has it.
//
// An encoder turns the symbols into a memory. A decoder of two LSTMs makes a frame at a time, while
// its attention moves along that memory. A postnet then sharpens the frames.
//
// Padding counts: it enters batch norm's statistics, and the convolutions carry it into the clips.
#pragma once

#include "models/upstream.h"
#include "nn/lstm.h"
#include "nn/norm.h"

enum { TACOTRON_MAX_BLOCKS = 32, TACOTRON_PRENET_LAYERS = 2 };
#define TACOTRON_DROPOUT 0.5F // in the blocks and the prenet

// An example's fields.
enum { TACOTRON_SYMBOLS, TACOTRON_MEL };

typedef struct {
    int channels, kernel_size, blocks;
} tacotron_stack_config;

typedef struct {
    vf_mel_settings mel;

    int symbols;
    tacotron_stack_config encoder, postnet;
    int prenet_channels, attention_units, decoder_units;
    int attention_channels, location_filters, location_taps;
    float attention_dropout, decoder_dropout;
    int max_steps;
    double gate_threshold;

    bool masks_padding;
    float guidance; // the weight of a loss that draws attention to the diagonal; the original has
                    // none
    double learning_rate, weight_decay;
    vf_adam_settings adam;
} tacotron_config;

// From here on, every int is an index in vf_params.

// A convolution and batch norm.
typedef struct {
    int kernel, bias;
    vf_batch_norm_layer norm;
} tacotron_block;

typedef struct {
    int embedding;
    tacotron_block blocks[TACOTRON_MAX_BLOCKS];
    vf_lstm_layer lstm[2];
} tacotron_encoder;

typedef struct {
    int prenet[TACOTRON_PRENET_LAYERS];
    vf_lstm_layer attention_lstm, lstm;
    int query, key, energy, location_conv, location_dense;
    int mel_kernel, mel_bias, gate_kernel, gate_bias;
} tacotron_decoder;

typedef struct {
    vf_model model;
    tacotron_config config;
    tacotron_encoder encoder;
    tacotron_decoder decoder;
    tacotron_block postnet[TACOTRON_MAX_BLOCKS];
    vf_param_range weights;
    struct {
        int values, keys; // the encoder's
        int frame, attention_lstm, lstm, context, attended;
    } state; // of generation
} tacotron;

extern const vf_config_spec vf_tacotron_config;
extern const vf_upstream_format vf_tacotron_upstream;

bool vf_tacotron_read_config(vf_config *config, tacotron_config *c, vf_model *model);
bool vf_tacotron_adopt_batch(vf_config *config, const vf_tensor_file *batch);
void vf_tacotron_declare(vf_model *model, vf_params *params);
void vf_tacotron_declare_state(vf_model *model, vf_params *params);

// Unless a pass `learns`, batch norm uses its running statistics, and only the prenet drops.
typedef struct {
    vf_graph *graph;
    const tacotron *t;
    bool learns;
} tacotron_pass;

// A row for each of a clip's own symbols.
typedef struct {
    vf_tensor values, keys;
} tacotron_memory;

tacotron_memory vf_tacotron_encode(tacotron_pass p, vf_tensor symbols);
vf_tensor vf_tacotron_refine(tacotron_pass p, vf_tensor mel);

// What one frame hands to the next.
typedef struct {
    vf_tensor attention_lstm, lstm, context;
    vf_tensor attended; // [symbols, 2]: the last weights, and the sum of all so far
} tacotron_state;

typedef struct {
    vf_tensor frames;     // the mel beside the gate's logit
    vf_tensor places;     // as vf_alignment_score takes them
    vf_tensor alignments; // [frames symbols, 1], only in a traced graph
} tacotron_decoding;

// Every frame of `mel` from those before it.
tacotron_decoding vf_tacotron_decode(tacotron_pass p, tacotron_memory memory, vf_tensor mel);
// One frame from the last. `masks` are the prenet's, side by side.
vf_tensor vf_tacotron_decode_next(tacotron_pass p, tacotron_memory memory, tacotron_state *state,
                                  vf_tensor last, vf_tensor masks);

vf_graph_builder vf_tacotron_build_step, vf_tacotron_build_validation,
    vf_tacotron_build_teacher_forced;
vf_graph_builder vf_tacotron_build_encoder, vf_tacotron_build_decode_step,
    vf_tacotron_build_postnet;
vf_generate_function vf_tacotron_generate;
