#include "data/sampler.h"

#include "base/random.h"
#include "base/sort.h"

enum { BATCHES_SORTED_TOGETHER = 32 };

#define LENGTH_NOISE 0.1F

void vf_sampler_charge(int clip_count, int batch_size) {
    vf_charge((clip_count + (BATCHES_SORTED_TOGETHER + 1) * (int64_t)batch_size) *
              (int64_t)sizeof(int));
}

typedef struct {
    const vf_clip *clips;
    uint64_t key;
} noisy_lengths;

static float noisy_length(const noisy_lengths *n, int clip) {
    return n->clips[clip].seconds * (1 + LENGTH_NOISE * vf_random_signed(n->key, (uint64_t)clip));
}

static int by_length(const void *first, const void *second, void *lengths) {
    int a = *(const int *)first, b = *(const int *)second;
    float difference = noisy_length(lengths, a) - noisy_length(lengths, b);
    return difference != 0 ? (difference > 0) - (difference < 0) : a - b;
}

// Of `count` runs of `size` numbers each.
static void shuffle(int *numbers, int64_t count, int64_t size, uint64_t key) {
    for (int64_t i = 1; i < count; i++) {
        int *a = numbers + i * size, *b = numbers + vf_random_below(key, (uint64_t)i, i + 1) * size;
        for (int64_t j = 0; j < size; j++) {
            int moved = a[j];
            a[j] = b[j];
            b[j] = moved;
        }
    }
}

static int reversed_bits(int number, int span) {
    int reversed = 0;
    for (int bit = 1; bit < span; bit *= 2)
        reversed = 2 * reversed + ((number & bit) != 0);
    return reversed;
}

// Pairs the shortest with the longest, and so on inwards, and scatters those pairs evenly.
static void balance(int *sorted, int count, int *spare) {
    int span = 1, dealt = 0;
    while (2 * span < count)
        span *= 2;
    memcpy(spare, sorted, (size_t)count * sizeof *spare);
    for (int i = 0; i < span; i++) {
        int shorter = reversed_bits(i, span), longer = count - 1 - shorter;
        if (shorter < longer)
            sorted[dealt++] = spare[shorter];
        if (shorter <= longer)
            sorted[dealt++] = spare[longer];
    }
}

static uint64_t key_for(const vf_sampler *sampler, const char *site) {
    return vf_random(vf_random_key(sampler->sampling.seed, site), (uint64_t)sampler->epoch);
}

static void order_epoch(vf_sampler *sampler) {
    const vf_sampler_settings *s = &sampler->sampling;
    for (int i = 0; i < s->clip_count; i++)
        sampler->order[i] = i;
    shuffle(sampler->order, s->clip_count, 1, key_for(sampler, "shuffle"));
    if (!s->groups_lengths)
        return;
    int64_t batches = s->clip_count / s->batch_size;
    noisy_lengths lengths = {s->clips, key_for(sampler, "length noise")};
    for (int64_t b = 0; b < batches; b += BATCHES_SORTED_TOGETHER)
        vf_sort(sampler->order + b * s->batch_size,
                (size_t)(vf_min(BATCHES_SORTED_TOGETHER, batches - b) * s->batch_size), sizeof(int),
                by_length, &lengths);
    for (int64_t b = 0; b < batches; b++)
        balance(sampler->order + b * s->batch_size, s->batch_size, sampler->order + s->clip_count);
    shuffle(sampler->order, batches, s->batch_size, key_for(sampler, "batch order"));
}

static void draw_by_language(vf_sampler *sampler, int64_t step) {
    const vf_sampler_settings *s = &sampler->sampling;
    uint64_t key = vf_random(vf_random_key(s->seed, "draw"), (uint64_t)step);
    for (uint64_t place = 0; place < (uint64_t)s->batch_size; place++) {
        vf_clip_range own = s->languages[vf_random_below(key, 2 * place, s->language_count)];
        sampler->order[place] =
            own.first + (int)vf_random_below(key, 2 * place + 1, own.end - own.first);
    }
}

const int *vf_sample(vf_sampler *sampler, int64_t step, vf_error *error) {
    const vf_sampler_settings *s = &sampler->sampling;
    bool is_new = !sampler->order;
    if (is_new)
        sampler->order = vf_alloc((int64_t)s->clip_count + s->batch_size, sizeof(int), error);
    if (!sampler->order)
        return NULL;
    if (s->languages) {
        draw_by_language(sampler, step);
        return sampler->order;
    }
    if (is_new || sampler->epoch != vf_epoch_of(s, step)) {
        sampler->epoch = vf_epoch_of(s, step);
        order_epoch(sampler);
    }
    return sampler->order + (step - 1) % (s->clip_count / s->batch_size) * s->batch_size;
}
