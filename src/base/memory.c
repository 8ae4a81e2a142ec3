#include "base/memory.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "os/pages.h"

#include <limits.h>

typedef union header {
    struct {
        int64_t bytes;
        union header *next_reserved;
        bool has_own_pages; // and so is not in the C library's heap
    };
    max_align_t alignment;
} header;

enum { MALLOC_OVERHEAD_BYTES = 16, SMALLEST_PAGE_BYTES = 4096 };

static _Thread_local int64_t held_bytes, peak_bytes, reserved_bytes;
static _Thread_local int64_t freed_bytes; // since the last trim, and so perhaps still resident
static _Thread_local header *reserved;    // a list of the blocks that are not resident yet
static _Thread_local vf_heap_limit limit;
static _Thread_local int64_t *charged;

static void *refused(double bytes, vf_error *error) {
    vf_error_set(
        error, VF_NO_FIT,
        "the system refused %s of memory. Close other programs, %s, or give a smaller --memory.",
        vf_size_text(vf_max((int64_t)(bytes < 9e18 ? bytes : 9e18), VF_KIB)).text,
        VF_LINUX_OR_WINDOWS("raise `ulimit -v`", "enlarge the paging file"));
    return NULL;
}

vf_heap_limit vf_heap_limit_now(void) {
    return limit;
}

void vf_heap_set_limit(vf_heap_limit new_limit) {
    limit = new_limit;
}

int64_t vf_heap_held(void) {
    return held_bytes - reserved_bytes;
}

int64_t vf_heap_spare(void) {
    return *limit.refusal ? limit.ceiling - vf_heap_held() : INT64_MAX;
}

bool vf_heap_admit(int64_t bytes, vf_error *error) {
    if (bytes > vf_heap_spare()) {
        limit.was_exceeded = true;
        return VF_FAIL(error, VF_NO_FIT, "%s", limit.refusal);
    }
    if (freed_bytes > vf_max(vf_heap_spare() - bytes, VF_MIB))
        vf_heap_trim();
    peak_bytes = vf_max(peak_bytes, held_bytes + bytes);
    return true;
}

void vf_heap_lower_limit(int64_t bytes) {
    limit.ceiling -= bytes;
}

int64_t *vf_charge_to(int64_t *counter) {
    int64_t *before = charged;
    charged = counter;
    return before;
}

void vf_charge(int64_t bytes) {
    if (charged)
        *charged += bytes;
}

static void *allocate(int64_t count, size_t size, bool is_reserved, vf_error *error) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        return refused((double)count * (double)size, error);
    if (!is_reserved && !vf_heap_admit((int64_t)bytes, error))
        return NULL;
    // The heap might give a block that is resident already, or clear one and so make it resident.
    header *block =
        is_reserved ? vf_pages_map(sizeof(header) + bytes) : calloc(1, sizeof(header) + bytes);
    if (!block)
        return refused((double)bytes, error);
    block->bytes = (int64_t)(sizeof(header) + bytes + MALLOC_OVERHEAD_BYTES);
    held_bytes += block->bytes;
    vf_charge(block->bytes);
    peak_bytes = vf_max(peak_bytes, held_bytes);
    if (is_reserved) {
        block->has_own_pages = true;
        block->next_reserved = reserved;
        reserved = block;
        reserved_bytes += block->bytes;
    }
    return block + 1;
}

void *vf_alloc(int64_t count, size_t size, vf_error *error) {
    return allocate(count, size, false, error);
}

int64_t vf_bytes_of(const void *memory) {
    return memory ? ((const header *)memory - 1)->bytes : 0;
}

// Leaves the contents as they are.
static void touch(void *memory, int64_t bytes) {
    volatile char *start = memory;
    for (int64_t offset = 0; offset < bytes; offset += SMALLEST_PAGE_BYTES)
        start[offset] = start[offset];
}

static void touch_block(header *block) {
    touch(block, block->bytes - MALLOC_OVERHEAD_BYTES);
}

void *vf_alloc_resident(int64_t count, size_t size, vf_error *error) {
    header *memory = vf_alloc(count, size, error);
    if (memory)
        touch_block(memory - 1);
    return memory;
}

void *vf_alloc_reserved(int64_t count, size_t size, vf_error *error) {
    return *limit.refusal ? allocate(count, size, true, error)
                          : vf_alloc_resident(count, size, error);
}

void vf_heap_commit(void) {
    for (; reserved; reserved = reserved->next_reserved)
        touch_block(reserved);
    reserved_bytes = 0;
    limit = (vf_heap_limit){0};
}

void vf_free(void *memory) {
    if (!memory)
        return;
    header *block = (header *)memory - 1, **link = &reserved;
    while (block->has_own_pages && *link && *link != block)
        link = &(*link)->next_reserved;
    if (*link == block) {
        *link = block->next_reserved;
        reserved_bytes -= block->bytes;
    }
    held_bytes -= block->bytes;
    vf_charge(-block->bytes);
    if (block->has_own_pages) {
        vf_pages_unmap(block, (size_t)(block->bytes - MALLOC_OVERHEAD_BYTES));
    } else {
        freed_bytes += block->bytes;
        free(block);
    }
}

void vf_free_all(void *const *blocks, size_t count) {
    for (size_t i = 0; i < count; i++)
        vf_free(blocks[i]);
}

char *vf_format(vf_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = vf_alloc(length + 1, 1, error);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

int64_t vf_heap_mark(void) {
    peak_bytes = held_bytes;
    return held_bytes;
}

int64_t vf_heap_rise(int64_t mark) {
    return peak_bytes - mark;
}

void vf_heap_trim(void) {
    freed_bytes = 0;
    vf_pages_trim_heap();
}

void *vf_pages_take(int64_t bytes, vf_error *error) {
    void *pages = vf_pages_map_huge((size_t)bytes);
    if (!pages)
        return refused((double)bytes, error);
    for (int64_t offset = 0; offset < bytes; offset += SMALLEST_PAGE_BYTES)
        ((volatile char *)pages)[offset] = 0;
    return pages;
}

void vf_pages_release(void *pages, int64_t bytes) {
    if (pages)
        vf_pages_unmap(pages, (size_t)bytes);
}

bool vf_grow(void *items_pointer, int *capacity, int64_t wanted, size_t size, vf_error *error) {
    int64_t larger = vf_max(wanted, *capacity + (int64_t)*capacity / 2 + 4);
    if (larger >= INT_MAX)
        return refused((double)larger * (double)size, error) != NULL;
    void *grown = vf_alloc(larger, size, error);
    if (!grown)
        return false;
    void *old = NULL;
    memcpy(&old, items_pointer, sizeof old);
    if (old)
        memcpy(grown, old, (size_t)*capacity * size);
    vf_free(old);
    memcpy(items_pointer, &grown, sizeof grown);
    *capacity = (int)larger;
    return true;
}
