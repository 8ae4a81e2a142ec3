#include "train/run_flags.h"

#include "base/random.h"
#include "base/strings.h"
#include "formats/json.h"
#include "hub/hub.h"

#define EACH_REMEMBERED(f)                                                   \
    for (const vf_option *(f) = next_remembered(vf_option_table); (f)->name; \
         (f) = next_remembered((f) + 1))

static const vf_option *next_remembered(const vf_option *option) {
    while (option->name && !option->traits)
        option++;
    return option;
}

void vf_flags_forget(json_t *flags, const vf_options *given) {
    const json_t *names = json_object_get(given->flags, "forget");
    for (size_t i = 0; i < json_array_size(names); i++)
        json_object_del(flags, json_string_value(json_array_get(names, i)));
    if (given->init)
        json_object_del(flags, "continue");
    if (given->continued)
        json_object_del(flags, "init");
}

static bool is_path(const vf_option *f, const char *value) {
    if (strcmp(f->name, "config") == 0)
        return vf_path_kind_of(value) == VF_PATH_FILE;
    if (f->traits & VF_NAMES_WEIGHTS && vf_is_hub_name(value))
        return false;
    return f->traits & VF_IS_PATH && strcmp(value, "none") != 0;
}

// A link keeps its own name, since a list's audio is looked for beside it.
static json_t *absolute(const char *path, vf_error *error) {
    bool is_folder = vf_path_kind_of(path) == VF_PATH_FOLDER;
    char *parent = vf_path_parent(path, error);
    char *folder = parent ? vf_path_resolved(is_folder ? path : parent, error) : NULL;
    char *whole = folder ? vf_format(error, "%s%s%s", folder, is_folder ? "" : "/",
                                     is_folder ? "" : vf_path_name(path))
                         : NULL;
    json_t *value = whole ? json_string_nocheck(whole) : NULL;
    vf_free(parent);
    vf_free(folder);
    vf_free(whole);
    return value;
}

// Later items outrank earlier ones, so one that is repeated moves to the end.
static json_t *joined(json_t *earlier, const json_t *later) {
    json_t *list = json_is_array(earlier) ? json_copy(earlier) : json_array();
    for (size_t i = 0; i < json_array_size(later); i++) {
        json_t *item = json_array_get(later, i);
        for (size_t old = json_array_size(list); old-- > 0;)
            if (json_equal(json_array_get(list, old), item))
                json_array_remove(list, old);
        json_array_append(list, item);
    }
    return list;
}

json_t *vf_flags_merge(const json_t *flags, const vf_options *given, vf_error *error) {
    json_t *merged = json_object();
    EACH_REMEMBERED (f) {
        json_t *old = json_object_get(flags, f->name),
               *new = json_object_get(given->flags, f->name);
        const char *text = json_string_value(new);
        if (json_is_array(new))
            vf_json_put(merged, f->name, joined(old, new), error);
        else if (text && is_path(f, text))
            vf_json_put(merged, f->name, absolute(text, error), error);
        else if (old || new)
            vf_json_put(merged, f->name, json_incref(new ? new : old), error);
    }
    if (error->status == VF_OK)
        return merged;
    json_decref(merged);
    return NULL;
}

static size_t repeats_of(const json_t *value) {
    return json_is_array(value) ? json_array_size(value) : value != NULL;
}

// Null for a switch.
static const char *text_of(const json_t *value, size_t repeat) {
    return json_string_value(json_is_array(value) ? json_array_get(value, repeat) : value);
}

// As it is typed, after a space.
static void write_flag(vf_buffer *line, const char *name, const json_t *value) {
    for (size_t i = 0; i < repeats_of(value); i++) {
        const char *text = text_of(value, i);
        vf_buffer_format(line, &(vf_error){0}, " --%s%s%s", name, text ? " " : "",
                         text ? vf_shell_word(text).text : "");
    }
}

