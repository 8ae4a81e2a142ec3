#include "backend/cpu/simd_isa.h"

#include <math.h>
#include <string.h>

INLINED void copy_leaky_as(float *to, const float *from, vf_block block, float slope,
                           int64_t width) {
    for (int64_t row = 0; row < block.rows; row++) {
        float *y = to + row * block.to_stride;
        const float *x = from + row * block.from_stride;
        VECTORISED
        for (int64_t i = 0; i < width; i++)
            y[i] = x[i] * (x[i] > 0 ? 1 : slope);
    }
}

// The runs of a grouped convolution are so short that setting up a loop would cost more than they
// do.
static void copy_leaky(float *to, const float *from, vf_block block, float slope) {
    if (block.to_stride == block.width && block.from_stride == block.width)
        block = (vf_block){.rows = 1, .width = block.rows * block.width};
    switch (block.width) {
    case 1:
        copy_leaky_as(to, from, block, slope, 1);
        break;
    case 2:
        copy_leaky_as(to, from, block, slope, 2);
        break;
    case 4:
        copy_leaky_as(to, from, block, slope, 4);
        break;
    case 8:
        copy_leaky_as(to, from, block, slope, 8);
        break;
    case 16:
        copy_leaky_as(to, from, block, slope, 16);
        break;
    default:
        copy_leaky_as(to, from, block, slope, block.width);
    }
}

static void accumulate(float *to, const float *from, vf_block block) {
    for (int64_t row = 0; row < block.rows; row++) {
        float *y = to + row * block.to_stride;
        const float *x = from + row * block.from_stride;
        VECTORISED
        for (int64_t i = 0; i < block.width; i++)
            y[i] += x[i];
    }
}

enum { SIDE = 8 };
typedef float octet __attribute__((vector_size(SIDE * sizeof(float))));

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
typedef int octet_indices __attribute__((vector_size(SIDE * sizeof(int))));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (octet_indices){__VA_ARGS__})
#endif

