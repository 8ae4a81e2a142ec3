// scripts/gpu-check.sh, with tiny models. The CPU stands in for the card.
#include "support/runs.h"

#include <sys/stat.h>

// One that has PyTorch, and whose peers take 2 s in 3 MiB. It lacks the package of VITS.
static const char python[] =
    "#!/bin/sh\n"
    "case \"$1 $3\" in\n"
    "-c*) echo 2.10.0 ;;\n"
    "*vits) echo 'No module named piper' && exit 1 ;;\n"
    "*) echo '{\"device_bytes\": 3145728, \"seconds\": 2.5}'; echo '{\"seconds\": 2.0}' ;;\n"
    "esac\n";

// Returns the report. `variables` are assignments for the shell.
static const char *check_device(const char *device, const char *variables, int status) {
    write_text("python", python);
    CHECK(chmod("python", 0700) == 0);
    outcome run =
        shell("TMPDIR=$PWD GPU_CHECK_OUT=$PWD/out GPU_CHECK_PYTHON=$PWD/python "
              "GPU_CHECK_TINY=1 GPU_CHECK_SKIP='*_the_least_budget' VOICEFIT_PROGRAM=$VOICEFIT "
              "%s %s %s",
              variables, test_file("../scripts/gpu-check.sh"), device);
    if (run.status != status)
        FAIL("status %d: %s%s", run.status, run.out, run.err);
    const char *report = read_file("out/report.md", NULL);
    CHECK_HAS(run.out, report);
    return report;
}

static const char *row_of(const char *report, const char *check) {
    const char *start = strstr(report, format("\n| %s", check));
    if (!start)
        FAIL("no row for %s in %s", check, report);
    return format("%.*s", (int)strcspn(start + 1, "\n"), start + 1);
}

TEST(every_model_is_timed_and_profiled_beside_its_peer) {
    if (SANITIZED) // which makes the parts too slow for their limits
        skip();
    const char *report = check_device("cpu", "GPU_CHECK_SECONDS=6000", 0);
    CHECK_HAS(row_of(report, "Version"), "voicefit 1.");
    CHECK_HAS(row_of(report, "Self-test"), "| passed |");
    CHECK_HAS(row_of(report, "PyTorch"), "2.10.0");
    const char *const models[] = {"hifigan",    "glowtts",  "tacotron2",
                                  "deepvoice3", "tortoise", "xtts"};
    for (int i = 0; i < VF_COUNT(models); i++) {
        const char *row = row_of(report, format("%s, 2 clips, fp32 | passed", models[i]));
        double ours = 0, ratio = 0;
        CHECK(sscanf(strstr(row, "passed"), "passed | %lf s | 2.000 s, 3 MiB | %lf",
                     &ours, // NOLINT
                     &ratio) == 2);
        CHECK_NEAR(2 / ratio, ours, 0.001 + ours / 10);
        CHECK_HAS(row, "%; ");
    }
    CHECK_HAS(row_of(report, "vits, 2 clips, fp32 | passed"), "not timed: No module named piper");
}

TEST(a_part_that_fails_is_named_with_its_cause_and_the_rest_still_run) {
    const char *report = check_device("cuda:99", "", 1);
    CHECK_HAS(row_of(report, "Self-test"), "| FAILED: ");
    CHECK_HAS(row_of(report, "tortoise, 2 clips, fp32 | FAILED"), "cannot use --device cuda:99");
}

TEST(a_part_that_hangs_is_stopped_and_so_is_the_whole) {
    write_text("voicefit", "#!/bin/sh\n[ $# = 1 ] || exec sleep 1000\n");
    CHECK(chmod("voicefit", 0700) == 0);
    const char *report =
        check_device("cuda", "VOICEFIT_PROGRAM=$PWD/voicefit GPU_CHECK_SECONDS=4", 1);
    CHECK_HAS(row_of(report, "Self-test"), "stopped after 1 s");
    CHECK_HAS(row_of(report, "tortoise"), "no time was left");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(every_model_is_timed_and_profiled_beside_its_peer),
        LIST(a_part_that_fails_is_named_with_its_cause_and_the_rest_still_run),
        LIST(a_part_that_hangs_is_stopped_and_so_is_the_whole),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
