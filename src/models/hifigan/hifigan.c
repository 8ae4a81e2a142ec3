// HiFi-GAN as a run sees it: its tensors, its examples and its schedule.
#include "models/hifigan/hifigan.h"

#include "models/chunks.h"

// Both are fixed in the original's code, not in its config.
#define CLIP_LEVEL 0.95F
#define WEIGHT_DECAY 0.01

// Of a segment, whose own ends are mirrored.
static bool make_mel(const hifigan *h, const vf_mel *shared, const float *audio, float *frames,
                     vf_error *error) {
    int64_t samples = h->config.segment;
    vf_mel *mel = vf_mel_fork(shared, error);
    if (!mel)
        return false;
    vf_mel_frames(mel, (vf_excerpt){audio, 0, samples}, 0, samples / h->model.features.hop, frames);
    vf_mel_close(mel);
    return true;
}

// Random frames of a stored mel, and their samples. As in the original, the last frame is left out
// where there is a choice, and a short mel is filled up with zeros.
static bool make_paired_example(const hifigan *h, const vf_source *source, float *const *fields,
                                vf_error *error) {
    const vf_pair *pair = &source->mel->pair;
    int64_t samples = h->config.segment, hop = h->model.features.hop, frames = samples / hop;
    int64_t first = vf_random_below(source->key, 0, vf_max(pair->frames - frames, 1));
    int64_t held = vf_min(frames, pair->frames);
    float *mel = fields[HIFIGAN_MEL], *audio = fields[HIFIGAN_AUDIO];
    if (!vf_paired_mel_read(source->mel, first, held, mel, error) ||
        !vf_recording_read(source->recording, (pair->shift + first) * hop, held * hop, audio,
                           error))
        return false;
    memset(mel + held * HIFIGAN_BANDS, 0, (size_t)(frames - held) * HIFIGAN_BANDS * sizeof *mel);
    memset(audio + held * hop, 0, (size_t)(samples - held * hop) * sizeof *audio);
    return make_mel(h, h->target_mel, audio, fields[HIFIGAN_TARGET], error);
}

// A random segment of the clip, or all of it and then zeros.
static bool make_example(const vf_model *model, const vf_source *source, float *const *fields,
                         vf_error *error) {
    const hifigan *h = (const hifigan *)model;
    if (source->mel)
        return make_paired_example(h, source, fields, error);
    vf_recording *clip = source->recording;
    int64_t samples = h->config.segment;
    int64_t start =
        vf_random_below(source->key, 0, vf_max(vf_recording_length(clip) - samples, 0) + 1);
    float *audio = fields[HIFIGAN_AUDIO];
    return vf_recording_read(clip, start, samples, audio, error) &&
           make_mel(h, h->input_mel, audio, fields[HIFIGAN_MEL], error) &&
           make_mel(h, h->target_mel, audio, fields[HIFIGAN_TARGET], error);
}

static void init(vf_model *model, vf_config *config) {
    hifigan *h = (hifigan *)model;
    const hifigan_config *c = &h->config;
    const vf_mel_settings *mel = &model->features;
    if (!vf_hifigan_read_config(config, h))
        return;
    int frames = c->segment / mel->hop;
    const vf_fields fields = {
        3,
        {[HIFIGAN_MEL] = {"mel", VF_PER_CLIP, frames, HIFIGAN_BANDS},
         [HIFIGAN_AUDIO] = {"audio", VF_PER_CLIP, c->segment, 1},
         [HIFIGAN_TARGET] = {"mel_loss", VF_PER_CLIP, frames, HIFIGAN_BANDS}}};
    model->examples = (vf_example_spec){fields, CLIP_LEVEL};
    model->example_seconds = (double)c->segment / mel->rate;
    model->makes_waveform = true;
    model->context_frames = vf_generator_context_frames(&c->generator);
    if (model->phases & VF_EVAL) // a frame of the audio's mel reaches into its neighbours' samples
        model->context_frames += (int)vf_ceil_div(mel->reflected, mel->hop);
    if (model->phases & VF_TRAIN) {
        h->input_mel = vf_mel_open(*mel, config->error);
        h->target_mel = vf_mel_open(model->loss_features, config->error);
        vf_charge(vf_mel_fork_bytes(h->input_mel));
    }
}

