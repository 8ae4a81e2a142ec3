// Glow-TTS as a run sees it: its tensors, its examples and its schedule.
#include "models/glowtts/glowtts.h"

#include "models/centred_mel.h"

#define STEP_OF_16_BITS 0x1p-15F

// With blanks, one comes before, between and after the symbols.
static int64_t symbols_for(const vf_model *model, const int *ids, int count, float *symbols) {
    const glowtts_config *c = &((const glowtts *)model)->config;
    int64_t total = c->blanks ? 2 * (int64_t)count + 1 : count;
    for (int64_t i = 0; symbols && i < total; i++)
        symbols[i] = (float)(!c->blanks ? ids[i] : i % 2 ? ids[i / 2] : c->symbols);
    return total;
}

static bool check_clip(const vf_model *model, vf_clip_facts *clip, vf_error *fault) {
    const glowtts_config *c = &((const glowtts *)model)->config;
    if (clip->dataset &&
        (clip->characters < c->shortest_text || clip->characters > c->longest_text))
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "its text has %d characters, outside the config's min_text_len and "
                       "max_text_len. Set those to null to keep it.",
                       clip->characters);
    return clip->lengths.symbols <= clip->lengths.frames ||
           VF_FAIL(fault, VF_BAD_INPUT,
                   "%s has %" PRId64 " symbols but only %" PRId64
                   " frames, so no alignment exists. "
                   "Check its text; for fast speech, turn add_blank off or lower hop_length.",
                   clip->name, clip->lengths.symbols, clip->lengths.frames);
}

static bool make_example(const vf_model *model, const vf_source *source, float *const *fields,
                         vf_error *error) {
    const glowtts *g = (const glowtts *)model;
    symbols_for(model, source->ids, source->info.id_count, fields[GLOWTTS_SYMBOLS]);
    if (g->config.speakers)
        fields[GLOWTTS_SPEAKER][0] = (float)source->info.speaker;
    vf_mel_extractor dithered = model->mel_extractor;
    dithered.dither = g->config.dithers ? STEP_OF_16_BITS : 0;
    dithered.dither_key = source->key;
    return vf_centred_mel_read(&dithered, source, fields[GLOWTTS_MEL], error);
}

vf_tensor vf_glowtts_speaker(vf_graph *graph, const glowtts *g, vf_tensor numbers) {
    if (!g->config.speakers)
        return VF_NONE;
    vf_tensor lengths = vf_fill(graph, vf_shared_shape(g->config.speakers, 1), 1);
    return vf_gather(graph, vf_weight_norm(graph, vf_read(graph, g->speaker_table), lengths),
                     numbers);
}

static void declare(vf_model *model, vf_params *params) {
    glowtts *g = (glowtts *)model;
    const glowtts_config *c = &g->config;
    g->weights.first = params->count;
    vf_glowtts_declare_encoder(&g->encoder, c, params);
    vf_glowtts_declare_decoder(&g->decoder, c, params);
    vf_param table = vf_matrix_param(c->speakers, c->speaker_channels, vf_fill_uniform, 1, 0.1F);
    table.init_args.site = vf_hash("speakers");
    table.grows = true;
    if (c->speakers)
        g->speaker_table = vf_params_add(params, table, "emb_g.weight");
    g->weights.end = params->count;
}

static void init(vf_model *model, vf_config *config) {
    glowtts_config *c = &((glowtts *)model)->config;
    vf_glowtts_read_config(config, c, model);
    model->examples.fields = (vf_fields){
        c->speakers ? 3 : 2,
        {[GLOWTTS_SYMBOLS] = {"x", VF_PER_SYMBOL, 1, 1, c->symbols + c->blanks, "x_lengths"},
         [GLOWTTS_MEL] = {"y", VF_PER_FRAME, 1, c->mel.bands, .lengths_name = "y_lengths"},
         [GLOWTTS_SPEAKER] = {"sid", VF_PER_CLIP, 1, 1, .choices = c->speakers}}};
    model->speakers = c->speakers;
    model->frame_multiple = c->squeeze;
    model->has_attention = true;
    vf_centred_mel_open(model, c->mel, config->error);
}

// Noam's schedule (Vaswani et al., 2017): a linear rise, then a fall with the root of the count.
static vf_hyperparams schedule(const vf_model *model, int group, int64_t update, int64_t epoch) {
    (void)group, (void)epoch;
    const glowtts_config *c = &((const glowtts *)model)->config;
    double n = (double)update, rate = c->learning_rate;
    if (c->warmup_steps)
        rate *= fmin(pow(n, -0.5), n * pow(c->warmup_steps, -1.5)) / sqrt(c->schedule_channels);
    return vf_hyperparams_of(c->adam, rate, c->learning_rate, 0);
}

static int memory_hints(const vf_model *model, vf_memory_hint found[VF_MAX_MEMORY_HINTS]) {
    const glowtts_config *c = &((const glowtts *)model)->config;
    int count = 0, channels = c->wavenet.channels / 4 * 2, blocks = c->blocks / 2;
    if (channels)
        found[count++] =
            vf_memory_hint_of("model.hidden_channels_dec", channels, "a narrower decoder");
    if (blocks)
        found[count++] = vf_memory_hint_of("model.n_blocks_dec", blocks, "a shallower decoder");
    return count;
}

static const vf_component components[] = {{"generator", .declare = declare}, {0}};

static const vf_graph_def graphs[] = {
    {"train", vf_glowtts_build_step, VF_TRAIN},
    {"data_init", vf_glowtts_build_data_init, VF_DATA_INIT},
    {"eval", vf_glowtts_build_validation, VF_EVAL, .mean_axes = {VF_PER_FRAME, VF_PER_SYMBOL}},
    {"teacher_forcing", vf_glowtts_build_teacher_forced, VF_TEACHER_FORCING},
    {"encode", vf_glowtts_build_encoder, VF_GENERATE},
    {"decode", vf_glowtts_build_decoder, VF_GENERATE},
    {0}};

static const vf_text_model text = {GLOWTTS_EMBEDDING, symbols_for, check_clip,
                                   .speaker_tensors = {"emb_g.", ".cond_layer."},
                                   .needs_text_settings = true};

const vf_model_class vf_glowtts_class = {
    .name = "glowtts",
    .summary = "Glow-TTS, from text to a mel in one pass",
    .size = sizeof(glowtts),
    .config = &vf_glowtts_config,
    .components = components,
    .graphs = graphs,
    .text = &text,
    .init = init,
    .make_example = make_example,
    .schedule = schedule,
    .generate = vf_glowtts_generate,
    .memory_hints = memory_hints,
    .upstream = &vf_glowtts_upstream,
};
