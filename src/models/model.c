#include "models/model.h"

#include "base/path.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const vf_model_kind *kind;
    const char *telltale; // a tensor that only this model has
} models[] = {{&vf_hifigan_kind, "generator.conv_pre.bias"},
              {&vf_glowtts_kind, "encoder.proj_m.weight"},
              {&vf_tacotron2_kind, "decoder.attention_rnn.weight_ih"},
              {&vf_deepvoice3_kind, "seq2seq.decoder.last_conv.bias"},
              {&vf_tortoise_kind, "mel_pos_embedding.emb.weight"}};

bool vf_is_model_name(const char *name) {
    return vf_model_kind_named(name, &(vf_error){0}) != NULL;
}

const vf_model_kind *vf_model_kind_named(const char *name, vf_error *error) {
    for (int i = 0; i < VF_COUNT(models); i++)
        if (strcmp(name, models[i].kind->name) == 0)
            return models[i].kind;
    vf_error_set(
        error, VF_BAD_INPUT,
        "this version of voicefit has no model \"%s\". Use hifigan, glowtts, tacotron2, "
        "deepvoice3 or tortoise.%s",
        name, vf_path_kind_of(name) == VF_PATH_ABSENT ? "" : " The model comes before the data.");
    return NULL;
}

const vf_model_kind *vf_model_kind_of_tensor(const char *name) {
    for (int i = 0; i < VF_COUNT(models); i++)
        if (strcmp(name, models[i].telltale) == 0)
            return models[i].kind;
    return NULL;
}

void vf_config_read_band(vf_config *config, const char *low_key, const char *high_key,
                         vf_mel_settings *mel) {
    double nyquist = mel->rate / 2.0;
    mel->low_hz = vf_config_number(config, low_key, 0, nyquist);
    mel->high_hz = vf_config_is_null(config, high_key)
                       ? nyquist
                       : vf_config_number(config, high_key, 0, VF_HIGHEST_RATE);
    if (vf_config_require(config, high_key, mel->high_hz > mel->low_hz, "be above %s, which is %g",
                          low_key, mel->low_hz) &&
        mel->high_hz > nyquist)
        vf_say(config->log,
               "%s is %g Hz, above half the sampling rate, so the highest mel bands will be empty. "
               "--set %s=null uses them all.",
               high_key, mel->high_hz, high_key);
}

// On a few clips an epoch is one step. The floor outlasts every preset's warm-up.
int vf_config_epochs(vf_config *config, int *min_steps) {
    enum { MIN_STEPS = 10000 };
    const char *key = config->schema->epochs_key;
    json_t *original = vf_config_original_values(config);
    int epochs = (int)json_integer_value(json_object_get(original, key));
    json_decref(original);
    bool is_open = vf_config_is_null(config, key);
    *min_steps = is_open ? MIN_STEPS : 0;
    return is_open ? epochs : vf_config_int(config, key, 1, INT32_MAX);
}

int vf_config_odd_taps(vf_config *config, const char *key) {
    enum { MOST_TAPS = 255 };
    int taps = (int)vf_config_integer(config, key, 1, MOST_TAPS);
    vf_config_require(config, key, taps % 2 == 1, "be odd");
    return taps;
}

vf_economy vf_economy_of(const char *key, double value, const char *effect) {
    vf_economy e = {.effect = effect};
    int thousandths = (int)(1000 * (value - floor(value))); // %g would follow the locale
    snprintf(e.assignment, sizeof e.assignment, thousandths ? "%s=%d.%03d" : "%s=%d", key,
             (int)value, thousandths);
    return e;
}

void vf_example_inputs(const vf_model *model, vf_graph *graph, const vf_extent *extents,
                       vf_tensor inputs[VF_MAX_FIELDS]) {
    int64_t *lengths = vf_alloc(graph->clips, sizeof *lengths, graph->error);
    for (int f = 0; f < model->examples.fields.count; f++) {
        const vf_field *field = &model->examples.fields.items[f];
        for (int clip = 0; lengths && clip < graph->clips; clip++)
            lengths[clip] = vf_field_rows(field, extents ? extents[clip] : (vf_extent){0});
        inputs[f] = lengths
                        ? vf_input(graph, field->name,
                                   vf_ragged_shape(graph, lengths, field->channels), (vf_axes){0})
                        : VF_NONE;
    }
    vf_free(lengths);
}

vf_axes vf_padded_axes(const vf_graph *graph, vf_tensor x) {
    vf_shape shape = vf_shape_of(graph, x);
    int64_t longest = vf_longest_clip(shape);
    return (vf_axes){3, {shape.clips, shape.channels, longest}, (int)longest};
}
