// Generation: the encoder runs once, the decoder a step at a time on its own output, and the
// converter once over all steps. All that passes between them stays on the device.
#include "models/deepvoice3/deepvoice3.h"
#include "nn/state.h"

// The original's, which it must exceed.
enum { MIN_STEPS = 10, MAX_STEPS = 500 };
#define OUT_OF_SIGHT (-1e30F)

static vf_tensor speaker_input(vf_graph *graph, const deepvoice3 *m) {
    return vf_dv3_speaker(graph, m, vf_fixed_length_input(graph, "speaker", 1, 1));
}

vf_lengths vf_dv3_longest_speech(const dv3_config *c) {
    return (vf_lengths){vf_min(MAX_STEPS + 1, c->positions - 1) * vf_dv3_frames_a_step(c),
                        c->positions - 1};
}

static int declare_past(const dv3_stack *s, vf_params *params, int *states) {
    int count = 0;
    for (const dv3_layer *layer = s->layers; layer < s->layers + s->count; layer++)
        if (layer->kind == DV3_BLOCK)
            states[count++] = vf_state_declare(params, vf_conv_span(&layer->conv.spec),
                                               layer->conv.spec.in, "past");
    return count;
}

void vf_dv3_declare_state(vf_model *model, vf_params *params) {
    deepvoice3 *m = (deepvoice3 *)model;
    const dv3_config *c = &m->config;
    vf_lengths max = model->max_speech;
    for (int i = 0; i < c->attentions; i++) {
        m->state.keys[i] = vf_state_declare(params, max.symbols, c->text_channels, "keys");
        m->state.values[i] = vf_state_declare(params, max.symbols, c->text_channels, "values");
    }
    m->state.converter_input = vf_state_declare(params, vf_ceil_div(max.frames, c->frames_a_mel),
                                                vf_dv3_converter_inputs(c), "converter_input");
    m->state.first_recurrent = params->count;
    int blocks = declare_past(&m->decoder.before_attention, params, m->state.past);
    declare_past(&m->decoder.stack, params, m->state.past + blocks);
    m->state.mel = vf_state_declare(params, 1, c->mels_a_step * c->features.mel.bands, "mel");
    for (int i = 0; i < c->attentions; i++)
        m->state.focus[i] = vf_state_declare(params, 1, 1, "focus");
    m->state.end = params->count;
}

void vf_dv3_build_encoder(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const deepvoice3 *m = (const deepvoice3 *)model;
    vf_tensor symbols = vf_fixed_length_input(graph, "symbols", lengths->symbols, 1);
    vf_tensor speaker = speaker_input(graph, m);
    dv3_memory memories[DV3_MAX_ATTENTIONS];
    dv3_memory encoded = vf_dv3_encode(graph, &m->encoder, symbols, speaker);
    vf_dv3_memorise(graph, &m->decoder, encoded, vf_shape_of(graph, symbols), speaker, memories);
    for (int i = 0; i < m->config.attentions; i++) {
        vf_state_write(graph, m->state.keys[i], memories[i].keys);
        vf_state_write(graph, m->state.values[i], memories[i].values);
    }
    for (int state = m->state.first_recurrent; state < m->state.end; state++)
        vf_state_clear(graph, state);
}

// Each layer sees only the symbols around the one that it last attended to most.
static vf_tensor window_penalties(vf_graph *graph, const dv3_config *c, int focus, int64_t count) {
    vf_shape symbols = vf_even_shape(graph, count, 1);
    vf_tensor centre = vf_repeat(graph, vf_state_read(graph, focus, 1), symbols);
    vf_tensor ahead = vf_add(graph, centre, vf_scale(graph, vf_arange(graph, symbols), -1));
    vf_tensor before =
        vf_leaky_relu(graph, vf_add_scalar(graph, ahead, (float)-c->window_backward), 0);
    vf_tensor after =
        vf_add_scalar(graph, vf_scale(graph, ahead, -1), (float)(1 - c->window_ahead));
    return vf_scale(graph, vf_add(graph, before, vf_leaky_relu(graph, after, 0)), OUT_OF_SIGHT);
}

