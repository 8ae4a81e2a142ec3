#include "plan/plan.h"

int64_t vf_plan_table_bytes(const vf_plan *plan) {
    return vf_bytes_of(plan->steps.items) + vf_bytes_of(plan->blocks.items) +
           vf_bytes_of(plan->copies.items);
}

void vf_plan_drop_tables(vf_plan *plan) {
    vf_free(plan->steps.items);
    vf_free(plan->blocks.items);
    vf_free(plan->copies.items);
    memset(&plan->copies, 0, sizeof plan->copies);
    memset(&plan->steps, 0, sizeof plan->steps);
    memset(&plan->blocks, 0, sizeof plan->blocks);
}

void vf_plan_free(vf_plan *plan) {
    vf_plan_drop_tables(plan);
    *plan = (vf_plan){0};
}

vf_call vf_call_for(const vf_graph *graph, const vf_node *node, vf_shard shard) {
    vf_call call = {.node = node};
    for (int i = 0; i < VF_MAX_INPUTS; i++)
        if (node->in[i])
            call.in[i].shape =
                vf_shape_slice(vf_shape_of(graph, node->in[i]), shard.first, shard.clips);
    for (int i = 0; i < VF_MAX_OUTPUTS; i++)
        if (node->out[i])
            call.out[i].shape =
                vf_shape_slice(vf_shape_of(graph, node->out[i]), shard.first, shard.clips);
    return call;
}
