// The text encoder of an exported graph: a transformer with relative positions (Shaw et al., 2018).
#include "models/vits/onnx_layers.h"

enum { WINDOW = 4, OFFSETS = 2 * WINDOW + 1 };

#define HIDDEN_SCORE (-1e4F)

// Picks from each row of a matrix, and gives zero where a column is out of range.
typedef struct {
    value columns, is_inside;
} row_lookup;

// What all layers share.
typedef struct {
    int heads, head_channels;
    value padding;      // [B, 1, 1, L]: to add to the scores
    row_lookup to_keys; // from [L, OFFSETS] to [L, L]
    row_lookup to_band; // and back
} attention_frame;

// `leading` is the vector (B, heads, 1, 1).
static row_lookup lookup_of(const piper_graph *g, value columns, value last, value leading) {
    value clipped = OP("Min", OP("Max", columns, INT(0)), last);
    return (row_lookup){OP("Expand", clipped, leading),
                        vf_piper_to_float(g, OP("Equal", clipped, columns))};
}

static value look_up(const piper_graph *g, const row_lookup *lookup, value x) {
    return OP("Mul", OP_WITH("GatherElements", VF_ONNX_INT_IS("axis", 3), x, lookup->columns),
              lookup->is_inside);
}

// Key j is at offset j - i + WINDOW of query i.
static attention_frame frame_of(const piper_graph *g, value mask, value positions) {
    int heads = g->config->encoder.heads;
    value shape = OP("Shape", mask);
    value leading = OP_WITH("Concat", VF_ONNX_INT_IS("axis", 0), OP("Gather", shape, VECTOR(0)),
                            VECTOR(heads, 1, 1));
    value first_keys = OP("Unsqueeze", OP("Sub", positions, INT(WINDOW)), VECTOR(1));
    value offsets = OP("Sub", positions, first_keys);
    value keys = OP("Add", first_keys, vf_piper_arange(g, INT(OFFSETS)));
    value last_key = OP("Sub", OP("Gather", shape, INT(2)), INT(1));
    value padding = OP("Mul", OP("Sub", REAL(1), mask), REAL(HIDDEN_SCORE));
    return (attention_frame){
        heads, g->config->encoder.channels / heads, OP("Unsqueeze", padding, VECTOR(1)),
        lookup_of(g, offsets, INT(OFFSETS - 1), leading), lookup_of(g, keys, last_key, leading)};
}

// [B, heads, d, L]
static value project(const piper_graph *g, const attention_frame *f, piper_layer layer,
                     const char *name, value x) {
    return OP("Reshape", vf_piper_conv(g, LAYER("%s.%s", layer.text, name), x),
              VECTOR(0, f->heads, f->head_channels, -1));
}

static value transposed(const piper_graph *g, value x) {
    return OP_WITH("Transpose", VF_ONNX_INTS_ARE("perm", 0, 1, 3, 2), x);
}

static value attend(const piper_graph *g, const attention_frame *f, piper_layer layer, value x) {
    value q = OP("Mul", transposed(g, project(g, f, layer, "conv_q", x)),
                 REAL(1 / sqrtf((float)f->head_channels)));
    value k = project(g, f, layer, "conv_k", x);
    value v = transposed(g, project(g, f, layer, "conv_v", x));
    value relative_k = OP_WITH("Transpose", VF_ONNX_INTS_ARE("perm", 0, 2, 1),
                               vf_piper_weight(g, layer, "emb_rel_k"));
    value relative_v = vf_piper_weight(g, layer, "emb_rel_v");

    value scores =
        OP("Add", OP("MatMul", q, k), look_up(g, &f->to_keys, OP("MatMul", q, relative_k)));
    value p = OP("Softmax", OP("Add", scores, f->padding));
    value out = OP("Add", OP("MatMul", p, v), OP("MatMul", look_up(g, &f->to_band, p), relative_v));
    value joined = OP("Reshape", transposed(g, out), OP("Shape", x));
    return vf_piper_conv(g, LAYER("%s.conv_o", layer.text), joined);
}

static value feed_forward(const piper_graph *g, piper_layer layer, value x, value mask) {
    value hidden = OP("Relu", vf_piper_conv(g, LAYER("%s.conv_1", layer.text), OP("Mul", x, mask)));
    return vf_piper_conv(g, LAYER("%s.conv_2", layer.text), OP("Mul", hidden, mask));
}

value vf_piper_encode(const piper_graph *g, value ids, value mask, value positions) {
    attention_frame frame = frame_of(g, mask, positions);
    value rows = OP("Gather", vf_piper_weight(g, LAYER("enc_p.emb"), "weight"), ids);
    value x = OP("Mul", OP_WITH("Transpose", VF_ONNX_INTS_ARE("perm", 0, 2, 1), rows),
                 REAL(sqrtf((float)g->config->encoder.channels)));
    for (int i = 0; i < g->config->encoder.layers; i++) {
        x = OP("Add", x, attend(g, &frame, LAYER("enc_p.encoder.attn_layers.%d", i), x));
        x = vf_piper_norm(g, LAYER("enc_p.encoder.norm_layers_1.%d", i), x);
        x = OP("Add", x, feed_forward(g, LAYER("enc_p.encoder.ffn_layers.%d", i), x, mask));
        x = vf_piper_norm(g, LAYER("enc_p.encoder.norm_layers_2.%d", i), x);
    }
    return OP("Mul", x, mask);
}
