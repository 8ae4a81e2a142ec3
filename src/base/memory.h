// All of the library's own allocation, counted so that it can enter the ledger.
#pragma once

#include "base/error.h"

// Zeroed memory, or null with `error` set.
void *vf_alloc(int64_t count, size_t size, vf_error *error);
// The same, but resident from now on, and not only once some long input reaches its end.
void *vf_alloc_resident(int64_t count, size_t size, vf_error *error);
// The same, for a buffer that is made while planning and first used afterwards. Under a limit it
// takes no memory until vf_heap_commit, so that a budget that it breaks can still be refused.
void *vf_alloc_reserved(int64_t count, size_t size, vf_error *error);
void vf_free(void *memory);
void vf_free_all(void *const *blocks, size_t count);
#define VF_FREE_ALL(...) \
    vf_free_all((void *[]){__VA_ARGS__}, sizeof(void *[]){__VA_ARGS__} / sizeof(void *))
char *vf_format(vf_error *error, const char *format, ...) VF_PRINTF(2, 3);

// What a block from vf_alloc costs, overhead included; 0 for null.
int64_t vf_bytes_of(const void *memory);

// The ledger learns what a part of a run holds by having it opened while a counter is set: what
// this thread then allocates is added to the counter, and what it frees is taken off. Null sets
// none. Returns the counter that was set before.
int64_t *vf_charge_to(int64_t *counter);
// Adds to the counter what vf_alloc cannot see: a stack, another library's memory, or a bound on
// what later calls allocate for a moment.
void vf_charge(int64_t bytes);

// The most that this thread has held at once since vf_heap_mark, above what it held then.
int64_t vf_heap_mark(void);
int64_t vf_heap_rise(int64_t mark);

// A budget is checked only once all is read and planned. Until then a limit keeps this thread's
// heap within it: an allocation beyond that fails with VF_NO_FIT. A zeroed one is no limit.
typedef struct {
    int64_t ceiling;   // for vf_heap_held
    char refusal[256]; // the message
    bool was_exceeded;
} vf_heap_limit;

vf_heap_limit vf_heap_limit_now(void);
void vf_heap_set_limit(vf_heap_limit limit);
int64_t vf_heap_held(void);  // but for what is only reserved
int64_t vf_heap_spare(void); // under the limit; INT64_MAX without one
// Before another library allocates so much for a moment: fails or counts as vf_alloc would.
bool vf_heap_admit(int64_t bytes, vf_error *error);
// For what another library goes on holding.
void vf_heap_lower_limit(int64_t bytes);
// Once the budget is accepted: lifts the limit, and makes resident what was reserved.
void vf_heap_commit(void);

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
