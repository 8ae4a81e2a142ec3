// The shared kernels, compiled as CUDA C.
#include "backend/gpu/cuda/kernels.h"
#include "backend/gpu/kernels/arguments.h"

// Each may use those before it.
// clang-format off
#include "backend/gpu/kernels/portable.cl"
#include "backend/gpu/kernels/pointwise.cl"
#include "backend/gpu/kernels/reduce.cl"
#include "backend/gpu/kernels/update.cl"
#include "backend/gpu/kernels/rows.cl"
#include "backend/gpu/kernels/invert.cl"
#include "backend/gpu/kernels/tile.cl"
#include "backend/gpu/kernels/conv.cl"
#include "backend/gpu/kernels/attention.cl"
#include "backend/gpu/kernels/align.cl"
#include "backend/gpu/kernels/scan.cl"
#include "backend/gpu/kernels/spline.cl"
#include "backend/gpu/kernels/bmm.cl"
// clang-format on

#define KERNEL_ADDRESS(name) (const void *)vf_##name##_kernel,

const void *vf_cuda_kernel(int id) {
    static const void *const kernels[] = {VF_KERNELS(KERNEL_ADDRESS)};
    return kernels[id];
}
