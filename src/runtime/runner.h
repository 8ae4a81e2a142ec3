// Runs named graphs, one at a time, on one set of parameters in one arena. A model decides which
// graph runs when; the runner decides where everything lies.
//
//     memcpy(vf_buffer_of(runner, "encode", "symbols"), symbols, bytes);
//     if (vf_run(runner, "encode", lengths, error))
//         use(vf_buffer_of(runner, "encode", "durations"));
//
// Trained parameters are always allocated, in the arena or offloaded. An on-demand component lies
// at the start of the space that plans share, from a run of a graph that lists it to the run of one
// that does not. Frozen weights are then read from their file again. State, such as a KV cache, is
// lost then, and holds garbage until a graph writes it. So all of that takes only memory that a
// training step needs anyway, and a model with several networks needs room for one at a time.
#pragma once

#include "runtime/dynamic_graph.h"
#include "runtime/transfer.h"
#include "voicefit.h"

enum { VF_MAX_GRAPHS = 16, VF_MAX_COMPONENTS = 16, VF_MAX_BUFFERS = 12 };

typedef struct {
    vf_param_range params;      // empty unless it is on demand
    const vf_tensor_file *file; // of frozen weights; to be set before they are needed
    const char *prefix;         // of their names here, which that file may lack
} vf_on_demand_component;

// Which inputs and outputs of a graph get a buffer on the host.
typedef enum { VF_NO_BUFFERS, VF_OUTPUT_BUFFERS, VF_ALL_BUFFERS } vf_buffering;

typedef struct {
    vf_dynamic_graph dynamic;
    unsigned components; // a bit for each that it needs
    struct {
        char name[32];
        float *values;
    } buffers[VF_MAX_BUFFERS]; // the inputs', then the outputs'
    int first_output;
} vf_named_graph;

// Hears how far a long generation has come. It stops that by failing.
typedef struct {
    bool (*report)(void *context, voicefit_event event, int64_t done, int64_t total);
    void *context;
} vf_progress_hook;

// A zeroed one is closed. It must not move once laid out.
typedef struct vf_runner {
    vf_params params;
    vf_on_demand_component components[VF_MAX_COMPONENTS]; // files come last
    vf_arena arena;
    vf_transfer transfer;
    vf_named_graph graphs[VF_MAX_GRAPHS];
    int graph_count;
    vf_named_graph *current; // the one that ran last, which is still prepared for `lengths`
    vf_lengths lengths;
    unsigned resident;         // a bit for each component
    vf_progress_hook progress; // may be zeroed
} vf_runner;

// Closes all graphs, and lays the parameters out in a new arena, which owns `backend`.
bool vf_runner_lay_out(vf_runner *r, vf_backend *backend, vf_error *error);
void vf_runner_close(vf_runner *r);

// Plans a graph. Null on failure.
vf_dynamic_graph *vf_runner_add(vf_runner *r, vf_graph_spec spec, unsigned components,
                                vf_buffering buffering, vf_error *error);
vf_dynamic_graph *vf_runner_graph(vf_runner *r, const char *name); // null if there is none

// `space_bytes` leaves out a graph whose shapes are fixed.
vf_needs vf_needs_of(const vf_runner *r);
// Once the budget is known, and before the arena is taken: gives the pools of nn/state.h as many
// rows as leave those needs within `space_bytes`.
bool vf_runner_grow_pools(vf_runner *r, int64_t space_bytes, vf_error *error);

// The buffer of an input or an output. It holds the port at its maximum lengths, and keeps its
// contents while other graphs run.
float *vf_buffer_of(vf_runner *r, const char *graph, const char *port);
// Runs a graph of one clip, from its input buffers or from `inputs`, to its output buffers.
bool vf_run(vf_runner *r, const char *graph, vf_lengths lengths, vf_error *error);
bool vf_run_on(vf_runner *r, const char *graph, vf_lengths lengths, float *const *inputs,
               vf_error *error);
// Due before the arena runs anything else, such as a training step. State is lost then.
void vf_runner_release(vf_runner *r);

// False, with the error set, if the user wants to stop.
static inline bool vf_may_go_on(const vf_runner *r, voicefit_event event, int64_t done,
                                int64_t total) {
    return !r->progress.report || r->progress.report(r->progress.context, event, done, total);
}

// A component's parameter in its file; null if it is not there.
const vf_file_tensor *vf_tensor_of(const vf_on_demand_component *component, const vf_param *param);