void vf_dv3_build_decode_step(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const deepvoice3 *m = (const deepvoice3 *)model;
    const dv3_config *c = &m->config;
    vf_tensor step = vf_fixed_length_input(graph, "step", 1, 1), speaker = speaker_input(graph, m);
    dv3_memory memories[DV3_MAX_ATTENTIONS] = {0};
    for (int i = 0; i < c->attentions; i++) {
        memories[i].keys = vf_state_read(graph, m->state.keys[i], lengths->symbols);
        memories[i].values = vf_state_read(graph, m->state.values[i], lengths->symbols);
        if (c->is_monotonic)
            memories[i].penalties = window_penalties(graph, c, m->state.focus[i], lengths->symbols);
    }
    dv3_decoded out =
        vf_dv3_decode(graph, &m->decoder, memories, vf_state_read(graph, m->state.mel, 1), step,
                      speaker, &(dv3_past){m->state.past});

    vf_state_write(graph, m->state.mel, vf_sigmoid(graph, out.mel_logits));
    vf_index_copy(graph, m->state.converter_input, vf_dv3_converter_input(graph, c, out),
                  vf_scale(graph, step, (float)c->mels_a_step));
    vf_tensor attention = VF_NONE;
    for (int i = 0; i < c->attentions; i++) {
        vf_tensor in_a_row = vf_reshape(graph, out.weights[i], (int)lengths->symbols);
        vf_state_write(graph, m->state.focus[i], vf_row_argmax(graph, in_a_row));
        attention = vf_add(graph, attention, out.weights[i]);
    }
    vf_output(graph, vf_sigmoid(graph, out.done_logits), (vf_axes){0}, "done");
    vf_output(graph, attention, (vf_axes){0}, "attention");
}

void vf_dv3_build_converter(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    const deepvoice3 *m = (const deepvoice3 *)model;
    vf_tensor x =
        vf_state_read(graph, m->state.converter_input, lengths->frames / m->config.frames_a_mel);
    x = vf_dv3_convert(graph, &m->converter, x, speaker_input(graph, m));
    vf_output(graph, vf_sigmoid(graph, x), (vf_axes){0}, "linear");
}

bool vf_dv3_generate(const vf_model *model, vf_runner *runner, const vf_request *request,
                     vf_sink *sink, vf_error *error) {
    static const char *const graphs[] = {"encode", "decode_step", "convert"};
    const dv3_config *c = &((const deepvoice3 *)model)->config;
    for (int i = 0; i < VF_COUNT(graphs); i++)
        *vf_buffer_of(runner, graphs[i], "speaker") = (float)request->speaker;
    if (!vf_run_on_text(runner, "encode", request, error))
        return false;

    const float *attention = vf_buffer_of(runner, "decode_step", "attention");
    int64_t span = vf_dv3_frames_a_step(c), steps = 0;
    bool is_done = false;
    for (; !is_done && steps < model->max_speech.frames / span; steps++) {
        *vf_buffer_of(runner, "decode_step", "step") = (float)steps;
        if (!vf_run(runner, "decode_step", request->lengths, error))
            return false;
        for (int64_t i = 0; i < request->lengths.symbols; i++)
            vf_note_attention(model, request, sink, steps * span, (steps + 1) * span, i,
                              attention[i] / (float)c->attentions);
        is_done = *vf_buffer_of(runner, "decode_step", "done") > 0.5F && steps >= MIN_STEPS;
    }

    sink->frames = steps * span;
    sink->never_stopped = sink->is_cut_off = !is_done;
    sink->spectrogram = vf_buffer_of(runner, "convert", "linear");
    return vf_run(runner, "convert", (vf_lengths){sink->frames}, error);
}
