// Runs whose budget is below what their tensors take.
#include "base/memory.h"
#include "os/direct_file.h"
#include "support/runs.h"
#include "voicefit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define VOCODER "hifigan d --config tiny --batch-size 1 --threads 1 "

static json_t *plan_for(const char *flags) {
    return parse_json(voicefit_ok("plan %s --json", flags).out);
}

static double spilled(const json_t *plan, const char *key) {
    return number_at(json_object_get(plan, "spill"), key);
}

// With one clip, no budget divides the batch.
static void check_same_bits(const char *name, const char *flags) {
    json_t *plan = plan_for(flags);
    double least = number_at(plan, "minimum"), unspilled = number_at(plan, "unspilled_minimum");
    const char *budgets[] = {"min --no-spill", "min", format("%.0fK", (least + unspilled) / 2048)};
    for (int i = 0; i < VF_COUNT(budgets); i++) {
        outcome run =
            voicefit_ok("train %s --out %s%d --steps 2 --memory %s", flags, name, i, budgets[i]);
        CHECK(!strstr(run.err, "spilling") == !i);
        CHECK(
            same_bytes(checkpoint(format("%s%d", name, i), 2), checkpoint(format("%s0", name), 2)));
        check_same_losses(format("%s%d", name, i), format("%s0", name), 0);
    }
}

TEST(spilling_alone_changes_no_bit_of_a_vocoder) {
    write_clips("d", 3, 0.3);
    check_same_bits("run", VOCODER);
}

TEST(spilling_alone_changes_no_bit_of_a_model_with_text) {
    write_spoken_clips(3, 0.3, 0);
    check_same_bits("glow", "glowtts list.txt --config tiny --batch-size 1 --threads 1 --set "
                            "model.hidden_channels_dec=160");
    check_same_bits(
        "tacotron",
        "tacotron2 list.txt " NARROW_TACOTRON
        "--batch-size 1 --threads 1 --set postnet_embedding_dim=256,postnet_n_convolutions=6");
}

TEST(a_larger_budget_spills_less_and_one_that_suffices_nothing) {
    if (SANITIZED) // which makes so many full-size plans slow
        skip();
    write_clips("d", 17, 0.3);
    double written = INFINITY;
    const char *const budgets[] = {"min", "512M", "1G", "1400M"};
    for (int i = 0; i < VF_COUNT(budgets); i++) {
        json_t *plan =
                   plan_for(format("hifigan d --device cpu --allow wear --memory %s", budgets[i])),
               *size = NULL;
        CHECK(spilled(plan, "written") < written && spilled(plan, "written") > 0);
        CHECK(spilled(plan, "moved") == spilled(plan, "read") + spilled(plan, "written"));
        written = spilled(plan, "written");
        double sum = 0;
        const char *name = NULL;
        json_object_foreach(json_object_get(plan, "ledger"), name, size) {
            CHECK(json_number_value(size) > 0);
            sum += json_number_value(size);
        }
        CHECK(sum == number_at(plan, "peak") && sum <= number_at(plan, "budget"));
    }
    json_t *kept = plan_for("hifigan d --device cpu --memory min --no-spill");
    json_t *ample = plan_for(
        format("hifigan d --device cpu --memory %.0fK", number_at(kept, "minimum") / 1024));
    CHECK(spilled(kept, "disk") == 0 && spilled(ample, "disk") == 0 &&
          spilled(ample, "moved") == 0);
    CHECK(number_at(ample, "unspilled_minimum") == number_at(kept, "minimum"));
    CHECK(voicefit("train hifigan d --out run --device cpu --memory 1G --no-spill").status == 3);
    CHECK(spilled(plan_for("hifigan d --device cpu --host-memory 1G"), "disk") > 0);
}

