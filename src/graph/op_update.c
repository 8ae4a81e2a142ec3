// The ops that change parameters: AdamW (Loshchilov and Hutter, 2019), moving averages and plain
// assignment. A finite check sets the found-inf flag and all of them obey it, so that a device can
// skip a step without asking the host.
#include "graph/rules.h"

static bool is_hyper(const vf_graph *graph, vf_tensor hyper) {
    return vf_same_shape(vf_shape_of(graph, hyper), vf_shared_shape(1, VF_HYPER_COUNT));
}

vf_tensor vf_check_finite(vf_graph *graph, vf_tensor hyper, vf_tensor x,
                          vf_check_finite_settings settings) {
    vf_require(graph, VF_OP_CHECK_FINITE,
               is_hyper(graph, hyper) && x && !vf_shape_of(graph, x).clips,
               "it takes the hyperparameters and a shared tensor");
    return vf_emit(graph, (vf_node){VF_OP_CHECK_FINITE, .in = {x, hyper}, .check_finite = settings},
                   vf_shape_of(graph, hyper));
}

static void check_finite(const vf_operands *o) {
    float *hyper = memmove(o->out[0].data, o->in[1].data, sizeof(float[VF_HYPER_COUNT]));
    double squares = 0;
    for (int64_t i = 0; i < vf_elements(o->in[0].shape) && hyper[VF_HYPER_FOUND_INF] == 0; i++) {
        squares += (double)o->in[0].data[i] * o->in[0].data[i];
        if (!(fabsf(o->in[0].data[i]) <= o->node->check_finite.bound))
            hyper[VF_HYPER_FOUND_INF] = o->node->check_finite.mark;
    }
    if (o->node->check_finite.adds_squares && hyper[VF_HYPER_FOUND_INF] == 0)
        hyper[VF_HYPER_GRAD_SQUARES + o->node->check_finite.group] += (float)squares;
}

static vf_node adamw_node(vf_graph *graph, int param, vf_tensor gradient, vf_tensor hyper,
                          vf_adam_settings settings) {
    const vf_param *weight = &graph->params->items[param];
    vf_node node = {.op = VF_OP_ADAMW, .in = {[3] = gradient, hyper}, .adam = settings};
    node.adam.group = weight->group;
    vf_require(graph, VF_OP_ADAMW,
               weight->moments && vf_same_shape(weight->shape, vf_shape_of(graph, gradient)) &&
                   is_hyper(graph, hyper),
               "it takes a weight with moments, its gradient and the hyperparameters");
    node.in[0] = vf_read(graph, param);
    node.in[1] = vf_read(graph, weight->moments);
    node.in[2] = vf_read(graph, weight->moments + 1);
    return node;
}

vf_tensor vf_adamw_preview(vf_graph *graph, int param, vf_tensor gradient, vf_tensor hyper,
                           vf_adam_settings settings) {
    return vf_emit(graph, adamw_node(graph, param, gradient, hyper, settings),
                   vf_shape_of(graph, gradient));
}

void vf_adamw(vf_graph *graph, int param, vf_tensor gradient, vf_tensor hyper,
              vf_adam_settings settings) {
    int moments = graph->params->items[param].moments, params[] = {param, moments, moments + 1};
    vf_append_update(graph, adamw_node(graph, param, gradient, hyper, settings), params,
                     VF_COUNT(params));
}

// A block of a parameter that may be quantized. Float32 is cut into the same blocks.
typedef struct {
    int64_t first;
    int count;
    float values[VF_BLOCK_CODES];
} block;

static block load_block(vf_array param, int64_t index) {
    int64_t blocks = vf_row_blocks(param.shape), channel = index % blocks * VF_BLOCK_CODES;
    block b = {index / blocks * param.shape.channels + channel,
               (int)vf_min(VF_BLOCK_CODES, param.shape.channels - channel)};
    if (vf_is_quantized(param.shape))
        vf_decode_block(b.values, vf_block_at(param.shape, param.data, index));
    else
        memcpy(b.values, param.data + b.first, (size_t)b.count * sizeof(float));
    return b;
}

