// `speak`: text of any length to a WAV file, a sentence at a time.
#include "api/commands.h"
#include "infer/sentences.h"
#include "infer/speaker.h"
#include "infer/synthesizer.h"
#include "infer/text_input.h"
#include "infer/vocoder.h"
#include "session/fit.h"
#include "session/outputs.h"
#include "session/resolve_config.h"
#include "session/text.h"
#include "session/weights.h"

// What one generation is planned for. A sentence that needs more is spoken in parts.
enum { MAX_SECONDS = 30, MAX_SYMBOLS = 1024, MIN_PART_BYTES = 8 };
// A decoder that has taken longer than this for each symbol has lost its place in the text.
#define SLOWEST_SYMBOL_SECONDS 0.2
#define PAUSE_SECONDS 0.25
enum { MAX_WARNINGS = 20 };

typedef struct {
    vf_session session;
    vf_vocoder vocoder;
    vf_speaker speaker;
    vf_front_end *front_end;
    vf_synthesizer synthesizer;

    vf_text_input input;
    vf_sentences sentences;
    vf_encoded_text encoded; // of the sentence in hand
    vf_sink sink;            // and what was generated of it
    vf_wav wav;
    int64_t spoken, samples;
    int warnings;
} speech;

static void warn_of_ignored_flags(const vf_session *s) {
    const vf_text_model *text = s->type->text;
    if (text->ignores_speed && s->options->speed > 0 && s->options->speed != 1)
        vf_logf(s->log, "warning: ignoring --speed, since %s keeps its speaker's pace.",
                s->type->name);
    if (text->ignores_variation && vf_was_given(s->options, "variation"))
        vf_logf(s->log, "warning: ignoring --variation, since %s speaks a text in only one way.",
                s->type->name);
}

static bool open_voice(speech *sp, const char *voice, const char *out) {
    vf_session *s = &sp->session;
    s->speech_limit = (vf_speech_limit){MAX_SECONDS, MAX_SYMBOLS};
    if (!vf_resolve_config(s, NULL, voice) || !vf_require_text(s) || !vf_may_write_audio(s, out))
        return false;
    if (!vf_session_open_model(s, VF_GENERATE) || !vf_weights_match(s, false))
        return false;
    warn_of_ignored_flags(s);
    sp->sentences.splitter = s->model->split_text ? s->model : NULL;
    sp->sentences.front_end = sp->front_end = vf_open_front_end(s, false);
    if (!sp->front_end || !vf_vocoder_open(&sp->vocoder, s, out) ||
        !vf_open_weights_files(s, &s->runner, s->weights_files, s->error) ||
        !vf_speaker_choose(&sp->speaker, s))
        return false;
    vf_check_not_overwriting(out, sp->speaker.stored, s->error);
    for (int i = 0; i < sp->speaker.paths.count; i++)
        vf_check_not_overwriting(out, sp->speaker.paths.items[i], s->error);
    sp->synthesizer = (vf_synthesizer){s->model, &s->runner, sp->vocoder.model};
    return s->error->status == VF_OK;
}

static bool open_synthesizer(void *context) {
    speech *sp = context;
    vf_charge(vf_front_end_heap_bound(sp->front_end) + vf_front_end_library_bound(sp->front_end) +
              sp->speaker.decoder_bytes);
    return vf_synthesizer_open(&sp->synthesizer, sp->session.error);
}

static void close_synthesizer(void *context) {
    vf_synthesizer_close(&((speech *)context)->synthesizer);
}

static bool load_weights(speech *sp) {
    vf_session *s = &sp->session;
    const vf_vocoder *v = &sp->vocoder;
    return vf_take_arena(s) &&
           vf_weights_load(s, &s->checkpoint, (vf_param_range){0, v->params.first}, false) &&
           vf_weights_load(s, &v->session.checkpoint, v->params, false);
}

static bool count_samples(speech *sp, int64_t samples) {
    sp->samples += samples;
    return sp->wav.stream.sink.write || sp->samples < INT32_MAX - VF_KIB ||
           VF_FAIL(sp->session.error, VF_BAD_INPUT,
                   "the speech is longer than a WAV file can hold. Give the text in parts.");
}

static bool pause_briefly(speech *sp) {
    static const float silence[256];
    int64_t blocks = (int64_t)(PAUSE_SECONDS * sp->session.model->speech_rate) / VF_COUNT(silence);
    bool ok = count_samples(sp, blocks * VF_COUNT(silence));
    while (ok && blocks--)
        ok = vf_wav_append(&sp->wav, silence, VF_COUNT(silence), sp->session.error);
    return ok;
}

static bool write_audio(void *context, vf_excerpt audio, int64_t first, int64_t count,
                        vf_error *error) {
    speech *sp = context;
    const vf_session *maker = sp->vocoder.model ? &sp->vocoder.session : &sp->session;
    int64_t hop = sp->session.model->speech_hop;
    bool needs_pauses = !sp->session.type->text->makes_own_pauses && !sp->session.model->streams;
    if (!first && sp->spoken++ && needs_pauses && !pause_briefly(sp))
        return false;
    return count_samples(sp, count * hop) &&
           vf_append_audio(&sp->wav, hop, audio, first, count,
                           vf_checkpoint_path(&maker->checkpoint), error);
}

