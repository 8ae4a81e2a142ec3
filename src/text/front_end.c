// A text loses what is not spoken, and is cut at its groups in braces. Each stretch between them is
// cleaned, and then passes through the lexicon, CMUdict or eSpeak NG, and the table of characters:
// each takes what it knows and hands on the rest.
#include "text/front_end.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "text/capitals.h"
#include "text/characters.h"
#include "text/choices.h"
#include "text/cleaning_steps.h"
#include "text/espeak.h"
#include "text/espeak_reader.h"
#include "text/language_id.h"
#include "text/languages/codes.h"
#include "text/lexicon.h"
#include "text/multilingual.h"
#include "text/phonemizer.h"
#include "text/tokenizer.h"

struct vf_front_end {
    vf_phonemizer *phonemizer; // if it has one, that takes the place of all the rest
    vf_symbols symbols;
    vf_lexicon lexicon, cmudict;
    vf_tokenizer tokenizer;
    bool has_tokenizer;
    const vf_language *tagged; // XTTS's language; null for the other models
    vf_espeak_reader *espeak;  // null without a language
    bool takes_raw_espeak;
    vf_cleaning cleaning;
    vf_symbol_encoder encoder;
    vf_buffer spoken, recased, phonemes;
    bool adds_stops, offers_cmudict;
    bool gives_choices; // for the text in hand
};

typedef void reader(vf_front_end *f, const char *from, const char *to);

static bool has_entries(const vf_lexicon *lexicon) {
    return lexicon->entries.count > 0;
}

static bool take_language(vf_front_end *f, const vf_text_settings *s, vf_error *error) {
    if (s->cmudict)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%scmudict_path and --language (%slanguage) each give the phonemes of "
                       "every word. Remove one of them.",
                       s->section, s->section);
    f->takes_raw_espeak = s->takes_raw_espeak;
    f->espeak = vf_espeak_reader_open(s, error);
    return f->espeak != NULL;
}

vf_front_end *vf_front_end_open(vf_text_settings s, const vf_log *log, vf_error *error) {
    vf_front_end *f = vf_alloc(1, sizeof *f, error);
    if (!f)
        return NULL;
    if (s.language) {
        s.cleaner = VF_NO_CLEANER;
        s.keeps_mistakes = false;
        s.has_dotless_i = !s.takes_raw_espeak && vf_has_dotless_i(s.language);
    }
    if (s.tagged_language) { // whose compatible reading is the corrected one
        s.cleaner = VF_NO_CLEANER;
        s.keeps_mistakes &= !s.repairs_mistakes;
    }
    s.section = s.section ? s.section : "";
    f->adds_stops = s.adds_full_stops && s.cleaner == VF_ENGLISH_CLEANER;
    f->offers_cmudict = s.offers_cmudict;
    bool is_ascii = s.cleaner >= VF_TRANSLITERATION_CLEANER;
    f->cleaning = (vf_cleaning){s.cleaner, s.keeps_mistakes, s.repairs_mistakes, s.has_dotless_i};
    f->encoder = (vf_symbol_encoder){.symbols = &f->symbols,
                                     .reserved = (int)vf_max(s.reserved_ids, s.tokenizer ? 2 : 1),
                                     .learns_characters = s.learns && !is_ascii,
                                     .learns_phonemes = s.learns && (!is_ascii || s.lexicon),
                                     .repairs = !s.keeps_mistakes,
                                     .drops_signs = s.keeps_mistakes && is_ascii,
                                     .splits_ipa = s.language != NULL,
                                     .hides_braces = s.language || s.lexicon || s.cmudict};
    f->has_tokenizer = s.tokenizer != NULL;
    bool ok = s.tokenizer ? vf_tokenizer_read(&f->tokenizer, s.tokenizer, s.tagged_language != NULL,
                                              &f->symbols, error)
                          : vf_symbols_take(&f->symbols, &s, error);
    if (ok && s.tagged_language)
        ok = vf_choose_language(f, s.tagged_language, error);
    if (ok && s.language)
        ok = take_language(f, &s, error);
    if (ok && s.cmudict)
        ok = vf_lexicon_read_cmudict(&f->cmudict, &s, &f->symbols, log, error);
    if (ok && s.lexicon)
        ok = vf_lexicon_read(&f->lexicon, &s, &f->symbols, log, error);
    if (ok)
        return f;
    vf_front_end_close(f);
    return NULL;
}

