// UnivNet (Jang et al., 2021), Tortoise's vocoder. It shapes noise into sound, by convolutions
// whose kernels it predicts from the mel for each frame.
#pragma once

#include "models/tortoise/noise.h"
#include "models/tortoise/tortoise.h"

void vf_univnet_read_config(vf_config *config, univnet_config *c);

// A component of a `tortoise`, and its graph "univnet".
void vf_univnet_declare(vf_model *model, vf_params *params);
vf_graph_builder vf_univnet_build;

// From the diffusion decoder's log-mel for so many codes to `hop` samples a frame, which last until
// the next call. Null on failure. It takes one draw of noise, with UNIVNET_ADDED_FRAMES more
// frames.
const float *vf_univnet_vocode(const vf_model *model, vf_runner *runner, const float *mel,
                               int64_t codes, tortoise_noise noise, vf_error *error);
