// `speak`: text of any length to a WAV file, a sentence at a time.
#include "text/sentence.h"
#include "train/outputs.h"
#include "train/session/session_text.h"
#include "train/session/weights.h"
#include "train/speech/codec_file.h"
#include "train/speech/listener.h"
#include "train/speech/reciter.h"
#include "train/speech/sounder.h"

#include <stdio.h>
#include <string.h>

// What one pass is planned for. A sentence that needs more is spoken in parts.
enum { PASS_BYTES = 400, PASS_SYMBOLS = 1024, SMALLEST_PASS_BYTES = 8 };
#define PASS_SECONDS 30

// A decoder that has taken longer than this for each symbol has lost its place in the text.
#define SLOWEST_SYMBOL_SECONDS 0.2

#define PAUSE_SECONDS 0.25
#define WHITE_SPACE " \t\r\n"
enum { MOST_WARNINGS = 20 };

typedef struct {
    vf_session session;
    vf_front_end *front_end;
    vf_spelling spelling;
    vf_reciter reciter;
    vf_sounder sounder;
    int speaker;
    vf_voice codec_file; // these two are for a model with a codec
    vf_listener listener;

    voicefit_text_source *read;
    void *context;
    char text[PASS_BYTES + VF_SENTENCE_LOOKAHEAD + 1]; // read, and not yet spoken
    int64_t passes, samples;
    bool is_in_group; // that the last pass had to cut
    int warnings;
    vf_wav wav;
} speech;

static bool fail_with_speakers(const vf_session *s, const char *name) {
    const json_t *names = vf_speaker_names(s);
    char *list = vf_json_text(names, 0, s->error);
    if (!s->model->speakers)
        vf_error_set(s->error, VF_BAD_INPUT, "%s has only one speaker. Leave --speaker out.",
                     vf_voice_path(&s->voice));
    else if (!json_array_size(names))
        vf_error_set(s->error, VF_BAD_INPUT,
                     "%s has no speaker \"%s\". Give a number from 0 to %d.",
                     vf_voice_path(&s->voice), name, s->model->speakers - 1);
    else if (list)
        vf_error_set(s->error, VF_BAD_INPUT, "%s has no speaker \"%s\". Give one of %.1000s.",
                     vf_voice_path(&s->voice), name, list);
    vf_free(list);
    return false;
}

static bool choose_speaker(speech *sp) {
    const vf_session *s = &sp->session;
    const char *name = s->job->options.speaker;
    if (name)
        return (s->model->speakers && (sp->speaker = vf_speaker_number(s, name)) >= 0) ||
               fail_with_speakers(s, name);
    const json_t *names = vf_speaker_names(s);
    sp->speaker = (int)vf_max(vf_speaker_number(s, ""), 0); // that of a dataset without names
    while (s->model->speakers && sp->speaker + 1 < (int)json_array_size(names) &&
           json_is_null(json_array_get(names, (size_t)sp->speaker)))
        sp->speaker++;
    name = vf_speaker_name(s, sp->speaker);
    if (s->model->speakers)
        vf_say(s->log, "speaking as \"%s\"; --speaker chooses another.", name ? name : "0");
    return true;
}

static bool prepare_codec(speech *sp) {
    vf_session *s = &sp->session;
    bool ok =
        vf_codec_file_open(&sp->codec_file, s, &s->store, s->model->codec.decoder, s->error) &&
        vf_listener_open(&sp->listener, s);
    sp->reciter.heard_speaker = sp->listener.mean;
    return ok;
}

static void warn_of_delivery(const vf_session *s) {
    const vf_options *o = &s->job->options;
    bool has_speed = o->speed > 0 && o->speed != 1;
    if (s->kind->text->has_one_delivery && (has_speed || o->has_variation))
        vf_say(s->log,
               "warning: ignoring --speed and --variation, since %s speaks a text in only one way.",
               s->kind->name);
    if (s->kind->text->has_one_pace && has_speed)
        vf_say(s->log, "warning: ignoring --speed, since %s keeps its speaker's pace.",
               s->kind->name);
}

static bool prepare(speech *sp, const char *voice, const char *out) {
    vf_session *s = &sp->session;
    if (!vf_session_configure(s, NULL, voice) || !vf_require_text(s) ||
        !vf_may_write_audio(s, out) || !vf_session_open_model(s, VF_FOR_SYNTHESIS) ||
        !vf_weights_match(s, false) || !(vf_codec_of(s->kind) || choose_speaker(sp)) ||
        !(sp->front_end = vf_open_front_end(s, false)))
        return false;
    vf_extent pass = {vf_mel_frames_in(&s->model->features, PASS_SECONDS), PASS_SYMBOLS};
    pass = vf_reciter_bound(s->model, pass);
    warn_of_delivery(s);
    return vf_sounder_open(&sp->sounder, s, out, pass.frames) &&
           vf_reciter_open(&sp->reciter, s->model, &s->arena, pass, s->error) &&
           (!vf_codec_of(s->kind) || prepare_codec(sp)) &&
           vf_transfer_open(&s->transfer, &s->store, NULL, s->error);
}

