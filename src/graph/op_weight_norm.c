// Weights derived from weights: weight normalisation (Salimans and Kingma, 2016) and spectral
// normalisation (Miyato et al., 2018).
#include "graph/rules.h"

static double dot(const float *a, int64_t a_stride, const float *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (double)a[i * a_stride] * b[i];
    return sum;
}

vf_tensor vf_weight_norm(vf_graph *graph, vf_tensor v, vf_tensor g) {
    vf_shape shape = vf_shape_of(graph, v);
    if (!vf_require(graph, VF_OP_WEIGHT_NORM,
                    !shape.clips &&
                        vf_same_shape(vf_shape_of(graph, g), vf_shared_shape(shape.rows, 1)),
                    "it takes a weight and a length for each of its rows"))
        return VF_NONE;
    for (int n = graph->nodes.count - 1; n >= 0 && vf_info_of(graph, v)->read; n--) {
        const vf_node *node = &graph->nodes.items[n];
        if (node->op == VF_OP_WEIGHT_NORM && node->in[0] == v && node->in[1] == g)
            return node->out[0];
    }
    return vf_emit(graph, (vf_node){.op = VF_OP_WEIGHT_NORM, .in = {v, g}}, shape);
}

static void weight_norm(const vf_operands *o) {
    int64_t width = o->in[0].shape.channels;
    for (int64_t row = 0; row < o->in[0].shape.rows; row++) {
        const float *v = o->in[0].data + row * width;
        double factor = o->in[1].data[row] / sqrt(dot(v, 1, v, width));
        for (int64_t i = 0; i < width; i++)
            o->out[0].data[row * width + i] = (float)(factor * v[i]);
    }
}

static void weight_norm_grad(const vf_operands *o) {
    int64_t width = o->in[0].shape.channels;
    for (int64_t row = 0; row < o->in[0].shape.rows; row++) {
        const float *v = o->in[0].data + row * width, *dweight = o->in[2].data + row * width;
        double norm = sqrt(dot(v, 1, v, width)), dg = dot(v, 1, dweight, width) / norm;
        o->out[1].data[row] = (float)dg;
        for (int64_t i = 0; i < width; i++)
            o->out[0].data[row * width + i] =
                (float)(o->in[1].data[row] / norm * (dweight[i] - dg * v[i] / norm));
    }
}

static void weight_norm_gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_graph *graph = autograd->graph;
    vf_tensor v = node->in[0], g = node->in[1];
    vf_tensor dg = vf_new_tensor(graph, vf_shape_of(graph, g));
    vf_node back = {.op = VF_OP_WEIGHT_NORM_GRAD, .in = {v, g, dy}, .out = {[1] = dg}};
    vf_accumulate_grad(autograd, v, vf_emit(graph, back, vf_shape_of(graph, v)));
    vf_accumulate_grad(autograd, g, dg);
}

vf_tensor vf_spectral_norm(vf_graph *graph, vf_tensor matrix, int u_param, int v_param) {
    vf_shape shape = vf_shape_of(graph, matrix);
    vf_require(graph, VF_OP_SPECTRAL_NORM, !shape.clips, "it takes a weight");
    vf_tensor v = vf_new_tensor(graph, vf_shared_shape(1, shape.channels));
    vf_node iteration = {
        .op = VF_OP_POWER_ITERATION, .in = {matrix, vf_read(graph, u_param)}, .out = {[1] = v}};
    vf_tensor u = vf_emit(graph, iteration, vf_shared_shape(1, (int)shape.rows));
    vf_assign(graph, u_param, u);
    vf_assign(graph, v_param, v);
    return vf_emit(graph, (vf_node){.op = VF_OP_SPECTRAL_NORM, .in = {matrix, u, v}}, shape);
}

static void normalise(float *x, int64_t count) {
    double norm = fmax(sqrt(dot(x, 1, x, count)), VF_SHORTEST_VECTOR);
    for (int64_t i = 0; i < count; i++)
        x[i] = (float)(x[i] / norm);
}

static void power_iteration(const vf_operands *o) {
    const float *matrix = o->in[0].data;
    int64_t rows = o->in[0].shape.rows, width = o->in[0].shape.channels;
    float *u = o->out[0].data, *v = o->out[1].data;
    for (int64_t i = 0; i < width; i++)
        v[i] = (float)dot(matrix + i, width, o->in[1].data, rows);
    normalise(v, width);
    for (int64_t row = 0; row < rows; row++)
        u[row] = (float)dot(matrix + row * width, 1, v, width);
    normalise(u, rows);
}

static double sigma_of(const vf_operands *o) {
    int64_t width = o->in[0].shape.channels;
    double sigma = 0;
    for (int64_t row = 0; row < o->in[0].shape.rows; row++)
        sigma += o->in[1].data[row] * dot(o->in[0].data + row * width, 1, o->in[2].data, width);
    return sigma;
}

static void spectral_norm(const vf_operands *o) {
    double sigma = sigma_of(o);
    for (int64_t i = 0; i < vf_elements(o->in[0].shape); i++)
        o->out[0].data[i] = (float)(o->in[0].data[i] / sigma);
}

// u and v are held constant, but the gradient does pass through sigma.
static void spectral_norm_grad(const vf_operands *o) {
    const float *u = o->in[1].data, *v = o->in[2].data, *dweight = o->in[3].data;
    int64_t width = o->in[0].shape.channels, count = vf_elements(o->in[0].shape);
    double sigma = sigma_of(o), along = dot(dweight, 1, o->in[0].data, count) / sigma;
    for (int64_t i = 0; i < count; i++)
        o->out[0].data[i] = (float)((dweight[i] - along * u[i / width] * v[i % width]) / sigma);
}

static void spectral_norm_gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_node back = {.op = VF_OP_SPECTRAL_NORM_GRAD,
                    .in = {node->in[0], node->in[1], node->in[2], dy}};
    vf_accumulate_grad(autograd, node->in[0],
                       vf_emit(autograd->graph, back, vf_shape_of(autograd->graph, dy)));
}

const vf_op_info vf_weight_norm_op = {weight_norm, .gradient = weight_norm_gradient};
const vf_op_info vf_weight_norm_grad_op = {weight_norm_grad, .in_place = 1 << 2};
const vf_op_info vf_power_iteration_op = {power_iteration, .once = true};
const vf_op_info vf_spectral_norm_op = {spectral_norm, .gradient = spectral_norm_gradient};
const vf_op_info vf_spectral_norm_grad_op = {spectral_norm_grad, .in_place = 1 << 3};
