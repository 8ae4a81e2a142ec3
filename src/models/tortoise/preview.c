// The preview: the GPT samples one sequence of codes, and the DVAE's decoder makes a mel of that.
#include "models/tortoise/tortoise.h"

void vf_tortoise_build_decoder(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const tortoise *t = (const tortoise *)model;
    vf_tensor codes =
        vf_fixed_length_input(graph, "codes", vf_tortoise_codes_in(model, lengths), 1);
    vf_tensor mel = vf_dvae_reconstruct(graph, &t->decoder, codes);
    vf_tensor norms = vf_input(graph, "norms", vf_shared_shape(1, VF_DVAE_BANDS), (vf_axes){0});
    vf_output(graph, vf_multiply(graph, mel, norms), (vf_axes){0}, "mel");
}

bool vf_tortoise_preview(const vf_model *model, vf_runner *runner, const vf_request *request,
                         vf_sink *sink, vf_error *error) {
    const tortoise *t = (const tortoise *)model;
    if (!vf_candidates_sample(model, runner, request, request->key, error))
        return false;
    int codes = *t->candidates.lengths;
    memcpy(vf_buffer_of(runner, "dvae_decode", "codes"), t->candidates.codes,
           (size_t)codes * sizeof(float));
    memcpy(vf_buffer_of(runner, "dvae_decode", "norms"), t->norms, sizeof t->norms);
    sink->frames = vf_tortoise_lengths_of(model, codes).frames;
    sink->never_stopped = sink->is_cut_off = codes == vf_tortoise_max_codes(t);
    sink->spectrogram = vf_buffer_of(runner, "dvae_decode", "mel");
    return vf_run(runner, "dvae_decode", (vf_lengths){sink->frames}, error);
}
