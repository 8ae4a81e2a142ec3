// The cost of a shift is 1 less the correlation over time, with each band's mean taken out. So the
// search is blind to level and scale, which are judged afterwards. The thresholds leave room for
// the blur of a predicted mel.
#include "data/mels/likeness.h"

#include <assert.h>

// In frames.
enum {
    PROBE = 224,
    END_PROBE = 64,
    MOST_SHIFT = 2048,
    MARGIN = 10,    // of shifts beyond the possible ones, which give the best some rivals
    NEIGHBOURS = 3, // a window spans four frames, so shifts this near are no rivals
    MOST_SHIFTS = MOST_SHIFT + 2 * MARGIN + 1,
};

enum { MOST_BANDS = 128, ZONE_BANDS = 10, BAND_REACH = 3, BAND_MOVES = 2 * BAND_REACH + 1 };

#define PLACED_COST 0.4F // at most
#define CLEAR_SHARE 0.75 // of a rival's cost
#define ALIKE_CORRELATION 0.5
#define FAITHFUL_CORRELATION 0.9 // a worse prediction is also flatter
#define NARROWEST_SPREAD 0.75    // log10 has 0.43 of a natural logarithm's, and Coqui 0.69
#define WIDEST_SPREAD 1.4        // power has 2
#define MOST_TILT 0.55           // pre-emphasis has about 0.9
#define MOST_UNLIKE_LEVEL 3      // even a poor prediction has about the right level
#define ABOVE_FLOOR 0.5F

bool vf_comparer_open(vf_comparer *c, vf_mel_settings settings, vf_error *error) {
    assert(settings.bands <= MOST_BANDS);
    int64_t bands = settings.bands;
    *c = (vf_comparer){.stored = vf_alloc(PROBE * bands, sizeof(float), error),
                       .heard = vf_alloc((PROBE + MOST_SHIFTS) * bands, sizeof(float), error),
                       .costs = vf_alloc(MOST_SHIFTS, sizeof(float), error)};
    return c->stored && c->heard && c->costs && vf_analyser_open(&c->analyser, settings, error);
}

void vf_comparer_close(vf_comparer *c) {
    vf_analyser_close(&c->analyser);
    vf_free(c->stored);
    vf_free(c->heard);
    vf_free(c->costs);
    *c = (vf_comparer){0};
}

int64_t vf_comparer_host_bytes(const vf_comparer *c) {
    return vf_analyser_host_bytes(&c->analyser) + vf_bytes_of(c->stored) + vf_bytes_of(c->heard) +
           vf_bytes_of(c->costs);
}

// Frames or shifts, from first to end - 1.
typedef struct {
    int64_t first, end;
} range;

typedef struct {
    vf_comparer *comparer;
    const vf_paired_mel *mel;
    vf_recording *recording;
    range stored, heard, shifts; // what the comparer holds
} probe;

// The frames that the two have in common at a shift.
typedef struct {
    const float *stored, *heard;
    int64_t frames;
    int bands;
} overlap;

static overlap overlap_at(const probe *p, int64_t shift) {
    int64_t first = vf_max(p->stored.first, p->heard.first - shift);
    int64_t frames = vf_min(p->stored.end, p->heard.end - shift) - first;
    int bands = p->mel->pair.bands;
    if (frames <= 0)
        return (overlap){.bands = bands};
    return (overlap){p->comparer->stored + (first - p->stored.first) * bands,
                     p->comparer->heard + (first + shift - p->heard.first) * bands, frames, bands};
}

// Values are taken from the first frame's, so that sums of floats keep their digits.
static float correlation_of(overlap o) {
    float x[MOST_BANDS] = {0}, y[MOST_BANDS] = {0};
    float xx[MOST_BANDS] = {0}, yy[MOST_BANDS] = {0}, xy[MOST_BANDS] = {0};
    for (int64_t t = 0; t < o.frames; t++)
        for (int b = 0; b < o.bands; b++) {
            float heard = o.heard[t * o.bands + b] - o.heard[b];
            float stored = o.stored[t * o.bands + b] - o.stored[b];
            x[b] += heard;
            y[b] += stored;
            xx[b] += heard * heard;
            yy[b] += stored * stored;
            xy[b] += heard * stored;
        }
    float heard = 0, stored = 0, both = 0;
    for (int b = 0; o.frames && b < o.bands; b++) {
        heard += xx[b] - x[b] * x[b] / (float)o.frames;
        stored += yy[b] - y[b] * y[b] / (float)o.frames;
        both += xy[b] - x[b] * y[b] / (float)o.frames;
    }
    return heard > 0 && stored > 0 ? both / sqrtf(heard * stored) : 0;
}

