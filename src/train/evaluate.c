#include "train/evaluate.h"

#include "os/file.h"

enum { BLOCK_FRAMES = 256, MAX_MEANS = VF_COUNT((vf_graph_def){0}.mean_axes) };

bool vf_evaluator_open(vf_evaluator *e, vf_session *s, vf_lengths max_lengths) {
    const vf_model *model = s->model;
    *e = (vf_evaluator){s, vf_graph_for(s->type, VF_EVAL)};
    if (e->graph)
        return vf_batch_reserve(&e->example, &model->examples.fields, 1, max_lengths, s->error) &&
               vf_model_plan(model, &s->runner, VF_EVAL, max_lengths, s->error);
    int64_t floats = (int64_t)BLOCK_FRAMES * model->loss_features.bands;
    e->real = vf_alloc(floats, sizeof(float), s->error);
    e->generated = vf_alloc(floats, sizeof(float), s->error);
    vf_mel_extractor_open(&e->input, model->features, s->error);
    vf_mel_extractor_open(&e->target, model->loss_features, s->error);
    return s->error->status == VF_OK;
}

void vf_evaluator_close(vf_evaluator *e) {
    vf_batch_free(&e->example);
    vf_mel_extractor_close(&e->input);
    vf_mel_extractor_close(&e->target);
    vf_free(e->real);
    vf_free(e->generated);
    *e = (vf_evaluator){0};
}

static bool read_clip_mel(void *context, int64_t first, int64_t count, float *frames,
                          vf_error *error) {
    vf_clip_mel *mel = context;
    if (mel->stored.pair.frames)
        return vf_paired_mel_read(&mel->stored, first, count, frames, error);
    return vf_extract_mels(mel->mel_extractor, mel->recording, first, count, frames, error);
}

bool vf_request_clip_mel(vf_request *request, vf_clip_mel *mel, const vf_dataset *dataset, int clip,
                         vf_error *error) {
    bool is_paired = dataset->mels_fingerprint != 0;
    if (is_paired && !vf_paired_mel_open(&mel->stored, dataset, clip, error))
        return false;
    request->read_mel = read_clip_mel;
    request->context = mel;
    request->lengths.frames = is_paired
                                  ? mel->stored.pair.frames
                                  : vf_mel_extractor_frames(mel->mel_extractor, mel->recording);
    return true;
}

void vf_clip_mel_close(vf_clip_mel *mel) {
    vf_paired_mel_close(&mel->stored);
    vf_recording_close(mel->recording);
}

// What one clip adds to the result. Finding it may also be given up, by failing without an error.
typedef struct {
    vf_evaluator *evaluator;
    const vf_validation *validation;
    vf_clip_mel mel;
    double means[MAX_MEANS], weights[MAX_MEANS];
} clip_loss;

static bool compare_mels(void *context, vf_excerpt audio, int64_t first, int64_t count,
                         vf_error *error) {
    clip_loss *loss = context;
    vf_evaluator *e = loss->evaluator;
    for (int64_t done = 0; done < count; done += BLOCK_FRAMES) {
        int64_t block = vf_min(BLOCK_FRAMES, count - done);
        int64_t in_audio = loss->mel.stored.pair.shift + first + done;
        if (!vf_extract_mels(&e->target, loss->mel.recording, in_audio, block, e->real, error))
            return false;
        vf_mel_frames(e->target.mel, audio, first + done, block, e->generated);
        for (int64_t i = 0; i < block * e->target.settings.bands; i++)
            loss->means[0] += fabsf(e->real[i] - e->generated[i]);
    }
    return loss->validation->may_go_on(loss->validation->context);
}

static bool resynthesise(clip_loss *loss, int clip, vf_error *error) {
    vf_evaluator *e = loss->evaluator;
    vf_session *s = e->session;
    vf_dataset *dataset = loss->validation->dataset;
    vf_request request = {0};
    loss->mel = (vf_clip_mel){&e->input,
                              vf_dataset_open_clip(dataset, clip, s->model->examples.level, error)};
    bool ok =
        loss->mel.recording && vf_request_clip_mel(&request, &loss->mel, dataset, clip, error) &&
        s->type->generate(s->model, &s->runner, &request, &(vf_sink){compare_mels, loss}, error);
    vf_clip_mel_close(&loss->mel);
    loss->means[0] /= (double)vf_max(request.lengths.frames * e->target.settings.bands, 1);
    loss->weights[0] = 1;
    return ok;
}

static bool run_eval_graph(clip_loss *loss, int clip, vf_error *error) {
    vf_evaluator *e = loss->evaluator;
    vf_session *s = e->session;
    const vf_validation *v = loss->validation;
    uint64_t key = vf_random(vf_random_key(s->model->seed, "validation"), (uint64_t)clip);
    vf_example_spec examples = s->model->examples;
    examples.is_for_validation = true;
    vf_batch_clear(&e->example);
    if (!vf_batch_add(&e->example, &examples, v->dataset, clip, key, error) ||
        !vf_run_on(&s->runner, e->graph->name, *e->example.lengths, e->example.fields, error))
        return false;
    for (int i = 0; i < MAX_MEANS && s->runner.current->buffers[i].values; i++) {
        loss->means[i] = *s->runner.current->buffers[i].values;
        loss->weights[i] = (double)vf_length_along(e->graph->mean_axes[i], *e->example.lengths);
    }
    return v->may_go_on(v->context);
}

static bool find_loss(clip_loss *loss, int clip, vf_error *fault) {
    for (int attempt = 0;; attempt++) {
        *loss = (clip_loss){loss->evaluator, loss->validation};
        if ((loss->evaluator->graph ? run_eval_graph : resynthesise)(loss, clip, fault))
            return true;
        if (!vf_retry(fault, attempt))
            return false;
    }
}

bool vf_evaluate(vf_evaluator *e, vf_validation *v) {
    const vf_session *s = e->session;
    double sums[MAX_MEANS] = {0}, weights[MAX_MEANS] = {0};
    for (int clip = v->clips.first; clip < v->clips.end; clip++) {
        clip_loss loss = {e, v};
        vf_error fault = {0};
        if (v->dataset->clips.items[clip].state == VF_CLIP_BROKEN)
            continue;
        if (find_loss(&loss, clip, &fault)) {
            v->clips_used++;
            for (int i = 0; i < MAX_MEANS; i++) {
                sums[i] += loss.weights[i] * loss.means[i];
                weights[i] += loss.weights[i];
            }
        } else if (fault.status == VF_OK) {
            v->clips_used = 0;
            return true;
        } else if (vf_dataset_blame(v->dataset, clip, &fault, s->error)) {
            vf_logf(s->log, "leaving out a validation clip: %s", fault.message);
        } else {
            return false;
        }
    }
    for (int i = 0; i < MAX_MEANS && weights[i]; i++)
        v->result += sums[i] / weights[i];
    return true;
}
