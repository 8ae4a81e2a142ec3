// A prefetch begins early and an offload ends late, each kind within half of the window. Since
// copies run one after another, none is stretched past its neighbour of the same kind.
#include "plan/stages.h"

int64_t *vf_live_bytes_by_step(const vf_plan *plan, bool gradients, vf_error *error) {
    int64_t *load = vf_alloc(plan->steps.count + 1, sizeof *load, error);
    for (int i = 0; load && i < plan->blocks.count; i++) {
        const vf_block_use *block = &plan->blocks.items[i];
        int64_t bytes = block->gradient || !gradients ? block->bytes : 0;
        load[block->first_step] += bytes;
        load[block->last_step + 1] -= bytes;
    }
    for (int step = 1; load && step <= plan->steps.count; step++)
        load[step] += load[step - 1];
    return load;
}

typedef struct {
    vf_plan *plan;
    const vf_graph *graph;
    int64_t *room; // by step
} stretcher;

// No copy begins or ends within a scan's body, whose steps run many times.
static bool may_wait_before(const stretcher *s, int step) {
    const vf_node *last = step ? &s->graph->nodes.items[s->plan->steps.items[step - 1].node] : NULL;
    return !last || !last->iterations || last->op == VF_OP_SCAN_END;
}

// Moves the `edge` of a block's life toward `bound`, and takes the room for that.
static int stretch(const stretcher *s, int edge, int bound, int64_t bytes) {
    int forward = bound > edge, stride = forward ? 1 : -1, reached = edge;
    for (int at = edge; at != bound && s->room[at - !forward] >= bytes;) {
        at += stride;
        reached = may_wait_before(s, at) ? at : reached;
    }
    for (int at = edge; at != reached; at += stride)
        s->room[at - !forward] -= bytes;
    return reached;
}

static bool measure_room(stretcher *s, int64_t window_bytes, int64_t max_bytes, vf_error *error) {
    vf_free(s->room);
    s->room = vf_live_bytes_by_step(s->plan, false, error);
    for (int step = 0; s->room && step < s->plan->steps.count; step++)
        s->room[step] = vf_min(window_bytes, max_bytes - s->room[step]);
    return s->room != NULL;
}

// They are listed in the order of their use.
static void hasten_prefetches(const stretcher *s) {
    int last_start = 0;
    for (vf_async_copy *m = s->plan->copies.items;
         m < s->plan->copies.items + s->plan->copies.count; m++) {
        vf_block_use *block = &s->plan->blocks.items[m->block];
        if (!m->offloads)
            block->first_step = last_start = m->start =
                stretch(s, m->due, (int)vf_max(m->start, last_start), block->bytes);
    }
}

static void prolong_offloads(const stretcher *s) {
    int next_due = s->plan->steps.count;
    for (int i = s->plan->copies.count - 1; i >= 0; i--) {
        vf_async_copy *m = &s->plan->copies.items[i];
        vf_block_use *block = &s->plan->blocks.items[m->block];
        if (m->offloads && m->due < next_due) {
            m->due = stretch(s, m->due, next_due, block->bytes);
            block->last_step = m->due - 1;
        }
        next_due = m->due = (int)vf_min(m->due, next_due); // waiting for one waits for those before
    }
}

// An offload comes before the prefetch of what it offloads.
static int by_start(const void *first, const void *second) {
    const vf_async_copy *a = first, *b = second;
    return a->start != b->start         ? a->start - b->start
           : a->offloads != b->offloads ? b->offloads - a->offloads
           : a->due != b->due           ? a->due - b->due
                                        : a->block - b->block;
}

bool vf_overlap_copies(vf_plan *plan, const vf_graph *graph, int64_t window_bytes,
                       int64_t max_bytes, vf_error *error) {
    if (!plan->copies.count)
        return true;
    stretcher s = {plan, graph};
    if (!measure_room(&s, window_bytes / 2, max_bytes - window_bytes / 2, error))
        return false;
    hasten_prefetches(&s);
    qsort(plan->copies.items, (size_t)plan->copies.count, sizeof(vf_async_copy), by_start);
    if (!measure_room(&s, window_bytes / 2, max_bytes, error))
        return false;
    prolong_offloads(&s);
    vf_free(s.room);
    return true;
}
