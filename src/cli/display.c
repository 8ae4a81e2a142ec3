#include "cli/display.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "base/unicode.h"
#include "os/system.h"
#include "os/terminal.h"

#define REDRAW_SECONDS 0.1
#define PLAIN_LINE_SECONDS 10.0
#define LEAST_SHARE_SHOWN 0.002 // of a profile

enum { LINE_BYTES = 256 };

display display_open(void) {
    return (display){.on_terminal = vf_terminal_can_redraw(stderr)};
}

static void clear_bar(display *d) {
    if (d->bar_showing)
        fputs("\r\033[K", stderr);
    d->bar_showing = false;
}

// Messages quote file names and lines of lists, whose control characters must not reach a terminal.
static void print_escaped(const char *text, FILE *stream) {
    vf_buffer escaped = {0};
    vf_add_escaped(&escaped, text, &(vf_error){0});
    fputs(vf_buffer_text(&escaped), stream);
    vf_free(escaped.items);
}

void display_message(void *d, const char *message) {
    clear_bar(d);
    fputs("voicefit: ", stderr);
    print_escaped(message, stderr);
    fputc('\n', stderr);
    fflush(stderr);
}

void display_clip(void *d, const voicefit_clip *clip) {
    clear_bar(d);
    print_escaped(clip->path, stdout);
    printf("\t%s\t%.3f\t%s\n", clip->speaker, clip->seconds, clip->text);
}

void display_spelling(void *unused, const voicefit_spelling *spelling) {
    (void)unused;
    print_escaped(spelling->text, stdout);
    for (int i = 0; i < spelling->id_count; i++)
        printf("%c%d", i ? ' ' : '\n', spelling->ids[i]);
    putchar('\n');
}

static void print_costliest(const voicefit_report *r) {
    printf("\nThe longest clip and the longest text set the minimum budget:\n");
    for (const voicefit_costly_clip *c = r->costliest; c < r->costliest + r->costliest_count; c++) {
        printf("  %6.1f s  %6" PRId64 " frames  %5" PRId64 " symbols  ", c->seconds, c->frames,
               c->symbols);
        print_escaped(c->path, stdout);
        putchar('\n');
    }
}

static vf_phrase batch_text(const voicefit_report *r) {
    vf_phrase text;
    if (r->ranks > 1)
        snprintf(text.text, sizeof text.text, "%d over %d ranks", r->batch_size, r->ranks);
    else
        snprintf(text.text, sizeof text.text, "%d", r->batch_size);
    return text;
}

static void print_techniques(const voicefit_report *r) {
    printf("\nTechniques, and their estimated cost in time%s:\n",
           r->costliest_count ? " for the heaviest batch" : "");
    printf("  %-44s free\n", "memory reused as soon as a tensor is dead");
    char words[LINE_BYTES];
    snprintf(words, sizeof words, "%s of %d taken %d at a time",
             r->ranks > 1 ? "rank 0's share" : "the batch", r->own_clips, r->micro_batch);
    if (r->micro_batch < r->own_clips)
        printf("  %-44s +%.1f%%\n", words, 100 * r->micro_batch_cost);
    if (r->recompute_cost > 0)
        printf("  %-44s +%.1f%%\n", "some tensors dropped and computed again",
               100 * r->recompute_cost);
    if (r->moved_bytes)
        printf("  %-44s up to +%.1f%%\n", "some tensors spilled and fetched again",
               100 * r->spill_cost);
    if (r->segment_frames)
        printf("  recurrent state kept every %d frames%s, and the rest computed again\n",
               r->segment_frames, r->keeps_gates ? ", the gates of all" : "");
}

static void print_flags(const voicefit_item *items, int count) {
    for (int i = 0; i < count; i++)
        printf("  %-36s %6s  %s\n", items[i].name, vf_size_flag(items[i].bytes).text,
               items[i].about);
}

static void print_spilling(const voicefit_report *r) {
    printf("\nSpilling:\n");
    if (r->spilled_to_host_bytes)
        printf("  %-12s %8.1f MiB  of which each step moves %s\n", "on the host",
               (double)r->spilled_to_host_bytes / VF_MIB,
               vf_size_text(r->moved_bytes - r->read_bytes - r->written_bytes).text);
    if (r->disk_bytes) {
        printf("  %-12s %8.1f MiB  in ", "on disk", (double)r->disk_bytes / VF_MIB);
        print_escaped(r->spill_folder, stdout);
        printf("; each step reads %s and writes %s\n", vf_size_text(r->read_bytes).text,
               vf_size_text(r->written_bytes).text);
    }
    printf("Nothing is spilled from --memory %s up.%s\n", vf_size_flag(r->unspilled_minimum).text,
           r->escape_count ? " Nor with these, which change the numbers:" : "");
    print_flags(r->escapes, r->escape_count);
}

