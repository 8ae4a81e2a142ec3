// NVIDIA's driver API, which is all that this module needs. Its library is loaded on demand.
#pragma once

#include "base/error.h"

#include <cuda.h>

#define VF_CUDA_LIBRARY VF_LINUX_OR_WINDOWS("libcuda.so.1", "nvcuda.dll")

// Machine code runs on any driver of its compiler's major version, or of a later one.
enum { VF_OLDEST_CUDA_DRIVER = 12000 };

// Under the names that every such driver exports. cuda.h adds the "_v2" where they are called.
// clang-format off
#define VF_CUDA_FUNCTIONS(X) \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorString) \
    X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) \
    X(cuDeviceTotalMem_v2) X(cuDeviceGetPCIBusId) \
    X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease_v2) \
    X(cuCtxGetCurrent) X(cuCtxSetCurrent) \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel) \
    X(cuMemGetInfo_v2) X(cuMemAlloc_v2) X(cuMemFree_v2) X(cuMemHostAlloc) X(cuMemFreeHost) \
    X(cuMemcpyHtoDAsync_v2) X(cuMemcpyDtoHAsync_v2) X(cuMemcpyDtoDAsync_v2) \
    X(cuStreamCreate) X(cuStreamDestroy_v2) X(cuStreamWaitEvent) X(cuStreamQuery) \
    X(cuEventCreate) X(cuEventDestroy_v2) X(cuEventRecord) X(cuEventSynchronize) \
    X(cuEventElapsedTime) \
    X(cuStreamBeginCapture_v2) X(cuStreamEndCapture) X(cuGraphGetNodes) X(cuGraphDestroy) \
    X(cuGraphInstantiateWithFlags) X(cuGraphExecUpdate_v2) X(cuGraphExecDestroy) \
    X(cuGraphUpload) X(cuGraphLaunch)
// clang-format on

#define VF_FUNCTION_POINTER(name) __typeof__(name) *(name);

typedef struct {
    VF_CUDA_FUNCTIONS(VF_FUNCTION_POINTER)
} vf_cuda_api;

extern vf_cuda_api vf_cuda;

// Fills `vf_cuda` and starts the driver. Otherwise `why` has the reason and the remedy.
bool vf_cuda_start(vf_error *why);

// False, with an error that names `action`, unless `status` is CUDA_SUCCESS.
bool vf_cuda_check(CUresult status, const char *action, vf_error *error);
