// How long a usual step of a course would take.
#ifndef VF_TRAIN_RUN_STEP_TIME_H
#define VF_TRAIN_RUN_STEP_TIME_H

#include "train/run/course.h"

// Of a course that has been fitted. 0 if it is not for the CPU or does not fit, or on failure.
double vf_foresee_step_seconds(vf_course *course);

#endif