static vf_phrase run_length_text(double seconds) {
    enum { DAY = 24 * 3600 };
    vf_phrase phrase = vf_length_text(seconds);
    if (seconds >= 2 * DAY)
        snprintf(phrase.text, sizeof phrase.text, "%.1f days", seconds / DAY);
    return phrase;
}

static void print_times(const voicefit_report *r) {
    vf_sentence steps = vf_counted(r->run_steps, 0, "step~");
    if (r->step_seconds > 0)
        printf("\nA step should take about %.*f s%s.\n"
               "The run should take about %s, for %s, besides validating and saving.\n",
               r->step_seconds < 1 ? 3 : 1, r->step_seconds,
               r->disk_bytes ? ", on a disk that reads 1 GB/s" : "",
               run_length_text(r->run_seconds).text, steps.text);
    else if (r->fits)
        printf("\nThe run has up to %s. Only on a CPU is their time known beforehand.\n",
               steps.text);
}

void display_plan(const voicefit_report *r) {
    printf("%s, batch %s, on %s, budget %s: %s\n\n", vf_counted(r->clips, 0, "clip~").text,
           batch_text(r).text, r->device, vf_size_text(r->budget).text,
           r->fits                  ? "fits"
           : r->budget < r->minimum ? "too small. The least plan holds:"
           : r->written_bytes       ? "does not fit this machine"
                                    : "the device or the host has too little");
    for (int i = 0; i < r->ledger_count; i++)
        printf("  %-12s %8.1f MiB  %s\n", r->ledger[i].name, (double)r->ledger[i].bytes / VF_MIB,
               r->ledger[i].about);
    printf("  %-12s %8.1f MiB\n", "peak", (double)r->peak / VF_MIB);
    if (strcmp(r->device, "cpu") != 0)
        printf("  %-12s %8.1f MiB  resident, for --host-memory\n", "on the host",
               (double)r->host_peak / VF_MIB);
    print_times(r);
    print_techniques(r);
    if (r->spill_folder)
        print_spilling(r);
    if (r->costliest_count)
        print_costliest(r);
    printf("\nThe minimum budget is --memory %s", vf_size_flag(r->minimum).text);
    if (r->minimum < r->unspilled_minimum)
        printf(", or %s without spilling", vf_size_flag(r->unspilled_minimum).text);
    printf(".%s\n", r->saving_count ? " These would lower it:" : "");
    print_flags(r->savings, r->saving_count);
}

void display_plan_briefly(void *context, const voicefit_report *r) {
    display *d = context;
    if (!r->fits)
        return;
    d->planned_peak = r->peak;
    d->budget = r->budget;
    d->host_peak = r->host_peak;
    d->on_cpu = strcmp(r->device, "cpu") == 0;
    double cost = r->micro_batch_cost + r->recompute_cost + r->spill_cost;
    char price[LINE_BYTES] = "at no cost in time";
    if (cost > 0)
        snprintf(price, sizeof price, "for about %.1f%% more time", 100 * cost);
    char parts[LINE_BYTES] = "all at once";
    if (r->micro_batch < r->own_clips)
        snprintf(parts, sizeof parts, "%s%d at a time",
                 r->costliest_count ? "the heaviest taken " : "", r->micro_batch);
    vf_logf(&(vf_log){display_message, d},
            "planned a peak of %s in a budget of %s on %s: batch %s, %s, %s.",
            vf_size_text(r->peak).text, vf_size_text(r->budget).text, r->device, batch_text(r).text,
            parts, price);
    if (r->disk_bytes)
        vf_logf(&(vf_log){display_message, d},
                "spilling %s to a file in %s; each step reads %s and writes %s. --memory %s avoids "
                "that.",
                vf_size_text(r->disk_bytes).text, r->spill_folder, vf_size_text(r->read_bytes).text,
                vf_size_text(r->written_bytes).text, vf_size_flag(r->unspilled_minimum).text);
}

static void print_timing(FILE *stream, voicefit_timing t, double all_seconds) {
    fprintf(stream, "%-46s %8" PRId64 " %9.3f %5.1f%% %8.1f %6.1f\n", t.name, t.calls, t.seconds,
            100 * t.seconds / all_seconds, t.flops / t.seconds / 1e9, t.bytes / t.seconds / 1e9);
}

