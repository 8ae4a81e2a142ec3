// Runs under mpirun, against the same runs in one process.
#include "base/strings.h"
#include "checkpoint/retention.h"
#include "formats/safetensors.h"
#include "optim/adamw.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "support/tortoise_files.h"
#include "support/xtts_files.h"

#include <signal.h>
#include <unistd.h>

// On this machine alone, whatever its cores and its network.
#define MPIRUN                                                                           \
    "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl " \
    "self,vader --mca oob_tcp_if_include lo --mca odls_base_sigkill_timeout 0 "
// Three clips do not divide between two ranks.
#define FLAGS "--batch-size 3 --threads 1 "
#define GLOW "train glowtts list.txt " NARROW_GLOWTTS FLAGS

// What a change of micro-batch is allowed elsewhere.
#define ROUNDING 1e-4

static pid_t start_ranks(int ranks, const char *arguments) {
    return program_start(format(MPIRUN "-n %d %s %s", ranks, program_path(), arguments));
}

static outcome succeeded(outcome result) {
    if (result.status != 0)
        FAIL("status %d\n%s", result.status, result.err);
    return result;
}

static outcome on_ranks(int ranks, const char *arguments) {
    return voicefit_wait(start_ranks(ranks, arguments));
}

// Two ranks, each with some flags of its own.
static outcome on_pair(const char *arguments, const char *first, const char *second) {
    return voicefit_wait(
        program_start(format(MPIRUN "-n 1 %s %s %s : -n 1 %s %s %s", program_path(), arguments,
                             first, program_path(), arguments, second)));
}

