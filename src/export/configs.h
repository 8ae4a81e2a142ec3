// The two configs of an export for the original: one with only its keys, and voicefit's own.
#pragma once

#include "session/session.h"

// A zeroed one is empty, and vf_export_configs_free is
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
