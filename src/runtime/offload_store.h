// The offload store keeps what the arena cannot hold. It is one row of bytes, whose start may lie
// in the host's memory and whose rest lies in the spill file.
#pragma once

#include "os/direct_file.h"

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
} vf_offload_store;

static inline int64_t vf_offload_file_bytes(const vf_offload_store *offload) {
    return offload->bytes - offload->host_bytes;
}

// vf_offload_close is due even after a failure.
bool vf_offload_open(vf_offload_store *offload, vf_error *error);
void vf_offload_close(vf_offload_store *offload);

// Of any size, at any offset. They are fast in ascending order.
bool vf_offload_write(vf_offload_store *offload, int64_t offset, const void *from, int64_t bytes,
                      vf_error *error);
bool vf_offload_read(vf_offload_store *offload, int64_t offset, void *to, int64_t bytes,
                     vf_error *error);

// Gives a part of a long transfer to `copy`, which fills or empties it. `done` bytes came before.
typedef bool vf_chunk_copier(void *context, void *part, int64_t done, int64_t bytes,
                             vf_error *error);

// Offloads a block, or else prefetches it. It begins at a sector and owns the rest of its last one.
bool vf_offload_transfer(vf_offload_store *offload, bool offloads, int64_t offset, int64_t bytes,
                         vf_chunk_copier *copy, void *context, vf_error *error);
