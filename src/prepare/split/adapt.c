// Ridge regression, from a spoken frame and its neighbours. It is drawn towards changing nothing,
// so that a few seconds of speech cannot teach it much.
#include "prepare/split/adapt.h"

enum {
    REACH = 2, // how far away the two neighbours are
    INPUTS = 3 * VF_FEATURES + 1,
    MAX_EXAMPLES = 30000,
};

#define RIDGE 25.0F
#define SIMILARITY 0.5F // of the two voices, before anything is known

static void gather(const vf_frames *spoken, int at, const vf_frame *earlier, float *inputs) {
    const vf_frame sources[] = {spoken->items[at], *earlier,
                                spoken->items[vf_min(at + REACH, spoken->count - 1)]};
    for (int s = 0; s < VF_COUNT(sources); s++)
        for (int i = 0; i < VF_FEATURES; i++)
            *inputs++ = (float)sources[s].features[i] / VF_FEATURE_LENGTH;
    *inputs = 1;
}

// The normal equations, each followed by its right-hand sides.
typedef float equations[INPUTS][INPUTS + VF_FEATURES];

static void add_example(equations sums, const vf_frames *spoken, int at, const vf_frame *heard) {
    float example[INPUTS + VF_FEATURES];
    gather(spoken, at, &spoken->items[vf_max(0, at - REACH)], example);
    for (int i = 0; i < VF_FEATURES; i++)
        example[INPUTS + i] = (float)heard->features[i] / VF_FEATURE_LENGTH;
    for (int row = 0; row < INPUTS; row++)
#pragma omp simd
        for (int i = 0; i < INPUTS + VF_FEATURES; i++)
            sums[row][i] += example[row] * example[i];
}

// Gauss and Jordan's elimination. The ridge makes every pivot positive.
static void solve(equations sums) {
    for (int pivot = 0; pivot < INPUTS; pivot++) {
        float scale = 1 / sums[pivot][pivot];
        for (int i = 0; i < INPUTS + VF_FEATURES; i++)
            sums[pivot][i] *= scale;
        for (int row = 0; row < INPUTS; row++) {
            float share = row == pivot ? 0 : sums[row][pivot];
            for (int i = 0; i < INPUTS + VF_FEATURES; i++)
                sums[row][i] -= share * sums[pivot][i];
        }
    }
}

static void apply(equations solved, vf_frames *spoken) {
    vf_frame unchanged[REACH]; // the latest frames, as they were
    for (int i = 0; i < REACH; i++)
        unchanged[i] = spoken->items[0];
    for (int at = 0; at < spoken->count; at++) {
        float inputs[INPUTS], outputs[VF_FEATURES] = {0};
        gather(spoken, at, &unchanged[at % REACH], inputs);
        unchanged[at % REACH] = spoken->items[at];
        for (int row = 0; row < INPUTS; row++)
#pragma omp simd
            for (int i = 0; i < VF_FEATURES; i++)
                outputs[i] += inputs[row] * solved[row][INPUTS + i];
        vf_frame_point(&spoken->items[at], outputs);
    }
}

void vf_adapt(vf_frames *spoken, const vf_frames *heard, const vf_match *path) {
    equations sums = {0};
    for (int i = 0; i < INPUTS; i++)
        sums[i][i] = RIDGE;
    for (int i = 0; i < VF_FEATURES; i++)
        sums[i][INPUTS + i] = RIDGE * SIMILARITY;
    for (int t = 0; t < heard->count; t += (int)vf_ceil_div(heard->count, MAX_EXAMPLES))
        if (!path[t].waiting)
            add_example(sums, spoken, path[t].spoken, &heard->items[t]);
    solve(sums);
    apply(sums, spoken);
}
