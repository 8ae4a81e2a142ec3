#include "train/batch_file.h"

#include "base/strings.h"
#include "formats/safetensors.h"

enum { BLOCK = 1024 };

static vf_axes axes_of(const vf_field *field, int64_t clips, int64_t rows) {
    if (field->has_channels_last)
        return (vf_axes){3, {clips, field->leading_rows + rows, field->channels}};
    if (field->planes)
        return (vf_axes){4, {clips, field->planes, field->channels / field->planes, rows}};
    vf_axes axes = {1, {clips}};
    if (field->channels > 1 || field->axis == VF_PER_FRAME || field->has_channel_axis)
        axes.sizes[axes.rank++] = field->channels;
    if (field->rows > 1 || field->axis != VF_PER_CLIP || axes.rank > 1)
        axes.sizes[axes.rank++] = rows;
    return axes;
}

int vf_stored_batch_clips(const vf_tensor_file *file, vf_error *error) {
    const vf_file_tensor *first = file->tensors.items;
    if (file->tensors.count && first->rank && first->sizes[0] >= 1 && first->sizes[0] <= INT32_MAX)
        return (int)first->sizes[0];
    vf_error_set(error, VF_BAD_INPUT,
                 "%s is no batch, whose tensors all have a row for each clip. Give one that "
                 "training has saved, or the original's.",
                 file->file.path);
    return 0;
}

int64_t vf_stored_batch_step(const vf_tensor_file *file) {
    const char *note = vf_tensor_file_note(file, "batch_of_step");
    int64_t step = 0;
    return note && vf_parse_integer(note, &step) && step > 0 && step < INT64_MAX / 2 ? step : 1;
}

// The tensor may be longer along its `padded` axis, unless that is 0.
static const vf_file_tensor *find(const vf_tensor_file *file, const char *name, vf_axes axes,
                                  int padded, vf_error *error) {
    const vf_file_tensor *tensor = vf_tensor_file_find(file, name);
    if (tensor && padded && tensor->rank == axes.rank)
        axes.sizes[padded] = vf_max(axes.sizes[padded], tensor->sizes[padded]);
    if (tensor && vf_has_sizes(tensor, axes.rank, axes.sizes))
        return tensor;
    vf_error_set(error, VF_BAD_INPUT,
                 "%s: \"%s\" is %s, but this config needs %s. Give the config that the batch was "
                 "made with (--config).",
                 file->file.path, name,
                 tensor ? vf_sizes_text(tensor->rank, tensor->sizes).text : "absent",
                 vf_sizes_text(axes.rank, axes.sizes).text);
    return NULL;
}

static const vf_file_tensor *find_field(const vf_tensor_file *file, const vf_field *field,
                                        int clips, int64_t rows, vf_error *error) {
    vf_axes axes = axes_of(field, clips, rows);
    int along = field->has_channels_last ? 1 : axes.rank - 1;
    return find(file, field->name, axes, field->axis == VF_PER_CLIP ? 0 : along, error);
}

static bool read_lengths(vf_lengths *clip_lengths, const vf_model *model,
                         const vf_tensor_file *file, int clip, vf_error *error) {
    *clip_lengths = (vf_lengths){0};
    for (int f = 0; f < model->examples.fields.count; f++) {
        const vf_field *field = &model->examples.fields.items[f];
        if (field->axis == VF_PER_CLIP && !field->counts_samples)
            continue;
        const char *lengths_name = field->counts_samples ? field->name : field->lengths_name;
        const vf_file_tensor *lengths =
            find(file, lengths_name, (vf_axes){1, {model->batch_size}}, 0, error);
        float length = 0;
        if (!lengths || !vf_tensor_file_read(file, lengths, clip, 1, &length, error))
            return false;
        if (!(length >= 1 && length <= 0x1p24F && length == floorf(length)))
            return VF_FAIL(error, VF_BAD_INPUT,
                           "%s: \"%s\" holds %g, which is no length. Make the batch again.",
                           file->file.path, lengths_name, length);
        if (field->counts_samples) {
            clip_lengths->frames = vf_clip_frames(model, (int64_t)length);
            continue;
        }
        if (!find_field(file, field, model->batch_size, (int64_t)length, error))
            return false;
        if (field->axis == VF_PER_SYMBOL)
            clip_lengths->symbols = (int64_t)length;
        else
            clip_lengths->frames = (int64_t)length / model->frame_multiple * model->frame_multiple;
    }
    const vf_text_model *text = model->type->text;
    char name[VF_MESSAGE_BYTES / 2];
    snprintf(name, sizeof name, "%s: clip %d", file->file.path, clip);
    return !text || !text->check_clip ||
           text->check_clip(model, &(vf_clip_facts){name, *clip_lengths}, error);
}

static bool check_values(const vf_field *field, const float *values, int64_t count,
                         const char *path, vf_error *error) {
    if (!vf_all_finite(values, count))
        return VF_FAIL(error, VF_BAD_INPUT, "%s: %s holds NaN or infinity. Make the batch again.",
                       path, field->name);
    for (int64_t i = 0; field->choices && i < count; i++)
        if (values[i] < 0 || values[i] >= (float)field->choices || values[i] != floorf(values[i]))
            return VF_FAIL(error, VF_BAD_INPUT,
                           "%s: \"%s\" holds %g, but this config has only 0 to %d. Give the config "
                           "that the batch was made with (--config).",
                           path, field->name, values[i], field->choices - 1);
    return true;
}

