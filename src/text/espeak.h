// eSpeak NG, loaded on demand. Any thread may call these, and they take turns. A result does not
// depend on the calls before it.
#pragma once

#include "base/buffer.h"

enum { VF_ESPEAK_RATE = 22050 };

// VF_FAILED if the library is missing, and VF_BAD_INPUT if it does not know the language.
bool vf_espeak_check(const char *language, vf_error *error);

// Where a word begins. A number may have several marks, and a set phrase only one.
typedef struct {
    int byte, sample;
} vf_word_mark;

// A zeroed one is empty. It can be filled again, and vf_speech_free is due even after a failure.
typedef struct {
    VF_LIST(int16_t) samples;
    VF_LIST(vf_word_mark) marks; // in order of time
} vf_speech;

// Speaks a sentence or two of UTF-8 as plain text: nothing in it is markup or a command. No failure
// is VF_BAD_INPUT, since none is the text's fault.
bool vf_espeak_say(const char *language, const char *text, int bytes, vf_speech *speech,
                   vf_error *error);
void vf_speech_free(vf_speech *speech);

// Replaces what `ipa` holds with the IPA of a clause or so of plain text, with a space between
// words. Nothing is synthesised.
bool vf_espeak_phonemes(const char *language, const char *text, int bytes, vf_buffer *ipa,
                        vf_error *error);

typedef struct {
    const char *ipa;       // as eSpeak NG gives it, but for the flags of other languages
    const char *from, *to; // the text that it was read from
} vf_clause;

// Returns whether to go on. It must not call the functions here.
typedef bool vf_clause_visitor(void *context, vf_clause clause);

// Reads running text clause by clause, heeding its line ends and brackets.
bool vf_espeak_clauses(const char *language, const char *from, const char *to,
                       vf_clause_visitor *visit, void *context, vf_error *error);

// A bound on what the library holds once it has read a language, besides its code.
int64_t vf_espeak_library_bound(void);
