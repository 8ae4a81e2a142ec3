// The AdamW optimizer. A step is applied whole or not at all: nothing stored changes until every
// loss and every gradient has been found finite.
#pragma once

#include "graph/autograd.h"

// The start of every moment's name.
#define VF_MOMENT_PREFIX "optimizer."
// Scalar outputs whose names start so are a step's losses.
#define VF_LOSS_PREFIX "loss/"
// The output that holds the step's hyperparameters, with found_inf: 0, this, or 1 + a weight's
// index.
#define VF_FOUND_INF_NAME "found_inf"
#define VF_ALIGNMENT_NAME "alignment" // see nn/guided_attention.h
enum { VF_LOSS_NOT_FINITE = -1 };

// Gives two moments to each weight declared so far, of 8 bits if the numerics say so. AMSGrad
// (Reddi, Kale and Kumar, 2018) also keeps the largest that the second has been.
void vf_adamw_declare(vf_params *params, bool amsgrad);

// Gives each weight declared so far an exponential moving average, which is saved with the moments
// under this prefix. Where a file has none, it starts as the weight does.
#define VF_AVERAGE_PREFIX VF_MOMENT_PREFIX "average."
void vf_ema_declare(vf_params *params);

// Of one update of one group of weights, as one of PyTorch's `param_groups` has them.
typedef struct {
    double rate, initial_rate; // the learning rate, and that before any schedule
    double beta1, beta2, epsilon, weight_decay;
    bool amsgrad;
    bool is_decoupled; // the decay is AdamW's; Adam's is in vf_adam_settings
} vf_hyperparams;

static inline vf_hyperparams vf_hyperparams_of(vf_adam_settings adam, double rate,
                                               double initial_rate, double weight_decay) {
    return (vf_hyperparams){rate,
                            initial_rate,
                            adam.beta1,
                            adam.beta2,
                            adam.epsilon,
                            weight_decay,
                            .is_decoupled = adam.coupled_decay == 0};
}

// Makes a step's last input. Updates count from 1, and `lag` of them came before the moments began.
void vf_adamw_pack(const vf_hyperparams groups[VF_WEIGHT_GROUPS], int64_t update, int64_t lag,
                   float packed[VF_HYPER_COUNT]);

typedef struct {
    int param;
    vf_tensor weight, gradient;
    vf_adam_settings settings;
} vf_pending_update;

typedef struct {
    const char *name;
    vf_tensor value;
} vf_named_loss;

typedef struct {
    vf_graph *graph;
    vf_adam_settings settings; // may be changed between networks
    vf_tensor hyperparams;
    VF_LIST(vf_pending_update) pending;
    VF_LIST(vf_named_loss) losses;
    vf_tensor alignment; // if it is set, a score to output with the losses
    bool is_amsgrad;     // may be set, if there is no weight decay and no update is previewed
    bool clips_jointly;  // may be set: all groups are clipped by one norm
    double ema_decay;    // to be set if there are averages: the share of each that an update keeps
} vf_optimizer;

// Adds the input that carries what vf_adamw_pack makes to the graph. vf_optimizer_end is due.
vf_optimizer vf_optimizer_begin(vf_graph *graph, vf_adam_settings settings);

// PyTorch's `loss.backward()` and `optimizer.step()`; it frees the tape. From here on, the graph
// reads the tape's weights as updated, though not yet clipped by norm. They are only written in
// vf_optimizer_end, so that a step which is not finite changes nothing.
void vf_backward_and_step(vf_optimizer *optimizer, vf_autograd *tape, vf_tensor loss);

void vf_report_loss(vf_optimizer *optimizer, const char *name, vf_tensor loss);

// Makes the updates last, unless something is not finite, and outputs the losses and found_inf. The
// weights whose gradients were finished last come first.
void vf_optimizer_end(vf_optimizer *optimizer);
