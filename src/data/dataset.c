#include "data/dataset.h"

#include "base/random.h"
#include "base/strings.h"
#include "data/layout/detect.h"

enum { MAX_SKIPS_TOLD = 20, ROW_STRINGS = 8, SAMPLE_BYTES = 120 };

// A row's numbers, as its record in the log begins.
typedef struct {
    int64_t line;
    vf_span span;
    uint64_t version;
    vf_sample_info info;
} row_head;

static vf_record_id put_row(vf_dataset *d, const vf_row *row, vf_sample_info info,
                            vf_error *error) {
    const row_head head = {row->origin.line, row->span, row->version, info};
    const char *const strings[ROW_STRINGS] = {
        row->path, row->speaker,   row->text,        *row->text ? "" : row->no_text,
        row->id,   row->subtitles, row->origin.file, row->language};
    return vf_record_log_add(&d->rows, &head, sizeof head, strings, ROW_STRINGS, error);
}

static bool take_row(vf_dataset *d, const vf_row *row, vf_error *error) {
    if (d->options.speaker && *row->speaker) {
        if (strcmp(row->speaker, d->options.speaker) != 0)
            return true;
        d->has_demanded_speaker = true;
    }
    if (*row->speaker) {
        uint64_t speaker = vf_hash(row->speaker) | 1;
        d->has_several_speakers |= d->last_speaker && d->last_speaker != speaker;
        d->last_speaker = speaker;
    }
    vf_clip clip = {put_row(d, row, (vf_sample_info){.ids = 0}, error),
                    .symbols = *row->subtitles ? 0 : vf_count_symbols(row->text),
                    .role = (uint8_t)row->role};
    d->has_text |= *row->text != 0;
    // An index that grew would be in memory twice while it was moved.
    int64_t expected = d->options.speaker ? 0 : d->reading.listed_rows - d->findings.skipped;
    return clip.row && VF_RESERVE(d->clips, expected, error) && VF_PUSH(d->clips, error, clip);
}

static bool take_listed_row(void *dataset, const vf_row *row, vf_error *error) {
    vf_dataset *d = dataset;
    int kept = VF_MAX_TEXT_BYTES + 1;
    if (!d->options.cuts_long_texts || strlen(row->text) <= (size_t)kept)
        return take_row(d, row, error);
    while ((row->text[kept] & 0xC0) == 0x80)
        kept++;
    char *start = vf_format(error, "%.*s", kept, row->text);
    vf_row cut = *row;
    cut.text = start;
    bool ok = start && take_row(d, &cut, error);
    vf_free(start);
    return ok;
}

bool vf_dataset_row(const vf_dataset *d, int clip, vf_row *row, vf_buffer *room, vf_error *error) {
    row_head head;
    const char *s[ROW_STRINGS];
    const vf_clip *c = &d->clips.items[clip];
    if (!vf_record_log_get(&d->rows, c->row, &head, sizeof head, s, ROW_STRINGS, room, error))
        return false;
    *row = (vf_row){s[0],      s[1],         s[2],    s[3], s[4], s[5], {s[6], head.line},
                    head.span, head.version, c->role, s[7]};
    return true;
}

bool vf_dataset_set_info(vf_dataset *d, vf_clip *clip, const vf_row *row, vf_sample_info info,
                         const int *ids, vf_error *error) {
    info.ids = vf_record_log_add(&d->rows, ids, info.id_count * (int)sizeof *ids, NULL, 0, error);
    return info.ids && (clip->row = put_row(d, row, info, error));
}

static bool get_head(const vf_dataset *d, vf_record_id ticket, void *head, int bytes,
                     vf_error *error) {
    vf_buffer room = {0};
    bool ok = vf_record_log_get(&d->rows, ticket, head, bytes, NULL, 0, &room, error);
    vf_free(room.items);
    return ok;
}

bool vf_dataset_info(const vf_dataset *d, int clip, vf_sample_info *info, vf_error *error) {
    row_head head = {0};
    bool ok = get_head(d, d->clips.items[clip].row, &head, sizeof head, error);
    *info = head.info;
    return ok;
}

