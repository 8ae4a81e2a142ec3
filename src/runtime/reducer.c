// Sums travel in buckets, so that small ones share a message. A bucket goes when it is full or is
// waited for, which is at the same point on every rank.
#include "runtime/reducer.h"

#include "graph/graph.h"
#include "os/system.h"
#include "os/worker.h"

#include <stdatomic.h>

enum { BUCKET_FLOATS = VF_BUCKET_BYTES / sizeof(float) };

typedef struct {
    int64_t offset, floats;
    int64_t bucket; // its number
    bool ends_bucket;
} entry;

// A number of one of the sums.
typedef struct {
    int64_t sum, index;
} cursor;

struct vf_reducer {
    vf_backend *backend;
    vf_comm *comm;
    vf_worker *worker;
    bool uses_nccl;
    vf_error nccl_fault;
    entry ring[VF_MAX_PENDING_REDUCES];
    int64_t begun, awaited; // counts of sums
    int64_t buckets_sent, unsent_floats;

    // The thread's own.
    int64_t done;
    float *buffer;
    vf_error fault; // final once it has failed
    atomic_bool has_failed;
};

static entry *entry_of(vf_reducer *r, int64_t sum) {
    return &r->ring[sum % VF_MAX_PENDING_REDUCES];
}

static int mark_of(const entry *e) {
    return (int)(e->bucket % INT32_MAX);
}

// Copies between the buffer and the sums from `at` up to `end`. Returns how many numbers it has
// copied.
static int64_t copy_bucket(vf_reducer *r, cursor *at, int64_t end, bool to_host) {
    int64_t count = 0, size = sizeof(float);
    while (at->sum < end && count < BUCKET_FLOATS && r->fault.status == VF_OK) {
        const entry *e = entry_of(r, at->sum);
        int64_t floats = vf_min(e->floats - at->index, BUCKET_FLOATS - count);
        vf_backend_copy_async(r->backend, mark_of(e), e->offset + at->index * size,
                              r->buffer + count, floats * size, to_host, &r->fault);
        count += floats;
        at->index += floats;
        *at = at->index < e->floats ? *at : (cursor){at->sum + 1};
    }
    return count;
}

static void all_reduce_on_host(vf_reducer *r, int64_t end) {
    for (cursor out = {r->done}, back = out; back.sum < end && r->fault.status == VF_OK;) {
        int64_t floats = copy_bucket(r, &out, end, true);
        if (r->fault.status == VF_OK &&
            vf_comm_all_reduce_sum(r->comm, r->buffer, floats, &r->fault))
            copy_bucket(r, &back, end, false);
    }
}

// NCCL would wait for ever for a rank that has failed, so the ranks poll each other until all are
// done.
static void all_reduce_with_nccl(vf_reducer *r, int64_t end) {
    const vf_nccl_ops *nccl = r->backend->nccl;
    bool ok = vf_comm_barrier(r->comm, &r->fault);
    for (int64_t sum = r->done; ok && sum < end; sum++) {
        const entry *e = entry_of(r, sum);
        ok = nccl->all_reduce(r->backend, mark_of(e), vf_address_of(r->backend, e->offset),
                              e->floats, &r->fault);
    }
    while (r->fault.status == VF_OK) {
        bool is_done = nccl->all_reduce_done(r->backend, &r->fault);
        if (r->fault.status == VF_OK && vf_comm_all_true(r->comm, is_done, &r->fault))
            return;
    }
}

static void all_reduce_bucket(void *context) {
    vf_reducer *r = context;
    int64_t end = r->done;
    while (!entry_of(r, end++)->ends_bucket)
        continue;
    if (!r->has_failed)
        (r->uses_nccl ? all_reduce_with_nccl : all_reduce_on_host)(r, end);
    r->has_failed = r->fault.status != VF_OK;
    r->done = end;
}

// Each rank makes a unique id, to show that it has NCCL. That of rank 0 is used.
static bool start_nccl(vf_reducer *r, vf_error *error) {
    const vf_nccl_ops *nccl = r->backend->nccl;
    vf_comm *comm = r->comm;
    char unique_id[VF_UNIQUE_ID_BYTES] = {0};
    bool has_unique_id = nccl && nccl->get_unique_id(r->backend, unique_id, &r->nccl_fault);
    bool all_have_one = vf_comm_all_true(comm, has_unique_id, error);
    if (!has_unique_id || !all_have_one)
        return false;
    if (!vf_comm_broadcast(comm, unique_id, sizeof unique_id, error))
        return false;
    bool has_joined = nccl->join(r->backend, unique_id, comm->rank_info.rank, comm->rank_info.ranks,
                                 &r->nccl_fault);
    return vf_comm_all_true(comm, has_joined, error);
}

vf_reducer *vf_reducer_start(vf_backend *backend, vf_comm *comm, vf_error *error) {
    vf_reducer *r = vf_alloc(1, sizeof *r, error);
    if (!r)
        return NULL;
    r->backend = backend;
    r->comm = comm;
    r->buffer = vf_alloc_resident(BUCKET_FLOATS, sizeof(float), error);
    r->uses_nccl = r->buffer && start_nccl(r, error);
    if (error->status == VF_OK && (r->worker = vf_worker_start(all_reduce_bucket, r, error)))
        return r;
    vf_reducer_stop(r);
    return NULL;
}

void vf_reducer_stop(vf_reducer *r) {
    if (!r)
        return;
    vf_worker_stop(r->worker);
    vf_free(r->buffer);
    vf_free(r);
}

bool vf_reducer_uses_nccl(const vf_reducer *r) {
    return r->uses_nccl;
}

const char *vf_reducer_nccl_fault(const vf_reducer *r) {
    return r->nccl_fault.message;
}

static bool send_bucket(vf_reducer *r, vf_error *error) {
    entry *last = entry_of(r, r->begun - 1);
    if (r->backend->mark && !r->backend->mark(r->backend, mark_of(last), error))
        return false;
    last->ends_bucket = true;
    r->buckets_sent++;
    r->unsent_floats = 0;
    vf_worker_begin(r->worker);
    return true;
}

bool vf_all_reduce_begin(vf_reducer *r, int64_t offset, int64_t floats, vf_error *error) {
    *entry_of(r, r->begun++) = (entry){offset, floats, r->buckets_sent};
    r->unsent_floats += floats;
    return r->unsent_floats < BUCKET_FLOATS || send_bucket(r, error);
}

bool vf_all_reduce_wait(vf_reducer *r, vf_profile *profile, vf_error *error) {
    int64_t bucket = entry_of(r, r->awaited++)->bucket;
    if (bucket == r->buckets_sent && !send_bucket(r, error))
        return false;
    double began = vf_seconds_now();
    vf_worker_wait_for_all_but(r->worker, (int)(r->buckets_sent - 1 - bucket));
    vf_profile_other(profile, "waiting for other ranks", vf_seconds_now() - began);
    return !r->has_failed || vf_propagate(error, &r->fault);
}

void vf_reducer_drain(vf_reducer *r) {
    if (r)
        vf_worker_wait(r->worker);
}
