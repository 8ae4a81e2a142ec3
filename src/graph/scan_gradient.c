// A scan's gradient is a scan in the other direction. Its body repeats the first one's from a
// checkpoint, and then passes gradients back through that, with a vf_autograd of its own. This is
// activation checkpointing over time (Chen et al., 2016).
#include "graph/rules.h"

enum { SMALL, LARGE }; // the factors of a CONV or a BMM

// A frame has a tiny share in the gradient of what every frame multiplies by: the weight of a
// vf_recurrent_linear, or the values that attention weighs. The operands are gathered over the
// segment instead, so that the large gradient is read and written once.
typedef struct {
    vf_node layer;
    int frames, gathered;
    vf_tensor inputs, slopes;
} stack;

typedef struct {
    vf_graph *graph;
    vf_autograd *outer, inner;
    int first, end; // the SCAN node and the SCAN_END node
    int known;      // how many tensors there were before
    // By tensor: its copy in the new body, or the gradient of an accumulator that it wrote.
    vf_tensor *twins;
    VF_LIST(stack) stacks;
} reversal;

static bool writes_out(const reversal *r, const vf_node *node) {
    return node->op == VF_OP_SLICE_ADD && vf_info_of(r->graph, node->out[0])->producer < r->first;
}

// False if the loss depends on nothing that the scan wrote.
static bool take_seeds(reversal *r) {
    bool any = false;
    for (int n = r->first + 1; n < r->end; n++) {
        vf_node node = r->graph->nodes.items[n];
        if (writes_out(r, &node) && !r->twins[node.out[0]])
            any |=
                (r->twins[node.out[0]] = vf_autograd_take_grad(r->outer, node.out[0])) != VF_NONE;
    }
    return any;
}

static vf_tensor twin_of(const reversal *r, vf_tensor x) {
    return vf_info_of(r->graph, x)->producer >= r->first ? r->twins[x] : x;
}

static void repeat(reversal *r, vf_node node) {
    vf_graph *graph = r->graph;
    for (int i = 0; i < VF_MAX_INPUTS; i++)
        node.in[i] = twin_of(r, node.in[i]);
    for (int i = 0; i < VF_MAX_OUTPUTS && node.out[i]; i++) {
        vf_tensor x = node.out[i];
        if (!vf_op_info_of(node.op)->accumulates &&
            (r->twins[x] = vf_new_tensor(graph, vf_shape_of(graph, x))))
            graph->tensors.items[r->twins[x]].kind = vf_info_of(graph, x)->kind;
        node.out[i] = twin_of(r, x);
    }
    vf_append(graph, node);
}

// A state's gradient comes from the iteration before, through an accumulator as its value did.
static void sow(reversal *r, vf_node put) {
    vf_tensor accumulator = put.out[0];
    bool is_state = put.slice.number > 0;
    if (is_state ? !vf_requires_grad(&r->inner, accumulator) : !r->twins[accumulator])
        return;
    put.in[0] = twin_of(r, put.in[0]);
    vf_slice_add_op.gradient(&r->inner, &put,
                             is_state ? vf_grad_accumulator(&r->inner, accumulator)
                                      : r->twins[accumulator]);
}

static bool is_stackable(const vf_graph *graph, const vf_node *node) {
    if (node->op == VF_OP_CONV)
        return node->conv.recurs;
    return node->op == VF_OP_BMM && node->form == VF_A_TRANSPOSED_B &&
           vf_shape_of(graph, node->in[SMALL]).channels == 1 &&
           vf_is_outside_scan(graph, node->in[LARGE]) && node->in[SMALL] != node->in[LARGE];
}

static stack *stack_of(reversal *r, const vf_node *node) {
    if (!is_stackable(r->graph, node) || !vf_info_of(r->graph, node->out[0])->read ||
        !vf_requires_grad(&r->inner, node->in[LARGE]))
        return NULL;
    for (int i = 0; i < r->stacks.count; i++) {
        stack *s = &r->stacks.items[i];
        if (s->layer.in[LARGE] == node->in[LARGE] &&
            (node->op == VF_OP_BMM || s->layer.conv.slope == node->conv.slope))
            return s;
    }
    return VF_PUSH(r->stacks, r->graph->error, (stack){*node})
               ? &r->stacks.items[r->stacks.count - 1]
               : NULL;
}

static void gather_row(vf_graph *graph, vf_tensor *accumulator, const stack *s, vf_tensor row) {
    if (!*accumulator)
        *accumulator = vf_new_accumulator(
            graph, vf_even_shape(graph, s->frames, vf_shape_of(graph, row).channels), false);
    vf_slice_add(graph, *accumulator, (vf_slice_settings){.number = s->gathered}, row);
}

static void gather_column(vf_graph *graph, vf_tensor *columns, const stack *s, vf_tensor column) {
    *columns =
        vf_emit(graph, (vf_node){VF_OP_WINDOW, {column, *columns}, .window = {0, -s->gathered}},
                vf_with_channels(vf_shape_of(graph, column), s->frames));
}

