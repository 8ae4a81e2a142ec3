// The gradients of a convolution's kernel and bias: sums over all rows of the batch.
//
// A group's kernel gradient is one product, narrow^T x (wide seen through every tap). An item owns
// a patch of it and walks the rows in short runs, packing both operands for each run. When there
// are too few patches for the threads, the rows are divided too, and a second pass adds the parts.
#include "backend/cpu/kernels.h"
#include "backend/cpu/tile.h"

#include <string.h>

enum {
    TILE_SIDE = VF_WIDEST_TILE,
    TILE_DEPTH = VF_GRADIENT_TILE_DEPTH,
    RUN_PAIRS = 4,
    RUN_ROWS = RUN_PAIRS * TILE_DEPTH,
    PATCH_SIDE = 4 * TILE_SIDE,
    ITEMS_A_THREAD = 4,
};

typedef struct {
    const vf_cpu_call *call;
    vf_geometry geometry;
    int wides, narrows; // channels of a group
    int64_t patches_down, patches_across, patches, parts;
    int64_t patch_floats, packed_floats;
} blocking;

// Rows are narrow channels of a group; columns count through [tap][wide channel].
typedef struct {
    int group, first_row, rows, first_column, columns;
} patch;

static blocking blocking_for(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    vf_geometry g = o->node->conv.geometry;
    blocking b = {call, g, .wides = o->in[0].shape.channels / g.groups,
                  .narrows = o->in[1].shape.channels / g.groups};
    int64_t columns = o->out[0].shape.channels, rows = vf_min(b.narrows, PATCH_SIDE);
    b.patches_down = vf_ceil_div(b.narrows, PATCH_SIDE);
    b.patches_across = vf_ceil_div(columns, PATCH_SIDE);
    b.patches = g.groups * b.patches_down * b.patches_across;
    b.parts =
        vf_min(vf_ceil_div((int64_t)ITEMS_A_THREAD * call->threads, b.patches), call->threads);
    b.patch_floats = rows * vf_padded(vf_min(columns, PATCH_SIDE));
    b.packed_floats = RUN_ROWS * (rows + TILE_SIDE);
    if (o->node->conv.rounds) // for the same as bf16
        b.packed_floats += b.packed_floats / 2;
    return b;
}

static patch patch_at(const blocking *b, int64_t index) {
    patch p = {.first_column = (int)(index % b->patches_across) * PATCH_SIDE};
    index /= b->patches_across;
    p.first_row = (int)(index % b->patches_down) * PATCH_SIDE;
    p.group = (int)(index / b->patches_down);
    p.rows = (int)vf_min(PATCH_SIDE, b->narrows - p.first_row);
    p.columns = (int)vf_min(PATCH_SIDE, b->geometry.taps * b->wides - p.first_column);
    return p;
}

// Rows of the narrow operand, which may span clips.
typedef struct {
    int first_clip;
    int64_t first, end;
} row_run;

static void gather_run(const blocking *b, float *to, int64_t to_stride, vf_tap_view view,
                       row_run run) {
    vf_shape narrow = b->call->operands.in[1].shape;
    view.clip = run.first_clip;
    for (int64_t row = run.first; row < run.end; view.clip++) {
        int64_t rows = vf_min(run.end, vf_clip_start(narrow, view.clip + 1)) - row;
        vf_cpu_gather(b->call, to + (row - run.first) * to_stride, to_stride, view,
                      row - vf_clip_start(narrow, view.clip), rows);
        row += rows;
    }
}

static void zero_tail(float *packed, int64_t width, row_run run) {
    int64_t rows = run.end - run.first;
    memset(packed + rows * width, 0,
           (size_t)((vf_round_up(rows, TILE_DEPTH) - rows) * width) * sizeof *packed);
}

