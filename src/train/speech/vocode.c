// `vocode`: a mel file, or the mel of a recording, to a WAV file.
#include "audio/mel_file.h"
#include "audio/spectrogram.h"
#include "audio/wav.h"
#include "base/words.h"
#include "data/mels/paired.h"
#include "train/outputs.h"
#include "train/session/weights.h"
#include "train/speech/pieces.h"

typedef struct {
    vf_session session;
    vf_pieces pieces;
    vf_mel_file mel_file;
    vf_recording *recording; // null when the input is a mel file
    vf_analyser analyser;
    int64_t frames;
    vf_wav wav;
    double began;
} vocoding;

static bool is_vocoder(const vf_session *s) {
    return s->kind->build_vocoder ||
           VF_FAIL(s->error, VF_BAD_INPUT,
                   "%s is a %s voice, which takes text. Use `voicefit speak`.",
                   vf_voice_path(&s->voice), s->kind->name);
}

static bool open_mel(vocoding *v, const char *path) {
    vf_session *s = &v->session;
    vf_mel_settings features = s->model->features;
    if (!vf_mel_file_open(&v->mel_file, path, features, s->log, s->error))
        return false;
    v->frames = v->mel_file.frames;
    if (vf_noted_settings(&v->mel_file.npy.note))
        return vf_check_noted_settings(&v->mel_file.npy, &features, s->error);
    return vf_allows(s->job->options.allowed, VF_RISK_MISFITS) ||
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
    if (!v->recording || !vf_recording_settle(v->recording, s->error) ||
        !vf_analyser_open(&v->analyser, features, s->error))
        return false;
    vf_audio_facts facts = vf_recording_facts(v->recording);
    if (facts.rate != features.rate)
        vf_say(s->log, "resampling %s from %d to %d Hz.", path, facts.rate, features.rate);
    if (facts.channels > 1)
        vf_say(s->log, "mixing %s down to mono.", path);
    v->frames = vf_analyser_frame_count(&v->analyser, v->recording);
    s->needs.loader_bytes =
        VF_RECORDING_BYTES + facts.extra_bytes + vf_analyser_host_bytes(&v->analyser);
    return true;
}

static bool fit(vocoding *v) {
    vf_session *s = &v->session;
    const vf_plan *plan = &v->pieces.plan;
    if (!vf_transfer_open(&s->transfer, &s->store, NULL, s->error) ||
        !vf_pieces_open(&v->pieces, s->model, &s->arena, 0, s->error))
        return false;
    s->needs.runtime_bytes = vf_session_runtime_bytes(s) + vf_pieces_host_bytes(&v->pieces);
    vf_session_settle_budget(s, s->job->options.memory, plan);
    return vf_budget_fits(s->budget, s->error) &&
           vf_pieces_widen(&v->pieces, vf_plan_room(&s->arena, s->needs, s->budget.bytes),
                           s->error);
}

static bool read_mel(void *context, int64_t first, int64_t count, float *mel, vf_error *error) {
    vocoding *v = context;
    return v->recording ? vf_analyser_read(&v->analyser, v->recording, first, count, mel, error)
                        : vf_mel_file_read(&v->mel_file, first, count, mel, error);
}

static bool write_audio(void *context, vf_excerpt audio, int64_t first, int64_t count,
                        vf_error *error) {
    vocoding *v = context;
    int64_t done = first + count;
    voicefit_progress progress = {VOICEFIT_PIECE, done, v->frames,
                                  .seconds_left = (vf_seconds_now() - v->began) *
                                                  (double)(v->frames - done) / (double)done};
    return vf_append_piece(&v->wav, &v->pieces, audio, first, count,
                           vf_voice_path(&v->session.voice), error) &&
           vf_session_may_go_on(&v->session, progress);
}

static bool synthesise(vocoding *v, const char *out) {
    vf_session *s = &v->session;
    vf_mel_settings features = s->model->features;
    int64_t samples = v->frames * features.hop;
    if (!vf_audio_output_create(&v->wav, s, out, samples) ||
        !vf_weights_start(s, v->pieces.plan.bytes, false))
        return false;
    v->began = vf_seconds_now();
    if (!vf_pieces_run(&v->pieces, v->frames, (vf_piece_stream){read_mel, write_audio, v},
                       s->error) ||
        !vf_wav_commit(&v->wav, s->error))
        return false;
    vf_say(s->log, "wrote %s: %.1f s at %d Hz.", vf_audio_output_name(out),
           (double)samples / features.rate, features.rate);
    return true;
}

void vf_vocode(voicefit_job *job, const char *voice, const char *input, const char *out) {
    vocoding v = {.session = vf_session_for(job, VF_USE_DEVICE)};
    vf_session *s = &v.session;
    if (vf_session_configure(s, NULL, voice) && is_vocoder(s) &&
        vf_spares_input(out, input, s->error) && vf_may_write_audio(s, out) &&
        vf_session_open_model(s, VF_FOR_SYNTHESIS) && vf_weights_match(s, false) &&
        open_input(&v, input) && fit(&v))
        synthesise(&v, out);
    vf_wav_close(&v.wav);
    vf_analyser_close(&v.analyser);
    vf_recording_close(v.recording);
    vf_mel_file_close(&v.mel_file);
    vf_pieces_close(&v.pieces);
    vf_session_close(s);
}
