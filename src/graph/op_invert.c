// The determinant and the inverse of a small matrix, by Gauss-Jordan elimination in place.
#include "graph/rules.h"

vf_inverse vf_invert(vf_graph *graph, vf_tensor matrix) {
    vf_shape shape = vf_shape_of(graph, matrix);
    vf_require(graph, VF_OP_INVERT,
               !shape.clips && shape.rows == shape.channels && shape.rows <= VF_MAX_INVERSE_ROWS,
               "it takes a small square weight");
    vf_node node = {VF_OP_INVERT, {matrix}, {[1] = vf_new_tensor(graph, shape)}};
    return (vf_inverse){vf_emit(graph, node, vf_shared_shape(1, 1)), node.out[1]};
}

static void swap_lines(float *a, float *b, int64_t stride, int count) {
    for (int i = 0; i < count; i++) {
        float moved = a[i * stride];
        a[i * stride] = b[i * stride];
        b[i * stride] = moved;
    }
}

static void eliminate(vf_array m, int k) {
    float *pivot_row = vf_row_of(m, k), pivot = pivot_row[k];
    pivot_row[k] = 1;
    for (int i = 0; i < m.shape.channels; i++)
        pivot_row[i] /= pivot;
    for (int r = 0; r < m.shape.channels; r++) {
        float *row = vf_row_of(m, r), factor = row[k];
        for (int i = 0; r != k && i < m.shape.channels; i++)
            row[i] = (i == k ? 0 : row[i]) - factor * pivot_row[i];
    }
}

static void invert(const vf_operands *o) {
    vf_array m = o->out[1];
    int size = m.shape.channels, pivots[VF_MAX_INVERSE_ROWS] = {0};
    for (int i = 0; i < size * size; i++)
        m.data[i] = vf_row_of(o->in[0], i % size)[i / size];
    double logarithm = 0;
    bool is_negative = false;
    for (int k = 0; k < size; k++) {
        pivots[k] = k;
        for (int r = k; r < size; r++)
            if (fabsf(vf_row_of(m, r)[k]) > fabsf(vf_row_of(m, pivots[k])[k]))
                pivots[k] = r;
        swap_lines(vf_row_of(m, k), vf_row_of(m, pivots[k]), 1, size);
        is_negative ^= (pivots[k] != k) ^ (vf_row_of(m, k)[k] < 0);
        logarithm += log((double)fabsf(vf_row_of(m, k)[k]));
        eliminate(m, k);
    }
    for (int k = size; k-- > 0;)
        swap_lines(m.data + k, m.data + pivots[k], size, size);
    o->out[0].data[0] = is_negative ? NAN : (float)logarithm;
}

static void gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_graph *graph = autograd->graph;
    vf_shape shape = vf_shape_of(graph, node->in[0]);
    vf_tensor everywhere = vf_repeat(graph, dy, vf_shared_shape(vf_elements(shape), 1));
    vf_accumulate_grad(
        autograd, node->in[0],
        vf_multiply(graph, vf_reshape(graph, everywhere, shape.channels), node->out[1]));
}

const vf_op_info vf_invert_op = {invert, .gradient = gradient};
