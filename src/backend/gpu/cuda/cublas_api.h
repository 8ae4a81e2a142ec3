// The little of cuBLAS 12 and 13 that is used, so that the build needs no cublas_v2.h.
#pragma once

#include <cuda.h>

// With CUDA's major version.
#define VF_CUBLAS_LIBRARY VF_LINUX_OR_WINDOWS("libcublas.so.%d", "cublas64_%d.dll")

enum { VF_CUBLAS_STATUS_SUCCESS = 0, VF_CUBLAS_STATUS_NOT_SUPPORTED = 15 };
enum { VF_CUBLAS_OP_N = 0, VF_CUBLAS_OP_T = 1 };
enum { VF_CUBLAS_COMPUTE_32F = 68, VF_CUBLAS_COMPUTE_32F_FAST_TF32 = 77 };
enum { VF_CUBLAS_GEMM_DEFAULT = -1 };
enum { VF_CUDA_R_32F = 0, VF_CUDA_R_16BF = 14 };

// X(result, name, parameters...)
#define VF_CUBLAS_FUNCTIONS(X)                                                                \
    X(const char *, cublasGetStatusString, int status)                                        \
    X(int, cublasCreate_v2, void **handle)                                                    \
    X(int, cublasDestroy_v2, void *handle)                                                    \
    X(int, cublasGetVersion_v2, void *handle, int *version)                                   \
    X(int, cublasSetStream_v2, void *handle, CUstream stream)                                 \
    X(int, cublasSetWorkspace_v2, void *handle, void *workspace, size_t bytes)                \
    X(int, cublasGemmEx, void *handle, int a_operation, int b_operation, int m, int n, int k, \
      const void *alpha, const void *a, int a_type, int a_stride, const void *b, int b_type,  \
      int b_stride, const void *beta, void *c, int c_type, int c_stride, int compute_type,    \
      int algorithm)
