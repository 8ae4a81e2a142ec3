#include "os/thread.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/strings.h"

#include <linux/futex.h>
#include <locale.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// The static initialisers of both are all zeros.
_Static_assert(sizeof(pthread_mutex_t) <= sizeof(vf_mutex), "a mutex fits");
_Static_assert(sizeof(pthread_cond_t) <= sizeof(vf_condition), "a condition fits");

void vf_mutex_lock(vf_mutex *mutex) {
    pthread_mutex_lock((pthread_mutex_t *)mutex);
}

void vf_mutex_unlock(vf_mutex *mutex) {
    pthread_mutex_unlock((pthread_mutex_t *)mutex);
}

void vf_condition_wait(vf_condition *condition, vf_mutex *held) {
    pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)held);
}

void vf_condition_wait_for(vf_condition *condition, vf_mutex *held, int milliseconds) {
    enum { MILLISECOND = 1000000, SECOND = 1000 * MILLISECOND };
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t nanoseconds = now.tv_nsec + (int64_t)milliseconds * MILLISECOND;
    struct timespec until = {now.tv_sec + nanoseconds / SECOND, nanoseconds % SECOND};
    pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)held, &until);
}

void vf_condition_broadcast(vf_condition *condition) {
    pthread_cond_broadcast((pthread_cond_t *)condition);
}

void vf_sleep_while(atomic_int *value, int unchanged) {
    syscall(SYS_futex, value, FUTEX_WAIT_PRIVATE, unchanged, NULL);
}

void vf_wake_all(atomic_int *value) {
    syscall(SYS_futex, value, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

static locale_t c_locale;

static void make_c_locale(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

void *vf_thread_set_locale(void *locale) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    return uselocale(locale ? locale : c_locale);
}

// Under OMP_PROC_BIND or OMP_PLACES, OpenMP binds the main thread to one place as libsoxr or
// PyTorch loads it, so that this thread's own mask no longer tells.
static cpu_set_t allowed_cores(void) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int place = 0; place < omp_get_num_places(); place++) {
        int ids[CPU_SETSIZE], count = omp_get_place_num_procs(place);
        if (count > CPU_SETSIZE)
            continue;
        omp_get_place_proc_ids(place, ids);
        for (int i = 0; i < count; i++)
            CPU_SET(ids[i], &cores);
    }
    if (!CPU_COUNT(&cores) && sched_getaffinity(0, sizeof cores, &cores) != 0)
        for (long core = 0, count = sysconf(_SC_NPROCESSORS_ONLN); core < count; core++)
            CPU_SET(core, &cores);
    return cores;
}

int vf_allowed_core_count(void) {
    cpu_set_t cores = allowed_cores();
    return CPU_COUNT(&cores);
}

int vf_affinity_hash(void) {
    cpu_set_t cores;
    uint64_t hash = 0;
    bool is_known = sched_getaffinity(0, sizeof cores, &cores) == 0;
    for (int core = 0; is_known && core < CPU_SETSIZE; core++)
        hash = CPU_ISSET(core, &cores) ? vf_random(hash + 1, (uint64_t)core) : hash;
    return (int)(hash % INT32_MAX);
}

// A new thread inherits its maker's arithmetic, but not its locale.
static void *enter(void *argument) {
    const vf_thread *thread = argument;
    vf_thread_set_locale(NULL);
    thread->run(thread->argument);
    return NULL;
}

bool vf_thread_start(vf_thread *thread, vf_error *error) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, VF_THREAD_STACK_BYTES);
    if (omp_get_num_places()) {
        cpu_set_t cores = allowed_cores();
        pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
    }
    pthread_t handle = 0;
    int cause = pthread_create(&handle, &attributes, enter, thread);
    pthread_attr_destroy(&attributes);
    thread->handle = (uintptr_t)handle;
    return cause == 0 ||
           VF_FAIL(error, VF_FAILED,
                   "cannot start a thread with a stack of %s: %s. Give fewer --threads, or check "
                   "`ulimit -u` and `ulimit -v`.",
                   vf_size_text(VF_THREAD_STACK_BYTES).text, strerror(cause));
}

void vf_thread_join(const vf_thread *thread) {
    pthread_join((pthread_t)thread->handle, NULL);
}

void vf_thread_yield(void) {
    sched_yield();
}

uintptr_t vf_stack_end(void) {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return 0;
    void *end = NULL;
    size_t bytes = 0;
    pthread_attr_getstack(&attributes, &end, &bytes);
    pthread_attr_destroy(&attributes);
    return (uintptr_t)end;
}
