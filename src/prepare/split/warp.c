// Each heard frame stays on a spoken frame, moves on by one or two, or waits in a pause between
// tokens. There the path may also get lost, at a price. While it is lost it passes over heard and
// spoken frames without comparing them, so it outlives whatever only one side has.
//
// The search keeps a band of spoken frames. A first pass on pooled frames has a wide band, which
// follows its own best path; the second has a narrow one around the first's result. Moves are
// remembered for some minutes only, by when all good paths have long agreed.
#include "prepare/split/warp.h"

#include "prepare/split/adapt.h"

#include <limits.h>

enum {
    POOLED = 3,
    WIDE_BAND = 2048, // two minutes of pooled frames
    WIDEST_BAND = 4 * WIDE_BAND,
    NARROW_BAND = 192,
    REMEMBERED_ROWS = 4096,
    UNREACHED = 1 << 29,
};

#define FADING_PER_ROW 0.1

// In the units of vf_frame_distance, where the right sound is about 300 and a wrong one 1,000.
enum {
    STAY_COST = 120,
    LEAP_COST = 150,
    PAUSE_IN_WORD_COST = 100,
    BREATH_COST = 700, // of waiting through a frame that is not hushed
    LOSING_COST = 4000,
    STRAY_COST = 650, // of passing over a heard frame
    SKIP_COST = 130,  // of passing over a spoken one
};

static const int wait_costs[VF_BREAK_KINDS] = {[VF_BREAK_WEAK] = 550,
                                               [VF_BREAK_SPACE] = 400,
                                               [VF_BREAK_CAPITAL] = 300,
                                               [VF_BREAK_CLAUSE] = 200,
                                               [VF_BREAK_SENTENCE] = 150};

// How a cell was reached: in the low bits if on track, and in the bits above if lost. The first
// three are also distances.
enum { STAY, STEP, LEAP = VF_LONGEST_STEP, WAIT, FOUND };
enum { LOSING, STRAY, SKIP };
enum { MOVE_BITS = 3, MOVE_MASK = (1 << MOVE_BITS) - 1 };

// The costs of the best paths to one spoken frame.
typedef struct {
    int on_track, lost;
} cell;

typedef struct {
    const vf_frames *heard, *spoken;
    int width;
    int *lows;      // for each heard frame, the first spoken frame of its band
    uint8_t *moves; // [heard frame % REMEMBERED_ROWS][width]
    cell *cells;    // [width]: the latest row
    cell *before;   // [LEAP + width]: the row before, lined up with it
    int best, min;  // the spoken frame of the latest row's cheapest cell, and its cost
} search;

static uint8_t *moves_of(const search *s, int row) {
    return s->moves + (int64_t)(row % REMEMBERED_ROWS) * s->width;
}

// Costs are kept relative to the least, so that they cannot overflow.
static void move_band(search *s, int row, int centre) {
    int last = row ? s->lows[row - 1] : 0;
    int64_t furthest = vf_min(last + s->width / 2, s->spoken->count - s->width);
    s->lows[row] = (int)vf_clamp(centre - s->width / 2, last, furthest);
    for (int i = 0, old = s->lows[row] - last - LEAP; i < LEAP + s->width; i++, old++) {
        cell was = old >= 0 && old < s->width ? s->cells[old] : (cell){UNREACHED, UNREACHED};
        s->before[i] = (cell){(int)vf_min(was.on_track - s->min, UNREACHED),
                              (int)vf_min(was.lost - s->min, UNREACHED)};
    }
}

// A cost with its move in the low bits, so that choosing among several takes no branches.
static int64_t option(int cost, int move) {
    return (int64_t)cost * (1 << MOVE_BITS) + move;
}

static void fill_row(search *s, int row) {
    const vf_frame *heard = &s->heard->items[row], *spoken = s->spoken->items + s->lows[row];
    const cell *before = s->before + LEAP;
    const int surcharge = heard->paused ? PAUSE_IN_WORD_COST : 0;
    const int stray = heard->hushed ? wait_costs[VF_BREAK_SPACE] : STRAY_COST;
    const int breath = heard->hushed ? 0 : BREATH_COST;
    uint8_t *moves = moves_of(s, row);
    int best = 0, min = INT_MAX;
    for (int i = 0, behind = UNREACHED; i < s->width; i++) {
        int64_t on_track = vf_min(option(before[i].on_track + STAY_COST, STAY),
                                  option(before[i - STEP].on_track, STEP));
        on_track = vf_min(on_track, option(before[i - LEAP].on_track + LEAP_COST, LEAP));
        on_track += option(vf_frame_distance(heard, &spoken[i]) + surcharge, 0);
        int64_t lost =
            vf_min(option(before[i].lost + stray, STRAY), option(behind + SKIP_COST, SKIP));
        if (spoken[i].after != VF_BREAK_NONE) {
            int wait = wait_costs[spoken[i].after] + breath;
            on_track = vf_min(on_track, option(before[i].on_track + wait, WAIT));
            lost = vf_min(lost, option((int)(on_track >> MOVE_BITS) + LOSING_COST, LOSING));
            on_track = vf_min(on_track, option((int)(lost >> MOVE_BITS), FOUND));
        }
        cell reached = {(int)(on_track >> MOVE_BITS), (int)(lost >> MOVE_BITS)};
        moves[i] = (uint8_t)((lost & MOVE_MASK) << MOVE_BITS | (on_track & MOVE_MASK));
        s->cells[i] = reached;
        behind = reached.lost;
        if (vf_min(reached.on_track, reached.lost) < min) {
            min = (int)vf_min(reached.on_track, reached.lost);
            best = i;
        }
    }
    s->best = s->lows[row] + best;
    s->min = min;
}

