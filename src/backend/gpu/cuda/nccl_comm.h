// All-reduces over the cards of several ranks, through NCCL, which is loaded only then.
#pragma once

#include "backend/backend.h"

#include <cuda_runtime_api.h>

typedef struct ncclComm vf_nccl;

bool vf_nccl_get_unique_id(char unique_id[VF_UNIQUE_ID_BYTES], vf_error *error);
// On the calling thread's card.
vf_nccl *vf_nccl_join(const char unique_id[VF_UNIQUE_ID_BYTES], int rank, int ranks,
                      vf_error *error);
void vf_nccl_close(vf_nccl *nccl); // accepts null

// Queues an all-reduce in place.
bool vf_nccl_all_reduce(vf_nccl *nccl, float *values, int64_t count, cudaStream_t stream,
                        vf_error *error);
// A lost connection shows only here, and never ends the stream.
bool vf_nccl_is_sound(vf_nccl *nccl, vf_error *error);
