// A step runs thousands of jobs. OpenMP ends each with a barrier for all its threads, so a core
// that another program has taken would hold up every one. Here a thread is waited for only if it
// has begun.
#include "os/team.h"

#include "os/system.h"
#include "os/thread.h"

#include <stdatomic.h>
#include <stdlib.h>

// Before a thread sleeps. The leader does so sooner, since that frees a core for a helper that has
// lost its own.
#define HELPER_SPIN_SECONDS 300e-6
#define LEADER_SPIN_SECONDS 100e-6

// The bits of a team's `door` count the helpers that are at the job, but for these.
enum { IS_OPEN = 1 << 30, LEADER_SLEEPS = 1 << 29 };

// Teams last as long as the process, and each serves one caller at a time.
typedef struct team {
    struct team *next;
    atomic_bool is_taken;
    int size, wanted; // the threads that it has, and that the job has room for
    vf_team_job *job;
    void *context;
    atomic_int jobs, door, sleepers;
} team;

static _Atomic(team *) teams;

static void relax(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static bool changes_soon(atomic_int *value, int from, double seconds) {
    enum { SPINS_A_READING = 64 };
    for (double end = vf_seconds_now() + seconds; vf_seconds_now() < end;)
        for (int i = 0; i < SPINS_A_READING; i++, relax())
            if (*value != from)
                return true;
    return false;
}

static bool enter(team *t) {
    for (int door = t->door; door & IS_OPEN;)
        if (atomic_compare_exchange_weak(&t->door, &door, door + 1))
            return true;
    return false;
}

// Whether it had room for this helper.
static bool join_job(team *t, int number) {
    if (!enter(t))
        return true;
    bool is_wanted = number < t->wanted;
    if (is_wanted)
        t->job(t->context, number);
    if (--t->door == LEADER_SLEEPS)
        vf_wake_all(&t->door);
    return is_wanted;
}

typedef struct {
    vf_thread thread;
    team *team;
    int number;
} helper;

static void help(void *argument) {
    const helper *h = argument;
    for (team *t = h->team;;) {
        int jobs = t->jobs;
        if (join_job(t, h->number) && changes_soon(&t->jobs, jobs, HELPER_SPIN_SECONDS))
            continue;
        t->sleepers++;
        vf_sleep_while(&t->jobs, jobs);
        t->sleepers--;
    }
}

// With calloc, since they outlive the command, and the thread whose heap is counted.
static void *lasting_memory(size_t bytes, vf_error *error) {
    void *memory = calloc(1, bytes);
    if (!memory)
        vf_error_set(error, VF_NO_FIT,
                     "there is no memory left for a thread. Close other programs.");
    return memory;
}

static bool grow(team *t, int threads, vf_error *error) {
    for (; t->size < threads; t->size++) {
        helper *h = lasting_memory(sizeof *h, error);
        if (!h)
            return false;
        *h = (helper){{help, h}, t, t->size};
        if (!vf_thread_start(&h->thread, error)) {
            free(h);
            return false;
        }
    }
    return true;
}

static team *take_team(vf_error *error) {
    for (team *t = teams; t; t = t->next)
        if (!atomic_exchange(&t->is_taken, true))
            return t;
    team *t = lasting_memory(sizeof *t, error);
    if (!t)
        return NULL;
    *t = (team){teams, .is_taken = true, .size = 1};
    while (!atomic_compare_exchange_weak(&teams, &t->next, t))
        continue;
    return t;
}

bool vf_team_start(int threads, vf_error *error) {
    static atomic_int process;
    int last = atomic_exchange(&process, vf_process_id());
    if (last && last != process)
        teams = NULL; // after a fork, which leaves their threads behind
    team *t = take_team(error);
    if (!t)
        return false;
    bool ok = grow(t, threads, error);
    t->is_taken = false;
    return ok;
}

static void close_door(team *t) {
    t->door &= ~IS_OPEN;
    for (int door = 0; (door = t->door) & ~LEADER_SLEEPS;) {
        if (door & LEADER_SLEEPS)
            vf_sleep_while(&t->door, door);
        else if (!changes_soon(&t->door, door, LEADER_SPIN_SECONDS))
            t->door |= LEADER_SLEEPS;
    }
}

void vf_team_run(int threads, vf_team_job *job, void *context) {
    vf_error ignored = {0}; // fewer threads only take longer
    team *t = take_team(&ignored);
    if (!t) {
        job(context, 0);
        return;
    }
    grow(t, threads, &ignored);
    t->job = job;
    t->context = context;
    t->wanted = threads;
    t->door = IS_OPEN;
    t->jobs++;
    if (t->sleepers)
        vf_wake_all(&t->jobs);
    job(context, 0);
    close_door(t);
    t->is_taken = false;
}
