#include "prepare/split/tokens.h"

#include "base/unicode.h"
#include "text/characters.h"

#include <utf8proc.h>
#include <wchar.h>

#define SENTENCE_ENDS L".!?…。！？｡؟۔।॥։።။។།"
#define CLAUSE_ENDS L",;:-–—)、，；：،؛፣၊"
#define OPENERS L"¿¡"

vf_words vf_words_trimmed(const char *text, int first, int end) {
    while (first < end && text[first] == ' ')
        first++;
    while (first < end && text[end - 1] == ' ')
        end--;
    return (vf_words){first, end};
}

static bool is_written_without_spaces(int32_t character) {
    static const int32_t ranges[][2] = {{0x0E00, 0x109F},    // Thai, Lao, Tibetan, Myanmar
                                        {0x1780, 0x17FF},    // Khmer
                                        {0x3000, 0x312F},    // kana, with their punctuation
                                        {0x3400, 0x9FFF},    // Han
                                        {0xF900, 0xFAFF},    // more Han
                                        {0xFF00, 0xFF9F},    // full and half widths
                                        {0x20000, 0x3FFFF}}; // rare Han
    for (int i = 0; i < VF_COUNT(ranges); i++)
        if (character >= ranges[i][0] && character <= ranges[i][1])
            return true;
    return false;
}

static bool opens(int32_t character) {
    utf8proc_category_t category = utf8proc_category(character);
    return category == UTF8PROC_CATEGORY_PS || category == UTF8PROC_CATEGORY_PI ||
           wcschr(OPENERS, character);
}

typedef struct {
    const char *text;
    int at, end;
    bool quoting; // after an odd number of straight quotation marks
} reader;

// Characters up to a space, or up to the next word of a script without spaces.
typedef struct {
    vf_token token;
    bool has_word;
    int32_t initial;
} run;

static int32_t peek(const reader *r) {
    return r->at < r->end ? vf_utf8_at(r->text + r->at) : 0;
}

static run read_run(reader *r) {
    run found = {.token = {{r->at, r->at}, VF_BREAK_WEAK}, .initial = peek(r)};
    int32_t previous = 0;
    while (r->at < r->end && r->text[r->at] != ' ') {
        const char *next = r->text + r->at;
        int32_t character = vf_utf8_next(&next);
        bool in_word = vf_is_letter_or_digit(character);
        if (found.has_word && (in_word || opens(character)) &&
            (is_written_without_spaces(character) || is_written_without_spaces(previous)) &&
            utf8proc_grapheme_break(previous, character))
            break;
        if (in_word)
            found.token.after = VF_BREAK_WEAK;
        else if (wcschr(SENTENCE_ENDS, character))
            found.token.after = VF_BREAK_SENTENCE;
        else if (wcschr(CLAUSE_ENDS, character))
            found.token.after = vf_max(found.token.after, VF_BREAK_CLAUSE);
        r->quoting ^= character == '"';
        found.has_word |= in_word;
        found.token.words.end = r->at = (int)(next - r->text);
        previous = character;
    }
    while (r->at < r->end && r->text[r->at] == ' ') {
        r->at++;
        bool capital = utf8proc_category(peek(r)) == UTF8PROC_CATEGORY_LU;
        found.token.after = vf_max(found.token.after, capital ? VF_BREAK_CAPITAL : VF_BREAK_SPACE);
    }
    return found;
}

// Whether punctuation that stands alone, and has just been read, belongs with the next word.
static bool leads_on(const reader *r, run marks, vf_break before) {
    bool ellipsis = marks.initial == L'…' ||
                    (marks.initial == '.' && marks.token.words.end - marks.token.words.first > 1);
    if (r->at == r->end)
        return false;
    if (marks.initial == '"')
        return r->quoting;
    if (ellipsis)
        return before == VF_BREAK_SENTENCE || utf8proc_category(peek(r)) != UTF8PROC_CATEGORY_LU;
    if (utf8proc_category(marks.initial) == UTF8PROC_CATEGORY_PD) // begins a line of dialogue
        return before == VF_BREAK_SENTENCE;
    return opens(marks.initial);
}

bool vf_tokens_find(const char *text, vf_words words, vf_tokens *tokens, vf_error *error) {
    words = vf_words_trimmed(text, words.first, words.end);
    reader r = {text, words.first, words.end};
    vf_token open = {words};
    for (bool has_word = false; r.at < r.end;) {
        run next = read_run(&r);
        if (has_word && (next.has_word || leads_on(&r, next, open.after))) {
            if (!vf_is_letter_or_digit(next.initial))
                open.after = vf_max(open.after, VF_BREAK_CAPITAL);
            if (!VF_PUSH(*tokens, error, open))
                return false;
            open = next.token;
            has_word = false;
        } else {
            open.words.end = next.token.words.end;
            open.after = has_word ? vf_max(open.after, next.token.after) : next.token.after;
        }
        has_word |= next.has_word;
    }
    return words.first == words.end || VF_PUSH(*tokens, error, open);
}
