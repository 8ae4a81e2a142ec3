#include "infer/utterance.h"

#include "os/system.h"
#include "session/text.h"

enum { MIN_PART_BYTES = 8, MAX_WARNINGS = 20 };
// A decoder that has taken longer than this for each symbol has lost its place in the text.
#define SLOWEST_SYMBOL_SECONDS 0.2
#define PAUSE_SECONDS 0.25

// One sentence, while it is spoken.
typedef struct {
    vf_voice *voice;
    const vf_session *session; // the voice's
    vf_utterance *utterance;
    voicefit_audio_callback *write;
    void *context;
    vf_sink sink; // what was generated
    voicefit_event stage;
    double stage_began;
} speech;

void vf_utterance_open(vf_utterance *u, voicefit_text_source *read, void *context,
                       const char *encoding) {
    *u = (vf_utterance){.input = {read, context, .transcoder.encoding = encoding},
                        .sentences = {vf_text_input_read, &u->input}};
}

void vf_utterance_close(vf_utterance *u) {
    vf_transcoder_close(&u->input.transcoder);
    vf_encoded_text_free(&u->encoded);
}

static void warn_of_ignored_flags(const vf_session *s) {
    const vf_text_model *text = s->type->text;
    if (text->ignores_speed && s->options->speed > 0 && s->options->speed != 1)
        vf_logf(s->log, "warning: ignoring --speed, since %s keeps its speaker's pace.",
                s->type->name);
    if (text->ignores_variation && vf_was_given(s->options, "variation"))
        vf_logf(s->log, "warning: ignoring --variation, since %s speaks a text in only one way.",
                s->type->name);
}

static bool pass_on(const speech *sp, const float *samples, int64_t count) {
    return sp->write(sp->context, samples, count) ||
           VF_FAIL(sp->session->error, VF_FAILED, "stopped on request.");
}

static bool pause_briefly(const speech *sp) {
    enum { GRAIN = 256 };
    static const float silence[32 * GRAIN];
    int64_t left = (int64_t)(PAUSE_SECONDS * sp->session->model->speech_rate) / GRAIN * GRAIN;
    for (; left > 0; left -= VF_COUNT(silence))
        if (!pass_on(sp, silence, vf_min(left, VF_COUNT(silence))))
            return false;
    return true;
}

static bool write_audio(void *context, vf_excerpt audio, int64_t first, int64_t count,
                        vf_error *error) {
    const speech *sp = context;
    const vf_session *s = sp->session;
    const vf_session *maker = sp->voice->vocoder.model ? &sp->voice->vocoder.session : s;
    int64_t hop = s->model->speech_hop;
    bool needs_pauses = !s->type->text->makes_own_pauses && !s->model->streams;
    if (!first && sp->utterance->spoken++ && needs_pauses && !pause_briefly(sp))
        return false;
    const float *samples =
        vf_finite_samples(hop, audio, first, count, vf_checkpoint_path(&maker->checkpoint), error);
    return samples && pass_on(sp, samples, count * hop);
}

