// `speak`: text of any length to a WAV file, a sentence at a time.
#include "api/commands.h"
#include "infer/utterance.h"
#include "session/outputs.h"

typedef struct {
    vf_wav wav;
    int64_t samples;
    vf_error *error;
} output;

static bool write_samples(void *context, const float *samples, int64_t count) {
    output *o = context;
    o->samples += count;
    if (!o->wav.stream.sink.write && o->samples >= INT32_MAX - VF_KIB)
        return VF_FAIL(o->error, VF_BAD_INPUT,
                       "the speech is longer than a WAV file can hold. Give the text in parts.");
    return vf_wav_append(&o->wav, samples, count, o->error);
}

static void say_written(const vf_voice *voice, int64_t samples, const char *out) {
    const vf_session *s = &voice->session;
    int rate = s->model->speech_rate;
    const char *remark = s->model->makes_waveform ? NULL : s->type->text->speech_remark;
    if (!remark && voice->synthesizer.griffin_lim)
        remark = "by Griffin-Lim; a --vocoder sounds better";
    vf_logf(s->log, "wrote %s: %.1f s at %d Hz%s%s.", vf_audio_output_name(out),
            (double)samples / rate, rate, remark ? ", " : "", remark ? remark : "");
}

static void write_speech(vf_voice *voice, vf_utterance *utterance, const char *out) {
    output o = {.error = voice->session.error};
    if (vf_audio_output_create(&o.wav, &voice->session, out, 0) &&
        vf_speak_utterance(voice, utterance, write_samples, &o) && vf_wav_commit(&o.wav, o.error))
        say_written(voice, o.samples, out);
    vf_wav_close(&o.wav);
}

void vf_speak(voicefit_job *job, const char *name, voicefit_text_source *read, void *context,
              const char *out) {
    vf_voice voice;
    vf_utterance utterance;
    vf_utterance_open(&utterance, read, context, vf_encoding_of(&job->options.hints));
    if (vf_voice_open(&voice, job, name, out))
        write_speech(&voice, &utterance, out);
    vf_utterance_close(&utterance);
    vf_voice_close(&voice);
}
