// What the ops that run on the tiles of kernels/product.cl have in common.
#pragma once

#include "backend/gpu/launch.h"

// What the node's factors are rounded to on this device.
vf_precision vf_gpu_precision(const vf_device *device, const vf_node *node);

// `kernel` is the float32 one of a VF_PRECISIONS list.
static inline vf_kernel_id vf_kernel_in(vf_kernel_id kernel, vf_precision precision) {
    return (vf_kernel_id)(kernel + precision);
}

// Those kernels count the elements of a clip in an int. Convolutions and fused ops count those of a
// whole launch.
bool vf_has_countable_elements(const vf_call *call);
bool vf_require_countable_clips(const vf_call *call, vf_error *error);
