#include "backend/gpu/queue.h"

#include "base/memory.h"

#include <limits.h>

#define POINTER_BYTES (VF_OPERANDS * sizeof(int64_t))
_Static_assert(POINTER_BYTES + offsetof(vf_fused_arguments, ops[VF_OPENCL_FUSED_OPS]) <= 1024 &&
                   POINTER_BYTES + sizeof(vf_fused_arguments) <= 4096,
               "OpenCL and CUDA promise a kernel no more bytes of arguments");

// A layer's backward pass is three deep: a weight's gradient, the parts of its check, their sum.
enum { MAX_LAUNCHES = 4 };
enum { NOWHERE = -1, CHUNK_BITS = 44, PART_ALIGNMENT_BYTES = 64 };

// The memory of an operand, as if the chunks lay far apart in one address space.
typedef struct {
    int64_t begin, end;
    const int64_t *starts;
    bool is_divided; // a group touches only the rows, or the clip, that it has of the op
} extent;

typedef struct {
    int count, written; // those that are written come first
    extent extents[VF_WORKSPACE];
} footprint;

// Ops of one chain divide their work among the same groups in the same way.
typedef struct {
    enum { ONE_GROUP, BY_CLIP, BY_ROWS, IN_PARTS } way;
    int count; // of clips or rows
} division;

typedef struct {
    footprint memory;
    division division;
    int groups;
    int chain; // the number of its last op
} member;

// What the operands and the clips of a launch's ops refer to.
typedef struct {
    int buffer_count, list_count;
    int buffers[VF_FUSED_OPERANDS];
    vf_shape lists[VF_FUSED_LISTS];
} references;

typedef struct {
    vf_fused_arguments arguments;
    member members[VF_FUSED_OPS];
    references references;
} open_launch;

struct vf_queue {
    vf_device *device;
    open_launch launches[MAX_LAUNCHES]; // a ring
    int oldest, count;
    int64_t part_bytes; // the workspace is a ring too, and this is where it goes on
};

vf_queue *vf_queue_open(vf_device *device, vf_error *error) {
    vf_queue *queue = vf_alloc(1, sizeof *queue, error);
    if (queue)
        queue->device = device;
    return queue;
}

vf_view vf_room_for_parts(vf_queue *queue, const vf_call *call, int parts, int width) {
    vf_view room = {vf_shared_shape(parts, width), call->workspace};
    int64_t bytes = vf_round_up(vf_shape_bytes(room.shape), PART_ALIGNMENT_BYTES);
    if (queue->part_bytes + bytes > VF_QUEUE_WORKSPACE_BYTES)
        queue->part_bytes = 0;
    room.address.offset += queue->part_bytes;
    queue->part_bytes += bytes;
    return room;
}

static open_launch *launch_at(vf_queue *queue, int place) {
    return &queue->launches[(queue->oldest + place) % MAX_LAUNCHES];
}

// Dependences.

static void add_extent(footprint *f, const vf_view *view, bool writes, bool is_divided) {
    if (!view->shape.channels)
        return;
    vf_pointer p = vf_pointer_to(view->address);
    int64_t begin = (int64_t)p.buffer << CHUNK_BITS | p.offset;
    extent *place = &f->extents[f->count++];
    if (writes) {
        *place = f->extents[f->written];
        place = &f->extents[f->written++];
    }
    *place = (extent){begin, begin + vf_shape_bytes(view->shape), view->shape.starts, is_divided};
}

static member member_for(const vf_queued_op *q) {
    member m = {.division = q->groups == 1  ? (division){ONE_GROUP}
                            : q->op.by_clip ? (division){BY_CLIP, q->groups}
                            : q->has_parts  ? (division){IN_PARTS}
                                            : (division){BY_ROWS, q->op.rows},
                .groups = q->groups};
    for (int i = 0; i < VF_FUSED_OPERANDS; i++) {
        vf_shape shape = q->operands[i].shape;
        add_extent(&m.memory, &q->operands[i], q->written >> i & 1,
                   q->op.by_clip ? shape.clips > 0
                                 : shape.rows == q->op.rows && !(q->shifted >> i & 1));
    }
    return m;
}

static bool overlap(const extent *a, const extent *b) {
    return vf_max(a->begin, b->begin) < vf_min(a->end, b->end);
}

