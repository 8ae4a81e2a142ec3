#include "plan/check.h"

#include "os/direct_file.h"

// What was last written to a stretch of the arena, and is still intact.
typedef struct {
    int64_t begin, end;
    vf_tensor tensor;
    int first_clip;
    int64_t terms; // of a sum: how many (node, clip) pairs have been added
    int arrival;   // 1 + the copy that is still bringing it, or REDUCING; otherwise 0
    bool is_reduced;
} content;

enum { REDUCING = -1 };

typedef struct {
    const vf_plan *plan;
    const vf_graph *graph;
    vf_space space;
    vf_error *error;
    int step, first_clip, clips;
    VF_LIST(content) arena; // in order of address; the offload store follows from VF_OFFLOAD_OFFSET
    vf_tensor *versions;    // by parameter; VF_NONE until it is written
    int *adders;            // by tensor: how many nodes add to it
    bool *carried;          // by tensor: a scan reads it between their iterations
    bool again;             // a body is being followed for the second time
    int *clips_done;        // by node, for those that must run exactly once for each clip
    vf_tensor *offloaded_versions; // by parameter: the one in the offload store
    int copies_started, copies_ended;
    int last_all_reduce; // node
    content *offloaded;  // by copy: what an offload found when it started
} checker;

static bool expect(checker *c, bool holds, const char *fault) {
    if (!holds)
        vf_error_set(c->error, VF_FAILED,
                     "step %d of the memory plan %s. This is a bug in voicefit; another "
                     "--memory may avoid it.",
                     c->step, fault);
    return holds;
}

static bool lies_in_arena(const checker *c, vf_tensor tensor) {
    const vf_tensor_info *info = vf_info_of(c->graph, tensor);
    return info->kind == VF_PARAM && !vf_is_offloaded(c->space, info->param);
}

// A copy of a parameter's version. These count down from -1 by parameter, and `terms` has the
// version.
static content copy_of_param(const checker *c, int param, int block, vf_tensor version) {
    int64_t begin = c->plan->blocks.items[block].offset;
    return (content){begin, begin + vf_shape_bytes(c->graph->params->items[param].shape),
                     -1 - param, .terms = version};
}

static content content_of(const checker *c, vf_tensor tensor, int block) {
    const vf_tensor_info *info = vf_info_of(c->graph, tensor);
    if (info->kind == VF_PARAM)
        return copy_of_param(c, info->param, block, c->versions[info->param]);
    vf_shape shape = vf_shape_of(c->graph, tensor);
    int64_t begin = c->plan->blocks.items[block].offset;
    return (content){begin, begin + vf_shape_bytes(vf_shape_slice(shape, c->first_clip, c->clips)),
                     tensor, shape.clips ? c->first_clip : 0, 0};
}

static int first_ending_after(const checker *c, int64_t offset) {
    int at = 0;
    for (int stride = 1 << 30; stride; stride /= 2)
        if (stride <= c->arena.count - at && c->arena.items[at + stride - 1].end <= offset)
            at += stride;
    return at;
}

static content *content_at(const checker *c, int64_t begin) {
    int at = first_ending_after(c, begin);
    content *found = at < c->arena.count ? &c->arena.items[at] : NULL;
    return found && found->begin == begin ? found : NULL;
}

static content *find(checker *c, content wanted) {
    content *found = content_at(c, wanted.begin);
    bool intact = found && found->tensor == wanted.tensor && !found->arrival &&
                  found->first_clip == wanted.first_clip &&
                  (wanted.tensor > 0 || found->terms == wanted.terms);
    return expect(c, intact, "reads memory that does not hold its input") ? found : NULL;
}

static bool is_in_bounds(const checker *c, int64_t begin, int64_t end) {
    int64_t chunk_bytes = c->space.backend->chunk_bytes;
    if (begin >= VF_OFFLOAD_OFFSET)
        return begin % VF_SECTOR_BYTES == 0 && end - VF_OFFLOAD_OFFSET <= c->space.offload_bytes;
    return begin >= c->plan->workspace_offset + c->plan->workspace_bytes &&
           end <= c->space.base + c->plan->bytes && begin % VF_ALIGNMENT_BYTES == 0 &&
           begin / chunk_bytes == (end - 1) / chunk_bytes;
}

