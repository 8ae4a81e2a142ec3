// Gauss-Jordan elimination in place, as in graph/op_invert.c, by one group of threads.

// Exchanges rows k and `pivot` of one column, and eliminates with row k. `factors` is column k as
// it was before.
FUNCTION void eliminate(GLOBAL float *column, bool is_column_k, LOCAL const float *factors,
                        int size, int k, int pivot) {
    float scaled = (is_column_k ? 1 : column[pivot * size]) / factors[pivot];
    column[pivot * size] = column[k * size];
    for (int row = 0; row < size; row++) {
        float rest = is_column_k ? 0 : column[row * size];
        column[row * size] = row == k ? scaled : rest - factors[row == pivot ? k : row] * scaled;
    }
}

// The matrix has `width` rows. A thread takes a column of it, and at the end a row.
KERNEL(invert) {
    LOCAL_ARRAY float factors[VF_GROUP_THREADS];
    LOCAL_ARRAY int pivots[VF_GROUP_THREADS];
    const int size = a.width;
    GLOBAL float *m = OUT1;
    for (int i = THREAD; i < size * size; i += VF_GROUP_THREADS)
        m[i] = IN(0)[i % size * size + i / size];
    GLOBAL_BARRIER();

    float logarithm = 0;
    bool is_negative = false;
    for (int k = 0; k < size; k++) {
        if (THREAD < size)
            factors[THREAD] = m[THREAD * size + k];
        GLOBAL_BARRIER();
        if (THREAD < size) {
            int pivot = k;
            for (int row = k; row < size; row++)
                pivot = fabsf(factors[row]) > fabsf(factors[pivot]) ? row : pivot;
            is_negative ^= (pivot != k) ^ (factors[pivot] < 0);
            logarithm += logf(fabsf(factors[pivot]));
            eliminate(m + THREAD, THREAD == k, factors, size, k, pivot);
            if (THREAD == k)
                pivots[k] = pivot;
        }
        GLOBAL_BARRIER();
    }

    for (int k = size - 1; k >= 0 && THREAD < size; k--) {
        GLOBAL float *row = m + THREAD * size;
        float moved = row[k];
        row[k] = row[pivots[k]];
        row[pivots[k]] = moved;
    }
    if (THREAD == 0)
        OUT0[0] = is_negative ? NAN : logarithm;
}
