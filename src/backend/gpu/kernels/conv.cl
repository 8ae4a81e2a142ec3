// Convolutions as implicit matrix products, on the tiles of product.cl. Padding, strides and the
// leaky ReLU are applied while fetching, and a tile's rows run on from one clip into the next, so
// ragged clips cost nothing. Every tap's channels are padded to whole quads.

FUNCTION int in_quads(int channels) {
    return (channels + VF_QUAD - 1) / VF_QUAD * VF_QUAD;
}

// The terms of a sum as two nested loops, such as taps and channels, with their strides in memory.
typedef struct {
    int inner_count, outer_stride, inner_stride;
} nest;

// A term of such a sum. It can be moved on without dividing or multiplying.
typedef struct {
    int inner, offset;
} cursor;

FUNCTION cursor cursor_at(const nest n, int term) {
    const int inner = term % n.inner_count;
    cursor c = {inner, term / n.inner_count * n.outer_stride + inner * n.inner_stride};
    return c;
}

FUNCTION cursor advanced(const nest n, const cursor c, const cursor step) {
    cursor next = {c.inner + step.inner, c.offset + step.offset};
    if (next.inner >= n.inner_count) {
        next.inner -= n.inner_count;
        next.offset += n.outer_stride - n.inner_count * n.inner_stride;
    }
    return next;
}

// The last clip that starts at or before `row`.
FUNCTION int clip_at(const int *starts, int clips, int row) {
    int clip = 0;
    UNROLLED
    for (int step = VF_LAUNCH_CLIPS / 2; step > 0; step /= 2)
        if (clip + step < clips && listed(starts, clip + step) <= row)
            clip += step;
    return clip;
}

// A place in a signal, in elements: where its clip starts, how far into that it lies, and the
// clip's size. Outside the clip is padding.
typedef struct ALIGNED(16) {
    int clip, offset, size;
    int target; // the row of the output that it is for, or -1
} origin;

FUNCTION bool is_inside(const origin o, int shift) {
    return (unsigned)(o.offset + shift) < (unsigned)o.size;
}

FUNCTION void seek_signal(sought *s, int i, const origin o, int shift, int count) {
    s->at[i] = o.clip + o.offset + shift;
    s->count[i] = is_inside(o, shift) ? count : 0;
}

// The taps that reach one phase of a transposed convolution's output are evenly spaced.
typedef struct {
    int first, step, count;
} tap_run;

FUNCTION tap_run taps_of_phase(const vf_arguments *a, int phase) {
    tap_run taps = {0, 1, 0};
    while (taps.step * a->dilation % a->stride != 0)
        taps.step++;
    while (taps.first < a->kernel_size &&
           (phase + a->padding - taps.first * a->dilation) % a->stride != 0)
        taps.first++;
    taps.count = (a->kernel_size - taps.first + taps.step - 1) / taps.step;
    return taps;
}

// One group of threads' part of a CONV or a CONV_TRANSPOSE. Those groups are tiles of rows, by
// tiles of every group's channels, by phases and parts of the sum. A term of the sum is a tap and
// an input channel.
typedef struct {
    bool forward;
    int ins, outs; // of one group of channels
    int group, first_column, phase, part;
    tap_run taps;
    int first_shift, tap_shift; // in elements of the input
} convolution;

FUNCTION convolution convolution_of(const vf_arguments *a, bool forward, int columns) {
    convolution c = {forward, forward ? a->wides : a->narrows, forward ? a->narrows : a->wides};
    const int across = (c.outs + columns - 1) / columns, position = a->lanes * c.ins * a->groups;
    const tap_run all = {0, 1, a->kernel_size};
    c.group = GROUP_Y / across;
    c.first_column = GROUP_Y % across * columns;
    c.phase = forward ? 0 : GROUP_Z % a->stride;
    c.part = forward ? GROUP_Z : GROUP_Z / a->stride;
    c.taps = forward || a->stride == 1 ? all : taps_of_phase(a, c.phase);
    const int reach = c.taps.first * a->dilation - a->padding, step = c.taps.step * a->dilation;
    c.first_shift = (forward ? reach : (c.phase - reach) / a->stride) * position + c.group * c.ins;
    c.tap_shift = (forward ? step : -step / a->stride) * position;
    return c;
}

