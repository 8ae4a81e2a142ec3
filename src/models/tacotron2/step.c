// The losses, and the graphs in which the decoder is given the true frames.
#include "models/tacotron2/tacotron2.h"
#include "nn/guided_attention.h"

// With the batch's padding.
typedef struct {
    vf_tensor mel, refined, gate;
} prediction;

typedef struct {
    vf_tensor mel, refined, gate;
} losses;

typedef struct {
    vf_tensor target; // each clip's own frames
    tacotron_decoding decoding;
    prediction predicted;
} forced_pass;

static forced_pass force(const vf_model *model, vf_graph *graph, const vf_lengths *lengths,
                         bool learns) {
    tacotron_pass p = {graph, (const tacotron *)model, learns};
    int bands = model->features.bands;
    vf_tensor in[VF_MAX_FIELDS] = {0};
    vf_example_inputs(model, graph, lengths, in);
    graph->drops |= !learns; // for the prenet
    forced_pass f = {in[TACOTRON_MEL]};
    tacotron_memory memory = vf_tacotron_encode(p, in[TACOTRON_SYMBOLS]);
    f.decoding = vf_tacotron_decode(p, memory, vf_pad(graph, f.target));
    f.predicted.mel = vf_channels_of(graph, f.decoding.frames, 0, bands);
    f.predicted.gate = vf_channels_of(graph, f.decoding.frames, bands, 1);
    f.predicted.refined = vf_tacotron_refine(p, f.predicted.mel);
    return f;
}

static vf_tensor mel_loss(vf_graph *graph, vf_tensor mel, vf_tensor target, float weight,
                          const char *name) {
    vf_trace(graph, mel, vf_padded_axes(graph, mel), "out/%s", name);
    vf_tensor loss = vf_new_loss(graph);
    vf_add_mse_loss(graph, loss, weight, mel, target);
    return loss;
}

// The gate should be open from a clip's last frame on. Its cross-entropy is the softplus of the
// logit before that, and of minus the logit from then.
static vf_tensor gate_loss(vf_graph *graph, vf_tensor gate, vf_shape own, int64_t padded_rows) {
    vf_shape scored = vf_shape_of(graph, gate);
    vf_trace(graph, gate, (vf_axes){2, {scored.clips, vf_longest_clip(scored)}}, "out/gate");
    vf_tensor twos = vf_fill(graph, vf_with_channels(own, 1), 2);
    vf_tensor signs = vf_add_scalar(graph, vf_slice_rows(graph, twos, 1, scored), -1);
    vf_tensor entropy = vf_softplus(graph, vf_multiply(graph, gate, signs));
    vf_tensor loss = vf_new_loss(graph);
    vf_add_rows(graph, loss, vf_scale(graph, entropy, 1 / (float)padded_rows), VF_NONE);
    return loss;
}

// Each is divided by the padded size, also where padding is masked.
static losses losses_of(const vf_model *model, vf_graph *graph, forced_pass f) {
    vf_shape own = vf_shape_of(graph, f.target), padded = vf_shape_of(graph, f.predicted.mel);
    vf_shape scored = ((const tacotron *)model)->config.masks_padding ? own : padded;
    float share = (float)scored.rows / (float)padded.rows;
    vf_tensor target = vf_slice_rows(graph, f.target, 0, scored);
    losses l;
    l.mel = mel_loss(graph, vf_slice_rows(graph, f.predicted.mel, 0, scored), target, share, "mel");
    l.refined = mel_loss(graph, vf_slice_rows(graph, f.predicted.refined, 0, scored), target, share,
                         "mel_postnet");
    l.gate = gate_loss(graph, vf_slice_rows(graph, f.predicted.gate, 0, scored), own, padded.rows);
    return l;
}

void vf_tacotron_build_step(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const tacotron *t = (const tacotron *)model;
    forced_pass f = force(model, graph, lengths, true);
    vf_shape own = vf_shape_of(graph, f.target);
    int64_t frames = vf_longest_clip(own),
            cells = vf_longest_clip(vf_shape_of(graph, f.decoding.alignments));
    vf_trace(graph, f.decoding.alignments,
             (vf_axes){3, {own.clips, frames, cells / vf_max(frames, 1)}}, "out/alignments");

    vf_optimizer adam = vf_optimizer_begin(graph, t->config.adam);
    vf_tensor places = vf_slice_rows(graph, f.decoding.places, 0, own);
    adam.alignment = vf_alignment_score(graph, places);
    losses l = losses_of(model, graph, f);
    vf_tensor guide =
        t->config.guidance > 0
            ? vf_scale(graph, vf_guided_attention_loss(graph, places), t->config.guidance)
            : VF_NONE;
    vf_tensor total = vf_add(graph, vf_add(graph, vf_add(graph, l.mel, l.refined), l.gate), guide);
    vf_autograd tape = vf_autograd_for(graph, t->weights);
    vf_backward_and_step(&adam, &tape, total);
    vf_report_loss(&adam, "total", total);
    vf_report_loss(&adam, "mel", l.mel);
    vf_report_loss(&adam, "postnet", l.refined);
    vf_report_loss(&adam, "gate", l.gate);
    if (guide)
        vf_report_loss(&adam, "attention", guide);
    vf_optimizer_end(&adam);
}

void vf_tacotron_build_validation(const vf_model *model, vf_graph *graph,
                                  const vf_lengths *lengths) {
    losses l = losses_of(model, graph, force(model, graph, lengths, false));
    vf_output(graph, vf_add(graph, l.mel, l.refined), (vf_axes){0}, "mels");
    vf_output(graph, l.gate, (vf_axes){0}, "gate");
}

void vf_tacotron_build_teacher_forced(const vf_model *model, vf_graph *graph,
                                      const vf_lengths *lengths) {
    forced_pass f = force(model, graph, lengths, false);
    vf_output(graph, vf_slice_rows(graph, f.predicted.refined, 0, vf_shape_of(graph, f.target)),
              (vf_axes){0}, "mel");
}
