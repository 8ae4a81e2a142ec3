#include "data/mels/check.h"

#include "data/mels/shift.h"

#define FLOAT16_ROUNDING 0.01F // near the floor
#define MAX_GAIN 3.45          // 30 dB, as a natural logarithm
#define OTHER_RECIPE                                                                              \
    "Make the mels again with the vocoder's settings. If only their logarithm or range differs, " \
    "--mel-scale and --mel-offset convert them."

static const char *path_of(const vf_mel_check *f) {
    return f->mel.file.npy.file.path;
}

static bool check_header(const vf_mel_check *f, const vf_mel_settings *features, vf_error *error) {
    const vf_npy *npy = &f->mel.file.npy;
    if (npy->rows != features->bands && npy->columns != features->bands)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s has the shape [%" PRId64 ", %" PRId64 "], but the vocoder takes %d "
                       "bands, and no conversion exists. Make the mels again with its settings.",
                       path_of(f), npy->rows, npy->columns, features->bands);
    return !f->is_ours || vf_check_noted_settings(npy, features, error);
}

bool vf_mel_check_open(vf_mel_check *f, const char *path, const vf_mel_rules *rules,
                       bool frames_first, vf_error *error) {
    *f = (vf_mel_check){0};
    vf_npy *npy = &f->mel.file.npy;
    if (!vf_npy_open(npy, path, error))
        return false;
    f->is_ours = vf_noted_settings(&npy->note) != NULL;
    if (!check_header(f, &rules->features, error) || !vf_npy_compute_stats(npy, &f->values, error))
        return false;
    int bands = rules->features.bands;
    vf_pair *pair = &f->mel.pair;
    *pair = (vf_pair){.bands = bands,
                      .frames_first = npy->rows != npy->columns ? npy->rows != bands
                                                                : frames_first && !f->is_ours,
                      .scale = f->is_ours ? 1 : (float)rules->scale,
                      .offset = f->is_ours ? 0 : (float)rules->offset,
                      .floor = logf(rules->features.floor),
                      .version = vf_stamp_of(path).version};
    f->is_converted = pair->scale != 1 || pair->offset != 0;
    vf_paired_mel_orient(&f->mel);
    f->values.min = pair->scale * f->values.min + pair->offset;
    f->values.max = pair->scale * f->values.max + pair->offset;
    return f->is_ours ||
           vf_mel_check_range(path, f->values, rules->features.floor, OTHER_RECIPE, error);
}

static bool fail_as_misplaced(const vf_mel_check *f, const char *audio_path, const char *cause,
                              vf_error *error) {
    return VF_FAIL(error, VF_BAD_INPUT,
                   "%s has %" PRId64 " frames where %s has %" PRId64 ", %s. Make it again from "
                   "that clip by teacher forcing, with the vocoder's rate and hop.",
                   path_of(f), f->mel.file.frames, audio_path, f->audio_frames, cause);
}

static bool place(vf_mel_check *f, const vf_mel_rules *rules, vf_comparer *c,
                  const char *audio_path, vf_error *error) {
    vf_pair *pair = &f->mel.pair;
    int64_t frames = f->mel.file.frames, surplus = frames - f->audio_frames;
    if (frames < rules->segment_frames && f->audio_frames >= rules->segment_frames)
        return fail_as_misplaced(f, audio_path, "which is less than a segment", error);
    if ((surplus < 0 || surplus > 1) && !vf_find_shift(c, f->audio_frames, &pair->shift, error))
        return false;
    pair->frames = vf_min(frames, f->audio_frames);
    return pair->shift != VF_NO_SHIFT ||
           fail_as_misplaced(f, audio_path,
                             "and no shift lines them up, as after free-running synthesis, "
                             "another hop or rate, or a mix-up of clips",
                             error);
}

// Or else the vocoder would learn to change the level. What `mels` wrote is left alone, since that
// is the very level at which its voice speaks.
static bool match_level(vf_mel_check *f, const char *audio_path, vf_error *error) {
    if (!f->values_found.is_off_level)
        return true;
    if (fabs(f->values_found.level) > MAX_GAIN)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s differs from %s by %+.0f dB, which is more than any levelling of audio "
                       "explains. " OTHER_RECIPE,
                       path_of(f), audio_path, 20 / log(10) * f->values_found.level);
    f->mel.pair.offset -= (float)f->values_found.level;
    f->is_levelled = true;
    return true;
}

bool vf_mel_check_audio(vf_mel_check *f, const vf_mel_rules *rules, vf_comparer *c,
                        const char *audio_path, vf_error *error) {
    c->mel = &f->mel;
    f->audio_frames = vf_recording_length(c->recording) / rules->features.hop;
    if (!place(f, rules, c, audio_path, error) ||
        !vf_check_mel_values(c, f->values.min, &f->values_found, error))
        return false;
    if (f->is_ours)
        return true;
    if (f->values_found.foreign)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s is not the vocoder's kind of mel of %s: %s. " OTHER_RECIPE, path_of(f),
                       audio_path, f->values_found.foreign);
    return match_level(f, audio_path, error);
}

void vf_note_mel_repairs(vf_findings *findings, const vf_mel_check *f) {
    const vf_npy *npy = &f->mel.file.npy;
    const vf_pair *pair = &f->mel.pair;
    int64_t *repairs = findings->repairs, surplus = f->mel.file.frames - f->audio_frames;
    repairs[VF_MEL_TRANSPOSED] += pair->frames_first;
    repairs[VF_MEL_EXTRA_AXIS] += npy->rank > 2;
    repairs[VF_MEL_NUMBER_TYPE] += npy->type != VF_FILE_F32;
    repairs[VF_MEL_FORTRAN_ORDER] += npy->by_column;
    repairs[VF_MEL_CENTRED] += surplus == 1;
    repairs[VF_MEL_PADDED] += surplus > 1;
    repairs[VF_MEL_TRIMMED] += surplus < 0;
    repairs[VF_MEL_CONVERTED] += f->is_converted;
    repairs[VF_MEL_FLOORED] += f->values.min < pair->floor - FLOAT16_ROUNDING;
    repairs[VF_MEL_OFF_LEVEL] += f->is_levelled;
    repairs[VF_MEL_UNLIKE] += !f->values_found.is_alike;
}
