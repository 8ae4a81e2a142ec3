// The one allocation that a run lives in: the parameters, then the space that plans share.
//
// With an offload store, only the small parameters come first. The large ones follow the space as
// far as there is room, and the rest are offloaded. A plan for the same space thus runs however
// many of them stay.
#pragma once

#include "runtime/copy_engine.h"
#include "runtime/reducer.h"

typedef struct {
    vf_backend *backend;
    const vf_params *params;
    int64_t *param_offsets;
    vf_space space;
    int64_t space_bytes;   // for plans, once the arena is taken
    int64_t staging_bytes; // of each; set before the arena is taken, to use vf_upload_inputs
    vf_profile *profile;   // may be set; a discrete device then finishes each call before the next

    vf_offload_store *offload; // null if it has none
    bool *is_offloaded;
    int64_t min_offloaded_bytes; // of a parameter that may go there
    int64_t kept_bytes;          // after the space
    vf_copy_engine *copy_engine;

    vf_comm *comm; // set before the arena is taken, to run graphs that are spread over ranks
    vf_reducer *reducer;
} vf_arena;

// Lays the parameters out, taking no device memory yet. Owns `backend` from here on, which may be
// null after a failure to open it. vf_arena_close is due even after a failure.
bool vf_arena_open(vf_arena *arena, vf_backend *backend, const vf_params *params, vf_error *error);
// Lays them out again, with every parameter of at least this size offloaded, and no bound on what
// plans offload.
bool vf_arena_enable_offload(vf_arena *arena, int64_t min_offloaded_bytes, vf_error *error);
// Shares `bytes` from the space's base between plans, which get `plan_bytes`, and parameters. The
// offload store gets `offload_bytes` for plans' values, and then the other parameters. Less for
// plans never keeps fewer.
void vf_arena_divide(vf_arena *arena, int64_t plan_bytes, int64_t bytes, int64_t offload_bytes);
// Of the parameters that are not offloaded.
int64_t vf_arena_role_bytes(const vf_arena *arena, vf_role role);

// Takes the memory, with `plan_bytes` for the space: as much as it was divided for, if it was.
bool vf_arena_allocate(vf_arena *arena, int64_t plan_bytes, vf_error *error);
void vf_arena_close(vf_arena *arena);

// What a plan copies in one run.
typedef struct {
    int64_t bytes;
    int64_t read_bytes, written_bytes; // the file's part
    double cost;
} vf_traffic;

vf_traffic vf_traffic_of(const vf_arena *arena, const vf_plan *plan);

bool vf_arena_write(const vf_arena *arena, int64_t offset, const void *from, int64_t bytes,
                    vf_error *error);
bool vf_arena_read(const vf_arena *arena, int64_t offset, void *to, int64_t bytes, vf_error *error);

// Some rows of an output, which stay at `offset` until the sink returns.
typedef struct {
    int port;
    vf_shape shape;
    int64_t offset;
} vf_output_rows;

typedef struct {
    const void *const *inputs; // by port: the whole batch, in the port's shape
    bool (*sink)(void *context, const vf_arena *arena, const vf_output_rows *output,
                 vf_error *error);
    void *context;

    int64_t uploaded_step; // if not 0, the inputs come from vf_upload_inputs instead
    // Called before the first output is waited for, while the device is busy. May be null.
    bool (*on_queued)(void *context, vf_error *error);
} vf_ports;

// The inputs of a graph, in the order of its ports.
enum { VF_MAX_UPLOADS = 9 };
typedef struct {
    int count;
    const void *data[VF_MAX_UPLOADS];
    int64_t bytes[VF_MAX_UPLOADS];
} vf_host_inputs;

// What a staging buffer must hold for inputs of these sizes: 0 unless the device is discrete.
int64_t vf_staging_bytes(const vf_arena *arena, const vf_host_inputs *inputs);
// Copies a step's inputs to the device ahead of time. The step before it may still be running.
bool vf_upload_inputs(const vf_arena *arena, int64_t step, const vf_host_inputs *inputs,
                      vf_error *error);

// Allocates nothing.
bool vf_execute(const vf_arena *arena, const vf_plan *plan, const vf_graph *graph, vf_ports ports,
                vf_error *error);
