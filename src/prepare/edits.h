// What a copy holds already, and which of it is the user's work. A clip or a text is an edit unless
// the journal has had it under that id. For one thread at a time.
#pragma once

#include "prepare/copy.h"

// The lists as they were found. Under --force there are none, and nothing counts as an edit.
// A zeroed one is empty, and vf_edits_free is due even after a failure.
typedef struct {
    vf_copy *copy;
    vf_error *error;
    bool has_list, has_speakers;
    vf_disk_map rows, sources, splits, languages; // by id: the rest of its line
    vf_disk_map owners;                           // by a source's id: its file
    vf_buffer ids;                                // of the rows in order, each with a zero after it
    vf_buffer row_scratch, source_scratch;
} vf_edits;

// Replaces what `edits` holds.
bool vf_edits_read(vf_edits *edits, vf_copy *copy, vf_error *error);
void vf_edits_free(vf_edits *edits);
// Refuses a list whose rows have another form than they were given. The journal must be open.
bool vf_edits_check_form(vf_edits *edits);

// Whether the copy has given this id to another recording, whose clips must stay.
bool vf_id_is_anothers(void *edits, const char *id, const char *source);

// A row of the list, with what the other lists and the journal know of it. Its strings last until
// the next call.
typedef struct {
    bool is_listed, is_deleted; // the second, if sources.tsv still has it
    bool has_new_text, has_new_speaker;
    const char *source, *language;
    vf_clip_role role;
    vf_prepared_piece piece;
} vf_old_row;

vf_old_row vf_old_row_of(vf_edits *edits, const char *id);

// One that is missing, or that a power cut has left unfinished, is not.
bool vf_clip_is_edited(vf_edits *edits, const char *id);
// Whether nothing is left to write for a piece of the journal.
bool vf_piece_is_in_place(vf_edits *edits, const vf_prepared_piece *piece);

// Gives a piece's finished draft its name, unless an edit is in the way, and fills in the piece's
// version and checksum. They stay 0 if the edit is of other audio than this.
bool vf_place_piece(vf_edits *edits, vf_file *draft, vf_prepared_piece *piece);
