// Speaking: codes are sampled one at a time, and the DVAE's decoder makes a mel of them.
//
// The prior is each block's keys, then its values, for the rows up to the end of the text. They
// begin a cache, to which the stepper's row adds its own. The cache has one size for a whole text:
// a mask hides the rows still to come, and its first row, all zeros, stands for the one in hand.
#include "models/tortoise/tortoise.h"

#include "models/inference.h"

#include <string.h>

// Tortoise cuts its speech at the ninth silence in a row.
enum { MOST_SILENCES = 8 };
#define MASKED (-1e30F)

// The stepper's inputs. Each block's keys and values follow.
enum { CODE, POSITION, MASK, HEAD_CHANNELS, FIRST_CACHE };

void vf_tortoise_build_voice(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    vf_tensor mel = vf_even_input(graph, "mel", extent->frames, TORTOISE_BANDS);
    vf_output(graph, vf_tortoise_condition(graph, (const tortoise *)model, mel, true), (vf_axes){0},
              "voice");
}

static vf_tensor third_of(vf_graph *graph, const tortoise *t, vf_tensor qkv, int third) {
    return vf_channels_of(graph, qkv, third * t->config.width, t->config.width);
}

static void give_keys_and_values(vf_graph *graph, const tortoise *t, vf_tensor qkv) {
    vf_output(graph, third_of(graph, t, qkv, 1), (vf_axes){0}, "keys");
    vf_output(graph, third_of(graph, t, qkv, 2), (vf_axes){0}, "values");
}

static vf_tensor attend_to_prompt(vf_graph *graph, const tortoise *t, vf_tensor qkv,
                                  const void *context) {
    give_keys_and_values(graph, t, qkv);
    return vf_tortoise_attend_causally(graph, t, qkv, context);
}

void vf_tortoise_build_prompt(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    const tortoise *t = (const tortoise *)model;
    const tortoise_vocabulary *text = &t->config.text;
    vf_shape all = vf_even_shape(graph, extent->symbols + TORTOISE_ADDED_ROWS, 1);
    vf_tensor tokens = vf_even_input(graph, "tokens", extent->symbols, 1);
    vf_tensor x = vf_stretch(graph, vf_even_input(graph, "voice", 1, t->config.width), 0, all);
    tokens = vf_tortoise_pad(graph, tokens, text->stop,
                             vf_even_shape(graph, extent->symbols + TORTOISE_ADDED_ROWS - 1, 1));
    vf_tensor rows = vf_tortoise_embed_before(graph, &t->text, text->start, tokens);
    x = vf_add(graph, x, vf_stretch(graph, rows, -1, all));
    vf_tortoise_transform(graph, t, x, attend_to_prompt, NULL);
}

static int64_t cache_rows(const tortoise_config *c, int64_t symbols) {
    return 1 + symbols + TORTOISE_ADDED_ROWS + c->sampling.most_codes;
}

typedef struct {
    vf_tensor mask;          // [cache rows, heads]
    vf_tensor head_channels; // [heads, width]: 1 where the channel is that head's
} cache_view;

// Each head's query is a row of its own, with zeros in the other heads' channels.
static vf_tensor attend_to_cache(vf_graph *graph, const tortoise *t, vf_tensor qkv,
                                 const void *context) {
    const cache_view *view = context;
    const tortoise_config *c = &t->config;
    vf_shape cached = vf_shape_of(graph, view->mask), one = vf_shape_of(graph, qkv);
    vf_shape heads = vf_shape_of(graph, view->head_channels);
    give_keys_and_values(graph, t, qkv);
    vf_tensor queries =
        vf_scale(graph, third_of(graph, t, qkv, 0), sqrtf((float)c->heads / (float)c->width));
    queries = vf_multiply(graph, vf_repeat(graph, queries, heads), view->head_channels);

    vf_tensor own = vf_clip_product(graph, VF_A_B_TRANSPOSED, third_of(graph, t, qkv, 1), queries);
    vf_tensor scores = vf_add(graph, view->mask, vf_stretch(graph, own, 0, cached));
    vf_tensor keys = vf_even_input(graph, "keys", cached.rows, c->width);
    scores = vf_add(graph, scores, vf_clip_product(graph, VF_A_B_TRANSPOSED, keys, queries));
    vf_tensor weights = vf_softmax(graph, scores), own_weights = vf_stretch(graph, weights, 0, one);

    own = vf_clip_product(graph, VF_A_TRANSPOSED_B, own_weights, third_of(graph, t, qkv, 2));
    vf_tensor values = vf_even_input(graph, "values", cached.rows, c->width);
    vf_tensor taken =
        vf_add(graph, own, vf_clip_product(graph, VF_A_TRANSPOSED_B, weights, values));
    taken = vf_multiply(graph, taken, view->head_channels);
    return vf_clip_product(graph, VF_A_TRANSPOSED_B, vf_fill(graph, vf_with_channels(heads, 1), 1),
                           taken);
}

