#include "formats/record_log.h"

enum { SIZE_BITS = 25, NEWEST_BYTES = 1 << 17 };

static bool flush(vf_record_log *s, vf_error *error) {
    if ((!s->file.path && !vf_file_open_scratch(&s->file, error)) ||
        !vf_file_append_bytes(&s->file, s->newest.items, s->newest.count, error))
        return false;
    s->newest.count = 0;
    return true;
}

vf_record_id vf_record_log_add(vf_record_log *s, const void *head, int head_bytes,
                               const char *const *strings, int string_count, vf_error *error) {
    if (s->newest.count > NEWEST_BYTES && !flush(s, error))
        return 0;
    int start = s->newest.count;
    bool ok = vf_buffer_add(&s->newest, head, head_bytes, error);
    for (int i = 0; ok && i < string_count; i++)
        ok = vf_buffer_add(&s->newest, strings[i], (int64_t)strlen(strings[i]) + 1, error);
    int bytes = s->newest.count - start;
    ok = ok && (bytes < 1 << SIZE_BITS ||
                VF_FAIL(error, VF_BAD_INPUT,
                        "a clip's text is too large to keep. Divide it and its recording."));
    return ok ? (vf_record_id)(s->file.bytes + start) << SIZE_BITS | (vf_record_id)bytes : 0;
}

bool vf_record_log_get(const vf_record_log *s, vf_record_id id, void *head, int head_bytes,
                       const char **strings, int string_count, vf_buffer *scratch,
                       vf_error *error) {
    int64_t offset = (int64_t)(id >> SIZE_BITS), bytes = (int64_t)(id % (1 << SIZE_BITS));
    if (!vf_buffer_resize(scratch, bytes, error))
        return false;
    if (offset >= s->file.bytes)
        memcpy(scratch->items, s->newest.items + (offset - s->file.bytes), (size_t)bytes);
    else if (!vf_file_read(&s->file, offset, scratch->items, bytes, error))
        return false;
    memcpy(head, scratch->items, (size_t)head_bytes);
    for (int i = 0; i < string_count; i++)
        strings[i] = i ? strchr(strings[i - 1], 0) + 1 : scratch->items + head_bytes;
    return true;
}

void vf_record_log_free(vf_record_log *s) {
    vf_file_close(&s->file);
    vf_free(s->newest.items);
    *s = (vf_record_log){0};
}
