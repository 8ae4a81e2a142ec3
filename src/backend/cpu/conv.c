// CONV and CONV_TRANSPOSE, by the method of conv_algorithm.h.
//
// A chunk of the input is packed first. An item then takes some of its Winograd tiles and a panel's
// width of a group's output columns. For each slice of the input's columns it packs that panel of
// the weight, and runs its Winograd tiles over it. Its sums stay in the cache until the epilogue.
#include "backend/cpu/packing.h"

enum {
    PANEL_COLUMNS = VF_WIDEST_TILE,
    PANEL_ROWS = 1280, // over all points and segments
    SUM_ROWS = 2048,   // over all points
    ITEM_WINO_TILES = 768,
    FINISHED_WINO_TILES = 16,
    CHUNK_FLOATS = 2 << 20,
    ITEMS_A_THREAD = 2,
};

typedef struct {
    const vf_conv_algorithm *algorithm;
    vf_packing input;
    int tall, low; // the rows of its two tiles
    int64_t column_ranges, item_wino_tiles;
    int64_t sums_floats, panel_floats; // at one point
    int64_t spare_floats, offsets_floats, scratch_floats;
    float *scratch;

    int64_t first, end, wino_tile_ranges; // of the chunk in hand
} blocking;

typedef struct {
    const blocking *b;
    const vf_conv_algorithm *s;
    int group, first_column, columns, width;
    int64_t first, end;
    float *sums, *panel, *spare;
    vf_byte_offset *input_offsets, *panel_offsets;
} item;

static blocking blocking_for(const vf_conv_algorithm *s) {
    bool is_bf16 = s->call->bf16_tiles != NULL;
    blocking b = {s,
                  {s, &s->in, &s->winograd.of_inputs, VF_CONVOLVED_A, VF_DEEPEST_TILE},
                  is_bf16 ? VF_TALL_BF16_ROWS : VF_TALL_TILE_ROWS,
                  is_bf16 ? VF_BF16_SIDE_STEP : VF_SHORT_TILE_ROWS};
    while (vf_factor_floats(s->call, b.input.slice) > VF_LINE_FLOATS &&
           vf_factor_floats(s->call, b.input.slice) * s->points * s->segments > PANEL_ROWS)
        b.input.slice /= 2;
    int64_t depth = vf_slice_width(&b.input, 0), outs = vf_polyphase_width(&s->out);
    int64_t width = vf_padded(vf_min(outs, PANEL_COLUMNS)), groups = s->geometry.groups;
    b.column_ranges = vf_ceil_div(outs, PANEL_COLUMNS);
    // bf16 tiles are so fast that a panel must meet more Winograd tiles to repay its packing.
    b.item_wino_tiles =
        is_bf16 ? SUM_ROWS : vf_min(ITEM_WINO_TILES, SUM_ROWS / s->points) / s->block * s->block;
    int64_t to_share =
        vf_ceil_div((int64_t)ITEMS_A_THREAD * s->call->threads, groups * b.column_ranges);
    b.input.chunk = vf_longest_chunk(
        s, b.item_wino_tiles * to_share, CHUNK_FLOATS,
        vf_factor_floats(s->call, groups * vf_polyphase_width(&s->in) * s->points));

    b.sums_floats = vf_in_odd_lines((vf_min(b.item_wino_tiles, b.input.chunk) + b.tall) * width);
    b.panel_floats = vf_in_odd_lines(vf_factor_floats(s->call, s->segments * depth * width));
    b.spare_floats = vf_max((s->segment_taps + 1) * vf_in_odd_lines(depth * width),
                            vf_round_up(FINISHED_WINO_TILES, s->block) * s->outputs * width);
    b.offsets_floats = vf_padded(s->segments * (int64_t)(sizeof(vf_byte_offset) / sizeof(float)));
    b.scratch_floats =
        vf_max(vf_packing_scratch_floats(&b.input), s->points * (b.sums_floats + b.panel_floats) +
                                                        b.spare_floats + 2 * b.offsets_floats);
    return b;
}

