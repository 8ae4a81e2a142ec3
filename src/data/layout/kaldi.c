// A Kaldi data directory: files of "id value" lines, joined by id.
#include "base/unicode.h"
#include "data/layout/locate.h"

typedef struct {
    vf_reader *reader;
    const char *folder;
    vf_disk_map values; // by "FILE ID"; under "used ID", the utterances that have audio listed
    vf_locator locator;
    vf_buffer key, text, speaker;
    bool has_segments;
} directory;

typedef struct {
    vf_origin origin;
    const char *file;
    char *id, *value;
} entry;

typedef bool entry_handler(directory *d, entry e);

static char *next_word(char **text) {
    char *word = *text + strspn(*text, " \t"), *end = word + strcspn(word, " \t");
    *text = end + strspn(end, " \t");
    *end = 0;
    return word;
}

// Only wav.scp must be there. Each file's repairs are counted on its first reading.
static bool read_file(directory *d, const char *name, bool is_first_reading,
                      entry_handler *handle) {
    vf_reader *r = d->reader;
    vf_path path = vf_path_in(d->folder, "%s", name);
    vf_lines lines = {0};
    bool ok = (vf_path_kind_of(path.text) != VF_PATH_ABSENT || strcmp(name, "wav.scp") == 0) &&
              vf_lines_open(&lines, path.text, vf_encoding_of(&r->listing->hints), r->error);
    for (char *line = NULL; ok && (line = vf_lines_next(&lines, r->error));) {
        for (char *end = strchr(line, 0); end > line && strchr(" \t", end[-1]);)
            *--end = 0;
        char *id = next_word(&line);
        vf_count_repair(r, VF_BLANK_LINES, is_first_reading && !*id);
        ok = !*id || handle(d, (entry){{path.text, lines.place.number}, name, id, line});
    }
    if (is_first_reading)
        vf_note_saving(r->listing->findings, &lines);
    vf_lines_close(&lines);
    return r->error->status == VF_OK;
}

static const char *key_of(directory *d, const char *file, const char *id) {
    d->key.count = 0;
    return vf_buffer_format(&d->key, d->reader->error, "%s %s", file, id) ? d->key.items : "";
}

static const char *value_of(directory *d, const char *file, const char *id) {
    return vf_disk_map_find(&d->values, key_of(d, file, id), d->reader->error);
}

static bool skip_repeat(directory *d, entry e) {
    return VF_SKIP(d->reader, e.origin,
                   "the id %.200s is repeated, and its first line is used. Remove one of them.",
                   e.id);
}

static bool remember(directory *d, entry e) {
    if (value_of(d, e.file, e.id))
        return strcmp(e.file, "utt2spk") == 0 || skip_repeat(d, e);
    return vf_disk_map_add(&d->values, d->key.items, e.value, d->reader->error);
}

static bool note_recording(directory *d, entry e) {
    return vf_locator_claim(&d->locator, e.value) && (!d->has_segments || remember(d, e));
}

static const char *tidy_copy(directory *d, vf_buffer *scratch, const char *file, const char *id) {
    const char *value = value_of(d, file, id);
    char *copy = vf_buffer_set(scratch, value ? value : "", d->reader->error);
    return copy ? vf_collapse_spaces(copy) : "";
}

static bool take(directory *d, entry e, const char *recording, vf_span span) {
    vf_reader *r = d->reader;
    if (*recording && strchr(recording, 0)[-1] == '|')
        return VF_SKIP(r, e.origin,
                       "its audio comes from a command, which voicefit never runs. Write that "
                       "audio to a file, and put the file's path in wav.scp.");
    vf_row row = {vf_locate(&d->locator, recording), .id = e.id, .origin = e.origin, .span = span};
    if (!row.path)
        return r->error->status == VF_OK && VF_SKIP(r, e.origin, "%s", d->locator.reason);
    row.text = tidy_copy(d, &d->text, "text", e.id);
    row.no_text = "its id has no words in the file \"text\". Add them";
    row.speaker = tidy_copy(d, &d->speaker, "utt2spk", e.id);
    return vf_reader_take(r, row);
}

static bool is_new_utterance(directory *d, entry e) {
    return vf_disk_map_add_new(&d->values, key_of(d, "used", e.id), d->reader->error);
}

static bool take_recording(directory *d, entry e) {
    return is_new_utterance(d, e) ? take(d, e, e.value, VF_WHOLE) : skip_repeat(d, e);
}

static bool take_segment(directory *d, entry e) {
    vf_reader *r = d->reader;
    const char *id = next_word(&e.value), *start = next_word(&e.value), *end = next_word(&e.value);
    vf_span span = VF_WHOLE;
    if (!is_new_utterance(d, e))
        return skip_repeat(d, e);
    bool runs_to_the_end = strncmp(end, "-1", 2) == 0;
    if (!vf_reader_parse_seconds(r, start, &span.start) ||
        (!runs_to_the_end && !vf_reader_parse_seconds(r, end, &span.end)) || span.end <= span.start)
        return VF_SKIP(r, e.origin,
                       "it is not an utterance, a recording, a start and a later end in seconds. "
                       "Fix the line.");
    const char *recording = value_of(d, "wav.scp", id);
    return recording ? take(d, e, recording, span)
                     : VF_SKIP(r, e.origin, "wav.scp has no recording %.200s. Add it.", id);
}

static bool skip_if_unused(directory *d, entry e) {
    return !is_new_utterance(d, e) ||
           VF_SKIP(d->reader, e.origin, "%s has no audio for %.200s. Add it, or remove the line.",
                   d->has_segments ? "segments" : "wav.scp", e.id);
}

bool vf_read_kaldi(vf_reader *r, const char *folder) {
    directory d = {r, folder, .has_segments = vf_has_entry(folder, "segments", VF_PATH_FILE)};
    vf_path list = vf_path_in(folder, "wav.scp");
    // Kaldi's paths start from the folder that holds data/train.
    bool ok = vf_locator_open(&d.locator, r, list.text);
    ok = ok && vf_locator_try_above(&d.locator, folder);
    ok = ok && read_file(&d, "wav.scp", true, note_recording);
    ok = ok && read_file(&d, "text", true, remember);
    ok = ok && read_file(&d, "utt2spk", true, remember);
    ok = ok && (d.has_segments ? read_file(&d, "segments", true, take_segment)
                               : read_file(&d, "wav.scp", false, take_recording));
    ok = ok && read_file(&d, "text", false, skip_if_unused);
    r->info->layout = VF_KALDI;
    snprintf(r->info->description, sizeof r->info->description, "wav.scp, %stext and utt2spk",
             d.has_segments ? "segments, " : "");
    vf_locator_close(&d.locator);
    vf_disk_map_free(&d.values);
    VF_FREE_ALL(d.key.items, d.text.items, d.speaker.items);
    return ok;
}
