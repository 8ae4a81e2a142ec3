// Autocast: brings bf16 into a finished graph, which was built as if all were float32.
//
// A product with a learned weight rounds its factors. What follows from such products is an
// activation, and is stored as bf16 if the backward pass needs it, or if that takes no conversion.
// Products read and write bf16 themselves; other ops get a CAST before or after, which a back end
// may fold into them. The forward pass reads the rounded tensor too, so anything can be recomputed
// from it.
//
// Whatever has one channel stays float32: waveforms, indices, scores and losses. So do gradients,
// and all that a scan's body touches.
//
// The same products may round to TF32 instead, which changes no tensor's type. In either precision,
// tensor cores may also round the factors of attention and of other products of activations.
#include "graph/passes.h"

typedef struct {
    bool is_learned;    // shared, and made from weights
    bool is_activation; // see above
    bool is_kept;       // the backward pass reads it
    bool needs_cast;    // as bf16
    bool is_in_scan;
} usage;

static bool has_channels(const vf_graph *graph, vf_tensor x) {
    return vf_shape_of(graph, x).channels > 1;
}

static bool should_round(const vf_graph *graph, const vf_node *node, const usage *usages) {
    if (node->op == VF_OP_BMM)
        return usages[node->in[0]].is_activation || usages[node->in[1]].is_activation;
    if (!vf_is_convolution(node))
        return true;
    if (!has_channels(graph, node->in[0]))
        return false;
    if (node->op == VF_OP_CONV_WGRAD)
        return has_channels(graph, node->in[1]);
    return has_channels(graph, node->out[0]) && usages[node->in[VF_CONV_WEIGHT]].is_learned;
}

static void survey_node(vf_graph *graph, vf_node *node, usage *usages) {
    const vf_tensor_info *result = vf_info_of(graph, node->out[0]);
    bool is_exact = node->precision == VF_PRECISION_FLOAT32;
    if (!should_round(graph, node, usages))
        node->precision = VF_PRECISION_FLOAT32;
    bool rounds = vf_is_convolution(node) && node->precision != VF_PRECISION_FLOAT32;
    if (rounds && node->precision == VF_PRECISION_BF16)
        node->conv.rounds = true;
    bool from_weights = false, from_activations = false;
    for (int i = 0; i < VF_MAX_INPUTS; i++) {
        usage *input = &usages[node->in[i]];
        from_weights |= input->is_learned;
        from_activations |= input->is_activation;
        input->is_kept |= result->gradient;
        input->needs_cast |= !vf_takes_bf16(node, i) || i == VF_CONV_ADDEND;
        input->is_in_scan |= node->iterations > 0;
    }
    if (result->kind != VF_VALUE || !node->out[0])
        return;
    usage *own = &usages[node->out[0]];
    own->is_learned = from_weights && !result->shape.clips;
    own->is_activation = !is_exact && result->shape.clips && has_channels(graph, node->out[0]) &&
                         !result->gradient &&
                         (rounds || (from_activations && vf_op_info_of(node->op)->gradient));
    own->needs_cast = !vf_rounds(node) || node->in[VF_CONV_ADDEND];
    own->is_in_scan = node->iterations > 0;
}

// A network from a file of its own stays exact, unless it is stored as bf16.
static bool is_weight(const vf_param *param) {
    return vf_is_saved(param->role) || param->shape.type == VF_BF16;
}

static void choose_activations(vf_graph *graph) {
    usage *usages = vf_alloc(graph->tensors.count, sizeof *usages, graph->error);
    for (vf_tensor x = 0; usages && x < graph->tensors.count; x++) {
        const vf_tensor_info *info = vf_info_of(graph, x);
        usages[x].is_learned =
            info->kind == VF_PARAM && is_weight(&graph->params->items[info->param]);
    }
    // A flow's loss holds the determinant of its matrix, so the flow must apply that very matrix.
    for (int n = 0; usages && n < graph->nodes.count; n++)
        if (graph->nodes.items[n].op == VF_OP_INVERT)
            usages[graph->nodes.items[n].in[0]].is_learned = false;
    for (int n = 0; usages && n < graph->nodes.count; n++)
        survey_node(graph, &graph->nodes.items[n], usages);
    for (vf_tensor x = 0; usages && x < graph->tensors.count; x++)
        if (graph->precision == VF_PRECISION_BF16 && usages[x].is_activation &&
            !usages[x].is_in_scan && (usages[x].is_kept || !usages[x].needs_cast))
            graph->tensors.items[x].shape.type = VF_BF16;
    vf_free(usages);
}

