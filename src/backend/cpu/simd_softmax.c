// The softmax of a run, or down the columns of a block, and its gradient.
#include "backend/cpu/simd_functions.h"

enum { COLUMNS = VF_SOFTMAX_COLUMNS };

float OWN(largest)(const float *x, int64_t count) {
    float maximum = -INFINITY;
#pragma omp simd reduction(max : maximum)
    for (int64_t i = 0; i < count; i++)
        maximum = x[i] > maximum ? x[i] : maximum;
    return maximum;
}

float OWN(sum_of_exps)(const float *x, int64_t count, float less) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += exp_of(x[i] - less);
    return sum;
}

static void softmax_of_run(float *y, const float *x, int64_t count) {
    float maximum = OWN(largest)(x, count), sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += y[i] = exp_of(x[i] - maximum);
    OWN(scale)(y, 1 / sum, y, count);
}

// Some rows at a time, since the columns' running totals may be kept in memory.
INLINED void raise_maxima(float *maxima, const float *x, int64_t stride, int64_t width, int rows) {
    VECTORISED
    for (int64_t i = 0; i < width; i++) {
        float largest = x[i];
        UNROLLED
        for (int row = 1; row < rows; row++)
            largest = x[row * stride + i] > largest ? x[row * stride + i] : largest;
        maxima[i] = largest > maxima[i] ? largest : maxima[i];
    }
}

INLINED void add_exps(float *sums, float *y, const float *x, const float *maxima, int64_t stride,
                      int64_t width, int rows) {
    VECTORISED
    for (int64_t i = 0; i < width; i++) {
        float sum = 0, maximum = maxima[i];
        UNROLLED
        for (int row = 0; row < rows; row++)
            sum += y[row * stride + i] = exp_of_negative(x[row * stride + i] - maximum);
        sums[i] += sum;
    }
}

INLINED void exponentiate_as(float *y, const float *x, float *factors, vf_block block,
                             int64_t width) {
    enum { ROWS = 4 };
    float maxima[COLUMNS], sums[COLUMNS] = {0};
    int64_t stride = block.to_stride, end = block.rows * stride,
            whole = block.rows / ROWS * ROWS * stride;
    memcpy(maxima, x, (size_t)width * sizeof *x);
    for (int64_t at = 0; at < whole; at += ROWS * stride)
        raise_maxima(maxima, x + at, stride, width, ROWS);
    for (int64_t at = whole; at < end; at += stride)
        raise_maxima(maxima, x + at, stride, width, 1);
    for (int64_t at = 0; at < whole; at += ROWS * stride)
        add_exps(sums, y + at, x + at, maxima, stride, width, ROWS);
    for (int64_t at = whole; at < end; at += stride)
        add_exps(sums, y + at, x + at, maxima, stride, width, 1);
    for (int64_t i = 0; i < width; i++)
        factors[i] = 1 / sums[i];
}

void OWN(unscaled_softmax)(float *y, const float *x, float *factors, vf_block block) {
    if (block.width == COLUMNS && block.to_stride == COLUMNS)
        exponentiate_as(y, x, factors, (vf_block){block.rows, .to_stride = COLUMNS}, COLUMNS);
    else
        exponentiate_as(y, x, factors, block, block.width);
}

INLINED void scale_columns(float *y, const float *factors, vf_block block, int64_t width) {
    for (int64_t at = 0; at < block.rows * block.to_stride; at += block.to_stride) {
        VECTORISED
        for (int64_t i = 0; i < width; i++)
            y[at + i] *= factors[i];
    }
}

void OWN(softmax)(float *y, const float *x, vf_block block) {
    if (block.to_stride == 1) {
        softmax_of_run(y, x, block.rows);
        return;
    }
    float factors[COLUMNS];
    OWN(unscaled_softmax)(y, x, factors, block);
    if (block.width == COLUMNS)
        scale_columns(y, factors, block, COLUMNS);
    else
        scale_columns(y, factors, block, block.width);
}

static void softmax_grad_of_run(float *dx, const float *y, const float *dy, int64_t count) {
    float mean = OWN(dot)(y, dy, count);
    VECTORISED
    for (int64_t i = 0; i < count; i++)
        dx[i] = y[i] * (dy[i] - mean);
}

INLINED void softmax_grad_as(float *dx, const float *y, const float *dy, vf_block block,
                             int64_t width) {
    float means[COLUMNS] = {0};
    int64_t stride = block.to_stride, end = block.rows * stride;
    for (int64_t at = 0; at < end; at += stride) {
        VECTORISED
        for (int64_t i = 0; i < width; i++)
            means[i] += dy[at + i] * y[at + i];
    }
    for (int64_t at = 0; at < end; at += stride) {
        VECTORISED
        for (int64_t i = 0; i < width; i++)
            dx[at + i] = y[at + i] * (dy[at + i] - means[i]);
    }
}

void OWN(softmax_grad)(float *dx, const float *y, const float *dy, vf_block block) {
    if (block.to_stride == 1)
        softmax_grad_of_run(dx, y, dy, block.rows);
    else if (block.width == COLUMNS)
        softmax_grad_as(dx, y, dy, block, COLUMNS);
    else
        softmax_grad_as(dx, y, dy, block, block.width);
}
