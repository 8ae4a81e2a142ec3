#include "hub/piper.h"

#include "base/strings.h"
#include "formats/json.h"

enum { MAX_SUGGESTIONS = 6, CLOSEST = 3 };

bool vf_piper_voice_name(vf_hub_name *name, const char *voice) {
    const char *speaker = strchr(voice, '-'), *quality = strrchr(voice, '-');
    if (speaker == quality || strchr(voice, '/'))
        return false;
    *name = (vf_hub_name){VF_PIPER_REPO};
    snprintf(name->path.text, sizeof name->path.text, "%.*s/%.*s/%.*s/%s/%s.onnx",
             (int)strcspn(voice, "_-"), voice, (int)(speaker - voice), voice,
             (int)(quality - speaker - 1), speaker + 1, quality + 1, voice);
    return vf_is_safe_hub_path(name->path.text);
}

// From 0 to CLOSEST.
static int closeness(const char *typed, const char *voice) {
    const char *speaker = strchr(voice, '-'), *quality = strrchr(voice, '-');
    if (vf_is_typo_of(typed, voice) || vf_strcasecmp(typed, voice) == 0)
        return CLOSEST;
    if (speaker == quality)
        return 0;
    char part[64];
    snprintf(part, sizeof part, "%.*s", (int)(quality - speaker), speaker);
    if (vf_strcasestr(voice, typed) || vf_strcasestr(typed, part) || vf_is_typo_of(typed, part + 1))
        return 2;
    return vf_strncasecmp(typed, voice, (size_t)(speaker - voice)) == 0; // of the same language
}

static void list_nearest(json_t *voices, const char *typed, vf_buffer *list, vf_error *error) {
    int count = 0;
    for (int wanted = CLOSEST; wanted > 0 && !count; wanted--) {
        const char *voice = NULL;
        json_t *entry = NULL;
        json_object_foreach(voices, voice, entry) {
            if (closeness(typed, voice) == wanted && count++ < MAX_SUGGESTIONS)
                vf_buffer_format(list, error, "%s" VF_PIPER_PREFIX "%s", count > 1 ? " or " : "",
                                 voice);
        }
    }
}

void vf_piper_check_listed(const char *catalogue, const char *voice, vf_error *error) {
    json_t *voices = vf_json_read(catalogue, &(vf_error){0});
    vf_buffer nearest = {0};
    if (voices && !json_object_get(voices, voice)) {
        list_nearest(voices, voice, &nearest, error);
        vf_error_set(error, VF_BAD_INPUT, "Piper has no voice %s. %s%s%s%s lists them all.", voice,
                     nearest.count ? "Did you mean " : "", vf_buffer_text(&nearest),
                     nearest.count ? "? " : "", catalogue);
    }
    vf_free(nearest.items);
    json_decref(voices);
}
