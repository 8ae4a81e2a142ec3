// XTTS's settings: the keys of Coqui's config.json, and the refusal of what lies outside its
// recipe.
#include "config/text_keys.h"
#include "models/xtts/xtts.h"

// clang-format off
static const vf_preset presets[] = {
    {"default", VF_JSON({
        "batch_size": 3, "grad_accum_steps": 84, "epochs": 1000, "training_seed": 1,
        "save_step": 10000, "mixed_precision": false, "grad_clip": 0,
        "lr": null, "optimizer": "AdamW", "optimizer_wd_only_on_weights": true,
        "optimizer_params": {"betas": [0.9, 0.96], "eps": 1e-8, "weight_decay": 0.01},
        "lr_scheduler": "MultiStepLR", "scheduler_after_epoch": true,
        "lr_scheduler_params": {"milestones": [900000, 2700000, 5400000], "gamma": 0.5},
        "audio": {"sample_rate": 22050, "dvae_sample_rate": 22050, "output_sample_rate": 24000},
        "model_args": {
            "gpt_layers": 30, "gpt_n_model_channels": 1024, "gpt_n_heads": 16,
            "gpt_max_text_tokens": 402, "gpt_number_text_tokens": 6681,
            "gpt_start_text_token": 261, "gpt_stop_text_token": 0,
            "gpt_max_audio_tokens": 605, "gpt_num_audio_tokens": 1026,
            "gpt_start_audio_token": 1024, "gpt_stop_audio_token": 1025,
            "gpt_code_stride_len": 1024, "gpt_use_perceiver_resampler": true,
            "gpt_use_masking_gt_prompt_approach": true,
            "max_wav_length": 255995, "max_text_length": 200,
            "min_conditioning_length": 66150, "max_conditioning_length": 132300,
            "gpt_loss_text_ce_weight": 0.01, "gpt_loss_mel_ce_weight": 1,
            "xtts_checkpoint": null, "dvae_checkpoint": null, "mel_norm_file": null,
            "tokenizer_file": null,
            "input_sample_rate": 22050, "output_sample_rate": 24000, "output_hop_length": 256,
            "decoder_input_dim": 1024, "d_vector_dim": 512,
            "cond_d_vector_in_each_upsampling_layer": true},
        "temperature": 0.75, "repetition_penalty": 5, "top_k": 50, "top_p": 0.85, "speed": 1,
        "max_new_tokens": null,
        "gpt_cond_len": 30, "gpt_cond_chunk_len": 4, "max_ref_len": 30, "sound_norm_refs": false,

        "dvae_config": {"hidden_dim": 512, "num_layers": 2, "num_resnet_blocks": 3,
                        "codebook_dim": 512, "kernel_size": 3},
        "speaker_encoder": {"layers": [3, 4, 6, 3], "num_filters": [32, 64, 128, 256],
                            "proj_dim": 512},
        "hifigan_decoder": {
            "upsample_initial_channel_decoder": 512, "upsample_rates_decoder": [8, 8, 2, 2],
            "upsample_kernel_sizes_decoder": [16, 16, 4, 4],
            "resblock_kernel_sizes_decoder": [3, 7, 11],
            "resblock_dilation_sizes_decoder": [[1, 3, 5], [1, 3, 5], [1, 3, 5]]},
        "lora": {"rank": 0, "alpha": null},
        "text": {"text_cleaners": [], "reading": null, "symbols": null,
                 "cmudict_path": null, "lexicon_path": null, "language": null, "speakers": []}
    })},
    {"tiny", VF_JSON({
        "batch_size": 8, "grad_accum_steps": 1, "lr": 2e-3, "save_step": 1000,
        "model_args": {
            "gpt_layers": 2, "gpt_n_model_channels": 64, "gpt_n_heads": 2,
            "min_conditioning_length": 11025, "max_conditioning_length": 22050,
            "decoder_input_dim": 64, "d_vector_dim": 32},
        "speaker_encoder": {"layers": [1, 1, 1, 1], "num_filters": [8, 8, 16, 16], "proj_dim": 32},
        "hifigan_decoder": {"upsample_initial_channel_decoder": 32}
    })},
    {0},
};
// clang-format on

