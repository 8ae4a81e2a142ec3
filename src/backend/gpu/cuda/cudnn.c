// Convolutions from cuDNN, which is loaded on demand.
//
// A signal is an NHWC image to cuDNN: clips, positions, lanes, channels. A weight, [out][tap][in],
// is then its NHWC filter of `taps` by 1.
#include "backend/gpu/cuda/cudnn_api.h"
#include "backend/gpu/cuda/gpu.h"
#include "base/random.h"
#include "os/module.h"

enum { ALIGNMENT_BYTES = 16, KEPT_SHAPES = 1024 };

// cuDNN's descriptors of one shape, and what it has said of it.
typedef struct {
    uint64_t key; // 0 if there is none
    void *wide, *narrow, *weight, *convolution;
    size_t workspace_bytes; // SIZE_MAX if it refuses
} shape;

struct vf_cudnn {
    VF_CUDNN_FUNCTIONS(VF_DECLARE_FUNCTION)
    void *handle;
    shape shapes[KEPT_SHAPES]; // by key
};

// One of the three kinds of convolution, with its operands in cuDNN's order.
typedef struct {
    int (*ask)(VF_CUDNN_SIZE_PARAMETERS);
    int (*run)(VF_CUDNN_RUN_PARAMETERS);
    int algorithm;
    struct operand {
        void *layout, *data;
    } first, second, result;
} routine;

static bool has_part(const char *library, vf_error *why) {
    return vf_library_loads(library) || VF_FAIL(why, VF_FAILED, "it needs %s", library);
}

// Nothing of cuDNN is called until the parts that the call may load are known to be there.
static bool is_usable(const vf_cudnn *c, const vf_card *card, vf_error *why) {
    static const char *const parts[] = {VF_CUDNN_PARTS};
    for (int i = 0; i < VF_COUNT(parts); i++)
        if (!has_part(parts[i], why))
            return false;
    int major = (int)(c->cudnnGetCudartVersion() / 1000);
    if (!vf_cuda_runs_on(major, card))
        return VF_FAIL(why, VF_FAILED, "it is for CUDA %d, which this card or its driver lacks",
                       major);
    char cublas_lt[32], nvrtc[32];
    snprintf(cublas_lt, sizeof cublas_lt, VF_CUBLAS_LT_LIBRARY, major);
    snprintf(nvrtc, sizeof nvrtc, VF_NVRTC_LIBRARY, major);
    return has_part(cublas_lt, why) && has_part(nvrtc, why);
}

static bool check(const vf_cudnn *c, int status, vf_error *why) {
    return status == VF_CUDNN_STATUS_SUCCESS ||
           VF_FAIL(why, VF_FAILED, "%s", c->cudnnGetErrorString(status));
}

bool vf_cudnn_is_installed(void) {
    void *function = NULL;
    return vf_library_function(VF_CUDNN_LIBRARY, "cudnnConvolutionForward", &function);
}

#define LOAD(result, name, ...) &&vf_library_function(VF_CUDNN_LIBRARY, #name, &c->name)

vf_vendor_outcome vf_cudnn_open(vf_gpu *gpu, int64_t *version, vf_error *why) {
    vf_cudnn *c = gpu->cudnn = vf_alloc(1, sizeof *c, why);
    if (c && !(true VF_CUDNN_FUNCTIONS(LOAD)))
        return VF_VENDOR_DECLINED;
    void *handle = NULL;
    if (!c || !is_usable(c, &gpu->card, why) || !check(c, c->cudnnCreate(&handle), why))
        return VF_VENDOR_FAILED;
    c->handle = handle;
    *version = (int64_t)c->cudnnGetVersion();
    return check(c, c->cudnnSetStream(handle, gpu->stream), why) ? VF_VENDOR_DONE
                                                                 : VF_VENDOR_FAILED;
}

static void forget(const vf_cudnn *c, shape *s) {
    if (s->convolution)
        c->cudnnDestroyConvolutionDescriptor(s->convolution);
    if (s->weight)
        c->cudnnDestroyFilterDescriptor(s->weight);
    if (s->narrow)
        c->cudnnDestroyTensorDescriptor(s->narrow);
    if (s->wide)
        c->cudnnDestroyTensorDescriptor(s->wide);
    *s = (shape){0};
}

void vf_cudnn_close(vf_cudnn *c) {
    if (c && c->handle) {
        for (int i = 0; i < KEPT_SHAPES; i++)
            forget(c, &c->shapes[i]);
        c->cudnnDestroy(c->handle);
    }
    vf_free(c);
}

static int describe_signal(const vf_cudnn *c, void **tensor, const vf_convolution *v, int rows,
                           int channels) {
    int lanes = v->geometry.lanes, status = c->cudnnCreateTensorDescriptor(tensor);
    return status
               ? status
               : c->cudnnSetTensor4dDescriptor(*tensor, VF_CUDNN_TENSOR_NHWC, VF_CUDNN_DATA_FLOAT,
                                               v->clips, channels, rows / lanes, lanes);
}

