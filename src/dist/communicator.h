// The communicator joins the ranks of a data parallel run. Rank 0 alone validates, writes and
// reports.
//
// All ranks make the same collective calls in the same order. Each begins with a barrier that also
// compares their states, and a rank that has failed answers the next one by finalizing. So none is
// left waiting, and all end with one error.
#pragma once

#include "base/numbers.h"
#include "dist/transport.h"

// The most that goes in one all-reduce, which bounds what MPI allocates for it.
#define VF_BUCKET_BYTES (1 * VF_MIB)

typedef struct {
    const vf_transport *transport; // null for a process alone, whose calls change nothing
    vf_rank_info rank_info;
    vf_error failure; // why the ranks have stopped, if they have
} vf_comm;

vf_comm vf_comm_single(void);
// Of all the processes that mpirun or srun has started with this one, if any.
bool vf_comm_init(vf_comm *comm, vf_error *error);
// Waits for the others. If any has failed, `error` becomes that of the first that has.
void vf_comm_finalize(vf_comm *comm, vf_error *error);

static inline bool vf_is_rank_zero(const vf_comm *comm) {
    return comm->rank_info.rank == 0;
}

// What to allow for the memory that MPI takes on the host, besides code. It cannot be counted.
int64_t vf_comm_allowance_bytes(const vf_comm *comm);

// Returns once every rank has come so far.
bool vf_comm_barrier(vf_comm *comm, vf_error *error);
// These take up to VF_BUCKET_BYTES, and work in place. The broadcast is from rank 0.
bool vf_comm_all_reduce_sum(vf_comm *comm, float *values, int64_t count, vf_error *error);
bool vf_comm_all_reduce_max(vf_comm *comm, int64_t *values, int64_t count, vf_error *error);
bool vf_comm_all_reduce_or(vf_comm *comm, void *bits, int64_t bytes, vf_error *error);
bool vf_comm_broadcast(vf_comm *comm, void *bytes, int64_t count, vf_error *error);

// Whether it holds on every rank, or is the same on all. Both are false after a failure too.
bool vf_comm_all_true(vf_comm *comm, bool holds, vf_error *error);
bool vf_comm_all_equal(vf_comm *comm, uint64_t value, vf_error *error);
