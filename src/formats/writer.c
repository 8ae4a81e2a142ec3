#include "formats/writer.h"

#include "base/numbers.h"

bool vf_writer_flush(vf_writer *w) {
    int bytes = w->held;
    w->held = 0;
    return w->error->status == VF_OK && vf_file_append_bytes(&w->file, w->buffer, bytes, w->error);
}

void vf_write(vf_writer *w, const void *data, int64_t bytes) {
    for (int64_t done = 0, part = 0; done < bytes; done += part) {
        if (w->held == VF_WRITER_BYTES)
            vf_writer_flush(w);
        part = vf_min(bytes - done, VF_WRITER_BYTES - w->held);
        memcpy(w->buffer + w->held, (const char *)data + done, (size_t)part);
        w->held += (int)part;
    }
}

bool vf_read_blocks(const vf_file *file, vf_block_visitor *take, void *context, vf_error *error) {
    unsigned char block[3 << 12];
    for (int64_t at = 0; at < file->bytes; at += VF_COUNT(block)) {
        int64_t bytes = vf_min(VF_COUNT(block), file->bytes - at);
        if (!vf_file_read(file, at, block, bytes, error))
            return false;
        take(context, block, bytes);
    }
    return true;
}
