// A team of threads that spin for a moment before they sleep, as OpenMP's do on Linux. MinGW's
// OpenMP calls the kernel at every barrier, and a step has thousands of those.
#include "base/numbers.h"
#include "base/strings.h"
#include "os/system.h"
#include "os/thread.h"
#include "os/windows/wide.h"

#include <stdatomic.h>

enum { SPINS = 20000, SPINS_IF_CROWDED = 100 }; // the first is about a millisecond

typedef struct team team;

typedef struct helper {
    struct helper *next;
    team *team;
    int number;
    vf_thread thread;
    atomic_int is_wanted;
    char padding[64]; // so that no two spin on one cache line
} helper;

// Teams last as long as the process, and pass from a thread that has ended to the next that wants
// one.
struct team {
    team *next;
    HANDLE leader;
    helper *helpers;
    int size;
    atomic_int spins, working;
    vf_team_job *job;
    void *context;
};

static _Thread_local team *own_team;

static void wait_while(atomic_int *value, int unwanted, int spins) {
    for (int i = 0; atomic_load(value) == unwanted; i += i < spins)
        if (i < spins)
            YieldProcessor();
        else
            WaitOnAddress((void *)value, &unwanted, sizeof unwanted, INFINITE);
}

static void serve(void *argument) {
    helper *h = argument;
    for (team *t = h->team;;) {
        wait_while(&h->is_wanted, false, t->spins);
        h->is_wanted = false;
        t->job(t->context, h->number);
        if (--t->working == 0)
            WakeByAddressSingle((void *)&t->working);
    }
}

// With calloc, since it outlives the command, and the thread whose heap is counted.
static team *adopt_team(void) {
    static vf_mutex lock;
    static team *teams;
    vf_mutex_lock(&lock);
    team *t = teams;
    while (t && WaitForSingleObject(t->leader, 0) != WAIT_OBJECT_0)
        t = t->next;
    if (t) {
        CloseHandle(t->leader);
    } else if ((t = calloc(1, sizeof *t))) {
        *t = (team){teams, .size = 1};
        teams = t;
    }
    if (t)
        t->leader = OpenThread(SYNCHRONIZE, false, GetCurrentThreadId());
    vf_mutex_unlock(&lock);
    return t;
}

static bool out_of_memory(vf_error *error) {
    return VF_FAIL(error, VF_NO_FIT, "there is no memory left for a thread. Close other programs.");
}

static bool add_helper(team *t, vf_error *error) {
    helper *h = calloc(1, sizeof *h);
    if (!h)
        return out_of_memory(error);
    *h = (helper){t->helpers, t, t->size, {serve, h}};
    if (!vf_thread_start(&h->thread, error)) {
        free(h);
        return false;
    }
    t->helpers = h;
    t->size++;
    return true;
}

bool vf_team_start(int threads, vf_error *error) {
    if (!own_team && !(own_team = adopt_team()))
        return out_of_memory(error);
    const char *policy = vf_env("OMP_WAIT_POLICY");
    bool is_crowded =
        threads > vf_allowed_core_count() || (policy && vf_strcasecmp(policy, "passive") == 0);
    own_team->spins = is_crowded ? SPINS_IF_CROWDED : SPINS;
    while (own_team->size < threads)
        if (!add_helper(own_team, error))
            return false;
    return true;
}

void vf_team_run(int threads, vf_team_job *job, void *context) {
    team *t = own_team;
    if (!t) {
        job(context, 0);
        return;
    }
    t->job = job;
    t->context = context;
    t->working = (int)vf_min(threads, t->size) - 1;
    for (helper *h = t->helpers; h; h = h->next)
        if (h->number < threads) {
            h->is_wanted = true;
            WakeByAddressSingle((void *)&h->is_wanted);
        }
    job(context, 0);
    for (int working = 0; (working = t->working);)
        wait_while(&t->working, working, t->spins);
}
