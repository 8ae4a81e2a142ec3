// Time-warps a recording against a rendering of its transcript, in time linear in their length.
#pragma once

#include "prepare/split/frames.h"

enum { VF_LONGEST_STEP = 2 }; // a path that moves on by more spoken frames has skipped some

// A match for each heard frame, in order, or null. Neither list may be empty. The spoken frames are
// left adapted to the speaker.
vf_match *vf_warp(const vf_frames *heard, vf_frames *spoken, vf_error *error);
