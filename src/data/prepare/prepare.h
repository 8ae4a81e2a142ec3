// Writes a clean copy of a dataset: mono, at one rate, trimmed, and in pieces that are not too
// long.
#ifndef VF_DATA_PREPARE_H
#define VF_DATA_PREPARE_H

#include "data/layout/layout.h"

typedef enum { VF_KEEP_LEVEL, VF_SAME_PEAK, VF_SAME_LOUDNESS } vf_levelling;

// All that decides the copy. Zero or null means the default.
typedef struct {
    int64_t rate;
    double most_seconds;
    char *language;
    char *whisper_model; // for the recordings without text
    vf_levelling levelling;
    bool keeps_silence, keeps_textless, keeps_misfits;
} vf_recipe;

typedef struct {
    const char *data, *out;
    vf_hints hints;
    vf_recipe recipe;
    int threads;
    const vf_log *log;
    // On the calling thread. When it fails, the work in hand is finished and kept.
    bool (*watch)(void *context, bool is_transcribing, int64_t done, int64_t total,
                  vf_error *error);
    void *context;
    bool force; // so the copy follows the dataset, whatever it holds
} vf_preparation;

// Goes on from where an earlier call with the same data, folder and recipe stopped.
bool vf_prepare_dataset(vf_preparation preparation, vf_error *error);

#endif
