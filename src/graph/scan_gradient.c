// A scan's gradient is a scan in the other direction. Its body repeats the first one's from a
// checkpoint, and then passes gradients back through that, on a tape of its own (Chen et al.,
// 2016).
#include "graph/rules.h"

enum { SMALL, LARGE }; // the factors of a CONV or a PRODUCT

// A frame has a tiny share in the gradient of what every frame multiplies by: the kernel of a
// vf_recurrent_product, or the values that attention weighs. The operands are gathered over the
// segment instead, so that the large gradient is read and written once.
typedef struct {
    vf_node layer;
    int frames, gathered;
    vf_tensor inputs, slopes;
} stack;

typedef struct {
    vf_graph *graph;
    vf_tape *outer, inner;
    int first, end; // the SCAN node and the SCAN_END node
    int known;      // how many tensors there were before
    vf_tensor
        *twins; // by tensor: its copy in the new body, or the gradient of a sheet that it wrote
    VF_LIST(stack) stacks;
} reversal;

static bool writes_out(const reversal *r, const vf_node *node) {
    return node->op == VF_OP_PUT && vf_info_of(r->graph, node->out[0])->producer < r->first;
}

// False if the loss depends on nothing that the scan wrote.
static bool take_seeds(reversal *r) {
    bool any = false;
    for (int n = r->first + 1; n < r->end; n++) {
        vf_node node = r->graph->nodes.items[n];
        if (writes_out(r, &node) && !r->twins[node.out[0]])
            any |= (r->twins[node.out[0]] = vf_tape_take(r->outer, node.out[0])) != VF_NONE;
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
        if (!vf_op_info_of(node.op)->sums &&
            (r->twins[x] = vf_new_tensor(graph, vf_shape_of(graph, x))))
            graph->tensors.items[r->twins[x]].kind = vf_info_of(graph, x)->kind;
        node.out[i] = twin_of(r, x);
    }
    vf_append(graph, node);
}

// A state's gradient comes from the turn before, through a sheet as its value did.
static void sow(reversal *r, vf_node put) {
    vf_tensor sheet = put.out[0];
    bool is_state = put.piece.number > 0;
    if (is_state ? !vf_tape_wants(&r->inner, sheet) : !r->twins[sheet])
        return;
    put.in[0] = twin_of(r, put.in[0]);
    vf_put_op.gradient(&r->inner, &put, is_state ? vf_tape_sum(&r->inner, sheet) : r->twins[sheet]);
}

static bool is_stackable(const vf_graph *graph, const vf_node *node) {
    if (node->op == VF_OP_CONV)
        return node->conv.recurs;
    return node->op == VF_OP_PRODUCT && node->form == VF_A_TRANSPOSED_B &&
           vf_shape_of(graph, node->in[SMALL]).channels == 1 &&
           vf_is_outside_scan(graph, node->in[LARGE]) && node->in[SMALL] != node->in[LARGE];
}

static stack *stack_of(reversal *r, const vf_node *node) {
    if (!is_stackable(r->graph, node) || !vf_info_of(r->graph, node->out[0])->read ||
        !vf_tape_wants(&r->inner, node->in[LARGE]))
        return NULL;
    for (int i = 0; i < r->stacks.count; i++) {
        stack *s = &r->stacks.items[i];
        if (s->layer.in[LARGE] == node->in[LARGE] &&
            (node->op == VF_OP_PRODUCT || s->layer.conv.slope == node->conv.slope))
            return s;
    }
    return VF_PUSH(r->stacks, r->graph->error, (stack){*node})
               ? &r->stacks.items[r->stacks.count - 1]
               : NULL;
}

static void gather_row(vf_graph *graph, vf_tensor *sheet, const stack *s, vf_tensor row) {
    if (!*sheet)
        *sheet = vf_new_sum(
            graph, vf_even_shape(graph, s->frames, vf_shape_of(graph, row).channels), false);
    vf_put(graph, *sheet, (vf_piece){.number = s->gathered}, row);
}

static void gather_column(vf_graph *graph, vf_tensor *columns, const stack *s, vf_tensor column) {
    *columns =
        vf_emit(graph, (vf_node){VF_OP_WINDOW, {column, *columns}, .window = {0, -s->gathered}},
                vf_with_channels(vf_shape_of(graph, column), s->frames));
}

