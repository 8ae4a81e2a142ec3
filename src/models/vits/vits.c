// VITS as a run sees it: its tensors, its examples and its schedule.
#include "models/vits/vits.h"

#include "models/centred_mel.h"
#include "models/chunks.h"
#include "models/vits/adaptation.h"
#include "models/vits/text.h"

#define WEIGHT_DECAY 0.01 // PyTorch's default, which no trainer of VITS changes

static bool check_clip(const vf_model *model, vf_clip_facts *clip, vf_error *fault) {
    (void)model;
    return clip->lengths.symbols <= clip->lengths.frames ||
           VF_FAIL(fault, VF_BAD_INPUT,
                   "%s has %" PRId64 " symbols but only %" PRId64 " frames, so no alignment "
                   "exists. Check that its text is what it says.",
                   clip->name, clip->lengths.symbols, clip->lengths.frames);
}

// Box and Muller's method in float32, with both numbers of each pair, since a clip takes so many.
static void draw_noise(float *noise, int64_t count, uint64_t key) {
    for (int64_t i = 0; i < count; i += 2) {
        float radius = sqrtf(-2 * logf((1 - vf_random_signed(key, (uint64_t)i)) / 2));
        float angle = (float)VF_PI * vf_random_signed(key, (uint64_t)i + 1);
        float cosine = cosf(angle), sine = sinf(angle);
        noise[i] = radius * cosine;
        if (i + 1 < count)
            noise[i + 1] = radius * sine;
    }
}

// All draws are part of the example, so that recomputing any part of a step gives the same numbers.
static bool make_example(const vf_model *model, const vf_source *source, float *const *fields,
                         vf_error *error) {
    const vits *v = (const vits *)model;
    vf_lengths lengths = source->info.lengths;
    vf_symbols_for(model, source->ids, source->info.id_count, fields[VITS_SYMBOLS]);
    draw_noise(fields[VITS_POSTERIOR_NOISE], lengths.frames * v->config.latent_channels,
               vf_random_key(source->key, "posterior"));
    if (v->duration_noise_field)
        draw_noise(fields[v->duration_noise_field], 2 * lengths.symbols,
                   vf_random_key(source->key, "durations"));
    if (v->speaker_field)
        fields[v->speaker_field][0] = (float)source->info.speaker;

    int64_t frames = v->config.segment_frames, hop = model->features.hop;
    int64_t first = 0, length = lengths.frames; // of what the segment is drawn from
    if (model->adapts) {
        length = vf_vits_window_frames(length);
        first = vf_vits_draw_window(lengths.frames, source->key);
        fields[v->window_field][0] = (float)first;
        vf_recording_set_gain(source->recording, v->config.adaptation.gain);
    }
    int64_t start = first + vf_random_below(source->key, 0, vf_max(length - frames, 0) + 1);
    fields[VITS_SEGMENT_START][0] = (float)start;
    return vf_centred_mel_read(&model->mel_extractor, source, fields[VITS_SPECTROGRAM], error) &&
           vf_recording_read(source->recording, start * hop, frames * hop, fields[VITS_AUDIO],
                             error);
}

