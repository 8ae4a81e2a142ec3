// Loading a state dict: what a model takes from a checkpoint, and what of it starts fresh. The
// command and the model decide which kinds of mismatch are allowed, and each is told.
#pragma once

#include "base/strings.h"
#include "session/session.h"

typedef enum {
    VF_EXACT,
    VF_GROWN,   // a table with fewer rows in the checkpoint
    VF_CUT,     // or with more
    VF_WIDENED, // a kernel with fewer inputs in the checkpoint; the others start at zero
    VF_IGNORED, // the user's settings leave it fresh
    VF_MISSING,
    VF_SHAPE_MISMATCH,
    VF_MATCH_COUNT
} vf_param_match;

// Whether it is a moving average that lies in a file beside the checkpoint, which even --init
// takes.
static inline bool vf_has_average(const vf_checkpoint *checkpoint, const vf_param *param) {
    return checkpoint->weights.partner.path && vf_starts_with(param->name, VF_AVERAGE_PREFIX);
}

// Whether it has a row for each symbol of the config's table.
bool vf_is_embedding(const vf_session *s, const vf_param *param);

// `tensor` is set to the checkpoint's, or to null if the parameter starts fresh.
vf_param_match vf_match_param(const vf_session *s, const vf_checkpoint *checkpoint,
                              const vf_param *param, const vf_file_tensor **tensor);

// Of the session's own checkpoint. Fails unless every match is allowed, and says what they are.
// With `moments`, those must be there too.
bool vf_check_state_dict(vf_session *s, bool moments);

// Whether symbols that the data has, and the checkpoint lacks, join its table.
bool vf_grows_symbols(const vf_session *s);

// Always false, as VF_FAIL is.
bool vf_fail_as_mismatch(const vf_session *s, const vf_param *param);
