#include "plan/annex.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <string.h>

bool vf_annex_open(vf_annex *a, vf_error *error) {
    if (a->host_bytes && !(a->host = vf_pages_take(a->host_bytes, error)))
        return false;
    return !vf_annex_file_bytes(a) ||
           ((a->buffer = vf_pages_take(a->buffer_bytes, error)) &&
            vf_direct_file_open(&a->file, a->folder, vf_annex_file_bytes(a), error));
}

void vf_annex_close(vf_annex *a) {
    vf_pages_release(a->host, a->host_bytes);
    vf_pages_release(a->buffer, a->buffer_bytes);
    vf_direct_file_close(&a->file);
    *a = (vf_annex){0};
}

static bool read_file(vf_annex *a, int64_t offset, int64_t bytes, vf_error *error) {
    return vf_direct_file_read(&a->file, offset - a->host_bytes, a->buffer,
                               vf_round_up(bytes, VF_SECTOR_BYTES), error);
}

static bool write_file(vf_annex *a, int64_t offset, int64_t bytes, vf_error *error) {
    return vf_direct_file_write(&a->file, offset - a->host_bytes, a->buffer,
                                vf_round_up(bytes, VF_SECTOR_BYTES), error);
}

static bool empty_buffer(vf_annex *a, vf_error *error) {
    if (a->is_buffer_newer &&
        !write_file(a, a->buffered_first, a->buffered_end - a->buffered_first, error))
        return false;
    a->buffered_first = a->buffered_end = 0;
    a->is_buffer_newer = false;
    return true;
}

// Brings the byte at `offset` within reach, and cuts `bytes` to how many follow it there.
static char *reach(vf_annex *a, int64_t offset, int64_t *bytes, vf_error *error) {
    if (offset < a->host_bytes) {
        *bytes = vf_min(*bytes, a->host_bytes - offset);
        return a->host + offset;
    }
    if (offset < a->buffered_first || offset >= a->buffered_end) {
        int64_t first = offset - offset % VF_SECTOR_BYTES;
        int64_t end = vf_min(first + a->buffer_bytes, a->bytes);
        if (!empty_buffer(a, error) || !read_file(a, first, end - first, error))
            return NULL;
        a->buffered_first = first;
        a->buffered_end = end;
    }
    *bytes = vf_min(*bytes, a->buffered_end - offset);
    return a->buffer + (offset - a->buffered_first);
}

bool vf_annex_write(vf_annex *a, int64_t offset, const void *from, int64_t bytes, vf_error *error) {
    for (int64_t done = 0, count = 0; (count = bytes - done); done += count) {
        char *part = reach(a, offset + done, &count, error);
        if (!part)
            return false;
        memcpy(part, (const char *)from + done, (size_t)count);
        a->is_buffer_newer |= offset + done >= a->host_bytes;
    }
    return true;
}

bool vf_annex_read(vf_annex *a, int64_t offset, void *to, int64_t bytes, vf_error *error) {
    for (int64_t done = 0, count = 0; (count = bytes - done); done += count) {
        const char *part = reach(a, offset + done, &count, error);
        if (!part)
            return false;
        memcpy((char *)to + done, part, (size_t)count);
    }
    return true;
}

static bool transfer(vf_annex *a, bool saves, int64_t offset, int64_t bytes, vf_part_copier *copy,
                     void *context, vf_error *error) {
    int64_t done = vf_clamp(a->host_bytes - offset, 0, bytes);
    bool ok = empty_buffer(a, error) && (!done || copy(context, a->host + offset, 0, done, error));
    for (; ok && done < bytes; done += a->buffer_bytes) {
        int64_t count = vf_min(a->buffer_bytes, bytes - done);
        ok = (saves || read_file(a, offset + done, count, error)) &&
             copy(context, a->buffer, done, count, error) &&
             (!saves || write_file(a, offset + done, count, error));
    }
    return ok;
}

bool vf_annex_save(vf_annex *a, int64_t offset, int64_t bytes, vf_part_copier *copy, void *context,
                   vf_error *error) {
    return transfer(a, true, offset, bytes, copy, context, error);
}

bool vf_annex_fetch(vf_annex *a, int64_t offset, int64_t bytes, vf_part_copier *copy, void *context,
                    vf_error *error) {
    return transfer(a, false, offset, bytes, copy, context, error);
}
