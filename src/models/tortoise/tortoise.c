// Tortoise as a run sees it: its examples, its rate of learning and its graphs.
#include "models/tortoise/tortoise.h"

static bool check_clip(const vf_model *model, vf_clip_facts *clip, vf_error *fault) {
    const tortoise_config *c = &((const tortoise *)model)->config;
    if (!vf_check_clip_limits(clip, c->max_samples, c->max_tokens, fault))
        return false;
    return (clip->lengths.frames - 1) * VF_DVAE_HOP >= c->samples_a_code ||
           VF_FAIL(fault, VF_BAD_INPUT,
                   "%s is shorter than one code, which is %d samples. Remove it, or restore the "
                   "whole recording.",
                   clip->name, c->samples_a_code);
}

// The original would take a clip's windows from the clips that this file pairs it with.
static void mention_similarities(const vf_model *model, vf_dataset *d, const vf_log *log) {
    (void)model;
    vf_error ignored = {0};
    vf_buffer room = {0};
    vf_row row;
    bool has_row = d->clips.count && vf_dataset_row(d, 0, &row, &room, &ignored);
    char *folder = has_row ? vf_path_parent(row.path, &ignored) : NULL;
    if (folder && vf_has_entry(folder, "similarities.pth", VF_PATH_FILE))
        vf_logf(log,
                "not using %s/similarities.pth; each clip is conditioned on windows of itself.",
                folder);
    vf_free(folder);
    vf_free(room.items);
}

static int64_t window_bytes(const tortoise_config *c) {
    return vf_dvae_frames_of(c->window_samples) * (int64_t)sizeof(float[VF_DVAE_BANDS]);
}

static bool cut_windows(const tortoise *t, const vf_source *source, float *mels, vf_error *error) {
    const tortoise_config *c = &t->config;
    int64_t slack = vf_max(vf_recording_length(source->recording) - c->window_samples, 0);
    float *window = vf_alloc(window_bytes(c), 1, error);
    bool ok = window != NULL;
    for (int64_t i = 0; ok && i < c->windows; i++) {
        int64_t first = vf_random_below(vf_random_key(source->key, "window"), i, slack + 1);
        if (slack || !i)
            ok = vf_extract_segment_mels(&t->model.mel_extractor, source->recording, first,
                                         c->window_samples, window, error);
        vf_divide_by_norms(mels + i * VF_DVAE_BANDS, (int64_t)c->windows * VF_DVAE_BANDS, window,
                           vf_dvae_frames_of(c->window_samples), t->window_norms);
    }
    vf_free(window);
    return ok;
}

static bool make_example(const vf_model *model, const vf_source *source, float *const *fields,
                         vf_error *error) {
    const tortoise *t = (const tortoise *)model;
    const vf_sample_info *info = &source->info;
    if (!source->features)
        return VF_FAIL(error, VF_FAILED, "%s has not been encoded", source->path);
    vf_symbols_for(model, source->ids, info->id_count, fields[TORTOISE_TOKENS]);
    // The indexed frames are what the step goes by, so a saved batch must give the same.
    int64_t fewest = (info->lengths.frames - 1) * VF_DVAE_HOP;
    *fields[TORTOISE_SAMPLES] =
        (float)vf_clamp(vf_recording_length(source->recording), fewest,
                        vf_min(fewest + VF_DVAE_HOP - 1, t->config.max_samples));
    memcpy(fields[TORTOISE_CODES], source->features, (size_t)info->feature_count * sizeof(float));
    return cut_windows(t, source, fields[TORTOISE_WINDOWS], error);
}

static vf_fields fields_of(const tortoise *t) {
    const tortoise_config *c = &t->config;
    vf_fields fields = {
        4,
        {[TORTOISE_TOKENS] = {"padded_text", VF_PER_SYMBOL, 1, 1, c->text.size, "text_lengths"},
         [TORTOISE_SAMPLES] = {"wav_lengths", VF_PER_CLIP, 1, 1, c->max_samples + 1,
                               .counts_samples = true},
         [TORTOISE_WINDOWS] = {"paired_conditioning_mel", VF_PER_CLIP,
                               vf_dvae_frames_of(c->window_samples), c->windows * VF_DVAE_BANDS,
                               .planes = c->windows},
         [TORTOISE_CODES] = {"paired_mel_codes", VF_PER_CLIP, vf_tortoise_codes(c), 1,
                             c->audio.size}}};
    if (t->encodes_in_step)
        fields.items[TORTOISE_CODES] =
            (vf_field){"paired_mel", VF_PER_CLIP, vf_dvae_frames_of(c->max_samples), VF_DVAE_BANDS};
    return fields;
}

