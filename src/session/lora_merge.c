#include "session/lora_merge.h"

#include "base/strings.h"
#include "nn/linear.h"

// A matrix [in, out] gains scale times down [in, rank] times up [rank, out].
typedef struct {
    const vf_file_tensor *down, *up;
    float scale;
    float *ups, *down_row;
} adapter;

static const vf_file_tensor *find_half(const vf_tensor_file *file, const char *prefix,
                                       const char *weight, const char *half) {
    char name[3 * VF_NAME_BYTES];
    snprintf(name, sizeof name, "%s" VF_LORA_PREFIX "%s.%s", prefix, weight, half);
    return vf_tensor_file_find(file, name);
}

static bool has_lost(const vf_session *s, const char *name) {
    return VF_FAIL(s->error, VF_BAD_INPUT,
                   "%s has lost a part of %s, or its shape. Use an earlier or intact copy.",
                   vf_checkpoint_path(&s->checkpoint), name);
}

static bool open_adapter(adapter *a, const vf_session *s, const vf_file_tensor *matrix) {
    int64_t rank = a->down->sizes[1];
    if (matrix->rank != 2 || !a->up ||
        !vf_has_sizes(a->down, 2, (int64_t[]){matrix->sizes[0], rank}) ||
        !vf_has_sizes(a->up, 2, (int64_t[]){rank, matrix->sizes[1]}))
        return has_lost(s, matrix->name);
    a->ups = vf_alloc(a->up->elements, sizeof(float), s->error);
    a->down_row = vf_alloc(rank, sizeof(float), s->error);
    return a->ups && a->down_row &&
           vf_tensor_file_read(&s->checkpoint.weights, a->up, 0, a->up->elements, a->ups, s->error);
}

// The correction is summed apart, so that a large weight does not swallow its terms one by one.
static bool correct_row(const adapter *a, const vf_session *s, int64_t row, float *values) {
    int64_t rank = a->up->sizes[0], width = a->up->sizes[1];
    float *sum = memset(s->runner.transfer.in_memory, 0, (size_t)width * sizeof(float));
    if (!vf_tensor_file_read(&s->checkpoint.weights, a->down, row * rank, rank, a->down_row,
                             s->error))
        return false;
    for (int64_t r = 0; r < rank; r++) {
        const float *up = a->ups + r * width, factor = a->down_row[r];
#pragma omp simd
        for (int64_t i = 0; i < width; i++)
            sum[i] += factor * up[i];
    }
    for (int64_t i = 0; i < width; i++)
        values[i] += a->scale * sum[i];
    return true;
}

// Where the merged numbers go: to a tensor of a file, or else to a parameter.
typedef struct {
    vf_tensor_file *file;
    const vf_file_tensor *tensor;
    int param;
} destination;

static bool copy(adapter a, vf_session *s, const vf_file_tensor *from, destination to) {
    float *values = s->runner.transfer.in_file;
    bool ok = !a.down || open_adapter(&a, s, from);
    int64_t width = a.down ? from->sizes[1] : 1, piece = s->runner.transfer.floats / width * width;
    for (int64_t done = 0; ok && done < from->elements; done += piece) {
        int64_t count = vf_min(piece, from->elements - done);
        ok = vf_tensor_file_read(&s->checkpoint.weights, from, done, count, values, s->error);
        for (int64_t at = 0; ok && a.down && at < count; at += width)
            ok = correct_row(&a, s, (done + at) / width, values + at);
        ok = ok &&
             (to.file ? vf_tensor_file_write(to.file, to.tensor, done, count, values, s->error)
                      : vf_transfer_rows_to_param(&s->runner.transfer, &s->runner.arena, to.param,
                                                  done, count, &s->checkpoint.weights, s->error));
    }
    vf_free(a.ups);
    vf_free(a.down_row);
    return ok;
}

static adapter adapter_of(const vf_checkpoint *checkpoint, const char *prefix, const char *name) {
    return (adapter){find_half(&checkpoint->weights, prefix, name, "down"),
                     find_half(&checkpoint->weights, prefix, name, "up"),
                     checkpoint->adapter_scale};
}

bool vf_has_adapter(const vf_checkpoint *checkpoint, const vf_file_tensor *tensor) {
    return adapter_of(checkpoint, "", tensor->name).down != NULL;
}

bool vf_load_merged(vf_session *s, int param, const vf_file_tensor *tensor) {
    return copy(adapter_of(&s->checkpoint, "", tensor->name), s, tensor,
                (destination){.param = param});
}

bool vf_write_merged(vf_session *s, vf_tensor_file *file, const vf_file_tensor *tensor) {
    const vf_tensor_file *checkpoint = &s->checkpoint.weights;
    bool has_adapters = vf_tensor_file_has_prefix(checkpoint, VF_LORA_PREFIX);
    const char *prefix =
        has_adapters && vf_starts_with(tensor->name, VF_AVERAGE_PREFIX) ? VF_AVERAGE_PREFIX : "";
    const char *name = tensor->name + strlen(prefix);
    const vf_file_tensor *from = vf_tensor_file_find(checkpoint, name);
    if (!from || !vf_has_sizes(from, tensor->rank, tensor->sizes))
        return has_lost(s, name);
    return copy(adapter_of(&s->checkpoint, prefix, name), s, from, (destination){file, tensor});
}
