#include "cli/display.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/system.h"
#include "base/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define REDRAW_SECONDS 0.1
#define PLAIN_LINE_SECONDS 10.0

enum { LOSSES_SHOWN = 3, LINE_BYTES = 256, WIDEST_BAR = 30, NARROWEST_BAR = 5 };

display display_open(void) {
    const char *terminal = getenv("TERM");
    return (display){.on_terminal =
                         isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0)};
}

static void clear_bar(display *d) {
    if (d->bar_showing)
        fputs("\r\033[K", stderr);
    d->bar_showing = false;
}

// Messages quote file names and lines of lists, whose control characters must not reach a terminal.
void display_message(void *d, const char *message) {
    clear_bar(d);
    fputs("voicefit: ", stderr);
    for (const unsigned char *c = (const unsigned char *)message; *c; c++) {
        bool high_control = c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0;
        c += high_control;
        if (high_control || *c < ' ' || *c == 0x7F)
            fprintf(stderr, "\\x%02x", *c);
        else
            fputc(*c, stderr);
    }
    fputc('\n', stderr);
}

static void print_means(const voicefit_report *r) {
    puts("\nMeans, and their estimated cost in time:");
    printf("  %-44s free\n", "memory reused as soon as a tensor is dead");
    char words[LINE_BYTES];
    snprintf(words, sizeof words, "the batch of %d taken %d at a time", r->batch_size,
             r->micro_batch);
    if (r->micro_batch < r->batch_size)
        printf("  %-44s +%.1f%%\n", words, 100 * r->micro_batch_cost);
    if (r->recompute_cost > 0)
        printf("  %-44s +%.1f%%\n", "some tensors dropped and computed again",
               100 * r->recompute_cost);
}

void display_plan(const voicefit_report *r) {
    printf("%d clips, batch %d, budget %s: %s\n\n", r->clips, r->batch_size,
           vf_size_text(r->budget).text,
           r->fits                  ? "fits"
           : r->budget < r->minimum ? "too small. The least plan holds:"
                                    : "more than is free");
    for (int i = 0; i < r->ledger_count; i++)
        printf("  %-12s %8.1f MiB  %s\n", r->ledger[i].name, (double)r->ledger[i].bytes / VF_MIB,
               r->ledger[i].about);
    printf("  %-12s %8.1f MiB\n", "peak", (double)r->peak / VF_MIB);
    print_means(r);
    printf("\nThe least budget is --memory %s. A smaller batch would hardly lower it%s\n",
           vf_size_flag(r->minimum).text, r->saving_count ? "; these would:" : ".");
    for (int i = 0; i < r->saving_count; i++)
        printf("  %-36s %6s  %s\n", r->savings[i].name, vf_size_flag(r->savings[i].bytes).text,
               r->savings[i].about);
}

void display_plan_briefly(void *context, const voicefit_report *r) {
    display *d = context;
    if (!r->fits)
        return;
    d->planned_peak = r->peak;
    d->budget = r->budget;
    double cost = r->micro_batch_cost + r->recompute_cost;
    char price[LINE_BYTES] = "at no cost in time";
    if (cost > 0)
        snprintf(price, sizeof price, "for about %.1f%% more time", 100 * cost);
    vf_say(&(vf_log){display_message, d},
           "planned a peak of %s in a budget of %s: batch %d, %d at a time, %s.",
           vf_size_text(r->peak).text, vf_size_text(r->budget).text, r->batch_size, r->micro_batch,
           price);
}

void display_peak(display *d) {
    if (d->planned_peak)
        vf_say(&(vf_log){display_message, d}, "peak memory: %s measured, %s planned, %s allowed.",
               vf_size_text(vf_peak_resident_bytes()).text, vf_size_text(d->planned_peak).text,
               vf_size_text(d->budget).text);
}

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
    int length = snprintf(line, LINE_BYTES, "%s %" PRId64 "/%" PRId64,
                          p->event == VOICEFIT_STEP ? "step" : "frame", p->done, p->total);
    for (int i = 0; i < losses; i++)
        length += snprintf(line + length, (size_t)(LINE_BYTES - length), "  %.20s %.4g",
                           p->losses[i].name, p->losses[i].value);
    return length + snprintf(line + length, (size_t)(LINE_BYTES - length),
                             "  %" PRId64 "/%" PRId64 " MiB  %s left", p->resident / VF_MIB,
                             p->budget / VF_MIB, duration_text(p->seconds_left).text);
}

static void draw_bar(display *d, const voicefit_progress *p, int losses) {
    struct winsize size = {0};
    int columns =
        (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80) - 1;
    char line[LINE_BYTES];
    int spare = columns - describe(line, p, losses) - 3;
    while (spare < NARROWEST_BAR && losses > 1)
        spare = columns - describe(line, p, --losses) - 3;
    fputc('\r', stderr);
    if (spare >= NARROWEST_BAR) {
        int width = (int)vf_min(spare, WIDEST_BAR);
        fputc('[', stderr);
        for (int i = 0; i < width; i++)
            fputc((i + 1) * p->total <= p->done * width ? '#' : '.', stderr);
        fputs("] ", stderr);
    }
    fprintf(stderr, "%.*s\033[K", columns, line);
    fflush(stderr);
    d->bar_showing = true;
}

void display_progress(display *d, const voicefit_progress *p) {
    if (p->event == VOICEFIT_VALIDATION) {
        clear_bar(d);
        fprintf(stderr, "step %" PRId64 "  validation mel error %.4f\n", p->done,
                p->losses[0].value);
        return;
    }
    double now = vf_seconds_now(), pause = d->on_terminal ? REDRAW_SECONDS : PLAIN_LINE_SECONDS;
    if (d->last_shown && now - d->last_shown < pause && p->done < p->total)
        return;
    d->last_shown = now;
    int losses = (int)vf_min(p->loss_count, LOSSES_SHOWN);
    if (d->on_terminal) {
        draw_bar(d, p, losses);
    } else {
        char line[LINE_BYTES];
        describe(line, p, losses);
        fprintf(stderr, "%s\n", line);
    }
}

void display_close(display *d) {
    clear_bar(d);
}
