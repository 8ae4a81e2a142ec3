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

// Groups are tiles of rows, by clips, by tiles of columns.
KERNEL(bmm) {
    LOCAL_ARRAY float left[DEPTH * PITCH(VF_TILE_SIDE)];
    LOCAL_ARRAY float right[DEPTH * PITCH(VF_TILE_SIDE)];
    const factors f = factors_of(&a);
    const int top = GROUP_X * VF_TILE_SIDE, first_column = GROUP_Z * VF_TILE_SIDE;
    const int rows = f.rows - top, columns = a.width - first_column;
    GLOBAL const float *x = IN(0) + f.left, *y = IN(1) + f.right;
    const vf_index x_stride = a.wides, y_stride = a.narrows;

    float sums[SQUARE][SQUARE] = {{0}};
    int k = 0;
    do {
        if (a.mode == VF_LEFT_TRANSPOSED)
            gather_down(left, x + k * x_stride + top, x_stride, f.depth - k, rows);
        else
            gather_across(left, x + top * x_stride + k, x_stride, rows, f.depth - k);
        if (a.mode == VF_RIGHT_TRANSPOSED)
            gather_across(right, y + first_column * y_stride + k, y_stride, columns, f.depth - k);
        else
            gather_down(right, y + k * y_stride + first_column, y_stride, f.depth - k, columns);
        multiply_tile(sums, left, VF_TILE_SIDE, right, VF_TILE_SIDE);
    } while ((k += DEPTH) < f.depth);

    UNROLLED
    for (int i = 0; i < SQUARE; i++) {
        const int row = THREAD / (VF_TILE_SIDE / SQUARE) * SQUARE + i;
        UNROLLED
        for (int j = 0; j < SQUARE; j++) {
            const int column = THREAD % (VF_TILE_SIDE / SQUARE) * SQUARE + j;
            const vf_index at = f.result + (vf_index)(top + row) * a.width + first_column + column;
            if (row < rows && column < columns)
                OUT0[at] = sums[i][j] + (HAS(2) ? IN(2)[at] : 0);
        }
    }
}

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
