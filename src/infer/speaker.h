// Whom to speak as: a row of the model's table, or for a model that imitates recordings, the
// embedding that it makes of some, or a stored one. A run of such a model keeps a few of its own
// clips for that, in voice/.
#pragma once

#include "session/session.h"

// A zeroed one is closed. vf_speaker_close is due even after a failure.
typedef struct {
    int row;
    VF_LIST(char *) paths;
    int64_t decoder_bytes;   // that reading those takes
    vf_recording *recording; // the one that is being read
    int rate;                // of that
    char *stored;            // the file that has given the embedding; may be null
    float *embedding;
} vf_speaker;

// The job's speaker, or else the voice's default.
bool vf_speaker_choose(vf_speaker *speaker, const vf_session *s);
// Once the weights are loaded. It does nothing for a model with a table, or a stored speaker.
bool vf_speaker_embed(vf_speaker *speaker, vf_session *s);
void vf_speaker_close(vf_speaker *speaker);

// Of the dataset's first `clips`, the longest of one speaker.
bool vf_keep_recordings(vf_dataset *dataset, int clips, const char *run, vf_error *error);
