#include "train/run/validate.h"

#include "base/retry.h"

#include <math.h>

enum { BLOCK_FRAMES = 256 };

bool vf_validator_open(vf_validator *v, const vf_model *model, const vf_arena *arena,
                       vf_error *error) {
    const vf_mel_settings *judged = &model->judged_features;
    int64_t floats = (int64_t)BLOCK_FRAMES * judged->bands;
    *v = (vf_validator){.real = vf_alloc(floats, sizeof(float), error),
                        .generated = vf_alloc(floats, sizeof(float), error)};
    // A frame of the generated audio's mel reaches into the samples of its neighbours.
    int spare_frames = (int)vf_ceil_div(judged->reflected, judged->hop);
    return v->real && v->generated && vf_analyser_open(&v->input, model->features, error) &&
           vf_analyser_open(&v->judge, *judged, error) &&
           vf_pieces_open(&v->pieces, model, arena, spare_frames, error);
}

void vf_validator_close(vf_validator *v) {
    vf_pieces_close(&v->pieces);
    vf_analyser_close(&v->input);
    vf_analyser_close(&v->judge);
    vf_free(v->real);
    vf_free(v->generated);
    *v = (vf_validator){0};
}

int64_t vf_validator_host_bytes(const vf_validator *v) {
    return vf_pieces_host_bytes(&v->pieces) + vf_analyser_host_bytes(&v->input) +
           vf_analyser_host_bytes(&v->judge) + vf_bytes_of(v->real) + vf_bytes_of(v->generated);
}

typedef struct {
    vf_validator *validator;
    const vf_validation *validation;
    vf_recording *recording;
    double sum;
    vf_paired_mel stored; // zeroed unless the dataset is paired
} comparison;

bool vf_validator_read(vf_validator *v, vf_recording *recording, const vf_paired_mel *stored,
                       int64_t first, int64_t count, float *mel, vf_error *error) {
    if (stored->pair.frames)
        return vf_paired_mel_read(stored, first, count, mel, error);
    return vf_analyser_read(&v->input, recording, first, count, mel, error);
}

static bool read_input(void *context, int64_t first, int64_t count, float *mel, vf_error *error) {
    comparison *c = context;
    return vf_validator_read(c->validator, c->recording, &c->stored, first, count, mel, error);
}

static bool compare(void *context, vf_excerpt audio, int64_t first, int64_t count,
                    vf_error *error) {
    comparison *c = context;
    vf_validator *v = c->validator;
    for (int64_t done = 0; done < count; done += BLOCK_FRAMES) {
        int64_t block = vf_min(BLOCK_FRAMES, count - done);
        int64_t in_audio = c->stored.pair.shift + first + done;
        if (!vf_analyser_read(&v->judge, c->recording, in_audio, block, v->real, error))
            return false;
        vf_mel_frames(v->judge.mel, audio, first + done, block, v->generated);
        for (int64_t i = 0; i < block * v->judge.settings.bands; i++)
            c->sum += fabsf(v->real[i] - v->generated[i]);
    }
    return vf_validation_may_go_on(c->validation);
}

static bool add_clip(void *validator, vf_validation *validation, int clip, vf_error *error) {
    vf_validator *v = validator;
    comparison c = {
        v, validation,
        vf_dataset_open_clip(validation->dataset, clip, v->pieces.model->examples.level, error)};
    if (!c.recording)
        return false;
    bool is_paired = validation->dataset->mels_fingerprint != 0;
    bool ok = !is_paired || vf_paired_mel_open(&c.stored, validation->dataset, clip, error);
    int64_t frames =
        is_paired ? c.stored.pair.frames : vf_analyser_frame_count(&v->input, c.recording);
    ok = ok && vf_pieces_run(&v->pieces, frames, (vf_piece_stream){read_input, compare, &c}, error);
    vf_paired_mel_close(&c.stored);
    vf_recording_close(c.recording);
    validation->result += ok ? c.sum / (double)(frames * v->judge.settings.bands) : 0;
    return ok;
}

bool vf_validate(vf_validator *v, vf_validation *validation, vf_error *error) {
    bool ok = vf_validate_each(validation, add_clip, v, error);
    validation->result /= (double)vf_max(validation->clips_used, 1);
    return ok;
}

bool vf_validate_each(vf_validation *v, vf_clip_judge *judge, void *context, vf_error *error) {
    for (int clip = v->clips.first; clip < v->clips.end; clip++) {
        vf_error fault = {0};
        if (v->dataset->clips.items[clip].state == VF_CLIP_BROKEN)
            continue;
        bool is_judged = false;
        for (int attempt = 0; !(is_judged = judge(context, v, clip, &fault)); attempt++)
            if (!vf_retry(&fault, attempt))
                break;
        if (is_judged) {
            v->clips_used++;
        } else if (fault.status == VF_OK) {
            v->clips_used = 0;
            break;
        } else if (!vf_dataset_blame(v->dataset, clip, &fault, error)) {
            return false;
        } else {
            vf_say(v->log, "leaving out a validation clip: %s", fault.message);
        }
    }
    return true;
}
