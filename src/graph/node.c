#include "graph/rules.h"

const vf_op_info *vf_op_info_of(vf_op op) {
    static const vf_op_info *const table[VF_OP_COUNT] = {
        [VF_OP_INPUT] = &vf_input_op,
        [VF_OP_OUTPUT] = &vf_output_op,
        [VF_OP_FILL] = &vf_fill_op,
        [VF_OP_SUM] = &vf_sum_op,
        [VF_OP_COPY] = &vf_copy_op,
        [VF_OP_ADD] = &vf_add_op,
        [VF_OP_MAP] = &vf_map_op,
        [VF_OP_MAP_GRAD] = &vf_map_grad_op,
        [VF_OP_CONV] = &vf_conv_op,
        [VF_OP_DECONV] = &vf_deconv_op,
        [VF_OP_KERNEL_GRAD] = &vf_kernel_grad_op,
        [VF_OP_COLUMN_SUM] = &vf_column_sum_op,
        [VF_OP_FRAMES] = &vf_frames_op,
        [VF_OP_FRAMES_GRAD] = &vf_frames_grad_op,
        [VF_OP_MAGNITUDE] = &vf_magnitude_op,
        [VF_OP_MAGNITUDE_GRAD] = &vf_magnitude_grad_op,
        [VF_OP_DISTANCE] = &vf_distance_op,
        [VF_OP_DISTANCE_GRAD] = &vf_distance_grad_op,
        [VF_OP_WEIGHT_NORM] = &vf_weight_norm_op,
        [VF_OP_WEIGHT_NORM_GRAD] = &vf_weight_norm_grad_op,
        [VF_OP_POWER_ITERATION] = &vf_power_iteration_op,
        [VF_OP_SPECTRAL_NORM] = &vf_spectral_norm_op,
        [VF_OP_SPECTRAL_NORM_GRAD] = &vf_spectral_norm_grad_op,
        [VF_OP_ADAMW] = &vf_adamw_op,
    };
    return table[op];
}
