// What a GPU's own interface must provide: memory, copies, launches and its vendor's routines. Each
// driver is a module, loaded only when asked for, that exports one vf_driver.
//
// Work is queued and runs in order. Only `write`, `read`, `copy_async`, the timer,
// `stop_recording`, `join` and `all_reduce_done` may wait.
#pragma once

#include "backend/backend.h"
#include "backend/gpu/kernels/arguments.h"
#include "backend/gpu/kernels/fused.h"
#include "backend/gpu/kernels/products.h"

#define VF_KERNEL_ID(name) VF_KERNEL_##name,
typedef enum { VF_KERNELS(VF_KERNEL_ID) VF_KERNEL_COUNT } vf_kernel_id;

enum { VF_UNKNOWN_BYTES = -1 };
enum { VF_REPLAY_BYTES = 64 << 20 };

typedef struct {
    char name[128];
    char software[256]; // the versions of the driver and of what the module is linked with
    bool is_gpu;        // not a processor that poses as a device
    bool uses_host_memory;
    bool has_tensor_cores; // that take bf16 and TF32
    int multiprocessors;   // or compute units
    int64_t total_bytes, largest_buffer_bytes;
    int64_t free_bytes; // before this process has a context; may be VF_UNKNOWN_BYTES
} vf_device_facts;

typedef struct {
    int buffer;
    int64_t offset;
} vf_pointer;

// Buffer 0 is scratch for the vendor's libraries. It begins with their own workspace, and the rest
// holds staged operands.
static inline int64_t vf_library_workspace_bytes(int64_t scratch_bytes) {
    return scratch_bytes / 4;
}

// The kinds of routine that a vendor's library may supply.
enum { VF_VENDOR_PRODUCTS = 1, VF_VENDOR_CONVOLUTIONS = 2, VF_VENDOR_ROUTINES = 2 };

typedef struct {
    vf_kernel_id kernel;
    int64_t groups[3];
    int buffers[VF_OPERANDS];
    vf_arguments arguments;
    const vf_fused_arguments *fused; // if not null, the kernel takes these instead
} vf_launch;

// c [rows][columns] = a [rows][depth] x b [depth][columns], row by row and without gaps.
typedef struct {
    int rows, columns, depth;
    vf_pointer a, b, c;
    bool a_transposed, b_transposed;
    vf_precision precision; // with bf16, that is the type of a and b; c is always float32
} vf_product;

// A bare CONV, CONV_TRANSPOSE or CONV_WGRAD of float32 clips of one length. It replaces its result.
typedef struct {
    vf_op op;
    vf_geometry geometry;
    int clips, wide_rows, narrow_rows, wide_channels, narrow_channels;
    vf_pointer wide, narrow, weight;
    bool allows_tf32;
} vf_convolution;

typedef enum { VF_VENDOR_DONE, VF_VENDOR_DECLINED, VF_VENDOR_FAILED } vf_vendor_outcome;

typedef struct vf_gpu vf_gpu;

typedef struct {
    const char *build; // must be the program's VF_GPU_BUILD

    // -1, with the reason and the remedy in `error`, when there is no device.
    int (*count)(vf_error *error);
    bool (*describe)(int index, vf_device_facts *facts, vf_error *error);

    // `cache` is a path, without an ending, for compiled kernels. It may be null.
    vf_gpu *(*open)(int index, const char *cache, vf_error *error);
    void (*close)(vf_gpu *gpu);
    void (*enter)(vf_gpu *gpu); // lets this thread use it; null if any thread can
    // What the process has taken on the device since `open`; may be VF_UNKNOWN_BYTES. Unless
    // `counts_own_bytes`, it is the fall in free memory, which other programs change too.
    int64_t (*used_bytes)(vf_gpu *gpu);
    bool (*counts_own_bytes)(vf_gpu *gpu); // may be null

    // All buffers at once, resident on return. `release` is due even after a failure.
    bool (*allocate)(vf_gpu *gpu, const int64_t *sizes, int count, vf_error *error);
    void (*release)(vf_gpu *gpu);

    // With `alongside`, the copy overlaps queued work, which must not touch its buffer.
    bool (*write)(vf_gpu *gpu, vf_pointer to, const void *from, int64_t bytes, bool alongside,
                  vf_error *error);
    bool (*read)(vf_gpu *gpu, vf_pointer from, void *to, int64_t bytes, vf_error *error);
    bool (*copy)(vf_gpu *gpu, vf_pointer to, vf_pointer from, int64_t bytes, vf_error *error);
    bool (*launch)(vf_gpu *gpu, const vf_launch *launch, vf_error *error);

    // As in vf_backend. Null if a second thread may call `write` and `read`. Nothing is marked
    // during a recording.
    bool (*mark)(vf_gpu *gpu, int number, vf_error *error);
    bool (*copy_async)(vf_gpu *gpu, int mark, vf_pointer place, void *host, int64_t bytes,
                       bool to_host, vf_error *error);

    // Times the work that is queued between the two.
    bool (*start_timer)(vf_gpu *gpu, vf_error *error);
    bool (*stop_timer)(vf_gpu *gpu, double *seconds, vf_error *error);

    // Whether a routine's library is installed, without starting it. Null if all always are.
    bool (*has_library)(int index, unsigned routine);

    // All three may be null. A routine's library is loaded before its first use, which is declined
    // if it is not installed. The routines decline what they cannot sum in float32 with the same
    // bits every time. `why` gets a phrase, not a sentence.
    vf_vendor_outcome (*load_library)(vf_gpu *gpu, unsigned routine, int64_t *version,
                                      vf_error *why);
    vf_vendor_outcome (*multiply)(vf_gpu *gpu, const vf_product *product, vf_error *why);
    vf_vendor_outcome (*convolve)(vf_gpu *gpu, const vf_convolution *convolution, vf_error *why);

    // All three may be null. Between the first two, work is recorded instead of being done, and
    // nothing may wait. They return false if there will be no recording, and leave the device
    // usable. `replay` repeats the latest recording. All that a driver keeps of them takes at most
    // VF_REPLAY_BYTES.
    bool (*start_recording)(vf_gpu *gpu);
    bool (*stop_recording)(vf_gpu *gpu);
    bool (*replay)(vf_gpu *gpu, vf_error *error);

    // As in vf_nccl_ops. All four may be null.
    bool (*get_unique_id)(vf_gpu *gpu, char unique_id[VF_UNIQUE_ID_BYTES], vf_error *error);
    bool (*join)(vf_gpu *gpu, const char unique_id[VF_UNIQUE_ID_BYTES], int rank, int ranks,
                 vf_error *error);
    bool (*all_reduce)(vf_gpu *gpu, int mark, vf_pointer place, int64_t floats, vf_error *error);
    bool (*all_reduce_done)(vf_gpu *gpu, vf_error *error);
} vf_driver;

__attribute__((visibility("default"))) extern const vf_driver vf_module_driver;
