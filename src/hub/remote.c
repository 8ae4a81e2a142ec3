#include "hub/remote.h"

#include "base/strings.h"
#include "hub/download.h"
#include "hub/model_files.h"

#define RETRY_SECONDS 0.5
#define MAX_LISTING_BYTES VF_MIB

enum { ATTEMPTS = 3, LISTING_PAGE = 1000 };

static vf_path name_of(const vf_hub_remote *r, const char *path) {
    vf_path name;
    snprintf(name.text, sizeof name.text, VF_HF_PREFIX "%s%s%s", r->repo, *path ? "/" : "", path);
    return name;
}

static vf_path route_of(const vf_hub_remote *r, const char *path) {
    return vf_path_in(r->repo, "resolve/%s/%s", *r->commit.text ? r->commit.text : "main", path);
}

// False without an error where the hub is out of reach or refuses. Only a busy hub is asked again,
// so that a machine without a network turns to its cache at once.
static bool ask(vf_hub_remote *r, vf_hub_request request, vf_hub_answer *answer, vf_error *error) {
    r->refusal = 0;
    for (int attempt = 1;; attempt++) {
        if (!vf_hub_send(r->client, request, answer, error))
            return false;
        if (!*answer->failure || !answer->status || attempt == ATTEMPTS)
            break;
        if (!vf_hub_pause(r->client, RETRY_SECONDS * attempt, error))
            return false;
    }
    snprintf(r->unreachable, sizeof r->unreachable, "%s", answer->failure);
    r->refusal = *answer->failure || answer->status == 200 ? 0 : answer->status;
    return answer->status == 200;
}

// False without an error, as `ask` is.
static bool ask_about(vf_hub_remote *r, const char *path, vf_hub_answer *a, int64_t *bytes,
                      vf_error *error) {
    if (!ask(r, (vf_hub_request){route_of(r, path).text}, a, error))
        return false;
    if (vf_is_hex(a->commit, VF_SHA1_DIGITS) && vf_parse_integer(a->bytes, bytes) && *bytes >= 0 &&
        (vf_is_hex(a->hash, VF_SHA1_DIGITS) || vf_is_hex(a->hash, VF_SHA256_DIGITS)))
        return true;
    // A network's login page answers so, and the cache should then serve.
    snprintf(r->unreachable, sizeof r->unreachable,
             "its answer lacks a valid commit, hash or size, so it is not a Hugging Face hub");
    return false;
}

bool vf_hub_ask_size(vf_hub_remote *r, const char *path, int64_t *bytes, vf_error *error) {
    vf_hub_answer answer;
    return ask_about(r, path, &answer, bytes, error);
}

// False without an error, as `ask` is.
static bool fetch_file(vf_hub_remote *r, const char *path, vf_error *error) {
    if (*r->commit.text &&
        vf_path_kind_of(vf_hub_snapshot_path(&r->cache, r->commit, path).text) == VF_PATH_FILE)
        return true;
    vf_hub_answer a;
    int64_t bytes = 0;
    if (!ask_about(r, path, &a, &bytes, error))
        return false;
    if (!*r->commit.text)
        memcpy(r->commit.text, a.commit, VF_SHA1_DIGITS);
    vf_path name = name_of(r, path), route = route_of(r, path);
    return vf_hub_download(r->client, &r->cache,
                           (vf_hub_blob){name.text, route.text, a.hash, bytes}, error) &&
           vf_hub_cache_link(&r->cache, r->commit, path, a.hash, error);
}

bool vf_hub_fetch_if_present(vf_hub_remote *r, const char *path, vf_error *error) {
    return vf_hub_cache_knows(&r->cache, r->commit, path) || fetch_file(r, path, error) ||
           (r->refusal == 404 && vf_hub_cache_mark_absent(&r->cache, r->commit, path, error));
}

static bool fetch_sidecar(vf_hub_remote *r, const char *of, vf_error *error) {
    vf_hub_path path = vf_sidecar_of(of);
    return !*path.text || vf_hub_fetch_if_present(r, path.text, error);
}

static bool receive_listing(void *text, int status, const void *data, size_t bytes) {
    (void)status;
    return ((vf_buffer *)text)->count <= MAX_LISTING_BYTES &&
           vf_buffer_add(text, data, (int64_t)bytes, &(vf_error){0});
}

