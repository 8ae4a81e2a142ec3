// The envelope's silence is safe to leave out, but noise and breath hide many pauses from it. So a
// gap is judged by the hush around it, whose level follows the speech and the noise nearby.
#include "prepare/split/gaps.h"

enum { BLOCK_FRAMES = 50, SPEECH_REACH = 200, NOISE_REACH = 500, SMOOTHED_FRAMES = 5 };

// A hush is 30 dB below the speech. In noise it is 4 dB above that, but always 12 dB below.
#define TYPICAL_HUSH 1e-3F
#define ABOVE_NOISE 2.5F
#define LOUDEST_HUSH 0.06F

// Noise may also come and go. It is known by staying within 3 dB, at least 13 dB below the speech.
// Its edges are only a hush, since a word's soft end may lie under them.
enum { STEADY_FRAMES = 20, STEADY_EDGE = 12 };
#define STEADY_RANGE 2.0F
#define LOUDEST_STEADY_HUSH 0.05F

#define COST_OF_NO_PAUSE 12
#define HALF_PAUSE_SECONDS 0.06F // halves that cost
#define COST_PER_DECIBEL 0.15F   // above silence, and a quarter of that for the noise in a pause

static float smoothed_power(const vf_envelope *e, int frame) {
    float sum = 0;
    for (int t = frame - SMOOTHED_FRAMES / 2; t <= frame + SMOOTHED_FRAMES / 2; t++)
        sum += e->power[vf_clamp(t, 0, e->frames - 1)];
    return sum / SMOOTHED_FRAMES;
}

// The powers below which the frames around one are hushed.
typedef struct {
    float any, steady;
} hush_limits;

static hush_limits hush_limits_at(const vf_envelope *e, int frame, float loudness) {
    float speech = 0, noise = INFINITY;
    int end = (int)vf_min(frame + NOISE_REACH, e->frames);
    for (int t = (int)vf_max(0, frame - NOISE_REACH); t < end; t += SMOOTHED_FRAMES) {
        float power = smoothed_power(e, t);
        noise = power < noise ? power : noise;
        speech = power > speech && abs(t - frame) <= SPEECH_REACH ? power : speech;
    }
    float any = fmaxf(speech * TYPICAL_HUSH, fminf(noise * ABOVE_NOISE, speech * LOUDEST_HUSH));
    return (hush_limits){fmaxf(any, e->quiet), fmaxf(speech, loudness) * LOUDEST_STEADY_HUSH};
}

// Whether the frames from `first` on are more even than speech ever is.
static bool is_steady(const vf_envelope *e, int first, float limit) {
    float min = INFINITY, max = 0;
    if (first + STEADY_FRAMES > e->frames)
        return false;
    for (int t = first + SMOOTHED_FRAMES / 2; t < first + STEADY_FRAMES - SMOOTHED_FRAMES / 2;
         t++) {
        float power = smoothed_power(e, t);
        min = power < min ? power : min;
        max = power > max ? power : max;
        if (max > limit || max > min * STEADY_RANGE)
            return false;
    }
    return true;
}

static void find_levels(vf_gaps *gaps, vf_level level_of_noise) {
    const vf_envelope *e = gaps->envelope;
    float loudness = (float)vf_envelope_loudness(e, (vf_span){0, e->seconds});
    hush_limits limits = {0};
    for (int t = 0, steady_since = 0, steady_until = 0; t < e->frames; t++) {
        if (t % BLOCK_FRAMES == 0)
            limits = hush_limits_at(e, t + BLOCK_FRAMES / 2, loudness);
        if (is_steady(e, t, limits.steady)) {
            steady_since = t > steady_until ? t : steady_since;
            steady_until = t + STEADY_FRAMES;
        }
        if (e->power[t] < e->quiet)
            gaps->levels[t] = VF_LEVEL_SILENCE;
        else if (t >= steady_since + STEADY_EDGE && t < steady_until - STEADY_EDGE)
            gaps->levels[t] = level_of_noise;
        else if (t < steady_until || e->power[t] < limits.any || smoothed_power(e, t) < limits.any)
            gaps->levels[t] = VF_LEVEL_HUSH;
    }
}

// Hush on one side only counts for less, so that a noisy pause is cut in its middle.
static float pause_around(const vf_gaps *gaps, int first, int end) {
    int before = 0, after = 0;
    while (before < BLOCK_FRAMES && vf_is_hushed(gaps, first - before - 1))
        before++;
    while (after < BLOCK_FRAMES && vf_is_hushed(gaps, end + after))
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
    if (first == 0 || end == e->frames) // the recording's own ends are as good as any pause
        gap = (vf_gap){first, end, .pause = 1};
    else if (!vf_gap_is_pause(&gap))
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

static int end_of_run(const vf_gaps *gaps, int frame, bool silent) {
    while (frame < gaps->envelope->frames && (gaps->levels[frame] == VF_LEVEL_SILENCE) == silent)
        frame++;
    return frame;
}

bool vf_gaps_find(vf_gaps *gaps, const vf_envelope *e, vf_level level_of_noise, vf_error *error) {
    *gaps = (vf_gaps){.levels = vf_alloc(e->frames, sizeof *gaps->levels, error), .envelope = e};
    if (!gaps->levels)
        return false;
    find_levels(gaps, level_of_noise);
    for (int silence = 0;;) {
        int sound = end_of_run(gaps, silence, true);
        if (!add_gap(gaps, silence, sound, error))
            return false;
        if (sound == e->frames)
            break;
        silence = end_of_run(gaps, sound, false);
        if (!add_dips(gaps, sound, silence, error))
            return false;
    }
    return true;
}

void vf_gaps_free(vf_gaps *gaps) {
    vf_free(gaps->all.items);
    vf_free(gaps->levels);
    *gaps = (vf_gaps){0};
}
