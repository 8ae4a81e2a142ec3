#include "hub/name.h"

#include "base/strings.h"

enum { MAX_REPO_PART_BYTES = 96 };

bool vf_is_safe_hub_path(const char *path) {
    if (strlen(path) + VF_MAX_NAME_BYTES + 2 > VF_HUB_PATH_BYTES)
        return false;
    for (const char *c = path; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\\' || *c == ':')
            return false;
    for (const char *part = path;; part++) {
        size_t bytes = strcspn(part, "/");
        if (bytes > VF_MAX_NAME_BYTES || strspn(part, ". ") >= bytes) // Windows ignores the spaces
            return false;
        part += bytes;
        if (!*part)
            return true;
    }
}

bool vf_is_hex(const char *text, size_t digits) {
    return strlen(text) == digits && strspn(text, "0123456789abcdef") == digits;
}

// The length of an owner's or a repository's name at the start of `text`, or 0.
static size_t repo_part_bytes(const char *text) {
    size_t bytes =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");
    bool is_valid = bytes && bytes <= MAX_REPO_PART_BYTES && !strchr("-.", *text) &&
                    !strchr("-.", text[bytes - 1]) && (!text[bytes] || text[bytes] == '/');
    return is_valid ? bytes : 0;
}

bool vf_hub_name_parse(vf_hub_name *name, const char *text, vf_error *error) {
    const char *repo = text + strlen(VF_HF_PREFIX);
    repo += vf_starts_with(repo, "//") ? 2 : 0; // as huggingface_hub writes it
    size_t owner = repo_part_bytes(repo);
    size_t model = owner && repo[owner] ? repo_part_bytes(repo + owner + 1) : 0;
    *name = (vf_hub_name){0};
    if (model)
        memcpy(name->repo, repo, owner + 1 + model);
    // In the cache, two hyphens stand for the slash.
    if (!model || strstr(name->repo, "--") || strstr(name->repo, ".."))
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s does not name a repository. Write hf:OWNER/REPO or hf:OWNER/REPO/PATH, "
                       "such as hf:openai/whisper-tiny.",
                       text);

    const char *path = repo + strlen(name->repo);
    path += *path == '/';
    int bytes = (int)strlen(path) - vf_ends_with(path, "/");
    snprintf(name->path.text, sizeof name->path.text, "%.*s", bytes, path);
    return !*path || vf_is_safe_hub_path(name->path.text) ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "%s does not name a file inside %s. Write its path as the hub lists it, without "
                   "\"..\", backslashes or colons.",
                   text, name->repo);
}

vf_hub_path vf_hub_path_join(const char *folder, const char *name) {
    vf_hub_path path;
    snprintf(path.text, sizeof path.text, "%s%s%s", folder, *folder ? "/" : "", name);
    return path;
}

vf_hub_path vf_hub_path_parent(const char *path) {
    const char *slash = strrchr(path, '/');
    vf_hub_path parent;
    snprintf(parent.text, sizeof parent.text, "%.*s", slash ? (int)(slash - path) : 0, path);
    return parent;
}
