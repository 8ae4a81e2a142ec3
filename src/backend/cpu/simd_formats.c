// Conversions between float32 and the formats of graph/formats.h.
#include "backend/cpu/simd_isa.h"

INLINED void copy_rounded_as(float *to, const void *from, vf_block block, float slope,
                             bool is_bf16) {
    for (int64_t row = 0; row < block.rows; row++) {
        float *y = to + row * block.to_stride;
        int64_t first = row * block.from_stride;
        VECTORISED
        for (int64_t i = 0; i < block.width; i++) {
            float x = is_bf16 ? vf_widened(((const vf_bf16 *)from)[first + i])
                              : ((const float *)from)[first + i];
            y[i] = is_bf16 && slope == 1 ? x : vf_rounded(x * (x > 0 ? 1 : slope));
        }
    }
}

void OWN(copy_rounded)(float *to, const void *from, vf_type type, vf_block block, float slope) {
    if (block.to_stride == block.width && block.from_stride == block.width)
        block = (vf_block){.rows = 1, .width = block.rows * block.width};
    if (type != VF_BF16)
        copy_rounded_as(to, from, block, slope, false);
    else if (slope == 1)
        copy_rounded_as(to, from, block, 1, true);
    else
        copy_rounded_as(to, from, block, slope, true);
}

void OWN(narrow)(vf_bf16 *to, const float *from, int64_t count) {
    VECTORISED
    for (int64_t i = 0; i < count; i++)
        to[i] = vf_narrowed(from[i]);
}

void OWN(narrow_in_pairs)(vf_bf16 *to, const float *from, int64_t rows, int64_t width) {
    for (int64_t at = 0; at < rows * width; at += 2 * width) {
        VECTORISED
        for (int64_t i = 0; i < width; i++) {
            to[at + 2 * i] = vf_narrowed(from[at + i]);
            to[at + 2 * i + 1] = vf_narrowed(from[at + width + i]);
        }
    }
}

INLINED void decode_as(float *values, vf_coded_block block, bool is_signed) {
    float largest = *block.largest;
    VECTORISED
    for (int i = 0; i < block.count; i++)
        values[i] = vf_decoded(block.codes[i], largest, is_signed);
}

void OWN(decode)(float *values, vf_coded_block block) {
    if (block.is_signed)
        decode_as(values, block, true);
    else
        decode_as(values, block, false);
}

INLINED void encode_as(vf_coded_block block, const float *values, uint32_t update, bool is_signed) {
    float largest = *block.largest;
    uint32_t first = (uint32_t)block.first;
    uint8_t *codes = block.codes;
    int count = block.count;
    VECTORISED
    for (int i = 0; i < count; i++)
        codes[i] = vf_encoded(values[i], largest, is_signed,
                              vf_dither(first + (uint32_t)i, update, is_signed));
}

void OWN(encode)(vf_coded_block block, const float *values, uint32_t update) {
    float largest = 0;
#pragma omp simd reduction(max : largest)
    for (int i = 0; i < block.count; i++)
        largest = fabsf(values[i]) > largest ? fabsf(values[i]) : largest;
    *block.largest = largest < VF_LEAST_CODED ? 0 : largest;
    if (block.is_signed)
        encode_as(block, values, update, true);
    else
        encode_as(block, values, update, false);
}
