#include "graph/formats.h"

void vf_decode_block(float *values, vf_quantized_block block) {
    for (int i = 0; i < block.count; i++)
        values[i] = vf_decoded(block.codes[i], *block.largest, block.is_signed);
}

void vf_encode_block(vf_quantized_block block, const float *values, int32_t update) {
    float largest = 0;
    for (int i = 0; i < block.count; i++)
        largest = fabsf(values[i]) > largest ? fabsf(values[i]) : largest;
    *block.largest = largest = largest < VF_MIN_QUANTIZED ? 0 : largest;
    for (int i = 0; i < block.count; i++) {
        float dither = update == VF_TO_NEAREST ? 0.5F
                                               : vf_dither((uint32_t)(block.first + i),
                                                           (uint32_t)update, block.is_signed);
        block.codes[i] = vf_encoded(values[i], largest, block.is_signed, dither);
    }
}

void vf_unpack(float *values, const void *packed, vf_shape shape) {
    if (vf_is_quantized(shape))
        for (int64_t i = 0; i < shape.rows * vf_row_blocks(shape); i++) {
            vf_quantized_block block = vf_block_at(shape, (void *)packed, i);
            vf_decode_block(values + block.first, block);
        }
    else if (shape.type == VF_BF16)
        for (int64_t i = 0; i < vf_elements(shape); i++)
            values[i] = vf_from_bf16(((const vf_bf16 *)packed)[i]);
    else
        memcpy(values, packed, (size_t)vf_shape_bytes(shape));
}

void vf_pack(void *packed, const float *values, vf_shape shape) {
    if (vf_is_quantized(shape)) {
        memset(packed, 0, (size_t)vf_shape_bytes(shape)); // for the bytes that end each row
        for (int64_t i = 0; i < shape.rows * vf_row_blocks(shape); i++) {
            vf_quantized_block block = vf_block_at(shape, packed, i);
            vf_encode_block(block, values + block.first, VF_TO_NEAREST);
        }
    } else if (shape.type == VF_BF16) {
        for (int64_t i = 0; i < vf_elements(shape); i++)
            ((vf_bf16 *)packed)[i] = vf_to_bf16(values[i]);
    } else {
        memcpy(packed, values, (size_t)vf_shape_bytes(shape));
    }
}
