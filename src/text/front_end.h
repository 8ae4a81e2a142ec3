// Turns text into the symbols that a model reads. docs/text.md describes the ways to do that.
#ifndef VF_TEXT_FRONT_END_H
#define VF_TEXT_FRONT_END_H

#include "base/buffer.h"

// The originals' cleaners. Each does all that the one before it does.
typedef enum {
    VF_NO_CLEANER,
    VF_BASIC_CLEANER,
    VF_TRANSLITERATION_CLEANER,
    VF_ENGLISH_CLEANER
} vf_cleaner;

enum { VF_ORIGINAL_SYMBOLS = 148, VF_DEEP_VOICE_SYMBOLS = 149, VF_MOST_SYMBOLS = 30000 };

// The strings are needed only while the front end is being opened.
typedef struct {
    vf_cleaner cleaner;
    bool keeps_mistakes; // reads English numbers and signs as the originals do
    bool mends_mistakes; // with that: except in a text that they would get wrong

    // Each may be null. A word is looked up in the lexicon first, and CMUdict excludes a language.
    const char *cmudict;  // a file
    const char *lexicon;  // a file of words, in any script, with phonemes of any set
    const char *language; // eSpeak NG then reads the words, in place of the cleaner

    // A file, or null. Its tokens then take the place of the three above and of the table below.
    const char *tokenizer;

    // A voice's table: a character is itself, and a phoneme has an @ before it. Null gives the
    // table that a new voice starts from, which is the originals' unless there is a language.
    const char *const *symbols;
    int symbol_count;
    bool learns; // a letter or phoneme that the table lacks joins it, instead of being lost

    bool is_deep_voice;  // has that model's table, whose id 1 ends a text, and its full stops
    bool offers_cmudict; // to vf_spell_with_choices alone; elsewhere its words are spelt
    const char *section; // with its dot, of the config keys that messages name; may be null
} vf_text_settings;

// For one thread at a time.
typedef struct vf_front_end vf_front_end;

// Says what it leaves out of a dictionary. Null on failure.
vf_front_end *vf_front_end_open(vf_text_settings settings, const vf_log *log, vf_error *error);
void vf_front_end_close(vf_front_end *front_end); // accepts null

// A bound on what it holds while it reads texts of up to 4 KiB, and on what a library that it has
// loaded holds for good, besides its code.
int64_t vf_front_end_host_bytes(const vf_front_end *front_end);
int64_t vf_front_end_library_bytes(const vf_front_end *front_end);

int vf_symbol_count(const vf_front_end *front_end);
void vf_forget_symbols(vf_front_end *front_end, int first); // that have joined, from this id on
const char *vf_symbol_name(const vf_front_end *front_end, int id);

// A zeroed one is empty. It can be filled again, and vf_spelling_free is due even after a failure.
typedef struct {
    VF_LIST(int) ids;
    vf_buffer shown; // the text as it is read, on one line, with phonemes in braces

    // What had no symbol. Letters (digits and phonemes too) are speech that is lost; marks are not.
    int lost_letters, lost_marks;
    vf_buffer lost; // the first few different ones, for a message: "ñ", "%", {XX}

    int unlisted_words;  // that a dictionary or lexicon lacks, and so are spelt
    bool is_romanised;   // letters of another script became Latin ones
    const char *mistake; // if one of the originals' was kept, its kind; a constant
} vf_spelling;

// Any bytes are a text, so no failure is VF_BAD_INPUT. There may be no ids.
bool vf_spell(vf_front_end *front_end, const char *text, vf_spelling *spelling, vf_error *error);
// The same, but its ids are those of text/choices.h, and it shows both ways to read a word.
bool vf_spell_with_choices(vf_front_end *front_end, const char *text, vf_spelling *spelling,
                           vf_error *error);
void vf_spelling_free(vf_spelling *spelling);

#endif
