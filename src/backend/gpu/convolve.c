// Convolutions and linear layers on our own kernels, those of kernels/conv.cl.
#include "backend/gpu/convolve.h"

#include "backend/gpu/tiles.h"

enum {
    BUSY_GROUPS = 64,   // that a card runs at once, or near enough
    SPLIT_GROUPS = 256, // that a weight's gradient is divided among
    PART_ROWS = 256,    // the fewest that are worth a group of their own
};

enum { NO_KERNEL = -1 };

typedef struct {
    int rows, columns;
    double speed; // beside the largest tile's, which fetches least for each product
    bool is_aligned;
    int forward, transposed, gradient; // the float32 kernels
} tile;

#define TILE(size) VF_##size##_ROWS, VF_##size##_COLUMNS
#define SIGNAL_KERNELS(name) VF_KERNEL_conv_##name, VF_KERNEL_conv_transpose_##name
#define KERNELS(name) SIGNAL_KERNELS(name), VF_KERNEL_conv_wgrad_##name

static const tile tiles[] = {
    {TILE(LARGE), 1, true, KERNELS(large)},
    {TILE(MEDIUM), 0.85, true, KERNELS(medium)},
    {TILE(NARROW), 0.7, true, KERNELS(narrow)},
    {TILE(SMALL), 0.5, true, SIGNAL_KERNELS(small), NO_KERNEL},
    {TILE(MEDIUM), 0.85, false, KERNELS(unaligned)},
    {TILE(SMALL), 0.5, false, SIGNAL_KERNELS(small_unaligned), NO_KERNEL},
};

// A launch's result as matrices of one size: one for each group of channels, in each phase.
typedef struct {
    vf_op op;
    int64_t rows, terms;
    int columns, groups, phases;
    bool is_aligned;
} product;

typedef struct {
    vf_kernel_id kernel; // in float32
    int64_t down, across;
} grid;

vf_sides vf_convolution_sides(const vf_call *call) {
    bool as_one = vf_is_pointwise(call->node->conv.geometry);
    if (call->node->op == VF_OP_CONV_WGRAD)
        return (vf_sides){0, 1, as_one};
    return call->node->op == VF_OP_CONV ? (vf_sides){VF_CONV_X, VF_FIRST_OUTPUT, as_one}
                                        : (vf_sides){VF_FIRST_OUTPUT, VF_CONV_X, as_one};
}

// The rows of a CONV_TRANSPOSE are left to list_phase_rows.
static product product_of(const vf_call *call) {
    vf_geometry g = call->node->conv.geometry;
    vf_sides sides = vf_convolution_sides(call);
    vf_shape narrow = vf_shape_at(call, sides.narrow);
    int wides = vf_shape_at(call, sides.wide).channels / g.groups,
        narrows = narrow.channels / g.groups;
    product p = {
        call->node->op, narrow.rows, g.kernel_size * vf_round_up(wides, VF_QUAD),   narrows,
        g.groups,       1,           wides % VF_QUAD == 0 && narrows % VF_QUAD == 0};
    if (p.op == VF_OP_CONV_WGRAD) {
        p.rows = p.terms;
        p.terms = narrow.rows;
    } else if (p.op == VF_OP_CONV_TRANSPOSE) {
        p.terms = vf_ceil_div(g.kernel_size, g.stride) * vf_round_up(narrows, VF_QUAD);
        p.columns = wides;
        p.phases = g.stride;
    }
    return p;
}

