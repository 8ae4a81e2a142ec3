// The batch as the original pads it, the losses, and the graphs that training is made of.
#include "models/deepvoice3/deepvoice3.h"
#include "nn/guided_attention.h"

#define MIN_CHANCE 1e-8F

// Shapes of one channel.
typedef struct {
    vf_shape own_symbols, own_steps, own_frames;
    vf_shape symbols, steps, frames; // N, D and T
} layout;

typedef struct {
    vf_tensor l1, divergence;
} spectral_loss;

// Those of a half that is not trained are VF_NONE.
typedef struct {
    spectral_loss mel, linear;
    vf_tensor done, attention, total;
    vf_tensor alignment; // a score, and no loss
} losses;

static int64_t whole_steps(int64_t frames, const void *config) {
    return frames / vf_dv3_frames_a_step(config);
}

static layout lay_out(vf_graph *graph, const dv3_config *c, const vf_tensor *in) {
    layout l = {.own_symbols = vf_shape_of(graph, in[DV3_SYMBOLS]),
                .own_frames = vf_with_channels(vf_shape_of(graph, in[DV3_MEL]), 1)};
    int64_t steps = vf_dv3_padded_steps(c, vf_longest_clip(l.own_frames));
    l.own_steps = vf_derived_shape(graph, l.own_frames, 1, whole_steps, c);
    l.symbols = vf_even_shape(graph, vf_longest_clip(l.own_symbols), 1);
    l.steps = vf_even_shape(graph, steps, 1);
    l.frames = vf_even_shape(graph, steps * vf_dv3_frames_a_step(c), 1);
    return l;
}

// Silence for the first step to start from, then the clip, of which one frame in a few is kept.
static vf_tensor coarse_mel(vf_graph *graph, const dv3_config *c, const layout *l, vf_tensor mel) {
    int bands = c->features.mel.bands;
    mel = vf_slice_rows(graph, mel, -c->mels_a_step, l->frames);
    return vf_channels_of(graph, vf_reshape(graph, mel, bands * c->frames_a_mel), 0, bands);
}

// `value` for each row of `like` that is over `spare` rows before the end of its clip in `within`.
static vf_tensor mask(vf_graph *graph, vf_shape within, int spare, vf_shape like, double value) {
    return vf_slice_rows(graph, vf_fill(graph, vf_with_channels(within, 1), (float)value), spare,
                         like);
}

static double rows_in_mask(vf_shape within, int spare) {
    int64_t rows = 0;
    for (int clip = 0; clip < within.clips; clip++)
        rows += vf_max(vf_clip_rows(within, clip) - spare, 0);
    return (double)vf_max(rows, 1);
}

// Mixes the mean over all frames with that over each clip's `own`. The last step has no target.
static vf_tensor frame_weights(vf_graph *graph, const dv3_config *c, vf_shape all, vf_shape own) {
    int spare = c->mels_a_step;
    vf_tensor everywhere =
        mask(graph, all, spare, all, (1 - c->loss.masked) / rows_in_mask(all, spare));
    return vf_add(graph, everywhere,
                  mask(graph, own, spare, all, c->loss.masked / rows_in_mask(own, spare)));
}

// Mixes the mean over all bins with that over the lowest, which has the weight `priority`.
static vf_tensor bin_weights(vf_graph *graph, int bins, int lowest, float priority) {
    if (priority == 0 || lowest >= bins)
        return vf_fill(graph, vf_shared_shape(1, bins), 1 / (float)bins);
    float each = (1 - priority) / (float)bins;
    vf_tensor low = vf_fill(graph, vf_shared_shape(1, lowest), each + priority / (float)lowest);
    return vf_concat_channels(graph, low, vf_fill(graph, vf_shared_shape(1, bins - lowest), each));
}

static vf_tensor weigh(vf_graph *graph, vf_tensor errors, vf_tensor by_frame, vf_tensor by_bin) {
    vf_tensor loss = vf_new_loss(graph);
    vf_add_rows(graph, loss, vf_linear(graph, errors, by_bin, VF_NONE), by_frame);
    return loss;
}

static vf_tensor log_of_chance(vf_graph *graph, vf_tensor chance) {
    return vf_log_clamped(graph, vf_add_scalar(graph, chance, MIN_CHANCE), 0);
}

// The cross-entropy of `output`, which is the sigmoid of the logits.
static vf_tensor divergence(vf_graph *graph, vf_tensor logits, vf_tensor output,
                            vf_tensor negated_targets) {
    vf_tensor complement = vf_sigmoid(graph, vf_scale(graph, logits, -1));
    vf_tensor if_zero = vf_scale(graph, log_of_chance(graph, complement), -1);
    vf_tensor log_odds = vf_add(graph, if_zero, log_of_chance(graph, output));
    return vf_affine(graph, log_odds, negated_targets, if_zero);
}