// How many of b's extents conflict with a's extent `i` if they overlap it.
static int rivals(const footprint *a, int i, const footprint *b) {
    return i < a->written ? b->count : b->written;
}

static bool depends(const footprint *a, const footprint *b) {
    for (int i = 0; i < a->count; i++)
        for (int k = 0; k < rivals(a, i, b); k++)
            if (overlap(&a->extents[i], &b->extents[k]))
                return true;
    return false;
}

// Whether each group has the same bytes of both.
static bool coincide(const extent *a, const extent *b, division d) {
    return d.way == ONE_GROUP ||
           (a->is_divided && b->is_divided && a->begin == b->begin && a->end == b->end &&
            (d.way == BY_ROWS || (d.way == BY_CLIP && a->starts == b->starts)));
}

static bool may_chain(const member *a, const member *b) {
    bool may = a->division.way == b->division.way && a->division.count == b->division.count;
    for (int i = 0; may && i < a->memory.count; i++)
        for (int k = 0; may && k < rivals(&a->memory, i, &b->memory); k++) {
            const extent *x = &a->memory.extents[i], *y = &b->memory.extents[k];
            may = !overlap(x, y) || coincide(x, y, a->division);
        }
    return may;
}

// The last launch with an op that `memory` depends on. Those ops are the bits of `ops`.
static int last_dependence(vf_queue *queue, const footprint *memory, uint64_t *ops) {
    *ops = 0;
    for (int place = queue->count - 1; place >= 0; place--) {
        const open_launch *l = launch_at(queue, place);
        for (int i = 0; i < l->arguments.count; i++)
            *ops |= (uint64_t)depends(memory, &l->members[i].memory) << i;
        if (*ops)
            return place;
    }
    return NOWHERE;
}

// Launching.

// Lists the ops chain by chain. Each has as many groups as any of its ops asks for. Returns those
// of all.
static int arrange(const open_launch *l, vf_fused_arguments *arguments) {
    const int count = l->arguments.count;
    int groups[VF_FUSED_OPS] = {0}, all = 0;
    for (int i = 0; i < count; i++)
        groups[l->members[i].chain] =
            (int)vf_max(groups[l->members[i].chain], l->members[i].groups);
    memcpy(arguments, &l->arguments, offsetof(vf_fused_arguments, ops));
    vf_fused_op *op = arguments->ops;
    for (int chain = 0; chain < count; chain++) {
        all += groups[chain];
        for (int i = 0; i <= chain && groups[chain]; i++) {
            if (l->members[i].chain != chain)
                continue;
            *op = l->arguments.ops[i];
            op->end_group = all;
            op->group_rows = (int)vf_ceil_div(op->rows, groups[chain] / op->across);
            op++;
        }
    }
    arguments->count = (int)(op - arguments->ops);
    return all;
}

// After a failure the queue is empty.
static bool launch_oldest(vf_queue *queue, vf_error *error) {
    open_launch *l = launch_at(queue, 0);
    vf_fused_arguments arguments = {0};
    vf_launch launch = {.fused = &arguments};
    memcpy(launch.buffers, l->references.buffers, sizeof l->references.buffers);
    bool ok = vf_launch_groups(queue->device, &launch, VF_KERNEL_fused, arrange(l, &arguments), 1,
                               1, error);
    queue->oldest = (queue->oldest + 1) % MAX_LAUNCHES;
    queue->count = ok ? queue->count - 1 : 0;
    return ok;
}

static bool launch_first(vf_queue *queue, int count, vf_error *error) {
    while (count--)
        if (!launch_oldest(queue, error))
            return false;
    return true;
}

bool vf_flush(vf_queue *queue, vf_error *error) {
    queue->part_bytes = 0;
    return launch_first(queue, queue->count, error);
}

bool vf_flush_before(vf_queue *queue, const vf_call *call, vf_error *error) {
    footprint memory = {0};
    for (int i = 0; i < VF_MAX_INPUTS; i++)
        add_extent(&memory, &call->in[i], false, false);
    for (int i = 0; i < VF_MAX_OUTPUTS; i++)
        add_extent(&memory, &call->out[i], true, false);
    return launch_first(queue, last_dependence(queue, &memory, &(uint64_t){0}) + 1, error);
}

