// Sums over the cards of several ranks, through NCCL, which is loaded only then.
#ifndef VF_BACKEND_GPU_CUDA_BRIDGE_H
#define VF_BACKEND_GPU_CUDA_BRIDGE_H

#include "backend/backend.h"

#include <cuda_runtime_api.h>

typedef struct ncclComm vf_nccl;

bool vf_nccl_invite(char ticket[VF_TICKET_BYTES], vf_error *error);
// On the calling thread's card.
vf_nccl *vf_nccl_join(const char ticket[VF_TICKET_BYTES], int rank, int ranks, vf_error *error);
void vf_nccl_close(vf_nccl *nccl); // accepts null

// Queues a sum in place.
bool vf_nccl_add_up(vf_nccl *nccl, float *values, int64_t count, cudaStream_t stream,
                    vf_error *error);
// A lost connection shows only here, and never ends the stream.
bool vf_nccl_is_sound(vf_nccl *nccl, vf_error *error);

#endif
