#include "data/layout/columns.h"

#include "audio/container.h"
#include "base/strings.h"
#include "os/path.h"

// Each list is in order of preference.
static const char *const audio_names[] = {"audio_filepath", "audio_file", "file_name", "audio_path",
                                          "wav_filename",   "wav_path",   "filename",  "file_path",
                                          "filepath",       "path",       "audio",     "wav",
                                          "file",           "clip",       "id",        NULL};
enum { NAMES_OF_AUDIO_ALONE = 3 }; // the others are too common to make a header by themselves
static const char *const text_names[] = {"normalized_text", "text_normalized",
                                         "normalised_text", "normalized_transcription",
                                         "normalized",      "text",
                                         "sentence",        "transcription",
                                         "transcript",      NULL};
static const char *const speaker_names[] = {"speaker_name", "speaker", "speaker_id", "client_id",
                                            NULL};
static const char *const start_names[] = {"offset", "start", "start_time", NULL};
static const char *const end_names[] = {"end", "end_time", NULL};
static const char *const duration_names[] = {"duration", NULL};

// -1 if it is none of them.
static int rank_of(const char *name, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    return -1;
}

static int column_named(const vf_table *t, const char *const *names, int except) {
    for (; *names; names++)
        for (int i = 0; i < t->name_count; i++)
            if (i != except && strcmp(t->names[i], *names) == 0)
                return i;
    return VF_NO_COLUMN;
}

static bool has_column(const vf_table *t, const char *name) {
    return column_named(t, (const char *[]){name, NULL}, VF_NO_COLUMN) != VF_NO_COLUMN;
}

static bool is_header(char *const *names, int count) {
    bool has_audio = false, has_more = false;
    for (int i = 0; i < count; i++) {
        int rank = rank_of(names[i], audio_names);
        has_audio |= rank >= 0;
        has_more |= (rank >= 0 && rank < NAMES_OF_AUDIO_ALONE) ||
                    rank_of(names[i], text_names) >= 0 || rank_of(names[i], speaker_names) >= 0 ||
                    rank_of(names[i], duration_names) >= 0;
    }
    return has_audio && has_more;
}

bool vf_list_open(vf_table *table, const char *path, const vf_layout_hints *hints,
                  vf_error *error) {
    if (!vf_table_open(table, path, vf_encoding_of(hints),
                       (vf_table_callbacks){is_header, vf_is_audio_name}, error))
        return false;
    // Common Voice's own lists have no quoting.
    if (table->separator == '\t' && has_column(table, "client_id") && *table->header.items != '"')
        table->is_quoted = false;
    return true;
}

int vf_audio_column(const vf_table *t) {
    return t->name_count || !t->separator ? column_named(t, audio_names, VF_NO_COLUMN) : 0;
}

vf_layout vf_list_layout(const vf_table *t) {
    if (has_column(t, "audio_filepath"))
        return VF_NEMO;
    if (has_column(t, "client_id") && has_column(t, "path"))
        return VF_COMMON_VOICE;
    if (has_column(t, "audio_file"))
        return VF_COQUI;
    if (t->name_count || !t->separator)
        return has_column(t, "file_name") ? VF_AUDIOFOLDER : VF_TABLE;
    const char *name = vf_path_name(t->lines.file.path), *clip = t->count ? t->fields[0] : "";
    bool is_validation = vf_strcasecmp(name, "validation.txt") == 0;
    if (strpbrk(clip, "/\\"))
        return (is_validation || vf_strcasecmp(name, "train.txt") == 0) &&
                       vf_strncasecmp(clip, "audio", strlen("audio")) == 0
                   ? VF_AI_VOICE_CLONING
                   : VF_FILELIST;
    if (is_validation || vf_strcasecmp(name, "training.txt") == 0)
        return VF_HIFIGAN;
    char older_audio[VF_MAX_PATH_BYTES];
    snprintf(older_audio, sizeof older_audio, "%.*swav", (int)(name - t->lines.file.path),
             t->lines.file.path);
    return vf_is_audio_name(clip) || vf_path_kind_of(older_audio) == VF_PATH_FOLDER ? VF_PIPER
                                                                                    : VF_LJSPEECH;
}

static bool holds_words(const vf_column_stats *stats, int index) {
    vf_content kind = vf_content_of_column(stats, index);
    return kind == VF_HOLDS_NAME || kind == VF_HOLDS_SENTENCE;
}

// The commonest count, less padding, and less fields that are only a text's own separators.
static int count_fields(const vf_column_stats *stats) {
    int count = vf_modal_field_count(stats);
    if (count == 2 && vf_spells_out_previous(stats, 2))
        return 3;
    while (count > 2 &&
           (vf_content_of_column(stats, count - 1) == VF_HOLDS_NOTHING ||
            (vf_many_rows_have_fewer(stats, count) && holds_words(stats, count - 1) &&
             holds_words(stats, count - 2) && !vf_spells_out_previous(stats, count - 1) &&
             !vf_has_few_values(stats, count - 2))))
        count--;
    return count;
}

