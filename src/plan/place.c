// Blocks are placed largest first, each at the lowest offset that is free for its whole life.
//
// A segment tree over time finds what is taken. Each of its nodes keeps two sorted lists of merged
// address spans, so a block consults a few short lists, not every block placed before it. The tree
// has many roots, so that long-lived blocks share a list, where their spans merge. A leaf has many
// steps, and lists the blocks that are in use at only some of them one by one.
#include "plan/stages.h"

#include <limits.h>

enum { LEAF_STEPS = 128, MAX_ROOTS = 64, MAX_LEVELS = 24 };
enum { MAX_INSIDE = MAX_ROOTS + 2 * MAX_LEVELS, MAX_ABOVE = 2 * MAX_LEVELS };

typedef struct {
    int64_t begin, end;
    int first_step, last_step;
} span;

typedef VF_LIST(span) span_list;

typedef struct {
    span_list always;    // of the blocks that were filed here: in use at all of the node's steps
    span_list sometimes; // of the blocks filed here or below
} tree_node;

typedef struct {
    tree_node *levels[MAX_LEVELS]; // a node of level l has 2^l leaves
    int top;                       // the roots' level
    int node_count, leaf_count;
    span_list *partly; // by leaf: not merged, and sorted by where they begin
} tree;

// What a block's life meets, from the leaves up.
typedef struct {
    span_list *ends[2];            // `partly` of the leaves that it has only a part of
    tree_node *inside[MAX_INSIDE]; // the fewest nodes that make up the rest
    tree_node *above[MAX_ABOVE];   // those leaves, and the ancestors of both kinds
    int end_count, inside_count, above_count;
    int first_common; // of `above`: from here on, each is an ancestor of all before it
} cover;

static bool open_tree(tree *t, int steps, vf_error *error) {
    int last_leaf = steps / LEAF_STEPS;
    *t = (tree){.node_count = last_leaf + 1, .leaf_count = last_leaf + 1};
    while (last_leaf >> t->top >= MAX_ROOTS)
        t->node_count += (last_leaf >> ++t->top) + 1;
    t->levels[0] = vf_alloc(t->node_count, sizeof(tree_node), error);
    t->partly = vf_alloc(t->leaf_count, sizeof *t->partly, error);
    for (int level = 0; t->levels[0] && level < t->top; level++)
        t->levels[level + 1] = t->levels[level] + (last_leaf >> level) + 1;
    return t->levels[0] && t->partly;
}

static void close_tree(tree *t) {
    for (int i = 0; t->levels[0] && i < t->node_count; i++)
        VF_FREE_ALL(t->levels[0][i].always.items, t->levels[0][i].sometimes.items);
    for (int i = 0; t->partly && i < t->leaf_count; i++)
        vf_free(t->partly[i].items);
    VF_FREE_ALL(t->levels[0], t->partly);
}

static void find_cover(cover *c, const tree *t, const vf_block_use *block) {
    int low = block->first_step / LEAF_STEPS, high = block->last_step / LEAF_STEPS;
    // The nodes of the level in hand that lie wholly inside.
    int begin = (int)vf_ceil_div(block->first_step, LEAF_STEPS);
    int end = (block->last_step + 1) / LEAF_STEPS;
    c->end_count = c->inside_count = c->above_count = c->first_common = 0;
    for (int level = 0; level <= t->top; level++, low /= 2, high /= 2) {
        tree_node *nodes = t->levels[level];
        if (low < begin || low >= end)
            c->above[c->above_count++] = &nodes[low];
        if (high >= end && high > low)
            c->above[c->above_count++] = &nodes[high];
        for (; level == 0 && c->end_count < c->above_count; c->end_count++)
            c->ends[c->end_count] = &t->partly[c->above[c->end_count] - nodes];
        c->first_common = low < high ? c->above_count : c->first_common;

        while (begin < end && (begin % 2 || level == t->top))
            c->inside[c->inside_count++] = &nodes[begin++];
        if (begin < end && end % 2)
            c->inside[c->inside_count++] = &nodes[--end];
        begin = (begin + 1) / 2;
        end /= 2;
    }
}

