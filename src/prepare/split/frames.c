// The features are mel cepstra of the telephone band, which every recording has, and their slopes.
#include "prepare/split/frames.h"

enum {
    FIXED_POINT = 256,                 // of cepstra that are not yet normalised
    VOICE_FRAMES = 30 * VF_FRAME_RATE, // normalised together
    WINDOW_MILLISECONDS = 23,
};

#define FLOOR_SHARE 0.003F // of the speech's amplitude: hides both noise and its absence

// Voices agree most in loudness and the spectrum's broad shape, and least in its fine detail.
#define LOUDNESS_WEIGHT 1.5F
#define DETAIL_DISCOUNT 0.15F

vf_mel_settings vf_frame_settings(int rate, double amplitude) {
    int hop = rate / VF_FRAME_RATE;
    return (vf_mel_settings){.rate = rate,
                             .fft_size = VF_FRAME_FFT_SIZE,
                             .hop = hop,
                             .window_size = rate * WINDOW_MILLISECONDS / 1000,
                             .bands = VF_FRAME_BANDS,
                             .reflected = (VF_FRAME_FFT_SIZE - hop) / 2,
                             .low_hz = 100,
                             .high_hz = 3800,
                             .floor = fmaxf((float)amplitude * FLOOR_SHARE, 1e-30F)};
}

vf_cosines vf_cosines_make(void) {
    vf_cosines made;
    for (int c = 0; c < VF_CEPSTRA; c++)
        for (int band = 0; band < VF_FRAME_BANDS; band++)
            made.at[c][band] =
                (float)cos(VF_PI * c * (band + 0.5) / VF_FRAME_BANDS) / VF_FRAME_BANDS;
    return made;
}

vf_frame vf_frame_of(const vf_cosines *cosines, const float *mels) {
    vf_frame frame = {0};
    for (int c = 0; c < VF_CEPSTRA; c++) {
        float sum = 0;
        for (int band = 0; band < VF_FRAME_BANDS; band++)
            sum += cosines->at[c][band] * mels[band];
        frame.features[c] = (int16_t)fmaxf(INT16_MIN / 2, fminf(sum * FIXED_POINT, INT16_MAX / 2));
    }
    return frame;
}

void vf_frame_point(vf_frame *frame, const float *vector) {
    float squares = 1e-9F;
    for (int i = 0; i < VF_FEATURES; i++)
        squares += vector[i] * vector[i];
    float scale = VF_FEATURE_LENGTH / sqrtf(squares);
    for (int i = 0; i < VF_FEATURES; i++)
        frame->features[i] = (int16_t)(vector[i] * scale);
}

// Gives each feature the same mean and spread over the sound of one voice.
static void normalise_voice(vf_frame *frames, int count) {
    float mean[VF_FEATURES], scale[VF_FEATURES];
    for (int i = 0; i < VF_FEATURES; i++) {
        double sum = 0, squares = 0, sounding = 1e-9;
        for (const vf_frame *frame = frames; frame < frames + count; frame++) {
            double value = frame->hushed ? 0 : frame->features[i];
            sum += value;
            squares += value * value;
            sounding += !frame->hushed;
        }
        float weight =
            i % VF_CEPSTRA ? 1 / (1 + DETAIL_DISCOUNT * (float)(i % VF_CEPSTRA)) : LOUDNESS_WEIGHT;
        mean[i] = (float)(sum / sounding);
        scale[i] = weight / (float)sqrt(1 + fmax(0, (squares - sum * mean[i]) / sounding));
    }
    for (vf_frame *frame = frames; frame < frames + count; frame++) {
        float vector[VF_FEATURES];
        for (int i = 0; i < VF_FEATURES; i++)
            vector[i] = ((float)frame->features[i] - mean[i]) * scale[i];
        vf_frame_point(frame, vector);
    }
}

void vf_frames_finish(vf_frames *list) {
    vf_frame *frames = list->items;
    int64_t count = list->count, voices = vf_ceil_div(count, VOICE_FRAMES);
    for (int64_t t = 0; t < count; t++)
        for (int c = 0; c < VF_CEPSTRA; c++)
            frames[t].features[VF_CEPSTRA + c] =
                (int16_t)(frames[vf_min(t + 1, count - 1)].features[c] -
                          frames[vf_max(t - 1, 0)].features[c]);
    for (int64_t v = 0; v < voices; v++) {
        int64_t first = count * v / voices;
        normalise_voice(frames + first, (int)(count * (v + 1) / voices - first));
    }
}

bool vf_frames_pool(const vf_frames *frames, int stride, vf_frames *pooled, vf_error *error) {
    if (!VF_RESERVE(*pooled, vf_ceil_div(frames->count, stride), error))
        return false;
    for (int first = 0; first < frames->count; first += stride) {
        vf_frame pool = {.hushed = true, .paused = true};
        float sum[VF_FEATURES] = {0};
        for (int t = first; t < vf_min(first + stride, frames->count); t++) {
            const vf_frame *frame = &frames->items[t];
            for (int i = 0; i < VF_FEATURES; i++)
                sum[i] += frame->features[i];
            pool.hushed &= frame->hushed;
            pool.paused &= frame->paused;
            pool.after = (uint8_t)vf_max(pool.after, frame->after);
        }
        vf_frame_point(&pool, sum);
        pooled->items[pooled->count++] = pool;
    }
    return true;
}
