#include "formats/archive.h"

#include "base/numbers.h"

#include <zip.h>
#include <zlib.h>

// libzip holds the whole directory, at several times its size in the file.
#define LARGEST_DIRECTORY_BYTES (2 * VF_MIB)

struct vf_archive {
    const vf_file *file;
    zip_t *zip;
    zip_error_t fault;
    int64_t position, last_read; // the second: where that began
    int64_t allowance;           // of bytes that it may still read
    int64_t summed_bytes;        // of the members that have been located
};

static int64_t read_some(vf_archive *a, void *data, zip_uint64_t wanted) {
    int64_t bytes = vf_min(a->file->bytes - a->position, (int64_t)wanted);
    a->allowance -= bytes;
    if (a->allowance < 0 || !vf_file_read(a->file, a->position, data, bytes, &(vf_error){0})) {
        zip_error_set(&a->fault, a->allowance < 0 ? ZIP_ER_INCONS : ZIP_ER_READ, 0);
        return -1;
    }
    a->last_read = a->position;
    a->position += bytes;
    return bytes;
}

// libzip does not tell where a member's bytes are, but it must come here to read them.
static zip_int64_t serve(void *context, void *data, zip_uint64_t bytes, zip_source_cmd_t command) {
    vf_archive *a = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT:
        *(zip_stat_t *)data =
            (zip_stat_t){.valid = ZIP_STAT_SIZE, .size = (zip_uint64_t)a->file->bytes};
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_READ:
        return read_some(a, data, bytes);
    case ZIP_SOURCE_SEEK: {
        int64_t position = zip_source_seek_compute_offset(
            (zip_uint64_t)a->position, (zip_uint64_t)a->file->bytes, data, bytes, &a->fault);
        a->position = vf_max(position, 0);
        return vf_min(position, 0);
    }
    case ZIP_SOURCE_TELL:
        return a->position;
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&a->fault, data, bytes);
    default:
        return 0;
    }
}

static bool damaged(const vf_archive *a, const char *cause, const char *name, vf_error *error) {
    return VF_FAIL(error, VF_BAD_INPUT,
                   "%s is not a whole zip archive: %s%s. Check the path, or copy the file again.",
                   a->file->path, cause, name);
}

vf_archive *vf_archive_open(const vf_file *file, vf_error *error) {
    vf_archive *a = vf_alloc(1, sizeof *a, error);
    if (!a)
        return NULL;
    *a = (vf_archive){file, .allowance = LARGEST_DIRECTORY_BYTES};
    zip_error_t fault;
    zip_error_init(&fault);
    zip_error_init(&a->fault);
    zip_source_t *source = zip_source_function_create(serve, a, &fault);
    a->zip = source ? zip_open_from_source(source, ZIP_RDONLY, &fault) : NULL;
    a->allowance = INT64_MAX;
    if (!a->zip) {
        damaged(a, "its directory is cut off, damaged or far too large", "", error);
        zip_source_free(source);
        vf_archive_close(a);
        a = NULL;
    }
    zip_error_fini(&fault);
    return a;
}

void vf_archive_close(vf_archive *a) {
    if (!a)
        return;
    zip_discard(a->zip);
    zip_error_fini(&a->fault);
    vf_free(a);
}

const char *vf_archive_first_name(const vf_archive *a) {
    const char *name = zip_get_name(a->zip, 0, 0);
    return name ? name : "";
}

bool vf_archive_has(const vf_archive *a, const char *name) {
    return zip_name_locate(a->zip, name, 0) >= 0;
}

// PyTorch can be told to save no sums, and then writes 0 for each.
static bool check_sum(vf_archive *a, const char *name, vf_file_part part, uint32_t stated,
                      vf_error *error) {
    if (!stated)
        return true;
    a->summed_bytes += part.bytes;
    if (a->summed_bytes > a->file->bytes) // or a small file could take hours
        return damaged(a, "its members overlap at ", name, error);
    unsigned char block[1 << 16];
    unsigned long sum = 0;
    for (int64_t done = 0; done < part.bytes; done += VF_COUNT(block)) {
        int64_t bytes = vf_min(VF_COUNT(block), part.bytes - done);
        if (!vf_file_read(a->file, part.offset + done, block, bytes, error))
            return false;
        sum = crc32(sum, block, (unsigned)bytes);
    }
    return sum == stated || VF_FAIL(error, VF_BAD_INPUT,
                                    "%s is damaged: the checksum of its member %s does not match. "
                                    "Copy or download the file again.",
                                    a->file->path, name);
}

bool vf_archive_locate(vf_archive *a, const char *name, vf_file_part *part, vf_error *error) {
    zip_stat_t facts;
    if (zip_stat(a->zip, name, 0, &facts) != 0)
        return damaged(a, "it lacks ", name, error);
    if (facts.comp_method != ZIP_CM_STORE || facts.encryption_method != ZIP_EM_NONE)
        return VF_FAIL(
            error, VF_BAD_INPUT,
            "%s has compressed or encrypted members. If the checkpoint is one of them, unpack "
            "it; otherwise save it again with PyTorch.",
            a->file->path);
    char first = 0;
    zip_file_t *member = facts.size ? zip_fopen_index(a->zip, facts.index, 0) : NULL;
    bool found = !facts.size || (member && zip_fread(member, &first, 1) == 1);
    if (member)
        zip_fclose(member);
    *part = (vf_file_part){a->last_read, (int64_t)facts.size};
    if (!found || facts.size > (zip_uint64_t)(a->file->bytes - part->offset))
        return damaged(a, "it ends before the data of ", name, error);
    return check_sum(a, name, *part, facts.crc, error);
}
