// The alignment search, a clip to an item. It keeps one column of the least costs, and a bit for
// each cell that a whole path can pass: whether the best way there begins a symbol.
#include "backend/cpu/kernels.h"

enum { WORD_BITS = 32 };

typedef struct {
    int64_t frames, symbols, channels, stride, words;
    float *means, *precisions; // [channel][stride]
    float *fixed_costs, *costs, *minimum;
    uint32_t *begins; // [frame][words]
} search;

static int64_t search_floats(int64_t frames, int64_t symbols, int64_t channels) {
    return (2 * channels + 3) * vf_padded(symbols) +
           vf_padded(frames * vf_ceil_div(symbols, WORD_BITS));
}

static int64_t item_floats(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    return search_floats(vf_longest_clip(o->in[0].shape), vf_longest_clip(o->in[1].shape),
                         o->in[0].shape.channels);
}

// A cost is twice the negative log-likelihood, less a constant.
static search prepare(const vf_cpu_call *call, int clip, float *memory) {
    vf_array means = vf_clip_of(call->operands.in[1], clip);
    vf_array logs = vf_clip_of(call->operands.in[2], clip);
    search s = {vf_clip_rows(call->operands.in[0].shape, clip),
                means.shape.rows,
                means.shape.channels,
                vf_padded(means.shape.rows),
                vf_ceil_div(means.shape.rows, WORD_BITS),
                .means = memory};
    memset(memory, 0, (size_t)search_floats(s.frames, s.symbols, s.channels) * sizeof *memory);
    s.precisions = s.means + s.channels * s.stride;
    s.fixed_costs = s.precisions + s.channels * s.stride;
    s.costs = s.fixed_costs + s.stride;
    s.minimum = s.costs + s.stride;
    s.begins = (uint32_t *)(s.minimum + s.stride);
    const vf_block all = {s.symbols, s.channels, s.stride, s.channels};
    call->simd->transpose(s.means, means.data, all);
    if (logs.data)
        call->simd->transpose(s.precisions, logs.data, all);
    for (int64_t c = 0; c < s.channels; c++) {
        float *line = s.precisions + c * s.stride;
        call->simd->mix(s.fixed_costs, 1, s.fixed_costs, 2, line, s.stride);
        call->simd->scale(line, -2, line, s.stride);
        call->simd->unary(line, line, s.stride, (vf_unary_settings){VF_EXP});
    }
    return s;
}

static void advance(const vf_simd *simd, const search *s, int64_t t, const float *frame) {
    int64_t low = vf_max(0, t - (s->frames - s->symbols)), high = vf_min(t, s->symbols - 1);
    int64_t first = low / VF_LINE_FLOATS * VF_LINE_FLOATS, count = vf_padded(high + 1) - first;
    memcpy(s->costs + first, s->fixed_costs + first, (size_t)count * sizeof(float));
    simd->add_gaps(s->costs + first, frame, s->means + first, s->precisions + first,
                   (vf_block){s->channels, count, 0, s->stride});
    for (int64_t i = high; i >= low; i--) {
        bool begins = i > 0 && (i == t || s->minimum[i] > s->minimum[i - 1]);
        s->minimum[i] = s->minimum[i - begins] + s->costs[i];
        s->begins[t * s->words + i / WORD_BITS] |= (uint32_t)begins << i % WORD_BITS;
    }
}

static void run_item(const void *context, int64_t item, int thread) {
    const vf_cpu_call *call = context;
    const vf_operands *o = &call->operands;
    int clip = (int)item;
    search s = prepare(call, clip, call->workspace + thread * item_floats(call));
    for (int64_t t = 0; t < s.frames; t++)
        advance(call->simd, &s, t, vf_row_of(vf_clip_of(o->in[0], clip), t));
    float *path = vf_clip_of(o->out[0], clip).data, *durations = vf_clip_of(o->out[1], clip).data;
    memset(durations, 0, (size_t)s.symbols * sizeof *durations);
    for (int64_t t = s.frames - 1, i = s.symbols - 1; t >= 0; t--) {
        path[t] = (float)i;
        durations[i]++;
        i -= s.begins[t * s.words + i / WORD_BITS] >> i % WORD_BITS & 1;
    }
}

static void run(const vf_cpu_call *call) {
    vf_cpu_for_items(call, call->operands.in[0].shape.clips, run_item, call);
}

static int64_t workspace_floats(const vf_cpu_call *call) {
    return call->threads * item_floats(call);
}

const vf_cpu_kernel vf_cpu_align = {run, workspace_floats};
