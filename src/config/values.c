// Reads a config's values, and refuses those that a model cannot take.
#include "audio/decoder.h"
#include "config/config.h"

bool vf_config_require(vf_config *config, const char *key, bool holds, const char *rule, ...) {
    if (holds || !vf_config_is_sound(config))
        return vf_config_is_sound(config);
    char words[VF_MESSAGE_BYTES / 2];
    va_list arguments;
    va_start(arguments, rule);
    vsnprintf(words, sizeof words, rule, arguments);
    va_end(arguments);
    char *value = vf_json_text(vf_config_value(config, key), 0, config->error);
    if (value)
        vf_error_set(config->error, VF_BAD_INPUT,
                     "%s: %s is %.200s, but must %s. Change it there, or with --set %s=VALUE.",
                     vf_config_origin(config, key), key, value, words, key);
    vf_free(value);
    return false;
}

void vf_config_require_value(vf_config *config, const char *key, const char *json) {
    json_t *wanted = json_loads(json, JSON_DECODE_ANY, NULL);
    vf_config_require(config, key, json_equal(wanted, vf_config_value(config, key)),
                      "be %s, the only value that voicefit trains with", json);
    json_decref(wanted);
}

void vf_config_require_effect(vf_config *config, const char *key, bool has_effect,
                              const char *condition) {
    bool is_given = strcmp(vf_config_origin(config, key), VF_SET_FLAG) == 0;
    if (is_given && !has_effect && !config->is_settled && !vf_config_is_null(config, key))
        vf_error_set(config->error, VF_BAD_INPUT,
                     "%s: %s has no effect without %s. Give that too, or leave the key out.",
                     VF_SET_FLAG, key, condition);
}

static bool is_whole(double number) {
    return number == floor(number) && fabs(number) < 0x1p53;
}

static bool read_integer(const json_t *value, int64_t low, int64_t high, int64_t *result) {
    double number = json_number_value(value);
    if (!json_is_integer(value) && !(json_is_real(value) && is_whole(number)))
        return false;
    *result = json_is_integer(value) ? json_integer_value(value) : (int64_t)number;
    return *result >= low && *result <= high;
}

int64_t vf_config_integer(vf_config *config, const char *key, int64_t low, int64_t high) {
    int64_t result = 0;
    bool valid = read_integer(vf_config_value(config, key), low, high, &result);
    bool ok = vf_config_require(config, key, valid,
                                "be a whole number from %" PRId64 " to %" PRId64, low, high) &&
              vf_config_rewrite(config, key, json_integer(result));
    return ok ? result : low;
}

int vf_config_int(vf_config *config, const char *key, int low, int high) {
    return (int)vf_config_integer(config, key, low, high);
}

double vf_config_number(vf_config *config, const char *key, double low, double high) {
    const json_t *value = vf_config_value(config, key);
    double result = json_number_value(value);
    bool ok =
        vf_config_require(config, key, json_is_number(value) && result >= low && result <= high,
                          "be a number from %g to %g", low, high) &&
        vf_config_rewrite(config, key,
                          is_whole(result) ? json_integer((json_int_t)result) : json_real(result));
    return ok ? result : low;
}

bool vf_config_flag(vf_config *config, const char *key) {
    const json_t *value = vf_config_value(config, key);
    return vf_config_require(config, key, json_is_boolean(value), "be true or false") &&
           json_is_true(value);
}

const char *vf_config_text(vf_config *config, const char *key) {
    const json_t *value = vf_config_value(config, key);
    vf_config_require(config, key, json_is_string(value) || json_is_null(value), "be text or null");
    return json_string_length(value) ? json_string_value(value) : NULL;
}

int vf_config_integers(vf_config *config, const char *key, int row, int high, int *values,
                       int capacity) {
    json_t *list = vf_config_value(config, key);
    if (row >= 0)
        list = json_array_get(list, (size_t)row);
    size_t count = json_array_size(list);
    bool valid = count >= 1 && count <= (size_t)capacity;
    for (size_t i = 0; valid && i < count; i++) {
        int64_t value = 0;
        valid = read_integer(json_array_get(list, i), 1, high, &value) &&
                json_array_set_new(list, i, json_integer(value)) == 0;
        values[i] = (int)value;
    }
    return vf_config_require(config, key, valid, "%s of 1 to %d whole numbers, each from 1 to %d",
                             row < 0 ? "be a list" : "hold, for each kernel size, a list", capacity,
                             high)
               ? (int)count
               : 0;
}

vf_numerics vf_config_numerics(vf_config *config) {
    static const char *const names[] = {[VF_PRECISION_FLOAT32] = "fp32",
                                        [VF_PRECISION_BF16] = "bf16",
                                        [VF_PRECISION_TF32] = "tf32"};
    const char *name = json_string_value(vf_config_value(config, VF_PRECISION_KEY));
    int64_t bits = vf_config_integer(config, VF_OPTIMIZER_BITS_KEY, 8, 32);
    vf_numerics numerics = {.quantized_moments = bits == 8};
    for (int i = 0; name && i < VF_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            numerics.precision = (vf_precision)i;
    vf_config_require(config, VF_PRECISION_KEY,
                      name && strcmp(name, names[numerics.precision]) == 0,
                      "be fp32, tf32 or bf16");
    vf_config_require(config, VF_OPTIMIZER_BITS_KEY, bits == 8 || bits == 32, "be 32 or 8");
    return numerics;
}

int vf_config_odd_taps(vf_config *config, const char *key) {
    enum { MAX_KERNEL_SIZE = 255 };
    int taps = (int)vf_config_integer(config, key, 1, MAX_KERNEL_SIZE);
    vf_config_require(config, key, taps % 2 == 1, "be odd");
    return taps;
}

void vf_config_read_band(vf_config *config, const char *low_key, const char *high_key,
                         vf_mel_settings *mel) {
    double nyquist = mel->rate / 2.0;
    mel->low_hz = vf_config_number(config, low_key, 0, nyquist);
    mel->high_hz = vf_config_is_null(config, high_key)
                       ? nyquist
                       : vf_config_number(config, high_key, 0, VF_MAX_RATE);
    if (vf_config_require(config, high_key, mel->high_hz > mel->low_hz, "be above %s, which is %g",
                          low_key, mel->low_hz) &&
        mel->high_hz > nyquist)
        vf_logf(
            config->log,
            "%s is %g Hz, above half the sampling rate, so the highest mel bands will be empty. "
            "--set %s=null uses them all.",
            high_key, mel->high_hz, high_key);
}

// On a few clips an epoch is one step. The floor outlasts every preset's warm-up.
int vf_config_epochs(vf_config *config, int *min_steps) {
    enum { MIN_STEPS = 10000 };
    const char *key = vf_key_for(config->spec, VF_KEY_EPOCHS);
    json_t *original = vf_config_original_values(config);
    int epochs = (int)json_integer_value(json_object_get(original, key));
    json_decref(original);
    bool is_open = vf_config_is_null(config, key);
    *min_steps = is_open ? MIN_STEPS : 0;
    return is_open ? epochs : vf_config_int(config, key, 1, INT32_MAX);
}

void vf_config_betas(vf_config *config, const char *key, double *beta1, double *beta2) {
    bool is_pair = json_unpack(vf_config_value(config, key), "[FF!]", beta1, beta2) == 0;
    vf_config_require(config, key,
                      is_pair && *beta1 >= 0 && *beta1 < 1 && *beta2 >= 0 && *beta2 < 1,
                      "be two numbers from 0 to below 1");
}
