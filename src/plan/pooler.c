// Sums travel in buckets, so that small ones share a message. A bucket goes when it is full or is
// waited for, which is at the same point on every rank.
#include "plan/pooler.h"

#include "base/system.h"
#include "base/worker.h"

#include <stdatomic.h>

enum { PIECE_FLOATS = VF_PIECE_BYTES / sizeof(float) };

typedef struct {
    int64_t offset, floats;
    int64_t bucket; // its number
    bool ends_bucket;
} entry;

// A number of one of the sums.
typedef struct {
    int64_t sum, index;
} cursor;

struct vf_pooler {
    vf_backend *backend;
    const vf_arena *arena;
    vf_worker *worker;
    bool has_bridge;
    vf_error bridge_fault;
    entry ring[VF_MOST_POOLING];
    int64_t begun, awaited; // counts of sums
    int64_t buckets_sent, unsent_floats;

    // The thread's own.
    int64_t done;
    float *piece;
    vf_error fault; // final once it has failed
    atomic_bool has_failed;
};

static entry *entry_of(vf_pooler *p, int64_t sum) {
    return &p->ring[sum % VF_MOST_POOLING];
}

static int mark_of(const entry *e) {
    return (int)(e->bucket % INT32_MAX);
}

// Between the piece and the sums from `at` up to `end`. Returns how many numbers it has copied.
static int64_t shuttle(vf_pooler *p, cursor *at, int64_t end, bool to_host) {
    int64_t count = 0, size = sizeof(float);
    while (at->sum < end && count < PIECE_FLOATS && p->fault.status == VF_OK) {
        const entry *e = entry_of(p, at->sum);
        int64_t floats = vf_min(e->floats - at->index, PIECE_FLOATS - count);
        vf_arena_carry(p->arena, mark_of(e), e->offset + at->index * size, p->piece + count,
                       floats * size, to_host, &p->fault);
        count += floats;
        at->index += floats;
        *at = at->index < e->floats ? *at : (cursor){at->sum + 1};
    }
    return count;
}

static void pool_on_host(vf_pooler *p, int64_t end) {
    for (cursor out = {p->done}, back = out; back.sum < end && p->fault.status == VF_OK;) {
        int64_t floats = shuttle(p, &out, end, true);
        if (p->fault.status == VF_OK && vf_team_add_up(p->arena->team, p->piece, floats, &p->fault))
            shuttle(p, &back, end, false);
    }
}

// A bridge would wait for ever for a rank that has failed, so roll calls go on until all are done.
static void pool_over_bridge(vf_pooler *p, int64_t end) {
    const vf_bridge *bridge = p->backend->bridge;
    bool ok = vf_team_meet(p->arena->team, &p->fault);
    for (int64_t sum = p->done; ok && sum < end; sum++) {
        const entry *e = entry_of(p, sum);
        ok = bridge->add_up(p->backend, mark_of(e), vf_address_of(p->arena, e->offset), e->floats,
                            &p->fault);
    }
    while (p->fault.status == VF_OK) {
        bool is_done = bridge->has_added_up(p->backend, &p->fault);
        if (p->fault.status == VF_OK && vf_team_all(p->arena->team, is_done, &p->fault))
            return;
    }
}

static void pool_bucket(void *context) {
    vf_pooler *p = context;
    int64_t end = p->done;
    while (!entry_of(p, end++)->ends_bucket)
        continue;
    if (!p->has_failed)
        (p->has_bridge ? pool_over_bridge : pool_on_host)(p, end);
    p->has_failed = p->fault.status != VF_OK;
    p->done = end;
}

// Each rank makes a ticket, to show that it has the vendor's library. The leader's is used.
static bool build_bridge(vf_pooler *p, vf_error *error) {
    const vf_bridge *bridge = p->backend->bridge;
    vf_team *team = p->arena->team;
    char ticket[VF_TICKET_BYTES] = {0};
    bool has_ticket = bridge && bridge->invite(p->backend, ticket, &p->bridge_fault);
    if (!vf_team_all(team, has_ticket, error) || !has_ticket ||
        !vf_team_tell(team, ticket, sizeof ticket, error))
        return false;
    bool has_joined =
        bridge->join(p->backend, ticket, team->seat.rank, team->seat.ranks, &p->bridge_fault);
    return vf_team_all(team, has_joined, error);
}

vf_pooler *vf_pooler_start(const vf_arena *arena, vf_error *error) {
    vf_pooler *p = vf_alloc(1, sizeof *p, error);
    if (!p)
        return NULL;
    p->backend = arena->backend;
    p->arena = arena;
    p->piece = vf_alloc_resident(PIECE_FLOATS, sizeof(float), error);
    p->has_bridge = p->piece && build_bridge(p, error);
    if (error->status == VF_OK && (p->worker = vf_worker_start(pool_bucket, p, error)))
        return p;
    vf_pooler_stop(p);
    return NULL;
}

void vf_pooler_stop(vf_pooler *p) {
    if (!p)
        return;
    vf_worker_stop(p->worker);
    vf_free(p->piece);
    vf_free(p);
}

bool vf_pooler_has_bridge(const vf_pooler *p) {
    return p->has_bridge;
}

const char *vf_bridge_fault(const vf_pooler *p) {
    return p->bridge_fault.message;
}

static bool send_bucket(vf_pooler *p, vf_error *error) {
    entry *last = entry_of(p, p->begun - 1);
    if (p->backend->mark && !p->backend->mark(p->backend, mark_of(last), error))
        return false;
    last->ends_bucket = true;
    p->buckets_sent++;
    p->unsent_floats = 0;
    vf_worker_begin(p->worker);
    return true;
}

bool vf_pool_begin(const vf_arena *arena, int64_t offset, int64_t floats, vf_error *error) {
    vf_pooler *p = arena->pooler;
    *entry_of(p, p->begun++) = (entry){offset, floats, p->buckets_sent};
    p->unsent_floats += floats;
    return p->unsent_floats < PIECE_FLOATS || send_bucket(p, error);
}

bool vf_pool_await(const vf_arena *arena, vf_error *error) {
    vf_pooler *p = arena->pooler;
    int64_t bucket = entry_of(p, p->awaited++)->bucket;
    if (bucket == p->buckets_sent && !send_bucket(p, error))
        return false;
    double began = vf_seconds_now();
    vf_worker_wait_for_all_but(p->worker, (int)(p->buckets_sent - 1 - bucket));
    vf_profile_other(arena->profile, "waiting for other ranks", vf_seconds_now() - began);
    return !p->has_failed || vf_pass_on(error, &p->fault);
}

void vf_pools_end(const vf_arena *arena) {
    if (arena->pooler)
        vf_worker_wait(arena->pooler->worker);
}