// Zeros without a ticket.
static void *get_array(const vf_dataset *d, vf_record_id ticket, int count, size_t size,
                       vf_error *error) {
    void *array = vf_alloc(count, size, error);
    if (array && ticket && !get_head(d, ticket, array, count * (int)size, error)) {
        vf_free(array);
        return NULL;
    }
    return array;
}

int *vf_dataset_ids(const vf_dataset *d, const vf_sample_info *info, vf_error *error) {
    return get_array(d, info->ids, info->id_count, sizeof(int), error);
}

bool vf_dataset_set_features(vf_dataset *d, int clip, const float *features, int count,
                             vf_error *error) {
    vf_buffer room = {0};
    vf_row row;
    vf_sample_info info;
    bool ok = vf_dataset_row(d, clip, &row, &room, error) && vf_dataset_info(d, clip, &info, error);
    info.feature_count = count;
    ok = ok &&
         (info.features = vf_record_log_add(&d->rows, features, count * (int)sizeof *features, NULL,
                                            0, error)) &&
         (d->clips.items[clip].row = put_row(d, &row, info, error));
    vf_free(room.items);
    return ok;
}

float *vf_dataset_features(const vf_dataset *d, const vf_sample_info *info, vf_error *error) {
    return get_array(d, info->features, info->feature_count, sizeof(float), error);
}

bool vf_dataset_list(vf_dataset *d, const char *path, vf_layout_hints hints, vf_error *error) {
    const vf_listing listing = {hints,
                                d->options.will_be_cut,
                                &d->findings,
                                take_listed_row,
                                d,
                                d->options.stored_mels.bands > 0,
                                d->options.speaker,
                                d->options.needs_no_text,
                                d->options.takes_languages};
    int64_t mark = vf_heap_mark();
    d->path = path;
    bool ok = vf_layout_read(path, &listing, &d->reading, error);
    d->has_text |= d->findings.has_unread_text; // so that the skips name the cause
    d->reading_bytes = vf_max(vf_heap_rise(mark) - vf_bytes_of(d->clips.items), VF_HEADERS_BYTES);
    vf_heap_trim();
    // A list that could not be tried for lack of memory must not be passed over.
    return ok && (!vf_heap_limit_now().was_exceeded ||
                  VF_FAIL(error, VF_NO_FIT, "%s", vf_heap_limit_now().refusal));
}

bool vf_dataset_introduce(const vf_dataset *d, const vf_log *log, vf_error *error) {
    const char *description = d->reading.description;
    vf_logf(log, "reading %s as %s%s%s.", d->path, vf_layout_name(d->reading.layout),
            *description ? ": " : "", description);
    vf_buffer room = {0};
    vf_row row;
    if (d->clips.count && vf_dataset_row(d, 0, &row, &room, error)) {
        int shown = (int)vf_strnlen(row.text, SAMPLE_BYTES);
        while ((row.text[shown] & 0xC0) == 0x80)
            shown--;
        vf_logf(log, "for example: %s%s%.40s%s%.*s%s", row.path, *row.speaker ? ", speaker " : "",
                row.speaker, shown ? ", text: " : "", shown, row.text,
                row.text[shown] ? "..." : "");
    }
    vf_free(room.items);
    return error->status == VF_OK;
}

bool vf_log_skip(void *skip_logger, vf_origin origin, const char *reason, vf_error *error) {
    (void)error;
    vf_skip_logger *t = skip_logger;
    if (t->told < MAX_SKIPS_TOLD)
        vf_log_at(t->log, "skipping a clip: ", origin, reason);
    if (t->told++ == MAX_SKIPS_TOLD)
        vf_logf(t->log, "skipping more clips; `voicefit check` lists them all.");
    return true;
}

void vf_dataset_sum_up(const vf_dataset *d, const vf_log *log) {
    double seconds = 0;
    for (int i = 0; i < d->clips.count; i++)
        seconds += d->clips.items[i].seconds;
    vf_logf(log, "%s: %s, %s, %d skipped.", d->path, vf_counted(d->clips.count, 0, "clip~").text,
            vf_length_text(seconds).text, d->findings.skipped);
    for (vf_repair i = 0; i < VF_REPAIR_COUNT; i++)
        if (d->findings.repairs[i])
            vf_logf(log, "%s",
                    vf_counted(d->findings.repairs[i], 8, vf_repair_names[i].about).text);
}

