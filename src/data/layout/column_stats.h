// What the columns of a list hold, gathered over all of its rows.
#pragma once

#include "formats/table.h"

typedef enum {
    VF_HOLDS_INTEGER,
    VF_HOLDS_DECIMAL,
    VF_HOLDS_NUMBERS, // several, between spaces
    VF_HOLDS_NAME,    // a few words without punctuation
    VF_HOLDS_SENTENCE,
    VF_HOLDS_PHONEMES,
    VF_HOLDS_NOTHING,
} vf_content;

typedef struct vf_column_stats vf_column_stats;

// Reads a table without a header through, to count the fields of its rows, and rewinds it.
vf_column_stats *vf_column_stats_new(vf_table *table, vf_error *error);
void vf_column_stats_free(vf_column_stats *stats); // accepts null

// Then for each row in turn. Only those with the modal count of fields tell what a column holds.
bool vf_column_stats_add(vf_column_stats *stats, const vf_table *table, vf_error *error);

int64_t vf_column_stats_rows(const vf_column_stats *stats);
int vf_modal_field_count(const vf_column_stats *stats);
bool vf_many_rows_have_fewer(const vf_column_stats *stats, int count);

// Each is judged by most of the rows.
vf_content vf_content_of_column(const vf_column_stats *stats, int index);
bool vf_spells_out_previous(const vf_column_stats *stats, int index); // as "Mister" does "Mr."
bool vf_has_few_values(const vf_column_stats *stats, int index);
bool vf_has_repeats(const vf_column_stats *stats, int index);
bool vf_holds_labels(const vf_column_stats *stats, int index); // each one word of ASCII
