// Reads a text file a line at a time, as editors and Windows save it: UTF-8 or marked UTF-16, with
// or without a byte-order mark, with any line ending. Lines come back as UTF-8.
#ifndef VF_BASE_LINES_H
#define VF_BASE_LINES_H

#include "base/file.h"

enum { VF_LONGEST_LINE_BYTES = 1 << 20 };

// Called with each line, without its ending, and its number from 1. May change the line.
typedef bool vf_line_visitor(void *context, char *line, int64_t number, vf_error *error);

bool vf_lines_visit(const char *path, vf_line_visitor *visit, void *context, vf_error *error);

#endif
