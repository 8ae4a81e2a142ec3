// Arrays of little-endian numbers in files, read as floats.
#pragma once

#include "os/file.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "voicefit's file formats assume a little-endian machine"
#endif

typedef enum {
    VF_FILE_F32,
    VF_FILE_F64,
    VF_FILE_F16,
    VF_FILE_BF16,
    VF_FILE_I64,
    VF_FILE_I32,
    VF_FILE_U8,
    VF_FILE_OTHER
} vf_file_type;

static inline int64_t vf_file_type_bytes(vf_file_type type) {
    return type == VF_FILE_F64 || type == VF_FILE_I64   ? 8
           : type == VF_FILE_F32 || type == VF_FILE_I32 ? 4
           : type == VF_FILE_U8                         ? 1
                                                        : 2;
}

// Reads `count` numbers from the byte `offset`, as float32.
bool vf_floats_read(const vf_file *file, int64_t offset, vf_file_type type, int64_t count,
                    float *values, vf_error *error);

bool vf_all_finite(const float *values, int64_t count);
