// The whole synthesis as `speak --models` sees it: its files, its networks and their graphs.
#include "models/tortoise/synthesis.h"

// The most that the original lets one pass read.
enum { MAX_TOKENS = 398 };

static void init(vf_model *model, vf_config *config) {
    tortoise_synthesis *x = (tortoise_synthesis *)model;
    tortoise *t = &x->tortoise;
    if (!vf_tortoise_read_config(config, &t->config, model))
        return;
    vf_tortoise_read_synthesis_config(config, t);
    t->voice_frames = vf_dvae_frames_of(TORTOISE_VOICE_SAMPLES);
    model->speaker_floats[0] = t->config.width;
    model->speaker_floats[1] = 2 * t->diffusion.config.channels;
    if (vf_config_is_sound(config) && config->batch)
        vf_tortoise_adopt_batch(x, config);
    else if (vf_config_is_sound(config))
        vf_tortoise_read_norms(t, config, config->error);
    if (!vf_config_is_sound(config))
        return;

    model->speech_rate = DIFFUSION_RATE;
    model->speech_hop = t->vocoder.config.hop;
    model->makes_waveform = model->streams = true;
    model->split_text = vf_tortoise_split_text;
    vf_tortoise_prepare_to_speak(t, MAX_TOKENS, config->error);
    x->scores = vf_alloc(t->config.sampling.candidates, sizeof *x->scores, config->error);
    vf_diffusion_mel_open(&x->mel_reader, config->error);
}

static void close_model(vf_model *model) {
    tortoise_synthesis *x = (tortoise_synthesis *)model;
    vf_candidates_close(&x->tortoise.candidates);
    vf_diffusion_mel_close(&x->mel_reader);
    VF_FREE_ALL(x->scores, x->stored.noise, x->stored.first_output);
}

static bool ranks(const vf_model *model) {
    const tortoise_synthesis *x = (const tortoise_synthesis *)model;
    return x->tortoise.config.sampling.candidates > 1 || x->stored.candidates;
}

static bool draws_voice(const vf_model *model) {
    return model->lacks_recordings;
}

#define REMEDY(section) "Give the published file, or its sizes in networks." section ".kwargs."
#define RANDOM_REMEDY "Give the published file, or recordings with --speaker."

static const vf_weights_file clvp = {"CLVP", TORTOISE_CLVP_PREFIX, REMEDY("clvp"),
                                     .name = "clvp2.pth", .is_needed = ranks},
                             diffusion = {"diffusion decoder", TORTOISE_DIFFUSION_PREFIX,
                                          REMEDY("diffusion"), .name = "diffusion_decoder.pth"},
                             vocoder = {"vocoder", TORTOISE_VOCODER_PREFIX, REMEDY("vocoder"),
                                        .name = "vocoder.pth", .entry = "model_g"},
                             random_gpt_voice = {"random voice for the GPT",
                                                 TORTOISE_RANDOM_GPT_PREFIX, RANDOM_REMEDY,
                                                 .name = "rlg_auto.pth", .is_needed = draws_voice},
                             random_diffusion_voice = {"random voice for diffusion",
                                                       TORTOISE_RANDOM_DIFFUSION_PREFIX,
                                                       RANDOM_REMEDY, .name = "rlg_diffuser.pth",
                                                       .is_needed = draws_voice};

static void declare_conditioning(vf_model *model, vf_params *params) {
    tortoise *t = (tortoise *)model;
    vf_conditioning_declare(&t->gpt.conditioning, VF_DVAE_BANDS, t->config.width, t->config.heads,
                            &(vf_scope){params, .is_frozen = true});
}

static void declare_gpt(vf_model *model, vf_params *params) {
    tortoise *t = (tortoise *)model;
    vf_speech_gpt_declare_decoder(&t->gpt, vf_tortoise_gpt_spec(&t->config),
                                  &(vf_scope){params, .is_frozen = true});
}

enum {
    CONDITIONING,
    GPT,
    KV_CACHE,
    RANDOM_GPT_VOICE,
    RANDOM_DIFFUSION_VOICE,
    CLVP_TEXT,
    CLVP_SPEECH,
    DIFFUSION_VOICE,
    DIFFUSION_CONDITIONING,
    DIFFUSION_TIME,
    DIFFUSION_STEP,
    DIFFUSION_UNUSED,
    VOCODER
};