vf_front_end *vf_front_end_around(vf_phonemizer *phonemizer, vf_error *error) {
    vf_front_end *f = phonemizer ? vf_alloc(1, sizeof *f, error) : NULL;
    if (f)
        f->phonemizer = phonemizer;
    else
        vf_phonemizer_close(phonemizer);
    return f;
}

vf_phonemizer *vf_phonemizer_of(const vf_front_end *f) {
    return f->phonemizer;
}

void vf_front_end_close(vf_front_end *f) {
    if (!f)
        return;
    vf_phonemizer_close(f->phonemizer);
    vf_symbols_free(&f->symbols);
    vf_lexicon_free(&f->lexicon);
    vf_lexicon_free(&f->cmudict);
    vf_tokenizer_free(&f->tokenizer);
    vf_cleaning_free(&f->cleaning);
    vf_espeak_reader_close(f->espeak);
    VF_FREE_ALL(f->spoken.items, f->recased.items, f->phonemes.items, f);
}

int64_t vf_front_end_heap_bound(const vf_front_end *f) {
    // A byte may become twenty, each with an id, in lists that move as they grow.
    int64_t for_a_text = 3 * VF_MIB / 2;
    int may_join = f->encoder.learns_phonemes ? VF_MAX_SYMBOLS - vf_symbol_count(f) : 0;
    return for_a_text + vf_symbols_bytes(&f->symbols, may_join) + vf_lexicon_bytes(&f->lexicon) +
           vf_lexicon_bytes(&f->cmudict) + f->tokenizer.reading_bytes;
}

// Null if eSpeak NG has no part in the reading.
static const char *language_of(const vf_front_end *f) {
    if (f->phonemizer)
        return vf_phonemizer_rules(f->phonemizer)->language;
    return f->espeak ? vf_espeak_reader_language(f->espeak) : NULL;
}

int64_t vf_front_end_library_bound(const vf_front_end *f) {
    return language_of(f) ? vf_espeak_library_bound() : 0;
}

const char *vf_front_end_espeak_version(const vf_front_end *f) {
    return language_of(f) && !f->takes_raw_espeak ? vf_espeak_version() : NULL;
}

int vf_default_symbol_count(const char *characters) {
    return characters ? (int)strlen(characters) + VF_ARPABET_SYMBOLS : VF_ORIGINAL_SYMBOLS;
}

int vf_symbol_count(const vf_front_end *f) {
    return f->phonemizer ? (int)json_object_size(vf_phonemizer_rules(f->phonemizer)->id_map)
                         : f->symbols.names.count;
}

void vf_forget_symbols(vf_front_end *f, int first) {
    vf_symbols_keep(&f->symbols, first);
}

const char *vf_symbol_name(const vf_front_end *f, int id) {
    return f->symbols.names.items[id];
}

static vf_phrase tag_of(const vf_language *language) {
    vf_phrase tag;
    snprintf(tag.text, sizeof tag.text, "[%s]", language->code);
    return tag;
}

// The original spells out a tag that it has no token for.
bool vf_choose_language(vf_front_end *f, const char *code, vf_error *error) {
    const vf_language *language = vf_language_named(code, error);
    if (!language)
        return false;
    if (!f->cleaning.keeps_mistakes &&
        vf_symbol_named(&f->symbols, tag_of(language).text) == VF_NO_SYMBOL)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "the vocabulary has no token %s, so the voice does not know that language. "
                       "Give another language, or a voice whose vocab.json has it.",
                       tag_of(language).text);
    f->tagged = language;
    return true;
}

const char *vf_tagged_language(const vf_front_end *f) {
    return f->tagged ? f->tagged->code : NULL;
}

int vf_character_limit(const vf_front_end *f) {
    return f->tagged ? f->tagged->character_limit : 0;
}

