// A prediction is blurred, flatter than the truth and a little off, and the more so the less it
// correlates with it. So the limits here widen with the doubt: 1 less that correlation.
#include "data/mels/value_check.h"

enum { ZONE_BANDS = 10, BAND_REACH = 3 };

#define ALIKE_CORRELATION 0.5

// The stored values' deviation over time, as a share of the audio's.
#define WIDEST_SPREAD 1.5    // power has 2
#define NARROWEST_SPREAD 0.8 // times the correlation; log10 has 0.43, and Coqui's scale 0.69

// In natural logarithms.
#define LEVEL_OF_NOTE 0.12 // 1 dB
#define RESCALED_LEVEL 1.5 // a rescaling moves the level too, which a flat prediction does not
#define UNLIKE_LEVEL 3     // even an untrained model has about the right level
#define MAX_TILT 0.3       // pre-emphasis has 0.5 or more
#define ABOVE_FLOOR 0.5F

// A zone of bands has moved if others, with at most this doubt, leave this share of its own.
#define MOVED_DOUBT 0.4
#define MOVED_SHARE 0.75

typedef struct {
    const float *stored, *heard;
    int64_t frames;
    int bands;
    float min_stored, min_heard; // values down here follow no convention, and are left out
} overlap;

// Sums over time, of the audio's values (x) and the stored ones (y). Products are about the means.
typedef struct {
    double count, x, y, xx, yy, xy;
} moments;

static moments moments_of(const overlap *o, int band, int heard_band) {
    moments m = {0};
    for (int64_t at = 0; at < o->frames * o->bands; at += o->bands) {
        double x = o->heard[at + heard_band], y = o->stored[at + band];
        if (y > o->min_stored && o->heard[at + band] > o->min_heard)
            m = (moments){m.count + 1, m.x + x, m.y + y, m.xx + x * x, m.yy + y * y, m.xy + x * y};
    }
    double count = fmax(m.count, 1);
    m.xx -= m.x * m.x / count;
    m.yy -= m.y * m.y / count;
    m.xy -= m.x * m.y / count;
    return m;
}

static moments sum_of(moments a, moments b) {
    return (moments){a.count + b.count, a.x + b.x,   a.y + b.y,
                     a.xx + b.xx,       a.yy + b.yy, a.xy + b.xy};
}

static double correlation_of(moments m) {
    return m.xx > 0 && m.yy > 0 ? m.xy / sqrt(m.xx * m.yy) : 0;
}

// Each stored band of the zone, against the audio's band so many above it.
static moments zone_moments(const overlap *o, int first, int move) {
    moments zone = {0};
    for (int band = first; band < vf_min(first + ZONE_BANDS, o->bands); band++)
        zone = sum_of(zone, moments_of(o, band, (int)vf_clamp(band + move, 0, o->bands - 1)));
    return zone;
}

// With other edges or another scale, some zones follow the audio's higher or lower bands better
// than their own.
static bool has_moved_bands(const overlap *o) {
    int moved_zones = 0;
    for (int first = 0; first < o->bands; first += ZONE_BANDS) {
        moments own = zone_moments(o, first, 0);
        if (2 * own.count <= ZONE_BANDS * (double)o->frames)
            continue;
        double doubt = 1;
        for (int move = -BAND_REACH; move <= BAND_REACH; move++)
            doubt = fmin(doubt, 1 - correlation_of(zone_moments(o, first, move)));
        moved_zones += doubt < MOVED_DOUBT && doubt < MOVED_SHARE * (1 - correlation_of(own));
    }
    return moved_zones > 1;
}

static int by_value(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median_of(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, by_value);
    return count ? values[count / 2] : 0;
}

typedef struct {
    double correlation, spread;
    double level, tilt; // the median of the bands' mean differences, and their distance from it
} measures;

// Medians, since blur upsets the few bands beside a cliff in the spectrum, such as a telephone's.
static measures measures_of(const overlap *o) {
    moments all = {0};
    double differences[VF_MAX_COMPARED_BANDS];
    int count = 0;
    for (int band = 0; band < o->bands; band++) {
        moments m = moments_of(o, band, band);
        all = sum_of(all, m);
        if (4 * m.count > (double)o->frames)
            differences[count++] = (m.y - m.x) / m.count;
    }
    double level = median_of(differences, count);
    for (int i = 0; i < count; i++)
        differences[i] = fabs(differences[i] - level);
    return (measures){correlation_of(all), all.xx > 0 && all.yy > 0 ? sqrt(all.yy / all.xx) : 0,
                      level, median_of(differences, count)};
}

static const char *sign_of_other_settings(const overlap *o, measures m) {
    if (m.spread > WIDEST_SPREAD)
        return "its values vary too widely, as those of power or of decibels do";
    if (has_moved_bands(o))
        return "its bands lie at other frequencies";
    if (m.correlation <= ALIKE_CORRELATION)
        return fabs(m.level) > UNLIKE_LEVEL || m.correlation < -ALIKE_CORRELATION
                   ? "its values are nothing like the audio's"
                   : NULL;
    if (m.spread < NARROWEST_SPREAD * m.correlation && fabs(m.level) > RESCALED_LEVEL)
        return "its values vary too little, as after another logarithm or a rescaling";
    if (m.tilt > MAX_TILT + (1 - m.correlation))
        return "its bands have other levels, as after pre-emphasis or with other filters";
    return NULL;
}

bool vf_check_mel_values(vf_comparer *c, float min, vf_value_check *l, vf_error *error) {
    const vf_pair *pair = &c->mel->pair;
    vf_frame_range stored = vf_probe_of(pair->frames);
    vf_frame_range heard = {stored.first + pair->shift, stored.end + pair->shift};
    if (!vf_comparer_load(c, stored, heard, error))
        return false;
    const overlap o = {c->stored,
                       c->heard,
                       stored.end - stored.first,
                       pair->bands,
                       fmaxf(min, pair->floor),
                       pair->floor + ABOVE_FLOOR};
    measures m = measures_of(&o);
    bool is_alike = m.correlation > ALIKE_CORRELATION;
    *l = (vf_value_check){is_alike, m.level,
                          is_alike && fabs(m.level) > LEVEL_OF_NOTE + (1 - m.correlation),
                          sign_of_other_settings(&o, m)};
    return true;
}
