// CLVP, which ranks candidates by how well they fit their text (Betker, 2023). As in CLIP, one
// transformer encodes the text and another the codes, and the score is the cosine between the two.
#pragma once

#include "models/tortoise/tortoise.h"

void vf_clvp_read_config(vf_config *config, clvp_config *c);

// Two components of a `tortoise`, and the graph of each: "clvp_text" and "clvp_speech".
void vf_clvp_declare_text(vf_model *model, vf_params *params);
void vf_clvp_declare_speech(vf_model *model, vf_params *params);
vf_graph_builder vf_clvp_build_text, vf_clvp_build_speech;

// Gives a score to each of `count` mended candidates, which lie end to end with `codes` codes each.
// Every token and code must be below its encoder's `tokens`.
bool vf_clvp_score(const vf_model *model, vf_runner *runner, const vf_request *request,
                   const float *candidates, int count, int64_t codes, float *scores,
                   vf_error *error);
