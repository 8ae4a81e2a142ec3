// Ops that sum over many rows, or along each row of a weight.
#include "backend/gpu/ops.h"

enum { MAX_PARTS = 256, PART_FLOATS = 8192 };

static int parts_of(vf_shape shape) {
    int64_t across = vf_ceil_div(shape.channels, VF_SUM_CHANNELS);
    return (int)vf_clamp(vf_elements(shape) / PART_FLOATS / across, 1, MAX_PARTS);
}

static bool run_distance(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    const vf_distance_settings *d = &call->node->distance;
    vf_arguments *a = &launch.arguments;
    a->mode = d->squared;
    a->value = d->scale;
    a->slope = d->slope;
    a->target = d->target;
    a->count = vf_elements(call->in[0].shape);
    if (call->node->op == VF_OP_DISTANCE_GRAD)
        return vf_launch_elements(device, &launch, VF_KERNEL_distance_grad, a->count, error);
    a->parts = parts_of(vf_shared_shape(a->count, 1));
    if (!vf_launch_groups(device, &launch, VF_KERNEL_distance, a->parts, 1, 1, error))
        return false;
    a->mode = true;
    return vf_launch_elements(device, &launch, VF_KERNEL_add_parts, 1, error);
}

static bool run_check_finite(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    vf_arguments *a = &launch.arguments;
    a->bound = call->node->check_finite.bound;
    a->value = call->node->check_finite.mark;
    a->weight_group = call->node->check_finite.group;
    a->mode = call->node->check_finite.adds_squares ? VF_ADDS_SQUARES : 0;
    a->count = vf_elements(call->in[0].shape);
    a->parts = parts_of(vf_shared_shape(a->count, 1));
    if (!vf_launch_groups(device, &launch, VF_KERNEL_check_finite, a->parts, 1, 1, error))
        return false;
    if (a->parts == 1)
        return true;
    vf_set_operand(&launch, 0, vf_pointer_to(call->workspace));
    a->count = a->parts;
    a->parts = 1;
    a->mode |= VF_READS_PARTS;
    return vf_launch_groups(device, &launch, VF_KERNEL_check_finite, 1, 1, 1, error);
}

// Of input 0, into output 0.
static bool column_sum(vf_device *device, vf_launch launch, vf_shape shape, bool adds,
                       vf_error *error) {
    vf_arguments *a = &launch.arguments;
    a->count = shape.rows;
    a->width = shape.channels;
    a->parts = parts_of(shape);
    a->mode = adds;
    a->value = 1;
    return vf_launch_groups(device, &launch, VF_KERNEL_column_sum,
                            vf_ceil_div(a->width, VF_SUM_CHANNELS), a->parts, 1, error) &&
           vf_launch_elements(device, &launch, VF_KERNEL_add_parts, a->width, error);
}

static bool run_column_sum(vf_device *device, const vf_call *call, vf_error *error) {
    return column_sum(device, vf_launch_for(call), call->in[0].shape, true, error);
}

static bool for_rows(vf_device *device, vf_launch launch, vf_kernel_id kernel, vf_shape weight,
                     vf_error *error) {
    launch.arguments.count = weight.rows;
    launch.arguments.width = weight.channels;
    return vf_launch_groups(device, &launch, kernel, weight.rows, 1, 1, error);
}

static bool run_weight_norm(vf_device *device, const vf_call *call, vf_error *error) {
    return for_rows(device, vf_launch_for(call), VF_KERNEL_weight_norm, call->in[0].shape, error);
}

// Each row of the weight times `other`: a vector, or that matrix's own row.
static bool row_products(vf_device *device, vf_launch launch, vf_shape weight, vf_pointer other,
                         bool is_matrix, vf_pointer result, vf_error *error) {
    vf_set_operand(&launch, 1, other);
    vf_set_operand(&launch, VF_FIRST_OUTPUT, result);
    launch.arguments.mode = is_matrix;
    return for_rows(device, launch, VF_KERNEL_row_products, weight, error);
}

static bool normalise(vf_device *device, vf_view vector, vf_error *error) {
    vf_launch launch = {
        .arguments = {.width = vector.shape.channels, .value = (float)VF_SHORTEST_VECTOR}};
    vf_set_operand(&launch, VF_FIRST_OUTPUT, vf_pointer_to(vector.address));
    return vf_launch_groups(device, &launch, VF_KERNEL_normalise, 1, 1, 1, error);
}

static bool run_power_iteration(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    vf_shape weight = call->in[0].shape;
    vf_pointer u = vf_pointer_to(call->out[0].address), v = vf_pointer_to(call->out[1].address);
    vf_launch weighted = {0};
    vf_set_operand(&weighted, 0, vf_operand(&launch, 0));
    vf_set_operand(&weighted, 2, vf_operand(&launch, 1));
    vf_set_operand(&weighted, VF_FIRST_OUTPUT, v);
    vf_set_operand(&weighted, VF_WORKSPACE, vf_pointer_to(call->workspace));
    return column_sum(device, weighted, weight, false, error) &&
           normalise(device, call->out[1], error) &&
           row_products(device, launch, weight, v, false, u, error) &&
           normalise(device, call->out[0], error);
}

static bool run_spectral_norm(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    vf_shape weight = call->in[0].shape;
    vf_pointer products = vf_pointer_to(call->workspace);
    vf_pointer overlaps = {products.buffer, products.offset + weight.rows * (int64_t)sizeof(float)};
    return row_products(device, launch, weight, vf_operand(&launch, 2), false, products, error) &&
           (call->node->op == VF_OP_SPECTRAL_NORM ||
            row_products(device, launch, weight, vf_operand(&launch, 3), true, overlaps, error)) &&
           for_rows(device, launch, VF_KERNEL_spectral_norm, weight, error);
}

static int64_t reduction_floats(const vf_device *device, const vf_call *call) {
    (void)device;
    vf_shape first = call->in[0].shape;
    switch (call->node->op) {
    case VF_OP_COLUMN_SUM:
    case VF_OP_POWER_ITERATION:
        return (int64_t)parts_of(first) * first.channels;
    case VF_OP_SPECTRAL_NORM:
    case VF_OP_SPECTRAL_NORM_GRAD:
        return 2 * first.rows;
    case VF_OP_DISTANCE_GRAD:
        return 0;
    default:
        return MAX_PARTS;
    }
}

const vf_gpu_op vf_gpu_distance = {run_distance, reduction_floats};
const vf_gpu_op vf_gpu_check_finite = {run_check_finite, reduction_floats};
const vf_gpu_op vf_gpu_column_sum = {run_column_sum, reduction_floats};
const vf_gpu_op vf_gpu_weight_norm = {.run = run_weight_norm};
const vf_gpu_op vf_gpu_power_iteration = {run_power_iteration, reduction_floats};
const vf_gpu_op vf_gpu_spectral_norm = {run_spectral_norm, reduction_floats};
