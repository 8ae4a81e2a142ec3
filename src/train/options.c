// Options by name, as the command line and the public interface both give them.
#include "backend/device.h"
#include "base/numbers.h"
#include "base/words.h"
#include "train/job.h"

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

static bool read_minutes(setting s, double *result) {
    double number = 0;
    const char *rest = vf_parse_decimal(s.value, &number);
    if (!rest || *rest || number <= 0)
        return VF_FAIL(s.error, VF_BAD_INPUT,
                       "--minutes %s: give a number above 0, such as 90 or 2.5.", s.value);
    *result = number;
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

static bool read_sole_choice(setting s, const char *choice) {
    return strcmp(s.value, choice) == 0 ||
           VF_FAIL(s.error, VF_BAD_INPUT, "--%s %s: this version of voicefit has only --%s %s.",
                   s.name, s.value, s.name, choice);
}

bool vf_options_set(vf_options *o, const char *name, const char *value, vf_error *error) {
    setting s = {name, value, error};
    // Both always hold: no plan uses the disk as memory, and no model has dropout.
    if (is(s, "no-spill") || is(s, "no-dropout"))
        return !value || VF_FAIL(error, VF_BAD_INPUT, "--%s takes no value. Give it alone.", name);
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
        return read_minutes(s, &o->minutes);
    if (is(s, "batch-size"))
        return read_integer(s, 1, 1024, &o->batch_size);
    if (is(s, "validate-every"))
        return read_integer(s, 1, MOST_STEPS, &o->validate_every);
    if (is(s, "save-every"))
        return read_integer(s, 1, MOST_STEPS, &o->save_every);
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
    if (is(s, "device"))
        return vf_is_device_name(value)
                   ? read_text(s, &o->device)
                   : VF_FAIL(error, VF_BAD_INPUT, "--device %s: write cpu, cuda[:N] or opencl[:N].",
                             value);
    if (is(s, "precision"))
        return read_sole_choice(s, "fp32");
    if (is(s, "optimizer-bits"))
        return read_sole_choice(s, "32");
    return VF_FAIL(error, VF_BAD_INPUT, "there is no option --%s. See --help.", name);
}

void vf_options_free(vf_options *o) {
    for (int i = 0; i < o->assignments.count; i++)
        vf_free(o->assignments.items[i]);
    vf_free(o->assignments.items);
    vf_free(o->config);
    vf_free(o->init);
    vf_free(o->out);
    vf_free(o->device);
    vf_free(o->validation);
    *o = (vf_options){0};
}
