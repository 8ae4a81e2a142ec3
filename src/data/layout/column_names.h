// The names that headers and JSON give to columns.
#pragma once

#include "formats/table.h"

enum { VF_NO_COLUMN = -1 };

typedef enum {
    VF_AUDIO_COLUMN,
    VF_SPOKEN_TEXT_COLUMN, // normalised
    VF_TEXT_COLUMN,
    VF_SPEAKER_COLUMN,
    VF_LANGUAGE_COLUMN,
    VF_START_COLUMN,
    VF_END_COLUMN,
    VF_DURATION_COLUMN,
    VF_REMARK_COLUMN, // words that are not those of the clip
    VF_COLUMN_USES
} vf_column_use;

// From 0 for the likeliest name of that use; -1 if it is none of them.
int vf_rank_of_name(const char *name, vf_column_use use);
bool vf_is_known_name(const char *name);
bool vf_is_header(vf_table_name *names, int count);

// Whether no known name says what the column is for.
bool vf_is_unclaimed(const vf_table *table, int column);
int vf_column_named(const vf_table *table, const char *name);
// The one with the likeliest name, apart from `except`.
int vf_column_for(const vf_table *table, vf_column_use use, int except);
