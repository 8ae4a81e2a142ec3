// The spectrogram has a margin all round, so that every bin has the same neighbours: mirrored bins
// beyond either end, and copies of the first and the last frame.
#include "audio/lws.h"

#include "audio/fourier.h"

#include <complex.h>

enum { PASSES = 100, REACH = 5 }; // the reach is in bins, to either side
enum { RUN = 2 * REACH + 2 };     // the bins within it, and one more to fill a vector

// A pass updates only the bins above a threshold that starts at a multiple of their mean and falls.
#define FIRST_THRESHOLD 100
#define THRESHOLD_DECAY 0.1
#define QUIETEST_PEAK 0.01F

// For the neighbours in one frame.
typedef struct {
    float real[RUN], imaginary[RUN];
} weight_run;

struct vf_lws {
    vf_linear_settings settings;
    int bins, margin; // the margin is in frames
    int64_t width;    // of a row of the spectrogram
    kiss_fftr_cfg inverse;
    kiss_fft_cpx *spectrum;
    weight_run *weights; // [the bin's number, modulo the overlaps][2 margin + 1]
    float *window, *frame, *signal, *magnitudes, *real, *imaginary;
};

// The spectrum at `bins` of the window times itself so many hops later.
static double complex window_overlap(const vf_linear_settings *s, int hops, int bins) {
    int size = s->mel.fft_size, shift = hops * s->mel.hop;
    double complex sum = 0;
    for (int j = 0; j + shift < size; j++)
        sum += vf_linear_window(s, j) * vf_linear_window(s, j + shift) *
               cexp(-2 * VF_PI * I * bins * j / size);
    return sum / size;
}

static weight_run *weights_of(const vf_lws *lws, int bin) {
    return lws->weights + (int64_t)(bin % (lws->margin + 1)) * (2 * lws->margin + 1);
}

static void set_weight(const vf_lws *lws, int bin, int frames, int bins, double complex weight) {
    weight_run *run = weights_of(lws, bin) + lws->margin + frames;
    run->real[REACH + bins] = (float)creal(weight);
    run->imaginary[REACH + bins] = (float)cimag(weight);
}

static void fill_weights(vf_lws *lws) {
    int overlaps = lws->margin + 1;
    for (int a = 0; a < overlaps; a++)
        for (int b = a ? 0 : 1; b <= REACH; b++) {
            double complex overlap = window_overlap(&lws->settings, a, b);
            for (int bin = 0; bin < overlaps; bin++) {
                double complex below = overlap * cexp(2 * VF_PI * I * (bin - b) * a / overlaps);
                double complex above = overlap * cexp(2 * VF_PI * I * (-bin - b) * a / overlaps);
                // Where two of these are one neighbour, the later stands.
                set_weight(lws, bin, a, b, above);
                set_weight(lws, bin, -a, b, conj(above));
                set_weight(lws, bin, a, -b, conj(below));
                set_weight(lws, bin, -a, -b, below);
            }
        }
}

vf_lws *vf_lws_open(vf_linear_settings settings, int64_t max_frames, vf_error *error) {
    vf_lws *lws = vf_alloc(1, sizeof *lws, error);
    if (!lws)
        return NULL;
    int bins = vf_mel_bins(&settings.mel), overlaps = vf_linear_overlaps(&settings);
    int64_t size = settings.mel.fft_size, samples = max_frames * settings.mel.hop + size;
    int64_t width = bins + RUN, cells = (max_frames + 2 * (int64_t)overlaps) * width;
    *lws = (vf_lws){settings,
                    bins,
                    overlaps - 1,
                    width,
                    vf_fft_plan(settings.mel.fft_size, true, error),
                    vf_alloc(bins, sizeof *lws->spectrum, error),
                    vf_alloc((int64_t)overlaps * (2 * overlaps - 1), sizeof *lws->weights, error),
                    vf_alloc_reserved(2 * size + samples + max_frames * bins + 2 * cells,
                                      sizeof(float), error)};
    if (!lws->inverse || !lws->spectrum || !lws->weights || !lws->window) {
        vf_lws_close(lws);
        return NULL;
    }
    lws->frame = lws->window + size;
    lws->signal = lws->frame + size;
    lws->magnitudes = lws->signal + samples;
    lws->real = lws->magnitudes + max_frames * bins + lws->margin * width + REACH;
    lws->imaginary = lws->real + cells;
    for (int j = 0; j < size; j++)
        lws->window[j] = (float)vf_linear_window(&settings, j);
    fill_weights(lws);
    return lws;
}