static void describe_examples(vits *v, const vf_tensor_file *stored_batch) {
    const vits_config *c = &v->config;
    const vf_mel_settings *features = &v->model.features;
    vf_fields *fields = &v->model.examples.fields;
    *fields = (vf_fields){
        VITS_POSTERIOR_NOISE + 1,
        {[VITS_SYMBOLS] = {"phoneme_ids", VF_PER_SYMBOL, 1, 1, c->symbols, "phoneme_lengths"},
         [VITS_SPECTROGRAM] = {"spectrograms", VF_PER_FRAME, 1, vf_mel_bins(features),
                               .lengths_name = "spectrogram_lengths"},
         [VITS_AUDIO] = {"audio_segments", VF_PER_CLIP, c->segment_frames * features->hop, 1},
         [VITS_SEGMENT_START] = {"segment_starts", VF_PER_CLIP, 1, 1},
         [VITS_POSTERIOR_NOISE] = {"posterior_noise", VF_PER_FRAME, 1, c->latent_channels,
                                   .lengths_name = "spectrogram_lengths"}}};
    if (c->has_stochastic_durations)
        fields->items[v->duration_noise_field = fields->count++] =
            (vf_field){"duration_noise", VF_PER_SYMBOL, 1, 2, .lengths_name = "phoneme_lengths"};
    if (c->speakers)
        fields->items[v->speaker_field = fields->count++] =
            (vf_field){"speaker_ids", VF_PER_CLIP, 1, 1, .choices = c->speakers};

    if (v->model.adapts)
        fields->items[v->window_field = fields->count++] =
            (vf_field){"window_starts", VF_PER_CLIP, 1, 1};

    const vf_file_tensor *audio = stored_batch ? vf_tensor_file_find(stored_batch, "audios") : NULL;
    v->has_whole_audio = audio && audio->rank == 3;
    if (v->has_whole_audio)
        fields->items[VITS_AUDIO] =
            (vf_field){"audios", VF_PER_CLIP, (int)vf_clamp(audio->sizes[2], 1, 1 << 24), 1,
                       .has_channel_axis = true};
}

static void init(vf_model *model, vf_config *config) {
    vits *v = (vits *)model;
    if (!vf_vits_read_config(config, v))
        return;

    describe_examples(v, config->batch);
    model->speakers = v->config.speakers;
    model->has_attention = true;
    model->makes_waveform = true;
    model->context_frames = vf_generator_context_frames(&v->config.decoder);
    model->loss_features = model->features;
    vf_mel_settings spectrogram = model->features;
    spectrogram.bands = VF_NO_FILTERS;
    if (vf_vits_has_posteriors(v))
        vf_mel_extractor_open(&model->mel_extractor, spectrogram, config->error);
    if (model->adapts)
        vf_vits_open_adaptation(v, config->error);
}

static void close_model(vf_model *model) {
    vf_free(((vits *)model)->replay_buffer);
}

vf_tensor vf_vits_speaker(vf_graph *graph, const vits *v, vf_tensor ids) {
    return v->config.speakers ? vf_gather(graph, vf_read(graph, v->speaker_table), ids) : VF_NONE;
}

static vf_param_range declare_part(vits *v, vf_params *params,
                                   void (*declare)(vits *, vf_params *)) {
    int first = params->count;
    declare(v, params);
    return (vf_param_range){first, params->count};
}

// In PyTorch's order, which an optimizer's saved state follows.
static void declare_generator(vf_model *model, vf_params *params) {
    vits *v = (vits *)model;
    const vits_config *c = &v->config;
    v->generator_weights.first = params->count;
    v->text_weights = declare_part(v, params, vf_vits_declare_text_encoder);
    vf_generator_declare(&v->decoder, &c->decoder, params, VITS_G "dec");
    if (vf_vits_has_posteriors(v))
        v->posterior_weights = declare_part(v, params, vf_vits_declare_posterior_encoder);
    v->flow_weights = declare_part(v, params, vf_vits_declare_flow);
    v->duration_weights = declare_part(v, params, vf_vits_declare_duration_predictor);
    vf_param table = vf_matrix_param(c->speakers, c->speaker_channels, vf_fill_normal, 1, 1);
    table.init_args.site = vf_hash("speakers");
    table.grows = true;
    if (c->speakers)
        v->speaker_table = vf_params_add(params, table, VITS_G "emb_g.weight");
    v->generator_weights.end = params->count;
    if (vf_vits_has_posteriors(v) && model->adapts)
        vf_vits_declare_adaptation(v, params);
    else if (vf_vits_has_posteriors(v))
        v->loss_mel = vf_log_mel_declare(params, &model->features);
}

