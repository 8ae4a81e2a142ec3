// An append-only log of records that would be too many for memory. All but the newest lie in a file
// without a name.
#pragma once

#include "base/buffer.h"
#include "os/file.h"

// A zeroed one is empty. While nothing is added, any number of threads may read.
typedef struct {
    vf_file file;
    vf_buffer newest;
} vf_record_log;

// Where a record is; never 0.
typedef uint64_t vf_record_id;

// A record is a head of fixed size, then some strings, in under 32 MiB. Returns 0 on failure.
vf_record_id vf_record_log_add(vf_record_log *log, const void *head, int head_bytes,
                               const char *const *strings, int string_count, vf_error *error);

// The strings point into `scratch`.
bool vf_record_log_get(const vf_record_log *log, vf_record_id id, void *head, int head_bytes,
                       const char **strings, int string_count, vf_buffer *scratch, vf_error *error);

void vf_record_log_free(vf_record_log *log);
