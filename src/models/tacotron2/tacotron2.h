// Tacotron 2 (Shen et al., 2018), as NVIDIA's trainer has it.
//
// An encoder turns the symbols into a memory. A decoder of two LSTMs makes a frame at a time, while
// its attention moves along that memory. A postnet then sharpens the frames.
//
// Padding counts: it enters batch norm's statistics, and the convolutions carry it into the clips.
#ifndef VF_MODELS_TACOTRON2_H
#define VF_MODELS_TACOTRON2_H

#include "audio/spectrogram.h"
#include "models/model.h"
#include "nn/batch_norm.h"
#include "nn/lstm.h"

enum { TACOTRON_MAX_BLOCKS = 32, TACOTRON_PRENET_LAYERS = 2 };
#define TACOTRON_DROPOUT 0.5F // in the blocks and the prenet

// An example's fields.
enum { TACOTRON_SYMBOLS, TACOTRON_MEL };

typedef struct {
    int channels, taps, blocks;
} tacotron_stack_config;

typedef struct {
    vf_mel_settings mel;
    bool stored_mels;
    int symbols;
    tacotron_stack_config encoder, postnet;
    int prenet_channels, attention_units, decoder_units;
    int attention_channels, location_filters, location_taps;
    float attention_dropout, decoder_dropout;
    int most_steps;
    double gate_threshold;

    bool masks_padding;
    float guidance; // the weight of a loss that draws attention to the diagonal; the original has
                    // none
    int batch_size, epochs, min_steps, checkpoint_steps;
    uint64_t seed;
    double learning_rate, weight_decay;
    vf_adam_settings adam;
} tacotron_config;

// From here on, every int is a slot.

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
    vf_slot_range weights;
    vf_analyser analyser;
} tacotron;

extern const vf_preset vf_tacotron_presets[];
extern const char *const vf_tacotron_ignored_keys[];
extern const vf_unread_key vf_tacotron_unread_keys[];
extern const char vf_tacotron_original_values[];
bool vf_tacotron_read_config(vf_config *config, tacotron_config *c);
bool vf_tacotron_adopt_batch(vf_config *config, const vf_tensor_file *batch);

void vf_tacotron_declare(tacotron *t, vf_store *store);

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
vf_graph_builder vf_tacotron_build_encoder, vf_tacotron_build_stepper, vf_tacotron_build_postnet;
int64_t vf_tacotron_scratch_floats(const vf_model *model, int64_t symbols);
bool vf_tacotron_draw(const vf_model *model, vf_drawing *drawing);

#endif
