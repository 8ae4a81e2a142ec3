// Long recordings whose truth is known: Asterisk's telephone prompts, joined end to end.
#pragma once

#include "prepare/split/split.h"

enum { PROMPT_RATE = 8000 };

typedef struct {
    const char *language; // "en" or "es"
    double seconds;       // it ends with the first prompt that reaches this
    int seed;
    double least_gap, most_gap; // seconds added after each prompt, to the little that it has
    double noise;               // the amplitude of white noise, throughout
    double gap_noise;           // and of more, in the gaps alone
    double longest_prompt;      // in seconds; 0 for 5
} prompt_recipe;

typedef struct {
    vf_words words;
    vf_span span;  // of its file
    vf_span sound; // the part of that which is clearly speech
} joined_prompt;

// It lasts until the test ends.
typedef struct {
    char *text; // the prompts' words, joined by spaces
    joined_prompt *prompts;
    int count;
    double seconds;
} joined_prompts;

// Writes a WAV file, a prompt at a time. Each prompt is one sentence or less, so that there is
// seldom a good place to cut but the joins.
joined_prompts join_prompts(const char *path, prompt_recipe recipe);

// A list of up to `most` prompts of a language, each one sentence of at most so many seconds.
void write_prompt_list(const char *path, const char *language, double longest, int most);

// Whether a piece that ends at `end`, and the next, which starts at `start` and at this byte of the
// text, part at a join in both sound and words. A cut inside a prompt never counts as right.
bool is_cut_at_join(const joined_prompts *joined, double end, double start, int byte);
