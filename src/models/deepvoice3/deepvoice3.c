// Deep Voice 3 as a run sees it: its tensors, its examples and its schedule.
#include "models/deepvoice3/deepvoice3.h"

#include "nn/init.h"

static const dv3_config *config_of(const vf_model *model) {
    return &((const deepvoice3 *)model)->config;
}

static int64_t symbols_for(const vf_model *model, const int *ids, int count, float *symbols) {
    (void)model;
    for (int i = 0; symbols && i <= count; i++)
        symbols[i] = (float)(i < count ? ids[i] : DV3_END_SYMBOL);
    return (int64_t)count + 1;
}

static bool is_vctk(const vf_dataset *d) {
    return d->reading.layout == VF_VCTK_080 || d->reading.layout == VF_VCTK_092;
}

static void prepare_dataset(const vf_model *model, vf_dataset *dataset, const vf_log *log) {
    if (!config_of(model)->trims_vctk || !is_vctk(dataset))
        return;
    dataset->options.trimmer = &vf_dv3_vctk_trimmer;
    vf_logf(log, "trimming the clips' silent ends, which decodes all that the run has not seen. "
                 "--set trim_vctk=false keeps them.");
}

// The original takes any text of VCTK, whatever its length.
static bool check_clip(const vf_model *model, vf_clip_facts *clip, vf_error *fault) {
    vf_lengths lengths = clip->lengths;
    const dv3_config *c = config_of(model);
    int64_t steps = vf_dv3_padded_steps(c, lengths.frames);
    if (clip->dataset && !is_vctk(clip->dataset) && clip->characters < c->shortest_text)
        return VF_FAIL(
            fault, VF_BAD_INPUT,
            "its text has %d characters, outside the config's min_text. Set that to 0 to keep it.",
            clip->characters);
    if (lengths.frames < vf_dv3_frames_a_step(c))
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "%s has %" PRId64 " frames, and one step of the decoder needs %d. Remove "
                       "it, or restore the whole recording.",
                       clip->name, lengths.frames, vf_dv3_frames_a_step(c));
    return vf_max(steps, lengths.symbols) < c->positions ||
           VF_FAIL(fault, VF_BAD_INPUT,
                   "%s has %" PRId64 " symbols and takes %" PRId64
                   " steps of the decoder, but both must be below max_positions, which is %d. "
                   "Raise that, or split the clip with `voicefit prepare --max-seconds`.",
                   clip->name, lengths.symbols, steps, c->positions);
}

static bool make_example(const vf_model *model, const vf_source *source, float *const *fields,
                         vf_error *error) {
    const deepvoice3 *m = (const deepvoice3 *)model;
    int64_t frames = source->info.lengths.frames;
    symbols_for(model, source->ids, source->info.id_count, fields[DV3_SYMBOLS]);
    if (m->config.speakers)
        fields[DV3_SPEAKER][0] = (float)source->info.speaker;
    if (vf_linear_frame_count(&m->config.features, vf_recording_length(source->recording)) < frames)
        return VF_FAIL(
            error, VF_BAD_INPUT,
            "%s is shorter than it was when the run began. Restore it, or start the run again.",
            source->path);
    return vf_extract_stft(m->mel_extractor, source->recording, frames, fields[DV3_LINEAR],
                           fields[DV3_MEL], error);
}

vf_tensor vf_dv3_speaker(vf_graph *graph, const deepvoice3 *m, vf_tensor numbers) {
    return m->config.speakers ? vf_gather(graph, vf_read(graph, m->speaker_table), numbers)
                              : VF_NONE;
}

static void freeze_from(vf_params *params, int first) {
    for (int i = first; i < params->count; i++)
        if (params->items[i].role == VF_WEIGHT)
            params->items[i].role = VF_BUFFER;
}

static void declare(vf_model *model, vf_params *params) {
    deepvoice3 *m = (deepvoice3 *)model;
    const dv3_config *c = &m->config;
    m->weights.first = params->count;
    vf_dv3_declare_encoder(&m->encoder, c, params);
    vf_dv3_declare_decoder(&m->decoder, c, params);
    if (!c->trains_seq2seq)
        freeze_from(params, m->weights.first);
    int converter = params->count;
    vf_dv3_declare_converter(&m->converter, c, params);
    if (!c->trains_converter)
        freeze_from(params, converter);
    vf_param table =
        vf_matrix_param(c->speakers, c->speaker_channels, vf_fill_normal, 1, c->speaker_deviation);
    table.grows = true;
    if (c->speakers)
        m->speaker_table = vf_params_add(params, table, "embed_speakers.weight");
    m->weights.end = params->count;
}

