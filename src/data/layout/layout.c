#include "audio/container.h"
#include "base/words.h"
#include "data/layout/survey.h"
#include "formats/subtitles.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static const char *const names[VF_LAYOUT_COUNT] = {
    [VF_ANY_LAYOUT] = "auto",
    [VF_LJSPEECH] = "ljspeech",
    [VF_FILELIST] = "filelist",
    [VF_VITS] = "vits",
    [VF_MELLOTRON] = "mellotron",
    [VF_HIFIGAN] = "hifigan",
    [VF_PIPER] = "piper",
    [VF_AI_VOICE_CLONING] = "ai-voice-cloning",
    [VF_COMMON_VOICE] = "commonvoice",
    [VF_COQUI] = "coqui",
    [VF_AUDIOFOLDER] = "audiofolder",
    [VF_NEMO] = "nemo",
    [VF_TABLE] = "table",
    [VF_KALDI] = "kaldi",
    [VF_VCTK_080] = "vctk-0.80",
    [VF_VCTK_092] = "vctk-0.92",
    [VF_LIBRITTS] = "libritts",
    [VF_SUBTITLES] = "subtitles",
    [VF_FOLDER] = "folder",
};

const char *vf_layout_name(vf_layout layout) {
    return names[layout];
}

const char *vf_role_name(vf_clip_role role) {
    return role == VF_TEST ? "test" : role == VF_VALIDATION ? "validation" : "train";
}

vf_clip_role vf_role_named(const char *name) {
    vf_clip_role role = VF_TRAINING;
    vf_names_split(name, &role, NULL);
    return role;
}

static bool has_same_letters(const char *a, const char *b) {
    a += strspn(a, " -_.");
    b += strspn(b, " -_.");
    return tolower((unsigned char)*a) == *b && (!*a || has_same_letters(a + 1, b + 1));
}

bool vf_layout_named(const char *name, vf_layout *layout, vf_error *error) {
    char known[256] = "";
    for (vf_layout i = 0; i < VF_LAYOUT_COUNT; i++) {
        if (has_same_letters(name, names[i])) {
            *layout = i;
            return true;
        }
        snprintf(strchr(known, 0), sizeof known - strlen(known), "%s%s", i ? ", " : "", names[i]);
    }
    return VF_FAIL(error, VF_BAD_INPUT, "--layout %s: there is no such layout. Give one of %s.",
                   name, known);
}

static bool read_part(vf_reader *r, const vf_part *part) {
    r->role = part->role;
    r->speaker = part->speaker;
    if (part->layout == VF_KALDI)
        return vf_read_kaldi(r, part->path);
    return part->layout > VF_KALDI ? vf_read_vctk(r, part->path) : vf_read_list(r, part->path);
}

static bool read_parts(vf_reader *r, const vf_parts *parts) {
    for (int i = 0; i < parts->count; i++)
        if (!read_part(r, &parts->items[i]))
            return false;
    char *description = r->reading->description;
    if (parts->count > 1)
        snprintf(strchr(description, 0), sizeof r->reading->description - strlen(description),
                 "; and %d more like it", parts->count - 1);
    const vf_part *first = parts->items;
    if (r->listing->hints.audio_folder || first->layout >= VF_KALDI)
        return true;
    // Splits need not name all the audio, and Common Voice leaves out what was rejected.
    bool names_all = first->layout != VF_COMMON_VOICE &&
                     (!first->is_split || strcasestr(vf_path_name(first->path), "metadata"));
    return vf_reader_find_unlisted(r, names_all ? first->path : NULL);
}

// A list in filelists/ belongs to a dataset further up.
static char *root_of_list(const char *folder, vf_error *error) {
    char *resolved = vf_path_resolved(folder, error);
    bool is_inner =
        resolved && (vf_ends_with(resolved, "lists") || vf_ends_with(resolved, "manifests"));
    vf_free(resolved);
    if (is_inner && !vf_ends_with(folder, "."))
        return vf_path_parent(folder, error);
    return vf_format(error, "%s%s", folder, is_inner ? "/.." : "");
}

static bool read_folder(vf_reader *r, const char *folder) {
    vf_parts parts = {0};
    char *root = root_of_list(folder, r->error);
    r->root = root;
    bool ok = root && (r->listing->hints.layout >= VF_LIBRITTS || vf_survey(r, folder, &parts));
    ok = ok && (parts.count ? read_parts(r, &parts) : vf_read_tree(r, folder));
    vf_parts_free(&parts);
    vf_free(root);
    return ok;
}

static bool is_kaldi_file(const char *folder, const char *name) {
    return strcmp(name, "wav.scp") == 0 ||
           ((strcmp(name, "text") == 0 || strcmp(name, "segments") == 0) &&
            vf_has_entry(folder, "wav.scp", VF_PATH_FILE));
}

static bool is_recording(const char *path) {
    vf_stream *stream = vf_alloc(1, sizeof *stream, &(vf_error){0});
    bool is = stream && vf_file_open(&stream->file, path, &(vf_error){0}) &&
              vf_container_of(vf_container_detect(stream))->endings;
    if (stream)
        vf_file_close(&stream->file);
    vf_free(stream);
    return is || vf_is_audio_name(path);
}

static bool read_file(vf_reader *r, const char *path) {
    if (vf_ends_with(path, ".parquet"))
        return vf_refuse_parquet(path, r->error);
    if (vf_is_subtitles_name(path) || is_recording(path))
        return vf_read_recording(r, path);
    char *folder = vf_path_parent(path, r->error),
         *root = folder ? root_of_list(folder, r->error) : NULL;
    r->root = root;
    bool ok = root && (is_kaldi_file(folder, vf_path_name(path)) ? vf_read_kaldi(r, folder)
                                                                 : vf_read_list(r, path));
    vf_free(folder);
    vf_free(root);
    return ok;
}

bool vf_layout_read(const char *path, const vf_listing *listing, vf_reading *reading,
                    vf_error *error) {
    const char *audio_folder = listing->hints.audio_folder;
    vf_path_kind kind = vf_path_kind_of(path);
    *reading = (vf_reading){0};
    if (kind == VF_PATH_ABSENT)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "cannot find the dataset %s: there is no such folder or file. Give a folder "
                       "of audio, or a list of clips.",
                       path);
    if (audio_folder && vf_path_kind_of(audio_folder) != VF_PATH_FOLDER)
        return VF_FAIL(error, VF_BAD_INPUT, "--audio-dir %s is not a folder. Check the path.",
                       audio_folder);
    vf_reader r = {listing, reading, .error = error};
    bool ok = kind == VF_PATH_FOLDER ? read_folder(&r, path) : read_file(&r, path);
    vf_reader_close(&r);
    return ok;
}
