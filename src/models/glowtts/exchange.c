// The original's G_N.pth. It counts epochs, so only its optimizer knows the step.
#include "models/exchange.h"
#include "models/glowtts/glowtts.h"

#include <string.h>

static const vf_saved_item items[] = {{VF_SAVED_WEIGHTS, VF_MAIN_FILE, "model", {""}},
                                      {VF_SAVED_EPOCH, VF_MAIN_FILE, "iteration"},
                                      {VF_SAVED_OPTIMIZER, VF_MAIN_FILE, "optimizer", {""}},
                                      {VF_SAVED_RATE, VF_MAIN_FILE, "learning_rate"},
                                      {0}};

static vf_adam_group adam(const vf_model *model, int group, int64_t update, int64_t epoch) {
    (void)group, (void)epoch;
    const glowtts_config *c = &((const glowtts *)model)->config;
    return vf_adam_group_of(c->adam, vf_glowtts_rate(c, update), c->learning_rate, 0);
}

// A schedule follows the config, and a constant rate the file.
static json_t *kept_settings(const vf_config *config, const vf_saved_run *run) {
    const char *scheduler = json_string_value(vf_config_value(config, "train.scheduler"));
    bool is_constant = !scheduler || strcmp(scheduler, "noam") != 0;
    json_t *betas = isfinite(run->adam.beta1 + run->adam.beta2)
                        ? json_pack("[f, f]", run->adam.beta1, run->adam.beta2)
                        : json_null();
    return json_pack("{s:o, s:o, s:o}", "train.betas", betas, "train.eps",
                     vf_saved_number(run->adam.epsilon), "train.learning_rate",
                     vf_saved_number(is_constant ? run->adam.rate : NAN));
}

// Null lifts a limit here. There, one that is absent is 1 to 190 characters.
static bool adjust_config(const vf_model *model, json_t *values, const vf_log *log,
                          vf_error *error) {
    (void)log;
    json_t *data = json_object_get(values, "data");
    return vf_json_put(data, "min_text_len", json_integer(model->shortest_text), error) &&
           vf_json_put(data, "max_text_len", json_integer(model->longest_text), error);
}

// clang-format off
static const char needed_keys[] = VF_JSON({
    "train": {"use_cuda": true, "log_interval": 20, "fp16_run": false},
    "data": {
        "max_wav_value": 32768.0,
        "training_files": "filelists/train.txt", "validation_files": "filelists/val.txt"
    }
});
// clang-format on

const vf_exchange vf_glowtts_exchange = {
    .kind = &vf_glowtts_kind,
    .items = items,
    .stem = "G_",
    .ending = ".pth",
    .numbered_by = VF_SAVED_EPOCH,
    .adam = adam,
    .kept_settings = kept_settings,
    .own_keys = (const char *const[]){"data.lexicon_path", "data.language", "data.reading",
                                      "data.speakers", "data.symbols", NULL},
    .needed_keys = needed_keys,
    .adjust_config = adjust_config,
};
