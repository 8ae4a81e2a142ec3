// A budget holds while reading, planning and refusing, and a machine's settings are respected.
#include "os/path.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "support/tortoise_files.h"

#include <sched.h>
#include <unistd.h>

#define TRAIN "train glowtts list.txt " NARROW_GLOWTTS "--steps 1 --out r "

static void check_within(outcome run, long mebibytes) {
    if (!SANITIZED && run.peak_bytes > mebibytes * VF_MIB)
        FAIL("%.1f MiB of %ld: %s", (double)run.peak_bytes / VF_MIB, mebibytes, last_line(run));
}

// Runs the command in the minimum budget that its refusal names.
static void check_least_budget(const char *command) {
    long least = least_named_by(voicefit("%s --memory 1M", command));
    check_within(voicefit_ok("%s --memory %ldM", command, least), least);
}

static void append_text(const char *path, const char *text, int times) {
    FILE *file = fopen(path, "a");
    while (times--)
        fputs(text, file);
    fclose(file);
}

TEST(a_huge_text_is_read_within_the_budget) {
    write_spoken_clips(12, 0.3, 0);
    write_clip("e.wav", 1);
    append_text("list.txt", "e.wav|", 1);
    append_text("list.txt", "777777777 ", 100000);
    // The sanitizers' code is larger.
    outcome run = voicefit_ok(TRAIN "--threads 1 --memory %dM", SANITIZED ? 128 : 64);
    check_within(run, 64);
    CHECK_HAS(run.err, "over the limit of 64 KiB");

    for (int i = 0; i < 12; i++)
        write_text(format("d/%d.txt", i), "A cat.");
    append_text("d/0.txt", "So it was, then.", (8 << 20) / 16 - 1);
    check_least_budget("train glowtts d " NARROW_GLOWTTS "--steps 1 --threads 1 --out prose");
    write_text("d/0.txt", "");
    append_text("d/0.txt", "777777777 ", 6000); // just under the limit
    check_least_budget("train glowtts d " NARROW_GLOWTTS "--steps 1 --threads 1 --out numbers");
}

TEST(cover_art_of_a_speakers_recording_is_counted) {
    write_spoken_clips(2, 0.3, 0);
    write_tortoise_files();
    voicefit_ok("train tortoise list.txt " NARROW_TORTOISE "--steps 1 --out t");
    ffmpeg("-f lavfi -i color=s=2200x2200 "
           "-frames:v 1 -compression_level 0 art.png");
    ffmpeg("-i d/0.wav -i art.png -map 0 -map 1 -map 1 -map 1 -c:v copy -disposition:v "
           "attached_pic me.flac");
    check_least_budget("speak t hi --speaker me.flac --threads 1 --out a.wav");
    // Ogg has it in a comment, which libsndfile holds.
    CHECK(shell("(echo ';FFMETADATA1'; printf art=; base64 -w0 art.png | tr -d =) >tags").status ==
          0);
    ffmpeg("-i d/0.wav -i tags -map_metadata 1 me.ogg");
    check_least_budget("speak t hi --speaker me.ogg --threads 1 --out a.wav");
    outcome refusal = voicefit("speak t hi --speaker me.ogg --threads 1 --out a.wav --memory 26M");
    CHECK(refusal.status == 3);
    check_within(refusal, 26);
}

TEST(a_refusal_keeps_to_the_budget) {
    write_spoken_clips(4, 2, 0);
    voicefit_ok(TRAIN);
    write_clips("many", 1, 0.4);
    shell("for i in {1..1100}; do cp many/0.wav many/$i.wav; done");
    const struct {
        const char *command;
        long mebibytes;
    } cases[] = {
        {"train glowtts list.txt --config tiny --set data.hop_length=1 --out no", 100},
        {"speak r hi --set data.hop_length=1 --out no.wav", 100},
        {"plan hifigan many --config tiny --threads 1 --batch-size 1024", 30},
        {"plan tacotron2 list.txt --config tiny --set hop_length=1", 40},
        {"mels r list.txt --set data.hop_length=1 --out no", 40},
    };
    for (int i = 0; i < VF_COUNT(cases); i++) {
        outcome run = voicefit("%s --memory %ldM", cases[i].command, cases[i].mebibytes);
        CHECK(run.status == 3);
        CHECK_HAS(run.err, "--memory ");
        check_within(run, cases[i].mebibytes);
    }
}

