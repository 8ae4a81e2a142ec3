// Recomputation (activation checkpointing) and offloading are decided here. The scheduler walks the
// tasks in order, keeping count of the bytes held. When a task would go over the limit, the value
// with the least cost to recompute, per byte and per time until its next use, is dropped; a task
// that finds an input missing first recomputes it. This is Dynamic Tensor Rematerialization
// (Kirisame et al., 2021), done ahead of time and so knowing the future.
//
// Where there is an offload store, a value may go there and be prefetched instead, if that costs
// less. A parameter that lives there is such a value, which is offloaded from the start.
#include "os/direct_file.h"
#include "plan/stages.h"

#include <limits.h>

enum { NOT_LISTED = -1, NEVER = -1, MAX_RECOMPUTE_DEPTH = 2000 };

// Values smaller than the limit over this are never dropped: they would only slow the search. With
// many micro-batches, their values are smaller but no less in sum.
enum { NEGLIGIBLE_SHARE = 2048, DEFAULT_MICRO_BATCHES = 32 };

typedef struct {
    int block;    // VF_NO_BLOCK when not in memory
    int next_use; // into tasks->uses
    int listed;   // its place in `droppable`
    int wanted;   // by how many tasks that are gathering their inputs
    int locked;   // by how many tasks that have it already
    int priced;   // the round of dropping for which `price` holds
    float price;

    bool is_offloaded; // the offload store has it as it is now
    int changed;       // it has been so since before this step
    int region;        // where, unless it is a parameter's
} value_state;

// A value in memory that can be recomputed or offloaded. Each eviction looks at all of these, so
// what it needs is kept together.
typedef struct {
    int value;
    int use;                 // the next, as last seen
    double bytes, use_clock; // the second is of that use; infinity if there is none
    float relief;
    float min_price; // as last seen; a value that lies idle seldom gets cheaper
} resident_value;

typedef struct {
    const vf_tasks *tasks;
    vf_plan *plan;
    vf_error *error;
    vf_limits limits;
    int64_t held_bytes;
    double owed_cost; // a lower bound on all recomputation, from what has been dropped
    int now, round;
    value_state *states;
    VF_LIST(resident_value) droppable;
    VF_LIST(int) touched;          // made or read for the present task, so perhaps dead after it
    VF_LIST(vf_block_use) regions; // stretches of the offload store
} walk;

static bool is_missing(const walk *w, int v) {
    return w->states[v].block == VF_NO_BLOCK && !w->tasks->values[v].resident;
}

static bool may_recompute(const walk *w, int v) {
    return w->tasks->values[v].recomputable && w->limits.recompute_cost > 0;
}

static float copy_price(const walk *w, int v, bool offloads) {
    return (float)vf_copy_cost(w->tasks->space.backend, w->tasks->values[v].bytes, offloads) *
           (offloads ? VF_WEAR : 1);
}

static int next_use(walk *w, int v) {
    const vf_tasks *t = w->tasks;
    value_state *state = &w->states[v];
    int end = t->values[v + 1].first_use;
    while (state->next_use < end && t->uses[state->next_use] < w->now)
        state->next_use++;
    return state->next_use < end ? t->uses[state->next_use] : NEVER;
}

static void drop(walk *w, int v) {
    value_state *state = &w->states[v];
    if (state->block == VF_NO_BLOCK)
        return;
    state->block = VF_NO_BLOCK;
    w->held_bytes -= w->tasks->values[v].bytes;
    if (state->listed != NOT_LISTED) {
        resident_value last = w->droppable.items[--w->droppable.count];
        w->droppable.items[state->listed] = last;
        w->states[last.value].listed = state->listed;
        state->listed = NOT_LISTED;
    }
}

static bool hold(walk *w, int v, int block) {
    w->states[v].block = block;
    w->held_bytes += w->tasks->values[v].bytes;
    if ((may_recompute(w, v) || vf_is_offloadable(w->tasks, v)) &&
        w->tasks->values[v].bytes >=
            w->limits.bytes / NEGLIGIBLE_SHARE /
                vf_ceil_div(w->tasks->micro_batches, DEFAULT_MICRO_BATCHES)) {
        w->states[v].listed = w->droppable.count;
        if (!VF_PUSH(w->droppable, w->error,
                     (resident_value){v, -1, (double)w->tasks->values[v].bytes}))
            return false;
    }
    return VF_PUSH(w->touched, w->error, v);
}