static void warn(speech *sp, bool is_cut_off) {
    const vf_session *s = &sp->session;
    const vf_encoded_text *encoded = &sp->encoded;
    bool is_misread = !vf_is_read_as_written(s, encoded);
    if (!(is_cut_off || is_misread) || sp->warnings++ >= MAX_WARNINGS)
        return;
    if (is_cut_off && sp->sink.never_stopped)
        vf_logf(
            s->log,
            "warning: the decoder never stopped on \"%s\", and is cut off after %.1f s. The voice "
            "needs more training%s.",
            vf_buffer_text(&encoded->shown), vf_speech_seconds(s->model, sp->sink.frames),
            s->model->has_attention
                ? "; the metrics' \"alignment\" shows whether its attention has formed"
                : "");
    else if (is_cut_off)
        vf_logf(
            s->log,
            "warning: \"%s\" would last over %.0f s, and is cut off there. The voice may need more "
            "training, or a higher --speed.",
            vf_buffer_text(&encoded->shown),
            vf_speech_seconds(s->model, s->model->max_speech.frames));
    if (is_misread)
        vf_warn_of_lost_text(s, encoded);
}

static vf_request request_for(const speech *sp) {
    const vf_options *o = sp->session.options;
    return (vf_request){
        .speaker = sp->speaker.row,
        .speaker_embedding = sp->speaker.embedding,
        .speed = o->speed > 0 ? o->speed : 1,
        .variation = vf_was_given(o, "variation") ? o->variation : -1,
        .key = vf_random(vf_random_key(sp->session.model->seed, "speech"), (uint64_t)sp->spoken)};
}

// Generates as much of the next sentence as one generation holds. Returns how many bytes of the
// text that is; 0 on failure.
static int generate_sentence(speech *sp) {
    vf_session *s = &sp->session;
    vf_request request = request_for(sp);
    for (int max_bytes = VF_MAX_SENTENCE_BYTES;;) {
        int bytes = vf_encode_sentence(&sp->sentences, max_bytes, &sp->encoded, s->error);
        if (!bytes || !vf_may_speak(s, &sp->encoded, s->error))
            return 0;
        int count = vf_request_text(&sp->synthesizer, &request, sp->encoded.ids.items,
                                    sp->encoded.ids.count);
        bool is_whole = count == sp->encoded.ids.count, is_last_try = bytes <= MIN_PART_BYTES;
        sp->sink = (vf_sink){write_audio, sp};
        if (count && (is_whole || is_last_try) &&
            !vf_generate(&sp->synthesizer, &request, &sp->sink, s->error))
            return 0;

        bool fits = is_whole && !sp->sink.is_cut_off;
        bool is_lost = sp->sink.never_stopped && vf_speech_seconds(s->model, sp->sink.frames) >
                                                     SLOWEST_SYMBOL_SECONDS * count;
        bool is_out = s->model->streams && sp->sink.frames;
        if (fits || is_lost || is_last_try || is_out) {
            warn(sp, !fits);
            return bytes;
        }
        max_bytes = bytes * 2 / 3;
    }
}

static bool make_audio(speech *sp) {
    vf_session *s = &sp->session;
    if (vf_is_finite_speech(&sp->synthesizer, &sp->sink))
        return vf_write_speech(&sp->synthesizer, &sp->sink, s->error);
    return VF_FAIL(s->error, VF_BAD_INPUT,
                   "%s gives numbers that are not finite. Lower --variation, or use an earlier "
                   "checkpoint.",
                   vf_checkpoint_path(&s->checkpoint));
}

static void say_written(const speech *sp, const char *out) {
    const vf_session *s = &sp->session;
    int rate = s->model->speech_rate;
    const char *remark = s->model->makes_waveform ? NULL : s->type->text->speech_remark;
    if (!remark && sp->synthesizer.griffin_lim)
        remark = "by Griffin-Lim; a --vocoder sounds better";
    if (sp->warnings > MAX_WARNINGS)
        vf_logf(s->log, "%d more sentences lost symbols, were misread or were cut off.",
                sp->warnings - MAX_WARNINGS);
    vf_logf(s->log, "wrote %s: %.1f s at %d Hz%s%s.", vf_audio_output_name(out),
            (double)sp->samples / rate, rate, remark ? ", " : "", remark ? remark : "");
}

static void speak(speech *sp, const char *voice, const char *out) {
    vf_session *s = &sp->session;
    if (!open_voice(sp, voice, out))
        return;
    if (!vf_fit_synthesizer(s, &sp->synthesizer,
                            (vf_workload){open_synthesizer, close_synthesizer, sp}))
        return;
    if (!load_weights(sp) || !vf_speaker_embed(&sp->speaker, s))
        return;
    if (!vf_audio_output_create(&sp->wav, s, out, 0))
        return;

    while (vf_has_sentence(&sp->sentences, s->error)) {
        int bytes = generate_sentence(sp);
        if (!bytes || !make_audio(sp))
            return;
        vf_skip_sentence(&sp->sentences, bytes);
        if (!vf_session_may_go_on(s, (voicefit_progress){VOICEFIT_SENTENCE, sp->spoken}))
            return;
    }

    if (!sp->spoken)
        vf_fail_as_unspeakable(s->error);
    if (s->error->status == VF_OK && vf_wav_commit(&sp->wav, s->error))
        say_written(sp, out);
}

void vf_speak(voicefit_job *job, const char *voice, voicefit_text_source *read, void *context,
              const char *out) {
    speech sp = {vf_session_for(job, VF_USE_DEVICE), .sentences = {vf_text_input_read, &sp.input}};
    sp.input = (vf_text_input){read, context, sp.session.error,
                               .transcoder.encoding = vf_encoding_of(&sp.session.options->hints)};
    speak(&sp, voice, out);
    vf_transcoder_close(&sp.input.transcoder);
    vf_wav_close(&sp.wav);
    vf_encoded_text_free(&sp.encoded);
    vf_synthesizer_close(&sp.synthesizer);
    vf_front_end_close(sp.front_end);
    vf_speaker_close(&sp.speaker);
    vf_session_close(&sp.session);
    vf_vocoder_close(&sp.vocoder);
}
