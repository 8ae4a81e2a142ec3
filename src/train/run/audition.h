// What a model makes of a few validation clips, for a watcher to show: a vocoder's resynthesis, or
// the speech of a model with text. It changes no state.
#ifndef VF_TRAIN_RUN_AUDITION_H
#define VF_TRAIN_RUN_AUDITION_H

#include "train/run/appraise.h"
#include "train/run/codec_decoder.h"
#include "train/speech/inverter.h"
#include "train/speech/reciter.h"
#include "watch/watcher.h"

// A zeroed one is closed. It must not move once open, and vf_audition_close is due even after a
// failure.
typedef struct {
    vf_model *model;
    int64_t most_frames;
    float *recording, *recorded; // samples, and a mel where no example has one

    vf_validator *validator; // these three are a vocoder's
    float *speech, *predicted;

    vf_batch *example;
    vf_reciter reciter;
    vf_inverter inverter;

    vf_codec_decoder decoder; // these three are for a model with a codec
    vf_routine listener;
    float *voice;
} vf_audition;

// Each borrows what the model's validation has.
bool vf_audition_open_vocoder(vf_audition *a, const vf_session *s, vf_validator *validator);
bool vf_audition_open_text(vf_audition *a, const vf_session *s, vf_appraiser *appraiser);
void vf_audition_close(vf_audition *a);
void vf_tally_audition(vf_tally *tally, const vf_audition *a, const vf_session *s);

// About what one would hold for a model with a codec, found without holding it. That is much, so
// a run has one only if its budget can spare it so many times over.
enum { VF_SPARE_FOR_CODEC_AUDITION = 2 };
int64_t vf_codec_audition_bytes(const vf_session *s);

// For a run that validates. If it is closed or cannot speak after all, it says why and closes.
void vf_audition_start(vf_audition *a, vf_session *s);

// After a validation, with the loader still paused.
bool vf_audition_hold(vf_audition *a, const vf_validation *validation, int64_t step,
                      vf_watcher *watcher, vf_error *error);

#endif