static bool is_within_limits(const walk *w) {
    const vf_plan *plan = w->plan;
    int max_length = w->tasks->space.max_length;
    double recompute_cost = fmax(plan->recompute_cost, w->owed_cost);
    return recompute_cost <= w->limits.recompute_cost &&
           vf_tasks_cost(w->tasks) + recompute_cost + plan->copy_cost <= w->limits.cost &&
           (!max_length || vf_plan_length(plan) <= max_length);
}

// Until the regions are placed, a copy's offset is the number of its region.
static bool append_copy(walk *w, int v, bool offloads, int due) {
    const value_state *state = &w->states[v];
    const vf_value *value = &w->tasks->values[v];
    w->plan->copy_cost += copy_price(w, v, offloads);
    if (value->param == VF_NO_PARAM)
        w->regions.items[state->region].last_step =
            (int)vf_min(due, w->plan->steps.count - offloads);
    return VF_PUSH(
        w->plan->copies, w->error,
        (vf_async_copy){state->block, value->param, state->region, state->changed, due, offloads});
}

static bool offload(walk *w, int v) {
    value_state *state = &w->states[v];
    const vf_value *value = &w->tasks->values[v];
    state->is_offloaded = true;
    state->region = w->regions.count;
    vf_block_use region = {.bytes = vf_round_up(value->bytes, VF_SECTOR_BYTES),
                           .first_step = state->changed - 1};
    return (value->param != VF_NO_PARAM || VF_PUSH(w->regions, w->error, region)) &&
           append_copy(w, v, true, w->plan->blocks.items[state->block].last_step + 1);
}

// The cost of computing `v` again, along the dearest chain of missing inputs; adding up all chains
// would count shared ancestors over and over. Gives up, with infinity, once it is above `cap`.
static float price_of(walk *w, int v, float cap, int depth) {
    if (w->states[v].is_offloaded)
        return copy_price(w, v, false);
    if (w->states[v].priced == w->round)
        return w->states[v].price;
    int task = w->tasks->values[v].task, micro_index = w->tasks->tasks.items[task].micro_index;
    const vf_node *node = vf_task_node(w->tasks, task);
    float own = (float)vf_task_cost(w->tasks, task), max_cost = 0;
    for (int i = 0; i < VF_MAX_INPUTS && own + max_cost <= cap && depth < MAX_RECOMPUTE_DEPTH;
         i++) {
        if (node->in[i] && is_missing(w, vf_holder_of(w->tasks, node->in[i], micro_index))) {
            float price =
                price_of(w, vf_holder_of(w->tasks, node->in[i], micro_index), cap - own, depth + 1);
            max_cost = price > max_cost ? price : max_cost;
        }
    }
    if (own + max_cost > cap)
        return INFINITY;
    w->states[v].priced = w->round;
    return w->states[v].price = own + max_cost;
}

static float round_trip_price(const walk *w, int v) {
    return vf_is_offloadable(w->tasks, v) ? copy_price(w, v, true) + copy_price(w, v, false)
                                          : INFINITY;
}

// Of having it again, by the cheaper means. Above `cap`, it may be infinity.
static float eviction_cost(walk *w, int v, float cap) {
    float copied = round_trip_price(w, v);
    if (!w->states[v].is_offloaded && !may_recompute(w, v))
        return copied;
    return fminf(copied, price_of(w, v, fminf(cap, copied), 0));
}

// What dropping a value gains: its bytes, times how long it would lie idle.
static float eviction_gain(walk *w, resident_value *r) {
    const double *clock = w->tasks->clock;
    if (r->use < w->now) {
        int use = next_use(w, r->value);
        r->use = use == NEVER ? INT_MAX : use;
        r->use_clock = use == NEVER ? INFINITY : clock[use];
    }
    const value_state *state = &w->states[r->value];
    double idle = state->wanted ? 0 : r->use_clock - clock[w->now];
    return state->locked ? 0 : (float)(r->bytes * (idle + 1e-9));
}

