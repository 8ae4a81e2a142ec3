// The diffusion decoder's schedule and mel, against figures from the original.
#include "models/tortoise/diffusion.h"
#include "support/datasets.h"

TEST(timesteps_round_their_halves_to_even) {
    const int original[] = {0, 666, 1333, 2000, 2666, 3332, 3999};
    for (int i = 0; i < VF_COUNT(original); i++)
        assert_int_equal(vf_diffusion_step_at(VF_COUNT(original), i).timestep, original[i]);
    for (int i = 0; i < DIFFUSION_TIMESTEPS; i += 93)
        assert_int_equal(vf_diffusion_step_at(DIFFUSION_TIMESTEPS, i).timestep, i);
}

TEST(a_short_chain_has_the_originals_variances) {
    diffusion_step second = vf_diffusion_step_at(30, 1), last = vf_diffusion_step_at(30, 29);
    assert_int_equal(second.timestep, 138);
    CHECK_NEAR(second.beta, 0.0152651, 1e-7);
    CHECK_NEAR(last.beta, 0.493339, 1e-6);
    CHECK_NEAR(last.signal, 4.24665e-5, 1e-10);
    CHECK(vf_diffusion_step_at(30, 0).next_signal == 1);
}

static const float *mel_of_tone(diffusion_mel_reader *reader, int samples, double amplitude) {
    vf_error error = {0};
    float *tone = vf_alloc(samples, sizeof *tone, &error);
    CHECK_OK(tone, error);
    for (int i = 0; i < samples; i++)
        tone[i] = (float)(amplitude * sin(2 * VF_PI * 440 * i / DIFFUSION_SOURCE_RATE));
    write_audio("tone.wav", tone, samples, DIFFUSION_SOURCE_RATE, 1, FLOAT);
    vf_free(tone);
    vf_recording *recording = vf_recording_open("tone.wav", DIFFUSION_SOURCE_RATE, &error);
    const float *mel = recording ? vf_diffusion_mel_read(reader, recording, &error) : NULL;
    CHECK_OK(mel, error);
    vf_recording_close(recording);
    return mel;
}

static void check_bands(const float *mel, int frame, const double original[5]) {
    for (int i = 0; i < 5; i++)
        CHECK_NEAR(mel[frame * DIFFUSION_BANDS + 10 + i], original[i], 2e-4);
}

// The loud tone is clipped, before it is resampled and after. The short one must find none of it
// left.
TEST(a_voice_is_resampled_clipped_and_cut_or_padded_as_the_original_does) {
    const int last = DIFFUSION_VOICE_FRAMES - 1;
    const double loud[] = {0.3527, 1.7357, 2.2608, 0.8747, 0.2536},
                 quiet[] = {-2.4614, 0.3698, 1.4757, 0.6250, -2.6433};
    vf_error error = {0};
    diffusion_mel_reader reader = {0};
    CHECK_OK(vf_diffusion_mel_open(&reader, &error), error);
    check_bands(mel_of_tone(&reader, 5 * DIFFUSION_SOURCE_RATE, 1.5), last, loud);
    const float *mel = mel_of_tone(&reader, 4096, 0.5);
    check_bands(mel, 8, quiet);
    for (int at = 20 * DIFFUSION_BANDS; at < DIFFUSION_VOICE_FRAMES * DIFFUSION_BANDS; at++)
        CHECK_NEAR(mel[at], log(1e-5), 1e-5);
    vf_diffusion_mel_close(&reader);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(timesteps_round_their_halves_to_even),
        LIST(a_short_chain_has_the_originals_variances),
        LIST(a_voice_is_resampled_clipped_and_cut_or_padded_as_the_original_does),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
