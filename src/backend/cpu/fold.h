// A signal as a convolution of stride 1 sees it. Where the stride is more, a folded row holds that
// many positions side by side, as its *planes*, and the kernel's taps are regrouped to match.
#ifndef VF_BACKEND_CPU_FOLD_H
#define VF_BACKEND_CPU_FOLD_H

#include "backend/cpu/conv_operands.h"

// Plane p of row (t, lane) is row (t stride + p plane_step + shift, lane) of the clip.
typedef struct {
    vf_array array;
    int channels; // of a group, in one plane
    int planes, plane_step, stride, lanes;
    int64_t shift;
    float slope; // of a leaky ReLU on what is read
} vf_fold;

static inline int vf_fold_width(const vf_fold *f) {
    return f->planes * f->channels;
}

// So many reach the clip's end.
static inline int64_t vf_fold_rows(const vf_fold *f, int clip) {
    return vf_ceil_div(vf_clip_rows(f->array.shape, clip) / f->lanes - f->shift, f->stride) *
           f->lanes;
}

// Some columns of a folded row that lie in one plane.
typedef struct {
    int at, count; // within the columns that were asked for
    int plane, channel;
} vf_fold_piece;

// Advances `piece`, which starts zeroed. False after the last.
static inline bool vf_next_piece(const vf_fold *f, int first_column, int columns,
                                 vf_fold_piece *piece) {
    piece->at += piece->count;
    piece->plane = (first_column + piece->at) / f->channels;
    piece->channel = (first_column + piece->at) % f->channels;
    piece->count = (int)vf_min(columns - piece->at, f->channels - piece->channel);
    return piece->count > 0;
}

// A rectangle of one clip and one group, and the stride of its copy.
typedef struct {
    int clip, group, first_column, columns;
    int64_t first_row, rows, stride;
} vf_fold_patch;

// As the call's tiles take it, with zeros outside the clip.
void vf_fold_read(const vf_cpu_call *call, const vf_fold *f, vf_fold_patch patch, void *to);
// Through the call's epilogue, and only within the clip. The fold is of its output.
void vf_fold_write(const vf_cpu_call *call, const vf_fold *f, vf_fold_patch patch,
                   const float *sums);

#endif
