#include "infer/voice.h"

#include "session/outputs.h"
#include "session/pipeline.h"
#include "session/resolve_config.h"
#include "session/text.h"
#include "session/weights.h"

// What one generation is planned for. A sentence that needs more is spoken in parts.
enum { MAX_SECONDS = 30, MAX_SYMBOLS = 1024 };

// Which networks are needed depends on the speaker.
static bool choose_speaker(vf_session *s, vf_speaker *speaker) {
    return vf_speaker_choose(speaker, s) &&
           vf_open_weights_files(s, &s->runner, s->weights_files, s->error);
}

static bool open_models(vf_voice *v, const char *name, const char *out) {
    vf_session *s = &v->session;
    s->speech_limit = (vf_speech_limit){MAX_SECONDS, MAX_SYMBOLS};
    if (!vf_resolve_config(s, NULL, name) || !vf_require_text(s) || !vf_choose_pipeline(s, false) ||
        (out && !vf_may_write_audio(s, out)))
        return false;
    if (!vf_session_open_model(s, VF_GENERATE) || !vf_weights_match(s, false))
        return false;
    v->front_end = vf_open_front_end(s, false);
    if (!v->front_end || !vf_vocoder_open(&v->vocoder, s, out) || !choose_speaker(s, &v->speaker))
        return false;
    vf_check_not_overwriting(out, v->speaker.stored, s->error);
    for (int i = 0; i < v->speaker.paths.count; i++)
        vf_check_not_overwriting(out, v->speaker.paths.items[i], s->error);
    v->synthesizer = (vf_synthesizer){s->model, &s->runner, v->vocoder.model};
    return s->error->status == VF_OK;
}

static bool open_synthesizer(void *context) {
    vf_voice *v = context;
    vf_charge(vf_front_end_heap_bound(v->front_end) + vf_front_end_library_bound(v->front_end) +
              v->speaker.decoder_bytes);
    return vf_synthesizer_open(&v->synthesizer, v->session.error);
}

static void close_synthesizer(void *context) {
    vf_synthesizer_close(&((vf_voice *)context)->synthesizer);
}

static bool load_weights(vf_voice *v) {
    vf_session *s = &v->session;
    const vf_vocoder *vocoder = &v->vocoder;
    return vf_take_arena(s) &&
           vf_weights_load(s, &s->checkpoint, (vf_param_range){0, vocoder->params.first}, false) &&
           vf_weights_load(s, &vocoder->session.checkpoint, vocoder->params, false);
}

bool vf_voice_open(vf_voice *v, voicefit_job *job, const char *name, const char *out) {
    *v = (vf_voice){vf_session_for(job, VF_USE_DEVICE)};
    if (!open_models(v, name, out))
        return false;
    if (!out && v->session.type->embed_speaker) // it may be given other recordings later
        v->speaker.decoder_bytes = vf_max(v->speaker.decoder_bytes, VF_RECORDING_BYTES);
    if (!vf_fit_synthesizer(&v->session, &v->synthesizer,
                            (vf_workload){open_synthesizer, close_synthesizer, v}))
        return false;
    return load_weights(v) && vf_speaker_embed(&v->speaker, &v->session);
}

static bool can_decode(const vf_voice *v, const vf_speaker *other) {
    return other->decoder_bytes <= v->speaker.decoder_bytes ||
           VF_FAIL(v->session.error, VF_NO_FIT,
                   "decoding %s takes more memory than the voice was opened with. Open it with "
                   "this speaker, or give WAV files.",
                   other->paths.items[0]);
}

bool vf_voice_change_speaker(vf_voice *v) {
    vf_speaker other = {0};
    if (!choose_speaker(&v->session, &other) || !can_decode(v, &other) ||
        !vf_speaker_embed(&other, &v->session)) {
        vf_speaker_close(&other);
        return false;
    }
    other.decoder_bytes = v->speaker.decoder_bytes; // which the budget has room for
    vf_speaker_close(&v->speaker);
    v->speaker = other;
    return true;
}

void vf_voice_close(vf_voice *v) {
    vf_synthesizer_close(&v->synthesizer);
    vf_front_end_close(v->front_end);
    vf_speaker_close(&v->speaker);
    vf_session_close(&v->session);
    vf_vocoder_close(&v->vocoder);
}
