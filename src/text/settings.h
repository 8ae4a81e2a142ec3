// How a front end is to read text.
#pragma once

#include "base/common.h"

// The originals' cleaners. Each does all that the one before it does.
typedef enum {
    VF_NO_CLEANER,
    VF_BASIC_CLEANER,
    VF_TRANSLITERATION_CLEANER,
    VF_ENGLISH_CLEANER
} vf_cleaner;

enum { VF_ORIGINAL_SYMBOLS = 148, VF_MAX_SYMBOLS = 30000 };

// The strings are needed only while the front end is being opened.
typedef struct {
    vf_cleaner cleaner;
    bool keeps_mistakes;   // reads English numbers and signs as the originals do
    bool repairs_mistakes; // with that: except in a text that they would get wrong
    bool has_dotless_i;    // so I is the capital of ı, as in Turkish
    // The voice learnt eSpeak NG's answers as they come, with half of its tones, its misreadings of
    // capitals and ordinals, and the names of letters.
    bool takes_raw_espeak;

    // Each may be null. A word is looked up in the lexicon first, and CMUdict excludes a language.
    const char *cmudict;  // a file
    const char *lexicon;  // a file of words, in any script, with phonemes of any set
    const char *language; // eSpeak NG then reads the words, in place of the cleaner

    // A file, or null. Its tokens then take the place of the three above and of the table below.
    const char *tokenizer;
    // With a tokenizer: XTTS's cleaner takes the place of `cleaner`, and a text begins with the tag
    // of its language. This is the code of the first; vf_choose_language names another.
    const char *tagged_language;

    // A voice's table: a character is itself, and a phoneme has an @ before it. Null gives the
    // table that a new voice starts from, which is the originals' unless there is a language.
    const char *const *symbols;
    int symbol_count;
    bool learns; // a letter or phoneme that the table lacks joins it, instead of being lost

    // The characters, all different, that begin a new voice's table. Null gives the originals'.
    const char *characters;
    int reserved_ids;     // the first ids, which no text gives, as for padding; 0 means 1
    bool adds_full_stops; // to English that ends without punctuation
    bool offers_cmudict;  // to vf_encode_transcript alone; elsewhere words are read as letters
    const char *section;  // with its dot, of the config keys that messages name; may be null
} vf_text_settings;