static const vf_config_key keys[] = {{"batch_size", VF_KEY_BATCH_SIZE},
                                     {XTTS_ACCUMULATION_KEY, VF_KEY_GRAD_ACCUM_STEPS},
                                     {"training_seed", VF_KEY_SEED},
                                     {"epochs", VF_KEY_EPOCHS},
                                     {VF_LORA_RANK_KEY, VF_KEY_LORA_RANK},
                                     {XTTS_ARGS "xtts_checkpoint", VF_KEY_INIT | VF_KEY_CHANGEABLE},
                                     {XTTS_TOKENIZER_KEY, VF_KEY_CHANGEABLE},
                                     {XTTS_DVAE_KEY, VF_KEY_CHANGEABLE},
                                     {XTTS_NORMS_KEY, VF_KEY_CHANGEABLE},
                                     {"save_step", VF_KEY_CHANGEABLE},
                                     {"temperature", VF_KEY_CHANGEABLE},
                                     {"repetition_penalty", VF_KEY_CHANGEABLE},
                                     {"top_", VF_KEY_CHANGEABLE},
                                     {"speed", VF_KEY_CHANGEABLE},
                                     {"max_new_tokens", VF_KEY_CHANGEABLE},
                                     {"gpt_cond_", VF_KEY_CHANGEABLE},
                                     {"max_ref_len", VF_KEY_CHANGEABLE},
                                     {"sound_norm_refs", VF_KEY_CHANGEABLE},
                                     {"dvae", VF_KEY_ALIAS, XTTS_DVAE_KEY},
                                     {"tokenizer", VF_KEY_ALIAS, XTTS_TOKENIZER_KEY},
                                     {"mel_norms", VF_KEY_ALIAS, XTTS_NORMS_KEY},
                                     {"datasets", VF_KEY_REPLACED, VF_INSTEAD_OF_TRAINING_LIST},
                                     {0}};

const vf_config_spec vf_xtts_config = {presets,
                                       keys,
                                       .original_values = VF_JSON({"lr" : 5e-6}),
                                       .text_section = "text.",
                                       .text_defaults = {.tagged_language = "en"},
                                       .overlay_upstream = vf_xtts_overlay_coqui,
                                       .coqui_model = "xtts"};

enum { MAX_CHANNELS = 16384, MAX_IDS = 1 << 17, MAX_POSITIONS = 1 << 14, MAX_CLIPS = 4096 };
enum { PUBLISHED_WIDTH = 1024 };

// Lengths and indices travel as floats.
enum { MAX_EXACT = 1 << 24 };

// What only concerns training is no reason to refuse a voice that has been trained.
static void refuse_other_recipes(vf_config *config) {
    vf_config_require(config, XTTS_ARGS "gpt_use_perceiver_resampler",
                      vf_config_flag(config, XTTS_ARGS "gpt_use_perceiver_resampler"),
                      "be true, as in XTTS v2; voicefit does not have version 1");
    if (config->is_settled)
        return;
    vf_config_require(config, "mixed_precision", !vf_config_flag(config, "mixed_precision"),
                      "be false; " VF_INSTEAD_OF_FP16);
    vf_config_require_value(config, XTTS_ARGS "gpt_use_masking_gt_prompt_approach", "true");
    vf_config_require_value(config, "audio.sample_rate", "22050");
    vf_config_require_value(config, "audio.dvae_sample_rate", "22050");
    vf_config_require_value(config, "optimizer", "\"AdamW\"");
    if (!vf_config_is_null(config, "lr_scheduler"))
        vf_config_require_value(config, "lr_scheduler", "\"MultiStepLR\"");
}

static void read_gpt(vf_config *config, vf_speech_gpt_spec *g) {
    g->layers = vf_config_int(config, XTTS_ARGS "gpt_layers", 1, VF_GPT2_MAX_LAYERS);
    g->width = vf_config_int(config, XTTS_ARGS "gpt_n_model_channels", 4, MAX_CHANNELS);
    g->heads = vf_config_int(config, XTTS_ARGS "gpt_n_heads", 1, g->width);
    vf_config_require(config, XTTS_ARGS "gpt_n_model_channels",
                      g->width % 4 == 0 && g->width % g->heads == 0,
                      "be a multiple of 4 and of the %d heads", g->heads);
    vf_token_spec *text = &g->text, *audio = &g->audio;
    text->size = vf_config_int(config, XTTS_ARGS "gpt_number_text_tokens", 2, MAX_IDS);
    text->start = vf_config_int(config, XTTS_ARGS "gpt_start_text_token", 0, text->size - 1);
    text->stop = vf_config_int(config, XTTS_ARGS "gpt_stop_text_token", 0, text->size - 1);
    text->positions = vf_config_int(config, XTTS_ARGS "gpt_max_text_tokens", 2, MAX_POSITIONS) + 2;
    text->loss_weight =
        (float)vf_config_number(config, XTTS_ARGS "gpt_loss_text_ce_weight", 0, 1e6);
    // The last two are the start and the stop, and the others the DVAE's.
    audio->size = vf_config_int(config, XTTS_ARGS "gpt_num_audio_tokens", 3, MAX_IDS);
    audio->start =
        vf_config_int(config, XTTS_ARGS "gpt_start_audio_token", audio->size - 2, audio->size - 1);
    audio->stop =
        vf_config_int(config, XTTS_ARGS "gpt_stop_audio_token", audio->size - 2, audio->size - 1);
    audio->positions =
        vf_config_int(config, XTTS_ARGS "gpt_max_audio_tokens", 4, MAX_POSITIONS) + 3;
    audio->loss_weight =
        (float)vf_config_number(config, XTTS_ARGS "gpt_loss_mel_ce_weight", 0, 1e6);
    g->lora = vf_read_lora(config, g->width);
}

