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

INLINED void softmax_as(float *y, const float *x, vf_block block, int64_t width) {
    float maximum[COLUMNS], sums[COLUMNS] = {0};
    int64_t stride = block.to_stride, end = block.rows * stride;
    memcpy(maximum, x, (size_t)width * sizeof *x);
    for (int64_t at = 0; at < end; at += stride) {
        VECTORISED
        for (int64_t i = 0; i < width; i++)
            maximum[i] = x[at + i] > maximum[i] ? x[at + i] : maximum[i];
    }
    for (int64_t at = 0; at < end; at += stride) {
        VECTORISED
        for (int64_t i = 0; i < width; i++)
            sums[i] += y[at + i] = exp_of(x[at + i] - maximum[i]);
    }
    for (int64_t i = 0; i < width; i++)
        sums[i] = 1 / sums[i];
    for (int64_t at = 0; at < end; at += stride) {
        VECTORISED
        for (int64_t i = 0; i < width; i++)
            y[at + i] *= sums[i];
    }
}

void OWN(softmax)(float *y, const float *x, vf_block block) {
    if (block.to_stride == 1)
        softmax_of_run(y, x, block.rows);
    else if (block.width == COLUMNS)
        softmax_as(y, x, block, COLUMNS);
    else
        softmax_as(y, x, block, block.width);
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