// As [tile of channels][row][channel].
static void pack_narrow(const blocking *b, float *packed, patch p, row_run run) {
    const vf_operands *o = &b->call->operands;
    for (int64_t row = 0; row < p.rows; row += TILE_SIDE) {
        vf_tap_view view = {o->in[1],
                            .first_channel = p.group * b->narrows + p.first_row + (int)row,
                            .channels = (int)vf_min(TILE_SIDE, p.rows - row),
                            .stride = 1,
                            .lanes = 1,
                            .slope = o->node->conv.gate_slope};
        gather_run(b, packed + row * RUN_ROWS, view.channels, view, run);
        zero_tail(packed + row * RUN_ROWS, view.channels, run);
    }
}

static void pack_wide(const blocking *b, float *packed, int group, int first_column, int columns,
                      row_run run) {
    const vf_operands *o = &b->call->operands;
    const vf_geometry *g = &b->geometry;
    for (int done = 0; done < columns;) {
        int tap = (first_column + done) / b->wides, channel = (first_column + done) % b->wides;
        vf_tap_view view = {o->in[0],
                            .first_channel = group * b->wides + channel,
                            .channels = (int)vf_min(b->wides - channel, columns - done),
                            .stride = g->stride,
                            .lanes = g->lanes,
                            .shift = (int64_t)tap * g->dilation - g->padding,
                            .slope = o->node->conv.slope};
        gather_run(b, packed + done, vf_padded(columns), view, run);
        done += view.channels;
    }
    zero_tail(packed, vf_padded(columns), run);
}

// A bf16 tile takes no transposed operand, so the narrow one becomes
// [tile of channels][pair][channel][row of the pair].
static void turn_narrow(const blocking *b, vf_bf16 *halves, const float *narrow, float *spare,
                        patch p, int pairs) {
    for (int64_t row = 0; row < p.rows; row += TILE_SIDE) {
        int64_t rows = vf_min(TILE_SIDE, p.rows - row);
        for (int64_t i = 0, at = row * RUN_ROWS; i < pairs; i++, at += TILE_DEPTH * rows) {
            b->call->simd->transpose(spare, narrow + at,
                                     (vf_block){TILE_DEPTH, rows, TILE_DEPTH, rows});
            b->call->simd->narrow(halves + at, spare, TILE_DEPTH * rows);
        }
    }
}

// A run's operands, and their bf16 copies if the processor's own tiles take the patch.
typedef struct {
    float *wide, *narrow;
    vf_bf16 *wide_halves, *narrow_halves;
    int pairs;
} packed_run;

static void add_tile(const blocking *b, float *sums, packed_run r, int64_t row, int rows,
                     int width) {
    vf_byte_offset narrow_offsets[RUN_PAIRS], wide_offsets[RUN_PAIRS];
    size_t element_bytes = r.wide_halves ? sizeof(vf_bf16) : sizeof(float);
    for (int i = 0; i < RUN_PAIRS; i++) {
        narrow_offsets[i] = element_bytes * (size_t)(i * TILE_DEPTH * rows);
        wide_offsets[i] = element_bytes * (size_t)(i * TILE_DEPTH * width);
    }
    const vf_bf16_tiles *native = b->call->bf16_tiles;
    if (r.wide_halves) {
        native->unit->run(vf_bf16_tile(native, rows, width, TILE_DEPTH),
                          r.narrow_halves + row * RUN_ROWS, narrow_offsets, r.wide_halves,
                          wide_offsets, r.pairs, sums);
        return;
    }
    vf_tile tile = vf_tile_prepare(rows, width, TILE_DEPTH, true);
    vf_tile_run(&tile, r.narrow + row * RUN_ROWS, narrow_offsets, r.wide, wide_offsets, r.pairs,
                sums);
}