static void store_block(vf_array param, int64_t index, const block *b, const float *hyper) {
    if (vf_is_quantized(param.shape))
        vf_encode_block(vf_block_at(param.shape, param.data, index), b->values,
                        (int32_t)hyper[VF_HYPER_UPDATE]);
    else if (param.data)
        memcpy(param.data + b->first, b->values, (size_t)b->count * sizeof(float));
}

static int64_t blocks_to_update(const vf_operands *o, const float *hyper) {
    return hyper[VF_HYPER_FOUND_INF] == 0 ? o->in[0].shape.rows * vf_row_blocks(o->in[0].shape) : 0;
}

// The weight moves by the moments as they are before rounding.
static void adamw(const vf_operands *o) {
    const vf_adam_settings *a = &o->node->adam;
    const float *hyper = o->in[4].data;
    for (int64_t index = 0; index < blocks_to_update(o, hyper); index++) {
        block means = load_block(o->in[1], index), variances = load_block(o->in[2], index);
        for (int i = 0; i < means.count; i++) {
            double weight = o->in[0].data[means.first + i], g = o->in[3].data[means.first + i];
            g = a->clamp > 0 && fabs(g) > a->clamp ? copysign(a->clamp, g) : g;
            g = g * vf_clipping_of(a, hyper) + a->coupled_decay * weight;
            double mean = a->beta1 * means.values[i] + (1 - a->beta1) * g;
            double variance = a->beta2 * variances.values[i] + (1 - a->beta2) * g * g;
            double step =
                hyper[VF_HYPER_STEP_SIZE + a->group] * mean /
                (sqrt(variance * hyper[VF_HYPER_VARIANCE_CORRECTION + a->group]) + a->epsilon);
            o->out[0].data[means.first + i] =
                (float)(weight * hyper[VF_HYPER_DECAY + a->group] - step);
            means.values[i] = (float)mean;
            variances.values[i] = (float)variance;
        }
        store_block(o->out[1], index, &means, hyper);
        store_block(o->out[2], index, &variances, hyper);
    }
}

void vf_ema_update(vf_graph *graph, int param, int source, vf_tensor hyper,
                   vf_ema_settings settings) {
    vf_node node = {VF_OP_EMA_UPDATE, .in = {[2] = hyper}, .ema = settings};
    node.in[0] = vf_read(graph, param);
    node.in[1] = vf_read(graph, source);
    vf_require(graph, node.op,
               vf_same_shape(vf_shape_of(graph, node.in[0]), vf_shape_of(graph, node.in[1])) &&
                   is_hyper(graph, hyper),
               "it takes two parameters of one shape, and the hyperparameters");
    vf_append_update(graph, node, &param, 1);
}

static void ema_update(const vf_operands *o) {
    vf_ema_settings f = o->node->ema;
    for (int64_t index = 0; index < blocks_to_update(o, o->in[2].data); index++) {
        block own = load_block(o->in[0], index), source = load_block(o->in[1], index);
        for (int i = 0; i < own.count; i++) {
            double y = own.values[i], x = source.values[i];
            own.values[i] = (float)(f.keeps_max ? fmax(y, x) : y + f.rate * (x - y));
        }
        store_block(o->out[0], index, &own, o->in[2].data);
    }
}

static void assign(const vf_operands *o) {
    if (!o->in[1].data || o->in[1].data[VF_HYPER_FOUND_INF] == 0)
        memcpy(o->out[0].data, o->in[0].data, (size_t)vf_shape_bytes(o->in[0].shape));
}

const vf_op_info vf_check_finite_op = {check_finite, .in_place = 1 << 1};
const vf_op_info vf_adamw_op = {.reference = adamw, .any_type = true};
const vf_op_info vf_ema_update_op = {.reference = ema_update, .any_type = true};
const vf_op_info vf_assign_op = {.reference = assign};
