#include "data/mels/match.h"

#include "base/random.h"
#include "data/mels/folder.h"

// A comparison can be wrong about an odd clip, so up to one in so many is only skipped.
enum { CLIPS_FOR_ONE_MISFIT = 10 };
enum { MIN_CLIPS_FOR_PROGRESS = 64 };

typedef enum {
    PAIRED,
    NO_MEL,
    BAD_AUDIO,
    BAD_FILE, // one is enough to refuse the folder
    MISFIT,
    OUTCOME_COUNT
} outcome;

typedef struct {
    int count;
    vf_buffer first; // what was said of the first
} tally;

typedef struct {
    const vf_mel_match_options *settings;
    vf_dataset *dataset;
    vf_disk_map *claims;
    vf_mel_folder folder;
    vf_comparer comparer;

    tally outcomes[OUTCOME_COUNT], unlike;
} matcher;

// One clip, on its way to being paired.
typedef struct {
    int clip;
    vf_row row;
    char *path; // the mel's
    bool is_prefixed;
    vf_mel_check check;
} candidate;

static bool add_to(tally *t, const char *text, vf_error *error) {
    return t->count++ || vf_buffer_set(&t->first, text, error);
}

static void fail_as_missing(const matcher *m, const vf_row *row, const vf_mel_names *names,
                            vf_error *fault) {
    const char *why = !*names->forms[0]  ? " (another clip has the same name)"
                      : vf_is_slice(row) ? " (each span of a recording needs its own)"
                                         : "";
    vf_error_set(fault, VF_BAD_INPUT,
                 "%s has no mel: %s/%s.npy is missing%s. Make it, or leave the clip out.",
                 row->path, m->folder.path, vf_plainest_mel_name(names), why);
}

static bool is_long_enough(const matcher *m, const candidate *c, vf_error *fault) {
    const vf_mel_settings *s = &m->settings->rules.features;
    int64_t frames =
        vf_min(vf_recording_length(m->comparer.recording) / s->hop, c->check.mel.file.frames);
    return frames * s->hop > s->reflected ||
           VF_FAIL(fault, VF_BAD_INPUT, "%s or its mel %s is too short to analyse. Remove them.",
                   c->row.path, c->path);
}

// A file of `mels` is in step with its clip, however poor the voice. Another may be of any clip.
static bool is_of_its_clip(const matcher *m, const candidate *c, vf_error *fault) {
    if (c->check.values_found.is_alike || c->check.is_ours || m->settings->allows_misfits)
        return true;
    return VF_FAIL(fault, VF_BAD_INPUT,
                   "%s hardly resembles %s. Make it from that clip, with a voice that has finished "
                   "training.",
                   c->path, c->row.path);
}

static outcome examine(matcher *m, candidate *c, vf_error *fault) {
    const vf_mel_rules *rules = &m->settings->rules;
    vf_mel_names names;
    if (!vf_name_mel(m->claims, &c->row, &names, fault) ||
        !vf_mel_folder_find(&m->folder, &c->row, &names, &c->path, &c->is_prefixed, fault))
        return BAD_FILE;
    if (!c->path) {
        fail_as_missing(m, &c->row, &names, fault);
        return NO_MEL;
    }
    if (!vf_mel_check_open(&c->check, c->path, rules, vf_mel_folder_is_frames_first(&m->folder),
                           fault))
        return BAD_FILE;
    m->comparer.recording = vf_dataset_open_clip(m->dataset, c->clip, 0, fault);
    outcome result = !m->comparer.recording || !is_long_enough(m, c, fault) ? BAD_AUDIO
                     : vf_mel_check_audio(&c->check, rules, &m->comparer, c->row.path, fault) &&
                             is_of_its_clip(m, c, fault)
                         ? PAIRED
                         : MISFIT;
    vf_recording_close(m->comparer.recording);
    return result;
}

// Changes with the files' values and with how they are read, but not with their names or places.
static uint32_t fingerprint_with(uint32_t before, const vf_mel_check *f) {
    uint64_t conversion = (uint64_t)llround(1e4 * f->values.max);
    uint64_t reading = vf_random(conversion, (uint64_t)f->mel.pair.shift);
    return (uint32_t)vf_random(vf_random(before, f->values.checksum), reading) | 1;
}

