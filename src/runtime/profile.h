// Where the executor's time goes, by kind of call.
#pragma once

#include "backend/backend.h"

enum { VF_PROFILE_ENTRIES = 256, VF_PROFILE_NAME_BYTES = 56 };

typedef struct {
    char name[VF_PROFILE_NAME_BYTES];
    int64_t calls;
    double seconds, flops, bytes;
} vf_profile_entry;

// A zeroed one is empty. Its last entry takes whatever finds no other.
typedef struct {
    int count;
    vf_profile_entry entries[VF_PROFILE_ENTRIES];
} vf_profile;

// Convolutions are told apart by their geometry and channels. `profile` may be null.
void vf_profile_call(vf_profile *profile, const vf_call *call, double flops, double seconds);
void vf_profile_other(vf_profile *profile, const char *name, double seconds);
// The longest first.
void vf_profile_sort(vf_profile *profile);
