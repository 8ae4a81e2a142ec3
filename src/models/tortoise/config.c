// Tortoise's settings: the keys of train.yaml, and the refusal of what lies outside its recipe.
#include "config/text_keys.h"
#include "models/tortoise/synthesis.h"

// clang-format off
static const vf_preset presets[] = {
    {"default", VF_JSON({
        "start_step": 0, "fp16": false, "use_8bit": false,
        "datasets": {"train": {
            "batch_size": 128, "max_wav_length": 255995, "max_text_length": 200,
            "num_conditioning_candidates": 2, "conditioning_length": 44000, "tokenizer_vocab": null,
            "mode": "paired_voice_audio", "sample_rate": 22050, "load_conditioning": true,
            "use_bpe_tokenizer": true, "load_aligned_codes": false}},
        "steps": {"gpt_train": {
            "optimizer": "adamw", "clip_grad_eps": 4,
            "optimizer_params": {"lr": null, "weight_decay": 0.01, "beta1": 0.9, "beta2": 0.96},
            "injectors": {
                "paired_to_mel": {"mel_norm_file": null},
                "paired_cond_to_mel": {"mel_norm_file": null},
                "to_codes": {"dvae_config": {
                    "path": {"pretrain_model_dvae": null},
                    "networks": {"dvae": {"kwargs": {
                        "hidden_dim": 512, "num_layers": 2, "num_resnet_blocks": 3,
                        "codebook_dim": 512, "num_tokens": 8192, "kernel_size": 3,
                        "channels": 80, "positional_dims": 1, "use_transposed_convs": false}}}}}},
            "losses": {"text_ce": {"weight": 0.01}, "mel_ce": {"weight": 1}}}},
        "networks": {"gpt": {"kwargs": {
            "layers": 30, "model_dim": 1024, "heads": 16, "max_text_tokens": 402,
            "max_mel_tokens": 604, "max_conditioning_inputs": 2, "mel_length_compression": 1024,
            "number_text_tokens": 256, "start_text_token": 255, "stop_text_token": 0,
            "number_mel_codes": 8194, "start_mel_token": 8192, "stop_mel_token": 8193,
            "tortoise_compat": true, "average_conditioning_embeddings": false,
            "inference_skip": false, "use_mel_codes_as_input": true,
            "train_solo_embeddings": false, "freeze_everything_but_position_embeddings": false}},
            "clvp": {"kwargs":) TORTOISE_CLVP_DEFAULTS VF_JSON(},
            "diffusion": {"kwargs":) TORTOISE_DIFFUSION_DEFAULTS VF_JSON(},
            "vocoder": {"kwargs":) TORTOISE_VOCODER_DEFAULTS VF_JSON(}},
        "path": {"pretrain_model_gpt": null, "resume_state": null},
        "train": {
            "niter": 50000, "mega_batch_factor": 4, "manual_seed": 1234,
            "default_lr_scheme": "MultiStepLR", "gen_lr_steps": [500, 1000, 1400, 1800],
            "lr_gamma": 0.5, "warmup_iter": -1, "warmup_steps": 0,
            "ema_enabled": false, "ema_rate": 0.999,
            "restarts": null, "force_lr": null, "sort_key": null, "ema_on_cpu": false},
        "logger": {"save_checkpoint_freq": 500},

        "lora": {"rank": 0, "alpha": null},
        "preview": {"temperature": 0.8, "top_k": 50, "top_p": 0.8, "repetition_penalty": 2,
                    "max_codes": 500, "silence_code": 83},
        "synthesis": {"preset": "fast", "num_autoregressive_samples": null,
                      "diffusion_iterations": null, "cond_free": null, "cond_free_k": 2,
                      "diffusion_temperature": 1, "max_mel_tokens": 500, "temperature": 0.8,
                      "top_k": 50, "top_p": 0.8, "repetition_penalty": 2},
        "text": {"text_cleaners": ["english_cleaners"], "reading": null, "symbols": null,
                 "cmudict_path": null, "lexicon_path": null, "language": null, "speakers": []}
    })},
    {"tiny", VF_JSON({
        "datasets": {"train": {"batch_size": 8, "conditioning_length": 22000}},
        "steps": {"gpt_train": {"optimizer_params": {"lr": 2e-3}}},
        "networks": {"gpt": {"kwargs": {
            "layers": 2, "model_dim": 64, "heads": 2, "tortoise_compat": false,
            "average_conditioning_embeddings": true, "inference_skip": true}}},
        "train": {"niter": 2000, "mega_batch_factor": 8}
    })},
    {0},
};

