#include "train/speech/sounder.h"

#include "train/outputs.h"
#include "train/session/weights.h"

#include <string.h>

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
                     vf_voice_path(&vocoder->voice), vf_voice_path(&voice->voice),
                     differences.items);
    vf_free(differences.items);
    return voice->error->status == VF_OK;
}

static bool open_vocoder(vf_sounder *sounder, vf_session *s, const char *out) {
    if (s->model->linear)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--vocoder %s: a vocoder takes a mel, but %s is a %s voice, which makes a "
                       "linear spectrogram and turns that into sound itself. Its own mel is too "
                       "coarse, and on another scale. Leave --vocoder out.",
                       s->job->options.vocoder, vf_voice_path(&s->voice), s->kind->name);
    if (s->model->features.is_power)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--vocoder %s: the mel of %s is of another kind than HiFi-GAN's. Leave "
                       "--vocoder out; full quality comes from loading the export in Tortoise.",
                       s->job->options.vocoder, s->kind->name);
    vf_session *v = &sounder->vocoder;
    sounder->job.log = *s->log;
    *v = vf_session_for(&sounder->job, VF_NO_DEVICE);
    v->error = s->error;
    if (!vf_session_configure(v, NULL, s->job->options.vocoder) || !vf_spares_voice(out, v))
        return false;
    if (!v->kind->build_vocoder)
        return VF_FAIL(s->error, VF_BAD_INPUT, "--vocoder %s is a %s voice. Give a hifigan one.",
                       s->job->options.vocoder, v->kind->name);
    if (!vf_session_open_model(v, VF_FOR_SYNTHESIS) || !takes_same_mel(s, v) ||
        !vf_weights_match(v, false))
        return false;
    v->config.log = &(const vf_log){0}; // what there is to say of it has been said
    sounder->model = v->kind->open(&v->config, VF_FOR_SYNTHESIS, &s->store);
    v->config.log = v->log;
    sounder->slots.end = s->store.slots.count;
    return sounder->model && vf_session_lay_out(s) &&
           vf_pieces_open(&sounder->pieces, sounder->model, &s->arena, 0, s->error);
}

bool vf_sounder_open(vf_sounder *sounder, vf_session *s, const char *out, int64_t most_frames) {
    *sounder = (vf_sounder){.slots = {s->store.slots.count, s->store.slots.count}};
    if (s->job->options.vocoder)
        return open_vocoder(sounder, s, out);
    return vf_inverter_open(&sounder->inverter, s->model, most_frames, s->error);
}

void vf_sounder_close(vf_sounder *sounder) {
    vf_pieces_close(&sounder->pieces);
    if (sounder->model)
        sounder->model->kind->close(sounder->model);
    vf_session_close(&sounder->vocoder);
    vf_inverter_close(&sounder->inverter);
    *sounder = (vf_sounder){0};
}

void vf_tally_sounder(vf_tally *tally, const vf_sounder *sounder) {
    tally->space_bytes = vf_max(tally->space_bytes, sounder->pieces.plan.bytes);
    tally->host_bytes += sounder->model ? vf_pieces_host_bytes(&sounder->pieces) +
                                              vf_voice_host_bytes(&sounder->vocoder.voice)
                                        : vf_inverter_host_bytes(&sounder->inverter);
}

typedef struct {
    const vf_sounder *sounder;
    const float *mel;
    vf_wav *wav;
} sounding;

static bool read_mel(void *context, int64_t first, int64_t count, float *mel, vf_error *error) {
    (void)error;
    const sounding *s = context;
    int64_t bands = s->sounder->model->features.bands;
    memcpy(mel, s->mel + first * bands, (size_t)(count * bands) * sizeof *mel);
    return true;
}

static bool write_audio(void *context, vf_excerpt audio, int64_t first, int64_t count,
                        vf_error *error) {
    const sounding *s = context;
    return vf_append_piece(s->wav, &s->sounder->pieces, audio, first, count,
                           vf_voice_path(&s->sounder->vocoder.voice), error);
}

bool vf_sound(vf_sounder *sounder, const vf_model *voice, const float *mel, int64_t frames,
              vf_wav *wav, vf_error *error) {
    if (!sounder->model)
        return vf_wav_append(wav, vf_invert_spectrogram(&sounder->inverter, mel, frames),
                             frames * voice->features.hop, error);
    vf_piece_stream stream = {read_mel, write_audio, &(sounding){sounder, mel, wav}};
    return vf_pieces_run(&sounder->pieces, frames, stream, error);
}
