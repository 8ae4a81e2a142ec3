// Weight and spectral normalisation and their gradients, a row of the weight at a time.
#include "backend/cpu/kernels.h"

static double for_rows(const vf_cpu_call *call, vf_range_job *job, const void *context) {
    vf_shape shape = call->operands.in[0].shape;
    return vf_cpu_for_ranges(call, shape.rows, shape.channels, job, context);
}

static double weight_norm_rows(const vf_cpu_call *call, const void *context, int64_t first,
                               int64_t end) {
    (void)context;
    const vf_operands *o = &call->operands;
    int width = o->in[0].shape.channels;
    for (int64_t row = first; row < end; row++) {
        const float *v = vf_row_of(o->in[0], row);
        float norm = sqrtf(call->simd->dot(v, v, width)), gain = o->in[1].data[row] / norm;
        if (o->node->op == VF_OP_WEIGHT_NORM) {
            call->simd->scale(vf_row_of(o->out[0], row), gain, v, width);
            continue;
        }
        const float *dweight = vf_row_of(o->in[2], row);
        float dg = call->simd->dot(v, dweight, width) / norm;
        o->out[1].data[row] = dg;
        call->simd->mix(vf_row_of(o->out[0], row), gain, dweight, -gain * dg / norm, v, width);
    }
    return 0;
}

static void weight_norm(const vf_cpu_call *call) {
    for_rows(call, weight_norm_rows, NULL);
}

enum { STRIPE_COLUMNS = 512 };

static void transposed_product_stripe(const void *context, int64_t stripe, int thread) {
    (void)thread;
    const vf_cpu_call *call = context;
    const vf_operands *o = &call->operands;
    int64_t first = stripe * STRIPE_COLUMNS;
    int64_t count = vf_min(STRIPE_COLUMNS, o->in[0].shape.channels - first);
    float *v = o->out[1].data + first;
    memset(v, 0, (size_t)count * sizeof *v);
    for (int64_t row = 0; row < o->in[0].shape.rows; row++)
        call->simd->mix(v, 1, v, o->in[1].data[row], vf_row_of(o->in[0], row) + first, count);
}

static double product_rows(const vf_cpu_call *call, const void *context, int64_t first,
                           int64_t end) {
    (void)context;
    const vf_operands *o = &call->operands;
    for (int64_t row = first; row < end; row++)
        o->out[0].data[row] =
            call->simd->dot(vf_row_of(o->in[0], row), o->out[1].data, o->in[0].shape.channels);
    return 0;
}

static void normalise(const vf_simd *simd, vf_array x) {
    double norm = sqrt((double)simd->dot(x.data, x.data, x.shape.channels));
    simd->scale(x.data, (float)(1 / fmax(norm, VF_SHORTEST_VECTOR)), x.data, x.shape.channels);
}

static void power_iteration(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    vf_cpu_for_items(call, vf_ceil_div(o->in[0].shape.channels, STRIPE_COLUMNS),
                     transposed_product_stripe, call);
    normalise(call->simd, o->out[1]);
    for_rows(call, product_rows, NULL);
    normalise(call->simd, o->out[0]);
}

static double sigma_rows(const vf_cpu_call *call, const void *context, int64_t first, int64_t end) {
    (void)context;
    const vf_operands *o = &call->operands;
    double sum = 0;
    for (int64_t row = first; row < end; row++)
        sum += (double)o->in[1].data[row] *
               call->simd->dot(vf_row_of(o->in[0], row), o->in[2].data, o->in[0].shape.channels);
    return sum;
}

static double overlap_rows(const vf_cpu_call *call, const void *context, int64_t first,
                           int64_t end) {
    (void)context;
    const vf_operands *o = &call->operands;
    double sum = 0;
    for (int64_t row = first; row < end; row++)
        sum += call->simd->dot(vf_row_of(o->in[0], row), vf_row_of(o->in[3], row),
                               o->in[0].shape.channels);
    return sum;
}

typedef struct {
    double sigma, overlap; // the second is the sum of dweight x matrix
} spectral_sums;

static double spectral_norm_rows(const vf_cpu_call *call, const void *context, int64_t first,
                                 int64_t end) {
    const vf_operands *o = &call->operands;
    const spectral_sums *sums = context;
    int width = o->in[0].shape.channels;
    float inverse = (float)(1 / sums->sigma);
    float along = (float)(sums->overlap / (sums->sigma * sums->sigma));
    for (int64_t row = first; row < end; row++)
        if (o->node->op == VF_OP_SPECTRAL_NORM)
            call->simd->scale(vf_row_of(o->out[0], row), inverse, vf_row_of(o->in[0], row), width);
        else
            call->simd->mix(vf_row_of(o->out[0], row), inverse, vf_row_of(o->in[3], row),
                            -along * o->in[1].data[row], o->in[2].data, width);
    return 0;
}

static void spectral_norm(const vf_cpu_call *call) {
    spectral_sums sums = {.sigma = for_rows(call, sigma_rows, NULL)};
    if (call->operands.node->op == VF_OP_SPECTRAL_NORM_GRAD)
        sums.overlap = for_rows(call, overlap_rows, NULL);
    for_rows(call, spectral_norm_rows, &sums);
}

const vf_cpu_kernel vf_cpu_weight_norm = {.run = weight_norm};
const vf_cpu_kernel vf_cpu_power_iteration = {.run = power_iteration};
const vf_cpu_kernel vf_cpu_spectral_norm = {.run = spectral_norm};
