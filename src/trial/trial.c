#include "trial/trial.h"

#include "base/random.h"
#include "plan/check.h"

#include <inttypes.h>
#include <string.h>

// A graph needs a complete store, so the slots exist from the start and get their shapes later.
vf_trial *vf_trial_begin(uint64_t seed, int clips) {
    vf_trial *t = vf_alloc(1, sizeof *t, &(vf_error){0});
    if (!t)
        return NULL;
    t->key = vf_random_key(seed, "trial");
    t->store.error = &t->error;
    for (int i = 0; i < VF_TRIAL_SLOTS; i++)
        vf_store_add(&t->store, (vf_slot){.role = VF_CONSTANT}, "slot %d", i);
    if (t->error.status == VF_OK && vf_graph_begin(&t->graph, &t->store, clips, &t->error))
        return t;
    vf_trial_free(t);
    return NULL;
}

void vf_trial_free(vf_trial *t) {
    while (t->arrays.count)
        vf_free(t->arrays.items[--t->arrays.count]);
    vf_free(t->arrays.items);
    vf_graph_free(&t->graph);
    vf_store_free(&t->store);
    vf_free(t);
}

static bool is_sound(const vf_trial *t) {
    return t->error.status == VF_OK;
}

// Zeros if `values` is null.
static float *copy_of(vf_trial *t, const float *values, vf_shape shape) {
    float *copy = vf_alloc(vf_elements(shape), sizeof *copy, &t->error);
    if (!copy || !VF_PUSH(t->arrays, &t->error, copy)) {
        vf_free(copy);
        return NULL;
    }
    return values ? memcpy(copy, values, (size_t)vf_shape_bytes(shape)) : copy;
}

int vf_trial_between(vf_trial *t, int low, int high) {
    return low + (int)vf_random_below(t->key, t->draws++, high - low + 1);
}

static float *random_values(vf_trial *t, vf_shape shape, float size) {
    float *values = copy_of(t, NULL, shape);
    for (int64_t i = 0; values && i < vf_elements(shape); i++) {
        float x = vf_random_signed(t->key, t->draws++);
        values[i] = size * (0.9F * x + copysignf(0.1F, x));
    }
    return values;
}

// The same numbers, as near as the shape's type comes to them.
static float *packed(vf_trial *t, float *values, vf_shape shape) {
    float *copy = values && shape.type != VF_F32 ? copy_of(t, NULL, shape) : NULL;
    if (copy)
        vf_pack(copy, values, shape);
    return copy ? copy : values;
}

static const float *unpacked(vf_trial *t, const float *values, vf_shape shape) {
    float *copy = shape.type != VF_F32 ? copy_of(t, NULL, shape) : NULL;
    if (copy)
        vf_unpack(copy, values, shape);
    return copy ? copy : values;
}

static bool has_room(vf_trial *t, int used, int capacity) {
    return used < capacity || VF_FAIL(&t->error, VF_FAILED, "a trial has too many tensors");
}

int vf_trial_slot(vf_trial *t, vf_role role, int64_t rows, int channels, float size) {
    if (!has_room(t, t->slots_used, VF_TRIAL_SLOTS))
        return 0;
    vf_slot *slot = &t->store.slots.items[t->slots_used];
    slot->role = role;
    slot->shape = vf_shared_shape(rows, channels);
    t->slots[t->slots_used] = random_values(t, slot->shape, size);
    return t->slots_used++;
}

vf_tensor vf_trial_weight(vf_trial *t, int64_t rows, int channels, float size) {
    return vf_read(&t->graph, vf_trial_slot(t, VF_WEIGHT, rows, channels, size));
}

vf_tensor vf_trial_input(vf_trial *t, vf_shape shape) {
    if (!has_room(t, t->graph.inputs.count, VF_TRIAL_PORTS))
        return VF_NONE;
    t->inputs[t->graph.inputs.count] = packed(t, random_values(t, shape, 1), shape);
    return vf_input(&t->graph, "input", shape, (vf_axes){0});
}

void vf_trial_output(vf_trial *t, vf_tensor x) {
    if (has_room(t, t->graph.outputs.count, VF_TRIAL_PORTS))
        vf_output(&t->graph, x, (vf_axes){0}, "output %d", t->graph.outputs.count);
}

