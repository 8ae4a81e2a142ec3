#include "backend/cpu/scheme.h"

enum { BUNDLE_OUTPUTS = 4, WIDEST_STEP = 32, FEWEST_MIXED_CHANNELS = 16, SHORTEST_CHUNK = 48 };

// What handling a number costs, in multiply-adds of a tile: in a signal, and in the kernel.
#define SIGNAL_COST 12.0
#define KERNEL_COST 12.0

static vf_fold fold_of(vf_array array, vf_geometry g, float slope) {
    return (vf_fold){array, array.shape.channels / g.groups, 1, 1, 1, g.lanes, 0, slope};
}

// A few channels fill a tile better with all their taps.
static bool is_better_unrolled(const vf_scheme *s, const vf_fold *wide) {
    return s->call->operands.node->op != VF_OP_DECONV &&
           wide->channels * s->geometry.stride < VF_LINE_FLOATS / 2;
}

static void fold(vf_scheme *s, const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    const vf_conv_settings *c = &o->node->conv;
    vf_geometry g = c->geometry;
    vf_op op = o->node->op;
    *s = (vf_scheme){call, g, fold_of(o->in[0], g, c->slope),
                     fold_of(op == VF_OP_KERNEL_GRAD ? o->in[1] : o->out[0], g, c->gate_slope)};
    vf_fold *wide = op == VF_OP_DECONV ? &s->out : &s->in;
    int dilation = g.stride == 1 ? g.dilation : 1; // with a stride, its gaps count as taps of 0
    s->unrolled = is_better_unrolled(s, wide);
    s->taps =
        s->unrolled ? 1 : (int)vf_ceil_div((g.taps - 1) * (g.dilation / dilation) + 1, g.stride);
    s->step = (int64_t)dilation * g.lanes;
    wide->stride = g.stride;
    wide->planes = s->unrolled ? g.taps : g.stride;
    wide->plane_step = s->unrolled ? g.dilation : 1;
    wide->shift = -g.padding;
    if (op == VF_OP_DECONV) { // whose taps run backward, and whose rows start with its output's
        int64_t skipped = vf_floor_div(g.padding, g.stride);
        wide->shift += skipped * g.stride;
        s->in.shift = skipped - (int64_t)(s->taps - 1) * dilation;
    }
}

static int64_t bundles_of(const vf_scheme *s, int clip) {
    return vf_ceil_div(vf_fold_rows(&s->out, clip), s->outputs * s->block) * s->block;
}

// Five taps at once would need too many points, if segments must start on a bundle.
static void bundle(vf_scheme *s, int outputs) {
    s->outputs = outputs;
    s->segment_taps = outputs > 1 && outputs + s->taps - 1 <= VF_MOST_MIXED ? s->taps : outputs;
    s->points = outputs + s->segment_taps - 1;
    s->segments = (int)vf_ceil_div(s->taps, s->segment_taps);
    s->block = outputs > 1 ? s->step : 1;
    s->halo = (s->segments - 1) * s->step;
    s->bundles = 0;
    for (int clip = 0; clip < s->out.array.shape.clips; clip++)
        s->bundles += bundles_of(s, clip) + s->halo;
}

static bool may_bundle(const vf_scheme *s) {
    return s->taps > 1 && s->step <= WIDEST_STEP &&
           vf_min(vf_fold_width(&s->in), vf_fold_width(&s->out)) >= FEWEST_MIXED_CHANNELS;
}

// A tap that meets only padding must get a gradient of exactly 0, since Adam would make full steps
// of any rounding.
static bool keeps_zeros(const vf_scheme *s) {
    const vf_geometry *g = &s->geometry;
    return s->call->operands.node->op != VF_OP_KERNEL_GRAD ||
           vf_longest_clip(s->in.array.shape) / g->lanes > (int64_t)(g->taps - 1) * g->dilation;
}

static double cost_of(const vf_scheme *s) {
    double ins = vf_fold_width(&s->in), outs = vf_fold_width(&s->out), bundles = (double)s->bundles;
    double computed = bundles - (double)(s->halo * s->out.array.shape.clips);
    double mixing = s->points > 1 ? 2 : 1;
    return s->points * (s->segments * ins * outs * (computed + KERNEL_COST * mixing) +
                        bundles * (ins + outs) * SIGNAL_COST * mixing);
}

void vf_scheme_choose(vf_scheme *s, const vf_cpu_call *call) {
    fold(s, call);
    bundle(s, 1);
    if (call->bf16_tiles || !may_bundle(s) || !keeps_zeros(s))
        return;
    double single_cost = cost_of(s);
    bundle(s, BUNDLE_OUTPUTS);
    if (cost_of(s) < single_cost)
        vf_winograd_make(&s->winograd, s->outputs, s->segment_taps);
    else
        bundle(s, 1);
}

// Whether there are bf16 tiles is not known before the arena is taken.
int64_t vf_scheme_bound(const vf_cpu_call *call, int64_t (*floats)(const vf_scheme *s)) {
    static const vf_bf16_tiles any_tiles;
    vf_cpu_call supposed = *call;
    vf_scheme s;
    fold(&s, &supposed);
    bundle(&s, 1);
    supposed.bf16_tiles = call->operands.node->conv.rounds ? &any_tiles : NULL;
    int64_t most = floats(&s);
    supposed.bf16_tiles = NULL;
    most = vf_max(most, floats(&s));
    if (!may_bundle(&s))
        return most;
    bundle(&s, BUNDLE_OUTPUTS);
    return vf_max(most, floats(&s));
}

int vf_scheme_tap(const vf_scheme *s, int segment, int tap, int plane) {
    const vf_geometry *g = &s->geometry;
    int folded = segment * s->segment_taps + tap;
    if (s->unrolled || folded >= s->taps)
        return s->unrolled ? plane : -1;
    folded = s->call->operands.node->op == VF_OP_DECONV ? s->taps - 1 - folded : folded;
    int reach = g->stride == 1 ? folded * g->dilation : folded * g->stride + plane;
    return reach % g->dilation == 0 && reach / g->dilation < g->taps ? reach / g->dilation : -1;
}

bool vf_next_stretch(const vf_scheme *s, int64_t first, int64_t end, vf_stretch_of_clip *c) {
    int64_t at = c->halo_end; // a clip's end, or else `end`
    for (c->clip += at > 0; at < end && c->clip < s->out.array.shape.clips; c->clip++) {
        int64_t clip_end = at + bundles_of(s, c->clip);
        if (clip_end + s->halo > first) {
            *c = (vf_stretch_of_clip){c->clip, at, vf_max(at, first), vf_min(clip_end, end),
                                      vf_min(clip_end + s->halo, end)};
            return true;
        }
        at = clip_end + s->halo;
    }
    return false;
}

int64_t vf_longest_chunk(const vf_scheme *s, int64_t wanted, int64_t floats,
                         int64_t bundle_floats) {
    int64_t length =
        vf_max(vf_min(wanted, floats / bundle_floats), vf_max(SHORTEST_CHUNK, s->halo));
    return vf_round_up(vf_clamp(s->bundles, 1, length), s->block);
}

int64_t vf_even_chunk(const vf_scheme *s, int64_t longest) {
    return vf_round_up(vf_ceil_div(s->bundles, vf_max(1, vf_ceil_div(s->bundles, longest))),
                       s->block);
}
