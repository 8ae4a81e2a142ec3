#include "audio/stream.h"

#include "base/numbers.h"

// Enough for a header; audio comes in larger reads.
enum { FIRST_READ_BYTES = 4096 };

int64_t vf_stream_read(vf_stream *s, void *data, int64_t bytes) {
    int64_t done = 0;
    for (int64_t count = 0; done < bytes && s->position < s->file.bytes && !s->system_cause;
         done += count) {
        if (s->position < s->buffered_from || s->position >= s->buffered_to) {
            count = vf_min(s->position ? sizeof s->buffer : FIRST_READ_BYTES,
                           s->file.bytes - s->position);
            s->buffered_from = s->buffered_to = s->position;
            vf_error fault = {0};
            if (!vf_file_read(&s->file, s->position, s->buffer, count, &fault)) {
                s->system_cause = fault.system_cause;
                break;
            }
            s->buffered_to += count;
        }
        count = vf_min(bytes - done, s->buffered_to - s->position);
        memcpy((char *)data + done, s->buffer + (s->position - s->buffered_from), (size_t)count);
        s->position += count;
    }
    return done;
}

int64_t vf_stream_seek(vf_stream *s, int64_t offset, int whence) {
    int64_t origin = whence == SEEK_END ? s->file.bytes : whence == SEEK_CUR ? s->position : 0;
    int64_t position = 0;
    if (__builtin_add_overflow(origin, offset, &position) || position < 0)
        return -1;
    return s->position = position;
}

vf_peeked vf_peek(vf_stream *s, int64_t offset) {
    vf_peeked g = {0};
    s->position = offset;
    vf_stream_read(s, g.at, sizeof g.at);
    s->position = 0;
    return g;
}

bool vf_begins_with(vf_peeked g, const char *mark) {
    for (int i = 0; mark && mark[i]; i++)
        if (mark[i] != '?' && (unsigned char)mark[i] != g.at[i])
            return false;
    return mark != NULL;
}

int64_t vf_little_endian(const unsigned char *bytes, int count) {
    return count ? vf_little_endian(bytes + 1, count - 1) << 8 | *bytes : 0;
}

int64_t vf_big_endian(const unsigned char *bytes, int count, int bits) {
    return count ? vf_big_endian(bytes, count - 1, bits) << bits | bytes[count - 1] : 0;
}
