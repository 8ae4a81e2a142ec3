// A run loses no work, whatever happens to it, and goes on as it was started.
#include "support/datasets.h"
#include "support/runs.h"

#include <signal.h>
#include <unistd.h>

#define START "train glowtts list.txt " NARROW_GLOWTTS "--threads 1 --out r "
#define RESUME "train glowtts list.txt --out r "
#define AT_STEP(n) "AFTER='{\"step\": " #n ", \"seconds' "

static bool is_as_if_unbroken(const char *run, int step) {
    voicefit_ok(START "--out unbroken --steps %d", step);
    return same_bytes(checkpoint(run, step), checkpoint("unbroken", step));
}

static const json_t *record_of(const char *run) {
    return parse_json(read_file(format("%s/run.json", run), NULL));
}

TEST(a_checkpoint_comes_every_15_minutes) {
    write_spoken_clips(4, 0.3, 0);
    outcome run = voicefit_with("STEP_MINUTES=4 KILL=1 " AT_STEP(14),
                                START "--steps 20 --validation none --keep all");
    CHECK(run.status == 128 + SIGKILL);
    assert_string_equal(checkpoints_of("r"), "4 8 12 ");
}

TEST(the_clock_saves_between_two_of_save_every_but_keeps_only_those) {
    write_spoken_clips(4, 0.3, 0);
    voicefit_with("STEP_MINUTES=4 KILL=1 " AT_STEP(20),
                  START "--steps 30 --validation none --keep all --save-every 10");
    assert_string_equal(checkpoints_of("r"), "10 18 ");
    voicefit_ok(RESUME);
    assert_string_equal(checkpoints_of("r"), "10 20 30 ");
}

TEST(slow_saves_take_a_fiftieth_of_the_time) {
    write_spoken_clips(4, 0.3, 0);
    voicefit_with("STEP_MINUTES=4 SAVE_MINUTES=1", START "--steps 32 --validation none --keep all");
    assert_string_equal(checkpoints_of("r"), "4 17 30 32 ");
}

TEST(a_run_remembers_its_flags) {
    write_spoken_clips(12, 0.3, 2);
    write_clips("e", 1, 0.41);
    write_text("held.txt", "audio_file|text|speaker_name\ne/0.wav|A cat.|north\n");
    const char *flags = "--keep all --save-every 1 --validation held.txt --speaker north "
                        "--no-length-groups --seed 7";
    voicefit_ok(START "%s --steps 8", flags);
    outcome run = shell("mkdir elsewhere && cd elsewhere && "
                        "$VOICEFIT train glowtts ../list.txt --out ../r --steps 10");
    CHECK_HAS(run.err, "changing the run's --steps 8 to --steps 10");
    CHECK_HAS(run.err, "keeping the run's --speaker north");
    CHECK_HAS(run.err, "--keep all --no-length-groups");
    assert_string_equal(checkpoints_of("r"), "1 2 3 4 5 6 7 8 9 10 ");
    voicefit_ok(START "%s --steps 10 --out unbroken", flags);
    CHECK(same_bytes(checkpoint("r", 10), checkpoint("unbroken", 10)));
    CHECK_HAS(voicefit_ok(RESUME).err, "already at step 10");
}

TEST(a_flag_that_is_given_again_or_forgotten_stays_so) {
    write_spoken_clips(4, 0.3, 0);
    voicefit_ok(START "--steps 2 --validation none --save-every 1 --keep 1");
    CHECK_HAS(voicefit_ok(RESUME "--keep all").err, "changing the run's --keep 1 to --keep all");
    voicefit_ok(RESUME "--steps 6");
    CHECK_HAS(voicefit_ok(RESUME "--steps 9 --forget save-every").err,
              "forgetting the run's --save-every 1");
    assert_string_equal(checkpoints_of("r"), "2 3 4 5 6 9 ");
    check_refusal(RESUME "--forget out", "remembers no such flag", "such as minutes");
}

TEST(a_run_that_was_killed_before_its_first_checkpoint_remembers_too) {
    write_spoken_clips(4, 0.3, 0);
    voicefit_with("KILL=1 " AT_STEP(1), START "--steps 3");
    assert_string_equal(checkpoints_of("r"), "");
    voicefit_ok(RESUME);
    CHECK(is_as_if_unbroken("r", 3));
}

TEST(another_config_is_refused_unless_allowed_and_an_edited_one_is_not_overwritten) {
    write_spoken_clips(4, 0.3, 0);
    voicefit_ok(START "--steps 1");
    const char *slower = RESUME "--steps 2 --set train.learning_rate=0.1";
    check_refusal(slower, "train.learning_rate", "--allow new-config");
    CHECK_HAS(voicefit_ok("%s --allow new-config", slower).err, "from 0.4 to 0.1");
    CHECK(shell("sed -i 's/\"learning_rate\": 0.1/\"learning_rate\": 0.2/' r/config.json").status ==
          0);
    check_refusal(RESUME "--steps 3", "r/config.json was edited", "--config r/config.json");
    CHECK_HAS(voicefit_ok(RESUME "--steps 3 --config r/config.json").err, "from 0.1 to 0.2");
}

