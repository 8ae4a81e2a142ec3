#include "backend/gpu/ops.h"

// Without a default, so that the compiler names an op that is left out.
bool vf_gpu_run(vf_device *device, const vf_call *call, vf_error *error) {
    switch (call->node->op) {
    case VF_OP_FILL:
    case VF_OP_SUM:
    case VF_OP_SCAN:
    case VF_OP_WINDOW:
    case VF_OP_ADD:
    case VF_OP_MAP:
    case VF_OP_MAP_GRAD:
    case VF_OP_AFFINE:
    case VF_OP_MAGNITUDE:
    case VF_OP_MAGNITUDE_GRAD:
    case VF_OP_ADAMW:
    case VF_OP_CAST:
    case VF_OP_FOLLOW:
    case VF_OP_STORE:
        return vf_gpu_elementwise(device, call, error);
    case VF_OP_COPY:
    case VF_OP_RESHAPE:
        return vf_gpu_copy(device, call, error);
    case VF_OP_DROPOUT:
    case VF_OP_GATE:
    case VF_OP_GATE_GRAD:
        return vf_gpu_mask(device, call, error);
    case VF_OP_FRAMES:
    case VF_OP_FRAMES_GRAD:
        return vf_gpu_frames(device, call, error);
    case VF_OP_DISTANCE:
    case VF_OP_DISTANCE_GRAD:
        return vf_gpu_distance(device, call, error);
    case VF_OP_VETO:
        return vf_gpu_veto(device, call, error);
    case VF_OP_COLUMN_SUM:
        return vf_gpu_column_sum(device, call, error);
    case VF_OP_WEIGHT_NORM:
    case VF_OP_WEIGHT_NORM_GRAD:
        return vf_gpu_weight_norm(device, call, error);
    case VF_OP_POWER_ITERATION:
        return vf_gpu_power_iteration(device, call, error);
    case VF_OP_SPECTRAL_NORM:
    case VF_OP_SPECTRAL_NORM_GRAD:
        return vf_gpu_spectral_norm(device, call, error);
    case VF_OP_GATHER:
        return vf_gpu_gather(device, call, error);
    case VF_OP_SCATTER:
    case VF_OP_SCATTER_SUM:
        return vf_gpu_scatter(device, call, error);
    case VF_OP_STANDARDISE:
    case VF_OP_STANDARDISE_GRAD:
        return vf_gpu_standardise(device, call, error);
    case VF_OP_GROUP_STANDARDISE:
    case VF_OP_GROUP_STANDARDISE_GRAD:
        return vf_gpu_group_standardise(device, call, error);
    case VF_OP_CROSS_ENTROPY:
    case VF_OP_CROSS_ENTROPY_GRAD:
    case VF_OP_ARGMAX:
        return vf_gpu_classify(device, call, error);
    case VF_OP_INVERT:
        return vf_gpu_invert(device, call, error);
    case VF_OP_RAMP:
        return vf_gpu_ramp(device, call, error);
    case VF_OP_TAKE:
    case VF_OP_PUT:
    case VF_OP_SCAN_END:
        return vf_gpu_piece(device, call, error);
    case VF_OP_CELL:
    case VF_OP_CELL_GRAD:
        return vf_gpu_cell(device, call, error);
    case VF_OP_PRODUCT:
        return vf_gpu_product(device, call, error);
    case VF_OP_SOFTMAX:
    case VF_OP_SOFTMAX_GRAD:
        return vf_gpu_softmax(device, call, error);
    case VF_OP_CONV:
    case VF_OP_DECONV:
    case VF_OP_KERNEL_GRAD:
        return (call->node->conv.rounds ? vf_gpu_convolve_rounded : vf_gpu_convolve)(device, call,
                                                                                     error);
    case VF_OP_ATTENTION:
    case VF_OP_ATTENTION_GRAD:
        return vf_gpu_attend(device, call, error);
    case VF_OP_ALIGN:
        return vf_gpu_align(device, call, error);
    case VF_OP_INPUT:
    case VF_OP_OUTPUT:
    case VF_OP_POOL:
    case VF_OP_POOLED:
    case VF_OP_COUNT:
        break;
    }
    return VF_FAIL(error, VF_FAILED, "this op is the executor's to carry out, not a kernel's");
}

int64_t vf_gpu_workspace_floats(const vf_device *device, const vf_call *call) {
    switch (call->node->op) {
    case VF_OP_DISTANCE:
    case VF_OP_VETO:
    case VF_OP_COLUMN_SUM:
    case VF_OP_POWER_ITERATION:
    case VF_OP_SPECTRAL_NORM:
    case VF_OP_SPECTRAL_NORM_GRAD:
        return vf_gpu_reduction_floats(call);
    case VF_OP_CONV:
    case VF_OP_DECONV:
    case VF_OP_KERNEL_GRAD:
        return (call->node->conv.rounds ? vf_gpu_rounded_floats : vf_gpu_convolution_floats)(device,
                                                                                             call);
    case VF_OP_ATTENTION:
    case VF_OP_ATTENTION_GRAD:
        return vf_gpu_attention_floats(call);
    case VF_OP_ALIGN:
        return vf_gpu_alignment_floats(call);
    default:
        return 0;
    }
}
