// The program and its CUDA module on the emulator of docs/cuda-emulator.md, which ctest puts in
// $LD_LIBRARY_PATH.
#include "backend/device.h"
#include "base/random.h"
#include "base/strings.h"
#include "support/runs.h"

#include <fnmatch.h>
#include <signal.h>

// Its decoder is long enough to run as a graph.
#define RUN                                                                                    \
    "train tacotron2 list.txt " NARROW_TACOTRON "--device cuda --batch-size 1 --save-every 1 " \
    "--validation none --steps 2 "
#define SPILLING_RUN RUN "--set postnet_embedding_dim=256,postnet_n_convolutions=5 --memory min "

#define CHECKED "CUDA_EMULATOR_MODE=check "
#define WITH_LIBRARIES "CUDA_EMULATOR_LIBRARIES=faster "

// The card is tested once for all tests. Each run then has a cache with only that verdict.
static outcome emulate(const char *settings, const char *arguments) {
    return shell("rm -rf cache && mkdir -p cache/voicefit && "
                 "cp \"$XDG_CACHE_HOME\"/voicefit/cuda-*.json cache/voicefit && ulimit -c 0 && "
                 "XDG_CACHE_HOME=$PWD/cache CUDA_EMULATOR_REPORT=report.json "
                 "CUDA_EMULATOR_LIBRARIES=absent %s exec $VOICEFIT %s",
                 settings, arguments);
}

static outcome emulate_ok(const char *settings, const char *arguments) {
    outcome run = emulate(settings, arguments);
    if (run.status != 0)
        FAIL("%s voicefit %s: status %d\n%s", settings, arguments, run.status, last_line(run));
    return run;
}

static void prepare(void) {
    write_spoken_clips(2, 0.6, 0);
    voicefit_ok(RUN "--steps 1 --out first");
}

// Of the last run.
static json_int_t counted(const char *name) {
    return json_integer_value(json_object_get(parse_json(read_file("report.json", NULL)), name));
}

static bool end_alike(const char *a, const char *b) {
    return same_bytes(checkpoint(a, 2), checkpoint(b, 2));
}

TEST(the_short_self_test_has_no_race_and_stays_in_bounds) {
    write_spoken_clips(2, 0.1, 0);
    outcome run = shell("XDG_CACHE_HOME=$PWD/cache " CHECKED "exec $VOICEFIT " RUN "--out run");
    if (run.status != 0)
        FAIL("status %d\n%s", run.status, last_line(run));
    CHECK_HAS(run.err, "checking cuda:0");
}

TEST(a_run_has_no_race_and_its_bits_do_not_depend_on_the_order_of_work) {
    prepare();
    emulate_ok(CHECKED, SPILLING_RUN "--steps 1 --out checked");
    CHECK(counted("calls/cuStreamWaitEvent") > 0 && counted("calls/cuGraphLaunch") > 0);
    emulate_ok("CUDA_EMULATOR_SEED=1", SPILLING_RUN "--out one");
    emulate_ok("CUDA_EMULATOR_SEED=2", SPILLING_RUN "--out two");
    CHECK(end_alike("one", "two"));
}

static void check_caught(const char *ignored, const char *message) {
    outcome run = emulate(format(CHECKED "CUDA_EMULATOR_IGNORE=%s", ignored),
                          format(SPILLING_RUN "--out %s", ignored));
    CHECK_HAS(last_line(run), message);
    CHECK(run.status == 128 + SIGABRT);
}

TEST(a_run_without_its_waits_or_its_barriers_is_caught) {
    prepare();
    check_caught("cuStreamWaitEvent", "with no wait between them");
    check_caught("cuEventSynchronize", "pinned memory was changed");
    check_caught("__syncthreads", "which was never written"); // by the op before, in a chain
}

TEST(a_run_allocates_once_copies_through_pinned_memory_and_builds_each_graph_once) {
    prepare();
    emulate_ok("", RUN "--out short");
    const json_int_t graphs = counted("calls/cuGraphInstantiateWithFlags");
    emulate_ok("", RUN "--steps 4 --out long");
    CHECK(graphs > 0 && counted("calls/cuGraphInstantiateWithFlags") == graphs);
    CHECK(counted("calls/cuMemAlloc") == 1 && counted("bytes uploaded/pinned") > 0);
    CHECK(!counted("bytes uploaded/pageable") && !counted("bytes downloaded/pageable"));
    CHECK(!counted("contexts left") && !counted("pinned bytes left"));
}

