#include "infer/sentences.h"

#include "base/numbers.h"
#include "base/unicode.h"
#include "text/clause_ending.h"
#include "text/phonemizer.h"

#define WHITE_SPACE " \t\r\n"

// The models without a phonemizer lose their place in a longer text.
enum { MAX_PLAIN_SENTENCE_BYTES = 400 };
enum { MIN_PACKED_BYTES = 8 };

// The length of a text up to its first line that ends a sentence, or 0. Piper's program takes a
// line at a time, so a phonemizer need not wait for what follows.
static int finished_lines(const char *text) {
    for (const char *line = text, *end = NULL; (end = strchr(line, '\n')); line = end + 1)
        if (vf_ending_of_clause(line, end).ends_sentence)
            return (int)(end + 1 - text);
    return 0;
}

// Whether a piece is at most one sentence, in which braces hold phonemes.
static bool is_plain(const vf_sentences *s) {
    return !vf_phonemizer_of(s->front_end) && !s->splitter && !vf_character_limit(s->front_end);
}

// A zero byte would end the text early, so it counts as a space.
bool vf_has_sentence(vf_sentences *s, vf_error *error) {
    bool takes_lines = vf_phonemizer_of(s->front_end) != NULL;
    int64_t held = (int64_t)strlen(s->text);
    int64_t capacity =
        VF_SENTENCE_LOOKAHEAD + (is_plain(s) ? MAX_PLAIN_SENTENCE_BYTES : VF_MAX_SENTENCE_BYTES);
    while (s->read && held < capacity && !(takes_lines && finished_lines(s->text))) {
        int64_t got = s->read(s->context, s->text + held, capacity - held);
        if (got < 0)
            return VF_FAIL(error, VF_FAILED,
                           "cannot read the text. Check where it is redirected from.");
        for (int64_t i = held; i < held + got; i++)
            s->text[i] = s->text[i] ? s->text[i] : ' ';
        s->read = got ? s->read : NULL;
        held += got;
        s->text[held] = 0;
    }
    return held > 0;
}

// Whether so many bytes of the text end within a group of phonemes. A stray brace lasts only to the
// end of its sentence.
static bool end_in_group(const vf_sentences *s, int bytes) {
    bool is_open = s->is_in_group;
    for (int i = 0; i < bytes; i++)
        is_open = s->text[i] == '{' || (is_open && !strchr("}.!?", s->text[i]));
    return is_open && s->text[bytes] && is_plain(s);
}

// The [[ ]] that a cut after so many bytes would split. Zeroed if there is none.
static vf_literal literal_around(const vf_sentences *s, int bytes) {
    const vf_phonemizer *phonemizer = vf_phonemizer_of(s->front_end);
    const char *cut = s->text + bytes;
    vf_literal literal = {s->text, s->text};
    while (phonemizer && literal.to < cut)
        literal = vf_next_literal(phonemizer, literal.to);
    return literal.from < cut && cut < literal.to ? literal : (vf_literal){0};
}

// Literal phonemes are split only if they begin the text, and then between two of them.
static int spare_literal(const vf_sentences *s, int bytes) {
    vf_literal literal = literal_around(s, bytes);
    if (!literal.from)
        return bytes;
    if (literal.from > s->text)
        return (int)(literal.from - s->text);
    const char *second = literal.from + 2;
    vf_utf8_next(&second);
    bytes = (int)vf_max(bytes, second - s->text);
    return s->text + bytes < literal.to - 2 ? bytes : (int)(literal.to - s->text);
}

// As many whole sentences as both limits hold, or as much of one.
static int packed_bytes(const char *text, int max_characters, int max_bytes) {
    const char *end = text;
    while (*end && max_characters--)
        vf_utf8_next(&end);
    max_bytes = *end ? (int)vf_min(max_bytes, end - text) : max_bytes;
    int bytes = vf_sentence_bytes(text, max_bytes);
    while (text[bytes]) {
        int more = vf_sentence_bytes(text + bytes, VF_MAX_SENTENCE_BYTES);
        if (bytes + more > max_bytes)
            break;
        bytes += more;
    }
    return bytes;
}

// 0 on failure.
static int piece_bytes(const vf_sentences *s, int max_bytes, vf_error *error) {
    vf_phonemizer *phonemizer = vf_phonemizer_of(s->front_end);
    if (s->splitter)
        return s->splitter->split_text(s->splitter, s->text, max_bytes);
    if (vf_character_limit(s->front_end))
        return packed_bytes(s->text, vf_character_limit(s->front_end), max_bytes);
    if (!phonemizer)
        return vf_sentence_bytes(s->text, (int)vf_min(max_bytes, MAX_PLAIN_SENTENCE_BYTES));
    int lines = finished_lines(s->text);
    int bytes =
        vf_first_sentence_bytes(phonemizer, s->text, lines ? lines : (int)strlen(s->text), error);
    return bytes <= max_bytes ? bytes : spare_literal(s, vf_sentence_bytes(s->text, max_bytes));
}

// Numbers grow when they become words. What is streamed cannot be tried again, once it is cut off.
static bool has_outgrown_limit(const vf_sentences *s, const vf_encoded_text *encoded) {
    int limit = vf_character_limit(s->front_end);
    return limit && vf_utf8_length(vf_buffer_text(&encoded->shown)) > limit * 5 / 4;
}

int vf_encode_sentence(const vf_sentences *s, int max_bytes, vf_encoded_text *encoded,
                       vf_error *error) {
    int bytes = piece_bytes(s, max_bytes, error), end = bytes;
    int first = (int)vf_min((int64_t)strspn(s->text, WHITE_SPACE), bytes);
    while (end > first && strchr(WHITE_SPACE, s->text[end - 1]))
        end--;
    if (s->splitter && (int)strspn(s->text, WHITE_SPACE ".,;:!?|") >= bytes) // it says nothing
        end = first;
    const char *close = literal_around(s, bytes).from ? "]]" : end_in_group(s, bytes) ? "}" : "";
    char sentence[sizeof s->text + sizeof "{]]"];
    snprintf(sentence, sizeof sentence, "%s%.*s%s", s->is_in_group ? "{" : "", end - first,
             s->text + first, close);
    if (!bytes || !vf_encode_text(s->front_end, sentence, encoded, error))
        return 0;
    return has_outgrown_limit(s, encoded) && bytes > MIN_PACKED_BYTES
               ? vf_encode_sentence(s, bytes * 2 / 3, encoded, error)
               : bytes;
}

void vf_skip_sentence(vf_sentences *s, int bytes) {
    s->is_in_group = end_in_group(s, bytes);
    if (literal_around(s, bytes).from) { // the rest of it is opened again
        bytes -= 2;
        memset(s->text + bytes, '[', 2);
    }
    memmove(s->text, s->text + bytes, sizeof s->text - (size_t)bytes);
}
