#include "ranks/team.h"

#include "base/module.h"
#include "base/words.h"

#include <stdlib.h>
#include <string.h>

// Open MPI's tables and threads, and what it keeps for each other rank: queues in shared memory on
// one machine, and buffers for the network.
#define MPI_BYTES (12 * VF_MIB)
#define NEIGHBOUR_BYTES (4 * VF_MIB)
#define STRANGER_BYTES (256 * VF_KIB)

// What a rank has come to a roll call for. Above these, it is an exchange of some kind and size.
enum { LEAVING, MEETING };

vf_team vf_team_of_one(void) {
    return (vf_team){.seat = {.ranks = 1, .machine_ranks = 1, .core_ranks = 1}};
}

// As Open MPI's mpirun, MPICH's and Slurm's srun tell it.
static int64_t launched_ranks(void) {
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    int64_t ranks = 0;
    for (int i = 0; i < VF_COUNT(names); i++) {
        const char *value = getenv(names[i]);
        if (value && vf_parse_integer(value, &ranks))
            return ranks;
    }
    return 1;
}

bool vf_team_join(vf_team *team, vf_error *error) {
    *team = vf_team_of_one();
    int launched = (int)launched_ranks();
    if (launched <= 1)
        return true;
    char cause[VF_MESSAGE_BYTES / 2] = "its module is from another version of voicefit";
    const vf_link *link = vf_module_symbol("mpi", "vf_module_link", cause, sizeof cause);
    if (!link || link->version != VF_LINK_VERSION)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "this is one of %d processes, which need MPI to train together, but %s. "
                       "Install Open MPI; in a checkout, `make mpi` does that and builds the "
                       "module. Or give --alone for separate runs.",
                       launched, cause);
    vf_seat seat;
    if (!link->join(&seat, error))
        return false;
    if (seat.ranks == launched) {
        *team = (vf_team){link, seat};
        return true;
    }
    link->leave(&seat);
    return VF_FAIL(error, VF_BAD_INPUT,
                   "%d processes were started, but MPI finds %d. Use the mpirun of the MPI that "
                   "voicefit was built with, or `srun --mpi=pmix`; or give --alone for separate "
                   "runs.",
                   launched, seat.ranks);
}

int64_t vf_team_host_bytes(const vf_team *team) {
    const vf_seat *seat = &team->seat;
    return !team->link ? 0
                       : MPI_BYTES + (seat->machine_ranks - 1) * NEIGHBOUR_BYTES +
                             (seat->ranks - seat->machine_ranks) * STRANGER_BYTES;
}

static bool merge(vf_team *team, vf_merger merger, void *items, int64_t count) {
    return team->link->merge(&team->seat, merger, items, (int)count, &team->parting);
}

static void hear_failure(vf_team *team, int failed_rank, const vf_error *own) {
    vf_error told = {0};
    if (own && failed_rank == team->seat.rank && vf_leads(team))
        vf_pass_on(&told, own);
    else if (own && failed_rank == team->seat.rank)
        vf_error_set(&told, own->status, "rank %d, on %s: %s", failed_rank, team->seat.machine,
                     own->message);
    if (merge(team, VF_UNION_OF_BYTES, &told, sizeof told))
        team->parting = told;
}

// Whether all have come for the same thing. `own` is the failure that this rank leaves with, if
// any.
static bool call_roll(vf_team *team, int64_t errand, const vf_error *own) {
    const vf_seat *seat = &team->seat;
    int64_t answers[] = {own ? seat->ranks - seat->rank : 0, errand, -errand};
    if (team->parting.status != VF_OK ||
        !merge(team, VF_GREATEST_OF_INTEGERS, answers, VF_COUNT(answers)))
        return false;
    if (answers[0])
        hear_failure(team, seat->ranks - (int)answers[0], own);
    else if (answers[1] != -answers[2])
        vf_error_set(&team->parting, VF_FAILED,
                     "the ranks have fallen out of step. Check that all run the same command with "
                     "the same version of voicefit.");
    return team->parting.status == VF_OK;
}

void vf_team_leave(vf_team *team, vf_error *error) {
    if (!team->link)
        return;
    call_roll(team, LEAVING, error->status == VF_OK ? NULL : error);
    team->link->leave(&team->seat);
    team->link = NULL;
    if (team->parting.status != VF_OK)
        *error = team->parting;
}

bool vf_team_meet(vf_team *team, vf_error *error) {
    return !team->link || call_roll(team, MEETING, NULL) || vf_pass_on(error, &team->parting);
}

static bool exchange(vf_team *team, vf_merger merger, void *items, int64_t count, vf_error *error) {
    return !team->link ||
           (call_roll(team, count << 2 | merger, NULL) && merge(team, merger, items, count)) ||
           vf_pass_on(error, &team->parting);
}

bool vf_team_add_up(vf_team *team, float *values, int64_t count, vf_error *error) {
    return exchange(team, VF_SUM_OF_FLOATS, values, count, error);
}

bool vf_team_greatest(vf_team *team, int64_t *values, int64_t count, vf_error *error) {
    return exchange(team, VF_GREATEST_OF_INTEGERS, values, count, error);
}

bool vf_team_unite(vf_team *team, void *bits, int64_t bytes, vf_error *error) {
    return exchange(team, VF_UNION_OF_BYTES, bits, bytes, error);
}

bool vf_team_tell(vf_team *team, void *bytes, int64_t count, vf_error *error) {
    if (!vf_leads(team))
        memset(bytes, 0, (size_t)count);
    return vf_team_unite(team, bytes, count, error);
}

bool vf_team_all(vf_team *team, bool holds, vf_error *error) {
    int64_t fails = !holds;
    return vf_team_greatest(team, &fails, 1, error) && !fails;
}

bool vf_team_agrees(vf_team *team, uint64_t value, vf_error *error) {
    int64_t bounds[] = {(int64_t)value, ~(int64_t)value};
    return vf_team_greatest(team, bounds, VF_COUNT(bounds), error) && bounds[0] == ~bounds[1];
}