static void backward_stacked(reversal *r, stack *s, vf_node node) {
    vf_graph *graph = r->graph;
    vf_tensor large = node.in[LARGE], dy = vf_autograd_take_grad(&r->inner, node.out[0]);
    bool is_layer = node.op == VF_OP_CONV;
    if (dy) {
        (is_layer ? gather_row : gather_column)(graph, &s->inputs, s, node.in[SMALL]);
        gather_row(graph, &s->slopes, s, dy);
        r->inner.grads.items[large].requires_grad = false;
        vf_op_info_of(node.op)->gradient(&r->inner, &node, dy);
        r->inner.grads.items[large].requires_grad = true;
    }
    if (++s->gathered < s->frames || !s->inputs)
        return;
    if (is_layer)
        vf_append(graph, (vf_node){VF_OP_CONV_WGRAD,
                                   {s->inputs, s->slopes},
                                   {vf_grad_accumulator(&r->inner, large)},
                                   .conv = node.conv});
    else
        vf_accumulate_grad(&r->inner, large, vf_bmm(graph, VF_A_B, s->inputs, s->slopes));
}

static void backward_body(reversal *r, int first, int end) {
    for (int n = first; n < end; n++) {
        stack *s = stack_of(r, &r->graph->nodes.items[n]);
        if (s)
            s->frames++;
    }
    for (int n = end - 1; n >= first && vf_graph_ok(r->graph); n--) {
        vf_node node = r->graph->nodes.items[n];
        stack *s = stack_of(r, &node);
        if (s)
            backward_stacked(r, s, node);
        else
            vf_autograd_backward_node(&r->inner, node);
    }
}

// What the body read whole, such as attention's keys, gets a gradient on every iteration.
static void keep_gradients(reversal *r) {
    for (vf_tensor x = 0; x < r->known; x++)
        if (r->inner.grads.items[x].value)
            vf_slice_add(r->graph, vf_grad_accumulator(&r->inner, x), (vf_slice_settings){0},
                         r->inner.grads.items[x].value);
}

// Once gradients have passed through the nodes that made the kept tensors again, those give way to
// look-ups. Whatever only they needed is pruned.
static void look_up_kept(reversal *r) {
    vf_graph *graph = r->graph;
    for (vf_tensor x = 0; x < r->known && vf_graph_ok(graph); x++) {
        vf_tensor accumulator = vf_info_of(graph, x)->kept, twin = r->twins[x];
        if (accumulator && twin)
            graph->nodes.items[vf_info_of(graph, twin)->producer] =
                (vf_node){VF_OP_SLICE,
                          {accumulator, graph->iteration},
                          {twin},
                          graph->iterations,
                          .slice = {.per_iteration = 1}};
    }
}

static void reverse(reversal *r) {
    vf_graph *graph = r->graph;
    int iterations = graph->nodes.items[r->end].iterations;
    vf_open_scan(graph, iterations, iterations - 1);
    r->twins[graph->nodes.items[r->first].out[0]] = graph->iteration;
    int first = graph->nodes.count;
    for (int n = r->first + 1; n < r->end; n++) {
        vf_node node = graph->nodes.items[n];
        vf_require(graph, node.op,
                   node.op == VF_OP_SLICE_ADD || !vf_op_info_of(node.op)->accumulates,
                   "a scan with a gradient cannot add to a sum over the batch");
        if (!writes_out(r, &node))
            repeat(r, node);
    }
    int end = graph->nodes.count;
    if (vf_graph_ok(graph) && vf_autograd_catch_up(&r->inner)) {
        for (int n = r->first + 1; n < r->end; n++)
            if (writes_out(r, &graph->nodes.items[n]))
                sow(r, graph->nodes.items[n]);
        backward_body(r, first, end);
        keep_gradients(r);
        look_up_kept(r);
    }
    vf_close_scan(graph, -1);
    for (vf_tensor x = 0; x < r->known && vf_graph_ok(graph); x++)
        if (r->inner.grads.items[x].sum)
            vf_accumulate_grad(r->outer, x, r->inner.grads.items[x].sum);
}

int vf_autograd_backward_scan(vf_autograd *autograd, int end) {
    vf_graph *graph = autograd->graph;
    reversal r = {graph,
                  autograd,
                  vf_autograd_for(graph, autograd->weights),
                  .first = vf_info_of(graph, graph->nodes.items[end].out[0])->producer,
                  .end = end,
                  .known = graph->tensors.count,
                  .twins = vf_alloc(graph->tensors.count, sizeof(vf_tensor), graph->error)};
    if (r.twins && take_seeds(&r))
        reverse(&r);
    vf_autograd_free(&r.inner);
    vf_free(r.twins);
    vf_free(r.stacks.items);
    return r.first;
}
