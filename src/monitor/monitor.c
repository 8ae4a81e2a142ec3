#include "monitor/monitor.h"

#include "base/strings.h"
#include "formats/events.h"
#include "formats/lines.h"
#include "os/folder.h"
#include "os/system.h"

// A young run changes quickly, and an old one should not wear its disk.
#define SHORTEST_WAIT_SECONDS 2
#define LONGEST_WAIT_SECONDS 60
#define SHARE_OF_AGE 0.1
#define MAX_SHARE_OF_TIME 0.002

// The metrics, in both of their other forms.
struct vf_scalars {
    vf_history history;
    vf_events events; // closed if they could not be begun
    vf_error fault;   // of writing those
    double began;     // since 1970: about when the run did
};

// The oldest make room.
static void keep(vf_notes *notes, const char *note) {
    int bytes = (int)vf_strnlen(note, VF_MESSAGE_BYTES) + 1;
    for (; notes->bytes + bytes > VF_NOTES_BYTES; notes->kept--) {
        int oldest = (int)strlen(notes->text) + 1;
        memmove(notes->text, notes->text + oldest, (size_t)(notes->bytes -= oldest));
    }
    snprintf(notes->text + notes->bytes, (size_t)bytes, "%s", note);
    notes->bytes += bytes;
    notes->kept++;
}

static void capture(void *monitor, const char *message) {
    vf_monitor *w = monitor;
    vf_run_view *v = &w->view;
    // The facts count the clips that are skipped before the run, and not those left out during it.
    bool is_left_out = vf_starts_with(message, "leaving out a clip: ") ||
                       vf_starts_with(message, "leaving out a validation clip: ");
    v->facts.skipped_clips += is_left_out;
    if (is_left_out || vf_starts_with(message, "skipping a clip: "))
        keep(&v->skipped_clips, strchr(message, ':') + 2);
    else if (vf_starts_with(message, "warning: ") || vf_starts_with(message, "  clip "))
        keep(&v->warnings, strchr(message, ' ') + 1);
    vf_logf(w->log, "%s", message);
}

const vf_log *vf_monitor_logger(vf_monitor *w, const vf_log *log) {
    w->log = log;
    w->tap = (vf_log){capture, w};
    return &w->tap;
}

// Clears the fault, having warned of it unless the trouble is known.
static bool absorb(vf_monitor *w, vf_error *fault) {
    bool failed = fault->status != VF_OK;
    if (failed && !w->has_warned)
        vf_logf(&w->tap,
                "warning: %s Training goes on, but its page, samples or events may fall behind.",
                fault->message);
    w->has_warned |= failed;
    fault->status = VF_OK;
    return !failed;
}

void vf_monitor_refresh(vf_monitor *w) {
    vf_scalars *s = w->scalars;
    if (!s)
        return;
    double began = vf_seconds_now();
    w->view.peak_resident = vf_max(w->view.peak_resident, vf_peak_resident_bytes());
    if (s->events.writer.file.path)
        vf_writer_flush(&s->events.writer);
    bool has_events = absorb(w, &s->fault);
    vf_run_page_write(&w->view, &s->fault);
    if (absorb(w, &s->fault) && has_events)
        w->has_warned = false;
    double now = vf_seconds_now();
    double wait = fmin(SHARE_OF_AGE * (now - w->opened), LONGEST_WAIT_SECONDS);
    w->next_refresh =
        now + fmax(fmax(wait, SHORTEST_WAIT_SECONDS), (now - began) / MAX_SHARE_OF_TIME);
}

// The metrics hold no times of day, so those of past steps are reckoned from their lengths.
static void add_line(vf_scalars *s, const char *line, bool is_past) {
    vf_metric_values readings = vf_history_add(&s->history, line);
    if (!readings.count || !s->events.writer.file.path)
        return;
    s->events.step = s->history.step;
    s->events.time =
        fmin(vf_seconds_since_1970(), is_past ? s->began + s->history.seconds : INFINITY);
    vf_events_add_scalars(&s->events, readings.items, readings.count);
}

