// Generation: codes are sampled one at a time, and the DVAE's decoder makes a mel of them. The KV
// cache stays on the device, and only a code and its logits cross to the host.
#include "models/tortoise/tortoise.h"

// Of a recording of the voice, as Tortoise takes it to speak.
enum { SPEAKER_SAMPLES = 132300 };
// Of the prompt, besides its tokens: the prefix, the start and two stops.
enum { ADDED_ROWS = 4 };
// Tortoise cuts its speech at the ninth silence in a row.
enum { MAX_SILENCES = 8 };

static int64_t max_codes(const vf_model *model) {
    return model->max_speech.frames / vf_tortoise_frames_a_code(&((const tortoise *)model)->config);
}

void vf_tortoise_declare_kv_cache(vf_model *model, vf_params *params) {
    vf_gpt2_declare_kv_cache(&((tortoise *)model)->gpt.transformer, params,
                             model->max_speech.symbols + ADDED_ROWS + 1 + max_codes(model));
}

void vf_tortoise_build_speaker_encoder(const vf_model *model, vf_graph *graph,
                                       const vf_lengths *lengths) {
    (void)lengths;
    vf_tensor mel =
        vf_fixed_length_input(graph, "mel", vf_dvae_frames_of(SPEAKER_SAMPLES), VF_DVAE_BANDS);
    vf_output(
        graph,
        vf_conditioning_vectors(graph, &((const tortoise *)model)->gpt.conditioning, mel, true),
        (vf_axes){0}, "embedding");
}

// A long recording is cropped at random.
static bool read_crop(vf_model *model, const vf_reference_clips *clips, int index, float *mel,
                      vf_error *error) {
    vf_recording *recording = clips->open(clips->context, index, error);
    if (!recording)
        return false;
    int64_t slack = vf_max(vf_recording_length(recording) - SPEAKER_SAMPLES, 0);
    int64_t first = vf_random_below(vf_random_key(model->seed, "crop"), (uint64_t)index, slack + 1);
    return vf_read_normalised_mel(&model->mel_extractor, ((tortoise *)model)->norms, recording,
                                  first, SPEAKER_SAMPLES, mel, error);
}

// The mean of the recordings' vectors. Without any, the mel stays flat.
bool vf_tortoise_embed_speaker(vf_model *model, vf_runner *runner, const vf_reference_clips *clips,
                               float *embedding, vf_error *error) {
    float *mel = vf_buffer_of(runner, "encode_speaker", "mel");
    const float *own = vf_buffer_of(runner, "encode_speaker", "embedding");
    for (int i = 0, count = (int)vf_max(clips->count, 1); i < count; i++) {
        if ((clips->count && !read_crop(model, clips, i, mel, error)) ||
            !vf_run(runner, "encode_speaker", (vf_lengths){0}, error))
            return false;
        for (int channel = 0; channel < model->speaker_floats[0]; channel++)
            embedding[channel] += own[channel] / (float)count;
    }
    return true;
}

void vf_tortoise_build_prefill(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const tortoise *t = (const tortoise *)model;
    const vf_token_spec *text = &t->config.text;
    vf_shape all = vf_even_shape(graph, lengths->symbols + ADDED_ROWS, 1);
    vf_tensor tokens = vf_fixed_length_input(graph, "symbols", lengths->symbols, 1);
    vf_tensor x =
        vf_slice_rows(graph, vf_fixed_length_input(graph, "speaker", 1, t->config.width), 0, all);
    tokens = vf_pad_ids(graph, tokens, text->stop, vf_even_shape(graph, all.rows - 1, 1));
    vf_tensor rows = vf_stream_embed_before(graph, &t->gpt.text, tokens);
    vf_gpt2_prefill(graph, &t->gpt.transformer,
                    vf_add(graph, x, vf_slice_rows(graph, rows, -1, all)));
}

