#include "support/rig.h"

#include "base/random.h"
#include "plan/check.h"

// A graph needs a complete store, so the slots exist from the start and get their shapes later.
rig *rig_begin(uint64_t seed, int clips) {
    rig *r = scratch_alloc(1, sizeof *r);
    r->key = vf_random_key(seed, "rig");
    r->store.error = &r->error;
    for (int i = 0; i < RIG_SLOTS; i++)
        vf_store_add(&r->store, (vf_slot){.role = VF_CONSTANT}, "slot %d", i);
    CHECK_OK(vf_graph_begin(&r->graph, &r->store, clips, &r->error), r->error);
    return r;
}

void rig_end(rig *r) {
    CHECK_OK(vf_graph_end(&r->graph), r->error);
}

void rig_free(rig *r) {
    vf_graph_free(&r->graph);
    vf_store_free(&r->store);
}

int rig_between(rig *r, int low, int high) {
    return low + (int)vf_random_below(r->key, r->draws++, high - low + 1);
}

static float *random_values(rig *r, int64_t count, float size) {
    float *values = scratch_alloc(count, sizeof *values);
    for (int64_t i = 0; i < count; i++) {
        float x = vf_random_signed(r->key, r->draws++);
        values[i] = size * (0.9F * x + copysignf(0.1F, x));
    }
    return values;
}

int rig_slot(rig *r, vf_role role, int64_t rows, int channels, float size) {
    CHECK(r->slots_used < RIG_SLOTS);
    r->store.slots.items[r->slots_used].role = role;
    r->store.slots.items[r->slots_used].shape = vf_shared_shape(rows, channels);
    r->slots[r->slots_used] = random_values(r, rows * channels, size);
    return r->slots_used++;
}

vf_tensor rig_weight(rig *r, int64_t rows, int channels, float size) {
    return vf_read(&r->graph, rig_slot(r, VF_WEIGHT, rows, channels, size));
}

vf_tensor rig_input(rig *r, vf_shape shape) {
    CHECK(r->graph.inputs.count < RIG_PORTS);
    r->inputs[r->graph.inputs.count] = random_values(r, vf_elements(shape), 1);
    return vf_input(&r->graph, "input", shape, (vf_axes){0});
}

void rig_output(rig *r, vf_tensor x) {
    CHECK(r->graph.outputs.count < RIG_PORTS);
    vf_output(&r->graph, x, (vf_axes){0}, "output %d", r->graph.outputs.count);
}

void rig_output_gradients(rig *r, vf_tensor loss) {
    vf_tape tape = vf_tape_for(&r->graph, (vf_slot_range){0, r->slots_used});
    vf_tape_pull(&tape, loss, VF_NONE);
    for (int slot = 0; slot < r->slots_used; slot++)
        if (r->store.slots.items[slot].role == VF_WEIGHT)
            rig_output(r, vf_tape_take(&tape, r->graph.current[slot]));
    vf_tape_free(&tape);
}

void rig_update(rig *r, int slot, vf_tensor gradient) {
    vf_slot *weight = &r->store.slots.items[slot];
    if (!weight->moments) {
        weight->moments = rig_slot(r, VF_MOMENT, weight->shape.rows, weight->shape.channels, 0.1F);
        float *variance =
            r->slots[rig_slot(r, VF_MOMENT, weight->shape.rows, weight->shape.channels, 0.1F)];
        for (int64_t i = 0; i < vf_elements(weight->shape); i++)
            variance[i] = fabsf(variance[i]);
    }
    static const float rates[VF_RATE_COUNT] = {0.99F, 0.05F, 1.5F};
    vf_tensor input = rig_input(r, vf_shared_shape(1, VF_RATE_COUNT));
    r->inputs[r->graph.inputs.count - 1] = rates;
    vf_adamw(&r->graph, slot, gradient, input, (vf_adam_settings){0.8, 0.99, 1e-3});
}

static float *copy_of(const void *values, vf_shape shape) {
    float *copy = scratch_alloc(vf_elements(shape), sizeof *copy);
    return values ? memcpy(copy, values, (size_t)vf_shape_bytes(shape)) : copy;
}

static vf_array array_for(const rig *r, float **values, const results *run, vf_tensor tensor) {
    const vf_tensor_info *info = vf_info_of(&r->graph, tensor);
    if (tensor && !values[tensor])
        values[tensor] =
            info->kind == VF_STORED ? run->slots[info->slot] : copy_of(NULL, info->shape);
    return (vf_array){info->shape, values[tensor]};
}

