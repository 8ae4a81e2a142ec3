// Elementary functions without branches or calls, so that a loop over them is vectorised.
#pragma once

#include "backend/cpu/simd_isa.h"

// e^x = power (1 + rest), with x = n ln 2 + r and a Taylor series in r.
typedef struct {
    float power, rest;
} exponential;

// For x from -87 to 89.
INLINED exponential exponential_of(float x) {
    const float rounder = 0x1.8p23F; // adding it leaves n in the lowest bits
    union {
        float value;
        uint32_t bits;
    } power = {x * 1.44269504F + rounder};
    float n = power.value - rounder, r = x - n * 0.693359375F + n * 2.12194440e-4F;
    float series = 1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040));
    power.bits = (power.bits + 127) << 23;
    return (exponential){power.value,
                         r + r * r * (0.5F + r * (1.0F / 6 + r * (1.0F / 24 + r * series)))};
}

INLINED float exp_of(float x) {
    exponential e = exponential_of(x < -87 ? -87 : x > 89 ? 89 : x);
    return e.power * (1 + e.rest);
}

// For x up to 0, as in a softmax, whose time this mostly is.
INLINED float exp_of_negative(float x) {
    exponential e = exponential_of(x);
    return x < -87 ? 0 : e.power + e.power * e.rest;
}

INLINED float sigmoid_of(float x) {
    return 1 / (1 + exp_of(-x));
}

INLINED float tanh_of(float x) {
    exponential e = exponential_of(fabsf(x) > 20 ? 40 : 2 * fabsf(x));
    float less_one = e.power * e.rest + (e.power - 1); // exact to rounding near 0
    return copysignf(less_one / (less_one + 2), x);
}

INLINED float gelu_argument(float x) {
    return x * ((float)VF_GELU_LINEAR + (float)VF_GELU_CUBIC * x * x);
}

INLINED float gelu_slope(float x) {
    float lesser = sigmoid_of(-fabsf(gelu_argument(x))); // the side on which 1 - y does not cancel
    float steepness = (float)VF_GELU_LINEAR + 3 * (float)VF_GELU_CUBIC * x * x;
    return (x < 0 ? lesser : 1 - lesser) + lesser * (1 - lesser) * x * steepness;
}

// The standard normal distribution, within 8e-8 (Abramowitz and Stegun, 26.2.17).
INLINED float normal_density(float x) {
    return 0.398942280F * exp_of(-x * x / 2);
}

INLINED float normal_cdf(float x) {
    float t = 1 / (1 + 0.2316419F * fabsf(x));
    float series = 1.781477937F + t * (-1.821255978F + t * 1.330274429F);
    float tail = normal_density(x) * t * (0.319381530F + t * (-0.356563782F + t * series));
    return x < 0 ? tail : 1 - tail;
}
