#include "audio/sinc.h"

#include <assert.h>

enum { ZEROS = 6, MAX_REACH = 4 * ZEROS + 2 };

#define ROLLOFF 0.99

static double windowed_sinc(double zeros) {
    double angle = VF_PI * zeros, window = cos(angle / ZEROS / 2);
    return fabs(zeros) >= ZEROS ? 0 : angle == 0 ? 1 : sin(angle) / angle * window * window;
}

// Outputs that lie a whole number of inputs apart share their taps.
void vf_sinc_resample(const float *from, int64_t count, int from_rate, float *to, int to_rate) {
    double cutoff = ROLLOFF * fmin(1, (double)to_rate / from_rate);
    int reach = (int)ceil(ZEROS / cutoff);
    int64_t phases = to_rate / vf_gcd(from_rate, to_rate);
    int64_t outputs = vf_resampled_count(count, from_rate, to_rate);
    assert(reach <= MAX_REACH);
    for (int64_t phase = 0; phase < phases; phase++) {
        double taps[2 * MAX_REACH + 1] = {0};
        double fraction = (double)(phase * from_rate % to_rate) / to_rate;
        for (int tap = 0; tap <= 2 * reach; tap++)
            taps[tap] = cutoff * windowed_sinc((tap - reach - fraction) * cutoff);
        for (int64_t i = phase; i < outputs; i += phases) {
            int64_t first = i * from_rate / to_rate - reach;
            double sum = 0;
            for (int64_t at = vf_max(first, 0); at <= first + 2 * (int64_t)reach && at < count;
                 at++)
                sum += taps[at - first] * from[at];
            to[i] = (float)sum;
        }
    }
}
