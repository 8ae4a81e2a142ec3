// A front end to read texts with.
#pragma once

#include "support/testing.h"
#include "text/front_end.h"

#define CMUDICT                                                                     \
    ";;; a comment\n!BANG  B AE1 NG\nBIG  B IH1 G\nHELLO  HH AH0 L OW1\n"           \
    "HELLO(1)  HH EH0 L OW1\nODD  XX D\nWORLD  W ER1 L D\nTWO  T UW1\n'EM  AH0 M\n" \
    "D\xC9J\xC0  D EY2 JH AA1\n"

static const vf_text_settings original = {VF_ENGLISH_CLEANER, .keeps_mistakes = true};
static const vf_text_settings corrected = {VF_ENGLISH_CLEANER};
static const vf_text_settings characters = {VF_BASIC_CLEANER, .learns = true};

// The front end in use, what it said on opening, and the text that it read last.
static vf_front_end *front_end;
static transcript said;
static vf_encoded_text spelling;

static inline void use(vf_text_settings settings) {
    vf_error error = {0};
    vf_front_end_close(front_end);
    *said.text = 0;
    front_end = vf_front_end_open(settings, &(vf_log){note_message, &said}, &error);
    CHECK_OK(front_end, error);
}

static inline const char *shown(const char *text) {
    vf_error error = {0};
    CHECK_OK(vf_encode_text(front_end, text, &spelling, &error), error);
    return vf_buffer_text(&spelling.shown);
}

static inline const char *ids(const char *text) {
    shown(text);
    char *list = scratch_alloc(spelling.ids.count + 1, 8), *end = list;
    for (int i = 0; i < spelling.ids.count; i++)
        end += snprintf(end, 8, i ? " %d" : "%d", spelling.ids.items[i]);
    return list;
}

#define CHECK_READS(text, words) assert_string_equal(shown(text), words)
