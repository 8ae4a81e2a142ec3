#include "os/pages.h"

#include <malloc.h>
#include <windows.h>

// Windows never overcommits: untouched pages take no memory, but count against the paging file.
void *vf_pages_map(size_t bytes) {
    return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

// Large pages need a privilege that users lack.
void *vf_pages_map_huge(size_t bytes) {
    return vf_pages_map(bytes);
}

void vf_pages_unmap(void *pages, size_t bytes) {
    (void)bytes;
    VirtualFree(pages, 0, MEM_RELEASE);
}

void vf_pages_trim_heap(void) {
    _heapmin();
}
