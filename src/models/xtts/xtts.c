// XTTS as a run sees it: its examples, its rate of learning and its graphs.
#include "models/xtts/xtts.h"

#include "models/chunks.h"

// The original takes no clip under half a second.
enum { MIN_CLIP_SAMPLES = 11025 };

static bool check_clip(const vf_model *model, vf_clip_facts *clip, vf_error *fault) {
    const xtts_config *c = &((const xtts *)model)->config;
    int64_t codes = vf_xtts_codes_of(c, clip->lengths);
    if (!vf_check_clip_limits(clip, c->max_samples, c->max_tokens, fault))
        return false;
    if (codes > model->examples.fields.items[XTTS_CODES].rows)
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "%s is %" PRId64 " codes long, but has fewer. Make the batch again.",
                       clip->name, codes);
    return !clip->samples || clip->samples >= MIN_CLIP_SAMPLES ||
           VF_FAIL(fault, VF_BAD_INPUT,
                   "%s is shorter than half a second, which is the least that XTTS trains on. "
                   "Remove it, or join it to another.",
                   clip->name);
}

// The samples of a clip that stand for its voice.
typedef struct {
    int64_t first, count;
} window;

// Validation takes the middle length, from the start.
static window choose_window(const xtts_config *c, const vf_source *source, int64_t samples) {
    uint64_t key = vf_random_key(source->key, "window");
    int64_t spread = c->max_window_samples - c->min_window_samples;
    int64_t count = c->min_window_samples +
                    (source->is_for_validation ? spread / 2 : vf_random_below(key, 0, spread + 1));
    if (count > samples)
        count = samples / 2;
    return (window){source->is_for_validation ? 0 : vf_random_below(key, 1, samples - count + 1),
                    count};
}

static bool make_example(const vf_model *model, const vf_source *source, float *const *fields,
                         vf_error *error) {
    const xtts *x = (const xtts *)model;
    const xtts_config *c = &x->config;
    const vf_sample_info *info = &source->info;
    if (!source->features)
        return VF_FAIL(error, VF_FAILED, "%s has not been encoded", source->path);
    vf_symbols_for(model, source->ids, info->id_count, fields[XTTS_TOKENS]);
    memcpy(fields[XTTS_CODES], source->features, (size_t)info->feature_count * sizeof(float));
    // The indexed frames are what the step goes by, so a saved batch must give the same.
    int64_t most = info->lengths.frames * VF_DVAE_HOP;
    int64_t samples = vf_clamp(vf_recording_length(source->recording), most - VF_DVAE_HOP + 1,
                               vf_min(most, c->max_samples));
    *fields[XTTS_SAMPLES] = (float)samples;

    window w = choose_window(c, source, samples);
    float *mel = fields[XTTS_WINDOW];
    fields[XTTS_WINDOW_SPAN][0] = (float)w.first;
    fields[XTTS_WINDOW_SPAN][1] = (float)(w.first + w.count);
    if (!vf_extract_padded_mels(&x->window_extractor, source->recording, w.first, w.count,
                                c->max_window_samples, mel, error))
        return false;
    vf_divide_by_norms(mel, VF_DVAE_BANDS, mel, vf_dvae_frames_of(c->max_window_samples), x->norms);
    return true;
}

// The DVAE reads every clip padded to the longest that the config allows.
static int padded_codes(const xtts_config *c) {
    return (int)vf_ceil_div(vf_dvae_frames_of(c->max_samples), vf_dvae_frames_a_code(&c->dvae));
}

static vf_fields fields_of(const xtts_config *c, int codes) {
    return (vf_fields){
        5,
        {[XTTS_TOKENS] = {"padded_text", VF_PER_SYMBOL, 1, 1, c->gpt.text.size, "text_lengths"},
         [XTTS_SAMPLES] = {"wav_lengths", VF_PER_CLIP, 1, 1, c->max_samples + 1,
                           .counts_samples = true},
         [XTTS_CODES] = {"audio_codes", VF_PER_CLIP, codes, 1, c->gpt.audio.size},
         [XTTS_WINDOW] = {"cond_mels", VF_PER_CLIP, vf_dvae_frames_of(c->max_window_samples),
                          VF_DVAE_BANDS, .planes = 1},
         [XTTS_WINDOW_SPAN] = {"cond_idxs", VF_PER_CLIP, 2, 1, c->max_samples + 1}}};
}