TEST(no_file_takes_the_place_of_a_closed_standard_stream) {
    write_spoken_clips(4, 0.3, 0);
    const char *const closings[] = {"<&- >&- 2>&-", "2>&-", ">&- 2>&-"};
    for (int i = 0; i < VF_COUNT(closings); i++) {
        shell("rm -rf r copy; $VOICEFIT " START "--steps 2 --save-every 1 %s", closings[i]);
        assert_string_equal(steps_of(metrics_with("r", "losses")), "1 2 ");
        CHECK(is_as_if_unbroken("r", 2));
        shell("$VOICEFIT prepare list.txt --out copy %s", closings[i]);
        CHECK(exists("copy/metadata.csv") && shell("grep -r 'voicefit: ' r copy").status == 1);
    }
}

TEST(a_process_writes_only_into_the_folder_that_it_locked) {
    write_spoken_clips(4, 0.3, 0);
    const char *const removals[] = {"rm -rf r", "rm -rf r/*"};
    for (int i = 0; i < VF_COUNT(removals); i++) {
        shell("rm -rf r twin");
        outcome old = voicefit_with(
            format(AT_STEP(3) "RUN='%s; $VOICEFIT " START "--steps 1; cp -r r twin'", removals[i]),
            START "--steps 9 --save-every 1 --keep 1");
        CHECK(old.status == 1 && shell("diff -r r twin").status == 0);
        CHECK_HAS(old.err, "removed or emptied during the run");
    }
}

TEST(a_run_whose_dataset_moves_saves_and_stops) {
    write_spoken_clips(4, 0.3, 0);
    outcome run = voicefit_with(AT_STEP(3) "RUN='mv d away'", START "--steps 9");
    size_t steps = json_array_size(metrics_with("r", "losses"));
    CHECK(run.status == 1 && steps >= 3 && steps < 9 && exists(checkpoint("r", (long)steps)));
    CHECK(!strstr(run.err, "leaving out") && rename("away", "d") == 0);
    voicefit_ok(RESUME);
    CHECK(is_as_if_unbroken("r", 9));
}

TEST(a_run_that_is_renamed_saves_and_stops) {
    write_spoken_clips(4, 0.3, 0);
    outcome run = voicefit_with(AT_STEP(3) "RUN='mv r moved'", START "--steps 9");
    CHECK(run.status == 1 && !exists("r") && is_as_if_unbroken("moved", 3));
    CHECK_HAS(run.err, "/moved.");
}

TEST(the_warnings_of_a_batch_system_save_the_run) {
    write_spoken_clips(4, 0.3, 0);
    const int signals[] = {SIGUSR2, SIGXCPU, SIGALRM};
    for (int i = 0; i < VF_COUNT(signals); i++) {
        shell("rm -rf r");
        outcome run =
            voicefit_with(format("ulimit -c 0; " AT_STEP(3) "RUN=\"kill -%d $$\"", signals[i]),
                          START "--steps 9");
        CHECK(run.status == 128 + signals[i] && exists(checkpoint("r", 3)));
    }
}

TEST(a_limit_on_the_size_of_files_is_found_before_the_first_step) {
    write_spoken_clips(4, 0.3, 0);
    outcome run = shell("ulimit -f 200; $VOICEFIT " START "--steps 3");
    CHECK(run.status == 1 && !strstr(run.err, "step 1"));
    CHECK_HAS(run.err, "ulimit -f");
}

TEST(a_failed_save_is_tried_again) {
    write_spoken_clips(4, 0.3, 0);
    outcome run = voicefit_with(AT_STEP(3) "RENAME_ERRORS=2", START "--steps 3");
    CHECK(run.status == 0 && is_as_if_unbroken("r", 3));
    run = voicefit_with(AT_STEP(4) "RENAME_ERRORS=99", RESUME "--steps 4");
    CHECK(run.status == 1 && exists(checkpoint("r", 3)));
    CHECK_HAS(run.err, "Input/output error");
}

TEST(a_read_error_is_tried_again_and_never_taken_for_damage) {
    write_spoken_clips(4, 0.3, 0);
    outcome run = voicefit_with(AT_STEP(2) "READ_ERRORS=2", START "--steps 6");
    CHECK(run.status == 0 && is_as_if_unbroken("r", 6));
    run = voicefit_with(AT_STEP(8) "READ_ERRORS=999", RESUME "--steps 20");
    CHECK(run.status == 1 && !strstr(run.err, "leaving out"));
    CHECK_HAS(run.err, "Input/output error");
    CHECK(exists(checkpoint("r", (long)json_array_size(metrics_with("r", "losses")))));
}