// Pricing follows long chains, so the value with the most relief goes first and sets a low cap.
static int choose_victim(walk *w) {
    resident_value *first = w->droppable.items, *end = first + w->droppable.count;
    int victim = NOT_LISTED;
    float most = 0;
    for (resident_value *r = first; r < end; r++) {
        r->relief = eviction_gain(w, r);
        if (r->relief > most) {
            most = r->relief;
            victim = r->value;
        }
    }
    if (victim == NOT_LISTED || isinf(most))
        return victim;
    w->round++;
    float minimum = eviction_cost(w, victim, INFINITY) / most;
    for (resident_value *r = first; r < end; r++) {
        if (r->min_price >= minimum * r->relief)
            continue;
        float cap = 2 * minimum * r->relief, price = eviction_cost(w, r->value, cap);
        r->min_price = price < cap ? price : cap;
        if (price < minimum * r->relief) {
            minimum = price / r->relief;
            victim = r->value;
        }
    }
    return victim;
}

static bool is_better_offloaded(walk *w, int v) {
    if (w->states[v].is_offloaded || !vf_is_offloadable(w->tasks, v))
        return false;
    if (!may_recompute(w, v))
        return true;
    w->round++;
    float copied = round_trip_price(w, v);
    return (w->states[v].wanted || next_use(w, v) != NEVER) && price_of(w, v, copied, 0) > copied;
}

// Lets a hopeless walk end long before it pays. A node's other outputs would be counted twice.
static void add_owed_cost(walk *w, int v) {
    int task = w->tasks->values[v].task;
    if (!w->states[v].is_offloaded && next_use(w, v) != NEVER &&
        !vf_task_node(w->tasks, task)->out[1])
        w->owed_cost += vf_task_cost(w->tasks, task);
}

static bool make_room(walk *w, int64_t bytes) {
    while (w->held_bytes + bytes > w->limits.bytes - w->limits.window_bytes) {
        int victim = choose_victim(w);
        if (victim == NOT_LISTED)
            return w->limits.may_exceed;
        if (is_better_offloaded(w, victim) && !offload(w, victim))
            return false;
        add_owed_cost(w, victim);
        drop(w, victim);
    }
    return true;
}

// An input whose memory the task's first output may take, or NOT_LISTED.
static int find_donor(const walk *w, int task) {
    const vf_node *node = vf_task_node(w->tasks, task);
    if (vf_writes_params(w->tasks->graph, node))
        return NOT_LISTED;
    for (int i = 0; i < VF_MAX_INPUTS; i++) {
        if (!node->in[i] || !(vf_op_info_of(node->op)->in_place >> i & 1))
            continue;
        int v = vf_holder_of(w->tasks, node->in[i], w->tasks->tasks.items[task].micro_index);
        const vf_value *value = &w->tasks->values[v];
        if (task == w->now && value->release == task && value->param == VF_NO_PARAM &&
            w->states[v].wanted == 1 &&
            vf_shape_of(w->tasks->graph, node->in[i]).type ==
                vf_shape_of(w->tasks->graph, node->out[0]).type)
            return v;
    }
    return NOT_LISTED;
}

static int use_block(walk *w, int v) {
    int block = w->states[v].block;
    if (w->states[v].listed != NOT_LISTED)
        w->droppable.items[w->states[v].listed].min_price = 0;
    if (block != VF_NO_BLOCK)
        w->plan->blocks.items[block].last_step = w->plan->steps.count;
    return block;
}

static bool give_block(walk *w, int v, int donor) {
    const vf_value *value = &w->tasks->values[v];
    drop(w, v); // a recomputation makes all of a node's outputs anew
    if (donor != NOT_LISTED) {
        int block = w->states[donor].block;
        drop(w, donor);
        return hold(w, v, block);
    }
    int now = w->plan->steps.count;
    vf_block_use block = {0, value->bytes, now, now, value->gradient};
    return VF_PUSH(w->plan->blocks, w->error, block) && hold(w, v, w->plan->blocks.count - 1);
}

static bool prefetch(walk *w, int v) {
    return make_room(w, w->tasks->values[v].bytes) && give_block(w, v, NOT_LISTED) &&
           append_copy(w, v, false, w->plan->steps.count);
}

