// Plain arithmetic on runs of floats, and sums over them.
#include "backend/cpu/simd_isa.h"

float OWN(dot)(const float *a, const float *b, int64_t count) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

void OWN(scale)(float *y, float p, const float *a, int64_t count) {
    VECTORISED
    for (int64_t i = 0; i < count; i++)
        y[i] = p * a[i];
}

void OWN(mix)(float *y, float p, const float *a, float q, const float *b, int64_t count) {
    VECTORISED
    for (int64_t i = 0; i < count; i++)
        y[i] = p * a[i] + q * b[i];
}

void OWN(affine)(float *y, const float *x, const float *factor, const float *shift, int64_t count) {
    VECTORISED
    for (int64_t i = 0; i < (shift ? count : 0); i++)
        y[i] = x[i] * factor[i] + shift[i];
    VECTORISED
    for (int64_t i = 0; i < (shift ? 0 : count); i++)
        y[i] = x[i] * factor[i];
}

void OWN(rotate)(float *x, const float *cosines, const float *sines, int64_t pairs) {
    VECTORISED
    for (int64_t m = 0; m < pairs; m++) {
        float a = x[m], b = x[pairs + m];
        x[m] = a * cosines[m] - b * sines[m];
        x[pairs + m] = b * cosines[m] + a * sines[m];
    }
}

void OWN(magnitude)(float *y, const float *x, int64_t bins, float epsilon) {
    VECTORISED
    for (int64_t i = 0; i < bins; i++)
        y[i] = sqrtf(x[i] * x[i] + x[bins + i] * x[bins + i] + epsilon);
}

void OWN(magnitude_grad)(float *dx, const float *x, const float *dy, int64_t bins, float epsilon) {
    VECTORISED
    for (int64_t i = 0; i < bins; i++) {
        float re = x[i], im = x[bins + i], factor = dy[i] / sqrtf(re * re + im * im + epsilon);
        dx[i] = factor * re;
        dx[bins + i] = factor * im;
    }
}

// Without a second operand, callers pass `a` again and `paired` false: a load costs less than a
// branch.
static inline float difference(float a, float b, bool paired, float slope, float target) {
    float other = b * (b > 0 ? 1 : slope);
    return a * (a > 0 ? 1 : slope) - (paired ? other : target);
}

INLINED float distance_as(const float *a, const float *b, int64_t count, vf_distance_settings d,
                          bool squared) {
    const float *other = b ? b : a;
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++) {
        float gap = difference(a[i], other[i], b, d.slope, d.target);
        sum += squared ? gap * gap : fabsf(gap);
    }
    return sum;
}

float OWN(distance)(const float *a, const float *b, int64_t count, vf_distance_settings d) {
    return d.squared ? distance_as(a, b, count, d, true) : distance_as(a, b, count, d, false);
}

void OWN(distance_grad)(float *da, const float *a, const float *b, int64_t count,
                        vf_distance_settings d) {
    const float *other = b ? b : a;
    bool squared = d.squared;
    VECTORISED
    for (int64_t i = 0; i < count; i++) {
        float gap = difference(a[i], other[i], b, d.slope, d.target);
        float sign = gap == 0 ? 0 : copysignf(1, gap);
        da[i] = (squared ? 2 * gap : sign) * (a[i] > 0 ? d.scale : d.scale * d.slope);
    }
}

bool OWN(all_within)(const float *x, int64_t count, float bound) {
    int within = 1;
#pragma omp simd reduction(& : within)
    for (int64_t i = 0; i < count; i++)
        within &= fabsf(x[i]) <= bound;
    return within;
}

void OWN(layer_norm)(float *out, const float *x, const float *dy, int64_t count, float epsilon) {
    const float *other = dy ? dy : x;
    float mean = 0, variance = 0, dy_mean = 0, along = 0, share = 1 / (float)count;
#pragma omp simd reduction(+ : mean)
    for (int64_t i = 0; i < count; i++)
        mean += x[i];
    mean *= share;
#pragma omp simd reduction(+ : variance, dy_mean, along)
    for (int64_t i = 0; i < count; i++) {
        variance += (x[i] - mean) * (x[i] - mean);
        dy_mean += other[i];
        along += other[i] * (x[i] - mean);
    }
    float inverse = 1 / sqrtf(variance * share + epsilon);
    dy_mean *= share;
    along *= share * inverse * inverse;
    VECTORISED
    for (int64_t i = 0; i < count; i++) {
        float centred = x[i] - mean, slope = other[i] - dy_mean - centred * along;
        out[i] = (dy ? slope : centred) * inverse;
    }
}

void OWN(add_gaps)(float *sums, const float *point, const float *centres, const float *weights,
                   vf_block block) {
    for (int64_t row = 0, at = 0; row < block.rows; row++, at += block.from_stride) {
        float here = point[row];
        VECTORISED
        for (int64_t i = 0; i < block.width; i++)
            sums[i] += weights[at + i] * (here - centres[at + i]) * (here - centres[at + i]);
    }
}
