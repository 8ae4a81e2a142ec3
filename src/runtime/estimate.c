// The planner's costs are of a nominal machine. Calls are drawn in proportion to them and timed, so
// the mean of time over cost is the whole plan's.
#include "runtime/estimate.h"

#include "os/system.h"
#include "plan/tasks.h"

enum { SAMPLES = 48, MAX_RUNS = 4, WEIGHTY_DRAWS = 2 };

// A call with larger operands takes fewer clips, or is passed over.
#define MAX_OPERAND_BYTES (48 * VF_MIB)
// A call is repeated for about this long, so that neither warming up nor another process shows.
#define TIMED_SECONDS 0.012
// Calls of one op and width share a timing if their costs differ by less than this share.
#define ALIKE_SHARE 0.125

// A call that stands for those like it, since layers and micro-batches repeat.
typedef struct {
    const vf_plan_step *step;
    int draws;
    double pace;
} drawn_call;

typedef struct {
    const vf_plan *plan;
    const vf_graph *graph;
    vf_backend *cpu;
    int64_t room; // for operands
    int64_t next; // offset; operands go round the arena, so that weights come from memory
    vf_error *error;
} sampler;

static vf_view *operand_of(vf_call *call, int i) {
    return i < VF_MAX_INPUTS ? &call->in[i] : &call->out[i - VF_MAX_INPUTS];
}

static int64_t room_for(const vf_view *view) {
    return vf_round_up(vf_shape_bytes(view->shape), VF_ALIGNMENT_BYTES);
}

static int64_t bytes_of(vf_call *call) {
    int64_t bytes = 0;
    for (int i = 0; i < VF_MAX_USES; i++)
        bytes += room_for(operand_of(call, i));
    return bytes;
}

static bool write_zeros(const sampler *s, vf_view view) {
    static const char zeros[1 << 14];
    for (int64_t left = vf_shape_bytes(view.shape); left > 0; left -= (int64_t)sizeof zeros) {
        if (!s->cpu->write(s->cpu, view.address, zeros, vf_min(left, sizeof zeros), s->error))
            return false;
        view.address.offset += (int64_t)sizeof zeros;
    }
    return true;
}

// What an earlier call left might be no valid index. A weight is never one.
static bool place_operands(sampler *s, vf_call *call) {
    s->next = s->next + bytes_of(call) > s->room ? 0 : s->next;
    for (int i = 0; i < VF_MAX_USES; i++) {
        vf_view *view = operand_of(call, i);
        view->address.offset = s->next;
        s->next += room_for(view);
        bool is_kernel = (call->node->op == VF_OP_CONV || call->node->op == VF_OP_CONV_TRANSPOSE) &&
                         i == VF_CONV_WEIGHT;
        if (i < VF_MAX_INPUTS && !is_kernel && !write_zeros(s, *view))
            return false;
    }
    call->workspace.offset = s->room;
    return true;
}

// Seconds for each unit of cost; 0 if the step cannot be timed.
static double pace_of(sampler *s, const vf_plan_step *step) {
    const vf_node *node = &s->graph->nodes.items[step->node];
    vf_shard shard = vf_micro_batch_of(s->graph, s->plan->micro_batch, step->micro_index);
    vf_call call = vf_call_for(s->graph, node, shard);
    while (bytes_of(&call) > s->room && shard.clips > 1) {
        shard.clips /= 2;
        call = vf_call_for(s->graph, node, shard);
    }
    if (bytes_of(&call) > s->room || vf_is_host_op(node->op))
        return 0;
    double seconds = INFINITY,
           cost = vf_node_cost(s->cpu, s->graph, node, shard) / (double)vf_max(node->iterations, 1);
    for (int run = 0; run < MAX_RUNS && run * cost < TIMED_SECONDS; run++) {
        if (!place_operands(s, &call))
            return 0;
        double began = vf_seconds_now();
        s->cpu->run(s->cpu, &call, s->error);
        seconds = fmin(seconds, vf_seconds_now() - began);
    }
    return seconds / cost;
}

static double cost_of(const sampler *s, const vf_plan_step *step) {
    return vf_node_cost(s->cpu, s->graph, &s->graph->nodes.items[step->node],
                        vf_micro_batch_of(s->graph, s->plan->micro_batch, step->micro_index));
}

static bool is_alike(const sampler *s, const vf_plan_step *one, const vf_plan_step *other) {
    const vf_graph *graph = s->graph;
    const vf_node *a = &graph->nodes.items[one->node], *b = &graph->nodes.items[other->node];
    bool alike = a->op == b->op && a->precision == b->precision && a->iterations == b->iterations &&
                 fabs(cost_of(s, one) / cost_of(s, other) - 1) < ALIKE_SHARE;
    for (int i = 0; alike && i <= VF_MAX_INPUTS; i++) {
        vf_shape x = vf_shape_of(graph, i < VF_MAX_INPUTS ? a->in[i] : a->out[0]);
        vf_shape y = vf_shape_of(graph, i < VF_MAX_INPUTS ? b->in[i] : b->out[0]);
        alike = x.type == y.type && x.channels == y.channels;
    }
    return alike;
}

// Returns how many calls there are.
static int draw_calls(const sampler *s, double total, drawn_call calls[SAMPLES]) {
    int count = 0, drawn = 0;
    double cost = 0;
    for (int i = 0; i < s->plan->steps.count && drawn < SAMPLES; i++) {
        const vf_plan_step *step = &s->plan->steps.items[i];
        cost += cost_of(s, step);
        int draws = (int)(SAMPLES * cost / total + 0.5) - drawn, like = 0;
        if (!draws)
            continue;
        while (like < count && !is_alike(s, calls[like].step, step))
            like++;
        if (like == count)
            calls[count++] = (drawn_call){step};
        calls[like].draws += draws;
        drawn += draws;
    }
    return count;
}

static double mean_pace(const drawn_call *calls, int count) {
    double paces = 0;
    int timed = 0;
    for (const drawn_call *c = calls; c < calls + count; c++) {
        timed += c->pace > 0 ? c->draws : 0;
        paces += c->pace * c->draws;
    }
    return timed ? paces / timed : 1;
}

// Calls that weigh much are timed again after the others, in case something had disturbed them.
static double sample(sampler *s) {
    double total = s->plan->cost - s->plan->copy_cost;
    drawn_call calls[SAMPLES];
    int count = draw_calls(s, total, calls);
    for (drawn_call *c = calls; c < calls + count; c++)
        c->pace = pace_of(s, c->step);
    double weighty = WEIGHTY_DRAWS * mean_pace(calls, count);
    for (drawn_call *c = calls; c < calls + count; c++)
        if (c->pace * c->draws > weighty)
            c->pace = fmin(c->pace, pace_of(s, c->step));
    return total * mean_pace(calls, count);
}

double vf_estimate_seconds(const vf_plan *plan, const vf_graph *graph, int threads,
                           int64_t arena_bytes, vf_error *error) {
    int64_t room = vf_min(MAX_OPERAND_BYTES, arena_bytes - plan->workspace_bytes);
    sampler s = {plan, graph, vf_cpu_open((vf_cpu_options){threads}, error),
                 room - room % VF_ALIGNMENT_BYTES, .error = error};
    if (!s.cpu)
        return 0;
    double seconds =
        s.cpu->allocate(s.cpu, s.room + plan->workspace_bytes, 0, error) ? sample(&s) : 0;
    s.cpu->close(s.cpu);
    return error->status == VF_OK ? seconds : 0;
}
