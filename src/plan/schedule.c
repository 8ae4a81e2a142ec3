// Walks the tasks in order, keeping count of the bytes held. When a task would go over the limit,
// the value with the least cost to recompute, per byte and per time until its next use, is dropped;
// a task that finds an input missing first recomputes it. This is Dynamic Tensor Rematerialization
// (Kirisame et al., 2021), done ahead of time and so knowing the future.
#include "plan/schedule.h"

#include <math.h>

enum { NOT_LISTED = -1, NEVER = -1, DEEPEST_RECOMPUTATION = 2000 };

// Values smaller than the limit over this are never dropped: they would only slow the search. Where
// parts are more than usual, their values are smaller but no less in sum.
enum { NEGLIGIBLE_SHARE = 2048, USUAL_PARTS = 32 };

typedef struct {
    int block;    // VF_NO_BLOCK when not in memory
    int next_use; // into tasks->uses
    int listed;   // its place in `droppable`
    int wanted;   // by how many tasks that are gathering their inputs
    int locked;   // by how many tasks that have it already
    int priced;   // the round of dropping for which `price` holds
    float price, relief;
    float least_price; // as last seen; a value that lies idle seldom gets cheaper
} value_state;

typedef struct {
    const vf_tasks *tasks;
    vf_plan *plan;
    vf_error *error;
    vf_limits limits;
    int64_t held_bytes;
    int now, round;
    value_state *states;
    VF_LIST(int) droppable; // in memory and recomputable
    VF_LIST(int) touched;   // made or read for the present task, so perhaps dead after it
} walk;

static bool is_missing(const walk *w, int v) {
    return w->states[v].block == VF_NO_BLOCK && !w->tasks->values[v].stored;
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
        int last = w->droppable.items[--w->droppable.count];
        w->droppable.items[state->listed] = last;
        w->states[last].listed = state->listed;
        state->listed = NOT_LISTED;
    }
}

static bool hold(walk *w, int v, int block) {
    w->states[v].block = block;
    w->held_bytes += w->tasks->values[v].bytes;
    if (w->tasks->values[v].recomputable &&
        w->tasks->values[v].bytes >=
            w->limits.bytes / NEGLIGIBLE_SHARE / vf_ceil_div(w->tasks->parts, USUAL_PARTS)) {
        w->states[v].listed = w->droppable.count;
        if (!VF_PUSH(w->droppable, w->error, v))
            return false;
    }
    return VF_PUSH(w->touched, w->error, v);
}

// The cost of computing `v` again, along the dearest chain of missing inputs; adding up all chains
// would count shared ancestors over and over. Gives up, with infinity, once it is above `cap`.
static float price_of(walk *w, int v, float cap, int depth) {
    if (w->states[v].priced == w->round)
        return w->states[v].price;
    int task = w->tasks->values[v].task, part = w->tasks->tasks.items[task].part;
    const vf_node *node = vf_task_node(w->tasks, task);
    float own = (float)vf_task_cost(w->tasks, task), dearest = 0;
    for (int i = 0; i < VF_MAX_INPUTS && own + dearest <= cap && depth < DEEPEST_RECOMPUTATION;
         i++) {
        int input = vf_value_of(w->tasks, node->in[i], part);
        if (node->in[i] && is_missing(w, input)) {
            float price = price_of(w, input, cap - own, depth + 1);
            dearest = price > dearest ? price : dearest;
        }
    }
    if (own + dearest > cap)
        return INFINITY;
    w->states[v].priced = w->round;
    return w->states[v].price = own + dearest;
}

// What dropping a value gains: its bytes, times how long it would lie idle.
static double relief_of(walk *w, int v) {
    int use = w->states[v].wanted ? w->now : next_use(w, v);
    if (use == NEVER)
        return INFINITY;
    return (double)w->tasks->values[v].bytes *
           (w->tasks->clock[use] - w->tasks->clock[w->now] + 1e-9);
}