// Appends the step of a task whose inputs are all in memory and locked.
static bool append_step(walk *w, int task) {
    const vf_tasks *t = w->tasks;
    const vf_node *node = vf_task_node(t, task);
    vf_plan_step step = {.node = t->tasks.items[task].node,
                         .micro_index = t->tasks.items[task].micro_index};
    bool makes = !vf_changes_outputs(t->graph, node);
    int donor = find_donor(w, task);
    int64_t bytes = 0;
    for (int i = donor != NOT_LISTED; makes && i < VF_MAX_OUTPUTS && node->out[i]; i++)
        bytes += t->values[vf_value_of(t, node->out[i], step.micro_index)].bytes;
    if (!make_room(w, bytes))
        return false;

    for (int i = 0; i < VF_MAX_INPUTS; i++)
        step.in[i] = node->in[i] ? use_block(w, vf_holder_of(t, node->in[i], step.micro_index))
                                 : VF_NO_BLOCK;
    for (int i = 0; i < VF_MAX_OUTPUTS; i++) {
        step.out[i] = VF_NO_BLOCK;
        if (!node->out[i])
            continue;
        int v = vf_holder_of(t, node->out[i], step.micro_index);
        if (makes && !give_block(w, v, i == 0 ? donor : NOT_LISTED))
            return false;
        step.out[i] = use_block(w, v);
        w->states[v].is_offloaded &= makes; // what is recomputed is as it was
        if (!w->states[v].is_offloaded)
            w->states[v].changed = w->plan->steps.count + 1;
    }
    if (task != w->now)
        w->plan->recompute_cost += vf_task_cost(t, task);
    return VF_PUSH(w->plan->steps, w->error, step) && is_within_limits(w);
}

static bool perform(walk *w, int task, int depth);

static bool bring(walk *w, int v, int depth) {
    if (!is_missing(w, v))
        return true;
    return w->states[v].is_offloaded
               ? prefetch(w, v)
               : depth <= MAX_RECOMPUTE_DEPTH && perform(w, w->tasks->values[v].task, depth);
}

static bool perform(walk *w, int task, int depth) {
    int used[VF_MAX_USES] = {0}, count = vf_task_uses(w->tasks, task, used);
    for (int i = 0; i < count; i++)
        w->states[used[i]].wanted++;
    for (int i = 0; i < count; i++) {
        if (!bring(w, used[i], depth + 1) || !VF_PUSH(w->touched, w->error, used[i]))
            return false;
        w->states[used[i]].locked++;
    }
    if (!append_step(w, task))
        return false;
    for (int i = 0; i < count; i++) {
        w->states[used[i]].wanted--;
        w->states[used[i]].locked--;
    }
    vf_op op = vf_task_node(w->tasks, task)->op;
    if (op == VF_OP_ALL_REDUCE ||
        op == VF_OP_ALL_REDUCE_WAIT) // between the two, another thread has the sum
        w->states[used[0]].locked += op == VF_OP_ALL_REDUCE ? 1 : -1;
    return true;
}

static bool release_from_body(walk *w, int v) {
    value_state *state = &w->states[v];
    w->plan->blocks.items[state->block].last_step = w->plan->steps.count - 1;
    state->changed = state->is_offloaded ? state->changed : w->plan->steps.count;
    return state->locked || VF_PUSH(w->touched, w->error, v);
}

// A body's steps run again and again, so what they use of earlier values must stay in one place.
// Given a scan's first task, this pins those values, or with a `sign` of -1 lets them go.
static bool pin_for_body(walk *w, int scan, int sign) {
    const vf_tasks *t = w->tasks;
    int used[VF_MAX_USES];
    for (int task = scan + 1; task < t->tasks.count && vf_task_node(t, task)->iterations; task++)
        for (int i = vf_task_uses(t, task, used); i--;) {
            int v = used[i];
            if (t->values[v].task >= scan || t->values[v].resident)
                continue;
            w->states[v].wanted += sign;
            if (!bring(w, v, 1))
                return false;
            w->states[v].locked += sign;
            if (sign < 0 && !release_from_body(w, v))
                return false;
        }
    return true;
}