bool vf_dataset_has_clips(const vf_dataset *d, vf_error *error) {
    return d->clips.count ||
           VF_FAIL(error, VF_BAD_INPUT, "%s has no usable clips (read as %s; %d skipped). %s",
                   d->path, vf_layout_name(d->reading.layout), d->findings.skipped,
                   d->findings.skipped
                       ? "Fix what the skips name."
                       : "Give a folder of audio such as WAV, FLAC or MP3, or a list of clips.");
}

bool vf_dataset_has_speaker(const vf_dataset *d, const char *speaker, vf_error *error) {
    return !speaker || d->has_demanded_speaker ||
           VF_FAIL(
               error, VF_BAD_INPUT,
               "--speaker %s: %s has no such speaker. `voicefit check --list` shows each clip's.",
               speaker, d->path);
}

void vf_dataset_free(vf_dataset *d) {
    vf_free(d->clips.items);
    vf_record_log_free(&d->rows);
    vf_headers_free(&d->headers);
    *d = (vf_dataset){0};
}

int64_t vf_dataset_index_bytes(const vf_dataset *d) {
    return vf_bytes_of(d->clips.items) + 2 * vf_bytes_of(d->rows.newest.items);
}

void vf_dataset_drop_broken(vf_dataset *d) {
    int kept = 0;
    for (int i = 0; i < d->clips.count; i++)
        if (d->clips.items[i].state != VF_CLIP_BROKEN)
            d->clips.items[kept++] = d->clips.items[i];
    d->clips.count = kept;
    d->blamed = 0;
}

bool vf_fail_as_silent(const char *path, vf_error *error) {
    return VF_FAIL(error, VF_BAD_INPUT, "%s is silent. Record or convert it again, or remove it.",
                   path);
}

void vf_note_mixing(vf_findings *findings, vf_downmix mixing) {
    findings->repairs[VF_MIXED_DOWN] -= mixing.sole_channel > 0;
    findings->repairs[VF_ONE_CHANNEL] += mixing.sole_channel > 0;
    findings->repairs[VF_UNSCALED] += mixing.scale > 0;
}

static bool listen_to(vf_clip *clip, const char *path, vf_recording *recording, vf_error *error) {
    vf_extremes extremes;
    if (!vf_recording_find_mixing(recording, error) ||
        !vf_recording_extremes(recording, 0, vf_recording_length(recording), &extremes, error))
        return false;
    if (extremes.high - extremes.low < 2 * VF_SILENT_AMPLITUDE)
        return vf_fail_as_silent(path, error);
    clip->peak = vf_peak_of(extremes);
    clip->mixing = vf_recording_mixing(recording);
    clip->state = VF_CLIP_SOUND;
    return true;
}

vf_recording *vf_dataset_open_clip(vf_dataset *d, int index, float level, vf_error *error) {
    vf_clip *clip = &d->clips.items[index];
    vf_buffer room = {0};
    vf_row row;
    vf_recording *recording =
        vf_dataset_row(d, index, &row, &room, error)
            ? vf_recording_open_span(row.path, row.span, d->options.rate, error)
            : NULL;
    bool ok =
        recording && (clip->state == VF_CLIP_SOUND || listen_to(clip, row.path, recording, error));
    vf_free(room.items);
    if (!ok) {
        vf_recording_close(recording);
        return NULL;
    }
    vf_recording_set_mixing(recording, clip->mixing);
    vf_recording_set_gain(recording, level > 0 && !d->mels_fingerprint ? level / clip->peak : 1);
    return recording;
}

bool vf_dataset_blame(vf_dataset *d, int clip, const vf_error *fault, vf_error *error) {
    if (fault->status != VF_BAD_INPUT)
        return vf_propagate(error, fault);
    if (fault->system_cause)
        return VF_FAIL(error, VF_FAILED, "%s", fault->message);
    d->blamed += d->clips.items[clip].state != VF_CLIP_BROKEN;
    d->clips.items[clip].state = VF_CLIP_BROKEN;
    return true;
}
