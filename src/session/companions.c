#include "session/companions.h"

#include "checkpoint/run_folder.h"
#include "hub/hub.h"
#include "session/outputs.h"

enum { BLOCK_BYTES = 32 << 10 };

#define EACH_COMPANION(c, s)                                                                      \
    for (const vf_companion *(c) = vf_has_companions((s)->type) ? (s)->type->upstream->companions \
                                                                : NULL;                           \
         (c) && (c)->name && (s)->error->status == VF_OK; (c)++)

// The folder of the weights, or the run that they are a checkpoint of. For vf_free.
static char *home_of(const vf_session *s) {
    char *folder = vf_path_parent(vf_checkpoint_path(&s->checkpoint), s->error);
    if (!folder || !vf_is_file_of_run(vf_checkpoint_path(&s->checkpoint)))
        return folder;
    char *run = vf_path_join(folder, "..", s->error);
    vf_free(folder);
    return run;
}

static char *path_beside(const vf_session *s, const vf_companion *c) {
    char *home = home_of(s), *path = home ? vf_path_join(home, c->name, s->error) : NULL;
    vf_free(home);
    return path;
}

bool vf_fetch_companions(const vf_session *s, const char *name) {
    bool trains = s->fine_tunes || s->checkpoint.is_continued;
    EACH_COMPANION (c, s) {
        char *path = trains || !c->is_for_training ? path_beside(s, c) : NULL;
        if (path)
            vf_hub_fetch_companion(s->job, name, path, s->error);
        vf_free(path);
    }
    return s->error->status == VF_OK;
}

static void find_companion(vf_session *s, const vf_companion *c) {
    const char *named = vf_config_path(&s->config, c->key);
    if (vf_config_is_from_flag(&s->config, c->key) ||
        (named && vf_path_kind_of(named) == VF_PATH_FILE))
        return;
    char *path = path_beside(s, c);
    if (path && vf_path_kind_of(path) == VF_PATH_FILE) {
        if (named)
            vf_logf(s->log, "taking the %s that is with the weights, since there is no %s.",
                    c->name, named);
        vf_config_put(&s->config, c->key, json_string_nocheck(path),
                      vf_checkpoint_path(&s->checkpoint));
    }
    vf_free(path);
}

bool vf_find_companions(vf_session *s) {
    EACH_COMPANION (c, s)
        if (c->key)
            find_companion(s, c);
    return s->error->status == VF_OK;
}

static bool are_alike(const char *first, const char *second) {
    vf_error ignored = {0};
    vf_file a = {0}, b = {0};
    bool alike = vf_file_open(&a, first, &ignored) && vf_file_open(&b, second, &ignored) &&
                 a.bytes == b.bytes;
    for (int64_t done = 0; alike && done < a.bytes; done += BLOCK_BYTES) {
        char of_a[BLOCK_BYTES], of_b[BLOCK_BYTES];
        int64_t bytes = vf_min(BLOCK_BYTES, a.bytes - done);
        alike = vf_file_read(&a, done, of_a, bytes, &ignored) &&
                vf_file_read(&b, done, of_b, bytes, &ignored) &&
                memcmp(of_a, of_b, (size_t)bytes) == 0;
    }
    vf_file_close(&a);
    vf_file_close(&b);
    return alike;
}

static bool copy(const vf_session *s, const char *source, const char *target) {
    vf_file from = {0}, to = {0};
    bool ok = vf_file_open(&from, source, s->error) && vf_file_create(&to, target, s->error);
    for (int64_t done = 0; ok && done < from.bytes; done += BLOCK_BYTES) {
        char block[BLOCK_BYTES];
        int64_t bytes = vf_min(BLOCK_BYTES, from.bytes - done);
        ok = vf_file_read(&from, done, block, bytes, s->error) &&
             vf_file_write(&to, done, block, bytes, s->error);
    }
    ok = ok && vf_file_commit(&to, s->error);
    vf_file_close(&from);
    vf_file_close(&to);
    return ok;
}

static vf_file_format format_of(const char *path) {
    return vf_ends_with(path, ".json") ? VF_FORMAT_JSON : VF_FORMAT_TORCH;
}

typedef bool file_action(const vf_session *s, const char *source, const char *target);

// For each of the config's companions of which the folder has no copy yet. The original could not
// read one that was given as safetensors.
static bool for_each_lacking(const vf_session *s, const char *folder, bool takes_all,
                             file_action *act) {
    EACH_COMPANION (c, s) {
        const char *source = c->key ? json_string_value(vf_config_value(&s->config, c->key)) : NULL;
        if (!source || vf_path_kind_of(source) != VF_PATH_FILE ||
            (c->is_for_training && (!takes_all || vf_ends_with(source, ".safetensors"))))
            continue;
        char *target = vf_path_join(folder, c->name, s->error);
        if (target && !are_alike(source, target))
            act(s, source, target);
        vf_free(target);
    }
    return s->error->status == VF_OK;
}

// A resumed run has its copy, whatever the file that it came from has become.
static bool has_kept(const vf_session *s, const char *target) {
    return s->resumes && vf_path_kind_of(target) == VF_PATH_FILE;
}

static bool may_keep(const vf_session *s, const char *source, const char *target) {
    (void)source;
    return has_kept(s, target) ||
           vf_may_replace(s->job, "--out", target, format_of(target), s->error);
}

static bool keep(const vf_session *s, const char *source, const char *target) {
    return has_kept(s, target) || copy(s, source, target);
}

bool vf_may_keep_companions(const vf_session *s, const char *run) {
    return for_each_lacking(s, run, false, may_keep);
}

bool vf_keep_companions(const vf_session *s, const char *run) {
    return for_each_lacking(s, run, false, keep);
}

static bool may_export(const vf_session *s, const char *source, const char *target) {
    (void)source;
    return vf_may_write(s, "--out", target, format_of(target));
}

static bool export_copy(const vf_session *s, const char *source, const char *target) {
    if (!copy(s, source, target))
        return false;
    vf_logf(s->log, "wrote %s.", target);
    return true;
}

bool vf_may_export_companions(const vf_session *s, const char *folder) {
    return for_each_lacking(s, folder, true, may_export);
}

bool vf_export_companions(const vf_session *s, const char *folder) {
    return for_each_lacking(s, folder, true, export_copy);
}
