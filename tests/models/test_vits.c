// What is particular to VITS. test_models.c has what every model does, and test_reference.c its
// steps.
#include "base/strings.h"
#include "models/vits/vits.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "support/sessions.h"

#define TINY "--config tiny --batch-size 2 --threads 1 "
#define TRAIN "train vits list.txt " TINY "--validation none "

static int64_t weights_of(const vf_session *s, const char *prefix) {
    int64_t count = 0;
    for (int i = 0; i < s->runner.params.count; i++) {
        const vf_param *param = &s->runner.params.items[i];
        if (param->role == VF_WEIGHT && vf_starts_with(param->name, prefix))
            count += vf_elements(param->shape);
    }
    return count;
}

TEST(the_presets_have_the_originals_numbers_of_parameters) {
    const struct {
        const char *preset;
        int64_t weights;
    } cases[] = {{"medium", 23663792}, {"low", 23663792},      {"x-low", 7073360},
                 {"high", 36336048},   {"ljs_base", 36321072}, {"vctk_base", 39700208}};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        vf_session s;
        open_session(&s, "vits", cases[i].preset);
        CHECK(i || weights_of(&s, VITS_G) == 23663792 - 7238016 - 640248 - 121757);
        CHECK_OK(vf_session_reopen_model(&s, VF_TRAIN), *s.error);
        assert_int_equal(weights_of(&s, VITS_G), cases[i].weights);
        assert_int_equal(weights_of(&s, VITS_D), 46747132);
        close_session(&s);
    }
}

TEST(each_trainer_has_its_own_rates_and_schedule) {
    const struct {
        const char *trainer;
        double rates[VF_WEIGHT_GROUPS], beta1;
    } cases[] = {{"piper1", {2e-4, 1e-4}, 0.5},
                 {"piper", {2e-4 * pow(0.999875, 1000), 2e-4 * pow(0.999875, 1000)}, 0.8},
                 {"original", {2e-4 * pow(0.999875, 1000), 2e-4 * pow(0.999875, 1000)}, 0.8}};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        vf_session s;
        open_session_with(&s, "vits", "medium", format("trainer=%s", cases[i].trainer));
        for (int group = 0; group < VF_WEIGHT_GROUPS; group++)
            CHECK_NEAR(s.type->schedule(s.model, group, 5000, 1000).rate, cases[i].rates[group],
                       1e-12);
        CHECK(s.type->schedule(s.model, VITS_DISCRIMINATOR_GROUP, 1, 0).beta1 == cases[i].beta1);
        close_session(&s);
    }
}

// Only the generator's losses come after the discriminators' update.
TEST(the_original_judges_the_generator_with_updated_discriminators) {
    write_spoken_clips(2, 0.8, 0);
    voicefit_ok(TRAIN "--steps 1 --set trainer=piper --out before");
    voicefit_ok(TRAIN "--steps 1 --set trainer=original --out after");
    voicefit_ok(TRAIN "--steps 1 --set trainer=original --set learning_rate=0 --out still");
    check_same_tensors(checkpoint("before", 1), checkpoint("after", 1), VITS_D, 1e-6);
    CHECK_NEAR(loss_of_step("before", 0, "disc_total"), loss_of_step("after", 0, "disc_total"),
               1e-5);
    CHECK(loss_of_step("after", 0, "adv") < loss_of_step("before", 0, "adv") - 0.01);
    CHECK_NEAR(loss_of_step("still", 0, "adv"), loss_of_step("before", 0, "adv"), 1e-5);
}

TEST(a_config_that_cannot_work_is_refused_by_its_key) {
    const char *const wrong[][3] = {
        {"inter_channels=7", "inter_channels is 7", "be even"},
        {"n_heads=5", "n_heads is 5", "divide hidden_channels"},
        {"hop_length=128", "hop_length is 128", "product of upsample_rates"},
        {"segment_size=1000", "segment_size is 1000", "multiple of hop_length"},
        {"discriminator_width=0.375", "discriminator_width", "multiple of 0.25"},
        {"use_mrd=true", "use_mrd", "be false"},
        {"betas_d=[0.5]", "betas_d", "two numbers"},
        {"trainer=coqui", "trainer", "\"piper1\""},
        {"lr_decay=0.9", "lr_decay has no effect", "trainer=piper"}};
    for (int i = 0; i < VF_COUNT(wrong); i++)
        check_refusal(format("text vits a --set %s", wrong[i][0]), wrong[i][1], wrong[i][2]);
}

static waveform spoken(const char *flags) {
    voicefit_ok("speak voice Red. --out x.wav %s", flags);
    return read_sound("x.wav");
}

