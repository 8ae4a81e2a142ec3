// `replay --steps 0`: speaks as `speak` does, but from a stored batch that holds the text, the
// voice and every random draw. It is for comparing with the original.
#include "api/commands.h"
#include "formats/checksum.h"
#include "infer/synthesizer.h"
#include "models/registry.h"
#include "session/fit.h"
#include "session/outputs.h"
#include "session/pipeline.h"
#include "session/resolve_config.h"
#include "session/weights.h"

// Only the model's own limits apply.
static const vf_speech_limit no_limit = {1e6, INT32_MAX};

enum { BLOCK = 4096 };

typedef struct {
    vf_session session;
    vf_tensor_file batch, result;
    vf_replay replay;
    vf_synthesizer synthesizer;
    float *speaker;
    vf_file audio; // apart from the other outputs, since it comes in pieces
} synthesis;

static bool can_replay(const vf_model_class *type) {
    return type->replay_speaker || type->pipeline;
}

static bool open_model(synthesis *x, const char *model, const char *batch, const char *out) {
    vf_session *s = &x->session;
    s->takes_ids = true;
    s->speech_limit = no_limit;
    if (!vf_resolve_config(s, model, s->options->init) || !vf_choose_pipeline(s, true))
        return false;
    if (!can_replay(s->type))
        return VF_FAIL(s->error, VF_BAD_INPUT,
                       "--steps 0 replays a synthesis of %s, not of %s. Give 1 step or more.",
                       vf_model_names(can_replay).text, s->type->name);
    if (out && !(vf_check_not_overwriting(out, batch, s->error) &&
                 vf_may_write(s, "--out", out, VF_FORMAT_SAFETENSORS)))
        return false;
    s->config.batch = x->replay.batch = &x->batch;
    if (!vf_safetensors_open(&x->batch, batch, s->error) || !vf_session_open_model(s, VF_GENERATE))
        return false;
    x->synthesizer = (vf_synthesizer){s->model, &s->runner};
    return vf_weights_match(s, false) &&
           vf_open_weights_files(s, &s->runner, s->weights_files, s->error);
}

static bool open_workload(void *context) {
    synthesis *x = context;
    vf_session *s = &x->session;
    x->speaker = vf_alloc(vf_speaker_floats(s->model), sizeof(float), s->error);
    return x->speaker && vf_synthesizer_open(&x->synthesizer, s->error);
}

static void close_workload(void *context) {
    synthesis *x = context;
    vf_synthesizer_close(&x->synthesizer);
    vf_free(x->speaker);
    x->speaker = NULL;
}

static bool start(synthesis *x) {
    vf_session *s = &x->session;
    return vf_fit_synthesizer(s, &x->synthesizer,
                              (vf_workload){open_workload, close_workload, x}) &&
           vf_file_open_scratch(&x->replay.outputs.file, s->error) &&
           vf_file_open_scratch(&x->audio, s->error) && vf_weights_start(s, false);
}

static bool read_text(synthesis *x, vf_request *request) {
    const vf_session *s = &x->session;
    const vf_file_tensor *text = vf_replay_input(
        &x->batch, "text", (vf_axes){1, {VF_UP_TO(s->model->max_speech.symbols)}}, s->error);
    if (!text)
        return false;
    const vf_param *table = s->runner.params.items;
    while (strcmp(table->name, s->type->text->embedding) != 0)
        table++;
    request->symbols = x->synthesizer.symbols;
    request->lengths.symbols = text->elements;
    return vf_replay_read_ids(&x->replay, text, 0, text->elements, (int)table->shape.rows,
                              x->synthesizer.symbols, s->error);
}

static bool keep_audio(void *context, vf_excerpt audio, int64_t first, int64_t count,
                       vf_error *error) {
    synthesis *x = context;
    int64_t hop = x->session.model->speech_hop;
    return vf_file_append_bytes(&x->audio, audio.samples + (first * hop - audio.first),
                                count * hop * (int64_t)sizeof(float), error);
}

static bool synthesise(synthesis *x) {
    vf_session *s = &x->session;
    vf_request request = {.speaker_embedding = x->speaker,
                          .speed = 1,
                          .variation = -1,
                          .seed = s->model->seed,
                          .replay = &x->replay};
    vf_sink sink = {keep_audio, x};
    return read_text(x, &request) &&
           s->type->replay_speaker(s->model, &s->runner, &x->replay, x->speaker, s->error) &&
           vf_generate(&x->synthesizer, &request, &sink, s->error);
}

static bool copy_tensor(synthesis *x, const vf_file_tensor *to, const vf_file *from,
                        int64_t offset) {
    float block[BLOCK];
    for (int64_t done = 0, size = sizeof *block; done < to->elements; done += BLOCK) {
        int64_t count = vf_min(BLOCK, to->elements - done);
        if (!vf_file_read(from, offset + done * size, block, count * size, x->session.error) ||
            !vf_tensor_file_write(&x->result, to, done, count, block, x->session.error))
            return false;
    }
    return true;
}

static bool write_result(synthesis *x, const char *out) {
    vf_error *error = x->session.error;
    const vf_tensor_file *outputs = &x->replay.outputs;
    const vf_file_tensor *recorded = outputs->tensors.items;
    int count = outputs->tensors.count;
    int64_t samples = x->audio.bytes / (int64_t)sizeof(float);
    for (int i = 0; i < count; i++)
        vf_safetensors_declare(&x->result, "out/", recorded[i].name, recorded[i].rank,
                               recorded[i].sizes, error);
    vf_safetensors_declare(&x->result, "out/", "audio", 1, &samples, error);
    if (error->status != VF_OK || !vf_checksum_reserve(&x->result, error) ||
        !vf_safetensors_create(&x->result, out, error))
        return false;

    for (int i = 0; i < count; i++)
        if (!copy_tensor(x, &x->result.tensors.items[i], &outputs->file, recorded[i].offset))
            return false;
    return copy_tensor(x, &x->result.tensors.items[count], &x->audio, 0) &&
           vf_checksum_commit(&x->result, error);
}

void vf_replay_synthesis(voicefit_job *job, const char *model, const char *batch, const char *out) {
    synthesis x = {vf_session_for(job, VF_USE_DEVICE)};
    if (open_model(&x, model, batch, out) && start(&x) && synthesise(&x) && out)
        write_result(&x, out);
    close_workload(&x);
    vf_file_close(&x.audio);
    vf_tensor_file_close(&x.replay.outputs);
    vf_tensor_file_close(&x.result);
    vf_tensor_file_close(&x.batch);
    vf_session_close(&x.session);
}
