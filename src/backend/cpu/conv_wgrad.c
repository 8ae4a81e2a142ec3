// The gradient of a convolution's weight, by the method of conv_algorithm.h.
//
// A chunk of both operands is packed first. An item owns a patch of one segment of the gradient: a
// slice of each operand's columns. When there are too few patches for the threads, the Winograd
// tiles are divided too, and a second pass adds the parts in their order.
#include "backend/cpu/packing.h"

enum {
    SIDE = VF_WIDEST_TILE,
    DEPTH = VF_GRADIENT_TILE_DEPTH,
    RUN_PAIRS = 4,
    BF16_RUN_PAIRS = 16,
    CHUNK_WINO_TILES = 1024,
    CHUNK_FLOATS = 4 << 20,
    ITEMS_A_THREAD = 4,
};

typedef struct {
    const vf_conv_algorithm *algorithm;
    vf_packing wide, narrow;
    int64_t patches, parts;
    int64_t patch_floats, scratch_floats;
    float *scratch, *parts_sums;

    int64_t first, end; // of the chunk in hand
} blocking;

typedef struct {
    int group, narrow_slice, wide_slice, segment;
    int rows, width;
} patch;

static blocking blocking_for(const vf_conv_algorithm *s) {
    blocking b = {s,
                  {s, &s->in, &s->winograd.of_inputs, VF_GRADIENT_B, SIDE},
                  {s, &s->out, &s->winograd.of_outputs, VF_GRADIENT_A, SIDE}};
    int64_t groups = s->geometry.groups, threads = s->call->threads;
    b.patches = groups * vf_slices(&b.narrow) * vf_slices(&b.wide) * s->segments;
    b.parts = b.patches < ITEMS_A_THREAD * threads && b.patches % threads ? threads : 1;
    int64_t wino_tile_floats =
        groups * s->points * (vf_padded(vf_polyphase_width(&s->in)) + vf_polyphase_width(&s->out));
    b.wide.chunk = b.narrow.chunk = vf_longest_chunk(
        s, CHUNK_WINO_TILES * b.parts / vf_min(s->outputs, 2), CHUNK_FLOATS, wino_tile_floats);
    b.patch_floats =
        vf_in_odd_lines((int64_t)vf_slice_width(&b.narrow, 0) * vf_slice_width(&b.wide, 0));
    b.scratch_floats =
        vf_max((s->points + s->segment_taps) * b.patch_floats,
               vf_max(vf_packing_scratch_floats(&b.wide), vf_packing_scratch_floats(&b.narrow)));
    return b;
}

static int64_t part_floats(const blocking *b) {
    return b->algorithm->segment_taps * b->patch_floats;
}

static patch patch_at(const blocking *b, int64_t index) {
    patch p = {.segment = (int)(index % b->algorithm->segments)};
    index /= b->algorithm->segments;
    p.wide_slice = (int)(index % vf_slices(&b->wide));
    index /= vf_slices(&b->wide);
    p.narrow_slice = (int)(index % vf_slices(&b->narrow));
    p.group = (int)(index / vf_slices(&b->narrow));
    p.rows = vf_slice_width(&b->narrow, p.narrow_slice);
    p.width = vf_slice_width(&b->wide, p.wide_slice);
    return p;
}

// The narrow operand is 0 in halos and past the chunk's end, so a tile may run on into those.
static void add_point(const blocking *b, patch p, int point, int64_t first, int64_t end,
                      float *sums) {
    const vf_conv_algorithm *s = b->algorithm;
    const vf_bf16_tiles *tiles = s->call->bf16_tiles;
    vf_tile tile = vf_tiles_choose(tiles, p.rows, p.width, DEPTH);
    const void *narrow = vf_packed_at(&b->narrow, p.group, p.narrow_slice, point, 0);
    const void *wide = vf_packed_at(&b->wide, p.group, p.wide_slice, point, p.segment * s->step);
    vf_byte_offset narrow_offsets[BF16_RUN_PAIRS], wide_offsets[BF16_RUN_PAIRS];
    vf_tiles_enter(tiles);
    while (first < end) {
        int pairs = 0;
        for (; pairs < (tiles ? BF16_RUN_PAIRS : RUN_PAIRS) && first < end;
             pairs++, first += DEPTH) {
            narrow_offsets[pairs] = vf_factor_bytes(s->call, first * p.rows);
            wide_offsets[pairs] = vf_factor_bytes(s->call, first * p.width);
        }
        vf_tiles_run(tiles, &tile, narrow, narrow_offsets, wide, wide_offsets, pairs, sums);
    }
    vf_tiles_leave(tiles);
}

