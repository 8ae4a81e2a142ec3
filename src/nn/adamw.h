// The AdamW optimizer. A step is applied whole or not at all: nothing stored changes until every
// loss and every gradient has been found finite.
#ifndef VF_NN_ADAMW_H
#define VF_NN_ADAMW_H

#include "graph/ops.h"
#include "graph/tape.h"

// The start of every moment's name.
#define VF_MOMENT_PREFIX "optimizer."
// Scalar outputs whose names start so are a step's losses.
#define VF_LOSS_PREFIX "loss/"
// The output that holds the step's rates, with their veto: 0, this, or 1 + a weight's slot.
#define VF_VERDICT_NAME "verdict"
enum { VF_VETO_OF_A_LOSS = -1 };

// Gives two moments to each weight declared so far, of 8 bits if the store's numerics say so.
void vf_adamw_declare(vf_store *store);
// The same, and the largest that the second has been, for AMSGrad (Reddi, Kale and Kumar, 2018).
void vf_amsgrad_declare(vf_store *store);

// Gives each weight declared so far an exponential moving average, which is saved with the moments
// under this prefix. Where a file has none, it starts as the weight does.
#define VF_AVERAGE_PREFIX VF_MOMENT_PREFIX "average."
void vf_average_declare(vf_store *store);

// With one decay for all groups of weights.
void vf_adamw_rates(vf_adam_settings settings, double learning_rate, double weight_decay,
                    int64_t update, float rates[VF_RATE_COUNT]);
// Afterwards, gives a group its own.
void vf_adamw_group_decay(int group, double learning_rate, double weight_decay,
                          float rates[VF_RATE_COUNT]);

typedef struct {
    int slot;
    vf_tensor weight, gradient;
} vf_pending_update;

typedef struct {
    const char *name;
    vf_tensor value;
} vf_named_loss;

typedef struct {
    vf_graph *graph;
    vf_adam_settings settings;
    vf_tensor rates;
    VF_LIST(vf_pending_update) pending;
    VF_LIST(vf_named_loss) losses;
    vf_tensor alignment; // if it is set, a score to output with the losses
    bool is_amsgrad;     // may be set, if the rates have no decay and no update is previewed
    double average_rate; // to be set if there are averages: the share of each that an update keeps
} vf_optimizer;

// Adds the input that carries vf_adamw_rates to the graph. vf_optimizer_end is due.
vf_optimizer vf_optimizer_begin(vf_graph *graph, vf_adam_settings settings);

// Takes the gradient of `loss`, with whatever waits on the tape, and frees the tape. From here on,
// the graph reads the tape's weights as updated, though not yet clipped by norm.
void vf_minimise(vf_optimizer *optimizer, vf_tape *tape, vf_tensor loss);

void vf_report_loss(vf_optimizer *optimizer, const char *name, vf_tensor loss);

// Makes the updates last, unless they are vetoed, and outputs the losses and the verdict. The
// weights whose gradients were finished last come first.
void vf_optimizer_end(vf_optimizer *optimizer);

#endif
