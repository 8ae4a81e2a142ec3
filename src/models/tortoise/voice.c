// Whom Tortoise speaks as: a vector for the GPT, and in the whole synthesis a second one for the
// diffusion decoder. Each is the mean over some recordings, or is drawn at random.
#include "models/tortoise/synthesis.h"

#include "base/random.h"

#define RANDOM_SLOPE 0.2F
#define RANDOM_RATE 0.1F // the layers' weights are stored over this share of the learning rate

static void add_to_mean(float *mean, const float *vector, int floats, int64_t count) {
    for (int i = 0; i < floats; i++)
        mean[i] += vector[i] / (float)count;
}

void vf_tortoise_build_speaker_encoder(const vf_model *model, vf_graph *graph,
                                       const vf_lengths *lengths) {
    (void)lengths;
    const tortoise *t = (const tortoise *)model;
    vf_tensor mel = vf_fixed_length_input(graph, "mel", t->voice_frames, VF_DVAE_BANDS);
    vf_output(graph, vf_conditioning_vectors(graph, &t->gpt.conditioning, mel, true), (vf_axes){0},
              "embedding");
}

// Of the mel that is in the graph's buffer.
static bool add_gpt_vector(const vf_model *model, vf_runner *runner, int64_t clips,
                           float *embedding, vf_error *error) {
    if (!vf_run(runner, "encode_speaker", (vf_lengths){0}, error))
        return false;
    add_to_mean(embedding, vf_buffer_of(runner, "encode_speaker", "embedding"),
                model->speaker_floats[0], clips);
    return true;
}

static bool add_diffusion_vector(const vf_model *model, vf_runner *runner, const float *mel,
                                 int64_t clips, float *embedding, vf_error *error) {
    const float *vector = vf_diffusion_embed_voice(model, runner, mel, error);
    if (vector)
        add_to_mean(embedding + model->speaker_floats[0], vector, model->speaker_floats[1], clips);
    return vector != NULL;
}

// A long recording is cropped at random.
static bool read_crop(vf_model *model, const vf_reference_clips *clips, int index, float *mel,
                      vf_error *error) {
    vf_recording *recording = clips->open(clips->context, index, error);
    if (!recording)
        return false;
    int64_t slack = vf_max(vf_recording_length(recording) - TORTOISE_VOICE_SAMPLES, 0);
    int64_t first = vf_random_below(vf_random_key(model->seed, "crop"), (uint64_t)index, slack + 1);
    return vf_read_normalised_mel(&model->mel_extractor, ((tortoise *)model)->norms, recording,
                                  first, TORTOISE_VOICE_SAMPLES, mel, error);
}

// Without recordings, the mel stays flat.
bool vf_tortoise_embed_speaker(vf_model *model, vf_runner *runner, const vf_reference_clips *clips,
                               float *embedding, vf_error *error) {
    float *mel = vf_buffer_of(runner, "encode_speaker", "mel");
    for (int i = 0, count = (int)vf_max(clips->count, 1); i < count; i++)
        if ((clips->count && !read_crop(model, clips, i, mel, error)) ||
            !add_gpt_vector(model, runner, count, embedding, error))
            return false;
    return true;
}

// ---- A random voice: for each vector, StyleGAN's mapping network (Karras et al., 2019).

static void declare_mapping(vf_model *model, vf_params *params, int part, const char *prefix) {
    vf_linear_layer *layers = ((tortoise_synthesis *)model)->mappings[part];
    const vf_scope root = {params}, scope = vf_scope_within(&root, "%slayers.", prefix);
    for (int i = 0, width = model->speaker_floats[part]; i < TORTOISE_MAPPING_LAYERS; i++)
        layers[i] = vf_linear_declare(&scope, width, width, 2, vf_fill_normal,
                                      (char[]){(char)('0' + i), 0});
}

void vf_tortoise_declare_random_gpt_voice(vf_model *model, vf_params *params) {
    declare_mapping(model, params, 0, TORTOISE_RANDOM_GPT_PREFIX);
}

void vf_tortoise_declare_random_diffusion_voice(vf_model *model, vf_params *params) {
    declare_mapping(model, params, 1, TORTOISE_RANDOM_DIFFUSION_PREFIX);
}

