// Decoding by the program ffmpeg, for what the libraries cannot read.
#pragma once

#include "audio/container.h"
#include "audio/facts.h"
#include "base/numbers.h"

// An allowance for its process, which a container's limit counts with ours.
#define VF_FFMPEG_BYTES (80 * VF_MIB)

// Opens `decoded` as a scratch file that holds a span of the audio, in a format of libsndfile's.
// Closing it is due even after a failure.
bool vf_ffmpeg_decode(const char *path, const vf_container *container, vf_span span,
                      vf_file *decoded, vf_error *error);
