#include "infer/vocoder.h"

#include "hub/hub.h"
#include "models/registry.h"
#include "session/outputs.h"
#include "session/resolve_config.h"
#include "session/weights.h"

// Where frames are centred may differ by half a hop, as it does between the published models.
static bool takes_same_mel(const vf_session *voice, const vf_session *vocoder) {
    const vf_mel_settings *ours = &voice->model->features, *theirs = &vocoder->model->features;
    const struct {
        const char *name;
        double ours, theirs;
    } settings[] = {{"sampling rate (sampling_rate)", ours->rate, theirs->rate},
                    {"hop (hop_length, hop_size)", ours->hop, theirs->hop},
                    {"DFT size (filter_length, n_fft)", ours->fft_size, theirs->fft_size},
                    {"window (win_length, win_size)", ours->window_size, theirs->window_size},
                    {"number of bands (n_mel_channels, num_mels)", ours->bands, theirs->bands},
                    {"lowest frequency (mel_fmin, fmin)", ours->low_hz, theirs->low_hz},
                    {"highest frequency (mel_fmax, fmax)", ours->high_hz, theirs->high_hz}};
    vf_buffer differences = {0};
    for (int i = 0; i < VF_COUNT(settings); i++)
        if (settings[i].ours != settings[i].theirs)
            vf_buffer_format(&differences, voice->error, "%sits %s is %g, not %g",
                             differences.count ? "; " : "", settings[i].name, settings[i].theirs,
                             settings[i].ours);
    if (differences.count)
        vf_error_set(voice->error, VF_BAD_INPUT,
                     "the vocoder %s takes another mel than %s gives: %s. Train a vocoder with the "
                     "voice's settings, or leave --vocoder out.",
                     vf_checkpoint_path(&vocoder->checkpoint),
                     vf_checkpoint_path(&voice->checkpoint), differences.items);
    vf_free(differences.items);
    return voice->error->status == VF_OK;
}

bool vf_vocoder_open(vf_vocoder *vocoder, vf_session *s, const char *out) {
    const char *path = s->options->vocoder, *objection = s->type->text->takes_no_vocoder;
    vf_session *v = &vocoder->session;
    int first = s->runner.params.count;
    *vocoder = (vf_vocoder){.job.log = *s->log, .params = {first, first}};
    if (!path)
        return true;
    if (objection)
        return VF_FAIL(
            s->error, VF_BAD_INPUT,
            "--vocoder %s: %s is a %s voice, which takes no vocoder: %s. Leave --vocoder out.",
            path, vf_checkpoint_path(&s->checkpoint), s->type->name, objection);

    *v = vf_session_for(&vocoder->job, VF_NO_DEVICE);
    v->error = s->error;
    // The vocoder's own job has neither the budget nor the progress callback.
    char *local = vf_hub_resolve(s->job, path, s->error);
    bool is_open = local && vf_resolve_config(v, NULL, local);
    vf_free(local);
    if (!is_open || !vf_spares_voice(out, v))
        return false;
    if (!vf_is_vocoder(v->type))
        return VF_FAIL(s->error, VF_BAD_INPUT, "--vocoder %s is a %s voice. Give a %s one.", path,
                       v->type->name, vf_model_names(vf_is_vocoder).text);
    if (!vf_session_open_model(v, VF_GENERATE) || !takes_same_mel(s, v) ||
        !vf_weights_match(v, false))
        return false;

    int64_t *outer = vf_charge_to(&s->model_bytes);
    vf_charge(v->model_bytes + vf_checkpoint_header_allowance(&v->checkpoint));
    v->config.log = &(const vf_log){0}; // what there is to say of it has been said
    vocoder->model = vf_model_open(v->type, &v->config, VF_GENERATE, s->speech_limit, &s->runner);
    v->config.log = v->log;
    vf_charge_to(outer);
    vocoder->params.end = s->runner.params.count;
    return vocoder->model != NULL;
}

void vf_vocoder_close(vf_vocoder *vocoder) {
    vf_model_close(vocoder->model);
    vf_session_close(&vocoder->session);
}