TEST(plan_warns_of_wear_and_names_what_avoids_spilling) {
    if (SANITIZED) // which makes so many full-size plans slow
        skip();
    write_clips("d", 17, 0.3);
    const char *flags = "hifigan d --device cpu --memory 1100M";
    outcome long_run = voicefit_ok("plan %s --steps 20000", flags);
    CHECK_HAS(long_run.err, "an ordinary SSD");
    CHECK_HAS(long_run.out, "each step reads");
    CHECK_HAS(long_run.out, "--optimizer-bits 8");
    outcome short_run = voicefit_ok("plan %s --steps 100 --json", flags);
    CHECK(!strstr(short_run.err, "SSD"));
    const char *flag = NULL;
    json_t *spill = json_object_get(parse_json(short_run.out), "spill");
    json_t *escapes = json_object_get(spill, "avoided_by"), *least = NULL;
    CHECK(json_object_size(escapes) > 0);
    json_object_foreach(escapes, flag, least) {
        json_t *plan = plan_for(format("%s %s", flags, flag));
        CHECK(spilled(plan, "disk") == 0 &&
              number_at(plan, "unspilled_minimum") == json_number_value(least));
    }
}

TEST(a_gpu_spills_to_the_host_and_only_then_to_a_file) {
    write_clips("d", 17, 0.3);
    const char *flags = "hifigan d --device cuda --memory 1500M";
    json_t *ample = plan_for(flags);
    CHECK(spilled(ample, "host") > 0 && spilled(ample, "disk") == 0 &&
          spilled(ample, "written") == 0);
    double limit = number_at(ample, "host_peak") - spilled(ample, "host") / 2;
    json_t *tight = plan_for(format("%s --host-memory %.0fK", flags, limit / 1024));
    CHECK(spilled(tight, "host") > 0 && spilled(tight, "disk") > 0 &&
          number_at(tight, "host_peak") <= limit + 1024);
    CHECK(spilled(tight, "host") + spilled(tight, "disk") == spilled(ample, "host"));
    CHECK(spilled(plan_for(format("%s --no-spill", flags)), "host") == spilled(ample, "host"));
    outcome refusal = voicefit("plan %s --no-spill --host-memory %.0fK", flags, limit / 1024);
    CHECK(refusal.status == 3);
    CHECK_HAS(refusal.err, "leave --no-spill out");
}

TEST(a_ram_disk_is_noticed_and_no_file_outlives_a_run) {
    write_clips("d", 3, 0.3);
    if (vf_disk_of("/dev/shm").is_memory)
        CHECK_HAS(voicefit_ok("plan " VOCODER "--memory min --spill-dir /dev/shm/absent").err,
                  "is a RAM disk");
    outcome run =
        voicefit_ok("train " VOCODER "--out run --steps 1 --memory min --spill-dir far/away");
    CHECK_HAS(run.err, "in far/away");
    CHECK(!strstr(run.err, "RAM disk") == !vf_disk_of(".").is_memory && rmdir("far/away") == 0);
    write_text("file", "");
    run = voicefit("plan " VOCODER "--memory min --spill-dir file");
    CHECK(run.status == 2);
    CHECK_HAS(run.err, "file is not a folder");
}

static int cached_pages(const vf_direct_file *file, int64_t bytes) {
    void *map = mmap(NULL, (size_t)bytes, PROT_READ, MAP_SHARED, file->descriptor, 0);
    unsigned char *pages = scratch_alloc(bytes / getpagesize(), 1);
    CHECK(map != MAP_FAILED && mincore(map, (size_t)bytes, pages) == 0 &&
          munmap(map, (size_t)bytes) == 0);
    int count = 0;
    for (int64_t i = 0; i < bytes / getpagesize(); i++)
        count += pages[i] & 1;
    return count;
}

TEST(a_spill_file_stays_out_of_the_page_cache_even_without_direct_transfers) {
    if (vf_disk_of(".").is_memory)
        skip();
    const int64_t bytes = 4 * VF_MIB;
    vf_error error = {0};
    char *data = vf_pages_take(bytes, &error);
    for (int cached = 0; cached < 2; cached++) {
        vf_direct_file file;
        CHECK_OK(vf_direct_file_open(&file, ".", bytes, &error), error);
        file.is_cached |= cached && fcntl(file.descriptor, F_SETFL, 0) == 0;
        memset(data, 7, (size_t)bytes);
        CHECK_OK(vf_direct_file_write(&file, 0, data, bytes, &error), error);
        CHECK(cached_pages(&file, bytes) == 0);
        data[bytes - 1] = 0;
        CHECK_OK(vf_direct_file_read(&file, 0, data, bytes, &error), error);
        CHECK(data[bytes - 1] == 7 && cached_pages(&file, bytes) == 0);
        vf_direct_file_close(&file);
    }
    vf_pages_release(data, bytes);
}