static void add_timing(voicefit_timing *sum, const voicefit_timing *t) {
    sum->calls += t->calls;
    sum->seconds += t->seconds;
    sum->flops += t->flops;
    sum->bytes += t->bytes;
}

void display_profile(FILE *stream, const voicefit_timing *timings, int count) {
    voicefit_timing all = {"all"}, rest = {"the rest"};
    for (int i = 0; i < count; i++)
        add_timing(&all, &timings[i]);
    fprintf(stream, "%-46s %8s %9s %6s %8s %6s\n", "op", "calls", "seconds", "share", "GFLOP/s",
            "GB/s");
    for (int i = 0; i < count; i++)
        if (timings[i].seconds > LEAST_SHARE_SHOWN * all.seconds)
            print_timing(stream, timings[i], all.seconds);
        else
            add_timing(&rest, &timings[i]);
    if (rest.seconds > 0)
        print_timing(stream, rest, all.seconds);
    print_timing(stream, all, all.seconds);
}

void display_peak(display *d) {
    if (d->planned_peak && !d->on_cpu)
        vf_logf(&(vf_log){display_message, d}, "peak memory on the host: %s measured, %s planned.",
                vf_size_text(vf_peak_resident_bytes()).text, vf_size_text(d->host_peak).text);
    else if (d->planned_peak)
        vf_logf(&(vf_log){display_message, d}, "peak memory: %s measured, %s planned, %s allowed.",
                vf_size_text(vf_peak_resident_bytes()).text, vf_size_text(d->planned_peak).text,
                vf_size_text(d->budget).text);
}

void display_device(void *unused, const voicefit_device *d) {
    (void)unused;
    bool posing = !d->is_gpu && strcmp(d->id, "cpu") != 0;
    printf("%-9s %s (%s)%s%s\n%-9s ", d->id, d->name, d->software, posing ? ", not a GPU" : "",
           d->is_default ? ", the default" : "", "");
    if (d->free >= 0)
        printf("%s free of %s\n", vf_size_text(d->free).text, vf_size_text(d->memory).text);
    else
        printf("%s, of which the driver does not tell what is free\n",
               vf_size_text(d->memory).text);
    for (int i = 0; i < d->check_count; i++)
        printf("%-9s %-24s %s%s\n", "", d->checks[i].name, d->checks[i].fault ? "FAILED: " : "ok",
               d->checks[i].fault ? d->checks[i].fault : "");
    fflush(stdout);
}

static void show_progress(display *d, const voicefit_progress *p) {
    char line[LINE_BYTES];
    bool is_redrawn = d->on_terminal && p->event != VOICEFIT_VALIDATION;
    voicefit_progress_line(p, is_redrawn ? vf_terminal_columns(stderr) - 1 : 0, line, sizeof line);
    if (is_redrawn) {
        fprintf(stderr, "\r%s\033[K", line);
        fflush(stderr);
        d->bar_showing = true;
    } else {
        clear_bar(d);
        fprintf(stderr, "%s\n", line);
        fflush(stderr);
    }
}

// It has a clock of its own, since it comes before the command's work. The bar goes between files.
static void show_download(display *d, const voicefit_progress *p, double now, double pause) {
    if (p->total < VF_MIB || !d->download_shown) {
        clear_bar(d);
        d->download_shown = now;
    } else if (now - d->download_shown >= pause) {
        d->download_shown = now;
        show_progress(d, p);
    }
}

void display_progress(display *d, const voicefit_progress *p) {
    if (p->event == VOICEFIT_VALIDATION) {
        show_progress(d, p);
        return;
    }
    double now = vf_seconds_now(), pause = d->on_terminal ? REDRAW_SECONDS : PLAIN_LINE_SECONDS;
    if (p->event == VOICEFIT_DOWNLOAD) {
        show_download(d, p, now, pause);
        return;
    }
    bool is_speech = p->event == VOICEFIT_SENTENCE || p->event >= VOICEFIT_CANDIDATE;
    bool is_last = p->done == p->total && p->event != VOICEFIT_VALIDATING && !is_speech;
    // Speech, and work on a dataset, is often over at once, and then needs no line.
    if (is_speech ? !d->last_shown : !p->budget && (!d->last_shown || !p->total)) {
        d->last_shown = now;
        return;
    }
    if (d->last_shown && now - d->last_shown < pause && !(is_last && p->budget))
        return;
    d->last_shown = now;
    show_progress(d, p);
}

void display_close(display *d) {
    clear_bar(d);
}
