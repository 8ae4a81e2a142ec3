// All of the library's own allocation, counted so that it can enter the ledger.
#ifndef VF_BASE_MEMORY_H
#define VF_BASE_MEMORY_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

// Zeroed memory, or null with `error` set.
void *vf_alloc(int64_t count, size_t size, vf_error *error);
// The same, but resident from now on, and not only once some long input reaches its end.
void *vf_alloc_resident(int64_t count, size_t size, vf_error *error);
void vf_free(void *memory);
char *vf_format(vf_error *error, const char *format, ...) VF_PRINTF(2, 3);

// What a block from vf_alloc costs, overhead included; 0 for null.
int64_t vf_bytes_of(const void *memory);

// The most that this thread has held at once since vf_heap_mark, above what it held then.
int64_t vf_heap_mark(void);
int64_t vf_heap_rise(int64_t mark);

// Hands freed memory back to the system, so that it stops counting as resident.
void vf_heap_trim(void);

// Zeroed pages that are resident on return, so that a shortage shows now and not mid-run.
void *vf_pages_take(int64_t bytes, vf_error *error);
void vf_pages_release(void *pages, int64_t bytes);

// A growing array. A zeroed one is empty, and vf_free(list.items) ends it.
#define VF_LIST(type)        \
    struct {                 \
        type *items;         \
        int count, capacity; \
    }

#define VF_RESERVE(list, wanted, error) \
    ((wanted) <= (list).capacity ||     \
     vf_grow(&(list).items, &(list).capacity, wanted, sizeof *(list).items, error))

// Appends the value given last. False, with `error` set, when memory runs out.
#define VF_PUSH(list, error, ...)                 \
    (VF_RESERVE(list, (list).count + 1, error) && \
     ((list).items[(list).count] = (__VA_ARGS__), (list).count++, true))

bool vf_grow(void *items_pointer, int *capacity, int64_t wanted, size_t size, vf_error *error);

#endif
