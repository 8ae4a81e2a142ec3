// Convolutions from cuDNN, where both its headers were found by the build and its library is found
// by the running program.
#pragma once

#include "backend/gpu/driver.h"

#include <cuda_runtime_api.h>

typedef struct vf_cudnn vf_cudnn;

size_t vf_cudnn_version(void); // 0 if it is not installed

// Null, with no error, if cuDNN is not installed or does not start on this card.
vf_cudnn *vf_cudnn_open(cudaStream_t stream);
void vf_cudnn_close(vf_cudnn *cudnn); // accepts null

typedef struct {
    void *wide, *narrow, *weight, *scratch;
    size_t scratch_bytes;
} vf_cudnn_operands;

vf_vendor_outcome vf_cudnn_convolve(vf_cudnn *cudnn, const vf_convolution *convolution,
                                    vf_cudnn_operands operands, vf_error *error);
