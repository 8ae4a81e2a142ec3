#include "backend/gpu/staging.h"

#include "backend/gpu/convolve.h"
#include "backend/gpu/tiles.h"

enum { MIN_CHANNELS = 8 };
enum { FACTORS = 2 };           // inputs 0 and 1, in all three ops
enum { ALIGNMENT_BYTES = 256 }; // of each place in the scratch
enum { PLACES = FACTORS + 2 };  // the sums, and the spare result

unsigned vf_routine_for(const vf_call *call) {
    vf_geometry g = call->node->conv.geometry;
    vf_sides sides = vf_convolution_sides(call);
    vf_shape wide = vf_shape_at(call, sides.wide), narrow = vf_shape_at(call, sides.narrow);
    if (vf_min(wide.channels, narrow.channels) / g.groups < MIN_CHANNELS || !wide.rows ||
        !narrow.rows || !vf_has_countable_elements(call))
        return 0;
    if (vf_is_linear_layer(g))
        return VF_VENDOR_PRODUCTS;
    return vf_is_even(wide) && vf_is_even(narrow) ? VF_VENDOR_CONVOLUTIONS : 0;
}

static bool is_gradient(const vf_call *call) {
    return call->node->op == VF_OP_CONV_WGRAD;
}

// How the library is to multiply. cuDNN would round the sums of bf16 factors too, so it gets them
// as float32, of which TF32 then loses nothing.
static vf_precision library_precision(const vf_device *device, const vf_call *call,
                                      unsigned routine) {
    vf_precision precision = vf_gpu_precision(device, call->node);
    if (!device->facts.has_tensor_cores)
        return VF_PRECISION_FLOAT32;
    return precision == VF_PRECISION_BF16 && routine == VF_VENDOR_CONVOLUTIONS ? VF_PRECISION_TF32
                                                                               : precision;
}

// What is done to a factor on its way to the library.
typedef struct {
    float slope;
    bool rounds, is_staged;
    vf_shape shape; // as the library gets it
} treatment;

static treatment treatment_of(const vf_device *device, const vf_call *call, unsigned routine,
                              int factor) {
    const vf_conv_settings *settings = &call->node->conv;
    vf_shape shape = call->in[factor].shape;
    bool takes_bf16 = library_precision(device, call, routine) == VF_PRECISION_BF16;
    treatment t = {factor == 0         ? settings->slope
                   : is_gradient(call) ? settings->gate_slope
                                       : 1,
                   vf_gpu_precision(device, call->node) == VF_PRECISION_BF16,
                   .shape = vf_with_type(shape, takes_bf16 ? VF_BF16 : VF_F32)};
    t.is_staged = t.slope != 1 || (t.rounds && !(takes_bf16 && shape.type == VF_BF16));
    return t;
}

static bool has_staged_sums(const vf_call *call) {
    bool has = is_gradient(call) || call->out[0].shape.type != VF_F32;
    for (int i = FACTORS; i < VF_MAX_INPUTS; i++)
        has = has || call->in[i].shape.channels;
    return has;
}

typedef struct {
    int64_t shared_bytes, clip_bytes;
} demand;

static void add_demand(demand *d, vf_shape shape) {
    if (shape.clips)
        d->clip_bytes += vf_longest_clip(shape) * vf_row_bytes(shape);
    else
        d->shared_bytes += vf_shape_bytes(shape);
}

int vf_stageable_clips(const vf_device *device, const vf_call *call, unsigned routine) {
    int64_t scratch = device->libraries.scratch_bytes, clips = call->in[0].shape.clips;
    demand d = {vf_library_workspace_bytes(scratch) + (int64_t)PLACES * ALIGNMENT_BYTES};
    for (int factor = 0; factor < FACTORS; factor++) {
        treatment t = treatment_of(device, call, routine, factor);
        if (t.is_staged)
            add_demand(&d, t.shape);
    }
    if (has_staged_sums(call))
        add_demand(&d, vf_with_type(call->out[0].shape, VF_F32));
    add_demand(&d, call->out[0].shape);
    int64_t most = vf_min(clips, (scratch - d.shared_bytes) / vf_max(d.clip_bytes, 1));
    return most > 0 ? (int)vf_ceil_div(clips, vf_ceil_div(clips, most)) : 0; // in equal parts
}

vf_address vf_spare_result(const vf_device *device, const vf_call *call) {
    int64_t bytes = vf_round_up(vf_shape_bytes(call->out[0].shape), ALIGNMENT_BYTES);
    return (vf_address){-VF_FIRST_CHUNK_BUFFER, device->libraries.scratch_bytes - bytes};
}

