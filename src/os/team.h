// Threads that stand by for work which is too brief to start threads for.
#pragma once

#include "base/error.h"

// Takes items of the work until none is left, so that it is all done however few threads run this.
typedef void vf_team_job(void *context, int thread);

// Starts the threads beforehand, the caller being one, so that a lack of them is an error.
bool vf_team_start(int threads, vf_error *error);

// Runs the job as thread 0, beside whichever of the others come before that ends.
void vf_team_run(int threads, vf_team_job *job, void *context);
