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

// Adds the workspace's `parts` to the output, or with `mode` writes their sum over it.
KERNEL(add_parts) {
    ELEMENT(i);
    float sum = 0;
    for (int part = 0; part < a.parts; part++)
        sum += WORKSPACE[part * a.count + i];
    OUT0[i] = a.mode ? sum : OUT0[i] + sum;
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
