// The kernel for convolutions with only a channel or two on one side.
#ifndef VF_BACKEND_CPU_SLENDER_H
#define VF_BACKEND_CPU_SLENDER_H

#include "backend/cpu/kernels.h"

// The answer depends on no clip's length.
bool vf_is_slender(const vf_operands *o);
extern const vf_cpu_kernel vf_cpu_slender;

#endif
