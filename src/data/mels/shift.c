// The cost of a shift is 1 less the correlation of the two mels' changes: how much each group of
// bands rises or falls within a few frames. Level and scale drop out. Grouping averages away a
// prediction's noise and blur, and changes lack the slow swell that any two phrases share.
#include "data/mels/shift.h"

enum { GROUP_BANDS = 4 };

// In frames.
enum {
    LAG = 6,
    END_PROBE = 64,
    MARGIN = 16,    // of shifts beyond the possible ones, which give the best some rivals
    NEIGHBOURS = 5, // shifts this near share most of their changes, and are no rivals
    MAX_SHIFT = 2048,
    MAX_SHIFTS = MAX_SHIFT + 2 * MARGIN + 1,
};
_Static_assert(VF_PROBE_FRAMES + MAX_SHIFTS - 1 <= VF_MAX_HEARD_FRAMES, "the comparer is small");

#define MAX_COST 0.7F
#define CLEAR_SHARE 0.72F // of a rival's cost; another clip's mel gets 0.78 or more

typedef struct {
    vf_frame_range shifts;
    int64_t best;
    float costs[MAX_SHIFTS];
} search;

// Turns [frames][bands] into [frames - LAG][groups], in place.
static void take_changes(float *mel, vf_frame_range *frames, int bands) {
    int64_t groups = bands / GROUP_BANDS, count = frames->end - frames->first;
    for (int64_t at = 0; at < count * groups; at++) {
        const float *group = mel + at / groups * bands + at % groups * GROUP_BANDS;
        float sum = 0;
        for (int band = 0; band < GROUP_BANDS; band++)
            sum += group[band];
        mel[at] = sum;
    }
    for (int64_t at = 0; at < (count - LAG) * groups; at++)
        mel[at] = mel[at + LAG * groups] - mel[at];
    frames->end -= LAG;
}

static float correlation_of(const float *x, const float *y, int64_t count) {
    float xx = 0, yy = 0, xy = 0;
    for (int64_t i = 0; i < count; i++) {
        xx += x[i] * x[i];
        yy += y[i] * y[i];
        xy += x[i] * y[i];
    }
    return xx > 0 && yy > 0 ? xy / sqrtf(xx * yy) : 0;
}

static float cost_at(const search *s, int64_t shift) {
    return s->costs[shift - s->shifts.first];
}

static bool try_shifts(search *s, vf_comparer *c, vf_frame_range stored, int64_t audio_frames,
                       vf_error *error) {
    vf_frame_range heard = {vf_clamp(stored.first + s->shifts.first, 0, audio_frames),
                            vf_clamp(stored.end + s->shifts.end - 1, 0, audio_frames)};
    if (!vf_comparer_load(c, stored, heard, error))
        return false;
    int bands = c->mel->pair.bands, groups = bands / GROUP_BANDS;
    take_changes(c->stored, &stored, bands);
    take_changes(c->heard, &heard, bands);
    s->best = s->shifts.first;
    for (int64_t shift = s->shifts.first; shift < s->shifts.end; shift++) {
        int64_t first = vf_max(stored.first, heard.first - shift);
        int64_t common = vf_min(stored.end, heard.end - shift) - first;
        float cost = 1;
        if (common > 0 && 2 * common > stored.end - stored.first)
            cost -=
                correlation_of(c->stored + (first - stored.first) * groups,
                               c->heard + (first + shift - heard.first) * groups, common * groups);
        s->costs[shift - s->shifts.first] = cost;
        s->best = cost < cost_at(s, s->best) ? shift : s->best;
    }
    return true;
}

static bool best_beats(const search *s, int64_t rival) {
    float cost = cost_at(s, s->best);
    return cost <= MAX_COST && cost < CLEAR_SHARE * cost_at(s, rival);
}

static bool best_is_clear(const search *s) {
    for (int64_t shift = s->shifts.first; shift < s->shifts.end; shift++)
        if ((shift < s->best - NEIGHBOURS || shift > s->best + NEIGHBOURS) && !best_beats(s, shift))
            return false;
    return true;
}

// A centred frame lies half-way between two of the audio's, so the best may be one outside.
static bool best_is_within(const search *s, int64_t min, int64_t max) {
    return s->best >= min - 1 && s->best <= max + 1;
}

bool vf_find_shift(vf_comparer *c, int64_t audio_frames, int64_t *shift, vf_error *error) {
    int64_t frames = vf_min(c->mel->file.frames, audio_frames);
    int64_t max = vf_min(audio_frames - frames, MAX_SHIFT);
    search s = {.shifts = {-MARGIN, max + MARGIN + 1}};
    if (!try_shifts(&s, c, vf_probe_of(frames), audio_frames, error))
        return false;
    bool is_clear = best_is_clear(&s) && best_is_within(&s, 0, max);
    *shift = is_clear ? vf_clamp(s.best, 0, max) : VF_NO_SHIFT;

    // Another hop or rate, or another pace of speech, shows at the ends. A silent end tells
    // nothing.
    int64_t count = vf_clamp(frames / 3, 1, END_PROBE);
    const vf_frame_range ends[] = {{0, count}, {frames - count, frames}};
    for (int i = 0; i < VF_COUNT(ends) && *shift != VF_NO_SHIFT; i++) {
        s.shifts = (vf_frame_range){*shift - MARGIN, *shift + MARGIN + 1};
        if (!try_shifts(&s, c, ends[i], audio_frames, error))
            return false;
        if (!best_is_within(&s, *shift, *shift) && best_beats(&s, *shift))
            *shift = VF_NO_SHIFT;
    }
    return true;
}