// Sets `start` above the number of each.
static bool retire_events(void *start, vf_entry entry, vf_error *error) {
    (void)error;
    if (!vf_starts_with(entry.name, VF_EVENTS_PREFIX) || !vf_ends_with(entry.name, VF_EVENTS_MARK))
        return true;
    int64_t number = strtoll(entry.name + strlen(VF_EVENTS_PREFIX), NULL, 10);
    *(int64_t *)start = vf_max(*(int64_t *)start, vf_min(number, INT64_MAX - 1) + 1);
    vf_events_retire(entry.path);
    return true;
}

// Each start writes the scalars anew, from the metrics. So they have each step once, and whatever
// a kill or a full disk has torn or lost is repaired. The first start's number is its time, and
// each later one's is one more.
static void begin_events(vf_monitor *w) {
    vf_scalars *s = w->scalars;
    int64_t *start = &w->view.params.start;
    vf_path folder = vf_path_in(w->view.facts.folder, "tensorboard/metrics");
    bool ok = vf_make_folders(folder.text, &s->fault) &&
              vf_folder_visit(folder.text, retire_events, start, &s->fault);
    *start = *start ? *start : (int64_t)vf_seconds_since_1970();
    s->began = (double)*start;
    vf_path path = vf_path_in(folder.text, VF_EVENTS_PREFIX "%" PRId64 VF_EVENTS_MARK, *start);
    ok = ok && vf_events_create(&s->events, path.text, s->began, 0, &s->fault);
    if (!ok || !vf_writer_flush(&s->events.writer))
        vf_file_close(&s->events.writer.file);
    absorb(w, &s->fault);
}

static void replay(vf_monitor *w) {
    vf_error fault = {0};
    vf_lines lines = {0};
    vf_path path = vf_path_in(w->view.facts.folder, "metrics.jsonl");
    if (vf_lines_open(&lines, path.text, NULL, &fault))
        for (const char *line = NULL; (line = vf_lines_next(&lines, &fault));)
            add_line(w->scalars, line, true);
    absorb(w, &fault);
    vf_lines_close(&lines);
}

void vf_monitor_open(vf_monitor *w, vf_run_facts facts, int64_t sampled_step, bool keeps_all) {
    vf_error fault = {0};
    facts.skipped_clips += w->view.facts.skipped_clips;
    w->view.facts = facts;
    w->view.seconds_left = facts.time_limit;
    w->view.params = (vf_sample_store){facts.folder, .keeps_all = keeps_all};
    w->opened = vf_seconds_now();
    w->scalars = vf_alloc_resident(1, sizeof *w->scalars, &fault);
    if (w->scalars) {
        w->view.history = &w->scalars->history;
        begin_events(w);
        replay(w);
        vf_sample_store_open(&w->view.params, sampled_step, &fault);
    }
    absorb(w, &fault);
    vf_monitor_refresh(w);
}

void vf_monitor_close(vf_monitor *w, const vf_error *outcome) {
    if (!w->scalars)
        return;
    if (outcome) {
        w->view.has_ended = true;
        w->view.failure = outcome->status == VF_OK ? NULL : outcome->message;
        vf_monitor_refresh(w);
    }
    vf_file_close(&w->scalars->events.writer.file);
    vf_free(w->scalars);
    w->scalars = NULL;
}

void vf_monitor_add_metrics(vf_monitor *w, const voicefit_progress *progress) {
    if (!w->scalars)
        return;
    if (progress->json)
        add_line(w->scalars, progress->json, false);
    // The kernel's own peak may lag behind what a step has measured.
    const vf_curve *resident = vf_history_curve(w->view.history, VF_RESIDENT_TAG);
    if (resident && progress->event == VOICEFIT_STEP)
        w->view.peak_resident =
            vf_max(w->view.peak_resident, llround((double)resident->latest * VF_MIB));
    w->view.seconds_left = progress->seconds_left;
    w->view.facts.time_limit = progress->time_limit;
    if (progress->event == VOICEFIT_VALIDATION ||
        (progress->json && vf_seconds_now() >= w->next_refresh))
        vf_monitor_refresh(w);
}

void vf_monitor_add_sample(vf_monitor *w, const vf_logged_sample *sample) {
    vf_error fault = {0};
    if (w->scalars)
        vf_sample_store_add(&w->view.params, sample, &fault);
    absorb(w, &fault);
}
