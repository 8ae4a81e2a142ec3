#include "models/vits/onnx_layers.h"

piper_layer vf_piper_layer(const char *format, ...) {
    piper_layer layer;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(layer.text, sizeof layer.text, format, arguments);
    va_end(arguments);
    return layer;
}

// A normalised weight has the axes of its direction. Null if there is no such parameter.
static const vf_axes *find_axes(const piper_graph *g, piper_layer layer, const char *member) {
    piper_layer plain = LAYER(VITS_G "%s.%s", layer.text, member);
    piper_layer direction = LAYER("%s_v", plain.text);
    for (int i = 0; i < g->params->count; i++) {
        const vf_param *param = &g->params->items[i];
        if (strcmp(param->name, plain.text) == 0 || strcmp(param->name, direction.text) == 0)
            return &param->axes;
    }
    return NULL;
}

static vf_axes axes_of(const piper_graph *g, piper_layer layer, const char *member) {
    const vf_axes *axes = find_axes(g, layer, member);
    if (!axes)
        vf_error_set(g->w->error, VF_FAILED, "the model declares no %s.%s", layer.text, member);
    return axes ? *axes : (vf_axes){0};
}

value vf_piper_weight(const piper_graph *g, piper_layer layer, const char *member) {
    vf_axes axes = axes_of(g, layer, member);
    return vf_onnx_weight(g->w, LAYER("%s.%s", layer.text, member).text, axes.rank, axes.sizes);
}

static value convolve(const piper_graph *g, vf_onnx_operator op, piper_layer layer, value x) {
    value inputs[3] = {x, vf_piper_weight(g, layer, "weight")};
    int count = 2;
    if (find_axes(g, layer, "bias"))
        inputs[count++] = vf_piper_weight(g, layer, "bias");
    return vf_onnx_apply(g->w, op, inputs, count);
}

value vf_piper_dilated_conv(const piper_graph *g, piper_layer layer, value x, int dilation,
                            int groups) {
    int64_t size = axes_of(g, layer, "weight").sizes[2], padding = dilation * (size - 1);
    vf_onnx_operator op = {"Conv",
                           {VF_ONNX_INTS_ARE("kernel_shape", size),
                            VF_ONNX_INTS_ARE("pads", padding / 2, padding - padding / 2),
                            VF_ONNX_INTS_ARE("dilations", dilation),
                            VF_ONNX_INT_IS("group", groups)}};
    return convolve(g, op, layer, x);
}

value vf_piper_conv(const piper_graph *g, piper_layer layer, value x) {
    return vf_piper_dilated_conv(g, layer, x, 1, 1);
}

value vf_piper_upsample(const piper_graph *g, piper_layer layer, value x, int stride) {
    int64_t size = axes_of(g, layer, "weight").sizes[2], padding = (size - stride) / 2;
    vf_onnx_operator op = {"ConvTranspose",
                           {VF_ONNX_INTS_ARE("kernel_shape", size),
                            VF_ONNX_INTS_ARE("pads", padding, padding),
                            VF_ONNX_INTS_ARE("strides", stride)}};
    return convolve(g, op, layer, x);
}

static value channel_mean(const piper_graph *g, value x) {
    return OP_WITH("ReduceMean", VF_ONNX_INTS_ARE("axes", 1), x);
}

// Opset 15 has no LayerNormalization.
value vf_piper_norm(const piper_graph *g, piper_layer layer, value x) {
    value centred = OP("Sub", x, channel_mean(g, x));
    value variance = channel_mean(g, OP("Mul", centred, centred));
    value standard = OP("Div", centred, OP("Sqrt", OP("Add", variance, REAL(VITS_NORM_EPSILON))));
    value gamma = OP("Unsqueeze", vf_piper_weight(g, layer, "gamma"), VECTOR(1));
    value beta = OP("Unsqueeze", vf_piper_weight(g, layer, "beta"), VECTOR(1));
    return OP("Add", OP("Mul", standard, gamma), beta);
}

value vf_piper_condition(const piper_graph *g, piper_layer layer, value x) {
    return g->config->speakers ? OP("Add", x, vf_piper_conv(g, layer, g->speaker)) : x;
}

value vf_piper_channels(const piper_graph *g, value x, int first, int count) {
    return OP("Slice", x, VECTOR(first), VECTOR(first + count), VECTOR(1));
}

value vf_piper_to_float(const piper_graph *g, value x) {
    return OP_WITH("Cast", VF_ONNX_INT_IS("to", VF_ONNX_FLOAT), x);
}

value vf_piper_arange(const piper_graph *g, value count) {
    return OP("Range", INT(0), count, INT(1));
}