// The entries of a folder, for json_decref. Null without an error, as `ask` is false.
static json_t *list_folder(vf_hub_remote *r, const char *folder, vf_error *error) {
    vf_path route =
        vf_path_in("api/models", "%s/tree/main%s%s", r->repo, *folder ? "/" : "", folder);
    vf_buffer text = {0};
    vf_hub_answer answer;
    bool ok = ask(r, (vf_hub_request){route.text, 0, receive_listing, &text}, &answer, error);
    json_t *entries = ok ? json_loadb(vf_buffer_text(&text), (size_t)text.count, 0, NULL) : NULL;
    vf_free(text.items);
    if (json_is_array(entries))
        return entries;
    if (ok)
        snprintf(r->unreachable, sizeof r->unreachable,
                 "its answer is not a list of files, so it is not a Hugging Face hub");
    json_decref(entries);
    return NULL;
}

// The name of an entry that is a file directly in the folder, or else "".
static const char *file_name_of(const json_t *entry, const char *folder) {
    const char *type = json_string_value(json_object_get(entry, "type")),
               *path = json_string_value(json_object_get(entry, "path"));
    bool is_file = type && strcmp(type, "file") == 0 && path && vf_is_safe_hub_path(path) &&
                   strcmp(vf_hub_path_parent(path).text, folder) == 0;
    return is_file ? vf_path_name(path) : "";
}

static bool is_listed(const json_t *entries, const char *folder, const char *name) {
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (strcmp(file_name_of(json_array_get(entries, i), folder), name) == 0)
            return true;
    return false;
}

static bool fetch_model(vf_hub_remote *r, const char *folder, const json_t *entries,
                        vf_error *error) {
    vf_weights_choice weights = {0};
    for (size_t i = 0; i < json_array_size(entries); i++)
        vf_offer_weights(&weights, file_name_of(json_array_get(entries, i), folder));
    vf_path name = name_of(r, folder);
    if (!weights.rank)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s has no weights file, such as model.safetensors. Add the path of the "
                       "file or of its folder to the name.",
                       name.text);
    if (*weights.rival)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s has several weights files, such as %s and %s. Name one, as in %s/%s.",
                       name.text, weights.name, weights.rival, name.text, weights.name);

    vf_hub_path weights_path = vf_hub_path_join(folder, weights.name);
    if (!fetch_file(r, weights_path.text, error))
        return false;
    bool is_whole_list = json_array_size(entries) < LISTING_PAGE;
    for (const char *const *file = vf_model_folder_files; *file; file++) {
        vf_hub_path path = vf_hub_path_join(folder, *file);
        if (is_whole_list && !is_listed(entries, folder, *file)
                ? !vf_hub_cache_mark_absent(&r->cache, r->commit, path.text, error)
                : !vf_hub_fetch_if_present(r, path.text, error))
            return false;
    }
    return fetch_sidecar(r, weights_path.text, error);
}

static bool fetch_folder(vf_hub_remote *r, const char *folder, vf_error *error) {
    json_t *entries = list_folder(r, folder, error);
    bool ok = entries && fetch_model(r, folder, entries, error);
    json_decref(entries);
    return ok;
}

bool vf_hub_fetch(vf_hub_remote *r, const char *path, vf_error *error) {
    bool ok = false;
    if (*path && fetch_file(r, path, error))
        ok = fetch_sidecar(r, path, error);
    else if (!*path || (r->refusal == 404 && !vf_ends_with(path, ".onnx")))
        ok = fetch_folder(r, path, error);
    if (!ok && r->refusal)
        return vf_hub_fail_as_refused(r->client, name_of(r, path).text, r->refusal, error);
    // Last, so that an interrupted fetch leaves the earlier commit in use.
    return ok && vf_hub_cache_set_main(&r->cache, r->commit, error);
}

bool vf_hub_fetch_alone(vf_hub_remote *r, const char *path, vf_error *error) {
    if (fetch_file(r, path, error))
        return vf_hub_cache_set_main(&r->cache, r->commit, error);
    return r->refusal && r->refusal != 404 &&
           vf_hub_fail_as_refused(r->client, name_of(r, path).text, r->refusal, error);
}
