// Generation. Each step of sampling gives a latent along with its logits, so the GPT runs only
// once. The decoder takes the latents in chunks as they come, with the KV cache left in place.
#include "models/chunks.h"
#include "models/xtts/xtts.h"

// Of the prompt, besides its tokens: the prefix, the start and the stop.
enum { ADDED_ROWS = XTTS_PREFIX_ROWS + 2 };

static int64_t max_codes(const vf_model *model) {
    const xtts_synthesis_config *c = &((const xtts *)model)->synthesis.config;
    return vf_min(c->max_codes,
                  (int64_t)((double)model->max_speech.frames / vf_xtts_stretch_ratio(c)));
}

void vf_xtts_declare_kv_cache(vf_model *model, vf_params *params) {
    vf_gpt2_declare_kv_cache(&((xtts *)model)->gpt.transformer, params,
                             model->max_speech.symbols + ADDED_ROWS + max_codes(model));
}

void vf_xtts_declare_decoder(vf_model *model, vf_params *params) {
    xtts_synthesis *s = &((xtts *)model)->synthesis;
    vf_generator_declare(&s->decoder, &s->config.generator, params,
                         "hifigan_decoder.waveform_decoder");
    vf_params_freeze(params, s->decoder.weights);
}

void vf_xtts_build_prefill(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const xtts *x = (const xtts *)model;
    vf_tensor tokens = vf_fixed_length_input(graph, "symbols", lengths->symbols, 1);
    vf_tensor prefix =
        vf_fixed_length_input(graph, "prefix", XTTS_PREFIX_ROWS, x->config.gpt.width);
    vf_shape padded = vf_even_shape(graph, lengths->symbols + ADDED_ROWS - XTTS_PREFIX_ROWS, 1);
    vf_speech_gpt_prefill(graph, &x->gpt, prefix,
                          vf_pad_ids(graph, tokens, x->config.gpt.text.stop, padded));
}

void vf_xtts_build_decode_step(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const vf_speech_gpt *gpt = &((const xtts *)model)->gpt;
    vf_tensor code = vf_fixed_length_input(graph, "code", 1, 1);
    vf_tensor position = vf_fixed_length_input(graph, "position", 1, 1); // among the codes
    vf_tensor x = vf_stream_embed(graph, &gpt->audio, code, position);
    x = vf_gpt2_decode_step(graph, &gpt->transformer, x,
                            vf_add_scalar(graph, position, (float)(lengths->symbols + ADDED_ROWS)));
    x = vf_layer_norm_apply(graph, gpt->final_norm, x);
    vf_output(graph, vf_linear_apply(graph, gpt->audio.head, x), (vf_axes){0}, "logits");
    vf_output(graph, x, (vf_axes){0}, "latent");
}

void vf_xtts_build_decoder(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const vf_generator *decoder = &((const xtts *)model)->synthesis.decoder;
    vf_tensor frames =
        vf_fixed_length_input(graph, "frames", lengths->frames, decoder->spec.in_channels);
    vf_tensor speaker =
        vf_fixed_length_input(graph, "speaker", 1, decoder->spec.condition_channels);
    vf_output(graph, vf_generator_apply(graph, decoder, frames, speaker), (vf_axes){0}, "audio");
}

typedef struct {
    const xtts *model;
    vf_runner *runner;
    const vf_request *request;
    vf_error *error;
    xtts_stretch stretch;
    const vf_file_tensor *stored_codes; // of a replay
    int64_t max_codes;
} generation;

static bool prefill(generation *g) {
    const int *floats = g->model->model.speaker_floats;
    const float *parts = g->request->speaker_embedding;
    memcpy(vf_buffer_of(g->runner, XTTS_PREFILL, "prefix"), parts,
           (size_t)floats[0] * sizeof *parts);
    memcpy(vf_buffer_of(g->runner, VF_VOCODER_GRAPH, "speaker"), parts + floats[0],
           (size_t)floats[1] * sizeof *parts);
    return vf_run_on_text(g->runner, XTTS_PREFILL, g->request, g->error);
}

