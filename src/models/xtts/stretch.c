#include "models/xtts/stretch.h"

#include "base/numbers.h"

static int64_t stretched(int64_t length, double ratio) {
    return (int64_t)((double)length * ratio);
}

static int64_t length_after(const xtts_stretch *s, int stages) {
    return stages ? stretched(length_after(s, stages - 1), s->ratios[stages - 1]) : s->count;
}

int64_t vf_xtts_stretched_frames(const xtts_stretch *s) {
    return length_after(s, XTTS_STRETCHES);
}

// A stage that leaves the length as it is only copies, but may stop doing so once there is more.
int64_t vf_xtts_settled_frames(const xtts_stretch *s) {
    int64_t length = s->count;
    for (const double *ratio = s->ratios; ratio < s->ratios + XTTS_STRETCHES; ratio++)
        if (*ratio != 1)
            length = stretched(length, *ratio) == length ? 0 : stretched(length - 1, *ratio);
    return length;
}

// Adds so much of one of the frames that the first `stages` make.
static void add_frame(const xtts_stretch *s, int stages, int64_t frame, float weight, float *sum) {
    if (!stages) {
        const float *latent = s->latents + frame * s->channels;
        for (int channel = 0; channel < s->channels; channel++)
            sum[channel] += weight * latent[channel];
        return;
    }
    int64_t length = length_after(s, stages - 1);
    double ratio = s->ratios[stages - 1];
    double place = stretched(length, ratio) == length
                       ? (double)frame
                       : fmax(((double)frame + 0.5) / ratio - 0.5, 0);
    float share = (float)(place - floor(place));
    add_frame(s, stages - 1, (int64_t)place, weight * (1 - share), sum);
    if (share > 0)
        add_frame(s, stages - 1, vf_min((int64_t)place + 1, length - 1), weight * share, sum);
}

void vf_xtts_read_stretched(const xtts_stretch *s, int64_t first, int64_t count, float *frames) {
    memset(frames, 0, (size_t)(count * s->channels) * sizeof *frames);
    for (int64_t i = 0; i < count; i++)
        add_frame(s, XTTS_STRETCHES, first + i, 1, frames + i * s->channels);
}
