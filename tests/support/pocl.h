// Graphs of the tests' own on PoCL.
#pragma once

#include "backend/device.h"
#include "runtime/selftest/cases.h"
#include "support/selftests.h"

#define SCRATCH_BYTES (4 * VF_MIB)

static inline vf_device connect_pocl(void) {
    vf_device device;
    vf_error error = {0};
    CHECK_OK(vf_device_named(&device, "opencl", false, &error) &&
                 vf_device_connect(&device, &error),
             error);
    return device;
}

// `scratch_bytes` are for the vendor's library.
static inline vf_selftest_results run_on(vf_device *device, vf_selftest *t, int64_t scratch_bytes) {
    vf_selftest_results results;
    vf_backend *backend = vf_device_backend(device, 1, &t->error);
    backend->scratch_bytes = scratch_bytes;
    CHECK_OK(vf_selftest_run_on(t, backend, &results), t->error);
    return results;
}

// The results, once they are known to be right.
static inline vf_selftest_results run_checked(vf_device *device, vf_selftest *t) {
    vf_selftest_results want = run_unplanned(t), got = run_on(device, t, SCRATCH_BYTES);
    check_results(t, &got, &want, VF_CASE_TOLERANCE);
    return got;
}