// Pricing follows long chains, so the value with the most relief goes first and sets a low cap.
static int choose_victim(walk *w) {
    int victim = NOT_LISTED;
    for (int i = 0; i < w->droppable.count; i++) {
        int v = w->droppable.items[i];
        w->states[v].relief = w->states[v].locked ? 0 : (float)relief_of(w, v);
        if (w->states[v].relief > (victim == NOT_LISTED ? 0 : w->states[victim].relief))
            victim = v;
    }
    if (victim == NOT_LISTED || isinf(w->states[victim].relief))
        return victim;
    w->round++;
    float least = price_of(w, victim, INFINITY, 0) / w->states[victim].relief;
    for (int i = 0; i < w->droppable.count; i++) {
        int v = w->droppable.items[i];
        float relief = w->states[v].relief;
        if (w->states[v].least_price >= least * relief)
            continue;
        float cap = 2 * least * relief, price = price_of(w, v, cap, 0);
        w->states[v].least_price = price < cap ? price : cap;
        if (price < least * relief) {
            least = price / relief;
            victim = v;
        }
    }
    return victim;
}

static bool make_room(walk *w, int64_t bytes) {
    while (w->held_bytes + bytes > w->limits.bytes) {
        int victim = choose_victim(w);
        if (victim == NOT_LISTED)
            return false;
        drop(w, victim);
    }
    return true;
}

// An input whose memory the task's first output may take, or NOT_LISTED.
static int find_donor(const walk *w, int task, const int *inputs) {
    const vf_node *node = vf_task_node(w->tasks, task);
    if (vf_writes_store(w->tasks->graph, node))
        return NOT_LISTED;
    for (int i = 0; i < VF_MAX_INPUTS; i++) {
        if (!node->in[i] || !(vf_op_info_of(node->op)->in_place >> i & 1))
            continue;
        const vf_value *value = &w->tasks->values[inputs[i]];
        if (task == w->now && value->release == task && !value->stored &&
            w->states[inputs[i]].wanted == 1)
            return inputs[i];
    }
    return NOT_LISTED;
}

static int use_block(walk *w, int v) {
    int block = w->states[v].block;
    w->states[v].least_price = 0;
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
    vf_block_use block = {
        .bytes = value->bytes, .first_step = w->plan->steps.count, .gradient = value->gradient};
    return VF_PUSH(w->plan->blocks, w->error, block) && hold(w, v, w->plan->blocks.count - 1);
}

// Appends the step of a task whose inputs are all in memory and locked.
static bool append_step(walk *w, int task, const int *inputs) {
    const vf_tasks *t = w->tasks;
    const vf_node *node = vf_task_node(t, task);
    vf_step step = {.node = t->tasks.items[task].node, .part = t->tasks.items[task].part};
    bool makes = !vf_op_info_of(node->op)->sums && !vf_writes_store(t->graph, node);
    int donor = find_donor(w, task, inputs);
    int64_t bytes = 0;
    for (int i = donor != NOT_LISTED; makes && i < VF_MAX_OUTPUTS && node->out[i]; i++)
        bytes += t->values[vf_value_of(t, node->out[i], step.part)].bytes;
    if (!make_room(w, bytes))
        return false;

    for (int i = 0; i < VF_MAX_INPUTS; i++)
        step.in[i] = node->in[i] ? use_block(w, inputs[i]) : VF_NO_BLOCK;
    for (int i = 0; i < VF_MAX_OUTPUTS; i++) {
        int v = vf_value_of(t, node->out[i], step.part);
        if (node->out[i] && !(makes ? give_block(w, v, i == 0 ? donor : NOT_LISTED)
                                    : VF_PUSH(w->touched, w->error, v)))
            return false;
        step.out[i] = node->out[i] ? use_block(w, v) : VF_NO_BLOCK;
    }
    if (task != w->now)
        w->plan->recompute_cost += vf_task_cost(t, task);
    return VF_PUSH(w->plan->steps, w->error, step) &&
           vf_tasks_cost(t) + w->plan->recompute_cost <= w->limits.cost &&
           (!w->limits.steps || w->plan->steps.count <= w->limits.steps);
}

static bool perform(walk *w, int task, int depth) {
    const vf_node *node = vf_task_node(w->tasks, task);
    int inputs[VF_MAX_INPUTS];
    for (int i = 0; i < VF_MAX_INPUTS; i++) {
        // Absent inputs count against the spare state after the last value's.
        inputs[i] = node->in[i]
                        ? vf_value_of(w->tasks, node->in[i], w->tasks->tasks.items[task].part)
                        : w->tasks->value_count;
        w->states[inputs[i]].wanted++;
    }
    for (int i = 0; i < VF_MAX_INPUTS; i++) {
        if (!node->in[i])
            continue;
        const vf_value *value = &w->tasks->values[inputs[i]];
        if (is_missing(w, inputs[i]) &&
            (depth == DEEPEST_RECOMPUTATION || !perform(w, value->task, depth + 1)))
            return false;
        w->states[inputs[i]].locked++;
        if (!VF_PUSH(w->touched, w->error, inputs[i]))
            return false;
    }
    if (!append_step(w, task, inputs))
        return false;
    for (int i = 0; i < VF_MAX_INPUTS; i++) {
        w->states[inputs[i]].wanted--;
        w->states[inputs[i]].locked -= node->in[i] != VF_NONE;
    }
    return true;
}

