// `speak --models`: a model's whole synthesis, whose other networks lie in a folder or on the hub.
#pragma once

#include "session/session.h"

// Once the config is resolved. The session's model becomes its pipeline with --models, and for a
// stored synthesis, which needs no tokenizer or the like.
bool vf_choose_pipeline(vf_session *s, bool is_replayed);

// Gives component `c` its file. That is opened into `file`, unless an earlier component has the
// same. Without --models, as in a stored synthesis, the checkpoint holds all networks.
bool vf_open_pipeline_file(vf_session *s, int c, vf_tensor_file *file);
