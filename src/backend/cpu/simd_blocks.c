// Copies of parts of matrices, which pack the operands of products and write out their sums.
#include "backend/cpu/simd_isa.h"

INLINED void copy_leaky_as(float *to, const float *from, vf_block block, float slope,
                           int64_t width) {
    for (int64_t row = 0; row < block.rows; row++) {
        float *y = to + row * block.to_stride;
        const float *x = from + row * block.from_stride;
        VECTORISED
        for (int64_t i = 0; i < width; i++)
            y[i] = x[i] * (x[i] > 0 ? 1 : slope);
    }
}

// The runs of a grouped convolution are so short that setting up a loop would cost more than they
// do.
void OWN(copy_leaky)(float *to, const float *from, vf_block block, float slope) {
    block = joined(block);
    switch (block.width) {
    case 1:
        copy_leaky_as(to, from, block, slope, 1);
        break;
    case 2:
        copy_leaky_as(to, from, block, slope, 2);
        break;
    case 4:
        copy_leaky_as(to, from, block, slope, 4);
        break;
    case 8:
        copy_leaky_as(to, from, block, slope, 8);
        break;
    case 16:
        copy_leaky_as(to, from, block, slope, 16);
        break;
    default:
        copy_leaky_as(to, from, block, slope, block.width);
    }
}

void OWN(accumulate)(float *to, const float *from, vf_block block) {
    for (int64_t row = 0; row < block.rows; row++) {
        float *y = to + row * block.to_stride;
        const float *x = from + row * block.from_stride;
        VECTORISED
        for (int64_t i = 0; i < block.width; i++)
            y[i] += x[i];
    }
}

enum { SIDE = 8 };
typedef float octet __attribute__((vector_size(SIDE * sizeof(float))));

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
typedef int octet_indices __attribute__((vector_size(SIDE * sizeof(int))));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (octet_indices){__VA_ARGS__})
#endif

// Swaps ever larger blocks across the diagonal: single floats, then pairs, then halves.
static void transpose_square(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    octet a[SIDE], b[SIDE];
    for (int i = 0; i < SIDE; i++)
        memcpy(&a[i], from + i * from_stride, sizeof(octet));
    for (int i = 0; i < SIDE; i += 2) {
        b[i] = SHUFFLE(a[i], a[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
        b[i + 1] = SHUFFLE(a[i], a[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    }
    for (int i = 0; i < SIDE; i += 2) {
        int source = i / 4 * 4 + i / 2 % 2;
        a[i] = SHUFFLE(b[source], b[source + 2], 0, 1, 8, 9, 4, 5, 12, 13);
        a[i + 1] = SHUFFLE(b[source], b[source + 2], 2, 3, 10, 11, 6, 7, 14, 15);
    }
    for (int i = 0; i < SIDE / 2; i++) {
        b[i] = SHUFFLE(a[i], a[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
        b[i + 4] = SHUFFLE(a[i], a[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    }
    for (int i = 0; i < SIDE; i++)
        memcpy(to + i * to_stride, &b[i], sizeof(octet));
}

void OWN(transpose)(void *destination, const void *source, vf_block block) {
    float *to = destination;
    const float *from = source;
    int64_t rows = block.rows / SIDE * SIDE, width = block.width / SIDE * SIDE;
    for (int64_t row = 0; row < rows; row += SIDE)
        for (int64_t i = 0; i < width; i += SIDE)
            transpose_square(to + i * block.to_stride + row, block.to_stride,
                             from + row * block.from_stride + i, block.from_stride);
    for (int64_t row = 0; row < block.rows; row++)
        for (int64_t i = row < rows ? width : 0; i < block.width; i++)
            memcpy(to + i * block.to_stride + row, from + row * block.from_stride + i, sizeof *to);
}

INLINED void finish_as(void *to, const float *from, vf_block block, vf_epilogue e, bool biased,
                       bool gated, bool added) {
    for (int64_t row = 0; row < block.rows; row++) {
        int64_t at = row * block.to_stride;
        const float *sums = from + row * block.from_stride;
        VECTORISED
        for (int64_t i = 0; i < block.width; i++) {
            float y = biased ? sums[i] + e.bias[i] : sums[i];
            if (gated)
                y *= number_at(e.gate, at + i, e.gate_is_bf16) > 0 ? 1 : e.gate_slope;
            set_number(to, at + i, e.is_bf16,
                       added ? y + number_at(e.addend, at + i, e.is_bf16) : y);
        }
    }
}

INLINED void finish_typed(void *to, const float *from, vf_block block, vf_epilogue e,
                          bool gate_is_bf16, bool is_bf16) {
    e.gate_is_bf16 = gate_is_bf16;
    e.is_bf16 = is_bf16;
    if (e.bias && !e.gate && e.addend)
        finish_as(to, from, block, e, true, false, true);
    else if (e.bias && !e.gate)
        finish_as(to, from, block, e, true, false, false);
    else if (!e.bias && e.gate && e.addend)
        finish_as(to, from, block, e, false, true, true);
    else if (!e.bias && e.gate)
        finish_as(to, from, block, e, false, true, false);
    else
        finish_as(to, from, block, e, e.bias, e.gate, e.addend);
}

void OWN(finish)(void *to, const float *from, vf_block block, vf_epilogue e) {
    if (e.is_bf16)
        finish_typed(to, from, block, e, e.gate_is_bf16, true);
    else if (e.gate_is_bf16)
        finish_typed(to, from, block, e, true, false);
    else
        finish_typed(to, from, block, e, false, false);
}
