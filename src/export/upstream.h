// A voice as its original trainer would have saved it. It is copied from file to file, in pieces.
#pragma once

#include "base/strings.h"
#include "nn/linear.h"
#include "session/session.h"

// An adapter is not, since it is merged into its weight.
static inline bool vf_is_in_state_dict(const vf_param *param) {
    return (param->role == VF_WEIGHT || param->role == VF_BUFFER) &&
           !vf_starts_with(param->name, VF_LORA_PREFIX);
}

// `out` names the main file, or a folder for files with the original's names.
bool vf_export_for_original(vf_session *s, const char *out);
