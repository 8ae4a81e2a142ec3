// The sum over all rows of the batch: a bias's gradient, or a statistic.
#include "backend/cpu/kernels.h"

enum { RUN_ROWS = 128 };

// Batch norm takes statistics of a hundred thousand rows, which one running total would blur.
static void sum_some_rows(const void *context, int64_t part, int thread) {
    (void)thread;
    const vf_cpu_call *call = context;
    vf_array x = call->operands.in[0], factor = call->operands.in[1];
    int64_t width = x.shape.channels, end = x.shape.rows * (part + 1) / call->threads;
    float *sums = call->workspace + part * vf_padded(width);
    float *subtotals = sums + call->threads * vf_padded(width);
    memset(sums, 0, (size_t)width * sizeof *sums);
    for (int64_t first = x.shape.rows * part / call->threads; first < end; first += RUN_ROWS) {
        int64_t rows = vf_min(RUN_ROWS, end - first);
        memset(subtotals, 0, (size_t)width * sizeof *subtotals);
        if (!factor.data)
            call->simd->accumulate(subtotals, vf_row_of(x, first),
                                   (vf_block){rows, width, 0, width});
        for (int64_t row = first; factor.data && row < first + rows; row++)
            call->simd->affine(subtotals, vf_row_of(x, row), vf_row_of(factor, row), subtotals,
                               width);
        call->simd->accumulate(sums, subtotals, (vf_block){1, width});
    }
}

static void column_sum(const vf_cpu_call *call) {
    int64_t width = call->operands.in[0].shape.channels;
    vf_cpu_for_items(call, call->threads, sum_some_rows, call);
    call->simd->accumulate(call->operands.out[0].data, call->workspace,
                           (vf_block){call->threads, width, 0, vf_padded(width)});
}

static int64_t column_sum_floats(const vf_cpu_call *call) {
    return 2 * vf_padded(call->operands.in[0].shape.channels) * call->threads;
}

const vf_cpu_kernel vf_cpu_column_sum = {column_sum, column_sum_floats};