// Gives the row's keys and values, as the prior has them, and then its logits.
void vf_tortoise_build_stepper(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    const tortoise *t = (const tortoise *)model;
    const tortoise_config *c = &t->config;
    vf_tensor code = vf_even_input(graph, "code", 1, 1),
              position = vf_even_input(graph, "position", 1, 1);
    cache_view view = {vf_even_input(graph, "mask", cache_rows(c, extent->symbols), c->heads)};
    view.head_channels = vf_even_input(graph, "head_channels", c->heads, c->width);
    vf_tensor x = vf_tortoise_embed(graph, &t->audio, code, position);
    x = vf_tortoise_transform(graph, t, x, attend_to_cache, &view);
    vf_output(graph, vf_tortoise_linear(graph, t->audio.head, x), (vf_axes){0}, "logits");
}

void vf_tortoise_build_decoder(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    const tortoise *t = (const tortoise *)model;
    int64_t codes = extent->frames / vf_tortoise_frames_a_code(&t->config);
    vf_tensor mel = vf_tortoise_reconstruct(graph, t, vf_even_input(graph, "codes", codes, 1));
    vf_output(graph, vf_multiply(graph, mel, vf_read(graph, t->stored_norms)), (vf_axes){0}, "mel");
}

// What a text's drawing keeps in its scratch.
typedef struct {
    const tortoise_config *config;
    int64_t rows, filled;
    float *caches, *mask, *head_channels, *seen, *outputs, *logits;
} memory;

int64_t vf_tortoise_scratch_floats(const vf_model *model, int64_t symbols) {
    const tortoise_config *c = &((const tortoise *)model)->config;
    return cache_rows(c, symbols) * (model->prior_channels + c->heads) +
           (int64_t)c->heads * c->width + model->prior_channels + 2 * (int64_t)c->audio.size;
}

static memory begin(const vf_model *model, const vf_drawing *d) {
    const tortoise_config *c = &((const tortoise *)model)->config;
    memory m = {c, cache_rows(c, d->symbols), 1, d->scratch};
    m.mask = m.caches + m.rows * model->prior_channels;
    m.head_channels = m.mask + m.rows * c->heads;
    m.seen = m.head_channels + (int64_t)c->heads * c->width;
    m.outputs = m.seen + c->audio.size;
    m.logits = m.outputs + model->prior_channels;
    for (int64_t i = c->heads; i < m.rows * c->heads; i++)
        m.mask[i] = MASKED;
    for (int channel = 0; channel < c->width; channel++)
        m.head_channels[channel / (c->width / c->heads) * c->width + channel] = 1;
    m.seen[1] = 1; // Tortoise fills the prompt's place among the ids with this one
    return m;
}

static float *cache_of(const memory *m, int64_t index) {
    return m->caches + index * m->rows * m->config->width;
}

static void remember(memory *m, const float *keys_and_values, int64_t rows) {
    const tortoise_config *c = m->config;
    for (int i = 0; i < 2 * c->layers; i++)
        memcpy(cache_of(m, i) + m->filled * c->width, keys_and_values + i * rows * c->width,
               (size_t)(rows * c->width) * sizeof(float));
    memset(m->mask + m->filled * c->heads, 0, (size_t)(rows * c->heads) * sizeof(float));
    m->filled += rows;
}

// Only what the DVAE can decode is drawn, and the stop code once there is something to end.
static int next_code(const memory *m, vf_delivery delivery, int64_t position) {
    const tortoise_config *c = m->config;
    tortoise_sampling sampling = c->sampling;
    sampling.temperature *= delivery.variation < 0 ? 1 : delivery.variation;
    for (int code = c->dvae.codes; code < c->audio.size; code++)
        m->logits[code] = code == c->audio.stop && position ? m->logits[code] : -INFINITY;
    vf_tortoise_weigh_codes(&sampling, m->seen, c->audio.size, m->logits);
    return vf_tortoise_choose_code(m->logits, c->audio.size,
                                   vf_random(delivery.key, (uint64_t)position));
}

bool vf_tortoise_draw(const vf_model *model, vf_drawing *d) {
    memory m = begin(model, d);
    const tortoise_config *c = m.config;
    float code = (float)c->audio.start, position = 0;
    const void *inputs[FIRST_CACHE + 2 * TORTOISE_MAX_LAYERS] = {
        [CODE] = &code, [POSITION] = &position, [MASK] = m.mask, [HEAD_CHANNELS] = m.head_channels};
    for (int i = 0; i < 2 * c->layers; i++)
        inputs[FIRST_CACHE + i] = cache_of(&m, i);
    remember(&m, d->prior, d->symbols + TORTOISE_ADDED_ROWS);

    int64_t count = 0, most = d->most_frames / vf_tortoise_frames_a_code(c);
    for (int silences = 0;; position = (float)count) {
        if (!d->step(d->context, inputs, m.outputs))
            return false;
        int next = next_code(&m, d->delivery, count);
        silences = next == c->sampling.silence_code ? silences + 1 : 0;
        bool stops = next == c->audio.stop || silences > MOST_SILENCES;
        if (stops || count == most) {
            d->frames = count * vf_tortoise_frames_a_code(c);
            d->never_stopped = !stops;
            return true;
        }
        remember(&m, m.outputs, 1);
        m.seen[next] = 1;
        d->drawn[count++] = code = (float)next;
    }
}
