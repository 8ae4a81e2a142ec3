// A model with a codec has no table of speakers: it hears recordings of the one to speak as. A run
// keeps a few of its own clips for that, in the folder voice/.
#ifndef VF_TRAIN_SPEECH_LISTENER_H
#define VF_TRAIN_SPEECH_LISTENER_H

#include "train/session/session.h"

// Of the dataset's first `clips`, the longest of one speaker.
bool vf_keep_recordings(vf_dataset *dataset, int clips, const char *run, vf_error *error);

// A zeroed one is closed. vf_listener_close is due even after a failure.
typedef struct {
    vf_session *session;
    VF_LIST(char *) paths;
    vf_routine routine;
    vf_extent extent;
    float *mel, *row;
    float *mean;         // of the recordings' rows
    int64_t extra_bytes; // the most of any recording; see vf_audio_facts
} vf_listener;

// Finds the recordings: the job's speaker, a file or a folder, or else those of the voice's run.
bool vf_listener_open(vf_listener *listener, vf_session *s);
void vf_listener_close(vf_listener *listener);
void vf_tally_listener(vf_tally *tally, const vf_listener *listener);

// Once the weights are loaded.
bool vf_listen(vf_listener *listener);

#endif
