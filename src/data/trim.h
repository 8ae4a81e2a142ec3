// Where the speech in one of VCTK's clips begins and ends, as Deep Voice 3 finds it: by the phones
// of a label file if there is one, and then by loudness.
#ifndef VF_DATA_TRIM_H
#define VF_DATA_TRIM_H

#include "audio/decoder.h"

// Changes with whatever decides the result, besides the audio.
uint64_t vf_trim_version(const char *path, int rate, vf_error *error);

// Decodes the whole clip at `rate`.
bool vf_find_speech(const char *path, int rate, vf_span *speech, vf_error *error);

#endif
