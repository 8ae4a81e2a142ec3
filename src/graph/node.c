#include "graph/node.h"

static const struct {
    const char *name;
    const vf_op_info *info;
    bool runs_on_host;
} ops[VF_OP_COUNT] = {
#define VF_OP(op, name, cpu, gpu) {#name, &vf_##name##_op, false},
#define VF_HOST_OP(op, name) {#name, &vf_##name##_op, true},
#include "graph/ops.def"
};

const vf_op_info *vf_op_info_of(vf_op op) {
    return ops[op].info;
}

const char *vf_op_name(vf_op op) {
    return ops[op].name;
}

bool vf_is_host_op(vf_op op) {
    return ops[op].runs_on_host;
}
