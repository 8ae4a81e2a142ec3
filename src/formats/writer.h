// Writes a file from front to back through a buffer. The first failure sticks, so code that writes
// many small parts checks once, when it flushes.
#pragma once

#include "os/file.h"

enum { VF_WRITER_BYTES = 1 << 16 };

// Begins with `error` set and `file` open. Closing the file ends it.
typedef struct {
    vf_error *error;
    vf_file file;
    int held;
    unsigned char buffer[VF_WRITER_BYTES];
} vf_writer;

void vf_write(vf_writer *writer, const void *data, int64_t bytes);
// After a failure, what it held is lost, and the next bytes take its place.
bool vf_writer_flush(vf_writer *writer);

// Passes a whole file to `take`, in blocks that are multiples of 3 bytes, but for the last.
typedef void vf_block_visitor(void *context, const void *data, int64_t bytes);
bool vf_read_blocks(const vf_file *file, vf_block_visitor *take, void *context, vf_error *error);