static const char absent_values[] = VF_JSON({
    "start_step": -1,
    "datasets": {"train": {"num_conditioning_candidates": 1, "conditioning_length": 44100}},
    "steps": {"gpt_train": {"clip_grad_eps": 0,
                            "optimizer_params": {"weight_decay": 0, "beta2": 0.999}}},
    "networks": {"gpt": {"kwargs": {"layers": 8, "model_dim": 512, "heads": 8,
                                    "max_text_tokens": 120, "max_mel_tokens": 250,
                                    "max_conditioning_inputs": 1}}},
    "train": {"ema_enabled": true}
});

static const char original_values[] = VF_JSON({"steps.gpt_train.optimizer_params.lr": 1e-5});

static const char *const ignored_keys[] = {
    "name", "model", "scale", "gpu_ids", "gpus", "wandb", "use_tb_logger", "checkpointing_enabled",
    "upgrades", "eval", "logger.*", "datasets.train.fetcher_mode",
    "*.name", "*.n_workers", "*.phase", "*.loss_log_buffer", "*.triton", "*.strict_load",
    "*.checkpointing", "*.type", "*.subtype", "*.in", "*.out", "*.key", "*.training",
    "*.paired_fwd_text", NULL};

// clang-format on

static const vf_config_key keys[] = {
    {TORTOISE_DATA "batch_size", VF_KEY_BATCH_SIZE},
    {"train.manual_seed", VF_KEY_SEED},
    {"train.niter", VF_KEY_EPOCHS},
    {VF_LORA_RANK_KEY, VF_KEY_LORA_RANK},
    {"path.pretrain_model_gpt", VF_KEY_INIT | VF_KEY_CHANGEABLE},
    {"path.resume_state", VF_KEY_CONTINUE | VF_KEY_CHANGEABLE},
    {TORTOISE_DVAE_CONFIG, VF_KEY_INCLUDE},
    {"logger.", VF_KEY_CHANGEABLE},
    {"preview.", VF_KEY_CHANGEABLE},
    {TORTOISE_SYNTHESIS, VF_KEY_CHANGEABLE},
    {TORTOISE_CLVP, VF_KEY_CHANGEABLE},
    {TORTOISE_DIFFUSION, VF_KEY_CHANGEABLE},
    {TORTOISE_VOCODER, VF_KEY_CHANGEABLE},
    {TORTOISE_TOKENIZER_KEY, VF_KEY_CHANGEABLE},
    {TORTOISE_DVAE_KEY, VF_KEY_CHANGEABLE},
    {TORTOISE_NORMS_KEY, VF_KEY_CHANGEABLE},
    {TORTOISE_WINDOW_NORMS_KEY, VF_KEY_CHANGEABLE},
    {"bitsandbytes", VF_KEY_ALIAS, "use_8bit"},
    {"dvae", VF_KEY_ALIAS, TORTOISE_DVAE_KEY},
    {"dvae_config", VF_KEY_ALIAS, TORTOISE_DVAE_CONFIG},
    {"tokenizer", VF_KEY_ALIAS, TORTOISE_TOKENIZER_KEY},
    {"mel_norms", VF_KEY_ALIAS, TORTOISE_NORMS_KEY},
    {"mel_norms", VF_KEY_ALIAS, TORTOISE_WINDOW_NORMS_KEY},
    {TORTOISE_DATA "path", VF_KEY_REPLACED, VF_INSTEAD_OF_TRAINING_LIST},
    {"datasets.val", VF_KEY_REPLACED, VF_INSTEAD_OF_VALIDATION_LIST},
    {"train.val_freq", VF_KEY_REPLACED, VF_INSTEAD_OF_VALIDATION_INTERVAL},
    {"networks.gpt.which_model_G", VF_KEY_FIXED | VF_KEY_SIGNATURE, "unified_voice2"},
    {TORTOISE_DVAE_CONFIG ".networks.dvae.which_model_G", VF_KEY_FIXED, "lucidrains_dvae"},
    {TORTOISE_STEP "training", VF_KEY_FIXED, "gpt"},
    {TORTOISE_STEP "losses.text_ce.type", VF_KEY_FIXED, "direct"},
    {TORTOISE_STEP "losses.text_ce.key", VF_KEY_FIXED, "loss_text_ce"},
    {TORTOISE_STEP "losses.mel_ce.type", VF_KEY_FIXED, "direct"},
    {TORTOISE_STEP "losses.mel_ce.key", VF_KEY_FIXED, "loss_mel_ce"},
    {0}};

