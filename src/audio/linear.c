#include "audio/linear.h"

#include "base/logarithm.h"
#include "base/memory.h"

enum { BLOCK_FRAMES = 8 * VF_LANES };

struct vf_stft_extractor {
    vf_linear_settings settings;
    vf_mel *filters;
    vf_stft stft;
};

double vf_linear_window(const vf_linear_settings *s, int sample) {
    return sqrt(2.0 / vf_linear_overlaps(s)) * sin(VF_PI * (sample + 0.5) / s->mel.fft_size);
}

// In vectors: the mel's levels, the STFT's own, and the signal of a block of frames.
static int64_t scratch_size(const vf_stft_extractor *a) {
    const vf_mel_settings *s = &a->settings.mel;
    return s->bands + vf_stft_scratch_size(&a->stft) +
           vf_ceil_div((int64_t)BLOCK_FRAMES * s->hop + s->fft_size, VF_LANES);
}

vf_stft_extractor *vf_stft_extractor_open(vf_linear_settings settings, vf_error *error) {
    vf_stft_extractor *a = vf_alloc(1, sizeof *a, error);
    if (!a)
        return NULL;
    *a = (vf_stft_extractor){settings, vf_mel_open(settings.mel, error)};
    if (!a->filters || !vf_stft_open(&a->stft, settings.mel.fft_size, error)) {
        vf_stft_extractor_close(a);
        return NULL;
    }
    for (int j = 0; j < a->stft.size; j++)
        a->stft.window[j] = (float)vf_linear_window(&settings, j);
    vf_charge(scratch_size(a) * (int64_t)sizeof(vf_lanes));
    return a;
}

void vf_stft_extractor_close(vf_stft_extractor *a) {
    if (!a)
        return;
    vf_mel_close(a->filters);
    vf_stft_close(&a->stft);
    vf_free(a);
}

static void normalise(const vf_linear_settings *s, float reference_db, float *magnitudes,
                      int count) {
    const float quietest = powf(10, s->min_db / 20);
    const float share_a_neper = (float)(-20 / log(10) / s->min_db);
    const float share_at_one = 1 + reference_db / s->min_db;
#pragma omp simd
    for (int i = 0; i < count; i++) {
        float nepers = vf_log_of(magnitudes[i] > quietest ? magnitudes[i] : quietest);
        float share = share_at_one + share_a_neper * nepers;
        magnitudes[i] = share < 0 ? 0 : share > 1 ? 1 : share;
    }
}

// Of up to VF_LANES frames, though the signal must have them all.
static void extract_frames(const vf_stft_extractor *a, const float *signal, int count,
                           vf_lanes *scratch, float *linear, float *mel) {
    const vf_linear_settings *s = &a->settings;
    int bins = vf_mel_bins(&s->mel), bands = s->mel.bands;
    const float *frames[VF_LANES];
    for (int64_t lane = 0; lane < VF_LANES; lane++)
        frames[lane] = signal + lane * s->mel.hop;
    vf_lanes *levels = scratch, *magnitudes = vf_stft_powers(&a->stft, frames, scratch + bands);
    vf_powers_to_magnitudes(magnitudes, bins, 0);
    vf_mel_levels(a->filters, magnitudes, levels);
    vf_lanes_to_rows(magnitudes, bins, count, linear);
    vf_lanes_to_rows(levels, bands, count, mel);
    normalise(s, s->reference_db, linear, count * bins);
    normalise(s, s->reference_db - s->mel_gain_db, mel, count * bands);
}

// Returns the last sample as it was.
static float emphasise(float *samples, int64_t count, float previous, float factor) {
    for (int64_t i = 0; i < count; i++) {
        float sample = samples[i];
        samples[i] -= factor * previous;
        previous = sample;
    }
    return previous;
}

bool vf_extract_stft(const vf_stft_extractor *a, vf_recording *recording, int64_t frames,
                     float *linear, float *mel, vf_error *error) {
    const vf_mel_settings *s = &a->settings.mel;
    vf_lanes *scratch = vf_alloc(scratch_size(a), sizeof *scratch, error);
    if (!scratch)
        return false;
    int64_t kept = s->fft_size - s->hop, block = (int64_t)BLOCK_FRAMES * s->hop;
    float *signal = (float *)(scratch + s->bands + vf_stft_scratch_size(&a->stft)), previous = 0;
    bool ok = true;
    for (int64_t t = 0; ok && t < frames; t += VF_LANES) {
        if (t % BLOCK_FRAMES == 0) {
            int64_t present = vf_min(vf_recording_length(recording) - t * s->hop, block);
            memmove(signal, signal + block, (size_t)kept * sizeof(float));
            ok = vf_recording_read(recording, t * s->hop, block, signal + kept, error);
            previous = emphasise(signal + kept, present, previous, a->settings.preemphasis);
        }
        extract_frames(a, signal + t % BLOCK_FRAMES * s->hop, (int)vf_min(VF_LANES, frames - t),
                       scratch, linear + t * vf_mel_bins(s), mel + t * s->bands);
    }
    vf_free(scratch);
    return ok;
}