static float cost_at(const probe *p, int64_t shift) {
    return p->comparer->costs[shift - p->shifts.first];
}

static bool measure(probe *p, range stored, range shifts, vf_error *error) {
    vf_comparer *c = p->comparer;
    int64_t frames = vf_analyser_frame_count(&c->analyser, p->recording);
    p->stored = stored;
    p->shifts = shifts;
    p->heard = (range){vf_clamp(stored.first + shifts.first, 0, frames),
                       vf_clamp(stored.end + shifts.end - 1, 0, frames)};
    if (!vf_paired_mel_read(p->mel, stored.first, stored.end - stored.first, c->stored, error) ||
        !vf_analyser_read(&c->analyser, p->recording, p->heard.first, p->heard.end - p->heard.first,
                          c->heard, error))
        return false;
    for (int64_t shift = shifts.first; shift < shifts.end; shift++) {
        overlap o = overlap_at(p, shift);
        c->costs[shift - shifts.first] =
            2 * o.frames > stored.end - stored.first ? 1 - correlation_of(o) : 1;
    }
    return true;
}

static int64_t best_shift(const probe *p) {
    int64_t best = p->shifts.first;
    for (int64_t shift = best; shift < p->shifts.end; shift++)
        best = cost_at(p, shift) < cost_at(p, best) ? shift : best;
    return best;
}

static bool is_clearly_best(const probe *p, int64_t best) {
    for (int64_t shift = p->shifts.first; shift < p->shifts.end; shift++)
        if ((shift < best - NEIGHBOURS || shift > best + NEIGHBOURS) &&
            cost_at(p, best) >= CLEAR_SHARE * cost_at(p, shift))
            return false;
    return cost_at(p, best) <= PLACED_COST;
}

// Another hop or rate, or another pace of speech, shows at the ends. A silent end tells nothing.
static bool hold_at_ends(probe *p, int64_t frames, vf_likeness *l, vf_error *error) {
    int64_t count = vf_clamp(frames / 3, 1, END_PROBE);
    const range ends[] = {{0, count}, {frames - count, frames}};
    for (int i = 0; i < VF_COUNT(ends) && l->is_placed; i++) {
        if (!measure(p, ends[i], (range){l->shift - MARGIN, l->shift + MARGIN + 1}, error))
            return false;
        int64_t best = best_shift(p);
        l->is_placed = (best >= l->shift - 1 && best <= l->shift + 1) ||
                       cost_at(p, best) > PLACED_COST ||
                       cost_at(p, best) >= CLEAR_SHARE * cost_at(p, l->shift);
    }
    return true;
}

// Sums over time, of a stored band and of one of the audio's.
typedef struct {
    double count, x, y, xx, yy, xy;
} moments;

// Values at a floor follow no recipe, and are left out.
static moments moments_of(overlap o, int band, int move, float floor, float least) {
    moments m = {0};
    int other = (int)vf_clamp(band + move, 0, o.bands - 1);
    for (int64_t t = 0; t < o.frames; t++) {
        double x = o.heard[t * o.bands + other], y = o.stored[t * o.bands + band];
        if (y > least && o.heard[t * o.bands + band] > floor + ABOVE_FLOOR)
            m = (moments){m.count + 1, m.x + x, m.y + y, m.xx + x * x, m.yy + y * y, m.xy + x * y};
    }
    if (m.count)
        m = (moments){m.count,
                      m.x,
                      m.y,
                      m.xx - m.x * m.x / m.count,
                      m.yy - m.y * m.y / m.count,
                      m.xy - m.x * m.y / m.count};
    return m;
}