// Whether there are any.
static bool restore_frozen_weights(vf_graph *graph) {
    bool any = false;
    for (vf_tensor x = 0; x < graph->tensors.count; x++) {
        vf_tensor_info *info = &graph->tensors.items[x];
        if (info->kind == VF_PARAM && graph->params->items[info->param].shape.type == VF_BF16) {
            vf_require(graph, VF_OP_CAST, info->producer < 0, "only a frozen weight can be bf16");
            info->shape.type = VF_BF16;
            any = true;
        }
    }
    return any;
}

static bool is_bf16(const vf_graph *graph, vf_tensor x) {
    return vf_shape_of(graph, x).type == VF_BF16;
}

static vf_tensor float_like(vf_graph *graph, vf_tensor x) {
    return vf_new_tensor(graph, vf_with_type(vf_shape_of(graph, x), VF_F32));
}

// Each reader widens for itself, so that no float32 copy lasts.
static void push_with_casts(vf_graph *graph, vf_node node) {
    vf_tensor result = node.out[0], addend = node.in[VF_CONV_ADDEND];
    bool writes_bf16 =
        is_bf16(graph, result) && vf_rounds(&node) && (!addend || is_bf16(graph, addend));
    for (int i = 0; i < VF_MAX_INPUTS; i++) {
        vf_tensor x = node.in[i];
        if (!is_bf16(graph, x) || (vf_takes_bf16(&node, i) && (i != VF_CONV_ADDEND || writes_bf16)))
            continue;
        vf_require(graph, node.op, !node.iterations, "in a scan, only a weight can be bf16");
        node.in[i] = float_like(graph, x);
        vf_relist(graph, (vf_node){VF_OP_CAST, {x}, {node.in[i]}});
    }
    if (is_bf16(graph, result) && !writes_bf16)
        node.out[0] = float_like(graph, result);
    vf_relist(graph, node);
    if (node.out[0] != result)
        vf_relist(graph, (vf_node){VF_OP_CAST, {node.out[0]}, {result}});
}

void vf_apply_autocast(vf_graph *graph) {
    if (graph->precision != VF_PRECISION_FLOAT32)
        choose_activations(graph);
    if (!restore_frozen_weights(graph) && graph->precision != VF_PRECISION_BF16)
        return;
    int count = 0;
    vf_node *nodes = vf_unlist_nodes(graph, &count);
    for (int n = 0; n < count && vf_graph_ok(graph); n++)
        push_with_casts(graph, nodes[n]);
    vf_free(nodes);
}

// What a CAST has widened to `x`, or else VF_NONE.
static vf_tensor narrow_source(const vf_graph *graph, vf_tensor x) {
    const vf_node *producer = vf_producer_of(graph, x);
    return producer && producer->op == VF_OP_CAST && !is_bf16(graph, x) ? producer->in[0] : VF_NONE;
}

static void read_past_casts(vf_graph *graph, vf_bf16_rule *takes_bf16, int *readers) {
    for (vf_node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count; node++)
        for (int i = 0; i < VF_MAX_INPUTS; i++) {
            vf_tensor source = narrow_source(graph, node->in[i]);
            if (source && takes_bf16(node, i))
                node->in[i] = source;
            readers[node->in[i]]++;
        }
}

// Whether the CAST can go: nothing reads it, or the node before has taken over its result.
static bool absorb_cast(vf_graph *graph, vf_node cast, vf_bf16_rule *takes_bf16,
                        const int *readers) {
    vf_tensor_info *from = &graph->tensors.items[cast.in[0]],
                   *to = &graph->tensors.items[cast.out[0]];
    if (!readers[cast.out[0]]) {
        to->producer = -1;
        return true;
    }
    if (!is_bf16(graph, cast.out[0]) || from->kind != VF_VALUE || readers[cast.in[0]] > 1)
        return false;
    vf_node *producer = &graph->nodes.items[from->producer];
    if (producer->out[0] != cast.in[0] || !takes_bf16(producer, VF_MAX_INPUTS))
        return false;
    producer->out[0] = cast.out[0];
    to->producer = from->producer;
    from->producer = -1;
    return true;
}

bool vf_fold_casts(vf_graph *graph, vf_bf16_rule *takes_bf16) {
    if (!takes_bf16)
        return true;
    int *readers = vf_alloc(graph->tensors.count, sizeof *readers, graph->error);
    if (!readers)
        return false;
    read_past_casts(graph, takes_bf16, readers);
    int count = graph->nodes.count;
    graph->nodes.count = 0; // each is listed again, no later than it was
    for (int n = 0; n < count; n++) {
        vf_node node = graph->nodes.items[n];
        if (node.op != VF_OP_CAST || !absorb_cast(graph, node, takes_bf16, readers))
            vf_relist(graph, node);
    }
    vf_free(readers);
    return true;
}
