// Tortoise as a run sees it: its examples, its rate of learning and its graphs.
#include "models/tortoise/tortoise.h"

#include "nn/fill.h"

#include <string.h>

// Of a recording of the voice, as Tortoise takes it to speak.
enum { VOICE_SAMPLES = 132300 };

static const vf_mel_settings features = {.rate = 22050,
                                         .fft_size = 1024,
                                         .hop = TORTOISE_HOP,
                                         .window_size = 1024,
                                         .bands = TORTOISE_BANDS,
                                         .reflected = 512,
                                         .high_hz = 8000,
                                         .floor = 1e-5F,
                                         .is_htk = true,
                                         .is_power = true};

static int64_t symbols_for(const vf_model *model, const int *ids, int count, float *symbols) {
    (void)model;
    for (int i = count; symbols && i--;)
        symbols[i] = (float)ids[i];
    return count;
}

static bool admits(const vf_model *model, vf_extent extent, const char *clip, vf_error *fault) {
    const tortoise_config *c = &((const tortoise *)model)->config;
    if (extent.symbols > c->most_tokens)
        return VF_FAIL(fault, VF_BAD_INPUT,
                       "%s has %d tokens, over the config's %d (max_text_length). Split it.", clip,
                       (int)extent.symbols, c->most_tokens);
    return (extent.frames - 1) * TORTOISE_HOP >= c->samples_a_code ||
           VF_FAIL(fault, VF_BAD_INPUT,
                   "%s is shorter than one code, which is %d samples. Remove it, or restore the "
                   "whole recording.",
                   clip, c->samples_a_code);
}

// Each frame goes `stride` numbers after the last.
static void normalise(float *to, int64_t stride, const float *mel, int64_t frames,
                      const float *norms) {
    for (int64_t frame = 0; frame < frames; frame++)
        for (int band = 0; band < TORTOISE_BANDS; band++)
            to[frame * stride + band] = mel[frame * TORTOISE_BANDS + band] / norms[band];
}

static bool listen(vf_model *model, vf_recording *recording, int64_t first, int64_t samples,
                   float *mel, vf_error *error) {
    tortoise *t = (tortoise *)model;
    if (!vf_analyser_read_stretch(&t->analyser, recording, first, samples, mel, error))
        return false;
    normalise(mel, TORTOISE_BANDS, mel, vf_tortoise_frames_of(samples), t->norms);
    return true;
}

static bool cut_windows(tortoise *t, const vf_source *source, float *mels, vf_error *error) {
    const tortoise_config *c = &t->config;
    int64_t slack = vf_max(vf_recording_length(source->recording) - c->window_samples, 0);
    for (int64_t i = 0; i < c->windows; i++) {
        int64_t first = vf_random_below(vf_random_key(source->key, "window"), i, slack + 1);
        if ((slack || !i) && !vf_analyser_read_stretch(&t->analyser, source->recording, first,
                                                       c->window_samples, t->window, error))
            return false;
        normalise(mels + i * TORTOISE_BANDS, (int64_t)c->windows * TORTOISE_BANDS, t->window,
                  vf_tortoise_frames_of(c->window_samples), t->window_norms);
    }
    return true;
}

static bool make_example(void *model, const vf_source *source, float *const *fields,
                         vf_error *error) {
    tortoise *t = model;
    const vf_script *script = &source->script;
    if (!source->codes)
        return VF_FAIL(error, VF_FAILED, "%s has not been encoded", source->path);
    symbols_for(&t->model, source->ids, script->id_count, fields[TORTOISE_TOKENS]);
    // The script's frames are what the step goes by, so a saved batch must give the same.
    int64_t fewest = (script->extent.frames - 1) * TORTOISE_HOP;
    *fields[TORTOISE_SAMPLES] =
        (float)vf_clamp(vf_recording_length(source->recording), fewest,
                        vf_min(fewest + TORTOISE_HOP - 1, t->config.most_samples));
    memcpy(fields[TORTOISE_CODES], source->codes, (size_t)script->code_count * sizeof(float));
    return cut_windows(t, source, fields[TORTOISE_WINDOWS], error);
}

