#include "audio/mel.h"

#include "base/memory.h"
#include "base/numbers.h"

typedef struct {
    int first, end;
} bin_range;

struct vf_mel {
    vf_mel_settings settings;
    vf_stft stft;
    float *filters;
    bin_range *reach; // where each filter is not zero
    bool is_fork;     // so those tables are another's

    vf_lanes *levels, *spectra;
    float *mirrored; // for each lane, a frame that reaches past the signal's ends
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
        mel->stft.window[j] = (float)vf_mel_window(s, j);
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

static bool add_scratch(vf_mel *mel, vf_error *error) {
    const vf_mel_settings *s = &mel->settings;
    int64_t spectra_size = vf_stft_scratch_size(&mel->stft);
    mel->levels = vf_alloc(s->bands + spectra_size + s->fft_size, sizeof(vf_lanes), error);
    if (!mel->levels)
        return false;
    mel->spectra = mel->levels + s->bands;
    mel->mirrored = (float *)(mel->spectra + spectra_size);
    return true;
}

vf_mel *vf_mel_open(vf_mel_settings settings, vf_error *error) {
    vf_mel *mel = vf_alloc(1, sizeof *mel, error);
    if (!mel)
        return NULL;
    int64_t bins = vf_mel_bins(&settings);
    *mel = (vf_mel){.settings = settings,
                    .filters = vf_alloc(settings.bands * bins, sizeof(float), error),
                    .reach = vf_alloc(settings.bands, sizeof *mel->reach, error)};
    if (!mel->filters || !mel->reach || !vf_stft_open(&mel->stft, settings.fft_size, error) ||
        !add_scratch(mel, error)) {
        vf_mel_close(mel);
        return NULL;
    }
    fill_tables(mel);
    return mel;
}

vf_mel *vf_mel_fork(const vf_mel *mel, vf_error *error) {
    vf_mel *fork = vf_alloc(1, sizeof *fork, error);
    if (!fork)
        return NULL;
    *fork = (vf_mel){mel->settings, mel->stft, mel->filters, mel->reach, .is_fork = true};
    if (add_scratch(fork, error))
        return fork;
    vf_free(fork);
    return NULL;
}

int64_t vf_mel_fork_bytes(const vf_mel *mel) {
    return mel ? vf_bytes_of(mel) + vf_bytes_of(mel->levels) : 0;
}

void vf_mel_close(vf_mel *mel) {
    if (!mel)
        return;
    if (!mel->is_fork) {
        vf_stft_close(&mel->stft);
        VF_FREE_ALL(mel->filters, mel->reach);
    }
    VF_FREE_ALL(mel->levels, mel);
}

static const float *filter_of(const vf_mel *mel, int band) {
    return mel->filters + (int64_t)band * vf_mel_bins(&mel->settings);
}

void vf_mel_levels(const vf_mel *mel, const vf_lanes *magnitudes, vf_lanes *levels) {
    for (int band = 0; band < mel->settings.bands; band++) {
        const float *weights = filter_of(mel, band);
        vf_lanes sum = {0};
        for (int bin = mel->reach[band].first; bin < mel->reach[band].end; bin++)
            sum += weights[bin] * magnitudes[bin];
        levels[band] = sum;
    }
}

static const float *samples_of_frame(vf_mel *mel, vf_excerpt signal, int64_t frame, int64_t lane) {
    const vf_mel_settings *s = &mel->settings;
    int64_t start = frame * s->hop - s->reflected;
    if (start >= 0 && start + s->fft_size <= signal.length)
        return signal.samples + (start - signal.first);
    float *mirrored = mel->mirrored + lane * s->fft_size;
    for (int j = 0; j < s->fft_size; j++)
        mirrored[j] = signal.samples[vf_reflect(start + j, signal.length) - signal.first];
    return mirrored;
}

// Of up to VF_LANES frames.
static void analyse(vf_mel *mel, vf_excerpt signal, int64_t first, int count, float *frames) {
    const vf_mel_settings *s = &mel->settings;
    const float *samples[VF_LANES];
    for (int lane = 0; lane < VF_LANES; lane++)
        samples[lane] = lane < count ? samples_of_frame(mel, signal, first + lane, lane) : *samples;
    vf_lanes *bins = vf_stft_powers(&mel->stft, samples, mel->spectra);
    if (!s->is_power)
        vf_powers_to_magnitudes(bins, vf_mel_bins(s), s->epsilon);
    for (int bin = 0; s->is_power && bin < vf_mel_bins(s); bin++)
        bins[bin] += s->epsilon;
    vf_mel_levels(mel, bins, mel->levels);
    vf_lanes_to_rows(s->bands ? mel->levels : bins, vf_mel_channels(s), count, frames);
    for (int i = 0; i < count * s->bands; i++) {
        float level = frames[i] + s->offset;
        frames[i] = logf(level < s->floor ? s->floor : level);
    }
}

void vf_mel_frames(vf_mel *mel, vf_excerpt signal, int64_t first_frame, int64_t count,
                   float *frames) {
    for (int64_t done = 0; done < count; done += VF_LANES)
        analyse(mel, signal, first_frame + done, (int)vf_min(VF_LANES, count - done),
                frames + done * vf_mel_channels(&mel->settings));
}

static float band_level(const vf_mel *mel, int band, const float *magnitudes) {
    float sum = 0;
    for (int bin = mel->reach[band].first; bin < mel->reach[band].end; bin++)
        sum += filter_of(mel, band)[bin] * magnitudes[bin];
    return sum;
}

// Richardson and Lucy's iteration: each bin is scaled by the mean shortfall of its bands.
void vf_mel_invert(vf_mel *mel, const float *frame, float *magnitudes) {
    enum { ROUNDS = 16 };
    const vf_mel_settings *s = &mel->settings;
    float *votes = mel->mirrored, *weights = votes + vf_mel_bins(s); // for each bin
    for (int bin = 0; bin < vf_mel_bins(s); bin++)
        magnitudes[bin] = 1;
    for (int round = 0; round < ROUNDS; round++) {
        memset(votes, 0, 2 * (size_t)vf_mel_bins(s) * sizeof *votes);
        for (int band = 0; band < s->bands; band++) {
            float shortfall = expf(frame[band]) / fmaxf(band_level(mel, band, magnitudes), 1e-20F);
            for (int bin = mel->reach[band].first; bin < mel->reach[band].end; bin++) {
                votes[bin] += filter_of(mel, band)[bin] * shortfall;
                weights[bin] += filter_of(mel, band)[bin];
            }
        }
        for (int bin = 0; bin < vf_mel_bins(s); bin++)
            magnitudes[bin] *= weights[bin] > 0 ? votes[bin] / weights[bin] : 0;
    }
    for (int bin = 0; s->is_power && bin < vf_mel_bins(s); bin++)
        magnitudes[bin] = sqrtf(magnitudes[bin]);
}
