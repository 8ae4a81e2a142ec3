// The diffusion decoder's sampler, which runs on the host in double. It takes some of the timesteps
// of training, evenly spaced, as a shorter chain with the same marginals.
#include "models/tortoise/diffusion.h"

#define FIRST_BETA 2.5e-5
#define LAST_BETA 5e-3
#define LONGEST_PERIOD 10000.0

// The log-mels that the network knows as -1 and 1.
#define LOWEST_MEL (-11.512925148010254)
#define HIGHEST_MEL 2.3143386840820312

// The original sums its stride, and rounds halves to even.
static int timestep_of(int steps, int index) {
    double place = 0;
    for (int i = 0; i < index; i++)
        place += (DIFFUSION_TIMESTEPS - 1.0) / (steps - 1);
    return (int)nearbyint(place);
}

// The share of a mel's variance that is left at a timestep.
static double signal_at(int timestep) {
    double product = 1;
    for (int t = 0; t <= timestep; t++)
        product *= 1 - (FIRST_BETA + (LAST_BETA - FIRST_BETA) * t / (DIFFUSION_TIMESTEPS - 1));
    return product;
}

diffusion_step vf_diffusion_step_at(int steps, int index) {
    diffusion_step s = {timestep_of(steps, index)};
    s.signal = signal_at(s.timestep);
    s.next_signal = index ? signal_at(timestep_of(steps, index - 1)) : 1;
    s.beta = 1 - s.signal / s.next_signal;
    return s;
}

// What each layer takes from each step's timestep. Null on failure.
static const float *embed_timesteps(const diffusion_config *c, vf_runner *runner, vf_error *error) {
    float *row = vf_buffer_of(runner, "diffusion_timesteps", "sinusoids");
    for (int i = 0, half = c->channels / 2; i < c->sampling.steps; i++, row += c->channels) {
        int timestep = timestep_of(c->sampling.steps, i);
        for (int m = 0; m < half; m++) {
            double angle = timestep * pow(LONGEST_PERIOD, -(double)m / half);
            row[m] = (float)cos(angle);
            row[half + m] = (float)sin(angle);
        }
    }
    return vf_run(runner, "diffusion_timesteps", (vf_lengths){0}, error)
               ? vf_buffer_of(runner, "diffusion_timesteps", "time")
               : NULL;
}

typedef struct {
    const diffusion_config *config;
    tortoise_noise noise;
    int64_t frames;
    float *x; // [frames][DIFFUSION_BANDS]
} chain;

static double draw(const chain *c, int number, int64_t at) {
    int64_t band = (int64_t)number * DIFFUSION_BANDS + at % DIFFUSION_BANDS;
    return vf_tortoise_noise_at(c->noise, band * c->frames + at / DIFFUSION_BANDS);
}

// Draws x from the posterior, given the mel that the predicted noise implies. The network also
// chooses each variance, between that of the posterior and that of the forward process.
static void denoise(const chain *c, int index, const float *output) {
    const diffusion_sampling *sampling = &c->config->sampling;
    const diffusion_step s = vf_diffusion_step_at(sampling->steps, index);
    double guidance = sampling->guidance * (1 - (double)index / sampling->steps);
    double of_mel = s.beta * sqrt(s.next_signal) / (1 - s.signal);
    double of_x = (1 - s.next_signal) * sqrt(1 - s.beta) / (1 - s.signal);
    double widest = log(s.beta), narrowest = log(s.beta * (1 - s.next_signal) / (1 - s.signal));
    int64_t pass_floats = 2 * (int64_t)DIFFUSION_BANDS,
            frame_floats = vf_diffusion_passes(c->config) * pass_floats;
    for (int64_t at = 0; at < c->frames * DIFFUSION_BANDS; at++) {
        const float *predicted =
            output + at / DIFFUSION_BANDS * frame_floats + at % DIFFUSION_BANDS;
        double noise = predicted[0], share = (predicted[DIFFUSION_BANDS] + 1.0) / 2;
        if (sampling->is_guided)
            noise += guidance * (noise - predicted[pass_floats]);
        double mel = (c->x[at] - sqrt(1 - s.signal) * noise) / sqrt(s.signal);
        mel = mel < -1 ? -1 : mel > 1 ? 1 : mel; // which keeps a NaN
        double x = of_mel * mel + of_x * c->x[at];
        if (index)
            x += exp((share * widest + (1 - share) * narrowest) / 2) *
                 draw(c, sampling->steps - index, at);
        c->x[at] = (float)x;
    }
}

const float *vf_diffusion_sample(const vf_model *model, vf_runner *runner,
                                 const float *conditioning, int64_t codes, tortoise_noise noise,
                                 float *first_output, vf_error *error) {
    const diffusion_config *config = &((const tortoise *)model)->diffusion.config;
    const char *graph = "diffusion_step";
    const chain c = {config, noise, vf_diffusion_frames(codes), vf_buffer_of(runner, graph, "mel")};
    int64_t count = c.frames * DIFFUSION_BANDS, time_channels = vf_diffusion_time_channels(config);
    const float *time = embed_timesteps(config, runner, error);
    if (!time)
        return NULL;
    memcpy(vf_buffer_of(runner, graph, "conditioning"), conditioning,
           (size_t)(c.frames * config->channels) * sizeof *conditioning);
    for (int64_t at = 0; at < count; at++)
        c.x[at] = (float)(config->sampling.temperature * draw(&c, 0, at));

    for (int i = config->sampling.steps - 1; i >= 0; i--) {
        memcpy(vf_buffer_of(runner, graph, "time"), time + i * time_channels,
               (size_t)time_channels * sizeof *time);
        const float *output =
            vf_diffusion_run(runner, graph, vf_tortoise_lengths_of(model, codes), error);
        if (!output)
            return NULL;
        if (first_output && i == config->sampling.steps - 1)
            memcpy(first_output, output,
                   (size_t)(2 * count * vf_diffusion_passes(config)) * sizeof *output);
        denoise(&c, i, output);
        if (!vf_may_go_on(runner, VOICEFIT_DIFFUSION, config->sampling.steps - i,
                          config->sampling.steps))
            return NULL;
    }
    for (int64_t at = 0; at < count; at++)
        c.x[at] = (float)((c.x[at] + 1.0) / 2 * (HIGHEST_MEL - LOWEST_MEL) + LOWEST_MEL);
    return c.x;
}
