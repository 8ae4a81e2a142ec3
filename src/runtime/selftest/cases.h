// The one table of op cases. Together they use every op, forward and backward, on awkward sizes.
#pragma once

#include "runtime/selftest/selftest.h"

enum { VF_CASE_COUNT = 54 };

// A GPU's tiles depend on its size. The cases reach all of them on one that poses as this large.
enum { VF_CASE_MULTIPROCESSORS = 8 };

// How close a back end must come to the reference code, for vf_selftest_compare.
#define VF_CASE_TOLERANCE 5e-5

const char *vf_case_name(int index);
int vf_case_variants(int index);

// An ended graph, or null if memory runs out. Output 0 is a loss, and the weights' gradients follow
// output 1 in the order of their parameters. Where output 1 is batched, the loss is 3 mean((output
// 1 - 0.25)^2).
//
// The cases of bf16, of tiles, of many weights and of ops without a gradient have no loss.
//
// A `small` one is for finite differences: every element of a signal is a weight of its own.
vf_selftest *vf_case_build(int index, int variant, bool small);
