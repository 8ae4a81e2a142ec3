// A monotonic rational-quadratic spline (Durkan, Bekasov, Murray and Papamakarios, 2019), of its
// own for each row. Outside its bins it is the identity.
#include "graph/rules.h"

enum { X, KNOTS, DY };
enum { BINS = VF_SPLINE_BINS, WIDTHS = 0, HEIGHTS = BINS, SLOPES = 2 * BINS - 1 };

#define BOUND ((double)VF_SPLINE_BOUND)
#define FLOOR ((double)VF_SPLINE_FLOOR)
// How much of the whole range the softmax shares out.
#define SHARED_RANGE (2 * BOUND * (1 - BINS * FLOOR))

static vf_tensor emit(vf_graph *graph, vf_tensor x, vf_tensor knots, vf_spline_settings settings) {
    vf_shape shape = vf_shape_of(graph, x);
    vf_require(graph, VF_OP_SPLINE,
               shape.channels == 1 && vf_same_shape(vf_with_channels(shape, VF_SPLINE_CHANNELS),
                                                    vf_shape_of(graph, knots)),
               "it takes one number and its knots in each row");
    return vf_emit(graph, (vf_node){VF_OP_SPLINE, .in = {x, knots}, .spline = settings},
                   vf_with_channels(shape, settings.inverts ? 1 : 2));
}

vf_tensor vf_spline(vf_graph *graph, vf_tensor x, vf_tensor knots, float scale) {
    return emit(graph, x, knots, (vf_spline_settings){scale});
}

vf_tensor vf_inverse_spline(vf_graph *graph, vf_tensor y, vf_tensor knots, float scale) {
    return emit(graph, vf_detach(graph, y), vf_detach(graph, knots),
                (vf_spline_settings){scale, .inverts = true});
}

// The bins along x or along y.
typedef struct {
    double shares[BINS], edges[BINS + 1];
} axis;

static axis axis_of(const float *logits, double scale) {
    axis a = {.edges = {-BOUND}};
    double largest = -INFINITY, sum = 0;
    for (int i = 0; i < BINS; i++)
        largest = fmax(largest, scale * logits[i]);
    for (int i = 0; i < BINS; i++)
        sum += a.shares[i] = exp(scale * logits[i] - largest);
    for (int i = 0; i < BINS; i++) {
        a.shares[i] /= sum;
        a.edges[i + 1] = a.edges[i] + 2 * BOUND * FLOOR + SHARED_RANGE * a.shares[i];
    }
    return a;
}

static double slope_at_knot(const float *knots, int j) {
    if (j == 0 || j == BINS)
        return 1;
    return FLOOR + fmax(knots[SLOPES + j], 0) + log1p(exp(-fabs((double)knots[SLOPES + j])));
}

// The bin that a number falls in, under the paper's letters where it has any.
typedef struct {
    axis x, y;
    int j;
    double width, height, s, d0, d1, r;
} bin;

static bin bin_of(double value, const float *knots, vf_spline_settings settings) {
    bin b = {axis_of(knots + WIDTHS, settings.scale), axis_of(knots + HEIGHTS, settings.scale)};
    while (b.j < BINS - 1 && (settings.inverts ? b.y : b.x).edges[b.j + 1] <= value)
        b.j++;
    b.width = b.x.edges[b.j + 1] - b.x.edges[b.j];
    b.height = b.y.edges[b.j + 1] - b.y.edges[b.j];
    b.s = b.height / b.width;
    b.d0 = slope_at_knot(knots, b.j);
    b.d1 = slope_at_knot(knots, b.j + 1);
    b.r = b.d0 + b.d1 - 2 * b.s;
    return b;
}

// y rises by height rise / divisor within the bin, and its slope is s^2 steepness / divisor^2.
typedef struct {
    double theta, q, rise, divisor, steepness;
} point;

static point point_in(const bin *b, double x) {
    double t = (x - b->x.edges[b->j]) / b->width, q = t * (1 - t);
    return (point){t, q, b->s * t * t + b->d0 * q, b->s + b->r * q,
                   b->d1 * t * t + 2 * b->s * q + b->d0 * (1 - t) * (1 - t)};
}

static double invert(const bin *b, double y) {
    double eta = y - b->y.edges[b->j];
    double alpha = b->height * (b->s - b->d0) + eta * b->r, beta = b->height * b->d0 - eta * b->r;
    double root = sqrt(fmax(beta * beta + 4 * alpha * b->s * eta, 0));
    return b->x.edges[b->j] + b->width * 2 * b->s * eta / (beta + root);
}

