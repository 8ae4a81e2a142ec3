// The folder of a prepared copy. docs/files.md describes its files.
#ifndef VF_DATA_COPY_H
#define VF_DATA_COPY_H

#include "data/prepare/journal.h"
#include "data/prepare/prepare.h"
#include "formats/json.h"

enum { VF_COPY_FORMAT_VERSION = 1 };

#define VF_COPY_LIST "metadata.csv"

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

// Whether each piece's file is there, as it was written.
bool vf_copy_has(const vf_copy *copy, const vf_yield *yield);

void vf_copy_remove_piece(const vf_copy *copy, const char *id);

// Records a finished draft of metadata.csv as ours, unless the one that it would replace was
// edited.
bool vf_copy_expect_list(vf_copy *copy, const vf_file *list, int fields, vf_error *error);

#endif
