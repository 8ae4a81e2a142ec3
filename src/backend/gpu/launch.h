// The means of turning calls into launches of the kernels, the same way for every driver.
#pragma once

#include "backend/device.h"
#include "base/numbers.h"

// The driver's buffers: its vendor's scratch, the two staging buffers, then the arena's chunks.
enum { VF_FIRST_CHUNK_BUFFER = 3 };

static inline vf_pointer vf_pointer_to(vf_address address) {
    return (vf_pointer){address.chunk + VF_FIRST_CHUNK_BUFFER, address.offset};
}

// Operands are numbered as a launch has them.
vf_shape vf_shape_at(const vf_call *call, int operand);

// With the call's operands, and `count` and `width` of its first output.
vf_launch vf_launch_for(const vf_call *call);
void vf_set_operand(vf_launch *launch, int operand, vf_pointer pointer);
void vf_set_typed_operand(vf_launch *launch, int operand, vf_pointer pointer, vf_type type);
vf_pointer vf_operand(const vf_launch *launch, int operand);

bool vf_launch_groups(vf_device *device, vf_launch *launch, vf_kernel_id kernel, int64_t x,
                      int64_t y, int64_t z, vf_error *error);
// A thread for each of `count` elements.
bool vf_launch_elements(vf_device *device, vf_launch *launch, vf_kernel_id kernel, int64_t count,
                        vf_error *error);

// A thread for each element of each clip, whose rows are `width` wide. `starts` is one of the
// launch's lists.
bool vf_launch_clip_elements(vf_device *device, vf_launch *launch, vf_kernel_id kernel,
                             const int *starts, int width, vf_error *error);

// How many of `width` columns a group sums down at once: a power of two.
int vf_lanes_for(int width);

// Which operands have the rows that vf_clips lists.
typedef struct {
    int wide, narrow;
    bool as_one; // the op cannot tell where clips end, so they are listed as one
    bool spans;  // its kernel uses span_of, so clips of one length need no list
} vf_sides;

bool vf_is_even(vf_shape shape);
// The call for some of its clips.
vf_call vf_call_slice(const vf_call *call, int first, int clips);

// Gives `job` as many of the call's clips at a time as a launch can list, and that launch.
typedef bool vf_clip_job(vf_device *device, const vf_call *call, vf_launch *launch,
                         vf_error *error);
bool vf_for_clips(vf_device *device, const vf_call *call, vf_sides sides, vf_clip_job *job,
                  vf_error *error);
int64_t vf_max_rows(const int *starts, int clips);
// For the clips that the launch lists. `first_clip` is their place in the whole batch.
void vf_set_masks(vf_launch *launch, vf_dropout_settings dropout, int first_clip);
