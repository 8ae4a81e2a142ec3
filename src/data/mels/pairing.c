#include "data/mels/pairing.h"

#include "base/random.h"
#include "base/words.h"
#include "data/mels/folder.h"
#include "data/mels/likeness.h"

#include <inttypes.h>
#include <string.h>

// How many mels are compared with their audio though their shapes leave no doubt.
enum { SAMPLED_CLIPS = 48 };
// A comparison can be wrong about an odd clip, so up to one in so many is only skipped.
enum { CLIPS_FOR_ONE_MISFIT = 10 };
enum { CLIPS_BETWEEN_WATCHES = 256 };

#define LEVEL_OF_NOTE 0.15 // 1.3 dB
#define OTHER_RECIPE                                                                              \
    "Make the mels again with the vocoder's settings. If only their logarithm or range differs, " \
    "--mel-scale and --mel-offset convert them."

// Why a clip goes unpaired.
typedef enum { UNPAIRED, UNUSABLE, MISPLACED, FOREIGN, FLAW_COUNT } flaw;

typedef struct {
    int count;
    vf_buffer first;
} tally;

typedef struct {
    const vf_pairing *settings;
    vf_dataset *dataset;
    vf_lookup *claims;
    vf_mel_folder folder;
    vf_comparer comparer;

    int found, compared;
    tally flaws[FLAW_COUNT], off_level, unlike;
    double first_level;
} matcher;

// One clip, on its way to being paired.
typedef struct {
    int clip;
    vf_row row;
    vf_paired_mel mel;
    const char *path; // the mel's
    bool is_prefixed, is_ours, is_compared;
    float least, most;
    uint64_t checksum;
    int64_t audio_frames;
    vf_likeness likeness;
    flaw flaw; // that a failure from here on would be
} candidate;

static bool add_to(tally *t, const char *text, vf_error *error) {
    return t->count++ || vf_buffer_set(&t->first, text, error);
}

static bool find_file(matcher *m, candidate *c, vf_error *fault) {
    vf_mel_names names;
    char *path = NULL;
    c->flaw = UNUSABLE;
    bool ok = vf_name_mel(m->claims, &c->row, &names, fault) &&
              vf_mel_folder_find(&m->folder, &c->row, &names, &path, &c->is_prefixed, fault);
    if (ok && !path) {
        c->flaw = UNPAIRED;
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "%s has no mel: %s/%s.npy is missing. Make it, or leave the clip out.",
                       c->row.path, m->folder.path, vf_plainest_mel_name(&names));
    }
    m->found++;
    ok = ok && vf_npy_open(&c->mel.file.npy, path, fault);
    c->path = c->mel.file.npy.file.path;
    vf_free(path);
    return ok;
}

static bool read_layout(const matcher *m, candidate *c, vf_error *fault) {
    const vf_pairing *s = m->settings;
    const vf_npy *npy = &c->mel.file.npy;
    int bands = s->features.bands;
    if (npy->rows != bands && npy->columns != bands)
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "%s has the shape [%" PRId64 ", %" PRId64 "], but the vocoder takes %d "
                       "bands, and no conversion exists. Make the mels again with its settings.",
                       c->path, npy->rows, npy->columns, bands);
    c->is_ours = vf_starts_with(npy->note.text, VF_MEL_NOTE_START);
    vf_npy_note wanted = vf_mel_note(&s->features);
    if (c->is_ours && strcmp(npy->note.text, wanted.text) != 0)
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "%s was made with %s, but the vocoder takes %s. Give the two models the "
                       "same settings.",
                       c->path, npy->note.text + strlen(VF_MEL_NOTE_START),
                       wanted.text + strlen(VF_MEL_NOTE_START));
    bool follows_folder = npy->rows == npy->columns && !c->is_ours;
    c->mel.pair =
        (vf_pair){bands,
                  follows_folder ? vf_mel_folder_is_frames_first(&m->folder) : npy->rows != bands,
                  .scale = s->scale && !c->is_ours ? (float)s->scale : 1,
                  .offset = c->is_ours ? 0 : (float)s->offset,
                  .floor = logf(s->features.floor),
                  .version = vf_stamp_of(c->path).version};
    vf_paired_mel_orient(&c->mel);
    return true;
}

