#include "models/model.h"

#include <string.h>

static const struct {
    const vf_model_kind *kind;
    const char *telltale; // a tensor that only this model has
} models[] = {{&vf_hifigan_kind, "generator.conv_pre.bias"}};

const vf_model_kind *vf_model_kind_named(const char *name, vf_error *error) {
    for (int i = 0; i < VF_COUNT(models); i++)
        if (strcmp(name, models[i].kind->name) == 0)
            return models[i].kind;
    vf_error_set(error, VF_BAD_INPUT, "this version of voicefit has no model \"%s\". Use hifigan.",
                 name);
    return NULL;
}

const vf_model_kind *vf_model_kind_of_tensor(const char *name) {
    for (int i = 0; i < VF_COUNT(models); i++)
        if (strcmp(name, models[i].telltale) == 0)
            return models[i].kind;
    return NULL;
}