static bool admit(matcher *m, const candidate *c, vf_error *error) {
    vf_dataset *d = m->dataset;
    const vf_value_check *values_found = &c->check.values_found;
    vf_note_mel_repairs(&d->findings, &c->check);
    d->findings.repairs[VF_MEL_PREFIXED] += c->is_prefixed;
    d->mels_fingerprint = fingerprint_with(d->mels_fingerprint, &c->check);
    return (values_found->is_alike || add_to(&m->unlike, c->path, error)) &&
           vf_paired_mel_keep(&c->check.mel, d, c->clip, &c->row, error);
}

static bool settle(matcher *m, candidate *c, vf_error *error) {
    vf_error fault = {0};
    outcome result = examine(m, c, &fault);
    if (!add_to(&m->outcomes[result], fault.message, error))
        return false;
    if (result == PAIRED)
        return admit(m, c, error);
    if (result == BAD_FILE && !m->settings->is_audit)
        return vf_propagate(error, &fault);
    return vf_dataset_blame(m->dataset, c->clip, &fault, error) &&
           vf_skip_for(&m->dataset->findings, c->row.origin, &fault, error);
}

static bool pair_clip(matcher *m, int clip, vf_error *error) {
    candidate c = {clip};
    vf_buffer scratch = {0};
    bool ok = vf_dataset_row(m->dataset, clip, &c.row, &scratch, error) && settle(m, &c, error);
    vf_paired_mel_close(&c.check.mel);
    vf_free(c.path);
    vf_free(scratch.items);
    return ok;
}

static bool judge_folder(const matcher *m, vf_error *refusal) {
    const tally *t = m->outcomes;
    int compared = t[PAIRED].count + t[MISFIT].count;
    if (t[BAD_FILE].count)
        return VF_FAIL(refusal, VF_BAD_INPUT, "%s", vf_buffer_text(&t[BAD_FILE].first));
    if (t[NO_MEL].count && t[NO_MEL].count == m->dataset->clips.count)
        return VF_FAIL(refusal, VF_BAD_INPUT,
                       "no file in %s, such as %s, is named after a clip of %s. Rename them. For "
                       "example, %s",
                       m->folder.path, vf_buffer_text(&m->folder.example), m->dataset->path,
                       vf_buffer_text(&t[NO_MEL].first));
    if (t[MISFIT].count <= compared / CLIPS_FOR_ONE_MISFIT || m->settings->allows_misfits)
        return true;
    return VF_FAIL(refusal, VF_BAD_INPUT,
                   "%d of the %d mels cannot be used. The first: %s To go on all the same, give "
                   "--allow misfits.",
                   t[MISFIT].count, compared, vf_buffer_text(&t[MISFIT].first));
}

static bool conclude(const matcher *m, vf_error *error) {
    vf_error refusal = {0};
    if (!judge_folder(m, &refusal)) {
        if (!m->settings->is_audit)
            return vf_propagate(error, &refusal);
        vf_logf(m->settings->log, "training would be refused: %s", refusal.message);
    }
    if (m->unlike.count)
        vf_logf(m->settings->log,
                "warning: %d of the %d mels hardly resemble their audio, such as %s. Their voice "
                "needs more training.",
                m->unlike.count, m->outcomes[PAIRED].count, vf_buffer_text(&m->unlike.first));
    return true;
}

bool vf_match_mels(vf_dataset *d, vf_disk_map *claims, const vf_mel_match_options *s,
                   vf_error *error) {
    matcher m = {s, d, claims};
    bool ok = vf_mel_folder_open(&m.folder, s->folder, s->rules.features.bands, error);
    int64_t *outer = vf_charge_to(&d->reading_bytes);
    ok = ok && vf_comparer_open(&m.comparer, s->rules.features, error);
    vf_charge(2 * VF_MEL_NAMES_BYTES + VF_RECORDING_BYTES + d->extra_bytes);
    vf_charge_to(outer);
    for (int clip = 0, clips = d->clips.count; ok && clip < clips; clip++) {
        ok = pair_clip(&m, clip, error);
        if (ok && clips >= MIN_CLIPS_FOR_PROGRESS)
            ok = s->on_progress(s->context, clip + 1, clips, error);
    }
    ok = ok && conclude(&m, error);
    vf_dataset_drop_broken(d);
    for (int i = 0; i < OUTCOME_COUNT; i++)
        vf_free(m.outcomes[i].first.items);
    vf_free(m.unlike.first.items);
    outer = vf_charge_to(NULL); // it was not charged to that
    vf_comparer_close(&m.comparer);
    vf_charge_to(outer);
    vf_mel_folder_close(&m.folder);
    vf_heap_trim();
    return ok;
}
