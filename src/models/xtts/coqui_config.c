// Coqui's config.json for XTTS. Most of its keys mean nothing to this model, and they vary with the
// version, so only those that the presets have are taken.
#include "config/text_keys.h"
#include "models/xtts/xtts.h"

// clang-format off
// What a file means by leaving a key out, where that is not the recipe's value.
static const char absent_sizes[] = VF_JSON({"model_args": {
    "gpt_num_audio_tokens": 8194, "gpt_start_audio_token": 8192, "gpt_stop_audio_token": 8193,
    "gpt_use_perceiver_resampler": false}});
static const char absent_training[] = VF_JSON({
    "batch_size": 32, "lr": 5e-6, "optimizer_wd_only_on_weights": false,
    "optimizer_params": {"betas": [0.9, 0.999]}, "lr_scheduler": null,
    "lr_scheduler_params": {"gamma": 0.1}});

static const char *const training_keys[] = {
    "batch_size", "epochs", "training_seed", "save_step", "mixed_precision", "grad_clip", "lr",
    "optimizer", "optimizer_wd_only_on_weights", "optimizer_params", "lr_scheduler",
    "scheduler_after_epoch", "lr_scheduler_params"};
// clang-format on

// A null is Coqui's way to leave a value to the model, but for the scheduler, where it means none.
static void keep_known(json_t *values, const json_t *known) {
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(values, next, key, value) {
        const json_t *own = json_object_get(known, key);
        if (!own || (json_is_null(value) && strcmp(key, "lr_scheduler") != 0))
            json_object_del(values, key);
        else if (json_is_object(own))
            keep_known(value, own);
    }
}

static void overlay_absent(vf_config *config, const char *json, const char *path) {
    json_t *values = json_loads(json, 0, NULL);
    if (values)
        vf_config_overlay(config, values, path);
    else
        vf_json_out_of_memory(config->error);
    json_decref(values);
}

// Coqui's trainer gets its number of batches to accumulate as an argument, whose default is 1. The
// key keeps its origin, so that a continued checkpoint may still tell better.
static void overlay_absent_training(vf_config *config, const json_t *values, const char *path) {
    overlay_absent(config, absent_training, path);
    if (json_object_get(values, XTTS_ACCUMULATION_KEY))
        return;
    vf_config_rewrite(config, XTTS_ACCUMULATION_KEY, json_integer(1));
}

// The published file has the settings that Coqui's classes begin with, which nothing trained with.
static bool is_for_inference(const json_t *values) {
    const char *optimizer = json_string_value(json_object_get(values, "optimizer"));
    return optimizer && vf_strcasecmp(optimizer, "radam") == 0 &&
           !vf_config_lookup(values, XTTS_ARGS "max_wav_length");
}

static void take_language(vf_config *config, const json_t *datasets, const char *path) {
    json_t *language = json_object_get(json_array_get(datasets, 0), "language");
    for (size_t i = 1; i < json_array_size(datasets); i++)
        if (!json_equal(language, json_object_get(json_array_get(datasets, i), "language")))
            return;
    if (json_string_length(language))
        vf_text_put(config, VF_LANGUAGE_KEY, json_incref(language), path);
}

bool vf_xtts_overlay_coqui(vf_config *config, json_t *values, const char *path) {
    const char *model = json_string_value(json_object_get(values, "model"));
    if (!model || vf_strcasecmp(model, "xtts") != 0)
        return false;
    if (json_object_get(values, "model_args"))
        overlay_absent(config, absent_sizes, path);
    if (is_for_inference(values))
        for (int i = 0; i < VF_COUNT(training_keys); i++)
            json_object_del(values, training_keys[i]);
    else if (json_object_get(values, "optimizer"))
        overlay_absent_training(config, values, path);
    take_language(config, json_object_get(values, "datasets"), path);
    // These weights replace the GPT of `xtts_checkpoint`, and a trainer's file has the rest too.
    json_t *gpt = vf_config_lookup(values, XTTS_ARGS "gpt_checkpoint");
    if (json_string_length(gpt))
        vf_json_put(json_object_get(values, "model_args"), "xtts_checkpoint", json_incref(gpt),
                    config->error);
    keep_known(values, config->values);
    vf_config_overlay(config, values, path);
    return true;
}
