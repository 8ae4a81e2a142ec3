// Fetches files of one repository from the hub into the cache, all of one commit.
#pragma once

#include "hub/cache.h"
#include "hub/client.h"

typedef struct {
    vf_hub_client *client;
    const char *repo;
    vf_hub_cache cache;
    vf_commit commit; // main's, from the first answer on

    // After a failure, what kind it was.
    int refusal;           // the HTTP status of the hub's answer, or 0
    char unreachable[512]; // why there was none, or ""; the error is then left to the caller
} vf_hub_remote;

// A file with its sidecar, or else the files that the model in that folder needs.
bool vf_hub_fetch(vf_hub_remote *remote, const char *path, vf_error *error);
// One file without a sidecar. False without an error if the hub says 404, or is out of reach.
bool vf_hub_fetch_alone(vf_hub_remote *remote, const char *path, vf_error *error);
// Downloads nothing. Where the hub refuses or is out of reach, this leaves the error to the caller.
bool vf_hub_ask_size(vf_hub_remote *remote, const char *path, int64_t *bytes, vf_error *error);
// One file of the commit, which must be known. A refusal other than 404 also leaves the error to
// the caller.
bool vf_hub_fetch_if_present(vf_hub_remote *remote, const char *path, vf_error *error);
