// Each op as launches of the kernels.
#ifndef VF_BACKEND_GPU_OPS_H
#define VF_BACKEND_GPU_OPS_H

#include "backend/gpu/launch.h"

typedef bool vf_gpu_op(vf_device *device, const vf_call *call, vf_error *error);

// Any op, through one of those below.
vf_gpu_op vf_gpu_run;
// From shapes alone, and never more for fewer or shorter clips.
int64_t vf_gpu_workspace_floats(const vf_device *device, const vf_call *call);

// pointwise.c
vf_gpu_op vf_gpu_elementwise, vf_gpu_copy, vf_gpu_mask, vf_gpu_frames;

// reduce.c
vf_gpu_op vf_gpu_distance, vf_gpu_veto, vf_gpu_column_sum, vf_gpu_weight_norm,
    vf_gpu_power_iteration, vf_gpu_spectral_norm;
int64_t vf_gpu_reduction_floats(const vf_call *call);

// rows.c
vf_gpu_op vf_gpu_gather, vf_gpu_scatter, vf_gpu_standardise, vf_gpu_group_standardise,
    vf_gpu_classify, vf_gpu_invert;

// scan.c
vf_gpu_op vf_gpu_ramp, vf_gpu_piece, vf_gpu_cell;

// product.c
vf_gpu_op vf_gpu_product, vf_gpu_softmax;

vf_gpu_op vf_gpu_convolve;
int64_t vf_gpu_convolution_floats(const vf_device *device, const vf_call *call);

vf_sides vf_convolution_sides(const vf_call *call);
// A convolution with no ReLU and no epilogue, whose factors are bf16, on the vendor's bf16 product.
bool vf_gpu_suits_bf16_product(const vf_device *device, const vf_call *call);
vf_vendor_outcome vf_gpu_multiply_bf16(vf_device *device, const vf_call *call, vf_error *error);

// How much of a batch is staged in the workspace at once.
enum { VF_STAGING_FLOATS = 8 << 20, VF_STAGE_ALIGNMENT_FLOATS = 64 };

// rounded.c
vf_gpu_op vf_gpu_convolve_rounded;
int64_t vf_gpu_rounded_floats(const vf_device *device, const vf_call *call);

vf_gpu_op vf_gpu_attend;
int64_t vf_gpu_attention_floats(const vf_call *call);

vf_gpu_op vf_gpu_align;
int64_t vf_gpu_alignment_floats(const vf_call *call);

#endif
