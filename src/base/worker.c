#include "base/worker.h"

#include "base/caller.h"
#include "base/memory.h"
#include "base/thread.h"

struct vf_worker {
    void (*job)(void *context);
    void *context;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int waiting_jobs; // with the one in progress
    bool stopping;
};

static void announce(vf_worker *worker, int more_jobs, bool stops) {
    pthread_mutex_lock(&worker->lock);
    worker->waiting_jobs += more_jobs;
    worker->stopping |= stops;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

static void *serve(void *argument) {
    vf_worker *worker = argument;
    vf_use_c_locale();
    for (;;) {
        pthread_mutex_lock(&worker->lock);
        while (!worker->waiting_jobs && !worker->stopping)
            pthread_cond_wait(&worker->changed, &worker->lock);
        bool stopping = worker->stopping;
        pthread_mutex_unlock(&worker->lock);
        if (stopping)
            return NULL;
        worker->job(worker->context);
        announce(worker, -1, false);
    }
}

vf_worker *vf_worker_start(void (*job)(void *context), void *context, vf_error *error) {
    vf_worker *worker = vf_alloc(1, sizeof *worker, error);
    if (!worker)
        return NULL;
    *worker = (vf_worker){.job = job,
                          .context = context,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER};
    if (vf_thread_start(&worker->thread, serve, worker, error))
        return worker;
    vf_free(worker);
    return NULL;
}

void vf_worker_begin(vf_worker *worker) {
    announce(worker, 1, false);
}

void vf_worker_wait_for_all_but(vf_worker *worker, int left) {
    pthread_mutex_lock(&worker->lock);
    while (worker->waiting_jobs > left)
        pthread_cond_wait(&worker->changed, &worker->lock);
    pthread_mutex_unlock(&worker->lock);
}

void vf_worker_stop(vf_worker *worker) {
    if (!worker)
        return;
    announce(worker, 0, true);
    pthread_join(worker->thread, NULL);
    vf_free(worker);
}
