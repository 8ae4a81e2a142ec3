// How a CONV, CONV_TRANSPOSE or CONV_WGRAD becomes dense products.
//
// In polyphase form, each is a convolution of stride 1 from `in` to `out`, whose taps lie `step`
// rows apart. Its outputs are taken in *Winograd tiles* of four, again `step` apart, by Winograd's
// method; or singly, which is the same method with one point. At each point, every *segment* of the
// taps then takes one product, for which the next segment reads the Winograd tiles `step` further
// on.
//
// A *block* is the Winograd tiles that interleave. Those of all clips are numbered end to end, each
// clip with a halo for what its later segments read, and go through the workspace a *chunk* at a
// time.
#pragma once

#include "backend/cpu/polyphase.h"
#include "backend/cpu/winograd.h"

typedef struct {
    const vf_cpu_call *call;
    vf_geometry geometry;
    vf_polyphase in, out;
    bool unrolled; // each tap is a plane, and one tap is left
    int kernel_size;
    int64_t step;

    int outputs, segment_taps, points, segments; // the first: in a Winograd tile
    int64_t block, halo, wino_tiles;
    vf_winograd winograd; // unless there is one point
} vf_conv_algorithm;

// The cheaper one for the call's own clips, ready to run.
void vf_conv_algorithm_choose(vf_conv_algorithm *s, const vf_cpu_call *call);
// The most that `floats` gives for any algorithm of this call, with these clips or shorter ones.
int64_t vf_conv_algorithm_bound(const vf_cpu_call *call,
                                int64_t (*floats)(const vf_conv_algorithm *s));

// The weight's tap behind this one of a segment, in a plane of the wide operand; -1 for none.
int vf_conv_algorithm_tap(const vf_conv_algorithm *s, int segment, int tap, int plane);

// A clip's share of some Winograd tiles.
typedef struct {
    int clip;
    int64_t clip_first; // its first Winograd tile
    int64_t first, end, halo_end;
} vf_clip_span;

// Advances `c`, which starts zeroed, over the clips that meet the Winograd tiles from `first` to
// `end`.
bool vf_next_clip_span(const vf_conv_algorithm *s, int64_t first, int64_t end, vf_clip_span *c);

// The longest chunk that is within `floats` and no more than `wanted`, but at least a useful one.
int64_t vf_longest_chunk(const vf_conv_algorithm *s, int64_t wanted, int64_t floats,
                         int64_t wino_tile_floats);
// The length of equal chunks that are no longer than that.
int64_t vf_even_chunk(const vf_conv_algorithm *s, int64_t longest);