static bool has_word(const char *from, const char *to) {
    while (from < to)
        if (vf_is_word_character(vf_utf8_next(&from)))
            return true;
    return false;
}

static void read_characters(vf_front_end *f, const char *from, const char *to) {
    vf_encode_characters(&f->encoder, from, to);
}

static void read_unlisted(vf_front_end *f, const char *from, const char *to) {
    for (const char *at = from; at < to; at = vf_past_text_word(at, to))
        f->encoder.encoded->unlisted_words += vf_is_word_character(vf_utf8_at(at));
    read_characters(f, from, to);
}

static void mark(vf_front_end *f, int marker) {
    VF_PUSH(f->encoder.encoded->ids, f->encoder.error, marker);
}

static void read_listed(vf_front_end *f, vf_lexicon *lexicon, reader *read_rest, const char *from,
                        const char *to) {
    for (const char *at = from; at < to;) {
        const char *end = to, *phonemes = vf_lexicon_match(lexicon, at, &end, f->encoder.error);
        if (phonemes) {
            bool is_choice = f->gives_choices && lexicon == &f->cmudict;
            read_rest(f, from, at);
            if (is_choice) {
                mark(f, VF_EITHER);
                read_characters(f, at, end);
                mark(f, VF_OR);
            }
            vf_encode_phonemes(&f->encoder, phonemes);
            if (is_choice)
                mark(f, VF_CHOSEN);
            from = at = end;
        } else {
            at = vf_past_text_word(at, to);
        }
    }
    read_rest(f, from, to);
}

static void read_by_cmudict(vf_front_end *f, const char *from, const char *to) {
    read_listed(f, &f->cmudict, read_unlisted, from, to);
}

// The original looks up what lies between spaces, punctuation and all.
static void read_by_cmudict_as_original(vf_front_end *f, const char *from, const char *to) {
    for (const char *end = NULL; from < to; from = end) {
        end = memchr(from + 1, ' ', (size_t)(to - from - 1));
        end = *from == ' ' ? from + 1 : end ? end : to;
        const char *phonemes = vf_lexicon_find(&f->cmudict, from, end, f->encoder.error);
        if (phonemes) {
            vf_encode_phonemes(&f->encoder, phonemes);
        } else {
            f->encoder.encoded->unlisted_words += has_word(from, end);
            read_characters(f, from, end);
        }
    }
}

static void read_by_espeak(vf_front_end *f, const char *from, const char *to) {
    vf_read_by_espeak(f->espeak, &f->encoder, from, to);
}

static void read_by_tokenizer(vf_front_end *f, const char *text) {
    vf_write_plain_marks(vf_build_into(&f->cleaning.spare, f->encoder.error), text);
    vf_tokenize(&f->tokenizer, &f->encoder, vf_buffer_text(&f->cleaning.spare), false);
}

static bool has_letters_foreign_to_english(const char *text) {
    for (int letter = 0; (letter = vf_utf8_next(&text));)
        if (vf_is_letter_or_digit(letter) && vf_is_foreign_to("en", letter))
            return true;
    return false;
}

// The original speaks with the unknown token, and trains on no text that has it.
static bool read_tagged(vf_front_end *f, const char *text, bool is_transcript) {
    vf_encoded_text *encoded = f->encoder.encoded;
    bool marks_unknown = f->cleaning.keeps_mistakes && !is_transcript;
    if (!vf_clean_multilingual(&f->cleaning, f->tagged, text, f->encoder.error))
        return false;
    encoded->mistake = encoded->mistake ? encoded->mistake : f->cleaning.mistake;
    encoded->is_not_english |= !is_transcript && has_letters_foreign_to_english(text);
    vf_tokenize(&f->tokenizer, &f->encoder, tag_of(f->tagged).text, marks_unknown);
    int tag_ids = encoded->ids.count;
    vf_buffer_set(&encoded->shown, "", f->encoder.error);
    vf_tokenize(&f->tokenizer, &f->encoder, vf_buffer_text(&f->cleaning.text), marks_unknown);
    if (encoded->ids.count == tag_ids) // a tag alone is nothing to say
        encoded->ids.count = 0;
    return f->encoder.error->status == VF_OK;
}

