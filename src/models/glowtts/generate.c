// Generation: each symbol's Gaussian is sampled for its predicted duration, and the flow runs
// backwards. A row of the prior holds the means, the log deviations and the log duration.
#include "models/glowtts/glowtts.h"

// Half of what the original's notebook takes, which small voices are far less clear with.
#define DEFAULT_VARIATION 0.333
#define LONGEST_DURATION 1e9

static vf_tensor speaker_input(vf_graph *graph, const glowtts *g) {
    return vf_glowtts_speaker(graph, g, vf_fixed_length_input(graph, "speaker", 1, 1));
}

void vf_glowtts_build_encoder(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const glowtts *g = (const glowtts *)model;
    vf_tensor symbols = vf_fixed_length_input(graph, "symbols", lengths->symbols, 1);
    glowtts_prior prior = vf_glowtts_encode(graph, &g->encoder, symbols, speaker_input(graph, g));
    if (!prior.log_deviations)
        prior.log_deviations = vf_fill(graph, vf_shape_of(graph, prior.means), 0);
    vf_tensor gaussians = vf_concat_channels(graph, prior.means, prior.log_deviations);
    vf_output(graph, vf_concat_channels(graph, gaussians, prior.log_durations), (vf_axes){0},
              "prior");
}

void vf_glowtts_build_decoder(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const glowtts *g = (const glowtts *)model;
    vf_tensor z = vf_fixed_length_input(graph, "z", lengths->frames, g->config.mel.bands);
    vf_output(graph, vf_glowtts_flow_inverse(graph, &g->decoder, z, speaker_input(graph, g)),
              (vf_axes){0}, "mel");
}

// The durations are the recording's, as the search finds them, and nothing is drawn.
void vf_glowtts_build_teacher_forced(const vf_model *model, vf_graph *graph,
                                     const vf_lengths *lengths) {
    const glowtts *g = (const glowtts *)model;
    vf_tensor in[VF_MAX_FIELDS] = {0};
    vf_example_inputs(model, graph, lengths, in);
    vf_tensor speaker = vf_glowtts_speaker(graph, g, in[GLOWTTS_SPEAKER]);
    glowtts_prior prior = vf_glowtts_encode(graph, &g->encoder, in[GLOWTTS_SYMBOLS], speaker);
    vf_tensor z = vf_glowtts_flow(graph, &g->decoder, in[GLOWTTS_MEL], speaker).z;
    vf_tensor path = vf_align(graph, z, prior.means, prior.log_deviations).path;
    vf_tensor means = vf_gather(graph, prior.means, path); // [frames, bands]
    vf_output(graph, vf_glowtts_flow_inverse(graph, &g->decoder, means, speaker), (vf_axes){0},
              "mel");
}

// Returns how many frames the text asks for, of which `z` gets no more than the maximum.
static int64_t sample_latent(const vf_model *model, const vf_request *request, const float *prior,
                             float *z, vf_sink *sink) {
    int64_t bands = model->features.bands, multiple = model->frame_multiple, frames = 0;
    double variation = request->variation < 0 ? DEFAULT_VARIATION : request->variation;
    for (int64_t i = 0; i < request->lengths.symbols; i++, prior += 2 * bands + 1) {
        double duration = ceil(exp((double)prior[2 * bands]) / request->speed);
        int64_t end = frames + (int64_t)fmax(1, fmin(duration, LONGEST_DURATION));
        // The original would round a very short text down to nothing.
        end = i + 1 == request->lengths.symbols ? vf_max(end, multiple) : end;
        for (int64_t at = frames * bands; at < vf_min(end, model->max_speech.frames) * bands;
             at++) {
            double deviation = variation * exp((double)prior[bands + at % bands]);
            z[at] = (float)(prior[at % bands] +
                            deviation * vf_random_normal(request->key, (uint64_t)at));
        }
        vf_note_attention(model, request, sink, frames, end, i, 1);
        frames = end;
    }
    return frames / multiple * multiple;
}

bool vf_glowtts_generate(const vf_model *model, vf_runner *runner, const vf_request *request,
                         vf_sink *sink, vf_error *error) {
    *vf_buffer_of(runner, "encode", "speaker") = (float)request->speaker;
    *vf_buffer_of(runner, "decode", "speaker") = (float)request->speaker;
    if (!vf_run_on_text(runner, "encode", request, error))
        return false;
    int64_t frames = sample_latent(model, request, vf_buffer_of(runner, "encode", "prior"),
                                   vf_buffer_of(runner, "decode", "z"), sink);
    sink->frames = vf_min(frames, model->max_speech.frames);
    sink->is_cut_off = frames > sink->frames;
    sink->spectrogram = vf_buffer_of(runner, "decode", "mel");
    return vf_run(runner, "decode", (vf_lengths){sink->frames}, error);
}
