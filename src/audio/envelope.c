#include "audio/envelope.h"

#include "base/memory.h"

enum { BLOCK_SAMPLES = 16384, DECIBELS = 160, FLAT_RUN = 3 };

// Silence is 40 dB below the loudest frames. In a noisy room it is 6 dB above the noise, but always
// 25 dB below them.
enum { TYPICAL_DEPTH = 40, ABOVE_NOISE = 6, MIN_DEPTH = 25 };
#define LOUDEST_SHARE 0.01
#define NOISE_SHARE 0.05
#define FULL_SCALE 0.99F

static float frame_power(const float *samples, int64_t count, float *peak) {
    float sum = 0, squares = 0, highest = *peak, origin = samples[0];
#pragma omp simd reduction(+ : sum, squares) reduction(max : highest)
    for (int64_t i = 0; i < count; i++) {
        float x = samples[i] - origin;
        sum += x;
        squares += x * x;
        highest = fabsf(samples[i]) > highest ? fabsf(samples[i]) : highest;
    }
    *peak = highest;
    return fmaxf(0, (squares - sum * sum / (float)count) / (float)count);
}

static int64_t count_clipped(const float *samples, int64_t count) {
    int64_t clipped = 0, run = 0;
    for (int64_t i = 0; i < count; i++) {
        float size = fabsf(samples[i]);
        run = size < FULL_SCALE ? 0 : run && samples[i] == samples[i - 1] ? run + 1 : 1;
        clipped += run == FLAT_RUN ? FLAT_RUN : run > FLAT_RUN || size > 1;
    }
    return clipped;
}

// How many decibels below `top` lies the frame that a share of the others are louder than.
static int depth_at(const int *frames_at_depth, int frames, double share) {
    int depth = 0;
    for (int seen = frames_at_depth[0]; seen <= share * frames && depth < DECIBELS - 1;)
        seen += frames_at_depth[++depth];
    return depth;
}

static float quiet_power(const vf_envelope *e) {
    float top = e->peak * e->peak;
    int frames_at_depth[DECIBELS] = {0}, counted = 0;
    for (int t = 0; t < e->frames; t++) {
        if (e->power[t] > 0) { // digital silence says nothing about the room
            frames_at_depth[(int)fmaxf(0, fminf(10 * log10f(top / e->power[t]), DECIBELS - 1))]++;
            counted++;
        }
    }
    int loud = depth_at(frames_at_depth, counted, LOUDEST_SHARE);
    int noise = depth_at(frames_at_depth, counted, 1 - NOISE_SHARE);
    int64_t depth = vf_clamp(noise - ABOVE_NOISE, loud + MIN_DEPTH, loud + TYPICAL_DEPTH);
    return fmaxf(top * powf(10, (float)-depth / 10), 1e-30F);
}

static bool measure(vf_envelope *e, vf_recording *recording, vf_error *error) {
    int64_t rate = vf_recording_rate(recording), length = vf_recording_length(recording);
    int block_frames = (int)(BLOCK_SAMPLES / (rate / VF_ENVELOPE_RATE + 1));
    float samples[BLOCK_SAMPLES];
    for (int t = 0; t < e->frames;) {
        int end = (int)vf_min(t + block_frames, e->frames);
        int64_t first = t * rate / VF_ENVELOPE_RATE, count = end * rate / VF_ENVELOPE_RATE - first;
        if (!vf_recording_read(recording, first, count, samples, error))
            return false;
        float peak = 0;
        for (; t < end; t++) {
            int64_t from = t * rate / VF_ENVELOPE_RATE;
            int64_t to = vf_min((t + 1) * rate / VF_ENVELOPE_RATE, length);
            e->power[t] = frame_power(samples + (from - first), to - from, &peak);
        }
        e->clipped_samples += peak < FULL_SCALE ? 0 : count_clipped(samples, count);
        e->peak = fmaxf(e->peak, peak);
    }
    return true;
}

bool vf_envelope_measure(vf_envelope *e, vf_recording *recording, vf_error *error) {
    int64_t rate = vf_recording_rate(recording), length = vf_recording_length(recording);
    *e = (vf_envelope){.frames = (int)vf_ceil_div(length * VF_ENVELOPE_RATE, rate),
                       .seconds = (double)length / (double)rate};
    e->power = vf_alloc(e->frames, sizeof *e->power, error);
    if (!e->power || !measure(e, recording, error))
        return false;
    e->quiet = quiet_power(e);
    return true;
}

void vf_envelope_free(vf_envelope *e) {
    vf_free(e->power);
    *e = (vf_envelope){0};
}

bool vf_envelope_is_silent(const vf_envelope *e) {
    bool varies = false;
    for (int t = 0; t < e->frames && !varies; t++)
        varies = e->power[t] >= e->quiet;
    return !varies || e->peak < VF_SILENT_AMPLITUDE;
}

static int frame_at(const vf_envelope *e, double frames) {
    return (int)vf_clamp((int64_t)frames, 0, e->frames);
}

vf_span vf_envelope_sound(const vf_envelope *e, vf_span span) {
    int first = frame_at(e, span.start * VF_ENVELOPE_RATE);
    int end = frame_at(e, ceil(span.end * VF_ENVELOPE_RATE));
    while (first < end && e->power[first] < e->quiet)
        first++;
    while (first < end && e->power[end - 1] < e->quiet)
        end--;
    if (first == end)
        return (vf_span){span.start, span.start};
    return (vf_span){fmax(span.start, (double)first / VF_ENVELOPE_RATE),
                     fmin(span.end, (double)end / VF_ENVELOPE_RATE)};
}

double vf_envelope_loudness(const vf_envelope *e, vf_span span) {
    double sum = 0;
    int count = 0, end = frame_at(e, ceil(span.end * VF_ENVELOPE_RATE));
    for (int t = frame_at(e, span.start * VF_ENVELOPE_RATE); t < end; t++) {
        sum += e->power[t] < e->quiet ? 0 : e->power[t];
        count += e->power[t] >= e->quiet;
    }
    return count ? sum / count : 0;
}