TEST(wearing_out_a_disk_is_refused) {
    if (SANITIZED) // which makes full-size plans slow
        skip();
    write_clips("d", 17, 0.3);
    const char *flags = "hifigan d --device cpu --memory 1G --steps 1000000";
    outcome plan = voicefit("plan %s --json", flags);
    CHECK(plan.status == 2 && json_is_false(json_object_get(parse_json(plan.out), "fits")));
    check_refusal(format("train %s --out r", flags), "TB to the disk", "--allow wear");
    CHECK(!exists("r"));
    voicefit_ok("plan %s --allow wear", flags);
    voicefit_ok("plan %s --minutes 60", flags);
}

TEST(a_ram_disk_counts_as_memory) {
    if (SANITIZED || !vf_disk_of("/dev/shm").is_memory)
        skip();
    write_clips("d", 17, 0.3);
    const char *plan = "plan hifigan d --device cpu --memory 300M --steps 2";
    voicefit_ok("%s --out r", plan);
    CHECK(voicefit("%s --out /dev/shm/voicefit-never-written", plan).status == 3);
    CHECK(voicefit("%s --out r --spill-dir /dev/shm", plan).status == 3);
}

TEST(a_run_on_a_network_disk_spills_to_a_local_one) {
    if (SANITIZED)
        skip();
    write_clips("d", 17, 0.3);
    shell("mkdir drive scratch");
    outcome plan = voicefit_with("NETWORK=drive TMPDIR=$PWD/scratch",
                                 "plan hifigan d --device cpu --memory 1G --steps 2 --out drive");
    CHECK_HAS(plan.out, "/scratch");
    CHECK(!strstr(plan.out, "drive"));
}

static double planned_peak(const char *variables, const char *flags) {
    outcome plan = shell("%s $VOICEFIT plan hifigan d " NARROW_HIFIGAN "--device cpu --json %s",
                         variables, flags);
    return number_at(parse_json(plan.out), "peak");
}

// Each thread shows in the plan's peak.
TEST(openmps_variables_neither_hide_cores_nor_are_ignored) {
    write_clips("d", 3, 0.3);
    double one = planned_peak("", "--threads 1"), all = planned_peak("", "");
    if (one == all)
        skip();
    CHECK(planned_peak("OMP_PROC_BIND=true", "") == all);
    CHECK(planned_peak("OMP_PLACES=cores", "") == all);
    CHECK(planned_peak("OMP_NUM_THREADS=1", "") == one);
    CHECK(planned_peak("OMP_THREAD_LIMIT=1", "") == one);
}

TEST(too_small_a_stack_or_a_thread_that_cannot_start_is_explained) {
    if (SANITIZED) // which takes stacks of its own
        skip();
    write_spoken_clips(3, 0.3, 0);
    const char *const cases[][2] = {{"ulimit -s 128", "ulimit -s 8192"},
                                    {"ulimit -v 400000", "cannot start a thread"}};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        outcome run = shell("%s; $VOICEFIT " TRAIN "--threads 200 --device cpu", cases[i][0]);
        CHECK(run.status == 1 || run.status == 2);
        CHECK_HAS(run.err, cases[i][1]);
    }
}

TEST(a_folder_that_many_links_reach_is_read_once) {
    write_clips("d/0/1/2/3/4/5", 2, 0.3);
    shell("cd d; for level in 0 1 2 3 4 5; do for i in {a..t}; do ln -s $level $i; done; cd "
          "$level; done");
    outcome run = shell("timeout 60 $VOICEFIT check d --json");
    CHECK(run.status == 0 && number_at(parse_json(run.out), "clips") == 2);
}

TEST(the_longest_names_can_be_written) {
    write_spoken_clips(3, 0.3, 0);
    const char *name = format("%0245d", 7);
    voicefit_ok(TRAIN "--out %s", name);
    voicefit_ok("speak %s hi --out %s.wav", name, name);
    voicefit_ok("export %s --out %.243s.safetensors", name, name);
    CHECK(read_sound(format("%s.wav", name)).count > 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_huge_text_is_read_within_the_budget),
        LIST(cover_art_of_a_speakers_recording_is_counted),
        LIST(a_refusal_keeps_to_the_budget),
        LIST(wearing_out_a_disk_is_refused),
        LIST(a_ram_disk_counts_as_memory),
        LIST(a_run_on_a_network_disk_spills_to_a_local_one),
        LIST(openmps_variables_neither_hide_cores_nor_are_ignored),
        LIST(too_small_a_stack_or_a_thread_that_cannot_start_is_explained),
        LIST(a_folder_that_many_links_reach_is_read_once),
        LIST(the_longest_names_can_be_written),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
