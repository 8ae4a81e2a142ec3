// A signal is an NHWC image to cuDNN: clips, positions, lanes, channels. A weight, [out][tap][in],
// is then its NHWC filter of `taps` by 1.
#include "backend/gpu/cuda/convolutions.h"

#include "base/memory.h"
#include "os/module.h"

#include <cudnn.h>

#define TEXT_OF(value) #value
#define LIBRARY_FOR(major) "libcudnn.so." TEXT_OF(major)
#define LIBRARY LIBRARY_FOR(CUDNN_MAJOR)

// clang-format off
#define FUNCTIONS(X) \
    X(Create) X(Destroy) X(SetStream) X(GetErrorString) X(CreateTensorDescriptor) \
    X(SetTensor4dDescriptor) X(DestroyTensorDescriptor) X(CreateFilterDescriptor) \
    X(SetFilter4dDescriptor) X(DestroyFilterDescriptor) X(CreateConvolutionDescriptor) \
    X(SetConvolution2dDescriptor) X(DestroyConvolutionDescriptor) X(SetConvolutionGroupCount) \
    X(SetConvolutionMathType) X(GetConvolutionForwardWorkspaceSize) X(ConvolutionForward) \
    X(GetConvolutionBackwardDataWorkspaceSize) X(ConvolutionBackwardData) \
    X(GetConvolutionBackwardFilterWorkspaceSize) X(ConvolutionBackwardFilter)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declarator
#define DECLARE(name) __typeof__(cudnn##name) *name;
#define LOAD(name) &&vf_library_function(LIBRARY, "cudnn" #name, &c->name)

// The deterministic direct algorithms. They are named outright, since a heuristic might choose
// differently in the next run.
#define FORWARD CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM
#define BACKWARD_DATA CUDNN_CONVOLUTION_BWD_DATA_ALGO_1
#define BACKWARD_FILTER CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1

enum { ALIGNMENT_BYTES = 16 };

struct vf_cudnn {
    FUNCTIONS(DECLARE)
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t wide, narrow;
    cudnnFilterDescriptor_t weight;
    cudnnConvolutionDescriptor_t convolution;
};

static bool succeeded(cudnnStatus_t status) {
    return status == CUDNN_STATUS_SUCCESS;
}

size_t vf_cudnn_version(void) {
    __typeof__(cudnnGetVersion) *version = NULL;
    return vf_library_function(LIBRARY, "cudnnGetVersion", &version) ? version() : 0;
}

vf_cudnn *vf_cudnn_open(cudaStream_t stream) {
    vf_cudnn *c = vf_alloc(1, sizeof *c, &(vf_error){0});
    if (c FUNCTIONS(LOAD) && succeeded(c->Create(&c->handle)) &&
        succeeded(c->SetStream(c->handle, stream)) &&
        succeeded(c->CreateTensorDescriptor(&c->wide)) &&
        succeeded(c->CreateTensorDescriptor(&c->narrow)) &&
        succeeded(c->CreateFilterDescriptor(&c->weight)) &&
        succeeded(c->CreateConvolutionDescriptor(&c->convolution)))
        return c;
    vf_cudnn_close(c);
    return NULL;
}

void vf_cudnn_close(vf_cudnn *c) {
    if (!c)
        return;
    if (c->convolution)
        c->DestroyConvolutionDescriptor(c->convolution);
    if (c->weight)
        c->DestroyFilterDescriptor(c->weight);
    if (c->narrow)
        c->DestroyTensorDescriptor(c->narrow);
    if (c->wide)
        c->DestroyTensorDescriptor(c->wide);
    if (c->handle)
        c->Destroy(c->handle);
    vf_free(c);
}

