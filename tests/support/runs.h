// What runs leave behind.
#pragma once

#include "support/testing.h"

// A Glow-TTS that takes a step in milliseconds.
#define NARROW_GLOWTTS_CONFIG                                                      \
    "--config tiny --set model.hidden_channels_enc=16 --set model.n_layers_enc=1 " \
    "--set model.hidden_channels_dec=16 --set model.n_blocks_dec=2 "
#define NARROW_GLOWTTS NARROW_GLOWTTS_CONFIG "--batch-size 2 "

#define NARROW_HIFIGAN "--config tiny --set upsample_initial_channel=16 "

#define NARROW_TACOTRON                                                \
    "--config tiny --batch-size 2 --set "                              \
    "symbols_embedding_dim=8,encoder_embedding_dim=8,attention_dim=8 " \
    "--set attention_rnn_dim=16,decoder_rnn_dim=16,postnet_embedding_dim=8,max_decoder_steps=40 "

#define NARROW_DEEPVOICE3                                                             \
    "--config tiny --batch-size 2 --set text_embed_dim=8 --set encoder_channels=12 "  \
    "--set decoder_channels=12 --set converter_channels=8 --set max_positions=64 "    \
    "--set sample_rate=8000 --set fft_size=256 --set hop_size=128 --set num_mels=10 " \
    "--set fmax=3800 "

// The lines of a run's metrics that have `key`.
json_t *metrics_with(const char *run, const char *key);
const json_t *metrics_of_step(const char *run, size_t index); // from 0, among those with losses
double loss_of_step(const char *run, size_t index, const char *name);
const char *steps_of(const json_t *lines);     // "1 2 3 "
void wait_for_step(const char *run, int step); // of a run that is going on
void check_same_losses(const char *a, const char *b, double share);

typedef struct {
    float *values;
    int64_t count;
} numbers;
numbers read_tensor(const char *path, const char *name);
typedef struct {
    const char *name;
    int rank;
    int64_t sizes[4];
    const float *values;
} given_tensor;
void write_tensors(const char *path, const given_tensor *tensors); // up to one without a name

// Of all tensors whose names start with `prefix`: each must agree to a share of its own length.
void check_same_tensors(const char *a, const char *b, const char *prefix, double share);

void copy_test_file(const char *name, const char *to); // as test_file finds it
void copy_fixture(const char *name, const char *to);
const char *checkpoint(const char *run, long step); // its path

// Clips as write_clips makes them in the folder d, and their texts in list.txt. With `speakers`
// they take turns among so many.
void write_spoken_clips(int count, double seconds, int speakers);

// Runs a line of shell, in which $VOICEFIT is the program.
outcome shell(const char *pattern, ...) VF_PRINTF(1, 2);
// Runs the program with tests/support/preload/mishaps.c in it, and that file's `variables`.
outcome voicefit_with(const char *variables, const char *arguments);
const char *checkpoints_of(const char *run); // their steps: "1 2 3 "

// The minimum budget that a refusal names, in MiB.
long least_named_by(outcome refusal);