// The library's calls reach these in place of the C library's. Only files without a name fail.
typedef enum { NO_CALL, RESERVING, READING, WRITING } file_call;
static _Atomic file_call failing_call;
static atomic_int calls_left;

static bool fails(file_call call, int descriptor) {
    struct stat facts;
    if (call != failing_call || fstat(descriptor, &facts) != 0 || facts.st_nlink ||
        calls_left-- > 0)
        return false;
    errno = call == READING ? EIO : ENOSPC;
    return true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header's are reserved
ssize_t pread(int descriptor, void *data, size_t bytes, off_t offset) {
    return fails(READING, descriptor) ? -1 : syscall(SYS_pread64, descriptor, data, bytes, offset);
}

ssize_t pwrite(int descriptor, const void *data, size_t bytes, off_t offset) {
    return fails(WRITING, descriptor) ? -1 : syscall(SYS_pwrite64, descriptor, data, bytes, offset);
}

int fallocate(int descriptor, int mode, off_t offset, off_t bytes) {
    return fails(RESERVING, descriptor)
               ? -1
               : (int)syscall(SYS_fallocate, descriptor, mode, offset, bytes);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// Returns its error.
static const char *train_failing(const char *run, const char *steps, file_call call,
                                 int good_calls) {
    const char *const options[][2] = {{"config", "tiny"}, {"batch-size", "1"},
                                      {"threads", "1"},   {"memory", "min"},
                                      {"steps", steps},   {"device", device_under_test()}};
    voicefit_job *job = voicefit_job_new();
    for (int i = 0; i < VF_COUNT(options); i++)
        CHECK(voicefit_job_set(job, options[i][0], options[i][1]) == VOICEFIT_OK);
    calls_left = good_calls;
    failing_call = call;
    voicefit_status status = voicefit_train(job, "hifigan", "d", run);
    failing_call = NO_CALL;
    const char *error = format("%s", voicefit_job_error(job));
    voicefit_job_free(job);
    CHECK(status == (*error ? VOICEFIT_FAILED : VOICEFIT_OK));
    return error;
}

TEST(a_full_disk_or_a_failed_read_stops_a_run_that_then_resumes_to_the_same_bits) {
    write_clips("d", 3, 0.3);
    CHECK(!*train_failing("whole", "2", NO_CALL, 0) && !*train_failing("run", "1", NO_CALL, 0));
    CHECK_HAS(train_failing("run", "2", RESERVING, 0),
              "cannot find room for the spill file in run");
    for (file_call call = READING; call <= WRITING; call++) {
        // Loading, the step and saving each make some of the calls.
        voicefit_ok("train " VOCODER "--out count%d --steps 1 --memory min", call);
        CHECK(!*train_failing(format("count%d", call), "2", call, INT32_MAX));
        int calls = INT32_MAX - calls_left;
        for (int part = 0; part < 4; part++) {
            const char *error = train_failing("run", "2", call, calls * (part * 6 + 1) / 24);
            CHECK_HAS(error, call == READING ? "cannot read the spill file in run: Input/output"
                                             : "cannot write the spill file in run: No space");
            CHECK(!exists(checkpoint("run", 2)));
        }
    }
    CHECK(!*train_failing("run", "2", NO_CALL, 0));
    CHECK(same_bytes(checkpoint("run", 2), checkpoint("whole", 2)));
    CHECK(strcmp(steps_of(metrics_with("run", "losses")), "1 2 ") == 0);
}

// An argument is a pattern of the tests to run.
int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(spilling_alone_changes_no_bit_of_a_vocoder),
        LIST(spilling_alone_changes_no_bit_of_a_model_with_text),
        LIST(a_larger_budget_spills_less_and_one_that_suffices_nothing),
        LIST(plan_warns_of_wear_and_names_what_avoids_spilling),
        LIST(a_gpu_spills_to_the_host_and_only_then_to_a_file),
        LIST(a_ram_disk_is_noticed_and_no_file_outlives_a_run),
        LIST(a_spill_file_stays_out_of_the_page_cache_even_without_direct_transfers),
        LIST(a_full_disk_or_a_failed_read_stops_a_run_that_then_resumes_to_the_same_bits),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
