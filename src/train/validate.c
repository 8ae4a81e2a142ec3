#include "train/validate.h"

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
    vf_recording *recording;
    double sum;
} comparison;

static bool read_input(void *context, int64_t first, int64_t count, float *mel, vf_error *error) {
    comparison *c = context;
    return vf_analyser_read(&c->validator->input, c->recording, first, count, mel, error);
}

static bool compare(void *context, vf_excerpt audio, int64_t first, int64_t count,
                    vf_error *error) {
    comparison *c = context;
    vf_validator *v = c->validator;
    for (int64_t done = 0; done < count; done += BLOCK_FRAMES) {
        int64_t block = vf_min(BLOCK_FRAMES, count - done);
        if (!vf_analyser_read(&v->judge, c->recording, first + done, block, v->real, error))
            return false;
        vf_mel_frames(v->judge.mel, audio, first + done, block, v->generated);
        for (int64_t i = 0; i < block * v->judge.settings.bands; i++)
            c->sum += fabsf(v->real[i] - v->generated[i]);
    }
    return !v->may_go_on || v->may_go_on(v->context);
}

static bool clip_error(vf_validator *v, vf_dataset *dataset, int clip, double *result,
                       vf_error *error) {
    comparison c = {v, .recording =
                           vf_dataset_open_clip(dataset, clip, v->pieces.model->level, error)};
    if (!c.recording)
        return false;
    int64_t frames = vf_analyser_frame_count(&v->input, c.recording);
    bool ok = vf_pieces_run(&v->pieces, frames, (vf_piece_stream){read_input, compare, &c}, error);
    vf_recording_close(c.recording);
    *result = c.sum / (double)(frames * v->judge.settings.bands);
    return ok;
}

bool vf_validate(vf_validator *v, vf_dataset *dataset, vf_clip_range clips, const vf_log *log,
                 double *result, int *clips_used, vf_error *error) {
    double sum = 0;
    *clips_used = 0;
    for (int clip = clips.first; clip < clips.end; clip++) {
        vf_error fault = {0};
        double one = 0;
        if (dataset->clips.items[clip].state == VF_CLIP_BROKEN)
            continue;
        if (clip_error(v, dataset, clip, &one, &fault)) {
            sum += one;
            ++*clips_used;
        } else if (fault.status == VF_OK) {
            *clips_used = 0;
            break;
        } else if (!vf_dataset_blame(dataset, clip, &fault, error)) {
            return false;
        } else {
            vf_say(log, "leaving out a validation clip: %s", fault.message);
        }
    }
    *result = *clips_used ? sum / *clips_used : 0;
    return true;
}
