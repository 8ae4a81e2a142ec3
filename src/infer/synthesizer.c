#include "infer/synthesizer.h"

#include "models/chunks.h"
#include "models/registry.h"

// So that a voice which makes next to nothing is not turned into loud noise.
#define MAX_GAIN 100.0F

static const vf_model *chunked_model(const vf_synthesizer *syn) {
    return vf_vocoder_graph_of(syn->model->type) ? syn->model : syn->vocoder;
}

bool vf_synthesizer_open(vf_synthesizer *syn, vf_error *error) {
    const vf_model *model = syn->model;
    if (chunked_model(syn) && !vf_plan_chunks(chunked_model(syn), syn->runner, error))
        return false;
    if (vf_is_vocoder(model->type))
        return true;
    syn->symbols = vf_alloc(model->max_speech.symbols, sizeof(float), error);
    if (model->linear)
        syn->lws = vf_lws_open(*model->linear, model->max_speech.frames, error);
    else if (model->makes_waveform && !model->streams)
        syn->waveform =
            vf_alloc_reserved(model->max_speech.frames * model->speech_hop, sizeof(float), error);
    else if (!model->makes_waveform && !syn->vocoder)
        syn->griffin_lim = vf_griffin_lim_open(model->features, model->max_speech.frames, error);
    return error->status == VF_OK &&
           vf_model_plan(model, syn->runner, VF_GENERATE, model->max_speech, error);
}

void vf_synthesizer_close(vf_synthesizer *syn) {
    VF_FREE_ALL(syn->symbols, syn->waveform);
    vf_griffin_lim_close(syn->griffin_lim);
    vf_lws_close(syn->lws);
    *syn = (vf_synthesizer){syn->model, syn->runner, syn->vocoder};
}

int64_t vf_synthesizer_grow_chunks(vf_synthesizer *syn, int64_t bytes, vf_error *error) {
    return chunked_model(syn) ? vf_lengthen_chunks(chunked_model(syn), syn->runner, bytes, error)
                              : 0;
}

bool vf_fit_synthesizer(vf_session *s, vf_synthesizer *syn, vf_workload work) {
    if (!vf_fit_inference(s, work))
        return false;
    int64_t bytes = vf_available_space(s);
    int64_t useful_bytes = vf_synthesizer_grow_chunks(syn, bytes, s->error);
    if (s->error->status == VF_OK && vf_runner_grow_pools(&s->runner, bytes, s->error))
        useful_bytes = vf_max(useful_bytes, vf_needs_of(&s->runner).space_bytes);
    s->plan.bytes = vf_max(s->plan.bytes, useful_bytes);
    return s->error->status == VF_OK;
}

int vf_request_text(vf_synthesizer *syn, vf_request *request, const int *ids, int count) {
    int64_t max_symbols = syn->model->max_speech.symbols;
    count = (int)vf_min(count, max_symbols);
    while (vf_symbols_for(syn->model, ids, count, NULL) > max_symbols)
        count--;
    request->lengths.symbols = vf_symbols_for(syn->model, ids, count, syn->symbols);
    request->symbols = syn->symbols;
    return count;
}

static bool keep_audio(void *context, vf_excerpt audio, int64_t first, int64_t count,
                       vf_error *error) {
    (void)error;
    const vf_synthesizer *syn = context;
    int64_t hop = syn->model->speech_hop;
    memcpy(syn->waveform + first * hop, audio.samples + (first * hop - audio.first),
           (size_t)(count * hop) * sizeof(float));
    return true;
}

bool vf_generate(vf_synthesizer *syn, const vf_request *request, vf_sink *sink, vf_error *error) {
    vf_sink own = syn->waveform ? (vf_sink){keep_audio, syn, sink->attention}
                                : (vf_sink){sink->write, sink->context, sink->attention};
    if (sink->attention)
        memset(sink->attention, 0,
               (size_t)(syn->model->max_speech.frames * request->lengths.symbols) * sizeof(float));
    bool ok = syn->model->type->generate(syn->model, syn->runner, request, &own, error);
    own.write = sink->write;
    own.context = sink->context;
    *sink = own;
    return ok;
}

static const float *normalise_peak(float *samples, int64_t count) {
    float peak = 1 / MAX_GAIN;
    for (int64_t i = 0; i < count; i++)
        peak = fmaxf(peak, fabsf(samples[i]));
    for (int64_t i = 0; i < count; i++)
        samples[i] /= peak;
    return samples;
}

bool vf_write_speech(vf_synthesizer *syn, const vf_sink *sink, vf_error *error) {
    int64_t length = sink->frames * syn->model->speech_hop;
    if (vf_is_vocoder(syn->model->type) || syn->model->streams)
        return true;
    if (!sink->frames) // as for a sentence without symbols
        return true;
    if (syn->vocoder) {
        vf_frames mel = {sink->spectrogram, sink->frames, syn->model->features.bands};
        return vf_vocode_frames(syn->vocoder, syn->runner, mel,
                                &(vf_sink){sink->write, sink->context}, error);
    }
    const float *samples =
        syn->waveform ? normalise_peak(syn->waveform, length)
        : syn->lws    ? vf_lws_run(syn->lws, sink->spectrogram, sink->frames)
                      : vf_griffin_lim_run(syn->griffin_lim, sink->spectrogram, sink->frames);
    vf_excerpt audio = {samples, 0, length};
    return sink->write(sink->context, audio, 0, sink->frames, error);
}

const float *vf_finite_samples(int64_t hop, vf_excerpt audio, int64_t first, int64_t count,
                               const char *voice, vf_error *error) {
    const float *samples = audio.samples + (first * hop - audio.first);
    if (vf_all_finite(samples, count * hop))
        return samples;
    vf_error_set(error, VF_BAD_INPUT,
                 "%s turns this input into numbers that are not finite. Check the input's range, "
                 "or use an earlier checkpoint.",
                 voice);
    return NULL;
}
