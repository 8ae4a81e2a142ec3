#include "nn/adamw.h"

#include <math.h>

void vf_adamw_declare(vf_store *store) {
    for (int i = 0, declared = store->slots.count; i < declared; i++) {
        vf_slot weight = store->slots.items[i];
        if (weight.role != VF_WEIGHT)
            continue;
        vf_slot moment = {.role = VF_MOMENT, .shape = weight.shape, .axes = weight.axes};
        int mean = vf_store_add(store, moment, VF_MOMENT_PREFIX "mean.%s", weight.name);
        vf_store_add(store, moment, VF_MOMENT_PREFIX "variance.%s", weight.name);
        store->slots.items[i].moments = mean;
    }
}

vf_tensor vf_adamw_rates_input(vf_graph *graph) {
    return vf_input(graph, "rates", vf_shared_shape(1, VF_RATE_COUNT), (vf_axes){0});
}

void vf_adamw_rates(vf_adam_settings settings, double learning_rate, double weight_decay,
                    int64_t step, float rates[VF_RATE_COUNT]) {
    rates[VF_RATE_DECAY] = (float)(1 - weight_decay * learning_rate);
    rates[VF_RATE_STEP] = (float)(learning_rate / (1 - pow(settings.beta1, (double)step)));
    rates[VF_RATE_VARIANCE] = (float)(1 / (1 - pow(settings.beta2, (double)step)));
}

void vf_minimise(vf_optimizer optimizer, vf_tape *tape, vf_tensor loss) {
    vf_graph *graph = tape->graph;
    vf_tape_pull(tape, loss, VF_NONE);
    for (int slot = tape->weights.first; slot < tape->weights.end; slot++) {
        vf_tensor gradient = vf_tape_take(tape, graph->current[slot]);
        const vf_slot *weight = &graph->store->slots.items[slot];
        if (!gradient || weight->role != VF_WEIGHT)
            continue;
        vf_trace(graph, gradient, weight->axes, "grad/%s", weight->name);
        vf_adamw(graph, slot, gradient, optimizer.rates, optimizer.settings);
    }
    vf_tape_free(tape);
}