static int count_of(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

// Sums of squares, of one checkpoint's tensors and of their differences from another's.
typedef struct {
    double length, gap;
} squares;

static squares compare(const char *a, const char *b, const char *name) {
    numbers x = read_tensor(a, name), y = read_tensor(b, name);
    squares sums = {0};
    CHECK(x.count == y.count);
    for (int64_t i = 0; i < x.count; i++) {
        sums.length += (double)x.values[i] * x.values[i];
        sums.gap += pow((double)x.values[i] - y.values[i], 2);
    }
    return sums;
}

// Some biases cancel, and so hold only rounding. So the weights are compared as a whole, and each
// one's mean gradient by itself, down to the rounding of them all.
static void check_same_runs(const char *a, const char *b, long step) {
    const char *first = checkpoint(a, step), *second = checkpoint(b, step);
    vf_error error = {0};
    vf_tensor_file file;
    CHECK_OK(vf_safetensors_open(&file, first, &error), error);
    squares weights = {0}, *means = scratch_alloc(file.tensors.count, sizeof *means);
    double all_means = 0;
    for (int i = 0; i < file.tensors.count; i++) {
        const char *name = file.tensors.items[i].name;
        if (vf_starts_with(name, VF_MOMENT_PREFIX "mean.")) {
            means[i] = compare(first, second, name);
            all_means += means[i].length;
        } else if (!vf_starts_with(name, VF_MOMENT_PREFIX)) {
            squares own = compare(first, second, name);
            weights = (squares){weights.length + own.length, weights.gap + own.gap};
        }
    }
    CHECK(all_means > 0);
    CHECK_NEAR(sqrt(weights.gap / weights.length), 0, ROUNDING);
    for (int i = 0; i < file.tensors.count; i++)
        if (!(sqrt(means[i].gap) <= 10 * ROUNDING * sqrt(means[i].length) + 1e-6 * sqrt(all_means)))
            FAIL("%s differs by %g of %g", file.tensors.items[i].name, sqrt(means[i].gap),
                 sqrt(means[i].length));
    vf_tensor_file_close(&file);
    check_same_losses(a, b, ROUNDING);
}

// The first rank has two clips and the least memory, and so another kind of plan.
static void check_two_ranks(const char *model_and_flags) {
    const char *train = format("train %s" FLAGS "--steps 3 ", model_and_flags);
    voicefit_ok("%s --out one", train);
    succeeded(on_pair(format("%s --out two", train), "--memory min", ""));
    check_same_runs("one", "two", 3);
    json_t *one = metrics_with("one", "validation"), *two = metrics_with("two", "validation");
    assert_string_equal(steps_of(two), "1 3 ");
    double want = number_at(json_array_get(one, 1), "validation");
    CHECK_NEAR(number_at(json_array_get(two, 1), "validation"), want, 10 * ROUNDING * fabs(want));
    CHECK(number_at(json_array_get(metrics_with("two", "losses"), 0), "clips") == 3);
}

TEST(two_ranks_train_hifigan_as_one_does) {
    write_clips("d", 7, 0.4);
    check_two_ranks("hifigan d " NARROW_HIFIGAN);
}

TEST(two_ranks_train_glowtts_as_one_does) {
    write_spoken_clips(7, 0.6, 0);
    check_two_ranks("glowtts list.txt " NARROW_GLOWTTS);
}

TEST(two_ranks_train_vits_as_one_does) {
    write_spoken_clips(7, 0.6, 0);
    // With Piper's epsilon of 1e-9, Adam makes full steps of gradients that are only rounding.
    check_two_ranks("vits list.txt --config tiny --set eps=0.001 ");
}

TEST(two_ranks_train_tacotron2_as_one_does) {
    write_spoken_clips(7, 0.6, 0);
    check_two_ranks("tacotron2 list.txt " NARROW_TACOTRON);
}

TEST(two_ranks_train_deepvoice3_as_one_does) {
    write_spoken_clips(7, 0.6, 0);
    check_two_ranks("deepvoice3 list.txt " NARROW_DEEPVOICE3);
}

// The count of a batch's targets depends on its last clip, which only the second rank reads.
TEST(two_ranks_train_xtts_as_one_does) {
    write_spoken_clips(7, 0.7, 0);
    write_xtts_files();
    check_two_ranks("xtts list.txt " NARROW_XTTS "--set optimizer_params.eps=0.001 ");
}

TEST(two_ranks_train_tortoise_as_one_does) {
    write_spoken_clips(7, 0.7, 0);
    write_tortoise_files();
    check_two_ranks("tortoise list.txt " NARROW_TORTOISE);
}

TEST(ranks_share_one_dvae_and_its_verdict_on_a_clip) {
    write_spoken_clips(7, 0.7, 0);
    write_tortoise_files();
    const char *train =
        "train tortoise list.txt " NARROW_TORTOISE FLAGS "--validation none --steps 1 --out run";
    // One name for two files, as on two machines.
    write_dvae("dvae-0", "narrow.yaml", 1);
    write_dvae("dvae-1", "narrow.yaml", 2);
    write_text("rank.sh", "own=dvae-$OMPI_COMM_WORLD_RANK; exec 9< $own; rm $own\n"
                          "exec \"$@\" --set dvae=/dev/fd/9\n");
    outcome refusal =
        voicefit_wait(program_start(format(MPIRUN "-n 2 sh rank.sh %s %s", program_path(), train)));
    CHECK(refusal.status == 2);
    CHECK_HAS(refusal.err, "another DVAE");

    train = format("%s --forget set --allow skips", train);
    write_audio("d/2.wav", scratch_alloc(16000, sizeof(float)), 16000, 22050, 1, PCM);
    CHECK(count_of(succeeded(on_ranks(2, train)).err, "is silent") == 1);
}

TEST(a_run_resumes_with_another_number_of_ranks) {
    write_spoken_clips(7, 0.6, 0);
    voicefit_ok(GLOW "--out one --steps 6");
    succeeded(on_ranks(2, GLOW "--out many --steps 2"));
    CHECK(count_of(succeeded(on_ranks(3, GLOW "--out many --steps 4")).err, "resuming from") == 1);
    voicefit_ok(GLOW "--out many --steps 6");
    check_same_runs("one", "many", 6);
}

TEST(each_rank_remembers_its_default_budget_while_their_number_stays) {
    write_spoken_clips(7, 0.6, 0);
    succeeded(on_ranks(2, GLOW "--out run --steps 1"));
    json_t *record = parse_json(read_file("run/run.json", NULL));
    CHECK(json_integer_value(json_array_get(json_object_get(record, "other_budgets"), 0)) > 0);
    write_text(
        "run/run.json",
        "{\"voicefit_format\": 1, \"default_budget\": 314572800, \"other_budgets\": [209715200]}");
    outcome resumed = succeeded(on_ranks(2, GLOW "--out run --steps 2"));
    CHECK_HAS(resumed.err, "budget of 300.0 MiB");
    CHECK_HAS(resumed.err, " of 200.0 MiB.");
    CHECK(!strstr(voicefit_ok(GLOW "--out run --steps 3").err, "budget of 300.0 MiB"));
}

static void wait_for_file(const char *path) {
    for (int waited = 0; !exists(path); waited++) {
        CHECK(waited < 12000);
        usleep(10000);
    }
}

static long last_saved_step(const char *run) {
    vf_error error = {0};
    int64_t step = 0;
    CHECK_OK(vf_newest_checkpoint(run, &step, &error), error);
    return step;
}

// The shell leaves its number in a file, and then becomes the rank.
static pid_t start_endless_pair(void) {
    write_text("rank.sh", "echo $$ > pid-$OMPI_COMM_WORLD_RANK; exec \"$@\"\n");
    pid_t launcher = program_start(
        format(MPIRUN "-n 2 sh rank.sh %s " GLOW
                      "--memory 200M --out run --steps 1000000 --save-every 5 --keep all",
               program_path()));
    wait_for_file(checkpoint("run", 5));
    return launcher;
}

static pid_t process_of_rank(int rank) {
    return (pid_t)strtol(read_file(format("pid-%d", rank), NULL), NULL, 10);
}

static void check_resumes_exactly(void) {
    long last = last_saved_step("run") + 2;
    outcome resumed =
        succeeded(on_ranks(2, format(GLOW "--memory 200M --out run --steps %ld", last)));
    CHECK_HAS(resumed.err, format("resuming from %s", checkpoint("run", last - 2)));
    succeeded(on_ranks(2, format(GLOW "--memory 200M --out whole --steps %ld", last)));
    check_same_losses("run", "whole", 0);
    check_same_tensors(checkpoint("run", last), checkpoint("whole", last), "", 0);
}

TEST(a_rank_that_dies_stops_the_rest_and_the_run_resumes_exactly) {
    write_spoken_clips(7, 0.6, 0);
    pid_t launcher = start_endless_pair();
    CHECK(kill(process_of_rank(1), SIGKILL) == 0);
    CHECK(voicefit_wait(launcher).status != 0);
    const char *folder = format("/proc/%d/cwd", process_of_rank(0)); // which a zombie lacks too
    for (int waited = 0; exists(folder); waited++) {
        CHECK(waited < 1000);
        usleep(10000);
    }
    check_resumes_exactly();
}

TEST(a_signal_to_any_rank_saves_and_stops_them_all) {
    write_spoken_clips(7, 0.6, 0);
    pid_t launcher = start_endless_pair();
    CHECK(kill(process_of_rank(1), SIGUSR1) == 0);
    voicefit_wait(launcher);
    CHECK(last_saved_step("run") == (long)json_array_size(metrics_with("run", "losses")));
}

static void check_refused(outcome refusal, int status, const char *message) {
    if (refusal.status != status || count_of(refusal.err, message) != 1)
        FAIL("status %d, and not once \"%s\":\n%s", refusal.status, message, refusal.err);
    CHECK(!exists("run"));
}

TEST(one_ranks_failure_is_that_of_all_and_is_told_once) {
    write_spoken_clips(7, 0.6, 0);
    check_refused(on_ranks(2, GLOW "--out run --init absent.pth"), 2, "absent.pth");
    outcome refusal = on_pair(GLOW "--out run", "", "--memory 1M");
    check_refused(refusal, 3, "does not fit");
    CHECK_HAS(refusal.err, "rank 1, on ");
}

TEST(ranks_that_cannot_make_one_run_are_refused) {
    write_spoken_clips(7, 0.6, 0);
    check_refused(on_pair(GLOW "--out run", "", "--seed 5"), 2, "different models or configs");
    check_refused(on_ranks(2, GLOW "--out run --batch-size 1"), 2, "cannot be shared by 2 ranks");
    succeeded(on_pair(GLOW "--alone --steps 1", "--out first", "--out second --seed 5"));
    CHECK(exists(checkpoint("first", 1)) && exists(checkpoint("second", 1)));
}

// Their headers are sound, so only the rank that decodes one finds out.
TEST(a_clip_that_one_rank_finds_broken_is_left_out_by_all) {
    write_spoken_clips(9, 0.6, 0);
    write_clips("long", 1, 601); // so that the clips are not all decoded before the first step
    CHECK(rename("long/0.wav", "d/0.wav") == 0);
    for (int clip = 2; clip < 6; clip++)
        write_audio(format("d/%d.wav", clip), scratch_alloc(14000, sizeof(float)), 14000, 22050, 1,
                    PCM);
    const char *train =
        "train hifigan d " NARROW_HIFIGAN FLAGS "--validation none --steps 4 --allow skips";
    CHECK(count_of(voicefit_ok("%s --out one", train).err, "is silent") == 4);
    outcome both = succeeded(on_ranks(2, format("%s --out two", train)));
    CHECK(count_of(both.err, "is silent") >= 4);
    CHECK_HAS(both.err, "rank 1: leaving out a clip");

    check_same_runs("one", "two", 4);
}

TEST(ranks_skip_a_step_together_and_save_its_whole_batch) {
    write_spoken_clips(7, 0.6, 0);
    const char *train = GLOW "--set train.learning_rate=1e6 --steps 20";
    outcome one = voicefit("%s --out one", train), two = on_ranks(2, format("%s --out two", train));
    CHECK(one.status == 1 && two.status == 1);
    CHECK(count_of(two.err, "were not finite, so training has stopped") == 1);
    assert_string_equal(steps_of(metrics_with("two", "skipped")),
                        steps_of(metrics_with("one", "skipped")));
    CHECK(same_bytes("one/skipped/step-2.safetensors", "two/skipped/step-2.safetensors"));
}

TEST(a_plan_is_of_the_largest_share_and_holds_each_rank_to_its_own_flag) {
    write_spoken_clips(7, 0.6, 0);
    outcome mixed = succeeded(on_pair("plan glowtts list.txt " NARROW_GLOWTTS FLAGS "--json",
                                      "--memory 300M", "--device cuda --memory 4G"));
    CHECK(number_at(parse_json(mixed.out), "own_clips") == 2);
}

static double planned_mib(const char *text, const char *lead_in) {
    CHECK_HAS(text, lead_in);
    return strtod(strstr(text, lead_in) + strlen(lead_in), NULL);
}

TEST(every_rank_plans_for_the_longest_clip) {
    write_spoken_clips(3, 0.6, 0);
    write_clips("long", 1, 20);
    CHECK(rename("long/0.wav", "d/0.wav") == 0);
    outcome run = succeeded(on_ranks(2, GLOW "--set model.hidden_channels_dec=256 --batch-size 2 "
                                             "--validation none --steps 1 --out run"));
    CHECK_NEAR(planned_mib(run.err, "planned at "), planned_mib(run.err, "planned a peak of "), 1);
}

// The launcher's peak is that of its largest rank.
TEST(each_rank_keeps_to_the_least_budget_that_plan_names) {
    if (SANITIZED)
        skip();
    write_clips("d", 7, 0.6);
    const char *flags = "hifigan d --config tiny --batch-size 4 --threads 1 ";
    json_t *plan = parse_json(succeeded(on_ranks(2, format("plan %s --json", flags))).out);
    CHECK(number_at(plan, "ranks") == 2 && number_at(plan, "batch_size") == 4);
    int64_t least = (int64_t)number_at(plan, "minimum");
    outcome run = succeeded(
        on_ranks(2, format("train %s --out run --steps 4 --memory %ldM", flags, least / VF_MIB)));
    if (run.peak_bytes > least || run.peak_bytes < least / 2)
        FAIL("a peak of %ld under a budget of %ld", run.peak_bytes, least);
}

int main(int argc, char **argv) {
    // Open MPI leaks, from plug-ins that are gone by the time of the report.
    setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
    // The launcher would load OpenCL's drivers to list their devices, and outgrow its ranks.
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    const struct CMUnitTest tests[] = {
        LIST(two_ranks_train_hifigan_as_one_does),
        LIST(two_ranks_train_glowtts_as_one_does),
        LIST(two_ranks_train_vits_as_one_does),
        LIST(two_ranks_train_tacotron2_as_one_does),
        LIST(two_ranks_train_deepvoice3_as_one_does),
        LIST(two_ranks_train_xtts_as_one_does),
        LIST(two_ranks_train_tortoise_as_one_does),
        LIST(ranks_share_one_dvae_and_its_verdict_on_a_clip),
        LIST(a_run_resumes_with_another_number_of_ranks),
        LIST(each_rank_remembers_its_default_budget_while_their_number_stays),
        LIST(a_rank_that_dies_stops_the_rest_and_the_run_resumes_exactly),
        LIST(a_signal_to_any_rank_saves_and_stops_them_all),
        LIST(one_ranks_failure_is_that_of_all_and_is_told_once),
        LIST(ranks_that_cannot_make_one_run_are_refused),
        LIST(a_clip_that_one_rank_finds_broken_is_left_out_by_all),
        LIST(ranks_skip_a_step_together_and_save_its_whole_batch),
        LIST(a_plan_is_of_the_largest_share_and_holds_each_rank_to_its_own_flag),
        LIST(every_rank_plans_for_the_longest_clip),
        LIST(each_rank_keeps_to_the_least_budget_that_plan_names),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
