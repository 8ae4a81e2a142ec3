// HiFi-GAN as a run sees it: its tensors, its examples and its schedule.
#include "models/hifigan/hifigan.h"

#include "base/random.h"

#include <string.h>

// Fixed in the original's code, not in its config.
#define CLIP_LEVEL 0.95F

static void close_model(vf_model *model) {
    hifigan *h = (hifigan *)model;
    vf_mel_close(h->input_analysis);
    vf_mel_close(h->target_analysis);
    vf_free(h);
}

// Random frames of a stored mel, and their samples. As in the original, the last frame is left out
// where there is a choice, and a short mel is filled up with zeros.
static bool make_paired_example(hifigan *h, const vf_source *source, float *const *fields,
                                vf_error *error) {
    const vf_pair *pair = &source->mel->pair;
    int64_t samples = h->config.segment, hop = h->config.mel.hop, frames = samples / hop;
    int64_t first = vf_random_below(source->key, 0, vf_max(pair->frames - frames, 1));
    int64_t held = vf_min(frames, pair->frames);
    float *mel = fields[HIFIGAN_MEL], *audio = fields[HIFIGAN_AUDIO];
    if (!vf_paired_mel_read(source->mel, first, held, mel, error) ||
        !vf_recording_read(source->recording, (pair->shift + first) * hop, held * hop, audio,
                           error))
        return false;
    memset(mel + held * HIFIGAN_BANDS, 0, (size_t)(frames - held) * HIFIGAN_BANDS * sizeof *mel);
    memset(audio + held * hop, 0, (size_t)(samples - held * hop) * sizeof *audio);
    vf_mel_frames(h->target_analysis, (vf_excerpt){audio, 0, samples}, 0, frames,
                  fields[HIFIGAN_TARGET]);
    return true;
}

// A random segment of the clip, or all of it and then zeros. The segment's own ends are mirrored.
static bool make_example(void *model, const vf_source *source, float *const *fields,
                         vf_error *error) {
    hifigan *h = model;
    if (source->mel)
        return make_paired_example(h, source, fields, error);
    vf_recording *clip = source->recording;
    int64_t samples = h->config.segment, frames = samples / h->config.mel.hop;
    int64_t start =
        vf_random_below(source->key, 0, vf_max(vf_recording_length(clip) - samples, 0) + 1);
    if (!vf_recording_read(clip, start, samples, fields[HIFIGAN_AUDIO], error))
        return false;
    vf_excerpt segment = {fields[HIFIGAN_AUDIO], 0, samples};
    vf_mel_frames(h->input_analysis, segment, 0, frames, fields[HIFIGAN_MEL]);
    vf_mel_frames(h->target_analysis, segment, 0, frames, fields[HIFIGAN_TARGET]);
    return true;
}

static void prepare_training(hifigan *h, vf_store *store) {
    vf_hifigan_declare_discriminators(h->discriminators, &h->config, store);
    h->loss_mel = vf_log_mel_declare(store, &h->config.loss_mel);
    vf_adamw_declare(store);
    h->input_analysis = vf_mel_open(h->config.mel, store->error);
    h->target_analysis = vf_mel_open(h->config.loss_mel, store->error);
    if (h->input_analysis && h->target_analysis)
        h->model.host_bytes +=
            vf_mel_host_bytes(h->input_analysis) + vf_mel_host_bytes(h->target_analysis);
}

