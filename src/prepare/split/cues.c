#include "prepare/split/cues.h"

#include "prepare/split/tokens.h"

// A cue's speech often goes on outside its times, and seldom stops much short of them.
#define OUTWARD_SECONDS 1.2
#define INWARD_SECONDS 0.35
#define OUTWARD_PRICE 0.3 // in seconds of pause, for each second away
#define INWARD_PRICE 1.0
#define AMPLE_PAUSE_SECONDS 0.5

#define TRUSTED_SECONDS 0.25   // how far from a seam a pause may be, where cues touch
#define MIN_WORTH_SECONDS 0.12 // of a pause at which two cues may part
#define UNCAPTIONED_SECONDS 1  // less sound than this, close beside a cue, belongs to it
#define UNHEARD_TAIL_SECONDS 0.35

typedef enum { EARLIER = -1, LATER = 1 } direction;

// The first gap that ends at or after a time, or else the last.
static vf_gap *gap_at(const vf_gaps *gaps, double time) {
    int low = 0, high = gaps->all.count - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (vf_gap_span(&gaps->all.items[middle]).end < time)
            low = middle + 1;
        else
            high = middle;
    }
    return &gaps->all.items[low];
}

// Negative if the gap comes before the span, and 0 if they meet.
static double offset_of(const vf_gap *gap, vf_span span) {
    vf_span silence = vf_gap_span(gap);
    return fmax(0, silence.start - span.end) + fmin(0, silence.end - span.start);
}

// The pause at which the speech most likely stops, on one side of a cue; null if there is none.
static vf_gap *pause_beside(const vf_gaps *gaps, vf_span cue, direction side) {
    double edge = side == LATER ? cue.end : cue.start, max = -INFINITY;
    double inward = fmin(INWARD_SECONDS, (cue.end - cue.start) / 2);
    vf_gap *best = NULL, *last = gap_at(gaps, edge + OUTWARD_SECONDS);
    for (vf_gap *gap = gap_at(gaps, edge - OUTWARD_SECONDS); gap <= last; gap++) {
        double outward = side * offset_of(gap, (vf_span){edge, edge});
        double worth = fmin(gap->pause, AMPLE_PAUSE_SECONDS) -
                       (outward > 0 ? OUTWARD_PRICE * outward : -INWARD_PRICE * outward);
        if (vf_gap_is_pause(gap) && outward <= OUTWARD_SECONDS && -outward <= inward &&
            worth > max) {
            best = gap;
            max = worth;
        }
    }
    return best;
}

static vf_gap *cheapest_gap(const vf_gaps *gaps, vf_span span) {
    vf_gap *best = gap_at(gaps, span.start), *last = gap_at(gaps, span.end);
    for (vf_gap *gap = best; gap < last; gap++)
        best = gap->cost < best->cost ? gap : best;
    return best;
}

// Where one side of a cue ends, when no other cue is near.
static vf_gap *lone_edge(const vf_gaps *gaps, vf_span cue, direction side) {
    vf_gap *pause = pause_beside(gaps, cue, side);
    if (pause)
        return pause;
    // Over music, say. It is better to keep too much than to clip a word.
    double edge = side == LATER ? cue.end : cue.start;
    double middle = edge + side * UNHEARD_TAIL_SECONDS;
    return cheapest_gap(gaps, (vf_span){middle - TRUSTED_SECONDS, middle + TRUSTED_SECONDS});
}

// Where one cue ends and the next begins. Both are null if nothing separates them.
typedef struct {
    vf_gap *end, *start;
} seam;

static seam narrow_seam(const vf_gaps *gaps, vf_span between, bool new_speaker) {
    vf_gap *best = NULL, *last = gap_at(gaps, between.end + TRUSTED_SECONDS);
    double max = MIN_WORTH_SECONDS;
    for (vf_gap *gap = gap_at(gaps, between.start - TRUSTED_SECONDS); gap <= last; gap++) {
        double away = fabs(offset_of(gap, between));
        double worth = gap->pause - INWARD_PRICE * away;
        if (away <= TRUSTED_SECONDS && worth > max) {
            best = gap;
            max = worth;
        }
    }
    if (!best && new_speaker)
        best = cheapest_gap(gaps, (vf_span){between.start - TRUSTED_SECONDS / 2,
                                            between.end + TRUSTED_SECONDS / 2});
    if (best && !best->doubt && fabs(offset_of(best, between)) > TRUSTED_SECONDS / 2)
        best->doubt = "the nearest pause is not where the subtitles change";
    return (seam){best, best};
}

