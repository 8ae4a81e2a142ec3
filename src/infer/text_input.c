#include "infer/text_input.h"

#include "base/numbers.h"
#include "base/strings.h"

static bool transcode_more(vf_text_input *in) {
    vf_transcoder *t = &in->transcoder;
    int64_t got = in->read(in->context, in->bytes + in->held, VF_COUNT(in->bytes) - in->held);
    if (got < 0)
        return false;
    in->read = got ? in->read : NULL;
    in->held += (int)got;
    int used = vf_transcode(t, in->bytes, in->held, !got);
    in->held -= used;
    memmove(in->bytes, in->bytes + used, (size_t)in->held);
    int mark = sizeof VF_UTF8_MARK - 1;
    in->taken = t->count >= mark && memcmp(t->text, VF_UTF8_MARK, (size_t)mark) == 0 ? mark : 0;
    for (int i = 0; i < t->count; i++)
        in->lines += t->text[i] == '\n';
    return !t->is_invalid ||
           vf_fail_as_misencoded(t, "the text to speak", in->lines + 1, in->error);
}

int64_t vf_text_input_read(void *input, char *text, int64_t capacity) {
    vf_text_input *in = input;
    while (in->read && in->taken == in->transcoder.count)
        if (!transcode_more(in))
            return -1;
    int count = (int)vf_min(capacity, in->transcoder.count - in->taken);
    memcpy(text, in->transcoder.text + in->taken, (size_t)count);
    in->taken += count;
    return count;
}

int64_t vf_read_string(void *context, char *bytes, int64_t capacity) {
    const char **rest = context;
    size_t count = vf_strnlen(*rest, (size_t)capacity);
    memcpy(bytes, *rest, count);
    *rest += count;
    return (int64_t)count;
}
