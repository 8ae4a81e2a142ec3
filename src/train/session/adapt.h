// What a model takes from a voice, and what of it starts fresh. Each tensor has a fate; the command
// and the model decide which fates are allowed, and all but the plain one are told.
#ifndef VF_TRAIN_SESSION_ADAPT_H
#define VF_TRAIN_SESSION_ADAPT_H

#include "train/session/session.h"

typedef enum {
    VF_TAKEN,
    VF_GROWN,   // a table with fewer rows in the voice
    VF_CUT,     // or with more
    VF_WIDENED, // a kernel with fewer inputs in the voice; the others start at zero
    VF_LISTED,  // the user's settings leave it fresh
    VF_ABSENT,
    VF_MISSHAPEN,
    VF_FATES
} vf_fate;

// Whether it is a moving average that lies in a file beside the voice, which even --init takes.
static inline bool vf_has_average(const vf_voice *voice, const vf_slot *slot) {
    return voice->weights.partner.path && vf_starts_with(slot->name, VF_AVERAGE_PREFIX);
}

// Whether it has a row for each symbol of the config's table.
bool vf_is_embedding(const vf_session *s, const vf_slot *slot);

// `tensor` is set to the voice's, or to null if the slot starts fresh.
vf_fate vf_fate_of(const vf_session *s, const vf_voice *voice, const vf_slot *slot,
                   const vf_file_tensor **tensor);

// Of the session's own voice. Fails unless every fate is allowed, and says what they are. With
// `moments`, those must be there too.
bool vf_adapt_voice(vf_session *s, bool moments);

// Whether symbols that the data has, and the voice lacks, join its table.
bool vf_grows_symbols(const vf_session *s);

// Always false, as VF_FAIL is.
bool vf_fail_as_mismatch(const vf_session *s, const vf_slot *slot);

#endif
