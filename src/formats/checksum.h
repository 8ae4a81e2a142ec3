// A safetensors file's own CRC-32. It is the first note, so its digits lie at a known place, and it
// covers the whole file with zeros in that place.
#pragma once

#include "formats/safetensors.h"

// Before any other note.
bool vf_checksum_reserve(vf_tensor_file *s, vf_error *error);
// Once all is written. This commits the file.
bool vf_checksum_commit(vf_tensor_file *s, vf_error *error);

// A file without a checksum in that place passes.
bool vf_checksum_verify(const vf_tensor_file *s, vf_error *error);
