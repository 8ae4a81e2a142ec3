// Where the members of a zip archive lie, through libzip. Those that are stored as they are can
// then be read in place, in any order.
#pragma once

#include "os/file.h"

typedef struct vf_archive vf_archive;

// The file must outlive it.
vf_archive *vf_archive_open(const vf_file *file, vf_error *error);
void vf_archive_close(vf_archive *archive);

const char *vf_archive_first_name(const vf_archive *archive); // "" if it is empty
bool vf_archive_has(const vf_archive *archive, const char *name);

typedef struct {
    int64_t offset, bytes;
} vf_file_part;

// Reads the member through, so each is located only once. Fails if it is absent, compressed,
// not all within the file, or does not match its checksum.
bool vf_archive_locate(vf_archive *archive, const char *name, vf_file_part *part, vf_error *error);
