// One training step, and its line of metrics: the part that `train` and `replay` share.
#pragma once

#include "base/strings.h"
#include "checkpoint/run_folder.h"
#include "session/session.h"

enum { VF_MAX_LOSSES = 16 };

typedef struct {
    int64_t number, epoch;
    const vf_batch *batch;
    bool is_uploaded;     // by vf_upload_step, already
    int64_t dropout_step; // that its dropout depends on
    double began;         // by vf_seconds_now, before the batch was waited for

    // Gets every output, losses included. May be null.
    bool (*sink)(void *context, const vf_arena *arena, const vf_output_rows *output,
                 vf_error *error);
    // Called once the step is planned. May be null.
    void (*on_planned)(void *context);
    // On a discrete device, called once the step is queued. May be null.
    bool (*on_queued)(void *context, vf_error *error);
    void *context;
} vf_step_request;

typedef struct {
    bool has_begun, is_complete; // either may hold, though vf_take_step fails
    double seconds;
    voicefit_loss losses[VF_MAX_LOSSES]; // whose names last as long as the graph
    int loss_count;
    float alignment;        // below 0 for a model without attention
    vf_sentence non_finite; // unless empty, what was not finite; the step has then changed nothing
    char line[VF_LINE_BYTES];
} vf_step_result;

vf_graph_spec vf_step_spec(const vf_session *s, int clips, vf_lengths max_lengths);

// The graph that sets a new model's weights from its first batch. Both do nothing for a model that
// has none.
bool vf_plan_data_init(vf_session *s, int clips, vf_lengths max_lengths);
bool vf_init_from_data(vf_session *s, const vf_batch *batch);

// Sizes the arena's staging buffers for batches whose lengths add up to at most `total`.
void vf_size_staging_buffers(vf_session *s, int clips, vf_lengths total);
// Copies a step's batch to a discrete device, perhaps while the step before it runs.
bool vf_upload_step(const vf_session *s, const vf_step_request *request);

// Plans the session's step for the batch, and runs it: forward, backward and update.
bool vf_take_step(vf_session *s, vf_step_request request, vf_step_result *result);

// JSON has no NaN, so that and infinity become null.
json_t *vf_metric(double value);
// As metrics.jsonl has it. Takes over `metrics`.
bool vf_metrics_line(json_t *metrics, char line[VF_LINE_BYTES], vf_error *error);
