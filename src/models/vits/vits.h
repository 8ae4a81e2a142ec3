// VITS (Kim, Kong and Son, 2021), a variational autoencoder from text to a waveform. A posterior
// encoder maps a spectrogram to a latent z, and HiFi-GAN's generator decodes z. A flow maps z to
// z_p, which is aligned with the text encoder's Gaussians as in Glow-TTS. Shapes are noted for one
// clip, as [time, channels]. A clip has only its own symbols and frames, so there are no masks.
#pragma once

#include "models/upstream.h"
#include "models/vits/spectral_losses.h"
#include "nn/hifigan_discriminator.h"
#include "nn/hifigan_generator.h"
#include "nn/log_mel.h"
#include "nn/transformer.h"
#include "nn/wavenet.h"

// These are fixed in the original's code.
enum {
    VITS_POSTERIOR_LAYERS = 16,
    VITS_COUPLINGS = 4,
    VITS_COUPLING_LAYERS = 4,
    VITS_SPLINES = 4,
    VITS_SEPARABLE_LAYERS = 3,
    VITS_DURATION_LAYERS = 2,
    VITS_DISCRIMINATORS = 6
};
#define VITS_NORM_EPSILON 1e-5F

// The starts of the names of the two optimizers' weights, and those optimizers.
#define VITS_G "model_g."
#define VITS_D "model_d."
enum { VITS_GENERATOR_GROUP, VITS_DISCRIMINATOR_GROUP, VITS_GROUPS };

#define VITS_EMBEDDING VITS_G "enc_p.emb.weight"

// Whose updates are made. The two Pipers take both gradients at the weights from before the step,
// and the original updates the discriminators first. Only piper1 keeps its rates constant, and
// gives the discriminators their own. Adaptation is voicefit's: see adaptation.h.
typedef enum { VITS_PIPER1, VITS_OLD_PIPER, VITS_ORIGINAL, VITS_ADAPTATION } vits_trainer;

typedef struct {
    float gain; // of the recordings
    double bandwidth_hz;
    int distillation_steps;
    bool trains_text_encoder, uses_discriminators, fits_speaking_rate;
} vits_adaptation_config;

typedef struct {
    int symbols;
    int speakers, speaker_channels; // both 0 for one speaker
    int latent_channels;
    vf_transformer_spec encoder;
    vf_generator_spec decoder;
    bool has_stochastic_durations;
    bool has_small_posterior;  // fewer layers, on the logarithms of the lower bins
    int discriminator_eighths; // of the published width

    vits_trainer trainer;
    int segment_frames;
    float mel_weight, kl_weight;
    double learning_rates[VITS_GROUPS], decay;
    vf_adam_settings adam[VITS_GROUPS];
    vits_adaptation_config adaptation;

    double noise_scale, length_scale, duration_noise_scale;
} vits_config;

// A row for each symbol or frame.
typedef struct {
    vf_tensor means, log_deviations;
} vits_gaussians;

typedef struct {
    int embedding; // in vf_params
    vf_transformer transformer;
    vf_conv_layer projection;
} vits_text_encoder;

// The posterior encoder, and each coupling of the flow.
typedef struct {
    vf_conv_layer pre, post;
    vf_wavenet wavenet;
} vits_wavenet;

typedef struct {
    vits_wavenet couplings[VITS_COUPLINGS];
    int reversal; // in vf_params
} vits_flow;

// Dilated, depth-separable convolutions between two 1x1 ones.
typedef struct {
    vf_conv_layer pre, projection;
    vf_depthwise_layer depthwise[VITS_SEPARABLE_LAYERS];
    vf_conv_layer pointwise[VITS_SEPARABLE_LAYERS];
    vf_norm_layer norms[2][VITS_SEPARABLE_LAYERS];
} vits_separable;

// A flow on two channels: an affine step, then couplings through splines.
typedef struct {
    int shifts, log_scales; // in vf_params
    vits_separable couplings[VITS_SPLINES];
} vits_spline_flow;

typedef struct {
    vf_conv_layer condition;

    // The stochastic kind.
    vits_spline_flow flow, posterior_flow;
    vits_separable text, durations;

    // The deterministic kind.
    vf_conv_layer convs[VITS_DURATION_LAYERS], projection;
    vf_norm_layer norms[VITS_DURATION_LAYERS];
} vits_duration_predictor;

// An example's fields. More follow for a model that needs them.
enum { VITS_SYMBOLS, VITS_SPECTROGRAM, VITS_AUDIO, VITS_SEGMENT_START, VITS_POSTERIOR_NOISE };