static bool scan_values(candidate *c, vf_error *fault) {
    enum { BLOCK = 8192 };
    const vf_npy *npy = &c->mel.file.npy;
    float values[BLOCK], least = INFINITY, most = -INFINITY;
    for (int64_t done = 0, all = npy->rows * npy->columns; done < all; done += BLOCK) {
        int64_t count = vf_min(BLOCK, all - done);
        if (!vf_npy_read(npy, done, count, values, fault))
            return false;
        if (!vf_all_finite(values, count))
            return VF_FAIL(fault, VF_BAD_INPUT,
                           "%s holds NaN or infinity. Make it again, or remove it.", c->path);
        for (int64_t i = 0; i < count; i++) {
            uint32_t bits = 0;
            memcpy(&bits, &values[i], sizeof bits);
            c->checksum += bits;
            least = values[i] < least ? values[i] : least;
            most = values[i] > most ? values[i] : most;
        }
    }
    c->least = c->mel.pair.scale * least + c->mel.pair.offset;
    c->most = c->mel.pair.scale * most + c->mel.pair.offset;
    return true;
}

static bool check_range(const candidate *c, vf_error *fault) {
    const char *suspect = c->least >= 0 && c->most <= 1    ? "Deep Voice 3's normalised decibels"
                          : c->least == -4 && c->most <= 4 ? "Coqui's normalised decibels"
                          : c->least >= 0                  ? "magnitudes without a logarithm"
                          : c->least < -50 || c->most > 15 ? "decibels"
                                                           : NULL;
    return !suspect || c->is_ours ||
           VF_FAIL(fault, VF_BAD_INPUT,
                   "%s has values from %.3g to %.3g, which look like %s. The vocoder takes natural "
                   "logarithms, from about %.1f to 3. " OTHER_RECIPE,
                   c->path, c->least, c->most, suspect, c->mel.pair.floor);
}

// The index has a clip's length to a few samples, which nearly always tells its frames.
static bool count_audio_frames(const matcher *m, candidate *c, vf_error *fault) {
    const vf_mel_settings *s = &m->settings->features;
    int64_t samples = llround((double)m->dataset->clips.items[c->clip].seconds * s->rate);
    int64_t doubt = 8 + samples / (1 << 22);
    if ((samples - doubt) / s->hop != (samples + doubt) / s->hop) {
        vf_recording *recording = vf_recording_open_span(c->row.path, c->row.span, s->rate, fault);
        if (!recording)
            return false;
        samples = vf_recording_length(recording);
        vf_recording_close(recording);
    }
    c->audio_frames = samples / s->hop;
    return true;
}

static bool fail_as_misplaced(candidate *c, const char *cause, vf_error *fault) {
    c->flaw = MISPLACED;
    return VF_FAIL(fault, VF_BAD_INPUT,
                   "%s has %" PRId64 " frames where %s has %" PRId64
                   ", %s. Make it again from that "
                   "clip by teacher forcing, with the vocoder's rate and hop.",
                   c->path, c->mel.file.frames, c->row.path, c->audio_frames, cause);
}

static bool compare(matcher *m, candidate *c, int64_t most_shift, vf_error *fault) {
    vf_recording *recording = vf_dataset_open_clip(m->dataset, c->clip, 0, fault);
    c->is_compared = recording && vf_compare_mel(&m->comparer, &c->mel, c->least, recording,
                                                 most_shift, &c->likeness, fault);
    vf_recording_close(recording);
    m->compared += c->is_compared;
    if (!c->is_compared)
        return false;
    if (!c->likeness.is_placed)
        return fail_as_misplaced(c,
                                 "and no shift lines them up, as after free-running synthesis, "
                                 "another hop or rate, or a mix-up of clips",
                                 fault);
    c->flaw = FOREIGN;
    return !c->likeness.foreign || c->is_ours ||
           VF_FAIL(fault, VF_BAD_INPUT,
                   "%s is not the vocoder's kind of mel of %s: %s. " OTHER_RECIPE, c->path,
                   c->row.path, c->likeness.foreign);
}

