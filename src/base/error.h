// How the library reports: failures travel up in a vf_error, and remarks go to a vf_log.
#pragma once

#include "base/common.h"

#define VF_PRINTF(string, first) \
    __attribute__((format(VF_LINUX_OR_WINDOWS(printf, __MINGW_PRINTF_FORMAT), string, first)))

// The values are the program's exit statuses.
typedef enum { VF_OK, VF_FAILED, VF_BAD_INPUT, VF_NO_FIT } vf_status;

enum { VF_MESSAGE_BYTES = 2048 };

typedef struct {
    vf_status status;
    char message[VF_MESSAGE_BYTES];
    int system_cause; // errno, if a call to the system failed, rather than a file's contents
} vf_error;

// The first error sticks, so clean-up after a failure cannot hide its cause.
void vf_error_set(vf_error *error, vf_status status, const char *format, ...) VF_PRINTF(3, 4);

// Records an error and is false, for `return VF_FAIL(...)`.
#define VF_FAIL(...) (vf_error_set(__VA_ARGS__), false)

// Fails as `fault` did. Always false, as VF_FAIL is.
static inline bool vf_propagate(vf_error *error, const vf_error *fault) {
    if (error->status == VF_OK)
        *error = *fault;
    return false;
}

typedef struct {
    void (*write)(void *context, const char *message); // may be null
    void *context;
} vf_log;

void vf_logf(const vf_log *log, const char *format, ...) VF_PRINTF(2, 3);
