#include "backend/cpu/packing.h"

enum { DEPTH = VF_GRADIENT_TILE_DEPTH, OVERRUN = DEPTH };
// An item takes a few slices of so many Winograd tiles.
enum { ITEM_WINO_TILES = DEPTH, BF16_ITEM_WINO_TILES = 4 * DEPTH, ITEM_COLUMNS = 512 };
_Static_assert((int)VF_TALL_TILE_ROWS <= OVERRUN && (int)VF_TALL_BF16_ROWS <= OVERRUN,
               "every tile ends within the zeros");

static int64_t item_wino_tiles(const vf_conv_algorithm *s) {
    if (s->call->bf16_tiles)
        return BF16_ITEM_WINO_TILES;
    return vf_round_up(s->points > 1 ? ITEM_WINO_TILES / 2 : ITEM_WINO_TILES, s->block);
}

static int64_t packed_wino_tiles(const vf_conv_algorithm *s, int64_t wino_tiles) {
    return vf_round_up(wino_tiles + OVERRUN, item_wino_tiles(s));
}

static int copies_of(const vf_packing *p) {
    return p->algorithm->call->bf16_tiles && p->role == VF_GRADIENT_B ? 2 : 1;
}

// Of one copy at one point.
static int64_t point_floats(const vf_packing *p) {
    int64_t factors =
        packed_wino_tiles(p->algorithm, p->chunk + p->algorithm->halo) * vf_slice_width(p, 0);
    return vf_in_odd_lines(vf_factor_floats(p->algorithm->call, factors));
}

int64_t vf_packed_floats(const vf_packing *p) {
    return (int64_t)p->algorithm->geometry.groups * vf_slices(p) * p->algorithm->points *
           copies_of(p) * point_floats(p);
}

static int64_t rows_read(const vf_conv_algorithm *s, int64_t wino_tiles, int inputs) {
    return wino_tiles * s->outputs + (inputs - s->outputs) * s->step;
}

int64_t vf_packing_scratch_floats(const vf_packing *p) {
    const vf_conv_algorithm *s = p->algorithm;
    int64_t rows = s->call->bf16_tiles ? BF16_ITEM_WINO_TILES + DEPTH
                                       : rows_read(s, item_wino_tiles(s), s->points);
    return vf_padded(vf_factor_floats(s->call, rows * vf_slice_width(p, 0)));
}

static char *place_of(const vf_packing *p, int group, int slice, int point, int64_t wino_tile) {
    int64_t index = ((int64_t)group * vf_slices(p) + slice) * p->algorithm->points + point;
    int64_t copy = wino_tile % copies_of(p);
    return (char *)(p->data + (index * copies_of(p) + copy) * point_floats(p)) +
           vf_factor_bytes(p->algorithm->call, (wino_tile - copy) * vf_slice_width(p, slice));
}

const void *vf_packed_at(const vf_packing *p, int group, int slice, int point, int64_t wino_tile) {
    return place_of(p, group, slice, point, wino_tile);
}

typedef struct {
    const vf_packing *packing;
    int64_t first, end, slice_sets;
    int set_slices;
    float *scratch;
    int64_t scratch_stride;
} job;

static void pack_stretch(const vf_packing *p, vf_clip_span c, vf_polyphase_patch patch, void *to,
                         float *scratch) {
    const vf_conv_algorithm *s = p->algorithm;
    int64_t wino_tiles = c.halo_end - c.first, run = s->block * patch.stride;
    patch.clip = c.clip;
    patch.first_row = (c.first - c.clip_first) * s->outputs;
    patch.rows = s->points > 1 ? rows_read(s, wino_tiles, p->mixing->ins) : wino_tiles;
    vf_polyphase_read(s->call, p->polyphase, patch, s->points > 1 ? scratch : to);
    if (s->points > 1)
        s->call->simd->mix_runs(to, scratch, p->mixing,
                                (vf_mixed_runs){run, point_floats(p), run, wino_tiles / s->block,
                                                run, s->outputs * run});
}

// Reads the Winograd tiles from `first` to `end`, as they lie before any pairing or transposing.
static void read_wino_tiles(const job *j, int group, int slice, int64_t first, int64_t end,
                            char *to, float *scratch) {
    const vf_packing *p = j->packing;
    const vf_conv_algorithm *s = p->algorithm;
    int64_t width = vf_slice_width(p, slice), done = first;
    vf_byte_offset row_bytes = vf_factor_bytes(s->call, width);
    vf_polyphase_patch patch = {0, group, slice * p->slice, vf_slice_columns(p, slice),
                                .stride = width};
    if (p->role == VF_CONVOLVED_A && patch.columns < width) // its spare columns enter the sums
        memset(to, 0, (end - first) * row_bytes);
    for (vf_clip_span c = {0};
         first < j->end && vf_next_clip_span(s, first, vf_min(end, j->end), &c); done = c.halo_end)
        pack_stretch(p, c, patch, to + (c.first - first) * row_bytes, scratch);
    for (int point = 0; point < s->points && done < end; point++)
        memset(to + point * point_floats(p) * sizeof(float) + (done - first) * row_bytes, 0,
               (end - done) * row_bytes);
}