static bool place(matcher *m, candidate *c, vf_error *fault) {
    const vf_pairing *s = m->settings;
    c->flaw = UNPAIRED;
    if (!count_audio_frames(m, c, fault))
        return false;
    int64_t frames = c->mel.file.frames, surplus = frames - c->audio_frames;
    if (frames < s->segment_frames && c->audio_frames >= s->segment_frames)
        return fail_as_misplaced(c, "which is less than a segment", fault);
    bool is_in_doubt = surplus < 0 || surplus > 1;
    bool is_sampled =
        s->is_audit || c->clip % vf_ceil_div(m->dataset->clips.count, SAMPLED_CLIPS) == 0;
    if (c->audio_frames && (is_in_doubt || is_sampled) &&
        !compare(m, c, is_in_doubt ? vf_max(-surplus, 0) : -1, fault))
        return false;
    c->flaw = UNPAIRED;
    c->mel.pair.shift = c->likeness.shift;
    c->mel.pair.frames = vf_min(frames, c->audio_frames - c->likeness.shift);
    return c->mel.pair.frames * s->features.hop > s->features.reflected ||
           VF_FAIL(fault, VF_BAD_INPUT, "%s is too short for a mel. Remove it.", c->row.path);
}

static bool admit(matcher *m, const candidate *c, vf_error *error) {
    vf_dataset *d = m->dataset;
    const vf_npy *npy = &c->mel.file.npy;
    const vf_pair *pair = &c->mel.pair;
    int64_t *repairs = d->findings.repairs, surplus = c->mel.file.frames - c->audio_frames;
    bool is_off_level =
        c->likeness.is_alike && !c->is_ours && fabs(c->likeness.level) > LEVEL_OF_NOTE;
    bool is_unlike = c->is_compared && !c->likeness.is_alike;
    repairs[VF_MEL_PREFIXED] += c->is_prefixed;
    repairs[VF_MEL_TRANSPOSED] += pair->frames_first;
    repairs[VF_MEL_EXTRA_AXIS] += npy->rank > 2;
    repairs[VF_MEL_NUMBER_TYPE] += npy->type != VF_FILE_F32;
    repairs[VF_MEL_FORTRAN_ORDER] += npy->by_column;
    repairs[VF_MEL_CENTRED] += surplus == 1;
    repairs[VF_MEL_PADDED] += surplus > 1;
    repairs[VF_MEL_TRIMMED] += surplus < 0;
    repairs[VF_MEL_CONVERTED] += pair->scale != 1 || pair->offset != 0;
    repairs[VF_MEL_FLOORED] += c->least < pair->floor - 0.01F; // more than float16 rounds by
    repairs[VF_MEL_OFF_LEVEL] += is_off_level;
    repairs[VF_MEL_UNLIKE] += is_unlike;
    if (is_off_level && !m->off_level.count)
        m->first_level = c->likeness.level;
    uint64_t reading = vf_random((uint64_t)llround(1e4 * c->most), (uint64_t)pair->shift);
    d->mels_fingerprint =
        (uint32_t)vf_random(vf_random(d->mels_fingerprint, c->checksum), reading) | 1;
    return (!is_off_level || add_to(&m->off_level, c->path, error)) &&
           (!is_unlike || add_to(&m->unlike, c->path, error)) &&
           vf_paired_mel_keep(&c->mel, d, c->clip, &c->row, error);
}

static bool reject(matcher *m, const candidate *c, const vf_error *fault, vf_error *error) {
    if (c->flaw == UNUSABLE && !m->settings->is_audit)
        return vf_pass_on(error, fault);
    return vf_dataset_blame(m->dataset, c->clip, fault, error) &&
           add_to(&m->flaws[c->flaw], fault->message, error) &&
           vf_skip_for(&m->dataset->findings, c->row.origin, fault, error);
}

