// Reads a list as rows of fields, whether a script, a spreadsheet or a person wrote it: lines of
// JSON, or fields between bars, tabs, commas or semicolons, with or without a header and quoting.
#pragma once

#include "formats/lines.h"

enum { VF_MAX_COLUMNS = 64, VF_COLUMN_NAME_BYTES = 64 };

// What only the reader's owner can know.
typedef struct {
    bool (*is_header)(char *const *names, int count); // the names are as vf_table keeps them
    bool (*is_row_key)(const char *field);            // a field that only a row would have
} vf_table_callbacks;

// A zeroed one is closed. vf_table_close is due even after a failure.
typedef struct {
    vf_lines lines;
    vf_table_callbacks callbacks;
    char separator; // 0 for JSON
    char padding;   // the separator of a spreadsheet that took a list of bars for its own; or 0
    bool is_plain;
    bool is_quoted; // as CSV is; may be turned off before the first row

    // From the header, or the keys met so far: in lower case, with _ between words.
    char names[VF_MAX_COLUMNS][VF_COLUMN_NAME_BYTES];
    int name_count;

    // The current row. The last possible field takes all that is left of it.
    int64_t line;
    char *fields[VF_MAX_COLUMNS];
    int count;
    char fault[256]; // why it has no fields, if it has none

    int64_t blank_lines, title_lines; // passed so far

    vf_line_place first_row;
    int64_t titles_above;
    vf_buffer text, cells, header;
} vf_table;

bool vf_table_open(vf_table *t, const char *path, const char *encoding,
                   vf_table_callbacks callbacks, vf_error *error);
void vf_table_close(vf_table *t);

// False at the end, and on failure.
bool vf_table_next(vf_table *t, vf_error *error);
void vf_table_rewind(vf_table *t);

// From the first row on: bars between the fields, with no header and no quoting.
void vf_table_take_plainly(vf_table *t);

// Puts back the separators in field `first` and all after it, which become one.
void vf_table_join_from(vf_table *t, int first);

// Writes a column's name as vf_table keeps it.
void vf_column_name(char name[VF_COLUMN_NAME_BYTES], const char *written);

// Takes CSV's quoting off a field, if it is quoted whole and well. True if it was.
bool vf_unquote(char *field);