// It has the type `coded` if the store's numerics ask for that.
static int moment_slot(vf_trial *t, vf_shape shape, vf_type coded) {
    int slot = vf_trial_slot(t, VF_MOMENT, shape.rows, shape.channels, 0.1F);
    if (!is_sound(t))
        return 0;
    for (int64_t i = 0; coded == VF_UNSIGNED_CODES && i < vf_elements(shape); i++)
        t->slots[slot][i] = fabsf(t->slots[slot][i]);
    shape.type = t->store.numerics.small_moments ? coded : VF_F32;
    t->store.slots.items[slot].shape = shape;
    t->slots[slot] = packed(t, t->slots[slot], shape);
    return slot;
}

vf_tensor vf_trial_update(vf_trial *t, int slot, vf_tensor gradient) {
    vf_slot *weight = &t->store.slots.items[slot];
    vf_shape shape = weight->shape;
    weight->moments = moment_slot(t, shape, VF_SIGNED_CODES);
    int variance = moment_slot(t, shape, VF_UNSIGNED_CODES);
    int follower = moment_slot(t, shape, VF_UNSIGNED_CODES);
    vf_tensor rates = vf_trial_input(t, vf_shared_shape(1, VF_RATE_COUNT));
    if (!is_sound(t))
        return VF_NONE;
    const float values[VF_RATE_COUNT] = {0.05F, 1.5F, 0, 77, 0.99F, 0.9F, 0.5F, 30};
    memcpy(t->inputs[t->graph.inputs.count - 1], values, sizeof values);
    weight->group = t->key % 11 < 5;
    vf_graph *graph = &t->graph;
    const float most_norms[] = {0, 0.3F, 1e6F}; // no clipping, active and idle
    const vf_adam_settings adam = {0.8,
                                   0.99,
                                   1e-3,
                                   .clamp = t->key % 2 ? 0.5F : 0,
                                   .most_norm = most_norms[t->key % 3],
                                   .coupled_decay = t->key % 5 < 2 ? 0.1F : 0};
    bool first_adds = t->key % 7 < 3;
    vf_tensor preview = vf_adamw_preview(graph, slot, gradient, rates, adam);
    graph->verdict =
        vf_veto(graph, rates, gradient,
                (vf_veto_settings){VF_TRIAL_GRADIENT_BOUND, 7, first_adds, weight->group});
    graph->verdict = vf_veto(graph, graph->verdict, gradient,
                             (vf_veto_settings){1e30F, 9, !first_adds, weight->group});
    vf_adamw(graph, slot, gradient, graph->verdict, adam);
    vf_follow(graph, follower, variance, graph->verdict,
              (vf_follow_settings){t->key % 13 < 6, 0.25F});
    return preview;
}

static vf_array array_for(vf_trial *t, float **values, const vf_trial_results *results,
                          vf_tensor tensor) {
    const vf_tensor_info *info = vf_info_of(&t->graph, tensor);
    if (tensor && !values[tensor])
        values[tensor] =
            info->kind == VF_STORED ? results->slots[info->slot] : copy_of(t, NULL, info->shape);
    return (vf_array){info->shape, values[tensor]};
}

static void copy_slots(vf_trial *t, vf_trial_results *results) {
    *results = (vf_trial_results){0};
    for (int slot = 0; slot < t->slots_used; slot++)
        results->slots[slot] = copy_of(t, t->slots[slot], t->store.slots.items[slot].shape);
}

bool vf_trial_run_unplanned(vf_trial *t, vf_trial_results *results) {
    float **values = vf_alloc(t->graph.tensors.count, sizeof *values, &t->error);
    copy_slots(t, results);
    for (int n = 0, turn = 0; values && n < t->graph.nodes.count && is_sound(t); n++) {
        const vf_node *node = &t->graph.nodes.items[n];
        vf_operands o = {node};
        for (int i = 0; i < VF_MAX_INPUTS; i++)
            o.in[i] = array_for(t, values, results, node->in[i]);
        for (int i = 0; i < VF_MAX_OUTPUTS; i++)
            o.out[i] = array_for(t, values, results, node->out[i]);
        if (node->op == VF_OP_INPUT)
            values[node->out[0]] = t->inputs[node->port];
        else if (node->op == VF_OP_OUTPUT)
            results->outputs[node->port] = copy_of(t, o.in[0].data, o.in[0].shape);
        else if (is_sound(t))
            vf_op_info_of(node->op)->reference(&o);
        if (node->op == VF_OP_SCAN_END && ++turn < node->turns)
            n = vf_info_of(&t->graph, node->out[0])->producer;
        turn = node->turns ? turn : 0;
    }
    vf_free(values);
    return is_sound(t);
}

