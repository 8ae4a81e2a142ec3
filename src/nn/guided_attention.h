// How far attention has formed: 1 if it runs evenly from the first symbol to the last as the frames
// go by, and 0 if it is spread over all symbols, or worse.
//
// With D the mean squared distance of the attention's weight from that diagonal, in a square of
// side 1, the score is 1 - sqrt(6 D).
#pragma once

#include "graph/graph.h"

// For each row of `like`, its place in its clip, from 0 to 1, beside the square of that.
vf_tensor vf_relative_positions(vf_graph *graph, vf_shape like);

// D, and the score. `attended` has a row for each of a clip's own frames: the symbols' places,
// weighted by attention.
vf_tensor vf_guided_attention_loss(vf_graph *graph, vf_tensor attended);
vf_tensor vf_alignment_score(vf_graph *graph, vf_tensor attended);
