// The envelope's silence is safe to leave out, but noise and breath hide many pauses from it. So a
// gap is judged by the hush around it, whose level follows the speech and the noise nearby.
#include "data/split/gaps.h"

#include <math.h>
#include <stdlib.h>

enum { BLOCK_FRAMES = 50, SPEECH_REACH = 200, NOISE_REACH = 500, SMOOTHED_FRAMES = 5 };

// A hush is 30 dB below the speech. In noise it is 4 dB above that, but always 12 dB below.
#define USUAL_HUSH 1e-3F
#define ABOVE_NOISE 2.5F
#define LOUDEST_HUSH 0.06F

#define COST_OF_NO_PAUSE 12
#define HALF_PAUSE_SECONDS 0.06F // halves that cost
#define COST_PER_DECIBEL 0.15F   // above silence, and a quarter of that for the noise in a pause

static float smoothed_power(const vf_envelope *e, int frame) {
    float sum = 0;
    for (int t = frame - SMOOTHED_FRAMES / 2; t <= frame + SMOOTHED_FRAMES / 2; t++)
        sum += e->power[vf_clamp(t, 0, e->frames - 1)];
    return sum / SMOOTHED_FRAMES;
}

static float hush_level(const vf_envelope *e, int frame) {
    float speech = 0, noise = INFINITY;
    int end = (int)vf_min(frame + NOISE_REACH, e->frames);
    for (int t = (int)vf_max(0, frame - NOISE_REACH); t < end; t += SMOOTHED_FRAMES) {
        float power = smoothed_power(e, t);
        noise = power < noise ? power : noise;
        speech = power > speech && abs(t - frame) <= SPEECH_REACH ? power : speech;
    }
    float level = fmaxf(speech * USUAL_HUSH, fminf(noise * ABOVE_NOISE, speech * LOUDEST_HUSH));
    return fmaxf(level, e->quiet);
}

static void mark_hush(vf_gaps *gaps) {
    const vf_envelope *e = gaps->envelope;
    float level = 0;
    for (int t = 0; t < e->frames; t++) {
        if (t % BLOCK_FRAMES == 0)
            level = hush_level(e, t + BLOCK_FRAMES / 2);
        gaps->hushed[t] = e->power[t] < level || smoothed_power(e, t) < level;
    }
}

// Hush on one side only counts for less, so that a noisy pause is cut in its middle.
static float pause_around(const vf_gaps *gaps, int first, int end) {
    int before = 0, after = 0;
    while (before < BLOCK_FRAMES && first - before > 0 && gaps->hushed[first - before - 1])
        before++;
    while (after < BLOCK_FRAMES && end + after < gaps->envelope->frames &&
           gaps->hushed[end + after])
        after++;
    int64_t frames = end - first + (before + after) / 2 + vf_min(before, after);
    return (float)frames / VF_ENVELOPE_RATE;
}

static bool add_gap(vf_gaps *gaps, int first, int end, vf_error *error) {
    const vf_envelope *e = gaps->envelope;
    vf_gap gap = {first, end, pause_around(gaps, first, end)};
    gap.cost = COST_OF_NO_PAUSE / (1 + gap.pause / HALF_PAUSE_SECONDS);
    if (first == end)
        gap.cost += COST_PER_DECIBEL * 10 * log10f(fmaxf(1, smoothed_power(e, first) / e->quiet)) /
                    (vf_gap_is_pause(&gap) ? 4 : 1);
    if (!vf_gap_is_pause(&gap))
        gap.doubt = "there is no pause to cut at";
    return VF_PUSH(gaps->all, error, gap);
}

// The quietest moment in each short part of an unbroken sound.
static bool add_dips(vf_gaps *gaps, int first, int end, vf_error *error) {
    enum { PART = VF_GAP_SPACING / 2 };
    for (int part = first + PART / 2; part + PART < end; part += PART) {
        int dip = part;
        for (int t = part + 1; t < part + PART; t++)
            if (smoothed_power(gaps->envelope, t) < smoothed_power(gaps->envelope, dip))
                dip = t;
        if (!add_gap(gaps, dip, dip, error))
            return false;
    }
    return true;
}

static int end_of_run(const vf_envelope *e, int frame, bool silent) {
    while (frame < e->frames && (e->power[frame] < e->quiet) == silent)
        frame++;
    return frame;
}

bool vf_gaps_find(vf_gaps *gaps, const vf_envelope *e, vf_error *error) {
    *gaps = (vf_gaps){.hushed = vf_alloc(e->frames, sizeof *gaps->hushed, error), .envelope = e};
    if (!gaps->hushed)
        return false;
    mark_hush(gaps);
    for (int silence = 0;;) {
        int sound = end_of_run(e, silence, true);
        if (!add_gap(gaps, silence, sound, error))
            return false;
        if (sound == e->frames)
            break;
        silence = end_of_run(e, sound, false);
        if (!add_dips(gaps, sound, silence, error))
            return false;
    }
    // The recording's own ends are as good as any pause.
    vf_gap *ends[] = {gaps->all.items, gaps->all.items + gaps->all.count - 1};
    for (int i = 0; i < VF_COUNT(ends); i++)
        *ends[i] = (vf_gap){ends[i]->first, ends[i]->end, .pause = 1};
    return true;
}

void vf_gaps_free(vf_gaps *gaps) {
    vf_free(gaps->all.items);
    vf_free(gaps->hushed);
    *gaps = (vf_gaps){0};
}
