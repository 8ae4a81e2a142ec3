// What a model makes of a clip: a few arrays, whose lengths may follow its frames or its symbols.
#pragma once

#include "data/mels/paired.h"

typedef struct {
    const char *name; // in the original's batches
    vf_axis axis;
    int rows, channels;       // the rows are for each step along the axis
    int choices;              // above 0: it holds whole numbers below this
    const char *lengths_name; // in those batches, unless its axis is VF_PER_CLIP
    bool has_channels_last;   // there, and not first
    int leading_rows;         // of zeros, there
    int planes;               // unless 0, an axis there divides its channels into so many groups
    bool has_channel_axis;    // there, even if it has one channel
    bool counts_samples;      // it is the clip's length, from which its frames follow
} vf_field;

static inline int64_t vf_field_rows(const vf_field *field, vf_lengths lengths) {
    return field->rows * vf_length_along(field->axis, lengths);
}

enum { VF_MAX_FIELDS = 8 };

typedef struct {
    int count;
    vf_field items[VF_MAX_FIELDS];
} vf_fields;

// A clip, open.
typedef struct {
    const char *path;
    vf_recording *recording; // null if the path is a stored mel's
    bool has_frames_first;   // as most stored mels of the dataset do, for one that is square
    bool is_for_validation;
    vf_sample_info info;
    const int *ids;
    uint64_t key;             // all randomness comes from this
    const float *features;    // that preprocessing has made of it, or null
    const vf_paired_mel *mel; // that a vocoder is fine-tuned on, or null
} vf_source;

struct vf_model;

// Writes each field, as [rows][channels]. VF_BAD_INPUT means that the clip is at fault. Several
// threads may call it at once. What it allocates must have been charged as the model was opened.
typedef bool vf_example_maker(const struct vf_model *model, const vf_source *source,
                              float *const *fields, vf_error *error);

typedef struct {
    vf_fields fields;
    float level; // the peak that a clip is scaled to; 0 leaves it as it is
    vf_example_maker *make;
    const struct vf_model *model;
    float choice_chance; // for ids that offer choices, each of which must make one symbol
    bool is_for_validation;
} vf_example_spec;

// Examples one after another, without padding. vf_batch_free is due even after a failure.
typedef struct {
    int count;
    float *fields[VF_MAX_FIELDS];
    int64_t floats[VF_MAX_FIELDS]; // in use
    vf_lengths *lengths;
    int *clips; // their numbers in the dataset
    double longest_seconds;
} vf_batch;

// Of a field, for so many clips whose lengths add up to `total`.
int64_t vf_field_floats(const vf_field *field, int clips, vf_lengths total);

bool vf_batch_reserve(vf_batch *batch, const vf_fields *fields, int clips, vf_lengths total,
                      vf_error *error);
void vf_batch_free(vf_batch *batch);

void vf_batch_clear(vf_batch *batch);
// There must be room for it. After a failure the batch holds what it did before.
bool vf_batch_add(vf_batch *batch, const vf_example_spec *spec, vf_dataset *dataset, int clip,
                  uint64_t key, vf_error *error);
// Gives it the same place and lengths, but leaves its numbers unmade and its files unopened.
bool vf_batch_add_blank(vf_batch *batch, const vf_example_spec *spec, const vf_dataset *dataset,
                        int clip, uint64_t key, vf_error *error);
// Makes the numbers of a blank, given the same key. Threads may do so at once for different clips.
bool vf_batch_fill(const vf_batch *batch, int place, const vf_example_spec *spec,
                   vf_dataset *dataset, uint64_t key, vf_error *error);
