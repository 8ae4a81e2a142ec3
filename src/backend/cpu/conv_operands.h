// How every kernel of a convolution reads its factors and writes its sums.
#pragma once

#include "backend/cpu/kernels.h"

// Copies a block of a convolution's factor, from element `at` on, as its products see it.
static inline void vf_cpu_pack(const vf_cpu_call *call, float *to, vf_array from, int64_t at,
                               vf_block block, float slope) {
    if (call->operands.node->conv.rounds)
        call->simd->copy_rounded(to, vf_element_at(from, at), from.shape.type, block, slope);
    else
        call->simd->copy_leaky(to, from.data + at, block, slope);
}

// The same for tiles, which take bf16 if the call has such tiles.
static inline void vf_cpu_pack_for_tiles(const vf_cpu_call *call, void *to, vf_array from,
                                         int64_t at, vf_block block, float slope) {
    if (call->bf16_tiles)
        call->simd->copy_narrowed(to, vf_element_at(from, at), from.shape.type, block, slope);
    else
        vf_cpu_pack(call, to, from, at, block, slope);
}

// The room for so many of a tile's factors, in bytes and in floats.
static inline vf_byte_offset vf_factor_bytes(const vf_cpu_call *call, int64_t count) {
    return (vf_byte_offset)count * (call->bf16_tiles ? sizeof(vf_bf16) : sizeof(float));
}

static inline int64_t vf_factor_floats(const vf_cpu_call *call, int64_t count) {
    return call->bf16_tiles ? vf_ceil_div(count, 2) : count;
}

// Writes the sums of a CONV or CONV_TRANSPOSE to the block of its output that begins here.
static inline void vf_cpu_finish(const vf_cpu_call *call, int64_t row, int64_t channel,
                                 const float *sums, vf_block block) {
    const vf_operands *o = &call->operands;
    vf_array y = o->out[0], gate = o->in[VF_CONV_GATE], addend = o->in[VF_CONV_ADDEND];
    int64_t at = row * y.shape.channels + channel;
    call->simd->finish(vf_element_at(y, at), sums, block,
                       (vf_epilogue){vf_offset_or_null(o->in[VF_CONV_BIAS].data, channel),
                                     gate.data ? vf_element_at(gate, at) : NULL,
                                     addend.data ? vf_element_at(addend, at) : NULL,
                                     o->node->conv.gate_slope, gate.shape.type == VF_BF16,
                                     y.shape.type == VF_BF16});
}
