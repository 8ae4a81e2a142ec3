// How a phonemizer is to read text.
#pragma once

#include "formats/json.h"

typedef enum {
    VF_PIPER_ESPEAK, // eSpeak NG's clauses with their endings, in sentences
    VF_PIPER_TEXT,   // the text itself, decomposed
    VF_PHONEMIZER,   // eSpeak NG between the punctuation, which stays as it is written
    VF_CHARACTERS,   // the text itself
    VF_PHONEME_TYPE_COUNT
} vf_phoneme_type;

// All have been checked. Those after the id map may be null.
typedef struct {
    vf_phoneme_type type;
    json_t *id_map;         // see text/id_map.h
    const char *language;   // for the types that use eSpeak NG
    json_t *cleaning_steps; // see text/cleaning_steps.h
    json_t *phoneme_map;    // for a phoneme, the list of those that replace it
    json_t *clusters;       // lists of phonemes, each of which becomes one
    // The ids that begin a sentence, that stand around every phoneme, and that end it.
    json_t *bos_ids, *blank_ids, *eos_ids;
} vf_phoneme_rules;
