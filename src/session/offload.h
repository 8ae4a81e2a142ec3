// Offloading: which parameters stay in the budget's memory, and what the rest asks of the disk.
// Weights and optimizer state are offloaded by vf_arena_divide in runtime/arena.c.
// Activations and gradients are offloaded by the planner, in plan/schedule.c.
//
// A GPU offloads to the host's memory as far as that may go. All else is spilled to a file, which
// is never on a RAM disk.
#pragma once

#include "session/session.h"

bool vf_offloads_to_host(const vf_session *s);
bool vf_may_offload(const vf_session *s);
// For an arena that has just been laid out.
bool vf_begin_offloading(vf_session *s);
// Gives the session the cheapest plan that is found, and shares `room` between that and parameters.
bool vf_divide_memory(vf_session *s, int64_t room);

static inline int64_t vf_unspilled_minimum(const vf_session *s) {
    return s->unspilled_minimum ? s->unspilled_minimum : s->budget.minimum;
}

int64_t vf_spilled_weight_bytes(const vf_session *s);
// What its spill file takes of the disk that `folder` is on.
int64_t vf_spill_bytes_beside(const vf_session *s, const char *folder);

// Fails if the run would write enough to wear its disk, unless that is allowed.
bool vf_spares_disk(const vf_session *s, vf_error *error);

// Fills in the report's figures, and warns of what the user might not expect. Sets the session's
// error if the folder cannot serve.
void vf_report_spilling(const vf_session *s, voicefit_report *report);