static vf_pointer take_place(vf_pointer *next, vf_shape shape) {
    vf_pointer place = *next;
    next->offset += vf_round_up(vf_shape_bytes(shape), ALIGNMENT_BYTES);
    return place;
}

static bool stage(vf_device *device, const vf_view *factor, treatment t, vf_pointer place,
                  vf_error *error) {
    vf_launch launch = {.arguments = {.mode = VF_LEAKY, .value = t.slope, .slope = t.slope}};
    vf_set_typed_operand(&launch, 0, vf_pointer_to(factor->address), factor->shape.type);
    vf_set_typed_operand(&launch, VF_FIRST_OUTPUT, place, t.shape.type);
    return vf_launch_elements(device, &launch, t.rounds ? VF_KERNEL_cast : VF_KERNEL_unary,
                              vf_elements(t.shape), error);
}

static bool finish(vf_device *device, const vf_call *call, vf_pointer sums, vf_error *error) {
    vf_launch launch = vf_launch_for(call);
    vf_arguments *a = &launch.arguments;
    vf_set_operand(&launch, VF_WORKSPACE, sums);
    a->gate_slope = call->node->conv.gate_slope;
    a->parts = 1;
    return vf_launch_elements(device, &launch,
                              is_gradient(call) ? VF_KERNEL_add_parts : VF_KERNEL_finish, a->count,
                              error);
}

// `places` has the two factors, and then the sums.
static vf_convolution describe(const vf_call *call, const vf_pointer places[FACTORS + 1]) {
    vf_sides sides = vf_convolution_sides(call);
    vf_shape wide = vf_shape_at(call, sides.wide), narrow = vf_shape_at(call, sides.narrow);
    return (vf_convolution){call->node->op,
                            call->node->conv.geometry,
                            wide.clips,
                            (int)vf_clip_rows(wide, 0),
                            (int)vf_clip_rows(narrow, 0),
                            wide.channels,
                            narrow.channels,
                            places[vf_min(sides.wide, FACTORS)],
                            places[vf_min(sides.narrow, FACTORS)],
                            places[is_gradient(call) ? FACTORS : VF_CONV_WEIGHT]};
}

static vf_product as_product(const vf_convolution *c, int rows) {
    int wides = c->wide_channels, narrows = c->narrow_channels;
    if (c->op == VF_OP_CONV)
        return (vf_product){
            rows, narrows, wides, c->wide, c->weight, c->narrow, .b_transposed = true};
    if (c->op == VF_OP_CONV_TRANSPOSE)
        return (vf_product){rows, wides, narrows, c->narrow, c->weight, c->wide};
    return (vf_product){narrows, wides, rows, c->narrow, c->wide, c->weight, .a_transposed = true};
}

static vf_vendor_outcome call_library(vf_device *device, const vf_call *call, unsigned routine,
                                      const vf_pointer places[FACTORS + 1], vf_error *why) {
    vf_precision precision = library_precision(device, call, routine);
    vf_convolution convolution = describe(call, places);
    convolution.allows_tf32 = precision == VF_PRECISION_TF32;
    if (routine == VF_VENDOR_CONVOLUTIONS)
        return device->driver->convolve(device->gpu, &convolution, why);
    vf_product product = as_product(&convolution, (int)call->in[0].shape.rows);
    product.precision = precision;
    return device->driver->multiply(device->gpu, &product, why);
}

vf_vendor_outcome vf_run_staged(vf_device *device, const vf_call *call, unsigned routine,
                                vf_error *why, vf_error *error) {
    vf_pointer next = {0, vf_library_workspace_bytes(device->libraries.scratch_bytes)};
    vf_pointer places[FACTORS + 1];
    for (int i = 0; i < FACTORS; i++) {
        treatment t = treatment_of(device, call, routine, i);
        places[i] = t.is_staged ? take_place(&next, t.shape) : vf_pointer_to(call->in[i].address);
        if (t.is_staged && !stage(device, &call->in[i], t, places[i], error))
            return VF_VENDOR_FAILED;
    }
    places[FACTORS] = has_staged_sums(call) ? next : vf_pointer_to(call->out[0].address);
    vf_vendor_outcome outcome = call_library(device, call, routine, places, why);
    if (outcome == VF_VENDOR_DONE && has_staged_sums(call) && !finish(device, call, next, error))
        return VF_VENDOR_FAILED;
    return outcome;
}
