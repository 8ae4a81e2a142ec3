// The steps of a normalising flow, each with its inverse (Glow: Kingma and Dhariwal, 2018).
#pragma once

#include "graph/graph.h"

// ActNorm: a scale and a shift for each channel, which start from the first batch.
typedef struct {
    int log_scales, shifts;
} vf_act_norm;

vf_act_norm vf_act_norm_declare(vf_params *params, int channels, const char *name);
vf_tensor vf_act_norm_forward(vf_graph *graph, vf_act_norm layer, vf_tensor x);
vf_tensor vf_act_norm_inverse(vf_graph *graph, vf_act_norm layer, vf_tensor y);
// Sets it so that an input with these means, and means of squares, gets mean 0 and variance 1.
void vf_act_norm_init(vf_graph *graph, vf_act_norm layer, vf_tensor mean, vf_tensor square);

// An invertible 1x1 convolution, in which one small matrix mixes each group of channels. A group
// takes half of its members from each half of the channels. Layers share the constant `pattern`.
typedef struct {
    int channels, group_size;
    int pattern;
} vf_channel_groups;

void vf_channel_groups_declare(vf_channel_groups *groups, vf_params *params); // it must not move
int vf_invertible_conv_declare(vf_params *params, int group_size, const char *name);
vf_tensor vf_invertible_conv_forward(vf_graph *graph, const vf_channel_groups *groups, int matrix,
                                     vf_tensor x);
vf_tensor vf_invertible_conv_inverse(vf_graph *graph, const vf_channel_groups *groups, int matrix,
                                     vf_tensor y);

// Reverses the order of the channels, by the constant matrix that the first declares.
int vf_flip_declare(vf_params *params, int channels);
vf_tensor vf_flip(vf_graph *graph, int reversal, vf_tensor x);

// An affine coupling: what the first half of the channels, which passes, does to the second.
typedef struct {
    vf_tensor first_half, shifts, log_scales;
} vf_coupling;

vf_tensor vf_half_of(vf_graph *graph, vf_tensor x, int which);
vf_tensor vf_coupling_forward(vf_graph *graph, vf_coupling coupling, vf_tensor x);
vf_tensor vf_coupling_inverse(vf_graph *graph, vf_coupling coupling, vf_tensor y);
