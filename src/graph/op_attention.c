// Self-attention (Vaswani et al., 2017) with relative positions (Shaw, Uszkoreit and Vaswani,
// 2018) or their biases (Raffel et al., 2020). No scores are kept: the backward pass computes them
// again.
#include "graph/rules.h"

enum { QKV, KEYS, VALUES, DY, BIAS };

// Completes a node that has its inputs and all settings but the window and the dropout.
static vf_tensor emit(vf_graph *graph, vf_node node, float dropout_rate) {
    vf_shape shape = vf_shape_of(graph, node.in[QKV]), table = vf_shape_of(graph, node.in[KEYS]);
    int heads = node.attention.heads;
    if (!vf_require(graph, VF_OP_ATTENTION, shape.clips && shape.channels % (3 * heads) == 0,
                    "it takes clips whose channels divide among the heads"))
        return VF_NONE;
    int depth = shape.channels / 3 / heads, window = table.channels / depth / 2;
    vf_require(
        graph, VF_OP_ATTENTION,
        vf_same_shape(table, vf_shape_of(graph, node.in[VALUES])) &&
            (!node.in[KEYS] || vf_same_shape(table, vf_shared_shape(1, (2 * window + 1) * depth))),
        "both relative tables must have an odd number of entries for a head");
    node.attention.window = window;
    node.attention.dropout = vf_dropout_site(graph, dropout_rate);
    return vf_emit(graph, node, vf_with_channels(shape, shape.channels / 3));
}

vf_tensor vf_attention(vf_graph *graph, vf_tensor qkv, vf_tensor keys, vf_tensor values, int heads,
                       int reach, float dropout_rate) {
    vf_node node = {VF_OP_ATTENTION, .in = {qkv, keys, values},
                    .attention = {heads, .reach = reach}};
    return emit(graph, node, dropout_rate);
}

vf_tensor vf_causal_attention(vf_graph *graph, vf_tensor qkv, int heads, float dropout_rate) {
    vf_node node = {VF_OP_ATTENTION, .in = {qkv},
                    .attention = {heads, .reach = VF_ANY_REACH, .is_causal = true}};
    return emit(graph, node, dropout_rate);
}

vf_tensor vf_attention_by_head(vf_graph *graph, vf_tensor qkv, vf_tensor bias, int heads) {
    vf_shape table = vf_shape_of(graph, bias);
    vf_node node = {VF_OP_ATTENTION, .in = {qkv, [BIAS] = bias},
                    .attention = {heads, .reach = VF_ANY_REACH, .is_by_head = true}};
    vf_require(graph, node.op,
               !bias || (!table.clips && table.rows % 2 && heads % table.channels == 0),
               "a bias is shared, with an odd number of rows and channels that the heads repeat");
    return emit(graph, node, 0);
}

static void gradient(vf_autograd *autograd, const vf_node *node, vf_tensor dy) {
    vf_graph *graph = autograd->graph;
    vf_require(graph, node->op, !vf_requires_grad(autograd, node->in[BIAS]), "a bias cannot learn");
    vf_node back = *node;
    back.op = VF_OP_ATTENTION_GRAD;
    back.in[DY] = dy;
    for (int table = KEYS; table <= VALUES && node->in[table]; table++)
        back.out[table] =
            vf_new_tensor(graph, vf_even_shape(graph, node->attention.heads,
                                               vf_shape_of(graph, node->in[table]).channels));
    vf_accumulate_grad(autograd, node->in[QKV],
                       vf_emit(graph, back, vf_shape_of(graph, node->in[QKV])));
    for (int table = KEYS; table <= VALUES; table++)
        if (vf_requires_grad(autograd, node->in[table]))
            vf_add_rows(graph, vf_grad_accumulator(autograd, node->in[table]), back.out[table],
                        VF_NONE);
}

static double flops(const vf_graph *graph, const vf_node *node) {
    vf_shape shape = vf_shape_of(graph, node->in[QKV]);
    double pairs = 0, products = node->op == VF_OP_ATTENTION ? 2 : 5;
    for (int clip = 0; clip < shape.clips; clip++)
        pairs += pow((double)vf_clip_rows(shape, clip), 2);
    return (node->attention.is_causal ? 1 : 2) * products * pairs * shape.channels / 3;
}

// One position of one head, looking at the others.
typedef struct {
    const vf_operands *o;
    int clip, head, depth;
    int64_t i;
} query;

