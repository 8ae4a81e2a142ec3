// The polyphase form of a signal, which is how a convolution of stride 1 sees it. Where the stride
// is more, one of its rows holds that many positions side by side, as its *planes*, and the
// weight's taps are regrouped to match.
#pragma once

#include "backend/cpu/conv_operands.h"

// Plane p of row (t, lane) is row (t stride + p plane_step + shift, lane) of the clip.
typedef struct {
    vf_array array;
    int channels; // of a group, in one plane
    int planes, plane_step, stride, lanes;
    int64_t shift;
    float slope; // of a leaky ReLU on what is read
} vf_polyphase;

static inline int vf_polyphase_width(const vf_polyphase *f) {
    return f->planes * f->channels;
}

// So many reach the clip's end.
static inline int64_t vf_polyphase_rows(const vf_polyphase *f, int clip) {
    return vf_ceil_div(vf_clip_rows(f->array.shape, clip) / f->lanes - f->shift, f->stride) *
           f->lanes;
}

// Some columns of a polyphase row that lie in one plane.
typedef struct {
    int at, count; // within the columns that were asked for
    int plane, channel;
} vf_polyphase_run;

// Advances `run`, which starts zeroed. False after the last.
static inline bool vf_next_run(const vf_polyphase *f, int first_column, int columns,
                               vf_polyphase_run *run) {
    run->at += run->count;
    run->plane = (first_column + run->at) / f->channels;
    run->channel = (first_column + run->at) % f->channels;
    run->count = (int)vf_min(columns - run->at, f->channels - run->channel);
    return run->count > 0;
}

// A rectangle of one clip and one group, and the stride of its copy.
typedef struct {
    int clip, group, first_column, columns;
    int64_t first_row, rows, stride;
} vf_polyphase_patch;

// As the call's tiles take it, with zeros outside the clip.
void vf_polyphase_read(const vf_cpu_call *call, const vf_polyphase *f, vf_polyphase_patch patch,
                       void *to);
// Through the call's epilogue, and only within the clip. `f` describes its output.
void vf_polyphase_write(const vf_cpu_call *call, const vf_polyphase *f, vf_polyphase_patch patch,
                        const float *sums);