// What reads the words that the lexicon lacks.
static reader *fallback(const vf_front_end *f, bool is_last) {
    if (f->espeak)
        return read_by_espeak;
    if (f->gives_choices)
        return f->cleaning.keeps_mistakes ? read_characters : read_by_cmudict;
    if (!has_entries(&f->cmudict) || f->offers_cmudict)
        return has_entries(&f->lexicon) ? read_unlisted : read_characters;
    if (!f->cleaning.keeps_mistakes)
        return read_by_cmudict;
    return is_last ? read_by_cmudict_as_original : read_characters;
}

// An original that adds full stops ends every stretch with one, and not only the last.
static void read_words(vf_front_end *f, const char *from, const char *to, bool ends_stretch) {
    vf_cleaning *c = &f->cleaning;
    vf_encoded_text *encoded = f->encoder.encoded;
    bool is_last = !*to;
    c->adds_stop = f->adds_stops && (c->keeps_mistakes ? ends_stretch : is_last);
    if (!vf_clean(c, from, to, !is_last, f->encoder.error))
        return;
    encoded->is_romanised |= c->is_romanised;
    encoded->mistake = encoded->mistake ? encoded->mistake : c->mistake;
    const char *text = vf_buffer_text(&c->text), *dropped = vf_buffer_text(&c->dropped);
    if (f->has_tokenizer)
        read_by_tokenizer(f, text);
    else if (has_entries(&f->lexicon))
        read_listed(f, &f->lexicon, fallback(f, is_last), text, text + c->text.count);
    else
        fallback(f, is_last)(f, text, text + c->text.count);
    vf_lose_characters(&f->encoder, dropped, dropped + c->dropped.count);
}

// An original that offers choices looks up what lies between spaces before it cleans, so a capital
// is enough to miss.
static const char *find_as_written(vf_front_end *f, const char *from, const char *to) {
    for (const char *c = from; c < to; c++)
        if (vf_is_ascii_upper(*c) || *c & 0x80)
            return NULL;
    return vf_lexicon_find(&f->cmudict, from, to, f->encoder.error);
}

// It puts such a word in braces, which ends the stretch before it.
static void offer_word(vf_front_end *f, const char *phonemes, const char *from, const char *to,
                       bool follows, bool ends) {
    static const char stop[] = ".";
    mark(f, VF_EITHER);
    read_words(f, from, to, ends);
    mark(f, VF_OR);
    if (f->adds_stops && follows)
        read_characters(f, stop, stop + 1);
    vf_encode_phonemes(&f->encoder, phonemes);
    mark(f, VF_CHOSEN);
}

static void read_stretch(vf_front_end *f, const char *start, const char *to, bool is_first) {
    const char *from = start;
    bool looks_up_words = f->gives_choices && f->cleaning.keeps_mistakes;
    for (const char *at = start, *end = NULL; looks_up_words && at < to; at = end + (end < to)) {
        end = memchr(at, ' ', (size_t)(to - at));
        end = end ? end : to;
        bool touches_brace = (at == start && !is_first) || *end == '{';
        const char *phonemes = touches_brace ? NULL : find_as_written(f, at, end);
        if (phonemes) {
            read_words(f, from, at, false);
            offer_word(f, phonemes, at, end, at > start, end == to);
            from = end;
        } else {
            f->encoder.encoded->unlisted_words += has_word(at, end);
        }
    }
    read_words(f, from, to, true);
    if (f->cleaning.adds_stop && *to && !f->encoder.encoded->mistake && from < to &&
        !strchr("!,.:;?", to[-1]))
        f->encoder.encoded->mistake = "a full stop before phonemes";
}

// The original takes off the space that it puts after its last word, even if there was none.
static void drop_final_space(vf_front_end *f) {
    vf_encoded_text *s = f->encoder.encoded;
    if (s->ids.count && strcmp(vf_symbol_name(f, s->ids.items[s->ids.count - 1]), " ") == 0)
        s->ids.count--;
}

