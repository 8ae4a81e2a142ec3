// What the files of the CUDA driver share. Each vf_cuda_ function without a comment is the entry of
// the same name in vf_driver.
#pragma once

#include "backend/gpu/cuda/api.h"
#include "backend/gpu/driver.h"
#include "base/memory.h"
#include "os/thread.h"

enum { VF_MARKS = 64 }; // a ring; a mark that has been reused only waits longer
enum { VF_PINNED_SLOTS = 2, VF_KEPT_GRAPHS = 32 };

typedef struct {
    CUdevice device;
    char name[128], pci_address[32];
    int architecture, multiprocessors, driver_version;
    bool is_integrated;
    size_t total_bytes;
} vf_card;

// Pinned memory through which copies pass a slot at a time, so that the host fills or empties one
// while the card moves another.
typedef struct {
    char *memory;
    CUevent copied[VF_PINNED_SLOTS];
} vf_pinned_ring;

typedef struct {
    CUgraphExec executable;
    size_t nodes;
} vf_cuda_graph;

typedef struct vf_cublas vf_cublas;
typedef struct vf_cudnn vf_cudnn;

struct vf_gpu {
    vf_card card;
    int64_t free_before_bytes, own_before_bytes; // the second is known if a caller uses the card
    CUcontext context, outer_context;            // the second was current before, and may be null
    CUmodule module;
    CUfunction kernels[VF_KERNEL_COUNT];

    CUstream stream, side_stream; // the second copies alongside the first
    CUstream copy_stream;         // for `copy_async`
    CUstream all_reduce_stream;   // of the reducer
    CUevent marks[VF_MARKS], idle, timer_start, timer_stop;

    vf_pinned_ring ring;
    vf_pinned_ring async_ring; // for `copy_async`, which two threads may call
    vf_mutex async_lock;

    vf_cuda_graph graphs[VF_KEPT_GRAPHS]; // the latest first
    int graph_count;

    // Each may be null.
    vf_cublas *cublas;
    vf_cudnn *cudnn;
    struct vf_nccl_comm *nccl;

    CUdeviceptr memory;
    VF_LIST(int64_t) starts; // of each buffer
    size_t workspace_bytes;  // of the libraries
};

// For the X-macros of the libraries' functions.
#define VF_DECLARE_FUNCTION(result, name, ...) result (*(name))(__VA_ARGS__);

static inline CUdeviceptr vf_cuda_address(const vf_gpu *gpu, vf_pointer pointer) {
    return gpu->memory + (CUdeviceptr)(gpu->starts.items[pointer.buffer] + pointer.offset);
}

// As the libraries take an address.
static inline void *vf_cuda_as_pointer(CUdeviceptr address) {
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static inline void *vf_cuda_pointer(const vf_gpu *gpu, vf_pointer pointer) {
    return vf_cuda_as_pointer(vf_cuda_address(gpu, pointer));
}

// Waiting for such an event sleeps. Waiting for a stream would spin a core.
#define VF_SLEEPING_EVENT (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)
// For copies that wait for no kernel, and are over sooner than a thread can wake.
#define VF_SPINNING_EVENT CU_EVENT_DISABLE_TIMING

// Waits for all that is queued on `gpu->stream`.
static inline CUresult vf_cuda_finish(vf_gpu *gpu) {
    CUresult status = vf_cuda.cuEventRecord(gpu->idle, gpu->stream);
    return status == CUDA_SUCCESS ? vf_cuda.cuEventSynchronize(gpu->idle) : status;
}

// On a second thread: makes `stream` wait for the work that was queued at `mark`.
static inline CUresult vf_cuda_follow(vf_gpu *gpu, CUstream stream, int mark) {
    CUresult status = vf_cuda.cuCtxSetCurrent(gpu->context);
    return status == CUDA_SUCCESS
               ? vf_cuda.cuStreamWaitEvent(stream, gpu->marks[(unsigned)mark % VF_MARKS], 0)
               : status;
}

// cards.c
int vf_cuda_count(vf_error *error);
bool vf_cuda_describe(int index, vf_device_facts *facts, vf_error *error);
bool vf_cuda_card_at(int index, vf_card *card, vf_error *error);
// Whether a library that was built with that major version of CUDA can use the card.
bool vf_cuda_runs_on(int major, const vf_card *card);

// copies.c
bool vf_cuda_open_ring(vf_pinned_ring *ring, unsigned event_flags, vf_error *error);
void vf_cuda_close_ring(vf_pinned_ring *ring); // due even after a failure
bool vf_cuda_write(vf_gpu *gpu, vf_pointer to, const void *from, int64_t bytes, bool alongside,
                   vf_error *error);
bool vf_cuda_read(vf_gpu *gpu, vf_pointer from, void *to, int64_t bytes, vf_error *error);
bool vf_cuda_copy(vf_gpu *gpu, vf_pointer to, vf_pointer from, int64_t bytes, vf_error *error);
bool vf_cuda_copy_async(vf_gpu *gpu, int mark, vf_pointer place, void *host, int64_t bytes,
                        bool to_host, vf_error *error);

// graphs.c
bool vf_cuda_start_recording(vf_gpu *gpu);
bool vf_cuda_stop_recording(vf_gpu *gpu);
bool vf_cuda_replay(vf_gpu *gpu, vf_error *error);
void vf_cuda_drop_graphs(vf_gpu *gpu);

// cublas.c and cudnn.c. Opening is `load_library`. Closing accepts null, and is due after any
// outcome.
bool vf_cublas_is_installed(const vf_card *card);
bool vf_cudnn_is_installed(void);
vf_vendor_outcome vf_cublas_open(vf_gpu *gpu, int64_t *version, vf_error *why);
vf_vendor_outcome vf_cudnn_open(vf_gpu *gpu, int64_t *version, vf_error *why);
void vf_cublas_close(vf_cublas *cublas);
void vf_cudnn_close(vf_cudnn *cudnn);
vf_vendor_outcome vf_cuda_multiply(vf_gpu *gpu, const vf_product *product, vf_error *why);
vf_vendor_outcome vf_cuda_convolve(vf_gpu *gpu, const vf_convolution *convolution, vf_error *why);

// all_reduce.c
bool vf_cuda_get_unique_id(vf_gpu *gpu, char unique_id[VF_UNIQUE_ID_BYTES], vf_error *error);
bool vf_cuda_join(vf_gpu *gpu, const char unique_id[VF_UNIQUE_ID_BYTES], int rank, int ranks,
                  vf_error *error);
bool vf_cuda_all_reduce(vf_gpu *gpu, int mark, vf_pointer place, int64_t floats, vf_error *error);
bool vf_cuda_all_reduce_done(vf_gpu *gpu, vf_error *error);
void vf_cuda_leave(vf_gpu *gpu); // the communicator, if it has joined one
