// What each column of a list is for: by its name, or else by what all of its rows hold.
#pragma once

#include "data/layout/column_stats.h"
#include "data/layout/layout.h"

enum { VF_NO_COLUMN = -1 };

typedef struct {
    vf_layout layout;
    int count; // of the fields that a row must have
    bool last_is_optional;
    int audio, speaker;
    int text, spare_text; // the second is for rows where the first is empty
    int start, end, duration;
    bool text_is_phonemes;
} vf_columns;

bool vf_list_open(vf_table *table, const char *path, const vf_layout_hints *hints, vf_error *error);

// From a list's name and its first row, which the table must be at. Without a header, judging the
// columns may refine it.
vf_layout vf_list_layout(const vf_table *table);
int vf_audio_column(const vf_table *table);

static inline bool vf_is_headerless(vf_layout layout) {
    return layout >= VF_LJSPEECH && layout < VF_COMMON_VOICE;
}

// `columns->layout` comes in as vf_list_layout gave it. Fails where two layouts fit.
bool vf_infer_columns(const vf_column_stats *stats, const vf_table *table,
                      const vf_layout_hints *hints, vf_columns *columns, vf_error *error);
