// Attention and its gradient. An item is one head of one clip, and takes its queries a strip at a
// time. A strip's scores are [key][query], so that a softmax runs down the rows with whole vectors.
//
// The relative tables are just more keys and values, after the clip's own. Their scores are folded
// into the band around the diagonal, and the band's weights are copied back out to them.
#include "backend/cpu/kernels.h"
#include "backend/cpu/tile.h"

enum { STRIP = VF_SOFTMAX_COLUMNS, KEY_BLOCK = 32, BLENDED_BLOCKS = 4 };
enum { QKV, KEYS, VALUES, DY, BIAS };

// Finite, so that a strip's unused queries, which may meet no key, stay harmless.
#define NEVER_MEETS (-1e30F)

// Some queries' vectors, both ways round.
typedef struct {
    float *by_query, *by_channel;
} strip;

typedef struct {
    const vf_cpu_call *call;
    vf_attention_settings settings;
    int clip, head, depth;
    int64_t length, entries, rows; // the clip's keys, a table's, and both in whole blocks
    int64_t first, queries;        // of the strip in hand
    int64_t keys_met, rows_met;    // by that strip: a causal one stops at its own last query
    vf_mask mask;
    float *packed[VALUES + 1], *gradients[VALUES + 1]; // of KEYS and VALUES: [rows][depth]
    float *weights, *slopes;                           // [rows][STRIP]
    float *result;                                     // [STRIP][depth]
    float *biases; // of query i and key j at rows - j + i, so a row of scores takes a run of them
    strip q, dy;
} item;

// Lays the item out from `memory`, which may be null, and returns how many floats that takes.
static int64_t lay_out(item *it, const vf_cpu_call *call, int64_t length, float *memory) {
    const vf_operands *o = &call->operands;
    *it = (item){call, o->node->attention, .length = length};
    it->depth = o->in[QKV].shape.channels / 3 / it->settings.heads;
    it->entries = o->in[KEYS].shape.channels / it->depth;
    it->rows = vf_round_up(length + it->entries, KEY_BLOCK);
    int64_t table = it->rows * it->depth, scores = it->rows * STRIP, used = 0;
    int64_t vectors = (int64_t)STRIP * it->depth;
    bool backward = o->node->op == VF_OP_ATTENTION_GRAD;
    const struct {
        float **part;
        int64_t floats;
    } parts[] = {{&it->packed[KEYS], table},
                 {&it->packed[VALUES], table},
                 {&it->gradients[KEYS], backward * table},
                 {&it->gradients[VALUES], backward * table},
                 {&it->weights, scores},
                 {&it->slopes, backward * scores},
                 {&it->result, vectors},
                 {&it->biases, o->in[BIAS].shape.channels ? 2 * it->rows : 0},
                 {&it->q.by_query, vectors},
                 {&it->q.by_channel, vectors},
                 {&it->dy.by_query, vectors},
                 {&it->dy.by_channel, vectors}};
    for (int i = 0; i < VF_COUNT(parts); used += parts[i++].floats)
        *parts[i].part = vf_offset_or_null(memory, used);
    return used;
}

static int64_t item_floats(const vf_cpu_call *call) {
    return lay_out(&(item){0}, call, vf_longest_clip(call->operands.in[QKV].shape), NULL);
}

static void clear(float *values, int64_t count) {
    memset(values, 0, (size_t)count * sizeof *values);
}

static float *head_in(const item *it, vf_array array, int64_t row, int third) {
    return vf_head_in(&it->call->operands, vf_clip_of(array, it->clip), row, it->head, third);
}

static void pack_table(item *it, int which) {
    const vf_operands *o = &it->call->operands;
    float *relative = it->packed[which] + it->length * it->depth;
    it->call->simd->copy_leaky(
        it->packed[which], head_in(it, o->in[QKV], 0, which),
        (vf_block){it->length, it->depth, it->depth, o->in[QKV].shape.channels}, 1);
    clear(relative, (it->rows - it->length) * it->depth);
    if (it->entries)
        memcpy(relative, o->in[which].data, (size_t)vf_shape_bytes(o->in[which].shape));
}

static void pack_biases(const item *it) {
    vf_array bias = it->call->operands.in[BIAS];
    for (int64_t at = 0; bias.data && at < 2 * it->rows; at++)
        it->biases[at] = vf_attention_bias_at(bias, it->head, it->rows - at);
}

