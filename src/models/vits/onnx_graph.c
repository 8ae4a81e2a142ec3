// VITS's inference as an ONNX graph with Piper's interface: a padded batch of ids in, and a padded
// batch of waveforms out. It draws its own noise.
#include "models/vits/onnx_layers.h"

enum { NOISE_SCALE, LENGTH_SCALE, NOISE_W }; // in the input `scales`

#define SLOPE 0.1F
#define LAST_SLOPE 0.01F // PyTorch's default, which the original leaves here

// 1 where a position is below its row's end. `ends` is [B, rows, 1].
static value mask_of(const piper_graph *g, value positions, value ends) {
    return vf_piper_to_float(g, OP("Less", positions, ends));
}

// Repeats each id's channels for its frames, by a product with the path [B, L, T].
static value expand(const piper_graph *g, value x, value durations, value *frame_mask) {
    value counts = OP_WITH("Cast", VF_ONNX_INT_IS("to", VF_ONNX_INT64), durations);
    counts = OP_WITH("Transpose", VF_ONNX_INTS_ARE("perm", 0, 2, 1), counts);
    value ends = OP("CumSum", counts, INT(1));
    value lengths = OP("Max", OP("ReduceSum", counts, VECTOR(1)), INT(1));
    value frames = vf_piper_arange(g, OP_WITH("ReduceMax", VF_ONNX_INT_IS("keepdims", 0), lengths));
    *frame_mask = mask_of(g, frames, lengths);
    value path = OP("Sub", mask_of(g, frames, ends), mask_of(g, frames, OP("Sub", ends, counts)));
    return OP("MatMul", x, path);
}

static value wavenet(const piper_graph *g, piper_layer net, value h, value mask) {
    int width = g->config->encoder.channels;
    value speaker = {0}, skips = {0};
    if (g->config->speakers)
        speaker = vf_piper_conv(g, LAYER("%s.cond_layer", net.text), g->speaker);
    for (int j = 0; j < VITS_COUPLING_LAYERS; j++) {
        value a = vf_piper_conv(g, LAYER("%s.in_layers.%d", net.text, j), OP("Mul", h, mask));
        if (g->config->speakers)
            a = OP("Add", a, vf_piper_channels(g, speaker, 2 * width * j, 2 * width));
        value gated = OP("Mul", OP("Tanh", vf_piper_channels(g, a, 0, width)),
                         OP("Sigmoid", vf_piper_channels(g, a, width, width)));
        value skip = vf_piper_conv(g, LAYER("%s.res_skip_layers.%d", net.text, j), gated);
        if (j < VITS_COUPLING_LAYERS - 1) {
            h = OP("Add", h, vf_piper_channels(g, skip, 0, width));
            skip = vf_piper_channels(g, skip, width, width);
        }
        skips = j ? OP("Add", skips, skip) : skip;
    }
    return skips;
}

static value reverse_flow(const piper_graph *g, value z, value mask) {
    int half = g->config->latent_channels / 2;
    for (int n = 2 * (VITS_COUPLINGS - 1); n >= 0; n -= 2) {
        z = OP("Slice", z, VECTOR(-1), VECTOR(INT32_MIN), VECTOR(1), VECTOR(-1));
        value kept = vf_piper_channels(g, z, 0, half);
        value h = vf_piper_conv(g, LAYER("flow.flows.%d.pre", n), kept);
        h = wavenet(g, LAYER("flow.flows.%d.enc", n), h, mask);
        value shift = vf_piper_conv(g, LAYER("flow.flows.%d.post", n), h);
        value shifted = OP("Sub", vf_piper_channels(g, z, half, half), shift);
        z = OP_WITH("Concat", VF_ONNX_INT_IS("axis", 1), kept, shifted);
    }
    return OP("Mul", z, mask);
}

static value leaky(const piper_graph *g, value x, float slope) {
    return OP_WITH("LeakyRelu", VF_ONNX_FLOAT_IS("alpha", slope), x);
}

