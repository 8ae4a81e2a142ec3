// The CUDA driver: a card's context, kernels and memory. All buffers are parts of one allocation.
//
// The context is current on the thread that opened the card. It is the card's primary one, which
// NVIDIA's libraries and a calling program share. Closing gives the thread back the context that it
// had: the caller's, or that of a command from whose callback this one was run.
#include "backend/gpu/cuda/gpu.h"
#include "backend/gpu/cuda/images.h"
#include "backend/gpu/nvidia_memory.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "os/system.h"

#define OPENING "opening the card"
#define ALLOCATING "taking the arena"

enum { BUFFER_ALIGNMENT_BYTES = 256 }; // what cuBLAS asks of its workspace
enum { FIRST_LAZY_DRIVER = 12020 };    // that loads only the kernels that a library uses

#define STREAMS_OF(gpu) \
    { &(gpu)->stream, &(gpu)->side_stream, &(gpu)->copy_stream, &(gpu)->all_reduce_stream }

static bool enter_context(vf_gpu *gpu, vf_error *error) {
    CUcontext context = NULL;
    if (!vf_cuda_check(vf_cuda.cuCtxGetCurrent(&gpu->outer_context), OPENING, error) ||
        !vf_cuda_check(vf_cuda.cuDevicePrimaryCtxRetain(&context, gpu->card.device), OPENING,
                       error))
        return false;
    gpu->context = context;
    return vf_cuda_check(vf_cuda.cuCtxSetCurrent(context), OPENING, error);
}

static void enter_again(vf_gpu *gpu) {
    CUcontext current = NULL;
    if (vf_cuda.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current != gpu->context) {
        gpu->outer_context = current;
        vf_cuda.cuCtxSetCurrent(gpu->context);
    }
}

static bool make_streams(vf_gpu *gpu, vf_error *error) {
    CUstream *streams[] = STREAMS_OF(gpu);
    CUresult status = vf_cuda.cuEventCreate(&gpu->idle, VF_SLEEPING_EVENT);
    if (status == CUDA_SUCCESS)
        status = vf_cuda.cuEventCreate(&gpu->timer_start, CU_EVENT_DEFAULT);
    if (status == CUDA_SUCCESS)
        status = vf_cuda.cuEventCreate(&gpu->timer_stop, CU_EVENT_BLOCKING_SYNC);
    for (int i = 0; i < VF_COUNT(streams) && status == CUDA_SUCCESS; i++)
        status = vf_cuda.cuStreamCreate(streams[i], CU_STREAM_NON_BLOCKING);
    for (int i = 0; i < VF_MARKS && status == CUDA_SUCCESS; i++)
        status = vf_cuda.cuEventCreate(&gpu->marks[i], CU_EVENT_DISABLE_TIMING);
    return vf_cuda_check(status, OPENING, error);
}

#define KERNEL_NAME(name) "vf_" #name "_kernel",

