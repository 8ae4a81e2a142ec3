#include "monitor/history.h"

#include "base/numbers.h"
#include "formats/json.h"

#include <float.h>

// Far beyond any run's, and safe to multiply by a chart's width.
#define LAST_STEP (INT64_C(1) << 48)

static vf_curve_span merged(vf_curve_span a, vf_curve_span b) {
    if (!a.count || !b.count)
        return a.count ? a : b;
    return (vf_curve_span){a.sum + b.sum, a.step_sum + b.step_sum, fminf(a.low, b.low),
                           fmaxf(a.high, b.high), a.count + b.count};
}

static void halve(vf_curve *c) {
    for (int64_t i = 0; i < VF_CURVE_SPANS; i++)
        c->spans[i] = 2 * i < VF_CURVE_SPANS ? merged(c->spans[2 * i], c->spans[2 * i + 1])
                                             : (vf_curve_span){0};
    c->span_steps *= 2;
}

void vf_curve_add(vf_curve *c, int64_t step, float value) {
    if (!isfinite(value) || step < c->first_step)
        return;
    if (!c->span_steps) {
        c->first_step = step;
        c->span_steps = 1;
    }
    while ((step - c->first_step) / c->span_steps >= VF_CURVE_SPANS)
        halve(c);
    vf_curve_span *span = &c->spans[(step - c->first_step) / c->span_steps];
    *span = merged(*span, (vf_curve_span){value, (double)step, value, value, 1});
    c->latest = value;
}

static int index_of(const vf_history *h, const char *tag) {
    int i = 0;
    while (i < h->curve_count && strcmp(h->curves[i].tag, tag) != 0)
        i++;
    return i;
}

const vf_curve *vf_history_curve(const vf_history *h, const char *tag) {
    int i = index_of(h, tag);
    return i < h->curve_count ? &h->curves[i] : NULL;
}

static void add_value(vf_history *h, vf_metric_values *r, const char *group, const char *name,
                      const json_t *number, double unit) {
    if (!number)
        return;
    char tag[sizeof h->curves->tag];
    snprintf(tag, sizeof tag, "%s%s", group, name);
    double exact = json_is_number(number) ? json_number_value(number) / unit : NAN;
    float value = fabs(exact) <= FLT_MAX ? (float)exact : NAN;
    int i = index_of(h, tag);
    if (i == VF_MAX_CURVES || r->count == VF_MAX_CURVES)
        return;
    if (i == h->curve_count)
        memcpy(h->curves[h->curve_count++].tag, tag, sizeof tag);
    vf_curve_add(&h->curves[i], h->step, value);
    r->items[r->count++] = (vf_scalar){h->curves[i].tag, value};
}

vf_metric_values vf_history_add(vf_history *h, const char *line) {
    static const struct {
        const char *key, *tag;
        double unit;
    } others[] = {{"validation", VF_VALIDATION_TAG, 1},
                  {"alignment", VF_ALIGNMENT_TAG, 1},
                  {"rss", VF_RESIDENT_TAG, VF_MIB},
                  {"device_bytes", VF_DEVICE_TAG, VF_MIB},
                  {"seconds", VF_SECONDS_TAG, 1}};
    vf_metric_values r = {0};
    json_t *metrics = json_loads(line, 0, NULL), *loss = NULL;
    int64_t step = json_integer_value(json_object_get(metrics, "step"));
    if (step > 0 && step >= h->step && step < LAST_STEP) {
        const char *name = NULL;
        h->first_step = h->first_step ? h->first_step : step;
        h->step = step;
        h->seconds += json_number_value(json_object_get(metrics, "seconds"));
        json_object_foreach(json_object_get(metrics, "losses"), name, loss) {
            add_value(h, &r, VF_LOSS_TAGS, name, loss, 1);
        }
        for (int i = 0; i < VF_COUNT(others); i++)
            add_value(h, &r, "", others[i].tag, json_object_get(metrics, others[i].key),
                      others[i].unit);
        if (json_is_true(json_object_get(metrics, "skipped")))
            h->skipped[h->skipped_count++ % VF_SKIPPED_STEPS_KEPT] = step;
    }
    json_decref(metrics);
    return r;
}
