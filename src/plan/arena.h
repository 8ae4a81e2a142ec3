// The one allocation that a run lives in: the store's tensors, then the space that plans share.
//
// With an annex, only the small slots come first. The large ones follow the space as far as there
// is room, and the rest are away. A plan for the same space thus runs however many of them stay.
#ifndef VF_PLAN_ARENA_H
#define VF_PLAN_ARENA_H

#include "plan/annex.h"
#include "plan/plan.h"
#include "plan/profile.h"
#include "ranks/team.h"

// Offsets from here on are the annex's.
#define VF_ANNEX_OFFSET (INT64_C(1) << 62)

typedef struct vf_mover vf_mover;
typedef struct vf_pooler vf_pooler;

typedef struct {
    vf_backend *backend;
    const vf_store *store;
    int64_t *slot_offsets;
    vf_space space;
    int64_t space_bytes; // for plans, once the arena is taken
    int64_t inbox_bytes; // of each; set before the arena is taken, to use vf_post
    vf_profile *profile; // may be set; a remote device then finishes each call before the next

    vf_annex *annex; // null if it has none
    bool *is_away;
    int64_t least_away_bytes; // of a slot that may go there
    int64_t kept_bytes;       // after the space
    vf_mover *mover;

    vf_team *team; // set before the arena is taken, to run graphs that are spread over ranks
    vf_pooler *pooler;
} vf_arena;

// Lays the store out, taking no device memory yet. Owns `backend` from here on, which may be null
// after a failure to open it. vf_arena_close is due even after a failure.
bool vf_arena_open(vf_arena *arena, vf_backend *backend, const vf_store *store, vf_error *error);
// Lays it out again, with every slot of at least this size away, and no bound on what plans move.
bool vf_arena_add_annex(vf_arena *arena, int64_t least_away_bytes, vf_error *error);
// Shares `bytes` from the space's base between plans, which get `plan_bytes`, and slots. The annex
// gets `annex_bytes` for plans' values, and then the other slots. Less for plans never keeps fewer.
void vf_arena_divide(vf_arena *arena, int64_t plan_bytes, int64_t bytes, int64_t annex_bytes);
// Of the slots that are not away.
int64_t vf_arena_role_bytes(const vf_arena *arena, vf_role role);

// Takes the memory, with `plan_bytes` for the space: as much as it was divided for, if it was.
bool vf_arena_take(vf_arena *arena, int64_t plan_bytes, vf_error *error);
void vf_arena_close(vf_arena *arena);

static inline int64_t vf_annex_offset_of(const vf_arena *arena, const vf_move *move) {
    return move->slot == VF_NO_SLOT ? move->offset
                                    : arena->slot_offsets[move->slot] - VF_ANNEX_OFFSET;
}

// What a plan moves in one run.
typedef struct {
    int64_t bytes;
    int64_t read_bytes, written_bytes; // the file's part
    double cost;
} vf_traffic;

vf_traffic vf_traffic_of(const vf_arena *arena, const vf_plan *plan);

vf_address vf_address_of(const vf_arena *arena, int64_t offset);
bool vf_arena_write(const vf_arena *arena, int64_t offset, const void *from, int64_t bytes,
                    vf_error *error);
bool vf_arena_read(const vf_arena *arena, int64_t offset, void *to, int64_t bytes, vf_error *error);

// Either of those, from a second thread, once the work that was queued at `mark` is done.
bool vf_arena_carry(const vf_arena *arena, int mark, int64_t offset, void *host, int64_t bytes,
                    bool to_host, vf_error *error);

// Some rows of an output, which stay at `offset` until the sink returns.
typedef struct {
    int port;
    vf_shape shape;
    int64_t offset;
} vf_emission;

typedef struct {
    const void *const *inputs; // by port: the whole batch, in the port's shape
    bool (*sink)(void *context, const vf_arena *arena, const vf_emission *output, vf_error *error);
    void *context;

    int64_t posted_step; // if not 0, the inputs come from vf_post instead
    // Called before the first output is waited for, while the device is busy. May be null.
    bool (*meanwhile)(void *context, vf_error *error);
} vf_ports;

// The inputs of a graph, in the order of its ports.
enum { VF_MAX_POSTED = 9 };
typedef struct {
    int count;
    const void *data[VF_MAX_POSTED];
    int64_t bytes[VF_MAX_POSTED];
} vf_parcel;

// What an inbox must hold for inputs of these sizes: 0 unless the device is remote.
int64_t vf_inbox_bytes(const vf_arena *arena, const vf_parcel *parcel);
// Copies a step's inputs to the device ahead of time. The step before it may still be running.
bool vf_post(const vf_arena *arena, int64_t step, const vf_parcel *parcel, vf_error *error);

// Allocates nothing.
bool vf_execute(const vf_arena *arena, const vf_plan *plan, const vf_graph *graph, vf_ports ports,
                vf_error *error);

#endif
