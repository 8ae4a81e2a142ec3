// A voice as an ONNX graph, with the files that its runtimes need beside it. The weights are copied
// from file to file, in pieces.
#pragma once

#include "session/session.h"

// Fails for a model that has no such form.
bool vf_has_onnx_form(const vf_session *s, const char *out);
// The session's model is open for generation.
bool vf_export_onnx(vf_session *s, const char *out);
