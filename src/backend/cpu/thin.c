// A linear layer on a few rows, as each frame of a recurrence has. The kernel is read once, where
// it lies. An item is a range of the output's channels.
#include "backend/cpu/kernels.h"

#include <string.h>

// A range is whole patches of either product. Longer runs of a DECONV's kernel stream better.
enum { CONV_COLUMNS = 96, DECONV_STEP = 64, MOST_COLUMNS = 1024, SLAB_FLOATS = 32768 };

typedef struct {
    const vf_cpu_call *call;
    const float *x; // after its leaky ReLU
    int64_t columns;
    float *slabs; // one for each thread, if the layer rounds
} layer;

static int64_t item_columns(const vf_cpu_call *call) {
    if (call->operands.node->op == VF_OP_CONV)
        return CONV_COLUMNS;
    int64_t outs = call->operands.out[0].shape.channels;
    int64_t items = vf_round_up(vf_ceil_div(outs, MOST_COLUMNS), call->threads);
    return vf_round_up(vf_ceil_div(outs, items), DECONV_STEP);
}

// A kernel that is rounded passes through the thread's slab, a slice of its depth at a time.
static void add_rounded(const layer *l, vf_matrices p, int64_t first, float *slab) {
    vf_array kernel = l->call->operands.in[VF_CONV_KERNEL];
    bool forward = l->call->operands.node->op == VF_OP_CONV;
    int64_t ins = p.depth, stride = kernel.shape.channels;
    int64_t slice = SLAB_FLOATS / l->columns / VF_LINE_FLOATS * VF_LINE_FLOATS;
    p.b = slab;
    for (int64_t in = 0; in < ins; in += slice) {
        p.a = l->x + in;
        p.depth = vf_min(slice, ins - in);
        p.b_stride = forward ? p.depth : p.columns;
        vf_cpu_pack(l->call, slab, kernel, forward ? first * stride + in : in * stride + first,
                    (vf_block){forward ? p.columns : p.depth, p.b_stride, p.b_stride, stride}, 1);
        (forward ? l->call->simd->add_dots : l->call->simd->add_product)(p);
    }
}

static void run_item(const void *context, int64_t item, int thread) {
    const layer *l = context;
    const vf_operands *o = &l->call->operands;
    vf_array kernel = o->in[VF_CONV_KERNEL], y = o->out[0];
    int64_t first = item * l->columns, ins = o->in[VF_CONV_X].shape.channels;
    bool forward = o->node->op == VF_OP_CONV;
    vf_matrices p = {.a = l->x,
                     .b = vf_element_at(kernel, forward ? first * kernel.shape.channels : first),
                     .c = l->call->workspace + thread * y.shape.rows * l->columns,
                     .rows = y.shape.rows,
                     .columns = vf_min(l->columns, y.shape.channels - first),
                     .depth = ins,
                     .a_stride = ins,
                     .a_step = 1,
                     .b_stride = kernel.shape.channels,
                     .c_stride = l->columns};
    memset(p.c, 0, (size_t)(p.rows * p.c_stride) * sizeof *p.c);
    if (o->node->conv.rounds)
        add_rounded(l, p, first, l->slabs + (int64_t)thread * SLAB_FLOATS);
    else
        (forward ? l->call->simd->add_dots : l->call->simd->add_product)(p);
    vf_cpu_finish(l->call, 0, first, p.c,
                  (vf_block){p.rows, p.columns, y.shape.channels, p.c_stride});
}

static bool changes_input(const vf_cpu_call *call) {
    return call->operands.node->conv.slope != 1 || call->operands.node->conv.rounds;
}

static int64_t slabs_floats(const vf_cpu_call *call) {
    return call->operands.node->conv.rounds ? (int64_t)call->threads * SLAB_FLOATS : 0;
}

static void run(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    vf_array x = o->in[VF_CONV_X];
    layer l = {call, x.data, item_columns(call)};
    l.slabs = call->workspace + call->threads * x.shape.rows * l.columns;
    if (changes_input(call)) {
        float *bent = l.slabs + slabs_floats(call);
        vf_cpu_pack(call, bent, x, 0, (vf_block){1, vf_elements(x.shape)}, o->node->conv.slope);
        l.x = bent;
    }
    vf_cpu_for_items(call, vf_ceil_div(o->out[0].shape.channels, l.columns), run_item, &l);
}

static int64_t workspace_floats(const vf_cpu_call *call) {
    vf_shape x = call->operands.in[VF_CONV_X].shape;
    int64_t bent = changes_input(call) ? x.channels : 0;
    return vf_min(x.rows, VF_MOST_THIN_ROWS) * (call->threads * item_columns(call) + bent) +
           slabs_floats(call);
}

const vf_cpu_kernel vf_cpu_thin = {run, workspace_floats};
