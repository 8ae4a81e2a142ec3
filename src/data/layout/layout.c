#include "data/layout/layout.h"

#include "base/strings.h"
#include "base/unicode.h"

#include <ctype.h>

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

bool vf_names_split(const char *name, vf_clip_role *role, char *rest) {
    static const struct {
        const char *word;
        vf_clip_role role;
    } splits[] = {{"train", VF_TRAINING},        {"training", VF_TRAINING},
                  {"val", VF_VALIDATION},        {"valid", VF_VALIDATION},
                  {"validation", VF_VALIDATION}, {"dev", VF_VALIDATION},
                  {"eval", VF_VALIDATION},       {"test", VF_TEST}};
    for (size_t at = 0, length = 0; name[at]; at += length ? length : 1) {
        for (length = 0; isalnum((unsigned char)name[at + length]);)
            length++;
        for (int i = 0; i < VF_COUNT(splits); i++) {
            if (strlen(splits[i].word) != length ||
                vf_strncasecmp(name + at, splits[i].word, length) != 0)
                continue;
            *role = splits[i].role;
            if (rest)
                snprintf(rest, VF_MAX_NAME_BYTES + 1, "%.*s%s", (int)at, name, name + at + length);
            return true;
        }
    }
    return false;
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

bool vf_is_run_folder(const char *folder) {
    return vf_has_entry(folder, "run.json", VF_PATH_FILE) &&
           vf_has_entry(folder, "checkpoints", VF_PATH_FOLDER);
}

float vf_count_symbols(const char *text) {
    enum { FIRST_KANA = 0x3040, FIRST_IDEOGRAPH = 0x3400, LAST_HANGUL = 0xD7FF };
    float symbols = 0;
    for (int letter = 0; (letter = vf_utf8_next(&text));) {
        if (letter >= '0' && letter <= '9')
            symbols += 4;
        else if (letter >= FIRST_KANA && letter <= LAST_HANGUL)
            symbols += letter < FIRST_IDEOGRAPH ? 1.5F : 2.5F;
        else
            symbols += (float)vf_is_alphanumeric(letter);
    }
    return symbols;
}
