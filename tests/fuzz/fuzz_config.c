// Any bytes as a model's config: as a file in any of its forms, and as the text after --set. The
// first byte chooses the model and the form.
#include "fuzzing.h"
#include "models/registry.h"

static bool overlay(vf_config *config, int form, const char *text, size_t size) {
    if (form == 0)
        return vf_config_assign(config, text, "--set");
    const char *path = form == 1 ? "config.json" : "config.yaml";
    put_file(path, text, size);
    return vf_config_overlay_named(config, path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { FORMS = 3 };
    int models = 0;
    while (vf_models[models])
        models++;
    if (!size || !models)
        return 0;
    const vf_model_class *type = vf_models[*data / FORMS % models];
    vf_error error = {0};
    vf_config config;
    vf_runner runner = {0};
    char *text = vf_format(&error, "%*s", (int)size - 1, "");
    MUST(text);
    memcpy(text, data + 1, size - 1);
    // For synthesis, since training would build filter banks as large as the config says.
    vf_model *model =
        vf_config_begin(&config, type->config, &(vf_log){0}, &error) &&
                overlay(&config, *data % FORMS, text, size - 1)
            ? vf_model_open(type, &config, VF_GENERATE, (vf_speech_limit){30, 500}, &runner)
            : NULL;
    if (error.status != (model ? VF_OK : VF_BAD_INPUT))
        fprintf(stderr, "%s\n", error.message);
    MUST(error.status == (model ? VF_OK : VF_BAD_INPUT));
    vf_model_close(model);
    vf_runner_close(&runner);
    vf_config_free(&config);
    vf_free(text);
    return 0;
}