static vf_fields fields_of(const tortoise *t) {
    const tortoise_config *c = &t->config;
    vf_fields fields = {
        4,
        {[TORTOISE_TOKENS] = {"padded_text", VF_PER_SYMBOL, 1, 1, c->text.size, "text_lengths"},
         [TORTOISE_SAMPLES] = {"wav_lengths", VF_PER_CLIP, 1, 1, c->most_samples + 1,
                               .counts_samples = true},
         [TORTOISE_WINDOWS] = {"paired_conditioning_mel", VF_PER_CLIP,
                               vf_tortoise_frames_of(c->window_samples),
                               c->windows * TORTOISE_BANDS, .planes = c->windows},
         [TORTOISE_CODES] = {"paired_mel_codes", VF_PER_CLIP, vf_tortoise_codes(c), 1,
                             c->audio.size}}};
    if (t->encodes_in_step)
        fields.items[TORTOISE_CODES] = (vf_field){
            "paired_mel", VF_PER_CLIP, vf_tortoise_frames_of(c->most_samples), TORTOISE_BANDS};
    return fields;
}

static vf_model describe(tortoise *t, vf_slot_range decoder) {
    const tortoise_config *c = &t->config;
    return (vf_model){
        .kind = &vf_tortoise_kind,
        .batch_size = c->batch_size,
        .steps = c->steps,
        .checkpoint_steps = c->checkpoint_steps,
        .is_for_fine_tuning = c->is_for_fine_tuning,
        .seed = c->seed,
        .examples = {fields_of(t), .make = make_example, .context = t},
        .host_bytes =
            vf_bytes_of(t) + vf_bytes_of(t->window) + vf_analyser_host_bytes(&t->analyser),
        .features = features,
        .frame_multiple = 1,
        .longest_text = INT32_MAX,
        .prior_channels = 2 * c->layers * c->width,
        .drawn_channels = 1,
        .longest_speech = {(int64_t)c->sampling.most_codes * vf_tortoise_frames_a_code(c),
                           vf_min(c->most_tokens, c->text.positions - 3)},
        .most_samples = c->most_samples,
        .most_symbols = c->most_tokens,
        .added_prior_rows = TORTOISE_ADDED_ROWS,
        .codec = {vf_tortoise_codes(c), VOICE_SAMPLES, c->width, decoder, t->norms}};
}

static void fill_norms(const vf_slot *slot, uint64_t seed, int64_t row, float *values) {
    (void)seed, (void)row;
    memcpy(values, slot->start.context, sizeof(float[TORTOISE_BANDS]));
}

static vf_slot_range declare_decoder(vf_model *model, vf_store *store) {
    tortoise *t = (tortoise *)model;
    vf_slot norms = vf_vector_slot(VF_CONSTANT, TORTOISE_BANDS, fill_norms);
    norms.start.context = t->norms;
    t->stored_norms = vf_store_add(store, norms, "mel_norms");
    vf_tortoise_declare_decoder(t, store, VF_CONSTANT);
    return (vf_slot_range){t->stored_norms + 1, store->slots.count};
}

// Returns the slots that are to be read from the DVAE's own file.
static vf_slot_range declare(tortoise *t, vf_purpose purpose, vf_store *store) {
    vf_tortoise_declare(t, store);
    if (t->encodes_in_step) {
        vf_tortoise_declare_encoder(t, store);
        vf_tortoise_declare_decoder(t, store, VF_BUFFER);
    }
    if (purpose == VF_FOR_TRAINING) {
        vf_adamw_declare(store);
        if (t->config.has_average)
            vf_average_declare(store);
        return (vf_slot_range){0};
    }
    return declare_decoder(&t->model, store);
}

static void close_model(vf_model *model) {
    tortoise *t = (tortoise *)model;
    vf_analyser_close(&t->analyser);
    vf_free(t->window);
    vf_free(t);
}