// The sums are [tile of columns][row][the tile's padded columns].
static void add_run(const blocking *b, float *sums, float *packed, patch p, row_run run) {
    const int64_t wide_floats = (int64_t)RUN_ROWS * TILE_SIDE;
    packed_run r = {packed, packed + wide_floats,
                    .pairs = (int)vf_ceil_div(run.end - run.first, TILE_DEPTH)};
    pack_narrow(b, r.narrow, p, run);
    if (b->call->bf16_tiles && p.rows % VF_BF16_TILE_STEP == 0) {
        r.wide_halves = (vf_bf16 *)(r.narrow + (int64_t)RUN_ROWS * p.rows);
        r.narrow_halves = r.wide_halves + wide_floats;
        turn_narrow(b, r.narrow_halves, r.narrow, r.wide, p, r.pairs);
    }
    for (int column = 0; column < p.columns; column += TILE_SIDE) {
        int columns = (int)vf_min(TILE_SIDE, p.columns - column), width = (int)vf_padded(columns);
        pack_wide(b, r.wide, p.group, p.first_column + column, columns, run);
        if (r.wide_halves)
            b->call->simd->narrow_in_pairs(r.wide_halves, r.wide, (int64_t)r.pairs * TILE_DEPTH,
                                           width);
        for (int64_t row = 0; row < p.rows; row += TILE_SIDE)
            add_tile(b, sums + (int64_t)column * p.rows + row * width, r, row,
                     (int)vf_min(TILE_SIDE, p.rows - row), width);
    }
}

static void write_patch(const blocking *b, const float *sums, patch p) {
    vf_array out = b->call->operands.out[0];
    float *to = out.data + (int64_t)(p.group * b->narrows + p.first_row) * out.shape.channels;
    for (int64_t column = 0; column < p.columns; column += TILE_SIDE) {
        int64_t columns = vf_min(TILE_SIDE, p.columns - column);
        b->call->simd->accumulate(
            to + p.first_column + column, sums + column * p.rows,
            (vf_block){p.rows, columns, out.shape.channels, vf_padded(columns)});
    }
}

static float *sums_at(const blocking *b, int64_t index) {
    return b->call->workspace + b->call->threads * b->packed_floats + index * b->patch_floats;
}

static void run_item(const void *context, int64_t index, int thread) {
    const blocking *b = context;
    vf_shape narrow = b->call->operands.in[1].shape;
    patch p = patch_at(b, index % b->patches);
    float *sums = sums_at(b, b->parts > 1 ? index : thread);
    memset(sums, 0, (size_t)b->patch_floats * sizeof *sums);

    int64_t share = vf_round_up(vf_ceil_div(narrow.rows, b->parts), TILE_DEPTH);
    row_run run = {.first = index / b->patches * share};
    for (int64_t end = vf_min(run.first + share, narrow.rows); run.first < end;
         run.first = run.end) {
        run.end = vf_min(run.first + RUN_ROWS, end);
        while (vf_clip_start(narrow, run.first_clip + 1) <= run.first)
            run.first_clip++;
        add_run(b, sums, b->call->workspace + thread * b->packed_floats, p, run);
    }
    if (b->parts == 1)
        write_patch(b, sums, p);
}

static void add_parts(const void *context, int64_t index, int thread) {
    (void)thread;
    const blocking *b = context;
    for (int64_t part = 0; part < b->parts; part++)
        write_patch(b, sums_at(b, part * b->patches + index), patch_at(b, index));
}

static void kernel_grad(const vf_cpu_call *call) {
    blocking b = blocking_for(call);
    vf_cpu_for_items(call, b.patches * b.parts, run_item, &b);
    if (b.parts > 1)
        vf_cpu_for_items(call, b.patches, add_parts, &b);
}

static int64_t kernel_grad_floats(const vf_cpu_call *call) {
    blocking b = blocking_for(call);
    return call->threads * b.packed_floats +
           (b.parts > 1 ? b.patches * b.parts : call->threads) * b.patch_floats;
}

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

const vf_cpu_kernel vf_cpu_kernel_grad = {kernel_grad, kernel_grad_floats};
const vf_cpu_kernel vf_cpu_column_sum = {column_sum, column_sum_floats};
