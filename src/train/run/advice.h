// Whole commands that messages suggest. They can be pasted into a shell.
#ifndef VF_TRAIN_RUN_ADVICE_H
#define VF_TRAIN_RUN_ADVICE_H

#include "base/words.h"
#include "train/job.h"

// The `prepare` that splits a dataset's long clips, and reads it as this job has.
vf_argument vf_splitting_command(const vf_options *options, const char *data, int most_seconds);

#endif
