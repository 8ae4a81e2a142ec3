// Packs rows of a signal for the tiles. Padding, striding, lanes, the leaky ReLU and rounding
// all happen here, which leaves the tiles plain dense products.
#include "backend/cpu/kernels.h"

#include <string.h>

static void zero_rows(float *to, int64_t stride, int64_t rows, int channels) {
    for (int64_t row = 0; row < rows; row++)
        memset(to + row * stride, 0, (size_t)channels * sizeof *to);
}

void vf_cpu_gather(const vf_cpu_call *call, float *to, int64_t to_stride, vf_tap_view view,
                   int64_t first_row, int64_t rows) {
    if (view.stride == 1) { // the lanes then shift together, as one signal
        view.shift *= view.lanes;
        view.lanes = 1;
    }
    vf_shape shape = view.array.shape;
    int64_t clip = vf_clip_start(shape, view.clip) * shape.channels + view.first_channel;
    int64_t length = vf_clip_rows(shape, view.clip) / view.lanes;
    int64_t step = to_stride * view.lanes, from_step = (int64_t)view.stride * view.lanes;

    for (int64_t i = 0; i < vf_min(view.lanes, rows); i++, to += to_stride) {
        int64_t lane = (first_row + i) % view.lanes, count = vf_ceil_div(rows - i, view.lanes);
        int64_t position = (first_row + i) / view.lanes * view.stride + view.shift;
        int64_t begin = vf_clamp(vf_ceil_div(-position, view.stride), 0, count);
        int64_t end = vf_clamp(vf_ceil_div(length - position, view.stride), begin, count);
        zero_rows(to, step, begin, view.channels);
        if (begin < end)
            vf_cpu_pack(call, to + begin * step, view.array,
                        clip + (position * view.lanes + lane + begin * from_step) * shape.channels,
                        (vf_block){end - begin, view.channels, step, from_step * shape.channels},
                        view.slope);
        if (end < count)
            zero_rows(to + end * step, step, count - end, view.channels);
    }
}
