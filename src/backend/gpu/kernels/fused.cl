// The kernel that runs a list of ops, as fused.h describes.

// The first op of this group's chain.
FUNCTION int first_op(fused_launch a) {
    int low = 0;
    for (int high = a->count - 1; low < high;) {
        const int middle = (low + high) / 2;
        if (a->ops[middle].end_group <= GROUP_X)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// All of it but the operands. `group` counts within the chain.
FUNCTION job job_for(fused_launch a, int i, int group) {
    const vf_fused_op op = a->ops[i];
    job j;
    j.op = op;
    j.launch = a;
    j.part = op.across > 1 ? group / op.across : group;
    j.block = group - j.part * op.across;
    j.first_row =
        op.by_clip ? clip_start(a, op.clips, j.part) : min(j.part * op.group_rows, op.rows);
    j.end_row = op.by_clip ? clip_start(a, op.clips, j.part + 1)
                           : min(j.first_row + op.group_rows, op.rows);
    return j;
}

FUNCTION quad run_pass(const job *j, const pass p) {
    switch (j->op.kind) {
    case VF_FUSED_LAYER_NORM:
        return layer_norm_pass(j, p);
    case VF_FUSED_WEIGHT_NORM:
        return weight_norm_pass(j, p);
    case VF_FUSED_MATRIX_VECTOR:
        return matrix_vector_pass(j, p);
    case VF_FUSED_COLUMN_SUM:
        return column_sum_pass(j, p);
    case VF_FUSED_DISTANCE:
        return distance_pass(j, p);
    case VF_FUSED_CHECK_FINITE:
        return check_finite_pass(j, p);
    case VF_FUSED_SOFTMAX:
        return softmax_pass(j, p);
    default:
        return p.sums;
    }
}

FUNCTION void run_alone(job *j) {
    if (j->op.kind < VF_FUSED_ADAMW)
        run_map(j);
    else if (j->op.kind == VF_FUSED_ADAMW)
        run_adamw(j);
    else if (j->op.kind == VF_FUSED_GATE)
        run_gate(j);
    else if (j->op.kind == VF_FUSED_LSTM_CELL)
        run_lstm_cell(j);
}

// How a job goes. A thread sums with those whose numbers differ from its own only in the bits from
// `low` up to `high`.
typedef struct {
    int sets, passes, low, high;
} course;

FUNCTION course course_of(const job *j) {
    const int kind = j->op.kind;
    const bool has_two_sums = kind == VF_FUSED_LAYER_NORM || kind == VF_FUSED_SOFTMAX;
    course c = {1, kind < VF_FUSED_LAYER_NORM ? 1 : has_two_sums ? 3 : 2, 1, VF_GROUP_THREADS};
    if (kind == VF_FUSED_COLUMN_SUM) {
        c.sets = (j->op.width - 1) / columns_at_once(j) + 1;
        c.low = lanes_of(j);
    } else if (kind >= VF_FUSED_LAYER_NORM && kind <= VF_FUSED_MATRIX_VECTOR) {
        c.sets =
            (j->end_row - j->first_row + rows_at_once(j) - 1) >> (GROUP_BITS - j->op.lane_bits);
        c.high = lanes_of(j);
    }
    return c;
}

// In OpenCL, whose barriers are all in `summed`, an op without sums is one empty pass.
FUNCTION void run_job(job *j, LOCAL quad *exchange) {
    run_alone(j);
#ifdef HAS_SHUFFLES
    if (j->op.kind < VF_FUSED_LAYER_NORM)
        return;
#endif
    const course c = course_of(j);
    pass p = {0, 0, {{0, 0, 0, 0}}, 0};
    do {
        const bool is_last = p.number == c.passes - 1;
        const quad terms = run_pass(j, p);
        p.first = p.sums.at[0];
        p.sums = summed(exchange, terms, c.low, is_last ? 0 : c.high,
                        j->op.kind == VF_FUSED_SOFTMAX && p.number == 0);
        p.set += is_last;
        p.number = is_last ? 0 : p.number + 1;
    } while (p.set < c.sets);
}

ENTRY void vf_fused_kernel(GLOBAL float *b0, GLOBAL float *b1, GLOBAL float *b2, GLOBAL float *b3,
                           GLOBAL float *b4, GLOBAL float *b5, GLOBAL float *b6, GLOBAL float *b7,
                           GLOBAL float *b8, const vf_fused_arguments a) {
    LOCAL_ARRAY quad exchange[VF_GROUP_THREADS];
    const fused_launch launch = FUSED_LAUNCH(a);
    int i = first_op(launch);
    const int group = GROUP_X - (i > 0 ? launch->ops[i - 1].end_group : 0);
    bool has_next;
    do {
        job j = job_for(launch, i++, group);
        has_next = i < launch->count && launch->ops[i].end_group == j.op.end_group;
        UNROLLED
        for (int k = 0; k < VF_FUSED_OPERANDS; k++) {
            const int n = (int)(j.op.operands[k] >> VF_BUFFER_SHIFT);
            GLOBAL float *buffer = n == 0   ? b0
                                   : n == 1 ? b1
                                   : n == 2 ? b2
                                   : n == 3 ? b3
                                   : n == 4 ? b4
                                            : b5;
            const vf_index offset = j.op.operands[k] & (((vf_index)1 << VF_BUFFER_SHIFT) - 1);
            j.operands[k].bytes = settled((GLOBAL char *)buffer + offset);
            j.operands[k].is_bf16 = j.op.halves >> k & 1;
            j.operands[k].is_aligned = j.op.is_aligned;
        }
        run_job(&j, exchange);
#ifdef HAS_SHUFFLES
        if (has_next)
            GLOBAL_BARRIER();
#endif
    } while (has_next);
}
