#include "os/worker.h"

#include "base/memory.h"
#include "os/thread.h"

struct vf_worker {
    void (*job)(void *context);
    void *context;
    vf_thread thread;
    vf_mutex lock;
    vf_condition changed;
    int waiting_jobs; // with the one in progress
    bool stopping;
};

static void announce(vf_worker *worker, int more_jobs, bool stops) {
    vf_mutex_lock(&worker->lock);
    worker->waiting_jobs += more_jobs;
    worker->stopping |= stops;
    vf_condition_broadcast(&worker->changed);
    vf_mutex_unlock(&worker->lock);
}

static void serve(void *argument) {
    vf_worker *worker = argument;
    for (;;) {
        vf_mutex_lock(&worker->lock);
        while (!worker->waiting_jobs && !worker->stopping)
            vf_condition_wait(&worker->changed, &worker->lock);
        bool stopping = worker->stopping;
        vf_mutex_unlock(&worker->lock);
        if (stopping)
            return;
        worker->job(worker->context);
        announce(worker, -1, false);
    }
}

vf_worker *vf_worker_start(void (*job)(void *context), void *context, vf_error *error) {
    vf_worker *worker = vf_alloc(1, sizeof *worker, error);
    if (!worker)
        return NULL;
    *worker = (vf_worker){job, context, {serve, worker}};
    if (vf_thread_start(&worker->thread, error))
        return worker;
    vf_free(worker);
    return NULL;
}

void vf_worker_begin(vf_worker *worker) {
    announce(worker, 1, false);
}

void vf_worker_wait_for_all_but(vf_worker *worker, int left) {
    vf_mutex_lock(&worker->lock);
    while (worker->waiting_jobs > left)
        vf_condition_wait(&worker->changed, &worker->lock);
    vf_mutex_unlock(&worker->lock);
}

void vf_worker_stop(vf_worker *worker) {
    if (!worker)
        return;
    announce(worker, 0, true);
    vf_thread_join(&worker->thread);
    vf_free(worker);
}