static bool overwrite(checker *c, content written) {
    if (!expect(c, is_in_bounds(c, written.begin, written.end), "writes out of bounds") ||
        !VF_RESERVE(c->arena, c->arena.count + 1, c->error))
        return false;
    int at = first_ending_after(c, written.begin), after = at;
    while (after < c->arena.count && c->arena.items[after].begin < written.end)
        after++;
    memmove(c->arena.items + at + 1, c->arena.items + after,
            (size_t)(c->arena.count - after) * sizeof(content));
    c->arena.items[at] = written;
    c->arena.count += at + 1 - after;
    return true;
}

static bool has_block(checker *c, int block) {
    return expect(c, block >= 0 && block < c->plan->blocks.count, "has no place for an operand");
}

static bool check_read(checker *c, vf_tensor tensor, int block) {
    const vf_tensor_info *info = vf_info_of(c->graph, tensor);
    if (info->kind == VF_PARAM)
        return expect(c, c->versions[info->param] == (info->producer < 0 ? VF_NONE : tensor),
                      "reads a weight on the wrong side of its update") &&
               (lies_in_arena(c, tensor) ||
                (has_block(c, block) && find(c, content_of(c, tensor, block))));
    const content *found = has_block(c, block) ? find(c, content_of(c, tensor, block)) : NULL;
    int64_t due =
        (int64_t)c->adders[tensor] * (info->shape.clips ? c->clips : c->graph->shard.clips);
    bool lacks_others = due && !info->shape.clips && c->graph->shard.clips < c->graph->clips;
    return found &&
           expect(c, found->terms == due || c->carried[tensor], "reads an unfinished sum") &&
           expect(c, !lacks_others || found->is_reduced,
                  "reads a sum that has not been all-reduced");
}

static bool overlaps_rightly(checker *c, const vf_plan_step *step, const vf_node *node,
                             int output) {
    content out = content_of(c, node->out[output], step->out[output]);
    for (int i = 0; i < VF_MAX_INPUTS + output; i++) {
        bool is_input = i < VF_MAX_INPUTS;
        vf_tensor tensor = is_input ? node->in[i] : node->out[i - VF_MAX_INPUTS];
        if (!tensor || lies_in_arena(c, tensor))
            continue;
        content other =
            content_of(c, tensor, is_input ? step->in[i] : step->out[i - VF_MAX_INPUTS]);
        bool in_place = output == 0 && vf_op_info_of(node->op)->in_place >> i & 1 &&
                        other.begin == out.begin && other.end == out.end;
        if (!expect(c, in_place || other.end <= out.begin || out.end <= other.begin,
                    "writes over one of its own operands"))
            return false;
    }
    return true;
}

// A skipped step leaves the old version, so that must be there.
static bool check_update(checker *c, vf_tensor tensor, int block) {
    int param = vf_info_of(c->graph, tensor)->param;
    if (!expect(c, c->versions[param] < tensor, "updates a weight out of order"))
        return false;
    if (!lies_in_arena(c, tensor)) {
        content *copy = has_block(c, block) ? find(c, content_of(c, tensor, block)) : NULL;
        if (!copy)
            return false;
        copy->terms = tensor;
    }
    c->versions[param] = tensor;
    return true;
}

static bool check_write(checker *c, const vf_plan_step *step, const vf_node *node, int output) {
    vf_tensor tensor = node->out[output];
    if (vf_info_of(c->graph, tensor)->kind == VF_PARAM)
        return check_update(c, tensor, step->out[output]);
    if (!has_block(c, step->out[output]) || !overlaps_rightly(c, step, node, output))
        return false;
    content written = content_of(c, tensor, step->out[output]);
    if (!vf_op_info_of(node->op)->accumulates)
        return overwrite(c, written);
    content *sum = find(c, written);
    if (sum && (!c->again || vf_producer_of(c->graph, tensor)->iterations))
        sum->terms += c->clips;
    return sum != NULL;
}

// Between the two steps the sum is another thread's. The ranks' calls match only if all keep the
// graph's order.
static bool check_all_reduce(checker *c, const vf_plan_step *step, const vf_node *node) {
    vf_tensor tensor = node->out[0];
    if (!has_block(c, step->out[0]) ||
        !expect(c, step->node > c->last_all_reduce, "all-reduces out of order"))
        return false;
    c->last_all_reduce = step->node;
    content *sum = content_at(c, content_of(c, tensor, step->out[0]).begin);
    bool begins = node->op == VF_OP_ALL_REDUCE;
    if (!sum || sum->tensor != tensor || sum->arrival != (begins ? 0 : REDUCING))
        return expect(c, false, "all-reduces memory that holds something else");
    sum->arrival = begins ? REDUCING : 0;
    sum->is_reduced = !begins;
    return expect(c, sum->terms == (int64_t)c->adders[tensor] * c->graph->shard.clips,
                  "all-reduces an unfinished sum");
}

