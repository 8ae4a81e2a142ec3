// Runs as a user makes them: training, stopping, resuming, fine-tuning, exporting and vocoding.
#include "audio/recording.h"
#include "base/random.h"
#include "checkpoint/retention.h"
#include "formats/safetensors.h"
#include "os/system.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "voicefit.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define SMALL                                                                     \
    "train hifigan d --config tiny --batch-size 2 --set segment_size=1024 --set " \
    "upsample_initial_channel=32 "

TEST(a_run_folder_holds_what_scripts_rely_on) {
    write_clips("d", 5, 0.3);
    outcome run =
        voicefit_ok(SMALL "--out runs/a --steps 5 --validate-every 3 --save-every 2 --keep all");
    json_t *lines = metrics_with("runs/a", "losses"), *line = json_array_get(lines, 0);
    assert_string_equal(steps_of(lines), "1 2 3 4 5 ");
    assert_string_equal(steps_of(metrics_with("runs/a", "validation")), "1 3 5 ");
    CHECK(number_at(line, "seconds") > 0 && number_at(line, "rss") > VF_MIB &&
          number_at(line, "clips") == 2);
    CHECK(number_at(line, "longest") > 0.3 && number_at(line, "longest") < 0.39);
    CHECK(json_object_size(json_object_get(line, "losses")) == 9);
    CHECK(number_at(parse_json(read_file("runs/a/config.json", NULL)), "segment_size") == 1024);
    for (int step = 2; step <= 5; step += step == 4 ? 1 : 2)
        CHECK(exists(checkpoint("runs/a", step)));
    CHECK(!*run.out && !strchr(run.err, '\r') && !strchr(run.err, '\033'));
    CHECK_HAS(run.err, "step 5/5");
}

TEST(the_least_budget_gives_the_losses_of_an_ample_one) {
    write_clips("d", 6, 0.3);
    const char *command =
        "train hifigan d --config tiny --set segment_size=8192 --steps 3 --validation none";
    outcome least = voicefit_ok("%s --out least --memory min", command);
    CHECK_HAS(least.err, "batch 4, 1 at a time");
    CHECK_HAS(least.err, "step 1/3  gen_total "); // in the model's order, not the plan's
    CHECK_HAS(voicefit_ok("%s --out ample --memory 1G", command).err, "batch 4, all at once");
    check_same_losses("least", "ample", 1e-4);
    voicefit_ok("%s --out other --seed 7", command);
    CHECK(
        fabs(
            number_at(json_object_get(json_array_get(metrics_with("other", "losses"), 0), "losses"),
                      "mel") -
            number_at(json_object_get(json_array_get(metrics_with("ample", "losses"), 0), "losses"),
                      "mel")) > 0.01);
}

TEST(a_run_that_is_interrupted_or_killed_resumes_to_the_same_bits) {
    write_clips("d", 6, 0.3);
    const char *command = SMALL "--save-every 4 --validate-every 5 --out broken --steps 1000";
    pid_t process = voicefit_start(command);
    wait_for_step("broken", 2);
    CHECK(kill(process, SIGTERM) == 0);
    outcome stopped = voicefit_wait(process);
    int saved = (int)json_array_size(metrics_with("broken", "losses"));
    CHECK(stopped.status == 128 + SIGTERM &&
          exists(format("broken/checkpoints/step-%d.safetensors", saved)));

    process = voicefit_start(command);
    wait_for_step("broken", saved + 3);
    CHECK(kill(process, SIGKILL) == 0 && voicefit_wait(process).status == 128 + SIGKILL);
    int last = (int)json_array_size(metrics_with("broken", "losses")) + 3;
    write_text("broken/metrics.jsonl",
               format("%s{\"step\": 9", read_file("broken/metrics.jsonl", NULL)));
    write_text("broken/checkpoints/step-999.safetensors.1.partial", "half");

    CHECK_HAS(voicefit_ok("%s --steps %d", command, last).err, "resuming");
    voicefit_ok("%s --steps %d --out whole", command, last);
    CHECK(same_bytes(format("broken/checkpoints/step-%d.safetensors", last),
                     format("whole/checkpoints/step-%d.safetensors", last)));
    check_same_losses("broken", "whole", 0);
    assert_string_equal(steps_of(metrics_with("broken", "validation")),
                        steps_of(metrics_with("whole", "validation")));
    CHECK(!exists("broken/checkpoints/step-999.safetensors.1.partial"));
    CHECK_HAS(voicefit_ok("%s --steps %d", command, last).err, "already at step");
}