// Finds where each of the group's rows reads the input.
FUNCTION void locate_rows(const vf_arguments *a, const convolution c, int rows,
                          LOCAL origin *origins) {
    const vf_clips *clips = &a->clips;
    const int *starts = c.forward ? clips->narrow : clips->phase;
    const int *inputs = c.forward ? clips->wide : clips->narrow;
    const int *outputs = c.forward ? clips->narrow : clips->wide;
    const int row = GROUP_X * rows + THREAD, clip = clip_at(starts, clips->count, row);
    const int own = row - listed(starts, clip), position = own / a->lanes, lane = own % a->lanes;
    const int source = (c.forward ? position * a->stride : position) * a->lanes + lane;
    const int target = (c.forward ? position : position * a->stride + c.phase) * a->lanes + lane;
    const bool exists = target < rows_of(outputs, clip);
    const int width = c.ins * a->groups;
    const origin o = {listed(inputs, clip) * width, exists ? source * width + c.first_shift : 0,
                      exists ? rows_of(inputs, clip) * width : 0,
                      exists ? listed(outputs, clip) + target : -1};
    if (THREAD < rows)
        origins[THREAD] = o;
    BARRIER();
}

// A thread's way through one factor's terms.
typedef struct {
    nest terms;
    cursor own, step;
    int terms_left; // from its own on
} walk;

FUNCTION walk walk_from(const tiling t, const nest terms, int first, int end) {
    walk w = {terms, cursor_at(terms, first), cursor_at(terms, terms_in_stage(t)), end - first};
    return w;
}

FUNCTION void walk_on(const tiling t, walk *w) {
    w->own = advanced(w->terms, w->own, w->step);
    w->terms_left -= terms_in_stage(t);
}

FUNCTION fetched fetch_inputs(const tiling t, const factor f, const convolution c,
                              LOCAL const origin *origins, const walk w) {
    const int count = w.terms_left <= 0 ? 0 : f.x.is_aligned ? VF_QUAD : c.ins - w.own.inner;
    sought s;
    FOR_QUADS (i, t, f)
        seek_signal(&s, i, origins[place_of_quad(t, f, i)], w.own.offset, count);
    return fetch_factor(t, f, s);
}

// The weight's rows are the outputs one way, and the inputs the other.
FUNCTION fetched fetch_weights(const tiling t, const factor f, const convolution c, int width,
                               const walk w) {
    sought s;
    FOR_QUADS (i, t, f) {
        const int place = place_of_quad(t, f, i), outs = c.outs - c.first_column - place;
        const int ins = f.x.is_aligned ? VF_QUAD : c.ins - w.own.inner;
        const bool exists = w.terms_left > 0 && (c.forward ? outs : ins) > 0;
        s.at[i] = w.own.offset + (c.forward ? place * width : place);
        s.count[i] = !exists ? 0 : c.forward ? ins : outs;
    }
    return fetch_factor(t, f, s);
}

FUNCTION fetched_stage fetch_convolution(const tiling t, const convolution c, const factor left,
                                         const factor right, LOCAL const origin *origins, int width,
                                         walk *inputs, walk *weights) {
    fetched_stage next = {fetch_inputs(t, left, c, origins, *inputs),
                          fetch_weights(t, right, c, width, *weights)};
    walk_on(t, inputs);
    walk_on(t, weights);
    return next;
}

// The terms that each part of a sum has, in whole stages.
FUNCTION int share_of_terms(const tiling t, const vf_arguments *a, int terms) {
    return ((terms - 1) / terms_in_stage(t) / a->parts + 1) * terms_in_stage(t);
}

typedef struct {
    numbers x, weights, bias, gate, addend, y;
    bool has_bias, has_gate, has_addend;
} convolution_operands;

#define CONVOLUTION_OPERANDS(takes_bf16, inputs_aligned, outputs_aligned)                     \
    {                                                                                         \
        NUMBERS(0, takes_bf16, inputs_aligned), NUMBERS(1, takes_bf16, outputs_aligned),      \
            NUMBERS(2, false, outputs_aligned), NUMBERS(3, takes_bf16, outputs_aligned),      \
            NUMBERS(4, takes_bf16, outputs_aligned), NUMBERS(5, takes_bf16, outputs_aligned), \
            HAS(2) != 0, HAS(3) != 0, HAS(4) != 0                                             \
    }

// Several parts leave their bare sums in the workspace, for the kernel `finish`.
FUNCTION convolution_operands for_part(convolution_operands o, const vf_arguments *a, int part,
                                       const numbers workspace) {
    if (a->parts > 1) {
        o.y = numbers_from(workspace, part * a->count);
        o.has_bias = o.has_gate = o.has_addend = false;
    }
    return o;
}

FUNCTION quad finished(const vf_arguments *a, const convolution_operands o, const quad sums,
                       const quad bias, const quad gate, quad addend) {
    FOR_QUAD (k) {
        const float sum = sums.at[k] + bias.at[k];
        addend.at[k] += o.has_gate && !(gate.at[k] > 0) ? sum * a->gate_slope : sum;
    }
    return addend;
}

