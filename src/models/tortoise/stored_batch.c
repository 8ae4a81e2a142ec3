// What `replay --steps 0` takes from its batch in place of random draws.
#include "models/tortoise/synthesis.h"

enum { MAX_CLIPS = 1024 };

static const vf_file_tensor *if_present(vf_config *config, const char *name, vf_axes axes) {
    return vf_tensor_file_find(config->batch, name)
               ? vf_replay_input(config->batch, name, axes, config->error)
               : NULL;
}

static void adopt_voice(tortoise_synthesis *x, vf_config *config) {
    tortoise *t = &x->tortoise;
    tortoise_stored_batch *b = &x->stored;
    b->voice_noise =
        if_present(config, "voice_noise", (vf_axes){1, {vf_speaker_floats(&t->model)}});
    t->model.lacks_recordings = b->voice_noise != NULL;
    if (b->voice_noise)
        return;
    b->voice_mels = vf_replay_input(
        config->batch, "voice_mels",
        (vf_axes){3, {VF_UP_TO(MAX_CLIPS), VF_DVAE_BANDS, VF_UP_TO(t->voice_frames)}},
        config->error);
    b->diffusion_voice_mels = vf_replay_input(
        config->batch, "diffusion_voice_mels",
        (vf_axes){3, {VF_UP_TO(MAX_CLIPS), DIFFUSION_BANDS, VF_UP_TO(DIFFUSION_VOICE_FRAMES)}},
        config->error);
    if (b->voice_mels && b->diffusion_voice_mels) {
        t->voice_frames = (int)b->voice_mels->sizes[2];
        t->diffusion.config.voice_frames = (int)b->diffusion_voice_mels->sizes[2];
    }
}

static void adopt_candidates(tortoise_synthesis *x, vf_config *config) {
    tortoise_config *c = &x->tortoise.config;
    const vf_file_tensor *candidates = x->stored.candidates =
        if_present(config, "candidates",
                   (vf_axes){2, {VF_UP_TO(TORTOISE_MAX_CANDIDATES), VF_UP_TO(c->audio.positions)}});
    if (!candidates)
        return;
    c->sampling.candidates = (int)candidates->sizes[0];
    c->sampling.max_codes = (int)candidates->sizes[1];
    if (c->sampling.max_codes < TORTOISE_ENDING_CODES)
        vf_error_set(config->error, VF_BAD_INPUT,
                     "%s: its candidates are too short to be given an ending. Fill them to %d "
                     "codes or more.",
                     config->batch->file.path, TORTOISE_ENDING_CODES);
}

static void adopt_noise(tortoise_synthesis *x, vf_config *config) {
    const tortoise *t = &x->tortoise;
    tortoise_stored_batch *b = &x->stored;
    int64_t frames = vf_diffusion_frames(t->config.sampling.max_codes);
    b->diffusion_noise = if_present(
        config, "diffusion_noise",
        (vf_axes){3, {t->diffusion.config.sampling.steps, DIFFUSION_BANDS, VF_UP_TO(frames)}});
    b->vocoder_noise = if_present(
        config, "vocoder_noise",
        (vf_axes){2, {t->vocoder.config.noise_channels, VF_UP_TO(frames + UNIVNET_ADDED_FRAMES)}});
    b->noise = vf_alloc_reserved(vf_max(b->diffusion_noise ? b->diffusion_noise->elements : 1,
                                        b->vocoder_noise ? b->vocoder_noise->elements : 1),
                                 sizeof(float), config->error);
    b->first_output =
        vf_alloc_reserved(frames * 3, sizeof(float[2 * DIFFUSION_BANDS]), config->error);
}

void vf_tortoise_adopt_batch(tortoise_synthesis *x, vf_config *config) {
    adopt_voice(x, config);
    adopt_candidates(x, config);
    adopt_noise(x, config);
}

int vf_tortoise_read_candidates(const tortoise_synthesis *x, const vf_replay *replay,
                                vf_error *error) {
    const tortoise_config *c = &x->tortoise.config;
    const vf_file_tensor *tensor = x->stored.candidates;
    float *codes = x->tortoise.candidates.codes;
    if (!vf_replay_read_ids(replay, tensor, 0, tensor->elements, c->audio.size, codes, error))
        return 0;
    for (int i = 0; i < c->sampling.candidates; i++, codes += c->sampling.max_codes) {
        int length = 0;
        for (; length < c->sampling.max_codes && codes[length] != (float)c->audio.stop; length++)
            if (codes[length] >= (float)c->sampling.drawn_codes)
                return VF_FAIL(error, VF_BAD_INPUT,
                               "%s: a candidate holds %g, which CLVP has no row for. Give codes "
                               "below %d, and the stop code.",
                               replay->batch->file.path, codes[length], c->sampling.drawn_codes);
        x->tortoise.candidates.lengths[i] = length;
    }
    return c->sampling.candidates;
}

bool vf_tortoise_read_noise(const tortoise_synthesis *x, const vf_replay *replay,
                            const vf_file_tensor *tensor, int64_t frames, tortoise_noise *noise,
                            vf_error *error) {
    if (!tensor)
        return true;
    if (tensor->sizes[tensor->rank - 1] != frames)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s: \"%s\" is %s, but the best candidate needs %" PRId64 " frames of it. "
                       "Give the weights and the config that the batch was made with.",
                       replay->batch->file.path, tensor->name,
                       vf_sizes_text(tensor->rank, tensor->sizes).text, frames);
    noise->stored = x->stored.noise;
    return vf_replay_read(replay, tensor, 0, tensor->elements, x->stored.noise, error);
}

bool vf_tortoise_record_first_output(const tortoise_synthesis *x, vf_replay *replay, int64_t frames,
                                     vf_error *error) {
    const int64_t channels = 2 * (int64_t)DIFFUSION_BANDS, passes = 2;
    float *both = x->stored.first_output, *one = both + frames * passes * channels;
    for (int pass = 0; pass < passes; pass++) {
        for (int64_t frame = 0; frame < frames; frame++)
            memcpy(one + frame * channels, both + (frame * passes + pass) * channels,
                   (size_t)channels * sizeof *one);
        if (!vf_replay_record_frames(replay, "diffusion_first",
                                     (vf_axes){3, {passes, channels, frames}}, pass, one, error))
            return false;
    }
    return true;
}
