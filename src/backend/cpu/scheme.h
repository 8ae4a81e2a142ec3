// How a CONV, DECONV or KERNEL_GRAD becomes dense products.
//
// Folded, each is a convolution of stride 1 from `in` to `out`, whose taps lie `step` rows apart.
// Its outputs are taken in *bundles* of four, again `step` apart, by Winograd's method; or singly,
// which is the same method with one point. At each point, every *segment* of the taps then takes
// one product, for which the next segment reads the bundles `step` further on.
//
// A *block* is the bundles that interleave. The clips' bundles are numbered end to end, each clip
// with a halo for what its later segments read, and go through the workspace a *chunk* at a time.
#ifndef VF_BACKEND_CPU_SCHEME_H
#define VF_BACKEND_CPU_SCHEME_H

#include "backend/cpu/fold.h"
#include "backend/cpu/winograd.h"

typedef struct {
    const vf_cpu_call *call;
    vf_geometry geometry;
    vf_fold in, out;
    bool unrolled; // each tap is a plane, and one tap is left
    int taps;
    int64_t step;

    int outputs, segment_taps, points, segments; // the first: in a bundle
    int64_t block, halo, bundles;
    vf_winograd winograd; // unless there is one point
} vf_scheme;

// The cheaper one for the call's own clips, ready to run.
void vf_scheme_choose(vf_scheme *s, const vf_cpu_call *call);
// The most that `floats` gives for any scheme of this call, with these clips or shorter ones.
int64_t vf_scheme_bound(const vf_cpu_call *call, int64_t (*floats)(const vf_scheme *s));

// The kernel's tap behind this one of a segment, in a plane of the wide operand; -1 for none.
int vf_scheme_tap(const vf_scheme *s, int segment, int tap, int plane);

// A clip's share of some bundles.
typedef struct {
    int clip;
    int64_t clip_first; // its first bundle
    int64_t first, end, halo_end;
} vf_stretch_of_clip;

// Advances `c`, which starts zeroed, over the clips that meet the bundles from `first` to `end`.
bool vf_next_stretch(const vf_scheme *s, int64_t first, int64_t end, vf_stretch_of_clip *c);

// The longest chunk that is within `floats` and no more than `wanted`, but at least a useful one.
int64_t vf_longest_chunk(const vf_scheme *s, int64_t wanted, int64_t floats, int64_t bundle_floats);
// The length of equal chunks that are no longer than that.
int64_t vf_even_chunk(const vf_scheme *s, int64_t longest);

#endif
