// Attention of new tokens over a KV cache. Memory sets its pace, so an item takes adjacent heads of
// one token and reads their part of a few rows at a time, which keeps the reads nearly sequential.
#include "backend/cpu/kernels.h"

enum { BLOCK_ROWS = 12, THREAD_FLOATS = 32768 };

typedef struct {
    const vf_cpu_call *call;
    int64_t parts; // into which a token's heads are divided
} division;

typedef struct {
    const vf_operands *o;
    const vf_simd *simd;
    int64_t token, rows, first_head, end_head;
    int64_t width, depth;
    float *scores; // of one head after another
    int64_t stride;
} item;

static int64_t score_stride(const vf_operands *o) {
    return vf_in_odd_lines(
        vf_cached_positions(o->in[VF_DECODE_CACHE].shape, o->in[VF_DECODE_TABLE].shape));
}

// How many positions from `first` on lie in a row in the cache, up to a block.
static int64_t block_rows(const item *it, int64_t first) {
    const float *start = vf_attended_row(it->o, it->token, first);
    int64_t rows = 1;
    while (rows < vf_min(BLOCK_ROWS, it->rows - first) &&
           vf_attended_row(it->o, it->token, first + rows) == start + rows * 2 * it->width)
        rows++;
    return rows;
}

static void score(const item *it) {
    const float *query = vf_row_of(it->o->in[VF_DECODE_QUERY], it->token);
    for (int64_t head = it->first_head; head < it->end_head; head++)
        memset(it->scores + head * it->stride, 0, (size_t)it->rows * sizeof(float));
    for (int64_t first = 0, rows = 0; first < it->rows; first += rows) {
        const float *keys = vf_attended_row(it->o, it->token, first);
        rows = block_rows(it, first);
        for (int64_t head = it->first_head; head < it->end_head; head++)
            it->simd->add_dots((vf_matrices){query + head * it->depth, keys + head * it->depth,
                                             it->scores + head * it->stride + first, .rows = 1,
                                             .columns = rows, .depth = it->depth,
                                             .a_stride = it->width, .a_step = 1,
                                             .b_stride = 2 * it->width, .c_stride = it->stride});
    }
}

static void mix_values(const item *it) {
    float *y = vf_row_of(it->o->out[0], it->token);
    memset(y + it->first_head * it->depth, 0,
           (size_t)((it->end_head - it->first_head) * it->depth) * sizeof *y);
    for (int64_t first = 0, rows = 0; first < it->rows; first += rows) {
        const float *values = vf_attended_row(it->o, it->token, first) + it->width;
        rows = block_rows(it, first);
        for (int64_t head = it->first_head; head < it->end_head; head++)
            it->simd->add_product((vf_matrices){it->scores + head * it->stride + first,
                                                values + head * it->depth, y + head * it->depth,
                                                .rows = 1, .columns = it->depth, .depth = rows,
                                                .a_stride = it->stride, .a_step = 1,
                                                .b_stride = 2 * it->width, .c_stride = it->width});
    }
}

static void attend(const void *context, int64_t index, int thread) {
    const division *d = context;
    const vf_operands *o = &d->call->operands;
    int64_t heads = o->node->attention.heads, width = o->out[0].shape.channels;
    int64_t token = index / d->parts, part = index % d->parts, stride = score_stride(o);
    const item it = {o,
                     d->call->simd,
                     token,
                     vf_attended_rows(o, token),
                     .first_head = heads * part / d->parts,
                     .end_head = heads * (part + 1) / d->parts,
                     .width = width,
                     .depth = width / heads,
                     .scores = d->call->workspace + thread * heads * stride,
                     .stride = stride};
    score(&it);
    for (int64_t head = it.first_head; head < it.end_head; head++) {
        float *scores = it.scores + head * stride;
        it.simd->scale(scores, 1 / sqrtf((float)it.depth), scores, it.rows);
        it.simd->softmax(scores, scores, (vf_block){it.rows, 1, 1, 1});
    }
    mix_values(&it);
}

static void run(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    int64_t tokens = o->out[0].shape.rows;
    int64_t floats = vf_attended_rows(o, 0) * o->in[VF_DECODE_CACHE].shape.channels;
    int64_t parts = vf_min(vf_ceil_div(call->threads, tokens), vf_ceil_div(floats, THREAD_FLOATS));
    division d = {call, vf_min(parts, o->node->attention.heads)};
    vf_cpu_for_items(call, tokens * d.parts, attend, &d);
}

static int64_t workspace_floats(const vf_cpu_call *call) {
    return (int64_t)call->threads * call->operands.node->attention.heads *
           score_stride(&call->operands);
}

const vf_cpu_kernel vf_cpu_decode_attention = {run, workspace_floats};
