// The models of registry.def.
#pragma once

#include "base/strings.h"
#include "models/model.h"

extern const vf_model_class *const vf_models[]; // up to null

const vf_model_class *vf_model_class_named(const char *name, vf_error *error);
// "a, b or c", of those for which `holds` does, or of all.
vf_sentence vf_model_names(bool (*holds)(const vf_model_class *type));

static inline bool vf_is_vocoder(const vf_model_class *type) {
    return !type->text;
}

static inline bool vf_reads_text(const vf_model_class *type) {
    return type->text != NULL;
}
