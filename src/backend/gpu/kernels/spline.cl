// The spline of graph/op_spline.c, with a thread for each row. `value` scales the logits, and
// `mode` inverts. With dy as input 2, it gives the gradients.

#define SPLINE_BINS 10
#define SPLINE_CHANNELS (3 * SPLINE_BINS - 1)
#define SPLINE_SLOPES (2 * SPLINE_BINS - 1)
#define SPLINE_BOUND 5.0f
#define SPLINE_FLOOR 1e-3f
#define SPLINE_RANGE (2 * SPLINE_BOUND * (1 - SPLINE_BINS * SPLINE_FLOOR))

// The bins along x or along y. Their shares are computed anew, so that no thread needs an array.
typedef struct {
    GLOBAL const float *logits;
    float scale, largest, sum;
} spline_axis;

FUNCTION float bin_share(spline_axis s, int i) {
    return expf(s.scale * s.logits[i] - s.largest) / s.sum;
}

FUNCTION spline_axis spline_axis_of(GLOBAL const float *logits, float scale) {
    spline_axis s = {logits, scale, -INFINITY, 1};
    float sum = 0;
    for (int i = 0; i < SPLINE_BINS; i++)
        s.largest = fmaxf(s.largest, scale * logits[i]);
    for (int i = 0; i < SPLINE_BINS; i++)
        sum += bin_share(s, i);
    s.sum = sum;
    return s;
}

FUNCTION float bin_size(spline_axis s, int i) {
    return 2 * SPLINE_BOUND * SPLINE_FLOOR + SPLINE_RANGE * bin_share(s, i);
}

FUNCTION float knot_slope(GLOBAL const float *knots, int j) {
    if (j == 0 || j == SPLINE_BINS)
        return 1;
    const float x = knots[SPLINE_SLOPES + j];
    return SPLINE_FLOOR + fmaxf(x, 0.0f) + log1pf(expf(-fabsf(x)));
}

FUNCTION void spline_axis_grad(spline_axis s, int j, float d_edge, float d_size,
                               GLOBAL float *d_logits) {
    float mean = d_size * bin_share(s, j);
    for (int i = 0; i < j; i++)
        mean += d_edge * bin_share(s, i);
    for (int i = 0; i < SPLINE_BINS; i++) {
        const float own = i < j ? d_edge : i == j ? d_size : 0;
        d_logits[i] = s.scale * SPLINE_RANGE * bin_share(s, i) * (own - mean);
    }
}

KERNEL(spline) {
    ELEMENT(row);
    const int channels = HAS(2) ? 1 + SPLINE_CHANNELS : a.mode ? 1 : 2;
    const float x = IN(0)[row];
    GLOBAL const float *knots = IN(1) + row * SPLINE_CHANNELS;
    GLOBAL float *out = OUT0 + row * channels;
    out[0] = HAS(2) ? IN(2)[2 * row] : x;
    for (int i = 1; i < channels; i++)
        out[i] = 0;
    if (!(fabsf(x) <= SPLINE_BOUND))
        return;

    const spline_axis xs = spline_axis_of(knots, a.value);
    const spline_axis ys = spline_axis_of(knots + SPLINE_BINS, a.value);
    float left = -SPLINE_BOUND, bottom = -SPLINE_BOUND;
    float width = bin_size(xs, 0), height = bin_size(ys, 0);
    int j = 0;
    while (j < SPLINE_BINS - 1 && (a.mode ? bottom + height : left + width) <= x) {
        left += width;
        bottom += height;
        width = bin_size(xs, ++j);
        height = bin_size(ys, j);
    }
    const float s = height / width, d0 = knot_slope(knots, j), d1 = knot_slope(knots, j + 1);
    const float r = d0 + d1 - 2 * s;
    if (a.mode) {
        const float eta = x - bottom;
        const float alpha = height * (s - d0) + eta * r, beta = height * d0 - eta * r;
        const float root = sqrtf(fmaxf(beta * beta + 4 * alpha * s * eta, 0.0f));
        out[0] = left + width * 2 * s * eta / (beta + root);
        return;
    }

    const float t = (x - left) / width, q = t * (1 - t);
    const float rise = s * t * t + d0 * q, divisor = s + r * q;
    const float steepness = d1 * t * t + 2 * s * q + d0 * (1 - t) * (1 - t);
    if (!HAS(2)) {
        out[0] = bottom + height * rise / divisor;
        out[1] = logf(s * s * steepness / (divisor * divisor));
        return;
    }

    const float dy = IN(2)[2 * row], d_log = IN(2)[2 * row + 1];
    const float d_rise = dy * height / divisor, d_steepness = d_log / steepness;
    const float d_divisor = -(d_rise * rise + 2 * d_log) / divisor;
    const float ds = 2 * d_log / s + d_rise * t * t + d_divisor * (1 - 2 * q) + 2 * d_steepness * q;
    const float dq = d_rise * d0 + d_divisor * r + 2 * d_steepness * s;
    const float dt =
        2 * d_rise * s * t + 2 * d_steepness * (d1 * t - d0 * (1 - t)) + dq * (1 - 2 * t);
    out[0] = dt / width;
    spline_axis_grad(xs, j, -dt / width, -(ds * s + dt * t) / width, out + 1);
    spline_axis_grad(ys, j, dy, dy * rise / divisor + ds / width, out + 1 + SPLINE_BINS);
    if (j > 0)
        out[1 + SPLINE_SLOPES + j] = sigmoid(knots[SPLINE_SLOPES + j]) *
                                     ((d_rise + d_divisor) * q + d_steepness * (1 - t) * (1 - t));
    if (j + 1 < SPLINE_BINS)
        out[2 + SPLINE_SLOPES + j] =
            sigmoid(knots[SPLINE_SLOPES + j + 1]) * (d_divisor * q + d_steepness * t * t);
}
