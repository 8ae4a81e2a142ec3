// The rule for outputs: only what voicefit wrote is replaced, under a name of its format.
#include "os/path.h"
#include "support/datasets.h"
#include "support/runs.h"

#include <unistd.h>

#define SPEAK "speak voice да --threads 1 "
#define VOCODE "vocode vocoder d/0.wav --threads 1 "

static void copy_voices(void) {
    copy_fixture("glowtts-step-2.safetensors", "voice");
    copy_fixture("voice.safetensors", "vocoder");
    write_spoken_clips(2, 0.3, 0);
}

static void copy_file(const char *from, const char *to) {
    int64_t bytes = 0;
    const char *data = read_file(from, &bytes);
    write_bytes(to, data, (size_t)bytes);
}

// In place, so that any mark in it survives.
static void change_last_byte(const char *path) {
    int64_t bytes = 0;
    char *data = read_file(path, &bytes);
    data[bytes - 1] ^= 1;
    write_bytes(path, data, (size_t)bytes);
}

static void check_spared(const char *command, const char *path, const char *cause) {
    copy_file(path, "before");
    check_refusal(command, cause, "another name");
    CHECK(same_bytes(path, "before"));
}

TEST(a_file_of_the_users_is_replaced_only_with_force) {
    copy_voices();
    check_spared(SPEAK "--out d/1.wav", "d/1.wav", "did not write");
    check_spared(VOCODE "--out d/1.wav", "d/1.wav", "--force");
    check_spared("export voice --out list.txt", "list.txt", "did not write");
    write_tensors("theirs.safetensors", (given_tensor[]){{"a", 1, {1}, &(float){1}}, {0}});
    check_spared("export voice --out theirs.safetensors", "theirs.safetensors", "did not write");
    copy_test_file("fixtures/pytorch/views.stream.pt", "theirs.pt");
    check_spared("export voice --out theirs.pt", "theirs.pt", "did not write");
    voicefit_ok("export voice --out theirs.pt --force");
    voicefit_ok("speak theirs.pt да --out d/1.wav --force");
    voicefit_ok(SPEAK "--out d/1.wav");
    check_spared(VOCODE "--out d/0.wav --force", "d/0.wav", "this command reads");
}

TEST(each_output_replaces_itself_until_it_is_edited) {
    copy_voices();
    write_text("texts.txt", "audio_file|text|speaker_name\nd/0.wav|да|north\n");
    const char *replay = format("replay glowtts %s --config %s --out r.safetensors",
                                test_file("reference/glowtts-small/batch.safetensors"),
                                test_file("reference/glowtts-small/config.json"));
    const char *const outputs[][2] = {{SPEAK "--out x.wav", "x.wav"},
                                      {VOCODE "--out y.wav", "y.wav"},
                                      {"export voice --out v.safetensors", "v.safetensors"},
                                      {"export voice --out v.pth", "v.pth"},
                                      {"export vocoder --out cp/", "cp/g_00000001"},
                                      {"mels voice texts.txt --out m", "m/0.npy"},
                                      {"check d --html page.html", "page.html"},
                                      {replay, "r.safetensors"}};
    for (int i = 0; i < VF_COUNT(outputs); i++) {
        const char *command = outputs[i][0], *path = outputs[i][1];
        voicefit_ok("%s", command);
        voicefit_ok("%s", command);
        change_last_byte(path);
        check_spared(command, path, "has been changed since");
        voicefit_ok("%s --force", command);
        CHECK(!same_bytes(path, "before"));
    }
}

TEST(an_export_spares_the_files_beside_it_and_writes_none_when_refused) {
    write_clips("d", 2, 0.3);
    voicefit_ok("train hifigan d " NARROW_HIFIGAN "--out run --steps 1 --validation none");
    voicefit_ok("export run --out g_1");
    write_text("do_1", "theirs");
    check_spared("export run --out g_1", "do_1", "did not write");
    const char *const beside[] = {"g_2.config.json", "g_2.voicefit.json"};
    write_text("config.json", "{}");
    for (int i = 0; i < VF_COUNT(beside); i++) {
        write_text(beside[i], "{\"mine\": 1}");
        check_spared("export run --out g_2", beside[i], beside[i]);
        CHECK(!exists("g_2") && !exists("do_2") && unlink(beside[i]) == 0);
    }
    // Another config takes the place of our own, in a run's folder too.
    voicefit_ok("export run --out run/g_3 --set seed=1");
    voicefit_ok("export run --out run/g_3 --set seed=2");
    CHECK(number_at(parse_json(read_file("run/g_3.config.json", NULL)), "seed") == 2);
}

TEST(what_voicefit_wrote_for_another_use_is_spared) {
    copy_voices();
    voicefit_ok("prepare d --out copy");
    check_spared(SPEAK "--out copy/wavs/0.wav", "copy/wavs/0.wav", "did not write");
    voicefit_ok("export vocoder --out plain");
    check_spared(SPEAK "--out plain", "plain", "did not write");
    write_text("words.pth", "a AH0\n");
    voicefit_ok("train glowtts list.txt " NARROW_GLOWTTS "--out run --steps 1 --lexicon words.pth");
    check_spared("export run --out words.pth --force", "words.pth", "its voice needs");
}

