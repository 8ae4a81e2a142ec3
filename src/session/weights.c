#include "session/weights.h"

#include "checkpoint/retention.h"
#include "formats/checksum.h"
#include "session/continuation.h"
#include "session/lora_merge.h"
#include "session/pipeline.h"
#include "session/state_dict.h"

static bool is_in_files(const vf_param *param, bool moments) {
    return vf_is_saved(param->role) && (moments || param->role != VF_OPTIMIZER_STATE);
}

bool vf_weights_match(vf_session *s, bool resuming) {
    if (!vf_checkpoint_path(&s->checkpoint))
        return true;
    if (s->type->licence_notice)
        vf_logf(s->log, "%s", s->type->licence_notice);
    if (!s->checkpoint.is_continued)
        return vf_check_state_dict(s, resuming);
    bool has_all_moments = vf_checkpoint_is_ours(&s->checkpoint) &&
                           vf_tensor_file_has_prefix(&s->checkpoint.weights, VF_MOMENT_PREFIX);
    if (!vf_check_state_dict(s, has_all_moments) || !vf_continuation_add_optimizer_state(s))
        return false;
    vf_continuation_announce(s);
    return true;
}

static bool has_shapes(const vf_runner *runner, int c, const vf_weights_file *source,
                       vf_error *error) {
    const vf_on_demand_component *component = &runner->components[c];
    for (int i = component->params.first; i < component->params.end; i++) {
        const vf_param *param = &runner->params.items[i];
        const vf_file_tensor *tensor = vf_tensor_of(component, param);
        if (!tensor || !vf_has_sizes(tensor, param->axes.rank, param->axes.sizes))
            return VF_FAIL(error, VF_BAD_INPUT,
                           "%s is not the %s of this config: %s is %s there, but should be %s. %s",
                           component->file->file.path, source->title,
                           param->name + strlen(source->prefix),
                           tensor ? vf_sizes_text(tensor->rank, tensor->sizes).text : "absent",
                           vf_sizes_text(param->axes.rank, param->axes.sizes).text, source->remedy);
    }
    return true;
}

static bool open_own_file(vf_session *s, vf_runner *runner, int c, vf_checkpoint *file,
                          vf_error *error) {
    const vf_weights_file *source = s->type->components[c].file;
    if (source->name)
        return vf_open_pipeline_file(s, c, &file->weights);
    const char *path = source->find(s->model, &s->config, error);
    runner->components[c].file = &file->weights;
    return path && vf_checkpoint_open(file, path, s->log, error);
}

bool vf_open_weights_files(vf_session *s, vf_runner *runner, vf_checkpoint files[VF_MAX_COMPONENTS],
                           vf_error *error) {
    for (int c = 0; s->type->components[c].name; c++) {
        const vf_weights_file *source = s->type->components[c].file;
        if (s->type->components[c].is_reloaded)
            runner->components[c].file = &s->checkpoint.weights;
        if (!source || !runner->components[c].params.end || runner->components[c].file ||
            (source->is_needed && !source->is_needed(s->model)))
            continue;
        if (!open_own_file(s, runner, c, &files[c], error) ||
            !has_shapes(runner, c, source, error)) {
            runner->components[c].file = NULL;
            vf_checkpoint_close(&files[c]);
            return false;
        }
    }
    return true;
}

bool vf_take_arena(vf_session *s) {
    if (s->device.family)
        s->device_bytes = vf_peak_bytes(&s->runner.arena, s->usage, &s->plan);
    return vf_arena_allocate(&s->runner.arena, s->plan.bytes, s->error);
}

// A blank's row comes after the symbols', however many those have become.
static bool load_embedding(vf_session *s, const vf_checkpoint *checkpoint, int index,
                           const vf_file_tensor *tensor) {
    const vf_param *param = &s->runner.params.items[index];
    vf_file_tensor symbols = *tensor;
    symbols.elements = checkpoint->symbol_rows * param->shape.channels;
    int64_t blank_floats = tensor->elements - symbols.elements, size = sizeof(float);
    int64_t place =
        s->runner.arena.param_offsets[index] + (vf_elements(param->shape) - blank_floats) * size;
    return vf_transfer_to_param(&s->runner.transfer, &s->runner.arena, index, s->model->seed,
                                &checkpoint->weights, &symbols, s->error) &&
           (!blank_floats ||
            (vf_tensor_file_read(&checkpoint->weights, tensor, symbols.elements, blank_floats,
                                 s->runner.transfer.in_file, s->error) &&
             vf_arena_write(&s->runner.arena, place, s->runner.transfer.in_file,
                            blank_floats * size, s->error)));
}

