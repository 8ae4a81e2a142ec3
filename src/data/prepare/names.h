// The ids of a prepared copy: as near to the sources' own names as a list and a folder allow.
#ifndef VF_DATA_NAMES_H
#define VF_DATA_NAMES_H

#include "data/prepare/edits.h"

enum { VF_ID_BYTES = 200 };

typedef struct {
    char text[VF_ID_BYTES];
} vf_id;

// An id that is not in `taken`, in any letter case, and is then added to it. Nor is it one that
// the copy has given to another recording.
bool vf_name_source(vf_lookup *taken, vf_edits *edits, const vf_row *row, vf_id *id,
                    vf_error *error);

// Of a piece, from 1. No source has such an id.
vf_id vf_name_piece(const char *source, int number);
vf_id vf_source_of_piece(const char *id); // the id itself, if it is no piece's

// Whether voicefit could have made this id, so that it is safe in a path.
bool vf_is_id(const char *text);

// Steps through ids that each have a zero after them, from a null `id`. Null at the end.
const char *vf_next_id(const vf_buffer *ids, const char *id);

#endif