static void pack_slice(const job *j, int group, int slice, int64_t first, float *scratch) {
    const vf_packing *p = j->packing;
    const vf_cpu_call *call = p->algorithm->call;
    int64_t width = vf_slice_width(p, slice), wino_tiles = item_wino_tiles(p->algorithm),
            at = first - j->first;
    char *place = place_of(p, group, slice, 0, at);
    if (!call->bf16_tiles || p->role == VF_CONVOLVED_A) {
        read_wino_tiles(j, group, slice, first, first + wino_tiles, place, scratch);
        return;
    }
    vf_bf16 *rows = (vf_bf16 *)scratch, *pairs = rows + wino_tiles * width;
    read_wino_tiles(j, group, slice, first, first + wino_tiles + copies_of(p) - 1, (char *)rows,
                    NULL);
    if (p->role == VF_GRADIENT_B) {
        call->simd->pair_rows((vf_bf16 *)place, rows, wino_tiles, width);
        if (p->algorithm->step % 2 && p->algorithm->segments > 1)
            call->simd->pair_rows((vf_bf16 *)place_of(p, group, slice, 0, at + 1), rows + width,
                                  wino_tiles, width);
        return;
    }
    for (int64_t run = 0; run < wino_tiles * width; run += DEPTH * width) {
        call->simd->pair_rows(pairs, rows + run, DEPTH, width);
        call->simd->transpose((vf_bf16 *)place + run, pairs,
                              (vf_block){DEPTH / 2, width, DEPTH / 2, width});
    }
}

static void pack_item(const void *context, int64_t item, int thread) {
    const job *j = context;
    const vf_conv_algorithm *s = j->packing->algorithm;
    int slices = vf_slices(j->packing), first = (int)(item % j->slice_sets) * j->set_slices;
    for (int i = first; i < vf_min(first + j->set_slices, (int64_t)s->geometry.groups * slices);
         i++)
        pack_slice(j, i / slices, i % slices, j->first + item / j->slice_sets * item_wino_tiles(s),
                   j->scratch + thread * j->scratch_stride);
}

typedef struct {
    const vf_packing *packing;
    int64_t runs; // at each point of each slice
} turning;

static double turn_runs(const vf_cpu_call *call, const void *context, int64_t first, int64_t end) {
    const turning *t = context;
    const vf_packing *p = t->packing;
    float transposed[DEPTH * VF_WIDEST_TILE];
    for (int64_t run = first; run < end; run++) {
        int point = (int)(run / t->runs % p->algorithm->points),
            index = (int)(run / t->runs / p->algorithm->points);
        int64_t width = vf_slice_width(p, index % vf_slices(p));
        void *place =
            place_of(p, index / vf_slices(p), index % vf_slices(p), point, run % t->runs * DEPTH);
        call->simd->transpose(transposed, place, (vf_block){DEPTH, width, DEPTH, width});
        memcpy(place, transposed, (size_t)(DEPTH * width) * sizeof *transposed);
    }
    return 0;
}

// bf16 is transposed as it is packed, but an item of floats may be shorter than a tile is deep. A
// tile that takes them as they were is a seventh slower.
static void turn_floats(const vf_packing *p, int64_t wino_tiles) {
    const vf_conv_algorithm *s = p->algorithm;
    turning t = {p, vf_ceil_div(wino_tiles, DEPTH)};
    vf_cpu_for_ranges(s->call, t.runs * s->points * vf_slices(p) * s->geometry.groups,
                      (int64_t)DEPTH * vf_slice_width(p, 0), turn_runs, &t);
}

void vf_pack_chunk(const vf_packing *p, int64_t first, int64_t end, float *scratch,
                   int64_t scratch_stride) {
    const vf_conv_algorithm *s = p->algorithm;
    job j = {p,       first,         end, .set_slices = ITEM_COLUMNS / vf_slice_width(p, 0),
             scratch, scratch_stride};
    j.slice_sets = vf_ceil_div((int64_t)s->geometry.groups * vf_slices(p), j.set_slices);
    vf_cpu_for_items(s->call, packed_wino_tiles(s, end - first) / item_wino_tiles(s) * j.slice_sets,
                     pack_item, &j);
    if (p->role == VF_GRADIENT_A && !s->call->bf16_tiles)
        turn_floats(p, end - first);
}
