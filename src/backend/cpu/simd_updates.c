// The optimizer's arithmetic.
#include "backend/cpu/simd_isa.h"

INLINED void adamw_as(float *updated, const float *weight, float *mean, float *variance,
                      const float *gradient, int64_t count, const vf_adam_settings *settings,
                      const float *hyper, bool commits) {
    float beta1 = (float)settings->beta1, rest1 = (float)(1 - settings->beta1);
    float beta2 = (float)settings->beta2, rest2 = (float)(1 - settings->beta2);
    float epsilon = (float)settings->epsilon, decay = hyper[VF_HYPER_DECAY + settings->group];
    float step = hyper[VF_HYPER_STEP_SIZE + settings->group],
          correction = hyper[VF_HYPER_VARIANCE_CORRECTION + settings->group];
    float clamp = settings->clamp > 0 ? settings->clamp : INFINITY;
    float clipping = vf_clipping_of(settings, hyper), coupled_decay = settings->coupled_decay;
    VECTORISED
    for (int64_t i = 0; i < count; i++) {
        float g = fabsf(gradient[i]) > clamp ? copysignf(clamp, gradient[i]) : gradient[i];
        g = g * clipping + coupled_decay * weight[i];
        float m = beta1 * mean[i] + rest1 * g, v = beta2 * variance[i] + rest2 * g * g;
        updated[i] = weight[i] * decay - step * m / (sqrtf(v * correction) + epsilon);
        if (commits) {
            mean[i] = m;
            variance[i] = v;
        }
    }
}

void OWN(adamw)(float *updated, const float *weight, float *mean, float *variance,
                const float *gradient, int64_t count, const vf_adam_settings *settings,
                const float *hyper, bool commits) {
    if (commits)
        adamw_as(updated, weight, mean, variance, gradient, count, settings, hyper, true);
    else
        adamw_as(updated, weight, mean, variance, gradient, count, settings, hyper, false);
}

void OWN(ema_update)(float *y, const float *x, int64_t count, vf_ema_settings f) {
    VECTORISED
    for (int64_t i = 0; i < (f.keeps_max ? count : 0); i++)
        y[i] = x[i] > y[i] ? x[i] : y[i];
    VECTORISED
    for (int64_t i = 0; i < (f.keeps_max ? 0 : count); i++)
        y[i] += f.rate * (x[i] - y[i]);
}
