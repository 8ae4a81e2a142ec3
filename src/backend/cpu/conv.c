// CONV and DECONV as sums of matrix products over shifted rows.
//
// A strided DECONV is `stride` interleaved convolutions, its phases, each with some of the taps. A
// strided CONV reads its input as `stride` planes, in each of which a tap is again a plain shift.
//
// The output is cut into strips of rows. An item takes a few strips, one phase and one range of a
// group's output channels. For each slice of input channels it packs its strips' input once, packs
// a panel of the kernel for each block of columns, and runs every strip over that panel. An item's
// sums stay in its thread's cache until the epilogue writes them out.
#include "backend/cpu/kernels.h"
#include "backend/cpu/tile.h"

#include <string.h>

enum {
    STRIP_ROWS = 6 * VF_TALL_TILE_ROWS,
    ITEM_ROWS = 5 * STRIP_ROWS,
    ITEM_STRIPS = 16,
    PANEL_COLUMNS = VF_WIDEST_TILE,
    ITEM_COLUMNS = 2 * PANEL_COLUMNS,
    DEEPEST_SLICE = VF_DEEPEST_TILE,
    PANEL_ROWS = 384, // taps times the depth of a slice
    ITEMS_A_THREAD = 4,
};

typedef struct {
    const vf_cpu_call *call;
    vf_geometry geometry;
    bool forward;
    int ins, outs;      // channels of a group
    int phases, planes; // one is the stride, the other 1
    int depth;          // input channels in a slice
    int64_t halo_rows;  // how many more rows a strip reads than it writes
    int64_t sums_floats, panel_floats, input_floats, offsets_floats;
    int64_t spare_floats, halves_floats; // for a convolution that rounds

    int64_t strips, strip_rows, strip_sets, column_ranges;
} blocking;

typedef struct {
    int clip;
    int64_t first_row, rows; // counted within one phase of the clip
} strip;

typedef struct {
    const blocking *b;
    int phase, group, first_column, columns;
    int first_tap, tap_step, taps;
    int64_t least_shift;
    int strip_count;
    strip strips[ITEM_STRIPS];
    float *sums, *panel, *input;
    float *spare;    // the kernel before it is transposed, and then the panel as bf16
    vf_bf16 *halves; // the input as bf16
    vf_byte_offset *input_offsets, *panel_offsets;
} item;

static int64_t scratch_floats(const blocking *b) {
    return b->sums_floats + b->panel_floats + b->input_floats + 2 * b->offsets_floats +
           b->spare_floats + b->halves_floats;
}

// All but the division into items, which alone depends on the clips.
static blocking blocking_for(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    vf_geometry g = o->node->conv.geometry;
    bool forward = o->node->op == VF_OP_CONV;
    blocking b = {.call = call,
                  .geometry = g,
                  .forward = forward,
                  .ins = o->in[VF_CONV_X].shape.channels / g.groups,
                  .outs = o->out[0].shape.channels / g.groups,
                  .phases = forward ? 1 : g.stride,
                  .planes = forward ? g.stride : 1};
    b.depth = DEEPEST_SLICE;
    while (b.depth > VF_LINE_FLOATS && b.depth * vf_ceil_div(g.taps, b.phases) > PANEL_ROWS)
        b.depth /= 2;
    b.depth = (int)vf_min(b.depth, b.ins);
    b.halo_rows = vf_ceil_div((int64_t)g.dilation * (g.taps - 1), g.stride) * g.lanes;
    b.sums_floats = ITEM_ROWS * vf_padded(vf_min(b.outs, ITEM_COLUMNS));
    b.panel_floats = (int64_t)g.taps * b.depth * vf_padded(vf_min(b.outs, PANEL_COLUMNS));
    b.input_floats = vf_padded((ITEM_ROWS + ITEM_STRIPS * b.halo_rows) * b.planes * b.depth);
    b.offsets_floats = vf_padded(g.taps * (int64_t)(sizeof(vf_byte_offset) / sizeof(float)));
    b.spare_floats = o->node->conv.rounds ? b.panel_floats : 0;
    b.halves_floats = o->node->conv.rounds ? vf_padded(b.input_floats / 2) : 0;
    return b;
}

static int64_t phase_rows(const blocking *b, int clip, int phase) {
    int64_t positions = vf_clip_rows(b->call->operands.out[0].shape, clip) / b->geometry.lanes;
    return vf_ceil_div(positions - phase, b->phases) * b->geometry.lanes;
}

