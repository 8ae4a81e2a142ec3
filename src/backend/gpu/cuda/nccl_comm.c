#include "backend/gpu/cuda/nccl_comm.h"

#include "os/module.h"

#include <nccl.h>

_Static_assert(sizeof(ncclUniqueId) == VF_UNIQUE_ID_BYTES, "a ticket is NCCL's id");

#define FUNCTIONS(X)    \
    X(ncclGetUniqueId)  \
    X(ncclCommInitRank) \
    X(ncclCommAbort) X(ncclAllReduce) X(ncclCommGetAsyncError) X(ncclGetErrorString)

#define DECLARE(name) __typeof__(name) *(name);
#define LOAD(name) &&vf_library_function("libnccl.so.2", #name, &library.name)

static struct { FUNCTIONS(DECLARE) } library;

static bool check(ncclResult_t result, const char *action, vf_error *error) {
    return result == ncclSuccess ||
           VF_FAIL(error, VF_FAILED, "NCCL failed while %s: %s. NCCL_DEBUG=WARN shows more.",
                   action, library.ncclGetErrorString(result));
}

bool vf_nccl_get_unique_id(char unique_id[VF_UNIQUE_ID_BYTES], vf_error *error) {
    if (!(true FUNCTIONS(LOAD)))
        return VF_FAIL(error, VF_BAD_INPUT, "libnccl.so.2 does not load. Install NCCL.");
    ncclUniqueId id;
    if (!check(library.ncclGetUniqueId(&id), "starting", error))
        return false;
    memcpy(unique_id, &id, sizeof id);
    return true;
}

vf_nccl *vf_nccl_join(const char unique_id[VF_UNIQUE_ID_BYTES], int rank, int ranks,
                      vf_error *error) {
    ncclUniqueId id;
    memcpy(&id, unique_id, sizeof id);
    vf_nccl *nccl = NULL;
    return check(library.ncclCommInitRank(&nccl, ranks, id, rank), "joining the cards", error)
               ? nccl
               : NULL;
}

// Nothing is in flight unless a rank has gone, and then an orderly end would wait for it.
void vf_nccl_close(vf_nccl *nccl) {
    if (nccl)
        library.ncclCommAbort(nccl);
}

bool vf_nccl_all_reduce(vf_nccl *nccl, float *values, int64_t count, cudaStream_t stream,
                        vf_error *error) {
    return check(
        library.ncclAllReduce(values, values, (size_t)count, ncclFloat, ncclSum, nccl, stream),
        "all-reducing gradients", error);
}

bool vf_nccl_is_sound(vf_nccl *nccl, vf_error *error) {
    ncclResult_t state = ncclSuccess;
    return check(library.ncclCommGetAsyncError(nccl, &state), "all-reducing gradients", error) &&
           check(state, "all-reducing gradients", error);
}