static vf_field spectrogram(const dv3_config *c, const char *name, int channels) {
    return (vf_field){name,
                      VF_PER_FRAME,
                      1,
                      channels,
                      .lengths_name = "target_lengths",
                      .has_channels_last = true,
                      .leading_rows = c->mels_a_step};
}

static void init(vf_model *model, vf_config *config) {
    deepvoice3 *m = (deepvoice3 *)model;
    const dv3_config *c = &m->config;
    const vf_mel_settings *mel = &c->features.mel;
    if (!vf_dv3_read_config(config, &m->config, model))
        return;
    const vf_fields fields = {
        c->speakers ? 4 : 3,
        {[DV3_SYMBOLS] = {"text", VF_PER_SYMBOL, 1, 1, c->symbols, "input_lengths"},
         [DV3_MEL] = spectrogram(c, "mel", mel->bands),
         [DV3_LINEAR] = spectrogram(c, "linear", vf_mel_bins(mel)),
         [DV3_SPEAKER] = {"speaker_ids", VF_PER_CLIP, 1, 1, .choices = c->speakers}}};
    model->examples = (vf_example_spec){fields, c->level, .choice_chance = c->pronunciation_chance};
    model->features = *mel;
    model->linear = &c->features;
    model->speakers = c->speakers;
    model->max_speech = vf_dv3_longest_speech(c);
    model->has_attention = true;
    if (model->phases & VF_TRAIN)
        m->mel_extractor = vf_stft_extractor_open(c->features, config->error);
}

static void close_model(vf_model *model) {
    vf_stft_extractor_close(((deepvoice3 *)model)->mel_extractor);
}

// The share of the learning rate after so many updates.
static double rate_share(const dv3_config *c, int64_t done) {
    double next = (double)done + 1, period = c->period;
    switch (c->schedule) {
    case DV3_NOAM:
        return fmin(next / period, sqrt(period / next));
    case DV3_STEP_DECAY:
        return pow(c->anneal_rate, floor((double)done / period));
    case DV3_COSINE_CYCLES:
        return (1 + cos(VF_PI * (double)((done + c->period - 1) % c->period) / period)) / 2;
    default:
        return 1;
    }
}

static vf_hyperparams schedule(const vf_model *model, int group, int64_t update, int64_t epoch) {
    (void)group, (void)epoch;
    const dv3_config *c = config_of(model);
    double rate = c->learning_rate * rate_share(c, update - 1);
    vf_hyperparams h = vf_hyperparams_of(c->adam, rate, c->learning_rate, c->weight_decay);
    h.amsgrad = model->amsgrad;
    return h;
}

static int memory_hints(const vf_model *model, vf_memory_hint found[VF_MAX_MEMORY_HINTS]) {
    const dv3_config *c = config_of(model);
    int count = 0, encoder = c->encoder_channels / 2, converter = c->converter_channels / 2;
    if (encoder)
        found[count++] = vf_memory_hint_of("encoder_channels", encoder, "a narrower encoder");
    if (converter)
        found[count++] = vf_memory_hint_of("converter_channels", converter, "a narrower converter");
    return count;
}

enum { NETWORK, STATE };

static const vf_component components[] = {
    [NETWORK] = {"deepvoice3", .declare = declare},
    [STATE] = {"decoder state", VF_GENERATE, vf_dv3_declare_state},
    {0}};

static const vf_graph_def graphs[] = {
    {"train", vf_dv3_build_step, VF_TRAIN},
    {"eval", vf_dv3_build_validation, VF_EVAL, .mean_axes = {VF_PER_FRAME}},
    {"encode", vf_dv3_build_encoder, VF_GENERATE, 1 << STATE},
    {"decode_step", vf_dv3_build_decode_step, VF_GENERATE, 1 << STATE},
    {"convert", vf_dv3_build_converter, VF_GENERATE, 1 << STATE},
    {0}};

static const vf_text_model text = {DV3_EMBEDDING,
                                   symbols_for,
                                   check_clip,
                                   prepare_dataset,
                                   .speaker_tensors = {"speaker"},
                                   .ignores_speed = true,
                                   .ignores_variation = true,
                                   .takes_no_vocoder =
                                       "it makes a linear spectrogram, and turns that into sound "
                                       "itself. Its own mel is too coarse, and on another scale"};

const vf_model_class vf_deepvoice3_class = {
    .name = "deepvoice3",
    .summary = "Deep Voice 3, from text to a linear spectrogram",
    .size = sizeof(deepvoice3),
    .config = &vf_dv3_config,
    .components = components,
    .graphs = graphs,
    .text = &text,
    .init = init,
    .make_example = make_example,
    .schedule = schedule,
    .generate = vf_dv3_generate,
    .is_autoregressive = true,
    .close = close_model,
    .memory_hints = memory_hints,
    .upstream = &vf_dv3_upstream,
};
