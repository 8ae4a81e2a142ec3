// bf16 tiles on the matrix registers of Intel's AMX, which LIBXSMM 1.17 does not know.
#ifndef VF_BACKEND_CPU_AMX_H
#define VF_BACKEND_CPU_AMX_H

#include "backend/cpu/tile.h"

// Null unless the processor has them and the kernel lets this process use them.
const vf_bf16_unit *vf_amx_unit(void);

#endif
