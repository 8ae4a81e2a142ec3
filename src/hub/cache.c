#include "hub/cache.h"

#include "base/buffer.h"
#include "base/strings.h"
#include "os/folder.h"
#include "os/link.h"

void vf_hub_cache_init(vf_hub_cache *cache, const char *root, const char *repo) {
    int owner = (int)strcspn(repo, "/");
    cache->folder = vf_path_in(root, "models--%.*s--%s", owner, repo, repo + owner + 1);
    cache->locks = vf_path_in(root, ".locks/%s", vf_path_name(cache->folder.text));
}

vf_path vf_hub_blob_path(const vf_hub_cache *cache, const char *hash) {
    return vf_path_in(cache->folder.text, "blobs/%s", hash);
}

vf_path vf_hub_snapshot_path(const vf_hub_cache *cache, vf_commit commit, const char *path) {
    return vf_path_in(cache->folder.text, "snapshots/%s%s%s", commit.text, *path ? "/" : "", path);
}

static vf_path marker_path(const vf_hub_cache *cache, vf_commit commit, const char *path) {
    return vf_path_in(cache->folder.text, ".no_exist/%s/%s", commit.text, path);
}

static bool make_parent(const char *path, vf_error *error) {
    char *parent = vf_path_parent(path, error);
    bool ok = parent && vf_make_folders(parent, error);
    vf_free(parent);
    return ok;
}

static bool write_text(const char *path, const char *text, vf_error *error) {
    vf_file file = {0};
    bool ok = make_parent(path, error) && vf_file_create(&file, path, error) &&
              vf_file_append(&file, text, error) && vf_file_commit_unsynced(&file, error);
    vf_file_close(&file);
    return ok;
}

vf_commit vf_hub_cached_main(const vf_hub_cache *cache) {
    vf_error ignored = {0};
    vf_commit commit = {""};
    vf_file file;
    if (vf_file_open(&file, vf_path_in(cache->folder.text, "refs/main").text, &ignored))
        vf_file_read(&file, 0, commit.text, VF_SHA1_DIGITS, &ignored);
    vf_file_close(&file);
    return vf_is_hex(commit.text, VF_SHA1_DIGITS) ? commit : (vf_commit){""};
}

bool vf_hub_cache_set_main(const vf_hub_cache *cache, vf_commit commit, vf_error *error) {
    return strcmp(vf_hub_cached_main(cache).text, commit.text) == 0 ||
           write_text(vf_path_in(cache->folder.text, "refs/main").text, commit.text, error);
}

bool vf_hub_cache_link(const vf_hub_cache *cache, vf_commit commit, const char *path,
                       const char *hash, vf_error *error) {
    vf_path link = vf_hub_snapshot_path(cache, commit, path);
    vf_buffer target = {0}; // relative, so that the cache can be moved
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        vf_buffer_add_text(&target, "../", error);
    vf_buffer_format(&target, error, "../../blobs/%s", hash);
    // On a disk without links the snapshot holds the file itself, as with huggingface_hub.
    bool ok = error->status == VF_OK && make_parent(link.text, error) &&
              (vf_make_link(target.items, link.text) ||
               vf_rename_file(vf_hub_blob_path(cache, hash).text, link.text, error));
    vf_free(target.items);
    return ok;
}

bool vf_hub_cache_mark_absent(const vf_hub_cache *cache, vf_commit commit, const char *path,
                              vf_error *error) {
    return write_text(marker_path(cache, commit, path).text, "", error);
}

bool vf_hub_cache_knows(const vf_hub_cache *cache, vf_commit commit, const char *path) {
    return vf_path_kind_of(vf_hub_snapshot_path(cache, commit, path).text) == VF_PATH_FILE ||
           vf_path_kind_of(marker_path(cache, commit, path).text) == VF_PATH_FILE;
}

typedef struct {
    bool (*suits)(void *, vf_commit);
    void *context;
    vf_commit found;
} search;

static bool try_snapshot(void *context, vf_entry entry, vf_error *error) {
    (void)error;
    search *s = context;
    vf_commit commit = {""};
    if (!vf_is_hex(entry.name, VF_SHA1_DIGITS))
        return true;
    memcpy(commit.text, entry.name, VF_SHA1_DIGITS);
    if (s->suits(s->context, commit))
        s->found = commit;
    return !*s->found.text;
}

vf_commit vf_hub_find_snapshot(const vf_hub_cache *cache, bool (*suits)(void *, vf_commit),
                               void *context) {
    search s = {suits, context};
    vf_error ignored = {0};
    if (try_snapshot(&s, (vf_entry){.name = vf_hub_cached_main(cache).text}, &ignored))
        vf_folder_visit_in_order(vf_path_in(cache->folder.text, "snapshots").text, try_snapshot, &s,
                                 &ignored);
    return s.found;
}

const char *vf_hub_split_snapshot_path(const vf_hub_cache *cache, const char *whole,
                                       vf_commit *commit) {
    vf_path snapshots = vf_path_in(cache->folder.text, "snapshots/");
    if (!vf_starts_with(whole, snapshots.text))
        return NULL;
    const char *rest = whole + strlen(snapshots.text);
    snprintf(commit->text, sizeof commit->text, "%.*s", VF_SHA1_DIGITS, rest);
    if (!vf_is_hex(commit->text, VF_SHA1_DIGITS) || rest[VF_SHA1_DIGITS] != '/')
        return NULL;
    return vf_is_safe_hub_path(rest + VF_SHA1_DIGITS + 1) ? rest + VF_SHA1_DIGITS + 1 : NULL;
}
