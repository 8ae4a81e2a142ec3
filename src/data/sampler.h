// Which clips make each batch: a pure function of the seed and the step, whatever the budget.
//
// Each epoch is a new shuffle. The few clips that do not fill a last batch wait for another epoch.
// To group similar lengths, stretches of the shuffle are sorted by length, with some noise so that
// batches differ from epoch to epoch, and then the batches are shuffled. Within each, long clips
// alternate with short ones, so that its parts, and its ranks' shares, are about as much work.
//
// XTTS shuffles nothing. For each place it draws a language, and then one of that language's clips,
// so that every language is learnt as much, and a clip may come twice.
#ifndef VF_DATA_SAMPLER_H
#define VF_DATA_SAMPLER_H

#include "data/dataset.h"

typedef struct {
    const vf_clip *clips;
    int clip_count, batch_size; // at least as many clips as a batch
    uint64_t seed;
    bool groups_lengths;
    const vf_clip_range *languages; // unless null, the clips of each, to draw from
    int language_count;
} vf_sampler_settings;

// Steps count from 1, epochs from 0.
static inline int64_t vf_epoch_of(const vf_sampler_settings *s, int64_t step) {
    return (step - 1) / (s->clip_count / s->batch_size);
}

// Begins with only `sampling` set, and vf_free(order) ends it.
typedef struct {
    vf_sampler_settings sampling;
    int64_t epoch;
    int *order;
} vf_sampler;

// Charges what its thread will allocate.
void vf_sampler_charge(int clip_count, int batch_size);

// The numbers of a batch's clips, valid until the next call; null if memory runs out.
const int *vf_sample(vf_sampler *sampler, int64_t step, vf_error *error);

#endif
