// The ids of a prepared copy: as near to the sources' own names as a list and a folder allow.
#pragma once

#include "data/layout/layout.h"
#include "formats/disk_map.h"

enum { VF_ID_BYTES = 200 };

typedef struct {
    char text[VF_ID_BYTES];
} vf_id;

// The ids that a source cannot have.
typedef struct {
    vf_disk_map taken; // by earlier sources, in any letter case
    bool (*is_anothers)(void *context, const char *id, const char *source);
    void *context;
} vf_used_ids;

// Gives an id that is not used, and adds it to those taken.
bool vf_name_source(vf_used_ids *used, const vf_row *row, vf_id *id, vf_error *error);
// Of a piece, from 1. No source has such an id.
vf_id vf_name_piece(const char *source, int number);
vf_id vf_source_of_piece(const char *id); // the id itself, if it is no piece's

// Whether voicefit could have made this id, so that it is safe in a path.
bool vf_is_id(const char *text);

// Steps through ids that each have a zero after them, from a null `id`. Null at the end.
const char *vf_next_id(const vf_buffer *ids, const char *id);