static bool are_alike(waveform a, waveform b) {
    return a.count == b.count && memcmp(a.samples, b.samples, (size_t)a.count * sizeof(float)) == 0;
}

TEST(speech_follows_the_speaker_the_speed_and_the_variation) {
    write_spoken_clips(4, 0.8, 2);
    voicefit_ok(TRAIN "--steps 2 --out voice");
    waveform plain = spoken("--speaker north --variation 0");
    CHECK(are_alike(plain, spoken("--speaker north --variation 0 --seed 5")));
    CHECK(!are_alike(plain, spoken("--speaker south --variation 0")));
    CHECK(!are_alike(spoken("--speaker north"), spoken("--speaker north --seed 5")));
    waveform slow = spoken("--speaker north --variation 0 --speed 0.25");
    CHECK(slow.count > 2 * plain.count);
    CHECK(are_alike(slow, spoken("--speaker north --variation 0 --set length_scale=4")));

    float peak = 0;
    for (int64_t i = 0; i < plain.count; i++)
        peak = fmaxf(peak, fabsf(plain.samples[i]));
    CHECK_NEAR(peak, 1, 1e-3);
    check_refusal("speak voice Red. --speaker north --out x.wav --vocoder voice",
                  "takes no vocoder", "Leave --vocoder out");
}

TEST(bf16_and_moments_of_8_bits_stay_close_to_float32) {
    write_spoken_clips(2, 0.8, 0);
    voicefit_ok(TRAIN "--steps 3 --out exact");
    voicefit_ok(TRAIN "--steps 3 --out rounded --precision bf16 --optimizer-bits 8");
    double exact = loss_of_step("exact", 2, "gen_total");
    double rounded = loss_of_step("rounded", 2, "gen_total");
    CHECK(exact != rounded);
    CHECK_NEAR(rounded, exact, 0.02 * exact);
}

TEST(a_clip_shorter_than_a_segment_trains_and_one_with_too_many_ids_is_skipped) {
    write_spoken_clips(12, 0.6, 0);
    write_clip("short.wav", 0.3);
    write_text("list.txt", format("%sshort.wav|A cat sat on a red mat, and a grey dog ran off.\n",
                                  read_file("list.txt", NULL)));
    outcome run = voicefit_ok(TRAIN "--steps 1 --out run --set segment_size=32768");
    CHECK_HAS(run.err, "no alignment exists");
    CHECK(isfinite(loss_of_step("run", 0, "gen_total")));
}

TEST(an_export_replaces_its_own_config_and_nothing_of_another_voice) {
    write_spoken_clips(2, 0.8, 0);
    voicefit_ok(TRAIN "--steps 1 --out american");
    voicefit_ok(TRAIN "--steps 1 --out british --language en-gb");
    shell("mkdir once twice");
    voicefit_ok("export american --out once/a.ckpt");
    voicefit_ok("export british --out once/a.ckpt");
    CHECK_HAS(read_file("once/config.json", NULL), "en-gb");
    voicefit_ok("export american --out once/b.ckpt");
    voicefit_ok("export american --out once/b.ckpt");
    CHECK_HAS(read_file("once/config.json", NULL), "en-gb");

    voicefit_ok("export american --out twice/G_1.pth");
    shell("cp twice/D_1.pth kept");
    check_refusal("export british --out twice/1.pth", "goes with twice/G_1.pth", "another name");
    CHECK(same_bytes("twice/D_1.pth", "kept"));
}

TEST(an_onnx_voice_is_no_checkpoint_and_its_json_no_voice) {
    write_spoken_clips(2, 0.8, 0);
    voicefit_ok(TRAIN "--steps 1 --out voice");
    voicefit_ok("export voice --out a.onnx");
    check_refusal("export a.onnx --out a.ckpt", "only what speaks", "--init");
    check_refusal("speak a.onnx.json Red. --out x.wav", "no weights", ".onnx");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(the_presets_have_the_originals_numbers_of_parameters),
        LIST(each_trainer_has_its_own_rates_and_schedule),
        LIST(the_original_judges_the_generator_with_updated_discriminators),
        LIST(a_config_that_cannot_work_is_refused_by_its_key),
        LIST(speech_follows_the_speaker_the_speed_and_the_variation),
        LIST(bf16_and_moments_of_8_bits_stay_close_to_float32),
        LIST(a_clip_shorter_than_a_segment_trains_and_one_with_too_many_ids_is_skipped),
        LIST(an_export_replaces_its_own_config_and_nothing_of_another_voice),
        LIST(an_onnx_voice_is_no_checkpoint_and_its_json_no_voice),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
