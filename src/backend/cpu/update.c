// The optimizer's updates, which are made in place.
#include "backend/cpu/kernels.h"

static const float *rates_of(const vf_operands *o) {
    return o->in[o->node->op == VF_OP_ADAMW ? 4 : 2].data;
}

static double update_range(const vf_cpu_call *call, const void *context, int64_t first,
                           int64_t end) {
    (void)context;
    const vf_operands *o = &call->operands;
    float *y = o->out[0].data + first;
    if (o->node->op == VF_OP_FOLLOW)
        call->simd->follow(y, o->in[1].data + first, end - first, o->node->follow);
    else
        call->simd->adamw(y, o->in[0].data + first, o->in[1].data + first, o->in[2].data + first,
                          o->in[3].data + first, end - first, &o->node->adam, rates_of(o),
                          o->out[1].data != NULL);
    return 0;
}

static void update(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    if (rates_of(o)[VF_RATE_VETO] == 0)
        vf_cpu_for_ranges(call, vf_elements(o->out[0].shape), 1, update_range, NULL);
}

const vf_cpu_kernel vf_cpu_update = {.run = update};
