// The reducer all-reduces a plan's gradients and other sums over the ranks, on a thread of its own,
// while the steps run.
#pragma once

#include "dist/communicator.h"
#include "runtime/profile.h"

typedef struct vf_reducer vf_reducer;

// What a reducer holds on the host, its thread's stack included.
#define VF_REDUCER_BYTES (VF_BUCKET_BYTES + 256 * VF_KIB)

// For all ranks at once. NCCL does the all-reduces if every rank has it, and otherwise they go
// through the host.
vf_reducer *vf_reducer_start(vf_backend *backend, vf_comm *comm, vf_error *error);
void vf_reducer_stop(vf_reducer *reducer); // accepts null

bool vf_reducer_uses_nccl(const vf_reducer *reducer);
// What was wrong with this rank's NCCL; "" if nothing was, or the device has none.
const char *vf_reducer_nccl_fault(const vf_reducer *reducer);

// All ranks must make these two calls in one order. The second waits for the oldest sum.
bool vf_all_reduce_begin(vf_reducer *reducer, int64_t offset, int64_t floats, vf_error *error);
bool vf_all_reduce_wait(vf_reducer *reducer, vf_profile *profile, vf_error *error);
// Returns once the thread, if there is one, is idle. It is due even after a failure.
void vf_reducer_drain(vf_reducer *reducer);