static bool spares_recordings(const speech *sp, const char *out) {
    for (int i = 0; i < sp->listener.paths.count; i++)
        if (!vf_spares_input(out, sp->listener.paths.items[i], sp->session.error))
            return false;
    return true;
}

static bool start(speech *sp) {
    vf_session *s = &sp->session;
    vf_pieces *pieces = &sp->sounder.pieces;
    vf_tally tally = {0};
    vf_tally_reciter(&tally, &sp->reciter);
    vf_tally_sounder(&tally, &sp->sounder);
    vf_tally_listener(&tally, &sp->listener);
    s->needs.runtime_bytes = vf_session_runtime_bytes(s) + s->model->host_bytes + tally.host_bytes +
                             tally.shaping_bytes + vf_front_end_host_bytes(sp->front_end) +
                             vf_front_end_library_bytes(sp->front_end);
    vf_session_settle_budget(s, s->job->options.memory, &(vf_plan){.bytes = tally.space_bytes});
    int64_t room = vf_plan_room(&s->arena, s->needs, s->budget.bytes);
    return vf_budget_fits(s->budget, s->error) &&
           (!pieces->model || vf_pieces_widen(pieces, room, s->error)) &&
           vf_weights_take_arena(s, vf_max(tally.space_bytes, pieces->plan.bytes)) &&
           vf_weights_load(s, &s->voice, (vf_slot_range){0, sp->sounder.slots.first}, false) &&
           vf_weights_load(s, &sp->sounder.vocoder.voice, sp->sounder.slots, false) &&
           vf_codec_file_load(&sp->codec_file, &s->transfer, &s->arena, s->model->codec.decoder,
                              s->error) &&
           (!vf_codec_of(s->kind) || vf_listen(&sp->listener));
}

static bool make_room(speech *sp, int64_t samples) {
    sp->samples += samples;
    return sp->wav.stream.sink.write || sp->samples < INT32_MAX - VF_KIB ||
           VF_FAIL(sp->session.error, VF_BAD_INPUT,
                   "the speech is longer than a WAV file can hold. Give the text in parts.");
}

static bool pause_briefly(speech *sp) {
    static const float silence[256];
    int64_t blocks =
        (int64_t)(PAUSE_SECONDS * sp->session.model->features.rate) / VF_COUNT(silence);
    bool ok = make_room(sp, blocks * VF_COUNT(silence));
    while (ok && blocks--)
        ok = vf_wav_append(&sp->wav, silence, VF_COUNT(silence), sp->session.error);
    return ok;
}

static void warn(speech *sp, bool is_cut_off) {
    const vf_log *log = sp->session.log;
    const vf_spelling *spelling = &sp->spelling;
    if (is_cut_off && sp->reciter.never_stopped)
        vf_say(log,
               "warning: the decoder never stopped on \"%s\", and is cut off after %.1f s. The "
               "voice needs more training%s.",
               vf_buffer_text(&spelling->shown),
               vf_mel_seconds(&sp->session.model->features, sp->reciter.frames),
               vf_codec_of(sp->session.kind)
                   ? ""
                   : "; the metrics' \"alignment\" shows whether its attention has formed");
    else if (is_cut_off)
        vf_say(
            log,
            "warning: \"%s\" would last over %d s, and is cut off there. The voice may need more "
            "training, or a higher --speed.",
            vf_buffer_text(&spelling->shown), PASS_SECONDS);
    if (!spelling->lost_letters && !spelling->lost_marks && !spelling->mistake &&
        !spelling->is_romanised)
        return;
    if (sp->warnings++ < MOST_WARNINGS)
        vf_warn_of_spelling(spelling, log);
}

static bool sound(speech *sp) {
    vf_session *s = &sp->session;
    vf_reciter *r = &sp->reciter;
    if (!vf_reciter_say(r, sp->speaker, s->error))
        return false;
    if (!vf_all_finite(r->spectrogram, r->frames * vf_spoken_channels(s->model)))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "%s gives numbers that are not finite. Lower --variation, or use an earlier "
                       "checkpoint.",
                       vf_voice_path(&s->voice));
    return (!sp->passes++ || pause_briefly(sp)) &&
           make_room(sp, r->frames * s->model->features.hop) &&
           vf_sound(&sp->sounder, s->model, r->spectrogram, r->frames, &sp->wav, s->error);
}

// Whether so many bytes of the text end within a group of phonemes. A stray brace lasts only to the
// end of its sentence.
static bool end_in_group(const speech *sp, int bytes) {
    bool is_open = sp->is_in_group;
    for (int i = 0; i < bytes; i++)
        is_open = sp->text[i] == '{' || (is_open && !strchr("}.!?", sp->text[i]));
    return is_open && sp->text[bytes];
}

