// Tiles as LIBXSMM's batch-reduce kernels. It is column-major, so a and b change places.
#include "backend/cpu/tile.h"

#include "base/numbers.h"

#include <libxsmm.h>

// LIBXSMM fills a registry of 10.6 MiB when it starts, and a kernel takes about two pages.
#define REGISTRY_BYTES (11 * VF_MIB)
#define KERNELS_BYTES (2 * VF_MIB)

// Its kernels follow Linux's calling convention on Windows too.
typedef __attribute__((sysv_abi)) void kernel(const void *a, const void *b, float *c,
                                              const unsigned long long *pairs,
                                              const vf_byte_offset *a_offsets,
                                              const vf_byte_offset *b_offsets);

static bool generates_code;

// LIBXSMM puts OMP_PROC_BIND=TRUE in the environment, which would pin the threads of every program
// that is started afterwards. The linker sends that call here.
int vf_ignore_putenv(char *setting) __asm__("__wrap_putenv");
int vf_ignore_putenv(char *setting) {
    (void)setting;
    return 0;
}

void vf_tiles_start(const char *isa) {
    libxsmm_init();
    generates_code = strcmp(isa, "baseline") != 0;
    // Named outright, since LIBXSMM takes some newer processors for less than they are.
    if (generates_code)
        libxsmm_set_target_archid(strcmp(isa, "avx2") == 0 ? LIBXSMM_X86_AVX2
                                                           : LIBXSMM_X86_AVX512_CORE);
}

int64_t vf_tiles_runtime_bytes(int threads) {
    (void)threads;
    return REGISTRY_BYTES + KERNELS_BYTES;
}

vf_tile vf_tile_prepare(int rows, int columns, int depth, bool transposed) {
    vf_tile tile = {rows, columns, depth, transposed, NULL};
    const libxsmm_blasint a_stride = transposed ? rows : depth, stride = columns;
    const int flags = transposed ? LIBXSMM_GEMM_FLAG_TRANS_B : LIBXSMM_GEMM_FLAG_NONE;
    const int prefetch = LIBXSMM_GEMM_PREFETCH_NONE;
    const float one = 1;
    if (generates_code)
        tile.code = (void (*)(void))libxsmm_smmdispatch_reducebatch_offs(
            columns, rows, depth, &stride, &a_stride, &stride, &one, &one, &flags, &prefetch);
    return tile;
}

// For processors before AVX2, and systems that forbid generated code.
static void multiply_plainly(const vf_tile *tile, const float *a, const float *b, float *c) {
    for (int64_t row = 0; row < tile->rows; row++)
        for (int64_t k = 0; k < tile->depth; k++) {
            float factor = a[tile->transposed ? k * tile->rows + row : row * tile->depth + k];
#pragma omp simd
            for (int i = 0; i < tile->columns; i++)
                c[row * tile->columns + i] += factor * b[k * tile->columns + i];
        }
}

void vf_tile_run(const vf_tile *tile, const float *a, const vf_byte_offset *a_offsets,
                 const float *b, const vf_byte_offset *b_offsets, int pairs, float *c) {
    if (tile->code) {
        const unsigned long long count = (unsigned long long)pairs;
        ((kernel *)tile->code)(b, a, c, &count, b_offsets, a_offsets);
        return;
    }
    for (int i = 0; i < pairs; i++)
        multiply_plainly(tile, a + a_offsets[i] / sizeof *a, b + b_offsets[i] / sizeof *b, c);
}

// Only these tiles are made for the later processor, while no other thread is making any.
static bool prepare_bf16(vf_tile *tile) {
    const libxsmm_blasint a_stride = tile->depth, stride = tile->columns;
    const int flags = LIBXSMM_GEMM_FLAG_VNNI_A, prefetch = LIBXSMM_GEMM_PREFETCH_NONE;
    const float one = 1;
    libxsmm_init();
    int usual = libxsmm_get_target_archid();
    libxsmm_set_target_archid(LIBXSMM_X86_AVX512_CPX);
    tile->code = (void (*)(void))libxsmm_bsmmdispatch_reducebatch_offs(
        tile->columns, tile->rows, tile->depth, &stride, &a_stride, &stride, &one, &one, &flags,
        &prefetch);
    libxsmm_set_target_archid(usual);
    return tile->code != NULL;
}

static void run_bf16(const vf_tile *tile, const vf_bf16 *a, const vf_byte_offset *a_offsets,
                     const vf_bf16 *b, const vf_byte_offset *b_offsets, int pairs, float *c) {
    const unsigned long long count = (unsigned long long)pairs;
    ((kernel *)tile->code)(b, a, c, &count, b_offsets, a_offsets);
}

const vf_bf16_microkernel *vf_tiles_bf16_microkernel(const char *isa) {
    static const vf_bf16_microkernel microkernel = {prepare_bf16, run_bf16};
    return strcmp(isa, "avx512") == 0 && __builtin_cpu_supports("avx512bf16") ? &microkernel : NULL;
}
