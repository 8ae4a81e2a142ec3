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

FUNCTION quad combined(quad own, const quad other, bool takes_largest) {
    FOR_QUAD (k)
        own.at[k] = takes_largest ? fmaxf(own.at[k], other.at[k]) : own.at[k] + other.at[k];
    return own;
}

// Gives each thread the sum over those whose numbers differ from its own only in the bits from
// `low` up to `high`. In OpenCL it meets the barriers at least once: where one can be skipped, PoCL
// takes many times as long to compile.
FUNCTION quad summed(LOCAL quad *exchange, quad own, int low, int high, bool takes_largest) {
    int bit = low;
#ifdef HAS_SHUFFLES
    for (; bit < min(high, WARP); bit *= 2) {
        quad other;
        FOR_QUAD (k)
            other.at[k] = shuffled(own.at[k], bit);
        own = combined(own, other, takes_largest);
    }
    if (bit >= high)
        return own;
#endif
    do {
        exchange[THREAD] = own;
        BARRIER();
        const quad other = exchange[(THREAD ^ bit) % VF_GROUP_THREADS];
        GLOBAL_BARRIER();
        own = bit < high ? combined(own, other, takes_largest) : own;
    } while ((bit *= 2) < high);
    return own;
}

// Of the workspace's `parts`, each of `count` numbers.
FUNCTION float sum_of_parts(GLOBAL const float *first, int parts, vf_index count) {
    enum { AT_ONCE = 8 };
    float sum = 0;
    for (int part = 0; part < parts; part += AT_ONCE) {
        float terms[AT_ONCE];
        UNROLLED
        for (int n = 0; n < AT_ONCE; n++)
            terms[n] = part + n < parts ? first[(part + n) * count] : 0;
        UNROLLED
        for (int n = 0; n < AT_ONCE; n++)
            sum += terms[n];
    }
    return sum;
}

// Adds the parts to the output, or with `mode` writes their sum over it.
KERNEL(add_parts) {
    ELEMENT(i);
    OUT0[i] = (a.mode ? 0 : OUT0[i]) + sum_of_parts(WORKSPACE + i, a.parts, a.count);
}

// The epilogue of a convolution that has left its sums in parts.
KERNEL(finish) {
    ELEMENT(i);
    float y = sum_of_parts(WORKSPACE + i, a.parts, a.count) + (HAS(2) ? IN(2)[i % a.width] : 0);
    if (HAS(3) && !(LOAD(3, i) > 0))
        y *= a.gate_slope;
    STORE_OUT0(i, HAS(4) ? y + LOAD(4, i) : y);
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
