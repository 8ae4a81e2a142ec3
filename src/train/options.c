// Options by name, as the command line and the public interface both give them.
#include "backend/device.h"
#include "base/numbers.h"
#include "base/words.h"
#include "models/text_config.h"
#include "train/run/run_flags.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define MOST_STEPS INT64_C(1000000000000)

typedef struct {
    const char *name, *value;
    vf_error *error;
} setting;

static bool is(setting s, const char *name) {
    return strcmp(s.name, name) == 0;
}

static bool read_integer(setting s, int64_t low, int64_t high, int64_t *result) {
    int64_t number = 0;
    if (!vf_parse_integer(s.value, &number) || number < low || number > high)
        return VF_FAIL(s.error, VF_BAD_INPUT,
                       "--%s %s: give a whole number from %" PRId64 " to %" PRId64 ".", s.name,
                       s.value, low, high);
    *result = number;
    return true;
}

static bool read_memory(setting s, int64_t *result) {
    if (strcasecmp(s.value, "min") == 0) {
        *result = VF_LEAST_BUDGET;
        return true;
    }
    double number = 0;
    const char *rest = vf_parse_decimal(s.value, &number);
    return vf_parse_size(s.value, result) ||
           VF_FAIL(s.error, VF_BAD_INPUT,
                   "--%s %s: %s. Write a size such as 4G, 1.5G or 512M, or \"min\" for the least "
                   "that works.",
                   s.name, s.value,
                   rest && !*rest ? "the number has no unit" : "that is not a size");
}

static bool read_number(setting s, double low, double high, const char *advice, double *result) {
    double number = 0;
    const char *rest = vf_parse_decimal(s.value, &number);
    if (!rest || *rest || number < low || number > high)
        return VF_FAIL(s.error, VF_BAD_INPUT, "--%s %s: give a number %s.", s.name, s.value,
                       advice);
    *result = number;
    return true;
}

static bool read_signed(setting s, double most, const char *advice, double *result) {
    double size = 0;
    bool is_negative = *s.value == '-';
    const char *rest = vf_parse_decimal(s.value + is_negative, &size);
    if (!rest || *rest || size > most)
        return VF_FAIL(s.error, VF_BAD_INPUT, "--%s %s: give a number %s.", s.name, s.value,
                       advice);
    *result = is_negative ? -size : size;
    return true;
}

static bool read_text(setting s, char **result) {
    char *copy = vf_format(s.error, "%s", s.value);
    if (copy) {
        vf_free(*result);
        *result = copy;
    }
    return copy != NULL;
}

static bool add_assignment(setting s, vf_options *o) {
    char *copy = vf_format(s.error, "%s", s.value);
    if (copy && VF_PUSH(o->assignments, s.error, copy))
        return true;
    vf_free(copy);
    return false;
}

static bool read_switch(setting s, bool *result) {
    *result |= !s.value;
    return !s.value ||
           VF_FAIL(s.error, VF_BAD_INPUT, "--%s takes no value. Give it alone.", s.name);
}

static bool is_either(setting s, const char *one, const char *other) {
    return strcmp(s.value, one) == 0 || strcmp(s.value, other) == 0 ||
           VF_FAIL(s.error, VF_BAD_INPUT, "--%s %s: write %s or %s.", s.name, s.value, one, other);
}

static bool read_levelling(setting s, vf_levelling *result) {
    static const char *const names[] = {
        [VF_KEEP_LEVEL] = "none", [VF_SAME_PEAK] = "peak", [VF_SAME_LOUDNESS] = "loudness"};
    for (int i = 0; i < VF_COUNT(names); i++) {
        if (strcasecmp(s.value, names[i]) == 0) {
            *result = i;
            return true;
        }
    }
    return VF_FAIL(s.error, VF_BAD_INPUT, "--normalize %s: write peak, loudness or none.", s.value);
}

