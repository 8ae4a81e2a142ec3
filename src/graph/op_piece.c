// Taking a piece of each clip's rows, and adding one to a sheet. Each is the other's gradient.
#include "graph/rules.h"

static vf_tensor turn_for(const vf_graph *graph, vf_piece piece) {
    return piece.per_turn ? graph->turn : VF_NONE;
}

vf_tensor vf_take(vf_graph *graph, vf_tensor x, vf_piece piece, vf_shape rows) {
    vf_shape from = vf_shape_of(graph, x);
    vf_require(graph, VF_OP_TAKE, from.clips && rows.clips, "it takes rows of clips");
    return vf_emit(graph, (vf_node){VF_OP_TAKE, .in = {x, turn_for(graph, piece)}, .piece = piece},
                   vf_with_channels(rows, from.channels));
}

void vf_put(vf_graph *graph, vf_tensor sheet, vf_piece piece, vf_tensor y) {
    vf_shape to = vf_shape_of(graph, sheet);
    if (vf_require(graph, VF_OP_PUT, to.clips && to.channels == vf_shape_of(graph, y).channels,
                   "it adds rows to a sheet of their width"))
        vf_append(graph,
                  (vf_node){VF_OP_PUT, {y, turn_for(graph, piece)}, {sheet}, .piece = piece});
}

vf_tensor vf_stretch(vf_graph *graph, vf_tensor x, int first, vf_shape like) {
    return vf_take(graph, x, (vf_piece){.shift = first}, like);
}

vf_tensor vf_pad(vf_graph *graph, vf_tensor x) {
    return vf_stretch(graph, x, 0, vf_even_shape(graph, vf_longest_clip(vf_shape_of(graph, x)), 1));
}

static void move_pieces(const vf_operands *o) {
    bool takes = o->node->op == VF_OP_TAKE;
    for (int clip = 0; clip < o->in[0].shape.clips; clip++) {
        vf_array whole = vf_clip_of(takes ? o->in[0] : o->out[0], clip);
        vf_array part = vf_clip_of(takes ? o->out[0] : o->in[0], clip);
        int64_t start =
            vf_piece_start(o->node->piece, vf_clip_of(o->in[1], clip).data, part.shape.rows);
        for (int64_t i = 0; i < vf_elements(part.shape); i++) {
            int64_t at = start * part.shape.channels + i;
            bool inside = at >= 0 && at < vf_elements(whole.shape);
            if (takes)
                part.data[i] = inside ? whole.data[at] : 0;
            else if (inside)
                whole.data[at] += part.data[i];
        }
    }
}

// A stretch's gradient is the opposite stretch, which unlike a sheet can be recomputed.
static void take_gradient(vf_tape *tape, const vf_node *node, vf_tensor dy) {
    vf_graph *graph = tape->graph;
    vf_tensor x = node->in[0];
    if (graph->turn)
        vf_put(graph, vf_tape_sum(tape, x), node->piece, dy);
    else
        vf_tape_add(tape, x, vf_stretch(graph, dy, -node->piece.shift, vf_shape_of(graph, x)));
}

static void put_gradient(vf_tape *tape, const vf_node *node, vf_tensor dy) {
    vf_tensor y = node->in[0];
    if (vf_tape_wants(tape, y))
        vf_tape_add(tape, y, vf_take(tape->graph, dy, node->piece, vf_shape_of(tape->graph, y)));
}

const vf_op_info vf_take_op = {"take", move_pieces, .gradient = take_gradient};
const vf_op_info vf_put_op = {"put", move_pieces, put_gradient, .sums = true};
const vf_op_info vf_scan_end_op = {"scan_end", move_pieces, .sums = true};