static void unpack_gradient(const item *it, int which) {
    const vf_operands *o = &it->call->operands;
    it->call->simd->copy_leaky(
        head_in(it, o->out[QKV], 0, which), it->gradients[which],
        (vf_block){it->length, it->depth, o->out[QKV].shape.channels, it->depth}, 1);
    if (it->entries)
        memcpy(vf_row_of(vf_clip_of(o->out[which], it->clip), it->head),
               it->gradients[which] + it->length * it->depth,
               (size_t)vf_row_bytes(o->out[which].shape));
}

static void pack_strip(const item *it, strip to, vf_array from, float factor) {
    clear(to.by_query, (int64_t)STRIP * it->depth);
    for (int64_t i = 0; i < it->queries; i++)
        it->call->simd->scale(to.by_query + i * it->depth, factor,
                              head_in(it, from, it->first + i, 0), it->depth);
    it->call->simd->transpose(to.by_channel, to.by_query,
                              (vf_block){STRIP, it->depth, STRIP, it->depth});
}

// For each block of keys, c += a x b, where each operand moves on by its own number of floats a
// key.
static void for_blocks(const item *it, vf_tile tile, const float *a, int64_t a_step, const float *b,
                       int64_t b_step, float *c, int64_t c_step) {
    const vf_byte_offset here = 0;
    for (int64_t key = 0; key < it->rows_met; key += KEY_BLOCK)
        vf_tile_run(&tile, a + key * a_step, &here, b + key * b_step, &here, 1, c + key * c_step);
}

// Between each query's band and its entries in the relative rows.
static void link_band(const item *it, float *scores, bool folds) {
    for (int64_t entry = 0; entry < it->entries; entry++)
        for (int64_t i = 0; i < STRIP; i++) {
            int64_t j = it->first + i + entry - it->settings.window;
            float *relative = &scores[(it->length + entry) * STRIP + i];
            bool exists = j >= 0 && j < it->length;
            if (!folds)
                *relative = exists ? scores[j * STRIP + i] : 0;
            else if (exists)
                scores[j * STRIP + i] += *relative;
        }
}

// Each query's product with each key or value, as it sees them.
static void compare(const item *it, float *scores, int which, strip vectors) {
    if (which == KEYS && it->call->operands.in[BIAS].data)
        it->call->simd->copy_leaky(scores, it->biases + it->rows + it->first,
                                   (vf_block){it->rows_met, STRIP, STRIP, -1}, 1);
    else
        clear(scores, it->rows_met * STRIP);
    for_blocks(it, vf_tile_prepare(KEY_BLOCK, STRIP, it->depth, false), it->packed[which],
               it->depth, vectors.by_channel, 0, scores, STRIP);
    link_band(it, scores, true);
}

static void drop(const item *it, float *scores) {
    for (int64_t j = 0; it->mask.threshold && j < it->keys_met; j++)
        it->call->simd->dropout(scores + j * STRIP, scores + j * STRIP, STRIP, it->mask,
                                (uint32_t)((it->head * it->length + j) * it->length + it->first));
}

// Writes each query's weighted sum of the keys or values, times its factor, to the first output.
// One call of the tile takes several blocks, so that its sums stay in registers.
static void blend(const item *it, const float *weights, int which, const float *factors) {
    const vf_tile tile = vf_tile_prepare(STRIP, it->depth, KEY_BLOCK, true);
    vf_byte_offset of_weights[BLENDED_BLOCKS], of_table[BLENDED_BLOCKS];
    for (int block = 0; block < BLENDED_BLOCKS; block++) {
        of_weights[block] = sizeof(float[KEY_BLOCK]) * block * STRIP;
        of_table[block] = sizeof(float[KEY_BLOCK]) * block * it->depth;
    }
    clear(it->result, (int64_t)STRIP * it->depth);
    for (int64_t key = 0; key < it->rows_met; key += (int64_t)BLENDED_BLOCKS * KEY_BLOCK)
        vf_tile_run(&tile, weights + key * STRIP, of_weights, it->packed[which] + key * it->depth,
                    of_table, (int)vf_min(BLENDED_BLOCKS, (it->rows_met - key) / KEY_BLOCK),
                    it->result);
    for (int64_t i = 0; i < it->queries; i++)
        it->call->simd->scale(head_in(it, it->call->operands.out[0], it->first + i, 0), factors[i],
                              it->result + i * it->depth, it->depth);
}

