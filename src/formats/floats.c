#include "formats/floats.h"

#include "base/numbers.h"

static float from_half(uint16_t bits) {
    int exponent = bits >> 10 & 0x1F, fraction = bits & 0x3FF;
    float size = exponent == 0x1F ? (fraction ? NAN : INFINITY)
                 : exponent       ? ldexpf((float)(0x400 + fraction), exponent - 25)
                                  : ldexpf((float)fraction, -24);
    return bits >> 15 ? -size : size;
}

static float from_bfloat(uint16_t bits) {
    uint32_t wide = (uint32_t)bits << 16;
    float value = 0;
    memcpy(&value, &wide, sizeof value);
    return value;
}

bool vf_floats_read(const vf_file *file, int64_t offset, vf_file_type type, int64_t count,
                    float *values, vf_error *error) {
    int64_t size = vf_file_type_bytes(type);
    if (type == VF_FILE_F32)
        return vf_file_read(file, offset, values, count * size, error);
    enum { BLOCK = 1024 };
    union {
        double wide[BLOCK];
        uint16_t narrow[BLOCK];
        int64_t long_whole[BLOCK];
        int32_t whole[BLOCK];
        uint8_t byte[BLOCK];
    } raw;
    for (int64_t done = 0; done < count; done += BLOCK) {
        int64_t block = vf_min(BLOCK, count - done);
        if (!vf_file_read(file, offset + done * size, &raw, block * size, error))
            return false;
        for (int64_t i = 0; i < block; i++)
            values[done + i] = type == VF_FILE_F64   ? (float)raw.wide[i]
                               : type == VF_FILE_I64 ? (float)raw.long_whole[i]
                               : type == VF_FILE_I32 ? (float)raw.whole[i]
                               : type == VF_FILE_U8  ? (float)raw.byte[i]
                               : type == VF_FILE_F16 ? from_half(raw.narrow[i])
                                                     : from_bfloat(raw.narrow[i]);
    }
    return true;
}

bool vf_all_finite(const float *values, int64_t count) {
    int finite = 1;
#pragma omp simd reduction(& : finite)
    for (int64_t i = 0; i < count; i++)
        finite &= fabsf(values[i]) < INFINITY;
    return finite;
}
