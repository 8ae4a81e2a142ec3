// Turns text into the symbols that a model reads. docs/text.md describes the ways to do that.
#pragma once

#include "text/encoder.h"
#include "text/unspoken.h"

// For one thread at a time.
typedef struct vf_front_end vf_front_end;

// Says what it leaves out of a dictionary. Null on failure.
vf_front_end *vf_front_end_open(vf_text_settings settings, const vf_log *log, vf_error *error);
void vf_front_end_close(vf_front_end *front_end); // accepts null

// A bound on what it holds while it reads texts of up to 4 KiB, and on what a library that it has
// loaded holds for good, besides its code.
int64_t vf_front_end_heap_bound(const vf_front_end *front_end);
int64_t vf_front_end_library_bound(const vf_front_end *front_end);

// For a voice to keep. Null without a language, and with `takes_raw_espeak`.
const char *vf_front_end_espeak_version(const vf_front_end *front_end);

// Of the table that a new voice without a language starts from. Null is as in the settings.
int vf_default_symbol_count(const char *characters);
int vf_symbol_count(const vf_front_end *front_end);
void vf_forget_symbols(vf_front_end *front_end, int first); // that have joined, from this id on
const char *vf_symbol_name(const vf_front_end *front_end, int id);

// For one that was opened with a `tagged_language`: the language of the texts that follow, by a
// code such as de or pt-BR. It is cheap enough to call for each text.
bool vf_choose_language(vf_front_end *front_end, const char *code, vf_error *error);
const char *vf_tagged_language(const vf_front_end *front_end); // its plain code; null for others
// The most characters that XTTS speaks well at once in that language; 0 for other front ends.
int vf_character_limit(const vf_front_end *front_end);

// Any bytes are a text, so no failure is VF_BAD_INPUT. There may be no ids.
bool vf_encode_text(vf_front_end *front_end, const char *text, vf_encoded_text *encoded,
                    vf_error *error);
// The same for a text to train on. Its ids are those of text/choices.h, and it shows both ways to
// read a word.
bool vf_encode_transcript(vf_front_end *front_end, const char *text, vf_transcript_style style,
                          vf_encoded_text *encoded, vf_error *error);
void vf_encoded_text_free(vf_encoded_text *encoded);
