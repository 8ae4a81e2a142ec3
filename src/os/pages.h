// Pages of memory, straight from the system. base/memory.h counts them and reports their failures.
#pragma once

#include <stddef.h>

// Zeroed pages that take neither memory nor swap until they are touched. Null if they are refused.
void *vf_pages_map(size_t bytes);
// For pages that will all be touched at once: swap is reserved, and huge pages are asked for.
void *vf_pages_map_huge(size_t bytes);
void vf_pages_unmap(void *pages, size_t bytes);

// Has the C library's heap hand its free pages back.
void vf_pages_trim_heap(void);
