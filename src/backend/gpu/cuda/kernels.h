// The compiled kernels, for the driver's C code.
#ifndef VF_BACKEND_GPU_CUDA_KERNELS_H
#define VF_BACKEND_GPU_CUDA_KERNELS_H

#ifdef __cplusplus
extern "C"
#endif
    // What cudaLaunchKernel takes, for a vf_kernel_id.
    const void *
    vf_cuda_kernel(int id);

#endif