TEST(the_hosts_threads_change_no_bit) {
    prepare();
    write_spoken_clips(5, 0.1, 0);
    const char *run = RUN "--batch-size 3 --steps 3 --memory 1G";
    emulate_ok("", format("%s --out one --threads 1", run));
    emulate_ok("", format("%s --out many --threads 6", run));
    CHECK(same_bytes(checkpoint("one", 3), checkpoint("many", 3)));
}

typedef struct {
    double planned, measured;
} host_bytes;

static host_bytes host_bytes_with(const char *flags) {
    const char *run =
        "glowtts list.txt --config tiny --batch-size 8 --device cuda --validation none "
        "--steps 6";
    outcome plan = emulate_ok("", format("plan %s %s --json", run, flags));
    shell("rm -rf run");
    outcome train =
        emulate_ok("CUDA_EMULATOR_MODE=count", format("train %s %s --out run", run, flags));
    return (host_bytes){number_at(parse_json(plan.out), "host_peak"), (double)train.peak_bytes};
}

// The driver's allowance would hide the threads, so this goes by what they add.
TEST(the_hosts_threads_take_only_spare_memory_and_no_more_than_is_planned) {
    prepare();
    write_spoken_clips(16, 4, 0);
    host_bytes one = host_bytes_with("--threads 1"), all = host_bytes_with("--threads 10");
    CHECK(all.planned > one.planned && all.measured - one.measured <= all.planned - one.planned);
    double limit = 1024 * floor((one.planned + all.planned) / 2 / 1024);
    host_bytes some = host_bytes_with(format("--threads 10 --host-memory %.0fK", limit / 1024));
    CHECK(some.planned > one.planned && some.planned <= limit);
    CHECK(some.measured - one.measured <= some.planned - one.planned);
}

TEST(under_wsl_a_run_is_refused_rather_than_paged) {
    prepare();
    outcome run = emulate("CUDA_EMULATOR_SYSTEM=wsl CUDA_EMULATOR_MEMORY_MIB=200",
                          RUN "--memory 2G --out paged");
    CHECK(run.status == 3 && !counted("bytes paged"));
    CHECK_HAS(last_line(run), "free");
    emulate_ok("CUDA_EMULATOR_SYSTEM=wsl", RUN "--out fitting");
    emulate_ok("", RUN "--out linux");
    CHECK(end_alike("fitting", "linux"));
}

TEST(an_old_card_or_driver_is_refused_with_the_remedy) {
    prepare();
    CHECK_HAS(emulate("CUDA_EMULATOR_CARD=sm_52", RUN "--out maxwell").err, "begin with Pascal");
    CHECK_HAS(emulate("CUDA_EMULATOR_DRIVER=11080", RUN "--out old").err, "driver 525 or later");
    CHECK(!exists(checkpoint("maxwell", 1)) && !exists(checkpoint("old", 1)));
}

static vf_device connected_card(void) {
    vf_error error = {0};
    vf_device card;
    CHECK_OK(vf_device_named(&card, "cuda", false, &error) && vf_device_connect(&card, &error),
             error);
    return card;
}

// As when a callback runs a command of another job.
TEST(a_card_still_works_after_its_thread_has_opened_and_closed_it_again) {
    vf_device outer = connected_card(), inner = connected_card();
    vf_device_close(&inner);
    vf_error error = {0};
    CHECK_OK(outer.driver->mark(outer.gpu, 0, &error), error);
    vf_device_close(&outer);
}

TEST(libraries_take_work_only_if_they_are_faster_and_a_resumed_run_keeps_its_choices) {
    prepare();
    emulate_ok(WITH_LIBRARIES CHECKED, RUN "--steps 1 --out checked");
    CHECK(counted("work/cublasGemmEx") && counted("work/cudnnConvolutionForward") &&
          counted("work/cudnnConvolutionBackwardData") &&
          counted("work/cudnnConvolutionBackwardFilter"));
    emulate_ok("", RUN "--out own");
    CHECK(!counted("calls/cublasCreate") && !counted("calls/cudnnCreate"));
    emulate_ok("CUDA_EMULATOR_LIBRARIES=slower", RUN "--out slower");
    CHECK(counted("work/cublasGemmEx") && end_alike("slower", "own"));
    emulate_ok(WITH_LIBRARIES, RUN "--out faster");
    CHECK(!end_alike("faster", "own"));
    check_same_losses("faster", "own", 1e-4);

    emulate_ok(WITH_LIBRARIES, RUN "--steps 1 --out resumed");
    emulate_ok(WITH_LIBRARIES, RUN "--out resumed");
    CHECK(end_alike("resumed", "faster"));
}

