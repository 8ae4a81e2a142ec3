// The AdamW optimizer.
#ifndef VF_NN_ADAMW_H
#define VF_NN_ADAMW_H

#include "graph/ops.h"
#include "graph/tape.h"

// The start of every moment's name.
#define VF_MOMENT_PREFIX "optimizer."

typedef struct {
    vf_adam_settings settings;
    vf_tensor rates; // from vf_adamw_rates_input
} vf_optimizer;

// Gives two moments to each weight declared so far.
void vf_adamw_declare(vf_store *store);

// The input that carries vf_adamw_rates to the graph, so that one graph serves every step.
vf_tensor vf_adamw_rates_input(vf_graph *graph);
void vf_adamw_rates(vf_adam_settings settings, double learning_rate, double weight_decay,
                    int64_t step, float rates[VF_RATE_COUNT]);

// Takes the gradient of `loss`, with whatever waits on the tape, and updates the tape's weights.
// Frees the tape.
void vf_minimise(vf_optimizer optimizer, vf_tape *tape, vf_tensor loss);

#endif
