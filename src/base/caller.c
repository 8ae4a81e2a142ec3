#include "base/caller.h"

#include "base/module.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static locale_t c_locale;

static void make_c_locale(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

locale_t vf_use_c_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    return uselocale(c_locale);
}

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
    caller->locale = vf_use_c_locale();
    fegetenv(&caller->arithmetic);
    fesetenv(FE_DFL_ENV);
    caller->left_out = vf_leave_out(vf_is_guest() ? vf_holdings_now() : (vf_holdings){0});
    caller->heap_limit = vf_heap_limit_now();
    vf_heap_set_limit((vf_heap_limit){0});
}

void vf_caller_restore(const vf_caller *caller) {
    vf_heap_set_limit(caller->heap_limit);
    vf_leave_out(caller->left_out);
    fesetenv(&caller->arithmetic);
    uselocale(caller->locale);
    release_standard_streams();
}
