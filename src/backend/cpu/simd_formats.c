// Conversions between float32 and the formats of graph/formats.h.
#include "backend/cpu/simd_isa.h"

// A weight's rows lie so far apart that the processor does not see the next one coming.
enum { ROWS_AHEAD = 4, LINE_BYTES = 64 };

INLINED void prefetch_row(const char *from, bool is_bf16, vf_block block, int64_t row) {
    int64_t size = is_bf16 ? sizeof(vf_bf16) : sizeof(float);
    for (int64_t at = 0; row < block.rows && at < block.width * size; at += LINE_BYTES)
        __builtin_prefetch(from + row * block.from_stride * size + at);
}

INLINED void round_rows(void *to, bool to_bf16, const void *from, bool is_bf16, vf_block block,
                        float slope, bool bends) {
    for (int64_t row = 0; row < block.rows; row++) {
        int64_t at = row * block.to_stride, first = row * block.from_stride;
        prefetch_row(from, is_bf16, block, row + ROWS_AHEAD);
        VECTORISED
        for (int64_t i = 0; i < block.width; i++) {
            float x = number_at(from, first + i, is_bf16);
            x = bends ? x * (x > 0 ? 1 : slope) : x;
            if (to_bf16)
                ((vf_bf16 *)to)[at + i] =
                    is_bf16 && !bends ? ((const vf_bf16 *)from)[first + i] : vf_to_bf16(x);
            else
                ((float *)to)[at + i] = is_bf16 && !bends ? x : vf_round_to_bf16(x);
        }
    }
}

INLINED void round_block(void *to, bool to_bf16, const void *from, vf_type type, vf_block block,
                         float slope) {
    if (type == VF_BF16 && slope == 1)
        round_rows(to, to_bf16, from, true, block, slope, false);
    else if (type == VF_BF16)
        round_rows(to, to_bf16, from, true, block, slope, true);
    else if (slope == 1)
        round_rows(to, to_bf16, from, false, block, slope, false);
    else
        round_rows(to, to_bf16, from, false, block, slope, true);
}

void OWN(copy_rounded)(float *to, const void *from, vf_type type, vf_block block, float slope) {
    round_block(to, false, from, type, joined(block), slope);
}

// A grouped convolution's shortest runs would fall wholly to a loop's scalar remainder.
void OWN(copy_narrowed)(vf_bf16 *to, const void *from, vf_type type, vf_block block, float slope) {
    enum { SHORT_RUN = 8 };
    if (block.width == SHORT_RUN)
        round_block(to, true, from, type,
                    (vf_block){block.rows, SHORT_RUN, block.to_stride, block.from_stride}, slope);
    else
        round_block(to, true, from, type, joined(block), slope);
}

void OWN(pair_rows)(vf_bf16 *to, const vf_bf16 *from, int64_t rows, int64_t width) {
    for (int64_t at = 0; at < rows * width; at += 2 * width) {
        VECTORISED
        for (int64_t i = 0; i < width; i++) {
            to[at + 2 * i] = from[at + i];
            to[at + 2 * i + 1] = from[at + width + i];
        }
    }
}

INLINED void decode_as(float *values, vf_quantized_block block, bool is_signed) {
    float largest = *block.largest;
    VECTORISED
    for (int i = 0; i < block.count; i++)
        values[i] = vf_decoded(block.codes[i], largest, is_signed);
}

void OWN(decode)(float *values, vf_quantized_block block) {
    if (block.is_signed)
        decode_as(values, block, true);
    else
        decode_as(values, block, false);
}

INLINED void encode_as(vf_quantized_block block, const float *values, uint32_t update,
                       bool is_signed) {
    float largest = *block.largest;
    uint32_t first = (uint32_t)block.first;
    uint8_t *codes = block.codes;
    int count = block.count;
    VECTORISED
    for (int i = 0; i < count; i++)
        codes[i] = vf_encoded(values[i], largest, is_signed,
                              vf_dither(first + (uint32_t)i, update, is_signed));
}

void OWN(encode)(vf_quantized_block block, const float *values, uint32_t update) {
    float largest = 0;
#pragma omp simd reduction(max : largest)
    for (int i = 0; i < block.count; i++)
        largest = fabsf(values[i]) > largest ? fabsf(values[i]) : largest;
    *block.largest = largest < VF_MIN_QUANTIZED ? 0 : largest;
    if (block.is_signed)
        encode_as(block, values, update, true);
    else
        encode_as(block, values, update, false);
}
