// A GEMM with a small M: a linear layer on a few rows, as each frame of a recurrence has. The
// weight is read once, where it lies. An item is a range of the output's channels, or a part of
// that range's inputs.
//
// Unless the rows are very few, they are transposed into panels, so that a vector holds a channel
// of many rows and each number of the weight is loaded once for all of them.
#include "backend/cpu/conv_operands.h"

// A range is whole patches of either product. Longer runs of a CONV_TRANSPOSE's weight stream
// better.
enum { CONV_COLUMNS = 96, CONV_TRANSPOSE_STEP = 64, MAX_COLUMNS = 1024, SLAB_FLOATS = 32768 };
enum { PANEL = VF_PANEL_COLUMNS, MIN_PANEL_ROWS = 5 };
// So many of the weight's rows stay in the second cache from one panel to the next.
enum { BLOCK_RUNS = 48 };

typedef struct {
    const vf_cpu_call *call;
    bool forward;
    int64_t rows, ins, outs;
    int64_t columns;       // of a range
    int64_t ranges, parts; // if there are several parts, each item has a thread's room
    int64_t panels;        // may be 0
    const float *x;        // after its leaky ReLU; in panels, if there are any
} layer;

// Part of the weight, which links some inputs to some of an item's columns.
typedef struct {
    const float *data;
    int64_t stride, in, ins, column, columns;
} block;

static layer layer_of(const vf_cpu_call *call) {
    vf_array x = call->operands.in[VF_CONV_X];
    layer l = {call,
               call->operands.node->op == VF_OP_CONV,
               vf_min(x.shape.rows, VF_MAX_SMALL_M),
               x.shape.channels,
               call->operands.out[0].shape.channels,
               CONV_COLUMNS,
               .parts = 1,
               .x = x.data};
    if (!l.forward) { // threads share out the weight's rows if they can, which keeps those whole
        int64_t ranges = vf_ceil_div(l.outs, MAX_COLUMNS);
        l.parts = call->threads % ranges ? 1 : call->threads / ranges;
        ranges = vf_round_up(ranges, call->threads / l.parts);
        l.columns = vf_round_up(vf_ceil_div(l.outs, ranges), CONV_TRANSPOSE_STEP);
    }
    l.ranges = vf_ceil_div(l.outs, l.columns);
    l.panels = l.rows < MIN_PANEL_ROWS ? 0 : vf_ceil_div(l.rows, PANEL);
    return l;
}

static int64_t sums_floats(const layer *l) {
    return (l->panels ? l->panels * PANEL : l->rows) * l->columns;
}

// After its sums, a thread has room for a rounded block, and then for a panel's rows.
static int64_t thread_floats(const layer *l) {
    return sums_floats(l) + (l->call->operands.node->conv.rounds ? SLAB_FLOATS
                             : l->panels                         ? PANEL * l->columns
                                                                 : 0);
}

// As in sampling one sequence. Half the bytes then take half the time.
static bool streams_bf16(const layer *l) {
    return !l->forward && !l->panels && l->call->operands.in[VF_CONV_WEIGHT].shape.type == VF_BF16;
}

static void add_block(const layer *l, block b, float *sums) {
    const vf_simd *simd = l->call->simd;
    if (!l->panels)
        (l->forward ? simd->add_dots
         : streams_bf16(l)
             ? simd->add_bf16_product
             : simd->add_product)((vf_matrices){l->x + b.in, b.data, sums + b.column, l->rows,
                                                b.columns, b.ins, l->ins, 1, b.stride, l->columns});
    for (int64_t panel = 0; panel < l->panels; panel++)
        simd->add_product((vf_matrices){b.data, l->x + (panel * l->ins + b.in) * PANEL,
                                        sums + (panel * l->columns + b.column) * PANEL, b.columns,
                                        PANEL, b.ins, l->forward ? b.stride : 1,
                                        l->forward ? 1 : b.stride, PANEL, PANEL});
}

