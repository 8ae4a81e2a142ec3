// Writes a clean copy of a dataset: mono, at one rate, trimmed, and in pieces that are not too
// long.
#pragma once

#include "prepare/options.h"

// Goes on from where an earlier call with the same data, folder and recipe stopped.
bool vf_prepare_dataset(vf_preparation preparation, vf_error *error);
