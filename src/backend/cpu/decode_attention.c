// Attention of one token over a KV cache. Memory sets its pace, so an item takes adjacent heads and
// reads their part of a few rows at a time, which keeps the reads nearly sequential.
#include "backend/cpu/kernels.h"

enum { QUERY, CACHE, POSITION };
enum { BLOCK_ROWS = 12, THREAD_FLOATS = 32768 };

typedef struct {
    const vf_cpu_call *call;
    int clip;
    int64_t rows, item_heads;
} token;

// The workspace has the scores of one head after another.
static int64_t score_stride(const vf_cpu_call *call) {
    return vf_in_odd_lines(call->operands.in[CACHE].shape.rows);
}

static void attend_heads(const void *context, int64_t item, int thread) {
    (void)thread;
    const token *t = context;
    const vf_operands *o = &t->call->operands;
    const vf_simd *simd = t->call->simd;
    int64_t width = o->out[0].shape.channels, depth = width / o->node->attention.heads;
    int64_t first = item * t->item_heads, stride = score_stride(t->call);
    int64_t end = vf_min(first + t->item_heads, o->node->attention.heads);
    const float *query = vf_row_of(o->in[QUERY], t->clip);
    float *y = vf_row_of(o->out[0], t->clip), *scores = t->call->workspace;

    for (int64_t head = first; head < end; head++)
        memset(scores + head * stride, 0, (size_t)t->rows * sizeof *scores);
    for (int64_t row = 0; row < t->rows; row += BLOCK_ROWS)
        for (int64_t head = first; head < end; head++)
            simd->add_dots((vf_matrices){
                query + head * depth, vf_row_of(o->in[CACHE], row) + head * depth,
                scores + head * stride + row, .rows = 1,
                .columns = vf_min(BLOCK_ROWS, t->rows - row), .depth = depth, .a_stride = width,
                .a_step = 1, .b_stride = 2 * width, .c_stride = stride});

    for (float *own = scores + first * stride; own < scores + end * stride; own += stride) {
        simd->scale(own, 1 / sqrtf((float)depth), own, t->rows);
        simd->softmax(own, own, (vf_block){t->rows, 1, 1, 1});
    }

    memset(y + first * depth, 0, (size_t)((end - first) * depth) * sizeof *y);
    for (int64_t row = 0; row < t->rows; row += BLOCK_ROWS)
        for (int64_t head = first; head < end; head++)
            simd->add_product((vf_matrices){
                scores + head * stride + row, vf_row_of(o->in[CACHE], row) + width + head * depth,
                y + head * depth, .rows = 1, .columns = depth,
                .depth = vf_min(BLOCK_ROWS, t->rows - row), .a_stride = stride, .a_step = 1,
                .b_stride = 2 * width, .c_stride = width});
}

static void run(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    vf_shape cache = o->in[CACHE].shape;
    int heads = o->node->attention.heads;
    for (int clip = 0; clip < o->out[0].shape.clips; clip++) {
        int64_t rows = vf_cached_rows(o->in[POSITION].data[clip], cache.rows);
        int64_t threads = vf_min(call->threads, vf_ceil_div(rows * cache.channels, THREAD_FLOATS));
        token t = {call, clip, rows, vf_ceil_div(heads, threads)};
        vf_cpu_for_items(call, vf_ceil_div(heads, t.item_heads), attend_heads, &t);
    }
}

static int64_t workspace_floats(const vf_cpu_call *call) {
    return call->operands.node->attention.heads * score_stride(call);
}

const vf_cpu_kernel vf_cpu_decode_attention = {run, workspace_floats};
