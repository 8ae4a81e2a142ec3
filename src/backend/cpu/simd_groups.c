// Group norm and its gradient, along whole rows of some groups. Sums are taken down each column,
// and then pooled within the groups.
#include "backend/cpu/simd_isa.h"

// Each column gets the mean over its group's elements.
static void pool(float *sums, vf_block block, int64_t group_width) {
    for (float *group = sums; group < sums + block.width; group += group_width) {
        double sum = 0;
        for (int64_t i = 0; i < group_width; i++)
            sum += group[i];
        for (int64_t i = 0; i < group_width; i++)
            group[i] = (float)(sum / (double)(block.rows * group_width));
    }
}

INLINED void group_norm_as(float *out, const float *x, const float *dy, vf_block block,
                           vf_group_norm_work work, bool backward) {
    int64_t width = block.width, stride = block.from_stride, end = block.rows * stride;
    float *mean = work.columns, *inverse = mean + width, *dy_mean = inverse + width,
          *along = dy_mean + width;
    memset(mean, 0, (size_t)(VF_GROUP_NORM_SUMS * width) * sizeof *mean);
    OWN(accumulate)(mean, x, (vf_block){block.rows, width, 0, stride});
    pool(mean, block, work.group_width);
    for (int64_t at = 0; at < end; at += stride) {
        VECTORISED
        for (int64_t i = 0; i < width; i++) {
            float centred = x[at + i] - mean[i];
            inverse[i] += centred * centred;
            if (backward) {
                dy_mean[i] += dy[at + i];
                along[i] += dy[at + i] * centred;
            }
        }
    }
    for (float *sums = inverse; sums <= along; sums += width)
        pool(sums, block, work.group_width);
    for (int64_t i = 0; i < width; i++) {
        inverse[i] = 1 / sqrtf(inverse[i] + work.epsilon);
        along[i] *= inverse[i] * inverse[i];
    }
    for (int64_t at = 0; at < end; at += stride) {
        VECTORISED
        for (int64_t i = 0; i < width; i++) {
            float centred = x[at + i] - mean[i];
            out[at + i] =
                (backward ? dy[at + i] - dy_mean[i] - centred * along[i] : centred) * inverse[i];
        }
    }
}

void OWN(group_norm)(float *out, const float *x, const float *dy, vf_block block,
                     vf_group_norm_work work) {
    if (dy)
        group_norm_as(out, x, dy, block, work, true);
    else
        group_norm_as(out, x, NULL, block, work, false);
}
