// The frames of a stretch of a recording.
#ifndef VF_DATA_SPLIT_HEARD_H
#define VF_DATA_SPLIT_HEARD_H

#include "data/split/frames.h"
#include "data/split/gaps.h"

// Fills an empty list. It changes the recording's rate.
bool vf_frames_hear(vf_recording *recording, const vf_gaps *gaps, vf_stretch stretch,
                    vf_frames *heard, vf_error *error);

#endif
