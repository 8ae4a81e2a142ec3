#include "data/pace.h"

#include "base/unicode.h"

#include <stdio.h>

enum { FEWEST_CLIPS = 5, BINS = 1024, BINS_AN_OCTAVE = 32 };

// Pauses and silent ends lengthen a clip by seconds, and a single word may be clipped short, so
// each bound has both a factor and some slack.
typedef struct {
    double factor, seconds_less, seconds_more;
} leeway;

static const leeway usual = {1.6, 0.3, 1.0}, utmost = {5, 0.5, 8.0};

float vf_count_symbols(const char *text) {
    enum { FIRST_KANA = 0x3040, FIRST_IDEOGRAPH = 0x3400, LAST_HANGUL = 0xD7FF };
    float symbols = 0;
    for (int letter = 0; (letter = vf_next_letter(&text));) {
        if (letter >= '0' && letter <= '9')
            symbols += 4;
        else if (letter >= FIRST_KANA && letter <= LAST_HANGUL)
            symbols += letter < FIRST_IDEOGRAPH ? 1.5F : 2.5F;
        else
            symbols += (float)vf_is_alphanumeric(letter);
    }
    return symbols;
}

double vf_usual_pace(const vf_dataset *dataset) {
    int bins[BINS] = {0}, count = 0, bin = 0;
    for (int i = 0; i < dataset->clips.count; i++) {
        const vf_clip *clip = &dataset->clips.items[i];
        if (clip->symbols > 0) {
            double octaves = log2((double)clip->symbols / clip->seconds);
            bins[vf_clamp(lround(BINS_AN_OCTAVE * octaves) + BINS / 2, 0, BINS - 1)]++;
            count++;
        }
    }
    for (int seen = bins[0]; 2 * seen < count;)
        seen += bins[++bin];
    return count < FEWEST_CLIPS ? 0 : exp2((bin - BINS / 2.0) / BINS_AN_OCTAVE);
}

static double pace_of(const vf_dataset *dataset) {
    return dataset->usual_pace ? dataset->usual_pace : VF_COMMON_PACE;
}

static bool is_outside(leeway l, double expected, double seconds) {
    return seconds < expected / l.factor - l.seconds_less ||
           seconds > expected * l.factor + l.seconds_more;
}

vf_fit vf_fit_of(const vf_dataset *dataset, double symbols, double seconds) {
    double expected = symbols / pace_of(dataset);
    return (vf_fit){symbols > 0 && is_outside(usual, expected, seconds),
                    symbols > 0 && dataset->usual_pace && is_outside(utmost, expected, seconds),
                    expected > seconds};
}

void vf_describe_fit(char *text, size_t capacity, const vf_dataset *dataset, const vf_clip *clip) {
    snprintf(text, capacity,
             "its text does not fit its audio: %.1f symbols a second over %.1f s, where %.1f is "
             "usual. Check the text, and the sample rate in the file's header.",
             clip->symbols / clip->seconds, clip->seconds, pace_of(dataset));
}
