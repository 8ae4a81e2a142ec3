// Heat maps of one size, as PNG files: time runs to the right, and channel 0 is at the bottom.
#pragma once

#include "base/error.h"

enum { VF_PICTURE_WIDTH = 640, VF_PICTURE_HEIGHT = 240 };

typedef struct {
    const float *values; // [frames][channels]
    int64_t frames, channels;
} vf_plane;

// Pictures that share one can be compared.
typedef struct {
    int64_t frames;  // across the whole width
    float low, high; // the values of the darkest and the brightest colour
} vf_picture_scale;

// That which just holds the plane's finite values.
vf_picture_scale vf_scale_of(vf_plane plane);

// Where cells share a pixel, it shows the highest, so that a thin line stays.
bool vf_picture_write(const char *path, vf_plane plane, vf_picture_scale scale, vf_error *error);