// A tap of a segment meets a rectangle of the weight, whose rows are the narrow operand's columns.
// Those are the output's for CONV, and the input's for CONV_TRANSPOSE.
typedef struct {
    int first_row, rows, first_column, columns;
    int64_t stride; // of its copy
} rectangle;

static rectangle rectangle_of(const item *it, int slice) {
    const vf_packing *input = &it->b->input;
    int first_in = slice * input->slice, ins = vf_slice_columns(input, slice);
    if (it->s->call->operands.node->op == VF_OP_CONV)
        return (rectangle){it->first_column, it->columns, first_in, ins,
                           vf_slice_width(input, slice)};
    return (rectangle){first_in, ins, it->first_column, it->columns, it->width};
}

static void read_tap(const item *it, rectangle r, int segment, int tap, void *to) {
    const vf_conv_algorithm *s = it->s;
    vf_array weight = s->call->operands.in[VF_CONV_WEIGHT];
    bool forward = s->call->operands.node->op == VF_OP_CONV;
    const vf_polyphase *wide = forward ? &s->in : &s->out, *narrow = forward ? &s->out : &s->in;
    int64_t stride = weight.shape.channels,
            row = (int64_t)it->group * narrow->channels + r.first_row;
    for (vf_polyphase_run span = {0}; vf_next_run(wide, r.first_column, r.columns, &span);) {
        int real_tap = vf_conv_algorithm_tap(s, segment, tap, span.plane);
        char *part = (char *)to + vf_factor_bytes(s->call, span.at);
        if (real_tap >= 0)
            vf_cpu_pack_for_tiles(s->call, part, weight,
                                  row * stride + (int64_t)real_tap * wide->channels + span.channel,
                                  (vf_block){r.rows, span.count, r.stride, stride}, 1);
        for (int64_t i = 0; real_tap < 0 && i < r.rows; i++)
            memset(part + vf_factor_bytes(s->call, i * r.stride), 0,
                   vf_factor_bytes(s->call, span.count));
    }
}

// One tap of a segment, as a tile's b.
static void pack_tap(const item *it, int slice, int segment, int tap, float *to, float *spare) {
    const vf_cpu_call *call = it->s->call;
    const vf_packing *input = &it->b->input;
    int64_t depth = vf_slice_width(input, slice);
    if (vf_slice_columns(input, slice) < depth)
        memset(spare, 0, vf_factor_bytes(call, depth * it->width));
    if (call->operands.node->op == VF_OP_CONV) {
        int64_t floats = vf_factor_floats(call, depth);
        read_tap(it, rectangle_of(it, slice), segment, tap, spare);
        call->simd->transpose(to, spare, (vf_block){it->columns, floats, it->width, floats});
        return;
    }
    read_tap(it, rectangle_of(it, slice), segment, tap, call->bf16_tiles ? spare : to);
    if (call->bf16_tiles)
        call->simd->pair_rows((vf_bf16 *)to, (const vf_bf16 *)spare, depth, it->width);
}

// The panel is [point][segment][input column][output column].
static void pack_panel(const item *it, int slice) {
    const vf_conv_algorithm *s = it->s;
    int64_t depth = vf_slice_width(&it->b->input, slice);
    int64_t floats = vf_factor_floats(s->call, depth * it->width),
            tap_floats = vf_in_odd_lines(floats);
    for (int segment = 0; segment < s->segments; segment++) {
        it->input_offsets[segment] = vf_factor_bytes(s->call, segment * s->step * depth);
        it->panel_offsets[segment] = vf_factor_bytes(s->call, segment * depth * it->width);
        float *to = it->panel + segment * floats;
        for (int tap = 0; tap < s->segment_taps; tap++)
            pack_tap(it, slice, segment, tap, s->points > 1 ? it->spare + tap * tap_floats : to,
                     it->spare + s->segment_taps * tap_floats);
        if (s->points > 1)
            s->call->simd->mix_runs(to, it->spare, &s->winograd.of_taps,
                                    (vf_mixed_runs){floats, it->b->panel_floats, tap_floats, 1});
    }
}

// Runs of the weight that the next panel is made from. A few are asked for before each tile, so
// that they arrive from memory while the tiles compute.
typedef struct {
    const char *next;
    int64_t left, at_a_time, bytes, step;
} weight_runs;