// A weight that is rounded passes through the thread's slab.
static void add_blocks(const layer *l, int64_t item, float *sums, float *slab) {
    vf_array weight = l->call->operands.in[VF_CONV_WEIGHT];
    bool rounds = l->call->operands.node->conv.rounds && !streams_bf16(l);
    int64_t first = item % l->ranges * l->columns, columns = vf_min(l->columns, l->outs - first);
    int64_t share = vf_ceil_div(l->ins, l->parts), begin = item / l->ranges * share,
            end = vf_min(begin + share, l->ins);
    int64_t stride = weight.shape.channels, depth = share, width = columns;
    if (rounds)
        depth = SLAB_FLOATS / l->columns / VF_LINE_FLOATS * VF_LINE_FLOATS;
    else if (l->panels)
        *(l->forward ? &width : &depth) = BLOCK_RUNS;
    for (int64_t column = 0; column < columns; column += width)
        for (int64_t in = begin; in < end; in += depth) {
            int64_t at = l->forward ? (first + column) * stride + in : in * stride + first + column;
            block b = {vf_element_at(weight, at), stride, in,
                       vf_min(depth, end - in),   column, vf_min(width, columns - column)};
            if (rounds) {
                b.data = slab;
                b.stride = l->forward ? b.ins : b.columns;
                vf_cpu_pack(l->call, slab, weight, at,
                            (vf_block){l->forward ? b.columns : b.ins, b.stride, b.stride, stride},
                            1);
            }
            add_block(l, b, sums);
        }
}

static float *room_of(const layer *l, int64_t thread) {
    return l->call->workspace + thread * thread_floats(l);
}

// Adds up the parts of some columns, which lie in one range.
static void finish(const layer *l, float *sums, int64_t first, int64_t columns, int thread) {
    const vf_simd *simd = l->call->simd;
    int64_t height = l->panels ? PANEL : 1, stride = height * l->columns;
    float *spare = room_of(l, thread) + sums_floats(l);
    columns = vf_min(columns, l->outs - first);
    sums += first % l->columns * height;
    for (int64_t part = 1; part < l->parts; part++)
        simd->accumulate(
            sums, sums + part * l->ranges * thread_floats(l),
            (vf_block){vf_ceil_div(l->rows, height), columns * height, stride, stride});
    if (!l->panels)
        vf_cpu_finish(l->call, 0, first, sums, (vf_block){l->rows, columns, l->outs, l->columns});
    for (int64_t row = 0; row < l->panels * PANEL; row += PANEL) {
        int64_t rows = vf_min(PANEL, l->rows - row);
        simd->transpose(spare, sums + row * l->columns, (vf_block){columns, rows, columns, PANEL});
        vf_cpu_finish(l->call, row, first, spare, (vf_block){rows, columns, l->outs, columns});
    }
}

static void run_item(const void *context, int64_t item, int thread) {
    const layer *l = context;
    float *sums = room_of(l, l->parts > 1 ? item : thread);
    memset(sums, 0, (size_t)sums_floats(l) * sizeof *sums);
    add_blocks(l, item, sums, sums + sums_floats(l));
    if (l->parts == 1)
        finish(l, sums, item * l->columns, l->columns, thread);
}

static void join_parts(const void *context, int64_t item, int thread) {
    const layer *l = context;
    int64_t first = item * CONV_TRANSPOSE_STEP;
    finish(l, room_of(l, first / l->columns), first, CONV_TRANSPOSE_STEP, thread);
}

static int64_t bent_floats(const layer *l) {
    const vf_conv_settings *conv = &l->call->operands.node->conv;
    return conv->slope != 1 || conv->rounds ? vf_padded(l->rows * l->ins) : 0;
}

static void make_panels(layer *l, float *panels) {
    if (l->rows % PANEL)
        memset(panels + (l->panels - 1) * PANEL * l->ins, 0,
               (size_t)(PANEL * l->ins) * sizeof *panels);
    for (int64_t row = 0; row < l->rows; row += PANEL)
        l->call->simd->transpose(panels + row * l->ins, l->x + row * l->ins,
                                 (vf_block){vf_min(PANEL, l->rows - row), l->ins, PANEL, l->ins});
    l->x = panels;
}

static void run(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    layer l = layer_of(call);
    float *bent = call->workspace + call->threads * thread_floats(&l);
    if (bent_floats(&l)) {
        vf_cpu_pack(call, bent, o->in[VF_CONV_X], 0, (vf_block){1, l.rows * l.ins},
                    o->node->conv.slope);
        l.x = bent;
    }
    if (l.panels)
        make_panels(&l, bent + bent_floats(&l));
    vf_cpu_for_items(call, l.ranges * l.parts, run_item, &l);
    if (l.parts > 1)
        vf_cpu_for_items(call, vf_ceil_div(l.outs, CONV_TRANSPOSE_STEP), join_parts, &l);
}

static int64_t workspace_floats(const vf_cpu_call *call) {
    layer l = layer_of(call);
    return call->threads * thread_floats(&l) + bent_floats(&l) + l.panels * PANEL * l.ins;
}

const vf_cpu_kernel vf_cpu_small_m_gemm = {run, workspace_floats};
