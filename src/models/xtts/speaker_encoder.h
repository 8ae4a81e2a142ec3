// The speaker encoder of XTTS's decoder (Heo et al., 2020): a ResNet with squeeze and excitation
// reads a mel as an image, and attention pools its frames into a mean and a deviation.
#pragma once

#include "audio/mel.h"
#include "nn/linear.h"
#include "nn/norm.h"

enum { XTTS_RESNET_STAGES = 4, XTTS_RESNET_MAX_BLOCKS = 32, XTTS_SQUEEZE_RATIO = 8 };

typedef struct {
    int blocks[XTTS_RESNET_STAGES], channels[XTTS_RESNET_STAGES];
    int out_channels;
} xtts_resnet_spec;

// Its ints are parameters.
typedef struct {
    int first_kernel, second_kernel, skip_kernel;
    vf_batch_norm_layer first_norm, second_norm, skip_norm;
    vf_linear_layer squeeze, excite;
} xtts_resnet_block;

typedef struct {
    xtts_resnet_spec spec;
    int entry_kernel, entry_bias;
    vf_batch_norm_layer entry_norm, attention_norm;
    xtts_resnet_block blocks[XTTS_RESNET_STAGES][XTTS_RESNET_MAX_BLOCKS];
    vf_linear_layer attention_in, attention_out, exit;
} xtts_speaker_encoder;

extern const vf_mel_settings vf_xtts_speaker_mel;

void vf_xtts_speaker_encoder_declare(xtts_speaker_encoder *encoder, xtts_resnet_spec spec,
                                     const vf_scope *scope);

// Makes the encoder's input, [bands][frames], of samples at its mel's rate, which it changes. They
// must fill one transform. `mel` has the settings above. Returns how many frames.
int64_t vf_xtts_speaker_image(vf_mel *mel, float *samples, int64_t count, float *image);

// From that, a pixel to a row, to one row whose length is yet to be made 1.
vf_tensor vf_xtts_speaker_encoder_apply(vf_graph *graph, const xtts_speaker_encoder *encoder,
                                        vf_tensor pixels);
