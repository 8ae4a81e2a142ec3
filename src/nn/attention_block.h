// The attention block of Tortoise's convolutional networks, which has it from diffusion models for
// images (Nichol and Dhariwal, 2021): a group norm, attention among all frames, and a projection.
//
// Several signals of one length may pass at once, as the lanes of one clip: a row is then one frame
// of one lane. To a norm and to attention, the lanes of a frame are more groups and more heads.
#pragma once

#include "nn/linear.h"
#include "nn/norm.h"

typedef struct {
    int heads;
    vf_norm_layer norm;
    vf_linear_layer qkv, out;
} vf_attention_block;

// `width` is a multiple of 4 and of the heads.
vf_attention_block vf_attention_block_declare(const vf_scope *scope, int width, int heads);

// Its kind of group norm, with as many groups as suit the width. The second leaves out the affine
// part.
vf_norm_layer vf_block_norm_declare(const vf_scope *scope, int width, const char *name);
vf_tensor vf_block_norm_plain(vf_graph *graph, vf_norm_layer norm, vf_tensor x, int lanes);
vf_tensor vf_block_norm_apply(vf_graph *graph, vf_norm_layer norm, vf_tensor x, int lanes);

// What lies between `norm` and `out`. `bias` is that of vf_attention_by_head.
vf_tensor vf_attention_block_attend(vf_graph *graph, const vf_attention_block *block,
                                    vf_tensor normalised, int lanes, vf_tensor bias);