TEST(libraries_that_fail_are_set_aside) {
    prepare();
    emulate_ok("", RUN "--out own");
    outcome run = emulate_ok("CUDA_EMULATOR_LIBRARIES=failing", RUN "--out failing");
    CHECK_HAS(run.err, "warning: cuBLAS fails");
    CHECK_HAS(run.err, "warning: cuDNN fails");
    CHECK(end_alike("failing", "own"));
}

static bool join(const vf_device *card, int ranks, vf_error *error) {
    char id[VF_UNIQUE_ID_BYTES];
    return card->driver->get_unique_id(card->gpu, id, error) &&
           card->driver->join(card->gpu, id, 0, ranks, error);
}

// A failure to join lets the ranks use MPI, and a later one ends the run.
TEST(among_the_libraries_nccl_fails_on_joining_or_else_all_reduces) {
    vf_device card = connected_card();
    const vf_driver *driver = card.driver;
    vf_error shared = {0}, unconnected = {0}, error = {0};
    CHECK(!join(&card, 2, &shared));
    CHECK_HAS(shared.message, "joining the cards: invalid usage");
    setenv("CUDA_EMULATOR_NCCL", "unconnected", true);
    CHECK(!join(&card, 1, &unconnected));
    CHECK_HAS(unconnected.message, "joining the cards: unhandled system error");
    unsetenv("CUDA_EMULATOR_NCCL");

    const float gradient[] = {1, 2, 3};
    float sums[VF_COUNT(gradient)];
    const vf_pointer place = {0};
    CHECK_OK(join(&card, 1, &error) &&
                 driver->allocate(card.gpu, &(int64_t){sizeof sums}, 1, &error) &&
                 driver->write(card.gpu, place, gradient, sizeof sums, false, &error) &&
                 driver->mark(card.gpu, 0, &error) &&
                 driver->all_reduce(card.gpu, 0, place, VF_COUNT(sums), &error),
             error);
    while (!driver->all_reduce_done(card.gpu, &error))
        CHECK_OK(error.status == VF_OK, error);
    CHECK_OK(driver->read(card.gpu, place, sums, sizeof sums, &error), error);
    for (int i = 0; i < VF_COUNT(sums); i++)
        CHECK(sums[i] == gradient[i]);
    driver->release(card.gpu);
    vf_device_close(&card);
}

// A run makes thousands of calls from a few dozen places. One call from each place is made to fail:
// the one two thirds of the way through, when there is mostly a checkpoint to resume from. With
// VOICEFIT_EVERY_FAILURE, a place is a chain of four callers, its first and last calls fail too,
// and each does so both once and for good.

typedef struct {
    const char *name; // FUNCTION:N
    uint64_t place;
} call;

typedef struct {
    call *items;
    int count;
} calls;

static bool is_thorough(void) {
    return getenv("VOICEFIT_EVERY_FAILURE") != NULL;
}

// A line is a call's name and its callers, separated by tabs.
static calls read_trace(const char *pattern) {
    int64_t bytes = 0;
    char *text = read_file("trace.txt", &bytes);
    calls trace = {scratch_alloc(bytes / 16, sizeof(call))};
    for (char *line; (line = strtok_r(text, "\n", &text));) {
        call c = {strtok_r(line, "\t", &line)};
        c.place = strcspn(c.name, ":");
        const char *caller = NULL;
        for (int depth = is_thorough() ? 4 : 1; depth-- && (caller = strtok_r(line, "\t", &line));)
            c.place = vf_random(c.place, vf_hash(caller));
        if (fnmatch(pattern, c.name, FNM_EXTMATCH) == 0)
            trace.items[trace.count++] = c;
    }
    return trace;
}

