// The discriminators. Five read every p-th sample, for a period p; three read the signal at its
// own rate, a half and a quarter of it.
#include "models/hifigan/hifigan.h"

// At the published width.
typedef struct {
    int out, taps, stride, groups;
} layer_shape;

static const int periods[HIFIGAN_PERIODS] = {2, 3, 5, 7, 11};

static const layer_shape period_layers[] = {
    {32, 5, 3, 1}, {128, 5, 3, 1}, {512, 5, 3, 1}, {1024, 5, 3, 1}, {1024, 5, 1, 1},
};

static const layer_shape scale_layers[] = {
    {128, 15, 1, 1},   {128, 41, 2, 4},   {256, 41, 2, 16}, {512, 41, 4, 16},
    {1024, 41, 4, 16}, {1024, 41, 1, 16}, {1024, 5, 1, 1},
};

static void declare(hifigan_discriminator *d, const layer_shape *shapes, int count, int eighths,
                    vf_store *store) {
    vf_conv_spec spec = {.out = 1, .columns = d->period};
    spec.form = !d->period && d->index == 0 ? VF_SPECTRALLY_NORMED : VF_WEIGHT_NORMED;
    d->weights.first = store->slots.count;
    for (int m = 0; m <= count; m++) {
        layer_shape shape = m < count ? shapes[m] : (layer_shape){.taps = 3};
        spec.in = spec.out;
        spec.out = m < count ? shape.out * eighths / 8 : 1;
        spec.taps = shape.taps;
        spec.stride = shape.stride;
        spec.groups = shape.groups;
        d->layers[m] = m < count ? vf_conv_declare(store, spec, "%s.discriminators.%d.convs.%d",
                                                   d->family, d->index, m)
                                 : vf_conv_declare(store, spec, "%s.discriminators.%d.conv_post",
                                                   d->family, d->index);
    }
    d->layer_count = count + 1;
    d->weights.end = store->slots.count;
}

void vf_hifigan_declare_discriminators(hifigan_discriminator *all, const hifigan_config *c,
                                       vf_store *store) {
    for (int i = 0; i < HIFIGAN_PERIODS; i++, all++) {
        *all = (hifigan_discriminator){.family = "mpd", .index = i, .period = periods[i]};
        declare(all, period_layers, VF_COUNT(period_layers), c->discriminator_eighths, store);
    }
    for (int i = 0; i < HIFIGAN_SCALES; i++, all++) {
        *all = (hifigan_discriminator){.family = "msd", .index = i};
        declare(all, scale_layers, VF_COUNT(scale_layers), c->discriminator_eighths, store);
    }
}

vf_tensor vf_hifigan_view(vf_graph *graph, const hifigan_discriminator *d, vf_tensor audio) {
    if (d->period)
        return vf_reflect_to_multiple(graph, audio, d->period);
    for (int i = 0; i < d->index; i++)
        audio = vf_average_pool(graph, audio, 4, 2, 2);
    return audio;
}

hifigan_verdict vf_hifigan_judge(vf_graph *graph, const hifigan_discriminator *d, vf_tensor view) {
    hifigan_verdict verdict = {.count = d->layer_count};
    vf_tensor x = view;
    for (int m = 0; m < d->layer_count; m++) {
        x = vf_conv_apply(graph, &d->layers[m], x);
        if (m < d->layer_count - 1)
            x = vf_leaky(graph, x, HIFIGAN_SLOPE);
        verdict.features[m] = x;
    }
    verdict.score = x;
    return verdict;
}
