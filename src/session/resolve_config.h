// Which model and which config a command means, given its flags and its checkpoint.
#pragma once

#include "models/upstream.h"
#include "session/session.h"

// Either `model` or `checkpoint` may be null.
bool vf_resolve_config(vf_session *s, const char *model, const char *checkpoint);

// The tensors that the user's own settings keep from being loaded: a list, or null.
const json_t *vf_fresh_tensors(const vf_session *s);
bool vf_starts_fresh(const vf_session *s, const char *tensor);
// Whether weights that exist already give the symbols their meaning.
bool vf_keeps_symbols(const vf_session *s);

// Whether whatever matches in name and shape is taken, so that a voice can gain or lose layers.
static inline bool vf_loads_non_strictly(const vf_session *s) {
    return s->fine_tunes && s->type->upstream && s->type->upstream->loads_non_strictly;
}
