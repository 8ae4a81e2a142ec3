// Tacotron 2 as a run sees it: its examples, its rate of learning and its graphs.
#include "models/tacotron2/tacotron2.h"

#include "models/centred_mel.h"

static int64_t symbols_for(const vf_model *model, const int *ids, int count, float *symbols) {
    (void)model;
    for (int i = 0; symbols && i < count; i++)
        symbols[i] = (float)ids[i];
    return count;
}

static bool make_example(void *model, const vf_source *source, float *const *fields,
                         vf_error *error) {
    tacotron *t = model;
    symbols_for(&t->model, source->ids, source->script.id_count, fields[TACOTRON_SYMBOLS]);
    return vf_centred_mel_read(&t->analyser, source, fields[TACOTRON_MEL], error);
}

static vf_model describe(tacotron *t) {
    const tacotron_config *c = &t->config;
    const vf_fields fields = {
        2,
        {[TACOTRON_SYMBOLS] = {"text_padded", VF_PER_SYMBOL, 1, 1, c->symbols, "input_lengths"},
         [TACOTRON_MEL] = {"mel_padded", VF_PER_FRAME, 1, c->mel.bands,
                           .lengths_name = "output_lengths"}}};
    return (vf_model){.kind = &vf_tacotron2_kind,
                      .batch_size = c->batch_size,
                      .epochs = c->epochs,
                      .min_steps = c->min_steps,
                      .checkpoint_steps = c->checkpoint_steps,
                      .seed = c->seed,
                      .examples = {fields, .make = make_example, .context = t},
                      .host_bytes = vf_bytes_of(t) + vf_analyser_host_bytes(&t->analyser),
                      .features = c->mel,
                      .frame_multiple = 1,
                      .longest_text = INT32_MAX,
                      .takes_stored_mels = c->stored_mels,
                      .prior_channels = c->encoder.channels + c->attention_channels,
                      .drawn_channels = c->mel.bands};
}

static void close_model(vf_model *model) {
    vf_analyser_close(&((tacotron *)model)->analyser);
    vf_free(model);
}

static vf_model *open_model(vf_config *config, vf_purpose purpose, vf_store *store) {
    tacotron *t = vf_alloc(1, sizeof *t, config->error);
    if (!t)
        return NULL;
    if (vf_tacotron_read_config(config, &t->config))
        vf_tacotron_declare(t, store);
    if (purpose == VF_FOR_TRAINING)
        vf_adamw_declare(store);
    if (config->error->status != VF_OK ||
        (purpose != VF_FOR_SYNTHESIS &&
         !vf_analyser_open(&t->analyser, t->config.mel, config->error))) {
        close_model(&t->model);
        return NULL;
    }
    t->model = describe(t);
    return &t->model;
}

static void rates(const vf_model *model, int64_t update, int64_t epoch,
                  float values[VF_RATE_COUNT]) {
    (void)epoch;
    const tacotron_config *c = &((const tacotron *)model)->config;
    vf_adamw_rates(c->adam, c->learning_rate, 0, update, values);
}

static int economies(const vf_model *model, vf_economy found[VF_MAX_ECONOMIES]) {
    const tacotron_config *c = &((const tacotron *)model)->config;
    int count = 0, units = c->decoder_units / 2, channels = c->postnet.channels / 2;
    if (units)
        found[count++] = vf_economy_of("decoder_rnn_dim", units, "a narrower decoder");
    if (channels)
        found[count++] = vf_economy_of("postnet_embedding_dim", channels, "a narrower postnet");
    return count;
}

static const vf_text_model text = {
    .symbols_for = symbols_for,
    .build_validation = vf_tacotron_build_validation,
    .validation_axes = {VF_PER_FRAME, VF_PER_FRAME},
    .build_teacher_forced = vf_tacotron_build_teacher_forced,
    .build_encoder = vf_tacotron_build_encoder,
    .draw = vf_tacotron_draw,
    .build_stepper = vf_tacotron_build_stepper,
    .scratch_floats = vf_tacotron_scratch_floats,
    .build_decoder = vf_tacotron_build_postnet,
};

static const char *const audio_keys[] = {
    "sampling_rate",  "filter_length", "hop_length", "win_length",
    "n_mel_channels", "mel_fmin",      "mel_fmax",   NULL};

const vf_model_kind vf_tacotron2_kind = {
    .name = "tacotron2",
    .schema = {vf_tacotron_presets, vf_tacotron_ignored_keys, "batch_size", "seed",
               .text_section = "", .epochs_key = "epochs", .fresh_key = "ignore_layers",
               .original_values = vf_tacotron_original_values,
               .unread_keys = vf_tacotron_unread_keys, .embedding = "embedding.weight",
               .takes_pairs = true, .mel_top_key = "mel_fmax", .hop_key = "hop_length",
               .window_keys = {"win_length", "filter_length"}, .audio_keys = audio_keys},
    .adopt_batch = vf_tacotron_adopt_batch,
    .open = open_model,
    .close = close_model,
    .build_step = vf_tacotron_build_step,
    .rates = rates,
    .text = &text,
    .economies = economies,
};
