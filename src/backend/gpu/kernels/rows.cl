// Ops that move or combine whole rows. In scatter, the wide side has a row for each
// index, and the narrow side the rows that those name.

KERNEL(arange) {
    CLIP_ELEMENT(i, a.clips.wide, 1);
    OUT0[listed(a.clips.wide, GROUP_Y) + i] = (float)i;
}

// A thread for each element of input 1. The output has `parts` rows. `mode`: each row has an index.
KERNEL(index_copy) {
    ELEMENT(i);
    const float row = a.mode ? IN(2)[i / a.width] : (HAS(2) ? IN(2)[0] : 0) + (float)(i / a.width);
    if (row >= 0 && row < (float)a.parts)
        OUT0[(vf_index)row * a.width + i % a.width] = IN(1)[i];
}

// As vf_linked_row.
FUNCTION int linked_row(bool is_indexed, GLOBAL const float *index, vf_index row, int rows) {
    return !is_indexed ? 0 : index[row] >= 0 && index[row] < (float)rows ? (int)index[row] : -1;
}

// Groups are rows of the output, by clips, by sets of `lanes` channels. Each sums the rows that
// name its own, so no two write one place. It first finds the stretch that those lie in, which is
// short for an alignment's path. `mode`: add to the output, instead of replacing it.
KERNEL(scatter) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    LOCAL_ARRAY int stretch[2];
    const int first = listed(a.clips.wide, GROUP_Y), end = listed(a.clips.wide, GROUP_Y + 1);
    const int named = rows_of(a.clips.narrow, GROUP_Y);
    if (THREAD == 0) {
        stretch[0] = end;
        stretch[1] = first;
    }
    BARRIER();
    int low = end, high = first;
    for (int row = first + THREAD; row < end && GROUP_X < named; row += VF_GROUP_THREADS)
        if (linked_row(HAS(1), IN(1), row, named) == GROUP_X) {
            low = min(low, row);
            high = row + 1;
        }
    if (low < high) {
        atomicMin(&stretch[0], low);
        atomicMax(&stretch[1], high);
    }
    BARRIER();

    const int channel = GROUP_Z * a.lanes + THREAD % a.lanes, down = VF_GROUP_THREADS / a.lanes;
    float sum = 0;
    for (int row = stretch[0] + THREAD / a.lanes; row < stretch[1]; row += down)
        if (channel < a.width && linked_row(HAS(1), IN(1), row, named) == GROUP_X)
            sum += IN(0)[(vf_index)row * a.width + channel];
    sum = group_sum(sums, sum, a.lanes);
    vf_index at = (vf_index)(listed(a.clips.narrow, GROUP_Y) + GROUP_X) * a.width + channel;
    if (THREAD < a.lanes && channel < a.width && GROUP_X < named)
        OUT0[at] = a.mode ? OUT0[at] + sum : sum;
}

// Element i of the group of channels GROUP_X of the clip GROUP_Y.
FUNCTION vf_index in_group(const vf_arguments *a, vf_index i) {
    return (listed(a->clips.wide, GROUP_Y) + i / a->wides) * a->width + GROUP_X * a->wides +
           i % a->wides;
}

// Groups of threads are groups of channels, by clips. `value`: epsilon. With dy as input 1, it
// gives dx. A thread writes only what it alone reads, so the output may be either input.
KERNEL(group_norm) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    const vf_index count = (vf_index)rows_of(a.clips.wide, GROUP_Y) * a.wides;
    const float share = 1 / (float)count;
    float sum = 0;
    for (vf_index i = THREAD; i < count; i += VF_GROUP_THREADS)
        sum += LOAD(0, in_group(&a, i));
    const float mean = group_sum(sums, sum, 1) * share;

    float squares = 0, dy_sum = 0, overlap = 0;
    for (vf_index i = THREAD; i < count; i += VF_GROUP_THREADS) {
        const vf_index at = in_group(&a, i);
        const float centred = LOAD(0, at) - mean, dy = HAS(1) ? IN(1)[at] : 0;
        squares += centred * centred;
        dy_sum += dy;
        overlap += dy * centred;
    }
    const float deviation = sqrtf(group_sum(sums, squares, 1) * share + a.value);
    const float dy_mean = group_sum(sums, dy_sum, 1) * share;
    const float along = group_sum(sums, overlap, 1) * share / deviation;
    for (vf_index i = THREAD; i < count; i += VF_GROUP_THREADS) {
        const vf_index at = in_group(&a, i);
        const float y = (LOAD(0, at) - mean) / deviation;
        STORE_OUT0(at, HAS(1) ? (IN(1)[at] - dy_mean - y * along) / deviation : y);
    }
}

// A group for each row. `value`: the floor.
KERNEL(rms_norm) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    const vf_index row = (vf_index)GROUP_X * a.width;
    float squares = 0;
    for (int i = THREAD; i < a.width; i += VF_GROUP_THREADS)
        squares += IN(0)[row + i] * IN(0)[row + i];
    const float rms = sqrtf(group_sum(sums, squares, 1) / (float)a.width);
    for (int i = THREAD; i < a.width; i += VF_GROUP_THREADS)
        OUT0[row + i] = IN(0)[row + i] / fmaxf(rms, a.value);
}

// A group for each row of `width` scores. Alone, they give the first largest; with targets, the
// cross-entropy; and with dy as input 2, its gradient.
KERNEL(classify) {
    LOCAL_ARRAY float parts[VF_GROUP_THREADS];
    const vf_index row = (vf_index)GROUP_X * a.width;
    const int target = linked_row(HAS(1), IN(1), GROUP_X, a.width);
    float own_max = -INFINITY, sum = 0;
    int own_best = 0;
    for (int i = THREAD; i < a.width; i += VF_GROUP_THREADS) {
        const float x = LOAD(0, row + i);
        own_best = x > own_max ? i : own_best;
        own_max = x > own_max ? x : own_max;
    }
    const float maximum = group_largest(parts, own_max, 1);
    for (int i = THREAD; HAS(1) && i < a.width; i += VF_GROUP_THREADS)
        sum += expf(LOAD(0, row + i) - maximum);
    sum = group_sum(parts, sum, 1);
    const float best =
        0 - group_largest(parts, own_max == maximum ? -(float)own_best : -INFINITY, 1);
    if (THREAD == 0 && !HAS(2))
        OUT0[GROUP_X] = !HAS(1)      ? best
                        : target < 0 ? 0
                                     : logf(sum) + (maximum - LOAD(0, row + target));
    for (int i = THREAD; HAS(2) && i < a.width; i += VF_GROUP_THREADS)
        OUT0[row + i] =
            target < 0 ? 0
                       : IN(2)[GROUP_X] * (expf(LOAD(0, row + i) - maximum) / sum - (i == target));
}
