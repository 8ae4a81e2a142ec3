// What the files share that are compiled once for each instruction set.
#ifndef VF_BACKEND_CPU_SIMD_ISA_H
#define VF_BACKEND_CPU_SIMD_ISA_H

#include "backend/cpu/simd.h"

#ifndef VF_ISA
#define VF_ISA baseline
#endif

#define JOINED(name, isa) name##_##isa
#define SUFFIXED(name, isa) JOINED(name, isa)
#define FOR_ISA(name) SUFFIXED(name, VF_ISA)

// For a loop that is called with constants, and should be compiled anew for each.
#define INLINED __attribute__((always_inline)) static inline

void FOR_ISA(vf_add_product)(vf_matrices p);
void FOR_ISA(vf_add_dots)(vf_matrices p);

#endif
