#include "backend/cpu/conv_algorithm.h"

enum { WINO_TILE_OUTPUTS = 4, WIDEST_STEP = 32, MIN_MIXED_CHANNELS = 16, SHORTEST_CHUNK = 48 };

// What handling a number costs, in multiply-adds of a tile: in a signal, and in the weight.
#define SIGNAL_COST 12.0
#define WEIGHT_COST 12.0

static vf_polyphase polyphase_of(vf_array array, vf_geometry g, float slope) {
    return (vf_polyphase){array, array.shape.channels / g.groups, 1, 1, 1, g.lanes, 0, slope};
}

// A few channels fill a tile better with all their taps.
static bool is_better_unrolled(const vf_conv_algorithm *s, const vf_polyphase *wide) {
    return s->call->operands.node->op != VF_OP_CONV_TRANSPOSE &&
           wide->channels * s->geometry.stride < VF_LINE_FLOATS / 2;
}

static void polyphase(vf_conv_algorithm *s, const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    const vf_conv_settings *c = &o->node->conv;
    vf_geometry g = c->geometry;
    vf_op op = o->node->op;
    *s = (vf_conv_algorithm){
        call, g, polyphase_of(o->in[0], g, c->slope),
        polyphase_of(op == VF_OP_CONV_WGRAD ? o->in[1] : o->out[0], g, c->gate_slope)};
    vf_polyphase *wide = op == VF_OP_CONV_TRANSPOSE ? &s->out : &s->in;
    int dilation = g.stride == 1 ? g.dilation : 1; // with a stride, its gaps count as taps of 0
    s->unrolled = is_better_unrolled(s, wide);
    s->kernel_size =
        s->unrolled ? 1
                    : (int)vf_ceil_div((g.kernel_size - 1) * (g.dilation / dilation) + 1, g.stride);
    s->step = (int64_t)dilation * g.lanes;
    wide->stride = g.stride;
    wide->planes = s->unrolled ? g.kernel_size : g.stride;
    wide->plane_step = s->unrolled ? g.dilation : 1;
    wide->shift = -g.padding;
    if (op ==
        VF_OP_CONV_TRANSPOSE) { // whose taps run backward, and whose rows start with its output's
        int64_t skipped = vf_floor_div(g.padding, g.stride);
        wide->shift += skipped * g.stride;
        s->in.shift = skipped - (int64_t)(s->kernel_size - 1) * dilation;
    }
}

static int64_t wino_tiles_of(const vf_conv_algorithm *s, int clip) {
    return vf_ceil_div(vf_polyphase_rows(&s->out, clip), s->outputs * s->block) * s->block;
}

// Five taps at once would need too many points, if segments must start on a Winograd tile.
static void wino_tile(vf_conv_algorithm *s, int outputs) {
    s->outputs = outputs;
    s->segment_taps =
        outputs > 1 && outputs + s->kernel_size - 1 <= VF_MAX_MIXED ? s->kernel_size : outputs;
    s->points = outputs + s->segment_taps - 1;
    s->segments = (int)vf_ceil_div(s->kernel_size, s->segment_taps);
    s->block = outputs > 1 ? s->step : 1;
    s->halo = (s->segments - 1) * s->step;
    s->wino_tiles = 0;
    for (int clip = 0; clip < s->out.array.shape.clips; clip++)
        s->wino_tiles += wino_tiles_of(s, clip) + s->halo;
}

static bool suits_winograd(const vf_conv_algorithm *s) {
    return s->kernel_size > 1 && s->step <= WIDEST_STEP &&
           vf_min(vf_polyphase_width(&s->in), vf_polyphase_width(&s->out)) >= MIN_MIXED_CHANNELS;
}

// A tap that meets only padding must get a gradient of exactly 0, since Adam would make full steps
// of any rounding.
static bool keeps_zeros(const vf_conv_algorithm *s) {
    const vf_geometry *g = &s->geometry;
    return s->call->operands.node->op != VF_OP_CONV_WGRAD ||
           vf_longest_clip(s->in.array.shape) / g->lanes >
               (int64_t)(g->kernel_size - 1) * g->dilation;
}