static bool runs_exactly_once(const vf_graph *graph, const vf_node *node) {
    const vf_op_info *op = vf_op_info_of(node->op);
    return op->once || op->accumulates || vf_writes_params(graph, node);
}

static bool check_step(checker *c, const vf_plan_step *step) {
    const vf_graph *graph = c->graph;
    int before = step->micro_index * c->plan->micro_batch;
    c->first_clip = graph->shard.first + before;
    c->clips = (int)vf_min(c->plan->micro_batch, graph->shard.clips - before);
    if (!expect(c, step->node < graph->nodes.count && c->clips > 0, "is for another graph"))
        return false;
    const vf_node *node = &graph->nodes.items[step->node];
    vf_call call = vf_call_for(graph, node, (vf_shard){c->first_clip, c->clips});
    bool ok = vf_is_host_op(node->op) ||
              expect(c,
                     c->space.backend->workspace_bytes(c->space.backend, &call) <=
                         c->plan->workspace_bytes,
                     "has too little workspace");
    for (int i = 0; ok && i < VF_MAX_INPUTS; i++)
        ok = !node->in[i] || check_read(c, node->in[i], step->in[i]);
    for (int i = 0; ok && i < VF_MAX_OUTPUTS; i++)
        ok = !node->out[i] || (vf_is_all_reduce(node) ? check_all_reduce(c, step, node)
                                                      : check_write(c, step, node, i));
    if (!ok || c->again || !runs_exactly_once(graph, node))
        return ok;
    bool batched = vf_batch_of(graph, node).clips > 0;
    int done = c->clips_done[step->node];
    c->clips_done[step->node] += batched ? c->clips : graph->shard.clips;
    return expect(c, done == (batched ? before : 0), "repeats or skips what must run once");
}

static content copied_to(content copied, int64_t begin, int64_t bytes) {
    copied.begin = begin;
    copied.end = begin + bytes;
    return copied;
}

// An offload might read its block at any time until it is due.
static bool start_offload(checker *c, const vf_async_copy *copy, const vf_block_use *block) {
    const content *found = content_at(c, block->offset);
    if (!found || found->end > block->offset + block->bytes ||
        (copy->param == VF_NO_PARAM ? found->tensor < 0 : found->tensor != -1 - copy->param))
        return expect(c, false, "offloads memory that holds something else");
    c->offloaded[c->copies_started] = *found;
    if (copy->param == VF_NO_PARAM)
        return overwrite(c, copied_to(*found, VF_OFFLOAD_OFFSET + copy->offset,
                                      vf_round_up(block->bytes, VF_SECTOR_BYTES)));
    c->offloaded_versions[copy->param] = (vf_tensor)found->terms;
    return true;
}

static bool start_prefetch(checker *c, const vf_async_copy *copy, const vf_block_use *block) {
    const content *offloaded = content_at(c, VF_OFFLOAD_OFFSET + copy->offset);
    if (copy->param == VF_NO_PARAM && !offloaded)
        return expect(c, false, "prefetches what was never offloaded");
    content coming =
        copied_to(copy->param == VF_NO_PARAM ? *offloaded
                                             : copy_of_param(c, copy->param, copy->block,
                                                             c->offloaded_versions[copy->param]),
                  block->offset, block->bytes);
    coming.arrival = 1 + c->copies_started;
    return overwrite(c, coming);
}

static bool end_copy(checker *c, const vf_async_copy *copy) {
    content *found = content_at(c, c->plan->blocks.items[copy->block].offset);
    const content *was = &c->offloaded[c->copies_ended];
    bool intact =
        found && (copy->offloads ? found->tensor == was->tensor && found->terms == was->terms &&
                                       found->first_clip == was->first_clip
                                 : found->arrival == 1 + c->copies_ended);
    if (intact)
        found->arrival = 0;
    return expect(c, intact, "changes memory that is being copied");
}

