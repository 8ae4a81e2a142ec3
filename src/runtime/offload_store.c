#include "runtime/offload_store.h"

#include "base/memory.h"
#include "base/numbers.h"

bool vf_offload_open(vf_offload_store *store, vf_error *error) {
    if (store->host_bytes && !(store->host = vf_pages_take(store->host_bytes, error)))
        return false;
    if (!vf_offload_file_bytes(store))
        return true;
    store->buffer = vf_pages_take(store->buffer_bytes, error);
    return store->buffer &&
           vf_direct_file_open(&store->file, store->folder, vf_offload_file_bytes(store), error);
}

void vf_offload_close(vf_offload_store *store) {
    vf_pages_release(store->host, store->host_bytes);
    vf_pages_release(store->buffer, store->buffer_bytes);
    vf_direct_file_close(&store->file);
    *store = (vf_offload_store){0};
}

static bool read_file(vf_offload_store *store, int64_t offset, int64_t bytes, vf_error *error) {
    return vf_direct_file_read(&store->file, offset - store->host_bytes, store->buffer,
                               vf_round_up(bytes, VF_SECTOR_BYTES), error);
}

static bool write_file(vf_offload_store *store, int64_t offset, int64_t bytes, vf_error *error) {
    return vf_direct_file_write(&store->file, offset - store->host_bytes, store->buffer,
                                vf_round_up(bytes, VF_SECTOR_BYTES), error);
}

static bool empty_buffer(vf_offload_store *store, vf_error *error) {
    if (store->is_buffer_newer && !write_file(store, store->buffered_first,
                                              store->buffered_end - store->buffered_first, error))
        return false;
    store->buffered_first = store->buffered_end = 0;
    store->is_buffer_newer = false;
    return true;
}

// Brings the byte at `offset` within reach, and cuts `bytes` to how many follow it there.
static char *reach(vf_offload_store *store, int64_t offset, int64_t *bytes, vf_error *error) {
    if (offset < store->host_bytes) {
        *bytes = vf_min(*bytes, store->host_bytes - offset);
        return store->host + offset;
    }
    if (offset < store->buffered_first || offset >= store->buffered_end) {
        int64_t first = offset - offset % VF_SECTOR_BYTES;
        int64_t end = vf_min(first + store->buffer_bytes, store->bytes);
        if (!empty_buffer(store, error) || !read_file(store, first, end - first, error))
            return NULL;
        store->buffered_first = first;
        store->buffered_end = end;
    }
    *bytes = vf_min(*bytes, store->buffered_end - offset);
    return store->buffer + (offset - store->buffered_first);
}

bool vf_offload_write(vf_offload_store *store, int64_t offset, const void *from, int64_t bytes,
                      vf_error *error) {
    for (int64_t done = 0, count = 0; (count = bytes - done); done += count) {
        char *part = reach(store, offset + done, &count, error);
        if (!part)
            return false;
        memcpy(part, (const char *)from + done, (size_t)count);
        store->is_buffer_newer |= offset + done >= store->host_bytes;
    }
    return true;
}

bool vf_offload_read(vf_offload_store *store, int64_t offset, void *to, int64_t bytes,
                     vf_error *error) {
    for (int64_t done = 0, count = 0; (count = bytes - done); done += count) {
        const char *part = reach(store, offset + done, &count, error);
        if (!part)
            return false;
        memcpy((char *)to + done, part, (size_t)count);
    }
    return true;
}

bool vf_offload_transfer(vf_offload_store *store, bool offloads, int64_t offset, int64_t bytes,
                         vf_chunk_copier *copy, void *context, vf_error *error) {
    if (!empty_buffer(store, error))
        return false;
    int64_t done = vf_clamp(store->host_bytes - offset, 0, bytes);
    if (done && !copy(context, store->host + offset, 0, done, error))
        return false;
    for (; done < bytes; done += store->buffer_bytes) {
        int64_t count = vf_min(store->buffer_bytes, bytes - done);
        if (!offloads && !read_file(store, offset + done, count, error))
            return false;
        if (!copy(context, store->buffer, done, count, error))
            return false;
        if (offloads && !write_file(store, offset + done, count, error))
            return false;
    }
    return true;
}