static void read_data(vf_config *config, xtts_config *c) {
    enum { MIN_SAMPLES = 4 * VF_DVAE_HOP + 1 }; // more than a window's mel reflects
    static const char *const files[] = {(XTTS_TOKENIZER_KEY), (XTTS_DVAE_KEY), (XTTS_NORMS_KEY),
                                        (XTTS_ARGS "xtts_checkpoint")};
    for (int i = 0; i < VF_COUNT(files); i++)
        vf_config_path(config, files[i]);
    c->dvae = vf_read_dvae_spec(config, "dvae_config.", c->gpt.audio.size - 2);
    c->samples_a_code = vf_config_int(config, XTTS_ARGS "gpt_code_stride_len", 1, MAX_EXACT);
    vf_config_require(config, XTTS_ARGS "gpt_code_stride_len",
                      c->samples_a_code == VF_DVAE_HOP * vf_dvae_frames_a_code(&c->dvae),
                      "be the %d samples of one of the DVAE's codes",
                      VF_DVAE_HOP * vf_dvae_frames_a_code(&c->dvae));
    // The tables of positions are limits too. They have rows for the start and the stops.
    c->max_samples =
        (int)vf_min(vf_config_int(config, XTTS_ARGS "max_wav_length", MIN_SAMPLES, MAX_EXACT - 1),
                    (int64_t)(c->gpt.audio.positions - 4) * c->samples_a_code);
    c->max_tokens = (int)vf_min(vf_config_int(config, XTTS_ARGS "max_text_length", 1, INT32_MAX),
                                c->gpt.text.positions - 2);
    c->max_window_samples =
        vf_config_int(config, XTTS_ARGS "max_conditioning_length", MIN_SAMPLES, MAX_EXACT - 1);
    c->min_window_samples =
        vf_config_int(config, XTTS_ARGS "min_conditioning_length", 1, c->max_window_samples);
}

static void read_schedule(vf_config *config, xtts_config *c, vf_model *model) {
    xtts_schedule *s = &c->schedule;
    s->rate = vf_read_gpt_rate(config, "lr", c->gpt.lora, 5e-6);
    model->is_for_fine_tuning =
        vf_config_is_null(config, "lr") || (c->gpt.width >= PUBLISHED_WIDTH && s->rate <= 1e-4);
    s->gamma = vf_config_number(config, "lr_scheduler_params.gamma", 0, 1e6);
    s->counts_epochs = vf_config_flag(config, "scheduler_after_epoch");
    const json_t *milestones = vf_config_value(config, "lr_scheduler_params.milestones");
    if (vf_config_text(config, "lr_scheduler") &&
        (!json_is_array(milestones) || json_array_size(milestones)))
        s->milestone_count = vf_config_integers(config, "lr_scheduler_params.milestones", -1,
                                                INT32_MAX, s->milestones, XTTS_MAX_MILESTONES);
}

static void read_training(vf_config *config, xtts_config *c, vf_model *model) {
    c->batch_clips = vf_config_int(config, "batch_size", 1, MAX_CLIPS);
    model->grad_accum_steps =
        vf_config_int(config, XTTS_ACCUMULATION_KEY, 1, MAX_CLIPS / c->batch_clips);
    bool is_left_open =
        model->grad_accum_steps == 1 && !json_object_get(config->origins, XTTS_ACCUMULATION_KEY);
    if (is_left_open && model->phases & VF_TRAIN && !config->is_settled)
        vf_logf(config->log,
                "Coqui's config does not say how many batches make an update, so each batch is "
                "one. --set " XTTS_ACCUMULATION_KEY "=84 is the recipe's number.");
    model->batch_size = c->batch_clips * model->grad_accum_steps;
    model->epochs = vf_config_int(config, "epochs", 1, INT32_MAX);
    model->checkpoint_steps = (int)vf_ceil_div(vf_config_int(config, "save_step", 1, INT32_MAX),
                                               model->grad_accum_steps); // it counts batches
    model->seed = (uint64_t)vf_config_integer(config, "training_seed", 0, INT64_MAX);
    vf_config_betas(config, "optimizer_params.betas", &c->adam.beta1, &c->adam.beta2);
    c->adam.epsilon = vf_config_number(config, "optimizer_params.eps", 1e-30, 1);
    c->adam.max_norm = (float)vf_config_number(config, "grad_clip", 0, 1e30);
    c->weight_decay = vf_config_number(config, "optimizer_params.weight_decay", 0, 1e6);
    c->decays_only_weights = vf_config_flag(config, "optimizer_wd_only_on_weights");
}

bool vf_xtts_read_config(vf_config *config, xtts_config *c, vf_model *model) {
    refuse_other_recipes(config);
    vf_text_config_read(config);
    vf_xtts_size_by_vocabulary(config);
    read_gpt(config, &c->gpt);
    read_data(config, c);
    read_schedule(config, c, model);
    read_training(config, c, model);
    return vf_config_is_sound(config);
}
