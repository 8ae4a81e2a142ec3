#include "monitor/samples.h"

#include "audio/wav.h"
#include "base/numbers.h"
#include "base/strings.h"
#include "formats/events.h"
#include "formats/floats.h"
#include "formats/json.h"
#include "os/folder.h"
#include "os/path.h"

#include <time.h>

#define FILES "samples"
#define EVENTS "tensorboard/samples"
#define STEP "step-"

enum { NEWEST_KEPT = 3, EARLIER_SHOWN = 4, LONGEST_TEXT = 1000 };

// A clip's files. Its caption is written last, and so stands for them all.
typedef enum { SPEECH, RECORDING, PREDICTED, RECORDED, ALIGNMENT, CAPTION, PART_COUNT } part;

static const char *const part_names[PART_COUNT] = {"speech.wav",   "recording.wav", "predicted.png",
                                                   "recorded.png", "alignment.png", "clip.json"};

static vf_path folder_of(const vf_sample_store *g, int64_t step) {
    return vf_path_in(g->run, FILES "/" STEP "%" PRId64, step);
}

typedef struct {
    const vf_sample_store *params;
    int64_t step;
    int number;
} clip;

static vf_path path_of(clip c, part p) {
    return vf_path_in(folder_of(c.params, c.step).text, "%d-%s", c.number, part_names[p]);
}

static bool has(clip c, part p) {
    return vf_stamp_of(path_of(c, p).text).bytes > 0;
}

// Drafts too, but nothing that the user has put there.
static bool remove_part(void *context, vf_entry entry, vf_error *error) {
    (void)context, (void)error;
    size_t digits = strspn(entry.name, "0123456789");
    for (part p = 0; digits && entry.name[digits] == '-' && p < PART_COUNT; p++) {
        const char *name = entry.name + digits + 1;
        if (strcmp(name, part_names[p]) == 0 ||
            (vf_starts_with(name, part_names[p]) && vf_ends_with(name, VF_DRAFT_SUFFIX)))
            vf_remove_file(entry.path);
    }
    return true;
}

// 0 if the file is not ours.
static int64_t step_of_events(vf_entry entry) {
    const char *mark = strstr(entry.name, VF_EVENTS_MARK "." STEP);
    return mark ? strtoll(mark + strlen(VF_EVENTS_MARK "." STEP), NULL, 10) : 0;
}

static bool remove_events(void *step, vf_entry entry, vf_error *error) {
    (void)error;
    if (step_of_events(entry) == *(int64_t *)step)
        vf_remove_file(entry.path);
    return true;
}

static bool visit_if_there(vf_path folder, vf_entry_visitor *visit, void *context,
                           vf_error *error) {
    return vf_path_kind_of(folder.text) != VF_PATH_FOLDER ||
           vf_folder_visit(folder.text, visit, context, error);
}

static bool remove_files(const vf_sample_store *g, int64_t step, vf_error *error) {
    bool ok = visit_if_there(folder_of(g, step), remove_part, NULL, error);
    vf_remove_folder(folder_of(g, step).text);
    return ok;
}

// When there is one too many, that goes which leaves the smallest gap.
static bool take_up(vf_sample_store *g, int64_t step, vf_error *error) {
    int64_t *steps = g->steps;
    int place = g->count++, spare = 1;
    for (; place > 0 && steps[place - 1] > step; place--)
        steps[place] = steps[place - 1];
    steps[place] = step;
    if (g->count <= VF_VALIDATIONS_KEPT)
        return true;
    for (int i = 2; i < g->count - NEWEST_KEPT; i++)
        spare = steps[i + 1] - steps[i - 1] < steps[spare + 1] - steps[spare - 1] ? i : spare;
    int64_t dropped = steps[spare];
    memmove(steps + spare, steps + spare + 1, (size_t)(--g->count - spare) * sizeof *steps);
    return g->keeps_all ||
           (visit_if_there(vf_path_in(g->run, EVENTS), remove_events, &dropped, error) &&
            remove_files(g, dropped, error));
}

typedef struct {
    vf_sample_store *params;
    int64_t last_step;
} stats;

static bool meet_folder(void *context, vf_entry entry, vf_error *error) {
    const stats *s = context;
    int64_t step = 0;
    if (!entry.is_folder || !vf_starts_with(entry.name, STEP) ||
        !vf_parse_integer(entry.name + strlen(STEP), &step) || step < 1)
        return true;
    return step > s->last_step ? remove_files(s->params, step, error)
                               : take_up(s->params, step, error);
}

