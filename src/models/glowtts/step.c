// The losses, and the graphs that training is made of.
#include "models/glowtts/glowtts.h"

#define MIN_DURATION 1e-8F

typedef struct {
    vf_tensor likelihood, duration;
} losses;

static void trace(vf_graph *graph, const char *name, vf_tensor x) {
    if (x)
        vf_trace(graph, x, vf_padded_axes(graph, x), "out/%s", name);
}

// The mel's negative log-likelihood, for each of its numbers.
static vf_tensor likelihood_loss(vf_graph *graph, glowtts_latent latent, glowtts_prior prior,
                                 vf_tensor path) {
    vf_tensor loss = vf_new_loss(graph), log_det_terms = latent.log_determinant;
    vf_tensor means = vf_gather(graph, prior.means, path); // [frames, bands]
    trace(graph, "z_m", means);
    if (prior.log_deviations) {
        vf_tensor log_deviations = vf_gather(graph, prior.log_deviations, path);
        trace(graph, "z_logs", log_deviations);
        vf_tensor log_precisions = vf_scale(graph, log_deviations, -1);
        vf_tensor gaps = vf_subtract(graph, latent.z, means);
        vf_add_mse_to_constant(graph, loss, 0.5F,
                               vf_multiply(graph, gaps, vf_exp(graph, log_precisions)), 0);
        log_det_terms = vf_add(graph, log_det_terms, vf_sum_elements(graph, log_precisions));
    } else {
        vf_add_mse_loss(graph, loss, 0.5F, latent.z, means);
    }
    float share = 1 / (float)vf_elements(vf_shape_of(graph, latent.z));
    vf_add_rows(graph, loss, vf_scale(graph, log_det_terms, -share), VF_NONE);
    return vf_add_scalar(graph, loss, (float)(log(2 * VF_PI) / 2));
}

static losses forward(vf_graph *graph, const glowtts *g, const vf_tensor *in) {
    vf_tensor speaker = vf_glowtts_speaker(graph, g, in[GLOWTTS_SPEAKER]);
    glowtts_prior prior = vf_glowtts_encode(graph, &g->encoder, in[GLOWTTS_SYMBOLS], speaker);
    glowtts_latent latent = vf_glowtts_flow(graph, &g->decoder, in[GLOWTTS_MEL], speaker);
    vf_alignment found = vf_align(graph, latent.z, prior.means, prior.log_deviations);

    int64_t clips = graph->clips, symbols = vf_longest_clip(vf_shape_of(graph, prior.means));
    trace(graph, "z", latent.z);
    trace(graph, "x_m", prior.means);
    trace(graph, "x_logs", prior.log_deviations);
    trace(graph, "logw", prior.log_durations);
    vf_trace(graph, latent.log_determinant, (vf_axes){1, {clips}}, "out/logdet");
    vf_trace(graph, found.durations, (vf_axes){2, {clips, symbols}}, "out/durations");

    losses l = {likelihood_loss(graph, latent, prior, found.path)};
    l.duration = vf_new_loss(graph);
    vf_add_mse_loss(graph, l.duration, 1, prior.log_durations,
                    vf_log_clamped(graph, found.durations, MIN_DURATION));
    return l;
}

void vf_glowtts_build_step(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const glowtts *g = (const glowtts *)model;
    vf_tensor in[VF_MAX_FIELDS] = {0};
    vf_example_inputs(model, graph, lengths, in);
    vf_optimizer adam = vf_optimizer_begin(graph, g->config.adam);
    losses l = forward(graph, g, in);
    vf_tensor total = vf_add(graph, l.likelihood, l.duration);
    vf_autograd tape = vf_autograd_for(graph, g->weights);
    vf_backward_and_step(&adam, &tape, total);
    vf_report_loss(&adam, "total", total);
    vf_report_loss(&adam, "mle", l.likelihood);
    vf_report_loss(&adam, "duration", l.duration);
    vf_optimizer_end(&adam);
}

void vf_glowtts_build_validation(const vf_model *model, vf_graph *graph,
                                 const vf_lengths *lengths) {
    vf_tensor in[VF_MAX_FIELDS] = {0};
    vf_example_inputs(model, graph, lengths, in);
    losses l = forward(graph, (const glowtts *)model, in);
    vf_output(graph, l.likelihood, (vf_axes){0}, "mle");
    vf_output(graph, l.duration, (vf_axes){0}, "duration");
}

void vf_glowtts_build_data_init(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    vf_tensor in[VF_MAX_FIELDS];
    vf_example_inputs(model, graph, lengths, in);
    vf_glowtts_init_flow(graph, &((const glowtts *)model)->decoder, in[GLOWTTS_MEL]);
}
