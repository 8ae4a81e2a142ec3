// Turns calls into launches of the kernels, the same way for every driver.
#ifndef VF_BACKEND_GPU_LAUNCH_H
#define VF_BACKEND_GPU_LAUNCH_H

#include "backend/device.h"
#include "base/numbers.h"

// The driver's buffers: its vendor's scratch, the two inboxes, then the arena's chunks.
enum { VF_FIRST_CHUNK_BUFFER = 3 };

static inline vf_pointer vf_pointer_to(vf_address address) {
    return (vf_pointer){address.chunk + VF_FIRST_CHUNK_BUFFER, address.offset};
}

// With the call's operands, and `count` and `width` of its first output.
vf_launch vf_launch_for(const vf_call *call);
void vf_set_operand(vf_launch *launch, int operand, vf_pointer pointer);
vf_pointer vf_operand(const vf_launch *launch, int operand);

bool vf_launch_groups(vf_device *device, vf_launch *launch, vf_kernel_id kernel, int64_t x,
                      int64_t y, int64_t z, vf_error *error);
// A thread for each of `count` elements.
bool vf_launch_elements(vf_device *device, vf_launch *launch, vf_kernel_id kernel, int64_t count,
                        vf_error *error);

// How many clips from `first` on have that clip's lengths in both shapes, and suit one launch.
int vf_equal_clips(vf_shape wide, vf_shape narrow, int first);
// The call for some of its clips.
vf_call vf_call_slice(const vf_call *call, int first, int clips);

bool vf_gpu_run(vf_device *device, const vf_call *call, vf_error *error);
int64_t vf_gpu_workspace_floats(const vf_device *device, const vf_call *call);

// CONV, DECONV and KERNEL_GRAD.
bool vf_gpu_convolve(vf_device *device, const vf_call *call, vf_error *error);
int64_t vf_gpu_convolution_floats(const vf_device *device, const vf_call *call);

#endif
