// Ops that compute nothing: ports, constants, copies, casts and the empty sum.
#include "graph/rules.h"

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

vf_tensor vf_arange(vf_graph *graph, vf_shape like) {
    vf_require(graph, VF_OP_ARANGE, like.clips, "it counts the rows of clips");
    return vf_emit(graph, (vf_node){VF_OP_ARANGE}, vf_with_channels(like, 1));
}

vf_tensor vf_new_accumulator(vf_graph *graph, vf_shape shape, bool lasting) {
    vf_tensor sum = vf_emit(graph, (vf_node){.op = VF_OP_ACCUMULATOR, .value = 0}, shape);
    if (sum)
        graph->tensors.items[sum].kind = VF_ACCUMULATOR;
    if (sum && lasting)
        graph->nodes.items[graph->nodes.count - 1].iterations = 0;
    return sum;
}

vf_tensor vf_batch_sum(vf_graph *graph, vf_shape shape) {
    vf_require(graph, VF_OP_ACCUMULATOR, !shape.clips, "a sum over the batch belongs to no clip");
    return vf_new_accumulator(graph, shape, true);
}

vf_tensor vf_detach(vf_graph *graph, vf_tensor x) {
    return vf_emit(graph, (vf_node){VF_OP_COPY, .in = {x}}, vf_shape_of(graph, x));
}

static int64_t regrouped_rows(int64_t rows, const void *widths) {
    const int *from_and_to = widths;
    return rows * from_and_to[0] / from_and_to[1];
}

vf_tensor vf_reshape(vf_graph *graph, vf_tensor x, int channels) {
    vf_shape in = vf_shape_of(graph, x);
    const int widths[] = {in.channels, channels};
    vf_shape out = in.clips ? vf_derived_shape(graph, in, channels, regrouped_rows, widths)
                            : vf_shared_shape(regrouped_rows(in.rows, widths), channels);
    vf_require(graph, VF_OP_RESHAPE, vf_elements(in) == vf_elements(out),
               "each clip must fill whole rows");
    return vf_emit(graph, (vf_node){VF_OP_RESHAPE, .in = {x}}, out);
}

static void reshape_gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_tensor x = node->in[0];
    vf_accumulate_grad(autograd, x,
                       vf_reshape(autograd->graph, dy, vf_shape_of(autograd->graph, x).channels));
}

static void fill(const vf_operands *o) {
    for (int64_t i = 0; i < vf_elements(o->out[0].shape); i++)
        o->out[0].data[i] = o->node->value;
}

static void arange(const vf_operands *o) {
    for (int clip = 0; clip < o->out[0].shape.clips; clip++) {
        vf_array y = vf_clip_of(o->out[0], clip);
        for (int64_t row = 0; row < y.shape.rows; row++)
            y.data[row] = (float)row;
    }
}

static void copy(const vf_operands *o) {
    if (o->out[0].data != o->in[0].data)
        memcpy(o->out[0].data, o->in[0].data, (size_t)vf_shape_bytes(o->in[0].shape));
}

static void cast(const vf_operands *o) {
    for (int64_t i = 0; i < vf_elements(o->out[0].shape); i++)
        vf_set_number(o->out[0], i, vf_number_at(o->in[0], i));
}

// The executor carries out the ports itself.
const vf_op_info vf_input_op = {.any_type = true};
const vf_op_info vf_output_op = {.any_type = true, .once = true};
const vf_op_info vf_fill_op = {.reference = fill};
const vf_op_info vf_arange_op = {.reference = arange};
const vf_op_info vf_scan_op = {.reference = fill};
const vf_op_info vf_accumulator_op = {.reference = fill};
const vf_op_info vf_copy_op = {.reference = copy, .in_place = 1 << 0, .any_type = true};
const vf_op_info vf_cast_op = {.reference = cast, .any_type = true};
const vf_op_info vf_reshape_op = {copy, reshape_gradient, .in_place = 1 << 0};
