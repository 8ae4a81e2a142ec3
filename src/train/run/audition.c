#include "train/run/audition.h"

#include "base/words.h"
#include "text/choices.h"
#include "train/session/spill.h"
#include "train/speech/codec_file.h"

#include <string.h>

// An untrained model may ask for any length, so a sample is cut off. Clips that leave it time to
// be slow are preferred.
#define MOST_SECONDS 6
#define IDEAL_SECONDS 4
enum { MOST_SYMBOLS = 200 };

static int64_t most_samples(const vf_audition *a) {
    return a->most_frames * a->model->features.hop;
}

static float *take_floats(int64_t count, const vf_session *s) {
    return vf_alloc_reserved(count, sizeof(float), s->error);
}

static bool begin(vf_audition *a, const vf_session *s) {
    *a = (vf_audition){s->model, vf_max(vf_mel_frames_in(&s->model->features, MOST_SECONDS), 1)};
    return (a->recording = take_floats(most_samples(a), s)) != NULL;
}

bool vf_audition_open_vocoder(vf_audition *a, const vf_session *s, vf_validator *validator) {
    if (!begin(a, s))
        return false;
    a->validator = validator;
    a->speech = take_floats(most_samples(a), s);
    a->predicted = take_floats(a->most_frames * validator->judge.settings.bands, s);
    a->recorded = take_floats(a->most_frames * validator->judge.settings.bands, s);
    return s->error->status == VF_OK;
}

static vf_extent longest_speech(const vf_model *model) {
    return vf_reciter_bound(
        model, (vf_extent){vf_mel_frames_in(&model->features, MOST_SECONDS), MOST_SYMBOLS});
}

static vf_extent heard_extent(const vf_model *model) {
    return (vf_extent){vf_mel_frame_count(&model->features, model->codec.voice_samples)};
}

static bool open_codec(vf_audition *a, const vf_session *s) {
    const vf_model *model = s->model;
    a->voice = take_floats(model->codec.voice_channels, s);
    a->recorded = take_floats(heard_extent(model).frames * model->features.bands, s);
    return vf_codec_decoder_open(&a->decoder, s) &&
           vf_routine_open(&a->listener, (vf_sketch){model, vf_codec_of(s->kind)->build_voice, 1},
                           &s->arena, heard_extent(model), s->error);
}

bool vf_audition_open_text(vf_audition *a, const vf_session *s, vf_appraiser *appraiser) {
    vf_reciter *r = &a->reciter;
    bool has_codec = vf_codec_of(s->kind) != NULL;
    if (!begin(a, s) || (has_codec && !open_codec(a, s)) ||
        !vf_reciter_open_apart(r, s->model, &s->arena, has_codec ? &a->decoder.arena : &s->arena,
                               longest_speech(s->model), s->error))
        return false;
    a->example = &appraiser->example;
    r->heard_speaker = a->voice;
    return (has_codec || (r->attention = take_floats(r->most.frames * r->most.symbols, s))) &&
           vf_inverter_open(&a->inverter, s->model, r->most.frames, s->error);
}

void vf_audition_close(vf_audition *a) {
    float *arrays[] = {a->recording, a->recorded, a->speech, a->predicted, a->voice};
    for (int i = 0; i < VF_COUNT(arrays); i++)
        vf_free(arrays[i]);
    vf_reciter_close(&a->reciter);
    vf_inverter_close(&a->inverter);
    vf_routine_close(&a->listener);
    vf_codec_decoder_close(&a->decoder);
    *a = (vf_audition){0};
}

void vf_tally_audition(vf_tally *tally, const vf_audition *a, const vf_session *s) {
    tally->host_bytes += vf_bytes_of(a->recording) + vf_bytes_of(a->recorded) +
                         vf_bytes_of(a->speech) + vf_bytes_of(a->predicted) + vf_bytes_of(a->voice);
    if (!a->reciter.model)
        return;
    vf_tally_reciter(tally, &a->reciter);
    vf_tally_routine(tally, &a->listener);
    tally->host_bytes += vf_inverter_host_bytes(&a->inverter);
    if (a->voice)
        tally->host_bytes +=
            vf_codec_decoder_bytes(&a->decoder, s) + a->reciter.decoder.least.bytes;
}

int64_t vf_codec_audition_bytes(const vf_session *s) {
    enum { SMALLER_PARTS_MIB = 24 };
    const vf_model *model = s->model;
    int64_t symbols = longest_speech(model).symbols;
    int64_t floats = s->kind->text->scratch_floats(model, symbols) +
                     (symbols + model->added_prior_rows) * model->prior_channels;
    vf_codec_decoder decoder;
    int64_t bytes = vf_codec_decoder_open(&decoder, s) ? vf_codec_decoder_bytes(&decoder, s) : 0;
    vf_codec_decoder_close(&decoder);
    return bytes + floats * (int64_t)sizeof(float) + SMALLER_PARTS_MIB * VF_MIB;
}

