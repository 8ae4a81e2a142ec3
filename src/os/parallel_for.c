#include "os/parallel_for.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "os/thread.h"

enum { PROGRESS_MILLISECONDS = 100 };

typedef struct {
    vf_item_loop loop;
    vf_mutex lock; // over all that follows
    vf_condition finished;
    int64_t begun, done;
    int working;
    vf_error *error;
} pool;

static void keep_error(pool *c, const vf_error *fault) {
    if (fault->status != VF_OK)
        vf_propagate(c->error, fault);
}

static void serve(void *argument) {
    pool *c = argument;
    vf_error fault = {0};
    vf_mutex_lock(&c->lock);
    while (c->begun < c->loop.items && c->error->status == VF_OK) {
        int64_t item = c->begun++;
        vf_mutex_unlock(&c->lock);
        c->loop.work(c->loop.context, item, &fault);
        vf_mutex_lock(&c->lock);
        keep_error(c, &fault);
        c->done++;
    }
    if (--c->working == 0)
        vf_condition_broadcast(&c->finished);
    vf_mutex_unlock(&c->lock);
}

// The lock is held, except while waiting and reporting.
static void report_until_finished(pool *c) {
    for (bool is_last = false; !is_last;) {
        if (c->working)
            vf_condition_wait_for(&c->finished, &c->lock, PROGRESS_MILLISECONDS);
        is_last = !c->working;
        int64_t done = c->done;
        if (c->loop.on_progress && c->error->status == VF_OK) {
            vf_error fault = {0};
            vf_mutex_unlock(&c->lock);
            c->loop.on_progress(c->loop.context, done, &fault);
            vf_mutex_lock(&c->lock);
            keep_error(c, &fault);
        }
    }
}

bool vf_parallel_for(vf_item_loop loop, vf_error *error) {
    int threads = (int)vf_min(loop.threads, loop.items), started = 0;
    if (threads <= 1 && !loop.on_progress) {
        for (int64_t item = 0; item < loop.items && error->status == VF_OK; item++)
            loop.work(loop.context, item, error);
        return error->status == VF_OK;
    }
    pool c = {loop, .error = error};
    vf_thread *workers = vf_alloc(threads, sizeof *workers, error);
    vf_error fault = {0};
    vf_mutex_lock(&c.lock);
    while (workers && started < threads) {
        workers[started] = (vf_thread){serve, &c};
        if (!vf_thread_start(&workers[started], &fault))
            break;
        c.working = ++started;
    }
    if (!started) // fewer threads only take longer
        keep_error(&c, &fault);
    report_until_finished(&c);
    vf_mutex_unlock(&c.lock);
    for (int i = 0; i < started; i++)
        vf_thread_join(&workers[i]);
    vf_free(workers);
    return error->status == VF_OK;
}
