// Speech to text, by whisper.cpp's program.
#pragma once

#include "base/error.h"

enum { VF_MAX_TRANSCRIBED_SECONDS = 30, VF_MAX_TRANSCRIBED_FILES = 16 };

typedef struct {
    const char *model;    // a ggml file, or the folder of a Hugging Face Whisper model
    const char *language; // as eSpeak NG names it; null to detect it
    const char *folder;   // for its own files; must exist by the first vf_transcribe
    int threads;
} vf_transcriber_settings;

typedef struct vf_transcriber vf_transcriber;

// Checks the program, the model and the language, and writes nothing.
vf_transcriber *vf_transcriber_open(vf_transcriber_settings settings, vf_error *error);
void vf_transcriber_close(vf_transcriber *transcriber); // removes its files; accepts null

// Gives each WAV file's words, for vf_free: valid UTF-8 on one line, and "" if it heard none.
// After a failure every text is null.
bool vf_transcribe(vf_transcriber *transcriber, const char *const *paths, int count, char **texts,
                   vf_error *error);