const vf_config_spec vf_tortoise_config = {
    presets, keys, VF_YAML, ignored_keys, absent_values, original_values, .text_section = "text."};

#define DVAE TORTOISE_DVAE_CONFIG ".networks.dvae.kwargs."
#define ADAM TORTOISE_STEP "optimizer_params."

enum { MAX_CHANNELS = 16384, MAX_IDS = 1 << 17, MAX_POSITIONS = 1 << 14, MAX_WINDOWS = 16 };
enum { PUBLISHED_WIDTH = 1024 };

// Lengths and indices travel as floats.
enum { MAX_EXACT = 1 << 24 };

static void refuse_other_recipes(vf_config *config) {
    static const struct {
        const char *key, *json;
    } fixed[] = {{TORTOISE_DATA "mode", "\"paired_voice_audio\""},
                 {TORTOISE_DATA "sample_rate", "22050"},
                 {TORTOISE_DATA "load_conditioning", "true"},
                 {TORTOISE_DATA "use_bpe_tokenizer", "true"},
                 {TORTOISE_DATA "load_aligned_codes", "false"},
                 {TORTOISE_STEP "optimizer", "\"adamw\""},
                 {TORTOISE_GPT "use_mel_codes_as_input", "true"},
                 {TORTOISE_GPT "train_solo_embeddings", "false"},
                 {TORTOISE_GPT "freeze_everything_but_position_embeddings", "false"},
                 {DVAE "channels", "80"},
                 {DVAE "positional_dims", "1"},
                 {DVAE "use_transposed_convs", "false"},
                 {"train.default_lr_scheme", "\"MultiStepLR\""},
                 {"train.restarts", "null"},
                 {"train.force_lr", "null"},
                 {"train.sort_key", "null"},
                 {"train.ema_on_cpu", "false"}};
    vf_config_require(config, "fp16", !vf_config_flag(config, "fp16"),
                      "be false; --precision bf16 takes its place, with no loss scale to collapse");
    for (int i = 0; i < VF_COUNT(fixed); i++)
        vf_config_require_value(config, fixed[i].key, fixed[i].json);
}

static void read_text(vf_config *config) {
    static const vf_text_key unused[] = {VF_CMUDICT_KEY, VF_LEXICON_KEY, VF_LANGUAGE_KEY};
    for (int i = 0; i < VF_COUNT(unused); i++)
        vf_config_require(config, vf_text_key_name(config, unused[i]).text,
                          json_is_null(vf_text_value(config, unused[i])),
                          "be null, since Tortoise reads letters through its tokenizer");
    vf_text_config_read(config);
}

