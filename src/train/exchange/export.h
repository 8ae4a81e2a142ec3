// What the two forms of `export` share. Both copy from file to file, in pieces.
#ifndef VF_TRAIN_EXCHANGE_EXPORT_H
#define VF_TRAIN_EXCHANGE_EXPORT_H

#include "train/session/session.h"

// An adapter is not, since it is merged into its weight.
static inline bool vf_is_in_state_dict(const vf_slot *slot) {
    return (slot->role == VF_WEIGHT || slot->role == VF_BUFFER) &&
           !vf_starts_with(slot->name, VF_LORA_PREFIX);
}

// `out` names the main file, or a folder for files with the original's names.
bool vf_export_for_original(vf_session *s, const char *out);
// Writes the configs that go beside that main file.
bool vf_export_configs(vf_session *s, const vf_exchange *x, const char *main);

#endif
