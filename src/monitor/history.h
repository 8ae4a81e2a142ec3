// All of a run's metrics, in constant memory.
#pragma once

#include "formats/events.h"

enum { VF_CURVE_SPANS = 256, VF_MAX_CURVES = VF_MAX_SCALARS, VF_SKIPPED_STEPS_KEPT = 40 };

// The values of some adjacent steps.
typedef struct {
    double sum, step_sum;
    float low, high;
    int64_t count;
} vf_curve_span;

// When the steps outgrow the spans, neighbours merge. A span keeps its extremes, so no spike is
// lost. A zeroed one is empty.
typedef struct {
    char tag[VF_TAG_BYTES];
    int64_t first_step, span_steps;
    float latest;
    vf_curve_span spans[VF_CURVE_SPANS];
} vf_curve;

// Passes over a value that is not finite.
void vf_curve_add(vf_curve *curve, int64_t step, float value);

// The names of curves, here and in TensorBoard.
#define VF_LOSS_TAGS "loss/"
#define VF_VALIDATION_TAG "validation"
#define VF_ALIGNMENT_TAG "alignment"
#define VF_RESIDENT_TAG "memory/resident_mib"
#define VF_DEVICE_TAG "memory/device_mib"
#define VF_SECONDS_TAG "step_seconds"

// A zeroed one is empty.
typedef struct {
    vf_curve curves[VF_MAX_CURVES];
    int curve_count;
    int64_t first_step, step;
    double seconds;                                        // of all steps
    int64_t skipped_count, skipped[VF_SKIPPED_STEPS_KEPT]; // a ring of the newest
} vf_history;

typedef struct {
    vf_scalar items[VF_MAX_CURVES];
    int count;
} vf_metric_values;

// Takes a line of metrics.jsonl, and returns its values, with NaN for one that is not finite.
vf_metric_values vf_history_add(vf_history *history, const char *line);
const vf_curve *vf_history_curve(const vf_history *history, const char *tag); // null if it has none
