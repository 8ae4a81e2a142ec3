#include "base/crew.h"

#include "base/caller.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/thread.h"

#include <time.h>

enum { WATCH_NANOSECONDS = 100000000, SECOND = 1000000000 };

typedef struct {
    vf_chore chore;
    pthread_mutex_t lock; // over all that follows
    pthread_cond_t finished;
    int64_t begun, done;
    int working;
    vf_error *error;
} crew;

static void pass_on(crew *c, const vf_error *fault) {
    if (fault->status != VF_OK)
        vf_pass_on(c->error, fault);
}

static void *serve(void *argument) {
    crew *c = argument;
    vf_use_c_locale();
    vf_error fault = {0};
    pthread_mutex_lock(&c->lock);
    while (c->begun < c->chore.items && c->error->status == VF_OK) {
        int64_t item = c->begun++;
        pthread_mutex_unlock(&c->lock);
        c->chore.work(c->chore.context, item, &fault);
        pthread_mutex_lock(&c->lock);
        pass_on(c, &fault);
        c->done++;
    }
    if (--c->working == 0)
        pthread_cond_signal(&c->finished);
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

// The lock is held, except while waiting and watching.
static void watch_until_finished(crew *c) {
    for (bool is_last = false; !is_last;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + WATCH_NANOSECONDS) / SECOND;
        until.tv_nsec = (until.tv_nsec + WATCH_NANOSECONDS) % SECOND;
        if (c->working)
            pthread_cond_timedwait(&c->finished, &c->lock, &until);
        is_last = !c->working;
        int64_t done = c->done;
        if (c->chore.watch && c->error->status == VF_OK) {
            vf_error fault = {0};
            pthread_mutex_unlock(&c->lock);
            c->chore.watch(c->chore.context, done, &fault);
            pthread_mutex_lock(&c->lock);
            pass_on(c, &fault);
        }
    }
}

bool vf_work_through(vf_chore chore, vf_error *error) {
    int threads = (int)vf_min(chore.threads, chore.items), started = 0;
    if (threads <= 1 && !chore.watch) {
        for (int64_t item = 0; item < chore.items && error->status == VF_OK; item++)
            chore.work(chore.context, item, error);
        return error->status == VF_OK;
    }
    crew c = {chore, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .error = error};
    pthread_t *hands = vf_alloc(threads, sizeof *hands, error);
    vf_error fault = {0};
    pthread_mutex_lock(&c.lock);
    while (hands && started < threads && vf_thread_start(&hands[started], serve, &c, &fault))
        c.working = ++started;
    if (!started) // fewer threads only take longer
        pass_on(&c, &fault);
    watch_until_finished(&c);
    pthread_mutex_unlock(&c.lock);
    for (int i = 0; i < started; i++)
        pthread_join(hands[i], NULL);
    vf_free(hands);
    return error->status == VF_OK;
}