// The original pads a stored batch's codes to its own longest clip.
static int codes_of_field(const xtts_config *c, const vf_tensor_file *batch) {
    const vf_file_tensor *stored = batch ? vf_tensor_file_find(batch, "audio_codes") : NULL;
    return stored && stored->rank == 2 ? (int)vf_clamp(stored->sizes[1], 1, c->max_samples)
                                       : padded_codes(c);
}

static void open_extractors(xtts *x, vf_error *error) {
    vf_mel_settings wider = vf_dvae_mel;
    wider.fft_size *= 2;
    wider.reflected *= 2;
    vf_mel_extractor_open(&x->model.mel_extractor, vf_dvae_mel, error);
    vf_mel_extractor_open(&x->window_extractor, wider, error);
    x->model.mel_extractor.clamps = x->window_extractor.clamps = true;
}

static void init(vf_model *model, vf_config *config) {
    xtts *x = (xtts *)model;
    const xtts_config *c = &x->config;
    if (!vf_xtts_read_config(config, &x->config, model))
        return;
    model->examples.fields = fields_of(c, codes_of_field(c, config->batch));
    model->features = vf_dvae_mel;
    model->counts_partial_frames = model->draws_by_language = true;
    model->preprocessed_floats = padded_codes(c);
    open_extractors(x, config->error);
    vf_xtts_open_synthesis(model, config);
}

static void close_model(vf_model *model) {
    vf_mel_extractor_close(&((xtts *)model)->window_extractor);
    vf_xtts_close_synthesis(&((xtts *)model)->synthesis);
}

double vf_xtts_learning_rate(const xtts_schedule *s, int64_t update, int64_t epoch) {
    int64_t completed = s->counts_epochs ? epoch : update - 1;
    double rate = s->rate;
    for (int i = 0; i < s->milestone_count; i++)
        if (s->milestones[i] <= completed)
            rate *= s->gamma;
    return rate;
}

static vf_hyperparams schedule(const vf_model *model, int group, int64_t update, int64_t epoch) {
    const xtts_config *c = &((const xtts *)model)->config;
    return vf_hyperparams_of(c->adam, vf_xtts_learning_rate(&c->schedule, update, epoch),
                             c->schedule.rate, group == XTTS_DECAYED ? c->weight_decay : 0);
}

static void build_encoder(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    (void)lengths;
    const xtts *x = (const xtts *)model;
    vf_build_dvae_encoder(graph, &x->encoder, vf_dvae_frames_of(x->config.max_samples));
}

static bool read_clip(vf_model *model, vf_runner *runner, vf_recording *recording,
                      vf_error *error) {
    const xtts *x = (const xtts *)model;
    return vf_read_normalised_mel(&model->mel_extractor, x->norms, recording, 0,
                                  x->config.max_samples,
                                  vf_buffer_of(runner, VF_DVAE_ENCODE, "mel"), error);
}

static const vf_preprocessor preprocessor = {
    "codes", "DVAE, other mel norms or another length of clip", read_clip, vf_run_dvae_encoder};

// A vocabulary may have more tokens than the weights. As in the original, their biases start at 0.
static void let_vocabulary_grow(const vf_token_stream *tokens, vf_params *params) {
    if (params->error->status != VF_OK)
        return;
    params->items[tokens->embedding].grows = true;
    params->items[tokens->head.weight].grows = true;
    params->items[tokens->head.bias].grows = true;
    params->items[tokens->head.bias].init = NULL;
}

static vf_scope scope_of(const xtts *x, vf_params *params) {
    const xtts_config *c = &x->config;
    return (vf_scope){params, "gpt.", c->gpt.lora.rank > 0 || vf_only_speaks(&x->model),
                      c->decays_only_weights ? XTTS_UNDECAYED : XTTS_DECAYED};
}

// These three are trained. The first and the last are apart since speech needs them only once.

static void declare_conditioning(vf_model *model, vf_params *params) {
    xtts *x = (xtts *)model;
    const vf_speech_gpt_spec *spec = &x->config.gpt;
    const vf_scope scope = scope_of(x, params);
    x->weights.first = params->count;
    vf_conditioning_declare(&x->gpt.conditioning, VF_DVAE_BANDS, spec->width, spec->heads, &scope);
}

static void declare_gpt(vf_model *model, vf_params *params) {
    xtts *x = (xtts *)model;
    const vf_scope scope = scope_of(x, params);
    vf_speech_gpt_declare_decoder(&x->gpt, x->config.gpt, &scope);
    let_vocabulary_grow(&x->gpt.text, params);
}

