// Records that would be too many for memory. All but the newest lie in a file without a name.
#ifndef VF_BASE_SPOOL_H
#define VF_BASE_SPOOL_H

#include "base/buffer.h"
#include "base/file.h"

// A zeroed one is empty. While nothing is added, any number of threads may read.
typedef struct {
    vf_file file;
    vf_buffer newest;
} vf_spool;

// Where a record is; never 0.
typedef uint64_t vf_ticket;

// A record is a head of fixed size, then some strings, in under 32 MiB. Returns 0 on failure.
vf_ticket vf_spool_put(vf_spool *spool, const void *head, int head_bytes,
                       const char *const *strings, int string_count, vf_error *error);

// The strings point into `room`.
bool vf_spool_get(const vf_spool *spool, vf_ticket ticket, void *head, int head_bytes,
                  const char **strings, int string_count, vf_buffer *room, vf_error *error);

void vf_spool_free(vf_spool *spool);

#endif
