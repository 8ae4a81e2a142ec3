// Cuts a long recording at pauses, and its transcript at the same words.
#pragma once

#include "prepare/split/request.h"

// Fills an empty list, in order. No piece is over `max_seconds`, none overlaps another, and each
// word is in exactly one. It changes the recording's rate. Several threads may call it at once.
// With a text but no anchors, speech that the text lacks may make a piece with no words, and a
// doubt.
bool vf_split(vf_recording *recording, const vf_envelope *envelope, vf_split_request request,
              vf_cut_pieces *pieces, vf_error *error);

// Makes anchors that refer to `subtitle_text` refer to a transcript with nearly the same words, and
// drops those whose words it lacks. Returns how many are left, or -1 with `error` set.
int vf_anchors_transfer(const char *subtitle_text, vf_anchor *anchors, int count,
                        const char *transcript, vf_error *error);
