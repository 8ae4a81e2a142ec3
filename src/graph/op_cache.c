// State that stays on the device between runs of a graph: writing rows of it in place, as PyTorch's
// index_copy_ does, and attention of new tokens over such a KV cache. Neither has a gradient.
#include "graph/rules.h"

// With one clip, a sum over the batch is that clip's rows as a shared tensor. `numbers` are those
// of the rows, and may be VF_NONE for one.
static vf_tensor as_shared(vf_graph *graph, vf_tensor x, vf_tensor numbers) {
    vf_shape shape = vf_shape_of(graph, x);
    vf_tensor sum = vf_batch_sum(graph, vf_shared_shape(shape.rows, shape.channels));
    vf_append(graph, (vf_node){VF_OP_SCATTER_SUM, {x, numbers}, {sum}});
    return sum;
}

static bool has_numbers(const vf_graph *graph, vf_tensor x, int64_t count) {
    vf_shape shape = vf_shape_of(graph, x);
    return shape.clips && shape.channels == 1 && shape.rows == count;
}

static void copy_rows(vf_graph *graph, int param, vf_tensor x, vf_tensor numbers, vf_tensor index) {
    vf_node node = {VF_OP_INDEX_COPY, .in = {vf_read(graph, param), VF_NONE, index}};
    vf_shape to = vf_shape_of(graph, node.in[0]), from = vf_shape_of(graph, x);
    vf_require(graph, node.op, from.clips == 1 && !graph->iteration,
               "it takes a batch of one clip, outside any scan");
    vf_require(graph, node.op, vf_info_of(graph, node.in[0])->kind == VF_PARAM,
               "it cannot follow an assignment to the same parameter");
    if (!vf_require(graph, node.op, from.channels == to.channels,
                    "the rows must fit the parameter"))
        return;
    node.in[1] = as_shared(graph, x, numbers);
    vf_append_update(graph, node, &param, 1);
}

void vf_index_copy(vf_graph *graph, int param, vf_tensor x, vf_tensor first_row) {
    vf_shape shape = vf_shape_of(graph, x);
    if (!vf_require(graph, VF_OP_INDEX_COPY, !first_row || has_numbers(graph, first_row, 1),
                    "the first row is one number"))
        return;
    vf_tensor numbers = shape.rows > 1 ? vf_arange(graph, shape) : VF_NONE;
    copy_rows(graph, param, x, numbers, first_row ? as_shared(graph, first_row, VF_NONE) : VF_NONE);
}

// The nodes are the same for one row as for many, so that one plan runs any number of them.
void vf_index_copy_each(vf_graph *graph, int param, vf_tensor x, vf_tensor rows) {
    vf_shape shape = vf_shape_of(graph, x);
    if (!vf_require(graph, VF_OP_INDEX_COPY, has_numbers(graph, rows, shape.rows),
                    "each row has one number"))
        return;
    vf_tensor numbers = vf_arange(graph, shape);
    copy_rows(graph, param, x, numbers, as_shared(graph, rows, numbers));
}

// The output is the memory of input 0.
static void index_copy(const vf_operands *o) {
    vf_array to = o->out[0], x = o->in[1], index = o->in[2];
    float first_row = index.data ? index.data[0] : 0;
    for (int64_t row = 0; row < x.shape.rows; row++) {
        float target = index.shape.rows > 1 ? index.data[row] : first_row + (float)row;
        if (target >= 0 && target < (float)to.shape.rows)
            memcpy(vf_row_of(to, (int64_t)target), vf_row_of(x, row),
                   (size_t)vf_row_bytes(x.shape));
    }
}

vf_tensor vf_decode_attention(vf_graph *graph, vf_tensor query, vf_tensor kv_cache,
                              vf_tensor position, vf_tensor table, int heads) {
    vf_shape shape = vf_shape_of(graph, query), cache = vf_shape_of(graph, kv_cache);
    vf_node node = {VF_OP_DECODE_ATTENTION, .in = {query, kv_cache, position, table},
                    .attention.heads = heads};
    vf_require(graph, node.op, heads > 0 && shape.channels % heads == 0,
               "the channels must divide among the heads");
    vf_require(graph, node.op, !cache.clips && cache.channels == 2 * shape.channels,
               "the KV cache is shared, and has a key and a value in each row");
    vf_require(graph, node.op,
               has_numbers(graph, position, shape.rows) &&
                   (!table || vf_shape_of(graph, table).starts == shape.starts),
               "each token has a position, and a row of the table if there is one");
    return vf_emit(graph, node, shape);
}

static double score(const float *query, const float *key, int depth) {
    double sum = 0;
    for (int channel = 0; channel < depth; channel++)
        sum += (double)query[channel] * key[channel];
    return sum / sqrt(depth);
}

// For the head whose channels begin at `first`.
static void attend(const vf_operands *o, int64_t token, int first, int depth) {
    const float *query = vf_row_of(o->in[VF_DECODE_QUERY], token) + first;
    float *y = vf_row_of(o->out[0], token) + first;
    int64_t rows = vf_attended_rows(o, token);
    double largest = -INFINITY, sum = 0;
    for (int64_t j = 0; j < rows; j++)
        largest = fmax(largest, score(query, vf_attended_row(o, token, j) + first, depth));
    for (int64_t j = 0; j < rows; j++)
        sum += exp(score(query, vf_attended_row(o, token, j) + first, depth) - largest);
    memset(y, 0, (size_t)depth * sizeof *y);
    for (int64_t j = 0; j < rows; j++) {
        const float *key = vf_attended_row(o, token, j) + first;
        const float *value = key + o->out[0].shape.channels;
        double weight = exp(score(query, key, depth) - largest) / sum;
        for (int channel = 0; channel < depth; channel++)
            y[channel] += (float)(weight * value[channel]);
    }
}

static void decode_attention(const vf_operands *o) {
    vf_shape shape = o->out[0].shape;
    int depth = shape.channels / o->node->attention.heads;
    for (int64_t token = 0; token < shape.rows; token++)
        for (int first = 0; first < shape.channels; first += depth)
            attend(o, token, first, depth);
}

// The positions are not known when the graph is planned, so this counts the last.
static double decode_flops(const vf_graph *graph, const vf_node *node) {
    int64_t positions = vf_cached_positions(vf_shape_of(graph, node->in[VF_DECODE_CACHE]),
                                            vf_shape_of(graph, node->in[VF_DECODE_TABLE]));
    return 4.0 * (double)positions * (double)vf_elements(vf_shape_of(graph, node->out[0]));
}

const vf_op_info vf_index_copy_op = {.reference = index_copy};
const vf_op_info vf_decode_attention_op = {decode_attention, .flops = decode_flops};