// Follows the moves back from a cell of the latest row, as far as they are remembered.
static void trace(const search *s, int last_row, int spoken, vf_match *path) {
    const cell *last = &s->cells[spoken - s->lows[last_row]];
    bool lost = last->lost < last->on_track;
    for (int row = last_row; row >= 0 && row > last_row - REMEMBERED_ROWS;) {
        spoken = (int)vf_clamp(spoken, s->lows[row], s->lows[row] + s->width - 1);
        int moves = moves_of(s, row)[spoken - s->lows[row]];
        int move = lost ? moves >> MOVE_BITS : moves & MOVE_MASK;
        if (move == (lost ? LOSING : FOUND)) {
            lost = !lost;
        } else if (lost && move == SKIP && spoken > s->lows[row]) {
            spoken--;
        } else {
            path[row] = (vf_match){spoken, lost || move == WAIT};
            spoken -= path[row--].waiting ? 0 : move;
        }
    }
}

static void run(search *s, const vf_match *guide, vf_match *path) {
    int rows = s->heard->count;
    for (int i = 0; i < s->width; i++)
        s->cells[i] = (cell){i ? UNREACHED : 0, LOSING_COST + i * SKIP_COST};
    for (int row = 0; row < rows; row++) {
        move_band(s, row, guide ? guide[row / POOLED].spoken * POOLED : s->best);
        fill_row(s, row);
        if (row % (REMEMBERED_ROWS / 2) == 0)
            trace(s, row, s->best, path);
    }
    trace(s, rows - 1, s->lows[rows - 1] + s->width - 1, path);
    for (int row = 1; row < rows; row++) // two traces may disagree where they meet
        if (path[row].spoken < path[row - 1].spoken)
            path[row] = (vf_match){path[row - 1].spoken, true};
}

static vf_match *find_path(const vf_frames *heard, const vf_frames *spoken, const vf_match *guide,
                           int band, vf_error *error) {
    int width = (int)vf_min(band, spoken->count);
    search s = {heard,
                spoken,
                width,
                .lows = vf_alloc(heard->count, sizeof *s.lows, error),
                .moves = vf_alloc(vf_min(heard->count, REMEMBERED_ROWS), (size_t)width, error),
                .cells = vf_alloc(width, sizeof *s.cells, error),
                .before = vf_alloc(LEAP + width, sizeof *s.before, error)};
    vf_match *path = s.lows && s.moves && s.cells && s.before
                         ? vf_alloc(heard->count, sizeof *path, error)
                         : NULL;
    if (path)
        run(&s, guide, path);
    VF_FREE_ALL(s.lows, s.moves, s.cells, s.before);
    return path;
}

// The most frames of either side that the path passes over in one place. Those that are scattered
// fade from the count.
static double max_unmatched(const vf_frames *heard, const vf_frames *spoken, const vf_match *path) {
    double count = 0, max = 0;
    for (int row = 0; row < heard->count; row++) {
        int next = row + 1 < heard->count ? path[row + 1].spoken : spoken->count;
        bool stray = path[row].waiting && !heard->items[row].hushed;
        count = fmax(0, count - FADING_PER_ROW) + fmax(0, next - path[row].spoken - LEAP) + stray;
        max = fmax(max, count);
    }
    return max;
}

// If much goes unmatched, the true path may have left the band.
static vf_match *find_unguided_path(const vf_frames *heard, const vf_frames *spoken,
                                    vf_error *error) {
    vf_match *path = find_path(heard, spoken, NULL, WIDE_BAND, error);
    if (!path || spoken->count <= WIDE_BAND || max_unmatched(heard, spoken, path) < WIDE_BAND / 4.0)
        return path;
    vf_free(path);
    return find_path(heard, spoken, NULL, WIDEST_BAND, error);
}

static vf_match *find_pooled_path(const vf_frames *heard, const vf_frames *spoken,
                                  vf_error *error) {
    vf_frames few_heard = {0}, few_spoken = {0};
    vf_match *path = vf_frames_pool(heard, POOLED, &few_heard, error) &&
                             vf_frames_pool(spoken, POOLED, &few_spoken, error)
                         ? find_unguided_path(&few_heard, &few_spoken, error)
                         : NULL;
    vf_free(few_heard.items);
    vf_free(few_spoken.items);
    return path;
}

static vf_match *warp_once(const vf_frames *heard, const vf_frames *spoken, vf_error *error) {
    vf_match *guide = find_pooled_path(heard, spoken, error);
    vf_match *path = guide ? find_path(heard, spoken, guide, NARROW_BAND, error) : NULL;
    vf_free(guide);
    return path;
}

vf_match *vf_warp(const vf_frames *heard, vf_frames *spoken, vf_error *error) {
    vf_match *rough = warp_once(heard, spoken, error);
    if (!rough)
        return NULL;
    vf_adapt(spoken, heard, rough);
    vf_free(rough);
    return warp_once(heard, spoken, error);
}
