// All of a clip's windows pass at once, as its lanes, so that each weight is used once.
#include "nn/conditioning_encoder.h"

#include "graph/ops.h"

void vf_conditioning_declare(vf_conditioning_encoder *e, int bands, int width, int heads,
                             const vf_scope *scope) {
    *e = (vf_conditioning_encoder){
        bands, width,
        vf_linear_declare(scope, bands, width, 3, vf_fill_uniform, "conditioning_encoder.init")};
    for (int i = 0; i < VF_CONDITIONING_BLOCKS; i++) {
        const vf_scope block = vf_scope_within(scope, "conditioning_encoder.attn.%d.", i);
        e->blocks[i] = vf_attention_block_declare(&block, width, heads);
    }
}

typedef struct {
    bool has_inference_skip, keeps_first_frame_only;
} variant;

static vf_tensor encode(vf_graph *graph, const vf_conditioning_encoder *e, vf_tensor mels,
                        variant v) {
    int windows = vf_shape_of(graph, mels).channels / e->bands;
    vf_shape first_frame = vf_even_shape(graph, windows, 1);
    vf_tensor x = vf_linear_apply(graph, e->entry, vf_reshape(graph, mels, e->bands));
    for (int i = 0; i < VF_CONDITIONING_BLOCKS && vf_graph_ok(graph); i++) {
        const vf_attention_block *b = &e->blocks[i];
        vf_tensor y = vf_block_norm_apply(graph, b->norm, x, windows);
        vf_tensor skip = v.has_inference_skip ? x : y;
        y = vf_attention_block_attend(graph, b, y, windows, VF_NONE);
        if (v.keeps_first_frame_only && i == VF_CONDITIONING_BLOCKS - 1) {
            skip = vf_slice_rows(graph, skip, 0, first_frame);
            y = vf_slice_rows(graph, y, 0, first_frame);
        }
        x = vf_add(graph, skip, vf_linear_apply(graph, b->out, y));
    }
    return vf_reshape(graph, x, windows * e->width);
}

vf_tensor vf_conditioning_vectors(vf_graph *graph, const vf_conditioning_encoder *encoder,
                                  vf_tensor mels, bool has_inference_skip) {
    return encode(graph, encoder, mels,
                  (variant){has_inference_skip, .keeps_first_frame_only = true});
}

vf_tensor vf_conditioning_frames(vf_graph *graph, const vf_conditioning_encoder *encoder,
                                 vf_tensor mel) {
    return encode(graph, encoder, mel, (variant){0});
}
