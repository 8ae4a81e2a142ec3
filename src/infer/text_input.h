// A caller's text, in whatever pieces and encoding it comes, as UTF-8.
#pragma once

#include "formats/transcoder.h"
#include "voicefit.h"

// Begins with its first three members and the transcoder's `encoding` set. vf_transcoder_close ends
// it.
typedef struct {
    voicefit_text_source *read;
    void *context;
    vf_error *error;
    vf_transcoder transcoder;
    char bytes[VF_TRANSCODED_BYTES]; // read, and not yet transcoded
    int held, taken;                 // of those, and of the transcoder's text
    int64_t lines;
} vf_text_input;

// A voicefit_text_source. On an invalid byte it sets the error, and fails.
int64_t vf_text_input_read(void *input, char *text, int64_t capacity);
// Another, whose context is the address of a `const char *`. That moves on as it is read.
int64_t vf_read_string(void *context, char *bytes, int64_t capacity);
