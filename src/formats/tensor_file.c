#include "formats/tensor_file.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

bool vf_tensor_file_add(vf_tensor_file *s, vf_file_tensor tensor, const char *prefix,
                        const char *name, vf_error *error) {
    tensor.name = vf_format(error, "%s%s", prefix, name);
    if (tensor.name && VF_PUSH(s->tensors, error, tensor))
        return true;
    vf_free(tensor.name);
    return false;
}

const vf_file_tensor *vf_tensor_file_find(const vf_tensor_file *s, const char *name) {
    for (int i = 0; i < s->tensors.count; i++)
        if (strcmp(s->tensors.items[i].name, name) == 0)
            return &s->tensors.items[i];
    return NULL;
}

const char *vf_tensor_file_note(const vf_tensor_file *s, const char *key) {
    return json_string_value(json_object_get(s->metadata, key));
}

static const vf_file *file_of(const vf_tensor_file *s, const vf_file_tensor *tensor) {
    return tensor->is_in_partner ? &s->partner : &s->file;
}

// Where an element lies, and how many from there on are in order and without gaps.
static int64_t place_of(const vf_file_tensor *tensor, int64_t index, int64_t *run) {
    int64_t place = 0, within = 1;
    bool is_dense = true;
    *run = 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        place += index / within % tensor->sizes[i] * tensor->strides[i];
        is_dense = is_dense && (tensor->sizes[i] == 1 || tensor->strides[i] == within);
        within *= tensor->sizes[i];
        *run = is_dense ? within - index % within : *run;
    }
    return place;
}

static bool read_numbers(const vf_tensor_file *s, const vf_file_tensor *tensor, int64_t first,
                         int64_t count, float *values, vf_error *error) {
    for (int64_t done = 0, run = count; done < count; done += run) {
        int64_t place = tensor->is_strided ? place_of(tensor, first + done, &run) : first;
        run = vf_min(run, count - done);
        if (!vf_floats_read(file_of(s, tensor),
                            s->data_start + tensor->offset +
                                place * vf_file_type_bytes(tensor->type),
                            tensor->type, run, values + done, error))
            return false;
    }
    return true;
}

static bool read_norm(const vf_tensor_file *s, const vf_file_tensor *rows, int64_t row, float *norm,
                      vf_error *error) {
    float block[1024];
    double squares = 0;
    int64_t width = rows->elements / rows->sizes[0];
    for (int64_t done = 0; done < width; done += VF_COUNT(block)) {
        int64_t count = vf_min(VF_COUNT(block), width - done);
        if (!read_numbers(s, rows, row * width + done, count, block, error))
            return false;
        for (int64_t i = 0; i < count; i++)
            squares += (double)block[i] * block[i];
    }
    *norm = (float)sqrt(squares);
    return true;
}

bool vf_tensor_file_read(const vf_tensor_file *s, const vf_file_tensor *tensor, int64_t first,
                         int64_t count, float *values, vf_error *error) {
    if (tensor->type == VF_FILE_OTHER)
        return VF_FAIL(
            error, VF_BAD_INPUT,
            "%s: %s holds numbers of a type that voicefit does not read. Save it as float32.",
            file_of(s, tensor)->path, tensor->name);
    if (!tensor->norms_of)
        return read_numbers(s, tensor, first, count, values, error);
    bool ok = true;
    for (int64_t i = 0; ok && i < count; i++)
        ok = read_norm(s, &s->tensors.items[tensor->norms_of - 1], first + i, values + i, error);
    return ok;
}

void vf_tensor_file_close(vf_tensor_file *s) {
    vf_file_close(&s->file);
    vf_file_close(&s->partner);
    for (int i = 0; i < s->tensors.count; i++)
        vf_free(s->tensors.items[i].name);
    vf_free(s->tensors.items);
    json_decref(s->metadata);
    *s = (vf_tensor_file){0};
}

vf_sizes_phrase vf_sizes_text(int rank, const int64_t *sizes) {
    vf_sizes_phrase phrase = {"["};
    size_t length = 1;
    for (int i = 0; i < rank; i++)
        length += (size_t)snprintf(phrase.text + length, sizeof phrase.text - length, "%s%" PRId64,
                                   i ? ", " : "", sizes[i]);
    phrase.text[length] = ']';
    return phrase;
}

bool vf_has_sizes(const vf_file_tensor *tensor, int rank, const int64_t *sizes) {
    return tensor->rank == rank && memcmp(tensor->sizes, sizes, (size_t)rank * sizeof *sizes) == 0;
}
