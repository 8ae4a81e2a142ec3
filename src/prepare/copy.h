// The folder of a prepared copy. docs/files.md describes its files.
#pragma once

#include "formats/json.h"
#include "os/path.h"
#include "prepare/journal.h"
#include "prepare/options.h"

enum { VF_COPY_FORMAT_VERSION = 2 };

enum { VF_METADATA, VF_SOURCES, VF_SPLITS, VF_LANGUAGES, VF_DOUBTS, VF_SKIPS, VF_LIST_COUNT };
extern const char *const vf_list_names[VF_LIST_COUNT];

// A zeroed one is closed. vf_copy_close is due even after a failure.
typedef struct {
    const char *path;
    char *audio, *own; // its two folders
    bool force;
    json_t *record;
    vf_journal journal;
} vf_copy;

// Changes nothing. Refuses a folder with files that are not ours, or with a report that has been
// edited, and one that was prepared from other data or by another recipe.
bool vf_copy_inspect(vf_copy *copy, const vf_preparation *preparation, vf_error *error);
// Makes the folder, keeps other processes out, and clears what an interruption left unfinished.
bool vf_copy_begin(vf_copy *copy, vf_error *error);
void vf_copy_close(vf_copy *copy);

// The language that --language has named for it, in this command or an earlier one; or null.
const char *vf_named_language(const vf_copy *copy);
// Whisper's, where none is named. It is recorded with the lists.
bool vf_note_heard_language(vf_copy *copy, const char *language, vf_error *error);
// Either of those, given a copy's folder or its list. "" for any other dataset.
vf_phrase vf_language_of_copy(const char *data);

// What forks of Coqui's web demo keep in a lang.txt beside their lists, and a copy of such a
// dataset in its record. "" if there is none.
vf_phrase vf_language_beside(const char *data, vf_error *error);
bool vf_note_language_beside(vf_copy *copy, const char *data, vf_error *error);

vf_path vf_clip_path(const vf_copy *copy, const char *id); // "" for what is no id

uint32_t vf_checksum_of_file(const char *path); // 0 only if it cannot be read

// Records the finished drafts of the lists as ours, unless a report that they would replace was
// edited. metadata.csv is no report: its edits are kept.
bool vf_copy_expect_lists(vf_copy *copy, const vf_file lists[VF_LIST_COUNT], int fields,
                          vf_error *error);
