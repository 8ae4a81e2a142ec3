// The CPU back end: its arena, and the choice of kernel and instruction set.
#include "backend/backend.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/tile.h"
#include "base/memory.h"
#include "os/system.h"
#include "os/team.h"

// A thread's touched stack and its thread-local data.
#define THREAD_BYTES (128 * VF_KIB)

static const vf_cpu_kernel *const kernels[VF_OP_COUNT] = {
#define VF_OP(op, name, cpu, gpu) [VF_OP_##op] = &(cpu),
#define VF_HOST_OP(op, name)
#include "graph/ops.def"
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
    return vf_is_few_channel_conv(o) ? &vf_cpu_few_channel_conv : kernels[o->node->op];
}

static int64_t cpu_workspace_bytes(const vf_backend *backend, const vf_call *call) {
    const cpu_backend *cpu = (const cpu_backend *)backend;
    vf_cpu_call resolved = resolve(cpu, call);
    const vf_cpu_kernel *kernel = kernel_for(&resolved.operands);
    if (cpu->options.reference || !kernel || !kernel->workspace_floats)
        return 0;
    return kernel->workspace_floats(&resolved) * (int64_t)sizeof(float);
}

static bool cpu_allocate(vf_backend *backend, int64_t bytes, int64_t staging_bytes,
                         vf_error *error) {
    (void)staging_bytes;
    cpu_backend *cpu = (cpu_backend *)backend;
    vf_tiles_start(cpu->simd->name);
    cpu->arena = vf_pages_take(bytes, error);
    cpu->arena_bytes = bytes;
    return cpu->arena && vf_team_start(cpu->options.threads, error);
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
        const vf_bf16_microkernel *microkernel = cpu->options.bf16_microkernel;
        microkernel = !microkernel && cpu->may_use_amx ? vf_amx_microkernel() : microkernel;
        microkernel = microkernel ? microkernel : vf_tiles_bf16_microkernel(cpu->simd->name);
        cpu->bf16 =
            microkernel && vf_bf16_tiles_make(&cpu->bf16_tiles, microkernel) ? NATIVE : EMULATED;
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
    const char *cap = vf_env("VOICEFIT_ISA");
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
        .allocate = cpu_allocate,
        .write = cpu_write,
        .read = cpu_read,
        .run = cpu_run,
        .has_native_bf16 = cpu_has_native_bf16,
        .close = cpu_close,
    };
    return &cpu->backend;
}
