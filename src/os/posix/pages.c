#include "os/pages.h"

#include <malloc.h>
#include <sys/mman.h>

static void *map(size_t bytes, int flags, int advice) {
    void *pages =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, bytes, advice); // only a hint
    return pages;
}

// With huge pages, touching one byte would make megabytes resident.
void *vf_pages_map(size_t bytes) {
    return map(bytes, MAP_NORESERVE, MADV_NOHUGEPAGE);
}

void *vf_pages_map_huge(size_t bytes) {
    return map(bytes, 0, MADV_HUGEPAGE);
}

void vf_pages_unmap(void *pages, size_t bytes) {
    munmap(pages, bytes);
}

void vf_pages_trim_heap(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