static void blame_budget(const vf_session *s, vf_error *fault) {
    int64_t spare = VF_SPARE_FOR_CODEC_AUDITION * vf_codec_audition_bytes(s);
    if (s->device.family)
        vf_error_set(fault, VF_NO_FIT,
                     "they need a run that spills nothing, with %s of the host's memory to spare.",
                     vf_size_text(spare).text);
    else
        vf_error_set(fault, VF_NO_FIT, "they need --memory %s.",
                     vf_size_flag(vf_unspilled_minimum(s) + spare).text);
}

void vf_audition_start(vf_audition *a, vf_session *s) {
    vf_error fault = {0};
    if (!a->model)
        blame_budget(s, &fault);
    else if (vf_is_too_slow_to_speak(s))
        vf_error_set(&fault, VF_NO_FIT, "each frame would read the spilled weights again.");
    else if (a->voice)
        vf_codec_decoder_load(&a->decoder, s, a->reciter.decoder.least.bytes, &fault);
    if (fault.status == VF_OK)
        return;
    vf_say(s->log, "warning: writing no samples: %s `voicefit speak` makes one from a checkpoint.",
           fault.message);
    vf_audition_close(a);
}

// One clip's turn.
typedef struct {
    vf_audition *audition;
    vf_dataset *dataset;
    int clip;
    vf_recording *recording; // null if the clip is a stored mel
    vf_paired_mel stored;    // zeroed unless a vocoder's dataset is paired
    vf_exhibit exhibit;
} turn;

static bool read_mel(void *context, int64_t first, int64_t count, float *mel, vf_error *error) {
    turn *t = context;
    return vf_validator_read(t->audition->validator, t->recording, &t->stored, first, count, mel,
                             error);
}

static bool keep_speech(void *context, vf_excerpt audio, int64_t first, int64_t count,
                        vf_error *error) {
    (void)error;
    const vf_audition *a = ((turn *)context)->audition;
    vf_analyser *judge = &a->validator->judge;
    int64_t hop = a->model->features.hop;
    memcpy(a->speech + first * hop, audio.samples + (first * hop - audio.first),
           (size_t)(count * hop) * sizeof(float));
    vf_mel_frames(judge->mel, audio, first, count, a->predicted + first * judge->settings.bands);
    return true;
}

static bool resynthesise(turn *t, vf_error *error) {
    vf_audition *a = t->audition;
    vf_validator *v = a->validator;
    bool is_paired = t->dataset->mels_fingerprint != 0;
    if (is_paired && !vf_paired_mel_open(&t->stored, t->dataset, t->clip, error))
        return false;
    int64_t whole =
        is_paired ? t->stored.pair.frames : vf_analyser_frame_count(&v->input, t->recording);
    int64_t frames = vf_min(whole, a->most_frames);
    t->exhibit.is_cut_off = frames < whole;
    t->exhibit.speech = (vf_waveform){a->speech, frames * a->model->features.hop};
    t->exhibit.predicted = (vf_plane){a->predicted, frames, v->judge.settings.bands};
    t->exhibit.recorded = (vf_plane){a->recorded, frames, v->judge.settings.bands};
    return vf_analyser_read(&v->judge, t->recording, t->stored.pair.shift, frames, a->recorded,
                            error) &&
           vf_pieces_run(&v->pieces, frames, (vf_piece_stream){read_mel, keep_speech, t}, error);
}

// The recorded spectrogram is the one that the model learns to predict.
static bool take_example(turn *t, vf_error *error) {
    const vf_audition *a = t->audition;
    const vf_fields *fields = &a->model->examples.fields;
    vf_batch_clear(a->example);
    if (!vf_batch_add(a->example, &a->model->examples, t->dataset, t->clip, 0, error))
        return false;
    for (int f = 0; f < fields->count; f++)
        if (fields->items[f].axis == VF_PER_FRAME &&
            fields->items[f].channels == vf_spoken_channels(a->model))
            t->exhibit.recorded = (vf_plane){a->example->fields[f],
                                             vf_min(a->example->extents->frames, a->most_frames),
                                             fields->items[f].channels};
    return true;
}

// The clip itself gives the voice to speak in.
static bool listen(turn *t, vf_error *error) {
    vf_audition *a = t->audition;
    vf_model *model = a->model;
    vf_extent heard = heard_extent(model);
    int bands = model->features.bands;
    if (!vf_codec_of(model->kind)
             ->listen(model, t->recording, 0, model->codec.voice_samples, a->recorded, error) ||
        !vf_routine_run(&a->listener, &heard, (const void *[]){a->recorded}, a->voice, error))
        return false;
    for (int64_t i = 0; i < heard.frames * bands; i++)
        a->recorded[i] *= model->codec.mel_norms[i % bands];
    int64_t frames = vf_ceil_div(vf_recording_length(t->recording), model->features.hop);
    t->exhibit.recorded = (vf_plane){a->recorded, vf_min(frames, heard.frames), bands};
    return true;
}