static double cost_of(const vf_conv_algorithm *s) {
    double ins = vf_polyphase_width(&s->in), outs = vf_polyphase_width(&s->out),
           wino_tiles = (double)s->wino_tiles;
    double computed = wino_tiles - (double)(s->halo * s->out.array.shape.clips);
    double mixing = s->points > 1 ? 2 : 1;
    return s->points * (s->segments * ins * outs * (computed + WEIGHT_COST * mixing) +
                        wino_tiles * (ins + outs) * SIGNAL_COST * mixing);
}

void vf_conv_algorithm_choose(vf_conv_algorithm *s, const vf_cpu_call *call) {
    polyphase(s, call);
    wino_tile(s, 1);
    if (call->bf16_tiles || !suits_winograd(s) || !keeps_zeros(s))
        return;
    double single_cost = cost_of(s);
    wino_tile(s, WINO_TILE_OUTPUTS);
    if (cost_of(s) < single_cost)
        vf_winograd_make(&s->winograd, s->outputs, s->segment_taps);
    else
        wino_tile(s, 1);
}

// Whether there are bf16 tiles is not known before the arena is taken.
int64_t vf_conv_algorithm_bound(const vf_cpu_call *call,
                                int64_t (*floats)(const vf_conv_algorithm *s)) {
    static const vf_bf16_tiles any_tiles;
    vf_cpu_call supposed = *call;
    vf_conv_algorithm s;
    polyphase(&s, &supposed);
    wino_tile(&s, 1);
    supposed.bf16_tiles = call->operands.node->conv.rounds ? &any_tiles : NULL;
    int64_t maximum = floats(&s);
    supposed.bf16_tiles = NULL;
    maximum = vf_max(maximum, floats(&s));
    if (!suits_winograd(&s))
        return maximum;
    wino_tile(&s, WINO_TILE_OUTPUTS);
    return vf_max(maximum, floats(&s));
}

int vf_conv_algorithm_tap(const vf_conv_algorithm *s, int segment, int tap, int plane) {
    const vf_geometry *g = &s->geometry;
    int phase_tap = segment * s->segment_taps + tap;
    if (s->unrolled || phase_tap >= s->kernel_size)
        return s->unrolled ? plane : -1;
    phase_tap = s->call->operands.node->op == VF_OP_CONV_TRANSPOSE ? s->kernel_size - 1 - phase_tap
                                                                   : phase_tap;
    int reach = g->stride == 1 ? phase_tap * g->dilation : phase_tap * g->stride + plane;
    return reach % g->dilation == 0 && reach / g->dilation < g->kernel_size ? reach / g->dilation
                                                                            : -1;
}

bool vf_next_clip_span(const vf_conv_algorithm *s, int64_t first, int64_t end, vf_clip_span *c) {
    int64_t at = c->halo_end; // a clip's end, or else `end`
    for (c->clip += at > 0; at < end && c->clip < s->out.array.shape.clips; c->clip++) {
        int64_t clip_end = at + wino_tiles_of(s, c->clip);
        if (clip_end + s->halo > first) {
            *c = (vf_clip_span){c->clip, at, vf_max(at, first), vf_min(clip_end, end),
                                vf_min(clip_end + s->halo, end)};
            return true;
        }
        at = clip_end + s->halo;
    }
    return false;
}

int64_t vf_longest_chunk(const vf_conv_algorithm *s, int64_t wanted, int64_t floats,
                         int64_t wino_tile_floats) {
    int64_t length =
        vf_max(vf_min(wanted, floats / wino_tile_floats), vf_max(SHORTEST_CHUNK, s->halo));
    return vf_round_up(vf_clamp(s->wino_tiles, 1, length), s->block);
}

int64_t vf_even_chunk(const vf_conv_algorithm *s, int64_t longest) {
    return vf_round_up(vf_ceil_div(s->wino_tiles, vf_max(1, vf_ceil_div(s->wino_tiles, longest))),
                       s->block);
}