static void find_strips(item *it, int64_t first, int64_t end) {
    int64_t index = 0;
    for (int clip = 0; index < end; clip++) {
        int64_t rows = phase_rows(it->b, clip, it->phase);
        int64_t count = vf_ceil_div(phase_rows(it->b, clip, 0), STRIP_ROWS);
        for (int64_t i = vf_max(first - index, 0); i < vf_min(end - index, count); i++)
            if (i * STRIP_ROWS < rows)
                it->strips[it->strip_count++] =
                    (strip){clip, i * STRIP_ROWS, vf_min(STRIP_ROWS, rows - i * STRIP_ROWS)};
        index += count;
    }
}

// Through `tap`, the item's output position t reads input position t planes + shift.
static int64_t shift_of(const item *it, int tap) {
    const vf_geometry *g = &it->b->geometry;
    int64_t reach = (int64_t)tap * g->dilation - g->padding;
    return it->b->forward ? reach : (it->phase - reach) / g->stride;
}

// The taps that reach a phase are evenly spaced.
static void find_taps(item *it) {
    const vf_geometry *g = &it->b->geometry;
    for (int tap = 0; tap < g->taps; tap++) {
        if ((it->phase + g->padding - (int64_t)tap * g->dilation) % it->b->phases != 0)
            continue;
        if (it->taps == 0)
            it->first_tap = tap;
        if (it->taps == 1)
            it->tap_step = tap - it->first_tap;
        it->least_shift =
            it->taps++ ? vf_min(it->least_shift, shift_of(it, tap)) : shift_of(it, tap);
    }
}

static int64_t plane_rows(const blocking *b) {
    return b->strip_rows + b->halo_rows;
}

// Whether slices of this depth go to the processor's bf16 tiles, of which there are then all sizes.
static bool is_native(const item *it, int depth) {
    return vf_bf16_tile(it->b->call->bf16_tiles, VF_TALL_TILE_ROWS, VF_LINE_FLOATS, depth) != NULL;
}

static vf_byte_offset tile_offset(const item *it, int depth, int64_t elements) {
    return (vf_byte_offset)elements * (is_native(it, depth) ? sizeof(vf_bf16) : sizeof(float));
}

static void pack_input(item *it, int first_in, int depth) {
    const blocking *b = it->b;
    const vf_operands *o = &b->call->operands;
    vf_tap_view view = {o->in[VF_CONV_X],           .first_channel = it->group * b->ins + first_in,
                        .channels = depth,          .stride = b->planes,
                        .lanes = b->geometry.lanes, .slope = o->node->conv.slope};
    float *to = it->input;
    for (int s = 0; s < it->strip_count; s++)
        for (int plane = 0; plane < b->planes; plane++, to += plane_rows(b) * depth) {
            view.clip = it->strips[s].clip;
            view.shift = it->least_shift + plane;
            vf_cpu_gather(b->call, to, depth, view, it->strips[s].first_row,
                          it->strips[s].rows + b->halo_rows);
        }
    for (int i = 0; i < it->taps; i++) {
        int64_t shift = shift_of(it, it->first_tap + i * it->tap_step) - it->least_shift;
        int64_t row = shift % b->planes * plane_rows(b) + shift / b->planes * b->geometry.lanes;
        it->input_offsets[i] = tile_offset(it, depth, row * depth);
    }
    if (is_native(it, depth))
        b->call->simd->narrow(it->halves, it->input, to - it->input);
}

static void transpose_kernel(const item *it, float *to, int64_t at, vf_block block) {
    const vf_cpu_call *call = it->b->call;
    vf_array kernel = call->operands.in[VF_CONV_KERNEL];
    if (!call->operands.node->conv.rounds) {
        call->simd->transpose(to, kernel.data + at, block);
        return;
    }
    vf_cpu_pack(call, it->spare, kernel, at,
                (vf_block){block.rows, block.width, block.width, block.from_stride}, 1);
    block.from_stride = block.width;
    call->simd->transpose(to, it->spare, block);
}

