// Convolutions to one or two channels, such as a waveform's, which would leave a tile almost empty.
// The weight lies in local memory, and neighbouring threads share out a row's input channels.
//
// A group has `width` rows, and `count` threads for each. `mode`: round the factors to bf16.

// As [output][tap of the phase][input].
FUNCTION void stage_weight(const vf_arguments *a, const convolution c, const numbers weight,
                           LOCAL float *staged) {
    for (int i = THREAD; i < c.outs * c.taps.count * c.ins; i += VF_GROUP_THREADS) {
        const int in = i % c.ins, out = i / c.ins / c.taps.count;
        const int tap = c.taps.first + i / c.ins % c.taps.count * c.taps.step;
        const int at =
            ((c.forward ? out : in) * a->kernel_size + tap) * a->wides + (c.forward ? in : out);
        const float number = load_number((GLOBAL const float *)weight.bytes, at, weight.is_bf16);
        staged[i] = a->mode ? rounded(number) : number;
    }
}

// The terms of a row's outputs in one quad of input channels.
FUNCTION quad add_taps(const vf_arguments *a, const convolution c, const numbers x, const origin o,
                       LOCAL const float *weight, int in, quad sums) {
    for (int first = 0; first < c.taps.count; first += VF_LOADS_AHEAD) {
        places p;
        FOR_LOADS (n) {
            const int shift = (first + n) * c.tap_shift + in;
            p.at[n] = o.clip + o.offset + shift;
            p.count[n] = first + n < c.taps.count && is_inside(o, shift) ? VF_QUAD : 0;
        }
        const quads taps = widened_quads(x, fetch_quads(x, p));
        FOR_LOADS (n) {
            quad inputs = a->slope != 1 ? leaky_quad(taps.at[n], a->slope) : taps.at[n];
            inputs = a->mode ? rounded_quad(inputs) : inputs;
            UNROLLED
            for (int out = 0; out < VF_THIN_CHANNELS; out++)
                if (out < c.outs && first + n < c.taps.count) {
                    const quad w = *(LOCAL const quad *)(weight + in +
                                                         (out * c.taps.count + first + n) * c.ins);
                    FOR_QUAD (k)
                        sums.at[out] += inputs.at[k] * w.at[k];
                }
        }
    }
    return sums;
}

FUNCTION void convolve_thin(const vf_arguments *a, bool forward, const convolution_operands o,
                            LOCAL float *weight, LOCAL origin *origins, LOCAL quad *exchange) {
    const convolution c = convolution_of(a, forward, VF_THIN_CHANNELS);
    const int lanes = (int)a->count, lane = THREAD % lanes;
    stage_weight(a, c, o.weights, weight);
    locate_rows(a, c, a->width, origins);
    int first = 0;
    do {
        const origin row = origins[first + THREAD / lanes];
        quad sums = quad_of(0);
        for (int in = lane * VF_QUAD; in < c.ins; in += lanes * VF_QUAD)
            sums = add_taps(a, c, o.x, row, weight, in, sums);
        sums = summed(exchange, sums, 1, lanes, false);
        if (lane == 0 && row.target >= 0) {
            const int at = row.target * c.outs, outs = min(c.outs, VF_THIN_CHANNELS);
            const quad bias = fetch_quad(o.bias, 0, o.has_bias ? outs : 0);
            const quad gate = fetch_quad(o.gate, at, o.has_gate ? outs : 0);
            const quad addend = fetch_quad(o.addend, at, o.has_addend ? outs : 0);
            store_quad(
                o.y, at, outs,
                finished(a, o, sums, bias, widened(o.gate, gate), widened(o.addend, addend)));
        }
    } while ((first += VF_GROUP_THREADS / lanes) < a->width);
}

#define THIN_CONVOLUTION(name, forward)                                         \
    KERNEL(name) {                                                              \
        LOCAL_ARRAY float weight[VF_THIN_WEIGHT_FLOATS];                        \
        LOCAL_ARRAY origin origins[VF_GROUP_THREADS];                           \
        LOCAL_ARRAY quad exchange[VF_GROUP_THREADS];                            \
        const convolution_operands o = CONVOLUTION_OPERANDS(true, true, false); \
        convolve_thin(&a, forward, o, weight, origins, exchange);               \
    }

THIN_CONVOLUTION(conv_thin, true)
THIN_CONVOLUTION(conv_transpose_thin, false)
