// Activations, dropout and gates, with their gradients.
#include "backend/cpu/simd_functions.h"
#include "base/logarithm.h"

// NOLINTBEGIN(bugprone-branch-clone): the check does not look inside OpenMP loops
void OWN(unary)(float *y, const float *x, int64_t count, vf_unary_settings f) {
    switch (f.function) {
    case VF_SCALE:
        OWN(scale)(y, f.value, x, count);
        break;
    case VF_LEAKY:
        OWN(copy_leaky)(y, x, (vf_block){.rows = 1, .width = count}, f.value);
        break;
    case VF_TANH:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            y[i] = tanh_of(x[i]);
        break;
    case VF_LOG_CLAMPED:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            y[i] = vf_log_of(x[i] < f.value ? f.value : x[i]);
        break;
    case VF_EXP:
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
    case VF_EXACT_GELU:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            y[i] = x[i] * normal_cdf(x[i]);
        break;
    case VF_SILU:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            y[i] = x[i] / (1 + exp_of(-x[i]));
        break;
    }
}

void OWN(unary_grad)(float *dx, const float *x, const float *dy, int64_t count,
                     vf_unary_settings f) {
    switch (f.function) {
    case VF_SCALE:
        OWN(scale)(dx, f.value, dy, count);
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
    case VF_LOG_CLAMPED:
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
    case VF_EXACT_GELU:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            dx[i] = dy[i] * (normal_cdf(x[i]) + x[i] * normal_density(x[i]));
        break;
    case VF_SILU:
        VECTORISED
        for (int64_t i = 0; i < count; i++)
            dx[i] = dy[i] * sigmoid_of(x[i]) * (1 + x[i] * sigmoid_of(-x[i]));
        break;
    }
}
// NOLINTEND(bugprone-branch-clone)

void OWN(dropout)(float *y, const float *x, int64_t count, vf_mask mask, uint32_t index) {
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

void OWN(gate)(float *out, const float *x, const float *dy, int64_t rows, int64_t half,
               vf_mask mask, uint32_t index) {
    for (int64_t at = 0; at < rows * half; at += half, index += (uint32_t)(2 * half))
        if (dy)
            gate_row(out + 2 * at, x + 2 * at, dy + at, (int)half, mask, index, true);
        else
            gate_row(out + at, x + 2 * at, NULL, (int)half, mask, index, false);
}

INLINED void lstm_cell_as(vf_lstm_cell_rows r, int units, vf_mask mask, uint32_t index,
                          bool backward) {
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

void OWN(lstm_cell)(vf_lstm_cell_rows rows, int64_t units, vf_mask mask, uint32_t index) {
    if (rows.dy)
        lstm_cell_as(rows, (int)units, mask, index, true);
    else
        lstm_cell_as(rows, (int)units, mask, index, false);
}
