// The vectorised inner loops. The simd*.c files are compiled once for each instruction set.
//
// An output may be the same array as an input, but may not otherwise overlap one.
#pragma once

#include "graph/node.h"

// Part of a matrix: `rows` runs of `width` floats, with the strides of its source and destination.
typedef struct {
    int64_t rows, width, to_stride, from_stride;
} vf_block;

// What a convolution does to its sums. `gate` and `addend` are laid out like the destination.
typedef struct {
    const float *bias;         // may be null,
    const void *gate, *addend; // as may these
    float gate_slope;
    bool gate_is_bf16, is_bf16; // the second: the destination and the addend
} vf_epilogue;

// c [rows][columns] += a [rows][depth] x b. A stride leads to the next row as it lies in memory,
// and `a_step` along a's depth.
typedef struct {
    const float *a, *b;
    float *c;
    int64_t rows, columns, depth;
    int64_t a_stride, a_step, b_stride, c_stride;
} vf_matrices;

// A panel is a packed matrix as wide as the widest vector. If b and c of `add_product` are panels,
// it streams a from memory at the pace of its arithmetic.
enum { VF_PANEL_COLUMNS = 16 };

static inline bool vf_has_panels(const vf_matrices *p) {
    return p->columns == VF_PANEL_COLUMNS && p->b_stride == VF_PANEL_COLUMNS &&
           p->c_stride == VF_PANEL_COLUMNS && (p->a_step == 1 || p->a_stride == 1);
}

// One clip's operands of LSTM_CELL or, given a `dy`, of LSTM_CELL_GRAD.
typedef struct {
    const float *gates, *last, *dy;
    float *out, *dlast;
} vf_lstm_cell_rows;

enum { VF_MAX_MIXED = 8 };

typedef struct {
    int outs, ins; // the second is at least 2
    float factors[VF_MAX_MIXED][VF_MAX_MIXED];
} vf_mixing;

// The runs that a mixing takes and makes lie a step apart, and each repeat begins at the next.
typedef struct {
    int64_t floats, to_step, from_step;
    int64_t repeats, to_next, from_next;
} vf_mixed_runs;

enum { VF_SOFTMAX_COLUMNS = 32, VF_GROUP_NORM_SUMS = 4 };

typedef struct {
    int64_t group_width;
    float epsilon;
    float *columns; // room for VF_GROUP_NORM_SUMS numbers for each
} vf_group_norm_work;

typedef struct {
    const char *name;

    void (*copy_leaky)(float *to, const float *from, vf_block block, float slope);
    void (*accumulate)(float *to, const float *from, vf_block block);
    // Of floats, or of pairs of bf16. `block` is the source's.
    void (*transpose)(void *to, const void *from, vf_block block);
    void (*finish)(void *to, const float *from, vf_block block, vf_epilogue epilogue);

    void (*mix_runs)(float *to, const float *from, const vf_mixing *mixing, vf_mixed_runs runs);
    void (*add_product)(vf_matrices p);      // b is [depth][columns]
    void (*add_dots)(vf_matrices p);         // b is [columns][depth], and a's step is 1
    void (*add_bf16_product)(vf_matrices p); // the first, for few rows and a b that points to bf16

    float (*dot)(const float *a, const float *b, int64_t count);
    void (*scale)(float *y, float p, const float *a, int64_t count);
    void (*mix)(float *y, float p, const float *a, float q, const float *b, int64_t count);
    void (*unary)(float *y, const float *x, int64_t count, vf_unary_settings f);
    void (*unary_grad)(float *dx, const float *x, const float *dy, int64_t count,
                       vf_unary_settings f);
    void (*magnitude)(float *y, const float *x, int64_t bins, float epsilon);
    void (*magnitude_grad)(float *dx, const float *x, const float *dy, int64_t bins, float epsilon);
    float (*distance)(const float *a, const float *b, int64_t count, vf_distance_settings d);
    void (*distance_grad)(float *da, const float *a, const float *b, int64_t count,
                          vf_distance_settings d);
    // Changes the moments only if it `commits`.
    void (*adamw)(float *updated, const float *weight, float *mean, float *variance,
                  const float *gradient, int64_t count, const vf_adam_settings *settings,
                  const float *hyper, bool commits);
    void (*ema_update)(float *y, const float *x, int64_t count, vf_ema_settings f);
    float (*largest)(const float *x, int64_t count);
    float (*sum_of_exps)(const float *x, int64_t count, float less);
    bool (*all_within)(const float *x, int64_t count, float bound);
    void (*affine)(float *y, const float *x, const float *factor, const float *shift,
                   int64_t count);
    // Turns the numbers m and `pairs` + m, in place.
    void (*rotate)(float *x, const float *cosines, const float *sines, int64_t pairs);

    // `index` is the first element's in the mask. Given a `dy`, the next two write the gradient.
    void (*dropout)(float *y, const float *x, int64_t count, vf_mask mask, uint32_t index);
    void (*gate)(float *out, const float *x, const float *dy, int64_t rows, int64_t half,
                 vf_mask mask, uint32_t index);
    void (*layer_norm)(float *out, const float *x, const float *dy, int64_t count, float epsilon);
    // Of a block of whole groups, whose two strides are equal.
    void (*group_norm)(float *out, const float *x, const float *dy, vf_block block,
                       vf_group_norm_work work);
    void (*lstm_cell)(vf_lstm_cell_rows rows, int64_t units, vf_mask mask, uint32_t index);

    // Down each column of a block, at most VF_SOFTMAX_COLUMNS wide, whose two strides are equal.
    void (*softmax)(float *y, const float *x, vf_block block);
    // The same, but leaves it to the caller to multiply each column by its factor.
    void (*unscaled_softmax)(float *y, const float *x, float *factors, vf_block block);
    void (*softmax_grad)(float *dx, const float *y, const float *dy, vf_block block);
    // Adds, over the block's rows, weights (that row's number in `point` - centres)^2.
    void (*add_gaps)(float *sums, const float *point, const float *centres, const float *weights,
                     vf_block block);

    // In both, `from` is float32 or bf16, and its strides count its own elements.
    void (*copy_rounded)(float *to, const void *from, vf_type type, vf_block block, float slope);
    void (*copy_narrowed)(vf_bf16 *to, const void *from, vf_type type, vf_block block, float slope);
    // From [rows][width] to [rows / 2][width][2].
    void (*pair_rows)(vf_bf16 *to, const vf_bf16 *from, int64_t rows, int64_t width);
    void (*decode)(float *values, vf_quantized_block block);
    void (*encode)(vf_quantized_block block, const float *values, uint32_t update);
} vf_simd;

extern const vf_simd vf_simd_baseline, vf_simd_avx2, vf_simd_avx512;