TEST(a_link_is_the_users_and_an_empty_file_is_nobodys) {
    copy_voices();
    voicefit_ok(SPEAK "--out ours.wav");
    CHECK(symlink("ours.wav", "link.wav") == 0 && link("ours.wav", "kept.wav") == 0);
    check_spared(VOCODE "--out link.wav", "ours.wav", "symbolic link");
    voicefit_ok(VOCODE "--out ours.wav");
    CHECK(same_bytes("kept.wav", "before") && !same_bytes("ours.wav", "before"));
    write_text("tmp.Xq3z", "");
    voicefit_ok(SPEAK "--out tmp.Xq3z");
    CHECK(same_bytes("tmp.Xq3z", "kept.wav"));
}

TEST(an_export_of_release_1_is_known_without_a_signature) {
    copy_voices();
    voicefit_ok("export voice --out v.pth");
    copy_fixture("export.header", "v.pth");
    CHECK(truncate("v.pth.voicefit.json", vf_stamp_of("v.pth.voicefit.json").bytes - 33) == 0);
    voicefit_ok("export voice --out v.pth");
    voicefit_ok("text v.pth да");
}

TEST(an_ending_of_another_format_is_refused) {
    copy_voices();
    const char *const commands[][2] = {{"export voice --out", "me.gguf"},
                                       {"export voice --force --out", "me.wav"},
                                       {SPEAK "--out", "x.safetensors"},
                                       {VOCODE "--out", "x.npy"},
                                       {"check d --html", "page.PDF"}};
    for (int i = 0; i < VF_COUNT(commands); i++) {
        check_refusal(format("%s %s", commands[i][0], commands[i][1]), "names another format",
                      "End the name in");
        CHECK(!exists(commands[i][1]));
    }
    voicefit_ok("export voice --out me.v2");
}

TEST(a_dash_is_standard_output_for_audio_and_refused_for_the_rest) {
    copy_voices();
    const char *const commands[] = {format("speak voice %s --threads 1 ", quoted("да. нет.")),
                                    VOCODE};
    for (int i = 0; i < VF_COUNT(commands); i++) {
        voicefit_ok("%s --out file.wav", commands[i]);
        pid_t process = voicefit_start(format("%s --out - --profile", commands[i]));
        CHECK(voicefit_wait(process).status == 0);
        waveform file = read_sound("file.wav"), stream = read_sound(format(".%d.out", process));
        CHECK(stream.rate == file.rate && stream.count == file.count);
        assert_memory_equal(stream.samples, file.samples, (size_t)file.count * sizeof(float));
    }
    outcome refused = voicefit("speak voice 猫 --out -");
    CHECK(refused.status == 2 && !*refused.out);
    const char *const others[] = {"export voice --out", "mels voice list.txt --out",
                                  "prepare d --out", "check d --html"};
    for (int i = 0; i < VF_COUNT(others); i++)
        check_refusal(format("%s -", others[i]), "standard output", "Give a name");
    CHECK(!exists("-"));
}

TEST(the_name_of_a_text_file_is_not_spoken) {
    copy_voices();
    write_text("my notes.txt", "да");
    check_refusal(format("speak voice %s --out x.wav", quoted("my notes.txt")), "name of a file",
                  "- < 'my notes.txt'");
}

static void write_ramp(const char *path, float least, float most) {
    enum { COUNT = 80 * 40 };
    float *values = scratch_alloc(COUNT, sizeof *values);
    for (int i = 0; i < COUNT; i++)
        values[i] = least + (most - least) * (float)i / (COUNT - 1);
    write_npy(path, "{'descr': '<f4', 'fortran_order': False, 'shape': (80, 40), }", values,
              COUNT * sizeof *values);
}

TEST(mels_of_another_range_are_neither_vocoded_nor_trained_on) {
    copy_voices();
    const float ranges[][2] = {{-100, 10}, {0, 1}};
    write_text("mels.txt", "m.npy|Cat.\n");
    for (int i = 0; i < VF_COUNT(ranges); i++) {
        write_ramp("m.npy", ranges[i][0], ranges[i][1]);
        check_refusal("vocode vocoder m.npy --out x.wav", "decibels", "natural logarithms");
        check_refusal("train glowtts mels.txt " NARROW_GLOWTTS
                      "--set data.load_mel_from_disk=true --out run --steps 1",
                      "decibels", "natural logarithms");
    }
    CHECK(!exists("x.wav") && !exists("run"));
    voicefit_ok("vocode vocoder m.npy --out x.wav --allow misfits");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_file_of_the_users_is_replaced_only_with_force),
        LIST(each_output_replaces_itself_until_it_is_edited),
        LIST(an_export_spares_the_files_beside_it_and_writes_none_when_refused),
        LIST(what_voicefit_wrote_for_another_use_is_spared),
        LIST(a_link_is_the_users_and_an_empty_file_is_nobodys),
        LIST(an_export_of_release_1_is_known_without_a_signature),
        LIST(an_ending_of_another_format_is_refused),
        LIST(a_dash_is_standard_output_for_audio_and_refused_for_the_rest),
        LIST(the_name_of_a_text_file_is_not_spoken),
        LIST(mels_of_another_range_are_neither_vocoded_nor_trained_on),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
