// How long a usual step of a training plan would take.
#pragma once

#include "train/training_plan.h"

// Of a training plan that has been fitted. 0 if it is not for the CPU or does not fit, or on
// failure.
double vf_estimate_step_seconds(vf_training_plan *plan);
