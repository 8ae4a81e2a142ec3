#include "models/model.h"

#include <assert.h>

static void declare(vf_model *model, const vf_component *component, vf_runner *runner) {
    vf_params *params = &runner->params;
    int first = params->count;
    component->declare(model, params);
    bool is_reloaded = component->is_reloaded && vf_only_speaks(model);
    for (int i = first; (component->file || is_reloaded) && i < params->count; i++)
        params->items[i].role = component->file ? VF_EXTERNAL : VF_RELOADED;
    // State must come first, or loading a file would move it.
    assert(first == params->count || params->items[first].role != VF_STATE ||
           !vf_params_bytes(params, VF_EXTERNAL));
    if (first < params->count && vf_is_on_demand(params->items[first].role))
        runner->components[component - model->type->components] = (vf_on_demand_component){
            {first, params->count}, .prefix = component->file ? component->file->prefix : ""};
}

void vf_model_declare_phase(vf_model *model, vf_phase phase, vf_runner *runner) {
    for (const vf_component *c = model->type->components; c->name; c++)
        if (c->phases & phase)
            declare(model, c, runner);
}

static void limit_speech(vf_model *model, vf_speech_limit limit) {
    vf_lengths *max = &model->max_speech;
    int64_t frames = (int64_t)(limit.seconds * model->speech_rate / model->speech_hop);
    *max = (vf_lengths){vf_round_up(vf_clamp(frames, 1, max->frames), model->frame_multiple),
                        vf_min(limit.symbols, max->symbols)};
}

vf_model *vf_model_open(const vf_model_class *type, vf_config *config, unsigned phases,
                        vf_speech_limit limit, vf_runner *runner) {
    vf_model *model = vf_alloc(1, type->size, config->error);
    if (!model)
        return NULL;
    *model = (vf_model){type, phases, .numerics = vf_config_numerics(config), .frame_multiple = 1,
                        .max_speech = {INT64_MAX, INT64_MAX}};
    type->init(model, config);
    if (!model->speech_rate) {
        model->speech_rate = model->features.rate;
        model->speech_hop = model->features.hop;
    }
    if (vf_config_is_sound(config) && type->text)
        limit_speech(model, limit);
    model->examples.make = type->make_example;
    model->examples.model = model;

    vf_params *params = &runner->params;
    params->error = config->error;
    if (!params->count) // a second model in the runner follows the first
        params->numerics = model->numerics;
    for (const vf_component *c = type->components; c->name && vf_config_is_sound(config); c++)
        if (!c->phases || c->phases & phases)
            declare(model, c, runner);
    if (phases & VF_TRAIN)
        vf_adamw_declare(params, model->amsgrad);
    if (phases & VF_TRAIN && model->has_ema)
        vf_ema_declare(params);

    if (vf_config_is_sound(config))
        return model;
    vf_model_close(model);
    return NULL;
}

void vf_model_close(vf_model *model) {
    if (!model)
        return;
    if (model->type->close)
        model->type->close(model);
    vf_mel_extractor_close(&model->mel_extractor);
    vf_free(model);
}

const vf_graph_def *vf_graph_for(const vf_model_class *type, vf_phase phase) {
    for (const vf_graph_def *def = type->graphs; def->name; def++)
        if (def->phase == phase)
            return def;
    return NULL;
}

vf_graph_spec vf_spec_of(const vf_model *model, const vf_graph_def *def, int clips,
                         vf_lengths max_lengths) {
    max_lengths = def->max_lengths ? def->max_lengths(model) : max_lengths;
    return (vf_graph_spec){def->name,          def->build, model, clips, .max_lengths = max_lengths,
                           .seed = model->seed};
}

bool vf_model_plan(const vf_model *model, vf_runner *runner, vf_phase phase, vf_lengths max_lengths,
                   vf_error *error) {
    bool takes_example = phase & (VF_EVAL | VF_TEACHER_FORCING);
    for (const vf_graph_def *def = model->type->graphs; def->name; def++)
        if (def->phase == phase && !vf_runner_graph(runner, def->name) &&
            !vf_runner_add(runner, vf_spec_of(model, def, (int)vf_max(def->clips, 1), max_lengths),
                           def->components, takes_example ? VF_OUTPUT_BUFFERS : VF_ALL_BUFFERS,
                           error))
            return false;
    return true;
}

int64_t vf_clip_frames(const vf_model *model, int64_t samples) {
    if (model->counts_partial_frames)
        return vf_ceil_div(samples, model->features.hop);
    return model->linear ? vf_linear_frame_count(model->linear, samples)
                         : vf_mel_frame_count(&model->features, samples);
}

int64_t vf_symbols_for(const vf_model *model, const int *ids, int count, float *symbols) {
    if (model->type->text->symbols_for)
        return model->type->text->symbols_for(model, ids, count, symbols);
    for (int i = 0; symbols && i < count; i++)
        symbols[i] = (float)ids[i];
    return count;
}

void vf_example_inputs(const vf_model *model, vf_graph *graph, const vf_lengths *lengths,
                       vf_tensor inputs[VF_MAX_FIELDS]) {
    int64_t *rows = vf_alloc(graph->clips, sizeof *rows, graph->error);
    for (int f = 0; f < model->examples.fields.count; f++) {
        const vf_field *field = &model->examples.fields.items[f];
        for (int clip = 0; rows && clip < graph->clips; clip++)
            rows[clip] = vf_field_rows(field, lengths[clip]);
        inputs[f] = rows ? vf_input(graph, field->name,
                                    vf_ragged_shape(graph, rows, field->channels), (vf_axes){0})
                         : VF_NONE;
    }
    vf_free(rows);
}

vf_axes vf_padded_axes(const vf_graph *graph, vf_tensor x) {
    vf_shape shape = vf_shape_of(graph, x);
    int64_t longest = vf_longest_clip(shape);
    return (vf_axes){3, {shape.clips, shape.channels, longest}, (int)longest};
}

vf_memory_hint vf_memory_hint_of(const char *key, double value, const char *effect) {
    vf_memory_hint e = {.effect = effect};
    int thousandths = (int)(1000 * (value - floor(value))); // %g would follow the locale
    snprintf(e.assignment, sizeof e.assignment, thousandths ? "%s=%d.%03d" : "%s=%d", key,
             (int)value, thousandths);
    return e;
}

void vf_note_attention(const vf_model *model, const vf_request *request, vf_sink *sink,
                       int64_t first, int64_t end, int64_t symbol, float weight) {
    end = vf_min(end, model->max_speech.frames);
    for (int64_t frame = first; sink->attention && frame < end; frame++)
        sink->attention[frame * request->lengths.symbols + symbol] += weight;
}

bool vf_run_on_text(vf_runner *runner, const char *graph, const vf_request *request,
                    vf_error *error) {
    memcpy(vf_buffer_of(runner, graph, "symbols"), request->symbols,
           (size_t)request->lengths.symbols * sizeof(float));
    return vf_run(runner, graph, request->lengths, error);
}
