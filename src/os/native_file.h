// The calls to the system on which file.c, direct_file.c and lock.c are built. Each sets errno if
// it fails. On Windows a descriptor is a handle, of which only 32 bits count.
#pragma once

#include "base/common.h"
#include "base/random.h"

#include <errno.h>

#ifdef _WIN32 // which has no such errors
#define EDQUOT 1001
#define ESTALE 1002
#define EHOSTDOWN 1003
#endif

// All but the first make the file if need be. The last two do not follow a link.
typedef enum { VF_TO_READ, VF_TO_UPDATE, VF_TO_LOCK, VF_TO_OVERWRITE } vf_open_mode;

// These three return a descriptor that no child inherits, or -1. An open file may still be renamed
// or removed.
int vf_native_open(const char *path, vf_open_mode mode);
int vf_native_open_scratch(const char *folder); // which goes with the process, however that ends
// The same, bypassing the page cache unless the file system cannot.
int vf_native_open_direct(const char *folder, bool *is_cached);
void vf_native_close(int descriptor);

static inline uint64_t vf_identity_of(uint64_t disk, uint64_t number_on_disk) {
    return vf_random(vf_random(0, disk), number_on_disk);
}

int64_t vf_native_size(int descriptor);      // -1 unless it is a regular file
uint64_t vf_native_identity(int descriptor); // as vf_path_identity

// These two return how many bytes they moved, which may be fewer than were asked for, or -1.
int64_t vf_native_read(int descriptor, int64_t offset, void *data, int64_t bytes);
int64_t vf_native_write(int descriptor, int64_t offset, const void *data, int64_t bytes);

bool vf_native_resize(int descriptor, int64_t bytes);
bool vf_native_reserve(int descriptor, int64_t bytes); // and lengthens it to that
bool vf_native_sync(int descriptor);
bool vf_native_sync_folder(const char *folder);
// Takes a file out of the page cache, once what was written has reached the disk.
bool vf_native_uncache(int descriptor, bool was_written);

// Neither waits. EWOULDBLOCK means that another process holds the lock.
bool vf_native_lock_journal(int descriptor); // which others may still read
bool vf_native_lock_as_filelock(int descriptor);

bool vf_native_make_folder(const char *path);
bool vf_native_rename(const char *from, const char *to); // in one step, over any file
