// The files that lie beside the weights in a model's published folder, such as XTTS's vocabulary.
#pragma once

#include "models/upstream.h"
#include "session/session.h"

static inline bool vf_has_companions(const vf_model_class *type) {
    return type && type->upstream && type->upstream->companions;
}

// Downloads those that the command needs, for weights that the hub's `name` stands for.
bool vf_fetch_companions(const vf_session *s, const char *name);

// Where the config names no such file, or one that is not there, this names the one beside the
// weights or in their run.
bool vf_find_companions(vf_session *s);

// A run gets copies of those that speech needs, and so outlives the folder that it started from.
// An export's folder gets all. Each check comes before anything is written.
bool vf_may_keep_companions(const vf_session *s, const char *run);
bool vf_keep_companions(const vf_session *s, const char *run);
bool vf_may_export_companions(const vf_session *s, const char *folder);
bool vf_export_companions(const vf_session *s, const char *folder);