// How many spans begin at or before `offset`.
static int count_up_to(const span_list *list, int64_t offset) {
    int low = 0, high = list->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (list->items[middle].begin <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Puts a span in place of those from `at` to before `after`.
static bool splice(span_list *list, int at, int after, span added, vf_error *error) {
    if (after == at && !VF_RESERVE(*list, list->count + 1, error))
        return false;
    memmove(list->items + at + 1, list->items + after,
            (size_t)(list->count - after) * sizeof(span));
    list->items[at] = added;
    list->count += at + 1 - after;
    return true;
}

typedef enum { FAILED, ADDED, HAD_IT } outcome;

static outcome merge(span_list *list, span block, vf_error *error) {
    span added = {block.begin, block.end, 0, INT_MAX};
    int after = count_up_to(list, added.end), at = after;
    if (at && list->items[at - 1].begin <= added.begin && added.end <= list->items[at - 1].end)
        return HAD_IT;
    for (; at && list->items[at - 1].end >= added.begin; at--) {
        added.begin = vf_min(added.begin, list->items[at - 1].begin);
        added.end = vf_max(added.end, list->items[at - 1].end);
    }
    return splice(list, at, after, added, error) ? ADDED : FAILED;
}

static bool file_span(const cover *c, span taken, vf_error *error) {
    for (int i = 0; i < c->end_count; i++) {
        int at = count_up_to(c->ends[i], taken.begin);
        if (!splice(c->ends[i], at, at, taken, error))
            return false;
    }
    for (int i = 0; i < c->inside_count; i++)
        if (merge(&c->inside[i]->sometimes, taken, error) == FAILED ||
            merge(&c->inside[i]->always, taken, error) == FAILED)
            return false;
    for (int i = 0; i < c->above_count; i++) {
        outcome result = merge(&c->above[i]->sometimes, taken, error);
        if (result == FAILED || (result == HAD_IT && i >= c->first_common))
            return result != FAILED;
    }
    return true;
}

// What is left of a list, above the offset in hand.
typedef struct {
    const span *next, *end;
} cursor;

static cursor *add_cursor(cursor *last, const span_list *list) {
    if (list->count)
        *last++ = (cursor){list->items, list->items + list->count};
    return last;
}

static int64_t lowest_free(const cover *c, const vf_block_use *block, int64_t offset,
                           int64_t chunk_bytes) {
    cursor cursors[MAX_ABOVE + MAX_INSIDE + 2], *last = cursors;
    for (int i = c->above_count; i--;)
        last = add_cursor(last, &c->above[i]->always);
    for (int i = c->inside_count; i--;)
        last = add_cursor(last, &c->inside[i]->sometimes);
    for (int i = c->end_count; i--;)
        last = add_cursor(last, c->ends[i]);

    for (int64_t tried = -1; offset != tried;) {
        tried = offset = vf_fit_in_chunk(offset, block->bytes, chunk_bytes);
        for (cursor *k = cursors; k < last; k++)
            for (; k->next < k->end && k->next->begin < offset + block->bytes; k->next++)
                if (k->next->first_step <= block->last_step &&
                    block->first_step <= k->next->last_step)
                    offset = vf_max(offset, k->next->end);
    }
    return offset;
}

typedef struct {
    int64_t bytes;
    int life, block;
    bool goes_first;
} entry;

// Larger, then longer-lived, then earlier.
static int by_precedence(const void *first, const void *second) {
    const entry *a = first, *b = second;
    return a->goes_first != b->goes_first ? b->goes_first - a->goes_first
           : a->bytes != b->bytes         ? (a->bytes > b->bytes ? -1 : 1)
           : a->life != b->life           ? b->life - a->life
                                          : a->block - b->block;
}

static entry *order_blocks(const vf_block_use *blocks, int count, int steps, vf_placement placement,
                           vf_error *error) {
    entry *order = vf_alloc(count, sizeof *order, error);
    for (int i = 0; order && i < count; i++) {
        int life = blocks[i].last_step - blocks[i].first_step;
        order[i] =
            (entry){blocks[i].bytes, life, i, placement == VF_LASTING_FIRST && life > steps / 3};
    }
    if (order)
        qsort(order, (size_t)count, sizeof *order, by_precedence);
    return order;
}

int64_t vf_place_blocks(vf_block_use *blocks, int count, int steps, vf_address_range range,
                        vf_placement placement, vf_error *error) {
    tree t = {0};
    entry *order = order_blocks(blocks, count, steps, placement, error);
    bool ok = order && open_tree(&t, steps, error);
    int64_t top = range.base;
    for (int i = 0; ok && i < count && top <= range.ceiling; i++) {
        vf_block_use *b = &blocks[order[i].block];
        cover c;
        find_cover(&c, &t, b);
        b->offset = lowest_free(&c, b, range.base, range.chunk_bytes);
        top = vf_max(top, b->offset + b->bytes);
        ok = file_span(&c, (span){b->offset, b->offset + b->bytes, b->first_step, b->last_step},
                       error);
    }
    close_tree(&t);
    vf_free(order);
    return ok ? top : -1;
}
