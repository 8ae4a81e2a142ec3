// The duration predictors of an exported graph. The stochastic one runs its flow in reverse,
// through rational-quadratic splines (Durkan et al., 2019).
#include "models/vits/onnx_layers.h"

enum { BINS = 10, SEPARABLE_KERNEL_SIZE = 3 };

#define BOUND 5.0F
#define MIN_SHARE 0.001F // of a bin, in width and in height
#define MIN_SLOPE 0.001F

static value gelu(const piper_graph *g, value x) {
    value twice_share = OP("Add", OP("Erf", OP("Mul", x, REAL(sqrtf(0.5F)))), REAL(1));
    return OP("Mul", OP("Mul", x, twice_share), REAL(0.5F));
}

// Dilated depthwise-separable convolutions.
static value separable_stack(const piper_graph *g, piper_layer stack, value x, value mask) {
    int channels = g->config->encoder.channels;
    for (int j = 0, dilation = 1; j < VITS_SEPARABLE_LAYERS;
         j++, dilation *= SEPARABLE_KERNEL_SIZE) {
        value y = vf_piper_dilated_conv(g, LAYER("%s.convs_sep.%d", stack.text, j),
                                        OP("Mul", x, mask), dilation, channels);
        y = gelu(g, vf_piper_norm(g, LAYER("%s.norms_1.%d", stack.text, j), y));
        y = vf_piper_conv(g, LAYER("%s.convs_1x1.%d", stack.text, j), y);
        x = OP("Add", x, gelu(g, vf_piper_norm(g, LAYER("%s.norms_2.%d", stack.text, j), y)));
    }
    return x;
}

// The BINS - 1 knots between the bounds, from the bins' logits at channel `first` of o.
static value inner_knots(const piper_graph *g, value o, int first) {
    float scale = 1 / sqrtf((float)g->config->encoder.channels);
    value logits = OP("Mul", vf_piper_channels(g, o, first, BINS), REAL(scale));
    value shares = OP_WITH("Softmax", VF_ONNX_INT_IS("axis", 1), logits);
    shares = OP("Add", OP("Mul", shares, REAL(1 - BINS * MIN_SHARE)), REAL(MIN_SHARE));
    value sums = OP("CumSum", vf_piper_channels(g, shares, 0, BINS - 1), INT(1));
    return OP("Sub", OP("Mul", sums, REAL(2 * BOUND)), REAL(BOUND));
}

// A quantity at the two knots around a bin.
typedef struct {
    value left, right;
} bin_edges;

static bin_edges edges_of(const piper_graph *g, value inner, float first, float last, value bin) {
    value lefts = OP("Pad", inner, VECTOR(0, 1, 0, 0, 0, 0), REAL(first));
    value rights = OP("Pad", inner, VECTOR(0, 0, 0, 0, 1, 0), REAL(last));
    return (bin_edges){OP_WITH("GatherElements", VF_ONNX_INT_IS("axis", 1), lefts, bin),
                       OP_WITH("GatherElements", VF_ONNX_INT_IS("axis", 1), rights, bin)};
}

static value inverse_spline(const piper_graph *g, value output, value o) {
    value inside = OP("Clip", output, REAL(-BOUND), REAL(BOUND));
    value y_knots = inner_knots(g, o, BINS);
    value passed = vf_piper_to_float(g, OP("GreaterOrEqual", inside, y_knots));
    value bin =
        OP_WITH("Cast", VF_ONNX_INT_IS("to", VF_ONNX_INT64), OP("ReduceSum", passed, VECTOR(1)));
    value slopes =
        OP("Add", OP("Softplus", vf_piper_channels(g, o, 2 * BINS, BINS - 1)), REAL(MIN_SLOPE));
    bin_edges x = edges_of(g, inner_knots(g, o, 0), -BOUND, BOUND, bin);
    bin_edges y = edges_of(g, y_knots, -BOUND, BOUND, bin);
    bin_edges d = edges_of(g, slopes, 1, 1, bin);

    // The place θ in the bin solves a·θ² + b·θ = c. This form of the root does not cancel.
    value width = OP("Sub", x.right, x.left), height = OP("Sub", y.right, y.left);
    value slope = OP("Div", height, width), rise = OP("Sub", inside, y.left);
    value bend = OP("Mul", rise, OP("Sub", OP("Add", d.left, d.right), OP("Mul", slope, REAL(2))));
    value a = OP("Add", OP("Mul", height, OP("Sub", slope, d.left)), bend);
    value b = OP("Sub", OP("Mul", height, d.left), bend);
    value c = OP("Mul", slope, rise);
    value discriminant = OP("Add", OP("Mul", b, b), OP("Mul", OP("Mul", a, c), REAL(4)));
    value theta =
        OP("Div", OP("Mul", c, REAL(2)), OP("Add", b, OP("Sqrt", OP("Relu", discriminant))));
    value input = OP("Add", x.left, OP("Mul", theta, width));
    return OP("Where", OP("Equal", inside, output), input, output);
}

static value first_row(const piper_graph *g, const char *member) {
    return OP("Gather", vf_piper_weight(g, LAYER("dp.flows.0"), member), INT(0));
}

// dp.flows.1 would change only the row that is thrown away.
static value stochastic(const piper_graph *g, value x, value mask, value noise_w) {
    value h = vf_piper_condition(g, LAYER("dp.cond"), vf_piper_conv(g, LAYER("dp.pre"), x));
    h = vf_piper_conv(g, LAYER("dp.proj"), separable_stack(g, LAYER("dp.convs"), h, mask));

    // One draw for both rows, which no optimizer of graphs can then merge.
    value rows = OP_WITH("Concat", VF_ONNX_INT_IS("axis", 1), mask, mask);
    value noise = OP("Mul", OP("RandomNormalLike", rows), noise_w);
    value a = vf_piper_channels(g, noise, 0, 1), b = vf_piper_channels(g, noise, 1, 1);
    for (int n = 2 * VITS_SPLINES - 1; n > 1; n -= 2) {
        value o = OP("Add", vf_piper_conv(g, LAYER("dp.flows.%d.pre", n), b), h);
        o = separable_stack(g, LAYER("dp.flows.%d.convs", n), o, mask);
        o = vf_piper_conv(g, LAYER("dp.flows.%d.proj", n), o);
        value changed = inverse_spline(g, a, o);
        a = b;
        b = changed;
    }
    return OP("Mul", OP("Sub", b, first_row(g, "m")), OP("Exp", OP("Neg", first_row(g, "logs"))));
}

static value deterministic(const piper_graph *g, value x, value mask) {
    x = vf_piper_condition(g, LAYER("dp.cond"), x);
    for (int i = 1; i <= VITS_DURATION_LAYERS; i++) {
        x = OP("Relu", vf_piper_conv(g, LAYER("dp.conv_%d", i), OP("Mul", x, mask)));
        x = vf_piper_norm(g, LAYER("dp.norm_%d", i), x);
    }
    return vf_piper_conv(g, LAYER("dp.proj"), x);
}

value vf_piper_log_durations(const piper_graph *g, value x, value mask, value noise_w) {
    bool is_stochastic = g->config->has_stochastic_durations;
    return OP("Mul", is_stochastic ? stochastic(g, x, mask, noise_w) : deterministic(g, x, mask),
              mask);
}