static void pull_stacked(reversal *r, stack *s, vf_node node) {
    vf_graph *graph = r->graph;
    vf_tensor large = node.in[LARGE], dy = vf_tape_take(&r->inner, node.out[0]);
    bool is_layer = node.op == VF_OP_CONV;
    if (dy) {
        (is_layer ? gather_row : gather_column)(graph, &s->inputs, s, node.in[SMALL]);
        gather_row(graph, &s->slopes, s, dy);
        r->inner.adjoints.items[large].wanted = false;
        vf_op_info_of(node.op)->gradient(&r->inner, &node, dy);
        r->inner.adjoints.items[large].wanted = true;
    }
    if (++s->gathered < s->frames || !s->inputs)
        return;
    if (is_layer)
        vf_append(graph, (vf_node){VF_OP_KERNEL_GRAD,
                                   {s->inputs, s->slopes},
                                   {vf_tape_sum(&r->inner, large)},
                                   .conv = node.conv});
    else
        vf_tape_add(&r->inner, large, vf_clip_product(graph, VF_A_B, s->inputs, s->slopes));
}

static void pull_body(reversal *r, int first, int end) {
    for (int n = first; n < end; n++) {
        stack *s = stack_of(r, &r->graph->nodes.items[n]);
        if (s)
            s->frames++;
    }
    for (int n = end - 1; n >= first && vf_graph_ok(r->graph); n--) {
        vf_node node = r->graph->nodes.items[n];
        stack *s = stack_of(r, &node);
        if (s)
            pull_stacked(r, s, node);
        else
            vf_tape_pull_node(&r->inner, node);
    }
}

// What the body read whole, such as attention's keys, gets a gradient on every turn.
static void keep_gradients(reversal *r) {
    for (vf_tensor x = 0; x < r->known; x++)
        if (r->inner.adjoints.items[x].value)
            vf_put(r->graph, vf_tape_sum(&r->inner, x), (vf_piece){0},
                   r->inner.adjoints.items[x].value);
}

// Once gradients have passed through the nodes that made the kept tensors again, those give way to
// look-ups. Whatever only they needed is pruned.
static void look_up_kept(reversal *r) {
    vf_graph *graph = r->graph;
    for (vf_tensor x = 0; x < r->known && vf_graph_ok(graph); x++) {
        vf_tensor sheet = vf_info_of(graph, x)->kept, twin = r->twins[x];
        if (sheet && twin)
            graph->nodes.items[vf_info_of(graph, twin)->producer] = (vf_node){
                VF_OP_TAKE, {sheet, graph->turn}, {twin}, graph->turns, .piece = {.per_turn = 1}};
    }
}

static void reverse(reversal *r) {
    vf_graph *graph = r->graph;
    int turns = graph->nodes.items[r->end].turns;
    vf_open_scan(graph, turns, turns - 1);
    r->twins[graph->nodes.items[r->first].out[0]] = graph->turn;
    int first = graph->nodes.count;
    for (int n = r->first + 1; n < r->end; n++) {
        vf_node node = graph->nodes.items[n];
        vf_require(graph, node.op, node.op == VF_OP_PUT || !vf_op_info_of(node.op)->sums,
                   "a scan with a gradient cannot add to a sum over the batch");
        if (!writes_out(r, &node))
            repeat(r, node);
    }
    int end = graph->nodes.count;
    if (vf_graph_ok(graph) && vf_tape_catch_up(&r->inner)) {
        for (int n = r->first + 1; n < r->end; n++)
            if (writes_out(r, &graph->nodes.items[n]))
                sow(r, graph->nodes.items[n]);
        pull_body(r, first, end);
        keep_gradients(r);
        look_up_kept(r);
    }
    vf_close_scan(graph, -1);
    for (vf_tensor x = 0; x < r->known && vf_graph_ok(graph); x++)
        if (r->inner.adjoints.items[x].sum)
            vf_tape_add(r->outer, x, r->inner.adjoints.items[x].sum);
}

int vf_pull_scan(vf_tape *tape, int end) {
    vf_graph *graph = tape->graph;
    reversal r = {graph,
                  tape,
                  vf_tape_for(graph, tape->weights),
                  .first = vf_info_of(graph, graph->nodes.items[end].out[0])->producer,
                  .end = end,
                  .known = graph->tensors.count,
                  .twins = vf_alloc(graph->tensors.count, sizeof(vf_tensor), graph->error)};
    if (r.twins && take_seeds(&r))
        reverse(&r);
    vf_tape_free(&r.inner);
    vf_free(r.twins);
    vf_free(r.stacks.items);
    return r.first;
}
