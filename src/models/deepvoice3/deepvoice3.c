// Deep Voice 3 as a run sees it: its tensors, its examples and its schedule.
#include "models/deepvoice3/deepvoice3.h"

#include <inttypes.h>

static const dv3_config *config_of(const vf_model *model) {
    return &((const deepvoice3 *)model)->config;
}

static int64_t symbols_for(const vf_model *model, const int *ids, int count, float *symbols) {
    (void)model;
    for (int i = 0; symbols && i <= count; i++)
        symbols[i] = (float)(i < count ? ids[i] : DV3_END_SYMBOL);
    return (int64_t)count + 1;
}

static bool admits(const vf_model *model, vf_extent extent, const char *clip, vf_error *fault) {
    const dv3_config *c = config_of(model);
    int64_t steps = vf_dv3_padded_steps(c, extent.frames);
    if (extent.frames < vf_dv3_frames_a_step(c))
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "%s has %" PRId64 " frames, and one step of the decoder needs %d. Remove "
                       "it, or restore the whole recording.",
                       clip, extent.frames, vf_dv3_frames_a_step(c));
    return vf_max(steps, extent.symbols) < c->positions ||
           VF_FAIL(fault, VF_BAD_INPUT,
                   "%s has %" PRId64 " symbols and takes %" PRId64
                   " steps of the decoder, but both must be below max_positions, which is %d. "
                   "Raise that, or split the clip with `voicefit prepare --max-seconds`.",
                   clip, extent.symbols, steps, c->positions);
}

static bool make_example(void *model, const vf_source *source, float *const *fields,
                         vf_error *error) {
    deepvoice3 *m = model;
    int64_t frames = source->script.extent.frames;
    symbols_for(&m->model, source->ids, source->script.id_count, fields[DV3_SYMBOLS]);
    if (m->config.speakers)
        fields[DV3_SPEAKER][0] = (float)source->script.speaker;
    if (vf_linear_frame_count(&m->config.features, vf_recording_length(source->recording)) < frames)
        return VF_FAIL(
            error, VF_BAD_INPUT,
            "%s is shorter than it was when the run began. Restore it, or start the run again.",
            source->path);
    return vf_linear_analyse(m->analyser, source->recording, frames, fields[DV3_LINEAR],
                             fields[DV3_MEL], error);
}

vf_tensor vf_dv3_speaker(vf_graph *graph, const deepvoice3 *m, vf_tensor numbers) {
    return m->config.speakers ? vf_gather(graph, vf_read(graph, m->speaker_table), numbers)
                              : VF_NONE;
}

static void freeze_from(vf_store *store, int first) {
    for (int i = first; i < store->slots.count; i++)
        if (store->slots.items[i].role == VF_WEIGHT)
            store->slots.items[i].role = VF_BUFFER;
}

