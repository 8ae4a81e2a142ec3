// A tensor moves in units, within each of which its axes change places: a row of a shared tensor,
// or a padded clip of a batched one.
#include "runtime/transfer.h"

#include "os/folder.h"
#include "os/parallel_for.h"

enum { DEFAULT_FLOATS = 32768, DISCRETE_FLOATS = 32 * DEFAULT_FLOATS };
enum { FLOATS_A_JOB = 16384, MAX_THREADS = 16 };
#define THREAD_BYTES (64 * VF_KIB)

static bool allocate(vf_transfer *t, const vf_params *params, const vf_graph *graph,
                     vf_error *error) {
    for (int i = 0; i < params->count; i++)
        t->floats = vf_max(t->floats, params->items[i].shape.channels);
    for (int i = 0; graph && i < graph->outputs.count; i++) {
        vf_shape shape = graph->outputs.items[i].shape;
        t->floats = vf_max(t->floats, vf_longest_clip(shape) * shape.channels);
    }
    t->in_memory = vf_alloc(t->floats, sizeof(float), error);
    t->in_file = vf_alloc(t->floats, sizeof(float), error);
    return t->in_memory && t->in_file;
}

bool vf_transfer_open(vf_transfer *t, const vf_params *params, const vf_graph *graph,
                      vf_error *error) {
    *t = (vf_transfer){DEFAULT_FLOATS, .threads = 1};
    return allocate(t, params, graph, error);
}

bool vf_transfer_open_discrete(vf_transfer *t, const vf_params *params, const vf_graph *graph,
                               int threads, vf_error *error) {
    *t = (vf_transfer){DEFAULT_FLOATS, .threads = (int)vf_min(threads, MAX_THREADS)};
    for (int i = 0; i < params->count; i++)
        t->floats = vf_clamp(vf_elements(params->items[i].shape), t->floats, DISCRETE_FLOATS);
    vf_charge(MAX_THREADS * THREAD_BYTES);
    return allocate(t, params, graph, error);
}

void vf_transfer_close(vf_transfer *t) {
    vf_free(t->in_memory);
    vf_free(t->in_file);
    *t = (vf_transfer){0};
}

// Transposes each [rows][columns] matrix in `floats` numbers.
static void swap_axes(float *to, const float *from, int64_t floats, int64_t rows, int64_t columns) {
    if (rows == 1 || columns == 1) {
        memcpy(to, from, (size_t)floats * sizeof *to);
        return;
    }
    for (int64_t at = 0; at < floats; at += rows * columns)
        for (int64_t column = 0; column < columns; column++)
            for (int64_t row = 0; row < rows; row++)
                to[at + column * rows + row] = from[at + row * columns + column];
}

// How many floats of a shared tensor to move next, in whole rows.
static int64_t next_floats(const vf_transfer *t, vf_shape shape, int64_t done) {
    return vf_min(t->floats / shape.channels * shape.channels, vf_elements(shape) - done);
}

// From `in_file` to `in_memory`.
static bool accept_rows(vf_transfer *t, const vf_param *param, const vf_tensor_file *file,
                        int64_t floats, vf_error *error) {
    int64_t taps = vf_max(param->axes.kernel_size, 1);
    swap_axes(t->in_memory, t->in_file, floats, param->shape.channels / taps, taps);
    return vf_all_finite(t->in_memory, floats) ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "%s: %s holds NaN or infinity. Use an earlier or intact copy.", file->file.path,
                   param->name);
}

static int64_t bytes_before(vf_shape shape, int64_t element) {
    return element / shape.channels * vf_row_bytes(shape);
}

// Both move whole rows between float32 and their own type, by way of `in_file`.
static bool fetch(vf_transfer *t, const vf_arena *arena, int64_t offset, vf_shape shape,
                  int64_t floats, float *values, vf_error *error) {
    shape.rows = floats / shape.channels;
    if (!vf_arena_read(arena, offset, t->in_file, vf_shape_bytes(shape), error))
        return false;
    vf_unpack(values, t->in_file, shape);
    return true;
}

static bool send(vf_transfer *t, const vf_arena *arena, int64_t offset, vf_shape shape,
                 int64_t floats, const float *values, vf_error *error) {
    shape.rows = floats / shape.channels;
    if (shape.type != VF_F32)
        vf_pack(t->in_file, values, shape);
    return vf_arena_write(arena, offset, shape.type == VF_F32 ? values : t->in_file,
                          vf_shape_bytes(shape), error);
}

// The weight whose moving average a parameter is, or -1.
static int weight_behind(const vf_params *params, int index) {
    for (int i = 0; i < index; i++)
        if (params->items[i].average == index)
            return i;
    return -1;
}

// Rows of a parameter that are to get their starting values.
typedef struct {
    const vf_param *param;
    uint64_t seed;
    int64_t first, count;
    float *values;
} new_rows;

static int64_t rows_a_job(const new_rows *rows) {
    return vf_ceil_div(FLOATS_A_JOB, rows->param->shape.channels);
}

static bool initialise_some(void *context, int64_t job, vf_error *error) {
    (void)error;
    const new_rows *rows = context;
    int64_t first = job * rows_a_job(rows), end = vf_min(first + rows_a_job(rows), rows->count);
    for (int64_t row = first; row < end; row++)
        rows->param->init(rows->param, rows->seed, rows->first + row,
                          rows->values + row * rows->param->shape.channels);
    return true;
}

