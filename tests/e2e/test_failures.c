// Fails the Nth allocation, write, sync or rename of a command, for one N after another.
// CMakeLists.txt sends the library's calls through here. Other libraries' own allocations never
// fail.
//
// Of allocations, only the first from each chain of callers is tried, unless VOICEFIT_EVERY_FAILURE
// is set.
#include "base/random.h"
#include "base/strings.h"
#include "config/config.h"
#include "os/folder.h"
#include "support/runs.h"
#include "voicefit.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef enum { NOTHING, ALLOCATION, DISK } resource;

enum { MOST_CALLS = 1 << 15, MOST_BLOCKS = 1 << 14, CHAIN_DEPTH = 6, MOST_DESCRIPTORS = 64 };

static struct {
    resource kind;
    int call; // that fails, from 1
    atomic_int calls;
    uint64_t *chains; // unless null, gets a hash of each call's callers
} trap;

// The library pauses before it tries again.
int nanosleep(const struct timespec *duration, struct timespec *remaining) {
    (void)duration, (void)remaining;
    return 0;
}

static bool fails(resource kind) {
    if (kind != trap.kind)
        return false;
    int call = ++trap.calls;
    void *callers[CHAIN_DEPTH];
    for (int i = 0, depth = trap.chains && call < MOST_CALLS ? backtrace(callers, CHAIN_DEPTH) : 0;
         i < depth; i++)
        trap.chains[call] = vf_random(trap.chains[call], (uintptr_t)callers[i]);
    if (call != trap.call)
        return false;
    errno = kind == DISK ? ENOSPC : ENOMEM;
    return true;
}

static struct {
    pthread_mutex_t lock;
    void *items[MOST_BLOCKS];
    int count;
} held = {PTHREAD_MUTEX_INITIALIZER};

static void *hold(void *block) {
    pthread_mutex_lock(&held.lock);
    if (block && trap.kind && held.count < MOST_BLOCKS)
        held.items[held.count++] = block;
    pthread_mutex_unlock(&held.lock);
    return block;
}

void *failing_calloc(size_t count, size_t size) {
    return fails(ALLOCATION) ? NULL : hold(calloc(count, size));
}

static void let_go(const void *block) {
    pthread_mutex_lock(&held.lock);
    int i = held.count - 1;
    while (i >= 0 && held.items[i] != block)
        i--;
    if (i >= 0)
        held.items[i] = held.items[--held.count];
    pthread_mutex_unlock(&held.lock);
}

void failing_free(void *block) {
    let_go(block);
    free(block);
}

void *failing_mmap(void *place, size_t bytes, int rights, int flags, int file, off_t offset) {
    return fails(ALLOCATION) ? MAP_FAILED : hold(mmap(place, bytes, rights, flags, file, offset));
}

int failing_munmap(void *pages, size_t bytes) {
    let_go(pages);
    return munmap(pages, bytes);
}

// A disk that fills takes a part of the data first.
ssize_t failing_pwrite(int file, const void *data, size_t bytes, off_t offset) {
    if (!fails(DISK))
        return pwrite(file, data, bytes, offset);
    pwrite(file, data, bytes / 2, offset);
    errno = ENOSPC;
    return -1;
}

// The power stays on, so nothing needs to wait for the disk.
int failing_fsync(int file) {
    (void)file;
    return fails(DISK) ? -1 : 0;
}

int failing_ftruncate(int file, off_t bytes) {
    return fails(DISK) ? -1 : ftruncate(file, bytes);
}

int failing_rename(const char *from, const char *to) {
    return fails(DISK) ? -1 : rename(from, to);
}

static void *hold_for_json(size_t bytes) {
    return hold(malloc(bytes));
}

