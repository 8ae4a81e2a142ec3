#include "backend/gpu/tiles.h"

_Static_assert(VF_KERNEL_bmm + VF_PRECISION_BF16 == VF_KERNEL_bmm_bf16 &&
                   VF_KERNEL_bmm + VF_PRECISION_TF32 == VF_KERNEL_bmm_tf32,
               "the kernels are listed by precision");

// Padding and the unused part of a tile reach past the ends.
#define MAX_ELEMENTS (INT64_C(3) << 29)

vf_precision vf_gpu_precision(const vf_device *device, const vf_node *node) {
    if (vf_rounds(node))
        return VF_PRECISION_BF16;
    return device->facts.has_tensor_cores ? node->precision : VF_PRECISION_FLOAT32;
}

bool vf_has_countable_elements(const vf_call *call) {
    for (int operand = 0; operand < VF_WORKSPACE; operand++)
        if (vf_elements(vf_shape_at(call, operand)) > MAX_ELEMENTS)
            return false;
    return true;
}

bool vf_require_countable_clips(const vf_call *call, vf_error *error) {
    for (int operand = 0; operand < VF_WORKSPACE; operand++) {
        vf_shape shape = vf_shape_at(call, operand);
        if (vf_matrix_rows(shape) * shape.channels > MAX_ELEMENTS)
            return VF_FAIL(error, VF_BAD_INPUT,
                           "a GPU cannot take one matrix of %" PRId64
                           " by %d numbers. Use shorter clips, or --device cpu.",
                           vf_matrix_rows(shape), shape.channels);
    }
    return true;
}
