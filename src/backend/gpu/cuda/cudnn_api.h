// The little of cuDNN 9 that is used, so that the build needs no cudnn.h.
#pragma once

#include "base/common.h"

#include <cuda.h>

#define VF_CUDNN_FILE(part) VF_LINUX_OR_WINDOWS("libcudnn" part ".so.9", "cudnn" part "64_9.dll")
#define VF_CUDNN_LIBRARY VF_CUDNN_FILE("")

// It loads these when it first needs them, and aborts the process if it cannot.
#define VF_CUDNN_PARTS                                                      \
    VF_CUDNN_FILE("_graph"), VF_CUDNN_FILE("_ops"), VF_CUDNN_FILE("_cnn"),  \
        VF_CUDNN_FILE("_heuristic"), VF_CUDNN_FILE("_engines_precompiled"), \
        VF_CUDNN_FILE("_engines_runtime_compiled")
// And these, whose names have the major version of its own CUDA.
#define VF_CUBLAS_LT_LIBRARY VF_LINUX_OR_WINDOWS("libcublasLt.so.%d", "cublasLt64_%d.dll")
#define VF_NVRTC_LIBRARY VF_LINUX_OR_WINDOWS("libnvrtc.so.%d", "nvrtc64_%d0_0.dll")

// The thousand numbers from each of these are its more exact forms.
enum {
    VF_CUDNN_STATUS_SUCCESS = 0,
    VF_CUDNN_STATUS_BAD_PARAM = 2000,
    VF_CUDNN_STATUS_NOT_SUPPORTED = 3000,
};
enum { VF_CUDNN_DATA_FLOAT = 0, VF_CUDNN_TENSOR_NHWC = 1, VF_CUDNN_CROSS_CORRELATION = 1 };
enum { VF_CUDNN_TENSOR_OP_MATH = 1, VF_CUDNN_FMA_MATH = 3 };

// The algorithms that take any kernel size and give the same bits every time.
enum {
    VF_CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM = 1,
    VF_CUDNN_CONVOLUTION_BWD_DATA_ALGO_1 = 1,
    VF_CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1 = 1,
};

// The three kinds of convolution take two operands and make a third. Each has a descriptor.
#define VF_CUDNN_SIZE_PARAMETERS                                                                   \
    void *handle, void *first_layout, void *second_layout, void *convolution, void *result_layout, \
        int algorithm, size_t *workspace_bytes
#define VF_CUDNN_RUN_PARAMETERS                                                                  \
    void *handle, const void *alpha, void *first_layout, const void *first, void *second_layout, \
        const void *second, void *convolution, int algorithm, void *workspace,                   \
        size_t workspace_bytes, const void *beta, void *result_layout, void *result

// X(result, name, parameters...)
#define VF_CUDNN_FUNCTIONS(X)                                                                   \
    X(size_t, cudnnGetVersion, void)                                                            \
    X(size_t, cudnnGetCudartVersion, void)                                                      \
    X(const char *, cudnnGetErrorString, int status)                                            \
    X(int, cudnnCreate, void **handle)                                                          \
    X(int, cudnnDestroy, void *handle)                                                          \
    X(int, cudnnSetStream, void *handle, CUstream stream)                                       \
    X(int, cudnnCreateTensorDescriptor, void **tensor)                                          \
    X(int, cudnnDestroyTensorDescriptor, void *tensor)                                          \
    X(int, cudnnSetTensor4dDescriptor, void *tensor, int format, int type, int n, int c, int h, \
      int w)                                                                                    \
    X(int, cudnnCreateFilterDescriptor, void **filter)                                          \
    X(int, cudnnDestroyFilterDescriptor, void *filter)                                          \
    X(int, cudnnSetFilter4dDescriptor, void *filter, int type, int format, int k, int c, int h, \
      int w)                                                                                    \
    X(int, cudnnCreateConvolutionDescriptor, void **convolution)                                \
    X(int, cudnnDestroyConvolutionDescriptor, void *convolution)                                \
    X(int, cudnnSetConvolution2dDescriptor, void *convolution, int padding_h, int padding_w,    \
      int stride_h, int stride_w, int dilation_h, int dilation_w, int mode, int type)           \
    X(int, cudnnSetConvolutionGroupCount, void *convolution, int groups)                        \
    X(int, cudnnSetConvolutionMathType, void *convolution, int math)                            \
    X(int, cudnnGetConvolutionForwardWorkspaceSize, VF_CUDNN_SIZE_PARAMETERS)                   \
    X(int, cudnnGetConvolutionBackwardDataWorkspaceSize, VF_CUDNN_SIZE_PARAMETERS)              \
    X(int, cudnnGetConvolutionBackwardFilterWorkspaceSize, VF_CUDNN_SIZE_PARAMETERS)            \
    X(int, cudnnConvolutionForward, VF_CUDNN_RUN_PARAMETERS)                                    \
    X(int, cudnnConvolutionBackwardData, VF_CUDNN_RUN_PARAMETERS)                               \
    X(int, cudnnConvolutionBackwardFilter, VF_CUDNN_RUN_PARAMETERS)