static moments sum_of(moments a, moments b) {
    return (moments){a.count + b.count, a.x + b.x,   a.y + b.y,
                     a.xx + b.xx,       a.yy + b.yy, a.xy + b.xy};
}

static double correlation_in(moments m) {
    return m.xx > 0 && m.yy > 0 ? m.xy / sqrt(m.xx * m.yy) : 0;
}

// With other edges or another scale, some stretch of bands follows the audio's higher or lower
// bands better than its own.
static bool has_moved_bands(overlap o, float floor, float least) {
    int moved_zones = 0;
    for (int first = 0; first < o.bands; first += ZONE_BANDS) {
        double costs[BAND_MOVES], best = 1, count = 0;
        for (int move = 0; move < BAND_MOVES; move++) {
            moments zone = {0};
            for (int band = first; band < vf_min(first + ZONE_BANDS, o.bands); band++)
                zone = sum_of(zone, moments_of(o, band, move - BAND_REACH, floor, least));
            costs[move] = 1 - correlation_in(zone);
            best = fmin(best, costs[move]);
            count = zone.count;
        }
        moved_zones += 2 * count > ZONE_BANDS * (double)o.frames && best < PLACED_COST &&
                       best < CLEAR_SHARE * costs[BAND_REACH];
    }
    return moved_zones > 1;
}

static void judge_values(overlap o, float floor, float least, vf_likeness *l) {
    moments all = {0};
    double squares = 0; // of each band's mean difference
    for (int band = 0; band < o.bands; band++) {
        moments m = moments_of(o, band, 0, floor, least);
        all = sum_of(all, m);
        squares += m.count ? (m.y - m.x) * (m.y - m.x) / m.count : 0;
    }
    double correlation = correlation_in(all);
    l->is_alike = correlation > ALIKE_CORRELATION;
    l->level = all.count ? (all.y - all.x) / all.count : 0;
    if (!l->is_alike) {
        bool is_apart = fabs(l->level) > MOST_UNLIKE_LEVEL || correlation < -ALIKE_CORRELATION;
        l->foreign = is_apart ? "its values are nothing like the audio's" : NULL;
        return;
    }
    double spread = sqrt(all.yy / all.xx), tilt_squared = squares / all.count - l->level * l->level;
    if (spread > WIDEST_SPREAD)
        l->foreign = "its values vary too widely, as those of power or of decibels do";
    else if (has_moved_bands(o, floor, least))
        l->foreign = "its bands lie at other frequencies";
    else if (spread < NARROWEST_SPREAD && correlation > FAITHFUL_CORRELATION)
        l->foreign = "its values vary too little, as after another logarithm or a rescaling";
    else if (tilt_squared > MOST_TILT * MOST_TILT)
        l->foreign = "its bands have other levels, as after pre-emphasis or with other filters";
}

bool vf_compare_mel(vf_comparer *c, const vf_paired_mel *mel, float least, vf_recording *recording,
                    int64_t most_shift, vf_likeness *l, vf_error *error) {
    probe p = {c, mel, recording};
    int64_t frames = vf_min(mel->file.frames, vf_analyser_frame_count(&c->analyser, recording));
    int64_t count = vf_min(frames, PROBE), first = (frames - count) / 2;
    bool searches = most_shift >= 0;
    most_shift = vf_clamp(most_shift, 0, MOST_SHIFT);
    range shifts = searches ? (range){-MARGIN, most_shift + MARGIN + 1} : (range){0, 1};
    if (!measure(&p, (range){first, first + count}, shifts, error))
        return false;
    // A centred frame lies half-way between two of the audio's, so the best may be one outside.
    int64_t best = best_shift(&p);
    *l = (vf_likeness){!searches ||
                           (is_clearly_best(&p, best) && best >= -1 && best <= most_shift + 1),
                       vf_clamp(best, 0, most_shift)};
    judge_values(overlap_at(&p, l->shift), mel->pair.floor, fmaxf(least, mel->pair.floor), l);
    return !searches || hold_at_ends(&p, frames, l, error);
}
