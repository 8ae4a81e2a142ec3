// Where what the arena cannot hold waits: one row of bytes, whose start may lie in the host's
// memory and whose rest lies in a file.
#ifndef VF_PLAN_ANNEX_H
#define VF_PLAN_ANNEX_H

#include "base/direct_file.h"

// Sizes are whole sectors. A zeroed one is closed, and only one thread may use it at a time.
typedef struct {
    // Set before it is opened.
    int64_t bytes, host_bytes;
    int64_t buffer_bytes; // of one transfer
    const char *folder;

    char *host;
    vf_direct_file file;
    char *buffer;
    // Small accesses share the buffer, which then holds this stretch of the file.
    int64_t buffered_first, buffered_end;
    bool is_buffer_newer;
} vf_annex;

static inline int64_t vf_annex_file_bytes(const vf_annex *annex) {
    return annex->bytes - annex->host_bytes;
}

// vf_annex_close is due even after a failure.
bool vf_annex_open(vf_annex *annex, vf_error *error);
void vf_annex_close(vf_annex *annex);

// Of any size, at any offset. They are fast in ascending order.
bool vf_annex_write(vf_annex *annex, int64_t offset, const void *from, int64_t bytes,
                    vf_error *error);
bool vf_annex_read(vf_annex *annex, int64_t offset, void *to, int64_t bytes, vf_error *error);

// Gives a part of a long transfer to `copy`, which fills or empties it. `done` bytes came before.
typedef bool vf_part_copier(void *context, void *part, int64_t done, int64_t bytes,
                            vf_error *error);

// These begin at a sector and own the rest of their last one.
bool vf_annex_save(vf_annex *annex, int64_t offset, int64_t bytes, vf_part_copier *copy,
                   void *context, vf_error *error);
bool vf_annex_fetch(vf_annex *annex, int64_t offset, int64_t bytes, vf_part_copier *copy,
                    void *context, vf_error *error);

#endif
