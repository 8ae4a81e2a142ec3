// Chooses the cheapest cuts that leave no piece of a stretch too long.
#pragma once

#include "prepare/split/gaps.h"
#include "prepare/split/tokens.h"

// Whether the sound between two gaps is short enough for one piece.
bool vf_fits_piece(const vf_gap *from, const vf_gap *to, const vf_split_request *request);

// Appends a stretch that fits as one piece, with its margins.
bool vf_add_piece(const vf_gaps *gaps, vf_stretch stretch, const char *doubt,
                  const vf_split_request *request, vf_cut_pieces *pieces, vf_error *error);

// Appends the pieces of a stretch. If there are tokens, it must have been aligned with them.
bool vf_choose_pieces(const vf_gaps *gaps, vf_stretch stretch, const vf_tokens *tokens,
                      const vf_split_request *request, vf_cut_pieces *pieces, vf_error *error);
