#include "text/speller.h"

#include "text/characters.h"
#include "text/pen.h"

#include <stdio.h>
#include <utf8proc.h>

enum { ENOUGH_LOST_BYTES = 48 };

// What is shown stays on its line and cannot command a terminal.
static void show(const vf_speller *s, int letter) {
    if (vf_is_white_space(letter))
        letter = ' ';
    else if (vf_is_control(letter))
        letter = VF_REPLACEMENT_CHARACTER;
    vf_pen_put((vf_pen){&s->spelling->shown, s->error}, letter);
}

static bool add_id(const vf_speller *s, int id) {
    return id >= s->reserved && VF_PUSH(s->spelling->ids, s->error, id);
}

static void name_lost(const vf_speller *s, const char *name) {
    vf_pen pen = {&s->spelling->lost, s->error};
    if (pen.text->count < ENOUGH_LOST_BYTES && !strstr(vf_buffer_text(pen.text), name)) {
        vf_pen_write(pen, pen.text->count ? ", " : "");
        vf_pen_write(pen, name);
    }
}

static void lose_character(const vf_speller *s, int letter) {
    vf_spelling *spelling = s->spelling;
    bool is_sign = vf_is_digit(letter) || vf_is_spoken_sign(letter);
    if (is_sign && s->drops_signs) {
        spelling->lost_marks++;
        spelling->mistake = spelling->mistake ? spelling->mistake : "a sign left unspoken";
    } else if (is_sign || vf_is_word_character(letter) || letter == VF_REPLACEMENT_CHARACTER) {
        spelling->lost_letters++;
    } else {
        spelling->lost_marks++;
    }
    char name[16] = "\"";
    if (*utf8proc_category_string(letter) == 'C') // it cannot be seen
        (void)snprintf(name, sizeof name, "U+%04X", (unsigned)letter);
    else
        name[1 + vf_put_letter(name + 1, letter)] = '"';
    name_lost(s, name);
}

void vf_lose_characters(const vf_speller *s, const char *from, const char *to) {
    while (from < to)
        lose_character(s, vf_next_letter(&from));
}

static void spell_text(const vf_speller *s, const char *text) {
    vf_spell_characters(s, text, strchr(text, 0));
}

static int without_brace(int letter) {
    return letter == '{' ? '[' : letter == '}' ? ']' : letter;
}

void vf_spell_characters(const vf_speller *s, const char *from, const char *to) {
    while (from < to) {
        int letter = vf_next_letter(&from);
        letter = vf_is_white_space(letter) ? ' ' : letter;
        bool may_join = s->learns_characters &&
                        (vf_is_word_character(letter) || vf_is_native_punctuation(letter));
        int id = vf_character_id(s->symbols, letter, may_join, s->error);
        const char *twin = id == VF_NO_SYMBOL && s->repairs ? vf_plain_twin(letter) : NULL;
        if (twin && vf_character_id(s->symbols, *twin, false, s->error) != VF_NO_SYMBOL) {
            spell_text(s, twin);
            continue;
        }
        show(s, s->hides_braces ? without_brace(letter) : letter);
        if (!add_id(s, id))
            lose_character(s, letter);
    }
}

static void add_phoneme(const vf_speller *s, const char *from, const char *to) {
    if (add_id(s, vf_phoneme_id(s->symbols, from, to, s->learns_phonemes, s->error)))
        return;
    s->spelling->lost_letters++;
    char name[VF_LONGEST_PHONEME_BYTES + 3] = "{...}";
    if (vf_may_name_phoneme(from, to))
        (void)snprintf(name, sizeof name, "{%.*s}", (int)(to - from), from);
    name_lost(s, name);
}

static const char *past_token(const char *at) {
    while (*at && !vf_is_white_space(vf_letter_at(at)))
        vf_next_letter(&at);
    return at;
}

static void show_all(const vf_speller *s, const char *from, const char *to) {
    while (from < to)
        show(s, vf_next_letter(&from));
}

void vf_spell_phonemes(const vf_speller *s, const char *phonemes) {
    show(s, '{');
    show_all(s, phonemes, strchr(phonemes, 0));
    show(s, '}');
    for (const char *at = phonemes; *at; vf_next_letter(&at)) {
        const char *end = past_token(at);
        bool is_split = s->splits_ipa && !vf_is_ascii_upper(*at) &&
                        vf_phoneme_id(s->symbols, at, end, false, s->error) == VF_NO_SYMBOL;
        for (const char *next = NULL; at < end; at = next) {
            next = is_split ? vf_past_character(at) : end;
            add_phoneme(s, at, next);
        }
    }
}

void vf_spell_ipa(const vf_speller *s, const char *words) {
    bool is_first = true;
    for (const char *at = words; *at; vf_next_letter(&at)) {
        const char *start = at, *end = past_token(at);
        if (start == end)
            continue;
        if (!is_first)
            spell_text(s, " ");
        for (const char *next = NULL; at < end; at = next) {
            next = vf_past_character(at);
            show(s, at == start ? '{' : ' ');
            show_all(s, at, next);
            add_phoneme(s, at, next);
        }
        show(s, '}');
        is_first = false;
    }
}