static bool pair_clip(matcher *m, int clip, vf_error *error) {
    candidate c = {clip};
    vf_buffer room = {0};
    vf_error fault = {0};
    bool ok = vf_dataset_row(m->dataset, clip, &c.row, &room, error);
    if (ok && find_file(m, &c, &fault) && read_layout(m, &c, &fault) && scan_values(&c, &fault) &&
        check_range(&c, &fault) && place(m, &c, &fault))
        ok = admit(m, &c, error);
    else if (ok)
        ok = reject(m, &c, &fault, error);
    vf_paired_mel_close(&c.mel);
    vf_free(room.items);
    return ok;
}

static bool has_too_many(const tally *t, int clips, vf_error *refusal) {
    return t->count > clips / CLIPS_FOR_ONE_MISFIT &&
           !VF_FAIL(refusal, VF_BAD_INPUT,
                    "%d of the %d mels looked at cannot be used. The first: %s", t->count, clips,
                    vf_buffer_text(&t->first));
}

static void judge_folder(const matcher *m, vf_error *refusal) {
    const tally *flaws = m->flaws;
    if (!m->found && flaws[UNPAIRED].count)
        vf_error_set(refusal, VF_BAD_INPUT,
                     "no file in %s, such as %s, is named after a clip of %s. Name each NAME.npy "
                     "or SPEAKER-mel-NAME.npy, for the audio NAME.wav.",
                     m->folder.path, vf_buffer_text(&m->folder.example), m->dataset->path);
    else if (flaws[UNUSABLE].count)
        vf_error_set(refusal, VF_BAD_INPUT, "%s", vf_buffer_text(&flaws[UNUSABLE].first));
    else if (!has_too_many(&flaws[FOREIGN], m->compared, refusal))
        has_too_many(&flaws[MISPLACED], m->found, refusal);
}

static void warn(const matcher *m) {
    const vf_log *log = m->settings->log;
    if (m->off_level.count)
        vf_say(log,
               "warning: %d of the %d mels compared with their audio have another level (%s: %+.1f "
               "dB), and the vocoder would learn that change. Give as DATA the audio that they "
               "were made from; FastSpeech 2 keeps it in its raw_path.",
               m->off_level.count, m->compared, vf_buffer_text(&m->off_level.first),
               20 / M_LN10 * m->first_level);
    if (m->unlike.count)
        vf_say(
            log,
            "warning: %d of the %d mels compared with their audio hardly resemble it, such as "
            "%s. Check that they are of these clips, and that their voice has finished training.",
            m->unlike.count, m->compared, vf_buffer_text(&m->unlike.first));
}

static bool conclude(const matcher *m, vf_error *error) {
    vf_error refusal = {0};
    judge_folder(m, &refusal);
    if (refusal.status != VF_OK && !m->settings->is_audit)
        return vf_pass_on(error, &refusal);
    if (refusal.status != VF_OK)
        vf_say(m->settings->log, "training would be refused: %s", refusal.message);
    warn(m);
    return true;
}

bool vf_pair_mels(vf_dataset *d, vf_lookup *claims, const vf_pairing *s, vf_error *error) {
    matcher m = {s, d, claims};
    bool ok = vf_mel_folder_open(&m.folder, s->folder, s->features.bands, error) &&
              vf_comparer_open(&m.comparer, s->features, error);
    for (int done = 1, clips = d->clips.count; ok && done <= clips; done++) {
        bool is_watched =
            done % CLIPS_BETWEEN_WATCHES == 0 || (done == clips && clips > CLIPS_BETWEEN_WATCHES);
        ok = pair_clip(&m, done - 1, error) &&
             (!is_watched || s->watch(s->context, done, clips, error));
    }
    ok = ok && conclude(&m, error);
    d->reading_bytes += 2 * VF_MEL_NAMES_BYTES + vf_comparer_host_bytes(&m.comparer);
    vf_dataset_drop_broken(d);
    for (flaw kind = 0; kind < FLAW_COUNT; kind++)
        vf_free(m.flaws[kind].first.items);
    vf_free(m.off_level.first.items);
    vf_free(m.unlike.first.items);
    vf_comparer_close(&m.comparer);
    vf_mel_folder_close(&m.folder);
    vf_heap_trim();
    return ok;
}
