// Each op as launches of the kernels.
#pragma once

#include "backend/gpu/launch.h"

typedef struct {
    bool (*run)(vf_device *device, const vf_call *call, vf_error *error);
    // From shapes alone, and never more for fewer or shorter clips. May be null.
    int64_t (*workspace_floats)(const vf_device *device, const vf_call *call);
    // An op may give these for vf_for_clips, in place of `run`.
    vf_clip_job *run_clips;
    vf_sides sides;
} vf_gpu_op;

#define VF_OP(op, name, cpu, gpu) extern const vf_gpu_op gpu;
#define VF_HOST_OP(op, name)
#include "graph/ops.def"

// The float32 convolutions of convolve.c, on which those of bf16 build.
bool vf_gpu_convolve(vf_device *device, const vf_call *call, vf_error *error);
int64_t vf_gpu_convolution_floats(const vf_device *device, const vf_call *call);

vf_sides vf_convolution_sides(const vf_call *call);
// A convolution with no ReLU and no epilogue, whose factors are bf16, on the vendor's bf16 product.
bool vf_gpu_suits_bf16_product(const vf_device *device, const vf_call *call);
vf_vendor_outcome vf_gpu_multiply_bf16(vf_device *device, const vf_call *call, vf_error *error);

// How much of a batch is staged in the workspace at once.
enum { VF_STAGING_FLOATS = 8 << 20, VF_STAGE_ALIGNMENT_FLOATS = 64 };
