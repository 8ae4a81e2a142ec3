#include "train/transfer.h"

#include <string.h>

enum { USUAL_FLOATS = 32768 };

bool vf_transfer_open(vf_transfer *t, const vf_store *store, const vf_graph *graph,
                      vf_error *error) {
    *t = (vf_transfer){.floats = USUAL_FLOATS};
    for (int i = 0; i < store->slots.count; i++)
        t->floats = vf_max(t->floats, vf_unit_floats(store->slots.items[i].shape));
    for (int i = 0; graph && i < graph->inputs.count; i++)
        t->floats = vf_max(t->floats, vf_unit_floats(graph->inputs.items[i].shape));
    for (int i = 0; graph && i < graph->outputs.count; i++)
        t->floats = vf_max(t->floats, vf_unit_floats(graph->outputs.items[i].shape));
    t->in_memory = vf_alloc(t->floats, sizeof(float), error);
    t->in_file = vf_alloc(t->floats, sizeof(float), error);
    return t->in_memory && t->in_file;
}

void vf_transfer_close(vf_transfer *t) {
    vf_free(t->in_memory);
    vf_free(t->in_file);
    *t = (vf_transfer){0};
}

int64_t vf_transfer_host_bytes(const vf_transfer *t) {
    return vf_bytes_of(t->in_memory) + vf_bytes_of(t->in_file);
}

// Transposes each [rows][columns] matrix in `floats` numbers.
static void swap_axes(float *to, const float *from, int64_t floats, int64_t rows, int64_t columns) {
    for (int64_t at = 0; at < floats; at += rows * columns)
        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < columns; column++)
                to[at + column * rows + row] = from[at + row * columns + column];
}

// How many floats to move next, in whole units.
static int64_t next_floats(const vf_transfer *t, vf_shape shape, int64_t done) {
    return vf_min(t->floats / vf_unit_floats(shape) * vf_unit_floats(shape),
                  vf_elements(shape) - done);
}

static bool read_units(vf_transfer *t, float *to, vf_shape shape, int taps,
                       const vf_safetensors *file, const vf_file_tensor *tensor, int64_t done,
                       vf_error *error) {
    int64_t floats = next_floats(t, shape, done), inner = vf_max(taps, 1);
    if (!vf_safetensors_read(file, tensor, done, floats, t->in_file, error))
        return false;
    swap_axes(to, t->in_file, floats, vf_unit_floats(shape) / inner, inner);
    return vf_all_finite(to, floats) ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "%s: %s holds NaN or infinity. Use an earlier or intact copy.", file->file.path,
                   tensor->name);
}

static void start_units(vf_transfer *t, const vf_slot *slot, uint64_t seed, int64_t done) {
    int64_t floats = next_floats(t, slot->shape, done), width = slot->shape.channels;
    memset(t->in_memory, 0, (size_t)floats * sizeof(float));
    for (int64_t at = 0; slot->fill && at < floats; at += width)
        slot->fill(slot, seed, (done + at) / width, t->in_memory + at);
}

bool vf_transfer_to_slot(vf_transfer *t, const vf_arena *arena, int index, uint64_t seed,
                         const vf_safetensors *file, const vf_file_tensor *tensor,
                         vf_error *error) {
    const vf_slot *slot = &arena->store->slots.items[index];
    const int64_t size = sizeof(float);
    for (int64_t done = 0, floats = 0; done < vf_elements(slot->shape); done += floats) {
        floats = next_floats(t, slot->shape, done);
        if (!tensor)
            start_units(t, slot, seed, done);
        else if (!read_units(t, t->in_memory, slot->shape, slot->axes.taps, file, tensor, done,
                             error))
            return false;
        if (!vf_arena_write(arena, arena->slot_offsets[index] + done * size, t->in_memory,
                            floats * size, error))
            return false;
    }
    return true;
}

bool vf_transfer_to_host(vf_transfer *t, float *to, vf_shape shape, int taps,
                         const vf_safetensors *file, const vf_file_tensor *tensor,
                         vf_error *error) {
    for (int64_t done = 0; done < vf_elements(shape); done += next_floats(t, shape, done))
        if (!read_units(t, to + done, shape, taps, file, tensor, done, error))
            return false;
    return true;
}

bool vf_transfer_to_file(vf_transfer *t, const vf_arena *arena, int64_t offset, vf_shape shape,
                         int taps, vf_safetensors *file, const vf_file_tensor *tensor,
                         int64_t first_unit, vf_error *error) {
    const int64_t size = sizeof(float), unit = vf_unit_floats(shape), inner = vf_max(taps, 1);
    for (int64_t done = 0, floats = 0; done < vf_elements(shape); done += floats) {
        floats = next_floats(t, shape, done);
        if (!vf_arena_read(arena, offset + done * size, t->in_memory, floats * size, error))
            return false;
        if (!vf_all_finite(t->in_memory, floats))
            return VF_FAIL(error, VF_FAILED,
                           "%s is no longer finite, so %s was not written. Training has diverged: "
                           "lower learning_rate.",
                           tensor->name, file->file.path);
        swap_axes(t->in_file, t->in_memory, floats, inner, unit / inner);
        if (!vf_safetensors_write(file, tensor, first_unit * unit + done, floats, t->in_file,
                                  error))
            return false;
    }
    return true;
}
