// Where a stored mel lies in its audio, when their lengths differ.
#pragma once

#include "data/mels/comparer.h"

enum { VF_NO_SHIFT = -1 };

// Gives the audio's frame that goes with the mel's first, or VF_NO_SHIFT unless one is clearly best
// from end to end.
bool vf_find_shift(vf_comparer *comparer, int64_t audio_frames, int64_t *shift, vf_error *error);
