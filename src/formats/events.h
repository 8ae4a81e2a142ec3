// Writes TensorBoard's event files: TFRecords, each of which holds one Event of its event.proto.
#pragma once

#include "formats/writer.h"

// TensorBoard reads a folder's files that begin so, in the order of their names.
#define VF_EVENTS_PREFIX "events.out.tfevents."

// Closing `writer.file` ends it, and is due even after a failure.
typedef struct {
    vf_writer writer;
    double time; // since 1970, and the step: both of the events that follow
    int64_t step;
    uint32_t sum, table[256];
} vf_events;

// The file grows under its own name, so that it can be followed. A TensorBoard that does so forgets
// what earlier files told it of `step` and those after.
bool vf_events_create(vf_events *events, const char *path, double time, int64_t step,
                      vf_error *error);

// Empties a file, or removes it if it is empty. TensorBoard's Python reader never gets past one
// that vanishes while it is the newest.
void vf_events_retire(const char *path);

enum { VF_TAG_BYTES = 48, VF_MAX_SCALARS = 20 };

typedef struct {
    const char *tag;
    float value;
} vf_scalar;

// Failures show in vf_writer_flush. Scalars are never split between two writes, so a failed one
// tears no record.
void vf_events_add_scalars(vf_events *events, const vf_scalar *scalars, int count);
void vf_events_add_png(vf_events *events, const char *tag, const char *path, int width, int height);
void vf_events_add_wav(vf_events *events, const char *tag, const char *path, int rate,
                       int64_t samples);
