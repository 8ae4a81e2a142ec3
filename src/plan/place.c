// Blocks are placed largest first, each at the lowest offset that is free for its whole life.
//
// A segment tree over time finds what is taken. Each of its nodes keeps two sorted lists of merged
// address spans, so a block consults a few short lists, not every block placed before it.
#include "plan/stages.h"

typedef struct {
    int64_t begin, end;
} span;

typedef VF_LIST(span) span_list;

typedef struct {
    span_list always;    // of the blocks that were filed here: in use at all of the node's times
    span_list sometimes; // of the blocks filed here or below
} tree_node;

enum { MAX_LISTS = 4 * 32 }; // a range of times meets at most four nodes on a level

typedef struct {
    tree_node *nodes;
    int times;
    int first, last; // the times of the block in hand
    const span_list *lists[MAX_LISTS];
    int list_count;
    vf_error *error;
} tree;

// The first span that ends at or after `offset`.
static int first_reaching(const span_list *list, int64_t offset) {
    int low = 0, high = list->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (list->items[middle].end < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool add_span(span_list *list, span added, vf_error *error) {
    int at = first_reaching(list, added.begin), after = at;
    for (; after < list->count && list->items[after].begin <= added.end; after++) {
        added.begin = vf_min(added.begin, list->items[after].begin);
        added.end = vf_max(added.end, list->items[after].end);
    }
    if (after == at && !VF_RESERVE(*list, list->count + 1, error))
        return false;
    memmove(list->items + at + 1, list->items + after,
            (size_t)(list->count - after) * sizeof(span));
    list->items[at] = added;
    list->count += at + 1 - after;
    return true;
}

// The node for times low to high has its two children at index + 1 and after the first's subtree.
static void collect(tree *t, int index, int low, int high) {
    if (t->last < low || high < t->first)
        return;
    bool inside = t->first <= low && high <= t->last;
    const span_list *list = inside ? &t->nodes[index].sometimes : &t->nodes[index].always;
    if (list->count)
        t->lists[t->list_count++] = list;
    if (!inside) {
        int middle = low + (high - low) / 2;
        collect(t, index + 1, low, middle);
        collect(t, index + 2 * (middle - low + 1), middle + 1, high);
    }
}

static bool file_span(tree *t, int index, int low, int high, span taken) {
    if (t->last < low || high < t->first)
        return true;
    if (!add_span(&t->nodes[index].sometimes, taken, t->error))
        return false;
    if (t->first <= low && high <= t->last) // a leaf is always wholly inside, and needs one list
        return low == high || add_span(&t->nodes[index].always, taken, t->error);
    int middle = low + (high - low) / 2;
    return file_span(t, index + 1, low, middle, taken) &&
           file_span(t, index + 2 * (middle - low + 1), middle + 1, high, taken);
}

static int64_t lowest_free(tree *t, int64_t offset, int64_t bytes, int64_t chunk_bytes) {
    t->list_count = 0;
    collect(t, 0, 0, t->times - 1);
    offset = vf_fit_in_chunk(offset, bytes, chunk_bytes);
    for (int i = 0, clear = 0; clear < t->list_count;) {
        const span_list *list = t->lists[i];
        int next = first_reaching(list, offset + 1);
        if (next < list->count && list->items[next].begin < offset + bytes) {
            offset = vf_fit_in_chunk(list->items[next].end, bytes, chunk_bytes);
            clear = 0;
        } else {
            clear++;
            i = (i + 1) % t->list_count;
        }
    }
    return offset;
}

typedef struct {
    vf_block_use *block;
    bool goes_first;
} entry;

// Larger, then longer-lived, then earlier.
static int by_precedence(const void *first, const void *second) {
    const entry *x = first, *y = second;
    const vf_block_use *a = x->block, *b = y->block;
    if (x->goes_first != y->goes_first)
        return y->goes_first - x->goes_first;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    int longer = (b->last_step - b->first_step) - (a->last_step - a->first_step);
    return longer ? longer : (a > b) - (a < b);
}

// Two blocks meet only if both are in use at a step where some block begins and, before another
// begins, some block ends. Those few steps are the tree's times. Returns how many there are.
static int number_times(const vf_block_use *blocks, int count, int steps, int *time_before) {
    for (int i = 0; i < count; i++) {
        time_before[blocks[i].first_step] |= 1;
        time_before[blocks[i].last_step] |= 2;
    }
    int times = 0;
    bool begun = false;
    for (int step = 0; step <= steps; step++) {
        int events = time_before[step];
        time_before[step] = times;
        begun = begun || events & 1;
        if (begun && events & 2) {
            times++;
            begun = false;
        }
    }
    return times;
}

int64_t vf_place_blocks(vf_block_use *blocks, int count, int steps, int64_t base,
                        int64_t chunk_bytes, vf_placement placement, vf_error *error) {
    int *time_before = vf_alloc(steps + 1, sizeof *time_before, error);
    entry *order = vf_alloc(count, sizeof *order, error);
    tree t = {.times = time_before ? number_times(blocks, count, steps, time_before) : 0,
              .error = error};
    t.nodes = vf_alloc(2 * (int64_t)t.times, sizeof *t.nodes, error);
    bool ok = time_before && order && t.nodes;
    for (int i = 0; ok && i < count; i++)
        order[i] = (entry){&blocks[i], placement == VF_LASTING_FIRST &&
                                           blocks[i].last_step - blocks[i].first_step > steps / 3};
    if (ok)
        qsort(order, (size_t)count, sizeof *order, by_precedence);

    int64_t top = base;
    for (int i = 0; ok && i < count; i++) {
        vf_block_use *block = order[i].block;
        t.first = time_before[block->first_step];
        t.last = time_before[block->last_step + 1] - 1;
        block->offset = lowest_free(&t, base, block->bytes, chunk_bytes);
        top = vf_max(top, block->offset + block->bytes);
        ok = file_span(&t, 0, 0, t.times - 1, (span){block->offset, block->offset + block->bytes});
    }
    for (int i = 0; t.nodes && i < 2 * t.times; i++) {
        vf_free(t.nodes[i].always.items);
        vf_free(t.nodes[i].sometimes.items);
    }
    vf_free(t.nodes);
    vf_free(order);
    vf_free(time_before);
    return ok ? top : -1;
}