// How much a column looks like the text. Of two that look alike, the later is the more spoken.
static int textliness(const vf_column_stats *stats, int index) {
    switch (vf_content_of_column(stats, index)) {
    case VF_HOLDS_SENTENCE:
        return 4;
    case VF_HOLDS_NAME: // a speaker's, if it follows sentences that vary
        return index > 1 && vf_content_of_column(stats, index - 1) == VF_HOLDS_SENTENCE &&
                       !vf_has_few_values(stats, index - 1) &&
                       !vf_spells_out_previous(stats, index) &&
                       (vf_holds_labels(stats, index) || vf_has_few_values(stats, index))
                   ? 2
                   : 4;
    case VF_HOLDS_PHONEMES:
        return index > 1 && vf_content_of_column(stats, index - 1) == VF_HOLDS_SENTENCE ? 3 : 4;
    case VF_HOLDS_INTEGER:
        return 1;
    default:
        return 0;
    }
}

static bool is_speaker(const vf_column_stats *stats, int index, int text) {
    enum { MIN_ROWS_TO_REPEAT = 8 };
    vf_content kind = vf_content_of_column(stats, index);
    if (index == text - 1 && vf_spells_out_previous(stats, text))
        return false;
    if (kind == VF_HOLDS_NAME)
        return vf_has_repeats(stats, index) || vf_holds_labels(stats, index) ||
               vf_column_stats_rows(stats) < MIN_ROWS_TO_REPEAT;
    return kind == VF_HOLDS_INTEGER ||
           (kind == VF_HOLDS_SENTENCE && vf_has_few_values(stats, index));
}

static bool choose_text_by_place(const vf_column_stats *stats, const char *path, vf_columns *c,
                                 vf_error *error) {
    c->text = c->count > 1 ? 1 : VF_NO_COLUMN;
    for (int i = 2; i < c->count; i++)
        c->text = textliness(stats, i) >= textliness(stats, c->text) ? i : c->text;
    bool two_fit = c->count > 2 && vf_content_of_column(stats, c->text) == VF_HOLDS_INTEGER &&
                   vf_content_of_column(stats, c->text - 1) == VF_HOLDS_INTEGER;
    return !two_fit || VF_FAIL(error, VF_BAD_INPUT,
                               "%s could be read two ways: as vits (path, speaker, text) or as "
                               "mellotron (path, text, speaker). Choose with --layout or "
                               "--text-column.",
                               path);
}

static bool judge_by_place(const vf_column_stats *stats, const char *path, vf_layout given,
                           vf_columns *c, vf_error *error) {
    c->count = given == VF_FILELIST || given == VF_AI_VOICE_CLONING ? 2
               : c->count                                           ? c->count
                                                                    : count_fields(stats);
    c->count = (int)vf_max(c->count, c->text + 1);
    c->last_is_optional = c->count > vf_modal_field_count(stats) && c->text == VF_NO_COLUMN &&
                          vf_spells_out_previous(stats, c->count - 1);
    if (c->text == VF_NO_COLUMN && c->count > 2 && given && given != VF_HIFIGAN)
        c->text = given == VF_MELLOTRON || vf_content_of_column(stats, 2) == VF_HOLDS_DECIMAL ||
                          vf_content_of_column(stats, 2) == VF_HOLDS_NUMBERS
                      ? 1
                      : 2;
    if (c->text == VF_NO_COLUMN && !choose_text_by_place(stats, path, c, error))
        return false;
    bool has_speakers = given == VF_VITS || given == VF_MELLOTRON || given == VF_PIPER;
    for (int i = c->count - 1; i > 0; i--) {
        vf_content kind = vf_content_of_column(stats, i);
        if (i != c->text && (has_speakers ? kind != VF_HOLDS_DECIMAL && kind != VF_HOLDS_NUMBERS &&
                                                kind != VF_HOLDS_NOTHING
                                          : given != VF_LJSPEECH && is_speaker(stats, i, c->text)))
            c->speaker = i;
        else if (i == c->text - 1 && kind != VF_HOLDS_DECIMAL)
            c->spare_text = i;
    }
    if (c->speaker != VF_NO_COLUMN)
        c->layout = c->speaker > c->text                                          ? VF_MELLOTRON
                    : vf_content_of_column(stats, c->speaker) == VF_HOLDS_INTEGER ? VF_VITS
                                                                                  : VF_PIPER;
    c->layout = given ? given : c->layout;
    return true;
}

