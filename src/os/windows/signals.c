#include "os/signals.h"

#include "os/system.h"
#include "os/windows/wide.h"

#include <stdatomic.h>

static _Atomic double first_request; // when it came, or 0

// Windows calls this on a new thread. False has it end the process at once.
static BOOL WINAPI request_stop(DWORD event) {
    double now = vf_seconds_now(), first = 0;
    bool is_first = atomic_compare_exchange_strong(&first_request, &first, now);
    if (event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT)
        return is_first || now - first <= 1;
    // The console is closing, and the process would end as soon as this returned.
    Sleep(INFINITE);
    return true;
}

void vf_catch_stop_signals(void) {
    SetConsoleCtrlHandler(request_stop, true);
}

bool vf_stop_requested(void) {
    return first_request != 0;
}

// So that a shell or a script sees that the work was cut short.
static void end_as_interrupted(void) {
    if (vf_stop_requested())
        ExitProcess(STATUS_CONTROL_C_EXIT);
}

void vf_signals_init(void) {
    atexit(end_as_interrupted);
}

// It never does more than fail.
void vf_ignore_broken_pipes(void) {
}
