#include "dist/communicator.h"

#include "base/strings.h"
#include "os/module.h"
#include "os/system.h"

// Open MPI's tables and threads, and what it keeps for each other rank: queues in shared memory on
// one machine, and buffers for the network.
#define MPI_BYTES (12 * VF_MIB)
#define NEIGHBOUR_BYTES (4 * VF_MIB)
#define STRANGER_BYTES (256 * VF_KIB)

// What a rank has come to a barrier for. Above these, it is an all-reduce of some kind and size.
enum { FINALIZING, BARRIER };

vf_comm vf_comm_single(void) {
    return (vf_comm){.rank_info = {.ranks = 1, .machine_ranks = 1, .core_ranks = 1}};
}

// As Open MPI's mpirun, MPICH's and Slurm's srun tell it.
static int64_t launched_ranks(void) {
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    int64_t ranks = 0;
    for (int i = 0; i < VF_COUNT(names); i++) {
        const char *value = vf_env(names[i]);
        if (value && vf_parse_integer(value, &ranks))
            return ranks;
    }
    return 1;
}

bool vf_comm_init(vf_comm *comm, vf_error *error) {
    *comm = vf_comm_single();
    int launched = (int)launched_ranks();
    if (launched <= 1)
        return true;
    char cause[VF_MESSAGE_BYTES / 2] = "its module is from another version of voicefit";
    const vf_transport *transport =
        vf_module_symbol("mpi", "vf_module_transport", cause, sizeof cause);
    if (!transport || transport->version != VF_TRANSPORT_VERSION)
        return VF_FAIL(
            error, VF_BAD_INPUT,
            "this is one of %d processes, which need MPI to train together, but %s. "
            "%s give --alone for separate runs.",
            launched, cause,
            VF_LINUX_OR_WINDOWS(
                "Install Open MPI; in a checkout, `make mpi` does that and builds the module. Or",
                "The Windows build has no MPI: use Linux or WSL, or"));
    vf_rank_info rank_info;
    if (!transport->join(&rank_info, error))
        return false;
    if (rank_info.ranks == launched) {
        *comm = (vf_comm){transport, rank_info};
        return true;
    }
    transport->leave(&rank_info);
    return VF_FAIL(error, VF_BAD_INPUT,
                   "%d processes were started, but MPI finds %d. Use the mpirun of the MPI that "
                   "voicefit was built with, or `srun --mpi=pmix`; or give --alone for separate "
                   "runs.",
                   launched, rank_info.ranks);
}

int64_t vf_comm_allowance_bytes(const vf_comm *comm) {
    const vf_rank_info *rank_info = &comm->rank_info;
    return !comm->transport ? 0
                            : MPI_BYTES + (rank_info->machine_ranks - 1) * NEIGHBOUR_BYTES +
                                  (rank_info->ranks - rank_info->machine_ranks) * STRANGER_BYTES;
}

static bool all_reduce(vf_comm *comm, vf_reduce_op reduce_op, void *items, int64_t count) {
    return comm->transport->all_reduce(&comm->rank_info, reduce_op, items, (int)count,
                                       &comm->failure);
}

static void share_failure(vf_comm *comm, int failed_rank, const vf_error *own) {
    vf_error told = {0};
    if (own && failed_rank == comm->rank_info.rank && vf_is_rank_zero(comm))
        vf_propagate(&told, own);
    else if (own && failed_rank == comm->rank_info.rank)
        vf_error_set(&told, own->status, "rank %d, on %s: %s", failed_rank, comm->rank_info.machine,
                     own->message);
    if (all_reduce(comm, VF_REDUCE_OR_BYTES, &told, sizeof told))
        comm->failure = told;
}

// Whether all have come for the same thing. `own` is the failure that this rank leaves with, if
// any.
static bool synchronise(vf_comm *comm, int64_t purpose, const vf_error *own) {
    const vf_rank_info *rank_info = &comm->rank_info;
    int64_t answers[] = {own ? rank_info->ranks - rank_info->rank : 0, purpose, -purpose};
    if (comm->failure.status != VF_OK ||
        !all_reduce(comm, VF_REDUCE_MAX_I64, answers, VF_COUNT(answers)))
        return false;
    if (answers[0])
        share_failure(comm, rank_info->ranks - (int)answers[0], own);
    else if (answers[1] != -answers[2])
        vf_error_set(&comm->failure, VF_FAILED,
                     "the ranks have fallen out of step. Check that all run the same command with "
                     "the same version of voicefit.");
    return comm->failure.status == VF_OK;
}

void vf_comm_finalize(vf_comm *comm, vf_error *error) {
    if (!comm->transport)
        return;
    synchronise(comm, FINALIZING, error->status == VF_OK ? NULL : error);
    comm->transport->leave(&comm->rank_info);
    comm->transport = NULL;
    if (comm->failure.status != VF_OK)
        *error = comm->failure;
}

bool vf_comm_barrier(vf_comm *comm, vf_error *error) {
    return !comm->transport || synchronise(comm, BARRIER, NULL) ||
           vf_propagate(error, &comm->failure);
}

static bool exchange(vf_comm *comm, vf_reduce_op reduce_op, void *items, int64_t count,
                     vf_error *error) {
    if (!comm->transport)
        return true;
    if (synchronise(comm, count << 2 | reduce_op, NULL) &&
        all_reduce(comm, reduce_op, items, count))
        return true;
    return vf_propagate(error, &comm->failure);
}

bool vf_comm_all_reduce_sum(vf_comm *comm, float *values, int64_t count, vf_error *error) {
    return exchange(comm, VF_REDUCE_SUM_F32, values, count, error);
}

bool vf_comm_all_reduce_max(vf_comm *comm, int64_t *values, int64_t count, vf_error *error) {
    return exchange(comm, VF_REDUCE_MAX_I64, values, count, error);
}

bool vf_comm_all_reduce_or(vf_comm *comm, void *bits, int64_t bytes, vf_error *error) {
    return exchange(comm, VF_REDUCE_OR_BYTES, bits, bytes, error);
}

bool vf_comm_broadcast(vf_comm *comm, void *bytes, int64_t count, vf_error *error) {
    if (!vf_is_rank_zero(comm))
        memset(bytes, 0, (size_t)count);
    return vf_comm_all_reduce_or(comm, bytes, count, error);
}

bool vf_comm_all_true(vf_comm *comm, bool holds, vf_error *error) {
    int64_t fails = !holds;
    return vf_comm_all_reduce_max(comm, &fails, 1, error) && !fails;
}

bool vf_comm_all_equal(vf_comm *comm, uint64_t value, vf_error *error) {
    int64_t bounds[] = {(int64_t)value, ~(int64_t)value};
    return vf_comm_all_reduce_max(comm, bounds, VF_COUNT(bounds), error) && bounds[0] == ~bounds[1];
}
