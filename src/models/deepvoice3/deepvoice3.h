// Deep Voice 3 (Ping et al., 2018): a convolutional encoder, a causal convolutional decoder that
// attends to it and predicts a coarse mel spectrogram, and a converter from the decoder's states to
// a linear spectrogram. Shapes are noted for one clip, as [time, channels], with N symbols, D steps
// and T frames. Those are the batch's, since padding passes through the networks into the loss.
#pragma once

#include "models/upstream.h"
#include "nn/conv.h"

enum {
    DV3_MAX_LAYERS = 13, // of a stack
    DV3_MAX_CAUSAL_BLOCKS = 7,
    DV3_MAX_ATTENTIONS = 2,
    DV3_END_SYMBOL = 1,

};

#define DV3_EMBEDDING "seq2seq.encoder.embed_tokens.weight"

typedef enum { DV3_CONSTANT_RATE, DV3_NOAM, DV3_STEP_DECAY, DV3_COSINE_CYCLES } dv3_schedule;

typedef struct {
    int symbols, padding_row, shortest_text;
    float pronunciation_chance;
    int speakers, speaker_channels; // the first is 0 for one speaker
    float speaker_deviation;

    int text_channels, encoder_channels, decoder_channels, converter_channels, kernel_size;
    int attentions; // also the blocks before the first of them
    int mels_a_step, frames_a_mel, positions;
    bool projects_keys, projects_values, masks_memory, converts_states;
    float dropout;

    vf_linear_settings features;
    float level; // 0 keeps each clip's own
    bool trims_vctk;

    struct {
        float masked, divergence, priority; // weights
        int priority_bins;
        float guide_width; // 0 for no guided attention
    } loss;

    bool trains_seq2seq, trains_converter, trains_embedding, trains_positions;
    vf_adam_settings adam;

    double learning_rate, anneal_rate, weight_decay;
    dv3_schedule schedule;
    int period; // the schedule's steps of warm-up, between decays, or in a cycle

    bool is_monotonic;
    int window_ahead, window_backward;
} dv3_config;

static inline int vf_dv3_frames_a_step(const dv3_config *c) {
    return c->mels_a_step * c->frames_a_mel;
}

// Of a batch whose longest clip has so many frames.
static inline int64_t vf_dv3_padded_steps(const dv3_config *c, int64_t frames) {
    return vf_ceil_div(frames, vf_dv3_frames_a_step(c)) + 1;
}

// The converter takes a row for each mel frame.
static inline int vf_dv3_converter_inputs(const dv3_config *c) {
    return c->converts_states ? c->decoder_channels / c->mels_a_step : c->features.mel.bands;
}

extern const vf_config_spec vf_dv3_config;
extern const vf_upstream_format vf_dv3_upstream;
extern const vf_trimmer vf_dv3_vctk_trimmer;

bool vf_dv3_read_config(vf_config *config, dv3_config *c, vf_model *model);

// layers.c

typedef enum { DV3_PROJECTION, DV3_RECTIFIER, DV3_UPSAMPLER, DV3_BLOCK } dv3_layer_kind;

typedef struct {
    dv3_layer_kind kind;
    vf_conv_layer conv, speaker; // the second is a block's
} dv3_layer;

// A new weight's variance, which makes up for what the layer before it takes away.
enum { DV3_AFTER_NOTHING = 1, DV3_AFTER_RELU = 2, DV3_AFTER_GATE = 4 };

typedef struct {
    const dv3_config *config;
    const char *name;
    int channels;   // that its last layer gives
    float variance; // for the next one
    bool is_causal;
    int count, numbered; // a ReLU takes a number too
    dv3_layer layers[DV3_MAX_LAYERS];
} dv3_stack;

// Each adds a layer to a stack whose first four members are set. A rectifier is a projection and a
// ReLU, and is left out if the width would not change.
void vf_dv3_add_projection(dv3_stack *s, vf_params *params, int channels, float dropout);
void vf_dv3_add_rectifier(dv3_stack *s, vf_params *params, int channels);
void vf_dv3_add_upsampler(dv3_stack *s, vf_params *params);
void vf_dv3_add_block(dv3_stack *s, vf_params *params, int taps, int dilation);

vf_conv_spec vf_dv3_linear(int in, int out, float dropout);

// Both are VF_NONE for one speaker.
typedef struct {
    vf_tensor vector; // a row for each clip
    vf_tensor spread; // along time, after dropout
} dv3_speaker;

dv3_speaker vf_dv3_spread(vf_graph *graph, const dv3_config *c, vf_tensor vector, vf_shape like);
// x, plus the softsign of a projection of the speaker.
vf_tensor vf_dv3_add_speaker(vf_graph *graph, vf_tensor x, const vf_conv_layer *projection,
                             dv3_speaker speaker);

