// Ops that compute nothing: ports, constants, copies and the empty sum.
#include "graph/rules.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static vf_port port_for(vf_shape shape, vf_axes axes) {
    if (!axes.rank) {
        int clips = (int)vf_max(shape.clips, 1);
        axes = (vf_axes){.rank = 3, .sizes = {clips, shape.rows / clips, shape.channels}};
    }
    return (vf_port){.shape = shape, .axes = axes};
}

vf_tensor vf_input(vf_graph *graph, const char *name, vf_shape shape, vf_axes axes) {
    vf_port port = port_for(shape, axes);
    snprintf(port.name, sizeof port.name, "%s", name);
    vf_node node = {.op = VF_OP_INPUT, .port = graph->inputs.count};
    return VF_PUSH(graph->inputs, graph->error, port) ? vf_emit(graph, node, shape) : VF_NONE;
}

void vf_output(vf_graph *graph, vf_tensor x, vf_axes axes, const char *format, ...) {
    vf_port port = port_for(vf_shape_of(graph, x), axes);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(port.name, sizeof port.name, format, arguments);
    va_end(arguments);
    vf_node node = {.op = VF_OP_OUTPUT, .in = {x}, .port = graph->outputs.count};
    if (vf_require(graph, node.op, x != VF_NONE, "it needs a tensor") &&
        VF_PUSH(graph->outputs, graph->error, port))
        vf_append(graph, node);
}

vf_tensor vf_fill(vf_graph *graph, vf_shape shape, float value) {
    return vf_emit(graph, (vf_node){.op = VF_OP_FILL, .value = value}, shape);
}

vf_tensor vf_batch_sum(vf_graph *graph, vf_shape shape) {
    vf_require(graph, VF_OP_SUM, !shape.clips, "a sum over the batch belongs to no clip");
    vf_tensor sum = vf_emit(graph, (vf_node){.op = VF_OP_SUM, .value = 0}, shape);
    if (sum)
        graph->tensors.items[sum].kind = VF_BATCH_SUM;
    return sum;
}

static void fill(const vf_operands *o) {
    for (int64_t i = 0; i < vf_elements(o->out[0].shape); i++)
        o->out[0].data[i] = o->node->value;
}

static void copy(const vf_operands *o) {
    memcpy(o->out[0].data, o->in[0].data, (size_t)vf_shape_bytes(o->in[0].shape));
}

// The executor carries out the ports itself.
const vf_op_info vf_input_op = {"input", .any_type = true};
const vf_op_info vf_output_op = {"output", .any_type = true, .once = true};
const vf_op_info vf_fill_op = {"fill", .reference = fill};
const vf_op_info vf_sum_op = {"sum", .reference = fill};
const vf_op_info vf_copy_op = {"copy", .reference = copy, .any_type = true};