static bool set_data_option(vf_options *o, setting s) {
    if (is(s, "model"))
        return read_text(s, &o->model);
    if (is(s, "html"))
        return read_text(s, &o->html);
    if (is(s, "mels"))
        return read_text(s, &o->mels);
    if (is(s, "mel-scale"))
        return read_number(s, 1e-3, 1e3, "from 0.001 to 1000, such as 2.302585 for log10",
                           &o->mel_scale);
    if (is(s, "mel-offset"))
        return read_signed(s, 1e3, "from -1000 to 1000, such as -3.45", &o->mel_offset);
    if (is(s, "layout"))
        return vf_layout_named(s.value, &o->hints.layout, s.error);
    if (is(s, "encoding"))
        return vf_is_encoding(s.value)
                   ? read_text(s, &o->hints.encoding)
                   : VF_FAIL(s.error, VF_BAD_INPUT,
                             "--encoding %s: there is no such encoding. `iconv -l` lists them, "
                             "such as windows-1252 and shift-jis.",
                             s.value);
    if (is(s, "audio-dir"))
        return read_text(s, &o->hints.audio_folder);
    if (is(s, "text-column"))
        return read_text(s, &o->hints.text_column);
    if (is(s, "rate"))
        return read_integer(s, VF_LOWEST_RATE, VF_HIGHEST_RATE, &o->recipe.rate);
    if (is(s, "max-seconds"))
        return read_number(s, 1, VF_LONGEST_SECONDS, "from 1 up, such as 10 or 7.5",
                           &o->recipe.most_seconds);
    if (is(s, "language"))
        return read_text(s, &o->recipe.language);
    if (is(s, "transcribe"))
        return read_text(s, &o->recipe.whisper_model);
    if (is(s, "normalize"))
        return read_levelling(s, &o->recipe.levelling);
    return VF_FAIL(s.error, VF_BAD_INPUT, "there is no option --%s. See --help.", s.name);
}

static bool set_text_option(vf_options *o, setting s) {
    if (is(s, "lexicon"))
        return read_text(s, &o->lexicon);
    if (is(s, "reading"))
        return vf_is_reading(s.value) ? read_text(s, &o->reading)
                                      : VF_FAIL(s.error, VF_BAD_INPUT,
                                                "--reading %s: write " VF_READINGS ".", s.value);
    if (is(s, "vocoder"))
        return read_text(s, &o->vocoder);
    if (is(s, "speaker"))
        return read_text(s, &o->speaker);
    if (is(s, "speed"))
        return read_number(s, 0.1, 10, "from 0.1 to 10, such as 1.2 for a fifth faster", &o->speed);
    if (is(s, "variation"))
        return read_number(s, 0, 2, "from 0 to 2, such as 0.5", &o->variation) &&
               (o->has_variation = true);
    return set_data_option(o, s);
}

