#include "audio/spectrogram.h"

#include "base/memory.h"
#include "base/random.h"

#include <math.h>

enum { BLOCK_FRAMES = 256 };

static int64_t block_samples(const vf_mel_settings *s) {
    return (int64_t)BLOCK_FRAMES * s->hop + s->fft_size;
}

bool vf_analyser_open(vf_analyser *analyser, vf_mel_settings settings, vf_error *error) {
    *analyser = (vf_analyser){settings, vf_mel_open(settings, error),
                              vf_alloc(block_samples(&settings), sizeof(float), error)};
    return analyser->mel && analyser->samples;
}

void vf_analyser_close(vf_analyser *analyser) {
    vf_mel_close(analyser->mel);
    vf_free(analyser->samples);
    *analyser = (vf_analyser){0};
}

int64_t vf_analyser_host_bytes(const vf_analyser *analyser) {
    return analyser->mel ? vf_mel_host_bytes(analyser->mel) + vf_bytes_of(analyser->samples) : 0;
}

static int64_t extended_length(const vf_mel_settings *s, const vf_recording *recording) {
    return vf_max(vf_recording_length(recording), vf_round_up(s->reflected + 1, s->hop));
}

int64_t vf_analyser_frame_count(const vf_analyser *analyser, const vf_recording *recording) {
    const vf_mel_settings *s = &analyser->settings;
    return vf_mel_frame_count(s, extended_length(s, recording));
}

typedef struct {
    vf_recording *recording;
    int64_t first, length;
} stretch;

static bool analyse(vf_analyser *analyser, stretch signal, int64_t first, int64_t count,
                    float *frames, vf_error *error) {
    const vf_mel_settings *s = &analyser->settings;
    for (int64_t done = 0; done < count; done += BLOCK_FRAMES) {
        int64_t block = vf_min(BLOCK_FRAMES, count - done);
        // The mirror image in a centred last frame can reach one sample before that frame.
        int64_t start = vf_max(0, (first + done) * s->hop - s->reflected - 1);
        int64_t samples = block * s->hop + s->fft_size;
        vf_excerpt excerpt = {analyser->samples, start, signal.length};
        if (!vf_recording_read(signal.recording, signal.first + start, samples, analyser->samples,
                               error))
            return false;
        for (int64_t i = 0; analyser->dither > 0 && i < samples; i++)
            analyser->samples[i] +=
                analyser->dither / 2 *
                (1 + vf_random_signed(analyser->dither_key, (uint64_t)(start + i)));
        for (int64_t i = 0; analyser->clamps && i < samples; i++)
            analyser->samples[i] = fmaxf(-1, fminf(analyser->samples[i], 1));
        vf_mel_frames(analyser->mel, excerpt, first + done, block, frames + done * s->bands);
    }
    return true;
}

bool vf_analyser_read(vf_analyser *analyser, vf_recording *recording, int64_t first, int64_t count,
                      float *frames, vf_error *error) {
    stretch whole = {recording, 0, extended_length(&analyser->settings, recording)};
    return analyse(analyser, whole, first, count, frames, error);
}

bool vf_analyser_read_stretch(vf_analyser *analyser, vf_recording *recording, int64_t first_sample,
                              int64_t samples, float *frames, vf_error *error) {
    return analyse(analyser, (stretch){recording, first_sample, samples}, 0,
                   vf_mel_frame_count(&analyser->settings, samples), frames, error);
}
