// What a kernel needs of the card. cuda_c.h gives these functions CUDA's names.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { EMU_WARP_THREADS = 32 };

typedef struct {
    unsigned x, y, z;
} emu_dim3;

// Neither changes in a thread's life, which is all that the compiler can see of it.
__attribute__((const)) unsigned emu_thread_index(void);
__attribute__((const)) unsigned emu_group_index(int axis);

// Each thread calls it as it passes an array's declaration.
void emu_declare_shared(char *start, const char *end);

// A `site` is a place in the source, and is compared by its address.
void emu_barrier(const char *site);

// Returns the `word` that the lane `source` gives.
unsigned emu_shuffle(const char *site, unsigned members, unsigned word, int source);

// An ldmatrix, as kernels/ptx.cl describes it. `words` go in as the lane's row.
void emu_load_matrices(const char *site, bool transposes, float words[4]);

// One lane's share of an mma.sync, as kernels/ptx.cl describes it.
typedef struct {
    float a[4], b[2], c[4];
} emu_fragments;
void emu_mma_tf32(const char *site, emu_fragments *fragments);
void emu_mma_bf16(const char *site, emu_fragments *fragments);

typedef enum { EMU_MIN, EMU_MAX } emu_atomic_op;
int emu_atomic(int *address, int value, emu_atomic_op op);
