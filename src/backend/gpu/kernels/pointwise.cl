// A thread for each element of the output.

// An angle over pi, less whole turns, with 1 / pi in two parts. CUDA's own sine keeps an array in
// local memory for huge angles.
FUNCTION float half_turns(float x) {
    const float high = 0x1.45f306p-2f, low = 0x1.b9391p-27f;
    return fmaf(x, high, -2 * rintf(x * (high / 2))) + x * low;
}

// As VF_GELU_LINEAR and VF_GELU_CUBIC.
#define GELU_LINEAR 1.59576912f
#define GELU_CUBIC 0.0713548163f

FUNCTION float gelu_argument(float x) {
    return x * (GELU_LINEAR + GELU_CUBIC * x * x);
}

FUNCTION float normal_cdf(float x) {
    return erfcf(-0.707106781f * x) / 2;
}

FUNCTION float unary_value(int function, float value, float x) {
    switch (function) {
    case VF_UNARY_SCALE:
        return value * x;
    case VF_UNARY_LEAKY:
        return leaky(x, value);
    case VF_UNARY_TANH:
        return tanhf(x);
    case VF_UNARY_EXP:
        return expf(x);
    case VF_UNARY_SIGMOID:
        return sigmoid(x);
    case VF_UNARY_SOFTPLUS:
        return (x < 0 ? 0 : x) + log1pf(expf(-fabsf(x)));
    case VF_UNARY_SOFTSIGN:
        return x / (1 + fabsf(x));
    case VF_UNARY_SINE:
        return sinpif(half_turns(x));
    case VF_UNARY_GELU:
        return x * sigmoid(gelu_argument(x));
    case VF_UNARY_EXACT_GELU:
        return x * normal_cdf(x);
    case VF_UNARY_SILU:
        return x * sigmoid(x);
    default:
        return logf(x < value ? value : x);
    }
}

FUNCTION float unary_gradient(int function, float value, float x, float dy) {
    switch (function) {
    case VF_UNARY_SCALE:
        return dy * value;
    case VF_UNARY_LEAKY:
        return x > 0 ? dy : dy * value;
    case VF_UNARY_TANH: {
        const float y = tanhf(x);
        return dy * (1 - y * y);
    }
    case VF_UNARY_EXP:
        return dy * expf(x);
    case VF_UNARY_SIGMOID: {
        const float y = sigmoid(-fabsf(x)); // the side on which 1 - y does not cancel
        return dy * y * (1 - y);
    }
    case VF_UNARY_SOFTPLUS:
        return dy * sigmoid(x);
    case VF_UNARY_SOFTSIGN:
        return dy / ((1 + fabsf(x)) * (1 + fabsf(x)));
    case VF_UNARY_SINE:
        return dy * cospif(half_turns(x));
    case VF_UNARY_GELU: {
        const float y = sigmoid(-fabsf(gelu_argument(x)));
        return dy *
               ((x < 0 ? y : 1 - y) + y * (1 - y) * x * (GELU_LINEAR + 3 * GELU_CUBIC * x * x));
    }
    case VF_UNARY_EXACT_GELU:
        return dy * (normal_cdf(x) + 0.398942280f * x * expf(-x * x / 2));
    case VF_UNARY_SILU:
        return dy * sigmoid(x) * (1 + x * sigmoid(-x));
    default:
        return x < value ? 0 : dy / x;
    }
}

// `mode`: the function.
KERNEL(unary) {
    ELEMENT(i);
    OUT0[i] = unary_value(a.mode, a.value, IN(0)[i]);
}

// `count` and `width` are the magnitudes'.
KERNEL(magnitude) {
    ELEMENT(i);
    vf_index at = i + i / a.width * a.width;
    float re = IN(0)[at], im = IN(0)[at + a.width];
    OUT0[i] = sqrtf(re * re + im * im + a.value);
}

KERNEL(magnitude_grad) {
    ELEMENT(i);
    vf_index at = i + i / a.width * a.width;
    float re = IN(0)[at], im = IN(0)[at + a.width];
    float factor = IN(1)[i] / sqrtf(re * re + im * im + a.value);
    OUT0[at] = factor * re;
    OUT0[at + a.width] = factor * im;
}

