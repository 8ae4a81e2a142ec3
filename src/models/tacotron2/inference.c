// Speaking: each frame is made from the last, until the gate opens.
//
// The prior is the memory's values beside its keys. The stepper takes and gives the state in two
// parts: a row that begins with the frame, and the attention's two numbers for each symbol.
#include "models/tacotron2/tacotron2.h"

#include "models/inference.h"

#include <string.h>

static int row_channels(const tacotron_config *c) {
    return c->mel.bands + 1 + 2 * c->attention_units + 2 * c->decoder_units + c->encoder.channels;
}

static int64_t state_floats(const tacotron_config *c, int64_t symbols) {
    return row_channels(c) + 2 * symbols;
}

static int mask_floats(const tacotron_config *c) {
    return TACOTRON_PRENET_LAYERS * c->prenet_channels;
}

int64_t vf_tacotron_scratch_floats(const vf_model *model, int64_t symbols) {
    const tacotron_config *c = &((const tacotron *)model)->config;
    return 2 * state_floats(c, symbols) + mask_floats(c);
}

void vf_tacotron_build_encoder(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    tacotron_pass p = {graph, (const tacotron *)model};
    tacotron_memory memory =
        vf_tacotron_encode(p, vf_even_input(graph, "symbols", extent->symbols, 1));
    vf_output(graph, vf_beside(graph, memory.values, memory.keys), (vf_axes){0}, "prior");
}

void vf_tacotron_build_stepper(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    tacotron_pass p = {graph, (const tacotron *)model};
    const tacotron_config *c = &p.t->config;
    vf_tensor prior = vf_even_input(graph, "prior", extent->symbols, model->prior_channels);
    tacotron_memory memory = {vf_channels_of(graph, prior, 0, c->encoder.channels)};
    memory.keys = vf_channels_of(graph, prior, c->encoder.channels, c->attention_channels);
    vf_tensor row = vf_even_input(graph, "row", 1, row_channels(c));
    tacotron_state s = {.attended = vf_even_input(graph, "attended", extent->symbols, 2)};
    vf_tensor masks = vf_even_input(graph, "masks", 1, mask_floats(c));

    vf_tensor *parts[] = {&s.attention_lstm, &s.lstm, &s.context};
    const int widths[] = {2 * c->attention_units, 2 * c->decoder_units, c->encoder.channels};
    for (int i = 0, at = c->mel.bands + 1; i < VF_COUNT(parts); at += widths[i++])
        *parts[i] = vf_channels_of(graph, row, at, widths[i]);
    row =
        vf_tacotron_decode_next(p, memory, &s, vf_channels_of(graph, row, 0, c->mel.bands), masks);
    for (int i = 0; i < VF_COUNT(parts); i++)
        row = vf_beside(graph, row, *parts[i]);
    vf_output(graph, row, (vf_axes){0}, "row");
    vf_output(graph, s.attended, (vf_axes){0}, "attended");
}

void vf_tacotron_build_postnet(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    tacotron_pass p = {graph, (const tacotron *)model};
    vf_tensor mel = vf_even_input(graph, "mel", extent->frames, model->features.bands);
    vf_output(graph, vf_tacotron_refine(p, mel), (vf_axes){0}, "refined");
}

// The prenet's dropout is all that varies.
static void draw_masks(float *masks, int count, vf_delivery delivery, int64_t step) {
    float share = delivery.variation < 0 ? 1 : (float)fmin(delivery.variation, 1);
    vf_dropout_settings dropout = {vf_random(delivery.key, (uint64_t)step),
                                   share * TACOTRON_DROPOUT};
    for (int i = 0; i < count; i++)
        masks[i] = vf_mask_at(vf_mask_of(dropout, 0), (uint32_t)i);
}

// Draws the frames that fall between two steps. At a speed of 1, that is the later step itself.
static void draw_between(vf_drawing *d, const float *earlier, const float *later, int64_t step,
                         int bands) {
    for (double lead = 0; d->frames <= d->most_frames &&
                          (lead = (double)step - (double)d->frames * d->delivery.speed) >= 0;
         d->frames++)
        for (int i = 0; i < bands && d->frames < d->most_frames; i++)
            d->drawn[d->frames * bands + i] = later[i] + (float)lead * (earlier[i] - later[i]);
}

bool vf_tacotron_draw(const vf_model *model, vf_drawing *d) {
    const tacotron_config *c = &((const tacotron *)model)->config;
    int64_t floats = state_floats(c, d->symbols);
    float *last = d->scratch, *next = last + floats, *masks = next + floats;
    bool stopped = false;
    for (int64_t step = 0; !stopped && step < c->most_steps && d->frames <= d->most_frames;
         step++) {
        draw_masks(masks, mask_floats(c), d->delivery, step);
        const void *inputs[] = {d->prior, last, last + row_channels(c), masks};
        if (!d->step(d->context, inputs, next))
            return false;
        int64_t first = d->frames;
        draw_between(d, last, next, step, c->mel.bands);
        for (int64_t i = 0; i < d->symbols; i++)
            vf_note_attention(d, first, d->frames, i, next[row_channels(c) + 2 * i]);
        stopped = 1 / (1 + exp(-(double)next[c->mel.bands])) > c->gate_threshold;
        memcpy(last, next, (size_t)floats * sizeof *last);
    }
    d->never_stopped = !stopped;
    return true;
}