static bool set_option(vf_options *o, const char *name, const char *value, vf_error *error) {
    setting s = {name, value, error};
    const struct {
        const char *name;
        bool *is_on;
    } switches[] = {{"no-spill", &o->no_spill},
                    {"force", &o->force},
                    {"no-dropout", &o->no_dropout},
                    {"alone", &o->alone},
                    {"profile", &o->profiles},
                    {"no-length-groups", &o->no_length_groups},
                    {"no-trim", &o->recipe.keeps_silence},
                    {"keep-textless", &o->recipe.keeps_textless}};
    for (int i = 0; i < VF_COUNT(switches); i++)
        if (is(s, switches[i].name))
            return read_switch(s, switches[i].is_on);
    if (!value || !*value)
        return VF_FAIL(error, VF_BAD_INPUT, "--%s needs a value. See --help.", name);
    if (is(s, "memory"))
        return read_memory(s, &o->memory);
    if (is(s, "host-memory"))
        return read_memory(s, &o->host_memory);
    if (is(s, "threads"))
        return read_integer(s, 1, 1024, &o->threads);
    if (is(s, "steps"))
        return read_integer(s, 1, MOST_STEPS, &o->steps);
    if (is(s, "minutes"))
        return read_number(s, DBL_MIN, INFINITY, "above 0, such as 90 or 2.5", &o->minutes);
    if (is(s, "batch-size"))
        return read_integer(s, 1, 4096, &o->batch_size); // a model's config may allow fewer
    if (is(s, "validate-every"))
        return read_integer(s, 1, MOST_STEPS, &o->validate_every);
    if (is(s, "save-every"))
        return read_integer(s, 1, MOST_STEPS, &o->save_every);
    if (is(s, "keep"))
        return strcmp(s.value, "all") == 0 ? (o->keep = VF_KEEP_ALL) > 0
                                           : read_integer(s, 1, VF_KEEP_ALL, &o->keep);
    if (is(s, "seed"))
        return read_integer(s, 0, INT64_MAX, &o->seed) && (o->seeded = true);
    if (is(s, "config"))
        return read_text(s, &o->config);
    if (is(s, "out"))
        return read_text(s, &o->out);
    if (is(s, "init"))
        return read_text(s, &o->init);
    if (is(s, "validation"))
        return read_text(s, &o->validation);
    if (is(s, "set"))
        return add_assignment(s, o);
    if (is(s, "allow"))
        return vf_risks_add(&o->allowed, value, error);
    if (is(s, "forget"))
        return vf_is_remembered_flag(value) ||
               VF_FAIL(error, VF_BAD_INPUT,
                       "--forget %s: a run remembers no such flag. Give a flag's name without its "
                       "dashes, such as minutes.",
                       value);
    if (is(s, "device"))
        return vf_is_device_name(value)
                   ? read_text(s, &o->device)
                   : VF_FAIL(error, VF_BAD_INPUT, "--device %s: write cpu, cuda[:N] or opencl[:N].",
                             value);
    if (is(s, "precision"))
        return is_either(s, "fp32", "bf16") && read_text(s, &o->precision);
    if (is(s, "optimizer-bits"))
        return is_either(s, "32", "8") && read_integer(s, 8, 32, &o->optimizer_bits);
    if (is(s, "lora"))
        return read_integer(s, 1, 256, &o->lora_rank);
    if (is(s, "continue"))
        return read_text(s, &o->continued);
    if (is(s, "spill-dir"))
        return read_text(s, &o->spill_dir);
    return set_text_option(o, s);
}

static bool is_repeatable(const char *name) {
    return strcmp(name, "set") == 0 || strcmp(name, "allow") == 0 || strcmp(name, "forget") == 0;
}

bool vf_options_set(vf_options *o, const char *name, const char *value, vf_error *error) {
    if (!set_option(o, name, value, error))
        return false;
    o->flags = o->flags ? o->flags : json_object();
    json_t *given = value ? json_string_nocheck(value) : json_true();
    if (!is_repeatable(name))
        return vf_json_put(o->flags, name, given, error);
    if (!json_object_get(o->flags, name))
        json_object_set_new(o->flags, name, json_array());
    return json_array_append_new(json_object_get(o->flags, name), given) == 0 ||
           vf_json_out_of_memory(error);
}

void vf_options_free(vf_options *o) {
    json_decref(o->flags);
    json_decref(o->config_changes);
    for (int i = 0; i < o->assignments.count; i++)
        vf_free(o->assignments.items[i]);
    vf_free(o->assignments.items);
    char *texts[] = {o->config,
                     o->init,
                     o->continued,
                     o->precision,
                     o->spill_dir,
                     o->out,
                     o->device,
                     o->validation,
                     o->mels,
                     o->model,
                     o->html,
                     o->lexicon,
                     o->reading,
                     o->vocoder,
                     o->speaker,
                     o->hints.encoding,
                     o->hints.audio_folder,
                     o->hints.text_column,
                     o->recipe.language,
                     o->recipe.whisper_model};
    for (int i = 0; i < VF_COUNT(texts); i++)
        vf_free(texts[i]);
    *o = (vf_options){0};
}