TEST(a_run_remembers_its_default_budget_and_refuses_another_config) {
    write_clips("d", 3, 0.3);
    voicefit_ok(SMALL "--out run --steps 1");
    CHECK(number_at(parse_json(read_file("run/run.json", NULL)), "default_budget") > 0);
    write_text("run/run.json", "{\"voicefit_format\": 1, \"default_budget\": 314572800}");
    CHECK_HAS(voicefit_ok("train hifigan d --out run --steps 2").err, "budget of 300.0 MiB");
    write_text("run/run.json", "{\"voicefit_format\": 1, \"default_budget\": 1048576}");
    CHECK_HAS(voicefit_ok("train hifigan d --out run --steps 3").err, "no longer works");
    outcome refusal = voicefit(SMALL "--out run --steps 4 --set learning_rate=0.5");
    CHECK(refusal.status == 2);
    CHECK_HAS(refusal.err, "learning_rate 0.001, but this command gives 0.5");
}

TEST(a_hang_up_or_a_doubled_signal_still_saves) {
    write_clips("d", 3, 0.3);
    const int signals[] = {SIGHUP, SIGTERM};
    signal(SIGHUP, SIG_DFL); // in case the tests run under nohup
    for (int i = 0; i < VF_COUNT(signals); i++) {
        const char *run = format("run%d", i);
        pid_t process = voicefit_start(format(SMALL "--out %s --steps 1000", run));
        wait_for_step(run, 2);
        CHECK(kill(process, signals[i]) == 0 && usleep(1000) == 0 &&
              kill(process, signals[i]) == 0);
        CHECK_HAS(voicefit_wait(process).err, "saved");
    }
}

TEST(a_runs_own_files_are_never_replaced_and_other_clips_are_remarked_on) {
    write_clips("d", 3, 0.3);
    voicefit_ok(SMALL "--out run --steps 2 --save-every 1");
    CHECK_HAS(voicefit("export run --out run/checkpoints/step-1.safetensors").err,
              "a file of a run");
    CHECK_HAS(voicefit("vocode run d/0.wav --out run/config.json").err, "a file of a run");
    CHECK(number_at(parse_json(voicefit_ok("plan hifigan d --out run --json").out), "minimum") <
          200 * VF_MIB);
    CHECK(!strstr(voicefit_ok(SMALL "--out run --steps 3").err, "warning"));
    write_clips("d", 4, 0.3);
    CHECK_HAS(voicefit_ok(SMALL "--out run --steps 4").err,
              "changing the run's clips, of which 75% stay");
    CHECK(unlink("run/run.json") == 0);
    CHECK_HAS(voicefit(SMALL "--out run --steps 5").err, "did not write");
}

TEST(two_runs_cannot_share_a_folder) {
    write_clips("d", 3, 0.3);
    pid_t first = voicefit_start(SMALL "--out run --steps 1000");
    wait_for_step("run", 1);
    outcome second = voicefit(SMALL "--out run --steps 1");
    CHECK(kill(first, SIGINT) == 0 && voicefit_wait(first).status == 128 + SIGINT &&
          second.status == 2);
    CHECK_HAS(second.err, "another process");
}

TEST(divergence_or_a_full_disk_leaves_the_last_checkpoint_whole) {
    write_clips("d", 3, 0.3);
    outcome diverged = voicefit(SMALL "--out wild --steps 20 --set learning_rate=1e9");
    CHECK(diverged.status == 1 && !exists("wild/checkpoints/step-20.safetensors"));
    CHECK_HAS(diverged.err, "finite");

    voicefit_ok(SMALL "--out run --steps 1");
    struct rlimit usual;
    CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0 &&
          setrlimit(RLIMIT_FSIZE, &(struct rlimit){VF_MIB, usual.rlim_max}) == 0);
    outcome full = voicefit(SMALL "--out run --steps 2");
    CHECK(setrlimit(RLIMIT_FSIZE, &usual) == 0 && full.status == 1 &&
          !exists("run/checkpoints/step-2.safetensors"));
    CHECK_HAS(full.err, "Make room");
    CHECK_HAS(voicefit_ok(SMALL "--out run --steps 2").err, "resuming from run/checkpoints/step-1");
    assert_string_equal(steps_of(metrics_with("run", "losses")), "1 2 ");
}

