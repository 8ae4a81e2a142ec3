// The frames of a stretch of a recording.
#pragma once

#include "prepare/split/frames.h"
#include "prepare/split/gaps.h"

// Fills an empty list. It changes the recording's rate.
bool vf_frames_hear(vf_recording *recording, const vf_gaps *gaps, vf_stretch stretch,
                    vf_frames *heard, vf_error *error);