static void pass_back(const item *it, const float *weights, int which, strip vectors) {
    for_blocks(it, vf_tile_prepare(KEY_BLOCK, it->depth, STRIP, false), weights, STRIP,
               vectors.by_query, 0, it->gradients[which], it->depth);
}

static float score_scale(const item *it) {
    return 1 / sqrtf((float)it->depth);
}

// Leaves the strip's scores in `weights`.
static void score(const item *it) {
    pack_strip(it, it->q, it->call->operands.in[QKV], score_scale(it));
    compare(it, it->weights, KEYS, it->q);
    for (int64_t j = 0; it->settings.reach < it->length && j < it->length; j++)
        for (int64_t i = 0; i < STRIP; i++)
            if (llabs(it->first + i - j) > it->settings.reach)
                it->weights[j * STRIP + i] = NEVER_MEETS;
    for (int64_t j = it->first; it->settings.is_causal && j < it->keys_met; j++)
        for (int64_t i = 0; i < j - it->first; i++)
            it->weights[j * STRIP + i] = NEVER_MEETS;
}

// The softmax's division is left for the results, which are far fewer than the weights.
static void attend(const item *it) {
    float factors[STRIP];
    it->call->simd->unscaled_softmax(it->weights, it->weights, factors,
                                     (vf_block){it->keys_met, STRIP, STRIP, STRIP});
    drop(it, it->weights);
    link_band(it, it->weights, false);
    blend(it, it->weights, VALUES, factors);
}

static void differentiate(const item *it) {
    const vf_block keys = {it->keys_met, STRIP, STRIP, STRIP};
    float factors[STRIP];
    for (int i = 0; i < STRIP; i++)
        factors[i] = score_scale(it);
    it->call->simd->softmax(it->weights, it->weights, keys);
    pack_strip(it, it->dy, it->call->operands.in[DY], 1);
    compare(it, it->slopes, VALUES, it->dy);
    drop(it, it->slopes);
    it->call->simd->softmax_grad(it->slopes, it->weights, it->slopes, keys);
    link_band(it, it->slopes, false);
    blend(it, it->slopes, KEYS, factors);
    pass_back(it, it->slopes, KEYS, it->q);
    drop(it, it->weights);
    link_band(it, it->weights, false);
    pass_back(it, it->weights, VALUES, it->dy);
}

static void run_item(const void *context, int64_t index, int thread) {
    const vf_cpu_call *call = context;
    vf_shape shape = call->operands.in[QKV].shape;
    int heads = call->operands.node->attention.heads, clip = (int)(index / heads);
    bool backward = call->operands.in[DY].data != NULL;
    item it;
    lay_out(&it, call, vf_clip_rows(shape, clip), call->workspace + thread * item_floats(call));
    it.clip = clip;
    it.head = (int)(index % heads);
    it.mask = vf_mask_of(it.settings.dropout, shape.first_clip + clip);
    for (int which = KEYS; which <= VALUES; which++) {
        pack_table(&it, which);
        clear(it.gradients[which], backward * it.rows * it.depth);
    }
    pack_biases(&it);
    for (; it.first < it.length; it.first += STRIP) {
        it.queries = vf_min(STRIP, it.length - it.first);
        it.keys_met = it.settings.is_causal ? it.first + it.queries : it.length;
        it.rows_met = vf_round_up(it.keys_met + it.entries, KEY_BLOCK);
        score(&it);
        (backward ? differentiate : attend)(&it);
    }
    for (int which = KEYS; backward && which <= VALUES; which++)
        unpack_gradient(&it, which);
}

static void run(const vf_cpu_call *call) {
    const vf_operands *o = &call->operands;
    vf_cpu_for_items(call, (int64_t)o->in[QKV].shape.clips * o->node->attention.heads, run_item,
                     call);
}

static int64_t workspace_floats(const vf_cpu_call *call) {
    return call->threads * item_floats(call);
}

const vf_cpu_kernel vf_cpu_attention = {run, workspace_floats};
