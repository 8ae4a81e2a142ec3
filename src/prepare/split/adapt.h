// Brings eSpeak NG's voice closer to the speaker's, once they are roughly aligned.
#pragma once

#include "prepare/split/frames.h"

// Passes the spoken frames through the linear map that best predicts the heard ones on the path.
void vf_adapt(vf_frames *spoken, const vf_frames *heard, const vf_match *path);
