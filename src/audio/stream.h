// An audio file's bytes, as decoders and readers of headers want them.
#pragma once

#include "os/file.h"

// A file read through a buffer, since decoders ask for a few bytes at a time.
typedef struct {
    vf_file file;
    int64_t position;
    int64_t buffered_from, buffered_to;
    int system_cause; // errno, once a read has failed. Decoders only see the file end early
    unsigned char buffer[32768];
} vf_stream;

// Returns how many bytes there were.
int64_t vf_stream_read(vf_stream *stream, void *data, int64_t bytes);
// As lseek.
int64_t vf_stream_seek(vf_stream *stream, int64_t offset, int whence);

typedef struct {
    unsigned char at[32];
} vf_peeked;

// Zeros past the end. The stream is left at its start.
vf_peeked vf_peek(vf_stream *stream, int64_t offset);
bool vf_begins_with(vf_peeked peeked, const char *mark); // in which ? is any byte; may be null

// Of under 8 bytes; `bits` of each count.
int64_t vf_little_endian(const unsigned char *bytes, int count);
int64_t vf_big_endian(const unsigned char *bytes, int count, int bits);
