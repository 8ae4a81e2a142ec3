// Sums over the batch. A mean's divisor counts the whole batch, so any split of it adds up to the
// same loss.
#include "graph/rules.h"

void vf_add_rows(vf_graph *graph, vf_tensor sum, vf_tensor x, vf_tensor factor) {
    vf_shape shape = vf_shape_of(graph, x);
    if (vf_require(graph, VF_OP_COLUMN_SUM,
                   vf_same_shape(vf_shape_of(graph, sum), vf_shared_shape(1, shape.channels)) &&
                       (!factor || vf_same_shape(shape, vf_shape_of(graph, factor))),
                   "it adds the rows of tensors of one shape to one row"))
        vf_append(graph, (vf_node){VF_OP_COLUMN_SUM, {x, factor}, {sum}});
}

vf_tensor vf_mean_row(vf_graph *graph, vf_tensor x, vf_tensor factor) {
    vf_shape shape = vf_shape_of(graph, x);
    vf_tensor sum = vf_batch_sum(graph, vf_shared_shape(1, shape.channels));
    vf_add_rows(graph, sum, x, factor);
    return vf_scale(graph, sum, 1 / (float)shape.rows);
}

vf_tensor vf_new_loss(vf_graph *graph) {
    return vf_batch_sum(graph, vf_shared_shape(1, 1));
}

static void column_sum(const vf_operands *o) {
    vf_array x = o->in[0], factor = o->in[1];
    for (int channel = 0; channel < x.shape.channels; channel++) {
        double sum = 0;
        for (int64_t row = 0; row < x.shape.rows; row++)
            sum += (double)vf_row_of(x, row)[channel] *
                   (factor.data ? vf_row_of(factor, row)[channel] : 1);
        o->out[0].data[channel] += (float)sum;
    }
}

static void column_sum_gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_graph *graph = autograd->graph;
    for (int side = 0; side < 2; side++) {
        vf_tensor x = node->in[side], other = node->in[1 - side];
        if (vf_requires_grad(autograd, x))
            vf_accumulate_grad(autograd, x,
                               other ? vf_multiply(graph, other, dy)
                                     : vf_repeat(graph, dy, vf_shape_of(graph, x)));
    }
}

static void add_mean(vf_graph *graph, vf_tensor loss, vf_node node) {
    vf_shape shape = vf_shape_of(graph, node.in[0]);
    if (!vf_require(graph, node.op,
                    node.in[0] && vf_elements(vf_shape_of(graph, loss)) == 1 &&
                        (!node.in[1] || vf_same_shape(shape, vf_shape_of(graph, node.in[1]))),
                    "it compares tensors of one shape and adds to one number"))
        return;
    node.distance.scale = (float)(node.distance.scale / (double)vf_elements(shape));
    node.out[0] = loss;
    vf_append(graph, node);
}

void vf_add_l1_loss(vf_graph *graph, vf_tensor loss, float weight, vf_tensor a, vf_tensor b) {
    vf_node node = {.op = VF_OP_DISTANCE, .in = {a, b}, .distance = {.scale = weight, .slope = 1}};
    float slope = vf_absorb_leaky(graph, &a);
    if (slope == vf_absorb_leaky(graph, &b)) {
        node.in[0] = a;
        node.in[1] = b;
        node.distance.slope = slope;
    }
    add_mean(graph, loss, node);
}

void vf_add_mse_to_constant(vf_graph *graph, vf_tensor loss, float weight, vf_tensor a,
                            float target) {
    vf_distance_settings settings = {
        .squared = true, .scale = weight, .target = target, .slope = 1};
    add_mean(graph, loss, (vf_node){.op = VF_OP_DISTANCE, .in = {a}, .distance = settings});
}

void vf_add_mse_loss(vf_graph *graph, vf_tensor loss, float weight, vf_tensor a, vf_tensor b) {
    vf_distance_settings settings = {.squared = true, .scale = weight, .slope = 1};
    add_mean(graph, loss, (vf_node){.op = VF_OP_DISTANCE, .in = {a, b}, .distance = settings});
}

static double difference_at(const vf_operands *o, int64_t i) {
    const vf_distance_settings *d = &o->node->distance;
    double b = o->in[1].data ? vf_leaky_of(o->in[1].data[i], d->slope) : d->target;
    return vf_leaky_of(o->in[0].data[i], d->slope) - b;
}

static void distance(const vf_operands *o) {
    double sum = 0;
    for (int64_t i = 0; i < vf_elements(o->in[0].shape); i++)
        sum += pow(fabs(difference_at(o, i)), o->node->distance.squared ? 2 : 1);
    o->out[0].data[0] += (float)(o->node->distance.scale * sum);
}

static void distance_grad(const vf_operands *o) {
    const vf_distance_settings *d = &o->node->distance;
    for (int64_t i = 0; i < vf_elements(o->in[0].shape); i++) {
        double difference = difference_at(o, i);
        double outer = d->squared ? 2 * difference : (difference > 0) - (difference < 0);
        double inner = o->in[0].data[i] > 0 ? 1 : d->slope;
        o->out[0].data[i] = (float)(outer * inner * d->scale * o->in[2].data[0]);
    }
}

static void gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    for (int side = 0; side < 2; side++) {
        vf_tensor x = node->in[side];
        if (!vf_requires_grad(autograd, x))
            continue;
        vf_node back = {.op = VF_OP_DISTANCE_GRAD,
                        .in = {x, node->in[1 - side], dy},
                        .distance = node->distance};
        vf_accumulate_grad(autograd, x,
                           vf_emit(autograd->graph, back, vf_shape_of(autograd->graph, x)));
    }
}

const vf_op_info vf_column_sum_op = {column_sum, column_sum_gradient, .accumulates = true};
const vf_op_info vf_distance_op = {distance, gradient, .accumulates = true};
const vf_op_info vf_distance_grad_op = {distance_grad, .in_place = 1 << 0 | 1 << 1};
