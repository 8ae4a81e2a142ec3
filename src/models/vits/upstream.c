// The checkpoints of VITS's trainers: Piper's .ckpt, which Lightning writes, and the original's
// G_N.pth and D_N.pth.
#include "base/strings.h"
#include "models/vits/import.h"
#include "models/vits/onnx_voice.h"
#include "models/vits/text.h"

// Each optimizer has one group, of its network's weights.
static int group_of(const vf_model *model, const vf_param *param) {
    (void)model;
    return param->role == VF_WEIGHT ? 0 : -1;
}

static bool has_trainer(const vf_config *config, const char *name) {
    const char *trainer = json_string_value(vf_config_value(config, "trainer"));
    return trainer && strcmp(trainer, name) == 0;
}

// A stored rate has decayed already, and the config's is that of the first epoch.
static json_t *kept_settings(const vf_config *config, const vf_saved_run *run) {
    bool is_piper1 = has_trainer(config, "piper1");
    double decay = is_piper1 ? 1 : json_number_value(vf_config_value(config, "lr_decay"));
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "learning_rate",
                     vf_saved_number(run->adam.rate / pow(decay, (double)run->epoch)), "betas",
                     vf_saved_betas(run->adam), "eps", vf_saved_number(run->adam.epsilon),
                     "learning_rate_d", vf_saved_number(is_piper1 ? run->last_adam.rate : NAN),
                     "betas_d", is_piper1 ? vf_saved_betas(run->last_adam) : json_null());
}

static void warn_of_own_networks(const vf_model *model, const vf_config *config) {
    if (((const vits *)model)->config.discriminator_eighths != 8)
        vf_logf(config->log, "warning: discriminator_width is not 1, so the trainer can load only "
                             "the generator.");
    if (((const vits *)model)->config.has_small_posterior)
        vf_logf(config->log, "warning: small_posterior_encoder is true, so the trainer cannot load "
                             "the posterior encoder.");
}

// ---- The original.

static const vf_saved_item original_items[] = {
    {VF_SAVED_WEIGHTS, VF_MAIN_FILE, "model", {VITS_G}},
    {VF_SAVED_EPOCH, VF_MAIN_FILE, "iteration"},
    {VF_SAVED_OPTIMIZER, VF_MAIN_FILE, "optimizer", {VITS_G}},
    {VF_SAVED_RATE, VF_MAIN_FILE, "learning_rate"},
    {VF_SAVED_WEIGHTS, VF_PARTNER_FILE, "model", {VITS_D}},
    {VF_SAVED_EPOCH, VF_PARTNER_FILE, "iteration"},
    {VF_SAVED_OPTIMIZER, VF_PARTNER_FILE, "optimizer", {VITS_D}, VITS_DISCRIMINATOR_GROUP},
    {VF_SAVED_RATE, VF_PARTNER_FILE, "learning_rate"},
    {0}};

// A generator of another name, NAME, goes with D_NAME.
static char *path_of(vf_file_role file, const char *given, vf_error *error) {
    const char *name = vf_path_name(given);
    int folder = (int)(name - given);
    if (file == VF_PARTNER_FILE)
        return vf_format(error, "%.*sD_%s", folder, given,
                         name + (vf_starts_with(name, "G_") ? strlen("G_") : 0));
    if (file != VF_MAIN_FILE)
        return NULL;
    return vf_starts_with(name, "D_") ? vf_format(error, "%.*sG%s", folder, given, name + 1)
                                      : vf_format(error, "%s", given);
}

// Whether the original, with this section `data`, reads text as the voice does.
static bool reads_alike(const vf_config *config, const json_t *data) {
    static const char *const keys[] = {"phoneme_type", "cleaning_steps", "phoneme_id_map",
                                       "phoneme_map",  "bos_token",      "eos_token"};
    vf_config theirs;
    bool does = vf_config_begin(&theirs, config->spec, config->log, config->error) &&
                vf_vits_take_original_text(&theirs, data, "the original");
    for (int i = 0; does && i < VF_COUNT(keys); i++)
        does = json_equal(vf_config_value(&theirs, keys[i]), vf_config_value(config, keys[i]));
    does = does &&
           (vf_config_is_null(&theirs, "language") ||
            json_equal(vf_config_value(&theirs, "language"), vf_config_value(config, "language")));
    vf_config_free(&theirs);
    return does;
}

static void put_cleaner(const vf_config *config, json_t *data) {
    static const char *const names[] = {"basic_cleaners", "transliteration_cleaners",
                                        "english_cleaners", "english_cleaners2"};
    for (int i = 0; i < VF_COUNT(names); i++)
        if (!vf_json_put(data, "text_cleaners", json_pack("[s]", names[i]), config->error) ||
            reads_alike(config, data))
            return;
    vf_logf(config->log, "warning: the original cannot read text as this voice does. Give it the "
                         "voice's symbols, and the ids that `voicefit text` prints.");
}

// clang-format off
static const char needed_keys[] = VF_JSON({
    "train": {"log_interval": 200, "eval_interval": 1000, "fp16_run": false},
    "data": {
        "max_wav_value": 32768.0, "cleaned_text": true,
        "training_files": "filelists/train.txt.cleaned",
        "validation_files": "filelists/val.txt.cleaned"
    }
});
// clang-format on