static bool is_chosen(calls trace, int index) {
    int before = 0, all = 0;
    for (int i = 0; i < trace.count; i++)
        if (trace.items[i].place == trace.items[index].place) {
            before += i < index;
            all++;
        }
    return before == all * 2 / 3 || (is_thorough() && (before == 0 || before == all - 1));
}

static bool names_a_remedy(const char *message) {
    const char *const remedies[] = {"another --device", "smaller --memory", "`nvidia-smi`",
                                    "Free some"};
    for (int i = 0; i < VF_COUNT(remedies); i++)
        if (strstr(message, remedies[i]))
            return true;
    return false;
}

// A library that fails gives way to other kernels, which round differently.
static void survive(const char *settings, const char *arguments, const char *name, bool sticks) {
    const char *failure =
        format("CUDA_EMULATOR_FAIL=%s CUDA_EMULATOR_FAILURE=%s", name, sticks ? "sticky" : "once");
    const char *command = format("%s --out broken", arguments);
    const bool is_library = vf_starts_with(name, "cublas") || vf_starts_with(name, "cudnn");
    shell("rm -rf broken");
    outcome run = emulate(format("%s %s", settings, failure), command);
    const bool may_stop = sticks || !is_library;
    if (run.status > 3 || counted("failures") != 1 ||
        (run.status != 0 && !(may_stop && names_a_remedy(last_line(run)))))
        FAIL("%s: status %d\n%s", failure, run.status, last_line(run));
    if (!exists("broken"))
        return;
    if (run.status != 0)
        emulate_ok(settings, command);
    if (is_library && !sticks)
        check_same_losses("broken", "whole", 1e-4);
    else if (!end_alike("broken", "whole"))
        FAIL("%s: the run ends with other bits\n%s", failure, last_line(run));
}

static int fail_each_call(const char *settings, const char *arguments, const char *pattern) {
    prepare();
    emulate_ok(format("%s CUDA_EMULATOR_TRACE=trace.txt", settings),
               format("%s --out whole", arguments));
    const calls trace = read_trace(pattern);
    int failures = 0;
    for (int i = 0; i < trace.count; i++)
        for (int turns = is_chosen(trace, i) ? 1 + is_thorough() : 0; turns--; failures++)
            survive(settings, arguments, trace.items[i].name, failures % 2);
    print_message("%d failures among %d calls\n", failures, trace.count);
    return failures;
}

TEST(failing_each_call_of_the_driver_gives_a_clear_error_and_a_run_that_resumes) {
    CHECK(fail_each_call("", RUN, "*") >= 40);
}

TEST(failing_each_call_of_the_copy_engine_does_too) {
    const char *copying =
        "cu@(CtxSetCurrent|StreamWaitEvent|Memcpy*|EventRecord|EventSynchronize):*";
    CHECK(fail_each_call("", SPILLING_RUN, copying) >= 6);
}

TEST(failing_each_call_of_the_libraries_and_of_their_timing_does_too) {
    CHECK(fail_each_call(WITH_LIBRARIES, RUN, "@(cublas|cudnn|cuEventElapsedTime)*") >= 20);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(the_short_self_test_has_no_race_and_stays_in_bounds),
        LIST(a_run_has_no_race_and_its_bits_do_not_depend_on_the_order_of_work),
        LIST(a_run_without_its_waits_or_its_barriers_is_caught),
        LIST(a_run_allocates_once_copies_through_pinned_memory_and_builds_each_graph_once),
        LIST(the_hosts_threads_change_no_bit),
        LIST(the_hosts_threads_take_only_spare_memory_and_no_more_than_is_planned),
        LIST(under_wsl_a_run_is_refused_rather_than_paged),
        LIST(an_old_card_or_driver_is_refused_with_the_remedy),
        LIST(a_card_still_works_after_its_thread_has_opened_and_closed_it_again),
        LIST(libraries_take_work_only_if_they_are_faster_and_a_resumed_run_keeps_its_choices),
        LIST(libraries_that_fail_are_set_aside),
        LIST(among_the_libraries_nccl_fails_on_joining_or_else_all_reduces),
        LIST(failing_each_call_of_the_driver_gives_a_clear_error_and_a_run_that_resumes),
        LIST(failing_each_call_of_the_copy_engine_does_too),
        LIST(failing_each_call_of_the_libraries_and_of_their_timing_does_too),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
