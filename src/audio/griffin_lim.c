// The transform is linear, so the momentum is taken on signals, and no spectrum is kept. A signal
// here begins where its first frame does. Each round overwrites the guess behind the frame in hand.
#include "audio/griffin_lim.h"

#include "audio/fourier.h"
#include "base/numbers.h"
#include "base/random.h"

enum { ROUNDS = 48 };
#define MOMENTUM 0.95F
// Far above any recording's, and low enough that no sum overflows.
#define LOUDEST_LOG_MEL 8.0F

struct vf_griffin_lim {
    vf_mel_settings settings;
    vf_mel *mel;
    kiss_fftr_cfg forward, inverse;
    kiss_fft_cpx *spectrum;
    float *window, *frame, *magnitudes;
    float *guess, *previous;  // signals
    float *newest, *coverage; // from the frame in hand on: overlapped frames, and squared windows
};

static int64_t signal_length(const vf_mel_settings *s, int64_t frames) {
    return frames * s->hop + s->fft_size;
}

static int overlap_length(const vf_mel_settings *s) {
    return (int)vf_max(s->fft_size, s->hop);
}

vf_griffin_lim *vf_griffin_lim_open(vf_mel_settings settings, int64_t max_frames, vf_error *error) {
    vf_griffin_lim *g = vf_alloc(1, sizeof *g, error);
    if (!g)
        return NULL;
    int64_t size = settings.fft_size, bins = vf_mel_bins(&settings);
    int64_t length = signal_length(&settings, max_frames), overlap = overlap_length(&settings);
    int64_t floats = 2 * size + settings.bands + max_frames * bins + 2 * length + 2 * overlap;
    *g = (vf_griffin_lim){settings,
                          vf_mel_open(settings, error),
                          vf_fft_plan(settings.fft_size, false, error),
                          vf_fft_plan(settings.fft_size, true, error),
                          vf_alloc(bins, sizeof *g->spectrum, error),
                          vf_alloc_reserved(floats, sizeof(float), error)};
    if (!g->mel || !g->forward || !g->inverse || !g->spectrum || !g->window) {
        vf_griffin_lim_close(g);
        return NULL;
    }
    g->frame = g->window + size;
    g->magnitudes = g->frame + size + settings.bands;
    g->guess = g->magnitudes + max_frames * bins;
    g->previous = g->guess + length;
    g->newest = g->previous + length;
    g->coverage = g->newest + overlap;
    for (int j = 0; j < size; j++)
        g->window[j] = (float)vf_mel_window(&settings, j);
    return g;
}

void vf_griffin_lim_close(vf_griffin_lim *g) {
    if (!g)
        return;
    vf_mel_close(g->mel);
    VF_FREE_ALL(g->forward, g->inverse, g->spectrum, g->window, g);
}

// Gives a frame of the guess its wanted magnitudes, and adds it to the newest signal.
static void project_frame(vf_griffin_lim *g, int64_t t) {
    const vf_mel_settings *s = &g->settings;
    const float *magnitudes = g->magnitudes + t * vf_mel_bins(s);
    for (int j = 0; j < s->fft_size; j++)
        g->frame[j] = g->window[j] * g->guess[t * s->hop + j];
    kiss_fftr(g->forward, g->frame, g->spectrum);
    for (int bin = 0; bin < vf_mel_bins(s); bin++) {
        kiss_fft_cpx z = g->spectrum[bin];
        float gain = magnitudes[bin] / sqrtf(z.r * z.r + z.i * z.i + 1e-24F) / (float)s->fft_size;
        g->spectrum[bin] = (kiss_fft_cpx){gain * z.r, gain * z.i};
    }
    kiss_fftri(g->inverse, g->spectrum, g->frame);
    for (int j = 0; j < s->fft_size; j++) {
        g->newest[j] += g->window[j] * g->frame[j];
        g->coverage[j] += g->window[j] * g->window[j];
    }
}

// Drops the first `count` samples of the overlap, and brings as many empty ones in at its end.
static void advance(vf_griffin_lim *g, int count) {
    int length = overlap_length(&g->settings), kept = length - count;
    memmove(g->newest, g->newest + count, (size_t)kept * sizeof(float));
    memmove(g->coverage, g->coverage + count, (size_t)kept * sizeof(float));
    for (int j = kept; j < length; j++) {
        g->newest[j] = 0;
        g->coverage[j] = 1e-3F;
    }
}

// Makes the next round's guess of samples that no later frame reaches.
static void finish_samples(vf_griffin_lim *g, int64_t first, int count, bool has_previous) {
    float *guess = g->guess + first, *previous = g->previous + first;
    for (int j = 0; j < count; j++) {
        float sample = g->newest[j] / g->coverage[j];
        guess[j] = sample + (has_previous ? MOMENTUM * (sample - previous[j]) : 0);
        previous[j] = sample;
    }
    advance(g, count);
}

const float *vf_griffin_lim_run(vf_griffin_lim *g, const float *frames, int64_t count) {
    const vf_mel_settings *s = &g->settings;
    int64_t length = signal_length(s, count);
    for (int64_t i = 0; i < length; i++)
        g->guess[i] = vf_random_signed(0, (uint64_t)i);
    for (int64_t t = 0; t < count; t++) {
        for (int band = 0; band < s->bands; band++)
            g->frame[band] =
                fminf(frames[t * s->bands + band], (s->is_power ? 2 : 1) * LOUDEST_LOG_MEL);
        vf_mel_invert(g->mel, g->frame, g->magnitudes + t * vf_mel_bins(s));
    }
    advance(g, overlap_length(s));
    for (int round = 0; round < ROUNDS; round++) {
        for (int64_t t = 0; t < count; t++) {
            project_frame(g, t);
            finish_samples(g, t * s->hop, s->hop, round > 0);
        }
        finish_samples(g, count * s->hop, s->fft_size, round > 0);
    }
    return g->previous + s->reflected;
}
