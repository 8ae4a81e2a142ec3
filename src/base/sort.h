// Sorting by a comparison that needs a context, which ISO C lacks.
#pragma once

#include "base/common.h"

typedef int vf_comparison(const void *a, const void *b, void *context);

// As qsort_r. The comparison must not sort anything itself.
void vf_sort(void *items, size_t count, size_t size, vf_comparison *compare, void *context);
