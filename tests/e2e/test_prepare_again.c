// `prepare` loses nothing that a copy holds, and lists nothing that should not be trained on.
#include "support/datasets.h"
#include "support/prompts.h"
#include "support/runs.h"

#include <unistd.h>

#define PREPARE "prepare d --out out --rate 8000 --threads 1"

static const char *list(void) {
    return read_file("out/metadata.csv", NULL);
}

static void prepare_three(void) {
    write_second_clips("d/a.wav d/b.wav d/c.wav");
    write_text("d/metadata.csv", "a|One.\nb|Two.\nc|Six.\n");
    voicefit_ok(PREPARE);
}

static void edit_clip(const char *id) {
    int64_t bytes = 0;
    write_clip("edited.wav", 0.7);
    const char *data = read_file("edited.wav", &bytes);
    write_bytes(format("out/wavs/%s.wav", id), data, (size_t)bytes);
}

TEST(an_edited_clip_and_the_orphans_are_kept_until_force) {
    prepare_three();
    edit_clip("a");
    CHECK(unlink("d/b.wav") == 0 && unlink("d/c.wav") == 0);
    for (int i = 0; i < 2; i++) {
        const char *said = voicefit_ok(PREPARE).err;
        CHECK(same_bytes("out/wavs/a.wav", "edited.wav"));
        CHECK_HAS(said, "1 clip edited in the copy: kept");
        CHECK_HAS(said, "2 clips whose source is gone");
        check_reading("out", "ljspeech",
                      "out/wavs/a.wav||0.700|One.\nout/wavs/b.wav||1.000|Two.\n"
                      "out/wavs/c.wav||1.000|Six.\n");
    }
    voicefit_ok(PREPARE " --force");
    CHECK_SKIPS(check_reading("out", "ljspeech", "out/wavs/a.wav||1.000|One.\n"), NULL);
}

TEST(rows_that_were_edited_deleted_or_added_stay_so_while_the_rest_follow_the_dataset) {
    prepare_three();
    write_clip("out/wavs/mine.wav", 1);
    write_text("out/metadata.csv", "a|Won.\r\nc|Six.\r\nmine|Own.\r\n");
    write_clip("d/e.wav", 1);
    write_text("d/metadata.csv", "a|Uno.\nb|Two.\nc|Ten.\ne|New.\n");
    for (int i = 0; i < 2; i++) {
        const char *said = voicefit_ok(PREPARE).err;
        assert_string_equal(list(), "a|Won.\nc|Ten.\ne|New.\nmine|Own.\n");
        CHECK_HAS(said, "2 rows edited");
        CHECK_HAS(said, "1 row deleted");
    }
    write_text("out/metadata.csv", "a|Won.|won\n");
    check_refusal(PREPARE, "is no longer ID|text", "--force");
    assert_string_equal(list(), "a|Won.|won\n");
}

TEST(an_edit_keeps_its_own_text_when_its_source_becomes_another_recording) {
    prepare_three();
    edit_clip("a");
    write_text("out/metadata.csv", "a|One.\nb|Too.\nc|Six.\n");
    write_clip("d/a.wav", 1.2);
    write_clip("d/b.wav", 1.2);
    write_text("d/metadata.csv", "a|Other.\nb|Words.\nc|Six.\n");
    CHECK_HAS(voicefit_ok(PREPARE).err, "d/a.wav has changed, but so has out/wavs/a.wav");
    check_reading("out", "ljspeech",
                  "out/wavs/c.wav||1.000|Six.\nout/wavs/a.wav||0.700|One.\n"
                  "out/wavs/b.wav||1.000|Too.\n");
    CHECK(unlink("out/wavs/a.wav") == 0);
    voicefit_ok(PREPARE);
    CHECK_HAS(list(), "a|Other.\n");
}

TEST(an_orphans_id_goes_to_no_other_recording) {
    write_clip("d/bob/1.wav", 1);
    voicefit_ok(PREPARE);
    CHECK(unlink("d/bob/1.wav") == 0);
    write_clip("d/ann/1.wav", 2);
    voicefit_ok(PREPARE);
    CHECK(read_sound("out/wavs/1.wav").count == 8000 &&
          read_sound("out/wavs/ann_1.wav").count == 16000);
    const char *before = list();
    CHECK(chdir("d") == 0);
    voicefit_ok("prepare . --out ../out --rate 8000");
    CHECK(chdir("..") == 0);
    assert_string_equal(list(), before);
}

TEST(a_report_with_notes_in_it_is_not_replaced) {
    prepare_three();
    write_text("out/doubts.tsv", "my notes");
    check_refusal(PREPARE, "doubts.tsv has been edited", "Move it away");
}

static void copy_old_copy(void) {
    const char *const files[] = {"d/a.wav",     "d/b.wav",         "d/c.wav",    "d/metadata.csv",
                                 "wavs/a.wav",  "wavs/b.wav",      "wavs/c.wav", "metadata.csv",
                                 "sources.tsv", ".prepare/journal"};
    for (int i = 0; i < VF_COUNT(files); i++) {
        bool is_source = files[i][1] == '/';
        copy_fixture(format("prepared/%s%s", is_source ? "" : "copy/", files[i]),
                     format("%s%s", is_source ? "" : "out/", files[i]));
    }
    const char *record =
        read_file(test_file("fixtures/format-1/prepared/copy/.prepare/record.json"), NULL);
    const char *hole = strstr(record, "FOLDER");
    char folder[4096];
    write_text("out/.prepare/record.json",
               format("%.*s%s%s", (int)(hole - record), record, getcwd(folder, sizeof folder),
                      hole + strlen("FOLDER")));
}

