// HiFi-GAN (Kong, Kim and Bae, 2020): a generator turns a log-mel spectrogram into a waveform, and
// eight discriminators train it. Shapes are noted for one clip, as [time, channels].
#ifndef VF_MODELS_HIFIGAN_H
#define VF_MODELS_HIFIGAN_H

#include "models/model.h"
#include "nn/conv.h"
#include "nn/log_mel.h"

enum {
    HIFIGAN_BANDS = 80,
    HIFIGAN_MAX_STAGES = 8,
    HIFIGAN_MAX_BLOCKS = 8,
    HIFIGAN_MAX_DILATIONS = 3,
    HIFIGAN_PERIODS = 5,
    HIFIGAN_SCALES = 3,
    HIFIGAN_DISCRIMINATORS = HIFIGAN_PERIODS + HIFIGAN_SCALES,
    HIFIGAN_MAX_FEATURES = 8,
};

#define HIFIGAN_SLOPE 0.1F
#define HIFIGAN_WEIGHT_DECAY 0.01

// The learning rate is multiplied by `factor` after each epoch, but at most once in `min_interval`
// steps.
typedef struct {
    double factor;
    int min_interval;
} hifigan_decay;

typedef struct {
    int channels;
    int stages, rates[HIFIGAN_MAX_STAGES], upsample_taps[HIFIGAN_MAX_STAGES];
    int blocks, block_taps[HIFIGAN_MAX_BLOCKS];
    int depth, dilations[HIFIGAN_MAX_BLOCKS][HIFIGAN_MAX_DILATIONS];
    bool paired;               // resblock "1": each dilated convolution is followed by a plain one
    int discriminator_eighths; // of the published width
    int segment, batch_size, epochs, min_steps;
    uint64_t seed;
    double learning_rate;
    hifigan_decay decay;
    vf_adam_settings adam;
    vf_mel_settings mel, loss_mel;
} hifigan_config;

typedef struct {
    vf_conv_layer dilated[HIFIGAN_MAX_DILATIONS], plain[HIFIGAN_MAX_DILATIONS];
} hifigan_block;

typedef struct {
    const hifigan_config *config;
    vf_slot_range weights;
    vf_conv_layer pre, ups[HIFIGAN_MAX_STAGES], post;
    hifigan_block blocks[HIFIGAN_MAX_STAGES][HIFIGAN_MAX_BLOCKS];
} hifigan_generator;

typedef struct {
    const char *family; // "mpd" or "msd"
    int index;          // within the family
    int period;         // 0 for a scale discriminator, which pools `index` times
    vf_slot_range weights;
    int layer_count;
    vf_conv_layer layers[HIFIGAN_MAX_FEATURES];
} hifigan_discriminator;

// Each layer's output. The last is also the score.
typedef struct {
    int count;
    vf_tensor features[HIFIGAN_MAX_FEATURES];
    vf_tensor score;
} hifigan_verdict;

typedef struct {
    vf_model model;
    hifigan_config config;
    hifigan_generator generator;
    hifigan_discriminator discriminators[HIFIGAN_DISCRIMINATORS];
    vf_log_mel_layer loss_mel;
    vf_mel *input_analysis, *target_analysis; // for examples
} hifigan;

// An example's fields, and so the step's first inputs.
enum { HIFIGAN_MEL, HIFIGAN_AUDIO, HIFIGAN_TARGET };

extern const vf_preset vf_hifigan_presets[];
extern const char vf_hifigan_original_values[];
extern const char *const vf_hifigan_ignored_keys[];
bool vf_hifigan_read_config(vf_config *config, hifigan_config *c);
hifigan_decay vf_hifigan_read_decay(const json_t *values);
// What is left of the learning rate for this update, which counts from 1.
double vf_hifigan_rate_share(hifigan_decay decay, int64_t update, int64_t epoch);

void vf_hifigan_declare_generator(hifigan_generator *g, const hifigan_config *c, vf_store *store);
vf_tensor vf_hifigan_generate(vf_graph *graph, const hifigan_generator *g, vf_tensor mel);
int vf_hifigan_context_frames(const hifigan_config *c);

void vf_hifigan_declare_discriminators(hifigan_discriminator *all, const hifigan_config *c,
                                       vf_store *store);
// The signal as this discriminator takes it: extended to whole periods, or pooled.
vf_tensor vf_hifigan_view(vf_graph *graph, const hifigan_discriminator *d, vf_tensor audio);
hifigan_verdict vf_hifigan_judge(vf_graph *graph, const hifigan_discriminator *d, vf_tensor view);

vf_graph_builder vf_hifigan_build_step;

#endif
