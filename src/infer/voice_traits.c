#include "infer/voice_traits.h"

#include "base/random.h"
#include "infer/speaker.h"
#include "infer/synthesizer.h"
#include "session/fit.h"
#include "session/resolve_config.h"
#include "session/text.h"
#include "session/weights.h"

enum { MAX_SECONDS = 8, MAX_SYMBOLS = 256, TEXTS = 2 };

// Numbers are words in every language, but not to a voice that reads only letters.
static const char *const numbers[TEXTS] = {"21 134 58, 97 460.", "73 815 12, 39 206."};
static const char *const sentences[TEXTS] = {
    "The road along the river was narrow, and we had walked for most of the morning.",
    "Nobody in the village could remember when the old mill had last been used."};

typedef struct {
    vf_session session;
    vf_speaker speaker;
    vf_front_end *front_end;
    vf_synthesizer synthesizer;
    vf_encoded_text encoded;
    vf_speech_meter *meter;
} trial;

static bool open_voice(trial *t, const char *voice) {
    vf_session *s = &t->session;
    s->speech_limit = (vf_speech_limit){MAX_SECONDS, MAX_SYMBOLS};
    if (!vf_resolve_config(s, NULL, voice) || !vf_session_open_model(s, VF_GENERATE))
        return false;
    if (!s->type->text || !s->model->makes_waveform || s->type->embed_speaker)
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s is a %s voice, which does not turn text into sound by itself. Give one "
                       "that does, such as a Piper voice.",
                       voice, s->type->name);
    t->synthesizer = (vf_synthesizer){s->model, &s->runner};
    return vf_weights_match(s, false) && (t->front_end = vf_open_front_end(s, false)) &&
           vf_speaker_choose(&t->speaker, s);
}

static bool open_workload(void *context) {
    trial *t = context;
    vf_charge(vf_front_end_heap_bound(t->front_end) + vf_front_end_library_bound(t->front_end));
    t->meter = vf_speech_meter_open(t->session.model->features.rate, t->session.error);
    return t->meter && vf_synthesizer_open(&t->synthesizer, t->session.error);
}

static void close_workload(void *context) {
    trial *t = context;
    vf_synthesizer_close(&t->synthesizer);
    vf_speech_meter_close(t->meter);
    t->meter = NULL;
}

static bool encode(trial *t, int text) {
    vf_session *s = &t->session;
    bool reads_numbers = vf_espeak_language(s) && !vf_reads_english(s);
    return vf_encode_text(t->front_end, (reads_numbers ? numbers : sentences)[text], &t->encoded,
                          s->error);
}

static bool speak(trial *t, int text) {
    vf_session *s = &t->session;
    vf_request request = {.speaker = t->speaker.row,
                          .speed = 1,
                          .variation = -1,
                          .key = vf_random(0, (uint64_t)text)};
    vf_sink sink = {0};
    if (!encode(t, text))
        return false;
    // A voice of another alphabet would speak only the pauses.
    if (t->encoded.lost_letters ||
        !vf_request_text(&t->synthesizer, &request, t->encoded.ids.items, t->encoded.ids.count))
        return true;
    if (!vf_generate(&t->synthesizer, &request, &sink, s->error))
        return false;
    int64_t samples = sink.frames * s->model->features.hop;
    if (!vf_all_finite(t->synthesizer.waveform, samples))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s gives numbers that are not finite. Use an earlier checkpoint, or "
                       "another voice.",
                       vf_checkpoint_path(&s->checkpoint));
    vf_speech_meter_add(t->meter, t->synthesizer.waveform, samples);
    vf_speech_meter_end_clip(t->meter);
    return true;
}

static bool measure(trial *t, const char *voice, vf_speech_traits *traits) {
    vf_session *s = &t->session;
    if (!open_voice(t, voice))
        return false;
    if (!vf_fit_inference(s, (vf_workload){open_workload, close_workload, t}) ||
        !vf_weights_start(s, false))
        return false;
    for (int text = 0; text < TEXTS; text++)
        if (!speak(t, text))
            return false;
    *traits = vf_speech_meter_read(t->meter);
    return true;
}

bool vf_measure_voice(voicefit_job *job, const char *voice, vf_speech_traits *traits) {
    const vf_options *o = &job->options;
    voicefit_job own = {.options = {.memory = o->memory,
                                    .host_memory = o->host_memory,
                                    .threads = o->threads,
                                    .config = o->config,
                                    .no_spill = o->no_spill,
                                    .spill_dir = o->spill_dir,
                                    .device = "cpu"}};
    vf_heap_limit limit = vf_heap_limit_now();
    int64_t *counter = vf_charge_to(NULL);
    trial t = {vf_session_for(&own, VF_USE_DEVICE)};
    bool ok = measure(&t, voice, traits);

    close_workload(&t);
    vf_encoded_text_free(&t.encoded);
    vf_front_end_close(t.front_end);
    vf_speaker_close(&t.speaker);
    vf_session_close(&t.session);
    vf_heap_trim();
    vf_charge_to(counter);
    vf_heap_set_limit(limit);
    return ok || vf_propagate(&job->error, &own.error);
}
