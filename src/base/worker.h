// A thread that does one job at a time for its owner.
#ifndef VF_BASE_WORKER_H
#define VF_BASE_WORKER_H

#include "base/error.h"

typedef struct vf_worker vf_worker;

vf_worker *vf_worker_start(void (*job)(void *context), void *context, vf_error *error);

// Between vf_worker_begin and vf_worker_wait, whatever the job touches belongs to the worker.
void vf_worker_begin(vf_worker *worker);
void vf_worker_wait(vf_worker *worker);

// Lets a job in progress finish. Accepts null.
void vf_worker_stop(vf_worker *worker);

#endif