// The panel is [tap][depth][padded columns].
static void pack_panel(item *it, int first_in, int depth, int first_out, int columns) {
    const blocking *b = it->b;
    vf_array kernel = b->call->operands.in[VF_CONV_KERNEL];
    int64_t width = vf_padded(columns), stride = kernel.shape.channels;
    int64_t row = b->forward ? it->group * b->outs + first_out : it->group * b->ins + first_in;
    int64_t from = row * stride;
    bool at_once = b->forward && depth == b->ins; // the taps then follow each other without gaps
    if (at_once)
        transpose_kernel(it, it->panel, from, (vf_block){columns, stride, width, stride});
    for (int64_t i = 0; i < it->taps; i++) {
        int64_t tap = it->first_tap + i * it->tap_step;
        float *to = it->panel + i * depth * width;
        it->panel_offsets[i] = tile_offset(it, depth, to - it->panel);
        if (!b->forward)
            vf_cpu_pack(b->call, to, kernel, from + tap * b->outs + first_out,
                        (vf_block){depth, columns, width, stride}, 1);
        else if (!at_once)
            transpose_kernel(it, to, from + tap * b->ins + first_in,
                             (vf_block){columns, depth, width, stride});
    }
    if (is_native(it, depth))
        b->call->simd->narrow_in_pairs((vf_bf16 *)it->spare, it->panel, (int64_t)it->taps * depth,
                                       width);
}

// The sums are [panel][strip][row][the panel's padded columns].
static float *sums_of(const item *it, int column, int strip_index, int64_t width) {
    return it->sums + ((int64_t)column * it->strip_count + strip_index * width) * it->b->strip_rows;
}

static vf_tile tile_for(const item *it, int rows, int width, int depth) {
    const vf_tile *native = vf_bf16_tile(it->b->call->bf16_tiles, rows, width, depth);
    return native ? *native : vf_tile_prepare(rows, width, depth, false);
}

// Tiles run past the last row and column into scratch, whose results are never written out.
static void multiply(const item *it, int depth, int column, int width) {
    const vf_tile tall = tile_for(it, VF_TALL_TILE_ROWS, width, depth);
    const vf_tile low = tile_for(it, VF_SHORT_TILE_ROWS, width, depth);
    const vf_bf16_unit *unit = is_native(it, depth) ? it->b->call->bf16_tiles->unit : NULL;
    for (int s = 0; s < it->strip_count; s++) {
        int64_t input = s * plane_rows(it->b) * it->b->planes * depth;
        float *sums = sums_of(it, column, s, width);
        int64_t rows = vf_round_up(it->strips[s].rows, VF_SHORT_TILE_ROWS);
        for (int64_t row = 0; row < rows;) {
            const vf_tile *tile = rows - row >= tall.rows ? &tall : &low;
            if (unit)
                unit->run(tile, it->halves + input + row * depth, it->input_offsets,
                          (vf_bf16 *)it->spare, it->panel_offsets, it->taps, sums + row * width);
            else
                vf_tile_run(tile, it->input + input + row * depth, it->input_offsets, it->panel,
                            it->panel_offsets, it->taps, sums + row * width);
            row += tile->rows;
        }
    }
}

static void write_strip(const item *it, int strip_index, int column, int columns) {
    const blocking *b = it->b;
    const vf_operands *o = &b->call->operands;
    strip s = it->strips[strip_index];
    int64_t lanes = b->phases > 1 ? b->geometry.lanes : 1, width = vf_padded(columns);
    int64_t channels = o->out[0].shape.channels;
    int channel = it->group * b->outs + it->first_column + column;
    for (int64_t i = 0; i < vf_min(lanes, s.rows); i++) {
        int64_t position = (s.first_row + i) / lanes * b->phases + it->phase;
        int64_t row =
            vf_clip_start(o->out[0].shape, s.clip) + position * lanes + (s.first_row + i) % lanes;
        vf_block block = {vf_ceil_div(s.rows - i, lanes), columns, b->phases * lanes * channels,
                          lanes * width};
        vf_cpu_finish(b->call, row, channel, sums_of(it, column, strip_index, width) + i * width,
                      block);
    }
}

