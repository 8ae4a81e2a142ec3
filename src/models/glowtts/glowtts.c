// Glow-TTS as a run sees it: its tensors, its examples and its schedule.
#include "models/glowtts/glowtts.h"

#include "models/centred_mel.h"
#include "nn/fill.h"

#define STEP_OF_16_BITS 0x1p-15F

// With blanks, one comes before, between and after the symbols.
static int64_t symbols_for(const vf_model *model, const int *ids, int count, float *symbols) {
    const glowtts_config *c = &((const glowtts *)model)->config;
    int64_t total = c->blanks ? 2 * (int64_t)count + 1 : count;
    for (int64_t i = 0; symbols && i < total; i++)
        symbols[i] = (float)(!c->blanks ? ids[i] : i % 2 ? ids[i / 2] : c->symbols);
    return total;
}

static bool make_example(void *model, const vf_source *source, float *const *fields,
                         vf_error *error) {
    glowtts *g = model;
    symbols_for(&g->model, source->ids, source->script.id_count, fields[GLOWTTS_SYMBOLS]);
    if (g->config.speakers)
        fields[GLOWTTS_SPEAKER][0] = (float)source->script.speaker;
    g->analyser.dither = g->config.dithers ? STEP_OF_16_BITS : 0;
    g->analyser.dither_key = source->key;
    return vf_centred_mel_read(&g->analyser, source, fields[GLOWTTS_MEL], error);
}

vf_tensor vf_glowtts_speaker(vf_graph *graph, const glowtts *g, vf_tensor numbers) {
    if (!g->config.speakers)
        return VF_NONE;
    vf_tensor lengths = vf_fill(graph, vf_shared_shape(g->config.speakers, 1), 1);
    return vf_gather(graph, vf_weight_norm(graph, vf_read(graph, g->speaker_table), lengths),
                     numbers);
}

static void declare(glowtts *g, vf_store *store) {
    const glowtts_config *c = &g->config;
    g->weights.first = store->slots.count;
    vf_glowtts_declare_encoder(&g->encoder, c, store);
    vf_glowtts_declare_decoder(&g->decoder, c, store);
    vf_slot table = {.role = VF_WEIGHT,
                     .shape = vf_shared_shape(c->speakers, c->speaker_channels),
                     .axes = {2, {c->speakers, c->speaker_channels}},
                     .fill = vf_fill_uniform,
                     .start = {vf_hash("speakers"), .fan = 1, .gain = 0.1F},
                     .grows = true};
    if (c->speakers)
        g->speaker_table = vf_store_add(store, table, "emb_g.weight");
    g->weights.end = store->slots.count;
}

static vf_model describe(glowtts *g) {
    const glowtts_config *c = &g->config;
    const vf_fields fields = {
        c->speakers ? 3 : 2,
        {[GLOWTTS_SYMBOLS] = {"x", VF_PER_SYMBOL, 1, 1, c->symbols + c->blanks, "x_lengths"},
         [GLOWTTS_MEL] = {"y", VF_PER_FRAME, 1, c->mel.bands, .lengths_name = "y_lengths"},
         [GLOWTTS_SPEAKER] = {"sid", VF_PER_CLIP, 1, 1, .choices = c->speakers}}};
    return (vf_model){.kind = &vf_glowtts_kind,
                      .batch_size = c->batch_size,
                      .epochs = c->epochs,
                      .seed = c->seed,
                      .examples = {fields, .make = make_example, .context = g},
                      .features = c->mel,
                      .speakers = c->speakers,
                      .frame_multiple = c->decoder.squeeze,
                      .shortest_text = c->shortest_text,
                      .longest_text = c->longest_text,
                      .text_limits = "min_text_len and max_text_len. Set those to null",
                      .takes_stored_mels = c->stored_mels,
                      .needs_frame_per_symbol = true,
                      .prior_channels = 2 * c->mel.bands + 1,
                      .drawn_channels = c->mel.bands,
                      .start_passes = c->starts_from_data ? c->decoder.blocks : 0};
}