// What the causal blocks remember from step to step of synthesis: each one's last inputs, as many
// as its kernel spans. Where it is null, they take all steps at once.
typedef struct {
    const int *states; // of each block
    int blocks;        // so far
} dv3_past;

// A block without its residual connection.
vf_tensor vf_dv3_gate(vf_graph *graph, const dv3_stack *s, int layer, vf_tensor x,
                      dv3_speaker speaker, dv3_past *past);
// Their sum, at the scale of either.
vf_tensor vf_dv3_merge(vf_graph *graph, vf_tensor a, vf_tensor b);
vf_tensor vf_dv3_run(vf_graph *graph, const dv3_stack *s, vf_tensor x, dv3_speaker speaker,
                     dv3_past *past);

// encoder.c

typedef struct {
    int embedding; // in vf_params
    vf_conv_layer speaker_before, speaker_after;
    dv3_stack stack;
} dv3_encoder;

// A row for each symbol.
typedef struct {
    vf_tensor keys, values;
    vf_tensor penalties; // if it is set, added to the scores of one step
} dv3_memory;

void vf_dv3_declare_encoder(dv3_encoder *e, const dv3_config *c, vf_params *params);
dv3_memory vf_dv3_encode(vf_graph *graph, const dv3_encoder *e, vf_tensor symbols,
                         vf_tensor speaker);

// decoder.c

typedef struct {
    int angles, phases; // in vf_params
    float rate;
    vf_conv_layer speaker;
} dv3_positions;

typedef struct {
    vf_conv_layer query, key, value, out;
} dv3_attention;

typedef struct {
    dv3_positions of_steps, of_symbols;
    dv3_stack before_attention, stack;
    dv3_attention attentions[DV3_MAX_ATTENTIONS];
    vf_conv_layer mel, done;
} dv3_decoder;

// A row for each step, but for the attention's weights, which are [symbols, steps].
typedef struct {
    vf_tensor states, mel_logits, done_logits;
    vf_tensor weights[DV3_MAX_ATTENTIONS];
} dv3_decoded;

void vf_dv3_declare_decoder(dv3_decoder *d, const dv3_config *c, vf_params *params);
// Gives each attention layer its own view of the encoder's output. `own` has each clip's symbols
// without padding.
void vf_dv3_memorise(vf_graph *graph, const dv3_decoder *d, dv3_memory encoded, vf_shape own,
                     vf_tensor speaker, dv3_memory memories[DV3_MAX_ATTENTIONS]);
// `mels` holds what came before each step, and `steps` their numbers from 0.
dv3_decoded vf_dv3_decode(vf_graph *graph, const dv3_decoder *d, const dv3_memory *memories,
                          vf_tensor mels, vf_tensor steps, vf_tensor speaker, dv3_past *past);

// converter.c

void vf_dv3_declare_converter(dv3_stack *s, const dv3_config *c, vf_params *params);
// What it takes of the decoder, with a row for each mel frame.
vf_tensor vf_dv3_converter_input(vf_graph *graph, const dv3_config *c, dv3_decoded decoded);
// Gives the logits of the linear spectrogram.
vf_tensor vf_dv3_convert(vf_graph *graph, const dv3_stack *s, vf_tensor x, vf_tensor speaker);

// The whole.

typedef struct {
    vf_model model;
    dv3_config config;
    dv3_encoder encoder;
    dv3_decoder decoder;
    dv3_stack converter;
    int speaker_table; // in vf_params
    vf_param_range weights;
    vf_stft_extractor *mel_extractor; // for examples
    struct {
        int keys[DV3_MAX_ATTENTIONS], values[DV3_MAX_ATTENTIONS], converter_input;
        int first_recurrent, end; // those between start from zeros
        int past[DV3_MAX_CAUSAL_BLOCKS], mel;
        int focus[DV3_MAX_ATTENTIONS]; // the symbol that each layer last attended to most
    } state;                           // of generation
} deepvoice3;

// An example's fields. The last is only for a model with speakers.
enum { DV3_SYMBOLS, DV3_MEL, DV3_LINEAR, DV3_SPEAKER };

// Each clip's vector for an input of their numbers, or VF_NONE for one speaker.
vf_tensor vf_dv3_speaker(vf_graph *graph, const deepvoice3 *m, vf_tensor numbers);

vf_graph_builder vf_dv3_build_step, vf_dv3_build_validation;
vf_graph_builder vf_dv3_build_encoder, vf_dv3_build_decode_step, vf_dv3_build_converter;
vf_lengths vf_dv3_longest_speech(const dv3_config *c);
void vf_dv3_declare_state(vf_model *model, vf_params *params);
vf_generate_function vf_dv3_generate;
