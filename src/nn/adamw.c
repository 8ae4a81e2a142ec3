#include "nn/adamw.h"

#include "nn/diagonal.h"

#include <float.h>

// The second moment holds a gradient's square, which must be finite too.
#define LARGEST_GRADIENT 1e18F

// Below these, codes of 8 bits would save next to nothing.
enum { FEWEST_CODED_CHANNELS = 16, FEWEST_CODED_ELEMENTS = 4096 };

// A weight's moments, in the order of their slots.
enum { MEAN, VARIANCE, PEAK_VARIANCE };

static vf_slot state_of(const vf_slot *weight) {
    return (vf_slot){
        .role = VF_MOMENT, .shape = weight->shape, .axes = weight->axes, .grows = weight->grows};
}

static void declare_moments(vf_store *store, int last) {
    static const char *const names[] = {"mean", "variance", "peak_variance"};
    for (int i = 0, declared = store->slots.count; i < declared; i++) {
        vf_slot weight = store->slots.items[i];
        if (weight.role != VF_WEIGHT)
            continue;
        vf_slot moment = state_of(&weight);
        bool is_coded = store->numerics.small_moments &&
                        weight.shape.channels >= FEWEST_CODED_CHANNELS &&
                        vf_elements(weight.shape) >= FEWEST_CODED_ELEMENTS;
        store->slots.items[i].moments = store->slots.count;
        for (int which = MEAN; which <= last; which++) {
            if (is_coded)
                moment.shape.type = which == MEAN ? VF_SIGNED_CODES : VF_UNSIGNED_CODES;
            vf_store_add(store, moment, VF_MOMENT_PREFIX "%s.%s", names[which], weight.name);
        }
    }
}

void vf_adamw_declare(vf_store *store) {
    declare_moments(store, VARIANCE);
}

void vf_amsgrad_declare(vf_store *store) {
    declare_moments(store, PEAK_VARIANCE);
}

void vf_average_declare(vf_store *store) {
    for (int i = 0, declared = store->slots.count; i < declared; i++) {
        vf_slot weight = store->slots.items[i];
        if (weight.role != VF_WEIGHT)
            continue;
        store->slots.items[i].average = store->slots.count;
        vf_store_add(store, state_of(&weight), VF_AVERAGE_PREFIX "%s", weight.name);
    }
}

void vf_adamw_group_decay(int group, double learning_rate, double weight_decay,
                          float rates[VF_RATE_COUNT]) {
    rates[VF_RATE_DECAY + group] = (float)(1 - weight_decay * learning_rate);
}

void vf_adamw_rates(vf_adam_settings settings, double learning_rate, double weight_decay,
                    int64_t update, float rates[VF_RATE_COUNT]) {
    rates[VF_RATE_STEP] = (float)(learning_rate / (1 - pow(settings.beta1, (double)update)));
    rates[VF_RATE_VARIANCE] = (float)(1 / (1 - pow(settings.beta2, (double)update)));
    rates[VF_RATE_VETO] = 0;
    rates[VF_RATE_UPDATE] = (float)(update % (1 << FLT_MANT_DIG));
    for (int group = 0; group < VF_WEIGHT_GROUPS; group++) {
        vf_adamw_group_decay(group, learning_rate, weight_decay, rates);
        rates[VF_RATE_SQUARES + group] = 0;
    }
}

vf_optimizer vf_optimizer_begin(vf_graph *graph, vf_adam_settings settings) {
    graph->verdict = vf_input(graph, "rates", vf_shared_shape(1, VF_RATE_COUNT), (vf_axes){0});
    return (vf_optimizer){graph, settings, graph->verdict};
}

static void vet(vf_graph *graph, vf_tensor x, vf_veto_settings settings) {
    graph->verdict = vf_veto(graph, graph->verdict, x, settings);
}