// Joining a launch.

static bool refer_to_operand(references *r, const vf_view *view, vf_index *operand) {
    vf_pointer p = vf_pointer_to(view->address);
    int n = 0;
    while (n < r->buffer_count && r->buffers[n] != p.buffer)
        n++;
    if (n == VF_FUSED_OPERANDS)
        return false;
    r->buffers[n] = p.buffer;
    r->buffer_count += n == r->buffer_count;
    *operand = (vf_index)n << VF_BUFFER_SHIFT | p.offset;
    return true;
}

static bool refer_to_clips(references *r, vf_shape shape, int *clips) {
    if (!shape.clips || vf_is_even(shape)) {
        *clips = (int)vf_matrix_rows(shape);
        return true;
    }
    int n = 0;
    while (n < r->list_count &&
           (r->lists[n].starts != shape.starts || r->lists[n].clips != shape.clips))
        n++;
    if (n == VF_FUSED_LISTS)
        return false;
    r->lists[n] = shape;
    r->list_count += n == r->list_count;
    *clips = ~n;
    return true;
}

static void list_clips(int *list, vf_shape shape) {
    for (int clip = 0; clip <= VF_LAUNCH_CLIPS; clip++)
        list[clip] = clip <= shape.clips ? (int)vf_clip_start(shape, clip) : INT_MAX;
}

// False, with nothing changed, if the launch has no room for the op. An empty one always has.
static bool add_op(open_launch *l, const vf_queued_op *q, int capacity) {
    references r = l->references;
    vf_fused_op op = q->op;
    bool fits = l->arguments.count < capacity && refer_to_clips(&r, q->clips, &op.clips) &&
                refer_to_clips(&r, q->other_clips, &op.other_clips);
    for (int i = 0; fits && i < VF_FUSED_OPERANDS; i++) {
        if (!q->operands[i].shape.channels)
            continue;
        fits = refer_to_operand(&r, &q->operands[i], &op.operands[i]);
        op.present |= 1U << i;
        op.halves |= (unsigned)(q->operands[i].shape.type == VF_BF16) << i;
    }
    if (!fits)
        return false;
    for (int n = l->references.list_count; n < r.list_count; n++)
        list_clips(l->arguments.lists[n], r.lists[n]);
    l->references = r;
    l->arguments.ops[l->arguments.count++] = op;
    return true;
}

// Makes one chain of the launch's newest op, and of the chains of the ops in the bits of `ops`.
static void chain_newest(open_launch *l, member newest, uint64_t ops) {
    newest.chain = l->arguments.count - 1;
    l->members[newest.chain] = newest;
    uint64_t chains = 0;
    for (int i = 0; i < newest.chain; i++)
        chains |= (ops >> i & 1) << l->members[i].chain;
    for (int i = 0; i < newest.chain; i++)
        if (chains >> l->members[i].chain & 1)
            l->members[i].chain = newest.chain;
}

static bool may_follow(const open_launch *l, const member *m, uint64_t ops) {
    for (int i = 0; i < l->arguments.count; i++)
        if (ops >> i & 1 && !may_chain(m, &l->members[i]))
            return false;
    return true;
}

static bool open_another(vf_queue *queue, vf_error *error) {
    if (queue->count == MAX_LAUNCHES && !launch_oldest(queue, error))
        return false;
    open_launch *l = launch_at(queue, queue->count++);
    l->arguments.count = 0;
    l->references = (references){0};
    return true;
}

bool vf_enqueue(vf_queue *queue, const vf_queued_op *op, vf_error *error) {
    const int capacity = queue->device->family->fused_ops;
    const member m = member_for(op);
    uint64_t needed = 0;
    int place = (int)vf_max(last_dependence(queue, &m.memory, &needed), 0);
    for (; place < queue->count; place++, needed = 0) {
        open_launch *l = launch_at(queue, place);
        if (may_follow(l, &m, needed) && add_op(l, op, capacity)) {
            chain_newest(l, m, needed);
            return true;
        }
    }
    if (!open_another(queue, error))
        return false;
    open_launch *last = launch_at(queue, queue->count - 1);
    add_op(last, op, capacity);
    chain_newest(last, m, 0);
    return true;
}