// A body's steps run again and again, so what they use of earlier values must stay in one place.
// Given a scan's first task, this pins those values, or with a `sign` of -1 lets them go.
static bool pin_for_body(walk *w, int scan, int sign) {
    const vf_tasks *t = w->tasks;
    int used[VF_MAX_INPUTS + 1];
    for (int task = scan + 1; task < t->tasks.count && vf_task_node(t, task)->turns; task++)
        for (int i = vf_task_uses(t, task, used); i--;) {
            int v = used[i];
            if (t->values[v].task >= scan || t->values[v].stored)
                continue;
            w->states[v].wanted += sign;
            if (is_missing(w, v) && !perform(w, t->values[v].task, 1))
                return false;
            w->states[v].locked += sign;
            if (sign < 0)
                w->plan->blocks.items[w->states[v].block].last_step = w->plan->steps.count - 1;
            if (sign < 0 && w->states[v].locked == 0 && !VF_PUSH(w->touched, w->error, v))
                return false;
        }
    return true;
}

static bool walk_tasks(walk *w) {
    const vf_tasks *t = w->tasks;
    for (int v = 0; v < t->value_count; v++)
        w->states[v] = (value_state){
            .block = VF_NO_BLOCK, .next_use = t->values[v].first_use, .listed = NOT_LISTED};
    for (int scan = 0; w->now < t->tasks.count; w->now++) {
        vf_op op = vf_task_node(t, w->now)->op;
        scan = op == VF_OP_SCAN ? w->now : scan;
        if ((op == VF_OP_SCAN && !pin_for_body(w, scan, 1)) || !perform(w, w->now, 0) ||
            (op == VF_OP_SCAN_END && !pin_for_body(w, scan, -1)))
            return false;
        while (w->touched.count) {
            int v = w->touched.items[--w->touched.count];
            if (t->values[v].release <= w->now)
                drop(w, v);
        }
    }
    return true;
}

// A dropped value's block really ends at its last use, so the walk's own count runs high.
static bool measure(vf_plan *plan, vf_error *error) {
    struct {
        int64_t all, gradients;
    } *changes = vf_alloc(plan->steps.count + 1, sizeof *changes, error);
    if (!changes)
        return false;
    for (int i = 0; i < plan->blocks.count; i++) {
        const vf_block_use *block = &plan->blocks.items[i];
        changes[block->first_step].all += block->bytes;
        changes[block->last_step + 1].all -= block->bytes;
        changes[block->first_step].gradients += block->gradient ? block->bytes : 0;
        changes[block->last_step + 1].gradients -= block->gradient ? block->bytes : 0;
    }
    int64_t all = 0, gradients = 0;
    for (int step = 0; step < plan->steps.count; step++) {
        all += changes[step].all;
        gradients += changes[step].gradients;
        plan->live_bytes = vf_max(plan->live_bytes, all);
        plan->gradient_bytes = vf_max(plan->gradient_bytes, gradients);
    }
    vf_free(changes);
    return true;
}

bool vf_schedule(vf_plan *plan, const vf_tasks *tasks, vf_limits limits, vf_error *error) {
    *plan = (vf_plan){.micro_batch = tasks->micro_batch};
    walk w = {.tasks = tasks, .plan = plan, .error = error, .limits = limits};
    w.states = vf_alloc(tasks->value_count + 1, sizeof *w.states, error);
    bool found = w.states && VF_RESERVE(plan->steps, tasks->tasks.count, error) && walk_tasks(&w) &&
                 measure(plan, error);
    plan->cost = vf_tasks_cost(tasks) + plan->recompute_cost;
    vf_free(w.states);
    vf_free(w.droppable.items);
    vf_free(w.touched.items);
    if (!found)
        vf_plan_free(plan);
    return found;
}
