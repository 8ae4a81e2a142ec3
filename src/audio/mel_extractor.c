#include "audio/mel_extractor.h"

#include "base/memory.h"
#include "base/random.h"

enum { BLOCK_FRAMES = 256 };

static int64_t block_samples(const vf_mel_settings *s) {
    return (int64_t)BLOCK_FRAMES * s->hop + s->fft_size;
}

bool vf_mel_extractor_open(vf_mel_extractor *extractor, vf_mel_settings settings, vf_error *error) {
    *extractor = (vf_mel_extractor){settings, vf_mel_open(settings, error),
                                    vf_alloc(block_samples(&settings), sizeof(float), error)};
    return extractor->mel && extractor->samples;
}

void vf_mel_extractor_close(vf_mel_extractor *extractor) {
    vf_mel_close(extractor->mel);
    vf_free(extractor->samples);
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

static bool extract(vf_mel_extractor *extractor, stretch signal, int64_t first, int64_t count,
                    float *frames, vf_error *error) {
    const vf_mel_settings *s = &extractor->settings;
    for (int64_t done = 0; done < count; done += BLOCK_FRAMES) {
        int64_t block = vf_min(BLOCK_FRAMES, count - done);
        // The mirror image in a centred last frame can reach one sample before that frame.
        int64_t start = vf_max(0, (first + done) * s->hop - s->reflected - 1);
        int64_t samples = block * s->hop + s->fft_size;
        vf_excerpt excerpt = {extractor->samples, start, signal.length};
        if (!vf_recording_read(signal.recording, signal.first + start, samples, extractor->samples,
                               error))
            return false;
        for (int64_t i = vf_max(signal.length - signal.padding - start, 0); i < samples; i++)
            extractor->samples[i] = 0;
        for (int64_t i = 0; extractor->dither > 0 && i < samples; i++)
            extractor->samples[i] +=
                extractor->dither / 2 *
                (1 + vf_random_signed(extractor->dither_key, (uint64_t)(start + i)));
        for (int64_t i = 0; extractor->clamps && i < samples; i++)
            extractor->samples[i] = fmaxf(-1, fminf(extractor->samples[i], 1));
        vf_mel_frames(extractor->mel, excerpt, first + done, block,
                      frames + done * vf_mel_channels(s));
    }
    return true;
}

bool vf_extract_mels(vf_mel_extractor *extractor, vf_recording *recording, int64_t first,
                     int64_t count, float *frames, vf_error *error) {
    stretch whole = {recording, 0, extended_length(&extractor->settings, recording)};
    return extract(extractor, whole, first, count, frames, error);
}

bool vf_extract_segment_mels(vf_mel_extractor *extractor, vf_recording *recording,
                             int64_t first_sample, int64_t samples, float *frames,
                             vf_error *error) {
    return vf_extract_padded_mels(extractor, recording, first_sample, samples, samples, frames,
                                  error);
}

bool vf_extract_padded_mels(vf_mel_extractor *extractor, vf_recording *recording,
                            int64_t first_sample, int64_t samples, int64_t padded, float *frames,
                            vf_error *error) {
    return extract(extractor, (stretch){recording, first_sample, padded, padded - samples}, 0,
                   vf_mel_frame_count(&extractor->settings, padded), frames, error);
}
