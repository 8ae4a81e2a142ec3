#include "train/speech/reciter.h"

#include <string.h>

vf_extent vf_reciter_bound(const vf_model *model, vf_extent wanted) {
    vf_extent limit = model->longest_speech.frames ? model->longest_speech : wanted;
    int64_t frames = vf_max(vf_min(wanted.frames, limit.frames), 1);
    return (vf_extent){vf_round_up(frames, model->frame_multiple),
                       vf_min(wanted.symbols, limit.symbols)};
}

bool vf_reciter_open(vf_reciter *r, const vf_model *model, const vf_arena *arena, vf_extent most,
                     vf_error *error) {
    return vf_reciter_open_apart(r, model, arena, arena, most, error);
}

bool vf_reciter_open_apart(vf_reciter *r, const vf_model *model, const vf_arena *arena,
                           const vf_arena *decoding, vf_extent most, vf_error *error) {
    const vf_text_model *text = model->kind->text;
    int64_t channels = vf_spoken_channels(model);
    most = vf_reciter_bound(model, most);
    *r = (vf_reciter){
        model,
        most,
        .symbols = vf_alloc(most.symbols, sizeof(float), error),
        .prior = vf_alloc_reserved((most.symbols + model->added_prior_rows) * model->prior_channels,
                                   sizeof(float), error),
        .scratch = vf_alloc(text->build_stepper ? text->scratch_floats(model, most.symbols) : 0,
                            sizeof(float), error),
        .drawn = vf_alloc_reserved(most.frames * model->drawn_channels, sizeof(float), error),
        .spectrogram = vf_alloc_reserved(most.frames * channels, sizeof(float), error)};
    return r->symbols && r->prior && r->scratch && r->drawn && r->spectrogram &&
           (!text->build_stepper ||
            vf_routine_open(&r->stepper, (vf_sketch){model, text->build_stepper, 1}, arena, most,
                            error)) &&
           vf_routine_open(&r->encoder, (vf_sketch){model, text->build_encoder, 1}, arena, most,
                           error) &&
           vf_routine_open(&r->decoder, (vf_sketch){model, text->build_decoder, 1}, decoding, most,
                           error);
}

void vf_reciter_close(vf_reciter *r) {
    vf_routine_close(&r->encoder);
    vf_routine_close(&r->stepper);
    vf_routine_close(&r->decoder);
    float *arrays[] = {r->symbols, r->prior, r->scratch, r->drawn, r->spectrogram, r->attention};
    for (int i = 0; i < VF_COUNT(arrays); i++)
        vf_free(arrays[i]);
    *r = (vf_reciter){0};
}

void vf_tally_reciter(vf_tally *tally, const vf_reciter *r) {
    vf_tally_routine(tally, &r->encoder);
    vf_tally_routine(tally, &r->stepper);
    vf_tally_routine(tally, &r->decoder);
    tally->host_bytes += vf_bytes_of(r->symbols) + vf_bytes_of(r->prior) + vf_bytes_of(r->scratch) +
                         vf_bytes_of(r->drawn) + vf_bytes_of(r->spectrogram) +
                         vf_bytes_of(r->attention);
}

int vf_reciter_room(const vf_reciter *r, const int *ids, int count) {
    count = (int)vf_min(count, r->most.symbols);
    while (r->model->kind->text->symbols_for(r->model, ids, count, NULL) > r->most.symbols)
        count--;
    return count;
}

static bool run_stepper(void *stepper, const void *const *inputs, float *outputs) {
    const vf_routine *r = stepper;
    return vf_routine_rerun(r, inputs, outputs, r->graph.error);
}

bool vf_reciter_read(vf_reciter *r, const int *ids, int count, int speaker, vf_delivery delivery,
                     vf_error *error) {
    const vf_text_model *text = r->model->kind->text;
    vf_extent extent = {.symbols = text->symbols_for(r->model, ids, count, r->symbols)};
    const void *inputs[] = {r->symbols,
                            r->heard_speaker ? r->heard_speaker : &(float){(float)speaker}};
    if (!vf_routine_run(&r->encoder, &extent, inputs, r->prior, error))
        return false;
    vf_drawing drawing = {
        r->prior,    extent.symbols, speaker,    delivery, r->most.frames,
        run_stepper, &r->stepper,    r->scratch, r->drawn, .attention = r->attention};
    r->symbols_read = extent.symbols;
    if (r->attention)
        memset(r->attention, 0, (size_t)(r->most.frames * extent.symbols) * sizeof(float));
    if (text->build_stepper)
        memset(r->scratch, 0,
               (size_t)text->scratch_floats(r->model, extent.symbols) * sizeof(float));
    bool ok = (!text->build_stepper || vf_routine_shape(&r->stepper, &extent, 0, error)) &&
              text->draw(r->model, &drawing);
    vf_routine_rest(&r->stepper);

    r->frames = vf_min(drawing.frames, r->most.frames);
    r->is_cut_off = drawing.never_stopped || drawing.frames > r->most.frames;
    r->never_stopped = r->is_cut_off && text->build_stepper;
    return ok;
}

bool vf_reciter_say(vf_reciter *r, int speaker, vf_error *error) {
    const void *inputs[] = {r->drawn, &(float){(float)speaker}};
    return vf_routine_run(&r->decoder, &(vf_extent){r->frames}, inputs, r->spectrogram, error);
}