static void spline(const vf_operands *o) {
    for (int64_t row = 0; row < o->in[X].shape.rows; row++) {
        float x = o->in[X].data[row], *out = vf_row_of(o->out[0], row);
        bool is_inside = fabsf(x) <= BOUND;
        bin b = bin_of(x, vf_row_of(o->in[KNOTS], row), o->node->spline);
        if (o->node->spline.inverts) {
            *out = is_inside ? (float)invert(&b, x) : x;
            continue;
        }
        point p = point_in(&b, x);
        out[0] = is_inside ? (float)(b.y.edges[b.j] + b.height * p.rise / p.divisor) : x;
        out[1] = is_inside ? (float)log(b.s * b.s * p.steepness / (p.divisor * p.divisor)) : 0;
    }
}

// From the gradients of a bin's first edge and of its size, through the softmax.
static void axis_grad(const axis *a, int j, double d_edge, double d_size, double scale,
                      float *d_logits) {
    double mean = d_size * a->shares[j];
    for (int i = 0; i < j; i++)
        mean += d_edge * a->shares[i];
    for (int i = 0; i < BINS; i++) {
        double own = i < j ? d_edge : i == j ? d_size : 0;
        d_logits[i] = (float)(scale * SHARED_RANGE * a->shares[i] * (own - mean));
    }
}

static void slope_grad(const float *knots, int j, double d_slope, float *d_knots) {
    if (j > 0 && j < BINS)
        d_knots[SLOPES + j] = (float)(d_slope / (1 + exp(-(double)knots[SLOPES + j])));
}

static void spline_grad(const vf_operands *o) {
    memset(o->out[0].data, 0, (size_t)vf_shape_bytes(o->out[0].shape));
    for (int64_t row = 0; row < o->in[X].shape.rows; row++) {
        const float *knots = vf_row_of(o->in[KNOTS], row), *d_out = vf_row_of(o->in[DY], row);
        float x = o->in[X].data[row], *dx = vf_row_of(o->out[0], row), *d_knots = dx + 1;
        double dy = d_out[0], d_log = d_out[1], scale = o->node->spline.scale;
        *dx = d_out[0];
        if (!(fabsf(x) <= BOUND))
            continue;
        bin b = bin_of(x, knots, o->node->spline);
        point p = point_in(&b, x);
        double t = p.theta, d_rise = dy * b.height / p.divisor, d_steepness = d_log / p.steepness;
        double d_divisor = -(d_rise * p.rise + 2 * d_log) / p.divisor;
        double ds =
            2 * d_log / b.s + d_rise * t * t + d_divisor * (1 - 2 * p.q) + 2 * d_steepness * p.q;
        double dq = d_rise * b.d0 + d_divisor * b.r + 2 * d_steepness * b.s;
        double dt =
            2 * d_rise * b.s * t + 2 * d_steepness * (b.d1 * t - b.d0 * (1 - t)) + dq * (1 - 2 * t);

        *dx = (float)(dt / b.width);
        axis_grad(&b.x, b.j, -dt / b.width, -(ds * b.s + dt * t) / b.width, scale,
                  d_knots + WIDTHS);
        axis_grad(&b.y, b.j, dy, dy * p.rise / p.divisor + ds / b.width, scale, d_knots + HEIGHTS);
        slope_grad(knots, b.j, (d_rise + d_divisor) * p.q + d_steepness * (1 - t) * (1 - t),
                   d_knots);
        slope_grad(knots, b.j + 1, d_divisor * p.q + d_steepness * t * t, d_knots);
    }
}

static void gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_graph *graph = autograd->graph;
    vf_node back = {VF_OP_SPLINE_GRAD, {node->in[X], node->in[KNOTS], dy}, .spline = node->spline};
    vf_tensor both =
        vf_emit(graph, back, vf_with_channels(vf_shape_of(graph, dy), 1 + VF_SPLINE_CHANNELS));
    vf_accumulate_grad(autograd, node->in[X], vf_channels_of(graph, both, 0, 1));
    vf_accumulate_grad(autograd, node->in[KNOTS],
                       vf_channels_of(graph, both, 1, VF_SPLINE_CHANNELS));
}

const vf_op_info vf_spline_op = {spline, .gradient = gradient};
const vf_op_info vf_spline_grad_op = {.reference = spline_grad};
