#include "audio/mel.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <kiss_fft.h>

typedef struct {
    int first, end;
} bin_range;

struct vf_mel {
    vf_mel_settings settings;
    kiss_fft_cfg fft;
    kiss_fft_cpx *frame; // the input, then the spectrum
    float *window, *magnitudes, *filters;
    bin_range *reach; // where each filter is not zero
};

double vf_mel_window(const vf_mel_settings *s, int sample) {
    int j = sample - (s->fft_size - s->window_size) / 2;
    double mean = s->is_hamming ? 0.54 : 0.5;
    return j < 0 || j >= s->window_size ? 0
                                        : mean - (1 - mean) * cos(2 * VF_PI * j / s->window_size);
}

// Linear up to 1 kHz, which is mel 15, and logarithmic above.
static double mel_of(double hz) {
    return hz < 1000 ? 3 * hz / 200 : 15 + 27 * log(hz / 1000) / log(6.4);
}

static double edge_hz(const vf_mel_settings *s, int edge) {
    if (s->is_htk) // logarithmic in the frequency plus 700 Hz
        return (700 + s->low_hz) *
                   pow((700 + s->high_hz) / (700 + s->low_hz), edge / (s->bands + 1.0)) -
               700;
    double low = mel_of(s->low_hz), mel = low + (mel_of(s->high_hz) - low) * edge / (s->bands + 1);
    return mel < 15 ? 200 * mel / 3 : 1000 * pow(6.4, (mel - 15) / 27);
}

void vf_mel_filter(const vf_mel_settings *s, int band, float *weights) {
    double left = edge_hz(s, band), centre = edge_hz(s, band + 1), right = edge_hz(s, band + 2);
    for (int bin = 0; bin < vf_mel_bins(s); bin++) {
        double hz = (double)bin * s->rate / s->fft_size;
        double height =
            fmax(0, fmin((hz - left) / (centre - left), (right - hz) / (right - centre)));
        weights[bin] = (float)(s->has_unit_peaks ? height : height * 2 / (right - left));
    }
}

static void fill_tables(vf_mel *mel) {
    const vf_mel_settings *s = &mel->settings;
    for (int j = 0; j < s->fft_size; j++)
        mel->window[j] = (float)vf_mel_window(s, j);
    for (int band = 0; band < s->bands; band++) {
        float *weights = mel->filters + (int64_t)band * vf_mel_bins(s);
        bin_range reach = {0, vf_mel_bins(s)};
        vf_mel_filter(s, band, weights);
        while (reach.first < reach.end && weights[reach.first] == 0)
            reach.first++;
        while (reach.first < reach.end && weights[reach.end - 1] == 0)
            reach.end--;
        mel->reach[band] = reach;
    }
}

vf_mel *vf_mel_open(vf_mel_settings settings, vf_error *error) {
    vf_mel *mel = vf_alloc(1, sizeof *mel, error);
    if (!mel)
        return NULL;
    int64_t size = settings.fft_size, bins = vf_mel_bins(&settings);
    size_t fft_bytes = 0;
    kiss_fft_alloc(settings.fft_size, 0, NULL, &fft_bytes); // only asks for the size
    *mel = (vf_mel){.settings = settings,
                    .fft = vf_alloc(1, fft_bytes, error),
                    .frame = vf_alloc(2 * size, sizeof *mel->frame, error),
                    .window = vf_alloc(size, sizeof(float), error),
                    .magnitudes = vf_alloc(bins, sizeof(float), error),
                    .filters = vf_alloc(settings.bands * bins, sizeof(float), error),
                    .reach = vf_alloc(settings.bands, sizeof *mel->reach, error)};
    if (!mel->fft || !mel->frame || !mel->window || !mel->magnitudes || !mel->filters ||
        !mel->reach) {
        vf_mel_close(mel);
        return NULL;
    }
    kiss_fft_alloc(settings.fft_size, 0, mel->fft, &fft_bytes);
    fill_tables(mel);
    return mel;
}

void vf_mel_close(vf_mel *mel) {
    if (!mel)
        return;
    VF_FREE_ALL(mel->fft, mel->frame, mel->window, mel->magnitudes, mel->filters, mel->reach, mel);
}

static const float *filter_of(const vf_mel *mel, int band) {
    return mel->filters + (int64_t)band * vf_mel_bins(&mel->settings);
}

static float band_level(const vf_mel *mel, int band, const float *magnitudes) {
    const float *weights = filter_of(mel, band);
    float sum = 0;
    for (int bin = mel->reach[band].first; bin < mel->reach[band].end; bin++)
        sum += weights[bin] * magnitudes[bin];
    return sum;
}

void vf_mel_levels(const vf_mel *mel, const float *magnitudes, float *levels) {
    for (int band = 0; band < mel->settings.bands; band++)
        levels[band] = band_level(mel, band, magnitudes);
}

void vf_mel_frames(vf_mel *mel, vf_excerpt signal, int64_t first_frame, int64_t count,
                   float *frames) {
    const vf_mel_settings *s = &mel->settings;
    kiss_fft_cpx *spectrum = mel->frame + s->fft_size;
    for (int64_t t = first_frame; t < first_frame + count; t++) {
        for (int j = 0; j < s->fft_size; j++) {
            int64_t at = vf_reflect(t * s->hop - s->reflected + j, signal.length);
            mel->frame[j] = (kiss_fft_cpx){mel->window[j] * signal.samples[at - signal.first], 0};
        }
        kiss_fft(mel->fft, mel->frame, spectrum);
        for (int bin = 0; bin < vf_mel_bins(s); bin++) {
            kiss_fft_cpx z = spectrum[bin];
            float power = z.r * z.r + z.i * z.i + s->epsilon;
            mel->magnitudes[bin] = s->is_power ? power : sqrtf(power);
        }
        for (int bin = 0; s->bands == VF_NO_FILTERS && bin < vf_mel_bins(s); bin++)
            *frames++ = mel->magnitudes[bin];
        for (int band = 0; band < s->bands; band++) {
            float sum = band_level(mel, band, mel->magnitudes) + s->offset;
            *frames++ = logf(sum < s->floor ? s->floor : sum);
        }
    }
}

// Richardson and Lucy's iteration: each bin is scaled by the mean shortfall of its bands.
void vf_mel_invert(vf_mel *mel, const float *frame, float *magnitudes) {
    enum { ROUNDS = 16 };
    const vf_mel_settings *s = &mel->settings;
    kiss_fft_cpx *votes = mel->frame; // for each bin, a weighted sum and its weight
    for (int bin = 0; bin < vf_mel_bins(s); bin++)
        magnitudes[bin] = 1;
    for (int round = 0; round < ROUNDS; round++) {
        memset(votes, 0, (size_t)vf_mel_bins(s) * sizeof *votes);
        for (int band = 0; band < s->bands; band++) {
            float shortfall = expf(frame[band]) / fmaxf(band_level(mel, band, magnitudes), 1e-20F);
            for (int bin = mel->reach[band].first; bin < mel->reach[band].end; bin++) {
                votes[bin].r += filter_of(mel, band)[bin] * shortfall;
                votes[bin].i += filter_of(mel, band)[bin];
            }
        }
        for (int bin = 0; bin < vf_mel_bins(s); bin++)
            magnitudes[bin] *= votes[bin].i > 0 ? votes[bin].r / votes[bin].i : 0;
    }
    for (int bin = 0; s->is_power && bin < vf_mel_bins(s); bin++)
        magnitudes[bin] = sqrtf(magnitudes[bin]);
}