static bool meet_events(void *context, vf_entry entry, vf_error *error) {
    (void)error;
    int64_t step = step_of_events(entry);
    if (step && (step > ((const stats *)context)->last_step || !vf_stamp_of(entry.path).bytes))
        vf_events_retire(entry.path);
    return true;
}

bool vf_sample_store_open(vf_sample_store *g, int64_t last_step, vf_error *error) {
    stats s = {g, last_step};
    return visit_if_there(vf_path_in(g->run, EVENTS), meet_events, &s, error) &&
           visit_if_there(vf_path_in(g->run, FILES), meet_folder, &s, error);
}

typedef struct {
    clip clip;
    int rate;
    vf_events events;
    vf_error *error;
} sample_output;

static vf_phrase tag_of(clip c, part p) {
    vf_phrase tag;
    snprintf(tag.text, sizeof tag.text, "clip_%d/%.*s", c.number, (int)strcspn(part_names[p], "."),
             part_names[p]);
    return tag;
}

static bool add_sound(sample_output *h, part p, vf_waveform sound) {
    if (!sound.count || !vf_all_finite(sound.samples, sound.count))
        return true;
    vf_path path = path_of(h->clip, p);
    vf_wav wav;
    bool ok = vf_wav_create(&wav, path.text, h->rate, sound.count, h->error);
    wav.is_unsynced = true;
    ok = ok && vf_wav_append(&wav, sound.samples, sound.count, h->error) &&
         vf_wav_commit(&wav, h->error);
    vf_wav_close(&wav);
    if (ok)
        vf_events_add_wav(&h->events, tag_of(h->clip, p).text, path.text, h->rate, sound.count);
    return ok;
}

static bool add_picture(sample_output *h, part p, vf_plane plane, vf_picture_scale scale) {
    if (!plane.frames)
        return true;
    vf_path path = path_of(h->clip, p);
    if (!vf_picture_write(path.text, plane, scale, h->error))
        return false;
    vf_events_add_png(&h->events, tag_of(h->clip, p).text, path.text, VF_PICTURE_WIDTH,
                      VF_PICTURE_HEIGHT);
    return true;
}

static bool add_caption(const sample_output *h, const vf_logged_sample *e) {
    int bytes = (int)vf_strnlen(e->text, LONGEST_TEXT);
    while ((e->text[bytes] & 0xC0) == 0x80)
        bytes--;
    json_t *caption = json_pack("{s:o, s:s%, s:b}", "path", vf_json_string(e->path, h->error),
                                "text", e->text, (size_t)bytes, "cut_off", e->is_cut_off);
    bool ok = vf_json_write(path_of(h->clip, CAPTION).text, caption, h->error);
    json_decref(caption);
    return ok;
}

// Each clip's are a file of their own, so that one that is torn or removed leaves the others whole.
static bool create_events(sample_output *h) {
    const vf_sample_store *g = h->clip.params;
    vf_path folder = vf_path_in(g->run, EVENTS);
    vf_path path = vf_path_in(
        folder.text, VF_EVENTS_PREFIX "%" PRId64 VF_EVENTS_MARK "." STEP "%013" PRId64 "-%d",
        g->start, h->clip.step, h->clip.number);
    // Whatever a TensorBoard has after the clip before is of steps that have been taken again.
    int64_t stale = 1 + (h->clip.number > 1 ? h->clip.step
                         : g->count > 1     ? g->steps[g->count - 2]
                                            : 0);
    bool ok = vf_make_folders(folder.text, h->error) &&
              vf_events_create(&h->events, path.text, (double)time(NULL), stale, h->error);
    h->events.step = h->clip.step;
    return ok;
}