static weight_runs runs_of(const item *it, int slice) {
    const vf_conv_algorithm *s = it->s;
    vf_array weight = s->call->operands.in[VF_CONV_WEIGHT];
    if (slice == vf_slices(&it->b->input) || s->in.planes * s->out.planes * s->geometry.groups > 1)
        return (weight_runs){0};
    rectangle r = rectangle_of(it, slice);
    int64_t taps = s->geometry.kernel_size, step = vf_row_bytes(weight.shape) / taps;
    int64_t tiles = s->points * vf_ceil_div(it->end - it->first, it->b->tall);
    return (weight_runs){
        vf_element_at(weight, (int64_t)r.first_row * weight.shape.channels + r.first_column),
        r.rows * taps, vf_ceil_div(r.rows * taps, tiles),
        vf_row_bytes(vf_with_channels(weight.shape, r.columns)), step};
}

static void prefetch_runs(weight_runs *runs) {
    for (int64_t i = 0; i < runs->at_a_time && runs->left;
         i++, runs->left--, runs->next += runs->step)
        vf_cpu_prefetch(runs->next, runs->bytes);
}

static void run_tile(const item *it, const vf_tile *tile, const char *input, int point,
                     int64_t row) {
    const vf_cpu_call *call = it->s->call;
    vf_tiles_run(call->bf16_tiles, tile, input + vf_factor_bytes(call, row * tile->depth),
                 it->input_offsets, it->panel + point * it->b->panel_floats, it->panel_offsets,
                 it->s->segments, it->sums + point * it->b->sums_floats + row * it->width);
}

// Tiles skip halos where they can. What they compute there, or past the end, is never written out.
static void multiply(const item *it, int slice) {
    const vf_conv_algorithm *s = it->s;
    const vf_bf16_tiles *tiles = s->call->bf16_tiles;
    int depth = vf_slice_width(&it->b->input, slice);
    const vf_tile tall = vf_tiles_choose(tiles, it->b->tall, it->width, depth);
    const vf_tile low = vf_tiles_choose(tiles, it->b->low, it->width, depth);
    weight_runs ahead = runs_of(it, slice + 1);
    vf_tiles_enter(tiles);
    for (int point = 0; point < s->points; point++) {
        const void *input =
            vf_packed_at(&it->b->input, it->group, slice, point, it->first - it->b->first);
        int64_t at = it->first;
        for (vf_clip_span c = {0}; vf_next_clip_span(s, it->first, it->end, &c);)
            for (at = vf_max(at, c.first); at < c.end;) {
                int64_t wanted = (s->halo ? c.end : it->end) - at;
                const vf_tile *tile = wanted > tall.rows - low.rows ? &tall : &low;
                prefetch_runs(&ahead);
                run_tile(it, tile, input, point, at - it->first);
                at += tile->rows;
            }
    }
    vf_tiles_leave(tiles);
}

static void write_stretch(const item *it, vf_clip_span c) {
    const vf_conv_algorithm *s = it->s;
    int64_t maximum =
        s->points > 1 ? vf_round_up(FINISHED_WINO_TILES, s->block) : it->end - it->first;
    int64_t run = s->block * it->width;
    for (int64_t at = c.first; at < c.end; at += maximum) {
        int64_t wino_tiles = vf_min(maximum, c.end - at);
        const float *sums = it->sums + (at - it->first) * it->width;
        if (s->points > 1)
            s->call->simd->mix_runs(it->spare, sums, &s->winograd.to_outputs,
                                    (vf_mixed_runs){run, run, it->b->sums_floats,
                                                    wino_tiles / s->block, s->outputs * run, run});
        vf_polyphase_patch patch = {c.clip,
                                    it->group,
                                    it->first_column,
                                    it->columns,
                                    (at - c.clip_first) * s->outputs,
                                    wino_tiles * s->outputs,
                                    it->width};
        vf_polyphase_write(s->call, &s->out, patch, s->points > 1 ? it->spare : sums);
    }
}