// `taps` is [tap of the segment][narrow column][wide column].
static void write_patch(const blocking *b, patch p, const float *taps) {
    const vf_conv_algorithm *s = b->algorithm;
    vf_array out = s->call->operands.out[0];
    float *to = vf_row_of(out, (int64_t)p.group * s->out.channels + (int64_t)p.narrow_slice * SIDE);
    for (int tap = 0; tap < s->segment_taps; tap++)
        for (vf_polyphase_run run = {0}; vf_next_run(
                 &s->in, p.wide_slice * SIDE, vf_slice_columns(&b->wide, p.wide_slice), &run);) {
            int64_t real_tap = vf_conv_algorithm_tap(s, p.segment, tap, run.plane);
            if (real_tap >= 0)
                s->call->simd->accumulate(to + real_tap * s->in.channels + run.channel,
                                          taps + tap * b->patch_floats + run.at,
                                          (vf_block){vf_slice_columns(&b->narrow, p.narrow_slice),
                                                     run.count, out.shape.channels, p.width});
        }
}

static void run_item(const void *context, int64_t index, int thread) {
    const blocking *b = context;
    const vf_conv_algorithm *s = b->algorithm;
    patch p = patch_at(b, index % b->patches);
    float *taps = b->scratch + thread * b->scratch_floats, *sums = taps + part_floats(b);
    taps = b->parts > 1 ? b->parts_sums + index * part_floats(b) : taps;
    sums = s->points > 1 ? sums : taps;
    memset(sums, 0, (size_t)(s->points * b->patch_floats) * sizeof *sums);

    int64_t runs = vf_ceil_div(b->end - b->first, DEPTH), part = index / b->patches;
    for (int point = 0; point < s->points; point++)
        add_point(b, p, point, runs * part / b->parts * DEPTH, runs * (part + 1) / b->parts * DEPTH,
                  sums + point * b->patch_floats);
    if (s->points > 1)
        s->call->simd->mix_runs(
            taps, sums, &s->winograd.to_taps,
            (vf_mixed_runs){(int64_t)p.rows * p.width, b->patch_floats, b->patch_floats, 1});
    if (b->parts == 1)
        write_patch(b, p, taps);
}

static void add_parts(const void *context, int64_t index, int thread) {
    (void)thread;
    const blocking *b = context;
    for (int64_t part = 0; part < b->parts; part++)
        write_patch(b, patch_at(b, index),
                    b->parts_sums + (part * b->patches + index) * part_floats(b));
}

static void conv_wgrad(const vf_cpu_call *call) {
    vf_conv_algorithm s;
    vf_conv_algorithm_choose(&s, call);
    blocking b = blocking_for(&s);
    b.wide.data = call->workspace;
    b.narrow.data = b.wide.data + vf_packed_floats(&b.wide);
    b.scratch = b.narrow.data + vf_packed_floats(&b.narrow);
    b.parts_sums = b.scratch + call->threads * b.scratch_floats;
    for (int64_t chunk = vf_even_chunk(&s, b.wide.chunk); b.first < s.wino_tiles; b.first = b.end) {
        b.end = vf_min(b.first + chunk, s.wino_tiles);
        vf_pack_chunk(&b.wide, b.first, b.end + s.halo, b.scratch, b.scratch_floats);
        vf_pack_chunk(&b.narrow, b.first, b.end, b.scratch, b.scratch_floats);
        vf_cpu_for_items(call, b.patches * b.parts, run_item, &b);
        if (b.parts > 1)
            vf_cpu_for_items(call, b.patches, add_parts, &b);
    }
}

static int64_t algorithm_floats(const vf_conv_algorithm *s) {
    blocking b = blocking_for(s);
    return vf_packed_floats(&b.wide) + vf_packed_floats(&b.narrow) +
           s->call->threads * b.scratch_floats +
           (b.parts > 1 ? b.patches * b.parts * part_floats(&b) : 0);
}

static int64_t workspace_floats(const vf_cpu_call *call) {
    return vf_conv_algorithm_bound(call, algorithm_floats);
}

const vf_cpu_kernel vf_cpu_conv_wgrad = {conv_wgrad, workspace_floats};