// Copies run in order, so each that is due has ended before a later one starts.
static bool check_copies(checker *c) {
    const vf_async_copy *copies = c->plan->copies.items;
    for (bool ok = true; ok;) {
        if (c->copies_ended < c->copies_started && copies[c->copies_ended].due <= c->step) {
            const vf_async_copy *copy = &copies[c->copies_ended];
            ok = !vf_is_copy_made(c->space, copy) || end_copy(c, copy);
            c->copies_ended++;
        } else if (c->copies_started < c->plan->copies.count &&
                   copies[c->copies_started].start <= c->step) {
            const vf_async_copy *copy = &copies[c->copies_started];
            ok = has_block(c, copy->block) && (!vf_is_copy_made(c->space, copy) ||
                                               (copy->offloads ? start_offload : start_prefetch)(
                                                   c, copy, &c->plan->blocks.items[copy->block]));
            c->copies_started++;
        } else {
            return true;
        }
    }
    return false;
}

static bool is_all_offloaded(checker *c) {
    bool ok = check_copies(c) &&
              expect(c, c->copies_ended == c->plan->copies.count, "ends with work undone");
    for (int param = 0; ok && param < c->graph->params->count; param++)
        ok = expect(c,
                    !vf_is_offloaded(c->space, param) ||
                        c->offloaded_versions[param] == c->versions[param],
                    "ends without offloading an update");
    return ok;
}

static void count_adders(checker *c) {
    for (int n = c->graph->nodes.count - 1; n >= 0; n--) {
        const vf_node *node = &c->graph->nodes.items[n];
        c->adders[node->out[0]] += vf_op_info_of(node->op)->accumulates && !vf_is_all_reduce(node);
        for (int i = 0; i < VF_MAX_INPUTS; i++)
            c->carried[node->in[i]] |= c->adders[node->in[i]] > 0;
    }
}

// A second iteration shows whether the first has overwritten something that every iteration needs.
static bool check_next_iteration(checker *c, int scan) {
    const vf_plan_step *steps = c->plan->steps.items;
    bool ok = true;
    c->again = true;
    for (int i = scan + 1; ok && i <= c->step; i++)
        ok = expect(c,
                    c->graph->nodes.items[steps[i].node].iterations &&
                        steps[i].micro_index == steps[scan].micro_index,
                    "repeats what is no part of its scan") &&
             check_step(c, &steps[i]);
    c->again = false;
    return ok;
}

static bool check_steps(checker *c) {
    const vf_graph *graph = c->graph;
    count_adders(c);
    bool ok = expect(c, c->plan->workspace_offset >= c->space.base, "writes out of bounds");
    bool in_body = false;
    for (int scan = 0; ok && c->step < c->plan->steps.count; c->step++) {
        const vf_plan_step *step = &c->plan->steps.items[c->step];
        if ((!in_body && !check_copies(c)) || !check_step(c, step))
            return false;
        vf_op op = graph->nodes.items[step->node].op;
        in_body = graph->nodes.items[step->node].iterations && op != VF_OP_SCAN_END;
        scan = op == VF_OP_SCAN ? c->step : scan;
        ok = op != VF_OP_SCAN_END || check_next_iteration(c, scan);
    }
    for (int n = 0; ok && n < graph->nodes.count; n++)
        ok = !runs_exactly_once(graph, &graph->nodes.items[n]) ||
             expect(c, c->clips_done[n] == graph->shard.clips, "ends with work undone");
    return ok && is_all_offloaded(c);
}

bool vf_plan_check(const vf_plan *plan, const vf_graph *graph, vf_space space, vf_error *error) {
    checker c = {.plan = plan, .graph = graph, .space = space, .error = error};
    c.versions = vf_alloc(graph->params->count, sizeof *c.versions, error);
    c.adders = vf_alloc(graph->tensors.count, sizeof *c.adders, error);
    c.carried = vf_alloc(graph->tensors.count, sizeof *c.carried, error);
    c.clips_done = vf_alloc(graph->nodes.count, sizeof *c.clips_done, error);
    c.offloaded_versions = vf_alloc(graph->params->count, sizeof *c.offloaded_versions, error);
    c.offloaded = vf_alloc(plan->copies.count, sizeof *c.offloaded, error);
    bool ok = c.offloaded_versions && c.offloaded && c.versions && c.adders && c.carried &&
              c.clips_done && check_steps(&c);
    vf_free(c.versions);
    vf_free(c.offloaded_versions);
    vf_free(c.offloaded);
    vf_free(c.adders);
    vf_free(c.carried);
    vf_free(c.clips_done);
    vf_free(c.arena.items);
    return ok;
}