bool vf_sample_store_add(vf_sample_store *g, const vf_logged_sample *e, vf_error *error) {
    sample_output h = {{g, e->step, e->number}, e->rate, .error = error};
    vf_picture_scale shared = vf_scale_of(e->recorded.frames ? e->recorded : e->predicted);
    shared.frames = vf_max(e->recorded.frames, e->predicted.frames);
    vf_picture_scale attention = vf_scale_of(e->alignment);
    attention.low = 0;
    bool is_new = !g->count || g->steps[g->count - 1] != e->step;
    bool ok = vf_make_folders(folder_of(g, e->step).text, error) &&
              (!is_new || take_up(g, e->step, error)) && create_events(&h) &&
              add_sound(&h, SPEECH, e->speech) && add_sound(&h, RECORDING, e->recording) &&
              add_picture(&h, PREDICTED, e->predicted, shared) &&
              add_picture(&h, RECORDED, e->recorded, shared) &&
              add_picture(&h, ALIGNMENT, e->alignment, attention) &&
              vf_writer_flush(&h.events.writer) && add_caption(&h, e);
    vf_file_close(&h.events.writer.file);
    return ok;
}

// The user may have removed a file, which is then left out.
static void show_part(vf_writer *page, clip c, part p) {
    vf_file file;
    if (!has(c, p) || !vf_file_open(&file, path_of(c, p).text, &(vf_error){0}))
        return;
    if (p == SPEECH || p == RECORDING)
        vf_html(page, "<audio controls preload=metadata aria-label=\"%s\" src='",
                tag_of(c, p).text);
    else
        vf_html(page, "<img width=%d height=%d alt=\"%s\" src='", VF_PICTURE_WIDTH,
                VF_PICTURE_HEIGHT, tag_of(c, p).text);
    vf_html_file(page, p == SPEECH || p == RECORDING ? "audio/wav" : "image/png", &file);
    vf_html(page, p == SPEECH || p == RECORDING ? "'></audio>" : "'>");
    vf_file_close(&file);
}

static void show_clip(vf_writer *page, clip c) {
    json_t *caption = vf_json_read(path_of(c, CAPTION).text, &(vf_error){0});
    const char *path = json_string_value(json_object_get(caption, "path"));
    const char *text = json_string_value(json_object_get(caption, "text"));
    vf_html(page, "<article class=card>");
    if (text && *text)
        vf_html(page, "<q dir=auto>%s</q>", text);
    vf_html(page, "<small>%s</small><div class=pair><figure><figcaption>Model <small>%s</small>",
            path ? path : "",
            !has(c, SPEECH)                                     ? "its numbers were not finite"
            : json_is_true(json_object_get(caption, "cut_off")) ? "cut off"
                                                                : "");
    vf_html(page, "</figcaption>");
    show_part(page, c, PREDICTED);
    show_part(page, c, SPEECH);
    vf_html(page, "</figure><figure><figcaption>Recording</figcaption>");
    show_part(page, c, RECORDED);
    show_part(page, c, RECORDING);
    if (has(c, ALIGNMENT)) {
        vf_html(page, "</figure><figure><figcaption>Alignment</figcaption>");
        show_part(page, c, ALIGNMENT);
        vf_html(page, "<small>Symbols upward, time to the right. A break or a blur in the line is "
                      "a word skipped or mumbled.</small>");
    }
    vf_html(page, "</figure></div></article>\n");
    json_decref(caption);
}

static void show_earlier(const vf_sample_store *g, vf_writer *page, int count) {
    int shown = (int)vf_min(count, EARLIER_SHOWN);
    vf_html(page, "<h3>The first clip, earlier in the run</h3><div class=cards>");
    for (int i = 0; i < shown; i++) {
        clip c = {g, g->steps[i * count / shown], 1};
        if (!has(c, CAPTION))
            continue;
        vf_html(page, "<figure class=card><figcaption>Step %" PRId64 "</figcaption>", c.step);
        show_part(page, c, has(c, ALIGNMENT) ? ALIGNMENT : PREDICTED);
        show_part(page, c, SPEECH);
        vf_html(page, "</figure>\n");
    }
    vf_html(page, "</div>\n");
}

void vf_sample_store_show(const vf_sample_store *g, vf_writer *page) {
    int newest = g->count - 1;
    while (newest >= 0 && !has((clip){g, g->steps[newest], 1}, CAPTION))
        newest--;
    if (newest < 0)
        return;
    vf_html(page, "<h2>Samples at step %" PRId64 "</h2><div class=stack>", g->steps[newest]);
    for (clip c = {g, g->steps[newest], 1}; c.number <= VF_CLIPS_SHOWN; c.number++)
        if (has(c, CAPTION))
            show_clip(page, c);
    vf_html(page, "</div>\n");
    if (newest)
        show_earlier(g, page, newest);
}