static void close_model(vf_model *model) {
    vf_mel_close(((hifigan *)model)->input_mel);
    vf_mel_close(((hifigan *)model)->target_mel);
}

static void declare_generator(vf_model *model, vf_params *params) {
    hifigan *h = (hifigan *)model;
    vf_generator_declare(&h->generator, &h->config.generator, params, "generator");
}

static void declare_discriminators(vf_model *model, vf_params *params) {
    static const int periods[HIFIGAN_DISCRIMINATORS] = {2, 3, 5, 7, 11};
    hifigan *h = (hifigan *)model;
    for (int i = 0; i < HIFIGAN_DISCRIMINATORS; i++) {
        int scale = i - HIFIGAN_PERIODS;
        vf_discriminator_spec spec = {periods[i], scale, h->config.discriminator_eighths,
                                      scale ? VF_WEIGHT_NORMED : VF_SPECTRALLY_NORMED};
        char name[VF_NAME_BYTES];
        snprintf(name, sizeof name, "%s.discriminators.%d", periods[i] ? "mpd" : "msd",
                 periods[i] ? i : scale);
        vf_discriminator_declare(&h->discriminators[i], spec, params, name);
    }
    h->loss_mel = vf_log_mel_declare(params, &model->loss_features);
}

double vf_hifigan_rate_share(hifigan_decay decay, int64_t update, int64_t epoch) {
    int64_t decays = decay.min_interval ? vf_min(epoch, (update - 1) / decay.min_interval) : epoch;
    return pow(decay.factor, (double)decays);
}

static vf_hyperparams schedule(const vf_model *model, int group, int64_t update, int64_t epoch) {
    (void)group;
    const hifigan_config *c = &((const hifigan *)model)->config;
    double rate = c->learning_rate * vf_hifigan_rate_share(c->decay, update, epoch);
    return vf_hyperparams_of(c->adam, rate, c->learning_rate, WEIGHT_DECAY);
}

static void build_vocoder(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    vf_tensor mel = vf_fixed_length_input(graph, "frames", lengths->frames, HIFIGAN_BANDS);
    vf_tensor audio = vf_generator_apply(graph, &((const hifigan *)model)->generator, mel, VF_NONE);
    vf_output(graph, audio, (vf_axes){0}, "audio");
}

static int memory_hints(const vf_model *model, vf_memory_hint found[VF_MAX_MEMORY_HINTS]) {
    const hifigan_config *c = &((const hifigan *)model)->config;
    int count = 0, eighths = c->discriminator_eighths / 2, channels = c->generator.channels / 2;
    int segment = c->segment / model->features.hop / 2 * model->features.hop;
    if (eighths)
        found[count++] =
            vf_memory_hint_of("discriminator_width", eighths / 8.0,
                              "narrower discriminators, which the original cannot load");
    if (channels >> c->generator.stages)
        found[count++] =
            vf_memory_hint_of("upsample_initial_channel", channels, "a smaller generator");
    if (segment > model->features.fft_size)
        found[count++] = vf_memory_hint_of("segment_size", segment, "shorter examples");
    return count;
}

static const vf_component components[] = {{"generator", .declare = declare_generator},
                                          {"discriminators", VF_TRAIN, declare_discriminators},
                                          {0}};

static const vf_graph_def graphs[] = {{"train", vf_hifigan_build_step, VF_TRAIN},
                                      {VF_VOCODER_GRAPH, build_vocoder, VF_GENERATE},
                                      {0}};

const vf_model_class vf_hifigan_class = {
    .name = "hifigan",
    .summary = "HiFi-GAN, a vocoder",
    .size = sizeof(hifigan),
    .config = &vf_hifigan_config,
    .components = components,
    .graphs = graphs,
    .init = init,
    .make_example = make_example,
    .schedule = schedule,
    .generate = vf_generate_in_chunks,
    .close = close_model,
    .memory_hints = memory_hints,
    .upstream = &vf_hifigan_upstream,
};