static json_t *make_original_config(const vf_model *model, const vf_config *config) {
    vf_error *error = config->error;
    json_t *values = vf_vits_original_settings(config), *needed = json_loads(needed_keys, 0, NULL);
    json_t *data = json_object_get(values, "data");
    if (json_object_update_recursive(values, needed) != 0)
        vf_json_out_of_memory(error);
    json_decref(needed);
    // The original counts one speaker as none, and would still give it layers for speakers.
    vf_json_put(data, "n_speakers", json_integer(model->speakers), error);
    vf_json_put(json_object_get(values, "model"), "gin_channels",
                json_integer(((const vits *)model)->config.speaker_channels), error);
    vf_json_put(data, "add_blank", json_boolean(!vf_config_is_null(config, "blank_token")), error);
    put_cleaner(config, data);
    warn_of_own_networks(model, config);
    return values;
}

static const vf_upstream_format original = {
    .items = original_items,
    .stem = "G_",
    .ending = ".pth",
    .numbered_by = VF_SAVED_STEPS,
    .path_of = path_of,
    .group_of = group_of,
    .kept_settings = kept_settings,
    .make_config = make_original_config,
    .first_epoch = 1,
};

static bool suits_original(const vf_config *config) {
    return has_trainer(config, "original");
}

// ---- Piper.

static const vf_saved_item piper_items[] = {
    {VF_SAVED_EPOCH, VF_MAIN_FILE, "epoch"},
    {VF_SAVED_STEPS, VF_MAIN_FILE, "global_step"},
    {VF_SAVED_WEIGHTS, VF_MAIN_FILE, "state_dict", {""}},
    {VF_SAVED_OPTIMIZER, VF_MAIN_FILE, "optimizer_states", {VITS_G}},
    {VF_SAVED_OPTIMIZER, VF_MAIN_FILE, "optimizer_states", {VITS_D}, VITS_DISCRIMINATOR_GROUP},
    {0}};

static json_t *scheduler_of(const vf_model *model, const vf_config *config, int group,
                            int64_t epoch) {
    vf_hyperparams now = model->type->schedule(model, group, 1, epoch);
    json_int_t decays = has_trainer(config, "piper1") ? 0 : epoch;
    return json_pack("{s:O, s:[f], s:I, s:I, s:[f]}", "gamma", vf_config_value(config, "lr_decay"),
                     "base_lrs", now.initial_rate, "last_epoch", decays, "_step_count", decays + 1,
                     "_last_lr", now.rate);
}

// Takes over `counts`.
static json_t *progress_of(json_t *counts) {
    return json_pack("{s:O, s:o}", "total", counts, "current", counts);
}

// Lightning resumes its counts from here, and not from the members epoch and global_step.
static json_t *loops_of(json_int_t step, json_int_t epoch) {
    json_t *updates = json_pack("{s:I, s:I}", "ready", 2 * step, "completed", 2 * step);
    json_t *epochs = json_pack("{s:I, s:I, s:I, s:I}", "ready", epoch, "started", epoch,
                               "processed", epoch, "completed", epoch);
    return json_pack("{s:{s:{s:I}, s:o, s:o}}", "fit_loop", "epoch_loop.state_dict",
                     "_batches_that_stepped", step,
                     "epoch_loop.manual_optimization.optim_step_progress", progress_of(updates),
                     "epoch_progress", progress_of(epochs));
}

static json_t *more_members(const vf_model *model, const vf_config *config, int64_t step,
                            int64_t epoch) {
    json_t *settings = vf_vits_piper_settings(config);
    const vits_config *c = &((const vits *)model)->config;
    // piper1 refuses a real number here, and would give one speaker layers for several.
    vf_json_put(settings, "c_mel", json_integer(llroundf(c->mel_weight)), config->error);
    vf_json_put(settings, "gin_channels", json_integer(c->speaker_channels), config->error);
    return json_pack("{s:s, s:[o, o], s:o, s:o}", "pytorch-lightning_version", "2.6.6",
                     "lr_schedulers", scheduler_of(model, config, VITS_GENERATOR_GROUP, epoch),
                     scheduler_of(model, config, VITS_DISCRIMINATOR_GROUP, epoch), "loops",
                     loops_of(step, epoch), VITS_PIPER_SETTINGS, settings);
}

static json_t *make_piper_config(const vf_model *model, const vf_config *config) {
    warn_of_own_networks(model, config);
    return vf_piper_sidecar(model, config, "voice", config->error);
}

const vf_upstream_format vf_vits_upstream = {
    .signature_tensor = VITS_EMBEDDING,
    .items = piper_items,
    .bare_forms = {{"enc_p.emb.weight", VITS_G}, {"discriminators.0.conv_post.bias", VITS_D}},
    .stem = "epoch=",
    .ending = ".ckpt",
    .numbered_by = VF_SAVED_EPOCH,
    .lists_optimizer = true,
    .group_of = group_of,
    .kept_settings = kept_settings,
    .make_config = make_piper_config,
    .counts_per_step = 2,
    .settings_key = VITS_PIPER_SETTINGS,
    .more_members = more_members,
    .rename_upstream = vf_vits_rename_upstream,
    .unnumbered_names =
        (const char *const[]){"last.ckpt", "model.safetensors", "pytorch_model.bin",
                              "best_model.pth", "model_file.pth", "model.pth", NULL},
    .alternative = &original,
    .suits_alternative = suits_original,
    .onnx = &vf_vits_onnx_form,
};
