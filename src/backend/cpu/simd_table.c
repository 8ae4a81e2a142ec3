// One instruction set's table of inner loops.
#include "backend/cpu/simd_isa.h"

#define ENTRY(member) .member = OWN(member),
#define TABLE_AS(isa) const vf_simd vf_simd_##isa = {.name = #isa, FOR_EACH_LOOP(ENTRY)}
#define TABLE(isa) TABLE_AS(isa)

TABLE(VF_ISA);