FUNCTION void finish_rows(const tiling t, const vf_arguments *a, const convolution c,
                          const convolution_operands o, tile_sums sums,
                          LOCAL const origin *origins) {
    FOR_OWN_COLUMNS_BY (VF_QUAD, j) {
        const int out = c.first_column + own_column(t, j), channel = c.group * c.outs + out;
        const quad bias = fetch_quad(o.bias, channel, o.has_bias ? c.outs - out : 0);
        FOR_OWN_ROWS_BY (VF_LOADS_AHEAD, i, t) {
            places p;
            FOR_LOADS (n) {
                const int row = origins[own_row(t, i + n)].target;
                p.at[n] = row * c.outs * a->groups + channel;
                p.count[n] = row >= 0 && holds_row(t, i + n) ? c.outs - out : 0;
            }
            quads gates = o.has_gate ? fetch_quads(o.gate, p) : no_quads();
            quads y = o.has_addend ? fetch_quads(o.addend, p) : no_quads();
            gates = widened_quads(o.gate, gates);
            y = widened_quads(o.addend, y);
            FOR_LOADS (n) {
                quad own;
                FOR_QUAD (k)
                    own.at[k] = sums[i + n][j + k];
                y.at[n] = finished(a, o, own, bias, gates.at[n], y.at[n]);
            }
            store_quads(o.y, p, y);
        }
    }
}

FUNCTION void convolve(const tiling t, const vf_arguments *a, bool forward,
                       const convolution_operands o, const numbers workspace, LOCAL float *stages,
                       LOCAL origin *origins) {
    const convolution c = convolution_of(a, forward, t.columns);
    const factor left = {o.x, t.rows, false, a->slope}, right = {o.weights, t.columns, !forward, 1};
    locate_rows(a, c, t.rows, origins);

    const int width = a->kernel_size * a->wides, terms = c.taps.count * in_quads(c.ins);
    const int share = share_of_terms(t, a, terms), first = c.part * share,
              end = min(first + share, terms);
    const nest in_input = {in_quads(c.ins), c.tap_shift, 1},
               in_weight = {in_quads(c.ins), c.taps.step * a->wides, forward ? 1 : width};
    walk inputs = walk_from(t, in_input, first + own_term(t, left), end),
         weights = walk_from(t, in_weight, first + own_term(t, right), end);
    weights.own.offset += c.group * a->narrows * width + c.taps.first * a->wides +
                          c.first_column * (forward ? width : 1);

    tile_sums sums = {{0}};
    int turn = 0;
    MULTIPLY(t, sums, stages, &turn, left, right, end - first,
             fetch_convolution(t, c, left, right, origins, width, &inputs, &weights));
    collect_sums(t, sums, stages);
    finish_rows(t, a, c, for_part(o, a, c.part, workspace), sums, origins);
}

#define CONVOLUTION(name, forward, tile, precision, is_aligned)                          \
    TILED_KERNEL(name, tile) {                                                           \
        TILED(tile, precision);                                                          \
        LOCAL_ARRAY origin origins[VF_##tile##_ROWS];                                    \
        const convolution_operands o =                                                   \
            CONVOLUTION_OPERANDS(precision == BF16, is_aligned, is_aligned);             \
        if (precision != TF32 || HAS_TENSOR_CORES)                                       \
            convolve(t, &a, forward, o, NUMBERS(8, false, is_aligned), stages, origins); \
    }

// As the lists in products.h.
// clang-format off
#define ALIGNED_KERNELS(KIND, name, forward, tile) \
    KIND(name, forward, tile, FLOAT32, true) \
    KIND(name##_bf16, forward, tile, BF16, true) \
    KIND(name##_tf32, forward, tile, TF32, true)
#define UNALIGNED_KERNELS(KIND, name, forward, tile) \
    KIND(name##_unaligned, forward, tile, FLOAT32, false) \
    KIND(name##_unaligned_bf16, forward, tile, BF16, false)
#define CONVOLUTION_KERNELS(KIND, name, forward) \
    ALIGNED_KERNELS(KIND, name##_large, forward, LARGE) \
    ALIGNED_KERNELS(KIND, name##_medium, forward, MEDIUM) \
    ALIGNED_KERNELS(KIND, name##_narrow, forward, NARROW) \
    UNALIGNED_KERNELS(KIND, name, forward, MEDIUM)
#define SMALL_CONVOLUTION_KERNELS(name, forward) \
    ALIGNED_KERNELS(CONVOLUTION, name##_small, forward, SMALL) \
    UNALIGNED_KERNELS(CONVOLUTION, name##_small, forward, SMALL)

CONVOLUTION_KERNELS(CONVOLUTION, conv, true)
SMALL_CONVOLUTION_KERNELS(conv, true)
CONVOLUTION_KERNELS(CONVOLUTION, conv_transpose, false)
SMALL_CONVOLUTION_KERNELS(conv_transpose, false)
// clang-format on
