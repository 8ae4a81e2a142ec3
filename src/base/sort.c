#include "base/sort.h"

static _Thread_local vf_comparison *current;
static _Thread_local void *current_context;

static int compare_in_context(const void *a, const void *b) {
    return current(a, b, current_context);
}

void vf_sort(void *items, size_t count, size_t size, vf_comparison *compare, void *context) {
    current = compare;
    current_context = context;
    qsort(items, count, size, compare_in_context);
}
