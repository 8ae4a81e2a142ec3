// Glow-TTS (Kim, Kim, Kong and Yoon, 2020): an encoder gives each symbol a Gaussian over mel
// frames, a flow maps the mel to a latent, and a search finds which symbol each latent frame is
// likeliest under. Shapes are noted for one clip, as [time, channels]. A clip has only its own
// symbols and frames, so the paper's masks have nothing to do.
#ifndef VF_MODELS_GLOWTTS_H
#define VF_MODELS_GLOWTTS_H

#include "audio/spectrogram.h"
#include "models/model.h"
#include "nn/conv.h"

enum {
    GLOWTTS_PRENET_LAYERS = 3,
    GLOWTTS_DURATION_LAYERS = 2,
    GLOWTTS_MAX_LAYERS = 32,
    GLOWTTS_MAX_BLOCKS = 48,
    GLOWTTS_MAX_BLOCK_LAYERS = 16,
    GLOWTTS_NO_WINDOW = -1,
};

#define GLOWTTS_EMBEDDING "encoder.emb.weight"

typedef struct {
    int symbols; // in the table, without the blank
    bool blanks;
    int speakers, speaker_channels; // both 0 for one speaker

    struct {
        int channels, filter_channels, duration_channels, taps, layers, heads, window, reach;
        bool prenet, mean_only;
        float dropout;
    } encoder;
    struct {
        int channels, blocks, layers, taps, dilation_rate, squeeze, split;
        int width; // of the flow: the mel's bands, times the squeeze
        bool sigmoid_scale;
        float dropout;
    } decoder;

    vf_mel_settings mel;
    bool dithers, stored_mels;
    int shortest_text, longest_text;

    int batch_size, epochs;
    uint64_t seed;
    bool starts_from_data;
    double learning_rate;
    int warmup_steps, schedule_channels; // the first is 0 for a constant rate
    vf_adam_settings adam;
} glowtts_config;

typedef struct {
    int gain, bias; // slots
} glowtts_norm;

enum { GLOWTTS_Q, GLOWTTS_K, GLOWTTS_V, GLOWTTS_QKV };

typedef struct {
    int relative_keys, relative_values; // slots, if there is a window
    vf_conv_layer qkv[GLOWTTS_QKV], merge, widen, narrow;
    glowtts_norm after_attention, after_filter;
} glowtts_encoder_layer;

typedef struct {
    const glowtts_config *config;
    int embedding; // a slot
    vf_conv_layer prenet[GLOWTTS_PRENET_LAYERS], prenet_out;
    glowtts_norm prenet_norms[GLOWTTS_PRENET_LAYERS];
    glowtts_encoder_layer layers[GLOWTTS_MAX_LAYERS];
    vf_conv_layer means, log_deviations;
    vf_conv_layer duration[GLOWTTS_DURATION_LAYERS], duration_out;
    glowtts_norm duration_norms[GLOWTTS_DURATION_LAYERS];
} glowtts_encoder;

// A row for each symbol.
typedef struct {
    vf_tensor means, log_deviations; // the second is VF_NONE under mean_only
    vf_tensor log_durations;
} glowtts_prior;

typedef struct {
    int log_scales, shifts, mixing; // slots
    vf_conv_layer start, end, condition;
    vf_conv_layer dilated[GLOWTTS_MAX_BLOCK_LAYERS], outputs[GLOWTTS_MAX_BLOCK_LAYERS];
} glowtts_block;

typedef struct {
    const glowtts_config *config;
    glowtts_block blocks[GLOWTTS_MAX_BLOCKS];
    int mixing_pattern; // a constant's slot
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
    int speaker_table; // a slot
    vf_slot_range weights;
    vf_analyser analyser; // for examples
} glowtts;

// An example's fields. The last is only for a model with speakers.
enum { GLOWTTS_SYMBOLS, GLOWTTS_MEL, GLOWTTS_SPEAKER };

extern const vf_preset vf_glowtts_presets[];
extern const char *const vf_glowtts_ignored_keys[];
extern const vf_unread_key vf_glowtts_unread_keys[];
extern const char vf_glowtts_absent_values[];
bool vf_glowtts_read_config(vf_config *config, glowtts_config *c);
double vf_glowtts_rate(const glowtts_config *c, int64_t update);

// `speaker` is a vector for each clip, or VF_NONE, as this gives it for an input of their numbers.
vf_tensor vf_glowtts_speaker(vf_graph *graph, const glowtts *g, vf_tensor numbers);

void vf_glowtts_declare_encoder(glowtts_encoder *e, const glowtts_config *c, vf_store *store);
glowtts_prior vf_glowtts_encode(vf_graph *graph, const glowtts_encoder *e, vf_tensor symbols,
                                vf_tensor speaker);

void vf_glowtts_declare_decoder(glowtts_decoder *d, const glowtts_config *c, vf_store *store);
glowtts_latent vf_glowtts_flow(vf_graph *graph, const glowtts_decoder *d, vf_tensor mel,
                               vf_tensor speaker);
vf_tensor vf_glowtts_unflow(vf_graph *graph, const glowtts_decoder *d, vf_tensor z,
                            vf_tensor speaker);
// Sets every ActNorm from its input, for a flow whose couplings are still as they started. An input
// depends on the ActNorms before it, so each run settles one more of them.
void vf_glowtts_start_flow(vf_graph *graph, const glowtts_decoder *d, vf_tensor mel);

vf_graph_builder vf_glowtts_build_step, vf_glowtts_build_validation, vf_glowtts_build_start;
vf_graph_builder vf_glowtts_build_encoder, vf_glowtts_build_decoder,
    vf_glowtts_build_teacher_forced;
bool vf_glowtts_draw(const vf_model *model, vf_drawing *drawing);

#endif
