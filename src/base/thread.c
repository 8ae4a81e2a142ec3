#include "base/thread.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/words.h"

#include <ctype.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OWN_STACK_BYTES (2 * VF_MIB)
// The planner's deepest recursion, with its callers.
#define MIN_COMMAND_STACK_BYTES (448 * VF_KIB)
// LIBXSMM takes half of it to generate a kernel.
#define MIN_KERNEL_STACK_BYTES (256 * VF_KIB)

cpu_set_t vf_allowed_cores(void) {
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

static bool start(pthread_t *thread, int64_t stack_bytes, void *(*run)(void *), void *argument,
                  vf_error *error) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)stack_bytes);
    if (omp_get_num_places()) {
        cpu_set_t cores = vf_allowed_cores();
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

bool vf_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, vf_error *error) {
    return start(thread, OWN_STACK_BYTES, run, argument, error);
}

bool vf_has_enough_stack(vf_error *error) {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return true;
    void *end = NULL;
    size_t bytes = 0;
    pthread_attr_getstack(&attributes, &end, &bytes);
    pthread_attr_destroy(&attributes);
    // On a coroutine's stack, which is not the thread's, this comes out huge.
    uintptr_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)end;
    return left >= MIN_COMMAND_STACK_BYTES ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "only %s of stack is left, and voicefit needs %s. Raise the limit with `ulimit "
                   "-s 8192`, or call it from a thread with a larger stack.",
                   vf_size_text((int64_t)left).text, vf_size_text(MIN_COMMAND_STACK_BYTES).text);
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

bool vf_can_start_openmp_threads(int count, vf_error *error) {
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
