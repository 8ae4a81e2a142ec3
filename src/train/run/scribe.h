// Gives each clip of a dataset its script, as the dataset is measured: the symbols that the model
// will read, and its speaker's number. A new voice gets its tables of both on the way.
#ifndef VF_TRAIN_RUN_SCRIBE_H
#define VF_TRAIN_RUN_SCRIBE_H

#include "text/front_end.h"
#include "train/session/session.h"

typedef struct {
    int texts, losing, romanised, accented, mistaken, with_unlisted_words, over_limits;
} vf_text_counts;

// A zeroed one is closed. It must not move once open, and vf_scribe_close is due even after a
// failure.
typedef struct {
    vf_session *session;
    vf_dataset *dataset; // the one being measured
    const vf_dataset *trained;
    vf_front_end *front_end;
    bool learns;
    vf_spelling spelling;
    json_t *speaker_numbers; // by name

    vf_text_counts counts;
    vf_buffer first_loss;
    const char *first_mistake;
    double seconds_over_limits;
    int splitting_seconds; // that would bring those clips within them
    bool has_nameless_rows;

    // Once finished: what stays held, and what is held until it is closed.
    int64_t lasting_bytes, passing_bytes;
} vf_scribe;

// These do nothing for a model without text. `listed` is the dataset to train on.
bool vf_scribe_open(vf_scribe *scribe, vf_session *s, const vf_dataset *listed);
bool vf_scribe_attend(vf_scribe *scribe, vf_dataset *dataset);
// Says what it found, and opens the session's model again with the tables as they now are. If it
// `insists`, it fails when most texts lose letters.
bool vf_scribe_finish(vf_scribe *scribe, bool insists);
void vf_scribe_close(vf_scribe *scribe);

// The first half of vf_scribe_finish.
bool vf_scribe_report(const vf_scribe *scribe, bool insists);

// Advice for texts that the voice cannot read as it is.
vf_sentence vf_other_ways_of_reading(const vf_session *s);

#endif