static void trace(vf_graph *graph, const char *name, vf_tensor x) {
    vf_trace(graph, x, (vf_axes){0}, "out/%s", name);
}

static spectral_loss compare(vf_graph *graph, const dv3_config *c, const char *name,
                             vf_tensor logits, vf_tensor targets, vf_shape own, float priority) {
    vf_shape shape = vf_shape_of(graph, logits);
    vf_tensor by_frame = frame_weights(graph, c, shape, own);
    vf_tensor negated = vf_scale(graph, targets, -1), output = vf_sigmoid(graph, logits);
    trace(graph, name, output);
    vf_tensor distances = vf_leaky_relu(graph, vf_add(graph, output, negated), -1);
    vf_tensor by_bin = bin_weights(graph, shape.channels, c->loss.priority_bins, priority);
    spectral_loss loss = {weigh(graph, distances, by_frame, by_bin)};
    by_bin = bin_weights(graph, shape.channels, 0, 0);
    loss.divergence =
        c->loss.divergence > 0
            ? weigh(graph, divergence(graph, logits, output, negated), by_frame, by_bin)
            : vf_fill(graph, vf_shared_shape(1, 1), 0);
    return loss;
}

// A clip is done from its last whole step on.
static vf_tensor done_loss(vf_graph *graph, const layout *l, vf_tensor logits) {
    trace(graph, "done", vf_sigmoid(graph, logits));
    vf_tensor negated = vf_add_scalar(graph, mask(graph, l->own_steps, 1, l->steps, 1), -1);
    vf_tensor errors = vf_affine(graph, logits, negated, vf_softplus(graph, logits));
    vf_tensor loss = vf_new_loss(graph);
    vf_add_rows(graph, loss, errors, vf_fill(graph, l->steps, 1 / (float)l->steps.rows));
    return loss;
}

// Each row's number over its clip's length.
static vf_tensor progress(vf_graph *graph, vf_shape own) {
    vf_tensor middles = vf_channels_of(graph, vf_relative_positions(graph, own), 0, 1);
    vf_tensor first = vf_slice_rows(graph, middles, 0, vf_even_shape(graph, 1, 1));
    return vf_add(graph, middles, vf_repeat(graph, vf_scale(graph, first, -1), own));
}

// Attention costs more the further it is from the diagonal (Tachibana, Uenoyama and Aihara, 2018).
// Padding has a gap of 0, and so is free.
static vf_tensor guided_loss(vf_graph *graph, const dv3_config *c, const layout *l,
                             vf_tensor weights) {
    vf_tensor symbols = progress(graph, l->own_symbols), steps = progress(graph, l->own_steps);
    symbols = vf_concat_channels(graph, symbols, vf_fill(graph, l->own_symbols, -1));
    steps = vf_concat_channels(graph, vf_fill(graph, l->own_steps, 1), steps);
    symbols = vf_slice_rows(graph, symbols, 0, vf_shape_of(graph, weights));
    vf_tensor gaps = vf_bmm(graph, VF_A_B_TRANSPOSED, symbols,
                            vf_slice_rows(graph, steps, 0, l->steps)); // [symbols, D]
    float sharpness = 0.5F / (c->loss.guide_width * c->loss.guide_width);
    vf_tensor bell = vf_exp(graph, vf_scale(graph, vf_multiply(graph, gaps, gaps), -sharpness));
    vf_tensor costs = vf_add_scalar(graph, vf_scale(graph, bell, -1), 1), loss = vf_new_loss(graph);
    vf_tensor totals = vf_sum_elements(graph, vf_multiply(graph, weights, costs));
    float share = 1 / ((float)l->steps.rows * (float)vf_longest_clip(l->symbols));
    vf_add_rows(graph, loss, totals, vf_fill(graph, vf_shape_of(graph, totals), share));
    return loss;
}

static vf_tensor alignment_score(vf_graph *graph, const layout *l, vf_tensor weights) {
    vf_tensor places = vf_slice_rows(graph, vf_relative_positions(graph, l->own_symbols), 0,
                                     vf_shape_of(graph, weights));
    vf_tensor attended = vf_bmm(graph, VF_A_TRANSPOSED_B, weights, places);
    return vf_alignment_score(graph, vf_slice_rows(graph, attended, 0, l->own_steps));
}

static vf_tensor mean_attention(vf_graph *graph, const dv3_config *c, const layout *l,
                                const vf_tensor *weights) {
    int symbols = (int)vf_longest_clip(l->symbols);
    vf_axes stacked = {
        4, {c->attentions, graph->clips, vf_longest_clip(l->steps), symbols}, symbols};
    vf_tensor sum = VF_NONE;
    for (int i = 0; i < c->attentions; i++) {
        vf_trace(graph, weights[i], stacked, "out/attention");
        sum = vf_add(graph, sum, weights[i]);
    }
    return vf_scale(graph, sum, 1 / (float)c->attentions);
}

