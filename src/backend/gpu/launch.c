#include "backend/gpu/launch.h"

_Static_assert(VF_FIRST_OUTPUT == VF_MAX_INPUTS && VF_WORKSPACE == VF_MAX_INPUTS + VF_MAX_OUTPUTS,
               "the kernels take every operand");
_Static_assert(sizeof(vf_arguments) + VF_OPERANDS * sizeof(int64_t) <= 1024,
               "OpenCL promises a kernel no more bytes of arguments");

enum { MAX_ROWS = 1 << 29 };      // the kernels count a launch's rows in an int
enum { MAX_GROUPS_DOWN = 65535 }; // CUDA's limit

static const vf_view *view_at(const vf_call *call, int operand) {
    return operand < VF_FIRST_OUTPUT ? &call->in[operand] : &call->out[operand - VF_FIRST_OUTPUT];
}

vf_shape vf_shape_at(const vf_call *call, int operand) {
    return view_at(call, operand)->shape;
}

static int64_t unit_bytes(const vf_launch *launch, int operand) {
    return launch->arguments.halves >> operand & 1 ? sizeof(vf_bf16) : sizeof(float);
}

void vf_set_typed_operand(vf_launch *launch, int operand, vf_pointer pointer, vf_type type) {
    vf_arguments *a = &launch->arguments;
    a->present |= 1U << operand;
    a->halves = (a->halves & ~(1U << operand)) | (unsigned)(type == VF_BF16) << operand;
    a->at[operand] = pointer.offset / unit_bytes(launch, operand);
    launch->buffers[operand] = pointer.buffer;
}

void vf_set_operand(vf_launch *launch, int operand, vf_pointer pointer) {
    vf_set_typed_operand(launch, operand, pointer, VF_F32);
}

vf_pointer vf_operand(const vf_launch *launch, int operand) {
    return (vf_pointer){launch->buffers[operand],
                        launch->arguments.at[operand] * unit_bytes(launch, operand)};
}

vf_launch vf_launch_for(const vf_call *call) {
    vf_launch launch = {.arguments = {.count = vf_elements(call->out[0].shape),
                                      .width = call->out[0].shape.channels}};
    for (int i = 0; i < VF_WORKSPACE; i++)
        if (vf_shape_at(call, i).channels)
            vf_set_typed_operand(&launch, i, vf_pointer_to(view_at(call, i)->address),
                                 vf_shape_at(call, i).type);
    vf_set_operand(&launch, VF_WORKSPACE, vf_pointer_to(call->workspace));
    return launch;
}

bool vf_launch_groups(vf_device *device, vf_launch *launch, vf_kernel_id kernel, int64_t x,
                      int64_t y, int64_t z, vf_error *error) {
    launch->kernel = kernel;
    launch->groups[0] = x;
    launch->groups[1] = y;
    launch->groups[2] = z;
    // An empty grid is an error in CUDA and in OpenCL 1.2.
    return x * y * z == 0 || device->driver->launch(device->gpu, launch, error);
}

bool vf_launch_elements(vf_device *device, vf_launch *launch, vf_kernel_id kernel, int64_t count,
                        vf_error *error) {
    launch->arguments.count = count;
    return vf_launch_groups(device, launch, kernel, vf_ceil_div(count, VF_GROUP_THREADS), 1, 1,
                            error);
}

bool vf_launch_clip_elements(vf_device *device, vf_launch *launch, vf_kernel_id kernel,
                             const int *starts, int width, vf_error *error) {
    int clips = launch->arguments.clips.count;
    int64_t elements = vf_max_rows(starts, clips) * width;
    return vf_launch_groups(device, launch, kernel, vf_ceil_div(elements, VF_GROUP_THREADS), clips,
                            1, error);
}

int vf_lanes_for(int width) {
    int lanes = 1;
    while (lanes < vf_min(width, VF_SUM_CHANNELS))
        lanes *= 2;
    return lanes;
}

bool vf_is_even(vf_shape shape) {
    return vf_longest_clip(shape) * shape.clips == shape.rows;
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

// How many clips from `first` on have few enough rows for a kernel to count.
static int countable_clips(const vf_call *call, vf_sides sides, int first) {
    vf_shape wide = vf_shape_at(call, sides.wide), narrow = vf_shape_at(call, sides.narrow);
    int clips = (int)vf_max(wide.clips - first, 1);
    while (clips > 1 && vf_max(vf_shape_slice(wide, first, clips).rows,
                               vf_shape_slice(narrow, first, clips).rows) >= MAX_ROWS)
        clips--;
    return clips;
}

static void list_starts(int *starts, int clips, vf_shape shape) {
    for (int clip = 1; clip < clips; clip++)
        starts[clip] = (int)vf_clip_start(shape, clip);
    starts[clips] = (int)shape.rows;
}

bool vf_for_clips(vf_device *device, const vf_call *call, vf_sides sides, vf_clip_job *job,
                  vf_error *error) {
    int64_t all = vf_max(vf_shape_at(call, sides.wide).clips, 1);
    bool alike = sides.spans && vf_is_even(vf_shape_at(call, sides.wide)) &&
                 vf_is_even(vf_shape_at(call, sides.narrow));
    int64_t maximum = sides.as_one ? all : alike ? MAX_GROUPS_DOWN : VF_LAUNCH_CLIPS;
    for (int first = 0, clips = 0; first < all; first += clips) {
        clips = (int)vf_min(countable_clips(call, sides, first), maximum);
        vf_call part = vf_call_slice(call, first, clips);
        vf_launch launch = vf_launch_for(&part);
        vf_clips *listed = &launch.arguments.clips;
        listed->alike = alike;
        listed->count = sides.as_one || alike ? 1 : clips;
        int covered = alike ? 1 : clips;
        list_starts(listed->wide, listed->count,
                    vf_shape_slice(vf_shape_at(&part, sides.wide), 0, covered));
        list_starts(listed->narrow, listed->count,
                    vf_shape_slice(vf_shape_at(&part, sides.narrow), 0, covered));
        if (!job(device, &part, &launch, error))
            return false;
    }
    return true;
}

int64_t vf_max_rows(const int *starts, int clips) {
    int64_t rows = 0;
    for (int clip = 0; clip < clips; clip++)
        rows = vf_max(rows, starts[clip + 1] - starts[clip]);
    return rows;
}

void vf_set_masks(vf_launch *launch, vf_dropout_settings dropout, int first_clip) {
    vf_arguments *a = &launch->arguments;
    vf_mask any = vf_mask_of(dropout, first_clip);
    a->mask_threshold = any.threshold;
    a->mask_scale = any.scale;
    for (int clip = 0; clip < a->clips.count; clip++) {
        vf_mask mask = vf_mask_of(dropout, first_clip + clip);
        a->clips.mask_offsets[clip] = (int)mask.offset;
        a->clips.mask_twists[clip] = (int)mask.twist;
    }
}