static const vf_component components[] = {
    [CONDITIONING] = {"conditioning encoder", 0, declare_conditioning, .is_reloaded = true},
    [GPT] = {"gpt", 0, declare_gpt, .is_reloaded = true},
    [KV_CACHE] = {"KV cache", 0, vf_candidates_declare_kv_cache},
    [RANDOM_GPT_VOICE] = {"random voice for the GPT", 0, vf_tortoise_declare_random_gpt_voice,
                          &random_gpt_voice},
    [RANDOM_DIFFUSION_VOICE] = {"random voice for diffusion", 0,
                                vf_tortoise_declare_random_diffusion_voice,
                                &random_diffusion_voice},
    [CLVP_TEXT] = {"CLVP's text encoder", 0, vf_clvp_declare_text, &clvp},
    [CLVP_SPEECH] = {"CLVP's speech encoder", 0, vf_clvp_declare_speech, &clvp},
    [DIFFUSION_VOICE] = {"diffusion's voice", 0, vf_diffusion_declare_voice, &diffusion},
    [DIFFUSION_CONDITIONING] = {"diffusion's conditioning", 0, vf_diffusion_declare_conditioning,
                                &diffusion},
    [DIFFUSION_TIME] = {"diffusion's timesteps", 0, vf_diffusion_declare_timesteps, &diffusion},
    [DIFFUSION_STEP] = {"diffusion's step", 0, vf_diffusion_declare_step, &diffusion},
    [DIFFUSION_UNUSED] = {"diffusion's rest", 0, vf_diffusion_declare_unused, &diffusion},
    [VOCODER] = {"vocoder", 0, vf_univnet_declare, &vocoder},
    {0}};

static const vf_graph_def graphs[] = {
    {"encode_speaker", vf_tortoise_build_speaker_encoder, VF_GENERATE, 1 << CONDITIONING},
    {"diffusion_voice", vf_diffusion_build_voice, VF_GENERATE, 1 << DIFFUSION_VOICE},
    {"random_voice", vf_tortoise_build_random_voice, VF_GENERATE,
     1 << RANDOM_GPT_VOICE | 1 << RANDOM_DIFFUSION_VOICE},
    {"prefill", vf_candidates_build_prefill, VF_GENERATE, 1 << GPT | 1 << KV_CACHE},
    {"decode_step", vf_candidates_build_decode_step, VF_GENERATE, 1 << GPT | 1 << KV_CACHE},
    {"clvp_text", vf_clvp_build_text, VF_GENERATE, 1 << CLVP_TEXT},
    {"clvp_speech", vf_clvp_build_speech, VF_GENERATE, 1 << CLVP_SPEECH},
    {"latents", vf_tortoise_build_latents, VF_GENERATE, 1 << GPT},
    {"diffusion_conditioning", vf_diffusion_build_conditioning, VF_GENERATE,
     1 << DIFFUSION_CONDITIONING},
    {"diffusion_timesteps", vf_diffusion_build_timesteps, VF_GENERATE, 1 << DIFFUSION_TIME},
    {"diffusion_step", vf_diffusion_build_step, VF_GENERATE, 1 << DIFFUSION_STEP},
    {"univnet", vf_univnet_build, VF_GENERATE, 1 << VOCODER},
    {0}};

static const vf_text_model text = {
    .embedding = "text_embedding.weight",
    .open_tokenizer = vf_tortoise_open_tokenizer,
    .ignores_speed = true,
    .takes_no_vocoder = "--models has its own",
};

static const vf_model_class synthesis = {
    .name = "tortoise",
    .size = sizeof(tortoise_synthesis),
    .config = &vf_tortoise_config,
    .components = components,
    .graphs = graphs,
    .text = &text,
    .init = init,
    .generate = vf_tortoise_synthesise,
    .is_autoregressive = true,
    .close = close_model,
    .embed_speaker = vf_tortoise_embed_voice,
    .replay_speaker = vf_tortoise_replay_voice,
    .has_random_speakers = true,
    .pipeline = &vf_tortoise_pipeline,
    .upstream = &vf_tortoise_upstream,
};

// The second is that of the published repository, and the last two those of Tortoise's source.
static const char *const folders[] = {"", ".models", "data", "tortoise/data", NULL};

const vf_pipeline vf_tortoise_pipeline = {
    &synthesis,
    TORTOISE_PRESET_KEY,
    folders,
    {{TORTOISE_TOKENIZER_KEY, "tokenizer.json"}, {TORTOISE_NORMS_KEY, "mel_norms.pth"}}};
