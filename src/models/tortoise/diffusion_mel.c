// The mel that the diffusion decoder takes of a voice: Tacotron 2's, at 24000 Hz in 100 bands.
#include "audio/sinc.h"
#include "models/tortoise/diffusion.h"

// A few samples more than are kept, which the resampler's last taps reach.
enum { READ_SAMPLES = DIFFUSION_VOICE_SAMPLES / 160 * 147 + 16 };
_Static_assert(DIFFUSION_RATE * 147 == DIFFUSION_SOURCE_RATE * 160, "the rates' ratio");

static const vf_mel_settings settings = {.rate = DIFFUSION_RATE,
                                         .fft_size = 1024,
                                         .hop = DIFFUSION_HOP,
                                         .window_size = 1024,
                                         .bands = DIFFUSION_BANDS,
                                         .reflected = 512,
                                         .high_hz = DIFFUSION_RATE / 2.0,
                                         .floor = 1e-5F};

bool vf_diffusion_mel_open(diffusion_mel_reader *r, vf_error *error) {
    int64_t resampled = vf_resampled_count(READ_SAMPLES, DIFFUSION_SOURCE_RATE, DIFFUSION_RATE);
    r->mel = vf_mel_open(settings, error);
    r->samples = vf_alloc_reserved(READ_SAMPLES, sizeof(float), error);
    r->resampled = vf_alloc_reserved(resampled, sizeof(float), error);
    r->frames = vf_alloc_reserved(DIFFUSION_VOICE_FRAMES, sizeof(float[DIFFUSION_BANDS]), error);
    return error->status == VF_OK;
}

void vf_diffusion_mel_close(diffusion_mel_reader *r) {
    vf_mel_close(r->mel);
    vf_free(r->samples);
    vf_free(r->resampled);
    vf_free(r->frames);
    *r = (diffusion_mel_reader){0};
}

static void clamp(float *samples, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        samples[i] = fmaxf(-1, fminf(samples[i], 1));
}

const float *vf_diffusion_mel_read(diffusion_mel_reader *r, vf_recording *recording,
                                   vf_error *error) {
    int64_t count = recording ? vf_min(vf_recording_length(recording), READ_SAMPLES) : 0;
    if (recording && !vf_recording_read(recording, 0, count, r->samples, error))
        return NULL;
    clamp(r->samples, count);
    memset(r->resampled, 0, sizeof(float[DIFFUSION_VOICE_SAMPLES]));
    vf_sinc_resample(r->samples, count, DIFFUSION_SOURCE_RATE, r->resampled, DIFFUSION_RATE);
    clamp(r->resampled, DIFFUSION_VOICE_SAMPLES);
    vf_mel_frames(r->mel, (vf_excerpt){r->resampled, 0, DIFFUSION_VOICE_SAMPLES}, 0,
                  DIFFUSION_VOICE_FRAMES, r->frames);
    return r->frames;
}
