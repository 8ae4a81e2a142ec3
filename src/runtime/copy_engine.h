// The copy engine offloads and prefetches a plan's blocks on a thread of its own, while the steps
// run.
#pragma once

#include "plan/plan.h"
#include "runtime/offload_store.h"
#include "runtime/profile.h"

typedef struct vf_copy_engine vf_copy_engine;

vf_copy_engine *vf_copy_engine_start(vf_backend *backend, vf_offload_store *offload,
                                     vf_error *error);
void vf_copy_engine_stop(vf_copy_engine *engine); // accepts null

// These three bracket one run of a plan that has copies.
void vf_copy_engine_begin(vf_copy_engine *engine, const vf_plan *plan, vf_space space,
                          const int64_t *param_offsets);
// Starts the copies that may start before this step, and waits for those that are due.
bool vf_copy_engine_advance(vf_copy_engine *engine, int step, vf_profile *profile, vf_error *error);
// Returns once the thread is idle. It is due even after a failure.
void vf_copy_engine_end(vf_copy_engine *engine);
