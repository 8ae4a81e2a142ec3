// Threads that stand by for brief jobs.
#include "os/team.h"
#include "os/thread.h"
#include "support/testing.h"

#include <sys/wait.h>
#include <unistd.h>

enum { MAX_THREADS = 6, ITEMS = 50 };

typedef struct {
    int threads;
    atomic_int next, faults, in_use[MAX_THREADS];
    int visits[ITEMS];
} work;

static void visit_items(void *context, int thread) {
    work *w = context;
    if (thread >= w->threads || w->in_use[thread]++) {
        w->faults++;
        return;
    }
    for (int item = 0; (item = w->next++) < ITEMS; w->visits[item]++)
        if (item == thread)
            vf_thread_yield();
    w->in_use[thread]--;
}

static void run_jobs(void *faults) {
    for (int job = 0; job < 1000; job++) {
        work w = {1 + job % MAX_THREADS};
        vf_team_run(w.threads, visit_items, &w);
        for (int item = 0; item < ITEMS; item++)
            w.faults += w.visits[item] != 1 || w.in_use[item % MAX_THREADS];
        *(atomic_int *)faults += w.faults;
    }
}

TEST(each_item_is_done_once_and_no_two_threads_share_a_number_whoever_else_has_a_job) {
    atomic_int faults = 0;
    vf_error error = {0};
    vf_thread other = {run_jobs, &faults};
    CHECK_OK(vf_thread_start(&other, &error), error);
    run_jobs(&faults);
    vf_thread_join(&other);
    CHECK(faults == 0);
}

// Ends only once all threads have come.
static void meet(void *arrivals, int thread) {
    const unsigned all = (1U << MAX_THREADS) - 1;
    *(atomic_uint *)arrivals |= 1U << thread;
    while (*(atomic_uint *)arrivals != all)
        vf_thread_yield();
}

static bool all_meet(void) {
    bool ok = vf_team_start(MAX_THREADS, &(vf_error){0});
    usleep(20000); // long enough to fall asleep
    atomic_uint arrivals = 0;
    alarm(60);
    vf_team_run(MAX_THREADS, meet, &arrivals);
    alarm(0);
    return ok;
}

TEST(sleeping_threads_come_to_a_job_in_a_forked_process_too) {
    CHECK(all_meet());
    pid_t child = fork();
    if (!child)
        _exit(!all_meet());
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(each_item_is_done_once_and_no_two_threads_share_a_number_whoever_else_has_a_job),
        LIST(sleeping_threads_come_to_a_job_in_a_forked_process_too),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