static void warn(speech *sp, bool is_cut_off) {
    const vf_session *s = sp->session;
    const vf_encoded_text *encoded = &sp->utterance->encoded;
    bool is_misread = !vf_is_read_as_written(s, encoded);
    if (!(is_cut_off || is_misread) || sp->utterance->warnings++ >= MAX_WARNINGS)
        return;
    if (is_cut_off && sp->sink.never_stopped)
        vf_logf(
            s->log,
            "warning: the decoder never stopped on \"%s\", and is cut off after %.1f s. The voice "
            "needs more training%s.",
            vf_buffer_text(&encoded->shown), vf_speech_seconds(s->model, sp->sink.frames),
            s->model->has_attention
                ? "; the metrics' \"alignment\" shows whether its attention has formed"
            : s->model->split_text ? ", or shorter pieces of text"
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
    const vf_options *o = sp->session->options;
    uint64_t seed = vf_was_given(o, "seed") ? (uint64_t)o->seed : sp->session->model->seed;
    return (vf_request){
        .speaker = sp->voice->speaker.row,
        .speaker_embedding = sp->voice->speaker.embedding,
        .speed = o->speed > 0 ? o->speed : 1,
        .variation = vf_was_given(o, "variation") ? o->variation : -1,
        .key = vf_random(vf_random_key(seed, "speech"), (uint64_t)sp->utterance->spoken),
        .seed = seed};
}

// Generates as much of the next sentence as one generation holds. Returns how many bytes of the
// text that is; 0 on failure.
static int generate_sentence(speech *sp) {
    const vf_session *s = sp->session;
    vf_synthesizer *synthesizer = &sp->voice->synthesizer;
    vf_encoded_text *encoded = &sp->utterance->encoded;
    vf_request request = request_for(sp);
    for (int max_bytes = VF_MAX_SENTENCE_BYTES;;) {
        int bytes = vf_encode_sentence(&sp->utterance->sentences, max_bytes, encoded, s->error);
        if (!bytes || !vf_may_speak(s, encoded, s->error))
            return 0;
        int count = vf_request_text(synthesizer, &request, encoded->ids.items, encoded->ids.count);
        bool is_whole = count == encoded->ids.count, is_last_try = bytes <= MIN_PART_BYTES;
        sp->sink = (vf_sink){write_audio, sp};
        if (count && (is_whole || is_last_try) &&
            !vf_generate(synthesizer, &request, &sp->sink, s->error))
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
    const vf_session *s = sp->session;
    if (vf_is_finite_speech(&sp->voice->synthesizer, &sp->sink))
        return vf_write_speech(&sp->voice->synthesizer, &sp->sink, s->error);
    return VF_FAIL(s->error, VF_BAD_INPUT,
                   "%s gives numbers that are not finite. Lower --variation, or use an earlier "
                   "checkpoint.",
                   vf_checkpoint_path(&s->checkpoint));
}

// A stage is timed from its first report.
static bool report_stage(void *context, voicefit_event stage, int64_t done, int64_t total) {
    speech *sp = context;
    double now = vf_seconds_now();
    sp->stage_began = stage == sp->stage ? sp->stage_began : now;
    sp->stage = stage;
    double each = (now - sp->stage_began) / (double)vf_max(done - 1, 1);
    return vf_session_may_go_on(
        sp->session, (voicefit_progress){stage, done, total, each * (double)(total - done)});
}

static bool speak_next(speech *sp) {
    vf_runner *runner = &sp->voice->session.runner;
    runner->progress = (vf_progress_hook){report_stage, sp};
    int bytes = generate_sentence(sp);
    runner->progress = (vf_progress_hook){0};
    if (!bytes || !make_audio(sp))
        return false;
    vf_skip_sentence(&sp->utterance->sentences, bytes);
    return vf_session_may_go_on(sp->session,
                                (voicefit_progress){VOICEFIT_SENTENCE, sp->utterance->spoken});
}

static void conclude(const vf_utterance *u, const vf_session *s) {
    if (!u->spoken)
        vf_fail_as_unspeakable(s->error);
    else if (u->warnings > MAX_WARNINGS)
        vf_logf(s->log, "%d more sentences lost symbols, were misread or were cut off.",
                u->warnings - MAX_WARNINGS);
}

bool vf_speak_sentence(vf_voice *voice, vf_utterance *u, voicefit_audio_callback *write,
                       void *context) {
    const vf_session *s = &voice->session;
    u->input.error = s->error;
    u->sentences.front_end = voice->front_end;
    u->sentences.splitter = s->model->split_text ? s->model : NULL;
    if (!u->has_begun)
        warn_of_ignored_flags(s);
    u->has_begun = true;

    u->is_over = !vf_has_sentence(&u->sentences, s->error) ||
                 !speak_next(&(speech){voice, s, u, write, context});
    if (u->is_over && s->error->status == VF_OK)
        conclude(u, s);
    return s->error->status == VF_OK;
}

bool vf_speak_utterance(vf_voice *voice, vf_utterance *u, voicefit_audio_callback *write,
                        void *context) {
    while (!u->is_over)
        vf_speak_sentence(voice, u, write, context);
    return voice->session.error->status == VF_OK;
}
