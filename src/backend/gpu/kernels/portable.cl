// The few words in which OpenCL C and CUDA C differ.
#ifdef __OPENCL_VERSION__
#define ENTRY_FOR(groups) __kernel __attribute__((reqd_work_group_size(VF_GROUP_THREADS, 1, 1)))
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_ARRAY __local __attribute__((aligned(16)))
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define THREAD ((int)get_local_id(0))
#define GROUP_X ((int)get_group_id(0))
#define GROUP_Y ((int)get_group_id(1))
#define GROUP_Z ((int)get_group_id(2))
#define sqrtf sqrt
#define fabsf fabs
#define tanhf tanh
#define logf log
#define log1pf log1p
#define expf exp
#define erfcf erfc
#define sinpif sinpi
#define cospif cospi
#define rintf rint
#define fmaf fma
#define fmaxf fmax
#define copysignf copysign
#define atomicMin atomic_min
#define atomicMax atomic_max
#define __float_as_uint as_uint
#define __uint_as_float as_float
#else
#ifdef __cplusplus
#define C_LINKAGE extern "C"
#else
#define C_LINKAGE
#endif
#define ENTRY_FOR(groups) C_LINKAGE __global__ __launch_bounds__(VF_GROUP_THREADS, groups)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY __shared__ __align__(16)
#define ALIGNED(bytes) __align__(bytes)
#define BARRIER() __syncthreads()
#define GLOBAL_BARRIER() __syncthreads()
#define THREAD ((int)threadIdx.x)
#define GROUP_X ((int)blockIdx.x)
#define GROUP_Y ((int)blockIdx.y)
#define GROUP_Z ((int)blockIdx.z)
#define HAS_SHUFFLES
#define shuffled(x, flipped_bits) __shfl_xor_sync(0xFFFFFFFFU, x, flipped_bits)
#ifndef INFINITY // NVRTC has no headers
#define INFINITY __uint_as_float(0x7F800000U)
#define NAN __uint_as_float(0x7FC00000U)
#endif
#endif

// A processor that poses as a device gains nothing from unrolled loops, or from branches that only
// spare work. PoCL would take twice as long to compile the first, and minutes over the second.
#if defined __OPENCL_VERSION__ && (defined __x86_64__ || defined __aarch64__)
#define UNROLLED
#define SPARES_WORK false
#else
#define UNROLLED _Pragma("unroll")
#define SPARES_WORK true
#endif
#define ROLLED _Pragma("unroll 1")

#define WARP 32

// So many groups share a multiprocessor's registers. With two, few kernels would have to spill.
#define ENTRY ENTRY_FOR(2)
#define KERNEL(name) ENTRY void vf_##name##_kernel(PARAMETERS)
#define PARAMETERS                                                                            \
    GLOBAL float *b0, GLOBAL float *b1, GLOBAL float *b2, GLOBAL float *b3, GLOBAL float *b4, \
        GLOBAL float *b5, GLOBAL float *b6, GLOBAL float *b7, GLOBAL float *b8,               \
        const vf_arguments a

#define IN(i) (b##i + a.at[i])
#define HAS(i) (a.present >> (i)&1)
#define OUT0 IN(5)
#define OUT1 IN(6)
#define OUT2 IN(7)
#define WORKSPACE IN(8)

// As vf_round_to_bf16.
FUNCTION float rounded(float x) {
    const unsigned bits = __float_as_uint(x);
    return __uint_as_float(isnan(x) ? 0x7FC00000U
                                    : (bits + 0x7FFFU + (bits >> 16 & 1)) & 0xFFFF0000U);
}

FUNCTION float load_number(GLOBAL const float *buffer, vf_index at, bool is_bf16) {
    return is_bf16 ? __uint_as_float((unsigned)((GLOBAL const unsigned short *)buffer)[at] << 16)
                   : buffer[at];
}

FUNCTION void store_number(GLOBAL float *buffer, vf_index at, bool is_bf16, float x) {
    if (is_bf16)
        ((GLOBAL unsigned short *)buffer)[at] = (unsigned short)(__float_as_uint(rounded(x)) >> 16);
    else
        buffer[at] = x;
}

// For operands that may be bf16.
#define LOAD(i, index) load_number(b##i, a.at[i] + (index), a.halves >> (i)&1)
#define STORE_OUT0(index, x) store_number(b5, a.at[5] + (index), a.halves >> 5 & 1, x)

// Begins a kernel in which neighbouring threads take neighbouring elements, one each.
#define ELEMENT(i)                                                    \
    const vf_index i = (vf_index)GROUP_X * VF_GROUP_THREADS + THREAD; \
    if (i >= a.count)                                                 \
    return

// An entry of one of the lists in vf_clips. AMD's compiler copies all the arguments to scratch
// memory, for every thread, unless each index into them is a constant.
FUNCTION int listed(const int *list, int i) {
#ifdef __AMDGCN__
    int entry = 0;
    UNROLLED
    for (int k = 0; k <= VF_LAUNCH_CLIPS; k++)
        entry |= k == i ? list[k] : 0;
    return entry;
#else
    return list[i];
#endif
}

FUNCTION int rows_of(const int *starts, int clip) {
    return listed(starts, clip + 1) - listed(starts, clip);
}

// As ELEMENT, where groups are elements by clips, and `i` counts within the clip.
#define CLIP_ELEMENT(i, starts, width)                                \
    const vf_index i = (vf_index)GROUP_X * VF_GROUP_THREADS + THREAD; \
    if (i >= (vf_index)rows_of(starts, GROUP_Y) * (width))            \
    return

typedef struct {
    vf_index first;
    int rows;
} span;

// The rows of the clip GROUP_Y on one side, for kernels that allow clips to be `alike`.
FUNCTION span span_of(const vf_clips *clips, const int *starts) {
    const int clip = clips->alike ? 0 : GROUP_Y, rows = rows_of(starts, clip);
    span s = {listed(starts, clip) + (vf_index)(GROUP_Y - clip) * rows, rows};
    return s;
}

// What vf_mask_at compares with its threshold.
FUNCTION unsigned mask_hash(unsigned offset, unsigned twist, unsigned index) {
    unsigned h = index * 0x9E3779B9U + offset;
    h = (h ^ h >> 16) * 0x7FEB352DU ^ twist;
    h = (h ^ h >> 15) * 0x846CA68BU;
    return h ^ h >> 16;
}

FUNCTION float sigmoid(float x) {
    return 1 / (1 + expf(-x));
}

FUNCTION float leaky(float x, float slope) {
    return x > 0 ? x : slope * x;
}
