#include "os/caller.h"

#include "os/module.h"
#include "os/thread.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

// A file that got the number of a closed standard stream would receive whatever is printed. So for
// as long as any command runs, those numbers are taken by descriptors that can neither read nor
// write, just as closed ones cannot.
static struct {
    pthread_mutex_t lock;
    int commands;
    bool is_taken[STDERR_FILENO + 1];
} standard_streams = {PTHREAD_MUTEX_INITIALIZER};

static void occupy_standard_streams(void) {
    pthread_mutex_lock(&standard_streams.lock);
    standard_streams.commands++;
    int descriptor = 0;
    while ((descriptor = open("/", O_PATH)) >= 0 && descriptor <= STDERR_FILENO)
        standard_streams.is_taken[descriptor] = true;
    if (descriptor >= 0)
        close(descriptor);
    pthread_mutex_unlock(&standard_streams.lock);
}

// One that the caller has replaced meanwhile is the caller's.
static void release_standard_streams(void) {
    pthread_mutex_lock(&standard_streams.lock);
    standard_streams.commands--;
    for (int descriptor = 0; !standard_streams.commands && descriptor <= STDERR_FILENO;
         descriptor++) {
        if (standard_streams.is_taken[descriptor] && fcntl(descriptor, F_GETFL) & O_PATH)
            close(descriptor);
        standard_streams.is_taken[descriptor] = false;
    }
    pthread_mutex_unlock(&standard_streams.lock);
}

void vf_caller_set_aside(vf_caller *caller) {
    occupy_standard_streams();
    caller->locale = vf_thread_set_locale(NULL);
    fegetenv(&caller->arithmetic);
    fesetenv(FE_DFL_ENV);
    caller->baseline = vf_set_memory_baseline(vf_is_shared_library() ? vf_process_memory_now()
                                                                     : (vf_process_memory){0});
    caller->heap_limit = vf_heap_limit_now();
    vf_heap_set_limit((vf_heap_limit){0});
}

void vf_caller_restore(const vf_caller *caller) {
    vf_heap_set_limit(caller->heap_limit);
    vf_set_memory_baseline(caller->baseline);
    fesetenv(&caller->arithmetic);
    vf_thread_set_locale(caller->locale);
    release_standard_streams();
}
