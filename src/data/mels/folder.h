// A folder of mels, and the search for a clip's file in it.
#pragma once

#include "data/mels/names.h"

// A zeroed one is closed. vf_mel_folder_close is due even after a failure.
typedef struct {
    char *path;
    int bands;
    vf_disk_map prefixed; // FastSpeech 2's SPEAKER-mel-NAME.npy, by NAME.npy
    int voters, frames_first_voters;
    vf_buffer example; // a file's name
} vf_mel_folder;

// Takes the folder mel/ within `path`, as FastSpeech 2 has it, if `path` has no mels itself.
bool vf_mel_folder_open(vf_mel_folder *folder, const char *path, int bands, vf_error *error);
void vf_mel_folder_close(vf_mel_folder *folder);

// Whether most files whose shape tells are so.
static inline bool vf_mel_folder_is_frames_first(const vf_mel_folder *folder) {
    return 2 * folder->frames_first_voters > folder->voters;
}

// Sets `path`, for vf_free, to null if the clip has no file. Fails if several could be its own.
bool vf_mel_folder_find(vf_mel_folder *folder, const vf_row *row, const vf_mel_names *names,
                        char **path, bool *is_prefixed, vf_error *error);