// The tile that wastes least, on the edges of the result and on a card left partly idle. A gradient
// fills the card by splitting its sum, so its tile does not depend on the clips.
static grid grid_for(product p) {
    grid best = {0};
    double least = INFINITY;
    for (const tile *t = tiles; t < tiles + VF_COUNT(tiles); t++) {
        int kernel = p.op == VF_OP_CONV             ? t->forward
                     : p.op == VF_OP_CONV_TRANSPOSE ? t->transposed
                                                    : t->gradient;
        int64_t down = vf_ceil_div(p.rows, t->rows),
                across = p.groups * vf_ceil_div(p.columns, t->columns);
        int64_t groups =
            vf_max(down * across * p.phases, p.op == VF_OP_CONV_WGRAD ? 1 : BUSY_GROUPS);
        // The small tile's stages are deep, and a short sum leaves most of its warps idle.
        double depth = t->rows == VF_SMALL_ROWS
                           ? (double)vf_round_up(p.terms, VF_SMALL_DEPTH) / (double)p.terms
                           : 1;
        double time = (double)(groups * t->rows * t->columns) * depth / t->speed;
        if (t->is_aligned == p.is_aligned && kernel != NO_KERNEL && time < least) {
            best = (grid){(vf_kernel_id)kernel, down, across};
            least = time;
        }
    }
    return best;
}

static int64_t parts_of(product gradient) {
    grid g = grid_for(gradient);
    return vf_max(1, vf_min(SPLIT_GROUPS / (g.down * g.across), gradient.terms / PART_ROWS));
}

// Every phase of a clip gets as many rows as its first. Returns those of all clips.
static int list_phase_rows(vf_clips *clips, vf_geometry g) {
    for (int clip = 0; clip < clips->count; clip++) {
        int positions = (clips->wide[clip + 1] - clips->wide[clip]) / g.lanes;
        clips->phase[clip + 1] =
            clips->phase[clip] + (int)vf_ceil_div(positions, g.stride) * g.lanes;
    }
    return clips->phase[clips->count];
}

static bool convolve_clips(vf_device *device, const vf_call *call, vf_launch *launch,
                           vf_error *error) {
    vf_geometry g = call->node->conv.geometry;
    vf_sides sides = vf_convolution_sides(call);
    vf_arguments *a = &launch->arguments;
    a->wides = vf_shape_at(call, sides.wide).channels / g.groups;
    a->narrows = vf_shape_at(call, sides.narrow).channels / g.groups;
    a->kernel_size = g.kernel_size;
    a->stride = g.stride;
    a->dilation = g.dilation;
    a->padding = g.padding;
    a->groups = g.groups;
    a->lanes = g.lanes;
    a->slope = call->node->conv.slope;
    a->gate_slope = call->node->conv.gate_slope;

    product p = product_of(call);
    if (p.op == VF_OP_CONV_TRANSPOSE)
        p.rows = list_phase_rows(&a->clips, g);
    vf_precision precision = vf_gpu_precision(device, call->node);
    if (precision == VF_PRECISION_TF32 && !p.is_aligned) // too rare to have kernels of its own
        precision = VF_PRECISION_FLOAT32;
    grid tiled = grid_for(p);
    a->parts = p.op == VF_OP_CONV_WGRAD ? (int)parts_of(p) : 1;
    return vf_launch_groups(device, launch, vf_kernel_in(tiled.kernel, precision), tiled.down,
                            tiled.across, (int64_t)p.phases * a->parts, error) &&
           (a->parts == 1 ||
            vf_launch_elements(device, launch, VF_KERNEL_add_parts, a->count, error));
}

bool vf_gpu_convolve(vf_device *device, const vf_call *call, vf_error *error) {
    int all = call->in[0].shape.clips;
    if (vf_has_countable_elements(call))
        return vf_for_clips(device, call, vf_convolution_sides(call), convolve_clips, error);
    vf_call first = vf_call_slice(call, 0, all / 2),
            second = vf_call_slice(call, all / 2, all - all / 2);
    return vf_require_countable_clips(call, error) && vf_gpu_convolve(device, &first, error) &&
           vf_gpu_convolve(device, &second, error);
}

int64_t vf_gpu_convolution_floats(const vf_call *call) {
    int64_t parts = call->node->op == VF_OP_CONV_WGRAD ? parts_of(product_of(call)) : 1;
    return parts > 1 ? parts * vf_elements(call->out[0].shape) : 0;
}