static void read_gpt(vf_config *config, tortoise_config *c) {
    c->layers = vf_config_int(config, TORTOISE_GPT "layers", 1, VF_GPT2_MAX_LAYERS);
    c->width = vf_config_int(config, TORTOISE_GPT "model_dim", 4, MAX_CHANNELS);
    c->heads = vf_config_int(config, TORTOISE_GPT "heads", 1, c->width);
    vf_config_require(config, TORTOISE_GPT "model_dim",
                      c->width % 4 == 0 && c->width % c->heads == 0,
                      "be a multiple of 4 and of the %d heads", c->heads);
    c->text.size = vf_config_int(config, TORTOISE_GPT "number_text_tokens", 2, MAX_IDS);
    c->text.start = vf_config_int(config, TORTOISE_GPT "start_text_token", 0, c->text.size - 1);
    c->text.stop = vf_config_int(config, TORTOISE_GPT "stop_text_token", 0, c->text.size - 1);
    c->text.positions = vf_config_int(config, TORTOISE_GPT "max_text_tokens", 2, MAX_POSITIONS) + 2;
    c->audio.size = vf_config_int(config, TORTOISE_GPT "number_mel_codes", 3, MAX_IDS);
    c->audio.start = vf_config_int(config, TORTOISE_GPT "start_mel_token", 0, c->audio.size - 1);
    c->audio.stop = vf_config_int(config, TORTOISE_GPT "stop_mel_token", 0, c->audio.size - 1);
    c->audio.positions = vf_config_int(config, TORTOISE_GPT "max_mel_tokens", 1, MAX_POSITIONS) + 2;
    c->audio.positions +=
        vf_config_int(config, TORTOISE_GPT "max_conditioning_inputs", 0, MAX_POSITIONS);
    c->samples_a_code = vf_config_int(config, TORTOISE_GPT "mel_length_compression", 1, MAX_EXACT);
    vf_config_require(config, TORTOISE_GPT "mel_length_compression",
                      c->samples_a_code % VF_DVAE_HOP == 0, "be a multiple of the mel's hop, %d",
                      VF_DVAE_HOP);
    c->trains_on_silence = vf_config_flag(config, TORTOISE_GPT "tortoise_compat");
    c->averages_windows = vf_config_flag(config, TORTOISE_GPT "average_conditioning_embeddings");
    c->has_inference_skip = vf_config_flag(config, TORTOISE_GPT "inference_skip");
    c->lora = vf_read_lora(config, c->width);
}

static void read_data(vf_config *config, tortoise_config *c, vf_model *model) {
    enum { MIN_SAMPLES = 4 * VF_DVAE_HOP };
    static const char *const files[] = {(TORTOISE_TOKENIZER_KEY), (TORTOISE_DVAE_KEY),
                                        (TORTOISE_NORMS_KEY), (TORTOISE_WINDOW_NORMS_KEY)};
    for (int i = 0; i < VF_COUNT(files); i++)
        vf_config_path(config, files[i]);
    model->batch_size = vf_config_int(config, TORTOISE_DATA "batch_size", 1, 4096);
    c->max_samples =
        vf_config_int(config, TORTOISE_DATA "max_wav_length", MIN_SAMPLES, MAX_EXACT - 1);
    vf_config_require(config, TORTOISE_DATA "max_wav_length",
                      vf_tortoise_codes(c) > 1 && vf_tortoise_codes(c) + 2 <= c->audio.positions,
                      "make from 2 codes to the %d that max_mel_tokens has positions for",
                      c->audio.positions - 2);
    c->max_tokens =
        (int)vf_min(vf_config_int(config, TORTOISE_DATA "max_text_length", 1, INT32_MAX),
                    c->text.positions - 2);
    c->windows = vf_config_int(config, TORTOISE_DATA "num_conditioning_candidates", 1, MAX_WINDOWS);
    c->window_samples =
        vf_config_int(config, TORTOISE_DATA "conditioning_length", MIN_SAMPLES, MAX_EXACT);
}

static void read_schedule(vf_config *config, tortoise_config *c, vf_model *model) {
    tortoise_schedule *s = &c->schedule;
    s->rate = vf_read_gpt_rate(config, ADAM "lr", c->lora, 1e-5);
    model->is_for_fine_tuning =
        vf_config_is_null(config, ADAM "lr") || (c->width >= PUBLISHED_WIDTH && s->rate <= 1e-4);
    s->gamma = vf_config_number(config, "train.lr_gamma", 0, 1e6);
    s->start_step = vf_config_int(config, "start_step", -1, INT32_MAX);
    s->warmup_iter = vf_config_int(config, "train.warmup_iter", -1, INT32_MAX);
    s->warmup_steps = vf_config_int(config, "train.warmup_steps", -1, INT32_MAX);
    const json_t *milestones = vf_config_value(config, "train.gen_lr_steps");
    if (!json_is_array(milestones) || json_array_size(milestones))
        s->milestone_count = vf_config_integers(config, "train.gen_lr_steps", -1, INT32_MAX,
                                                s->milestones, TORTOISE_MAX_MILESTONES);
}

