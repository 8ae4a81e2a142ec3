// Which column of a list became what, and how that is said.
#pragma once

#include "base/strings.h"
#include "data/layout/column_names.h"
#include "data/layout/layout.h"

typedef struct {
    vf_layout layout;
    int64_t rows;
    int count; // of the fields that a row must have
    bool last_is_optional;
    bool has_glosses; // a line without a clip below each row, as Chinese corpora give pinyin
    int audio, speaker, language;
    int text, spare_text; // the second is for rows where the first is empty
    int start, end, duration;
    bool text_is_phonemes;
} vf_columns;

// For messages, by its name or else its number: "text" or field 3; and text or 3 after a flag.
vf_sentence vf_column_title(const vf_table *table, int column);
vf_argument vf_column_argument(const vf_table *table, int column);

// As in: audio from field 1, text from field 3; not used: field 2
void vf_describe_columns(const vf_columns *columns, const vf_table *table, char *text,
                         size_t capacity);
