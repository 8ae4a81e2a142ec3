// The loaded voice. Its session points into a job of its own, which for the length of each call
// takes on the callbacks of the caller's job, and afterwards hands over its error.
#include "api/commands.h"
#include "infer/utterance.h"

#include <stdatomic.h>

struct voicefit_voice {
    vf_voice voice;
    voicefit_job job;
    vf_options options;     // as it was opened
    json_t *speaker;        // the option that chose the present one; null for the default
    int64_t resident_bytes; // that opening it took
    atomic_bool is_in_use;
};

struct voicefit_utterance {
    vf_utterance utterance;
    const char *unread;
    char text[];
};

static json_t *speaker_option(const vf_options *options) {
    return json_object_get(options->flags, "speaker");
}

static bool begin_call(voicefit_voice *v, const voicefit_job *job) {
    v->job = *job;
    v->voice.session.device.log = job->log;
    return vf_options_copy(&v->job.options, &v->options, &v->job.error);
}

static void end_call(voicefit_voice *v, voicefit_job *job) {
    job->error = v->job.error;
    vf_options_free(&v->job.options);
    v->job = (voicefit_job){0};
    v->voice.session.device.log = v->job.log;
}

voicefit_voice *vf_load_voice(voicefit_job *job, const char *name) {
    voicefit_voice *v = vf_alloc(1, sizeof *v, &job->error);
    if (v && vf_options_copy(&v->options, &job->options, &job->error)) {
        if (begin_call(v, job))
            vf_voice_open(&v->voice, &v->job, name, NULL);
        end_call(v, job);
        v->speaker = json_incref(speaker_option(&v->options));
        v->resident_bytes = vf_resident_bytes();
    }
    if (job->error.status == VF_OK)
        return v;
    voicefit_voice_close(v);
    return NULL;
}

void voicefit_voice_close(voicefit_voice *v) {
    if (!v)
        return;
    vf_device_enter(&v->voice.session.device, 1, &(vf_error){0});
    vf_voice_close(&v->voice);
    vf_options_free(&v->options);
    json_decref(v->speaker);
    vf_free(v);
    vf_heap_trim();
}

int voicefit_voice_rate(const voicefit_voice *v) {
    return v ? v->voice.session.model->speech_rate : 0;
}

// Those that need no other plan.
static bool take_options(voicefit_voice *v, const vf_options *given) {
    static const char *const names[] = {"speaker", "speed", "variation", "seed"};
    v->job.options.allowed |= given->allowed;
    for (int i = 0; i < VF_COUNT(names); i++) {
        const char *value = json_string_value(json_object_get(given->flags, names[i]));
        if (value && !vf_options_set(&v->job.options, names[i], value, &v->job.error))
            return false;
    }
    return true;
}

static bool take_speaker(voicefit_voice *v) {
    json_t *wanted = speaker_option(&v->job.options);
    if (wanted == v->speaker || json_equal(wanted, v->speaker))
        return true;
    if (!vf_voice_change_speaker(&v->voice))
        return false;
    json_decref(v->speaker);
    v->speaker = json_incref(wanted);
    return true;
}

typedef bool speaking(vf_voice *, vf_utterance *, voicefit_audio_callback *, void *context);

static void use(voicefit_job *job, voicefit_voice *v, speaking *speak, vf_utterance *utterance,
                voicefit_audio_callback *write, void *context) {
    if (atomic_exchange(&v->is_in_use, true)) {
        vf_error_set(&job->error, VF_BAD_INPUT,
                     "the voice is speaking already. Wait until it is done, or open a second one.");
        return;
    }
    vf_session *s = &v->voice.session;
    s->runner.arena.profile = job->profile;
    vf_process_memory baseline = vf_process_memory_now(); // so that progress counts the voice
    baseline.resident -= v->resident_bytes;
    vf_set_memory_baseline(baseline);

    if (begin_call(v, job) && take_options(v, &job->options) &&
        vf_device_enter(&s->device, s->threads, s->error) && take_speaker(v))
        speak(&v->voice, utterance, write, context);
    end_call(v, job);
    atomic_store(&v->is_in_use, false);
}

void vf_stream_with(voicefit_job *job, voicefit_voice *v, const char *text,
                    voicefit_audio_callback *write, void *context) {
    vf_utterance utterance;
    vf_utterance_open(&utterance, vf_read_string, &text, NULL);
    use(job, v, vf_speak_utterance, &utterance, write, context);
    vf_utterance_close(&utterance);
}

typedef struct {
    VF_LIST(float) samples;
    vf_error *error;
} recording;

static bool keep_samples(void *context, const float *samples, int64_t count) {
    recording *r = context;
    if (!VF_RESERVE(r->samples, r->samples.count + count, r->error))
        return false;
    memcpy(r->samples.items + r->samples.count, samples, (size_t)count * sizeof *samples);
    r->samples.count += (int)count;
    return true;
}

voicefit_audio *vf_record_with(voicefit_job *job, voicefit_voice *v, const char *text) {
    recording r = {.error = &v->job.error};
    vf_stream_with(job, v, text, keep_samples, &r);
    voicefit_audio *audio =
        job->error.status == VF_OK ? vf_alloc(1, sizeof *audio, &job->error) : NULL;
    if (audio)
        *audio = (voicefit_audio){r.samples.items, r.samples.count, voicefit_voice_rate(v)};
    else
        vf_free(r.samples.items);
    return audio;
}

void voicefit_audio_free(voicefit_audio *audio) {
    if (audio)
        VF_FREE_ALL(audio->samples, audio);
}

voicefit_utterance *voicefit_utterance_new(const char *text) {
    size_t bytes = text ? strlen(text) + 1 : 0;
    voicefit_utterance *u = text ? vf_alloc(1, sizeof *u + bytes, &(vf_error){0}) : NULL;
    if (u) {
        u->unread = memcpy(u->text, text, bytes);
        vf_utterance_open(&u->utterance, vf_read_string, &u->unread, NULL);
    }
    return u;
}

void voicefit_utterance_free(voicefit_utterance *u) {
    if (u)
        vf_utterance_close(&u->utterance);
    vf_free(u);
}

bool voicefit_utterance_is_over(const voicefit_utterance *u) {
    return !u || u->utterance.is_over;
}

void vf_continue_with(voicefit_job *job, voicefit_voice *v, voicefit_utterance *u,
                      voicefit_audio_callback *write, void *context) {
    if (!u->utterance.is_over)
        use(job, v, vf_speak_sentence, &u->utterance, write, context);
    u->utterance.is_over |= job->error.status != VF_OK;
}