void vf_tortoise_build_decode_step(const vf_model *model, vf_graph *graph,
                                   const vf_lengths *lengths) {
    const tortoise *t = (const tortoise *)model;
    vf_tensor code = vf_fixed_length_input(graph, "code", 1, 1);
    vf_tensor position = vf_fixed_length_input(graph, "position", 1, 1); // among the codes
    vf_tensor x = vf_stream_embed(graph, &t->gpt.audio, code, position);
    x = vf_gpt2_decode_step(graph, &t->gpt.transformer, x,
                            vf_add_scalar(graph, position, (float)(lengths->symbols + ADDED_ROWS)));
    x = vf_layer_norm_apply(graph, t->gpt.final_norm, x);
    vf_output(graph, vf_linear_apply(graph, t->gpt.audio.head, x), (vf_axes){0}, "logits");
}

void vf_tortoise_build_decoder(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const tortoise *t = (const tortoise *)model;
    int64_t codes = lengths->frames / vf_tortoise_frames_a_code(&t->config);
    vf_tensor mel =
        vf_dvae_reconstruct(graph, &t->decoder, vf_fixed_length_input(graph, "codes", codes, 1));
    vf_tensor norms = vf_input(graph, "norms", vf_shared_shape(1, VF_DVAE_BANDS), (vf_axes){0});
    vf_output(graph, vf_multiply(graph, mel, norms), (vf_axes){0}, "mel");
}

// Only what the DVAE can decode is drawn, and the stop code once there is something to end.
static int next_code(const tortoise *t, const vf_request *request, float *logits,
                     int64_t position) {
    const tortoise_config *c = &t->config;
    vf_sampling sampling = c->sampling.draw;
    sampling.temperature *= request->variation < 0 ? 1 : request->variation;
    for (int code = c->dvae.codes; code < c->audio.size; code++)
        logits[code] = code == c->audio.stop && position ? logits[code] : -INFINITY;
    return (int)vf_max(vf_sample_token(sampling, logits, t->seen, c->audio.size, t->ranking,
                                       vf_random(request->key, (uint64_t)position)),
                       0);
}

// Returns how many; 0 on failure.
static int64_t sample_codes(const tortoise *t, vf_runner *runner, const vf_request *request,
                            vf_sink *sink, vf_error *error) {
    const tortoise_config *c = &t->config;
    float *codes = vf_buffer_of(runner, "dvae_decode", "codes");
    memset(t->seen, 0, (size_t)c->audio.size * sizeof *t->seen);
    t->seen[1] = true; // Tortoise fills the prompt's place among the ids with this one
    for (int count = 0, silences = 0, code = c->audio.start;; count++) {
        *vf_buffer_of(runner, "decode_step", "code") = (float)code;
        *vf_buffer_of(runner, "decode_step", "position") = (float)count;
        if (!vf_run(runner, "decode_step", request->lengths, error))
            return 0;
        code = next_code(t, request, vf_buffer_of(runner, "decode_step", "logits"), count);
        silences = code == c->sampling.silence_code ? silences + 1 : 0;
        bool stops = code == c->audio.stop || silences > MAX_SILENCES;
        sink->never_stopped = sink->is_cut_off = !stops;
        if (stops || count == max_codes(&t->model))
            return count;
        t->seen[code] = true;
        codes[count] = (float)code;
    }
}

bool vf_tortoise_generate(const vf_model *model, vf_runner *runner, const vf_request *request,
                          vf_sink *sink, vf_error *error) {
    const tortoise *t = (const tortoise *)model;
    memcpy(vf_buffer_of(runner, "prefill", "speaker"), request->speaker_embedding,
           (size_t)t->config.width * sizeof(float));
    memcpy(vf_buffer_of(runner, "dvae_decode", "norms"), t->norms, sizeof t->norms);
    if (!vf_run_on_text(runner, "prefill", request, error))
        return false;
    sink->frames =
        sample_codes(t, runner, request, sink, error) * vf_tortoise_frames_a_code(&t->config);
    sink->spectrogram = vf_buffer_of(runner, "dvae_decode", "mel");
    return sink->frames && vf_run(runner, "dvae_decode", (vf_lengths){sink->frames}, error);
}
