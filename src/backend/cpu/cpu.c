// The CPU back end: its arena, and the choice of kernel and instruction set.
#include "backend/backend.h"
#include "backend/cpu/amx.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/slender.h"
#include "backend/cpu/tile.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

// A thread's touched stack, its thread-local data and its share of OpenMP's.
#define THREAD_BYTES (128 * VF_KIB)

static const vf_cpu_kernel *const kernels[VF_OP_COUNT] = {
    [VF_OP_FILL] = &vf_cpu_elementwise,
    [VF_OP_RAMP] = &vf_cpu_plain,
    [VF_OP_SUM] = &vf_cpu_elementwise,
    [VF_OP_COPY] = &vf_cpu_plain,
    [VF_OP_CAST] = &vf_cpu_cast,
    [VF_OP_RESHAPE] = &vf_cpu_plain,
    [VF_OP_WINDOW] = &vf_cpu_window,
    [VF_OP_GATHER] = &vf_cpu_gather_rows,
    [VF_OP_SCATTER] = &vf_cpu_scatter_rows,
    [VF_OP_SCATTER_SUM] = &vf_cpu_scatter_rows,
    [VF_OP_TAKE] = &vf_cpu_piece,
    [VF_OP_PUT] = &vf_cpu_piece,
    [VF_OP_SCAN] = &vf_cpu_elementwise,
    [VF_OP_SCAN_END] = &vf_cpu_piece,
    [VF_OP_ADD] = &vf_cpu_elementwise,
    [VF_OP_MAP] = &vf_cpu_elementwise,
    [VF_OP_MAP_GRAD] = &vf_cpu_elementwise,
    [VF_OP_AFFINE] = &vf_cpu_affine,
    [VF_OP_DROPOUT] = &vf_cpu_masked,
    [VF_OP_GATE] = &vf_cpu_masked,
    [VF_OP_GATE_GRAD] = &vf_cpu_masked,
    [VF_OP_STANDARDISE] = &vf_cpu_standardise,
    [VF_OP_STANDARDISE_GRAD] = &vf_cpu_standardise,
    [VF_OP_GROUP_STANDARDISE] = &vf_cpu_group_standardise,
    [VF_OP_GROUP_STANDARDISE_GRAD] = &vf_cpu_group_standardise,
    [VF_OP_CELL] = &vf_cpu_cell,
    [VF_OP_CELL_GRAD] = &vf_cpu_cell,
    [VF_OP_CONV] = &vf_cpu_conv,
    [VF_OP_DECONV] = &vf_cpu_conv,
    [VF_OP_KERNEL_GRAD] = &vf_cpu_kernel_grad,
    [VF_OP_COLUMN_SUM] = &vf_cpu_column_sum,
    [VF_OP_PRODUCT] = &vf_cpu_product,
    [VF_OP_SOFTMAX] = &vf_cpu_softmax,
    [VF_OP_SOFTMAX_GRAD] = &vf_cpu_softmax,
    [VF_OP_ATTENTION] = &vf_cpu_attention,
    [VF_OP_ATTENTION_GRAD] = &vf_cpu_attention,
    [VF_OP_ALIGN] = &vf_cpu_align,
    [VF_OP_FRAMES] = &vf_cpu_frames,
    [VF_OP_FRAMES_GRAD] = &vf_cpu_frames,
    [VF_OP_MAGNITUDE] = &vf_cpu_magnitude,
    [VF_OP_MAGNITUDE_GRAD] = &vf_cpu_magnitude,
    [VF_OP_DISTANCE] = &vf_cpu_distance,
    [VF_OP_DISTANCE_GRAD] = &vf_cpu_elementwise,
    [VF_OP_CROSS_ENTROPY] = &vf_cpu_classes,
    [VF_OP_CROSS_ENTROPY_GRAD] = &vf_cpu_classes,
    [VF_OP_ARGMAX] = &vf_cpu_classes,
    [VF_OP_WEIGHT_NORM] = &vf_cpu_weight_norm,
    [VF_OP_WEIGHT_NORM_GRAD] = &vf_cpu_weight_norm,
    [VF_OP_POWER_ITERATION] = &vf_cpu_power_iteration,
    [VF_OP_SPECTRAL_NORM] = &vf_cpu_spectral_norm,
    [VF_OP_SPECTRAL_NORM_GRAD] = &vf_cpu_spectral_norm,
    [VF_OP_INVERT] = &vf_cpu_plain,
    [VF_OP_VETO] = &vf_cpu_veto,
    [VF_OP_ADAMW] = &vf_cpu_update,
    [VF_OP_FOLLOW] = &vf_cpu_update,
    [VF_OP_STORE] = &vf_cpu_plain,
};

typedef struct {
    vf_backend backend;
    vf_cpu_options options;
    const vf_simd *simd;
    bool may_use_amx;
    char *arena; // all chunks, end to end
    int64_t arena_bytes;
    enum { UNCHECKED, NATIVE, EMULATED } bf16;
    vf_bf16_tiles bf16_tiles;
} cpu_backend;

static void *pointer_to(const cpu_backend *cpu, vf_address address) {
    if (!cpu->arena)
        return NULL;
    return cpu->arena + address.chunk * cpu->backend.chunk_bytes + address.offset;
}

static vf_array array_of(const cpu_backend *cpu, vf_view view) {
    return (vf_array){view.shape, view.shape.channels ? pointer_to(cpu, view.address) : NULL};
}

