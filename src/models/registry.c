#include "models/registry.h"

#define MODEL(name) extern const vf_model_class vf_##name##_class;
#include "models/registry.def"
#undef MODEL

const vf_model_class *const vf_models[] = {
#define MODEL(name) &vf_##name##_class,
#include "models/registry.def"
    NULL};

vf_sentence vf_model_names(bool (*holds)(const vf_model_class *type)) {
    vf_sentence names = {""};
    int left = 0;
    for (const vf_model_class *const *type = vf_models; *type; type++)
        left += !holds || holds(*type);
    for (const vf_model_class *const *type = vf_models; *type; type++) {
        if (holds && !holds(*type))
            continue;
        size_t length = strlen(names.text);
        left--;
        snprintf(names.text + length, sizeof names.text - length, "%s%s", (*type)->name,
                 left > 1 ? ", "
                 : left   ? " or "
                          : "");
    }
    return names;
}

const vf_model_class *vf_model_class_named(const char *name, vf_error *error) {
    for (const vf_model_class *const *type = vf_models; *type; type++)
        if (strcmp(name, (*type)->name) == 0)
            return *type;
    vf_error_set(error, VF_BAD_INPUT, "this version of voicefit has no model \"%s\". Use %s.%s",
                 name, vf_model_names(NULL).text,
                 vf_path_kind_of(name) == VF_PATH_ABSENT ? ""
                                                         : " The model comes before the data.");
    return NULL;
}
