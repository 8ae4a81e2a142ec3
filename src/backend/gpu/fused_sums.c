// The fused ops whose threads sum together. A sum over many rows is two ops: groups leave their
// parts in the workspace, and a later launch adds those. The order depends only on the call.
#include "backend/gpu/fused.h"

enum {
    PART_ELEMENTS = 8192,
    MAX_PARTS = 512,
    MIN_LANES = 8,     // that read a whole line of the cache together
    COLUMN_LANES = 32, // of a group that has only some columns
};

// The operands of COLUMN_SUM. MATRIX_VECTOR has the same addend.
enum { TERMS, FACTORS, ROW_FACTORS, ADDEND };

static int quads_in_row(const vf_fused_op *op) {
    return op->is_aligned ? op->width / VF_QUAD : op->width;
}

// A power of two, which the row needs or else which is enough.
static void set_lanes(vf_fused_op *op, int64_t enough) {
    op->lane_bits = 0;
    while (1 << op->lane_bits < vf_min(vf_min(enough, quads_in_row(op)), VF_GROUP_THREADS))
        op->lane_bits++;
}

static vf_queued_op op_on(int kind, vf_view x, vf_view result) {
    static const vf_node outside_scan;
    return vf_fused_op_for(&(vf_call){&outside_scan, {x}, {result}}, kind, x.shape);
}

// For an op that sums along each row. No group gets fewer rows than it has threads for.
static void set_row_lanes(vf_queued_op *q) {
    vf_fused_op *op = &q->op;
    set_lanes(op, vf_max(quads_in_row(op) / VF_LOADS_AHEAD, MIN_LANES));
    if (!op->by_clip)
        q->groups = (int)vf_ceil_div(op->rows, VF_GROUP_THREADS >> op->lane_bits);
}

bool vf_fuse_row_norm(vf_queue *queue, const vf_call *call, vf_error *error) {
    vf_op op = call->node->op;
    bool is_weight = op == VF_OP_WEIGHT_NORM || op == VF_OP_WEIGHT_NORM_GRAD;
    vf_queued_op q = vf_fused_op_for(call, is_weight ? VF_FUSED_WEIGHT_NORM : VF_FUSED_LAYER_NORM,
                                     call->in[0].shape);
    q.op.as.row.value = call->node->value;
    q.operands[VF_SECOND_RESULT] = call->out[1];
    q.written |= 1 << VF_SECOND_RESULT;
    set_row_lanes(&q);
    return vf_enqueue(queue, &q, error);
}

bool vf_fuse_softmax(vf_queue *queue, const vf_call *call, vf_error *error) {
    vf_queued_op q = vf_fused_op_for(call, VF_FUSED_SOFTMAX, call->in[0].shape);
    return vf_enqueue(queue, &q, error);
}

// Products with each clip's own vector.

// Every clip has all rows of a shared matrix to itself.
static vf_queued_op clip_product(const vf_call *call, int kind, vf_view matrix) {
    bool is_layer = vf_is_convolution(call->node);
    vf_queued_op q = op_on(kind, matrix, call->out[0]);
    q.operands[ADDEND] = call->in[vf_op_info_of(call->node->op)->addend];
    q.op.mode = is_layer && vf_rounds(call->node) ? VF_ROUNDS : 0;
    q.op.as.row.value = 1;
    vf_divide_by_clip(&q, call->in[0].shape);
    if (!matrix.shape.clips) {
        q.op.mode |= VF_SHARED(0);
        q.clips = matrix.shape;
    }
    return q;
}

// A BMM, a CONV of one row for each clip, or a CONV to one channel.
bool vf_fuse_matrix_vector(vf_queue *queue, const vf_call *call, vf_error *error) {
    bool is_layer = call->node->op == VF_OP_CONV;
    int matrix = is_layer && call->out[0].shape.channels > 1 ? VF_CONV_WEIGHT : 0;
    vf_queued_op q = clip_product(call, VF_FUSED_MATRIX_VECTOR, call->in[matrix]);
    q.operands[1] = call->in[1 - matrix];
    q.op.mode |= q.operands[1].shape.clips ? 0 : VF_SHARED(1);
    set_lanes(&q.op, MIN_LANES);
    return vf_enqueue(queue, &q, error);
}

// A BMM, a CONV_TRANSPOSE of one row for each clip, or a SCATTER, whose vector is all ones.
bool vf_fuse_vector_matrix(vf_queue *queue, const vf_call *call, vf_error *error) {
    bool scatters = call->node->op == VF_OP_SCATTER;
    vf_queued_op q = clip_product(call, VF_FUSED_COLUMN_SUM, call->in[scatters ? 0 : 1]);
    q.operands[ROW_FACTORS] = scatters ? (vf_view){0} : call->in[0];
    q.operands[ADDEND] = scatters ? (vf_view){0} : q.operands[ADDEND];
    set_lanes(&q.op, VF_GROUP_THREADS);
    return vf_enqueue(queue, &q, error);
}

// Sums over many rows.

static void divide_in_parts(vf_queued_op *q, int64_t most) {
    int64_t elements = (int64_t)q->op.rows * q->op.width / q->op.across;
    q->groups = q->op.across * (int)vf_clamp(vf_min(elements / PART_ELEMENTS, most), 1,
                                             vf_min(q->op.rows, MAX_PARTS));
    q->has_parts = true;
}

