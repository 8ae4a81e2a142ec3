// Reads a text file a line at a time, as editors and Windows save it: UTF-8, UTF-16 or a named code
// page, with or without a byte-order mark, with any line ending. Lines come back as valid UTF-8.
#pragma once

#include "base/buffer.h"
#include "os/file.h"

#include <iconv.h>

enum { VF_MAX_LINE_BYTES = 1 << 20 };

// A place between two lines.
typedef struct {
    int64_t offset;
    int64_t number; // of the line before it, from 1
} vf_line_place;

// A zeroed one is closed. vf_lines_close is due even after a failure.
typedef struct {
    vf_file file;
    vf_line_place place;                                // may be set to an earlier value
    bool has_mark, has_returns, is_utf16, is_code_page; // what has been met
    bool is_misencoded;                                 // the cause of a failure

    const char *encoding;
    bool big_endian;
    iconv_t converter; // if `is_code_page`
    int64_t buffered_from, buffered_to;
    unsigned char buffer[16384];
    vf_buffer raw, converted;
} vf_lines;

// `encoding` is for a file that is not plainly Unicode. It is null if the user has no way to name
// one.
bool vf_lines_open(vf_lines *lines, const char *path, const char *encoding, vf_error *error);
void vf_lines_close(vf_lines *lines);

// The next line, without its ending; it may be changed. Null at the end, and on failure.
char *vf_lines_next(vf_lines *lines, vf_error *error);

bool vf_is_encoding(const char *name);