static const char *shelf_of(const char *run, int last) {
    const char *steps = "";
    for (int step = 1; step <= last; step++)
        if (exists(format("%s/checkpoints/step-%d.safetensors", run, step)))
            steps = format("%s%d ", steps, step);
    return steps;
}

TEST(the_newest_checkpoints_and_the_best_are_kept) {
    write_clips("d", 3, 0.3);
    voicefit_ok(SMALL "--out run --steps 5 --save-every 1 --validation none");
    assert_string_equal(shelf_of("run", 5), "3 4 5 ");
    voicefit_ok(SMALL "--out run --steps 7 --save-every 1 --validation none --keep all");
    assert_string_equal(shelf_of("run", 7), "3 4 5 6 7 ");

    // Without learning, the first is never bettered.
    const char *still =
        SMALL "--out still --save-every 1 --validate-every 1 --set learning_rate=0 --keep 1";
    voicefit_ok("%s --steps 3", still);
    voicefit_ok("%s --steps 5", still);
    assert_string_equal(shelf_of("still", 5), "1 5 ");
    CHECK(number_at(parse_json(read_file("still/run.json", NULL)), "best_step") == 1);
}

TEST(a_damaged_checkpoint_gives_way_to_the_one_before_and_the_run_ends_with_the_same_bits) {
    write_clips("d", 3, 0.3);
    voicefit_ok(SMALL "--out whole --steps 4");
    voicefit_ok(SMALL "--out run --steps 3 --save-every 1");
    int64_t bytes = 0;
    char *data = read_file("run/checkpoints/step-3.safetensors", &bytes);
    write_bytes("run/checkpoints/step-2.safetensors", data, (size_t)bytes / 2);
    data[bytes - 4] ^= 1;
    write_bytes("run/checkpoints/step-3.safetensors", data, (size_t)bytes);
    check_refusal("vocode run/checkpoints/step-3.safetensors d/0.wav --out x.wav",
                  "checksum does not match", "intact copy");
    CHECK_HAS(voicefit_ok("vocode run d/0.wav --out x.wav").err,
              "step-2.safetensors is damaged; taking the checkpoint of step 1");
    voicefit_ok("plan hifigan d --out run");
    assert_string_equal(shelf_of("run", 4), "1 2 3 ");
    voicefit_ok(SMALL "--out run --steps 4");
    CHECK(same_bytes("run/checkpoints/step-4.safetensors", "whole/checkpoints/step-4.safetensors"));
    CHECK(exists("run/checkpoints/step-3.safetensors.damaged"));
    assert_string_equal(steps_of(metrics_with("run", "losses")), "1 2 3 4 ");

    write_bytes("whole/checkpoints/step-4.safetensors", data, (size_t)bytes);
    CHECK(unlink(checkpoint("whole", 1)) == 0);
    check_refusal(SMALL "--out whole --steps 5", "is damaged", "intact copy");
}

TEST(too_little_room_on_the_disk_is_reported_before_the_first_step) {
    write_clips("d", 3, 0.3);
    outcome run =
        voicefit(SMALL "--out new/run --steps 1000000000 --save-every 1 --keep 1000000000");
    CHECK(run.status == 1 && !exists("new"));
    CHECK_HAS(run.err, "needs room for 1000000000 more checkpoints");
}

// Every step is saved, so many kills come during a save. Each start gets a little further.
TEST(a_run_killed_at_50_random_moments_ends_with_the_same_bits) {
    write_spoken_clips(5, 0.3, 0);
    const char *command =
        "train glowtts list.txt " NARROW_GLOWTTS "--save-every 1 --threads 1 --validate-every 7";
    double began = vf_seconds_now();
    voicefit_ok("%s --out timed --steps 2 --validation none", command);
    double seconds = vf_seconds_now() - began;
    for (uint64_t kills = 0; kills < 50; kills++) {
        pid_t process = voicefit_start(format("%s --out broken --steps 100000", command));
        usleep((useconds_t)vf_random_below(1, kills, (int64_t)(2e6 * seconds)));
        CHECK(kill(process, SIGKILL) == 0 && voicefit_wait(process).status == 128 + SIGKILL);
    }
    vf_error error = {0};
    int64_t reached = 0;
    CHECK(vf_newest_checkpoint("broken", &reached, &error) && reached > 0);
    int last = (int)reached + 2;
    voicefit_ok("%s --out broken --steps %d", command, last);
    voicefit_ok("%s --out whole --steps %d --save-every 1000", command, last);
    CHECK(same_bytes(format("broken/checkpoints/step-%d.safetensors", last),
                     format("whole/checkpoints/step-%d.safetensors", last)));
    check_same_losses("broken", "whole", 0);
}

