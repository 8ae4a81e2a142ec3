// Names for files on the Hugging Face hub: piper:NAME and hf:OWNER/REPO[/PATH]. docs/downloads.md
// describes them.
#pragma once

#include "job/job.h"

bool vf_is_hub_name(const char *name);

// The path that a voice's or a file's name stands for, which for any other name is the name itself.
// What the cache lacks is downloaded, with the job's callbacks and within its budget. For vf_free;
// null on failure, or if `name` is null.
char *vf_hub_resolve(const voicefit_job *job, const char *name, vf_error *error);

// The path of `file` in the first of `folders` that has it, within a folder on disk or an hf: name.
// `folders` goes up to null, and may hold "". For vf_free; null without an error if none has it.
char *vf_hub_search(const voicefit_job *job, const char *place, const char *const *folders,
                    const char *file, vf_error *error);

typedef enum {
    VF_NOT_A_HUB_NAME,
    VF_IN_CACHE,
    VF_ON_HUB,
    VF_NOT_ON_HUB, // or not for this user
    VF_HUB_OUT_OF_REACH
} vf_hub_place;

typedef struct {
    vf_hub_place place;
    int64_t bytes; // of the weights, if they are VF_ON_HUB
} vf_hub_status;

// What vf_hub_resolve would have to download. Unless it `may_ask`, the hub counts as out of reach.
// Of a folder, only a model.safetensors is looked for there.
bool vf_hub_inquire(const voicefit_job *job, const char *name, bool may_ask, vf_hub_status *status,
                    vf_error *error);

// For a checkpoint in several files. `path` is where another of them would lie, beside what `name`
// was resolved to. It is downloaded from the same commit, if the hub has it and is within reach.
bool vf_hub_fetch_companion(const voicefit_job *job, const char *name, const char *path,
                            vf_error *error);