static void close_model(vf_model *model) {
    vf_analyser_close(&((glowtts *)model)->analyser);
    vf_free(model);
}

static vf_model *open_model(vf_config *config, vf_purpose purpose, vf_store *store) {
    glowtts *g = vf_alloc(1, sizeof *g, config->error);
    if (!g)
        return NULL;
    if (vf_glowtts_read_config(config, &g->config)) {
        g->model = describe(g);
        declare(g, store);
        if (purpose == VF_FOR_TRAINING)
            vf_adamw_declare(store);
        if (purpose != VF_FOR_SYNTHESIS)
            vf_analyser_open(&g->analyser, g->config.mel, config->error);
        g->model.host_bytes = vf_bytes_of(g) + vf_analyser_host_bytes(&g->analyser);
    }
    if (config->error->status == VF_OK)
        return &g->model;
    close_model(&g->model);
    return NULL;
}

// Noam's schedule (Vaswani et al., 2017): a linear rise, then a fall with the root of the count.
double vf_glowtts_rate(const glowtts_config *c, int64_t update) {
    double n = (double)update, rate = c->learning_rate;
    if (c->warmup_steps)
        rate *= fmin(pow(n, -0.5), n * pow(c->warmup_steps, -1.5)) / sqrt(c->schedule_channels);
    return rate;
}

static void rates(const vf_model *model, int64_t update, int64_t epoch,
                  float values[VF_RATE_COUNT]) {
    (void)epoch;
    const glowtts_config *c = &((const glowtts *)model)->config;
    vf_adamw_rates(c->adam, vf_glowtts_rate(c, update), 0, update, values);
}

static int economies(const vf_model *model, vf_economy found[VF_MAX_ECONOMIES]) {
    const glowtts_config *c = &((const glowtts *)model)->config;
    int count = 0, channels = c->decoder.channels / 4 * 2, blocks = c->decoder.blocks / 2;
    if (channels)
        found[count++] = vf_economy_of("model.hidden_channels_dec", channels, "a narrower decoder");
    if (blocks)
        found[count++] = vf_economy_of("model.n_blocks_dec", blocks, "a shallower decoder");
    return count;
}

static const vf_text_model text = {
    .symbols_for = symbols_for,
    .build_start = vf_glowtts_build_start,
    .build_validation = vf_glowtts_build_validation,
    .validation_axes = {VF_PER_FRAME, VF_PER_SYMBOL},
    .build_teacher_forced = vf_glowtts_build_teacher_forced,
    .build_encoder = vf_glowtts_build_encoder,
    .draw = vf_glowtts_draw,
    .build_decoder = vf_glowtts_build_decoder,
};

static const char *const audio_keys[] = {
    "data.sampling_rate",  "data.filter_length", "data.hop_length", "data.win_length",
    "data.n_mel_channels", "data.mel_fmin",      "data.mel_fmax",   NULL};

static const vf_speaker_settings speakers = {
    "model.n_speakers", "model.gin_channels", 256, {"emb_g.", ".cond_layer."}};

const vf_model_kind vf_glowtts_kind = {
    .name = "glowtts",
    .schema = {vf_glowtts_presets, vf_glowtts_ignored_keys, "train.batch_size", "train.seed",
               .text_section = "data.", .epochs_key = "train.epochs", .lenient_section = "model.",
               .whole_key = "model.filter_channels_dp", .absent_values = vf_glowtts_absent_values,
               .unread_keys = vf_glowtts_unread_keys, .embedding = GLOWTTS_EMBEDDING,
               .mel_top_key = "data.mel_fmax", .hop_key = "data.hop_length",
               .window_keys = {"data.win_length", "data.filter_length"}, .audio_keys = audio_keys,
               .speakers = &speakers, .needs_known_reading = true},
    .open = open_model,
    .close = close_model,
    .build_step = vf_glowtts_build_step,
    .rates = rates,
    .text = &text,
    .economies = economies,
};
