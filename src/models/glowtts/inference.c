// Speaking: each symbol's Gaussian is drawn from for its predicted duration, and the flow runs
// backwards. A row of the prior holds the means, the log deviations and the log duration.
#include "base/random.h"
#include "models/glowtts/glowtts.h"

#include "models/inference.h"

// Half of what the original's notebook takes, which small voices are far less clear with.
#define USUAL_VARIATION 0.333
#define LONGEST_DURATION 1e9

static vf_tensor speaker_input(vf_graph *graph, const glowtts *g) {
    return vf_glowtts_speaker(graph, g, vf_even_input(graph, "speaker", 1, 1));
}

void vf_glowtts_build_encoder(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    const glowtts *g = (const glowtts *)model;
    vf_tensor symbols = vf_even_input(graph, "symbols", extent->symbols, 1);
    glowtts_prior prior = vf_glowtts_encode(graph, &g->encoder, symbols, speaker_input(graph, g));
    if (!prior.log_deviations)
        prior.log_deviations = vf_fill(graph, vf_shape_of(graph, prior.means), 0);
    vf_tensor gaussians = vf_beside(graph, prior.means, prior.log_deviations);
    vf_output(graph, vf_beside(graph, gaussians, prior.log_durations), (vf_axes){0}, "prior");
}

void vf_glowtts_build_decoder(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    const glowtts *g = (const glowtts *)model;
    vf_tensor z = vf_even_input(graph, "z", extent->frames, g->config.mel.bands);
    vf_output(graph, vf_glowtts_unflow(graph, &g->decoder, z, speaker_input(graph, g)),
              (vf_axes){0}, "mel");
}

// The durations are the recording's, as the search finds them, and nothing is drawn.
void vf_glowtts_build_teacher_forced(const vf_model *model, vf_graph *graph,
                                     const vf_extent *extents) {
    const glowtts *g = (const glowtts *)model;
    vf_tensor in[VF_MAX_FIELDS] = {0};
    vf_example_inputs(model, graph, extents, in);
    vf_tensor speaker = vf_glowtts_speaker(graph, g, in[GLOWTTS_SPEAKER]);
    glowtts_prior prior = vf_glowtts_encode(graph, &g->encoder, in[GLOWTTS_SYMBOLS], speaker);
    vf_tensor z = vf_glowtts_flow(graph, &g->decoder, in[GLOWTTS_MEL], speaker).z;
    vf_tensor path = vf_align(graph, z, prior.means, prior.log_deviations).path;
    vf_tensor means = vf_gather(graph, prior.means, path); // [frames, bands]
    vf_output(graph, vf_glowtts_unflow(graph, &g->decoder, means, speaker), (vf_axes){0}, "mel");
}

bool vf_glowtts_draw(const vf_model *model, vf_drawing *d) {
    const float *prior = d->prior;
    vf_delivery delivery = d->delivery;
    int64_t bands = model->features.bands, multiple = model->frame_multiple, frames = 0;
    double variation = delivery.variation < 0 ? USUAL_VARIATION : delivery.variation;
    for (int64_t i = 0; i < d->symbols; i++, prior += 2 * bands + 1) {
        double duration = ceil(exp((double)prior[2 * bands]) / delivery.speed);
        int64_t end = frames + (int64_t)fmax(1, fmin(duration, LONGEST_DURATION));
        // The original would round a very short text down to nothing.
        end = i + 1 == d->symbols ? vf_max(end, multiple) : end;
        for (int64_t at = frames * bands; at < vf_min(end, d->most_frames) * bands; at++) {
            double deviation = variation * exp((double)prior[bands + at % bands]);
            d->drawn[at] = (float)(prior[at % bands] +
                                   deviation * vf_random_normal(delivery.key, (uint64_t)at));
        }
        vf_note_attention(d, frames, end, i, 1);
        frames = end;
    }
    d->frames = frames / multiple * multiple;
    return true;
}
