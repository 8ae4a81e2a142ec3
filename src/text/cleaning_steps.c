#include "text/cleaning_steps.h"

#include "base/numbers.h"
#include "text/abbreviations.h"
#include "text/ascii.h"
#include "text/characters.h"
#include "text/cleaner.h"
#include "text/english.h"

#include <utf8proc.h>

enum { MAX_STEPS = 64, MAX_GROWTH = 8 };

typedef struct {
    const json_t *id_map;
    const vf_symbol_encoder *encoder;
    vf_buffer *before; // the text that a step reads, which it may use up
    vf_string_builder out;
} cleaning;

typedef void step(const cleaning *c, const char *text);

static void compose(const cleaning *c, const char *text) {
    vf_write_composed(c->out, text, strchr(text, 0));
}

static void spell_in_ascii(const cleaning *c, const char *text) {
    c->encoder->encoded->is_romanised |= vf_write_ascii(c->out, text, false, NULL);
}

static bool is_latin(int letter) {
    return letter < 0x370 || (letter >= 0x1E00 && letter < 0x1F00); // with IPA and accents
}

// uroman has its own tables for other scripts, and a voice has learnt no other spelling of them.
static void keep_latin(const cleaning *c, const char *text) {
    for (const char *at = text, *next = text; *at; at = next) {
        char character[5] = {0};
        int letter = vf_utf8_next(&next);
        vf_utf8_encode(character, letter);
        if (!is_latin(letter) && vf_is_alphanumeric(letter))
            vf_lose_characters(c->encoder, at, next);
        else
            vf_write_ascii(c->out, character, true, NULL);
    }
}

static void lowercase(const cleaning *c, const char *text) {
    vf_write_lower(c->out, text, false);
}

static bool is_known(const json_t *id_map, const char *from, const char *to) {
    return json_object_getn(id_map, from, (size_t)(to - from)) != NULL;
}

void vf_write_lower_if_unknown(vf_string_builder out, const char *text, const json_t *id_map) {
    for (const char *at = text, *next = text; *at; at = next) {
        int letter = vf_utf8_next(&next);
        vf_put_char(out, is_known(id_map, at, next) ? letter : utf8proc_tolower(letter));
    }
}

static void lowercase_unknown(const cleaning *c, const char *text) {
    vf_write_lower_if_unknown(c->out, text, c->id_map);
}

// Such a voice is meant to go without punctuation. Letters stay, to be reported as skipped.
static void drop_unknown(const cleaning *c, const char *text) {
    for (const char *at = text, *next = text; *at; at = next) {
        int letter = vf_utf8_next(&next);
        if (is_known(c->id_map, at, next) || vf_is_white_space(letter) ||
            vf_is_word_character(letter) || vf_is_spoken_sign(letter))
            vf_put_char(c->out, letter);
    }
}

static void expand_numbers(const cleaning *c, const char *text) {
    vf_put_string(c->out, text);
    vf_expand_numbers(c->out.text, c->before, c->out.error);
}

static void expand_abbreviations(const cleaning *c, const char *text) {
    vf_put_string(c->out, text);
    vf_expand_abbreviations(&vf_english, c->out.text, c->before, c->out.error);
}

static const char *past_white_space(const char *text) {
    while (vf_is_white_space(vf_utf8_at(text)))
        vf_utf8_next(&text);
    return text;
}

static void strip(const cleaning *c, const char *text) {
    const char *from = past_white_space(text), *to = from;
    for (const char *at = from; *at;)
        to = vf_is_white_space(vf_utf8_next(&at)) ? to : at;
    vf_put_range(c->out, from, to);
}

static void collapse_white_space(const cleaning *c, const char *text) {
    vf_write_single_spaced(c->out, past_white_space(text));
    vf_remove_suffix(c->out, " ");
}

static void replace(const cleaning *c, const char *text, const char *old, const char *with) {
    for (const char *match = NULL; (match = strstr(text, old)); text = match + strlen(old)) {
        vf_put_range(c->out, text, match);
        vf_put_string(c->out, with);
    }
    vf_put_string(c->out, text);
}

static step *step_named(const char *name) {
    static const struct {
        const char *name;
        step *run;
    } steps[] = {{"nfc", compose},
                 {"ascii", spell_in_ascii},
                 {"uroman", keep_latin},
                 {"lowercase", lowercase},
                 {"lowercase_unknown", lowercase_unknown},
                 {"drop_unknown", drop_unknown},
                 {"numbers", expand_numbers},
                 {"abbreviations", expand_abbreviations},
                 {"whitespace", collapse_white_space},
                 {"strip", strip}};
    for (int i = 0; name && i < VF_COUNT(steps); i++)
        if (strcmp(name, steps[i].name) == 0)
            return steps[i].run;
    return NULL;
}

bool vf_are_cleaning_steps(const json_t *steps) {
    double growth = 1;
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *item = json_array_get(steps, i);
        const json_t *old = json_array_get(item, 0), *with = json_array_get(item, 1);
        if (json_array_size(item) == 2 && json_string_length(old) && json_is_string(with))
            growth *= fmax(1, (double)json_string_length(with) / (double)json_string_length(old));
        else if (!step_named(json_string_value(item)))
            return false;
    }
    return json_is_array(steps) && json_array_size(steps) <= MAX_STEPS && growth <= MAX_GROWTH;
}

bool vf_has_cleaning_step(const json_t *steps, const char *name) {
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (step_named(json_string_value(json_array_get(steps, i))) == step_named(name))
            return true;
    return false;
}

void vf_clean_by_steps(const json_t *steps, const json_t *id_map, vf_buffer *text, vf_buffer *spare,
                       const vf_symbol_encoder *encoder) {
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *item = json_array_get(steps, i);
        vf_buffer written = *text;
        *text = *spare;
        *spare = written;
        cleaning c = {id_map, encoder, spare, vf_build_into(text, encoder->error)};
        step *run = step_named(json_string_value(item));
        if (run)
            run(&c, vf_buffer_text(spare));
        else
            replace(&c, vf_buffer_text(spare), json_string_value(json_array_get(item, 0)),
                    json_string_value(json_array_get(item, 1)));
    }
}
