// The user's own copy of the frozen network that a model's codes come from.
#ifndef VF_TRAIN_SPEECH_CODEC_FILE_H
#define VF_TRAIN_SPEECH_CODEC_FILE_H

#include "train/session/session.h"

static inline const vf_codec *vf_codec_of(const vf_model_kind *kind) {
    return kind->text ? kind->text->codec : NULL;
}

// Prepares the session's model for its codec, opens that one's file, and checks that it has these
// slots. vf_voice_close is due even after a failure.
bool vf_codec_file_open(vf_voice *file, vf_session *s, const vf_store *store, vf_slot_range slots,
                        vf_error *error);

const vf_file_tensor *vf_codec_tensor(const vf_voice *file, const vf_slot *slot);

bool vf_codec_file_load(const vf_voice *file, vf_transfer *transfer, const vf_arena *arena,
                        vf_slot_range slots, vf_error *error);

#endif
