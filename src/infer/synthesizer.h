// From a request to a waveform. A model's `generate` may give only a spectrogram. A vocoder in the
// same runner then makes sound of that, or else Griffin-Lim does, or LWS for a linear spectrogram.
#pragma once

#include "audio/griffin_lim.h"
#include "audio/lws.h"
#include "audio/wav.h"
#include "session/fit.h"

// Begins with its first three members set. vf_synthesizer_close is due even after a failure.
typedef struct {
    const vf_model *model;
    vf_runner *runner;
    const vf_model *vocoder; // may be null

    float *symbols;
    float *waveform; // of a text model that makes one, until it is written
    vf_griffin_lim *griffin_lim;
    vf_lws *lws;
} vf_synthesizer;

// Plans the graphs of both models.
bool vf_synthesizer_open(vf_synthesizer *syn, vf_error *error);
void vf_synthesizer_close(vf_synthesizer *syn); // leaves it ready to be opened again
// Once the budget is known: lets a vocoder use up to `bytes` of the arena's space. Returns how much
// of that it can use.
int64_t vf_synthesizer_grow_chunks(vf_synthesizer *syn, int64_t bytes, vf_error *error);
// Fits a workload that opens the synthesizer into the job's budget, and then does that.
bool vf_fit_synthesizer(vf_session *s, vf_synthesizer *syn, vf_workload work);

// Gives the request as many of the ids as one generation takes, and returns how many.
int vf_request_text(vf_synthesizer *syn, vf_request *request, const int *ids, int count);
bool vf_generate(vf_synthesizer *syn, const vf_request *request, vf_sink *sink, vf_error *error);
// Afterwards, writes what a text model has generated as audio. A waveform of its own is scaled to a
// peak of 1, as Piper does with each sentence, unless it has been streamed already.
bool vf_write_speech(vf_synthesizer *syn, const vf_sink *sink, vf_error *error);

static inline bool vf_is_finite_speech(const vf_synthesizer *syn, const vf_sink *sink) {
    return !sink->spectrogram ||
           vf_all_finite(sink->spectrogram, sink->frames * vf_output_channels(syn->model));
}

// For a sink's `write`: the samples of its frames. Null if one is not finite, which is blamed on
// the file `voice`.
const float *vf_finite_samples(int64_t hop, vf_excerpt audio, int64_t first, int64_t count,
                               const char *voice, vf_error *error);
