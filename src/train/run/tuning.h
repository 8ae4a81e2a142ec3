// --mels, for the commands that take it.
#ifndef VF_TRAIN_RUN_TUNING_H
#define VF_TRAIN_RUN_TUNING_H

#include "train/session/session.h"

// As vf_dataset_measure, and then pairs the clips with the job's mels, if it names any. Unless it
// `insists`, mels that training would refuse are skipped.
bool vf_measure_with_mels(vf_dataset *dataset, const char *index, const vf_session *s,
                          bool insists);

#endif