static void declare_perceiver(vf_model *model, vf_params *params) {
    xtts *x = (xtts *)model;
    const vf_scope gpt = scope_of(x, params),
                   scope = vf_scope_within(&gpt, "conditioning_perceiver.");
    vf_xtts_declare_perceiver(&x->perceiver, x->config.gpt.width, &scope);
    x->weights.end = params->count;
}

static void copy_norms(const vf_param *param, uint64_t seed, int64_t row, float *values) {
    (void)seed, (void)row;
    memcpy(values, param->init_args.context, sizeof(float[VF_DVAE_BANDS]));
}

// A voice speaks with the norms that it was last trained with.
static void declare_mel_stats(vf_model *model, vf_params *params) {
    xtts *x = (xtts *)model;
    vf_param stats = vf_vector_param(VF_BUFFER, VF_DVAE_BANDS, copy_norms);
    stats.init_args.context = x->norms;
    stats.is_never_loaded = model->phases & VF_TRAIN;
    x->mel_stats = vf_params_add(params, stats, "mel_stats");
}

static void declare_encoder(vf_model *model, vf_params *params) {
    xtts *x = (xtts *)model;
    vf_dvae_declare_encoder(&x->encoder, x->config.dvae, params);
}

enum { MEL_STATS, CONDITIONING, GPT, PERCEIVER, DECODER, SPEAKER_ENCODER, KV_CACHE, DVAE_ENCODER };

static const vf_component components[] = {
    [MEL_STATS] = {"mel norms", VF_GENERATE, declare_mel_stats},
    [CONDITIONING] = {"conditioning encoder", .declare = declare_conditioning, .is_reloaded = true},
    [GPT] = {"gpt", .declare = declare_gpt},
    [PERCEIVER] = {"perceiver", .declare = declare_perceiver, .is_reloaded = true},
    [DECODER] = {"decoder", VF_GENERATE, vf_xtts_declare_decoder},
    [SPEAKER_ENCODER] = {"speaker encoder", VF_GENERATE, vf_xtts_declare_speaker_encoder,
                         .is_reloaded = true},
    [KV_CACHE] = {"KV cache", VF_GENERATE, vf_xtts_declare_kv_cache},
    [DVAE_ENCODER] = {"DVAE encoder", VF_PREPROCESS, declare_encoder, &vf_xtts_dvae_file},
    {0}};

static const vf_graph_def graphs[] = {
    {"train", vf_xtts_build_step, VF_TRAIN},
    {"eval", vf_xtts_build_validation, VF_EVAL},
    {VF_DVAE_ENCODE, build_encoder, VF_PREPROCESS, 1 << DVAE_ENCODER},
    {XTTS_CONDITION, vf_xtts_build_conditioning, VF_GENERATE, 1 << CONDITIONING | 1 << PERCEIVER,
     .max_lengths = vf_xtts_longest_chunk},
    {XTTS_ENCODE_SPEAKER, vf_xtts_build_speaker_encoder, VF_GENERATE, 1 << SPEAKER_ENCODER,
     .max_lengths = vf_xtts_longest_clip},
    {XTTS_PREFILL, vf_xtts_build_prefill, VF_GENERATE, 1 << KV_CACHE},
    {XTTS_DECODE_STEP, vf_xtts_build_decode_step, VF_GENERATE, 1 << KV_CACHE},
    {VF_VOCODER_GRAPH, vf_xtts_build_decoder, VF_GENERATE, 1 << KV_CACHE},
    {0}};

static const vf_text_model text = {
    .embedding = "gpt.text_embedding.weight",
    .check_clip = check_clip,
    .open_tokenizer = vf_xtts_open_tokenizer,
    .takes_no_vocoder = "its own decoder makes the sound, and there is no mel between",
};

const vf_model_class vf_xtts_class = {
    .name = "xtts",
    .summary = "XTTS v2, from text and a voice to speech, for fine-tuning",
    .size = sizeof(xtts),
    .config = &vf_xtts_config,
    .components = components,
    .graphs = graphs,
    .text = &text,
    .init = init,
    .make_example = make_example,
    .schedule = schedule,
    .generate = vf_xtts_generate,
    .is_autoregressive = true,
    .close = close_model,
    .licence_notice =
        "XTTS's published weights are under the Coqui Public Model License, which allows only "
        "non-commercial use of them, of what is fine-tuned from them, and of their speech.",
    .embed_speaker = vf_xtts_embed_speaker,
    .replay_speaker = vf_xtts_replay_speaker,
    .speakers_file = "speakers_xtts.pth",
    .preprocessor = &preprocessor,
    .upstream = &vf_xtts_upstream,
};
