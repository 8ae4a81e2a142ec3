// Progress in a line of text, for the program and for other front ends.
#include "base/numbers.h"
#include "base/strings.h"
#include "voicefit.h"

enum { LOSSES_SHOWN = 3, LINE_BYTES = 256, WIDEST_BAR = 30, NARROWEST_BAR = 5 };

static vf_phrase duration_text(double seconds) {
    vf_phrase phrase;
    int64_t whole = (int64_t)(seconds < 1e12 ? seconds + 0.5 : 1e12), minutes = whole / 60,
            hours = minutes / 60;
    if (hours >= 48)
        snprintf(phrase.text, sizeof phrase.text, "%" PRId64 " days", hours / 24);
    else if (hours)
        snprintf(phrase.text, sizeof phrase.text, "%dh%02dm", (int)hours, (int)(minutes % 60));
    else
        snprintf(phrase.text, sizeof phrase.text, "%dm%02ds", (int)minutes, (int)(whole % 60));
    return phrase;
}

// Everything but the bar, with the first few losses. Returns its length.
static int describe(char *line, const voicefit_progress *p, int losses) {
    static const char *const units[] = {[VOICEFIT_STEP] = "step",
                                        [VOICEFIT_VALIDATING] = "validating at step",
                                        [VOICEFIT_PIECE] = "frame",
                                        [VOICEFIT_CLIP] = "clip",
                                        [VOICEFIT_TRANSCRIPT] = "transcript",
                                        [VOICEFIT_SENTENCE] = "sentence",
                                        [VOICEFIT_DOWNLOAD] = "MiB",
                                        [VOICEFIT_WARM_START] = "distilling",
                                        [VOICEFIT_CANDIDATE] = "candidate",
                                        [VOICEFIT_RANKING] = "ranking",
                                        [VOICEFIT_DIFFUSION] = "diffusion step",
                                        [VOICEFIT_CODE] = "code"};
    int length = snprintf(line, LINE_BYTES, "%s %" PRId64, units[p->event], p->done);
    if (p->time_limit)
        length += snprintf(line + length, (size_t)(LINE_BYTES - length), "  %s/%s",
                           duration_text(p->time_limit - p->seconds_left).text,
                           duration_text(p->time_limit).text);
    else if (p->total)
        length += snprintf(line + length, (size_t)(LINE_BYTES - length), "/%" PRId64, p->total);
    for (int i = 0; i < losses; i++)
        length += snprintf(line + length, (size_t)(LINE_BYTES - length), "  %.20s %.4g",
                           p->losses[i].name, p->losses[i].value);
    if (p->budget)
        length += snprintf(line + length, (size_t)(LINE_BYTES - length),
                           "  %" PRId64 "/%" PRId64 " MiB", p->held / VF_MIB, p->budget / VF_MIB);
    if (p->done && p->total)
        length += snprintf(line + length, (size_t)(LINE_BYTES - length), "  %s left",
                           duration_text(p->seconds_left).text);
    return length;
}

static bool has_passed(const voicefit_progress *p, int part, int parts) {
    return p->time_limit ? part * p->time_limit <= (p->time_limit - p->seconds_left) * parts
                         : part * p->total <= p->done * parts;
}

// Leaves losses out to make room for the bar, which is "" if there is none even so.
static void fit(const voicefit_progress *p, int losses, int columns, char *bar, char *words) {
    int spare = columns - describe(words, p, losses) - 3;
    while (spare < NARROWEST_BAR && losses > 1)
        spare = columns - describe(words, p, --losses) - 3;
    if (spare < NARROWEST_BAR || !p->total)
        return;
    int width = (int)vf_min(spare, WIDEST_BAR);
    *bar++ = '[';
    for (int i = 0; i < width; i++)
        *bar++ = has_passed(p, i + 1, width) ? '#' : '.';
    memcpy(bar, "] ", sizeof "] ");
}

void voicefit_progress_line(const voicefit_progress *progress, int columns, char *line,
                            int capacity) {
    voicefit_progress p = *progress;
    int losses = (int)vf_min(p.loss_count, LOSSES_SHOWN);
    char bar[WIDEST_BAR + sizeof "[] "] = "", words[LINE_BYTES];
    if (p.event == VOICEFIT_DOWNLOAD) {
        p.done /= VF_MIB;
        p.total /= VF_MIB;
    }
    if (p.event == VOICEFIT_VALIDATION)
        snprintf(words, sizeof words, "step %" PRId64 "  validation error %.4f", p.done,
                 p.losses[0].value);
    else if (columns > 0)
        fit(&p, losses, columns, bar, words);
    else
        describe(words, &p, losses);
    if (columns > 0)
        capacity = (int)vf_min(capacity, (int64_t)columns + 1);
    snprintf(line, (size_t)vf_max(capacity, 0), "%s%s", bar, words);
}
