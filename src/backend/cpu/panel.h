// A panel is a packed matrix as wide as the widest vector. If b and c of `add_product` are panels,
// it streams a from memory at the pace of its arithmetic.
#ifndef VF_BACKEND_CPU_PANEL_H
#define VF_BACKEND_CPU_PANEL_H

#include "backend/cpu/simd.h"

enum { VF_PANEL_COLUMNS = 16 };

static inline bool vf_has_panels(const vf_matrices *p) {
    return p->columns == VF_PANEL_COLUMNS && p->b_stride == VF_PANEL_COLUMNS &&
           p->c_stride == VF_PANEL_COLUMNS && (p->a_step == 1 || p->a_stride == 1);
}

#endif
