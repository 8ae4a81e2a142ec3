// One repository in the cache that huggingface_hub keeps:
//
//     models--OWNER--REPO/blobs/HASH               a file's contents
//                        /snapshots/COMMIT/PATH    a link to its blob
//                        /.no_exist/COMMIT/PATH    says that the commit has no such file
//                        /refs/main                holds a commit
//     .locks/models--OWNER--REPO/HASH.lock         held while the blob is written
//
// The caller has checked each commit, hash and path, with hub/name.h.
#pragma once

#include "hub/name.h"

typedef struct {
    char text[VF_SHA1_DIGITS + 1]; // "" if it is not known
} vf_commit;

typedef struct {
    vf_path folder, locks;
} vf_hub_cache;

void vf_hub_cache_init(vf_hub_cache *cache, const char *root, const char *repo);

vf_path vf_hub_blob_path(const vf_hub_cache *cache, const char *hash);
vf_path vf_hub_snapshot_path(const vf_hub_cache *cache, vf_commit commit, const char *path);

vf_commit vf_hub_cached_main(const vf_hub_cache *cache);
bool vf_hub_cache_set_main(const vf_hub_cache *cache, vf_commit commit, vf_error *error);

bool vf_hub_cache_link(const vf_hub_cache *cache, vf_commit commit, const char *path,
                       const char *hash, vf_error *error);
bool vf_hub_cache_mark_absent(const vf_hub_cache *cache, vf_commit commit, const char *path,
                              vf_error *error);
// Whether it has the file, or knows that the commit has none.
bool vf_hub_cache_knows(const vf_hub_cache *cache, vf_commit commit, const char *path);

// The first snapshot that `suits`, beginning with main's.
vf_commit vf_hub_find_snapshot(const vf_hub_cache *cache, bool (*suits)(void *, vf_commit),
                               void *context);
// The reverse of vf_hub_snapshot_path. Returns the path within the snapshot, or null.
const char *vf_hub_split_snapshot_path(const vf_hub_cache *cache, const char *whole,
                                       vf_commit *commit);
