// HiFi-GAN (Kong, Kim and Bae, 2020): a generator turns a log-mel spectrogram into a waveform, and
// eight discriminators train it. The networks are in nn/, since other models have them too.
#pragma once

#include "models/upstream.h"
#include "nn/hifigan_discriminator.h"
#include "nn/hifigan_generator.h"
#include "nn/log_mel.h"

enum { HIFIGAN_BANDS = 80, HIFIGAN_PERIODS = 5, HIFIGAN_DISCRIMINATORS = 8 };

// The learning rate is multiplied by `factor` after each epoch, but at most once in `min_interval`
// steps.
typedef struct {
    double factor;
    int min_interval;
} hifigan_decay;

typedef struct {
    vf_generator_spec generator;
    int discriminator_eighths; // of the published width
    int segment;
    double learning_rate;
    hifigan_decay decay;
    vf_adam_settings adam;
} hifigan_config;

typedef struct {
    vf_model model;
    hifigan_config config;
    vf_generator generator;
    vf_discriminator discriminators[HIFIGAN_DISCRIMINATORS]; // those of periods first
    vf_log_mel_layer loss_mel;
    vf_mel *input_mel, *target_mel; // for examples
} hifigan;

// An example's fields, and so the step's first inputs.
enum { HIFIGAN_MEL, HIFIGAN_AUDIO, HIFIGAN_TARGET };

extern const vf_config_spec vf_hifigan_config;
extern const vf_upstream_format vf_hifigan_upstream;

bool vf_hifigan_read_config(vf_config *config, hifigan *h);
hifigan_decay vf_hifigan_read_decay(const json_t *values);
// What is left of the learning rate for this update, which counts from 1.
double vf_hifigan_rate_share(hifigan_decay decay, int64_t update, int64_t epoch);

vf_graph_builder vf_hifigan_build_step;
