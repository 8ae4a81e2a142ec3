// A convolution's epilogue. Operands that are bf16 pass through float32, a short run at a time.
#include "backend/cpu/kernels.h"

enum { RUN = 256 };

static const float *floats_of(const vf_simd *simd, vf_array array, int64_t at, int64_t count,
                              float *spare) {
    if (array.shape.type != VF_BF16)
        return vf_offset_or_null(array.data, at);
    simd->copy_rounded(spare, vf_element_at(array, at), VF_BF16, (vf_block){1, count}, 1);
    return spare;
}

// Unless all is float32, the block is one run.
static void finish_block(const vf_cpu_call *call, int64_t at, int64_t channel, const float *sums,
                         vf_block block) {
    const vf_operands *o = &call->operands;
    float gate[RUN], addend[RUN], result[RUN];
    vf_epilogue epilogue = {vf_offset_or_null(o->in[VF_CONV_BIAS].data, channel),
                            floats_of(call->simd, o->in[VF_CONV_GATE], at, block.width, gate),
                            floats_of(call->simd, o->in[VF_CONV_ADDEND], at, block.width, addend),
                            o->node->conv.gate_slope};
    bool narrows = o->out[0].shape.type == VF_BF16;
    call->simd->finish(narrows ? result : o->out[0].data + at, sums, block, epilogue);
    if (narrows)
        call->simd->narrow(vf_element_at(o->out[0], at), result, block.width);
}

void vf_cpu_finish(const vf_cpu_call *call, int64_t row, int64_t channel, const float *sums,
                   vf_block block) {
    const vf_operands *o = &call->operands;
    int64_t at = row * o->out[0].shape.channels + channel;
    if (o->out[0].shape.type == VF_F32 && o->in[VF_CONV_GATE].shape.type == VF_F32) {
        finish_block(call, at, channel, sums, block);
        return;
    }
    for (int64_t i = 0; i < block.rows; i++, at += block.to_stride, sums += block.from_stride)
        for (int64_t done = 0; done < block.width; done += RUN)
            finish_block(call, at + done, channel + done, sums + done,
                         (vf_block){1, vf_min(RUN, block.width - done)});
}
