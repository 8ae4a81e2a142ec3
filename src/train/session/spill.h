// Whether a run spills, which of its slots stay in memory, and what that asks of the disk.
//
// A run spills only if its budget is below the least that works without. A GPU's annex lies in the
// host's memory as far as that may go, and any other in a file, which is never on a RAM disk.
#ifndef VF_TRAIN_SESSION_SPILL_H
#define VF_TRAIN_SESSION_SPILL_H

#include "train/session/session.h"

// Undoes an earlier attempt, plans all that runs in the session's arena, and ends with
// vf_session_fit.
typedef bool vf_fit_attempt(void *context, int64_t request);

// Attempts a fit without an annex and then, if the budget calls for it, with one.
bool vf_fit_or_spill(vf_session *s, vf_fit_attempt *attempt, void *context, int64_t request);

// For a session with an annex: gives it the cheapest plan and division of `room` that are found.
// `least` runs with all slots away, and is the session's own plan unless it has a fallback.
bool vf_fit_with_annex(vf_session *s, const vf_plan *least, vf_space space, int64_t room);

// Whether speech that is made a frame at a time would read weights from the disk for each.
bool vf_is_too_slow_to_speak(const vf_session *s);

// What its spill file takes of the disk that `folder` is on.
int64_t vf_spill_bytes_beside(const vf_session *s, const char *folder);

// Fails if the run would write enough to wear its disk, unless that is allowed.
bool vf_spares_disk(const vf_session *s, vf_error *error);

// Fills in the report's figures, and warns of what the user might not expect. Sets the session's
// error if the folder cannot serve.
void vf_report_spilling(const vf_session *s, voicefit_report *report);

#endif
