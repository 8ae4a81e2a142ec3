// Fits a command's work into a budget. It offloads only if the budget is too small without that.
#pragma once

#include "session/session.h"

enum { VF_FORMULA_ONLY = 1 }; // a ceiling that every minimum is above

typedef struct {
    // Adds graphs to the session's runner, and allocates the buffers that go with them. What it
    // allocates is charged to `usage.runtime_bytes`. For training it sets `step`.
    bool (*open)(void *context);
    void (*close)(void *context); // undoes that, also if it has failed or not happened; may be null
    void *context;
    const vf_lengths *heaviest; // the lengths of the heaviest step's clips, once it is open
    // Unless 0, a minimum budget above this is of no interest. It is then not searched for, and the
    // figure may be a little low.
    int64_t ceiling;
} vf_workload;

// `request` is a size, VF_LEAST_BUDGET or VF_DEFAULT_BUDGET. This also succeeds, with the minimum
// plan, when the budget is too small: vf_budget_fits tells.
bool vf_session_fit(vf_session *s, const vf_workload *work, int64_t request);
// Its two halves. The first finds the minimum plan and sets the budget, and may be repeated. The
// second looks for a faster plan within that budget.
bool vf_session_set_budget(vf_session *s, const vf_workload *work, int64_t request);
bool vf_session_speed_up(vf_session *s, const vf_workload *work);
// For a session that was fitted without.
bool vf_is_offloading_an_option(const vf_session *s);
// For inference: fits the job's budget, or fails, and says what is spilled.
bool vf_fit_inference(vf_session *s, vf_workload work);
// How much of the arena's space a plan could have, beyond what was fitted.
int64_t vf_available_space(const vf_session *s);

// Offers a GPU's libraries what the final plan leaves of the budget.
void vf_offer_spare_memory(vf_session *s);

// On a device that can tell, says what the process holds there, beside the plan.
void vf_report_device_memory(vf_session *s);