// Has the GPT read one more code, and keeps its latent.
static bool read_code(generation *g, int code) {
    xtts_stretch *s = &g->stretch;
    g->model->synthesis.seen[code] = true;
    *vf_buffer_of(g->runner, XTTS_DECODE_STEP, "code") = (float)code;
    *vf_buffer_of(g->runner, XTTS_DECODE_STEP, "position") = (float)s->count;
    if (!vf_run(g->runner, XTTS_DECODE_STEP, g->request->lengths, g->error))
        return false;
    memcpy(g->model->synthesis.latents + s->count++ * s->channels,
           vf_buffer_of(g->runner, XTTS_DECODE_STEP, "latent"),
           (size_t)s->channels * sizeof(float));
    return true;
}

// Logits that are not finite end the speech, whose sound then shows the fault.
static bool draw_code(const generation *g, int *code) {
    const xtts_synthesis *s = &g->model->synthesis;
    const vf_token_spec *audio = &g->model->config.gpt.audio;
    const vf_request *request = g->request;
    int64_t index = g->stretch.count - 1;
    if (request->replay) {
        float stored = 0;
        bool ok = vf_replay_read_ids(request->replay, g->stored_codes, index, 1, audio->size,
                                     &stored, g->error);
        *code = ok ? (int)stored : audio->stop;
        return ok;
    }
    vf_sampling sampling = s->config.sampling;
    sampling.temperature *= request->variation < 0 ? 1 : request->variation;
    *code = vf_sample_token(sampling, vf_buffer_of(g->runner, XTTS_DECODE_STEP, "logits"), s->seen,
                            audio->size, s->ranking, vf_random(request->key, (uint64_t)index));
    *code = *code < 0 ? audio->stop : *code;
    return true;
}

static bool read_frames(void *stretch, int64_t first, int64_t count, float *frames,
                        vf_error *error) {
    (void)error;
    vf_xtts_read_stretched(stretch, first, count, frames);
    return true;
}

static bool vocode(generation *g, bool is_complete, vf_sink *sink) {
    vf_request frames = {
        {is_complete ? vf_xtts_stretched_frames(&g->stretch) : vf_xtts_settled_frames(&g->stretch)},
        .read_mel = read_frames,
        .context = &g->stretch};
    return vf_vocode_so_far(&g->model->model, g->runner, &frames, is_complete, sink, g->error);
}

static bool sample_and_vocode(generation *g, vf_sink *sink) {
    const vf_token_spec *audio = &g->model->config.gpt.audio;
    bool *seen = memset(g->model->synthesis.seen, 0, (size_t)audio->size * sizeof *seen);
    seen[1] = true; // the original fills the prompt's place among the ids with this one
    int code = audio->start;
    while (code != audio->stop && g->stretch.count < g->max_codes)
        if (!vocode(g, false, sink) || !read_code(g, code) || !draw_code(g, &code) ||
            !vf_may_go_on(g->runner, VOICEFIT_CODE, g->stretch.count, 0))
            return false;
    sink->never_stopped = sink->is_cut_off = code != audio->stop;
    return vocode(g, true, sink);
}

bool vf_xtts_generate(const vf_model *model, vf_runner *runner, const vf_request *request,
                      vf_sink *sink, vf_error *error) {
    const xtts *x = (const xtts *)model;
    const xtts_synthesis_config *c = &x->synthesis.config;
    xtts_stretch stretch = {{1 / (c->speed * request->speed), c->frames_a_code, c->rate_ratio},
                            x->synthesis.latents,
                            .channels = x->config.gpt.width};
    generation g = {x, runner, request, error, stretch, .max_codes = max_codes(model)};
    if (request->replay) {
        g.stored_codes = vf_replay_input(request->replay->batch, "codes",
                                         (vf_axes){1, {VF_UP_TO(g.max_codes)}}, error);
        if (!g.stored_codes)
            return false;
        g.max_codes = g.stored_codes->elements;
    }
    return prefill(&g) && sample_and_vocode(&g, sink) &&
           vf_replay_record(request->replay, "gpt_latents",
                            (vf_axes){2, {g.stretch.count, stretch.channels}}, stretch.latents,
                            error);
}