// Swaps ever larger blocks across the diagonal: single floats, then pairs, then halves.
static void transpose_square(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    octet a[SIDE], b[SIDE];
    for (int i = 0; i < SIDE; i++)
        memcpy(&a[i], from + i * from_stride, sizeof(octet));
    for (int i = 0; i < SIDE; i += 2) {
        b[i] = SHUFFLE(a[i], a[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        b[i + 1] = SHUFFLE(a[i], a[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (int i = 0; i < SIDE; i += 2) {
        int source = i / 4 * 4 + i / 2 % 2;
        a[i] = SHUFFLE(b[source], b[source + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        a[i + 1] = SHUFFLE(b[source], b[source + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
    for (int i = 0; i < SIDE / 2; i++) {
        b[i] = SHUFFLE(a[i], a[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        b[i + 4] = SHUFFLE(a[i], a[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
    for (int i = 0; i < SIDE; i++)
        memcpy(to + i * to_stride, &b[i], sizeof(octet));
}

static void transpose(float *to, const float *from, vf_block block) {
    int64_t rows = block.rows / SIDE * SIDE, width = block.width / SIDE * SIDE;
    for (int64_t row = 0; row < rows; row += SIDE)
        for (int64_t i = 0; i < width; i += SIDE)
            transpose_square(to + i * block.to_stride + row, block.to_stride,
                             from + row * block.from_stride + i, block.from_stride);
    for (int64_t row = 0; row < block.rows; row++)
        for (int64_t i = row < rows ? width : 0; i < block.width; i++)
            to[i * block.to_stride + row] = from[row * block.from_stride + i];
}

INLINED void finish_as(float *to, const float *from, vf_block block, vf_epilogue e, bool biased,
                       bool gated, bool added) {
    for (int64_t row = 0; row < block.rows; row++) {
        int64_t at = row * block.to_stride;
        const float *sums = from + row * block.from_stride;
        VECTORISED
        for (int64_t i = 0; i < block.width; i++) {
            float y = biased ? sums[i] + e.bias[i] : sums[i];
            if (gated)
                y *= e.gate[at + i] > 0 ? 1 : e.gate_slope;
            to[at + i] = added ? y + e.addend[at + i] : y;
        }
    }
}

static void finish(float *to, const float *from, vf_block block, vf_epilogue e) {
    if (e.bias && !e.gate && e.addend)
        finish_as(to, from, block, e, true, false, true);
    else if (e.bias && !e.gate)
        finish_as(to, from, block, e, true, false, false);
    else if (!e.bias && e.gate && e.addend)
        finish_as(to, from, block, e, false, true, true);
    else if (!e.bias && e.gate)
        finish_as(to, from, block, e, false, true, false);
    else
        finish_as(to, from, block, e, e.bias, e.gate, e.addend);
}

static float dot(const float *a, const float *b, int64_t count) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void scale(float *y, float p, const float *a, int64_t count) {
    VECTORISED
    for (int64_t i = 0; i < count; i++)
        y[i] = p * a[i];
}

static void mix(float *y, float p, const float *a, float q, const float *b, int64_t count) {
    VECTORISED
    for (int64_t i = 0; i < count; i++)
        y[i] = p * a[i] + q * b[i];
}

// e^x = power (1 + rest), with x = n ln 2 + r and a Taylor series in r.
typedef struct {
    float power, rest;
} exponential;

INLINED exponential exponential_of(float x) {
    const float rounder = 0x1.8p23F; // adding it leaves n in the lowest bits
    x = x < -87 ? -87 : x > 89 ? 89 : x;
    union {
        float value;
        uint32_t bits;
    } power = {x * 1.44269504F + rounder};
    float n = power.value - rounder, r = x - n * 0.693359375F + n * 2.12194440e-4F;
    float series = 1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040));
    power.bits = (power.bits + 127) << 23;
    return (exponential){power.value,
                         r + r * r * (0.5F + r * (1.0F / 6 + r * (1.0F / 24 + r * series)))};
}

INLINED float exp_of(float x) {
    exponential e = exponential_of(x);
    return e.power * (1 + e.rest);
}

INLINED float sigmoid_of(float x) {
    return 1 / (1 + exp_of(-x));
}

INLINED float tanh_of(float x) {
    exponential e = exponential_of(fabsf(x) > 20 ? 40 : 2 * fabsf(x));
    float less_one = e.power * e.rest + (e.power - 1); // exact to rounding near 0
    return copysignf(less_one / (less_one + 2), x);
}

INLINED float gelu_argument(float x) {
    return x * ((float)VF_GELU_LINEAR + (float)VF_GELU_CUBIC * x * x);
}

INLINED float gelu_slope(float x) {
    float lesser = sigmoid_of(-fabsf(gelu_argument(x))); // the side on which 1 - y does not cancel
    float steepness = (float)VF_GELU_LINEAR + 3 * (float)VF_GELU_CUBIC * x * x;
    return (x < 0 ? lesser : 1 - lesser) + lesser * (1 - lesser) * x * steepness;
}

// For a normal x > 0: x = m 2^n with m near 1, and ln m = 2 atanh((m - 1) / (m + 1)).
static inline float log_of(float x) {
    union {
        float value;
        uint32_t bits;
    } m = {x};
    int32_t n = (int32_t)(m.bits - 0x3F3504F3U) >> 23;
    m.bits -= (uint32_t)n << 23;
    float s = (m.value - 1) / (m.value + 1), z = s * s;
    float series = 2 * s * (1 + z * (1.0F / 3 + z * (1.0F / 5 + z * (1.0F / 7 + z * (1.0F / 9)))));
    return x < INFINITY ? (float)n * 0.693147181F + series : x;
}

// NOLINTBEGIN(bugprone-branch-clone): the check does not look inside OpenMP loops
static void map(float *y, const float *x, int64_t count, vf_map_settings f) {
    switch (f.function) {
    case VF_SCALE:
        scale(y, f.value, x, count);
        break;
    case VF_LEAKY:
        copy_leaky(y, x, (vf_block){.rows = 1, .width = count}, f.value);
        break;
    case VF_TANH:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            y[i] = tanh_of(x[i]);
        break;
    case VF_LOG_ABOVE:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            y[i] = log_of(x[i] < f.value ? f.value : x[i]);
        break;
    case VF_EXP: // NOLINT(bugprone-branch-clone): the check cannot see into an OpenMP loop
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            y[i] = exp_of(x[i]);
        break;
    case VF_SIGMOID:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            y[i] = sigmoid_of(x[i]);
        break;
    case VF_SOFTPLUS:
        for (int64_t i = 0; i < count; i++)
            y[i] = (x[i] < 0 ? 0 : x[i]) + log1pf(exp_of(-fabsf(x[i])));
        break;
    case VF_SOFTSIGN:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            y[i] = x[i] / (1 + fabsf(x[i]));
        break;
    case VF_SINE:
        for (int64_t i = 0; i < count; i++)
            y[i] = sinf(x[i]);
        break;
    case VF_GELU:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            y[i] = x[i] * sigmoid_of(gelu_argument(x[i]));
        break;
    }
}

static void map_grad(float *dx, const float *x, const float *dy, int64_t count, vf_map_settings f) {
    switch (f.function) {
    case VF_SCALE:
        scale(dx, f.value, dy, count);
        break;
    case VF_LEAKY:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            dx[i] = dy[i] * (x[i] > 0 ? 1 : f.value);
        break;
    case VF_TANH:
        VECTORISED
        for (int64_t i = 0; i < count; i++) {
            float y = tanh_of(x[i]);
            dx[i] = dy[i] * (1 - y * y);
        }
        break;
    case VF_LOG_ABOVE:
        VECTORISED
        for (int64_t i = 0; i < count; i++) {
            float quotient = dy[i] / x[i];
            dx[i] = x[i] < f.value ? 0 : quotient;
        }
        break;
    case VF_EXP:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            dx[i] = dy[i] * exp_of(x[i]);
        break;
    case VF_SIGMOID:
        VECTORISED
        for (int64_t i = 0; i < count; i++) {
            float y = sigmoid_of(-fabsf(x[i]));
            dx[i] = dy[i] * y * (1 - y);
        }
        break;
    case VF_SOFTPLUS:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            dx[i] = dy[i] * sigmoid_of(x[i]);
        break;
    case VF_SOFTSIGN:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            dx[i] = dy[i] / ((1 + fabsf(x[i])) * (1 + fabsf(x[i])));
        break;
    case VF_SINE:
        for (int64_t i = 0; i < count; i++)
            dx[i] = dy[i] * cosf(x[i]);
        break;
    case VF_GELU:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            dx[i] = dy[i] * gelu_slope(x[i]);
        break;
    }
}
// NOLINTEND(bugprone-branch-clone)

static void magnitude(float *y, const float *x, int64_t bins, float epsilon) {
    VECTORISED
    for (int64_t i = 0; i < bins; i++)
        y[i] = sqrtf(x[i] * x[i] + x[bins + i] * x[bins + i] + epsilon);
}

static void magnitude_grad(float *dx, const float *x, const float *dy, int64_t bins,
                           float epsilon) {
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
    return vf_leaky_of(a, slope) - (paired ? vf_leaky_of(b, slope) : target);
}

static float distance(const float *a, const float *b, int64_t count, vf_distance_settings d) {
    const float *other = b ? b : a;
    bool squared = d.squared;
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++) {
        float gap = difference(a[i], other[i], b, d.slope, d.target);
        sum += squared ? gap * gap : fabsf(gap);
    }
    return sum;
}

static void distance_grad(float *da, const float *a, const float *b, int64_t count,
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

INLINED void adamw_as(float *updated, const float *weight, float *mean, float *variance,
                      const float *gradient, int64_t count, const vf_adam_settings *settings,
                      const float *rates, bool commits) {
    float beta1 = (float)settings->beta1, rest1 = (float)(1 - settings->beta1);
    float beta2 = (float)settings->beta2, rest2 = (float)(1 - settings->beta2);
    float epsilon = (float)settings->epsilon, decay = rates[VF_RATE_DECAY + settings->group];
    float step = rates[VF_RATE_STEP], correction = rates[VF_RATE_VARIANCE];
    float clamp = settings->clamp > 0 ? settings->clamp : INFINITY;
    float clipping = vf_clipping_of(settings, rates), coupled_decay = settings->coupled_decay;
    VECTORISED
    for (int64_t i = 0; i < count; i++) {
        float g = fabsf(gradient[i]) > clamp ? copysignf(clamp, gradient[i]) : gradient[i];
        g = g * clipping + coupled_decay * weight[i];
        float m = beta1 * mean[i] + rest1 * g, v = beta2 * variance[i] + rest2 * g * g;
        updated[i] = weight[i] * decay - step * m / (sqrtf(v * correction) + epsilon);
        if (commits) {
            mean[i] = m;
            variance[i] = v;
        }
    }
}

static void adamw(float *updated, const float *weight, float *mean, float *variance,
                  const float *gradient, int64_t count, const vf_adam_settings *settings,
                  const float *rates, bool commits) {
    if (commits)
        adamw_as(updated, weight, mean, variance, gradient, count, settings, rates, true);
    else
        adamw_as(updated, weight, mean, variance, gradient, count, settings, rates, false);
}

static void follow(float *y, const float *x, int64_t count, vf_follow_settings f) {
    VECTORISED
    for (int64_t i = 0; i < (f.peaks ? count : 0); i++)
        y[i] = x[i] > y[i] ? x[i] : y[i];
    VECTORISED
    for (int64_t i = 0; i < (f.peaks ? 0 : count); i++)
        y[i] += f.share * (x[i] - y[i]);
}

static float largest(const float *x, int64_t count) {
    float most = -INFINITY;
#pragma omp simd reduction(max : most)
    for (int64_t i = 0; i < count; i++)
        most = x[i] > most ? x[i] : most;
    return most;
}

static float sum_of_exps(const float *x, int64_t count, float less) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += exp_of(x[i] - less);
    return sum;
}

static bool all_within(const float *x, int64_t count, float bound) {
    int within = 1;
#pragma omp simd reduction(& : within)
    for (int64_t i = 0; i < count; i++)
        within &= fabsf(x[i]) <= bound;
    return within;
}

static void affine(float *y, const float *x, const float *factor, const float *shift,
                   int64_t count) {
    VECTORISED
    for (int64_t i = 0; i < (shift ? count : 0); i++)
        y[i] = x[i] * factor[i] + shift[i];
    VECTORISED
    for (int64_t i = 0; i < (shift ? 0 : count); i++)
        y[i] = x[i] * factor[i];
}

static void dropout(float *y, const float *x, int64_t count, vf_mask mask, uint32_t index) {
    VECTORISED
    for (int64_t i = 0; i < count; i++)
        y[i] = x[i] * vf_mask_at(mask, index + (uint32_t)i);
}

INLINED void gate_row(float *out, const float *x, const float *dy, int half, vf_mask mask,
                      uint32_t index, bool backward) {
    VECTORISED
    for (int i = 0; i < half; i++) {
        float keep_a = vf_mask_at(mask, index + (uint32_t)i);
        float keep_b = vf_mask_at(mask, index + (uint32_t)(half + i));
        float value = tanh_of(keep_a * x[i]), opening = sigmoid_of(keep_b * x[half + i]);
        if (backward) {
            out[i] = dy[i] * opening * keep_a * (1 - value * value);
            out[half + i] = dy[i] * opening * keep_b * value * (1 - opening);
        } else {
            out[i] = value * opening;
        }
    }
}

static void gate(float *out, const float *x, const float *dy, int64_t rows, int64_t half,
                 vf_mask mask, uint32_t index) {
    for (int64_t at = 0; at < rows * half; at += half, index += (uint32_t)(2 * half))
        if (dy)
            gate_row(out + 2 * at, x + 2 * at, dy + at, (int)half, mask, index, true);
        else
            gate_row(out + at, x + 2 * at, NULL, (int)half, mask, index, false);
}

static void standardise(float *out, const float *x, const float *dy, int64_t count, float epsilon) {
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

INLINED void cell_as(vf_cell_rows r, int units, vf_mask mask, uint32_t index, bool backward) {
    const int64_t forget = units, candidate = 2 * forget, output = 3 * forget;
    VECTORISED
    for (int u = 0; u < units; u++) {
        float i = sigmoid_of(r.gates[u]), f = sigmoid_of(r.gates[forget + u]);
        float g = tanh_of(r.gates[candidate + u]), opening = sigmoid_of(r.gates[output + u]);
        float last = r.last[units + u], c = f * last + i * g, value = tanh_of(c);
        float keep = vf_mask_at(mask, index + (uint32_t)u);
        if (backward) {
            float dh = keep * r.dy[u], dc = r.dy[units + u] + dh * opening * (1 - value * value);
            r.out[u] = dc * g * i * (1 - i);
            r.out[forget + u] = dc * last * f * (1 - f);
            r.out[candidate + u] = dc * i * (1 - g * g);
            r.out[output + u] = dh * value * opening * (1 - opening);
            r.dlast[u] = 0;
            r.dlast[units + u] = dc * f;
        } else {
            r.out[u] = keep * opening * value;
            r.out[units + u] = c;
        }
    }
}

static void cell(vf_cell_rows rows, int64_t units, vf_mask mask, uint32_t index) {
    if (rows.dy)
        cell_as(rows, (int)units, mask, index, true);
    else
        cell_as(rows, (int)units, mask, index, false);
}

enum { COLUMNS = VF_SOFTMAX_COLUMNS };

static void softmax_of_run(float *y, const float *x, int64_t count) {
    float most = largest(x, count), sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += y[i] = exp_of(x[i] - most);
    scale(y, 1 / sum, y, count);
}

INLINED void softmax_as(float *y, const float *x, vf_block block, int64_t width) {
    float most[COLUMNS], sums[COLUMNS] = {0};
    int64_t stride = block.to_stride, end = block.rows * stride;
    memcpy(most, x, (size_t)width * sizeof *x);
    for (int64_t at = 0; at < end; at += stride) {
        VECTORISED
        for (int64_t i = 0; i < width; i++)
            most[i] = x[at + i] > most[i] ? x[at + i] : most[i];
    }
    for (int64_t at = 0; at < end; at += stride) {
        VECTORISED
        for (int64_t i = 0; i < width; i++)
            sums[i] += y[at + i] = exp_of(x[at + i] - most[i]);
    }
    for (int64_t i = 0; i < width; i++)
        sums[i] = 1 / sums[i];
    for (int64_t at = 0; at < end; at += stride)
        affine(y + at, y + at, sums, NULL, width);
}

static void softmax(float *y, const float *x, vf_block block) {
    if (block.to_stride == 1)
        softmax_of_run(y, x, block.rows);
    else if (block.width == COLUMNS)
        softmax_as(y, x, block, COLUMNS);
    else
        softmax_as(y, x, block, block.width);
}

static void softmax_grad_of_run(float *dx, const float *y, const float *dy, int64_t count) {
    float mean = dot(y, dy, count);
    VECTORISED
    for (int64_t i = 0; i < count; i++)
        dx[i] = y[i] * (dy[i] - mean);
}

INLINED void softmax_grad_as(float *dx, const float *y, const float *dy, vf_block block,
                             int64_t width) {
    float means[COLUMNS] = {0};
    int64_t stride = block.to_stride, end = block.rows * stride;
    for (int64_t at = 0; at < end; at += stride)
        affine(means, dy + at, y + at, means, width);
    for (int64_t at = 0; at < end; at += stride) {
        VECTORISED
        for (int64_t i = 0; i < width; i++)
            dx[at + i] = y[at + i] * (dy[at + i] - means[i]);
    }
}

static void softmax_grad(float *dx, const float *y, const float *dy, vf_block block) {
    if (block.to_stride == 1)
        softmax_grad_of_run(dx, y, dy, block.rows);
    else if (block.width == COLUMNS)
        softmax_grad_as(dx, y, dy, block, COLUMNS);
    else
        softmax_grad_as(dx, y, dy, block, block.width);
}

static void add_gaps(float *sums, const float *point, const float *centres, const float *weights,
                     vf_block block) {
    for (int64_t row = 0, at = 0; row < block.rows; row++, at += block.from_stride) {
        float here = point[row];
        VECTORISED
        for (int64_t i = 0; i < block.width; i++)
            sums[i] += weights[at + i] * (here - centres[at + i]) * (here - centres[at + i]);
    }
}

#define TABLE_AS(isa) const vf_simd vf_simd_##isa = {#isa, FUNCTIONS}
#define TABLE(isa) TABLE_AS(isa)
#define FUNCTIONS                                                                                  \
    copy_leaky, accumulate, transpose, finish, FOR_ISA(vf_mix_runs), FOR_ISA(vf_add_product),      \
        FOR_ISA(vf_add_dots), dot, scale, mix, map, map_grad, magnitude, magnitude_grad, distance, \
        distance_grad, adamw, follow, largest, sum_of_exps, all_within, affine, dropout, gate,     \
        standardise, cell, softmax, softmax_grad, add_gaps, FOR_ISA(vf_copy_rounded),              \
        FOR_ISA(vf_narrow), FOR_ISA(vf_narrow_in_pairs), FOR_ISA(vf_decode), FOR_ISA(vf_encode)

TABLE(VF_ISA);
