// The environment variables of huggingface_hub, with the same meanings and defaults.
#pragma once

#include "os/path.h"

typedef struct {
    vf_path cache;
    char endpoint[512]; // without a slash at its end
    bool is_offline;
    double answer_seconds, stall_seconds; // of silence, when asking and when downloading
    vf_path ca_file;                      // "" for libcurl's own choice
    const char *ca_folder;                // may be null
    char token[2048];                     // "" if there is none
} vf_hub_settings;

bool vf_hub_settings_read(vf_hub_settings *settings, vf_error *error);
