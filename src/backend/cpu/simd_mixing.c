// Small fixed matrices, applied across runs of floats.
#include "backend/cpu/simd_isa.h"

// `count` floats of each run: a vector's, or fewer.
INLINED void mix_once(float *to, const float *from, const vf_mixing *m, vf_mixed_runs r, int ins,
                      size_t count) {
    vector x[VF_MAX_MIXED] = {0};
    UNROLLED
    for (int i = 0; i < ins; i++)
        memcpy(&x[i], from + i * r.from_step, count * sizeof(float));
    for (int out = 0; out < m->outs; out++) {
        vector y = m->factors[out][0] * x[0];
        UNROLLED
        for (int i = 1; i < ins; i++)
            y += m->factors[out][i] * x[i];
        memcpy(to + out * r.to_step, &y, count * sizeof(float));
    }
}

INLINED void mix_as(float *to, const float *from, const vf_mixing *m, vf_mixed_runs r, int ins) {
    for (; r.repeats--; to += r.to_next, from += r.from_next) {
        int64_t at = 0;
        for (; at + LANES <= r.floats; at += LANES)
            mix_once(to + at, from + at, m, r, ins, LANES);
        for (; at < r.floats; at++)
            mix_once(to + at, from + at, m, r, ins, 1);
    }
}

void OWN(mix_runs)(float *to, const float *from, const vf_mixing *m, vf_mixed_runs r) {
    switch (m->ins) {
    case 2:
        mix_as(to, from, m, r, 2);
        break;
    case 3:
        mix_as(to, from, m, r, 3);
        break;
    case 4:
        mix_as(to, from, m, r, 4);
        break;
    case 5:
        mix_as(to, from, m, r, 5);
        break;
    case 6:
        mix_as(to, from, m, r, 6);
        break;
    case 7:
        mix_as(to, from, m, r, 7);
        break;
    default:
        mix_as(to, from, m, r, VF_MAX_MIXED);
    }
}