// Asking for a kernel also loads it, so a first launch takes no more of the card's memory.
static bool load_kernels(vf_gpu *gpu, const vf_cuda_image *image, vf_error *error) {
    static const char *const names[] = {VF_KERNELS(KERNEL_NAME)};
    void *code = vf_cuda_inflate(image, error);
    if (!code)
        return false;
    CUresult status = vf_cuda.cuModuleLoadData(&gpu->module, code);
    vf_free(code);
    if (status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "NVIDIA's driver is too old to compile voicefit's kernels for %s. Install "
                       "one for CUDA %d.%d or later.",
                       gpu->card.name, CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
    for (int k = 0; k < VF_KERNEL_COUNT && status == CUDA_SUCCESS; k++)
        status = vf_cuda.cuModuleGetFunction(&gpu->kernels[k], gpu->module, names[k]);
    return vf_cuda_check(status, "loading the kernels", error);
}

static bool connect(vf_gpu *gpu, vf_error *error) {
    const vf_cuda_image *image = vf_cuda_image_for(gpu->card.architecture, gpu->card.name, error);
    gpu->free_before_bytes = vf_nvidia_free_bytes(gpu->card.pci_address);
    gpu->own_before_bytes = vf_nvidia_process_bytes(gpu->card.pci_address);
    return image && enter_context(gpu, error) && make_streams(gpu, error) &&
           vf_cuda_open_ring(&gpu->ring, VF_SPINNING_EVENT, error) &&
           vf_cuda_open_ring(&gpu->async_ring, VF_SLEEPING_EVENT, error) &&
           load_kernels(gpu, image, error);
}

static void destroy_streams(vf_gpu *gpu) {
    CUstream *streams[] = STREAMS_OF(gpu);
    const CUevent *events[] = {&gpu->idle, &gpu->timer_start, &gpu->timer_stop};
    for (int i = 0; i < VF_MARKS && gpu->marks[i]; i++)
        vf_cuda.cuEventDestroy(gpu->marks[i]);
    for (int i = 0; i < VF_COUNT(streams) && *streams[i]; i++)
        vf_cuda.cuStreamDestroy(*streams[i]);
    for (int i = 0; i < VF_COUNT(events) && *events[i]; i++)
        vf_cuda.cuEventDestroy(*events[i]);
}

static void close_gpu(vf_gpu *gpu) {
    if (gpu->context) {
        vf_cuda.cuCtxSetCurrent(gpu->context);
        vf_cudnn_close(gpu->cudnn);
        vf_cublas_close(gpu->cublas);
        if (gpu->module)
            vf_cuda.cuModuleUnload(gpu->module);
        vf_cuda_close_ring(&gpu->async_ring);
        vf_cuda_close_ring(&gpu->ring);
        destroy_streams(gpu);
        vf_cuda.cuCtxSetCurrent(gpu->outer_context);
        vf_cuda.cuDevicePrimaryCtxRelease(gpu->card.device);
    }
    vf_free(gpu->starts.items);
    vf_free(gpu);
}

static vf_gpu *open_gpu(int index, const char *cache, vf_error *error) {
    (void)cache; // the kernels were compiled with the module
    vf_gpu *gpu = vf_alloc(1, sizeof *gpu, error);
    if (!gpu)
        return NULL;
    if (vf_cuda_card_at(index, &gpu->card, error) && connect(gpu, error))
        return gpu;
    close_gpu(gpu);
    return NULL;
}

static bool counts_own_bytes(vf_gpu *gpu) {
    return vf_nvidia_process_bytes(gpu->card.pci_address) != VF_UNKNOWN_BYTES;
}

// Where a calling program had the context first, neither figure would be ours.
static int64_t used_bytes(vf_gpu *gpu) {
    if (gpu->own_before_bytes != VF_UNKNOWN_BYTES)
        return VF_UNKNOWN_BYTES;
    int64_t own = vf_nvidia_process_bytes(gpu->card.pci_address);
    if (own != VF_UNKNOWN_BYTES)
        return own;
    int64_t now = vf_nvidia_free_bytes(gpu->card.pci_address);
    return now < 0 || gpu->free_before_bytes < now ? VF_UNKNOWN_BYTES
                                                   : gpu->free_before_bytes - now;
}

// Under Windows and WSL too large an allocation succeeds, and the card then pages at a crawl. There
// CUDA's own figure may overlook other programs, which NVML's does not. An integrated card's free
// memory leaves out what the system would give up.
static bool has_room(const vf_gpu *gpu, int64_t bytes, vf_error *error) {
    size_t available = 0, total = 0;
    if (!vf_cuda_check(vf_cuda.cuMemGetInfo(&available, &total), ALLOCATING, error))
        return false;
    int64_t room = vf_nvidia_free_bytes(gpu->card.pci_address);
    if (room == VF_UNKNOWN_BYTES || room > (int64_t)available)
        room = (int64_t)available;
    return bytes <= room || gpu->card.is_integrated ||
           VF_FAIL(error, VF_NO_FIT,
                   "the arena needs %s, but only %s is now free on %s. Close other programs that "
                   "use it, or give a smaller --memory.",
                   vf_size_text(bytes).text, vf_size_text(room).text, gpu->card.name);
}

static bool allocate(vf_gpu *gpu, const int64_t *sizes, int count, vf_error *error) {
    int64_t total = 0;
    for (int i = 0; i < count; total += vf_round_up(sizes[i++], BUFFER_ALIGNMENT_BYTES))
        if (!VF_PUSH(gpu->starts, error, total))
            return false;
    gpu->workspace_bytes = (size_t)vf_library_workspace_bytes(sizes[0]);
    return vf_cuda_check(vf_cuda.cuCtxSetCurrent(gpu->context), ALLOCATING, error) &&
           has_room(gpu, total, error) &&
           vf_cuda_check(vf_cuda.cuMemAlloc(&gpu->memory, (size_t)total), ALLOCATING, error);
}

static void release(vf_gpu *gpu) {
    vf_cuda_leave(gpu);
    vf_cuda_drop_graphs(gpu);
    if (gpu->memory) {
        vf_cuda_finish(gpu);
        vf_cuda.cuMemFree(gpu->memory);
    }
    gpu->memory = 0;
    gpu->starts.count = 0;
}

static bool launch_kernel(vf_gpu *gpu, const vf_launch *launch, vf_error *error) {
    CUdeviceptr buffers[VF_OPERANDS];
    void *parameters[VF_OPERANDS + 1] = {
        [VF_OPERANDS] = launch->fused ? (void *)launch->fused : (void *)&launch->arguments};
    for (int i = 0; i < VF_OPERANDS; i++) {
        buffers[i] = vf_cuda_address(gpu, (vf_pointer){launch->buffers[i], 0});
        parameters[i] = &buffers[i];
    }
    const int64_t *groups = launch->groups;
    return vf_cuda_check(vf_cuda.cuLaunchKernel(gpu->kernels[launch->kernel], (unsigned)groups[0],
                                                (unsigned)groups[1], (unsigned)groups[2],
                                                VF_GROUP_THREADS, 1, 1, 0, gpu->stream, parameters,
                                                NULL),
                         "starting a kernel", error);
}

static bool mark_work(vf_gpu *gpu, int number, vf_error *error) {
    return vf_cuda_check(
        vf_cuda.cuEventRecord(gpu->marks[(unsigned)number % VF_MARKS], gpu->stream), "computing",
        error);
}

static bool start_timer(vf_gpu *gpu, vf_error *error) {
    return vf_cuda_check(vf_cuda.cuEventRecord(gpu->timer_start, gpu->stream), "computing", error);
}

static bool stop_timer(vf_gpu *gpu, double *seconds, vf_error *error) {
    float milliseconds = 0;
    CUresult status = vf_cuda.cuEventRecord(gpu->timer_stop, gpu->stream);
    if (status == CUDA_SUCCESS)
        status = vf_cuda.cuEventSynchronize(gpu->timer_stop);
    if (status == CUDA_SUCCESS)
        status = vf_cuda.cuEventElapsedTime(&milliseconds, gpu->timer_start, gpu->timer_stop);
    *seconds = milliseconds / 1e3;
    return vf_cuda_check(status, "trying a library, which VOICEFIT_GPU_LIBRARIES=none prevents",
                         error);
}

// All of a library's kernels at once would take far more of the card than is allowed for them.
static bool loads_lazily(const vf_card *card) {
    const char *mode = vf_env("CUDA_MODULE_LOADING");
    return mode ? strcmp(mode, "LAZY") == 0 : card->driver_version >= FIRST_LAZY_DRIVER;
}

// In doubt it is, since loading it tells for certain.
static bool has_library(int index, unsigned routine) {
    vf_card card;
    return !vf_cuda_card_at(index, &card, &(vf_error){0}) ||
           (loads_lazily(&card) && (routine == VF_VENDOR_PRODUCTS ? vf_cublas_is_installed(&card)
                                                                  : vf_cudnn_is_installed()));
}

static vf_vendor_outcome load_library(vf_gpu *gpu, unsigned routine, int64_t *version,
                                      vf_error *why) {
    if (!loads_lazily(&gpu->card))
        return VF_VENDOR_DECLINED;
    if (routine == VF_VENDOR_PRODUCTS) {
        vf_cublas_close(gpu->cublas);
        return vf_cublas_open(gpu, version, why);
    }
    vf_cudnn_close(gpu->cudnn);
    return vf_cudnn_open(gpu, version, why);
}

const vf_driver vf_module_driver = {
    .build = VF_GPU_BUILD,
    .count = vf_cuda_count,
    .describe = vf_cuda_describe,
    .open = open_gpu,
    .close = close_gpu,
    .enter = enter_again,
    .used_bytes = used_bytes,
    .counts_own_bytes = counts_own_bytes,
    .allocate = allocate,
    .release = release,
    .write = vf_cuda_write,
    .read = vf_cuda_read,
    .copy = vf_cuda_copy,
    .launch = launch_kernel,
    .mark = mark_work,
    .copy_async = vf_cuda_copy_async,
    .start_timer = start_timer,
    .stop_timer = stop_timer,
    .has_library = has_library,
    .load_library = load_library,
    .multiply = vf_cuda_multiply,
    .convolve = vf_cuda_convolve,
    .start_recording = vf_cuda_start_recording,
    .stop_recording = vf_cuda_stop_recording,
    .replay = vf_cuda_replay,
    .get_unique_id = vf_cuda_get_unique_id,
    .join = vf_cuda_join,
    .all_reduce = vf_cuda_all_reduce,
    .all_reduce_done = vf_cuda_all_reduce_done,
};