static float *head_in(const query *q, vf_array array, int64_t row, int third) {
    return vf_head_in(q->o, vf_clip_of(array, q->clip), row, q->head, third);
}

// Where position j's entry is in a relative table, or -1.
static int64_t relative_at(const query *q, int64_t j) {
    int window = q->o->node->attention.window;
    return q->o->in[KEYS].data && llabs(j - q->i) <= window ? (j - q->i + window) * q->depth : -1;
}

// A channel of position j's key or value, as the query sees it.
static double seen(const query *q, int which, int64_t j, int channel) {
    int64_t at = relative_at(q, j);
    return (double)head_in(q, q->o->in[QKV], j, which)[channel] +
           (at < 0 ? 0 : q->o->in[which].data[at + channel]);
}

static double product(const query *q, const float *vector, int which, int64_t j) {
    double sum = 0;
    for (int channel = 0; channel < q->depth; channel++)
        sum += vector[channel] * seen(q, which, j, channel);
    return sum;
}

static double score(const query *q, int64_t j) {
    vf_array bias = q->o->in[BIAS];
    return product(q, head_in(q, q->o->in[QKV], q->i, 0), KEYS, j) / sqrt(q->depth) +
           (bias.data ? vf_attention_bias_at(bias, q->head, j - q->i) : 0);
}

static void pass_back(const query *q, int which, int64_t j, double weight, const float *vector) {
    int64_t at = relative_at(q, j);
    for (int channel = 0; channel < q->depth; channel++) {
        float term = (float)(weight * vector[channel]);
        head_in(q, q->o->out[QKV], j, which)[channel] += term;
        if (at >= 0)
            vf_row_of(vf_clip_of(q->o->out[which], q->clip), q->head)[at + channel] += term;
    }
}

static void attend(const query *q) {
    const vf_operands *o = q->o;
    const vf_attention_settings *a = &o->node->attention;
    int64_t length = vf_clip_rows(o->in[QKV].shape, q->clip);
    int64_t first = vf_max(0, q->i - a->reach);
    int64_t end = vf_min(length, q->i + (a->is_causal ? 0 : a->reach) + 1);
    vf_mask mask = vf_mask_of(a->dropout, o->in[QKV].shape.first_clip + q->clip);
    const float *dy = o->in[DY].data ? head_in(q, o->in[DY], q->i, 0) : NULL;
    float *out = head_in(q, o->out[0], q->i, 0);
    double maximum = -INFINITY, sum = 0, mean_slope = 0;
    for (int64_t j = first; j < end; j++)
        maximum = fmax(maximum, score(q, j));
    for (int64_t j = first; j < end; j++) {
        double keep = vf_mask_at(mask, (uint32_t)((q->head * length + j) * length + q->i));
        sum += exp(score(q, j) - maximum);
        mean_slope += dy ? exp(score(q, j) - maximum) * keep * product(q, dy, VALUES, j) : 0;
    }
    for (int64_t j = first; j < end; j++) {
        double keep = vf_mask_at(mask, (uint32_t)((q->head * length + j) * length + q->i));
        double p = exp(score(q, j) - maximum) / sum;
        double dscore =
            dy ? p * (keep * product(q, dy, VALUES, j) - mean_slope / sum) / sqrt(q->depth) : 0;
        for (int c = 0; c < q->depth; c++)
            out[c] += (float)(dy ? dscore * seen(q, KEYS, j, c) : p * keep * seen(q, VALUES, j, c));
        if (dy) {
            pass_back(q, KEYS, j, dscore, head_in(q, o->in[QKV], q->i, 0));
            pass_back(q, VALUES, j, p * keep, dy);
        }
    }
}

static void attention(const vf_operands *o) {
    vf_shape shape = o->in[QKV].shape;
    int heads = o->node->attention.heads;
    for (int i = 0; i < VF_MAX_OUTPUTS && o->out[i].data; i++)
        memset(o->out[i].data, 0, (size_t)vf_shape_bytes(o->out[i].shape));
    for (query q = {o, .depth = shape.channels / 3 / heads}; q.clip < shape.clips; q.clip++)
        for (q.head = 0; q.head < heads; q.head++)
            for (q.i = 0; q.i < vf_clip_rows(shape, q.clip); q.i++)
                attend(&q);
}

const vf_op_info vf_attention_op = {attention, gradient, .flops = flops};
const vf_op_info vf_attention_grad_op = {attention, .flops = flops};
