// Speaking: the encoder runs once, the decoder a step at a time on its own output, and the
// converter once over all steps. A row of the prior holds each attention layer's key and value.
#include "models/deepvoice3/deepvoice3.h"

#include "models/inference.h"

#include <string.h>

// The original's, which it must exceed.
enum { FEWEST_STEPS = 10, MOST_STEPS = 500 };

#define OUT_OF_SIGHT (-1e30F)

static vf_tensor speaker_input(vf_graph *graph, const deepvoice3 *m) {
    return vf_dv3_speaker(graph, m, vf_even_input(graph, "speaker", 1, 1));
}

vf_extent vf_dv3_longest_speech(const dv3_config *c) {
    return (vf_extent){vf_min(MOST_STEPS + 1, c->positions - 1) * vf_dv3_frames_a_step(c),
                       c->positions - 1};
}

void vf_dv3_build_encoder(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    const deepvoice3 *m = (const deepvoice3 *)model;
    vf_tensor symbols = vf_even_input(graph, "symbols", extent->symbols, 1);
    vf_tensor speaker = speaker_input(graph, m), prior = VF_NONE;
    dv3_memory memories[DV3_MAX_ATTENTIONS];
    dv3_memory encoded = vf_dv3_encode(graph, &m->encoder, symbols, speaker);
    vf_dv3_memorise(graph, &m->decoder, encoded, vf_shape_of(graph, symbols), speaker, memories);
    for (int i = 0; i < m->config.attentions; i++) {
        vf_tensor both = vf_beside(graph, memories[i].keys, memories[i].values);
        prior = prior ? vf_beside(graph, prior, both) : both;
    }
    vf_output(graph, prior, (vf_axes){0}, "prior");
}

static int past_rows(const deepvoice3 *m) {
    return vf_dv3_past_rows(&m->decoder.before_attention) + vf_dv3_past_rows(&m->decoder.stack);
}

// Where a step's outputs begin, in floats. Its past and its mel are the next step's inputs.
typedef struct {
    int64_t past, mel, done, converted, weights, end;
} step_layout;

static step_layout lay_out_step(const deepvoice3 *m, int64_t symbols) {
    const dv3_config *c = &m->config;
    step_layout at = {.mel = (int64_t)past_rows(m) * c->decoder_channels};
    at.done = at.mel + (int64_t)c->mels_a_step * c->features.mel.bands;
    at.converted = at.done + 1;
    at.weights = at.converted + (int64_t)c->mels_a_step * vf_dv3_converter_inputs(c);
    at.end = at.weights + c->attentions * symbols;
    return at;
}

void vf_dv3_build_stepper(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    const deepvoice3 *m = (const deepvoice3 *)model;
    const dv3_config *c = &m->config;
    int width = c->text_channels;
    vf_tensor prior = vf_even_input(graph, "prior", extent->symbols, model->prior_channels);
    vf_tensor penalties = vf_even_input(graph, "penalties", extent->symbols, c->attentions);
    dv3_past past = {vf_even_input(graph, "past", past_rows(m), c->decoder_channels)};
    vf_tensor mel = vf_even_input(graph, "mel", 1, c->mels_a_step * c->features.mel.bands);
    vf_tensor step = vf_even_input(graph, "step", 1, 1), speaker = speaker_input(graph, m);
    dv3_memory memories[DV3_MAX_ATTENTIONS];
    for (int i = 0; i < c->attentions; i++) {
        memories[i].keys = vf_channels_of(graph, prior, 2 * i * width, width);
        memories[i].values = vf_channels_of(graph, prior, (2 * i + 1) * width, width);
        memories[i].penalties = vf_channels_of(graph, penalties, i, 1);
    }
    dv3_decoded out = vf_dv3_decode(graph, &m->decoder, memories, mel, step, speaker, &past);
    for (int i = 0; i < past.blocks; i++)
        vf_output(graph, past.after[i], (vf_axes){0}, "past.%d", i);
    vf_output(graph, vf_sigmoid(graph, out.mel_logits), (vf_axes){0}, "mel");
    vf_output(graph, vf_sigmoid(graph, out.done_logits), (vf_axes){0}, "done");
    vf_output(graph, vf_dv3_converter_input(graph, c, out), (vf_axes){0}, "converted");
    for (int i = 0; i < c->attentions; i++)
        vf_output(graph, out.weights[i], (vf_axes){0}, "attention.%d", i);
}

// Two steps' outputs, and the penalties.
int64_t vf_dv3_scratch_floats(const vf_model *model, int64_t symbols) {
    const deepvoice3 *m = (const deepvoice3 *)model;
    return 2 * lay_out_step(m, symbols).end + m->config.attentions * symbols;
}

// Each layer sees only the symbols around the one that it last attended to most.
static void move_windows(const dv3_config *c, const float *weights, int64_t symbols,
                         float *penalties) {
    for (int layer = 0; layer < c->attentions; layer++, weights += symbols) {
        int64_t focus = 0;
        for (int64_t i = 0; i < symbols; i++)
            focus = weights[i] > weights[focus] ? i : focus;
        for (int64_t i = 0; i < symbols; i++)
            penalties[i * c->attentions + layer] =
                i >= focus - c->window_backward && i < focus + c->window_ahead ? 0 : OUT_OF_SIGHT;
    }
}

bool vf_dv3_draw(const vf_model *model, vf_drawing *d) {
    const deepvoice3 *m = (const deepvoice3 *)model;
    const dv3_config *c = &m->config;
    const step_layout at = lay_out_step(m, d->symbols);
    int64_t most_steps = d->most_frames / vf_dv3_frames_a_step(c), steps = 0;
    int64_t converted = at.weights - at.converted;
    float *penalties = d->scratch + 2 * at.end;
    bool is_done = false;
    while (!is_done && steps < most_steps) {
        const float *last = d->scratch + steps % 2 * at.end;
        float *next = d->scratch + (steps + 1) % 2 * at.end;
        if (c->is_monotonic)
            move_windows(c, last + at.weights, d->symbols, penalties);
        const float step = (float)steps, speaker = (float)d->speaker;
        const void *inputs[] = {d->prior,      penalties, last + at.past,
                                last + at.mel, &step,     &speaker};
        if (!d->step(d->context, inputs, next))
            return false;
        int64_t first = steps * vf_dv3_frames_a_step(c), end = first + vf_dv3_frames_a_step(c);
        for (int64_t i = 0; i < c->attentions * d->symbols; i++)
            vf_note_attention(d, first, end, i % d->symbols, next[at.weights + i] / c->attentions);
        memcpy(d->drawn + steps++ * converted, next + at.converted,
               (size_t)converted * sizeof(float));
        is_done = next[at.done] > 0.5F && steps > FEWEST_STEPS;
    }
    d->frames = steps * vf_dv3_frames_a_step(c);
    d->never_stopped = !is_done;
    return true;
}

void vf_dv3_build_converter(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    const deepvoice3 *m = (const deepvoice3 *)model;
    const dv3_config *c = &m->config;
    vf_tensor x = vf_even_input(graph, "converted", extent->frames / c->frames_a_mel,
                                vf_dv3_converter_inputs(c));
    x = vf_dv3_convert(graph, &m->converter, x, speaker_input(graph, m));
    vf_output(graph, vf_sigmoid(graph, x), (vf_axes){0}, "linear");
}
