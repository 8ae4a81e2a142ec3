// A thread for each element of the output.

KERNEL(fill) {
    ELEMENT(i);
    OUT0[i] = a.value;
}

KERNEL(add) {
    ELEMENT(i);
    OUT0[i] = (IN(0)[i] + IN(1)[i]) * a.value;
}

// `mode` has a bit for each input that is one row for all.
KERNEL(affine) {
    ELEMENT(i);
    vf_index channel = i % a.width;
    float shift = HAS(2) ? IN(2)[a.mode & 1 << 2 ? channel : i] : 0;
    OUT0[i] = IN(0)[i] * IN(1)[a.mode & 1 << 1 ? channel : i] + shift;
}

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

// `mode`: the function.
KERNEL(unary) {
    ELEMENT(i);
    float x = IN(0)[i];
    OUT0[i] = a.mode == VF_UNARY_SCALE        ? a.value * x
              : a.mode == VF_UNARY_LEAKY      ? leaky(x, a.value)
              : a.mode == VF_UNARY_TANH       ? tanhf(x)
              : a.mode == VF_UNARY_EXP        ? expf(x)
              : a.mode == VF_UNARY_SIGMOID    ? sigmoid(x)
              : a.mode == VF_UNARY_SOFTPLUS   ? (x < 0 ? 0 : x) + log1pf(expf(-fabsf(x)))
              : a.mode == VF_UNARY_SOFTSIGN   ? x / (1 + fabsf(x))
              : a.mode == VF_UNARY_SINE       ? sinpif(half_turns(x))
              : a.mode == VF_UNARY_GELU       ? x * sigmoid(gelu_argument(x))
              : a.mode == VF_UNARY_EXACT_GELU ? x * normal_cdf(x)
                                              : logf(x < a.value ? a.value : x);
}

KERNEL(unary_grad) {
    ELEMENT(i);
    float x = IN(0)[i], dy = IN(1)[i];
    if (a.mode == VF_UNARY_TANH) {
        float y = tanhf(x);
        OUT0[i] = dy * (1 - y * y);
    } else if (a.mode == VF_UNARY_EXP) {
        OUT0[i] = dy * expf(x);
    } else if (a.mode == VF_UNARY_SIGMOID) {
        float y = sigmoid(-fabsf(x)); // the side on which 1 - y does not cancel
        OUT0[i] = dy * y * (1 - y);
    } else if (a.mode == VF_UNARY_SOFTPLUS) {
        OUT0[i] = dy * sigmoid(x);
    } else if (a.mode == VF_UNARY_SOFTSIGN) {
        OUT0[i] = dy / ((1 + fabsf(x)) * (1 + fabsf(x)));
    } else if (a.mode == VF_UNARY_SINE) {
        OUT0[i] = dy * cospif(half_turns(x));
    } else if (a.mode == VF_UNARY_GELU) {
        float y = sigmoid(-fabsf(gelu_argument(x)));
        OUT0[i] =
            dy * ((x < 0 ? y : 1 - y) + y * (1 - y) * x * (GELU_LINEAR + 3 * GELU_CUBIC * x * x));
    } else if (a.mode == VF_UNARY_EXACT_GELU) {
        OUT0[i] = dy * (normal_cdf(x) + 0.398942280f * x * expf(-x * x / 2));
    } else if (a.mode == VF_UNARY_SCALE || a.mode == VF_UNARY_LEAKY) {
        OUT0[i] = a.mode == VF_UNARY_LEAKY && x > 0 ? dy : dy * a.value;
    } else {
        OUT0[i] = x < a.value ? 0 : dy / x;
    }
}

KERNEL(dropout) {
    CLIP_ELEMENT(i, a.clips.wide, a.width);
    vf_index at = (vf_index)a.clips.wide[GROUP_Y] * a.width + i;
    OUT0[at] = IN(0)[at] * mask_at(&a, (unsigned)i);
}

// `width` is that of one half. With dy as input 1, it gives dx.
KERNEL(gate) {
    CLIP_ELEMENT(i, a.clips.wide, a.width);
    vf_index first = (vf_index)a.clips.wide[GROUP_Y] * a.width;
    vf_index left = i + i / a.width * a.width, right = left + a.width;
    GLOBAL const float *x = IN(0) + 2 * first;
    float keep_left = mask_at(&a, (unsigned)left), keep_right = mask_at(&a, (unsigned)right);
    float value = tanhf(keep_left * x[left]), opening = sigmoid(keep_right * x[right]);
    if (HAS(1)) {
        float dy = IN(1)[first + i];
        OUT0[2 * first + left] = dy * keep_left * (1 - value * value) * opening;
        OUT0[2 * first + right] = dy * keep_right * value * opening * (1 - opening);
    } else {
        OUT0[first + i] = value * opening;
    }
}

// Equal operands are tested for, since a fused multiply-add would leave a rounding error of them.
FUNCTION float difference(const vf_arguments a, GLOBAL const float *x, GLOBAL const float *y,
                          vf_index i) {
    if (!HAS(1))
        return leaky(x[i], a.slope) - a.target;
    return x[i] == y[i] ? x[i] - y[i] : leaky(x[i], a.slope) - leaky(y[i], a.slope);
}

// `mode`: squared.
KERNEL(distance_grad) {
    ELEMENT(i);
    float gap = difference(a, IN(0), IN(1), i);
    float outer = a.mode ? 2 * gap : gap > 0 ? 1.0f : gap < 0 ? -1.0f : gap;
    OUT0[i] = outer * (IN(0)[i] > 0 ? 1 : a.slope) * a.value * IN(2)[0];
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
    OUT0[(vf_index)a.clips.narrow[GROUP_Y] * a.kernel_size + i] = IN(0)[a.clips.wide[GROUP_Y] + at];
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
    GLOBAL const float *frames = IN(0) + (vf_index)a.clips.narrow[GROUP_Y] * a.kernel_size;
    int at = (int)i, last = rows_of(a.clips.wide, GROUP_Y) - 1;
    int count = rows_of(a.clips.narrow, GROUP_Y);
    OUT0[a.clips.wide[GROUP_Y] + i] = covering(a, frames, count, at) +
                                      (at > 0 ? covering(a, frames, count, -at) : 0) +
                                      (at < last ? covering(a, frames, count, 2 * last - at) : 0);
}

// Rounds to bf16 after a leaky ReLU, whatever the two types are.
KERNEL(cast) {
    ELEMENT(i);
    STORE_OUT0(i, rounded(leaky(LOAD(0, i), a.slope)));
}

// The epilogue of a staged convolution, whose sums are input 0.
KERNEL(finish) {
    ELEMENT(i);
    float y = IN(0)[i] + (HAS(2) ? IN(2)[i % a.width] : 0);
    if (HAS(3) && !(LOAD(3, i) > 0))
        y *= a.gate_slope;
    STORE_OUT0(i, HAS(4) ? y + LOAD(4, i) : y);
}
