// Copies between the host and the card. From pageable memory they would run at about half the
// bus's speed, and WSL lets a process pin only a little, so they pass through a small pinned ring.
#include "backend/gpu/cuda/gpu.h"
#include "base/numbers.h"

#define SLOT_BYTES (2 * VF_MIB)

bool vf_cuda_open_ring(vf_pinned_ring *ring, unsigned event_flags, vf_error *error) {
    void *memory = NULL;
    CUresult status = vf_cuda.cuMemHostAlloc(&memory, VF_PINNED_SLOTS * SLOT_BYTES, 0);
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        return VF_FAIL(error, VF_NO_FIT,
                       "the host has no memory left to pin for copies to the card. Free some.");
    if (status == CUDA_SUCCESS)
        ring->memory = memory;
    for (int slot = 0; slot < VF_PINNED_SLOTS && status == CUDA_SUCCESS; slot++)
        status = vf_cuda.cuEventCreate(&ring->copied[slot], event_flags);
    return vf_cuda_check(status, "opening the card", error);
}

void vf_cuda_close_ring(vf_pinned_ring *ring) {
    for (int slot = 0; slot < VF_PINNED_SLOTS && ring->copied[slot]; slot++)
        vf_cuda.cuEventDestroy(ring->copied[slot]);
    if (ring->memory)
        vf_cuda.cuMemFreeHost(ring->memory);
}

typedef struct {
    vf_pinned_ring *ring;
    CUstream stream;
    CUdeviceptr card;
    char *host;
    int64_t bytes;
    bool to_host;
} transfer;

// What one slot holds of a transfer.
typedef struct {
    char *host, *pinned;
    CUdeviceptr card;
    size_t bytes;
    CUevent copied;
} piece;

static piece piece_at(const transfer *t, int64_t number) {
    int64_t offset = number * SLOT_BYTES, slot = number % VF_PINNED_SLOTS;
    return (piece){t->host + offset, t->ring->memory + slot * SLOT_BYTES,
                   t->card + (CUdeviceptr)offset, (size_t)vf_min(SLOT_BYTES, t->bytes - offset),
                   t->ring->copied[slot]};
}

static CUresult begin_piece(const transfer *t, piece p) {
    if (!t->to_host)
        memcpy(p.pinned, p.host, p.bytes);
    CUresult status = t->to_host ? vf_cuda.cuMemcpyDtoHAsync(p.pinned, p.card, p.bytes, t->stream)
                                 : vf_cuda.cuMemcpyHtoDAsync(p.card, p.pinned, p.bytes, t->stream);
    return status == CUDA_SUCCESS ? vf_cuda.cuEventRecord(p.copied, t->stream) : status;
}

static CUresult end_piece(const transfer *t, piece p) {
    CUresult status = vf_cuda.cuEventSynchronize(p.copied);
    if (status == CUDA_SUCCESS && t->to_host)
        memcpy(p.host, p.pinned, p.bytes);
    return status;
}

// Returns with the copy done, and the ring free.
static CUresult run_transfer(transfer t) {
    int64_t pieces = vf_ceil_div(t.bytes, SLOT_BYTES);
    CUresult status = CUDA_SUCCESS;
    for (int64_t begun = 0, ended = 0; ended < pieces && status == CUDA_SUCCESS;)
        status = begun < vf_min(pieces, ended + VF_PINNED_SLOTS)
                     ? begin_piece(&t, piece_at(&t, begun++))
                     : end_piece(&t, piece_at(&t, ended++));
    return status;
}

// Sleeps until the queued work is done, unless it is already.
static CUresult after_work(vf_gpu *gpu, transfer t) {
    CUresult status = vf_cuda.cuStreamQuery(gpu->stream);
    if (status == CUDA_ERROR_NOT_READY)
        status = vf_cuda_finish(gpu);
    return status == CUDA_SUCCESS ? run_transfer(t) : status;
}

bool vf_cuda_write(vf_gpu *gpu, vf_pointer to, const void *from, int64_t bytes, bool alongside,
                   vf_error *error) {
    transfer t = {&gpu->ring, alongside ? gpu->side_stream : gpu->stream, vf_cuda_address(gpu, to),
                  (char *)from, bytes};
    return vf_cuda_check(alongside ? run_transfer(t) : after_work(gpu, t), "copying to the card",
                         error);
}

bool vf_cuda_read(vf_gpu *gpu, vf_pointer from, void *to, int64_t bytes, vf_error *error) {
    transfer t = {&gpu->ring, gpu->stream, vf_cuda_address(gpu, from), to, bytes, .to_host = true};
    return vf_cuda_check(after_work(gpu, t), "computing", error);
}

bool vf_cuda_copy(vf_gpu *gpu, vf_pointer to, vf_pointer from, int64_t bytes, vf_error *error) {
    return vf_cuda_check(vf_cuda.cuMemcpyDtoDAsync(vf_cuda_address(gpu, to),
                                                   vf_cuda_address(gpu, from), (size_t)bytes,
                                                   gpu->stream),
                         "copying on the card", error);
}

bool vf_cuda_copy_async(vf_gpu *gpu, int mark, vf_pointer place, void *host, int64_t bytes,
                        bool to_host, vf_error *error) {
    vf_mutex_lock(&gpu->async_lock);
    CUresult status = vf_cuda_follow(gpu, gpu->copy_stream, mark);
    if (status == CUDA_SUCCESS)
        status = run_transfer((transfer){&gpu->async_ring, gpu->copy_stream,
                                         vf_cuda_address(gpu, place), host, bytes, to_host});
    vf_mutex_unlock(&gpu->async_lock);
    return vf_cuda_check(status, "spilling", error);
}