// Returns what the converter takes.
static vf_tensor run_seq2seq(vf_graph *graph, const deepvoice3 *m, const layout *l,
                             vf_tensor symbols, vf_tensor mel, vf_tensor speaker, losses *loss) {
    const dv3_config *c = &m->config;
    int bands = c->features.mel.bands;
    dv3_memory memories[DV3_MAX_ATTENTIONS];
    symbols = vf_slice_rows(graph, symbols, 0, l->symbols);
    vf_dv3_memorise(graph, &m->decoder, vf_dv3_encode(graph, &m->encoder, symbols, speaker),
                    l->own_symbols, speaker, memories);
    vf_tensor taught = vf_reshape(graph, mel, bands * c->mels_a_step);
    dv3_decoded decoded = vf_dv3_decode(graph, &m->decoder, memories, taught,
                                        vf_arange(graph, l->steps), speaker, NULL);

    vf_tensor next = vf_slice_rows(graph, mel, c->mels_a_step, vf_shape_of(graph, mel));
    loss->mel = compare(graph, c, "mel", vf_reshape(graph, decoded.mel_logits, bands), next,
                        l->own_steps, 0);
    loss->done = done_loss(graph, l, decoded.done_logits);
    vf_tensor weights = mean_attention(graph, c, l, decoded.weights);
    loss->attention = c->loss.guide_width > 0 ? guided_loss(graph, c, l, weights) : VF_NONE;
    loss->alignment = alignment_score(graph, l, weights);
    return vf_dv3_converter_input(graph, c, decoded);
}

static vf_tensor blend(vf_graph *graph, const dv3_config *c, spectral_loss loss) {
    if (!loss.l1)
        return VF_NONE;
    vf_tensor l1 = vf_scale(graph, loss.l1, 1 - c->loss.divergence);
    return vf_add(graph, l1, vf_scale(graph, loss.divergence, c->loss.divergence));
}

static losses forward(vf_graph *graph, const deepvoice3 *m, const vf_tensor *in) {
    const dv3_config *c = &m->config;
    const layout l = lay_out(graph, c, in);
    losses loss = {0};
    vf_tensor speaker = vf_dv3_speaker(graph, m, in[DV3_SPEAKER]);
    vf_tensor x = coarse_mel(graph, c, &l, in[DV3_MEL]);
    if (c->trains_seq2seq)
        x = run_seq2seq(graph, m, &l, in[DV3_SYMBOLS], x, speaker, &loss);
    if (c->trains_converter) {
        x = vf_dv3_convert(graph, &m->converter, x, speaker);
        // Without downsampling, the original counts a clip's own frames in steps.
        loss.linear =
            compare(graph, c, "linear", x, vf_slice_rows(graph, in[DV3_LINEAR], 0, l.frames),
                    c->frames_a_mel > 1 ? l.own_frames : l.own_steps, c->loss.priority);
    }
    loss.total = blend(graph, c, loss.mel);
    loss.total = vf_add(graph, loss.total, blend(graph, c, loss.linear));
    loss.total = vf_add(graph, vf_add(graph, loss.total, loss.done), loss.attention);
    return loss;
}

void vf_dv3_build_step(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const deepvoice3 *m = (const deepvoice3 *)model;
    vf_tensor in[VF_MAX_FIELDS] = {0};
    vf_example_inputs(model, graph, lengths, in);
    vf_optimizer adam = vf_optimizer_begin(graph, m->config.adam);
    losses l = forward(graph, m, in);
    vf_autograd tape = vf_autograd_for(graph, m->weights);
    vf_backward_and_step(&adam, &tape, l.total);
    const vf_named_loss named[] = {{"total", l.total},
                                   {"mel_l1", l.mel.l1},
                                   {"mel_binary_div", l.mel.divergence},
                                   {"linear_l1", l.linear.l1},
                                   {"linear_binary_div", l.linear.divergence},
                                   {"done", l.done},
                                   {"attention", l.attention}};
    for (int i = 0; i < VF_COUNT(named); i++)
        if (named[i].value)
            vf_report_loss(&adam, named[i].name, named[i].value);
    adam.alignment = l.alignment;
    adam.is_amsgrad = model->amsgrad;
    vf_optimizer_end(&adam);
}

void vf_dv3_build_validation(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    vf_tensor in[VF_MAX_FIELDS] = {0};
    vf_example_inputs(model, graph, lengths, in);
    vf_output(graph, forward(graph, (const deepvoice3 *)model, in).total, (vf_axes){0}, "total");
}
