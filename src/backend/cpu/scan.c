// The kernels that read a scan's iteration: slices of clips, and the LSTM's cell.
#include "backend/cpu/kernels.h"

static void move_rows(const vf_cpu_call *call, int clip, int64_t first, int64_t end) {
    const vf_operands *o = &call->operands;
    bool takes = o->node->op == VF_OP_SLICE;
    vf_array whole = vf_clip_of(takes ? o->in[0] : o->out[0], clip);
    vf_array part = vf_clip_of(takes ? o->out[0] : o->in[0], clip);
    int64_t start =
        vf_slice_start(o->node->slice, vf_clip_of(o->in[1], clip).data, part.shape.rows);
    int64_t top = vf_max(first, -start), rows = vf_min(end, whole.shape.rows - start) - top;
    if (takes && rows < end - first)
        memset(vf_row_of(part, first), 0, (size_t)((end - first) * vf_row_bytes(part.shape)));
    if (rows <= 0)
        return;
    if (takes)
        memcpy(vf_row_of(part, top), vf_row_of(whole, start + top),
               (size_t)(rows * vf_row_bytes(part.shape)));
    else
        call->simd->accumulate(vf_row_of(whole, start + top), vf_row_of(part, top),
                               (vf_block){1, rows * part.shape.channels});
}

static void move_slices(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    vf_cpu_for_rows(call, (o->node->op == VF_OP_SLICE ? o->out[0] : o->in[0]).shape, move_rows);
}

static double lstm_cell_clips(const vf_cpu_call *call, const void *context, int64_t first,
                              int64_t end) {
    (void)context;
    enum { GATES, LAST, ITERATION, DY };
    const vf_operands *o = &call->operands;
    int64_t units = o->in[LAST].shape.channels / 2;
    for (int clip = (int)first; clip < end; clip++) {
        vf_lstm_cell_rows rows = {vf_row_of(o->in[GATES], clip), vf_row_of(o->in[LAST], clip),
                                  vf_clip_of(o->in[DY], clip).data, vf_row_of(o->out[0], clip),
                                  vf_clip_of(o->out[1], clip).data};
        int64_t frame =
            vf_slice_start(o->node->lstm_cell.slice, vf_clip_of(o->in[ITERATION], clip).data, 1);
        call->simd->lstm_cell(
            rows, units,
            vf_mask_of(o->node->lstm_cell.dropout, o->in[LAST].shape.first_clip + clip),
            (uint32_t)(frame * units));
    }
    return 0;
}

static void lstm_cell(const vf_cpu_call *call) {
    enum { GATE_COST = 4 }; // in floats copied
    vf_shape gates = call->operands.in[0].shape;
    vf_cpu_for_ranges(call, gates.clips, (int64_t)GATE_COST * gates.channels, lstm_cell_clips,
                      NULL);
}

const vf_cpu_kernel vf_cpu_slice = {.run = move_slices};
const vf_cpu_kernel vf_cpu_lstm_cell = {.run = lstm_cell};