static void announce_change(const char *name, const json_t *old, const json_t *new,
                            const vf_log *log) {
    vf_buffer was = {0}, is = {0};
    write_flag(&was, name, old);
    write_flag(&is, name, new);
    if (old && new)
        vf_logf(log, "changing the run's%s to%s.", vf_buffer_text(&was), vf_buffer_text(&is));
    else if (old)
        vf_logf(log, "forgetting the run's%s.", vf_buffer_text(&was));
    else
        vf_logf(log, "adding%s to the run's flags.", vf_buffer_text(&is));
    vf_free(was.items);
    vf_free(is.items);
}

void vf_flags_announce(const json_t *before, const json_t *after, const vf_options *given,
                       bool has_config, const vf_log *log) {
    vf_buffer kept = {0};
    EACH_REMEMBERED (f) {
        const json_t *old = json_object_get(before, f->name),
                     *new = json_object_get(after, f->name);
        if ((!old && !new) || (has_config && f->traits & VF_MAKES_CONFIG))
            continue;
        if (!json_equal(old, new))
            announce_change(f->name, old, new, log);
        else if (!json_object_get(given->flags, f->name))
            write_flag(&kept, f->name, old);
    }
    if (kept.count)
        vf_logf(log, "keeping the run's%s. --forget FLAG drops one.", kept.items);
    vf_free(kept.items);
}

static bool set_option(vf_options *options, const char *name, const json_t *value,
                       vf_error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < repeats_of(value); i++)
        ok = vf_options_set(options, name, text_of(value, i), error);
    return ok;
}

bool vf_flags_to_options(const json_t *flags, const vf_options *given, bool has_config,
                         vf_options *options, vf_error *error) {
    *options = (vf_options){0};
    EACH_REMEMBERED (f)
        if (!(has_config && f->traits & VF_MAKES_CONFIG) &&
            !set_option(options, f->name, json_object_get(flags, f->name), error))
            return false;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(given->flags, name, value) {
        if (!(has_config && strcmp(name, "config") == 0) &&
            !set_option(options, name, value, error))
            return false;
    }
    return true;
}

uint64_t vf_machine_flags_digest(const json_t *flags) {
    uint64_t digest = 0;
    EACH_REMEMBERED (f) {
        const json_t *value = f->traits & VF_PER_MACHINE ? json_object_get(flags, f->name) : NULL;
        if (value)
            digest = vf_random_key(vf_random_key(digest, f->name),
                                   json_is_string(value) ? json_string_value(value) : "");
    }
    return digest;
}

void vf_forget_config_flags(json_t *flags) {
    EACH_REMEMBERED (f)
        if (f->traits & VF_MAKES_CONFIG && !(f->traits & VF_NAMES_WEIGHTS))
            json_object_del(flags, f->name);
}

void vf_forget_machine_flags(json_t *flags) {
    EACH_REMEMBERED (f)
        if (f->traits & VF_PER_MACHINE)
            json_object_del(flags, f->name);
}

// What lies as far from `folder` as `path` lay from `old_folder`. For vf_free.
static char *moved_along(const char *path, const char *old_folder, const char *folder,
                         vf_error *error) {
    size_t shared = 0, kept = strlen(folder);
    for (size_t i = 0; path[i] && (!i || old_folder[i - 1] == path[i - 1]); i++)
        if (path[i] == '/' && (old_folder[i] == '/' || !old_folder[i]))
            shared = i;
    for (const char *rest = old_folder + shared; *rest; rest++)
        while (*rest == '/' && kept > 0 && folder[--kept] != '/')
            continue;
    return vf_format(error, "%.*s%s", (int)kept, folder, path + shared);
}

bool vf_flags_relocate(json_t *flags, const char *old_folder, const char *folder, vf_error *error) {
    EACH_REMEMBERED (f) {
        const char *path = json_string_value(json_object_get(flags, f->name));
        if (!(f->traits & VF_IS_PATH) || !path || (*path != '/' && !vf_path_has_drive(path)) ||
            vf_path_kind_of(path) != VF_PATH_ABSENT)
            continue;
        char *moved = moved_along(path, old_folder, folder, error);
        if (moved && vf_path_kind_of(moved) != VF_PATH_ABSENT)
            vf_json_put(flags, f->name, json_string_nocheck(moved), error);
        vf_free(moved);
    }
    return error->status == VF_OK;
}
