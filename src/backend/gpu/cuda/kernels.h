// The compiled kernels, for the driver's C code.
#pragma once

#ifdef __cplusplus
extern "C"
#endif
    // What cudaLaunchKernel takes, for a vf_kernel_id.
    const void *
    vf_cuda_kernel(int id);
