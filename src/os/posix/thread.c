#include "os/thread.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/strings.h"

#include <ctype.h>
#include <locale.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

// LIBXSMM takes half of it to generate a kernel.
#define MIN_KERNEL_STACK_BYTES (256 * VF_KIB)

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

static locale_t c_locale;

static void make_c_locale(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

void *vf_thread_set_locale(void *locale) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    return uselocale(locale ? locale : c_locale);
}

// Under OMP_PROC_BIND or OMP_PLACES, OpenMP binds the main thread to one place as it loads, so that
// this thread's own mask no longer tells.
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

static bool start(pthread_t *thread, int64_t stack_bytes, void *(*run)(void *), void *argument,
                  vf_error *error) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)stack_bytes);
    if (omp_get_num_places()) {
        cpu_set_t cores = allowed_cores();
        pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
    }
    int cause = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return cause == 0 ||
           VF_FAIL(error, VF_FAILED,
                   "cannot start a thread with a stack of %s: %s. Give fewer --threads, or check "
                   "`ulimit -u`, `ulimit -v`, `ulimit -s` and OMP_STACKSIZE.",
                   vf_size_text(stack_bytes).text, strerror(cause));
}

// A new thread inherits its maker's arithmetic, but not its locale.
static void *enter(void *argument) {
    const vf_thread *thread = argument;
    vf_thread_set_locale(NULL);
    thread->run(thread->argument);
    return NULL;
}

bool vf_thread_start(vf_thread *thread, vf_error *error) {
    pthread_t handle = 0;
    bool ok = start(&handle, VF_THREAD_STACK_BYTES, enter, thread, error);
    thread->handle = (uintptr_t)handle;
    return ok;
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

// OMP_STACKSIZE is a number and a unit, which is K if it is absent.
static int64_t openmp_stack_bytes(void) {
    static const char units[] = "BKMG";
    const char *text = getenv("OMP_STACKSIZE") ? getenv("OMP_STACKSIZE") : getenv("GOMP_STACKSIZE");
    char *rest = NULL;
    int64_t number = text ? strtoll(text, &rest, 10) : 0;
    if (number > 0 && number <= UINT32_MAX) {
        rest += strspn(rest, " ");
        const char *unit = strchr(units, *rest ? toupper((unsigned char)*rest) : 'K');
        if (unit)
            return number << 10 * (unit - units);
    }
    pthread_attr_t attributes;
    size_t bytes = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &bytes);
    pthread_attr_destroy(&attributes);
    return (int64_t)bytes;
}

static void *pass_gate(void *gate) {
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

// OpenMP ends the process if a thread cannot start. This finds out beforehand whether so many more
// of its threads can, with stacks that suffice.
static bool can_start_openmp_threads(int count, vf_error *error) {
    int64_t stack_bytes = openmp_stack_bytes();
    if (stack_bytes < MIN_KERNEL_STACK_BYTES)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "OpenMP's threads would have stacks of %s, and voicefit needs %s. Set "
                       "OMP_STACKSIZE=2M.",
                       vf_size_text(stack_bytes).text, vf_size_text(MIN_KERNEL_STACK_BYTES).text);
    pthread_t *threads = vf_alloc(count, sizeof *threads, error);
    if (!threads)
        return false;
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER; // so that all exist at once
    int started = 0;
    pthread_mutex_lock(&gate);
    while (started < count && start(&threads[started], stack_bytes, pass_gate, &gate, error))
        started++;
    pthread_mutex_unlock(&gate);
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    vf_free(threads);
    return started == count;
}

bool vf_team_start(int threads, vf_error *error) {
    static _Thread_local int team_size = 1; // OpenMP keeps the last team's threads
    if (threads == 1)
        return true;
    // One more than is needed, since a thread still counts for a moment after it is joined.
    if (threads > team_size && !can_start_openmp_threads(threads - team_size + 1, error))
        return false;
    int started = 0;
#pragma omp parallel num_threads(threads) reduction(+ : started)
    started++;
    team_size = started;
    return true;
}

void vf_team_run(int threads, vf_team_job *job, void *context) {
#pragma omp parallel num_threads(threads)
    job(context, omp_get_thread_num());
}