// Returns the first status that is not success, which is 0.
static int describe(const vf_cudnn *c, const vf_convolution *v, shape *s) {
    const vf_geometry *g = &v->geometry;
    int status = describe_signal(c, &s->wide, v, v->wide_rows, v->wide_channels);
    if (!status)
        status = describe_signal(c, &s->narrow, v, v->narrow_rows, v->narrow_channels);
    if (!status)
        status = c->cudnnCreateFilterDescriptor(&s->weight);
    if (!status)
        status = c->cudnnSetFilter4dDescriptor(s->weight, VF_CUDNN_DATA_FLOAT, VF_CUDNN_TENSOR_NHWC,
                                               v->narrow_channels, v->wide_channels / g->groups,
                                               g->kernel_size, 1);
    if (!status)
        status = c->cudnnCreateConvolutionDescriptor(&s->convolution);
    if (!status)
        status = c->cudnnSetConvolution2dDescriptor(s->convolution, g->padding, 0, g->stride, 1,
                                                    g->dilation, 1, VF_CUDNN_CROSS_CORRELATION,
                                                    VF_CUDNN_DATA_FLOAT);
    if (!status)
        status = c->cudnnSetConvolutionGroupCount(s->convolution, g->groups);
    // The default would round float32 to TF32 unasked.
    return status
               ? status
               : c->cudnnSetConvolutionMathType(
                     s->convolution, v->allows_tf32 ? VF_CUDNN_TENSOR_OP_MATH : VF_CUDNN_FMA_MATH);
}

static routine routine_for(const vf_gpu *gpu, const vf_convolution *v, const shape *s) {
    const vf_cudnn *c = gpu->cudnn;
    struct operand wide = {s->wide, vf_cuda_pointer(gpu, v->wide)},
                   narrow = {s->narrow, vf_cuda_pointer(gpu, v->narrow)},
                   weight = {s->weight, vf_cuda_pointer(gpu, v->weight)};
    // clang-format off
    if (v->op == VF_OP_CONV)
        return (routine){c->cudnnGetConvolutionForwardWorkspaceSize, c->cudnnConvolutionForward,
                         VF_CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, wide, weight, narrow};
    if (v->op == VF_OP_CONV_TRANSPOSE)
        return (routine){c->cudnnGetConvolutionBackwardDataWorkspaceSize,
                         c->cudnnConvolutionBackwardData,
                         VF_CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, weight, narrow, wide};
    return (routine){c->cudnnGetConvolutionBackwardFilterWorkspaceSize,
                     c->cudnnConvolutionBackwardFilter,
                     VF_CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, wide, narrow, weight};
    // clang-format on
}

static uint64_t key_of(const vf_convolution *v) {
    const vf_geometry *g = &v->geometry;
    const int numbers[] = {(int)v->op,    g->kernel_size, g->stride,        g->dilation,
                           g->padding,    g->groups,      g->lanes,         v->clips,
                           v->wide_rows,  v->narrow_rows, v->wide_channels, v->narrow_channels,
                           v->allows_tf32};
    uint64_t key = 0;
    for (int i = 0; i < VF_COUNT(numbers); i++)
        key = vf_random(key, (uint64_t)numbers[i]);
    return key;
}

static bool is_kind_of(int status, int kind) {
    return status / 1000 == kind / 1000;
}

// Fills an empty `s`. cuDNN calls some shapes that it cannot do a bad parameter.
static bool learn(const vf_gpu *gpu, const vf_convolution *v, shape *s, vf_error *why) {
    int status = describe(gpu->cudnn, v, s);
    routine r = routine_for(gpu, v, s);
    if (!status)
        status = r.ask(gpu->cudnn->handle, r.first.layout, r.second.layout, s->convolution,
                       r.result.layout, r.algorithm, &s->workspace_bytes);
    if (is_kind_of(status, VF_CUDNN_STATUS_BAD_PARAM) ||
        is_kind_of(status, VF_CUDNN_STATUS_NOT_SUPPORTED))
        s->workspace_bytes = SIZE_MAX;
    else if (!check(gpu->cudnn, status, why))
        return false;
    s->key = key_of(v);
    return true;
}

// cuDNN pads both ends alike, and so cannot make a causal convolution.
static bool has_even_padding(const vf_convolution *v) {
    const vf_geometry *g = &v->geometry;
    int span = v->wide_rows / g->lanes + 2 * g->padding - g->dilation * (g->kernel_size - 1) - 1;
    return g->padding >= 0 && span >= 0 && v->narrow_rows / g->lanes == span / g->stride + 1;
}

static const shape *shape_of(const vf_gpu *gpu, const vf_convolution *v, vf_error *why) {
    uint64_t key = key_of(v);
    shape *s = &gpu->cudnn->shapes[key % KEPT_SHAPES];
    if (s->key == key)
        return s;
    forget(gpu->cudnn, s);
    return learn(gpu, v, s, why) ? s : NULL;
}

vf_vendor_outcome vf_cuda_convolve(vf_gpu *gpu, const vf_convolution *v, vf_error *why) {
    if (!has_even_padding(v))
        return VF_VENDOR_DECLINED;
    const shape *s = shape_of(gpu, v, why);
    if (!s)
        return VF_VENDOR_FAILED;
    if ((v->wide.offset | v->narrow.offset | v->weight.offset) % ALIGNMENT_BYTES != 0 ||
        s->workspace_bytes > gpu->workspace_bytes)
        return VF_VENDOR_DECLINED;
    const float one = 1, zero = 0;
    routine r = routine_for(gpu, v, s);
    int status =
        r.run(gpu->cudnn->handle, &one, r.first.layout, r.first.data, r.second.layout,
              r.second.data, s->convolution, r.algorithm, vf_cuda_pointer(gpu, (vf_pointer){0}),
              gpu->workspace_bytes, &zero, r.result.layout, r.result.data);
    if (is_kind_of(status, VF_CUDNN_STATUS_NOT_SUPPORTED))
        return VF_VENDOR_DECLINED;
    return check(gpu->cudnn, status, why) ? VF_VENDOR_DONE : VF_VENDOR_FAILED;
}