// Between a field in memory and its tensor, in one direction or the other. Writing pads with zeros.
static bool move_field(const vf_batch *batch, const vf_field *field, float *values,
                       const vf_tensor_file *from, vf_tensor_file *to, const vf_file_tensor *tensor,
                       vf_error *error) {
    // With its channels last, a field lies in the file as if it had only one.
    int64_t width = field->has_channels_last ? field->channels : 1,
            lead = field->leading_rows * width;
    int64_t channels = field->channels / width, padded = tensor->elements / batch->count / channels;
    float run[BLOCK];
    for (int clip = 0; clip < batch->count; clip++) {
        int64_t rows = vf_field_rows(field, batch->lengths[clip]) * width,
                end = to ? padded - lead : rows;
        for (int64_t channel = 0; channel < channels; channel++)
            for (int64_t row = to ? -lead : 0; row < end; row += BLOCK) {
                int64_t count = vf_min(BLOCK, end - row);
                int64_t first = (clip * channels + channel) * padded + lead + row;
                for (int64_t i = 0; to && i < count; i++)
                    run[i] =
                        row + i >= 0 && row + i < rows ? values[(row + i) * channels + channel] : 0;
                if (to ? !vf_tensor_file_write(to, tensor, first, count, run, error)
                       : !vf_tensor_file_read(from, tensor, first, count, run, error))
                    return false;
                for (int64_t i = 0; !to && i < count; i++)
                    values[(row + i) * channels + channel] = run[i];
            }
        values += rows * channels;
    }
    return true;
}

static int64_t longest_rows(const vf_batch *batch, const vf_field *field) {
    int64_t rows = 0;
    for (int clip = 0; clip < batch->count; clip++)
        rows = vf_max(rows, vf_field_rows(field, batch->lengths[clip]));
    return rows;
}

bool vf_batch_read(vf_batch *batch, const vf_model *model, const vf_tensor_file *file,
                   vf_error *error) {
    const vf_fields *fields = &model->examples.fields;
    int clips = model->batch_size;
    *batch = (vf_batch){clips, .lengths = vf_alloc(clips, sizeof(vf_lengths), error),
                        .longest_seconds = model->example_seconds};
    vf_lengths total = {0};
    for (int clip = 0; clip < clips; clip++) {
        if (!batch->lengths || !read_lengths(&batch->lengths[clip], model, file, clip, error))
            return false;
        total = vf_lengths_sum(total, batch->lengths[clip]);
        batch->longest_seconds = fmax(
            batch->longest_seconds, vf_mel_seconds(&model->features, batch->lengths[clip].frames));
    }
    for (int f = 0; f < fields->count; f++) {
        const vf_field *field = &fields->items[f];
        const vf_file_tensor *tensor =
            find_field(file, field, clips, longest_rows(batch, field), error);
        batch->floats[f] = vf_field_floats(field, clips, total);
        if (!tensor || !(batch->fields[f] = vf_alloc(batch->floats[f], sizeof(float), error)) ||
            !move_field(batch, field, batch->fields[f], file, NULL, tensor, error) ||
            !check_values(field, batch->fields[f], batch->floats[f], file->file.path, error))
            return false;
    }
    return true;
}

static bool declare(vf_tensor_file *file, const vf_batch *batch, const vf_field *field,
                    vf_error *error) {
    vf_axes axes = axes_of(field, batch->count, longest_rows(batch, field));
    return (field->choices ? vf_safetensors_declare_integers : vf_safetensors_declare)(
               file, "", field->name, axes.rank, axes.sizes, error) &&
           (field->axis == VF_PER_CLIP || vf_tensor_file_find(file, field->lengths_name) ||
            vf_safetensors_declare_integers(file, "", field->lengths_name, 1, axes.sizes, error));
}

static bool write_field(vf_tensor_file *file, const vf_batch *batch, const vf_field *field,
                        float *values, vf_error *error) {
    const vf_file_tensor *lengths =
        field->lengths_name ? vf_tensor_file_find(file, field->lengths_name) : NULL;
    for (int clip = 0; lengths && clip < batch->count; clip++) {
        float length = (float)vf_field_rows(field, batch->lengths[clip]);
        if (!vf_tensor_file_write(file, lengths, clip, 1, &length, error))
            return false;
    }
    return move_field(batch, field, values, NULL, file, vf_tensor_file_find(file, field->name),
                      error);
}

bool vf_batch_write(const vf_batch *batch, const vf_model *model, int64_t step, const char *path,
                    vf_error *error) {
    const vf_fields *fields = &model->examples.fields;
    vf_tensor_file file = {0};
    char number[24];
    snprintf(number, sizeof number, "%" PRId64, step);
    bool ok = vf_safetensors_add_note(&file, "batch_of_step", number, error);
    for (int f = 0; ok && f < fields->count; f++)
        ok = declare(&file, batch, &fields->items[f], error);
    ok = ok && vf_safetensors_create(&file, path, error);
    for (int f = 0; ok && f < fields->count; f++)
        ok = write_field(&file, batch, &fields->items[f], batch->fields[f], error);
    ok = ok && vf_file_commit(&file.file, error);
    vf_tensor_file_close(&file);
    return ok;
}
