// A linear layer on a few rows, as each frame of a recurrence has. The kernel is read once, where
// it lies. An item is a range of the output's channels.
#include "backend/cpu/kernels.h"

#include <string.h>

// A range is whole patches of either product. Longer runs of a DECONV's kernel stream better.
enum { CONV_COLUMNS = 96, DECONV_STEP = 64, MOST_COLUMNS = 1024 };

typedef struct {
    const vf_cpu_call *call;
    const float *x; // after its leaky ReLU
    int64_t columns;
} layer;

static int64_t item_columns(const vf_cpu_call *call) {
    if (call->operands.node->op == VF_OP_CONV)
        return CONV_COLUMNS;
    int64_t outs = call->operands.out[0].shape.channels;
    int64_t items = vf_round_up(vf_ceil_div(outs, MOST_COLUMNS), call->threads);
    return vf_round_up(vf_ceil_div(outs, items), DECONV_STEP);
}

static void run_item(const void *context, int64_t item, int thread) {
    const layer *l = context;
    const vf_operands *o = &l->call->operands;
    vf_array kernel = o->in[VF_CONV_KERNEL], y = o->out[0];
    int64_t first = item * l->columns, ins = o->in[VF_CONV_X].shape.channels;
    bool forward = o->node->op == VF_OP_CONV;
    vf_matrices p = {.a = l->x,
                     .b = forward ? vf_row_of(kernel, first) : kernel.data + first,
                     .c = l->call->workspace + thread * y.shape.rows * l->columns,
                     .rows = y.shape.rows,
                     .columns = vf_min(l->columns, y.shape.channels - first),
                     .depth = ins,
                     .a_stride = ins,
                     .a_step = 1,
                     .b_stride = kernel.shape.channels,
                     .c_stride = l->columns};
    memset(p.c, 0, (size_t)(p.rows * p.c_stride) * sizeof *p.c);
    (forward ? l->call->simd->add_dots : l->call->simd->add_product)(p);
    l->call->simd->finish(y.data + first, p.c,
                          (vf_block){p.rows, p.columns, y.shape.channels, p.c_stride},
                          vf_epilogue_at(o, 0, first));
}

static void run(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    vf_array x = o->in[VF_CONV_X];
    layer l = {call, x.data, item_columns(call)};
    if (o->node->conv.slope != 1) {
        float *bent = call->workspace + call->threads * x.shape.rows * l.columns;
        call->simd->copy_leaky(bent, x.data, (vf_block){1, vf_elements(x.shape)},
                               o->node->conv.slope);
        l.x = bent;
    }
    vf_cpu_for_items(call, vf_ceil_div(o->out[0].shape.channels, l.columns), run_item, &l);
}

static int64_t workspace_floats(const vf_cpu_call *call) {
    vf_shape x = call->operands.in[VF_CONV_X].shape;
    int64_t bent = call->operands.node->conv.slope != 1 ? x.channels : 0;
    return vf_min(x.rows, VF_MOST_THIN_ROWS) * (call->threads * item_columns(call) + bent);
}

const vf_cpu_kernel vf_cpu_thin = {run, workspace_floats};
