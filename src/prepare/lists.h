// The lists of a prepared copy: its clips, their sources, splits and languages, the unsure cuts and
// the skips.
#pragma once

#include "prepare/copy.h"

// The lists, as they are written. They take their names together, in vf_lists_commit.
typedef struct {
    vf_copy *copy;
    vf_file files[VF_LIST_COUNT];
    vf_buffer pending[VF_LIST_COUNT];
    bool has_speakers;
    vf_buffer previous_text; // of the piece before
    int64_t pieces, doubts;
    double seconds;
} vf_lists;

// vf_lists_close is due even after a failure.
bool vf_lists_open(vf_lists *lists, vf_copy *copy, vf_error *error);
// Also for a piece whose row the user has deleted, which is how that is remembered.
bool vf_lists_add_source(vf_lists *lists, const char *source, const vf_prepared_piece *piece,
                         vf_clip_role role, vf_error *error);
// Of a clip whose list gave it one; "" adds nothing.
bool vf_lists_add_language(vf_lists *lists, const char *id, const char *language, vf_error *error);
bool vf_lists_add_row(vf_lists *lists, const char *source, const vf_prepared_piece *piece,
                      vf_error *error);
bool vf_lists_add_skip(vf_lists *lists, vf_origin origin, const char *reason, vf_error *error);
bool vf_lists_commit(vf_lists *lists, vf_error *error);
void vf_lists_close(vf_lists *lists);
