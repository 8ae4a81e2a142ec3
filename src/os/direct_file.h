// A file that stands in for memory. It has no name, so it goes with the process however that ends,
// and it bypasses the page cache, which would otherwise grow by what the process has saved.
#pragma once

#include "os/path.h"

// Offsets, sizes and addresses are multiples of this.
enum { VF_SECTOR_BYTES = 4096 };

// A zeroed one is closed.
typedef struct {
    char *folder;
    int descriptor;
    bool is_cached; // its file system has no direct transfers, so each is flushed and forgotten
} vf_direct_file;

// Reserves all of its room. It reads as zeros.
bool vf_direct_file_open(vf_direct_file *file, const char *folder, int64_t bytes, vf_error *error);
bool vf_direct_file_read(const vf_direct_file *file, int64_t offset, void *data, int64_t bytes,
                         vf_error *error);
bool vf_direct_file_write(const vf_direct_file *file, int64_t offset, const void *data,
                          int64_t bytes, vf_error *error);
void vf_direct_file_close(vf_direct_file *file);
