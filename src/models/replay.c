#include "models/replay.h"

#include "base/buffer.h"
#include "base/numbers.h"

enum { BLOCK = 1024 };

static bool has_axes(const vf_file_tensor *tensor, vf_axes axes) {
    for (int i = 0; tensor->rank == axes.rank && i < axes.rank; i++)
        if (axes.sizes[i] < 0)
            axes.sizes[i] = vf_clamp(tensor->sizes[i], 1, -axes.sizes[i]);
    return vf_has_sizes(tensor, axes.rank, axes.sizes);
}

const vf_file_tensor *vf_replay_input(const vf_tensor_file *batch, const char *name, vf_axes axes,
                                      vf_error *error) {
    const vf_file_tensor *tensor = vf_tensor_file_find(batch, name);
    if (tensor && has_axes(tensor, axes))
        return tensor;
    vf_buffer wanted = {0};
    for (int i = 0; i < axes.rank; i++)
        vf_buffer_format(&wanted, error, "%s%s%lld", i ? ", " : "",
                         axes.sizes[i] < 0 ? "up to " : "", llabs(axes.sizes[i]));
    vf_error_set(error, VF_BAD_INPUT,
                 "%s: \"%s\" is %s, but this config needs [%s]. Give a batch of synthesis, and the "
                 "config that it was made with (--config).",
                 batch->file.path, name,
                 tensor ? vf_sizes_text(tensor->rank, tensor->sizes).text : "absent",
                 vf_buffer_text(&wanted));
    vf_free(wanted.items);
    return NULL;
}

bool vf_replay_read(const vf_replay *replay, const vf_file_tensor *tensor, int64_t first,
                    int64_t count, float *values, vf_error *error) {
    if (!vf_tensor_file_read(replay->batch, tensor, first, count, values, error))
        return false;
    return vf_all_finite(values, count) ||
           VF_FAIL(error, VF_BAD_INPUT, "%s: %s holds NaN or infinity. Make the batch again.",
                   replay->batch->file.path, tensor->name);
}

bool vf_replay_read_ids(const vf_replay *replay, const vf_file_tensor *tensor, int64_t first,
                        int64_t count, int choices, float *ids, vf_error *error) {
    if (!vf_replay_read(replay, tensor, first, count, ids, error))
        return false;
    for (int64_t i = 0; i < count; i++)
        if (ids[i] < 0 || ids[i] >= (float)choices || ids[i] != floorf(ids[i]))
            return VF_FAIL(error, VF_BAD_INPUT,
                           "%s: \"%s\" holds %g, but this config has only 0 to %d. Give the config "
                           "that the batch was made with (--config).",
                           replay->batch->file.path, tensor->name, ids[i], choices - 1);
    return true;
}

// Where element `i` of a matrix [channels, frames] lies among [frames][channels].
static int64_t transposed(const vf_file_tensor *tensor, int64_t i) {
    int64_t channels = tensor->sizes[tensor->rank - 2], frames = tensor->sizes[tensor->rank - 1];
    return i % frames * channels + i / frames;
}

static int64_t matrix_elements(const vf_file_tensor *tensor) {
    return tensor->sizes[tensor->rank - 2] * tensor->sizes[tensor->rank - 1];
}

bool vf_replay_read_frames(const vf_replay *replay, const vf_file_tensor *tensor, int64_t index,
                           float *frames, vf_error *error) {
    float block[BLOCK];
    for (int64_t done = 0, all = matrix_elements(tensor); done < all; done += BLOCK) {
        int64_t count = vf_min(BLOCK, all - done);
        if (!vf_replay_read(replay, tensor, index * all + done, count, block, error))
            return false;
        for (int64_t i = 0; i < count; i++)
            frames[transposed(tensor, done + i)] = block[i];
    }
    return true;
}

// Null on failure.
static const vf_file_tensor *output_named(vf_replay *replay, const char *name, vf_axes axes,
                                          vf_error *error) {
    vf_tensor_file *outputs = &replay->outputs;
    if (!vf_tensor_file_find(outputs, name))
        vf_tensor_file_declare(outputs, "", name, VF_FILE_F32, axes.rank, axes.sizes, error);
    return vf_tensor_file_find(outputs, name);
}

bool vf_replay_record(vf_replay *replay, const char *name, vf_axes axes, const float *values,
                      vf_error *error) {
    if (!replay)
        return true;
    const vf_file_tensor *tensor = output_named(replay, name, axes, error);
    return tensor &&
           vf_tensor_file_write(&replay->outputs, tensor, 0, tensor->elements, values, error);
}

bool vf_replay_record_frames(vf_replay *replay, const char *name, vf_axes axes, int64_t index,
                             const float *frames, vf_error *error) {
    if (!replay)
        return true;
    const vf_file_tensor *tensor = output_named(replay, name, axes, error);
    if (!tensor)
        return false;
    float block[BLOCK];
    for (int64_t done = 0, all = matrix_elements(tensor); done < all; done += BLOCK) {
        int64_t count = vf_min(BLOCK, all - done);
        for (int64_t i = 0; i < count; i++)
            block[i] = frames[transposed(tensor, done + i)];
        if (!vf_tensor_file_write(&replay->outputs, tensor, index * all + done, count, block,
                                  error))
            return false;
    }
    return true;
}
