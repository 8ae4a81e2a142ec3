#include "optim/adamw.h"

#include "graph/ops.h"
#include "optim/muon.h"

#include <float.h>

// The second moment holds a gradient's square, which must be finite too.
#define LARGEST_GRADIENT 1e18F

// Below these, codes of 8 bits would save next to nothing.
enum { MIN_CODED_CHANNELS = 16, MIN_CODED_ELEMENTS = 4096 };

// A weight's moments, in the order that they are declared.
enum { MEAN, VARIANCE, PEAK_VARIANCE };

static vf_param state_of(const vf_param *weight) {
    return (vf_param){.role = VF_OPTIMIZER_STATE,
                      .shape = weight->shape,
                      .axes = weight->axes,
                      .grows = weight->grows};
}

void vf_adamw_declare(vf_params *params, bool amsgrad) {
    static const char *const names[] = {"mean", "variance", "peak_variance"};
    for (int i = 0, declared = params->count; i < declared; i++) {
        vf_param weight = params->items[i];
        if (weight.role != VF_WEIGHT)
            continue;
        vf_param moment = state_of(&weight);
        int last = weight.uses_muon ? MEAN : amsgrad ? PEAK_VARIANCE : VARIANCE;
        bool is_coded = params->numerics.quantized_moments && !weight.uses_muon &&
                        weight.shape.channels >= MIN_CODED_CHANNELS &&
                        vf_elements(weight.shape) >= MIN_CODED_ELEMENTS;
        params->items[i].moments = params->count;
        for (int which = MEAN; which <= last; which++) {
            if (is_coded)
                moment.shape.type = which == MEAN ? VF_SIGNED_CODES : VF_UNSIGNED_CODES;
            vf_params_add(params, moment, VF_MOMENT_PREFIX "%s.%s", names[which], weight.name);
        }
    }
}

void vf_ema_declare(vf_params *params) {
    for (int i = 0, declared = params->count; i < declared; i++) {
        vf_param weight = params->items[i];
        if (weight.role != VF_WEIGHT)
            continue;
        params->items[i].average = params->count;
        vf_params_add(params, state_of(&weight), VF_AVERAGE_PREFIX "%s", weight.name);
    }
}

void vf_adamw_pack(const vf_hyperparams groups[VF_WEIGHT_GROUPS], int64_t update, int64_t lag,
                   float packed[VF_HYPER_COUNT]) {
    double count = (double)(update - lag);
    packed[VF_HYPER_FOUND_INF] = 0;
    packed[VF_HYPER_UPDATE] = (float)(update % (1 << FLT_MANT_DIG));
    for (int i = 0; i < VF_WEIGHT_GROUPS; i++) {
        double decay = groups[i].is_decoupled ? groups[i].weight_decay : 0;
        packed[VF_HYPER_STEP_SIZE + i] =
            (float)(groups[i].rate / (1 - pow(groups[i].beta1, count)));
        packed[VF_HYPER_VARIANCE_CORRECTION + i] = (float)(1 / (1 - pow(groups[i].beta2, count)));
        packed[VF_HYPER_DECAY + i] = (float)(1 - decay * groups[i].rate);
        packed[VF_HYPER_GRAD_SQUARES + i] = 0;
    }
}

vf_optimizer vf_optimizer_begin(vf_graph *graph, vf_adam_settings settings) {
    graph->found_inf =
        vf_input(graph, "hyperparams", vf_shared_shape(1, VF_HYPER_COUNT), (vf_axes){0});
    return (vf_optimizer){graph, settings, graph->found_inf};
}

static void check_finite(vf_graph *graph, vf_tensor x, vf_check_finite_settings settings) {
    graph->found_inf = vf_check_finite(graph, graph->found_inf, x, settings);
}

// At once, while the gradient is at hand: under a small budget it is soon spilled.
static void take_gradient(void *optimizer, int param, vf_tensor gradient) {
    vf_optimizer *o = optimizer;
    vf_graph *graph = o->graph;
    const vf_param *weight = &graph->params->items[param];
    VF_PUSH(o->pending, graph->error,
            (vf_pending_update){param, graph->current[param], gradient, o->settings});
    vf_trace(graph, gradient, weight->axes, "grad/%s", weight->name);
    check_finite(graph, gradient,
                 (vf_check_finite_settings){o->settings.clamp > 0 ? FLT_MAX : LARGEST_GRADIENT,
                                            (float)(1 + param), o->settings.max_norm > 0,
                                            o->clips_jointly ? 0 : weight->group});
}

