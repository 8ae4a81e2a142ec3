// A thread that does one job at a time for its owner.
#pragma once

#include "base/error.h"

typedef struct vf_worker vf_worker;

vf_worker *vf_worker_start(void (*job)(void *context), void *context, vf_error *error);

// Has the job done once more. Until that is waited for, whatever it touches belongs to the worker.
void vf_worker_begin(vf_worker *worker);
// Until at most so many of those are left.
void vf_worker_wait_for_all_but(vf_worker *worker, int left);

static inline void vf_worker_wait(vf_worker *worker) {
    vf_worker_wait_for_all_but(worker, 0);
}

// Lets a job in progress finish. Accepts null.
void vf_worker_stop(vf_worker *worker);