static void read_training(vf_config *config, tortoise_config *c, vf_model *model) {
    model->steps = vf_config_int(config, "train.niter", 1, INT32_MAX);
    c->chunks = vf_config_int(config, "train.mega_batch_factor", 1, INT32_MAX);
    model->checkpoint_steps = vf_config_int(config, "logger.save_checkpoint_freq", 1, INT32_MAX);
    if (!vf_config_is_null(config, "train.manual_seed"))
        model->seed = (uint64_t)vf_config_integer(config, "train.manual_seed", 0, INT64_MAX);
    c->text.loss_weight =
        (float)vf_config_number(config, TORTOISE_STEP "losses.text_ce.weight", 0, 1e6);
    c->audio.loss_weight =
        (float)vf_config_number(config, TORTOISE_STEP "losses.mel_ce.weight", 0, 1e6);
    c->adam = (vf_adam_settings){vf_config_number(config, ADAM "beta1", 0, 0.999999)};
    c->adam.beta2 = vf_config_number(config, ADAM "beta2", 0, 0.999999);
    c->adam.epsilon = 1e-8;
    if (!vf_config_is_null(config, TORTOISE_STEP "clip_grad_eps"))
        c->adam.max_norm = (float)vf_config_number(config, TORTOISE_STEP "clip_grad_eps", 0, 1e30);
    c->weight_decay = vf_config_number(config, ADAM "weight_decay", 0, 1e6);
    model->has_ema = vf_config_flag(config, "train.ema_enabled");
    c->ema_decay = vf_config_number(config, "train.ema_rate", 0, 1);
    vf_config_require_effect(config, "train.ema_rate", model->has_ema, "train.ema_enabled=true");
    vf_config_path(config, "path.pretrain_model_gpt");
    vf_config_path(config, "path.resume_state");
}

static void read_preview(vf_config *config, tortoise_config *c) {
    tortoise_sampling *s = &c->sampling;
    s->draw = vf_read_sampling(config, "preview.");
    s->candidates = 1;
    s->drawn_codes = c->dvae.codes;
    s->max_codes = (int)vf_min(vf_config_int(config, "preview.max_codes", 1, MAX_POSITIONS),
                               c->audio.positions - 1);
    s->silence_code = vf_config_is_null(config, "preview.silence_code")
                          ? -1
                          : vf_config_int(config, "preview.silence_code", 0, MAX_IDS);
}

// The wish moves to the key that every model has, so that a run's config says it only once.
static void read_8bit(vf_config *config, vf_model *model) {
    if (!vf_config_flag(config, "use_8bit") || !(model->phases & VF_TRAIN))
        return;
    bool is_overruled = vf_config_is_from_flag(config, VF_OPTIMIZER_BITS_KEY);
    if (!is_overruled && vf_config_rewrite(config, VF_OPTIMIZER_BITS_KEY, json_integer(8))) {
        model->numerics.quantized_moments = true;
        vf_logf(config->log,
                "keeping Adam's moments in 8 bits, since use_8bit is true in %s. --optimizer-bits "
                "32 keeps them exact.",
                vf_config_origin(config, "use_8bit"));
    }
    vf_config_rewrite(config, "use_8bit", json_false());
}

bool vf_tortoise_read_config(vf_config *config, tortoise_config *c, vf_model *model) {
    refuse_other_recipes(config);
    read_text(config);
    read_gpt(config, c);
    c->dvae = vf_read_dvae_spec(config, DVAE, vf_config_int(config, DVAE "num_tokens", 1, MAX_IDS));
    read_data(config, c, model);
    read_schedule(config, c, model);
    read_training(config, c, model);
    read_preview(config, c);
    read_8bit(config, model);
    return vf_config_is_sound(config);
}
