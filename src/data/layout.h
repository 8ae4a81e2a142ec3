// Finds the audio files of a dataset: those that an LJSpeech list names, or all in a folder.
#ifndef VF_DATA_LAYOUT_H
#define VF_DATA_LAYOUT_H

#include "base/error.h"

typedef struct {
    bool (*found)(void *context, const char *audio_path, vf_error *error);
    void (*skipped)(void *context, const char *reason);
    void *context;
} vf_clip_visitor;

// Visits the clips in an order that repeats. Returns the layout in words, or null on failure.
const char *vf_layout_visit(const char *path, vf_clip_visitor visitor, vf_error *error);

#endif