static vf_tensor map_noise(const vf_model *model, vf_graph *graph, int part, vf_tensor x) {
    const vf_linear_layer *layers = ((const tortoise_synthesis *)model)->mappings[part];
    for (int i = 0; i < TORTOISE_MAPPING_LAYERS - 1; i++) {
        x = vf_scale(graph, x, 1 / sqrtf((float)model->speaker_floats[part]));
        x = vf_leaky_relu(graph, vf_linear_apply(graph, layers[i], x), RANDOM_SLOPE);
        x = vf_scale(graph, x, sqrtf(2) * RANDOM_RATE);
    }
    return vf_linear_apply(graph, layers[TORTOISE_MAPPING_LAYERS - 1], x);
}

void vf_tortoise_build_random_voice(const vf_model *model, vf_graph *graph,
                                    const vf_lengths *lengths) {
    (void)lengths;
    const int *floats = model->speaker_floats;
    vf_tensor noise = vf_fixed_length_input(graph, "noise", 1, vf_speaker_floats(model));
    vf_tensor first = map_noise(model, graph, 0, vf_channels_of(graph, noise, 0, floats[0]));
    vf_tensor second =
        map_noise(model, graph, 1, vf_channels_of(graph, noise, floats[0], floats[1]));
    vf_output(graph, vf_concat_channels(graph, first, second), (vf_axes){0}, "embedding");
}

// From the noise that is in the graph's buffer.
static bool map_to_voice(const vf_model *model, vf_runner *runner, float *embedding,
                         vf_error *error) {
    if (!vf_run(runner, "random_voice", (vf_lengths){0}, error))
        return false;
    memcpy(embedding, vf_buffer_of(runner, "random_voice", "embedding"),
           (size_t)vf_speaker_floats(model) * sizeof *embedding);
    return true;
}

static bool draw_voice(const vf_model *model, vf_runner *runner, float *embedding,
                       vf_error *error) {
    float *noise = vf_buffer_of(runner, "random_voice", "noise");
    for (int i = 0; i < vf_speaker_floats(model); i++)
        noise[i] = (float)vf_random_normal(vf_random_key(model->seed, "voice"), (uint64_t)i);
    return map_to_voice(model, runner, embedding, error);
}

// ---- Both vectors. All recordings pass one network, and then the other, so each is loaded once.

bool vf_tortoise_embed_voice(vf_model *model, vf_runner *runner, const vf_reference_clips *clips,
                             float *embedding, vf_error *error) {
    if (!clips->count)
        return draw_voice(model, runner, embedding, error);
    if (!vf_tortoise_embed_speaker(model, runner, clips, embedding, error))
        return false;
    diffusion_mel_reader *reader = &((tortoise_synthesis *)model)->mel_reader;
    for (int i = 0; i < clips->count; i++) {
        vf_recording *recording = clips->open(clips->context, i, error);
        const float *mel = recording ? vf_diffusion_mel_read(reader, recording, error) : NULL;
        if (!mel || !add_diffusion_vector(model, runner, mel, clips->count, embedding, error))
            return false;
    }
    return true;
}

static bool embed_stored_mels(vf_model *model, vf_runner *runner, const vf_replay *replay,
                              float *embedding, vf_error *error) {
    const tortoise_synthesis *x = (const tortoise_synthesis *)model;
    const vf_file_tensor *mels = x->stored.voice_mels;
    float *mel = vf_buffer_of(runner, "encode_speaker", "mel");
    for (int64_t i = 0; i < mels->sizes[0]; i++)
        if (!vf_replay_read_frames(replay, mels, i, mel, error) ||
            !add_gpt_vector(model, runner, mels->sizes[0], embedding, error))
            return false;
    mels = x->stored.diffusion_voice_mels;
    mel = x->mel_reader.frames;
    for (int64_t i = 0; i < mels->sizes[0]; i++)
        if (!vf_replay_read_frames(replay, mels, i, mel, error) ||
            !add_diffusion_vector(model, runner, mel, mels->sizes[0], embedding, error))
            return false;
    return true;
}

bool vf_tortoise_replay_voice(vf_model *model, vf_runner *runner, vf_replay *replay,
                              float *embedding, vf_error *error) {
    const vf_file_tensor *noise = ((const tortoise_synthesis *)model)->stored.voice_noise;
    const int *floats = model->speaker_floats;
    bool ok = noise ? vf_replay_read(replay, noise, 0, noise->elements,
                                     vf_buffer_of(runner, "random_voice", "noise"), error) &&
                          map_to_voice(model, runner, embedding, error)
                    : embed_stored_mels(model, runner, replay, embedding, error);
    return ok &&
           vf_replay_record(replay, "voice_latent", (vf_axes){1, {floats[0]}}, embedding, error) &&
           vf_replay_record(replay, "diffusion_latent", (vf_axes){1, {floats[1]}},
                            embedding + floats[0], error);
}
