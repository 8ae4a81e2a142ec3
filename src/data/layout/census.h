// What the columns of a list hold, gathered over all of its rows.
#ifndef VF_DATA_CENSUS_H
#define VF_DATA_CENSUS_H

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

typedef struct vf_census vf_census;

// Reads a table without a header through, to count the fields of its rows, and rewinds it.
vf_census *vf_census_new(vf_table *table, vf_error *error);
void vf_census_free(vf_census *census); // accepts null

// Then for each row in turn. Only those with the usual count of fields tell what a column holds.
bool vf_census_count(vf_census *census, const vf_table *table, vf_error *error);

int64_t vf_census_rows(const vf_census *census);
int vf_usual_field_count(const vf_census *census);
bool vf_many_rows_have_fewer(const vf_census *census, int count);

// Each is judged by most of the rows.
vf_content vf_content_of_column(const vf_census *census, int index);
bool vf_spells_out_previous(const vf_census *census, int index); // as "Mister" does "Mr."
bool vf_has_few_values(const vf_census *census, int index);
bool vf_has_repeats(const vf_census *census, int index);
bool vf_holds_labels(const vf_census *census, int index); // each one word of ASCII

#endif
