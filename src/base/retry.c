#include "base/retry.h"

#include <time.h>

enum { RETRIES = 3 }; // after 1, 2 and 4 seconds

bool vf_retry(vf_error *fault, int attempt) {
    if (!fault->system_cause || attempt >= RETRIES)
        return false;
    nanosleep(&(struct timespec){.tv_sec = 1 << attempt}, NULL);
    *fault = (vf_error){0};
    return true;
}