static bool retire(walk *w, int v) {
    const value_state *state = &w->states[v];
    if (w->tasks->values[v].param != VF_NO_PARAM && state->block != VF_NO_BLOCK &&
        !state->is_offloaded && !offload(w, v))
        return false;
    drop(w, v);
    return true;
}

static bool walk_tasks(walk *w) {
    const vf_tasks *t = w->tasks;
    for (int v = 0; v < t->value_count; v++)
        w->states[v] = (value_state){.block = VF_NO_BLOCK,
                                     .next_use = t->values[v].first_use,
                                     .listed = NOT_LISTED,
                                     .is_offloaded = t->values[v].param != VF_NO_PARAM};
    for (int scan = 0; w->now < t->tasks.count; w->now++) {
        vf_op op = vf_task_node(t, w->now)->op;
        scan = op == VF_OP_SCAN ? w->now : scan;
        if (op == VF_OP_SCAN && !pin_for_body(w, scan, 1))
            return false;
        if (!perform(w, w->now, 0))
            return false;
        if (op == VF_OP_SCAN_END && !pin_for_body(w, scan, -1))
            return false;
        while (w->touched.count) {
            int v = w->touched.items[--w->touched.count];
            if (t->values[v].release <= w->now && !retire(w, v))
                return false;
        }
    }
    return true;
}

static bool place_regions(walk *w) {
    vf_plan *plan = w->plan;
    if (!w->regions.count)
        return true;
    plan->offload_bytes =
        vf_place_blocks(w->regions.items, w->regions.count, plan->steps.count,
                        (vf_address_range){0, INT64_MAX, INT64_MAX}, VF_LARGEST_FIRST, w->error);
    for (vf_async_copy *copy = plan->copies.items; copy < plan->copies.items + plan->copies.count;
         copy++)
        copy->offset = copy->param == VF_NO_PARAM ? w->regions.items[copy->offset].offset : 0;
    return plan->offload_bytes >= 0 && plan->offload_bytes <= w->tasks->space.offload_bytes;
}

// A dropped value's block really ends at its last use, so the walk's own count runs high.
static bool find_peak(const vf_plan *plan, bool gradients, int64_t *peak, vf_error *error) {
    int64_t *load = vf_live_bytes_by_step(plan, gradients, error);
    for (int step = 0; load && step < plan->steps.count; step++)
        *peak = vf_max(*peak, load[step]);
    vf_free(load);
    return load != NULL;
}

bool vf_reserve_tables(vf_plan *plan, vf_table_sizes sizes, vf_error *error) {
    return VF_RESERVE(plan->steps, sizes.steps, error) &&
           VF_RESERVE(plan->blocks, sizes.blocks, error) &&
           VF_RESERVE(plan->copies, sizes.copies, error);
}

static bool run_stages(walk *w) {
    vf_plan *plan = w->plan;
    vf_table_sizes reserved = w->limits.reserved;
    reserved.steps = vf_max(reserved.steps, w->tasks->tasks.count);
    if (!vf_reserve_tables(plan, reserved, w->error))
        return false;
    if (!walk_tasks(w) || !is_within_limits(w))
        return false;
    if (!place_regions(w))
        return false;
    if (!vf_overlap_copies(plan, w->tasks->graph, w->limits.window_bytes, w->limits.bytes,
                           w->error))
        return false;
    return find_peak(plan, false, &plan->live_bytes, w->error) &&
           find_peak(plan, true, &plan->gradient_bytes, w->error);
}

bool vf_schedule(vf_plan *plan, const vf_tasks *tasks, vf_limits limits, vf_error *error) {
    *plan = vf_empty_plan(tasks);
    walk w = {.tasks = tasks, .plan = plan, .error = error, .limits = limits};
    w.states = vf_alloc(tasks->value_count, sizeof *w.states, error);
    bool found = w.states && run_stages(&w);
    plan->cost = vf_tasks_cost(tasks) + plan->recompute_cost + plan->copy_cost;
    vf_free(w.regions.items);
    vf_free(w.states);
    vf_free(w.droppable.items);
    vf_free(w.touched.items);
    if (!found)
        vf_plan_free(plan);
    return found;
}