TEST(too_few_clips_shrink_the_batch_with_a_word_and_short_ones_are_padded) {
    write_clips("d", 1, 0.005);
    outcome run = voicefit_ok(SMALL "--out run --steps 2");
    CHECK_HAS(run.err, "shrinking the batch from 2 to 1");
    CHECK_HAS(run.err, "validating on the training clip");
    assert_string_equal(steps_of(metrics_with("run", "validation")), "1 2 ");
}

TEST(it_learns) {
    write_clips("d", 9, 0.5);
    voicefit_ok("train hifigan d --config tiny --batch-size 2 --out run --steps 60");
    json_t *lines = metrics_with("run", "validation");
    CHECK(number_at(json_array_get(lines, 1), "validation") <
          number_at(json_array_get(lines, 0), "validation") / 2);
}

static float *samples_of(const char *path, int64_t count) {
    vf_error error = {0};
    float *samples = scratch_alloc(count, sizeof *samples);
    vf_recording *recording = vf_recording_open(path, 22050, &error);
    CHECK_OK(recording && vf_recording_read(recording, 0, count, samples, &error), error);
    CHECK(vf_recording_facts(recording).rate == 22050 && vf_recording_length(recording) == count);
    vf_recording_close(recording);
    return samples;
}

// To one step of 16 bits, which rounding can tip.
static void check_same_audio(const char *a, const char *b, int64_t frames) {
    const float *first = samples_of(a, frames * 256), *second = samples_of(b, frames * 256);
    CHECK(first[1000] != first[1001]);
    for (int64_t i = 0; i < frames * 256; i++)
        CHECK_NEAR(first[i], second[i], 1.0 / 32768);
}

TEST(an_export_speaks_and_fine_tunes_as_its_run_does) {
    write_clips("d", 3, 2);
    voicefit_ok(SMALL "--out run --steps 2");
    voicefit_ok("export run --out voice.safetensors");
    vf_error error = {0};
    vf_tensor_file file;
    CHECK_OK(vf_safetensors_open(&file, "voice.safetensors", &error), error);
    CHECK(vf_has_sizes(vf_tensor_file_find(&file, "generator.ups.0.weight_v"), 3,
                       (int64_t[]){32, 16, 16}));
    CHECK(vf_has_sizes(vf_tensor_file_find(&file, "mpd.discriminators.4.convs.1.weight_v"), 4,
                       (int64_t[]){16, 4, 5, 1}));
    CHECK(!vf_tensor_file_find(&file, "optimizer.mean.generator.ups.0.weight_v"));
    vf_tensor_file_close(&file);

    voicefit_ok("vocode run d/0.wav --out a.wav");
    voicefit_ok("vocode voice.safetensors d/0.wav --out b.wav");
    voicefit_ok("vocode run d/0.wav --out c.wav --memory min --threads 1");
    CHECK(same_bytes("a.wav", "b.wav"));
    check_same_audio("a.wav", "c.wav", 44100 / 256);

    CHECK_HAS(voicefit_ok("train hifigan d --init voice.safetensors --out x --steps 1").err,
              "fresh optimizer");
    voicefit_ok("train hifigan d --init run --out y --steps 1");
    CHECK(same_bytes("x/checkpoints/step-1.safetensors", "y/checkpoints/step-1.safetensors"));
    voicefit_ok(SMALL "--out z --steps 1");
    CHECK(!same_bytes("x/checkpoints/step-1.safetensors", "z/checkpoints/step-1.safetensors"));
}

TEST(a_voice_of_format_1_still_speaks_as_the_original_generator_does) {
    copy_fixture("voice.safetensors", "voice.safetensors");
    copy_fixture("mel.npy", "mel.npy");
    copy_fixture("original.wav", "original.wav");
    voicefit_ok("vocode voice.safetensors mel.npy --out ours.wav");
    check_same_audio("ours.wav", "original.wav", 12);
    write_clips("d", 3, 0.3);
    CHECK_HAS(voicefit_ok("train hifigan d --init voice.safetensors --out run --steps 1").err,
              "no weights for mpd");
}