// At once, while the gradient is at hand: under a small budget it is soon spilled.
static void take_gradient(void *optimizer, int slot, vf_tensor gradient) {
    vf_optimizer *o = optimizer;
    vf_graph *graph = o->graph;
    const vf_slot *weight = &graph->store->slots.items[slot];
    VF_PUSH(o->pending, graph->error, (vf_pending_update){slot, graph->current[slot], gradient});
    vf_trace(graph, gradient, weight->axes, "grad/%s", weight->name);
    vet(graph, gradient,
        (vf_veto_settings){o->settings.clamp > 0 ? FLT_MAX : LARGEST_GRADIENT, (float)(1 + slot),
                           o->settings.most_norm > 0, weight->group});
}

void vf_minimise(vf_optimizer *o, vf_tape *tape, vf_tensor loss) {
    int first = o->pending.count;
    vf_tape_drain(tape, loss, take_gradient, o);
    for (int i = o->pending.count - 1; i >= first; i--) {
        vf_pending_update update = o->pending.items[i];
        vf_assign(o->graph, update.slot,
                  vf_adamw_preview(o->graph, update.slot, update.gradient, o->rates, o->settings));
    }
    vf_tape_free(tape);
}

void vf_report_loss(vf_optimizer *o, const char *name, vf_tensor loss) {
    vet(o->graph, loss, (vf_veto_settings){FLT_MAX, VF_VETO_OF_A_LOSS});
    VF_PUSH(o->losses, o->graph->error, (vf_named_loss){name, loss});
}

// Adam twice over, so that both see the gradient as it is clipped and decayed. The first moves only
// the variance. The second moves all else, and divides by the peak of that.
static void amsgrad(vf_graph *graph, int slot, vf_tensor gradient, vf_adam_settings settings) {
    int moments = graph->store->slots.items[slot].moments, peak = moments + PEAK_VARIANCE;
    vf_adam_settings standing = settings;
    standing.beta1 = 1;
    standing.epsilon = FLT_MAX;
    vf_adamw(graph, slot, gradient, graph->verdict, standing);

    vf_follow(graph, peak, moments + VARIANCE, graph->verdict, (vf_follow_settings){.peaks = true});

    const int slots[] = {slot, moments + MEAN, peak};
    vf_node step = {VF_OP_ADAMW, .in = {[3] = gradient, graph->verdict}, .adam = settings};
    step.adam.beta2 = 1;
    step.adam.group = graph->store->slots.items[slot].group;
    for (int i = 0; i < VF_COUNT(slots); i++)
        step.in[i] = vf_read(graph, slots[i]);
    vf_append_update(graph, step, slots, VF_COUNT(slots));
}

// The outputs come last, since the host waits for them.
void vf_optimizer_end(vf_optimizer *o) {
    vf_graph *graph = o->graph;
    for (int i = o->pending.count - 1; i >= 0; i--) {
        const vf_pending_update *update = &o->pending.items[i];
        graph->current[update->slot] = update->weight;
        if (o->is_amsgrad)
            amsgrad(graph, update->slot, update->gradient, o->settings);
        else
            vf_adamw(graph, update->slot, update->gradient, graph->verdict, o->settings);
        int average = graph->store->slots.items[update->slot].average;
        if (average)
            vf_follow(graph, average, update->slot, graph->verdict,
                      (vf_follow_settings){.share = (float)(1 - o->average_rate)});
    }
    for (int i = 0; i < o->losses.count; i++)
        vf_output(graph, o->losses.items[i].value, (vf_axes){0}, VF_LOSS_PREFIX "%s",
                  o->losses.items[i].name);
    if (o->alignment)
        vf_output(graph, o->alignment, (vf_axes){1, {1}}, VF_ALIGNMENT_NAME);
    vf_output(graph, graph->verdict, (vf_axes){0}, VF_VERDICT_NAME);
    vf_free(o->pending.items);
    vf_free(o->losses.items);
    *o = (vf_optimizer){0};
}