// The signal is the wide side and the frames the narrow one, with a tap for each sample of a frame.
KERNEL(unfold) {
    CLIP_ELEMENT(i, a.clips.narrow, a.kernel_size);
    int at = (int)(i / a.kernel_size) * a.stride + (int)(i % a.kernel_size) - a.padding;
    int last = rows_of(a.clips.wide, GROUP_Y) - 1;
    at = at < 0 ? -at : at <= last ? at : 2 * last - at;
    OUT0[(vf_index)listed(a.clips.narrow, GROUP_Y) * a.kernel_size + i] =
        IN(0)[listed(a.clips.wide, GROUP_Y) + at];
}

// The sum over those of `count` frames that cover position `at` of the mirrored signal.
FUNCTION float covering(const vf_arguments a, GLOBAL const float *frames, int count, int at) {
    at += a.padding;
    float sum = 0;
    int t = at < a.kernel_size ? 0 : (at - a.kernel_size) / a.stride + 1;
    for (; t < count && t * a.stride <= at; t++)
        sum += frames[(vf_index)t * a.kernel_size + at - t * a.stride];
    return sum;
}

// Each sample gathers from itself and its two mirror images, so no two threads write one place.
KERNEL(unfold_grad) {
    CLIP_ELEMENT(i, a.clips.wide, 1);
    GLOBAL const float *frames = IN(0) + (vf_index)listed(a.clips.narrow, GROUP_Y) * a.kernel_size;
    int at = (int)i, last = rows_of(a.clips.wide, GROUP_Y) - 1;
    int count = rows_of(a.clips.narrow, GROUP_Y);
    OUT0[listed(a.clips.wide, GROUP_Y) + i] =
        covering(a, frames, count, at) + (at > 0 ? covering(a, frames, count, -at) : 0) +
        (at < last ? covering(a, frames, count, 2 * last - at) : 0);
}

// A head has `wides` channels, and `parts` pairs to turn. The thread of a pair's first number
// writes both, so the output may be the input.
KERNEL(rotary) {
    CLIP_ELEMENT(i, a.clips.wide, a.width);
    const vf_index at = (vf_index)listed(a.clips.wide, GROUP_Y) * a.width + i;
    const int channel = (int)(i % a.wides);
    if (channel >= 2 * a.parts) {
        OUT0[at] = IN(0)[at];
    } else if (channel < a.parts) {
        const float angle = half_turns((float)(i / a.width) * IN(1)[channel]);
        const float first = IN(0)[at], second = IN(0)[at + a.parts];
        OUT0[at] = first * cospif(angle) - second * sinpif(angle);
        OUT0[at + a.parts] = second * cospif(angle) + first * sinpif(angle);
    }
}

// The signal is the wide side, with `wides` channels, and the frames of `stride` rows the narrow
// one.
KERNEL(variable_conv) {
    CLIP_ELEMENT(i, a.clips.wide, a.width);
    const int row = (int)(i / a.width), out = (int)(i % a.width);
    const int rows = rows_of(a.clips.wide, GROUP_Y), in_step = a.width * a.kernel_size;
    const vf_index first = listed(a.clips.wide, GROUP_Y);
    const vf_index frame = listed(a.clips.narrow, GROUP_Y) + row / a.stride;
    GLOBAL const float *taps = IN(1) + frame * a.wides * in_step + out * a.kernel_size;
    float sum = IN(2)[frame * a.width + out];
    for (int tap = 0; tap < a.kernel_size; tap++) {
        const int source = row + tap - a.kernel_size / 2;
        for (int in = 0; source >= 0 && source < rows && in < a.wides; in++)
            sum += taps[in * in_step + tap] * IN(0)[(first + source) * a.wides + in];
    }
    OUT0[first * a.width + i] = sum;
}

// Rounds to bf16 after a leaky ReLU, whatever the two types are.
KERNEL(cast) {
    ELEMENT(i);
    STORE_OUT0(i, rounded(leaky(LOAD(0, i), a.slope)));
}