TEST(a_run_folder_of_format_1_still_resumes) {
    copy_fixture("run.json", "run/run.json");
    copy_fixture("metrics.jsonl", "run/metrics.jsonl");
    // The smallest checkpoint has 13 MB of numbers, so the fixture is only its header.
    copy_fixture("step-2.header", "run/checkpoints/step-2.safetensors");
    FILE *file = fopen("run/checkpoints/step-2.safetensors", "ab");
    for (int i = 0; i < 4 << 20; i++)
        CHECK(fwrite(&(float){0.01F}, sizeof(float), 1, file) == 1);
    CHECK(fclose(file) == 0);
    write_clips("d", 3, 0.3);
    voicefit_ok("train hifigan d --out run --steps 3");
    assert_string_equal(steps_of(metrics_with("run", "losses")), "1 2 3 ");
}

static bool stop_at_step_2(void *steps, const voicefit_progress *progress) {
    *(int *)steps += progress->event == VOICEFIT_STEP;
    return progress->done < 2;
}

TEST(the_library_stops_when_its_callback_or_its_time_limit_says_so) {
    write_clips("d", 3, 0.3);
    voicefit_job *job = voicefit_job_new();
    int steps = 0;
    voicefit_job_on_progress(job, stop_at_step_2, &steps);
    CHECK(voicefit_job_set(job, "memory", "lots") == VOICEFIT_BAD_INPUT);
    CHECK_HAS(voicefit_job_error(job), "--memory lots");
    CHECK(voicefit_job_set(job, "config", "tiny") == VOICEFIT_OK &&
          voicefit_train(job, "hifigan", "d", NULL) == VOICEFIT_BAD_INPUT);
    CHECK(voicefit_train(job, "hifigan", "d", "run") == VOICEFIT_OK && !*voicefit_job_error(job));
    CHECK(steps == 2 && exists("run/checkpoints/step-2.safetensors"));

    voicefit_job_on_progress(job, NULL, NULL);
    CHECK(voicefit_job_set(job, "minutes", "0.0000001") == VOICEFIT_OK &&
          voicefit_train(job, "hifigan", "d", "run") == VOICEFIT_OK);
    CHECK(exists("run/checkpoints/step-3.safetensors"));
    assert_string_equal(steps_of(metrics_with("run", "validation")), "1 3 ");
    voicefit_job_free(job);
}

static bool stop_validation(void *context, const voicefit_progress *progress) {
    (void)context;
    return progress->event != VOICEFIT_VALIDATING;
}

TEST(a_validation_that_is_stopped_is_made_up_for_on_resuming) {
    write_clips("d", 3, 0.3);
    voicefit_job *job = voicefit_job_new();
    voicefit_job_on_progress(job, stop_validation, NULL);
    CHECK(voicefit_job_set(job, "config", "tiny") == VOICEFIT_OK &&
          voicefit_train(job, "hifigan", "d", "run") == VOICEFIT_OK);
    voicefit_job_free(job);
    CHECK(exists("run/checkpoints/step-1.safetensors") &&
          !*steps_of(metrics_with("run", "validation")));
    voicefit_ok("train hifigan d --out run --steps 2");
    assert_string_equal(steps_of(metrics_with("run", "validation")), "1 2 ");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_run_folder_holds_what_scripts_rely_on),
        LIST(the_least_budget_gives_the_losses_of_an_ample_one),
        LIST(a_run_that_is_interrupted_or_killed_resumes_to_the_same_bits),
        LIST(a_run_remembers_its_default_budget_and_refuses_another_config),
        LIST(a_hang_up_or_a_doubled_signal_still_saves),
        LIST(a_runs_own_files_are_never_replaced_and_other_clips_are_remarked_on),
        LIST(two_runs_cannot_share_a_folder),
        LIST(divergence_or_a_full_disk_leaves_the_last_checkpoint_whole),
        LIST(the_newest_checkpoints_and_the_best_are_kept),
        LIST(a_damaged_checkpoint_gives_way_to_the_one_before_and_the_run_ends_with_the_same_bits),
        LIST(too_little_room_on_the_disk_is_reported_before_the_first_step),
        LIST(a_run_killed_at_50_random_moments_ends_with_the_same_bits),
        LIST(too_few_clips_shrink_the_batch_with_a_word_and_short_ones_are_padded),
        LIST(it_learns),
        LIST(an_export_speaks_and_fine_tunes_as_its_run_does),
        LIST(a_voice_of_format_1_still_speaks_as_the_original_generator_does),
        LIST(a_run_folder_of_format_1_still_resumes),
        LIST(the_library_stops_when_its_callback_or_its_time_limit_says_so),
        LIST(a_validation_that_is_stopped_is_made_up_for_on_resuming),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
