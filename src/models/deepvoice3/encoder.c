// The encoder: from symbols to the keys and values that the decoder attends to.
#include "models/deepvoice3/deepvoice3.h"
#include "nn/linear.h"

#define EMBEDDING_DEVIATION 0.1F // fixed in the original's code

void vf_dv3_declare_encoder(dv3_encoder *e, const dv3_config *c, vf_params *params) {
    static const int dilations[] = {1, 3, 9, 27, 1, 3, 9, 27, 1, 3};
    vf_param embedding =
        vf_matrix_param(c->symbols, c->text_channels, vf_fill_normal, 1, EMBEDDING_DEVIATION);
    embedding.role = c->trains_embedding ? VF_WEIGHT : VF_BUFFER;
    e->embedding = vf_params_add(params, embedding, DV3_EMBEDDING);
    if (c->speakers) {
        vf_conv_spec spec = vf_dv3_linear(c->speaker_channels, c->text_channels, c->dropout);
        e->speaker_before = vf_conv_declare(params, spec, "seq2seq.encoder.speaker_fc1");
        e->speaker_after = vf_conv_declare(params, spec, "seq2seq.encoder.speaker_fc2");
    }
    e->stack = (dv3_stack){c, "seq2seq.encoder.convolutions", c->text_channels, DV3_AFTER_NOTHING};
    vf_dv3_add_rectifier(&e->stack, params, c->encoder_channels);
    for (int i = 0; i < VF_COUNT(dilations); i++)
        vf_dv3_add_block(&e->stack, params, c->kernel_size, dilations[i]);
    vf_dv3_add_projection(&e->stack, params, c->text_channels, c->dropout);
}

dv3_memory vf_dv3_encode(vf_graph *graph, const dv3_encoder *e, vf_tensor symbols,
                         vf_tensor speaker) {
    const dv3_config *c = e->stack.config;
    dv3_speaker s = vf_dv3_spread(graph, c, speaker, vf_shape_of(graph, symbols));
    vf_tensor x = vf_embed(graph, e->embedding, c->padding_row, symbols); // [N, E]
    x = vf_dv3_add_speaker(graph, vf_dropout(graph, x, c->dropout), &e->speaker_before, s);
    vf_tensor keys = vf_dv3_run(graph, &e->stack, x, s, NULL);
    keys = vf_dv3_add_speaker(graph, keys, &e->speaker_after, s);
    return (dv3_memory){keys, vf_dv3_merge(graph, keys, x)};
}
