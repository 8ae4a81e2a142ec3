#include "base/caller.h"

#include "base/module.h"

#include <pthread.h>

static locale_t c_locale;

static void make_c_locale(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

locale_t vf_use_c_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    return uselocale(c_locale);
}

void vf_caller_set_aside(vf_caller *caller) {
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
}