// Where no name is known, the text is the one column that holds sentences, or else words.
static bool choose_text_by_content(const vf_column_stats *stats, const vf_table *t, vf_columns *c,
                                   vf_error *error) {
    int best = 0, rival = VF_NO_COLUMN;
    for (int i = 0; i < t->name_count; i++) {
        vf_content kind = vf_content_of_column(stats, i);
        bool is_taken = i == c->audio || rank_of(t->names[i], speaker_names) >= 0 ||
                        rank_of(t->names[i], audio_names) >= 0;
        bool is_label = kind == VF_HOLDS_NAME && vf_has_few_values(stats, i);
        int score = is_taken || is_label || kind < VF_HOLDS_NAME || kind == VF_HOLDS_NOTHING
                        ? 0
                        : 1 + (kind != VF_HOLDS_NAME);
        rival = score > best ? VF_NO_COLUMN : score && score == best ? i : rival;
        c->text = score > best ? i : c->text;
        best = (int)vf_max(best, score);
    }
    return rival == VF_NO_COLUMN ||
           VF_FAIL(
               error, VF_BAD_INPUT,
               "the text of %s could be its column \"%s\" or \"%s\". Choose with --text-column.",
               t->lines.file.path, t->names[c->text], t->names[rival]);
}

static bool judge_by_name(const vf_column_stats *stats, const vf_table *t, vf_columns *c,
                          vf_error *error) {
    c->speaker = column_named(t, speaker_names, c->text);
    c->start = column_named(t, start_names, VF_NO_COLUMN);
    // Clips that are cut already may note where they came from. Slices share their files.
    if (!has_column(t, "offset") && !vf_has_repeats(stats, c->audio))
        c->start = VF_NO_COLUMN;
    c->end = c->start == VF_NO_COLUMN ? VF_NO_COLUMN : column_named(t, end_names, VF_NO_COLUMN);
    c->duration = column_named(t, duration_names, VF_NO_COLUMN);
    for (c->count = t->name_count; c->count > 1 && !*t->names[c->count - 1] &&
                                   vf_content_of_column(stats, c->count - 1) == VF_HOLDS_NOTHING;)
        c->count--;
    if (c->text != VF_NO_COLUMN)
        return true;
    c->text = column_named(t, text_names, VF_NO_COLUMN);
    c->spare_text = column_named(t, text_names, c->text);
    return c->text != VF_NO_COLUMN || choose_text_by_content(stats, t, c, error);
}

static bool find_text_column(const vf_column_stats *stats, const vf_table *t, const char *given,
                             vf_columns *c, vf_error *error) {
    char name[VF_COLUMN_NAME_BYTES], known[512] = "";
    vf_column_name(name, given);
    int64_t number = 0, count = t->name_count ? t->name_count : count_fields(stats);
    c->text = column_named(t, (const char *[]){name, NULL}, VF_NO_COLUMN);
    if (c->text == VF_NO_COLUMN && vf_parse_integer(given, &number) && number > 0 &&
        number <= count)
        c->text = (int)number - 1;
    if ((c->text != VF_NO_COLUMN && c->text != c->audio) || !vf_column_stats_rows(stats))
        return true;
    for (int i = 0; i < t->name_count; i++)
        snprintf(strchr(known, 0), sizeof known - strlen(known), ", %s", t->names[i]);
    return VF_FAIL(error, VF_BAD_INPUT,
                   "--text-column %s: %s has no such column besides its audio. Give a number up to "
                   "%d%s%s.",
                   given, t->lines.file.path, (int)count, *known ? ", or one of" : "",
                   known + (*known != 0));
}

bool vf_infer_columns(const vf_column_stats *stats, const vf_table *t, const vf_layout_hints *hints,
                      vf_columns *c, vf_error *error) {
    const char *path = t->lines.file.path;
    c->audio = vf_audio_column(t);
    c->speaker = c->text = c->spare_text = c->start = c->end = c->duration = VF_NO_COLUMN;
    if (c->audio == VF_NO_COLUMN)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s is not a list of clips: no line is an object with \"audio_filepath\" or "
                       "\"file_name\". Check the path.",
                       path);
    if (hints->layout && vf_column_stats_rows(stats) &&
        (vf_is_headerless(c->layout) ? !vf_is_headerless(hints->layout)
                                     : hints->layout != c->layout))
        return VF_FAIL(error, VF_BAD_INPUT,
                       "--layout %s does not fit %s, which looks like %s. Leave the flag out.",
                       vf_layout_name(hints->layout), path, vf_layout_name(c->layout));
    bool ok = (!hints->text_column || find_text_column(stats, t, hints->text_column, c, error)) &&
              (t->name_count ? judge_by_name(stats, t, c, error)
                             : judge_by_place(stats, path, hints->layout, c, error));
    c->text_is_phonemes =
        vf_ends_with(path, ".cleaned") ||
        (c->text != VF_NO_COLUMN && vf_content_of_column(stats, c->text) == VF_HOLDS_PHONEMES);
    return ok;
}
