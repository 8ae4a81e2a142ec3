// Sums. A group of threads reduces in local memory, and groups leave their parts in the workspace
// for add_parts. The order is fixed and nothing is atomic, so a sum is the same on every run.

// Gives every thread the sum of the values of all threads that are a multiple of `apart` from it.
FUNCTION float group_sum(LOCAL float *sums, float value, int apart) {
    BARRIER();
    sums[THREAD] = value;
    for (int step = VF_GROUP_THREADS / 2; step >= apart; step /= 2) {
        BARRIER();
        if (THREAD < step)
            sums[THREAD] += sums[THREAD + step];
    }
    BARRIER();
    return sums[THREAD % apart];
}

// The same for the largest.
FUNCTION float group_largest(LOCAL float *values, float value, int apart) {
    BARRIER();
    values[THREAD] = value;
    for (int step = VF_GROUP_THREADS / 2; step >= apart; step /= 2) {
        BARRIER();
        if (THREAD < step)
            values[THREAD] = fmaxf(values[THREAD], values[THREAD + step]);
    }
    BARRIER();
    return values[THREAD % apart];
}

FUNCTION float group_dot(LOCAL float *sums, GLOBAL const float *x, GLOBAL const float *y,
                         int count) {
    float sum = 0;
    for (int i = THREAD; i < count; i += VF_GROUP_THREADS)
        sum += x[i] * y[i];
    return group_sum(sums, sum, 1);
}

// The workspace is [parts][count]. `mode`: add to the output, instead of replacing it.
KERNEL(add_parts) {
    ELEMENT(i);
    float sum = 0;
    for (int part = 0; part < a.parts; part++)
        sum += WORKSPACE[part * a.count + i];
    OUT0[i] = a.mode ? OUT0[i] + a.value * sum : a.value * sum;
}

// A group for each part. `mode`: squared.
KERNEL(distance) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    float sum = 0;
    for (vf_index i = GROUP_X * VF_GROUP_THREADS + THREAD; i < a.count;
         i += a.parts * VF_GROUP_THREADS) {
        float gap = difference(a, IN(0), IN(1), i);
        sum += a.mode ? gap * gap : fabsf(gap);
    }
    sum = group_sum(sums, sum, 1);
    if (THREAD == 0)
        WORKSPACE[GROUP_X] = sum;
}

// A group for each part sums its squares, with NaN for whatever is out of bounds. Each of several
// leaves that in the workspace. One alone passes on the hyperparameters, and sets found-inf to
// `value` after a fault.
KERNEL(check_finite) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    float squares = 0;
    for (vf_index i = GROUP_X * VF_GROUP_THREADS + THREAD; i < a.count;
         i += a.parts * VF_GROUP_THREADS) {
        float x = IN(0)[i];
        squares += a.mode & VF_READS_PARTS ? x : fabsf(x) <= a.bound ? x * x : NAN;
    }
    squares = group_sum(sums, squares, 1);
    if (THREAD == 0 && a.parts > 1)
        WORKSPACE[GROUP_X] = squares;
    if (THREAD == 0 && a.parts == 1) {
        for (int i = 0; i < a.width; i++)
            OUT0[i] = IN(1)[i];
        if (OUT0[VF_FOUND_INF_AT] == 0 && isnan(squares))
            OUT0[VF_FOUND_INF_AT] = a.value;
        if (OUT0[VF_FOUND_INF_AT] == 0 && a.mode & VF_ADDS_SQUARES)
            OUT0[VF_SQUARES_AT + a.weight_group] += squares;
    }
}

// Over `count` rows, times input 1, which is of their shape, and input 2, which has a number for
// each. Either may be absent. Groups are channels by parts.
KERNEL(column_sum) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    const int down = VF_GROUP_THREADS / VF_SUM_CHANNELS;
    int channel = GROUP_X * VF_SUM_CHANNELS + THREAD % VF_SUM_CHANNELS;
    float sum = 0;
    if (channel < a.width)
        for (vf_index row = GROUP_Y * down + THREAD / VF_SUM_CHANNELS; row < a.count;
             row += a.parts * down) {
            vf_index at = row * a.width + channel;
            sum += IN(0)[at] * (HAS(1) ? IN(1)[at] : 1) * (HAS(2) ? IN(2)[row] : 1);
        }
    sum = group_sum(sums, sum, VF_SUM_CHANNELS);
    if (THREAD < VF_SUM_CHANNELS && channel < a.width)
        WORKSPACE[(vf_index)GROUP_Y * a.width + channel] = sum;
}

// One group scales the output to length 1. `value`: the least divisor.
KERNEL(normalise) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    float length = sqrtf(group_dot(sums, OUT0, OUT0, a.width));
    for (int i = THREAD; i < a.width; i += VF_GROUP_THREADS)
        OUT0[i] /= length < a.value ? a.value : length;
}

// From here on a group takes one of a weight's `count` rows.

// The row times input 1: a vector, or with `mode` that matrix's own row.
KERNEL(row_products) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    vf_index row = (vf_index)GROUP_X * a.width;
    float product = group_dot(sums, IN(0) + row, IN(1) + (a.mode ? row : 0), a.width);
    if (THREAD == 0)
        OUT0[GROUP_X] = product;
}

// With a weight's gradient as input 2, it gives the gradients of v and g instead of the weight.
KERNEL(weight_norm) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    vf_index row = (vf_index)GROUP_X * a.width;
    GLOBAL const float *v = IN(0) + row;
    float length = sqrtf(group_dot(sums, v, v, a.width)), gain = IN(1)[GROUP_X] / length;
    float dg = group_dot(sums, v, IN(2) + row, HAS(2) ? a.width : 0) / length;
    for (int i = THREAD; i < a.width; i += VF_GROUP_THREADS)
        OUT0[row + i] = gain * (HAS(2) ? IN(2)[row + i] - dg / length * v[i] : v[i]);
    if (HAS(2) && THREAD == 0)
        OUT1[GROUP_X] = dg;
}

// The workspace holds each row times v. With a weight's gradient as input 3, each row times that
// gradient's row follows, and the output is the matrix's gradient.
KERNEL(spectral_norm) {
    LOCAL_ARRAY float sums[VF_GROUP_THREADS];
    vf_index row = (vf_index)GROUP_X * a.width;
    float sigma = group_dot(sums, WORKSPACE, IN(1), (int)a.count), overlap = 0;
    for (int i = THREAD; HAS(3) && i < a.count; i += VF_GROUP_THREADS)
        overlap += WORKSPACE[a.count + i];
    float along = group_sum(sums, overlap, 1) / sigma * IN(1)[GROUP_X];
    for (int i = THREAD; i < a.width; i += VF_GROUP_THREADS)
        OUT0[row + i] = (HAS(3) ? IN(3)[row + i] - along * IN(2)[i] : IN(0)[row + i]) / sigma;
}