// At this rate the error falls and rises again.
TEST(the_best_validation_is_saved_and_is_of_one_set) {
    write_spoken_clips(6, 0.3, 0);
    voicefit_ok(START "--steps 12 --validate-every 1 --keep 1 --set train.warmup_steps=8");
    const json_t *lines = metrics_with("r", "validation"), *best = json_array_get(lines, 0);
    for (size_t i = 0; i < json_array_size(lines); i++)
        if (number_at(json_array_get(lines, i), "validation") < number_at(best, "validation"))
            best = json_array_get(lines, i);
    int best_step = (int)number_at(best, "step");
    CHECK(best_step < 12 && number_at(record_of("r"), "best_step") == best_step);
    assert_string_equal(checkpoints_of("r"), format("%d 12 ", best_step));

    write_clips("e", 1, 3);
    write_text("held.txt", "e/0.wav|A.\n");
    CHECK_HAS(voicefit_ok(RESUME "--steps 13 --validation held.txt").err, "starts again");
    CHECK(number_at(record_of("r"), "best_step") == 13);
    CHECK(number_at(record_of("r"), "best_validation") > number_at(best, "validation"));
    assert_string_equal(checkpoints_of("r"), format("%d 13 ", best_step));
}

TEST(the_same_command_finishes_the_last_validation) {
    write_spoken_clips(4, 0.3, 0);
    voicefit_with("AFTER='{\"step\": 3, \"validation' KILL=1", START "--steps 3");
    assert_string_equal(steps_of(metrics_with("r", "validation")), "1 ");
    voicefit_ok(START "--steps 3");
    assert_string_equal(steps_of(metrics_with("r", "validation")), "1 3 ");
    CHECK(exists("r/samples/step-3/1-speech.wav") && is_as_if_unbroken("r", 3));
    CHECK_HAS(voicefit_ok(RESUME).err, "already at step 3");
}

TEST(a_disk_without_flock_gets_another_lock_or_a_refusal) {
    write_spoken_clips(4, 0.3, 0);
    outcome run = voicefit_with(
        "LOCKS=fcntl " AT_STEP(1) "RUN='LD_PRELOAD=" BUILD_FOLDER "/tests/libmishaps.so RUN=true "
                                  "$VOICEFIT " START "--steps 2 2>second; true'",
        START "--steps 2");
    CHECK(run.status == 0);
    CHECK_HAS(read_file("second", NULL), "another process is writing");
    run = voicefit_with("LOCKS=none", START "--steps 3");
    CHECK(run.status == 2 && !exists(checkpoint("r", 3)));
    CHECK_HAS(run.err, "cannot lock");
}

TEST(a_run_replaces_no_file_of_the_users) {
    write_spoken_clips(4, 0.3, 0);
    const char *const names[] = {"r/clips.index", "r/samples/step-1/1-speech.wav", "r/run.json"};
    for (int i = 0; i < VF_COUNT(names); i++) {
        shell("rm -rf r");
        write_text(names[i], "{}");
        CHECK(voicefit(START "--steps 1").status == 2);
        assert_string_equal(read_file(names[i], NULL), "{}");
        voicefit_ok(START "--steps 1 --force");
    }
    check_refusal(START "--out -", "standard output", "Give a name");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_checkpoint_comes_every_15_minutes),
        LIST(the_clock_saves_between_two_of_save_every_but_keeps_only_those),
        LIST(slow_saves_take_a_fiftieth_of_the_time),
        LIST(a_run_remembers_its_flags),
        LIST(a_flag_that_is_given_again_or_forgotten_stays_so),
        LIST(a_run_that_was_killed_before_its_first_checkpoint_remembers_too),
        LIST(another_config_is_refused_unless_allowed_and_an_edited_one_is_not_overwritten),
        LIST(no_file_takes_the_place_of_a_closed_standard_stream),
        LIST(a_process_writes_only_into_the_folder_that_it_locked),
        LIST(a_run_whose_dataset_moves_saves_and_stops),
        LIST(a_run_that_is_renamed_saves_and_stops),
        LIST(the_warnings_of_a_batch_system_save_the_run),
        LIST(a_limit_on_the_size_of_files_is_found_before_the_first_step),
        LIST(a_failed_save_is_tried_again),
        LIST(a_read_error_is_tried_again_and_never_taken_for_damage),
        LIST(the_best_validation_is_saved_and_is_of_one_set),
        LIST(the_same_command_finishes_the_last_validation),
        LIST(a_disk_without_flock_gets_another_lock_or_a_refusal),
        LIST(a_run_replaces_no_file_of_the_users),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
