// The cache comes first, so that a name goes on meaning the same weights, and needs the network
// only once.
#include "hub/hub.h"

#include "base/strings.h"
#include "hub/model_files.h"
#include "hub/piper.h"
#include "hub/remote.h"
#include "os/folder.h"

typedef struct {
    vf_hub_client client;
    vf_hub_remote remote;
    vf_hub_name name;
    bool needs_all; // or else the weights will do, since other programs fetch fewer files than we
    vf_path found;
} lookup;

bool vf_is_hub_name(const char *name) {
    return vf_starts_with(name, VF_HF_PREFIX) || vf_starts_with(name, VF_PIPER_PREFIX);
}

static bool offer_entry(void *choice, vf_entry entry, vf_error *error) {
    (void)error;
    if (vf_path_kind_of(entry.path) == VF_PATH_FILE)
        vf_offer_weights(choice, entry.name);
    return true;
}

static bool has_file(lookup *l, vf_commit commit, const char *path) {
    const vf_hub_cache *cache = &l->remote.cache;
    vf_hub_path sidecar = vf_sidecar_of(path);
    l->found = vf_hub_snapshot_path(cache, commit, path);
    bool needs_sidecar = *sidecar.text && (l->needs_all || vf_ends_with(path, ".onnx"));
    return vf_path_kind_of(l->found.text) == VF_PATH_FILE &&
           (!needs_sidecar || vf_hub_cache_knows(cache, commit, sidecar.text));
}

// Whether a snapshot has what the name needs. If so, `found` is its path.
static bool is_in_snapshot(void *context, vf_commit commit) {
    lookup *l = context;
    const char *path = l->name.path.text;
    vf_path folder = vf_hub_snapshot_path(&l->remote.cache, commit, path);
    if (vf_path_kind_of(folder.text) != VF_PATH_FOLDER)
        return has_file(l, commit, path);

    vf_weights_choice weights = {0};
    vf_folder_visit(folder.text, offer_entry, &weights, &(vf_error){0});
    if (!weights.rank || *weights.rival ||
        !has_file(l, commit, vf_hub_path_join(path, weights.name).text))
        return false;
    for (const char *const *file = vf_model_folder_files; l->needs_all && *file; file++)
        if (!vf_hub_cache_knows(&l->remote.cache, commit, vf_hub_path_join(path, *file).text))
            return false;
    if (weights.has_standard_name)
        l->found = folder;
    return true;
}

static bool fail_as_unreachable(const lookup *l, const char *shown, vf_error *error) {
    const vf_hub_client *c = &l->client;
    if (c->settings.is_offline)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s is not in the cache %s, and $HF_HUB_OFFLINE forbids downloading it. "
                       "Unset that for one command, or give a file's path.",
                       shown, c->settings.cache.text);
    return VF_FAIL(error, VF_FAILED,
                   "%s is not in the cache %s, and cannot be had from %s: %s. %s, or give a file's "
                   "path.",
                   shown, c->settings.cache.text, vf_hub_host(c), l->remote.unreachable,
                   c->transport ? "Check the network, any proxy and $HF_ENDPOINT"
                                : "Install libcurl (on Debian, libcurl4)");
}

static vf_hub_remote *open_remote(lookup *l) {
    l->remote = (vf_hub_remote){&l->client, l->name.repo};
    vf_hub_cache_init(&l->remote.cache, l->client.settings.cache.text, l->name.repo);
    return &l->remote;
}

static bool find(lookup *l, const char *shown, vf_error *error) {
    vf_hub_remote *r = open_remote(l);
    vf_commit cached = vf_hub_cached_main(&r->cache);
    l->needs_all = true;
    if (*cached.text && is_in_snapshot(l, cached))
        return true;
    if (vf_hub_fetch(r, l->name.path.text, error))
        return is_in_snapshot(l, r->commit) ||
               VF_FAIL(error, VF_FAILED,
                       "%s does not hold %s, though it was just fetched. Remove that folder and "
                       "try again.",
                       r->cache.folder.text, shown);
    if (error->status != VF_OK)
        return false;

    // Fetching another of the repository's files may have moved main on to a later commit.
    bool is_cached = *vf_hub_find_snapshot(&r->cache, is_in_snapshot, l).text != 0;
    l->needs_all = false;
    if (!is_cached && !*vf_hub_find_snapshot(&r->cache, is_in_snapshot, l).text)
        return fail_as_unreachable(l, shown, error);
    if (!l->client.settings.is_offline)
        vf_logf(&l->client.job->log, "taking %s from the cache, since %s is out of reach: %s.",
                shown, vf_hub_host(&l->client), r->unreachable);
    return true;
}

static bool find_piper_voice(lookup *l, const char *shown, vf_error *error) {
    const char *voice = shown + strlen(VF_PIPER_PREFIX);
    vf_error fault = {0};
    if (!vf_piper_voice_name(&l->name, voice))
        vf_error_set(&fault, VF_BAD_INPUT,
                     "%s is not the name of a Piper voice. Write piper:LANGUAGE-NAME-QUALITY, such "
                     "as piper:en_US-ljspeech-medium.",
                     shown);
    else if (find(l, shown, &fault))
        return true;
    else if (*l->remote.unreachable)
        l->client.settings.is_offline = true; // a cached catalogue may still show a slip
    else if (!l->remote.refusal)
        return vf_propagate(error, &fault);

    l->name = (vf_hub_name){VF_PIPER_REPO, {VF_PIPER_CATALOGUE}};
    if (*voice && find(l, "the catalogue", &(vf_error){0}))
        vf_piper_check_listed(l->found.text, voice, error);
    return vf_propagate(error, &fault);
}

