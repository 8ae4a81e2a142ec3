// From symbols to a spectrogram, for texts up to a length that is planned beforehand.
#ifndef VF_TRAIN_SPEECH_RECITER_H
#define VF_TRAIN_SPEECH_RECITER_H

#include "train/session/routine.h"

// A zeroed one is closed. vf_reciter_close is due even after a failure.
typedef struct {
    const vf_model *model;
    vf_extent most;
    vf_routine encoder, stepper, decoder; // the second may be closed
    float *symbols, *prior, *scratch, *drawn;
    const float *heard_speaker; // to be set for a model with a codec: see train/speech/listener.h

    float *attention; // may be set, and is then freed with it: [frames][symbols_read]
    int64_t symbols_read;

    float *spectrogram; // the last text's: [frames][vf_spoken_channels]
    int64_t frames;     // of that
    bool is_cut_off;    // by the most frames, or by the model's own limit
    bool never_stopped; // so, in a model that decides for itself when to stop
} vf_reciter;

// What `most` becomes, under the model's own limits.
vf_extent vf_reciter_bound(const vf_model *model, vf_extent wanted);

bool vf_reciter_open(vf_reciter *r, const vf_model *model, const vf_arena *arena, vf_extent most,
                     vf_error *error);
// With the decoder's weights in an arena of their own.
bool vf_reciter_open_apart(vf_reciter *r, const vf_model *model, const vf_arena *arena,
                           const vf_arena *decoding, vf_extent most, vf_error *error);
void vf_reciter_close(vf_reciter *r);
void vf_tally_reciter(vf_tally *tally, const vf_reciter *r);

// How many of the ids fit.
int vf_reciter_room(const vf_reciter *r, const int *ids, int count);

// In this order. The first takes ids that fit; the second makes their spectrogram.
bool vf_reciter_read(vf_reciter *r, const int *ids, int count, int speaker, vf_delivery delivery,
                     vf_error *error);
bool vf_reciter_say(vf_reciter *r, int speaker, vf_error *error);

#endif