static vf_cpu_call resolve(const cpu_backend *cpu, const vf_call *call) {
    vf_cpu_call resolved = {
        {.node = call->node}, cpu->simd, cpu->options.threads, pointer_to(cpu, call->workspace)};
    for (int i = 0; i < VF_MAX_INPUTS; i++)
        resolved.operands.in[i] = array_of(cpu, call->in[i]);
    for (int i = 0; i < VF_MAX_OUTPUTS; i++)
        resolved.operands.out[i] = array_of(cpu, call->out[i]);
    return resolved;
}

static const vf_cpu_kernel *kernel_for(const vf_operands *o) {
    return vf_is_slender(o) ? &vf_cpu_slender : kernels[o->node->op];
}

static int64_t cpu_workspace_bytes(const vf_backend *backend, const vf_call *call) {
    const cpu_backend *cpu = (const cpu_backend *)backend;
    vf_cpu_call resolved = resolve(cpu, call);
    const vf_cpu_kernel *kernel = kernel_for(&resolved.operands);
    if (cpu->options.reference || !kernel || !kernel->workspace_floats)
        return 0;
    return kernel->workspace_floats(&resolved) * (int64_t)sizeof(float);
}

static bool cpu_take(vf_backend *backend, int64_t bytes, int64_t inbox_bytes, vf_error *error) {
    (void)inbox_bytes;
    cpu_backend *cpu = (cpu_backend *)backend;
    vf_tiles_start(cpu->simd->name);
    cpu->arena = vf_pages_take(bytes, error);
    cpu->arena_bytes = bytes;
    return cpu->arena && vf_cpu_start_threads(cpu->options.threads, error);
}

static bool cpu_write(vf_backend *backend, vf_address to, const void *from, int64_t bytes,
                      vf_error *error) {
    (void)error;
    memcpy(pointer_to((cpu_backend *)backend, to), from, (size_t)bytes);
    return true;
}

static bool cpu_read(vf_backend *backend, vf_address from, void *to, int64_t bytes,
                     vf_error *error) {
    (void)error;
    memcpy(to, pointer_to((cpu_backend *)backend, from), (size_t)bytes);
    return true;
}

static bool cpu_has_native_bf16(vf_backend *backend) {
    cpu_backend *cpu = (cpu_backend *)backend;
    if (cpu->bf16 == UNCHECKED) {
        const vf_bf16_unit *unit = cpu->options.bf16_unit;
        unit = !unit && cpu->may_use_amx ? vf_amx_unit() : unit;
        unit = unit ? unit : vf_tiles_bf16_unit(cpu->simd->name);
        cpu->bf16 = unit && vf_bf16_tiles_make(&cpu->bf16_tiles, unit) ? NATIVE : EMULATED;
    }
    return cpu->bf16 == NATIVE;
}

static bool cpu_run(vf_backend *backend, const vf_call *call, vf_error *error) {
    (void)error;
    const cpu_backend *cpu = (const cpu_backend *)backend;
    vf_cpu_call resolved = resolve(cpu, call);
    if (vf_rounds(call->node) && cpu_has_native_bf16(backend))
        resolved.bf16_tiles = &cpu->bf16_tiles;
    if (cpu->options.reference)
        vf_op_info_of(call->node->op)->reference(&resolved.operands);
    else
        kernel_for(&resolved.operands)->run(&resolved);
    return true;
}

static void cpu_close(vf_backend *backend) {
    cpu_backend *cpu = (cpu_backend *)backend;
    vf_pages_release(cpu->arena, cpu->arena_bytes);
    vf_free(cpu);
}

typedef enum { BASELINE, AVX2, AVX512, AMX } isa;

// Leaves `widest` alone unless VOICEFIT_ISA is set.
static bool read_widest(isa *widest, vf_error *error) {
    static const char *const names[] = {"baseline", "avx2", "avx512", "amx"};
    const char *cap = getenv("VOICEFIT_ISA");
    if (!cap || !*cap)
        return true;
    for (*widest = BASELINE; *widest <= AMX; ++*widest)
        if (strcmp(cap, names[*widest]) == 0)
            return true;
    return VF_FAIL(error, VF_BAD_INPUT,
                   "VOICEFIT_ISA is \"%s\". Set it to amx, avx512, avx2 or baseline, or unset it.",
                   cap);
}

static const vf_simd *choose_simd(isa widest) {
#ifdef __x86_64__
    if (widest >= AVX512 && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw"))
        return &vf_simd_avx512;
    if (widest >= AVX2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &vf_simd_avx2;
#else
    (void)widest;
#endif
    return &vf_simd_baseline;
}

vf_backend *vf_cpu_open(vf_cpu_options options, vf_error *error) {
    isa widest = AMX;
    cpu_backend *cpu = read_widest(&widest, error) ? vf_alloc(1, sizeof *cpu, error) : NULL;
    if (!cpu)
        return NULL;
    cpu->options = options;
    cpu->simd = choose_simd(widest);
    cpu->may_use_amx = widest == AMX;
    cpu->backend = (vf_backend){
        .name = "cpu",
        .chunk_bytes = options.chunk_bytes ? options.chunk_bytes : INT64_MAX,
        .runtime_bytes = vf_tiles_runtime_bytes(options.threads) + options.threads * THREAD_BYTES,
        .workspace_bytes = cpu_workspace_bytes,
        .take = cpu_take,
        .write = cpu_write,
        .read = cpu_read,
        .run = cpu_run,
        .has_native_bf16 = cpu_has_native_bf16,
        .close = cpu_close,
    };
    return &cpu->backend;
}
