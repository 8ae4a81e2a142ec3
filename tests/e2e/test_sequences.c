// A property test: whatever commands follow each other, and wherever they are killed, no file of
// the user's changes, no checkpoint that should be kept is lost, and the weights are those of an
// unbroken run. VOICEFIT_SEQUENCES sets how many are drawn.
#include "base/random.h"
#include "support/runs.h"

#include <signal.h>

enum { COMMANDS = 14, MOST_STEPS = 3 * COMMANDS, KEEPS_ALL = 1000, USUALLY_KEPT = 3 };

#define CHECKSUMS "md5sum list.txt d/* notes.safetensors mine.wav"
#define FIRST_FLAGS NARROW_GLOWTTS "--threads 1 --memory 256M --seed 9 --no-length-groups "

// What the user has asked for so far.
typedef struct {
    uint64_t seed, draws;
    int steps, save_every, keep;
    int least_keep; // that the run may go by, since a command may be killed before it is remembered
    bool has_started, has_edited_copy;
    bool was_saved[MOST_STEPS + 1];
    const char *history;
} user;

static int draw(user *u, int count) {
    return (int)vf_random_below(u->seed, u->draws++, count);
}

#define EXPECT(u, holds)                                                                \
    do {                                                                                \
        if (!(holds))                                                                   \
            FAIL("seed %d: not so: %s, after%s", (int)(u)->seed, #holds, (u)->history); \
    } while (0)

// One in three is killed, at one of its first so many writes.
static outcome run(user *u, int writes, const char *arguments) {
    int call = writes && draw(u, 3) == 0 ? 1 + draw(u, writes) : 0;
    u->history = format("%s\n%d: %s", u->history, call,
                        arguments + vf_max((int64_t)strlen(arguments) - 70, 0));
    return voicefit_with(format("KILL_AT_CALL=%d", call), arguments);
}

static bool is_done_or_killed(outcome result) {
    return result.status == 0 || result.status == 128 + SIGKILL;
}

static void check_checkpoints(user *u) {
    int newer = 0;
    for (int step = MOST_STEPS; step > 0; step--) {
        bool is_there = exists(checkpoint("r", step));
        EXPECT(u, is_there || !u->was_saved[step] || newer >= u->least_keep);
        EXPECT(u, !is_there || same_bytes(checkpoint("r", step), checkpoint("unbroken", step)));
        u->was_saved[step] = is_there;
        newer += is_there;
    }
    const json_t *best =
        exists("r/run.json")
            ? json_object_get(parse_json(read_file("r/run.json", NULL)), "best_step")
            : NULL;
    EXPECT(u, !best || exists(checkpoint("r", (long)json_integer_value(best))));
}

static void train(user *u) {
    const char *flags = u->has_started ? "" : FIRST_FLAGS;
    int keep = u->keep;
    if (!u->has_started || draw(u, 3) == 0) {
        keep = (int[]){1, 2, KEEPS_ALL, KEEPS_ALL}[draw(u, 4)];
        flags = format("%s--keep %s ", flags, keep == KEEPS_ALL ? "all" : format("%d", keep));
    }
    if (draw(u, 2) == 0)
        flags = format("%s--save-every %d ", flags, 1 + draw(u, 3));
    if (draw(u, 3) == 0)
        flags = format("%s--validate-every %d ", flags, 1 + draw(u, 4));
    u->steps += 1 + draw(u, 3);
    u->least_keep = (int)vf_min(u->least_keep, keep);
    outcome result =
        run(u, 900, format("train glowtts list.txt --out r %s--steps %d", flags, u->steps));
    EXPECT(u, is_done_or_killed(result));
    EXPECT(u, result.status || exists(checkpoint("r", u->steps)));
    check_checkpoints(u);
    u->has_started |= result.status == 0;
    if (result.status == 0 && strstr(flags, "--keep"))
        u->least_keep = keep;
    u->keep = u->least_keep;
}

static void prepare(user *u) {
    if (exists("copy/metadata.csv") && !u->has_edited_copy) {
        shell("cp mine.wav copy/wavs/1.wav");
        u->has_edited_copy = true;
    }
    EXPECT(u, is_done_or_killed(run(u, 30, "prepare list.txt --out copy")));
    EXPECT(u, !u->has_edited_copy || same_bytes("mine.wav", "copy/wavs/1.wav"));
}

static void write_output(user *u) {
    static const char *const own[] = {"export r --out v.safetensors", "export r --out G.pth",
                                      "speak r hi --out said.wav"};
    static const char *const theirs[] = {"export r --out notes.safetensors",
                                         "export r --out list.txt", "speak r hi --out mine.wav",
                                         "speak r hi --out d/2.wav"};
    if (!*checkpoints_of("r") || draw(u, 2))
        EXPECT(u, run(u, 0, theirs[draw(u, VF_COUNT(theirs))]).status == 2);
    else
        EXPECT(u, is_done_or_killed(run(u, 40, own[draw(u, VF_COUNT(own))])));
}

static void try_sequence(int seed, const char *checksums) {
    user u = {(uint64_t)seed, .keep = USUALLY_KEPT, .least_keep = KEEPS_ALL, .history = ""};
    shell("rm -rf r copy v.safetensors G.pth* said.wav");
    for (int i = 0; i < COMMANDS; i++) {
        (void (*[])(user *)){train, train, train, prepare, write_output, write_output}[draw(&u, 6)](
            &u);
        EXPECT(&u, strcmp(shell(CHECKSUMS).out, checksums) == 0);
    }
    int last = (int)vf_max(u.steps, 1);
    voicefit_ok("train glowtts list.txt --out r %s--steps %d", u.has_started ? "" : FIRST_FLAGS,
                last);
    check_checkpoints(&u);
    const json_t *lines = metrics_with("r", "losses");
    EXPECT(&u, exists(checkpoint("r", last)) && (int)json_array_size(lines) == last);
}

TEST(no_sequence_of_commands_loses_anything) {
    write_spoken_clips(6, 0.3, 0);
    write_text("notes.safetensors", "mine");
    shell("cp d/3.wav mine.wav");
    voicefit_ok("train glowtts list.txt --out unbroken " FIRST_FLAGS
                "--keep all --save-every 1 --steps %d",
                MOST_STEPS);
    const char *checksums = shell(CHECKSUMS).out, *count = getenv("VOICEFIT_SEQUENCES");
    for (int seed = 1; seed <= (count ? strtol(count, NULL, 10) : SANITIZED ? 2 : 8); seed++)
        try_sequence(seed, checksums);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(no_sequence_of_commands_loses_anything),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