// A voice that reads letters can learn the marks of stress. eSpeak NG has no use for them.
static vf_unspoken_rules unspoken_rules(const vf_front_end *f, const vf_transcript_style *style) {
    const char *language = f->tagged ? f->tagged->code : language_of(f);
    bool is_ascii = f->cleaning.cleaner >= VF_TRANSLITERATION_CLEANER;
    return (vf_unspoken_rules){style, .drops_stress = language || is_ascii,
                               .says_plus = !language || vf_is_among_languages(language, "en")};
}

// Makes small the capitals that eSpeak NG would misread, or that a voice's map of letters lacks.
static const char *recase(vf_front_end *f, const char *text, bool is_transcript, vf_error *error) {
    vf_string_builder out = vf_build_into(&f->recased, error);
    if (language_of(f) && !f->takes_raw_espeak)
        vf_write_plain_capitals(out, language_of(f), text);
    else if (f->phonemizer && is_transcript)
        vf_write_lower_if_unknown(out, text, vf_phonemizer_rules(f->phonemizer)->id_map);
    else
        return text;
    return vf_buffer_text(&f->recased);
}

// Another program's reading is kept with its mistakes. Piper never sees the transcripts, though.
static const char *text_to_read(vf_front_end *f, const char *text, const vf_transcript_style *style,
                                vf_encoded_text *encoded, vf_error *error) {
    if (style && style->is_phonemes)
        return text;
    vf_phrase unspoken =
        vf_write_spoken(vf_build_into(&f->spoken, error), text, unspoken_rules(f, style));
    const char *mended = recase(f, vf_buffer_text(&f->spoken), style != NULL, error);
    bool keeps_mistakes =
        f->phonemizer ? !style : f->cleaning.keeps_mistakes && !f->cleaning.repairs_mistakes;
    if (!keeps_mistakes) {
        encoded->unspoken = unspoken;
        return mended;
    }
    if (strcmp(mended, text) != 0)
        encoded->mistake = *unspoken.text ? "a tag or mark read as words"
                                          : "capitals read as an abbreviation or a new sentence";
    return text;
}

static bool encode(vf_front_end *f, const char *text, const vf_transcript_style *style,
                   vf_encoded_text *encoded, vf_error *error) {
    *encoded = (vf_encoded_text){encoded->ids, encoded->shown, .lost = encoded->lost};
    encoded->ids.count = 0;
    if (!vf_buffer_set(&encoded->shown, "", error) || !vf_buffer_set(&encoded->lost, "", error))
        return false;
    text = text_to_read(f, text, style, encoded, error);
    encoded->is_not_english = !style && vf_is_not_english(text);
    if (f->phonemizer)
        return vf_phonemize(f->phonemizer, text, encoded, error);
    f->encoder.encoded = encoded;
    f->encoder.error = error;
    if (f->tagged)
        return read_tagged(f, text, style != NULL);
    const char *start = text, *open = NULL, *close = NULL;
    while (!f->has_tokenizer && (open = strchr(text, '{')) && open[1] &&
           (close = strchr(open + 2, '}'))) {
        read_stretch(f, text, open, text == start);
        vf_write_composed(vf_build_into(&f->phonemes, error), open + 1, close);
        vf_encode_phonemes(&f->encoder, vf_buffer_text(&f->phonemes));
        text = close + 1;
    }
    read_stretch(f, text, strchr(text, 0), text == start);
    if (!*text && fallback(f, true) == read_by_cmudict_as_original)
        drop_final_space(f);
    return error->status == VF_OK;
}

bool vf_encode_text(vf_front_end *f, const char *text, vf_encoded_text *encoded, vf_error *error) {
    f->gives_choices = false;
    return encode(f, text, NULL, encoded, error);
}

bool vf_encode_transcript(vf_front_end *f, const char *text, vf_transcript_style style,
                          vf_encoded_text *encoded, vf_error *error) {
    f->gives_choices = f->offers_cmudict && has_entries(&f->cmudict);
    return encode(f, text, &style, encoded, error);
}

void vf_encoded_text_free(vf_encoded_text *encoded) {
    VF_FREE_ALL(encoded->ids.items, encoded->shown.items, encoded->lost.items);
    *encoded = (vf_encoded_text){0};
}
