#include "data/layout.h"

#include "base/lines.h"
#include "base/numbers.h"
#include "base/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// Files that cannot be decoded are listed too, so that they are skipped with a word.
static const char *const audio_endings[] = {
    ".wav",  ".flac", ".ogg", ".opus", ".mp3", ".WAV", ".FLAC", ".aiff", ".aif", ".aifc", ".rf64",
    ".wave", ".oga",  ".au",  ".caf",  ".w64", ".sph", ".m4a",  ".aac",  ".wma", ".webm", ".mp4"};

static bool is_audio_name(const char *name) {
    for (int i = 0; i < VF_COUNT(audio_endings); i++)
        if (vf_ends_with(name, audio_endings[i]))
            return true;
    return false;
}

typedef struct folder_walk {
    vf_clip_visitor visitor;
    const char *folder;
    const struct folder_walk *parent;
} folder_walk;

// Whether `path` is a link to a folder that the walk is already inside.
static bool leads_back(const folder_walk *walk, const char *path) {
    return vf_same_file(walk->folder, path) || (walk->parent && leads_back(walk->parent, path));
}

static bool visit_entry(void *context, const char *path, const char *name, vf_error *error) {
    const folder_walk *walk = context;
    if (vf_path_kind_of(path) != VF_PATH_FOLDER)
        return !is_audio_name(name) || walk->visitor.found(walk->visitor.context, path, error);
    vf_error fault = {0};
    if (leads_back(walk, path) ||
        vf_folder_visit(path, visit_entry, &(folder_walk){walk->visitor, path, walk}, &fault))
        return true;
    if (fault.status != VF_BAD_INPUT)
        return VF_FAIL(error, fault.status, "%s", fault.message);
    walk->visitor.skipped(walk->visitor.context, fault.message); // a folder that may not be read
    return true;
}

typedef struct {
    vf_clip_visitor visitor;
    const char *list;
    char *folder;
} list_walk;

// The file that an id names, with or without its ending, in wavs/ or beside the list.
static char *find_audio(const list_walk *walk, const char *id, int length, vf_error *error) {
    static const char *const places[] = {"/wavs/", "/"};
    while (length && strchr(" \t\"", *id))
        id++, length--;
    while (length && strchr(" \t\"", id[length - 1]))
        length--;
    bool absolute = *id == '/';
    for (int place = 0; length && place < VF_COUNT(places); place++)
        for (int ending = -1; ending < VF_COUNT(audio_endings); ending++) {
            char *path = vf_format(error, "%s%s%.*s%s", absolute ? "" : walk->folder,
                                   absolute ? "" : places[place], length, id,
                                   ending < 0 ? "" : audio_endings[ending]);
            if (!path || (is_audio_name(path) && vf_path_kind_of(path) == VF_PATH_FILE))
                return path;
            vf_free(path);
        }
    return NULL;
}

static bool visit_line(void *context, char *line, int64_t number, vf_error *error) {
    const list_walk *walk = context;
    if (!line[strspn(line, " \t|;,\"")])
        return true;
    // The id ends at the first bar. A spreadsheet may have saved another separator.
    int length = (int)strcspn(line, "|"), shorter = (int)strcspn(line, "|\t;,");
    char *path = find_audio(walk, line, length, error);
    if (!path && shorter < length)
        path = find_audio(walk, line, shorter, error);
    if (!path && error->status == VF_OK) {
        char reason[VF_MESSAGE_BYTES];
        snprintf(reason, sizeof reason,
                 "%s, line %" PRId64
                 ": no audio file for \"%.*s\" in %s/wavs. Restore the file, or "
                 "remove the line.",
                 walk->list, number, (int)vf_min(length, 200), line, walk->folder);
        walk->visitor.skipped(walk->visitor.context, reason);
    }
    bool ok =
        path ? walk->visitor.found(walk->visitor.context, path, error) : error->status == VF_OK;
    vf_free(path);
    return ok;
}

static const char *visit_list(const char *list, vf_clip_visitor visitor, vf_error *error) {
    list_walk walk = {visitor, list, vf_path_parent(list, error)};
    bool ok = walk.folder && vf_lines_visit(list, visit_line, &walk, error);
    vf_free(walk.folder);
    return ok ? "an LJSpeech list" : NULL;
}

static const char *visit_folder(const char *folder, vf_clip_visitor visitor, vf_error *error) {
    char *list = vf_format(error, "%s/metadata.csv", folder);
    const char *layout = NULL;
    if (list && vf_path_kind_of(list) != VF_PATH_ABSENT)
        layout = visit_list(list, visitor, error);
    else if (list &&
             vf_folder_visit(folder, visit_entry, &(folder_walk){visitor, folder, NULL}, error))
        layout = "a folder of audio";
    vf_free(list);
    return layout;
}

const char *vf_layout_visit(const char *path, vf_clip_visitor visitor, vf_error *error) {
    switch (vf_path_kind_of(path)) {
    case VF_PATH_ABSENT:
        vf_error_set(
            error, VF_BAD_INPUT,
            "cannot find the dataset %s: there is no such folder or file. Give a folder of "
            "audio, or one with metadata.csv and wavs/.",
            path);
        return NULL;
    case VF_PATH_FOLDER:
        return visit_folder(path, visitor, error);
    default:
        if (is_audio_name(path))
            return visitor.found(visitor.context, path, error) ? "one recording" : NULL;
        return visit_list(path, visitor, error);
    }
}
