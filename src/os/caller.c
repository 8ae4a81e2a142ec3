#include "os/caller.h"

#include "os/module.h"
#include "os/thread.h"

void vf_caller_set_aside(vf_caller *caller) {
    vf_occupy_standard_streams();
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
    vf_release_standard_streams();
}
