// Brings one file's contents into the cache, resuming what any earlier download has left.
#pragma once

#include "hub/cache.h"
#include "hub/client.h"

typedef struct {
    const char *name;  // for messages
    const char *route; // as in vf_hub_request
    const char *hash;  // SHA-256 for a file in Git LFS, and otherwise git's SHA-1
    int64_t bytes;
} vf_hub_blob;

// The blob takes its name only once it has its hash.
bool vf_hub_download(vf_hub_client *client, const vf_hub_cache *cache, vf_hub_blob blob,
                     vf_error *error);