static item item_at(const blocking *b, int64_t index, int thread) {
    const vf_conv_algorithm *s = b->algorithm;
    item it = {b, s, .sums = b->scratch + thread * b->scratch_floats};
    it.panel = it.sums + s->points * b->sums_floats;
    it.spare = it.panel + s->points * b->panel_floats;
    it.input_offsets = (vf_byte_offset *)(it.spare + b->spare_floats);
    it.panel_offsets = (vf_byte_offset *)(it.spare + b->spare_floats + b->offsets_floats);

    it.first_column = (int)(index % b->column_ranges) * PANEL_COLUMNS;
    it.columns = (int)vf_min(PANEL_COLUMNS, vf_polyphase_width(&s->out) - it.first_column);
    it.width = (int)vf_padded(it.columns);
    index /= b->column_ranges;
    it.group = (int)(index % s->geometry.groups);
    index /= s->geometry.groups;
    int64_t blocks = (b->end - b->first) / s->block;
    it.first = b->first + blocks * index / b->wino_tile_ranges * s->block;
    it.end = b->first + blocks * (index + 1) / b->wino_tile_ranges * s->block;
    return it;
}

static void run_item(const void *context, int64_t index, int thread) {
    const blocking *b = context;
    item it = item_at(b, index, thread);
    for (int point = 0; point < it.s->points; point++)
        memset(it.sums + point * b->sums_floats, 0,
               (size_t)((it.end - it.first + b->tall) * it.width) * sizeof(float));
    for (int slice = 0; slice < vf_slices(&b->input); slice++) {
        pack_panel(&it, slice);
        multiply(&it, slice);
    }
    for (vf_clip_span c = {0}; vf_next_clip_span(it.s, it.first, it.end, &c);)
        write_stretch(&it, c);
}

// As few ranges of Winograd tiles as keep the threads evenly busy, since each packs the whole
// weight.
static int64_t count_ranges(const blocking *b, int64_t items_a_range) {
    int64_t wino_tiles = b->end - b->first, threads = b->algorithm->call->threads;
    int64_t maximum = wino_tiles / vf_round_up(b->tall, b->algorithm->block);
    int64_t ranges = vf_ceil_div(wino_tiles, b->item_wino_tiles);
    while (ranges < maximum && ranges * items_a_range % threads &&
           ranges * items_a_range < 4 * threads)
        ranges++;
    return ranges;
}

static void run_tiled(const vf_cpu_call *call) {
    vf_conv_algorithm s;
    vf_conv_algorithm_choose(&s, call);
    blocking b = blocking_for(&s);
    b.input.data = call->workspace;
    b.scratch = call->workspace + vf_packed_floats(&b.input);
    int64_t chunk = vf_even_chunk(&s, b.input.chunk),
            items_a_range = b.column_ranges * s.geometry.groups;
    for (; b.first < s.wino_tiles; b.first = b.end) {
        b.end = vf_min(b.first + chunk, s.wino_tiles);
        vf_pack_chunk(&b.input, b.first, b.end + s.halo, b.scratch, b.scratch_floats);
        b.wino_tile_ranges = count_ranges(&b, items_a_range);
        vf_cpu_for_items(call, b.wino_tile_ranges * items_a_range, run_item, &b);
    }
}

static void run(const vf_cpu_call *call) {
    if (vf_is_linear_layer(call->operands.node->conv.geometry) &&
        call->operands.out[0].shape.rows <= VF_MAX_SMALL_M)
        vf_cpu_small_m_gemm.run(call);
    else
        run_tiled(call);
}

static int64_t algorithm_floats(const vf_conv_algorithm *s) {
    blocking b = blocking_for(s);
    return vf_packed_floats(&b.input) + s->call->threads * b.scratch_floats;
}

static int64_t workspace_floats(const vf_cpu_call *call) {
    bool may_be_small = vf_is_linear_layer(call->operands.node->conv.geometry);
    return vf_max(vf_conv_algorithm_bound(call, algorithm_floats),
                  may_be_small ? vf_cpu_small_m_gemm.workspace_floats(call) : 0);
}

const vf_cpu_kernel vf_cpu_conv = {run, workspace_floats};