static bool describe(vf_cudnn *c, const vf_convolution *v) {
    const vf_geometry *g = &v->geometry;
    const cudnnTensorFormat_t order = CUDNN_TENSOR_NHWC;
    const cudnnDataType_t type = CUDNN_DATA_FLOAT;
    return succeeded(c->SetTensor4dDescriptor(c->wide, order, type, v->clips, v->wide_channels,
                                              v->wide_rows / g->lanes, g->lanes)) &&
           succeeded(c->SetTensor4dDescriptor(c->narrow, order, type, v->clips, v->narrow_channels,
                                              v->narrow_rows / g->lanes, g->lanes)) &&
           succeeded(c->SetFilter4dDescriptor(c->weight, type, order, v->narrow_channels,
                                              v->wide_channels / g->groups, g->kernel_size, 1)) &&
           succeeded(c->SetConvolution2dDescriptor(c->convolution, g->padding, 0, g->stride, 1,
                                                   g->dilation, 1, CUDNN_CROSS_CORRELATION,
                                                   type)) &&
           succeeded(c->SetConvolutionGroupCount(c->convolution, g->groups)) &&
           // The default would let recent cards round the operands to TF32.
           succeeded(c->SetConvolutionMathType(c->convolution, CUDNN_FMA_MATH));
}

// It fails for whatever the algorithm does not support.
static cudnnStatus_t scratch_needed(vf_cudnn *c, vf_op op, size_t *bytes) {
    if (op == VF_OP_CONV)
        return c->GetConvolutionForwardWorkspaceSize(c->handle, c->wide, c->weight, c->convolution,
                                                     c->narrow, FORWARD, bytes);
    if (op == VF_OP_CONV_TRANSPOSE)
        return c->GetConvolutionBackwardDataWorkspaceSize(
            c->handle, c->weight, c->narrow, c->convolution, c->wide, BACKWARD_DATA, bytes);
    return c->GetConvolutionBackwardFilterWorkspaceSize(
        c->handle, c->wide, c->narrow, c->convolution, c->weight, BACKWARD_FILTER, bytes);
}

static cudnnStatus_t compute(vf_cudnn *c, vf_op op, vf_cudnn_operands o) {
    const float one = 1, zero = 0;
    if (op == VF_OP_CONV)
        return c->ConvolutionForward(c->handle, &one, c->wide, o.wide, c->weight, o.weight,
                                     c->convolution, FORWARD, o.scratch, o.scratch_bytes, &zero,
                                     c->narrow, o.narrow);
    if (op == VF_OP_CONV_TRANSPOSE)
        return c->ConvolutionBackwardData(c->handle, &one, c->weight, o.weight, c->narrow, o.narrow,
                                          c->convolution, BACKWARD_DATA, o.scratch, o.scratch_bytes,
                                          &zero, c->wide, o.wide);
    return c->ConvolutionBackwardFilter(c->handle, &one, c->wide, o.wide, c->narrow, o.narrow,
                                        c->convolution, BACKWARD_FILTER, o.scratch, o.scratch_bytes,
                                        &one, c->weight, o.weight);
}

// From version 9, each kind of refusal has its own number within one thousand.
static bool is_refusal(cudnnStatus_t status) {
    return status == CUDNN_STATUS_NOT_SUPPORTED ||
           (CUDNN_MAJOR >= 9 && status / 1000 == CUDNN_STATUS_NOT_SUPPORTED / 1000);
}

vf_vendor_outcome vf_cudnn_convolve(vf_cudnn *c, const vf_convolution *convolution,
                                    vf_cudnn_operands o, vf_error *error) {
    size_t bytes = 0;
    if (!c ||
        ((uintptr_t)o.wide | (uintptr_t)o.narrow | (uintptr_t)o.weight) % ALIGNMENT_BYTES != 0 ||
        !describe(c, convolution) || !succeeded(scratch_needed(c, convolution->op, &bytes)) ||
        bytes > o.scratch_bytes)
        return VF_VENDOR_DECLINED;
    cudnnStatus_t status = compute(c, convolution->op, o);
    if (succeeded(status) || is_refusal(status))
        return succeeded(status) ? VF_VENDOR_DONE : VF_VENDOR_DECLINED;
    vf_error_set(error, VF_FAILED,
                 "cuDNN failed in a convolution: %s. Run `voicefit devices --test`, which turns it "
                 "off if it is "
                 "at fault, or update it.",
                 c->GetErrorString(status));
    return VF_VENDOR_FAILED;
}