void vf_backward_and_step(vf_optimizer *o, vf_autograd *tape, vf_tensor loss) {
    int first = o->pending.count;
    vf_autograd_backward_each(tape, loss, take_gradient, o);
    for (int i = o->pending.count - 1; i >= first; i--) {
        vf_pending_update update = o->pending.items[i];
        if (!o->graph->params->items[update.param].uses_muon)
            vf_assign(o->graph, update.param,
                      vf_adamw_preview(o->graph, update.param, update.gradient, o->hyperparams,
                                       o->settings));
    }
    vf_autograd_free(tape);
}

void vf_report_loss(vf_optimizer *o, const char *name, vf_tensor loss) {
    check_finite(o->graph, loss, (vf_check_finite_settings){FLT_MAX, VF_LOSS_NOT_FINITE});
    VF_PUSH(o->losses, o->graph->error, (vf_named_loss){name, loss});
}

// Adam twice over, so that both see the gradient as it is clipped and decayed. The first moves only
// the variance. The second moves all else, and divides by the peak of that.
static void amsgrad(vf_graph *graph, int param, vf_tensor gradient, vf_adam_settings settings) {
    int moments = graph->params->items[param].moments, peak = moments + PEAK_VARIANCE;
    vf_adam_settings standing = settings;
    standing.beta1 = 1;
    standing.epsilon = FLT_MAX;
    vf_adamw(graph, param, gradient, graph->found_inf, standing);

    vf_ema_update(graph, peak, moments + VARIANCE, graph->found_inf,
                  (vf_ema_settings){.keeps_max = true});

    const int indices[] = {param, moments + MEAN, peak};
    vf_node step = {VF_OP_ADAMW, .in = {[3] = gradient, graph->found_inf}, .adam = settings};
    step.adam.beta2 = 1;
    step.adam.group = graph->params->items[param].group;
    for (int i = 0; i < VF_COUNT(indices); i++)
        step.in[i] = vf_read(graph, indices[i]);
    vf_append_update(graph, step, indices, VF_COUNT(indices));
}

// Gives every group the sum of squares that the first has gathered.
static vf_tensor share_norm(vf_graph *graph, vf_tensor hyper) {
    vf_tensor squares = vf_channels_of(graph, hyper, VF_HYPER_GRAD_SQUARES, 1);
    hyper = vf_channels_of(graph, hyper, 0, VF_HYPER_GRAD_SQUARES);
    for (int group = 0; group < VF_WEIGHT_GROUPS; group++)
        hyper = vf_concat_channels(graph, hyper, squares);
    return hyper;
}

// The outputs come last, since the host waits for them.
void vf_optimizer_end(vf_optimizer *o) {
    vf_graph *graph = o->graph;
    if (o->clips_jointly && o->settings.max_norm > 0)
        graph->found_inf = share_norm(graph, graph->found_inf);
    for (int i = o->pending.count - 1; i >= 0; i--) {
        const vf_pending_update *update = &o->pending.items[i];
        graph->current[update->param] = update->weight;
        if (graph->params->items[update->param].uses_muon)
            vf_muon(graph, update->param, update->gradient, o->hyperparams);
        else if (o->is_amsgrad)
            amsgrad(graph, update->param, update->gradient, update->settings);
        else
            vf_adamw(graph, update->param, update->gradient, graph->found_inf, update->settings);
        int average = graph->params->items[update->param].average;
        if (average)
            vf_ema_update(graph, average, update->param, graph->found_inf,
                          (vf_ema_settings){.rate = (float)(1 - o->ema_decay)});
    }
    for (int i = 0; i < o->losses.count; i++)
        vf_output(graph, o->losses.items[i].value, (vf_axes){0}, VF_LOSS_PREFIX "%s",
                  o->losses.items[i].name);
    if (o->alignment)
        vf_output(graph, o->alignment, (vf_axes){1, {1}}, VF_ALIGNMENT_NAME);
    vf_output(graph, graph->found_inf, (vf_axes){0}, VF_FOUND_INF_NAME);
    vf_free(o->pending.items);
    vf_free(o->losses.items);
    *o = (vf_optimizer){0};
}
