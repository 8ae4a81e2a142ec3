// AdamW (Loshchilov and Hutter, 2019).
#include "graph/rules.h"

#include <math.h>

void vf_adamw(vf_graph *graph, int slot, vf_tensor gradient, vf_tensor rates,
              vf_adam_settings settings) {
    const vf_slot *weight = &graph->store->slots.items[slot];
    if (!vf_require(graph, VF_OP_ADAMW,
                    weight->moments && vf_same_shape(weight->shape, vf_shape_of(graph, gradient)) &&
                        vf_same_shape(vf_shape_of(graph, rates), vf_shared_shape(1, VF_RATE_COUNT)),
                    "it takes a weight with moments, its gradient and the rates"))
        return;
    int slots[] = {slot, weight->moments, weight->moments + 1};
    vf_node node = {.op = VF_OP_ADAMW, .in = {[3] = gradient, rates}, .adam = settings};
    for (int i = 0; i < VF_COUNT(slots); i++)
        node.in[i] = vf_read(graph, slots[i]);
    vf_append_update(graph, node, slots, VF_COUNT(slots));
}

static void adamw(const vf_operands *o) {
    const vf_adam_settings *a = &o->node->adam;
    const float *rates = o->in[4].data;
    for (int64_t i = 0; i < vf_elements(o->in[0].shape); i++) {
        double g = o->in[3].data[i];
        double mean = a->beta1 * o->in[1].data[i] + (1 - a->beta1) * g;
        double variance = a->beta2 * o->in[2].data[i] + (1 - a->beta2) * g * g;
        double step =
            rates[VF_RATE_STEP] * mean / (sqrt(variance * rates[VF_RATE_VARIANCE]) + a->epsilon);
        o->out[0].data[i] = (float)((double)o->in[0].data[i] * rates[VF_RATE_DECAY] - step);
        o->out[1].data[i] = (float)mean;
        o->out[2].data[i] = (float)variance;
    }
}

const vf_op_info vf_adamw_op = {"adamw", .reference = adamw};
