// The folder of a prepared copy. docs/files.md describes its files.
#ifndef VF_DATA_COPY_H
#define VF_DATA_COPY_H

#include "data/prepare/journal.h"
#include "data/prepare/prepare.h"
#include "formats/json.h"

enum { VF_COPY_FORMAT_VERSION = 1 };

// A zeroed one is closed. vf_copy_close is due even after a failure.
typedef struct {
    const char *path;
    char *audio, *own; // its two folders
    json_t *record;
    vf_journal journal;
} vf_copy;

// Changes nothing. Refuses a folder with files that are not ours, or that have been edited, and one
// that was prepared from other data or by another recipe.
bool vf_copy_inspect(vf_copy *copy, const vf_preparation *preparation, vf_error *error);
// Makes the folder, keeps other processes out, and clears what an interruption left unfinished.
bool vf_copy_begin(vf_copy *copy, vf_error *error);
void vf_copy_close(vf_copy *copy);

// Whether each piece's file is there, with its size.
bool vf_copy_has(const vf_copy *copy, const vf_yield *yield);

enum { VF_METADATA, VF_SOURCES, VF_DOUBTS, VF_SKIPS, VF_LIST_COUNT };

// The lists, as they are written. They take their names together, in vf_lists_commit.
typedef struct {
    vf_copy *copy;
    vf_file files[VF_LIST_COUNT];
    vf_buffer pending[VF_LIST_COUNT];
    bool has_speakers;
    vf_lookup ids;
    vf_buffer last_words; // of the piece before
    int64_t pieces, doubts;
    double seconds;
} vf_lists;

// vf_lists_close is due even after a failure.
bool vf_lists_open(vf_lists *lists, vf_copy *copy, vf_error *error);
bool vf_lists_add_piece(vf_lists *lists, const char *source, const vf_piece *piece,
                        vf_error *error);
bool vf_lists_add_skip(vf_lists *lists, vf_origin origin, const char *reason, vf_error *error);
// Then removes the audio of pieces that are no longer listed.
bool vf_lists_commit(vf_lists *lists, vf_error *error);
void vf_lists_close(vf_lists *lists);

#endif