static vf_queued_op column_sum_of(vf_view x, vf_view result, int64_t max_parts) {
    vf_queued_op q = op_on(VF_FUSED_COLUMN_SUM, x, result);
    q.op.as.row.value = 1;
    set_lanes(&q.op, COLUMN_LANES);
    q.op.across = (unsigned char)vf_min(vf_ceil_div(quads_in_row(&q.op), COLUMN_LANES), UINT8_MAX);
    divide_in_parts(&q, max_parts);
    return q;
}

// Queues an op whose result is the call's, so that it leaves its parts in the workspace instead.
static bool leave_parts(vf_queue *queue, const vf_call *call, vf_queued_op *q, int width,
                        vf_error *error) {
    q->operands[VF_RESULT] = vf_room_for_parts(queue, call, q->groups / q->op.across, width);
    return vf_enqueue(queue, q, error);
}

// Ends a column sum, in two steps if it has several parts.
static bool sum_columns(vf_queue *queue, const vf_call *call, vf_queued_op q, vf_view addend,
                        vf_error *error) {
    vf_view result = q.operands[VF_RESULT];
    if (q.groups > q.op.across) {
        if (!leave_parts(queue, call, &q, q.op.width, error))
            return false;
        q = column_sum_of(q.operands[VF_RESULT], result, 1);
    }
    q.operands[ADDEND] = addend;
    return vf_enqueue(queue, &q, error);
}

// Also a CONV_WGRAD whose narrow side has one channel.
bool vf_fuse_column_sum(vf_queue *queue, const vf_call *call, vf_error *error) {
    vf_shape x = call->in[0].shape;
    int64_t max_parts = VF_MAX_PART_FLOATS / x.channels;
    vf_queued_op q = column_sum_of(call->in[0], call->out[0], max_parts);
    q.operands[call->node->op == VF_OP_CONV_WGRAD ? ROW_FACTORS : FACTORS] = call->in[1];
    if (vf_goes_by_clip(call, x) && x.clips <= max_parts) {
        vf_divide_by_clip(&q, x);
        q.op.across = 1;
        set_lanes(&q.op, VF_GROUP_THREADS);
    }
    return sum_columns(queue, call, q, call->out[0], error);
}

bool vf_fuse_distance(vf_queue *queue, const vf_call *call, vf_error *error) {
    const vf_distance_settings *d = &call->node->distance;
    vf_queued_op q = op_on(VF_FUSED_DISTANCE, call->in[0], call->out[0]);
    q.operands[1] = call->in[1];
    q.op.mode = d->squared;
    q.op.as.row = (vf_row_arguments){.slope = d->slope, .target = d->target};
    divide_in_parts(&q, MAX_PARTS);
    if (!leave_parts(queue, call, &q, 1, error))
        return false;
    q = column_sum_of(q.operands[VF_RESULT], call->out[0], 1);
    q.op.as.row.value = d->scale;
    q.operands[ADDEND] = call->out[0];
    return vf_enqueue(queue, &q, error);
}

bool vf_fuse_check_finite(vf_queue *queue, const vf_call *call, vf_error *error) {
    const vf_check_finite_settings *c = &call->node->check_finite;
    const vf_row_arguments check = {.value = c->mark,
                                    .bound = c->bound,
                                    .channel =
                                        c->adds_squares ? VF_HYPER_GRAD_SQUARES + c->group : -1,
                                    .other_width = VF_HYPER_COUNT};
    vf_queued_op q = op_on(VF_FUSED_CHECK_FINITE, call->in[0], call->out[0]);
    q.op.as.row = check;
    divide_in_parts(&q, MAX_PARTS);
    if (q.groups > 1) {
        if (!leave_parts(queue, call, &q, 1, error))
            return false;
        q = op_on(VF_FUSED_CHECK_FINITE, q.operands[VF_RESULT], call->out[0]);
        q.op.as.row = check;
        q.op.mode = true;
        divide_in_parts(&q, 1);
    }
    q.operands[1] = call->in[1];
    return vf_enqueue(queue, &q, error);
}

static bool normalise(vf_queue *queue, vf_view vector, vf_error *error) {
    vf_queued_op q = op_on(VF_FUSED_WEIGHT_NORM, vector, vector);
    q.op.as.row.bound = (float)VF_SHORTEST_VECTOR;
    set_lanes(&q.op, VF_GROUP_THREADS);
    return vf_enqueue(queue, &q, error);
}

bool vf_fuse_power_iteration(vf_queue *queue, const vf_call *call, vf_error *error) {
    vf_view matrix = call->in[0], u = call->out[0], v = call->out[1];
    vf_queued_op to_v = column_sum_of(matrix, v, VF_MAX_PART_FLOATS / matrix.shape.channels);
    to_v.operands[ROW_FACTORS] = call->in[1];
    vf_queued_op to_u = op_on(VF_FUSED_MATRIX_VECTOR, matrix, u);
    to_u.operands[1] = v;
    to_u.op.mode = VF_SHARED(1);
    set_row_lanes(&to_u);
    return sum_columns(queue, call, to_v, (vf_view){0}, error) && normalise(queue, v, error) &&
           vf_enqueue(queue, &to_u, error) && normalise(queue, u, error);
}
