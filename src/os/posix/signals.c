#include "os/signals.h"

#include "base/numbers.h"

#include <signal.h>
#include <time.h>

static volatile sig_atomic_t stop_signal;

// The first signal lets the step finish and be saved; a later one ends the process at once. Repeats
// within a second are one request, since `timeout` and shells signal a process and its group too.
static void request_stop(int number) {
    static volatile sig_atomic_t first_second;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (!stop_signal) {
        stop_signal = number;
        first_second = (sig_atomic_t)now.tv_sec;
    } else if (now.tv_sec - first_second > 1 && number != SIGXCPU) { // which repeats by itself
        signal(number, SIG_DFL);
        raise(number);
    }
}

void vf_catch_stop_signals(void) {
    const struct sigaction stop = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    struct sigaction hang_up;
    // The last four are how mpirun, batch systems and `ulimit -t` warn of a kill.
    static const int stops[] = {SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
    for (int i = 0; i < VF_COUNT(stops); i++)
        sigaction(stops[i], &stop, NULL);
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) // as under nohup
        sigaction(SIGHUP, &stop, NULL);
}

bool vf_stop_requested(void) {
    return stop_signal != 0;
}

// So that a shell or a scheduler sees that the work was cut short. It comes after the end of MPI,
// which waits for all ranks, since a launcher kills the rest once one has died.
static void end_by_signal(void) {
    if (!stop_signal)
        return;
    signal(stop_signal, SIG_DFL);
    raise(stop_signal);
}

void vf_signals_init(void) {
    atexit(end_by_signal);
    signal(SIGXFSZ, SIG_IGN);
}

void vf_ignore_broken_pipes(void) {
    signal(SIGPIPE, SIG_IGN);
}