void vf_tortoise_prepare_to_speak(tortoise *t, int max_tokens, vf_error *error) {
    vf_model *model = &t->model;
    model->features = vf_dvae_mel;
    model->max_speech = vf_tortoise_lengths_of(model, t->config.sampling.max_codes);
    model->max_speech.symbols = vf_min(max_tokens, t->config.text.positions - 3);
    vf_candidates_open(model, error);
    vf_mel_extractor_open(&model->mel_extractor, vf_dvae_mel, error);
    model->mel_extractor.clamps = true;
}

static void init(vf_model *model, vf_config *config) {
    tortoise *t = (tortoise *)model;
    const tortoise_config *c = &t->config;
    t->encodes_in_step = config->batch && vf_tensor_file_find(config->batch, "paired_mel") &&
                         !vf_tensor_file_find(config->batch, "paired_mel_codes");
    if (!vf_tortoise_read_config(config, &t->config, model))
        return;
    model->examples.fields = fields_of(t);
    model->preprocessed_floats = vf_tortoise_codes(c);
    model->speaker_floats[0] = c->width;
    t->voice_frames = vf_dvae_frames_of(TORTOISE_VOICE_SAMPLES);
    vf_charge(window_bytes(c));
    vf_tortoise_prepare_to_speak(t, c->max_tokens, config->error);
}

static void close_model(vf_model *model) {
    vf_candidates_close(&((tortoise *)model)->candidates);
}

// The original keeps its learning rate as a running value. A warm-up sets it, and later milestones
// scale whatever the warm-up left, each one step before its number.

static double warm_up_share(const tortoise_schedule *s, int64_t step) {
    if (step < s->warmup_iter)
        return (double)step / (double)s->warmup_iter;
    return step == 0 ? 1 : (double)(step + 1) / (double)s->warmup_steps;
}

double vf_tortoise_learning_rate(const tortoise_schedule *s, int64_t step) {
    int64_t last_set = vf_min(step, vf_max(vf_max(s->warmup_iter - 1, s->warmup_steps - 2), 0));
    double rate = s->rate * (last_set > s->start_step ? warm_up_share(s, last_set) : 1);
    for (int i = 0; i < s->milestone_count; i++)
        if (s->milestones[i] - 1 > vf_max(last_set, s->start_step) && s->milestones[i] - 1 <= step)
            rate *= s->gamma;
    return rate;
}

static vf_hyperparams schedule(const vf_model *model, int group, int64_t update, int64_t epoch) {
    (void)epoch;
    const tortoise_config *c = &((const tortoise *)model)->config;
    double rate = vf_tortoise_learning_rate(&c->schedule, c->schedule.start_step + update);
    return vf_hyperparams_of(c->adam, rate, c->schedule.rate,
                             group == TORTOISE_MATRICES ? c->weight_decay : 0);
}

// The sizes are those of the weights that it starts from, so none of them is offered.
static int memory_hints(const vf_model *model, vf_memory_hint found[VF_MAX_MEMORY_HINTS]) {
    const tortoise_config *c = &((const tortoise *)model)->config;
    int count = 0;
    if (model->has_ema)
        found[count++] =
            (vf_memory_hint){"train.ema_enabled=false", "no moving average of the weights"};
    if (c->windows > 1)
        found[count++] = vf_memory_hint_of(TORTOISE_DATA "num_conditioning_candidates", 1,
                                           "one window of the voice for each clip");
    return count;
}

// Every clip is padded to the longest that the config allows.
static void build_encoder(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    (void)lengths;
    const tortoise *t = (const tortoise *)model;
    vf_build_dvae_encoder(graph, &t->encoder, vf_dvae_frames_of(t->config.max_samples));
}

