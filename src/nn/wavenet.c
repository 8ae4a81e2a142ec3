#include "nn/wavenet.h"

#include "graph/ops.h"

void vf_wavenet_declare(vf_wavenet *net, vf_wavenet_spec s, vf_params *params, const char *name) {
    net->spec = s;
    for (int j = 0; j < s.layers; j++) {
        vf_conv_spec dilated = {s.channels, 2 * s.channels, s.kernel_size,
                                .dilation = (int)lround(pow(s.dilation_rate, j))};
        net->dilated[j] = vf_conv_declare(params, dilated, "%s.in_layers.%d", name, j);
    }
    for (int j = 0; j < s.layers; j++) {
        vf_conv_spec output = {s.channels, j + 1 < s.layers ? 2 * s.channels : s.channels, 1};
        net->outputs[j] = vf_conv_declare(params, output, "%s.res_skip_layers.%d", name, j);
    }
    vf_conv_spec condition = {s.condition_channels, 2 * s.channels * s.layers, 1};
    if (s.condition_channels)
        net->condition = vf_conv_declare(params, condition, "%s.cond_layer", name);
}

vf_tensor vf_wavenet_apply(vf_graph *graph, const vf_wavenet *net, vf_tensor x,
                           vf_tensor condition) {
    int channels = net->spec.channels, last = net->spec.layers - 1;
    vf_tensor conditions = condition ? vf_conv_apply(graph, &net->condition, condition) : VF_NONE;
    vf_tensor skip = VF_NONE;
    for (int j = 0; j <= last; j++) {
        vf_tensor a =
            vf_dropout(graph, vf_conv_apply(graph, &net->dilated[j], x), net->spec.dropout);
        if (condition) {
            vf_tensor own = vf_channels_of(graph, conditions, 2 * channels * j, 2 * channels);
            a = vf_add(graph, a, vf_repeat(graph, own, vf_shape_of(graph, a)));
        }
        a = vf_gate(graph, a);

        const vf_conv_layer *output = &net->outputs[j];
        if (j < last)
            x = vf_add(graph, x, vf_conv_apply_part(graph, output, a, 0, channels));
        skip = vf_add(graph, skip,
                      j < last ? vf_conv_apply_part(graph, output, a, channels, channels)
                               : vf_conv_apply(graph, output, a));
    }
    return skip;
}
