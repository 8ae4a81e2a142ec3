// A thread for each element of the output.

KERNEL(fill) {
    ELEMENT(i);
    OUT0[i] = a.value;
}

KERNEL(add) {
    ELEMENT(i);
    OUT0[i] = (IN(0)[i] + IN(1)[i]) * a.value;
}

KERNEL(map) {
    ELEMENT(i);
    float x = IN(0)[i];
    OUT0[i] = a.mode == VF_MAP_SCALE   ? a.value * x
              : a.mode == VF_MAP_LEAKY ? leaky(x, a.value)
              : a.mode == VF_MAP_TANH  ? tanhf(x)
                                       : logf(x < a.value ? a.value : x);
}

KERNEL(map_grad) {
    ELEMENT(i);
    float x = IN(0)[i], dy = IN(1)[i];
    if (a.mode == VF_MAP_TANH) {
        float y = tanhf(x);
        OUT0[i] = dy * (1 - y * y);
    } else if (a.mode == VF_MAP_SCALE || a.mode == VF_MAP_LEAKY) {
        OUT0[i] = a.mode == VF_MAP_LEAKY && x > 0 ? dy : dy * a.value;
    } else {
        OUT0[i] = x < a.value ? 0 : dy / x;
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

// `value`: epsilon. The rates are the decay, the step and the variance's correction.
KERNEL(adamw) {
    ELEMENT(i);
    float g = IN(3)[i];
    float mean = a.beta1 * IN(1)[i] + a.rest1 * g, variance = a.beta2 * IN(2)[i] + a.rest2 * g * g;
    OUT0[i] = IN(0)[i] * IN(4)[0] - IN(4)[1] * mean / (sqrtf(variance * IN(4)[2]) + a.value);
    OUT1[i] = mean;
    OUT2[i] = variance;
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
KERNEL(frames) {
    ELEMENT(i);
    vf_index row = i / a.taps;
    int at = (int)(row % a.narrow_rows) * a.stride + (int)(i % a.taps) - a.padding;
    at = at < 0 ? -at : at < a.wide_rows ? at : 2 * (a.wide_rows - 1) - at;
    OUT0[i] = IN(0)[row / a.narrow_rows * a.wide_rows + at];
}

// The sum over the frames that cover position `at` of the mirrored signal.
FUNCTION float covering(const vf_arguments a, GLOBAL const float *frames, int at) {
    at += a.padding;
    float sum = 0;
    int t = at < a.taps ? 0 : (at - a.taps) / a.stride + 1;
    for (; t < a.narrow_rows && t * a.stride <= at; t++)
        sum += frames[(vf_index)t * a.taps + at - t * a.stride];
    return sum;
}

// Each sample gathers from itself and its two mirror images, so no two threads write one place.
KERNEL(frames_grad) {
    ELEMENT(i);
    GLOBAL const float *frames = IN(0) + i / a.wide_rows * a.narrow_rows * a.taps;
    int at = (int)(i % a.wide_rows), last = a.wide_rows - 1;
    OUT0[i] = covering(a, frames, at) + (at > 0 ? covering(a, frames, -at) : 0) +
              (at < last ? covering(a, frames, 2 * last - at) : 0);
}

// The epilogue of a vendor's convolution, whose sums are input 0.
KERNEL(finish) {
    ELEMENT(i);
    OUT0[i] = epilogue(a, IN(0)[i], IN(2), IN(3), IN(4), i, (int)(i % a.width));
}
