// What a model makes of a clip: a few arrays, whose lengths may follow its frames or its symbols.
#ifndef VF_DATA_EXAMPLE_H
#define VF_DATA_EXAMPLE_H

#include "data/mels/paired.h"

typedef enum { VF_PER_CLIP, VF_PER_FRAME, VF_PER_SYMBOL } vf_axis;

static inline int64_t vf_length_along(vf_axis axis, vf_extent extent) {
    return axis == VF_PER_FRAME ? extent.frames : axis == VF_PER_SYMBOL ? extent.symbols : 1;
}

typedef struct {
    const char *name; // in the original's batches
    vf_axis axis;
    int rows, channels;       // the rows are for each step along the axis
    int choices;              // above 0: it holds whole numbers below this
    const char *lengths_name; // in those batches, unless its axis is VF_PER_CLIP
    bool has_channels_last;   // there, and not first
    int leading_rows;         // of zeros, there
    int planes;               // unless 0, an axis there divides its channels into so many groups
    bool counts_samples;      // it is the clip's length, from which its frames follow
} vf_field;

static inline int64_t vf_field_rows(const vf_field *field, vf_extent extent) {
    return field->rows * vf_length_along(field->axis, extent);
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
    vf_script script;
    const int *ids;
    uint64_t key;             // all randomness comes from this
    const float *codes;       // that a codec has made of it, or null
    const vf_paired_mel *mel; // that a vocoder is fine-tuned on, or null
} vf_source;

// Writes each field, as [rows][channels]. VF_BAD_INPUT means that the clip is at fault.
typedef bool vf_example_maker(void *context, const vf_source *source, float *const *fields,
                              vf_error *error);

typedef struct {
    vf_fields fields;
    float level; // the peak that a clip is scaled to; 0 leaves it as it is
    vf_example_maker *make;
    void *context;
    float choice_chance; // for ids that offer choices, each of which must make one symbol
} vf_example_recipe;

// Examples one after another, without padding. vf_batch_free is due even after a failure.
typedef struct {
    int count;
    float *fields[VF_MAX_FIELDS];
    int64_t floats[VF_MAX_FIELDS]; // in use
    vf_extent *extents;
    int *clips; // their numbers in the dataset
    double longest_seconds;
} vf_batch;

// Of a field, for so many clips whose extents add up to `total`.
int64_t vf_field_floats(const vf_field *field, int clips, vf_extent total);

int64_t vf_batch_host_bytes(const vf_fields *fields, int clips, vf_extent total);
bool vf_batch_reserve(vf_batch *batch, const vf_fields *fields, int clips, vf_extent total,
                      vf_error *error);
void vf_batch_free(vf_batch *batch);

void vf_batch_clear(vf_batch *batch);
// There must be room for it. After a failure the batch holds what it did before.
bool vf_batch_add(vf_batch *batch, const vf_example_recipe *recipe, vf_dataset *dataset, int clip,
                  uint64_t key, vf_error *error);
// Gives it the same place and extent, but leaves its numbers unmade and its files unopened.
bool vf_batch_add_blank(vf_batch *batch, const vf_example_recipe *recipe, const vf_dataset *dataset,
                        int clip, uint64_t key, vf_error *error);

#endif
