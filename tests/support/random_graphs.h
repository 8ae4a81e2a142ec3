// Training steps drawn from a seed. Each graph is left open, so end_graph is due.
#pragma once

#include "support/selftests.h"

// `shortening` takes rows off every clip, and leaves the nodes as they are.
vf_selftest *random_graph(uint64_t seed, int shortening);

// The bits of a seed that choose a scanning graph's form.
enum { SUMS_BEFORE = 4, SUMS_AFTER = 8, SCANS_TWICE = 16, SCAN_FORMS = 32 };

vf_selftest *scanning_graph_that(bool keeps, uint64_t seed, int segment_frames, int more_frames);