typedef struct vits {
    vf_model model;
    vits_config config;
    int duration_noise_field, speaker_field, window_field; // 0 if there is none
    bool has_whole_audio; // as Piper's batches do, and not only the segment

    vits_text_encoder text_encoder;
    vf_generator decoder;
    vits_wavenet posterior_encoder;
    vits_flow flow;
    vits_duration_predictor duration_predictor;
    int speaker_table; // in vf_params
    vf_param_range generator_weights, text_weights, posterior_weights, flow_weights,
        duration_weights;

    vf_discriminator discriminators[VITS_DISCRIMINATORS];
    vf_log_mel_layer loss_mel;

    // Of adaptation.
    vits_spectral_losses spectral_losses;
    float *replay_buffer; // of distillation
} vits;

extern const vf_config_spec vf_vits_config;
extern const vf_upstream_format vf_vits_upstream;

bool vf_vits_read_config(vf_config *config, vits *v);

// Otherwise it lacks the networks that only training needs, as an exported voice does.
static inline bool vf_vits_has_posteriors(const vits *v) {
    return vf_reads_clips(&v->model);
}

// Looks up each clip's speaker embedding by its id. VF_NONE for one speaker.
vf_tensor vf_vits_speaker(vf_graph *graph, const vits *v, vf_tensor ids);

void vf_vits_declare_text_encoder(vits *v, vf_params *params);
// Gives the hidden states too, which the durations are predicted from.
vits_gaussians vf_vits_encode_text(vf_graph *graph, const vits *v, vf_tensor symbols,
                                   vf_tensor *hidden);

void vf_vits_declare_posterior_encoder(vits *v, vf_params *params);
int vf_vits_posterior_bins(const vits *v); // the lowest so many are all that it reads
vits_gaussians vf_vits_encode_posterior(vf_graph *graph, const vits *v, vf_tensor spectrogram,
                                        vf_tensor speaker);

void vf_vits_declare_flow(vits *v, vf_params *params);
vf_tensor vf_vits_flow(vf_graph *graph, const vits *v, vf_tensor z, vf_tensor speaker);
vf_tensor vf_vits_flow_inverse(vf_graph *graph, const vits *v, vf_tensor z_p, vf_tensor speaker);

// What a duration predictor reads. `noise` is [symbols, 2], and only for the stochastic kind.
typedef struct {
    vf_tensor hidden, speaker, noise;
} vits_duration_inputs;

void vf_vits_declare_duration_predictor(vits *v, vf_params *params);
// Summed over the symbols of each clip.
vf_tensor vf_vits_duration_loss(vf_graph *graph, const vits *v, vits_duration_inputs in,
                                vf_tensor durations);
vf_tensor vf_vits_predict_log_durations(vf_graph *graph, const vits *v, vits_duration_inputs in);

// All of a step that comes before the decoder.
typedef struct {
    vits_gaussians posterior;
    vf_tensor z, speaker;
    vf_tensor kl, duration; // losses
} vits_latent_pass;

vits_latent_pass vf_vits_infer_latent(vf_graph *graph, const vits *v, const vf_tensor *in);
void vf_vits_add_sum(vf_graph *graph, vf_tensor loss, float weight, vf_tensor x);
// The rows of each clip from its `start` on, as many as `like` has, with zeros past its end.
vf_tensor vf_vits_segment_of(vf_graph *graph, vf_tensor x, vf_tensor start, vf_shape like);

// The prior has a row for each symbol: the means, the log deviations and the log duration.
static inline int vf_vits_prior_channels(const vits *v) {
    return 2 * v->config.latent_channels + 1;
}

// Runs a graph of vf_vits_build_encoder. Returns the prior, or null.
const float *vf_vits_predict_prior(vf_runner *runner, const char *graph, const vf_request *request,
                                   double duration_noise_scale, vf_error *error);
int64_t vf_vits_frames_of(float log_duration, double length_scale);
// Writes the frames `first` to `end` - 1 of z_p, from one row of the prior.
void vf_vits_sample_frames(const vits *v, const float *row, double noise_scale, uint64_t key,
                           int64_t first, int64_t end, float *z_p);

vf_graph_builder vf_vits_build_step, vf_vits_build_validation;
vf_graph_builder vf_vits_build_encoder, vf_vits_build_flow, vf_vits_build_decoder;
vf_generate_function vf_vits_generate;
