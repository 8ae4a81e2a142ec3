// A GPU is trusted only after it has computed every op as the reference code does. The verdict, and
// what the driver was seen to hold, are remembered for that device with that software.
#ifndef VF_TRAIN_SESSION_ADMISSION_H
#define VF_TRAIN_SESSION_ADMISSION_H

#include "backend/device.h"
#include "trial/cases.h"

// The cases, then the vendor's two kinds of routine.
enum { VF_EXAM_ITEMS = VF_CASE_COUNT + 2 };

typedef struct {
    const char *names[VF_EXAM_ITEMS]; // null for what was not examined
    vf_error faults[VF_EXAM_ITEMS];
    bool passed; // its own kernels did; a vendor's routine that fails is only put out of use
} vf_exam;

// Connects the device, examines it on a few variants of each case or on all, and remembers the
// outcome. The result is for vf_free; null if the device could not be examined at all.
vf_exam *vf_examine(vf_device *device, int threads, bool thorough, const vf_log *log,
                    vf_error *error);

// The device that `name` or else $VOICEFIT_DEVICE names; without either, the first GPU that works,
// or the CPU. With `connect`, it is ready to compute. Without, nothing is run, held or written.
bool vf_choose_device(vf_device *device, const char *name, bool connect, const vf_log *log,
                      vf_error *error);

#endif
