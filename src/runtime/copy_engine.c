#include "runtime/copy_engine.h"

#include "os/system.h"
#include "os/worker.h"

#include <stdatomic.h>

struct vf_copy_engine {
    vf_worker *worker;
    vf_backend *backend;
    vf_offload_store *offload;
    const vf_plan *plan;
    vf_space space;
    const int64_t *param_offsets;
    int started, awaited; // counts of copies

    // The thread's own.
    int done;
    vf_error fault; // final once it has failed
    atomic_bool has_failed;
};

// One mark serves all the copies that start together.
static int mark_of(const vf_async_copy *copy) {
    return copy->start;
}

static const vf_async_copy *copy_in_hand(const vf_copy_engine *engine) {
    return &engine->plan->copies.items[engine->done];
}

static bool copy_part(void *context, void *part, int64_t done, int64_t bytes, vf_error *error) {
    const vf_copy_engine *engine = context;
    const vf_async_copy *copy = copy_in_hand(engine);
    return vf_backend_copy_async(engine->backend, mark_of(copy),
                                 engine->plan->blocks.items[copy->block].offset + done, part, bytes,
                                 copy->offloads, error);
}

static void make_copy(void *context) {
    vf_copy_engine *engine = context;
    const vf_async_copy *copy = copy_in_hand(engine);
    if (!engine->has_failed && vf_is_copy_made(engine->space, copy))
        engine->has_failed = !vf_offload_transfer(
            engine->offload, copy->offloads, vf_offload_offset_of(engine->param_offsets, copy),
            engine->plan->blocks.items[copy->block].bytes, copy_part, engine, &engine->fault);
    engine->done++;
}

vf_copy_engine *vf_copy_engine_start(vf_backend *backend, vf_offload_store *offload,
                                     vf_error *error) {
    vf_copy_engine *engine = vf_alloc(1, sizeof *engine, error);
    if (!engine)
        return NULL;
    engine->backend = backend;
    engine->offload = offload;
    engine->worker = vf_worker_start(make_copy, engine, error);
    if (engine->worker)
        return engine;
    vf_free(engine);
    return NULL;
}

void vf_copy_engine_stop(vf_copy_engine *engine) {
    if (engine)
        vf_worker_stop(engine->worker);
    vf_free(engine);
}

void vf_copy_engine_begin(vf_copy_engine *engine, const vf_plan *plan, vf_space space,
                          const int64_t *param_offsets) {
    engine->space = space;
    engine->param_offsets = param_offsets;
    engine->plan = plan;
    engine->started = engine->awaited = engine->done = 0;
}

bool vf_copy_engine_advance(vf_copy_engine *engine, int step, vf_profile *profile,
                            vf_error *error) {
    vf_backend *backend = engine->backend;
    const vf_plan *plan = engine->plan;
    const vf_async_copy *copies = plan->copies.items;
    for (int first = engine->started;
         engine->started < plan->copies.count && copies[engine->started].start <= step;
         engine->started++) {
        if (engine->started == first && backend->mark &&
            !backend->mark(backend, mark_of(&copies[first]), error))
            return false;
        vf_worker_begin(engine->worker);
    }
    int awaited = engine->awaited;
    while (engine->awaited < engine->started && copies[engine->awaited].due <= step)
        engine->awaited++;
    if (engine->awaited > awaited) {
        double began = vf_seconds_now();
        vf_worker_wait_for_all_but(engine->worker, engine->started - engine->awaited);
        vf_profile_other(profile, "waiting for spilled tensors", vf_seconds_now() - began);
    }
    return !engine->has_failed || vf_propagate(error, &engine->fault);
}

void vf_copy_engine_end(vf_copy_engine *engine) {
    vf_worker_wait(engine->worker);
}
