#include "prepare/split/align.h"

#include "prepare/split/heard.h"
#include "prepare/split/spoken.h"
#include "prepare/split/warp.h"

// Misfit is a mean over heard frames: about 0.4 for the right words, 0.6 for others warped to fit.
#define MISFIT_OF_STRAY 1.25F
#define MISFIT_OF_SKIP 0.5F
#define MISFIT_OF_BEND 0.25F // of a frame that stays or leaps
#define TYPICAL_MISFIT 0.55F
#define MAX_MISFIT_OF_WORD 0.85F
#define MAX_MISFIT_OF_PHRASE 0.65F
#define MAX_MISFIT_OF_PASSAGE 0.52F

#define COST_PER_MISFIT 6.0F
#define COST_PER_FRAME_INTO_WORD 1.5F
enum { EDGE_OF_WORD = 2, DEEP_IN_WORD = 4 }; // in frames
enum { WORD_ROWS = 20, PHRASE_ROWS = 75, PASSAGE_ROWS = 300 };

// Totals over the heard frames before one.
typedef struct {
    double misfit;
    int sounding, stray;
} tally;

typedef struct {
    vf_frames heard, spoken;
    vf_match *path;
    tally *tallies; // one more than there are heard frames
} alignment;

static void add_up(const alignment *a) {
    for (int row = 0; row < a->heard.count; row++) {
        const vf_frame *heard = &a->heard.items[row];
        vf_match match = a->path[row];
        int step = match.spoken - (row ? a->path[row - 1].spoken : 0);
        int skipped = (int)vf_max(0, step - VF_LONGEST_STEP);
        if (row == a->heard.count - 1)
            skipped += a->spoken.count - 1 - match.spoken;
        bool stray = match.waiting && !heard->hushed;
        double misfit =
            (double)vf_frame_distance(heard, &a->spoken.items[match.spoken]) / VF_FEATURE_LENGTH +
            (step == 1 ? 0 : MISFIT_OF_BEND);
        misfit = stray ? MISFIT_OF_STRAY : heard->hushed ? 0 : misfit;
        tally sum = a->tallies[row];
        a->tallies[row + 1] = (tally){sum.misfit + misfit + MISFIT_OF_SKIP * (double)skipped,
                                      sum.sounding + !heard->hushed, sum.stray + stray + skipped};
    }
}

static float misfit_of(const alignment *a, int first, int end) {
    const tally *from = &a->tallies[vf_max(first, 0)],
                *to = &a->tallies[vf_min(end, a->heard.count)];
    int64_t sounding = vf_max(to->sounding - from->sounding, WORD_ROWS / 2);
    return (float)((to->misfit - from->misfit) / (double)sounding);
}

// Of the worse side.
static float misfit_beside(const alignment *a, int row, int rows) {
    return fmaxf(misfit_of(a, row - rows, row), misfit_of(a, row, row + rows));
}

static bool fits_around(const alignment *a, int row) {
    return misfit_beside(a, row, WORD_ROWS) < MAX_MISFIT_OF_WORD &&
           misfit_beside(a, row, PHRASE_ROWS) < MAX_MISFIT_OF_PHRASE &&
           misfit_of(a, row - PASSAGE_ROWS, row + PASSAGE_ROWS) < MAX_MISFIT_OF_PASSAGE;
}

// When nothing fits and much is left over, the path is worth less than an even pace, which at least
// gives every piece some words.
static bool is_hopeless(const alignment *a) {
    for (int row = 0; row < a->heard.count; row += WORD_ROWS)
        if (fits_around(a, row))
            return false;
    return a->tallies[a->heard.count].stray > a->heard.count / 4;
}

static void pace_evenly(const alignment *a) {
    for (int64_t row = 0; row < a->heard.count; row++)
        a->path[row] = (vf_match){(int)(row * a->spoken.count / a->heard.count)};
}

static void label(const alignment *a, vf_gap *gap, int row) {
    static const float break_costs[VF_BREAK_KINDS] = {[VF_BREAK_WEAK] = 4,
                                                      [VF_BREAK_SPACE] = 2.5F,
                                                      [VF_BREAK_CAPITAL] = 1.3F,
                                                      [VF_BREAK_CLAUSE] = 1};
    const vf_frame *at = &a->spoken.items[a->path[row].spoken];
    int away = 0; // both ends of the list are breaks
    while (at[away].after == VF_BREAK_NONE && at[-away].after == VF_BREAK_NONE)
        away++;
    const vf_frame *nearest = at[away].after == VF_BREAK_NONE ? at - away : at + away;
    gap->tokens_before = nearest->place;
    gap->cost +=
        break_costs[nearest->after] + COST_PER_FRAME_INTO_WORD * (float)vf_min(away, DEEP_IN_WORD) +
        COST_PER_MISFIT * fmaxf(0, fminf(misfit_beside(a, row, WORD_ROWS), 1) - TYPICAL_MISFIT);
    gap->is_unlike = !fits_around(a, row);
    if (gap->is_unlike)
        gap->doubt = VF_DOUBT_UNLIKE;
    else if (away > EDGE_OF_WORD)
        gap->doubt = "it seems to fall inside a word";
    else if (nearest->after == VF_BREAK_WEAK && !gap->doubt)
        gap->doubt = "the short word before it may belong after it";
}

static void note_totals(vf_gap *gap, tally before) {
    gap->stray_seconds = (float)before.stray / VF_FRAME_RATE;
    gap->misfit = before.misfit;
    gap->sounding = before.sounding;
}

static void label_all(const alignment *a, vf_stretch stretch, int tokens) {
    add_up(a);
    if (is_hopeless(a)) {
        pace_evenly(a);
        add_up(a);
    }
    int row = 0;
    for (vf_gap *gap = stretch.from + 1; gap < stretch.to; gap++) {
        while (row + 1 < a->heard.count &&
               a->heard.items[row + 1].place <= (gap->first + gap->end) / 2)
            row++;
        label(a, gap, row);
        note_totals(gap, a->tallies[row]);
    }
    stretch.from->tokens_before = 0;
    note_totals(stretch.from, a->tallies[0]);
    stretch.to->tokens_before = tokens;
    note_totals(stretch.to, a->tallies[a->heard.count]);
}

bool vf_align_words(vf_recording *recording, const vf_gaps *gaps, vf_stretch stretch,
                    const vf_split_request *request, const vf_tokens *tokens, vf_error *error) {
    alignment a = {0};
    if (vf_frames_speak(request->language, request->text, tokens, &a.spoken, error) &&
        vf_frames_hear(recording, gaps, stretch, &a.heard, error))
        a.path = vf_warp(&a.heard, &a.spoken, error);
    a.tallies = a.path ? vf_alloc(a.heard.count + 1, sizeof *a.tallies, error) : NULL;
    bool ok = a.tallies != NULL;
    if (ok)
        label_all(&a, stretch, tokens->count);
    VF_FREE_ALL(a.heard.items, a.spoken.items, a.path, a.tallies);
    return ok;
}
