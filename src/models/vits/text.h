// How a VITS voice reads text. text.c lists the config keys.
#pragma once

#include "models/model.h"
#include "text/phonemizer.h"

// Checks the keys, for an embedding of so many rows. Returns how many speakers have names.
int vf_vits_read_text_config(vf_config *config, int symbols);

// The rest of these take a config that has been read.
vf_front_end *vf_vits_open_front_end(const vf_model *model, vf_config *config);
// A new reference to the whole map, even where the config only names it. Null on failure.
json_t *vf_vits_id_map(const vf_config *config);
// Whether Piper's runtime, given the keys of a `.onnx.json`, makes the same ids of a text.
bool vf_vits_reads_as_piper(const vf_config *config);

// These set all the keys from another trainer's settings, which were read from the file `origin`.
// The original's are the section `data` of its config, and Coqui's are its whole config.
bool vf_vits_take_original_text(vf_config *config, const json_t *data, const char *origin);
bool vf_vits_take_coqui_text(vf_config *config, const json_t *coqui, const char *origin);
// From vocab.json, and from tokenizer_config.json, which may be null.
bool vf_vits_take_hugging_face_text(vf_config *config, json_t *vocabulary, const json_t *tokenizer,
                                    const char *origin);
