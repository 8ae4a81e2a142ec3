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

// The configs that go beside the main file. A zeroed one is empty, and vf_export_configs_free is
// due even after a failure.
typedef struct {
    json_t *original;    // null for a trainer that takes none
    char *original_path; // null too if config.json says the same already
    char *own_path;
    bool is_displaced; // by another config.json
} vf_export_configs;

// Writes nothing, and refuses what may not be replaced.
bool vf_export_configs_place(vf_export_configs *configs, const vf_session *s, const char *main);
bool vf_export_configs_write(const vf_export_configs *configs, const vf_session *s);
void vf_export_configs_free(vf_export_configs *configs);

#endif
