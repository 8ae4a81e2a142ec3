#include "backend/gpu/launch.h"

_Static_assert(VF_FIRST_OUTPUT == VF_MAX_INPUTS && VF_WORKSPACE == VF_MAX_INPUTS + VF_MAX_OUTPUTS,
               "the kernels take every operand");
_Static_assert(VF_MAP_SCALE == VF_SCALE && VF_MAP_LEAKY == VF_LEAKY && VF_MAP_TANH == VF_TANH &&
                   VF_RATE_DECAY == 0 && VF_RATE_STEP == 1 && VF_RATE_VARIANCE == 2,
               "the kernels know these by number");

enum {
    MOST_PARTS = 256,
    PART_FLOATS = 8192,
    MOST_ROWS = 1 << 29, // the kernels count a launch's rows in an int
};

void vf_set_operand(vf_launch *launch, int operand, vf_pointer pointer) {
    launch->buffers[operand] = pointer.buffer;
    launch->arguments.at[operand] = pointer.offset / (int64_t)sizeof(float);
    launch->arguments.present |= 1U << operand;
}

vf_pointer vf_operand(const vf_launch *launch, int operand) {
    return (vf_pointer){launch->buffers[operand],
                        launch->arguments.at[operand] * (int64_t)sizeof(float)};
}

vf_launch vf_launch_for(const vf_call *call) {
    vf_launch launch = {.arguments = {.count = vf_elements(call->out[0].shape),
                                      .width = call->out[0].shape.channels}};
    for (int i = 0; i < VF_WORKSPACE; i++) {
        const vf_view *view = i < VF_FIRST_OUTPUT ? &call->in[i] : &call->out[i - VF_FIRST_OUTPUT];
        if (view->shape.channels)
            vf_set_operand(&launch, i, vf_pointer_to(view->address));
    }
    vf_set_operand(&launch, VF_WORKSPACE, vf_pointer_to(call->workspace));
    return launch;
}

bool vf_launch_groups(vf_device *device, vf_launch *launch, vf_kernel_id kernel, int64_t x,
                      int64_t y, int64_t z, vf_error *error) {
    launch->kernel = kernel;
    launch->groups[0] = x;
    launch->groups[1] = y;
    launch->groups[2] = z;
    return device->driver->launch(device->gpu, launch, error);
}

bool vf_launch_elements(vf_device *device, vf_launch *launch, vf_kernel_id kernel, int64_t count,
                        vf_error *error) {
    launch->arguments.count = count;
    return vf_launch_groups(device, launch, kernel, vf_ceil_div(count, VF_GROUP_THREADS), 1, 1,
                            error);
}

int vf_equal_clips(vf_shape wide, vf_shape narrow, int first) {
    int64_t wide_rows = vf_clip_rows(wide, first), narrow_rows = vf_clip_rows(narrow, first);
    int clips = 1;
    while (first + clips < wide.clips && vf_clip_rows(wide, first + clips) == wide_rows &&
           vf_clip_rows(narrow, first + clips) == narrow_rows &&
           (clips + 1) * vf_max(wide_rows, narrow_rows) < MOST_ROWS)
        clips++;
    return clips;
}

static vf_view slice(vf_view view, int first, int clips) {
    if (view.shape.clips)
        view.address.offset += vf_clip_start(view.shape, first) * vf_row_bytes(view.shape);
    view.shape = vf_shape_slice(view.shape, first, clips);
    return view;
}

vf_call vf_call_slice(const vf_call *call, int first, int clips) {
    vf_call part = *call;
    for (int i = 0; i < VF_MAX_INPUTS; i++)
        part.in[i] = slice(call->in[i], first, clips);
    for (int i = 0; i < VF_MAX_OUTPUTS; i++)
        part.out[i] = slice(call->out[i], first, clips);
    return part;
}

static bool frames(vf_device *device, const vf_call *call, vf_error *error) {
    bool forward = call->node->op == VF_OP_FRAMES;
    vf_shape signal = (forward ? call->in : call->out)[0].shape,
             cut = (forward ? call->out : call->in)[0].shape;
    for (int first = 0, clips = 0; first < signal.clips; first += clips) {
        clips = vf_equal_clips(signal, cut, first);
        vf_call part = vf_call_slice(call, first, clips);
        vf_launch launch = vf_launch_for(&part);
        vf_arguments *a = &launch.arguments;
        a->wide_rows = (int)vf_clip_rows(signal, first);
        a->narrow_rows = (int)vf_clip_rows(cut, first);
        a->taps = cut.channels;
        a->stride = call->node->frames.hop;
        a->padding = call->node->frames.before;
        if (!vf_launch_elements(device, &launch, forward ? VF_KERNEL_frames : VF_KERNEL_frames_grad,
                                a->count, error))
            return false;
    }
    return true;
}

static int parts_of(vf_shape shape) {
    int64_t across = vf_ceil_div(shape.channels, VF_SUM_CHANNELS);
    return (int)vf_clamp(vf_elements(shape) / PART_FLOATS / across, 1, MOST_PARTS);
}

