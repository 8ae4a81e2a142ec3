// The location-variable convolution: for each frame, a matrix product for each tap of its kernel.
#include "backend/cpu/kernels.h"

enum { X, KERNELS, BIASES };
enum { ITEM_FRAMES = 16 };

static int64_t kernel_floats(const vf_cpu_call *call) {
    return vf_padded(call->operands.in[KERNELS].shape.channels);
}

// `kernel` is room for the frame's, as [tap][input][output].
static void convolve_frame(const vf_cpu_call *call, int clip, int64_t frame, float *kernel) {
    const vf_operands *o = &call->operands;
    vf_variable_conv_settings s = o->node->variable_conv;
    vf_array x = vf_clip_of(o->in[X], clip), y = vf_clip_of(o->out[0], clip);
    int64_t ins = x.shape.channels, outs = y.shape.channels, start = frame * s.hop;
    call->simd->transpose(kernel, vf_row_of(vf_clip_of(o->in[KERNELS], clip), frame),
                          (vf_block){ins * outs, s.taps, ins * outs, s.taps});
    call->simd->copy_leaky(vf_row_of(y, start), vf_row_of(vf_clip_of(o->in[BIASES], clip), frame),
                           (vf_block){s.hop, outs, outs, 0}, 1);
    for (int tap = 0; tap < s.taps; tap++) {
        int64_t shift = tap - s.taps / 2;
        int64_t first = vf_max(start, -shift), end = vf_min(start + s.hop, x.shape.rows - shift);
        if (first < end)
            call->simd->add_product((vf_matrices){vf_row_of(x, first + shift),
                                                  kernel + tap * ins * outs, vf_row_of(y, first),
                                                  end - first, outs, ins, .a_stride = ins,
                                                  .a_step = 1, .b_stride = outs, .c_stride = outs});
    }
}

// Items go through the clips first. Those past a short clip's end are empty.
static void convolve_frames(const void *context, int64_t item, int thread) {
    const vf_cpu_call *call = context;
    vf_shape frames = call->operands.in[KERNELS].shape;
    int clip = (int)(item % frames.clips);
    int64_t first = item / frames.clips * ITEM_FRAMES;
    for (int64_t f = first; f < vf_min(first + ITEM_FRAMES, vf_clip_rows(frames, clip)); f++)
        convolve_frame(call, clip, f, call->workspace + thread * kernel_floats(call));
}

static void run(const vf_cpu_call *call) {
    vf_shape frames = call->operands.in[KERNELS].shape;
    vf_cpu_for_items(call, frames.clips * vf_ceil_div(vf_longest_clip(frames), ITEM_FRAMES),
                     convolve_frames, call);
}

static int64_t workspace_floats(const vf_cpu_call *call) {
    return call->threads * kernel_floats(call);
}

const vf_cpu_kernel vf_cpu_variable_conv = {run, workspace_floats};
