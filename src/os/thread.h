// Threads, locks and cores. Threads start alike, whatever `ulimit -s` and OpenMP's variables say.
#pragma once

#include "base/error.h"
#include "base/numbers.h"

#include <stdatomic.h>

// Zeroed ones are ready for use, and need no clean-up.
typedef struct {
    uint64_t opaque[8];
} vf_mutex;

typedef struct {
    uint64_t opaque[8];
} vf_condition;

void vf_mutex_lock(vf_mutex *mutex);
void vf_mutex_unlock(vf_mutex *mutex);
// Either wait may end early, for no reason.
void vf_condition_wait(vf_condition *condition, vf_mutex *held);
void vf_condition_wait_for(vf_condition *condition, vf_mutex *held, int milliseconds);
void vf_condition_broadcast(vf_condition *condition);

// The sleep may end early too.
void vf_sleep_while(atomic_int *value, int unchanged);
void vf_wake_all(atomic_int *value);

// Begins with its first two fields set, and must not move until it has been joined.
typedef struct {
    void (*run)(void *argument);
    void *argument;
    uintptr_t handle;
} vf_thread;

#define VF_THREAD_STACK_BYTES (2 * VF_MIB)

// With a stack of that size and the "C" locale, on all allowed cores.
bool vf_thread_start(vf_thread *thread, vf_error *error);
void vf_thread_join(const vf_thread *thread);
void vf_thread_yield(void);

// Gives this thread a locale, or "C" for null. Returns the one that it had.
void *vf_thread_set_locale(void *locale);

int vf_allowed_core_count(void); // of the process
int vf_affinity_hash(void);      // not negative, and the same for threads that have the same cores

uintptr_t vf_stack_end(void); // its lowest address, or 0 if that is not known
// Fails if this thread has too little stack left for a command.
bool vf_has_enough_stack(vf_error *error);
