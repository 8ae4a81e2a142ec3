// What changes the store: AdamW (Loshchilov and Hutter, 2019), following and plain assignment. All
// obey a veto, so that a device can refuse a step without asking the host.
#include "graph/rules.h"

#include <string.h>

static bool are_rates(const vf_graph *graph, vf_tensor rates) {
    return vf_same_shape(vf_shape_of(graph, rates), vf_shared_shape(1, VF_RATE_COUNT));
}

vf_tensor vf_veto(vf_graph *graph, vf_tensor rates, vf_tensor x, vf_veto_settings settings) {
    vf_require(graph, VF_OP_VETO, are_rates(graph, rates) && x && !vf_shape_of(graph, x).clips,
               "it takes the rates and a shared tensor");
    return vf_emit(graph, (vf_node){VF_OP_VETO, .in = {x, rates}, .veto = settings},
                   vf_shape_of(graph, rates));
}

static void veto(const vf_operands *o) {
    float *rates = memmove(o->out[0].data, o->in[1].data, sizeof(float[VF_RATE_COUNT]));
    double squares = 0;
    for (int64_t i = 0; i < vf_elements(o->in[0].shape) && rates[VF_RATE_VETO] == 0; i++) {
        squares += (double)o->in[0].data[i] * o->in[0].data[i];
        if (!(fabsf(o->in[0].data[i]) <= o->node->veto.bound))
            rates[VF_RATE_VETO] = o->node->veto.mark;
    }
    if (o->node->veto.adds_squares && rates[VF_RATE_VETO] == 0)
        rates[VF_RATE_SQUARES + o->node->veto.group] += (float)squares;
}

static vf_node adamw_node(vf_graph *graph, int slot, vf_tensor gradient, vf_tensor rates,
                          vf_adam_settings settings) {
    const vf_slot *weight = &graph->store->slots.items[slot];
    vf_node node = {.op = VF_OP_ADAMW, .in = {[3] = gradient, rates}, .adam = settings};
    node.adam.group = weight->group;
    vf_require(graph, VF_OP_ADAMW,
               weight->moments && vf_same_shape(weight->shape, vf_shape_of(graph, gradient)) &&
                   are_rates(graph, rates),
               "it takes a weight with moments, its gradient and the rates");
    node.in[0] = vf_read(graph, slot);
    node.in[1] = vf_read(graph, weight->moments);
    node.in[2] = vf_read(graph, weight->moments + 1);
    return node;
}

vf_tensor vf_adamw_preview(vf_graph *graph, int slot, vf_tensor gradient, vf_tensor rates,
                           vf_adam_settings settings) {
    return vf_emit(graph, adamw_node(graph, slot, gradient, rates, settings),
                   vf_shape_of(graph, gradient));
}

void vf_adamw(vf_graph *graph, int slot, vf_tensor gradient, vf_tensor rates,
              vf_adam_settings settings) {
    int moments = graph->store->slots.items[slot].moments, slots[] = {slot, moments, moments + 1};
    vf_append_update(graph, adamw_node(graph, slot, gradient, rates, settings), slots,
                     VF_COUNT(slots));
}

// A block of a slot that may be coded. Float32 is cut into the same blocks.
typedef struct {
    int64_t first;
    int count;
    float values[VF_BLOCK_CODES];
} block;

static block load_block(vf_array slot, int64_t index) {
    int64_t blocks = vf_row_blocks(slot.shape), channel = index % blocks * VF_BLOCK_CODES;
    block b = {index / blocks * slot.shape.channels + channel,
               (int)vf_min(VF_BLOCK_CODES, slot.shape.channels - channel)};
    if (vf_is_coded(slot.shape))
        vf_decode_block(b.values, vf_block_at(slot.shape, slot.data, index));
    else
        memcpy(b.values, slot.data + b.first, (size_t)b.count * sizeof(float));
    return b;
}

static void store_block(vf_array slot, int64_t index, const block *b, const float *rates) {
    if (vf_is_coded(slot.shape))
        vf_encode_block(vf_block_at(slot.shape, slot.data, index), b->values,
                        (int32_t)rates[VF_RATE_UPDATE]);
    else if (slot.data)
        memcpy(slot.data + b->first, b->values, (size_t)b->count * sizeof(float));
}

static int64_t blocks_to_update(const vf_operands *o, const float *rates) {
    return rates[VF_RATE_VETO] == 0 ? o->in[0].shape.rows * vf_row_blocks(o->in[0].shape) : 0;
}

// The weight moves by the moments as they are before rounding.
static void adamw(const vf_operands *o) {
    const vf_adam_settings *a = &o->node->adam;
    const float *rates = o->in[4].data;
    for (int64_t index = 0; index < blocks_to_update(o, rates); index++) {
        block means = load_block(o->in[1], index), variances = load_block(o->in[2], index);
        for (int i = 0; i < means.count; i++) {
            double weight = o->in[0].data[means.first + i], g = o->in[3].data[means.first + i];
            g = a->clamp > 0 && fabs(g) > a->clamp ? copysign(a->clamp, g) : g;
            g = g * vf_clipping_of(a, rates) + a->coupled_decay * weight;
            double mean = a->beta1 * means.values[i] + (1 - a->beta1) * g;
            double variance = a->beta2 * variances.values[i] + (1 - a->beta2) * g * g;
            double step = rates[VF_RATE_STEP] * mean /
                          (sqrt(variance * rates[VF_RATE_VARIANCE]) + a->epsilon);
            o->out[0].data[means.first + i] =
                (float)(weight * rates[VF_RATE_DECAY + a->group] - step);
            means.values[i] = (float)mean;
            variances.values[i] = (float)variance;
        }
        store_block(o->out[1], index, &means, rates);
        store_block(o->out[2], index, &variances, rates);
    }
}

void vf_follow(vf_graph *graph, int slot, int leader, vf_tensor rates,
               vf_follow_settings settings) {
    vf_node node = {VF_OP_FOLLOW, .in = {[2] = rates}, .follow = settings};
    node.in[0] = vf_read(graph, slot);
    node.in[1] = vf_read(graph, leader);
    vf_require(graph, node.op,
               vf_same_shape(vf_shape_of(graph, node.in[0]), vf_shape_of(graph, node.in[1])) &&
                   are_rates(graph, rates),
               "it takes two slots of one shape, and the rates");
    vf_append_update(graph, node, &slot, 1);
}

static void follow(const vf_operands *o) {
    vf_follow_settings f = o->node->follow;
    for (int64_t index = 0; index < blocks_to_update(o, o->in[2].data); index++) {
        block own = load_block(o->in[0], index), leader = load_block(o->in[1], index);
        for (int i = 0; i < own.count; i++) {
            double y = own.values[i], x = leader.values[i];
            own.values[i] = (float)(f.peaks ? fmax(y, x) : y + f.share * (x - y));
        }
        store_block(o->out[0], index, &own, o->in[2].data);
    }
}

static void store(const vf_operands *o) {
    if (!o->in[1].data || o->in[1].data[VF_RATE_VETO] == 0)
        memcpy(o->out[0].data, o->in[0].data, (size_t)vf_shape_bytes(o->in[0].shape));
}

const vf_op_info vf_veto_op = {"veto", veto, .in_place = 1 << 1};
const vf_op_info vf_adamw_op = {"adamw", .reference = adamw, .any_type = true};
const vf_op_info vf_follow_op = {"follow", .reference = follow, .any_type = true};
const vf_op_info vf_store_op = {"store", .reference = store};