static item item_at(const blocking *b, int64_t index, int thread) {
    item it = {.b = b, .sums = b->call->workspace + thread * scratch_floats(b)};
    it.panel = it.sums + b->sums_floats;
    it.input = it.panel + b->panel_floats;
    it.input_offsets = (vf_byte_offset *)(it.input + b->input_floats);
    it.panel_offsets = (vf_byte_offset *)(it.input + b->input_floats + b->offsets_floats);
    it.spare = it.input + b->input_floats + 2 * b->offsets_floats;
    it.halves = (vf_bf16 *)(it.spare + b->spare_floats);

    it.first_column = (int)(index % b->column_ranges) * ITEM_COLUMNS;
    it.columns = (int)vf_min(ITEM_COLUMNS, b->outs - it.first_column);
    index /= b->column_ranges;
    it.phase = (int)(index % b->phases);
    index /= b->phases;
    it.group = (int)(index % b->geometry.groups);
    index /= b->geometry.groups;
    find_strips(&it, b->strips * index / b->strip_sets, b->strips * (index + 1) / b->strip_sets);
    find_taps(&it);
    return it;
}

static void run_item(const void *context, int64_t index, int thread) {
    const blocking *b = context;
    item it = item_at(b, index, thread);
    memset(it.sums, 0,
           (size_t)(it.strip_count * b->strip_rows * vf_padded(it.columns)) * sizeof(float));
    for (int first_in = 0; first_in < b->ins && it.taps; first_in += b->depth) {
        int depth = (int)vf_min(b->depth, b->ins - first_in);
        pack_input(&it, first_in, depth);
        for (int column = 0; column < it.columns; column += PANEL_COLUMNS) {
            int columns = (int)vf_min(PANEL_COLUMNS, it.columns - column);
            pack_panel(&it, first_in, depth, it.first_column + column, columns);
            multiply(&it, depth, column, (int)vf_padded(columns));
        }
    }
    for (int s = 0; s < it.strip_count; s++)
        for (int column = 0; column < it.columns; column += PANEL_COLUMNS)
            write_strip(&it, s, column, (int)vf_min(PANEL_COLUMNS, it.columns - column));
}

static void run_tiled(const vf_cpu_call *call) {
    blocking b = blocking_for(call);
    for (int clip = 0; clip < call->operands.out[0].shape.clips; clip++) {
        int64_t rows = phase_rows(&b, clip, 0);
        b.strips += vf_ceil_div(rows, STRIP_ROWS);
        b.strip_rows = vf_max(b.strip_rows, vf_min(rows, STRIP_ROWS));
    }
    b.strip_rows = vf_round_up(vf_max(b.strip_rows, 1), VF_SHORT_TILE_ROWS);
    b.column_ranges = vf_ceil_div(b.outs, ITEM_COLUMNS);

    // As few sets of strips as keep the threads busy, since each set packs the whole kernel.
    int64_t items_a_set = b.column_ranges * b.phases * b.geometry.groups;
    int64_t to_fit = vf_ceil_div(b.strips, vf_min(ITEM_STRIPS, ITEM_ROWS / b.strip_rows));
    int64_t to_share = vf_ceil_div((int64_t)ITEMS_A_THREAD * call->threads, items_a_set);
    b.strip_sets = vf_max(to_fit, vf_min(to_share, b.strips));
    vf_cpu_for_items(call, b.strip_sets * items_a_set, run_item, &b);
}

static bool keeps_rows_apart(vf_geometry g) {
    return g.taps == 1 && g.stride == 1 && g.padding == 0;
}

static bool is_linear_layer(vf_geometry g) {
    return keeps_rows_apart(g) && g.groups == 1;
}

static void run_as_one_clip(vf_cpu_call call) {
    vf_shape *x = &call.operands.in[VF_CONV_X].shape, *y = &call.operands.out[0].shape;
    const int64_t starts[] = {0, y->rows};
    x->clips = y->clips = 1;
    x->starts = y->starts = starts;
    run_tiled(&call);
}

static void run(const vf_cpu_call *call) {
    vf_geometry g = call->operands.node->conv.geometry;
    if (is_linear_layer(g) && call->operands.out[0].shape.rows <= VF_MOST_THIN_ROWS)
        vf_cpu_thin.run(call);
    else if (keeps_rows_apart(g))
        run_as_one_clip(*call);
    else
        run_tiled(call);
}

static int64_t workspace_floats(const vf_cpu_call *call) {
    blocking b = blocking_for(call);
    return vf_max(call->threads * scratch_floats(&b),
                  is_linear_layer(b.geometry) ? vf_cpu_thin.workspace_floats(call) : 0);
}

const vf_cpu_kernel vf_cpu_conv = {run, workspace_floats};
