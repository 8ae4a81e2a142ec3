#include "data/mels/fitting.h"

#include "data/mels/shift.h"

#include <inttypes.h>
#include <string.h>

#define FLOAT16_ROUNDING 0.01F // near the floor
#define OTHER_RECIPE                                                                              \
    "Make the mels again with the vocoder's settings. If only their logarithm or range differs, " \
    "--mel-scale and --mel-offset convert them."

static const char *path_of(const vf_fitting *f) {
    return f->mel.file.npy.file.path;
}

static bool check_header(const vf_fitting *f, const vf_mel_settings *features, vf_error *error) {
    const vf_npy *npy = &f->mel.file.npy;
    if (npy->rows != features->bands && npy->columns != features->bands)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s has the shape [%" PRId64 ", %" PRId64 "], but the vocoder takes %d "
                       "bands, and no conversion exists. Make the mels again with its settings.",
                       path_of(f), npy->rows, npy->columns, features->bands);
    vf_npy_note wanted = vf_mel_note(features);
    return !f->is_ours || strcmp(npy->note.text, wanted.text) == 0 ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "%s was made with %s, but the vocoder takes %s. Give the two models the same "
                   "settings.",
                   path_of(f), vf_noted_settings(&npy->note), vf_noted_settings(&wanted));
}

// Leaves room for a lower floor than the vocoder's, and for audio on the scale of 16-bit integers.
static bool check_range(const vf_fitting *f, vf_error *error) {
    float least = f->values.least, most = f->values.most;
    const char *suspect = least >= 0 && most <= 1    ? "Deep Voice 3's normalised decibels"
                          : least == -4 && most <= 4 ? "Coqui's normalised decibels"
                          : least >= 0               ? "magnitudes without a logarithm"
                          : least < -50 || most > 15 ? "decibels"
                                                     : NULL;
    return !suspect ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "%s has values from %.3g to %.3g, which look like %s. The vocoder takes natural "
                   "logarithms, from about %.1f to 3. " OTHER_RECIPE,
                   path_of(f), least, most, suspect, f->mel.pair.floor);
}

bool vf_fitting_open(vf_fitting *f, const char *path, const vf_mel_rules *rules, bool frames_first,
                     vf_error *error) {
    *f = (vf_fitting){0};
    vf_npy *npy = &f->mel.file.npy;
    if (!vf_npy_open(npy, path, error))
        return false;
    f->is_ours = vf_noted_settings(&npy->note) != NULL;
    if (!check_header(f, &rules->features, error) || !vf_npy_look_over(npy, &f->values, error))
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
    vf_paired_mel_orient(&f->mel);
    f->values.least = pair->scale * f->values.least + pair->offset;
    f->values.most = pair->scale * f->values.most + pair->offset;
    return f->is_ours || check_range(f, error);
}

static bool fail_as_misplaced(const vf_fitting *f, const char *audio_path, const char *cause,
                              vf_error *error) {
    return VF_FAIL(error, VF_BAD_INPUT,
                   "%s has %" PRId64 " frames where %s has %" PRId64 ", %s. Make it again from "
                   "that clip by teacher forcing, with the vocoder's rate and hop.",
                   path_of(f), f->mel.file.frames, audio_path, f->audio_frames, cause);
}

static bool place(vf_fitting *f, const vf_mel_rules *rules, vf_comparer *c, const char *audio_path,
                  vf_error *error) {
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

bool vf_fit_to_audio(vf_fitting *f, const vf_mel_rules *rules, vf_comparer *c,
                     const char *audio_path, vf_error *error) {
    c->mel = &f->mel;
    f->audio_frames = vf_recording_length(c->recording) / rules->features.hop;
    return place(f, rules, c, audio_path, error) &&
           vf_judge_likeness(c, f->values.least, &f->likeness, error) &&
           (f->is_ours || !f->likeness.foreign ||
            VF_FAIL(error, VF_BAD_INPUT,
                    "%s is not the vocoder's kind of mel of %s: %s. " OTHER_RECIPE, path_of(f),
                    audio_path, f->likeness.foreign));
}

void vf_note_fitting(vf_findings *findings, const vf_fitting *f) {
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
    repairs[VF_MEL_CONVERTED] += pair->scale != 1 || pair->offset != 0;
    repairs[VF_MEL_FLOORED] += f->values.least < pair->floor - FLOAT16_ROUNDING;
    repairs[VF_MEL_OFF_LEVEL] += f->likeness.is_off_level;
    repairs[VF_MEL_UNLIKE] += !f->likeness.is_alike;
}