// Every file has a new time, as after any copying, and only one has been edited.
TEST(a_copy_of_release_1_opens_whole_and_goes_on) {
    copy_old_copy();
    check_reading("out", "ljspeech",
                  "out/wavs/a.wav||0.300|One.\nout/wavs/b.wav||0.300|Two.\n"
                  "out/wavs/c.wav||0.300|Six.\n");
    edit_clip("b");
    CHECK(unlink("d/c.wav") == 0);
    write_clip("d/e.wav", 0.3);
    write_text("d/metadata.csv", "a|Won.\nb|Two.\ne|New.\n");
    CHECK_HAS(voicefit_ok(PREPARE).err, "1 clip edited in the copy");
    CHECK(same_bytes("out/wavs/b.wav", "edited.wav"));
    check_reading("out", "ljspeech",
                  "out/wavs/a.wav||0.300|Won.\nout/wavs/b.wav||0.700|Two.\n"
                  "out/wavs/e.wav||0.300|New.\nout/wavs/c.wav||0.300|Six.\n");
    CHECK_HAS(voicefit_ok(PREPARE).err, "3 of 3 were done");
}

TEST(splits_survive_in_the_copy_and_in_a_copy_of_that) {
    write_second_clips("d/a.wav d/b.wav d/c.wav d/e.wav");
    write_text("d/train.txt", "a.wav|One.\nb.wav|Two.\n");
    write_text("d/val.txt", "c.wav|Six.\n");
    write_text("d/test.txt", "e.wav|Ten.\n");
    voicefit_ok(PREPARE);
    CHECK(unlink("d/e.wav") == 0);
    voicefit_ok(PREPARE);
    voicefit_ok("prepare out --out again");
    const char *const copies[] = {"out", "out/metadata.csv", "again"};
    for (int i = 0; i < VF_COUNT(copies); i++)
        CHECK_HAS(
            voicefit_ok("train glowtts %s " NARROW_GLOWTTS "--out run%d --steps 1", copies[i], i)
                .err,
            "not training on the 2 clips");
    assert_string_equal(read_file("again/splits.tsv", NULL), "c\tvalidation\ne\ttest\n");
}

static joined_prompts record_talk(const char *path, double seconds, int seed) {
    write_text(path, "");
    return join_prompts(path, (prompt_recipe){"en", seconds, seed, 0.1, 0.4, 0.001});
}

TEST(a_recording_with_another_passages_text_gives_no_clips) {
    record_talk("d/talk.wav", 40, 1);
    write_text("d/talk.txt", record_talk("other.wav", 40, 2).text);
    check_refusal(PREPARE, "sounds like its transcript", "--allow misfits");
    write_text("d/true.txt", record_talk("d/true.wav", 30, 3).text);
    CHECK_HAS(voicefit_ok(PREPARE).err, "speech and text do not match");
    CHECK(strstr(list(), "true-p0001") && !strstr(list(), "talk-"));
    CHECK_HAS(read_file("out/skipped.tsv", NULL), "talk-p0001, from");
    CHECK_SKIPS(parse_json(voicefit_ok("check out --json").out), NULL);
    voicefit_ok(PREPARE " --allow misfits");
    CHECK(strstr(list(), "talk-p0001") && exists("out/wavs/talk-p0001.wav"));
}

TEST(a_text_that_goes_astray_halfway_keeps_its_first_half) {
    joined_prompts talk = record_talk("d/talk.wav", 80, 4);
    int half = talk.prompts[talk.count / 2].words.first;
    write_text("d/talk.txt",
               format("%.*s%s", half, talk.text, record_talk("other.wav", 40, 5).text));
    voicefit_ok(PREPARE);
    int bytes = 0;
    for (char *rows = read_file("out/metadata.csv", NULL); *rows;) {
        strsep(&rows, "|");
        const char *text = strsep(&rows, "\n");
        CHECK_HAS(format("%.*s", half, talk.text), text);
        bytes += (int)strlen(text);
    }
    CHECK(bytes > half / 2);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(an_edited_clip_and_the_orphans_are_kept_until_force),
        LIST(rows_that_were_edited_deleted_or_added_stay_so_while_the_rest_follow_the_dataset),
        LIST(an_edit_keeps_its_own_text_when_its_source_becomes_another_recording),
        LIST(an_orphans_id_goes_to_no_other_recording),
        LIST(a_report_with_notes_in_it_is_not_replaced),
        LIST(a_copy_of_release_1_opens_whole_and_goes_on),
        LIST(splits_survive_in_the_copy_and_in_a_copy_of_that),
        LIST(a_recording_with_another_passages_text_gives_no_clips),
        LIST(a_text_that_goes_astray_halfway_keeps_its_first_half),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
