#include "os/pages.h"

#include <malloc.h>
#include <sys/mman.h>

// AddressSanitizer watches only the heap, and would miss a write past the arena.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { RED_ZONE_BYTES = 1 << 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
enum { RED_ZONE_BYTES = 0 };
#endif

static void *map(size_t bytes, int flags, int advice) {
    char *pages = mmap(NULL, bytes + RED_ZONE_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, bytes, advice); // only a hint
    ASAN_POISON_MEMORY_REGION(pages + bytes, RED_ZONE_BYTES);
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
    ASAN_UNPOISON_MEMORY_REGION((char *)pages + bytes, RED_ZONE_BYTES);
    munmap(pages, bytes + RED_ZONE_BYTES);
}

void vf_pages_trim_heap(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