void vf_lws_close(vf_lws *lws) {
    if (!lws)
        return;
    VF_FREE_ALL(lws->inverse, lws->spectrum, lws->weights, lws->window, lws);
}

static void put(vf_lws *lws, int64_t t, int bin, float real, float imaginary) {
    float *reals = lws->real + t * lws->width, *imaginaries = lws->imaginary + t * lws->width;
    int last = lws->bins - 1;
    reals[bin] = real;
    imaginaries[bin] = imaginary;
    if (bin > 0 && bin <= REACH) {
        reals[-bin] = real;
        imaginaries[-bin] = -imaginary;
    }
    if (bin < last && bin >= last - REACH) {
        reals[2 * last - bin] = real;
        imaginaries[2 * last - bin] = -imaginary;
    }
}

// Every phase starts at 0. Returns the mean magnitude.
static double take_magnitudes(vf_lws *lws, const float *frames, int64_t count) {
    const vf_linear_settings *s = &lws->settings;
    double sum = 0;
    for (int64_t i = 0; i < count * lws->bins; i++) {
        float decibels = (1 - frames[i]) * s->min_db + s->reference_db;
        sum += lws->magnitudes[i] = powf(10, s->sharpening * decibels / 20);
    }
    for (int64_t t = -lws->margin; t < count + lws->margin; t++)
        for (int bin = 0; bin < lws->bins; bin++)
            put(lws, t, bin, lws->magnitudes[vf_clamp(t, 0, count - 1) * lws->bins + bin], 0);
    return sum / (double)(count * lws->bins);
}

static void repair(vf_lws *lws, int64_t t, int bin, float magnitude) {
    const weight_run *w = weights_of(lws, bin);
    float reals[RUN] = {0}, imaginaries[RUN] = {0};
    for (int64_t row = t - lws->margin; row <= t + lws->margin; row++, w++) {
        const float *x = lws->real + row * lws->width + bin - REACH;
        const float *y = lws->imaginary + row * lws->width + bin - REACH;
#pragma GCC unroll RUN
        for (int i = 0; i < RUN; i++) {
            reals[i] += w->real[i] * x[i] - w->imaginary[i] * y[i];
            imaginaries[i] += w->real[i] * y[i] + w->imaginary[i] * x[i];
        }
    }
    double real = 0, imaginary = 0;
    for (int i = 0; i < RUN; i++) {
        real += reals[i];
        imaginary += imaginaries[i];
    }
    double length = sqrt(real * real + imaginary * imaginary);
    if (length > 0)
        put(lws, t, bin, (float)(real * (magnitude / length)),
            (float)(imaginary * (magnitude / length)));
}

static void overlap_and_add(vf_lws *lws, int64_t count) {
    const vf_mel_settings *s = &lws->settings.mel;
    memset(lws->signal, 0, (size_t)(count * s->hop + s->fft_size) * sizeof(float));
    for (int64_t t = 0; t < count; t++) {
        for (int bin = 0; bin < lws->bins; bin++)
            lws->spectrum[bin] = (kiss_fft_cpx){lws->real[t * lws->width + bin],
                                                lws->imaginary[t * lws->width + bin]};
        kiss_fftri(lws->inverse, lws->spectrum, lws->frame);
        for (int j = 0; j < s->fft_size; j++)
            lws->signal[t * s->hop + j] += lws->window[j] * lws->frame[j] / (float)s->fft_size;
    }
}

static void deemphasise_and_level(float *samples, int64_t count, float factor) {
    float previous = 0, peak = QUIETEST_PEAK;
    for (int64_t i = 0; i < count; i++) {
        previous = samples[i] += factor * previous;
        peak = fmaxf(peak, fabsf(previous));
    }
    for (int64_t i = 0; i < count; i++)
        samples[i] *= INT16_MAX * 0x1p-15F / peak;
}

const float *vf_lws_run(vf_lws *lws, const float *frames, int64_t count) {
    const vf_mel_settings *s = &lws->settings.mel;
    double mean = take_magnitudes(lws, frames, count);
    for (int pass = 0; pass < PASSES; pass++) {
        float threshold = (float)(FIRST_THRESHOLD * exp(-THRESHOLD_DECAY * pass) * mean);
        const float *magnitude = lws->magnitudes;
        for (int64_t t = 0; t < count; t++)
            for (int bin = 0; bin < lws->bins; bin++, magnitude++)
                if (*magnitude > threshold)
                    repair(lws, t, bin, *magnitude);
    }
    overlap_and_add(lws, count);
    float *samples = lws->signal + s->fft_size - s->hop; // past the zeros before the signal
    deemphasise_and_level(samples, count * s->hop, lws->settings.preemphasis);
    return samples;
}
