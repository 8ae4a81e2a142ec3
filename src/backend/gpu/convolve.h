// CONV, CONV_TRANSPOSE and CONV_WGRAD on our own kernels, which take any shape and precision.
#pragma once

#include "backend/gpu/launch.h"

bool vf_gpu_convolve(vf_device *device, const vf_call *call, vf_error *error);
int64_t vf_gpu_convolution_floats(const vf_call *call); // of workspace

vf_sides vf_convolution_sides(const vf_call *call);