static bool spell(speech *sp, int bytes) {
    int first = (int)vf_min((int64_t)strspn(sp->text, WHITE_SPACE), bytes), end = bytes;
    while (end > first && strchr(WHITE_SPACE, sp->text[end - 1]))
        end--;
    char piece[PASS_BYTES + sizeof "{}"];
    snprintf(piece, sizeof piece, "%s%.*s%s", sp->is_in_group ? "{" : "", end - first,
             sp->text + first, end_in_group(sp, bytes) ? "}" : "");
    return vf_spell(sp->front_end, piece, &sp->spelling, sp->session.error);
}

// Speaks as much of the first sentence as a pass holds. Returns how many bytes; 0 on failure.
static int speak_some(speech *sp) {
    vf_session *s = &sp->session;
    const vf_options *o = &s->job->options;
    vf_delivery delivery = {
        o->speed > 0 ? o->speed : 1, o->has_variation ? o->variation : -1,
        vf_random(vf_random_key(s->model->seed, "speech"), (uint64_t)sp->passes)};
    for (int most_bytes = PASS_BYTES;;) {
        int bytes = vf_sentence_bytes(sp->text, most_bytes);
        if (!spell(sp, bytes))
            return 0;
        if (!vf_may_speak(s, &sp->spelling, s->error))
            return 0;
        const int *ids = sp->spelling.ids.items;
        int count = vf_reciter_room(&sp->reciter, ids, sp->spelling.ids.count);
        vf_reciter *r = &sp->reciter;
        if (count && !vf_reciter_read(r, ids, count, sp->speaker, delivery, s->error))
            return 0;
        bool is_whole = count == sp->spelling.ids.count;
        bool fits = is_whole && !(count && r->is_cut_off);
        bool is_lost = r->never_stopped && vf_mel_seconds(&s->model->features, r->frames) >
                                               SLOWEST_SYMBOL_SECONDS * count;
        if (fits || (is_whole && is_lost) || bytes <= SMALLEST_PASS_BYTES) {
            warn(sp, !fits);
            return !count || sound(sp) ? bytes : 0;
        }
        most_bytes = bytes * 2 / 3;
    }
}

// A zero byte would end the text early, so it counts as a space.
static bool refill(speech *sp) {
    int64_t held = (int64_t)strlen(sp->text);
    for (int64_t got = 1; sp->read && got > 0 && held < VF_COUNT(sp->text) - 1; held += got) {
        got = sp->read(sp->context, sp->text + held, VF_COUNT(sp->text) - 1 - held);
        if (got < 0)
            return VF_FAIL(sp->session.error, VF_FAILED,
                           "cannot read the text. Check where it is redirected from.");
        for (int64_t i = held; i < held + got; i++)
            sp->text[i] = sp->text[i] ? sp->text[i] : ' ';
        sp->read = got ? sp->read : NULL;
    }
    sp->text[held] = 0;
    return true;
}

static bool speak_all(speech *sp, const char *out) {
    vf_session *s = &sp->session;
    int rate = s->model->features.rate;
    bool ok = vf_audio_output_create(&sp->wav, s, out, 0);
    while (ok && refill(sp) && *sp->text) {
        int bytes = speak_some(sp);
        sp->is_in_group = end_in_group(sp, bytes);
        memmove(sp->text, sp->text + bytes, sizeof sp->text - (size_t)bytes);
        ok = bytes && vf_session_may_go_on(s, (voicefit_progress){VOICEFIT_SENTENCE, sp->passes});
    }
    if (s->error->status != VF_OK || !(sp->passes || vf_fail_as_unspeakable(s->error)) ||
        !vf_wav_commit(&sp->wav, s->error))
        return false;
    if (sp->warnings > MOST_WARNINGS)
        vf_say(s->log, "%d more sentences lost symbols or were misread.",
               sp->warnings - MOST_WARNINGS);
    vf_say(s->log, "wrote %s: %.1f s at %d Hz%s.", vf_audio_output_name(out),
           (double)sp->samples / rate, rate,
           vf_codec_of(s->kind)
               ? ", a preview; full quality comes from loading the export in Tortoise"
           : sp->sounder.inverter.griffin_lim ? ", by Griffin-Lim; a --vocoder sounds better"
                                              : "");
    return true;
}

void vf_speak(voicefit_job *job, const char *voice, voicefit_text_source *read, void *context,
              const char *out) {
    speech sp = {vf_session_for(job, VF_USE_DEVICE), .read = read, .context = context};
    if (prepare(&sp, voice, out) && spares_recordings(&sp, out) && start(&sp))
        speak_all(&sp, out);
    vf_wav_close(&sp.wav);
    vf_reciter_close(&sp.reciter);
    vf_listener_close(&sp.listener);
    vf_voice_close(&sp.codec_file);
    vf_sounder_close(&sp.sounder);
    vf_spelling_free(&sp.spelling);
    vf_front_end_close(sp.front_end);
    vf_session_close(&sp.session);
}
