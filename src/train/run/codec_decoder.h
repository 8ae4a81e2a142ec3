// A codec's decoder for a run that trains, which has no room for it in its own store. It lives in
// an arena of its own, on the CPU.
#ifndef VF_TRAIN_RUN_CODEC_DECODER_H
#define VF_TRAIN_RUN_CODEC_DECODER_H

#include "train/session/session.h"

// A zeroed one is closed. It must not move once open, and vf_codec_decoder_close is due even after
// a failure.
typedef struct {
    vf_store store;
    vf_slot_range from_file;
    vf_arena arena;
    vf_transfer transfer;
} vf_codec_decoder;

// Lays it out, and takes no memory for it yet.
bool vf_codec_decoder_open(vf_codec_decoder *decoder, const vf_session *s);
void vf_codec_decoder_close(vf_codec_decoder *decoder);

// Without the space of its plan.
int64_t vf_codec_decoder_bytes(const vf_codec_decoder *decoder, const vf_session *s);

bool vf_codec_decoder_load(vf_codec_decoder *decoder, vf_session *s, int64_t space_bytes,
                           vf_error *error);

#endif