static bool recite(turn *t, vf_error *error) {
    vf_audition *a = t->audition;
    vf_reciter *r = &a->reciter;
    vf_delivery usual = {.speed = 1, .variation = -1, vf_random_key(a->model->seed, "preview")};
    vf_script script;
    int *ids = NULL;
    bool ok = (a->voice ? listen(t, error) : take_example(t, error)) &&
              vf_dataset_script(t->dataset, t->clip, &script, error) &&
              (ids = vf_dataset_ids(t->dataset, &script, error));
    int whole = ok ? vf_choose(ids, script.id_count, 0, 0) : 0;
    int count = ok ? vf_reciter_room(r, ids, whole) : 0;
    ok = ok && vf_reciter_read(r, ids, count, script.speaker, usual, error) &&
         vf_reciter_say(r, script.speaker, error);
    vf_free(ids);
    if (!ok)
        return false;
    t->exhibit.is_cut_off = r->is_cut_off || count < whole;
    t->exhibit.predicted = (vf_plane){r->spectrogram, r->frames, vf_spoken_channels(a->model)};
    if (r->attention)
        t->exhibit.alignment = (vf_plane){r->attention, r->frames, r->symbols_read};
    if (vf_all_finite(r->spectrogram, r->frames * vf_spoken_channels(a->model)))
        t->exhibit.speech =
            (vf_waveform){vf_invert_spectrogram(&a->inverter, r->spectrogram, r->frames),
                          r->frames * a->model->features.hop};
    return true;
}

static bool open_recording(turn *t, vf_error *error) {
    return t->dataset->demands.stored_mels.bands ||
           (t->recording = vf_dataset_open_clip(t->dataset, t->clip,
                                                t->audition->model->examples.level, error));
}

static bool read_recording(turn *t, vf_error *error) {
    const vf_audition *a = t->audition;
    if (!t->recording)
        return true;
    int64_t first = t->stored.pair.shift * a->model->features.hop;
    int64_t count = vf_clamp(vf_recording_length(t->recording) - first, 0, most_samples(a));
    t->exhibit.recording = (vf_waveform){a->recording, count};
    return vf_recording_read(t->recording, first, count, a->recording, error);
}

// An example opens the clip too, and the budget has room for one decoder.
static bool perform(turn *t, vf_error *error) {
    const vf_audition *a = t->audition;
    if (a->validator)
        return open_recording(t, error) && resynthesise(t, error);
    return a->voice ? open_recording(t, error) && recite(t, error)
                    : recite(t, error) && open_recording(t, error);
}

static bool take_turn(turn *t, vf_watcher *watcher, vf_error *error) {
    vf_buffer room = {0};
    vf_row row;
    vf_error fault = {0};
    if (vf_dataset_row(t->dataset, t->clip, &row, &room, &fault) && perform(t, &fault) &&
        read_recording(t, &fault)) {
        t->exhibit.path = row.path;
        t->exhibit.text = row.text;
        vf_watcher_show(watcher, &t->exhibit);
    }
    vf_paired_mel_close(&t->stored);
    vf_recording_close(t->recording);
    vf_free(room.items);
    // A clip that has just broken is for the next validation to tell of.
    return fault.status == VF_OK || fault.status == VF_BAD_INPUT || vf_pass_on(error, &fault);
}

static bool is_better(const vf_dataset *d, int clip, int other) {
    return fabsf(d->clips.items[clip].seconds - IDEAL_SECONDS) <
           fabsf(d->clips.items[other].seconds - IDEAL_SECONDS);
}

static int choose_clips(const vf_validation *v, int chosen[VF_CLIPS_SHOWN + 1]) {
    int count = 0;
    for (int clip = v->clips.first; clip < v->clips.end; clip++) {
        if (v->dataset->clips.items[clip].state == VF_CLIP_BROKEN)
            continue;
        int place = count;
        for (; place > 0 && is_better(v->dataset, clip, chosen[place - 1]); place--)
            chosen[place] = chosen[place - 1];
        chosen[place] = clip;
        count = (int)vf_min(count + 1, VF_CLIPS_SHOWN);
    }
    return count;
}

bool vf_audition_hold(vf_audition *a, const vf_validation *v, int64_t step, vf_watcher *watcher,
                      vf_error *error) {
    int clips[VF_CLIPS_SHOWN + 1];
    int count = a->model && vf_watcher_is_open(watcher) ? choose_clips(v, clips) : 0;
    bool ok = true;
    for (int i = 0; ok && i < count && (!i || vf_validation_may_go_on(v)); i++)
        ok = take_turn(&(turn){a, v->dataset, clips[i],
                               .exhibit = {step, i + 1, .rate = a->model->features.rate}},
                       watcher, error);
    return ok;
}
