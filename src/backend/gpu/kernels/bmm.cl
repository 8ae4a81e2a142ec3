// Each clip's own matrix product, and the softmax down its columns. GROUP_Y is the clip.

// One clip's. The left operand is the wide side, with `wides` channels, and the right one the
// narrow side, with `narrows`. The result has `width` columns. `mode`: the form.
typedef struct {
    vf_index left, right, result; // where each begins
    int rows, depth;
} factors;

FUNCTION factors factors_of(const vf_arguments *a) {
    const span left = span_of(&a->clips, a->clips.wide);
    const span right = span_of(&a->clips, a->clips.narrow);
    const bool transposed = a->mode == VF_LEFT_TRANSPOSED;
    factors f = {left.first * a->wides, right.first * a->narrows,
                 (transposed ? (vf_index)GROUP_Y * a->wides : left.first) * a->width,
                 transposed ? a->wides : left.rows, transposed ? left.rows : a->wides};
    return f;
}

FUNCTION void multiply_clip(const tiling t, const vf_arguments *a, const numbers x, const numbers y,
                            const numbers addend, const numbers result, LOCAL float *stages) {
    const factors f = factors_of(a);
    const int top = GROUP_X * t.rows, column = GROUP_Z * t.columns;
    const bool x_runs_down = a->mode == VF_LEFT_TRANSPOSED,
               y_runs_down = a->mode != VF_RIGHT_TRANSPOSED;
    const matrix left = {numbers_from(x, f.left), a->wides, x_runs_down ? f.depth : f.rows,
                         a->wides};
    const matrix right = {numbers_from(y, f.right), a->narrows, y_runs_down ? f.depth : a->width,
                          a->narrows};
    tile_sums sums = {{0}};
    int turn = 0;
    if (x_runs_down)
        multiply_matrices(t, sums, stages, &turn, matrix_from(left, 0, top), true,
                          matrix_from(right, 0, column), true);
    else if (y_runs_down)
        multiply_matrices(t, sums, stages, &turn, matrix_from(left, top, 0), false,
                          matrix_from(right, 0, column), true);
    else
        multiply_matrices(t, sums, stages, &turn, matrix_from(left, top, 0), false,
                          matrix_from(right, column, 0), false);
    collect_sums(t, sums, stages);
    const matrix out = {numbers_from(result, f.result), a->width, f.rows, a->width};
    const matrix more = {numbers_from(addend, f.result), a->width, a->present >> 2 & 1 ? f.rows : 0,
                         a->width};
    store_sums(t, sums, matrix_from(out, top, column), matrix_from(more, top, column));
}

// Groups are tiles of rows, by clips, by tiles of columns.
#define BMM(name, precision)                                                           \
    TILED_KERNEL(name, MEDIUM) {                                                       \
        TILED(MEDIUM, precision);                                                      \
        if (precision == FLOAT32 || HAS_TENSOR_CORES)                                  \
            multiply_clip(t, &a, NUMBERS(0, false, false), NUMBERS(1, false, false),   \
                          NUMBERS(2, false, false), NUMBERS(5, false, false), stages); \
    }

BMM(bmm, FLOAT32)
BMM(bmm_bf16, BF16)
BMM(bmm_tf32, TF32)

// For products that would leave a tile almost empty. A group takes `lanes` elements of the result,
// and its threads share out their sums.
KERNEL(bmm_small) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    const factors f = factors_of(&a);
    const vf_index i = (vf_index)GROUP_X * a.lanes + THREAD % a.lanes;
    const vf_index row = i / a.width, column = i % a.width;
    const bool left_transposed = a.mode == VF_LEFT_TRANSPOSED,
               right_transposed = a.mode == VF_RIGHT_TRANSPOSED;
    GLOBAL const float *x = IN(0) + f.left + (left_transposed ? row : row * a.wides);
    GLOBAL const float *y = IN(1) + f.right + (right_transposed ? column * a.narrows : column);
    const vf_index x_step = left_transposed ? a.wides : 1,
                   y_step = right_transposed ? 1 : a.narrows;
    const int depth = row < f.rows ? f.depth : 0;
    float sum = 0;
    for (int k = THREAD / a.lanes; k < depth; k += VF_GROUP_THREADS / a.lanes)
        sum += x[k * x_step] * y[k * y_step];
    sum = group_sum(sums, sum, a.lanes);
    if (THREAD < a.lanes && row < f.rows)
        OUT0[f.result + i] = sum + (HAS(2) ? IN(2)[f.result + i] : 0);
}

// A group takes `lanes` columns, and each thread some elements of one. It writes only what it alone
// reads, so the output may be an input.
typedef struct {
    vf_index first, end, step;
} column_share;

FUNCTION column_share share_of(const vf_arguments *a) {
    const span clip = span_of(&a->clips, a->clips.wide);
    const int column = GROUP_X * a->lanes + THREAD % a->lanes;
    column_share s = {(clip.first + THREAD / a->lanes) * a->width + column,
                      column < a->width ? (clip.first + clip.rows) * a->width : 0,
                      (vf_index)(VF_GROUP_THREADS / a->lanes) * a->width};
    return s;
}

KERNEL(softmax) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    const column_share s = share_of(&a);
    float maximum = -INFINITY, sum = 0;
    for (vf_index i = s.first; i < s.end; i += s.step)
        maximum = fmaxf(maximum, IN(0)[i]);
    maximum = group_largest(sums, maximum, a.lanes);
    for (vf_index i = s.first; i < s.end; i += s.step)
        sum += expf(IN(0)[i] - maximum);
    sum = group_sum(sums, sum, a.lanes);
    for (vf_index i = s.first; i < s.end; i += s.step)
        OUT0[i] = expf(IN(0)[i] - maximum) / sum;
}

KERNEL(softmax_grad) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    const column_share s = share_of(&a);
    float mean = 0;
    for (vf_index i = s.first; i < s.end; i += s.step)
        mean += IN(0)[i] * IN(1)[i];
    mean = group_sum(sums, mean, a.lanes);
    for (vf_index i = s.first; i < s.end; i += s.step)
        OUT0[i] = IN(0)[i] * (IN(1)[i] - mean);
}