static void declare_discriminators(vf_model *model, vf_params *params) {
    static const int periods[VITS_DISCRIMINATORS] = {0, 2, 3, 5, 7, 11};
    vits *v = (vits *)model;
    int first = params->count;
    if (model->adapts && !v->config.adaptation.uses_discriminators)
        return;
    for (int i = 0; i < VITS_DISCRIMINATORS; i++) {
        vf_discriminator_spec spec = {periods[i], .eighths = v->config.discriminator_eighths,
                                      .is_melgans = true};
        vf_scope scope = vf_scope_within(&(vf_scope){params}, VITS_D "discriminators.%d", i);
        vf_discriminator_declare(&v->discriminators[i], spec, params, scope.prefix);
    }
    for (int i = first; i < params->count; i++)
        params->items[i].group = VITS_DISCRIMINATOR_GROUP;
    if (model->adapts)
        vf_params_freeze(params, (vf_param_range){first, params->count});
}

static vf_hyperparams schedule(const vf_model *model, int group, int64_t update, int64_t epoch) {
    (void)update;
    const vits_config *c = &((const vits *)model)->config;
    if (group >= VITS_GROUPS)
        return (vf_hyperparams){0};
    double rate = c->learning_rates[group];
    return vf_hyperparams_of(c->adam[group], rate * pow(c->decay, (double)epoch), rate,
                             WEIGHT_DECAY);
}

static int memory_hints(const vf_model *model, vf_memory_hint found[VF_MAX_MEMORY_HINTS]) {
    int eighths = ((const vits *)model)->config.discriminator_eighths;
    if (eighths % 4 || model->adapts)
        return 0;
    found[0] = vf_memory_hint_of("discriminator_width", eighths / 16.0,
                                 "narrower discriminators, which Piper's trainer cannot load");
    return 1;
}

static const vf_component components[] = {{"generator", .declare = declare_generator},
                                          {"discriminators", VF_TRAIN, declare_discriminators},
                                          {0}};

static void build_step(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    (model->adapts ? vf_vits_build_adaptation_step : vf_vits_build_step)(model, graph, lengths);
}

static void build_validation(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    (model->adapts ? vf_vits_build_adaptation_validation : vf_vits_build_validation)(model, graph,
                                                                                     lengths);
}

static const vf_graph_def graphs[] = {
    {"train", build_step, VF_TRAIN},
    {"eval", build_validation, VF_EVAL, .mean_axes = {VF_PER_FRAME, VF_PER_SYMBOL}},
    {"encode", vf_vits_build_encoder, VF_GENERATE},
    {"flow", vf_vits_build_flow, VF_GENERATE},
    {VF_VOCODER_GRAPH, vf_vits_build_decoder, VF_GENERATE},
    {VITS_PRIOR_GRAPH, vf_vits_build_encoder, VF_ADAPT},
    {VITS_TEACHER_GRAPH, vf_vits_build_teacher, VF_ADAPT},
    {VITS_STUDENT_GRAPH, vf_vits_build_student, VF_ADAPT, .clips = VITS_DISTILLATION_BATCH},
    {0}};

static const vf_text_model text = {VITS_EMBEDDING,
                                   .check_clip = check_clip,
                                   .open_tokenizer = vf_vits_open_front_end,
                                   .speaker_tensors = {"emb_g.", ".cond"},
                                   .makes_own_pauses = true,
                                   .takes_no_vocoder = "it makes its own waveform"};

const vf_model_class vf_vits_class = {
    .name = "vits",
    .summary = "VITS, from text to a waveform, as Piper's voices are",
    .size = sizeof(vits),
    .config = &vf_vits_config,
    .components = components,
    .graphs = graphs,
    .text = &text,
    .init = init,
    .make_example = make_example,
    .schedule = schedule,
    .generate = vf_vits_generate,
    .training_only = (const char *const[]){VITS_G "enc_q.", VITS_G "dp.post_", VITS_G "dp.flows.1.",
                                           VITS_D, NULL},
    .memory_hints = memory_hints,
    .close = close_model,
    .adaptation = &vf_vits_adaptation,
    .upstream = &vf_vits_upstream,
};
