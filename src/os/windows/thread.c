#include "os/thread.h"

#include "os/windows/handles.h"

#include <fenv.h>
#include <process.h>

// The static initialisers of both are all zeros.
_Static_assert(sizeof(SRWLOCK) <= sizeof(vf_mutex), "a mutex fits");
_Static_assert(sizeof(CONDITION_VARIABLE) <= sizeof(vf_condition), "a condition fits");

void vf_mutex_lock(vf_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void vf_mutex_unlock(vf_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void vf_condition_wait(vf_condition *condition, vf_mutex *held) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)held, INFINITE, 0);
}

void vf_condition_wait_for(vf_condition *condition, vf_mutex *held, int milliseconds) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)held, (DWORD)milliseconds,
                              0);
}

void vf_condition_broadcast(vf_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

// Our C library is msvcrt.dll, whose locale stays "C" whatever Python or a program of Visual C++
// does with that of its own.
void *vf_thread_set_locale(void *locale) {
    return locale;
}

int vf_allowed_core_count(void) {
    DWORD_PTR allowed = 0, all = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
    // There is no mask once a process has threads in several groups of 64 cores.
    return allowed ? __builtin_popcountll(allowed)
                   : (int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

// A new thread's x87 unit, on which MinGW computes sines and logarithms, is less precise than its
// maker's. Results would then depend on which thread did the work.
static unsigned __stdcall enter(void *argument) {
    const vf_thread *thread = argument;
    fesetenv(FE_DFL_ENV);
    thread->run(thread->argument);
    return 0;
}

bool vf_thread_start(vf_thread *thread, vf_error *error) {
    thread->handle = _beginthreadex(NULL, VF_THREAD_STACK_BYTES, enter, thread,
                                    STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->handle ||
           VF_FAIL(error, VF_FAILED,
                   "cannot start a thread: %s. Give fewer --threads, or close other programs.",
                   strerror(errno));
}

void vf_thread_join(const vf_thread *thread) {
    WaitForSingleObject(vf_handle_of((int)thread->handle), INFINITE);
    CloseHandle(vf_handle_of((int)thread->handle));
}

void vf_sleep_while(atomic_int *value, int unchanged) {
    WaitOnAddress((void *)value, &unchanged, sizeof unchanged, INFINITE);
}

void vf_wake_all(atomic_int *value) {
    WakeByAddressAll((void *)value);
}

void vf_thread_yield(void) {
    SwitchToThread();
}

uintptr_t vf_stack_end(void) {
    ULONG_PTR low = 0, high = 0;
    GetCurrentThreadStackLimits(&low, &high);
    return low;
}
