// How voicefit knows a file for its own work, wherever it has been moved. A signature is a CRC-32
// of the file, in a place that other readers pass over. It guards against accidents, not forgery.
#pragma once

#include "os/file.h"

typedef enum {
    VF_FORMAT_WAV,
    VF_FORMAT_SAFETENSORS,
    VF_FORMAT_TORCH,
    VF_FORMAT_NPY,
    VF_FORMAT_HTML,
    VF_FORMAT_JSON,
    VF_FORMAT_ONNX,
    VF_FORMAT_TEXT, // which cannot be signed
    VF_FORMAT_COUNT
} vf_file_format;

// The words before the digits. A format's writer puts them near the start, with VF_UNSIGNED after.
#define VF_WAV_SIGNATURE "voicefit audio crc32 "
#define VF_SAFETENSORS_SIGNATURE "{\"__metadata__\":{\"crc32\":\""
#define VF_TORCH_SIGNATURE "voicefit export crc32 "
#define VF_NPY_SIGNATURE "; voicefit crc32 "
#define VF_HTML_SIGNATURE "voicefit page crc32 "
#define VF_ONNX_SIGNATURE "voicefit model crc32 "
#define VF_UNSIGNED "00000000"

// Fills the digits in, once all else is written. JSON has no comments, so it gains a last line of
// white space instead.
bool vf_sign(vf_file *draft, vf_file_format format, vf_error *error);

typedef enum { VF_FOREIGN, VF_EDITED, VF_OURS } vf_provenance;

// A file of another format, or one that cannot be read, is foreign.
vf_provenance vf_provenance_of(const char *path, vf_file_format format);

// Carries `sum` on over the bytes `from` to `end - 1`.
bool vf_crc32_add(uint32_t *sum, const vf_file *file, int64_t from, int64_t end, vf_error *error);
// Of the bytes before `end`, with VF_UNSIGNED in place of the digits.
bool vf_crc32_unsigned(uint32_t *sum, const vf_file *file, int64_t digits_at, int64_t end,
                       vf_error *error);