static bool read_clip(vf_model *model, vf_runner *runner, vf_recording *recording,
                      vf_error *error) {
    const tortoise *t = (const tortoise *)model;
    return vf_read_normalised_mel(&model->mel_extractor, t->norms, recording, 0,
                                  t->config.max_samples,
                                  vf_buffer_of(runner, VF_DVAE_ENCODE, "mel"), error);
}

static const vf_preprocessor preprocessor = {
    "codes", "DVAE, other mel norms or another length of clip", read_clip, vf_run_dvae_encoder};

static void declare_encoder(vf_model *model, vf_params *params) {
    tortoise *t = (tortoise *)model;
    vf_dvae_declare_encoder(&t->encoder, t->config.dvae, params);
}

static void declare_decoder(vf_model *model, vf_params *params) {
    tortoise *t = (tortoise *)model;
    vf_dvae_declare_decoder(&t->decoder, t->config.dvae, t->encodes_in_step ? &t->encoder : NULL,
                            params);
}

static void declare_gpt(vf_model *model, vf_params *params) {
    tortoise *t = (tortoise *)model;
    const tortoise_config *c = &t->config;
    t->weights.first = params->count;
    vf_speech_gpt_declare(&t->gpt, vf_tortoise_gpt_spec(c),
                          &(vf_scope){params, "", c->lora.rank > 0, TORTOISE_UNDECAYED});
    t->weights.end = params->count;
    if (t->encodes_in_step) {
        declare_encoder(model, params);
        declare_decoder(model, params);
    }
}

enum { GPT, KV_CACHE, DVAE_ENCODER, DVAE_DECODER };

static const vf_component components[] = {
    [GPT] = {"gpt", .declare = declare_gpt},
    [KV_CACHE] = {"KV cache", VF_GENERATE, vf_candidates_declare_kv_cache},
    [DVAE_ENCODER] = {"DVAE encoder", VF_PREPROCESS, declare_encoder, &vf_tortoise_dvae_file},
    [DVAE_DECODER] = {"DVAE decoder", VF_GENERATE, declare_decoder, &vf_tortoise_dvae_file},
    {0}};

static const vf_graph_def graphs[] = {
    {"train", vf_tortoise_build_step, VF_TRAIN},
    {"eval", vf_tortoise_build_validation, VF_EVAL},
    {VF_DVAE_ENCODE, build_encoder, VF_PREPROCESS, 1 << DVAE_ENCODER},
    {"encode_speaker", vf_tortoise_build_speaker_encoder, VF_GENERATE},
    {"prefill", vf_candidates_build_prefill, VF_GENERATE, 1 << KV_CACHE},
    {"decode_step", vf_candidates_build_decode_step, VF_GENERATE, 1 << KV_CACHE},
    {"dvae_decode", vf_tortoise_build_decoder, VF_GENERATE, 1 << DVAE_DECODER},
    {0}};

static const vf_text_model text = {
    .embedding = "text_embedding.weight",
    .check_clip = check_clip,
    .prepare_dataset = mention_similarities,
    .open_tokenizer = vf_tortoise_open_tokenizer,
    .ignores_speed = true,
    .takes_no_vocoder =
        "its mel is of another kind than HiFi-GAN's, and --models gives full quality",
    .speech_remark = "a preview; --models DIR gives full quality",
};

const vf_model_class vf_tortoise_class = {
    .name = "tortoise",
    .summary = "Tortoise's GPT, from text to codes, for fine-tuning",
    .size = sizeof(tortoise),
    .config = &vf_tortoise_config,
    .components = components,
    .graphs = graphs,
    .text = &text,
    .init = init,
    .make_example = make_example,
    .schedule = schedule,
    .generate = vf_tortoise_preview,
    .is_autoregressive = true,
    .close = close_model,
    .embed_speaker = vf_tortoise_embed_speaker,
    .pipeline = &vf_tortoise_pipeline,
    .preprocessor = &preprocessor,
    .memory_hints = memory_hints,
    .upstream = &vf_tortoise_upstream,
};
