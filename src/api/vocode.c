// `vocode`: a mel file, or the mel of a recording, to a WAV file.
#include "api/commands.h"
#include "infer/synthesizer.h"
#include "models/registry.h"
#include "session/fit.h"
#include "session/outputs.h"
#include "session/resolve_config.h"
#include "session/weights.h"

typedef struct {
    vf_session session;
    vf_synthesizer synthesizer;
    vf_mel_file mel_file;
    vf_recording *recording; // null when the input is a mel file
    vf_mel_extractor mel_extractor;
    int64_t frames;
    int64_t input_bytes; // that reading it holds
    vf_wav wav;
    double began;
} vocoding;

static bool is_vocoder(const vf_session *s) {
    return vf_is_vocoder(s->type) ||
           VF_FAIL(s->error, VF_BAD_INPUT,
                   "%s is a %s voice, which takes text. Use `voicefit speak`.",
                   vf_checkpoint_path(&s->checkpoint), s->type->name);
}

static bool open_mel(vocoding *v, const char *path) {
    vf_session *s = &v->session;
    vf_mel_settings features = s->model->features;
    if (!vf_mel_file_open(&v->mel_file, path, features, s->log, s->error))
        return false;
    v->frames = v->mel_file.frames;
    if (vf_noted_settings(&v->mel_file.npy.note))
        return vf_check_noted_settings(&v->mel_file.npy, &features, s->error);
    return vf_allows(s->options->allowed, VF_RISK_MISFITS) ||
           vf_mel_check_range(path, v->mel_file.values, features.floor,
                              "Make the mel with the voice's settings, or give the recording "
                              "itself. To go on all the same, give --allow misfits.",
                              s->error);
}

static bool open_input(vocoding *v, const char *path) {
    vf_session *s = &v->session;
    vf_mel_settings features = s->model->features;
    if (vf_is_npy(path) || vf_ends_with(path, ".npy"))
        return open_mel(v, path);
    v->recording = vf_recording_open(path, features.rate, s->error);
    if (!v->recording || !vf_recording_find_mixing(v->recording, s->error) ||
        !vf_mel_extractor_open(&v->mel_extractor, features, s->error))
        return false;
    vf_audio_facts facts = vf_recording_facts(v->recording);
    if (facts.rate != features.rate)
        vf_logf(s->log, "resampling %s from %d to %d Hz.", path, facts.rate, features.rate);
    if (facts.channels > 1)
        vf_logf(s->log, "mixing %s down to mono.", path);
    v->frames = vf_mel_extractor_frames(&v->mel_extractor, v->recording);
    vf_charge(VF_RECORDING_BYTES + facts.extra_bytes);
    return true;
}

static bool open_synthesizer(void *context) {
    vocoding *v = context;
    vf_charge(v->input_bytes);
    return vf_synthesizer_open(&v->synthesizer, v->session.error);
}

static bool read_mel(void *context, int64_t first, int64_t count, float *mel, vf_error *error) {
    vocoding *v = context;
    return v->recording ? vf_extract_mels(&v->mel_extractor, v->recording, first, count, mel, error)
                        : vf_mel_file_read(&v->mel_file, first, count, mel, error);
}

static bool write_audio(void *context, vf_excerpt audio, int64_t first, int64_t count,
                        vf_error *error) {
    vocoding *v = context;
    int64_t done = first + count;
    voicefit_progress progress = {VOICEFIT_PIECE, done, v->frames,
                                  .seconds_left = (vf_seconds_now() - v->began) *
                                                  (double)(v->frames - done) / (double)done};
    int64_t hop = v->session.model->features.hop;
    const float *samples = vf_finite_samples(hop, audio, first, count,
                                             vf_checkpoint_path(&v->session.checkpoint), error);
    return samples && vf_wav_append(&v->wav, samples, count * hop, error) &&
           vf_session_may_go_on(&v->session, progress);
}

static void vocode(vocoding *v, const char *voice, const char *input, const char *out) {
    vf_session *s = &v->session;
    if (!vf_resolve_config(s, NULL, voice) || !is_vocoder(s))
        return;
    if (!vf_check_not_overwriting(out, input, s->error) || !vf_may_write_audio(s, out))
        return;
    if (!vf_session_open_model(s, VF_GENERATE) || !vf_weights_match(s, false))
        return;
    int64_t *outer = vf_charge_to(&v->input_bytes);
    bool is_open = open_input(v, input);
    vf_charge_to(outer);

    v->synthesizer = (vf_synthesizer){s->model, &s->runner};
    if (!is_open ||
        !vf_fit_synthesizer(s, &v->synthesizer, (vf_workload){open_synthesizer, .context = v}))
        return;
    int64_t samples = v->frames * s->model->features.hop;
    if (!vf_audio_output_create(&v->wav, s, out, samples) || !vf_weights_start(s, false))
        return;

    v->began = vf_seconds_now();
    vf_request request = {{v->frames}, .read_mel = read_mel, .context = v};
    if (vf_generate(&v->synthesizer, &request, &(vf_sink){write_audio, v}, s->error) &&
        vf_wav_commit(&v->wav, s->error))
        vf_logf(s->log, "wrote %s: %.1f s at %d Hz.", vf_audio_output_name(out),
                (double)samples / s->model->features.rate, s->model->features.rate);
}

void vf_vocode(voicefit_job *job, const char *voice, const char *input, const char *out) {
    vocoding v = {.session = vf_session_for(job, VF_USE_DEVICE)};
    vocode(&v, voice, input, out);
    vf_wav_close(&v.wav);
    vf_mel_extractor_close(&v.mel_extractor);
    vf_recording_close(v.recording);
    vf_mel_file_close(&v.mel_file);
    vf_session_close(&v.session);
}
