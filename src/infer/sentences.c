#include "infer/sentences.h"

#include "base/numbers.h"

#define WHITE_SPACE " \t\r\n"

// A zero byte would end the text early, so it counts as a space.
bool vf_has_sentence(vf_sentences *s, vf_error *error) {
    int64_t held = (int64_t)strlen(s->text), capacity = VF_COUNT(s->text) - 1;
    for (int64_t got = 1; s->read && got > 0 && held < capacity; held += got) {
        got = s->read(s->context, s->text + held, capacity - held);
        if (got < 0)
            return VF_FAIL(error, VF_FAILED,
                           "cannot read the text. Check where it is redirected from.");
        for (int64_t i = held; i < held + got; i++)
            s->text[i] = s->text[i] ? s->text[i] : ' ';
        s->read = got ? s->read : NULL;
    }
    s->text[held] = 0;
    return held > 0;
}

// Whether so many bytes of the text end within a group of phonemes. A stray brace lasts only to the
// end of its sentence.
static bool end_in_group(const vf_sentences *s, int bytes) {
    bool is_open = s->is_in_group;
    for (int i = 0; i < bytes; i++)
        is_open = s->text[i] == '{' || (is_open && !strchr("}.!?", s->text[i]));
    return is_open && s->text[bytes];
}

int vf_encode_sentence(const vf_sentences *s, int max_bytes, vf_front_end *front_end,
                       vf_encoded_text *encoded, vf_error *error) {
    int bytes = vf_sentence_bytes(s->text, max_bytes), end = bytes;
    int first = (int)vf_min((int64_t)strspn(s->text, WHITE_SPACE), bytes);
    while (end > first && strchr(WHITE_SPACE, s->text[end - 1]))
        end--;
    char sentence[VF_MAX_SENTENCE_BYTES + sizeof "{}"];
    snprintf(sentence, sizeof sentence, "%s%.*s%s", s->is_in_group ? "{" : "", end - first,
             s->text + first, end_in_group(s, bytes) ? "}" : "");
    return vf_encode_text(front_end, sentence, encoded, error) ? bytes : 0;
}

void vf_skip_sentence(vf_sentences *s, int bytes) {
    s->is_in_group = end_in_group(s, bytes);
    memmove(s->text, s->text + bytes, sizeof s->text - (size_t)bytes);
}
