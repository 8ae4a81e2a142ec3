#include "base/worker.h"

#include "base/memory.h"

#include <pthread.h>
#include <string.h>

struct vf_worker {
    void (*job)(void *context);
    void *context;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool busy, stopping;
};

static void set_flag(vf_worker *worker, bool *flag, bool value) {
    pthread_mutex_lock(&worker->lock);
    *flag = value;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

static void *serve(void *argument) {
    vf_worker *worker = argument;
    for (;;) {
        pthread_mutex_lock(&worker->lock);
        while (!worker->busy && !worker->stopping)
            pthread_cond_wait(&worker->changed, &worker->lock);
        bool stopping = worker->stopping;
        pthread_mutex_unlock(&worker->lock);
        if (stopping)
            return NULL;
        worker->job(worker->context);
        set_flag(worker, &worker->busy, false);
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
    int cause = pthread_create(&worker->thread, NULL, serve, worker);
    if (cause == 0)
        return worker;
    vf_error_set(error, VF_FAILED, "cannot start a thread: %s. Check `ulimit -u` and `ulimit -v`.",
                 strerror(cause));
    vf_free(worker);
    return NULL;
}

void vf_worker_begin(vf_worker *worker) {
    set_flag(worker, &worker->busy, true);
}

void vf_worker_wait(vf_worker *worker) {
    pthread_mutex_lock(&worker->lock);
    while (worker->busy)
        pthread_cond_wait(&worker->changed, &worker->lock);
    pthread_mutex_unlock(&worker->lock);
}

void vf_worker_stop(vf_worker *worker) {
    if (!worker)
        return;
    set_flag(worker, &worker->stopping, true);
    pthread_join(worker->thread, NULL);
    vf_free(worker);
}
