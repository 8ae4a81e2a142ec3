// The encoder: from symbols to the keys and values that the decoder attends to.
#include "models/deepvoice3/deepvoice3.h"

#define EMBEDDING_DEVIATION 0.1F // fixed in the original's code

void vf_dv3_declare_encoder(dv3_encoder *e, const dv3_config *c, vf_store *store) {
    static const int dilations[] = {1, 3, 9, 27, 1, 3, 9, 27, 1, 3};
    vf_slot embedding = vf_dv3_table(c->symbols, c->text_channels, EMBEDDING_DEVIATION);
    embedding.role = c->trains_embedding ? VF_WEIGHT : VF_BUFFER;
    e->embedding = vf_store_add(store, embedding, DV3_EMBEDDING);
    if (c->speakers) {
        vf_conv_spec spec = vf_dv3_linear(c->speaker_channels, c->text_channels, c->dropout);
        e->speaker_before = vf_conv_declare(store, spec, "seq2seq.encoder.speaker_fc1");
        e->speaker_after = vf_conv_declare(store, spec, "seq2seq.encoder.speaker_fc2");
    }
    e->stack = (dv3_stack){c, "seq2seq.encoder.convolutions", c->text_channels, DV3_AFTER_NOTHING};
    vf_dv3_add_rectifier(&e->stack, store, c->encoder_channels);
    for (int i = 0; i < VF_COUNT(dilations); i++)
        vf_dv3_add_block(&e->stack, store, c->taps, dilations[i]);
    vf_dv3_add_projection(&e->stack, store, c->text_channels, c->dropout);
}

// The padding's row is read like any other, but does not learn.
static vf_tensor embedding_of(vf_graph *graph, const dv3_encoder *e) {
    vf_tensor table = vf_read(graph, e->embedding);
    int row = e->stack.config->padding_row, later = e->stack.config->symbols - row - 1;
    if (row == DV3_NO_PADDING_ROW)
        return table;
    vf_tensor rows = vf_detach(graph, vf_rows_of(graph, table, row, 1));
    if (row)
        rows = vf_above(graph, vf_rows_of(graph, table, 0, row), rows);
    return later ? vf_above(graph, rows, vf_rows_of(graph, table, row + 1, later)) : rows;
}

dv3_memory vf_dv3_encode(vf_graph *graph, const dv3_encoder *e, vf_tensor symbols,
                         vf_tensor speaker) {
    const dv3_config *c = e->stack.config;
    dv3_speaker s = vf_dv3_spread(graph, c, speaker, vf_shape_of(graph, symbols));
    vf_tensor x = vf_gather(graph, embedding_of(graph, e), symbols); // [N, E]
    x = vf_dv3_add_speaker(graph, vf_dropout(graph, x, c->dropout), &e->speaker_before, s);
    vf_tensor keys = vf_dv3_run(graph, &e->stack, x, s, NULL);
    keys = vf_dv3_add_speaker(graph, keys, &e->speaker_after, s);
    return (dv3_memory){keys, vf_dv3_merge(graph, keys, x)};
}
