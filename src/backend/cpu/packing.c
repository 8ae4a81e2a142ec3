#include "backend/cpu/packing.h"

#include <string.h>

// An item takes a few slices of so many bundles.
enum { ITEM_BUNDLES = VF_GRADIENT_TILE_DEPTH, ITEM_COLUMNS = 512 };
enum { OVERRUN = VF_GRADIENT_TILE_DEPTH };
_Static_assert((int)VF_TALL_TILE_ROWS <= OVERRUN, "every tile ends within the zeros");

static int64_t item_bundles(const vf_scheme *s) {
    return vf_round_up(s->points > 1 ? ITEM_BUNDLES / 2 : ITEM_BUNDLES, s->block);
}

static int64_t packed_bundles(const vf_scheme *s, int64_t bundles) {
    return vf_round_up(bundles + OVERRUN, item_bundles(s));
}

static int64_t point_floats(const vf_packing *p) {
    return vf_in_odd_lines(packed_bundles(p->scheme, p->chunk + p->scheme->halo) *
                           vf_slice_width(p, 0));
}

int64_t vf_packed_floats(const vf_packing *p) {
    return (int64_t)p->scheme->geometry.groups * vf_slices(p) * p->scheme->points * point_floats(p);
}

static int64_t rows_read(const vf_scheme *s, int64_t bundles, int inputs) {
    return bundles * s->outputs + (inputs - s->outputs) * s->step;
}

int64_t vf_packing_scratch_floats(const vf_packing *p) {
    const vf_scheme *s = p->scheme;
    return vf_padded(2 * rows_read(s, item_bundles(s), s->points) * vf_slice_width(p, 0));
}

static char *place_of(const vf_packing *p, int group, int slice, int point, int64_t bundle) {
    int64_t index = ((int64_t)group * vf_slices(p) + slice) * p->scheme->points + point;
    return (char *)(p->data + index * point_floats(p)) +
           vf_packed_bytes(p, bundle * vf_slice_width(p, slice));
}

const void *vf_packed_at(const vf_packing *p, int group, int slice, int point, int64_t bundle) {
    return place_of(p, group, slice, point, bundle);
}

typedef struct {
    const vf_packing *packing;
    int64_t first, end, slice_sets;
    int set_slices;
    float *scratch;
    int64_t scratch_stride;
} job;

static void pack_stretch(const vf_packing *p, vf_stretch_of_clip c, vf_fold_patch patch, float *to,
                         float *scratch) {
    const vf_scheme *s = p->scheme;
    int64_t bundles = c.halo_end - c.first, run = s->block * patch.stride;
    patch.clip = c.clip;
    patch.first_row = (c.first - c.clip_first) * s->outputs;
    patch.rows = s->points > 1 ? rows_read(s, bundles, p->mixing->ins) : bundles;
    vf_fold_read(s->call, p->fold, patch, s->points > 1 ? scratch : to);
    if (s->points > 1)
        s->call->simd->mix_runs(
            to, scratch, p->mixing,
            (vf_mixed_runs){run, point_floats(p), run, bundles / s->block, run, s->outputs * run});
}

static void narrow(const vf_packing *p, vf_bf16 *to, float *from, int64_t width) {
    const vf_simd *simd = p->scheme->call->simd;
    int64_t floats = ITEM_BUNDLES * width;
    if (p->form == VF_AS_TURNED)
        simd->transpose(from + floats, from, (vf_block){ITEM_BUNDLES, width, ITEM_BUNDLES, width});
    if (p->form == VF_AS_PAIRS)
        simd->narrow_in_pairs(to, from, ITEM_BUNDLES, width);
    else
        simd->narrow(to, p->form == VF_AS_TURNED ? from + floats : from, floats);
}

static void pack_slice(const job *j, int group, int slice, int64_t first, float *scratch) {
    const vf_packing *p = j->packing;
    const vf_scheme *s = p->scheme;
    int64_t width = vf_slice_width(p, slice), end = first + item_bundles(s), done = first;
    void *place = place_of(p, group, slice, 0, first - j->first);
    float *to = p->form == VF_AS_FLOATS ? place : scratch;
    vf_fold_patch patch = {0, group, slice * p->slice, vf_slice_columns(p, slice), .stride = width};
    for (vf_stretch_of_clip c = {0};
         first < j->end && vf_next_stretch(s, first, vf_min(end, j->end), &c); done = c.halo_end)
        pack_stretch(p, c, patch, to + (c.first - first) * width, scratch);
    for (int point = 0; point < s->points && done < end; point++)
        memset(to + point * point_floats(p) + (done - first) * width, 0,
               (size_t)((end - done) * width) * sizeof *to);
    if (p->form != VF_AS_FLOATS)
        narrow(p, place, scratch, width);
}

static void pack_item(const void *context, int64_t item, int thread) {
    const job *j = context;
    const vf_scheme *s = j->packing->scheme;
    int slices = vf_slices(j->packing), first = (int)(item % j->slice_sets) * j->set_slices;
    for (int i = first; i < vf_min(first + j->set_slices, (int64_t)s->geometry.groups * slices);
         i++)
        pack_slice(j, i / slices, i % slices, j->first + item / j->slice_sets * item_bundles(s),
                   j->scratch + thread * j->scratch_stride);
}

void vf_pack_chunk(const vf_packing *p, int64_t first, int64_t end, float *scratch,
                   int64_t scratch_stride) {
    const vf_scheme *s = p->scheme;
    job j = {p,       first,         end, .set_slices = ITEM_COLUMNS / vf_slice_width(p, 0),
             scratch, scratch_stride};
    j.slice_sets = vf_ceil_div((int64_t)s->geometry.groups * vf_slices(p), j.set_slices);
    vf_cpu_for_items(s->call, packed_bundles(s, end - first) / item_bundles(s) * j.slice_sets,
                     pack_item, &j);
}

typedef struct {
    const vf_packing *packing;
    int64_t runs; // at each point of each slice
} turning;

static double turn_runs(const vf_cpu_call *call, const void *context, int64_t first, int64_t end) {
    const turning *t = context;
    const vf_packing *p = t->packing;
    float turned[VF_GRADIENT_TILE_DEPTH * VF_WIDEST_TILE];
    for (int64_t run = first; run < end; run++) {
        int point = (int)(run / t->runs % p->scheme->points),
            index = (int)(run / t->runs / p->scheme->points);
        int64_t width = vf_slice_width(p, index % vf_slices(p)), depth = VF_GRADIENT_TILE_DEPTH;
        void *place =
            place_of(p, index / vf_slices(p), index % vf_slices(p), point, run % t->runs * depth);
        call->simd->transpose(turned, place, (vf_block){depth, width, depth, width});
        memcpy(place, turned, (size_t)(depth * width) * sizeof *turned);
    }
    return 0;
}

void vf_turn_chunk(const vf_packing *p, int64_t bundles) {
    const vf_scheme *s = p->scheme;
    turning t = {p, vf_ceil_div(bundles, VF_GRADIENT_TILE_DEPTH)};
    vf_cpu_for_ranges(s->call, t.runs * s->points * vf_slices(p) * s->geometry.groups,
                      (int64_t)VF_GRADIENT_TILE_DEPTH * vf_slice_width(p, 0), turn_runs, &t);
}