static value resblock(const piper_graph *g, int index, const int *dilations, value x) {
    const vf_generator_spec *spec = &g->config->decoder;
    for (int i = 0; i < spec->depth; i++) {
        piper_layer first = LAYER("dec.resblocks.%d.convs%s.%d", index, spec->paired ? "1" : "", i);
        value y = vf_piper_dilated_conv(g, first, leaky(g, x, SLOPE), dilations[i], 1);
        if (spec->paired)
            y = vf_piper_conv(g, LAYER("dec.resblocks.%d.convs2.%d", index, i), leaky(g, y, SLOPE));
        x = OP("Add", x, y);
    }
    return x;
}

// HiFi-GAN's generator.
static value decode(const piper_graph *g, value z) {
    const vf_generator_spec *spec = &g->config->decoder;
    value x = vf_piper_condition(g, LAYER("dec.cond"), vf_piper_conv(g, LAYER("dec.conv_pre"), z));
    for (int stage = 0; stage < spec->stages; stage++) {
        x = vf_piper_upsample(g, LAYER("dec.ups.%d", stage), leaky(g, x, SLOPE),
                              spec->rates[stage]);
        value sum = {0};
        for (int b = 0; b < spec->blocks; b++) {
            value y = resblock(g, stage * spec->blocks + b, spec->dilations[b], x);
            sum = b ? OP("Add", sum, y) : y;
        }
        x = OP("Div", sum, REAL((float)spec->blocks));
    }
    return OP("Tanh", vf_piper_conv(g, LAYER("dec.conv_post"), leaky(g, x, LAST_SLOPE)));
}

#define AXES(...) ((const char *const[]){__VA_ARGS__, NULL})

void vf_piper_build_graph(const vits_config *config, const vf_params *params, vf_onnx_writer *w) {
    piper_graph graph = {w, config, params};
    piper_graph *g = &graph;
    // sherpa-onnx takes these by their order.
    value ids = vf_onnx_input(w, "input", VF_ONNX_INT64, AXES("batch_size", "phonemes"));
    value lengths = vf_onnx_input(w, "input_lengths", VF_ONNX_INT64, AXES("batch_size"));
    value scales = vf_onnx_input(w, "scales", VF_ONNX_FLOAT, AXES("3"));
    if (g->config->speakers) {
        value speakers = vf_onnx_input(w, "sid", VF_ONNX_INT64, AXES("batch_size"));
        value rows = OP("Gather", vf_piper_weight(g, LAYER("emb_g"), "weight"), speakers);
        g->speaker = OP("Unsqueeze", rows, VECTOR(2));
    }

    value positions = vf_piper_arange(g, OP("Gather", OP("Shape", ids), INT(1)));
    value mask = mask_of(g, positions, OP("Unsqueeze", lengths, VECTOR(1, 2)));
    value x = vf_piper_encode(g, ids, mask, positions);

    // Piper's alignment option takes the graph's only Ceil for the durations.
    value log_durations = vf_piper_log_durations(g, x, mask, OP("Gather", scales, INT(NOISE_W)));
    value stretch = OP("Mul", mask, OP("Gather", scales, INT(LENGTH_SCALE)));
    value durations = OP("Ceil", OP("Mul", OP("Exp", log_durations), stretch));

    int channels = g->config->latent_channels;
    value frame_mask;
    value prior = expand(g, vf_piper_conv(g, LAYER("enc_p.proj"), x), durations, &frame_mask);
    value mean = vf_piper_channels(g, prior, 0, channels);
    value deviation = OP("Exp", vf_piper_channels(g, prior, channels, channels));
    value noise = OP("Mul", OP("RandomNormalLike", mean), OP("Gather", scales, INT(NOISE_SCALE)));
    value z = reverse_flow(g, OP("Add", mean, OP("Mul", noise, deviation)), frame_mask);

    vf_onnx_operator last = {"Unsqueeze", .output = "output"};
    vf_onnx_output(w, VF_ONNX_APPLY(w, last, decode(g, z), VECTOR(1)), VF_ONNX_FLOAT,
                   AXES("batch_size", "1", "1", "time"));
}
