// Starting threads, whatever `ulimit -s` and OpenMP's variables say.
#ifndef VF_BASE_THREAD_H
#define VF_BASE_THREAD_H

#include "base/error.h"

#include <pthread.h>
#include <sched.h>

// The cores that the process may use. Under OMP_PROC_BIND or OMP_PLACES, OpenMP binds the main
// thread to one place as it loads, so that this thread's own mask no longer tells.
cpu_set_t vf_allowed_cores(void);

// With a stack of a fixed size, on all allowed cores.
bool vf_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, vf_error *error);

// Fails if this thread has too little stack left for a command.
bool vf_has_enough_stack(vf_error *error);

// OpenMP ends the process if a thread cannot start. This finds out beforehand whether so many more
// of its threads can, with stacks that suffice.
bool vf_can_start_openmp_threads(int count, vf_error *error);

#endif
