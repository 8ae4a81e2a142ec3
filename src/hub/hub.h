// Names for files on the Hugging Face hub: piper:NAME and hf:OWNER/REPO[/PATH]. docs/downloads.md
// describes them.
#pragma once

#include "job/job.h"

bool vf_is_hub_name(const char *name);

// The path that a voice's or a file's name stands for, which for any other name is the name itself.
// What the cache lacks is downloaded, with the job's callbacks and within its budget. For vf_free;
// null on failure, or if `name` is null.
char *vf_hub_resolve(const voicefit_job *job, const char *name, vf_error *error);

// For a checkpoint in several files. `path` is where another of them would lie, beside what `name`
// was resolved to. It is downloaded from the same commit, if the hub has it and is within reach.
bool vf_hub_fetch_companion(const voicefit_job *job, const char *name, const char *path,
                            vf_error *error);