static void declare(deepvoice3 *m, vf_store *store) {
    const dv3_config *c = &m->config;
    m->weights.first = store->slots.count;
    vf_dv3_declare_encoder(&m->encoder, c, store);
    vf_dv3_declare_decoder(&m->decoder, c, store);
    if (!c->trains_seq2seq)
        freeze_from(store, m->weights.first);
    int converter = store->slots.count;
    vf_dv3_declare_converter(&m->converter, c, store);
    if (!c->trains_converter)
        freeze_from(store, converter);
    vf_slot table = vf_dv3_table(c->speakers, c->speaker_channels, c->speaker_deviation);
    table.grows = true;
    if (c->speakers)
        m->speaker_table = vf_store_add(store, table, "embed_speakers.weight");
    m->weights.end = store->slots.count;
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

static vf_model describe(deepvoice3 *m) {
    const dv3_config *c = &m->config;
    const vf_mel_settings *mel = &c->features.mel;
    const vf_fields fields = {
        c->speakers ? 4 : 3,
        {[DV3_SYMBOLS] = {"text", VF_PER_SYMBOL, 1, 1, c->symbols, "input_lengths"},
         [DV3_MEL] = spectrogram(c, "mel", mel->bands),
         [DV3_LINEAR] = spectrogram(c, "linear", vf_mel_bins(mel)),
         [DV3_SPEAKER] = {"speaker_ids", VF_PER_CLIP, 1, 1, .choices = c->speakers}}};
    return (vf_model){
        .kind = &vf_deepvoice3_kind,
        .batch_size = c->batch_size,
        .epochs = c->epochs,
        .min_steps = c->min_steps,
        .checkpoint_steps = c->checkpoint_steps,
        .seed = c->seed,
        .examples = {fields, c->level, make_example, m, .choice_chance = c->pronunciation_chance},
        .features = *mel,
        .linear = &c->features,
        .speakers = c->speakers,
        .frame_multiple = 1,
        .shortest_text = c->shortest_text,
        .longest_text = INT32_MAX,
        .text_limits = "min_text. Set that to 0",
        .takes_any_vctk_text = true,
        .trims_vctk = c->trims_vctk,
        .prior_channels = 2 * c->text_channels * c->attentions,
        .drawn_channels = (int)vf_ceil_div(vf_dv3_converter_inputs(c), c->frames_a_mel),
        .longest_speech = vf_dv3_longest_speech(c)};
}

static void close_model(vf_model *model) {
    vf_linear_analyser_close(((deepvoice3 *)model)->analyser);
    vf_free(model);
}

static vf_model *open_model(vf_config *config, vf_purpose purpose, vf_store *store) {
    deepvoice3 *m = vf_alloc(1, sizeof *m, config->error);
    if (!m)
        return NULL;
    if (vf_dv3_read_config(config, &m->config)) {
        m->model = describe(m);
        declare(m, store);
        if (purpose == VF_FOR_TRAINING) {
            (m->config.amsgrad ? vf_amsgrad_declare : vf_adamw_declare)(store);
            m->analyser = vf_linear_analyser_open(m->config.features, config->error);
        }
        m->model.host_bytes = vf_bytes_of(m) + vf_linear_analyser_host_bytes(m->analyser);
    }
    if (config->error->status == VF_OK)
        return &m->model;
    close_model(&m->model);
    return NULL;
}

// The share of the learning rate after so many updates.
static double schedule(const dv3_config *c, int64_t done) {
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

double vf_dv3_rate(const dv3_config *c, int64_t update) {
    return c->learning_rate * schedule(c, update - 1);
}

static void rates(const vf_model *model, int64_t update, int64_t epoch,
                  float values[VF_RATE_COUNT]) {
    (void)epoch;
    const dv3_config *c = config_of(model);
    vf_adamw_rates(c->adam, vf_dv3_rate(c, update), 0, update, values);
}

static int economies(const vf_model *model, vf_economy found[VF_MAX_ECONOMIES]) {
    const dv3_config *c = config_of(model);
    int count = 0, encoder = c->encoder_channels / 2, converter = c->converter_channels / 2;
    if (encoder)
        found[count++] = vf_economy_of("encoder_channels", encoder, "a narrower encoder");
    if (converter)
        found[count++] = vf_economy_of("converter_channels", converter, "a narrower converter");
    return count;
}

static const vf_text_model text = {
    .symbols_for = symbols_for,
    .admits = admits,
    .build_validation = vf_dv3_build_validation,
    .validation_axes = {VF_PER_FRAME},
    .build_encoder = vf_dv3_build_encoder,
    .draw = vf_dv3_draw,
    .has_one_delivery = true,
    .build_stepper = vf_dv3_build_stepper,
    .scratch_floats = vf_dv3_scratch_floats,
    .build_decoder = vf_dv3_build_converter,
};

static const char *const audio_keys[] = {"sample_rate",  "fft_size", "hop_size",    "num_mels",
                                         "fmin",         "fmax",     "preemphasis", "min_level_db",
                                         "ref_level_db", NULL};

static const vf_speaker_settings speakers = {"n_speakers", .tensors = {"speaker"}};

const vf_model_kind vf_deepvoice3_kind = {
    .name = "deepvoice3",
    .schema = {vf_dv3_presets, vf_dv3_ignored_keys, "batch_size", "seed", .text_section = "",
               .own_key = "train_only", .epochs_key = "nepochs",
               .absent_values = vf_dv3_absent_values, .original_values = vf_dv3_original_values,
               .unread_keys = vf_dv3_unread_keys, .choice_key = "replace_pronunciation_prob",
               .reads_as_deep_voice = true, .embedding = DV3_EMBEDDING, .mel_top_key = "fmax",
               .hop_key = "hop_size", .window_keys = {"fft_size"}, .audio_keys = audio_keys,
               .speakers = &speakers},
    .adapts_by_shape = true,
    .open = open_model,
    .close = close_model,
    .build_step = vf_dv3_build_step,
    .rates = rates,
    .text = &text,
    .economies = economies,
};