results rig_run_unplanned(rig *r) {
    results run = {0};
    float **values = scratch_alloc(r->graph.tensors.count, sizeof *values);
    for (int slot = 0; slot < r->slots_used; slot++)
        run.slots[slot] = copy_of(r->slots[slot], r->store.slots.items[slot].shape);
    for (int n = 0; n < r->graph.nodes.count; n++) {
        const vf_node *node = &r->graph.nodes.items[n];
        vf_operands o = {node};
        for (int i = 0; i < VF_MAX_INPUTS; i++)
            o.in[i] = array_for(r, values, &run, node->in[i]);
        for (int i = 0; i < VF_MAX_OUTPUTS; i++)
            o.out[i] = array_for(r, values, &run, node->out[i]);
        if (node->op == VF_OP_INPUT)
            values[node->out[0]] = copy_of(r->inputs[node->port], o.out[0].shape);
        else if (node->op == VF_OP_OUTPUT)
            run.outputs[node->port] = copy_of(o.in[0].data, o.in[0].shape);
        else
            vf_op_info_of(node->op)->reference(&o);
    }
    return run;
}

void rig_open_arena(rig *r, vf_arena *arena, vf_cpu_options options) {
    CHECK_OK(vf_arena_open(arena, vf_cpu_open(options, &r->error), &r->store, &r->error), r->error);
}

static bool keep(void *context, const vf_arena *arena, const vf_emission *output, vf_error *error) {
    float *all = ((results *)context)->outputs[output->port];
    int64_t first_row = output->shape.clips ? output->shape.starts[0] : 0;
    return vf_arena_read(arena, output->offset, all + first_row * output->shape.channels,
                         vf_shape_bytes(output->shape), error);
}

static void poison(rig *r, const vf_arena *arena, int64_t bytes) {
    char nans[VF_ALIGNMENT_BYTES];
    memset(nans, 0xFF, sizeof nans);
    for (int64_t at = 0; at < bytes; at += VF_ALIGNMENT_BYTES)
        CHECK(vf_arena_write(arena, at, nans, vf_min(sizeof nans, bytes - at), &r->error));
}

results rig_run(rig *r, vf_arena *arena, const vf_plan *plan) {
    results run = {0};
    CHECK_OK(vf_plan_check(plan, &r->graph, arena->space, &r->error), r->error);
    CHECK_OK(vf_arena_take(arena, plan->bytes, &r->error), r->error);
    poison(r, arena, arena->space.base + plan->bytes);
    const vf_slot *slots = r->store.slots.items;
    for (int i = 0; i < r->slots_used; i++)
        CHECK(vf_arena_write(arena, arena->slot_offsets[i], r->slots[i],
                             vf_shape_bytes(slots[i].shape), &r->error));
    for (int port = 0; port < r->graph.outputs.count; port++)
        run.outputs[port] = copy_of(NULL, r->graph.outputs.items[port].shape);
    CHECK_OK(vf_execute(arena, plan, &r->graph, (vf_ports){r->inputs, keep, &run}, &r->error),
             r->error);
    for (int i = 0; i < r->slots_used; i++) {
        run.slots[i] = copy_of(NULL, slots[i].shape);
        CHECK(vf_arena_read(arena, arena->slot_offsets[i], run.slots[i],
                            vf_shape_bytes(slots[i].shape), &r->error));
    }
    return run;
}

static void compare(const char *name, const float *got, const float *want, vf_shape shape,
                    double share) {
    double largest = 0;
    for (int64_t i = 0; i < vf_elements(shape); i++)
        largest = fmax(largest, fabsf(want[i]));
    // The second term is for gradients that cancel to nothing but rounding.
    for (int64_t i = 0; i < vf_elements(shape); i++)
        if (!(fabsf(got[i] - want[i]) <= share * (largest + 1e-3)))
            FAIL("%s, element %ld of %ld x %d: %.9g, not %.9g", name, (long)i, (long)shape.rows,
                 shape.channels, got[i], want[i]);
}

void rig_compare(const rig *r, const results *got, const results *want, double share) {
    for (int i = 0; i < r->graph.outputs.count; i++)
        compare(r->graph.outputs.items[i].name, got->outputs[i], want->outputs[i],
                r->graph.outputs.items[i].shape, share);
    for (int i = 0; i < r->slots_used; i++)
        compare(r->store.slots.items[i].name, got->slots[i], want->slots[i],
                r->store.slots.items[i].shape, share);
}