static vf_model *open_model(vf_config *config, vf_purpose purpose, vf_store *store) {
    hifigan *h = vf_alloc(1, sizeof *h, config->error);
    if (!h)
        return NULL;
    const hifigan_config *c = &h->config;
    if (vf_hifigan_read_config(config, &h->config)) {
        int frames = c->segment / c->mel.hop;
        const vf_fields fields = {
            3,
            {[HIFIGAN_MEL] = {"mel", VF_PER_CLIP, frames, HIFIGAN_BANDS},
             [HIFIGAN_AUDIO] = {"audio", VF_PER_CLIP, c->segment, 1},
             [HIFIGAN_TARGET] = {"mel_loss", VF_PER_CLIP, frames, HIFIGAN_BANDS}}};
        h->model = (vf_model){.kind = &vf_hifigan_kind,
                              .batch_size = c->batch_size,
                              .epochs = c->epochs,
                              .min_steps = c->min_steps,
                              .seed = c->seed,
                              .examples = {fields, CLIP_LEVEL, make_example, h},
                              .example_seconds = (double)c->segment / c->mel.rate,
                              .features = c->mel,
                              .judged_features = c->loss_mel,
                              .context_frames = vf_hifigan_context_frames(c)};
        vf_hifigan_declare_generator(&h->generator, c, store);
        if (purpose == VF_FOR_TRAINING)
            prepare_training(h, store);
    }
    if (config->error->status == VF_OK)
        return &h->model;
    close_model(&h->model);
    return NULL;
}

static bool adopt_batch(vf_config *config, const vf_tensor_file *batch) {
    const vf_file_tensor *audio = vf_tensor_file_find(batch, "audio");
    if (!audio || audio->rank != 2)
        return VF_FAIL(
            config->error, VF_BAD_INPUT,
            "%s has no tensor \"audio\" of shape [clips, samples]. A HiFi-GAN batch holds "
            "that, \"mel\" and \"mel_loss\".",
            batch->file.path);
    return vf_config_put(config, "segment_size", json_integer(audio->sizes[1]), batch->file.path);
}

double vf_hifigan_rate_share(hifigan_decay decay, int64_t update, int64_t epoch) {
    int64_t decays = decay.min_interval ? vf_min(epoch, (update - 1) / decay.min_interval) : epoch;
    return pow(decay.factor, (double)decays);
}

static void rates(const vf_model *model, int64_t update, int64_t epoch,
                  float values[VF_RATE_COUNT]) {
    const hifigan_config *c = &((const hifigan *)model)->config;
    double rate = c->learning_rate * vf_hifigan_rate_share(c->decay, update, epoch);
    vf_adamw_rates(c->adam, rate, HIFIGAN_WEIGHT_DECAY, update, values);
}

static void build_vocoder(const vf_model *model, vf_graph *graph, int64_t frames) {
    vf_tensor mel =
        vf_input(graph, "mel", vf_even_shape(graph, frames, HIFIGAN_BANDS), (vf_axes){0});
    vf_tensor audio = vf_hifigan_generate(graph, &((const hifigan *)model)->generator, mel);
    vf_output(graph, audio, (vf_axes){0}, "audio");
}

static int economies(const vf_model *model, vf_economy found[VF_MAX_ECONOMIES]) {
    const hifigan_config *c = &((const hifigan *)model)->config;
    int count = 0, eighths = c->discriminator_eighths / 2, channels = c->channels / 2;
    int segment = c->segment / c->mel.hop / 2 * c->mel.hop;
    if (eighths)
        found[count++] = vf_economy_of("discriminator_width", eighths / 8.0,
                                       "narrower discriminators, which the original cannot load");
    if (channels >> c->stages)
        found[count++] = vf_economy_of("upsample_initial_channel", channels, "a smaller generator");
    if (segment > c->mel.fft_size)
        found[count++] = vf_economy_of("segment_size", segment, "shorter examples");
    return count;
}

static const char *const audio_keys[] = {"sampling_rate", "n_fft", "hop_size", "win_size",
                                         "num_mels",      "fmin",  "fmax",     NULL};

const vf_model_kind vf_hifigan_kind = {
    .name = "hifigan",
    .schema = {vf_hifigan_presets, vf_hifigan_ignored_keys, "batch_size", "seed",
               .epochs_key = "epochs", .original_values = vf_hifigan_original_values,
               .audio_keys = audio_keys},
    .adopt_batch = adopt_batch,
    .open = open_model,
    .close = close_model,
    .build_step = vf_hifigan_build_step,
    .rates = rates,

    .build_vocoder = build_vocoder,
    .economies = economies,
};