static bool distance(vf_device *device, const vf_call *call, vf_launch *launch, vf_error *error) {
    const vf_distance_settings *d = &call->node->distance;
    vf_arguments *a = &launch->arguments;
    a->mode = d->squared;
    a->value = d->scale;
    a->slope = d->slope;
    a->target = d->target;
    a->count = vf_elements(call->in[0].shape);
    if (call->node->op == VF_OP_DISTANCE_GRAD)
        return vf_launch_elements(device, launch, VF_KERNEL_distance_grad, a->count, error);
    a->parts = parts_of(vf_shared_shape(a->count, 1));
    if (!vf_launch_groups(device, launch, VF_KERNEL_distance, a->parts, 1, 1, error))
        return false;
    a->mode = true;
    return vf_launch_elements(device, launch, VF_KERNEL_add_parts, 1, error);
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

static bool for_rows(vf_device *device, vf_launch launch, vf_kernel_id kernel, vf_shape weight,
                     vf_error *error) {
    launch.arguments.count = weight.rows;
    launch.arguments.width = weight.channels;
    return vf_launch_groups(device, &launch, kernel, weight.rows, 1, 1, error);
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

static bool power_iteration(vf_device *device, const vf_call *call, vf_launch launch,
                            vf_error *error) {
    vf_shape weight = call->in[0].shape;
    vf_pointer u = vf_pointer_to(call->out[0].address), v = vf_pointer_to(call->out[1].address);
    vf_set_operand(&launch, VF_FIRST_OUTPUT, v);
    return column_sum(device, launch, weight, false, error) &&
           normalise(device, call->out[1], error) &&
           row_products(device, launch, weight, v, false, u, error) &&
           normalise(device, call->out[0], error);
}

static bool spectral_norm(vf_device *device, const vf_call *call, vf_launch launch,
                          vf_error *error) {
    vf_shape weight = call->in[0].shape;
    vf_pointer products = vf_pointer_to(call->workspace);
    vf_pointer overlaps = {products.buffer, products.offset + weight.rows * (int64_t)sizeof(float)};
    return row_products(device, launch, weight, vf_operand(&launch, 2), false, products, error) &&
           (call->node->op == VF_OP_SPECTRAL_NORM ||
            row_products(device, launch, weight, vf_operand(&launch, 3), true, overlaps, error)) &&
           for_rows(device, launch, VF_KERNEL_spectral_norm, weight, error);
}

// Sets the arguments of an op that has a thread for each element, and returns its kernel.
static vf_kernel_id elementwise(const vf_call *call, vf_arguments *a) {
    const vf_node *node = call->node;
    a->value = node->value;
    switch (node->op) {
    case VF_OP_ADD:
        return VF_KERNEL_add;
    case VF_OP_MAP:
    case VF_OP_MAP_GRAD:
        a->mode = (int)node->map.function;
        a->value = node->map.value;
        return node->op == VF_OP_MAP ? VF_KERNEL_map : VF_KERNEL_map_grad;
    case VF_OP_MAGNITUDE:
        return VF_KERNEL_magnitude;
    case VF_OP_MAGNITUDE_GRAD:
        a->count /= 2;
        a->width /= 2;
        return VF_KERNEL_magnitude_grad;
    case VF_OP_ADAMW:
        a->beta1 = (float)node->adam.beta1;
        a->rest1 = (float)(1 - node->adam.beta1);
        a->beta2 = (float)node->adam.beta2;
        a->rest2 = (float)(1 - node->adam.beta2);
        a->value = (float)node->adam.epsilon;
        return VF_KERNEL_adamw;
    default:
        return VF_KERNEL_fill;
    }
}

bool vf_gpu_run(vf_device *device, const vf_call *call, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    switch (call->node->op) {
    case VF_OP_COPY:
        return device->driver->copy(device->gpu, vf_pointer_to(call->out[0].address),
                                    vf_pointer_to(call->in[0].address),
                                    vf_shape_bytes(call->out[0].shape), error);
    case VF_OP_CONV:
    case VF_OP_DECONV:
    case VF_OP_KERNEL_GRAD:
        return vf_gpu_convolve(device, call, error);
    case VF_OP_COLUMN_SUM:
        return column_sum(device, launch, call->in[0].shape, true, error);
    case VF_OP_FRAMES:
    case VF_OP_FRAMES_GRAD:
        return frames(device, call, error);
    case VF_OP_DISTANCE:
    case VF_OP_DISTANCE_GRAD:
        return distance(device, call, &launch, error);
    case VF_OP_WEIGHT_NORM:
    case VF_OP_WEIGHT_NORM_GRAD:
        return for_rows(device, launch, VF_KERNEL_weight_norm, call->in[0].shape, error);
    case VF_OP_POWER_ITERATION:
        return power_iteration(device, call, launch, error);
    case VF_OP_SPECTRAL_NORM:
    case VF_OP_SPECTRAL_NORM_GRAD:
        return spectral_norm(device, call, launch, error);
    default: {
        vf_kernel_id kernel = elementwise(call, &launch.arguments);
        return vf_launch_elements(device, &launch, kernel, launch.arguments.count, error);
    }
    }
}

int64_t vf_gpu_workspace_floats(const vf_device *device, const vf_call *call) {
    vf_shape first = call->in[0].shape;
    switch (call->node->op) {
    case VF_OP_CONV:
    case VF_OP_DECONV:
    case VF_OP_KERNEL_GRAD:
        return vf_gpu_convolution_floats(device, call);
    case VF_OP_COLUMN_SUM:
    case VF_OP_POWER_ITERATION:
        return (int64_t)parts_of(first) * first.channels;
    case VF_OP_DISTANCE:
        return MOST_PARTS;
    case VF_OP_SPECTRAL_NORM:
    case VF_OP_SPECTRAL_NORM_GRAD:
        return 2 * first.rows;
    default:
        return 0;
    }
}
