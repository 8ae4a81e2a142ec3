// Coqui's files: the published model.pth, and its trainer's checkpoint_N.pth and best_model.pth.
#include "base/strings.h"
#include "models/xtts/xtts.h"

static const vf_saved_item items[] = {{VF_SAVED_WEIGHTS, VF_MAIN_FILE, "model", {""}},
                                      {VF_SAVED_OPTIMIZER, VF_MAIN_FILE, "optimizer", {"gpt."}},
                                      {VF_SAVED_BATCHES, VF_MAIN_FILE, "step"},
                                      {VF_SAVED_EPOCH, VF_MAIN_FILE, "epoch"},
                                      {0}};

static const vf_companion companions[] = {
    {"vocab.json", XTTS_TOKENIZER_KEY},
    {"dvae.pth", XTTS_DVAE_KEY, .is_for_training = true},
    {"mel_stats.pth", XTTS_NORMS_KEY, .is_for_training = true},
    {"speakers_xtts.pth"},
    {0}};

// The trainer wraps the model. Generation leaves other names for the GPT's weights behind.
static bool rename_upstream(vf_tensor_file *weights, vf_error *error) {
    if (!vf_tensor_file_find(weights, "xtts.gpt.text_head.weight") &&
        !vf_tensor_file_find(weights, "gpt.text_head.weight"))
        return true;
    return vf_tensor_file_rename(weights, "xtts.", "", error) &&
           vf_tensor_file_rename(weights, "gpt.gpt_inference.", "alias.", error) &&
           vf_tensor_file_rename(weights, "gpt.gpt.wte.", "alias.", error);
}

// No file of Coqui's says how many batches make an update, but its two counts come close. It may
// have been saved in the middle of one.
static json_t *batches_an_update(const vf_config *config, const vf_saved_run *run) {
    if (!run->step || run->batches < run->step ||
        !vf_config_is_from_preset(config, XTTS_ACCUMULATION_KEY))
        return json_null();
    return json_integer(run->batches % run->step ? run->batches / (run->step + 1) + 1
                                                 : run->batches / run->step);
}

static json_t *kept_settings(const vf_config *config, const vf_saved_run *run) {
    vf_hyperparams adam = run->adam;
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "lr",
                     vf_saved_number(isnan(adam.initial_rate) ? adam.rate : adam.initial_rate),
                     "optimizer_params.betas", vf_saved_betas(adam), "optimizer_params.eps",
                     vf_saved_number(adam.epsilon), "optimizer_params.weight_decay",
                     vf_saved_number(adam.weight_decay), XTTS_ACCUMULATION_KEY,
                     batches_an_update(config, run));
}

// Coqui's source fixes the sizes of these networks.
static bool warn_of_own_sizes(const vf_model *model, json_t *values, const vf_log *log,
                              vf_error *error) {
    static const char *const sections[] = {"speaker_encoder", "hifigan_decoder"};
    vf_config preset;
    bool ok = vf_config_begin(&preset, model->type->config, log, error);
    for (int i = 0; ok && i < VF_COUNT(sections); i++)
        if (!json_equal(json_object_get(values, sections[i]),
                        vf_config_value(&preset, sections[i])))
            vf_logf(log,
                    "warning: %s has other sizes than XTTS v2's, so Coqui cannot load the export.",
                    sections[i]);
    vf_config_free(&preset);
    return ok;
}

// The speaker encoder is frozen, so its count of batches means nothing.
static float no_batches(const vf_file_tensor *tensor, int64_t index, int64_t updates) {
    (void)tensor, (void)index, (void)updates;
    return 0;
}

const vf_upstream_format vf_xtts_upstream = {
    .signature_tensor = "gpt.mel_pos_embedding.emb.weight",
    .items = items,
    .extras = {{".num_batches_tracked", ".running_var", VF_FILE_I64, .value = no_batches}},
    .stem = "checkpoint_",
    .ending = ".pth",
    .lora_scale = vf_read_lora_scale,
    .groups = 2,
    .sorts_parameters = true,
    .kept_settings = kept_settings,
    .own_keys = (const char *const[]){"lora", "text", XTTS_ARGS "xtts_checkpoint", NULL},
    .needed_keys = VF_JSON({"model" : "xtts"}),
    .adjust_config = warn_of_own_sizes,
    .rename_upstream = rename_upstream,
    .unnumbered_names = (const char *const[]){"model.pth", "best_model.pth", NULL},
    .companions = companions,
    .is_coquis = true,
};
