// The settings of synthesis, and the room that it works in.
#include "models/generator_config.h"
#include "models/xtts/xtts.h"

enum { MAX_CHANNELS = 16384, MAX_RATE = 384000, MAX_HOP = 4096 };

// The pixels of a clip's mel are numbered in floats.
enum { MAX_CLIP_SECONDS = 600, MAX_CHUNK_SECONDS = 120 };

// The tables of positions have so many rows that the original leaves unused.
enum { SPARE_CODE_POSITIONS = 6 };

static const vf_generator_keys generator_keys = {
    .block_kernel_sizes = "hifigan_decoder.resblock_kernel_sizes_decoder",
    .dilations = "hifigan_decoder.resblock_dilation_sizes_decoder",
    .rates = "hifigan_decoder.upsample_rates_decoder",
    .upsample_kernel_sizes = "hifigan_decoder.upsample_kernel_sizes_decoder",
    .channels = "hifigan_decoder.upsample_initial_channel_decoder"};

static int64_t read_samples(vf_config *config, const char *key, double low, double high) {
    return (int64_t)(vf_config_number(config, key, low, high) * vf_dvae_mel.rate);
}

static xtts_reference_config read_references(vf_config *config) {
    xtts_reference_config r = {read_samples(config, "max_ref_len", 1, MAX_CLIP_SECONDS)};
    r.joined = read_samples(config, "gpt_cond_len", -1, 1e6);
    r.joined = r.joined > 0 ? r.joined : INT64_MAX;
    r.chunk = vf_min(read_samples(config, "gpt_cond_chunk_len", 1, MAX_CHUNK_SECONDS), r.joined);
    r.is_normalised = vf_config_flag(config, "sound_norm_refs");
    vf_config_require(config, "gpt_cond_len", r.joined >= vf_dvae_mel.rate,
                      "be 1 second or more, or -1 for all");
    return r;
}

// For a width that only repeats that of another key.
static void follow(vf_config *config, const char *key, int width, const char *leader) {
    if (vf_config_is_from_preset(config, key))
        vf_config_rewrite(config, key, json_integer(width));
    vf_config_require(config, key, vf_config_int(config, key, 1, MAX_CHANNELS) == width,
                      "equal %s, which is %d", leader, width);
}

static void read_stages(vf_config *config, const char *key, int high, int *values) {
    int count = vf_config_integers(config, key, -1, high, values, XTTS_RESNET_STAGES);
    vf_config_require(config, key, count == XTTS_RESNET_STAGES, "have %d numbers",
                      XTTS_RESNET_STAGES);
}

static void read_resnet(vf_config *config, xtts_resnet_spec *r) {
    read_stages(config, "speaker_encoder.layers", XTTS_RESNET_MAX_BLOCKS, r->blocks);
    read_stages(config, "speaker_encoder.num_filters", MAX_CHANNELS, r->channels);
    for (int i = 0; i < XTTS_RESNET_STAGES; i++)
        vf_config_require(config, "speaker_encoder.num_filters",
                          r->channels[i] >= XTTS_SQUEEZE_RATIO, "each be %d or more",
                          XTTS_SQUEEZE_RATIO);
    r->out_channels = vf_config_int(config, XTTS_ARGS "d_vector_dim", 1, MAX_CHANNELS);
    follow(config, "speaker_encoder.proj_dim", r->out_channels, "d_vector_dim");
}

static void read_decoder(vf_config *config, xtts *x) {
    xtts_synthesis_config *c = &x->synthesis.config;
    vf_model *model = &x->model;
    int width = x->config.gpt.width;
    follow(config, XTTS_ARGS "decoder_input_dim", width, "gpt_n_model_channels");
    model->speech_rate = vf_config_int(config, XTTS_ARGS "output_sample_rate", 4000, MAX_RATE);
    model->speech_hop = vf_config_int(config, XTTS_ARGS "output_hop_length", 1, MAX_HOP);
    c->speed = vf_config_number(config, "speed", 0.05, 20);
    c->frames_a_code = (double)x->config.samples_a_code / model->speech_hop;
    c->rate_ratio = (double)model->speech_rate /
                    vf_config_int(config, XTTS_ARGS "input_sample_rate", 4000, MAX_RATE);
    c->generator =
        (vf_generator_spec){.in_channels = width,
                            .has_plain_ends = true,
                            .condition_channels = c->resnet.out_channels,
                            .condition_name = "cond_layer",
                            .conditions_stages = vf_config_flag(
                                config, XTTS_ARGS "cond_d_vector_in_each_upsampling_layer")};
    vf_read_generator_config(config, &generator_keys, XTTS_ARGS "output_hop_length",
                             model->speech_hop, &c->generator);
}

static void make_room(xtts *x, vf_error *error) {
    xtts_synthesis *s = &x->synthesis;
    const xtts_reference_config *r = &s->config.references;
    s->speaker_mel = vf_mel_open(vf_xtts_speaker_mel, error);
    s->clip = vf_alloc_reserved(r->clip, sizeof(float), error);
    s->resampled = vf_alloc_reserved(vf_xtts_resampled_count(r->clip), sizeof(float), error);
    s->chunk = vf_alloc_reserved(r->chunk, sizeof(float), error);
    s->latents =
        vf_alloc_reserved((int64_t)s->config.max_codes * x->config.gpt.width, sizeof(float), error);
    s->seen = vf_alloc(x->config.gpt.audio.size, sizeof *s->seen, error);
    s->ranking = vf_alloc(x->config.gpt.audio.size, sizeof *s->ranking, error);
}

void vf_xtts_open_synthesis(vf_model *model, vf_config *config) {
    xtts *x = (xtts *)model;
    xtts_synthesis_config *c = &x->synthesis.config;
    const vf_speech_gpt_spec *gpt = &x->config.gpt;
    c->references = read_references(config);
    c->sampling = vf_read_sampling(config, "");
    c->max_codes = gpt->audio.positions - (config->batch ? 0 : SPARE_CODE_POSITIONS);
    if (!vf_config_is_null(config, "max_new_tokens"))
        c->max_codes = vf_config_int(config, "max_new_tokens", 1, c->max_codes);
    read_resnet(config, &c->resnet);
    read_decoder(config, x);
    if (!vf_config_is_sound(config))
        return;
    if (model->phases & VF_TRAIN) { // a sample's voice is that of one training clip
        c->references.clip = vf_min(c->references.clip, x->config.max_samples);
        c->references.chunk = vf_min(c->references.chunk, c->references.clip);
    }

    model->makes_waveform = model->streams = true;
    model->loss_features = vf_dvae_mel;
    model->context_frames = vf_generator_context_frames(&c->generator);
    model->speaker_floats[0] = XTTS_PREFIX_ROWS * gpt->width;
    model->speaker_floats[1] = c->resnet.out_channels;
    model->max_speech = (vf_lengths){(int64_t)ceil(c->max_codes * vf_xtts_stretch_ratio(c)) + 1,
                                     gpt->text.positions - 2};
    if (model->phases & VF_GENERATE)
        make_room(x, config->error);
}

void vf_xtts_close_synthesis(xtts_synthesis *s) {
    vf_mel_close(s->speaker_mel);
    VF_FREE_ALL(s->clip, s->resampled, s->chunk, s->latents, s->seen, s->ranking);
}
