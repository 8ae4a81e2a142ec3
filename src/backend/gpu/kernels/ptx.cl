// All the assembly that the kernels use.

// Hides how an address came about. NVIDIA's compiler would otherwise work it out again for each
// load.
FUNCTION GLOBAL char *settled(GLOBAL char *address) {
#ifdef __CUDACC__
    asm("" : "+l"(address));
    __builtin_assume(__isGlobal(address));
#endif
    return address;
}

// Hides that a number is the same each time, so that what follows from it is not kept in registers.
FUNCTION int afresh(int number) {
#ifdef __CUDACC__
    asm volatile("" : "+r"(number));
#endif
    return number;
}

// The rest is for the tensor cores of Ampere and later cards. A word is 32 bits, held in a float: a
// TF32 number, or two bf16 numbers, the first in its low half.
#if defined __CUDA_ARCH__ && __CUDA_ARCH__ >= 800
#define HAS_TENSOR_CORES 1
#else
#define HAS_TENSOR_CORES 0
#endif

// Any other compiler that poses as such a card has defined these functions already.
#if HAS_TENSOR_CORES && defined __CUDACC__

// To the nearest, with ties away from zero.
FUNCTION float tf32_word(float x) {
    unsigned word;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(x));
    return __uint_as_float(word);
}

// To the nearest, with ties to even.
FUNCTION float bf16_word(float first, float second) {
    unsigned word;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
    return __uint_as_float(word);
}

// A whole warp loads four matrices of 8 rows by 4 words from local memory. Lanes 8m to 8m + 7 give
// the rows of matrix m. With g = lane / 4 and t = lane % 4, a lane gets word t of row g of each;
// or, transposed, the bf16 numbers g of rows 2t and 2t + 1.
#define LOAD_MATRICES(name, instruction)                                              \
    FUNCTION void name(float words[4], const float *row) {                            \
        asm volatile(instruction " {%0, %1, %2, %3}, [%4];"                           \
                     : "=f"(words[0]), "=f"(words[1]), "=f"(words[2]), "=f"(words[3]) \
                     : "r"((unsigned)__cvta_generic_to_shared(row))                   \
                     : "memory");                                                     \
    }

LOAD_MATRICES(load_matrices, "ldmatrix.sync.aligned.m8n8.x4.shared.b16")
LOAD_MATRICES(load_transposed_matrices, "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16")

// A whole warp adds A B to C, where A is 16 rows by 8 words, and B 8 words by 8 columns. A lane
// holds, as (row, column):
//     a: (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4)
//     b: (t, g), (t + 4, g)
//     upper: (g, 2t), (g, 2t + 1)
//     lower: (g + 8, 2t), (g + 8, 2t + 1)
#define MMA(name, instruction)                                                                     \
    FUNCTION void name(float upper[2], float lower[2], const float a[4], const float b[2]) {       \
        asm volatile(                                                                              \
            instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"         \
            : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])                       \
            : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),  \
              "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b[0])), "r"(__float_as_uint(b[1]))); \
    }

MMA(mma_tf32, "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32")
MMA(mma_bf16, "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32")

#endif
