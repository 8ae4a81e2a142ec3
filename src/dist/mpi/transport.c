// The transport through MPI. A program that has started MPI itself keeps it, and ends it.
#include "dist/transport.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "os/system.h"
#include "os/thread.h"

#include <mpi.h>

// A wait polls at first, and then naps for a share of the time that it has taken so far.
#define POLLING_SECONDS 50e-6
#define NAP_SHARE 0.05
#define LONGEST_NAP_SECONDS 2e-3

static bool check(int code, vf_error *error) {
    if (code == MPI_SUCCESS)
        return true;
    char cause[MPI_MAX_ERROR_STRING] = "";
    MPI_Error_string(code, cause, &(int){0});
    return VF_FAIL(error, VF_FAILED,
                   "MPI failed (%s). Check the other ranks and the network; the same command "
                   "resumes from the last checkpoint.",
                   cause);
}

static void finish(void) {
    int is_finished = 0;
    if (MPI_Finalized(&is_finished) == MPI_SUCCESS && !is_finished)
        MPI_Finalize();
}

// hwloc's plug-ins would load every GPU driver of the machine, outside any plan.
static int initialise(int *threading) {
    static const char plugins[] = "HWLOC_PLUGINS_PATH";
    bool was_set = vf_env(plugins) != NULL;
    if (!was_set)
        vf_set_env(plugins, "");
    int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, threading);
    if (!was_set)
        vf_set_env(plugins, NULL);
    return code;
}

// MPI cannot be started twice, so it lasts as long as the process.
static bool start(vf_error *error) {
    int is_started = 0, is_finished = 0, threading = 0;
    MPI_Initialized(&is_started);
    MPI_Finalized(&is_finished);
    if (is_finished)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "this program has ended MPI already. Train before MPI_Finalize.");
    if (!check(is_started ? MPI_Query_thread(&threading) : initialise(&threading), error))
        return false;
    if (!is_started)
        atexit(finish);
    return threading >= MPI_THREAD_SERIALIZED ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "MPI has been started for one thread only. Ask it for MPI_THREAD_SERIALIZED.");
}

static bool find_neighbours(vf_rank_info *rank_info, MPI_Comm all, vf_error *error) {
    MPI_Comm machine = MPI_COMM_NULL, cores = MPI_COMM_NULL;
    char name[MPI_MAX_PROCESSOR_NAME] = "";
    bool ok =
        check(MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine), error) &&
        check(MPI_Comm_split(machine, vf_affinity_hash(), 0, &cores), error) &&
        check(MPI_Get_processor_name(name, &(int){0}), error);
    if (ok) {
        MPI_Comm_rank(machine, &rank_info->machine_rank);
        MPI_Comm_size(machine, &rank_info->machine_ranks);
        MPI_Comm_size(cores, &rank_info->core_ranks);
        snprintf(rank_info->machine, sizeof rank_info->machine, "%.64s", name);
        MPI_Comm_free(&cores);
    }
    if (machine != MPI_COMM_NULL)
        MPI_Comm_free(&machine);
    return ok;
}

static void leave(vf_rank_info *rank_info) {
    MPI_Comm_free(rank_info->connection);
    vf_free(rank_info->connection);
    rank_info->connection = NULL;
}

static bool join(vf_rank_info *rank_info, vf_error *error) {
    MPI_Comm *all = vf_alloc(1, sizeof(MPI_Comm), error);
    *rank_info = (vf_rank_info){.connection = all};
    if (!all || !start(error) || !check(MPI_Comm_dup(MPI_COMM_WORLD, all), error)) {
        vf_free(all);
        return false;
    }
    MPI_Comm_set_errhandler(*all, MPI_ERRORS_RETURN);
    MPI_Comm_rank(*all, &rank_info->rank);
    MPI_Comm_size(*all, &rank_info->ranks);
    if (find_neighbours(rank_info, *all, error))
        return true;
    leave(rank_info);
    return false;
}

// MPI's own wait spins, on a core that this rank's kernels or a neighbour's are using.
static void nap_until_done(MPI_Request request) {
    int code = MPI_SUCCESS, is_done = 0;
    for (double began = vf_seconds_now(); code == MPI_SUCCESS && !is_done;) {
        double waited = vf_seconds_now() - began;
        if (waited > POLLING_SECONDS)
            vf_sleep(fmin(NAP_SHARE * waited, LONGEST_NAP_SECONDS));
        code = MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE);
    }
}

static bool all_reduce(const vf_rank_info *rank_info, vf_reduce_op reduce_op, void *items,
                       int count, vf_error *error) {
    const MPI_Datatype types[] = {MPI_FLOAT, MPI_INT64_T, MPI_BYTE};
    const MPI_Op ops[] = {MPI_SUM, MPI_MAX, MPI_BOR};
    MPI_Comm all = *(MPI_Comm *)rank_info->connection;

    MPI_Request request = MPI_REQUEST_NULL;
    int code =
        MPI_Iallreduce(MPI_IN_PLACE, items, count, types[reduce_op], ops[reduce_op], all, &request);
    nap_until_done(request);
    return check(MPI_Wait(&request, MPI_STATUS_IGNORE), error) && check(code, error);
}

const vf_transport vf_module_transport = {VF_TRANSPORT_VERSION, join, all_reduce, leave};