static seam seam_between(const vf_gaps *gaps, vf_span before, const vf_anchor *after) {
    vf_span between = {before.end, fmax(before.end, after->span.start)};
    if (between.end - between.start > UNCAPTIONED_SECONDS) {
        seam wide = {lone_edge(gaps, before, LATER), lone_edge(gaps, after->span, EARLIER)};
        bool set_apart = wide.end < wide.start &&
                         fminf(wide.end->pause, wide.start->pause) >= AMPLE_PAUSE_SECONDS;
        if (set_apart || vf_seconds_between(wide.end, wide.start) >= UNCAPTIONED_SECONDS)
            return wide;
    }
    return narrow_seam(gaps, between, after->new_speaker);
}

static bool has_words(const char *text, int first, int end) {
    vf_words words = vf_words_trimmed(text, first, end);
    return words.first < words.end;
}

// A stretch in which there is no sound leaves its words to a neighbour.
static bool add_stretch(vf_stretches *stretches, vf_stretch *open, vf_gap *to, const char *text,
                        int end, vf_error *error) {
    vf_words words = vf_words_trimmed(text, open->words.first, end);
    if (open->from < to) {
        open->words.first = end;
        return VF_PUSH(*stretches, error, (vf_stretch){open->from, to, words});
    }
    vf_gap *blamed = open->from;
    if (stretches->count > 0) {
        stretches->items[stretches->count - 1].words.end = words.end;
        blamed = stretches->items[stretches->count - 1].from;
        open->words.first = end;
    }
    blamed->doubt = VF_DOUBT_UNHEARD;
    return true;
}

// A few cues past the end spoil only the last piece.
static bool check_times(const vf_gaps *gaps, const vf_split_request *request, vf_error *error) {
    double middle = request->anchors[(request->anchor_count - 1) / 2].span.start;
    return middle < gaps->envelope->seconds ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "most of the subtitles start after the recording ends, at %.1f s. Check that "
                   "they belong together, and that the recording is whole.",
                   gaps->envelope->seconds);
}

bool vf_cues_place(vf_gaps *gaps, const vf_split_request *request, vf_stretches *stretches,
                   vf_error *error) {
    const char *text = request->text;
    const vf_anchor *cue = request->anchors, *last = cue + request->anchor_count - 1;
    vf_gap *final = gaps->all.items + gaps->all.count - 1;
    if (!check_times(gaps, request, error))
        return false;
    vf_stretch open = {gaps->all.items};
    if (!has_words(text, 0, cue->words.first))
        open.from = lone_edge(gaps, cue->span, EARLIER);
    for (; cue < last; cue++) {
        const vf_anchor *next = cue + 1;
        seam s = {0};
        // Words that no cue claims may be spoken anywhere between the two.
        if (!has_words(text, cue->words.end, next->words.first))
            s = seam_between(gaps, cue->span, next);
        else if (next->new_speaker)
            s.end = s.start = lone_edge(gaps, next->span, EARLIER);
        if (!s.end || !has_words(text, open.words.first, next->words.first))
            continue;
        if (!add_stretch(stretches, &open, s.end, text, next->words.first, error))
            return false;
        if (stretches->count > 0 && s.start > open.from)
            open.from = s.start;
    }
    int length = (int)strlen(text);
    vf_gap *to =
        has_words(text, last->words.end, length) ? final : lone_edge(gaps, last->span, LATER);
    if (has_words(text, open.words.first, length) &&
        !add_stretch(stretches, &open, to, text, length, error))
        return false;
    return stretches->count > 0 ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "nothing is heard during the subtitles. Check that they belong to the "
                   "recording.");
}
