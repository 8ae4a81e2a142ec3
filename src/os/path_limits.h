// How long a path may be, and room for one.
#pragma once

#include "base/common.h"

// On Windows a name has up to 255 characters, of up to three bytes each.
enum { VF_MAX_PATH_BYTES = 4096, VF_MAX_NAME_BYTES = VF_LINUX_OR_WINDOWS(255, 3 * 255) };

// One that is too long is cut short, and then fails when it is opened.
typedef struct {
    char text[VF_MAX_PATH_BYTES + 1];
} vf_path;