static void close_lookup(lookup *l) {
    if (l)
        vf_hub_client_close(&l->client);
    vf_free(l);
}

static lookup *open_lookup(const voicefit_job *job, vf_error *error) {
    lookup *l = vf_alloc(1, sizeof *l, error);
    if (l && vf_hub_settings_read(&l->client.settings, error)) {
        l->client.job = job;
        return l;
    }
    close_lookup(l);
    return NULL;
}

char *vf_hub_resolve(const voicefit_job *job, const char *name, vf_error *error) {
    if (!name || !vf_is_hub_name(name))
        return name ? vf_format(error, "%s", name) : NULL;
    lookup *l = open_lookup(job, error);
    bool ok = l && (vf_starts_with(name, VF_PIPER_PREFIX)
                        ? find_piper_voice(l, name, error)
                        : vf_hub_name_parse(&l->name, name, error) && find(l, name, error));
    char *path = ok ? vf_format(error, "%s", l->found.text) : NULL;
    close_lookup(l);
    return path;
}

typedef struct {
    lookup *lookup;
    const char *const *folders;
    const char *file;
} search;

static vf_hub_path path_within(const search *s, const char *folder) {
    return vf_hub_path_join(s->lookup->name.path.text, vf_hub_path_join(folder, s->file).text);
}

static bool snapshot_has(void *context, vf_commit commit) {
    const search *s = context;
    for (const char *const *folder = s->folders; *folder; folder++)
        if (has_file(s->lookup, commit, path_within(s, *folder).text))
            return true;
    return false;
}

static bool search_hub(search *s, const char *place, vf_error *error) {
    vf_hub_remote *r = open_remote(s->lookup);
    if (*vf_hub_find_snapshot(&r->cache, snapshot_has, s).text)
        return true;
    for (const char *const *folder = s->folders; *folder && error->status == VF_OK; folder++) {
        if (vf_hub_fetch_alone(r, path_within(s, *folder).text, error))
            return snapshot_has(s, r->commit);
        if (!r->refusal)
            return fail_as_unreachable(s->lookup, vf_path_in(place, "%s", s->file).text, error);
    }
    return false;
}

static char *search_disk(const char *place, const char *const *folders, const char *file,
                         vf_error *error) {
    for (; *folders; folders++) {
        vf_path path = vf_path_in(place, "%s", vf_hub_path_join(*folders, file).text);
        if (vf_path_kind_of(path.text) == VF_PATH_FILE)
            return vf_format(error, "%s", path.text);
    }
    return NULL;
}

char *vf_hub_search(const voicefit_job *job, const char *place, const char *const *folders,
                    const char *file, vf_error *error) {
    if (!vf_starts_with(place, VF_HF_PREFIX))
        return search_disk(place, folders, file, error);
    lookup *l = open_lookup(job, error);
    bool is_found = l && vf_hub_name_parse(&l->name, place, error) &&
                    search_hub(&(search){l, folders, file}, place, error);
    char *path = is_found ? vf_format(error, "%s", l->found.text) : NULL;
    close_lookup(l);
    return path;
}

static vf_hub_status status_of(lookup *l, bool may_ask, vf_error *error) {
    vf_hub_remote *r = open_remote(l);
    if (*vf_hub_find_snapshot(&r->cache, is_in_snapshot, l).text)
        return (vf_hub_status){VF_IN_CACHE};
    vf_hub_path file = l->name.path;
    if (!*vf_path_extension(file.text))
        file = vf_hub_path_join(l->name.path.text, "model.safetensors");
    int64_t bytes = 0;
    if (may_ask && vf_hub_ask_size(r, file.text, &bytes, error))
        return (vf_hub_status){VF_ON_HUB, bytes};
    return (vf_hub_status){r->refusal ? VF_NOT_ON_HUB : VF_HUB_OUT_OF_REACH};
}

bool vf_hub_inquire(const voicefit_job *job, const char *name, bool may_ask, vf_hub_status *status,
                    vf_error *error) {
    *status = (vf_hub_status){vf_is_hub_name(name) ? VF_NOT_ON_HUB : VF_NOT_A_HUB_NAME};
    lookup *l = vf_is_hub_name(name) ? open_lookup(job, error) : NULL;
    if (l && (vf_starts_with(name, VF_PIPER_PREFIX)
                  ? vf_piper_voice_name(&l->name, name + strlen(VF_PIPER_PREFIX))
                  : vf_hub_name_parse(&l->name, name, error)))
        *status = status_of(l, may_ask, error);
    close_lookup(l);
    return error->status == VF_OK;
}

bool vf_hub_fetch_companion(const voicefit_job *job, const char *name, const char *path,
                            vf_error *error) {
    if (!vf_starts_with(name, VF_HF_PREFIX))
        return true;
    lookup *l = open_lookup(job, error);
    if (l && vf_hub_name_parse(&l->name, name, error)) {
        vf_hub_remote *r = open_remote(l);
        const char *inner = vf_hub_split_snapshot_path(&r->cache, path, &r->commit);
        if (inner && !vf_hub_fetch_if_present(r, inner, error) && error->status == VF_OK)
            vf_logf(&job->log, "going on without %s, which is not in the cache: %s.", inner,
                    r->refusal ? "the hub refuses it" : r->unreachable);
    }
    close_lookup(l);
    return error->status == VF_OK;
}
