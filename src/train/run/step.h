// One training step, and its line of metrics: the part that `train` and `replay` share.
#ifndef VF_TRAIN_RUN_STEP_H
#define VF_TRAIN_RUN_STEP_H

#include "base/words.h"
#include "train/run/run_folder.h"
#include "train/session/session.h"

enum { VF_MAX_LOSSES = 16 };

typedef struct {
    int64_t number, epoch;
    const vf_batch *batch;
    bool posted;  // by vf_post_step, already
    double began; // by vf_seconds_now, before the batch was waited for
    const vf_graph *graph;
    const vf_plan *plan;

    // Gets every output, losses included. May be null.
    bool (*sink)(void *context, const vf_arena *arena, const vf_emission *output, vf_error *error);
    // On a remote device, called once the step is queued. May be null.
    bool (*meanwhile)(void *context, vf_error *error);
    void *context;
} vf_step_request;

typedef struct {
    bool is_complete; // it may be, though vf_take_step fails
    double seconds;
    voicefit_loss losses[VF_MAX_LOSSES]; // whose names last as long as the graph
    int loss_count;
    float alignment;  // below 0 for a model without attention
    vf_sentence flaw; // unless empty, what was not finite; the step has then changed nothing
    char line[VF_LINE_BYTES];
} vf_step_result;

// Sizes the arena's inboxes for batches whose extents add up to at most `total`.
void vf_size_inboxes(vf_session *s, int clips, vf_extent total);
// Copies a step's batch to a remote device, perhaps while the step before it runs.
bool vf_post_step(const vf_session *s, const vf_step_request *request);

bool vf_take_step(vf_session *s, vf_step_request request, vf_step_result *result);

// JSON has no NaN, so that and infinity become null.
json_t *vf_metric(double value);
// As metrics.jsonl has it. Takes over `metrics`.
bool vf_metrics_line(json_t *metrics, char line[VF_LINE_BYTES], vf_error *error);

#endif
