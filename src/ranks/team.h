// The processes that make one run together. Rank 0 leads: it alone validates, writes and reports.
//
// All ranks make the same exchanges in the same order. Each begins with a roll call, and a rank
// that has failed answers the next one by leaving. So none is left waiting, and all end with one
// error.
#ifndef VF_RANKS_TEAM_H
#define VF_RANKS_TEAM_H

#include "base/numbers.h"
#include "ranks/link.h"

// The most that goes in one exchange, which bounds what MPI allocates for it.
#define VF_PIECE_BYTES (1 * VF_MIB)

typedef struct {
    const vf_link *link; // null for a process alone, whose exchanges change nothing
    vf_seat seat;
    vf_error parting; // why the team has broken up, if it has
} vf_team;

vf_team vf_team_of_one(void);
// Of all the processes that mpirun or srun has started with this one, if any.
bool vf_team_join(vf_team *team, vf_error *error);
// Waits for the others. If any has failed, `error` becomes that of the first that has.
void vf_team_leave(vf_team *team, vf_error *error);

static inline bool vf_leads(const vf_team *team) {
    return team->seat.rank == 0;
}

// A bound on what it holds on the host, besides code.
int64_t vf_team_host_bytes(const vf_team *team);

// Returns once every rank has come so far.
bool vf_team_meet(vf_team *team, vf_error *error);
// These take up to a piece, and work in place. The last gives all ranks the leader's bytes.
bool vf_team_add_up(vf_team *team, float *values, int64_t count, vf_error *error);
bool vf_team_greatest(vf_team *team, int64_t *values, int64_t count, vf_error *error);
bool vf_team_unite(vf_team *team, void *bits, int64_t bytes, vf_error *error);
bool vf_team_tell(vf_team *team, void *bytes, int64_t count, vf_error *error);

// Whether it holds on every rank, or is the same on all. Both are false after a failure too.
bool vf_team_all(vf_team *team, bool holds, vf_error *error);
bool vf_team_agrees(vf_team *team, uint64_t value, vf_error *error);

#endif
