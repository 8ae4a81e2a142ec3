#include "audio/mel_extractor.h"

#include "base/memory.h"
#include "base/random.h"

enum { BLOCK_SAMPLES = 16384 };

static int64_t block_frames(const vf_mel_settings *s) {
    return vf_round_up(vf_ceil_div(BLOCK_SAMPLES, s->hop), VF_LANES);
}

static int64_t block_samples(const vf_mel_settings *s) {
    return block_frames(s) * s->hop + s->fft_size;
}

bool vf_mel_extractor_open(vf_mel_extractor *extractor, vf_mel_settings settings, vf_error *error) {
    *extractor = (vf_mel_extractor){settings, vf_mel_open(settings, error)};
    vf_charge(vf_mel_fork_bytes(extractor->mel) +
              block_samples(&settings) * (int64_t)sizeof(float));
    return extractor->mel != NULL;
}

void vf_mel_extractor_close(vf_mel_extractor *extractor) {
    vf_mel_close(extractor->mel);
    *extractor = (vf_mel_extractor){0};
}

static int64_t extended_length(const vf_mel_settings *s, const vf_recording *recording) {
    return vf_max(vf_recording_length(recording), vf_round_up(s->reflected + 1, s->hop));
}

int64_t vf_mel_extractor_frames(const vf_mel_extractor *extractor, const vf_recording *recording) {
    const vf_mel_settings *s = &extractor->settings;
    return vf_mel_frame_count(s, extended_length(s, recording));
}

typedef struct {
    vf_recording *recording;
    int64_t first, length;
    int64_t padding; // of that length, the silence at its end
} stretch;

static bool read_stretch(const vf_mel_extractor *extractor, stretch signal, int64_t start,
                         int64_t count, float *samples, vf_error *error) {
    if (!vf_recording_read(signal.recording, signal.first + start, count, samples, error))
        return false;
    for (int64_t i = vf_max(signal.length - signal.padding - start, 0); i < count; i++)
        samples[i] = 0;
    const float half_dither = extractor->dither / 2;
    for (int64_t i = 0; half_dither > 0 && i < count; i++)
        samples[i] +=
            half_dither * (1 + vf_random_signed(extractor->dither_key, (uint64_t)(start + i)));
    if (extractor->clamps) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            samples[i] = samples[i] < -1 ? -1 : samples[i] > 1 ? 1 : samples[i];
    }
    return true;
}

// Blocks overlap. What they share is kept, since a step back would restart a resampler or a
// decoder.
static bool extract(const vf_mel_extractor *extractor, stretch signal, int64_t first, int64_t count,
                    float *frames, vf_error *error) {
    const vf_mel_settings *s = &extractor->settings;
    vf_mel *mel = vf_mel_fork(extractor->mel, error);
    float *samples = vf_alloc(block_samples(s), sizeof *samples, error);
    bool ok = mel && samples;
    for (int64_t done = 0, held = 0, last_start = 0; ok && done < count; done += block_frames(s)) {
        int64_t block = vf_min(block_frames(s), count - done);
        // The mirror image in a centred last frame can reach one sample before that frame.
        int64_t start = vf_max(0, (first + done) * s->hop - s->reflected - 1);
        int64_t kept = vf_max(last_start + held - start, 0);
        memmove(samples, samples + (held - kept), (size_t)kept * sizeof *samples);
        held = vf_max(block * s->hop + s->fft_size, kept);
        last_start = start;
        ok = read_stretch(extractor, signal, start + kept, held - kept, samples + kept, error);
        vf_mel_frames(mel, (vf_excerpt){samples, start, signal.length}, first + done, block,
                      frames + done * vf_mel_channels(s));
    }
    vf_mel_close(mel);
    vf_free(samples);
    return ok;
}

bool vf_extract_mels(const vf_mel_extractor *extractor, vf_recording *recording, int64_t first,
                     int64_t count, float *frames, vf_error *error) {
    stretch whole = {recording, 0, extended_length(&extractor->settings, recording)};
    return extract(extractor, whole, first, count, frames, error);
}

bool vf_extract_segment_mels(const vf_mel_extractor *extractor, vf_recording *recording,
                             int64_t first_sample, int64_t samples, float *frames,
                             vf_error *error) {
    return vf_extract_padded_mels(extractor, recording, first_sample, samples, samples, frames,
                                  error);
}

bool vf_extract_padded_mels(const vf_mel_extractor *extractor, vf_recording *recording,
                            int64_t first_sample, int64_t samples, int64_t padded, float *frames,
                            vf_error *error) {
    return extract(extractor, (stretch){recording, first_sample, padded, padded - samples}, 0,
                   vf_mel_frame_count(&extractor->settings, padded), frames, error);
}
