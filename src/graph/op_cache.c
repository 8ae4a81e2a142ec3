// State that stays on the device between runs of a graph: writing rows of it in place, as PyTorch's
// index_copy_ does, and attention of one new token over such a KV cache. Neither has a gradient.
#include "graph/rules.h"

// With one clip, a sum over the batch is that clip's rows as a shared tensor.
static vf_tensor as_shared(vf_graph *graph, vf_tensor x) {
    vf_shape shape = vf_shape_of(graph, x);
    vf_tensor sum = vf_batch_sum(graph, vf_shared_shape(shape.rows, shape.channels));
    vf_tensor index = shape.rows > 1 ? vf_arange(graph, shape) : VF_NONE;
    vf_append(graph, (vf_node){VF_OP_SCATTER_SUM, {x, index}, {sum}});
    return sum;
}

static bool is_number_per_clip(const vf_graph *graph, vf_tensor x) {
    vf_shape shape = vf_shape_of(graph, x);
    return shape.clips && vf_elements(shape) == shape.clips;
}

void vf_index_copy(vf_graph *graph, int param, vf_tensor x, vf_tensor first_row) {
    vf_node node = {VF_OP_INDEX_COPY, .in = {vf_read(graph, param)}};
    vf_shape to = vf_shape_of(graph, node.in[0]), from = vf_shape_of(graph, x);
    vf_require(graph, node.op, from.clips == 1 && !graph->iteration,
               "it takes a batch of one clip, outside any scan");
    vf_require(graph, node.op, vf_info_of(graph, node.in[0])->kind == VF_PARAM,
               "it cannot follow an assignment to the same parameter");
    vf_require(graph, node.op, from.channels == to.channels && from.rows <= to.rows,
               "the rows must fit the parameter");
    if (!vf_require(graph, node.op, !first_row || is_number_per_clip(graph, first_row),
                    "the first row is one number"))
        return;
    node.in[1] = as_shared(graph, x);
    node.in[2] = first_row ? as_shared(graph, first_row) : VF_NONE;
    vf_append_update(graph, node, &param, 1);
}

// The output is the memory of input 0.
static void index_copy(const vf_operands *o) {
    vf_array to = o->out[0], x = o->in[1];
    float first_row = o->in[2].data ? o->in[2].data[0] : 0;
    for (int64_t row = 0; row < x.shape.rows; row++) {
        float target = first_row + (float)row;
        if (target >= 0 && target < (float)to.shape.rows)
            memcpy(vf_row_of(to, (int64_t)target), vf_row_of(x, row),
                   (size_t)vf_row_bytes(x.shape));
    }
}

enum { QUERY, CACHE, POSITION };

vf_tensor vf_decode_attention(vf_graph *graph, vf_tensor query, vf_tensor kv_cache,
                              vf_tensor position, int heads) {
    vf_shape shape = vf_shape_of(graph, query), cache = vf_shape_of(graph, kv_cache);
    vf_node node = {VF_OP_DECODE_ATTENTION, .in = {query, kv_cache, position},
                    .attention.heads = heads};
    vf_require(graph, node.op,
               shape.rows == shape.clips && heads > 0 && shape.channels % heads == 0,
               "it takes one row a clip, whose channels divide among the heads");
    vf_require(graph, node.op, !cache.clips && cache.channels == 2 * shape.channels,
               "the KV cache is shared, and has a key and a value in each row");
    vf_require(graph, node.op, is_number_per_clip(graph, position),
               "the position is one number a clip");
    return vf_emit(graph, node, shape);
}

static double score(const float *query, const float *key, int depth) {
    double sum = 0;
    for (int channel = 0; channel < depth; channel++)
        sum += (double)query[channel] * key[channel];
    return sum / sqrt(depth);
}

// For the head whose channels begin at `first`.
static void attend(const vf_operands *o, int clip, int first, int depth) {
    vf_array cache = o->in[CACHE];
    const float *query = vf_row_of(o->in[QUERY], clip) + first;
    float *y = vf_row_of(o->out[0], clip) + first;
    int64_t rows = vf_cached_rows(o->in[POSITION].data[clip], cache.shape.rows);
    double largest = -INFINITY, sum = 0;
    for (int64_t j = 0; j < rows; j++)
        largest = fmax(largest, score(query, vf_row_of(cache, j) + first, depth));
    for (int64_t j = 0; j < rows; j++)
        sum += exp(score(query, vf_row_of(cache, j) + first, depth) - largest);
    memset(y, 0, (size_t)depth * sizeof *y);
    for (int64_t j = 0; j < rows; j++) {
        const float *key = vf_row_of(cache, j) + first, *value = key + o->out[0].shape.channels;
        double weight = exp(score(query, key, depth) - largest) / sum;
        for (int channel = 0; channel < depth; channel++)
            y[channel] += (float)(weight * value[channel]);
    }
}

static void decode_attention(const vf_operands *o) {
    vf_shape shape = o->out[0].shape;
    int depth = shape.channels / o->node->attention.heads;
    for (int clip = 0; clip < shape.clips; clip++)
        for (int first = 0; first < shape.channels; first += depth)
            attend(o, clip, first, depth);
}

// The position is not known when the graph is planned, so this counts a full cache.
static double decode_flops(const vf_graph *graph, const vf_node *node) {
    return 2.0 * graph->clips * (double)vf_elements(vf_shape_of(graph, node->in[CACHE]));
}

const vf_op_info vf_index_copy_op = {.reference = index_copy};
const vf_op_info vf_decode_attention_op = {decode_attention, .flops = decode_flops};
