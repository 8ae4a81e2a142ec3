// A step that is not finite changes nothing, in any model. VOICEFIT_DEVICE chooses where.

#include "support/datasets.h"
#include "support/runs.h"

#define HIFIGAN "--config tiny --set segment_size=1024 --set upsample_initial_channel=32 "
#define GLOWTTS                                                                                 \
    "train glowtts list.txt " NARROW_GLOWTTS "--set data.load_mel_from_disk=true --validation " \
    "none --allow misfits "

// `count` stored mels, of which the last few are finite, but too large to be squared.
static void write_mels(int count, int wild) {
    enum { FRAMES = 12 };
    const char *list = "";
    for (int i = 0; i < count; i++) {
        float *mel = voiced_sound(FRAMES * 80L, 22050, i);
        mel[7] = i < count - wild ? 0 : 1e30F;
        write_npy(format("m/%d.npy", i),
                  "{'descr': '<f4', 'fortran_order': False, 'shape': (80, 12), }", mel,
                  sizeof(float[FRAMES * 80]));
        list = format("%sm/%d.npy|Cat.\n", list, i);
    }
    write_text("list.txt", list);
}

TEST(a_wild_clip_costs_only_its_steps_which_are_reported_and_can_be_replayed) {
    write_mels(6, 1);
    const char *train = GLOWTTS "--set train.ddi=false --save-every 1 --keep all --memory 1G";
    outcome run = voicefit_ok("%s --out run --steps 9", train);
    json_t *skips = metrics_with("run", "skipped");
    const json_t *second = json_array_get(skips, 1);
    long step = (long)number_at(second, "step");
    CHECK(json_array_size(skips) == 3 && json_array_size(metrics_with("run", "losses")) == 9);
    CHECK(json_is_null(json_object_get(json_object_get(second, "losses"), "mle")));
    CHECK_HAS(run.err, format("step %ld was not applied: the loss mle is not finite", step));
    CHECK_HAS(run.err, "m/5.npy, 0.1 s");
    check_same_tensors(checkpoint("run", step - 1), checkpoint("run", step), "", 0);

    outcome again = voicefit(
        "replay glowtts run/skipped/step-%ld.safetensors --init run --out result.safetensors",
        step);
    CHECK(again.status == 1 && !isfinite(read_tensor("result.safetensors", "loss/mle").values[0]));
    CHECK_HAS(again.err, "the loss mle is not finite");

    voicefit_ok(GLOWTTS "--set train.ddi=false --out seldom --steps 9 --seed 2");
    long first = (long)number_at(json_array_get(metrics_with("seldom", "skipped"), 0), "step");
    CHECK(first > 1 && exists(checkpoint("seldom", first - 1)));

    // Adam's count of updates must survive a stop.
    voicefit_ok("%s --out parts --steps %ld", train, step);
    voicefit_ok("%s --out parts --steps 9", train);
    check_same_tensors(checkpoint("run", 9), checkpoint("parts", 9), "", 0);
}

TEST(a_skipped_step_moves_neither_the_schedule_nor_adams_count) {
    write_mels(2, 1);
    const char *train = GLOWTTS "--set train.ddi=false --batch-size 1 --save-every 1 --steps 2";
    for (int seed = 0;; seed++) { // until the wild clip comes first
        const char *run = format("run%d", seed);
        voicefit_ok("%s --out %s --seed %d", train, run, seed);
        if (strcmp(steps_of(metrics_with(run, "skipped")), "1 ") != 0)
            continue;
        // Adam's first update moves a weight by the whole rate.
        float moved = read_tensor(checkpoint(run, 2), "decoder.flows.0.logs").values[0];
        CHECK_NEAR(fabsf(moved), 0.4 / sqrt(64) * pow(200, -1.5), 1e-9);
        return;
    }
}

TEST(five_in_a_row_stop_the_run_with_the_last_good_state_saved) {
    write_clips("d", 3, 0.3);
    outcome run = voicefit("train hifigan d " HIFIGAN
                           "--batch-size 2 --out run --steps 40 --set learning_rate=3");
    json_t *skips = metrics_with("run", "skipped"), *all = metrics_with("run", "losses");
    long good = (long)json_array_size(all) - 5;
    CHECK(run.status == 1 && good >= 1 && good < 35 && exists(checkpoint("run", good)));
    CHECK(number_at(json_array_get(skips, json_array_size(skips) - 5), "step") == (double)good + 1);
    CHECK_HAS(run.err, format("steps %ld to %ld were not finite", good + 1, good + 5));
    voicefit_ok("train hifigan d " HIFIGAN
                "--batch-size 2 --out short --steps %ld --set learning_rate=3",
                good);
    check_same_tensors(checkpoint("run", good), checkpoint("short", good), "", 0);
    CHECK(voicefit("replay hifigan run/skipped/step-%ld.safetensors --init run", good + 1).status ==
          1);
}

TEST(a_run_without_one_good_step_fails_and_saves_nothing) {
    write_mels(2, 2);
    for (int steps = 2; steps <= 9; steps += 7) {
        outcome run = voicefit(GLOWTTS "--out run --steps %d", steps);
        CHECK(run.status == 1 && !exists(checkpoint("run", 2)) && !exists(checkpoint("run", 5)));
        CHECK_HAS(run.err, "No step was good");
    }
}

static void write_batch(float target) {
    const float *sound = voiced_sound(1024, 22050, 0);
    float targets[80 * 4];
    for (int i = 0; i < VF_COUNT(targets); i++)
        targets[i] = target;
    write_tensors("batch.safetensors", (given_tensor[]){{"mel", 3, {1, 80, 4}, sound},
                                                        {"audio", 2, {1, 1024}, sound},
                                                        {"mel_loss", 3, {1, 80, 4}, targets},
                                                        {0}});
}

TEST(a_flaw_in_the_generators_last_loss_holds_back_the_discriminators_too) {
    write_clips("d", 2, 0.3);
    voicefit_ok("train hifigan d " HIFIGAN "--out run --steps 1");
    write_batch(3e38F);
    outcome run = voicefit("replay hifigan batch.safetensors --init run --out result.safetensors");
    CHECK(run.status == 1 &&
          isfinite(read_tensor("result.safetensors", "loss/disc_total").values[0]));
    CHECK_HAS(run.err, "the loss mel is not finite");
    const char *const names[] = {"mpd.discriminators.0.convs.0.bias",
                                 "msd.discriminators.0.convs.1.weight_u",
                                 "generator.conv_pre.bias"};
    write_batch(-3);
    voicefit_ok("replay hifigan batch.safetensors --init run --out sound.safetensors");
    for (int i = 0; i < VF_COUNT(names); i++) {
        numbers before = read_tensor(checkpoint("run", 1), names[i]);
        const float *held = read_tensor("result.safetensors", format("weight/%s", names[i])).values;
        const float *moved = read_tensor("sound.safetensors", format("weight/%s", names[i])).values;
        for (int64_t j = 0; j < before.count; j++)
            CHECK(held[j] == before.values[j]);
        CHECK(moved[0] != before.values[0]);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_wild_clip_costs_only_its_steps_which_are_reported_and_can_be_replayed),
        LIST(a_skipped_step_moves_neither_the_schedule_nor_adams_count),
        LIST(five_in_a_row_stop_the_run_with_the_last_good_state_saved),
        LIST(a_run_without_one_good_step_fails_and_saves_nothing),
        LIST(a_flaw_in_the_generators_last_loss_holds_back_the_discriminators_too),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