static int open_descriptors(void) {
    int count = 0;
    for (int i = 0; i < MOST_DESCRIPTORS; i++)
        count += fcntl(i, F_GETFD) >= 0;
    return count;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static int is_draft(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return vf_ends_with(path, VF_DRAFT_SUFFIX);
}

// Each writes to the folder "out".
typedef struct {
    const char *name;
    const char *options[3][2];
    const char *result;
    const char *steps; // in its metrics; null if it exports
    bool resumes;
} command;

// clang-format off
static const char narrow[] = VF_JSON({
    "train": {"batch_size": 1},
    "data": {"n_mel_channels": 4, "filter_length": 256, "win_length": 256, "hop_length": 128},
    "model": {"hidden_channels_enc": 4, "hidden_channels_dec": 4, "filter_channels": 4,
              "filter_channels_dp": 4, "n_layers_enc": 0, "prenet": false, "n_blocks_dec": 1,
              "n_block_layers": 1}
});
// clang-format on

static const command commands[] = {
    {"a new run", {{"steps", "2"}}, "out/checkpoints/step-2.safetensors", "1 2 "},
    {"resuming", {{"steps", "2"}}, "out/checkpoints/step-2.safetensors", "1 2 ", true},
    {"continuing",
     {{"steps", "2"}, {"continue", "G.pth"}},
     "out/checkpoints/step-2.safetensors",
     "2 "},
    {"exporting", {{0}}, "out/G.pth"},
};

static vf_error attempt(const command *c) {
    static const char *const usual[][2] = {
        {"config", "narrow.json"}, {"threads", "1"}, {"memory", SANITIZED ? "2G" : "256M"},
        {"save-every", "1"},       {"keep", "1"},    {"device", "cpu"}};
    vf_error result = {VF_NO_FIT, "no memory for a job"};
    voicefit_job *job = voicefit_job_new();
    if (!job)
        return result;
    voicefit_status status = VOICEFIT_OK;
    for (int i = 0; !status && c->steps && i < VF_COUNT(usual); i++)
        status = voicefit_job_set(job, usual[i][0], usual[i][1]);
    for (int i = 0; !status && c->options[i][0]; i++)
        status = voicefit_job_set(job, c->options[i][0], c->options[i][1]);
    if (!status)
        status = c->steps ? voicefit_train(job, "glowtts", "list.txt", "out")
                          : voicefit_export(job, "first", "out/G.pth");
    result.status = (vf_status)status;
    snprintf(result.message, sizeof result.message, "%s", voicefit_job_error(job));
    voicefit_job_free(job);
    return result;
}

static void succeed(const command *c) {
    vf_error result = attempt(c);
    CHECK_OK(result.status == VF_OK, result);
}

static void clear_the_way(const command *c) {
    static const char *const kept[] = {"run.json", "metrics.jsonl", "clips.index",
                                       "checkpoints/step-1.safetensors"};
    vf_error error = {0};
    nftw("out", remove_entry, 8, FTW_DEPTH);
    if (c->resumes || !c->steps)
        CHECK(vf_make_folders("out/checkpoints", &error));
    for (int i = 0; c->resumes && i < VF_COUNT(kept); i++) {
        int64_t bytes = 0;
        const char *data = read_file(format("first/%s", kept[i]), &bytes);
        write_bytes(format("out/%s", kept[i]), data, (size_t)bytes);
    }
}

// A failure that the library absorbs must not change the result either.
static const char *fault_in(const command *c, const vf_error *result, resource kind, int call) {
    if (result->status &&
        !strstr(result->message, kind == DISK ? "No space left on device. Make room" : "memory"))
        return "an unclear error";
    if (result->status && !exists("out"))
        return NULL;
    if (nftw("out", is_draft, 8, 0))
        return "a draft";
    if (result->status && attempt(c).status)
        return "no way to go on";
    if (!exists(c->result) || (call && !same_bytes(c->result, "unharmed")))
        return "another result";
    return c->steps && strcmp(steps_of(metrics_with("out", "losses")), c->steps) != 0
               ? "other metrics"
               : NULL;
}

// Returns how many calls the command made.
static int try_failing(const command *c, resource kind, int call) {
    clear_the_way(c);
    int descriptors = open_descriptors();
    trap.call = call;
    trap.calls = held.count = 0;
    trap.kind = kind;
    vf_error result = attempt(c);
    trap.kind = NOTHING;
    const char *fault = held.count || open_descriptors() != descriptors
                            ? "a leak"
                            : fault_in(c, &result, kind, call);
    if (fault)
        FAIL("%s, failing call %d, gives %s: %s", c->name, call, fault, result.message);
    return trap.calls;
}

static bool is_new_chain(const uint64_t *chains, int call) {
    for (int earlier = 1; earlier < call; earlier++)
        if (chains[earlier] == chains[call])
            return false;
    return true;
}

static void fail_each(resource kind) {
    write_spoken_clips(2, 0.25, 0);
    write_text("narrow.json", narrow);
    succeed(&(command){"the first step", {{"steps", "1"}}, .steps = "1 "});
    CHECK(rename("out", "first") == 0);
    voicefit_ok("export first --out G.pth");
    bool tries_all = kind == DISK || getenv("VOICEFIT_EVERY_FAILURE");
    uint64_t *chains = scratch_alloc((int64_t)MOST_CALLS * VF_COUNT(commands), sizeof *chains);
    int earlier = 0;
    for (const command *c = commands; c < commands + VF_COUNT(commands); c++) {
        trap.chains = chains + earlier;
        int calls = try_failing(c, kind, 0), tried = 0;
        trap.chains = NULL;
        CHECK(calls > 10 && calls < MOST_CALLS && rename(c->result, "unharmed") == 0);
        for (int call = 1; call <= calls; call++)
            if (tries_all || is_new_chain(chains, earlier + call)) {
                try_failing(c, kind, call);
                tried++;
            }
        print_message("%s: %d of %d calls\n", c->name, tried, calls);
        earlier += calls;
    }
}

TEST(any_write_sync_or_rename_may_fail) {
    fail_each(DISK);
}

TEST(any_allocation_may_fail) {
    fail_each(ALLOCATION);
}

int main(int argc, char **argv) {
    if (SANITIZED) // that sweep is long, and its paths of clean-up are the other's too
        cmocka_set_skip_filter("any_write_*");
    json_set_alloc_funcs(hold_for_json, failing_free);
    const struct CMUnitTest tests[] = {
        LIST(any_write_sync_or_rename_may_fail),
        LIST(any_allocation_may_fail),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