static bool initialise(const vf_transfer *t, new_rows rows, vf_error *error) {
    int64_t jobs = rows.param->init ? vf_ceil_div(rows.count, rows_a_job(&rows)) : 0;
    return !jobs || vf_parallel_for(
                        (vf_item_loop){jobs, t->threads, initialise_some, .context = &rows}, error);
}

bool vf_transfer_to_param(vf_transfer *t, const vf_arena *arena, int index, uint64_t seed,
                          const vf_tensor_file *file, const vf_file_tensor *tensor,
                          vf_error *error) {
    const vf_param *param = &arena->params->items[index];
    int64_t width = param->shape.channels;
    int weight = weight_behind(arena->params, index);
    for (int64_t done = 0, floats = 0; done < vf_elements(param->shape); done += floats) {
        floats = next_floats(t, param->shape, done);
        int64_t given = tensor ? vf_clamp(tensor->elements - done, 0, floats) : 0;
        if (given && !(vf_tensor_file_read(file, tensor, done, given, t->in_file, error) &&
                       accept_rows(t, param, file, given, error)))
            return false;
        memset(t->in_memory + given, 0, (size_t)(floats - given) * sizeof(float));
        if (weight >= 0 && given < floats &&
            !fetch(t, arena,
                   arena->param_offsets[weight] + bytes_before(param->shape, done + given),
                   param->shape, floats - given, t->in_memory + given, error))
            return false;
        new_rows rest = {param, seed, (done + given) / width, vf_ceil_div(floats - given, width),
                         t->in_memory + given};
        if (!initialise(t, rest, error) ||
            !send(t, arena, arena->param_offsets[index] + bytes_before(param->shape, done),
                  param->shape, floats, t->in_memory, error))
            return false;
    }
    return true;
}

bool vf_transfer_rows_to_param(vf_transfer *t, const vf_arena *arena, int index, int64_t first,
                               int64_t floats, const vf_tensor_file *file, vf_error *error) {
    const vf_param *param = &arena->params->items[index];
    return accept_rows(t, param, file, floats, error) &&
           send(t, arena, arena->param_offsets[index] + bytes_before(param->shape, first),
                param->shape, floats, t->in_memory, error);
}

typedef struct {
    vf_tensor_file *file;
    const vf_file_tensor *tensor;
    int64_t unit_floats, kernel_size;
    bool must_be_finite;
} destination;

// Writes whole units, of which the first `floats` numbers come from the arena.
static bool write_units(vf_transfer *t, const vf_arena *arena, int64_t offset, vf_shape shape,
                        int64_t floats, destination to, int64_t first, vf_error *error) {
    int64_t padded = vf_round_up(floats, to.unit_floats), taps = vf_max(to.kernel_size, 1);
    if (!fetch(t, arena, offset, shape, floats, t->in_memory, error))
        return false;
    if (to.must_be_finite && !vf_all_finite(t->in_memory, floats))
        return VF_FAIL(error, VF_FAILED,
                       "%s is no longer finite, so %s was not written. Training has diverged: "
                       "lower learning_rate.",
                       to.tensor->name, vf_path_shown(to.file->file.path).text);
    memset(t->in_memory + floats, 0, (size_t)(padded - floats) * sizeof(float));
    swap_axes(t->in_file, t->in_memory, padded, taps, to.unit_floats / taps);
    return vf_tensor_file_write(to.file, to.tensor, first, padded, t->in_file, error);
}

static bool write_shared(vf_transfer *t, const vf_arena *arena, int64_t offset, vf_shape shape,
                         destination to, vf_error *error) {
    for (int64_t done = 0; done < vf_elements(shape); done += next_floats(t, shape, done))
        if (!write_units(t, arena, offset + bytes_before(shape, done), shape,
                         next_floats(t, shape, done), to, done, error))
            return false;
    return true;
}

bool vf_transfer_from_param(vf_transfer *t, const vf_arena *arena, int index, vf_tensor_file *file,
                            const vf_file_tensor *tensor, vf_error *error) {
    const vf_param *param = &arena->params->items[index];
    destination to = {file, tensor, param->shape.channels, param->axes.kernel_size,
                      .must_be_finite = true};
    return write_shared(t, arena, arena->param_offsets[index], param->shape, to, error);
}

bool vf_transfer_output(vf_transfer *t, const vf_arena *arena, const vf_output_rows *output,
                        int taps, vf_tensor_file *file, const vf_file_tensor *tensor,
                        vf_error *error) {
    vf_shape shape = output->shape;
    if (!shape.clips)
        return write_shared(t, arena, output->offset, shape,
                            (destination){file, tensor, shape.channels, taps}, error);
    destination to = {file, tensor, tensor->elements / tensor->sizes[0], taps};
    for (int clip = 0; clip < shape.clips; clip++)
        if (!write_units(t, arena,
                         output->offset + vf_clip_start(shape, clip) * vf_row_bytes(shape), shape,
                         vf_clip_rows(shape, clip) * shape.channels, to,
                         (shape.first_clip + clip) * to.unit_floats, error))
            return false;
    return true;
}
