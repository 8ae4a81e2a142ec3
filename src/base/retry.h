// A disk or a network that fails often recovers, so work that a system call has failed is tried
// again, for some seconds.
//
//     for (int attempt = 0; !work(&fault) && vf_retry(&fault, attempt); attempt++)
//         continue;
#ifndef VF_BASE_RETRY_H
#define VF_BASE_RETRY_H

#include "base/error.h"

// Whether to try again after `attempt`, which counts from 0. If so, it has paused, and cleared
// `fault`.
bool vf_retry(vf_error *fault, int attempt);

#endif
