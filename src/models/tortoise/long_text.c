// Tortoise's pieces of a long text: what lies between bars, or else whole sentences that come to
// between 200 and 300 characters.
#include "base/unicode.h"
#include "models/tortoise/synthesis.h"

#define WHITE_SPACE " \t\r\n\f\v"
#define STOPS ".!?"

enum { WANTED_CHARACTERS = 200, MAX_CHARACTERS = 300 };
enum { OPENING_QUOTE = 0x201C, CLOSING_QUOTE = 0x201D };

static bool is_among(int letter, const char *set) {
    return letter > 0 && letter < 0x80 && strchr(set, letter);
}

// A run of white space is one space, and every double quote is straight.
static int next_character(const char **text) {
    int letter = vf_utf8_next(text);
    if (!is_among(letter, WHITE_SPACE))
        return letter == OPENING_QUOTE || letter == CLOSING_QUOTE ? '"' : letter;
    *text += strspn(*text, WHITE_SPACE);
    return ' ';
}

static int peek(const char *text) {
    return next_character(&text);
}

static bool is_space_or_end(int letter) {
    return letter == ' ' || !letter;
}

// The piece before may have been cut within a quotation. Its first quote then closes a word.
static bool begins_in_quotes(const char *text) {
    int before = ' ', letter = next_character(&text);
    for (; letter && letter != '"'; letter = next_character(&text))
        before = letter;
    return letter && before != ' ' && !vf_is_letter_or_digit(peek(text));
}

typedef struct {
    const char *at;
    int characters;
    bool is_in_quotes;
    // Where the piece could end so far. Null if nowhere.
    const char *boundary, *word_end;
    bool is_in_stops; // within a run of marks that ends a sentence
} scanner;

// Returns whether a sentence ends after the character.
static bool advance(scanner *s) {
    int letter = next_character(&s->at), next = peek(s->at);
    s->characters++;
    s->is_in_quotes ^= letter == '"';
    s->is_in_stops = !s->is_in_quotes && is_among(letter, STOPS) &&
                     (s->is_in_stops || letter != '.' || is_space_or_end(next));
    bool ends_sentence = s->is_in_stops && !is_among(next, STOPS);
    if (ends_sentence || (letter == '"' && !s->is_in_quotes && is_space_or_end(next)))
        s->boundary = s->at;
    if (is_among(letter, " " STOPS))
        s->word_end = s->at;
    return ends_sentence;
}

static const char *after_next(const char *text) {
    next_character(&text);
    return text;
}

static const char *end_of_sentences(const char *text, const char *limit) {
    scanner s = {text, .is_in_quotes = begins_in_quotes(text)};
    const char *wanted_end = NULL;
    while (*s.at && after_next(s.at) <= limit && s.characters < MAX_CHARACTERS) {
        if (advance(&s) && s.characters >= WANTED_CHARACTERS)
            return s.at;
        wanted_end = s.characters == WANTED_CHARACTERS ? s.at : wanted_end;
    }
    if (!*s.at && s.characters < MAX_CHARACTERS)
        return s.at;
    if (s.boundary)
        return s.boundary;
    if (s.characters == MAX_CHARACTERS)
        return s.word_end && s.word_end > wanted_end ? s.word_end : wanted_end;
    return s.word_end ? s.word_end : s.at;
}

// White space and bars at the start are a piece of their own, which has nothing to say.
int vf_tortoise_split_text(const vf_model *model, const char *text, int max_bytes) {
    (void)model;
    int64_t blank = (int64_t)strspn(text, WHITE_SPACE "|");
    if (blank)
        return (int)vf_min(blank, max_bytes);
    const char *bar = strchr(text, '|');
    const char *end =
        bar && bar - text <= max_bytes ? bar : end_of_sentences(text, text + max_bytes);
    return (int)vf_max(end - text, 1);
}
