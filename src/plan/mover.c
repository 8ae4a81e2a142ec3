#include "plan/mover.h"

#include "base/system.h"
#include "base/worker.h"

#include <stdatomic.h>

struct vf_mover {
    vf_worker *worker;
    const vf_arena *arena;
    const vf_plan *plan;
    int started, awaited; // counts of moves

    // The thread's own.
    int done;
    vf_error fault; // final once it has failed
    atomic_bool has_failed;
};

// One mark serves all the moves that start together.
static int mark_of(const vf_move *move) {
    return move->start;
}

static const vf_move *move_in_hand(const vf_mover *m) {
    return &m->plan->moves.items[m->done];
}

static bool copy_part(void *context, void *part, int64_t done, int64_t bytes, vf_error *error) {
    const vf_mover *m = context;
    const vf_move *move = move_in_hand(m);
    return vf_arena_carry(m->arena, mark_of(move), m->plan->blocks.items[move->block].offset + done,
                          part, bytes, move->saves, error);
}

static void make_move(void *context) {
    vf_mover *m = context;
    const vf_arena *arena = m->arena;
    const vf_move *move = move_in_hand(m);
    if (!m->has_failed && vf_is_move_made(arena->space, move) &&
        !(move->saves ? vf_annex_save : vf_annex_fetch)(
            arena->annex, vf_annex_offset_of(arena, move), m->plan->blocks.items[move->block].bytes,
            copy_part, m, &m->fault))
        m->has_failed = true;
    m->done++;
}

vf_mover *vf_mover_start(vf_error *error) {
    vf_mover *m = vf_alloc(1, sizeof *m, error);
    if (m && (m->worker = vf_worker_start(make_move, m, error)))
        return m;
    vf_free(m);
    return NULL;
}

void vf_mover_stop(vf_mover *m) {
    if (m)
        vf_worker_stop(m->worker);
    vf_free(m);
}

void vf_moves_begin(const vf_arena *arena, const vf_plan *plan) {
    vf_mover *m = arena->mover;
    if (!plan->moves.count)
        return;
    m->arena = arena;
    m->plan = plan;
    m->started = m->awaited = m->done = 0;
}

bool vf_moves_reach(const vf_arena *arena, const vf_plan *plan, int step, vf_error *error) {
    if (!plan->moves.count)
        return true;
    vf_mover *m = arena->mover;
    vf_backend *backend = arena->backend;
    const vf_move *moves = plan->moves.items;
    for (int first = m->started; m->started < plan->moves.count && moves[m->started].start <= step;
         m->started++) {
        if (m->started == first && backend->mark &&
            !backend->mark(backend, mark_of(&moves[first]), error))
            return false;
        vf_worker_begin(m->worker);
    }
    int awaited = m->awaited;
    while (m->awaited < m->started && moves[m->awaited].due <= step)
        m->awaited++;
    if (m->awaited > awaited) {
        double began = vf_seconds_now();
        vf_worker_wait_for_all_but(m->worker, m->started - m->awaited);
        vf_profile_other(arena->profile, "waiting for spilled tensors", vf_seconds_now() - began);
    }
    return !m->has_failed || vf_pass_on(error, &m->fault);
}

void vf_moves_end(const vf_arena *arena, const vf_plan *plan) {
    if (plan->moves.count)
        vf_worker_wait(arena->mover->worker);
}
