// Validation, which changes no state. It is the mean of a model's VF_EVAL graph, with all clips
// counted as one batch. For a vocoder it is the mean, over whole clips, of the mean absolute
// difference between the mel of a clip and the mel of its resynthesis.
#pragma once

#include "session/session.h"

// A zeroed one is closed. vf_evaluator_close is due even after a failure.
typedef struct {
    vf_session *session;
    const vf_graph_def *graph;      // null for a vocoder
    vf_batch example;               // for that graph
    vf_mel_extractor input, target; // for a vocoder
    float *real, *generated;        // a block of frames each
} vf_evaluator;

// A vocoder's generation must be planned too.
bool vf_evaluator_open(vf_evaluator *e, vf_session *s, vf_lengths max_lengths);
void vf_evaluator_close(vf_evaluator *e);

// One validation.
typedef struct {
    vf_dataset *dataset;
    vf_clip_range clips;
    // Asked after each piece of work. False gives the validation up, with no clip used.
    bool (*may_go_on)(void *context);
    void *context;

    double result;
    int clips_used; // those that turn out broken are reported once and left out
} vf_validation;

// It makes examples, so the loader must be paused.
bool vf_evaluate(vf_evaluator *e, vf_validation *validation);

// A clip as a vocoder takes it. It must not move, and vf_clip_mel_close is due even after a
// failure.
typedef struct {
    vf_mel_extractor *mel_extractor;
    vf_recording *recording;
    vf_paired_mel stored; // zeroed unless the dataset is paired with mels
} vf_clip_mel;

// For a `mel` whose first two members are set: asks for all of its frames.
bool vf_request_clip_mel(vf_request *request, vf_clip_mel *mel, const vf_dataset *dataset, int clip,
                         vf_error *error);
void vf_clip_mel_close(vf_clip_mel *mel);