static bool keep(void *results, const vf_arena *arena, const vf_emission *output, vf_error *error) {
    char *all = (char *)((vf_trial_results *)results)->outputs[output->port];
    int64_t first_row = output->shape.clips ? output->shape.starts[0] : 0;
    return vf_arena_read(arena, output->offset, all + first_row * vf_row_bytes(output->shape),
                         vf_shape_bytes(output->shape), error);
}

static bool poison(vf_trial *t, const vf_arena *arena, int64_t bytes) {
    char nans[1 << 16];
    memset(nans, 0xFF, sizeof nans);
    int64_t chunk_bytes = arena->backend->chunk_bytes;
    for (int64_t at = 0, size = 0; at < bytes; at += size) {
        size = vf_min(vf_min(sizeof nans, bytes - at), chunk_bytes - at % chunk_bytes);
        if (!vf_arena_write(arena, at, nans, size, &t->error))
            return false;
    }
    return true;
}

bool vf_trial_run(vf_trial *t, vf_arena *arena, const vf_plan *plan, vf_trial_results *results) {
    const vf_slot *slots = t->store.slots.items;
    copy_slots(t, results);
    for (int port = 0; port < t->graph.outputs.count; port++)
        results->outputs[port] = copy_of(t, NULL, t->graph.outputs.items[port].shape);
    bool ok = is_sound(t) && vf_plan_check(plan, &t->graph, arena->space, &t->error) &&
              vf_arena_take(arena, plan->bytes, &t->error) &&
              poison(t, arena, arena->space.base + plan->bytes);
    for (int i = 0; ok && i < t->slots_used; i++)
        ok = vf_arena_write(arena, arena->slot_offsets[i], t->slots[i],
                            vf_shape_bytes(slots[i].shape), &t->error);
    vf_ports ports = {(const void *const *)t->inputs, keep, results};
    ok = ok && vf_execute(arena, plan, &t->graph, ports, &t->error);
    for (int i = 0; ok && i < t->slots_used; i++)
        ok = vf_arena_read(arena, arena->slot_offsets[i], results->slots[i],
                           vf_shape_bytes(slots[i].shape), &t->error);
    return ok;
}

bool vf_trial_run_on(vf_trial *t, vf_backend *backend, vf_trial_results *results) {
    vf_arena arena;
    vf_plan plan = {0};
    bool ok = vf_arena_open(&arena, backend, &t->store, &t->error) &&
              vf_plan_least(&plan, &t->graph, arena.space, &t->error) &&
              vf_plan_improve(&plan, &t->graph, arena.space, VF_GIB, &t->error) &&
              vf_trial_run(t, &arena, &plan, results);
    vf_plan_free(&plan);
    vf_arena_close(&arena);
    return ok;
}

// A narrow type has steps, and the odd number that lies between two may take either.
static bool agrees(vf_trial *t, const char *name, const float *got, const float *want,
                   vf_shape shape, double share) {
    int64_t strays = shape.type != VF_F32 && share > 0 ? 2 + vf_elements(shape) / 1000 : 0;
    double largest = 0, widest_step = shape.type == VF_BF16 ? 0x1p-7 : 0x1p-6 * 1.01;
    got = unpacked(t, got, shape);
    want = unpacked(t, want, shape);
    if (!is_sound(t))
        return false;
    for (int64_t i = 0; i < vf_elements(shape); i++)
        largest = fmax(largest, fabsf(want[i]));
    for (int64_t i = 0; i < vf_elements(shape); i++) {
        double gap = fabsf(got[i] - want[i]);
        // The second term is for gradients that cancel to nothing but rounding.
        if (!(gap <= share * (largest + 1e-3)) && !(gap <= widest_step * largest && strays-- > 0))
            return VF_FAIL(&t->error, VF_FAILED,
                           "%s has %.7g, not %.7g, at element %" PRId64 " of %" PRId64 " x %d",
                           name, got[i], want[i], i, shape.rows, shape.channels);
    }
    return true;
}

bool vf_trial_compare(vf_trial *t, const vf_trial_results *got, const vf_trial_results *want,
                      double share) {
    bool ok = true;
    for (int i = 0; ok && i < t->graph.outputs.count; i++)
        ok = agrees(t, t->graph.outputs.items[i].name, got->outputs[i], want->outputs[i],
                    t->graph.outputs.items[i].shape, share);
    for (int i = 0; ok && i < t->slots_used; i++)
        ok = agrees(t, t->store.slots.items[i].name, got->slots[i], want->slots[i],
                    t->store.slots.items[i].shape, share);
    return ok;
}
