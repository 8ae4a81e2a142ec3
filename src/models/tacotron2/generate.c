// Generation: each frame is made from the last, until the gate opens. The encoder's memory and the
// decoder's state stay on the device.
#include "models/centred_mel.h"
#include "models/tacotron2/tacotron2.h"
#include "nn/state.h"

static int mask_floats(const tacotron_config *c) {
    return TACOTRON_PRENET_LAYERS * c->prenet_channels;
}

void vf_tacotron_declare_state(vf_model *model, vf_params *params) {
    tacotron *t = (tacotron *)model;
    const tacotron_config *c = &t->config;
    int64_t symbols = model->max_speech.symbols;
    t->state.values = vf_state_declare(params, symbols, c->encoder.channels, "values");
    t->state.keys = vf_state_declare(params, symbols, c->attention_channels, "keys");
    t->state.frame = vf_state_declare(params, 1, c->mel.bands, "frame");
    t->state.attention_lstm = vf_state_declare(params, 1, 2 * c->attention_units, "attention_lstm");
    t->state.lstm = vf_state_declare(params, 1, 2 * c->decoder_units, "lstm");
    t->state.context = vf_state_declare(params, 1, c->encoder.channels, "context");
    t->state.attended = vf_state_declare(params, symbols, 2, "attended");
}

void vf_tacotron_build_encoder(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    tacotron_pass p = {graph, (const tacotron *)model};
    tacotron_memory memory =
        vf_tacotron_encode(p, vf_fixed_length_input(graph, "symbols", lengths->symbols, 1));
    vf_state_write(graph, p.t->state.values, memory.values);
    vf_state_write(graph, p.t->state.keys, memory.keys);
    for (int state = p.t->state.frame; state <= p.t->state.attended; state++)
        vf_state_clear(graph, state);
}

void vf_tacotron_build_decode_step(const vf_model *model, vf_graph *graph,
                                   const vf_lengths *lengths) {
    const tacotron *t = (const tacotron *)model;
    tacotron_memory memory = {vf_state_read(graph, t->state.values, lengths->symbols)};
    memory.keys = vf_state_read(graph, t->state.keys, lengths->symbols);
    tacotron_state s = {vf_state_read(graph, t->state.attention_lstm, 1)};
    s.lstm = vf_state_read(graph, t->state.lstm, 1);
    s.context = vf_state_read(graph, t->state.context, 1);
    s.attended = vf_state_read(graph, t->state.attended, lengths->symbols);
    vf_tensor last = vf_state_read(graph, t->state.frame, 1);
    vf_tensor masks = vf_fixed_length_input(graph, "masks", 1, mask_floats(&t->config));

    vf_tensor next = vf_tacotron_decode_next((tacotron_pass){graph, t}, memory, &s, last, masks);
    vf_state_write(graph, t->state.frame, vf_channels_of(graph, next, 0, model->features.bands));
    vf_state_write(graph, t->state.attention_lstm, s.attention_lstm);
    vf_state_write(graph, t->state.lstm, s.lstm);
    vf_state_write(graph, t->state.context, s.context);
    vf_state_write(graph, t->state.attended, s.attended);
    vf_output(graph, next, (vf_axes){0}, "frame_and_gate");
    vf_output(graph, vf_channels_of(graph, s.attended, 0, 1), (vf_axes){0}, "attention");
}

void vf_tacotron_build_postnet(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    tacotron_pass p = {graph, (const tacotron *)model};
    vf_tensor mel = vf_fixed_length_input(graph, "mel", lengths->frames, model->features.bands);
    vf_output(graph, vf_tacotron_refine(p, mel), (vf_axes){0}, "refined");
}

// The prenet's dropout is all that varies.
static void draw_masks(float *masks, int count, const vf_request *request, int64_t step) {
    float share = request->variation < 0 ? 1 : (float)fmin(request->variation, 1);
    vf_dropout_settings dropout = {vf_random(request->key, (uint64_t)step),
                                   share * TACOTRON_DROPOUT};
    for (int i = 0; i < count; i++)
        masks[i] = vf_mask_at(vf_mask_of(dropout, 0), (uint32_t)i);
}

// Adds the frames that fall between two steps to a mel that has `frames`, and returns how many it
// has then, or would have. At a speed of 1, that is the later step itself.
static int64_t interpolate(const vf_model *model, float *mel, int64_t frames, const float *earlier,
                           const float *later, int64_t step, double speed) {
    int64_t bands = model->features.bands, max_frames = model->max_speech.frames;
    for (double lead = 0;
         frames <= max_frames && (lead = (double)step - (double)frames * speed) >= 0; frames++)
        for (int i = 0; i < bands && frames < max_frames; i++)
            mel[frames * bands + i] = later[i] + (float)lead * (earlier[i] - later[i]);
    return frames;
}

bool vf_tacotron_generate(const vf_model *model, vf_runner *runner, const vf_request *request,
                          vf_sink *sink, vf_error *error) {
    const tacotron_config *c = &((const tacotron *)model)->config;
    float *mel = vf_buffer_of(runner, "postnet", "mel"), last[VF_MAX_CENTRED_MEL_BANDS] = {0};
    const float *next = vf_buffer_of(runner, "decode_step", "frame_and_gate");
    const float *attention = vf_buffer_of(runner, "decode_step", "attention");
    int64_t frames = 0, max_frames = model->max_speech.frames;
    bool has_stopped = false;
    if (!vf_run_on_text(runner, "encode", request, error))
        return false;

    for (int64_t step = 0; !has_stopped && step < c->max_steps && frames <= max_frames; step++) {
        draw_masks(vf_buffer_of(runner, "decode_step", "masks"), mask_floats(c), request, step);
        if (!vf_run(runner, "decode_step", request->lengths, error))
            return false;
        int64_t first = frames;
        frames = interpolate(model, mel, frames, last, next, step, request->speed);
        for (int64_t i = 0; i < request->lengths.symbols; i++)
            vf_note_attention(model, request, sink, first, frames, i, attention[i]);
        has_stopped = 1 / (1 + exp(-(double)next[c->mel.bands])) > c->gate_threshold;
        memcpy(last, next, (size_t)c->mel.bands * sizeof *last);
    }

    sink->frames = vf_min(frames, max_frames);
    sink->never_stopped = sink->is_cut_off = !has_stopped || frames > max_frames;
    sink->spectrogram = vf_buffer_of(runner, "postnet", "refined");
    return vf_run(runner, "postnet", (vf_lengths){sink->frames}, error);
}
