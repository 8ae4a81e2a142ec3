// Turns subtitles' rough times into stretches that begin and end at true gaps.
#pragma once

#include "prepare/split/gaps.h"

typedef VF_LIST(vf_stretch) vf_stretches;

// Fills an empty list, in order, with stretches that hold all the words between them. Each is a
// cue, or several that nothing separates. Gaps where one may begin wrongly are given a doubt.
bool vf_cues_place(vf_gaps *gaps, const vf_split_request *request, vf_stretches *stretches,
                   vf_error *error);