// In a file a kernel's row is [input][tap], so the voice's is the start of the model's.
static bool load_widened(vf_session *s, const vf_checkpoint *checkpoint, int index,
                         const vf_file_tensor *tensor) {
    vf_shape shape = s->runner.params.items[index].shape;
    int64_t given = tensor->elements / shape.rows;
    for (int64_t row = 0; row < shape.rows; row++) {
        float *values =
            memset(s->runner.transfer.in_file, 0, (size_t)shape.channels * sizeof(float));
        if (!vf_tensor_file_read(&checkpoint->weights, tensor, row * given, given, values,
                                 s->error) ||
            !vf_transfer_rows_to_param(&s->runner.transfer, &s->runner.arena, index,
                                       row * shape.channels, shape.channels, &checkpoint->weights,
                                       s->error))
            return false;
    }
    return true;
}

static bool load_param(vf_session *s, const vf_checkpoint *checkpoint, int index, bool resuming) {
    const vf_param *param = &s->runner.params.items[index];
    const vf_file_tensor *tensor = NULL;
    bool moments = resuming || checkpoint->is_continued || vf_has_average(checkpoint, param);
    vf_param_match match = is_in_files(param, moments) && !param->is_never_loaded
                               ? vf_match_param(s, checkpoint, param, &tensor)
                               : VF_MISSING;
    if (match == VF_GROWN && vf_is_embedding(s, param))
        return load_embedding(s, checkpoint, index, tensor);
    if (match == VF_WIDENED)
        return load_widened(s, checkpoint, index, tensor);
    if (match == VF_EXACT && checkpoint->merges_adapters && vf_has_adapter(checkpoint, tensor))
        return vf_load_merged(s, index, tensor);
    return vf_transfer_to_param(&s->runner.transfer, &s->runner.arena, index, s->model->seed,
                                &checkpoint->weights, tensor, s->error);
}

bool vf_weights_load(vf_session *s, const vf_checkpoint *checkpoint, vf_param_range indices,
                     bool resuming) {
    for (int i = indices.first; i < indices.end; i++)
        if (!vf_is_on_demand(s->runner.params.items[i].role) &&
            !load_param(s, checkpoint, i, resuming))
            return false;
    return true;
}

bool vf_weights_start(vf_session *s, bool resuming) {
    s->skipped_steps =
        resuming || s->checkpoint.is_continued ? s->checkpoint.train_state.skipped_steps : 0;
    return vf_take_arena(s) &&
           vf_weights_load(s, &s->checkpoint, (vf_param_range){0, s->runner.params.count},
                           resuming);
}

bool vf_weights_declare(const vf_session *s, vf_tensor_file *file, const char *prefix, bool moments,
                        vf_error *error) {
    for (int i = 0; i < s->runner.params.count; i++) {
        const vf_param *param = &s->runner.params.items[i];
        if (is_in_files(param, moments) &&
            !vf_safetensors_declare(file, prefix, param->name, param->axes.rank, param->axes.sizes,
                                    error))
            return false;
    }
    return true;
}

bool vf_weights_write(vf_session *s, vf_tensor_file *file, int first_tensor, bool moments,
                      vf_error *error) {
    const vf_file_tensor *tensor = file->tensors.items + first_tensor;
    for (int i = 0; i < s->runner.params.count; i++) {
        const vf_param *param = &s->runner.params.items[i];
        if (is_in_files(param, moments) &&
            !vf_transfer_from_param(&s->runner.transfer, &s->runner.arena, i, file, tensor++,
                                    error))
            return false;
    }
    return true;
}

int64_t vf_checkpoint_bytes(const vf_session *s) {
    int64_t bytes = 256 * VF_KIB; // of its header
    for (int i = 0; i < s->runner.params.count; i++)
        if (is_in_files(&s->runner.params.items[i], true))
            bytes += vf_elements(s->runner.params.items[i].shape) * (int64_t)sizeof(float);
    return bytes;
}

bool vf_checkpoint_save(vf_session *s, const char *run, vf_train_state train_state,
                        vf_error *error) {
    vf_tensor_file file = {0};
    char *path = vf_step_checkpoint_path(run, train_state.step, error);
    bool ok = path && vf_checkpoint_add_metadata(&file, s->type, &s->config, train_state, error) &&
              vf_weights_declare(s, &file, "", true, error) &&
              vf_safetensors_create(&file, path, error) &&
              vf_weights_write(s, &file, 0, true, error) && vf_checksum_commit(&file, error);
    vf_tensor_file_close(&file);
    vf_free(path);
    return ok;
}