static vf_model *open_model(vf_config *config, vf_purpose purpose, vf_store *store) {
    tortoise *t = vf_alloc(1, sizeof *t, config->error);
    if (!t)
        return NULL;
    vf_numerics *numerics = purpose == VF_FOR_TRAINING ? &store->numerics : NULL;
    vf_slot_range decoder = {0};
    t->encodes_in_step = config->replays_mels;
    if (vf_tortoise_read_config(config, &t->config, numerics)) {
        decoder = declare(t, purpose, store);
        t->window = vf_alloc(vf_tortoise_frames_of(t->config.window_samples),
                             sizeof(float[TORTOISE_BANDS]), config->error);
        vf_analyser_open(&t->analyser, features, config->error);
        t->analyser.clamps = true;
    }
    if (config->error->status != VF_OK) {
        close_model(&t->model);
        return NULL;
    }
    t->model = describe(t, decoder);
    return &t->model;
}

static bool adopt_batch(vf_config *config, const vf_tensor_file *batch) {
    config->replays_mels =
        vf_tensor_file_find(batch, "paired_mel") && !vf_tensor_file_find(batch, "paired_mel_codes");
    return true;
}

static void rates(const vf_model *model, int64_t update, int64_t epoch,
                  float values[VF_RATE_COUNT]) {
    (void)epoch;
    const tortoise_config *c = &((const tortoise *)model)->config;
    double rate = vf_tortoise_learning_rate(&c->schedule, c->schedule.start_step + update);
    vf_adamw_rates(c->adam, rate, c->weight_decay, update, values);
    vf_adamw_group_decay(TORTOISE_UNDECAYED, rate, 0, values);
}

// The sizes are those of the weights that it starts from, so none of them is offered.
static int economies(const vf_model *model, vf_economy found[VF_MAX_ECONOMIES]) {
    const tortoise_config *c = &((const tortoise *)model)->config;
    int count = 0;
    if (c->has_average)
        found[count++] =
            (vf_economy){"train.ema_enabled=false", "no moving average of the weights"};
    if (c->windows > 1)
        found[count++] = vf_economy_of(TORTOISE_DATA "num_conditioning_candidates", 1,
                                       "one window of the voice for each clip");
    return count;
}

static void declare_encoder(vf_model *model, vf_store *store) {
    vf_tortoise_declare_encoder((tortoise *)model, store);
}

static void build_encoder(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    vf_shape frames = vf_even_shape(graph, extent->frames, TORTOISE_BANDS);
    vf_tensor mel = vf_input(graph, "mel", frames, (vf_axes){0});
    vf_output(graph, vf_tortoise_quantise(graph, (const tortoise *)model, mel), (vf_axes){0},
              "codes");
}

static const vf_codec codec = {vf_tortoise_find_dvae,   listen,
                               declare_encoder,         build_encoder,
                               vf_tortoise_build_voice, declare_decoder};

static const vf_text_model text = {
    .symbols_for = symbols_for,
    .admits = admits,
    .build_validation = vf_tortoise_build_validation,
    .validation_axes = {VF_PER_CLIP, VF_PER_CLIP},
    .build_encoder = vf_tortoise_build_prompt,
    .has_one_pace = true,
    .draw = vf_tortoise_draw,
    .build_stepper = vf_tortoise_build_stepper,
    .scratch_floats = vf_tortoise_scratch_floats,
    .build_decoder = vf_tortoise_build_decoder,
    .open_front_end = vf_tortoise_open_tokenizer,
    .codec = &codec,
};

const vf_model_kind vf_tortoise_kind = {
    .name = "tortoise",
    .schema = {vf_tortoise_presets, vf_tortoise_ignored_keys, TORTOISE_DATA "batch_size",
               "train.manual_seed", .text_section = "text.", .epochs_key = "train.niter",
               .whole_key = "networks.gpt.which_model_G",
               .absent_values = vf_tortoise_absent_values,
               .original_values = vf_tortoise_original_values,
               .unread_keys = vf_tortoise_unread_keys, .embedding = "text_embedding.weight",
               .lora_key = TORTOISE_LORA_KEY, .init_key = "path.pretrain_model_gpt",
               .continue_key = "path.resume_state", .included_key = TORTOISE_DVAE_CONFIG,
               .aliases = vf_tortoise_aliases, .changeable_keys = vf_tortoise_changeable_keys,
               .takes_yaml = true},
    .adopt_batch = adopt_batch,
    .open = open_model,
    .close = close_model,
    .build_step = vf_tortoise_build_step,
    .rates = rates,
    .text = &text,
    .economies = economies,
};
