// The optimizer's updates, which are made in place.
#include "backend/cpu/kernels.h"

static const float *hyper_of(const vf_operands *o) {
    return o->in[o->node->op == VF_OP_ADAMW ? 4 : 2].data;
}

static double update_range(const vf_cpu_call *call, const void *context, int64_t first,
                           int64_t end) {
    (void)context;
    const vf_operands *o = &call->operands;
    float *y = o->out[0].data + first;
    if (o->node->op == VF_OP_EMA_UPDATE)
        call->simd->ema_update(y, o->in[1].data + first, end - first, o->node->ema);
    else
        call->simd->adamw(y, o->in[0].data + first, o->in[1].data + first, o->in[2].data + first,
                          o->in[3].data + first, end - first, &o->node->adam, hyper_of(o),
                          o->out[1].data != NULL);
    return 0;
}

// Inputs 1 and 2 of ADAMW are quantized, and 0 and 1 of EMA_UPDATE.
static void update_block(const vf_cpu_call *call, int64_t index) {
    const vf_operands *o = &call->operands;
    const vf_simd *simd = call->simd;
    bool is_ema = o->node->op == VF_OP_EMA_UPDATE;
    const vf_array *quantized = &o->in[is_ema ? 0 : 1];
    vf_quantized_block blocks[2];
    float values[2][VF_BLOCK_CODES];
    for (int i = 0; i < 2; i++) {
        blocks[i] = vf_block_at(quantized[i].shape, quantized[i].data, index);
        simd->decode(values[i], blocks[i]);
    }
    int64_t at = blocks[0].first, count = blocks[0].count;
    if (is_ema)
        simd->ema_update(values[0], values[1], count, o->node->ema);
    else
        simd->adamw(o->out[0].data + at, o->in[0].data + at, values[0], values[1],
                    o->in[3].data + at, count, &o->node->adam, hyper_of(o), true);
    for (int i = 0; i < (is_ema ? 1 : o->out[1].data ? 2 : 0); i++)
        simd->encode(blocks[i], values[i], (uint32_t)hyper_of(o)[VF_HYPER_UPDATE]);
}

static double update_blocks(const vf_cpu_call *call, const void *context, int64_t first,
                            int64_t end) {
    (void)context;
    for (int64_t index = first; index < end; index++)
        update_block(call, index);
    return 0;
}

static void update(const vf_cpu_call *call) {
    vf_shape shape = call->operands.in[1].shape;
    if (hyper_of(&call->operands)[VF_HYPER_FOUND_INF] != 0)
        return;
    if (vf_is_quantized(shape))
        vf_cpu_for_ranges(call, shape.rows * vf_row_blocks(shape), VF_BLOCK_CODES, update_blocks,
                          NULL);
    else
        vf_cpu_for_ranges(call, vf_elements(shape), 1, update_range, NULL);
}

const vf_cpu_kernel vf_cpu_update = {.run = update};
