#include "backend/cpu/polyphase.h"

// The rows of a patch that are in one lane, for one plane. Those from `begin` to `end` are within
// the clip.
typedef struct {
    int64_t count, begin, end;
    int64_t row, row_step; // of the array, for the one at `begin`
    int64_t copy_step;
} lane_run;

// With a stride of 1 the lanes shift together, as one signal.
static int lanes_of(const vf_polyphase *f) {
    return f->stride == 1 ? 1 : f->lanes;
}

static lane_run run_of(const vf_polyphase *f, vf_polyphase_patch p, int plane, int64_t index) {
    int64_t lanes = lanes_of(f), first = p.first_row + index;
    int64_t length = vf_clip_rows(f->array.shape, p.clip) / lanes;
    int64_t position = first / lanes * f->stride +
                       (plane * (int64_t)f->plane_step + f->shift) * (f->lanes / lanes);
    lane_run r = {vf_ceil_div(p.rows - index, lanes), .row_step = f->stride * lanes,
                  .copy_step = p.stride * lanes};
    r.begin = vf_clamp(vf_ceil_div(-position, f->stride), 0, r.count);
    r.end = vf_clamp(vf_ceil_div(length - position, f->stride), r.begin, r.count);
    r.row = vf_clip_start(f->array.shape, p.clip) + position * lanes + first % lanes +
            r.begin * r.row_step;
    return r;
}

static void zero_rows(char *to, vf_byte_offset step, int64_t first, int64_t end, size_t bytes) {
    for (int64_t row = first; row < end; row++)
        memset(to + row * step, 0, bytes);
}

void vf_polyphase_read(const vf_cpu_call *call, const vf_polyphase *f, vf_polyphase_patch p,
                       void *to) {
    int64_t channels = f->array.shape.channels;
    for (vf_polyphase_run run = {0}; vf_next_run(f, p.first_column, p.columns, &run);)
        for (int64_t i = 0; i < vf_min(lanes_of(f), p.rows); i++) {
            lane_run r = run_of(f, p, run.plane, i);
            char *copy = (char *)to + vf_factor_bytes(call, i * p.stride + run.at);
            vf_byte_offset step = vf_factor_bytes(call, r.copy_step),
                           bytes = vf_factor_bytes(call, run.count);
            zero_rows(copy, step, 0, r.begin, bytes);
            if (r.begin < r.end)
                vf_cpu_pack_for_tiles(
                    call, copy + r.begin * step, f->array,
                    r.row * channels + (int64_t)p.group * f->channels + run.channel,
                    (vf_block){r.end - r.begin, run.count, r.copy_step, r.row_step * channels},
                    f->slope);
            zero_rows(copy, step, r.end, r.count, bytes);
        }
}

void vf_polyphase_write(const vf_cpu_call *call, const vf_polyphase *f, vf_polyphase_patch p,
                        const float *sums) {
    int64_t channels = f->array.shape.channels;
    for (vf_polyphase_run run = {0}; vf_next_run(f, p.first_column, p.columns, &run);)
        for (int64_t i = 0; i < vf_min(lanes_of(f), p.rows); i++) {
            lane_run r = run_of(f, p, run.plane, i);
            if (r.begin < r.end)
                vf_cpu_finish(
                    call, r.row, (int64_t)p.group * f->channels + run.channel,
                    sums + i * p.stride + run.at + r.begin * r.copy_step,
                    (vf_block){r.end - r.begin, run.count, r.row_step * channels, r.copy_step});
        }
}
