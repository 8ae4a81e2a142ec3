// `prepare`: the copy's audio and lists, long recordings, interruptions, and the user's files.
#include "support/datasets.h"
#include "support/prompts.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char *id, *source, *text;
    double start, end;
} listed_piece;

typedef struct {
    listed_piece *items;
    int count;
} listed_pieces;

// From both lists, which must agree with each other and with the files.
static listed_pieces pieces_in(const char *folder) {
    char *rows = read_file(format("%s/metadata.csv", folder), NULL);
    char *sources = read_file(format("%s/sources.tsv", folder), NULL);
    listed_pieces all = {scratch_alloc((int64_t)strlen(rows) / 2, sizeof(listed_piece))};
    while (*rows) {
        listed_piece *p = &all.items[all.count++];
        p->id = strsep(&rows, "|");
        p->text = strsep(&rows, "\n");
        assert_string_equal(strsep(&sources, "\t"), p->id);
        p->source = strsep(&sources, "\t");
        p->start = strtod(strsep(&sources, "\t"), NULL);
        p->end = strtod(strsep(&sources, "\n"), NULL);
        SF_INFO info = {0};
        SNDFILE *file = sf_open(format("%s/wavs/%s.wav", folder, p->id), SFM_READ, &info);
        CHECK(file && info.channels == 1 && info.format == PCM);
        CHECK_NEAR((double)info.frames / info.samplerate, p->end - p->start, 1e-5);
        sf_close(file);
    }
    CHECK(!*sources);
    return all;
}

// A tone within the spans, and silence around them.
static void write_tones(const char *path, int rate, double seconds, float level,
                        const vf_span *spans, int count) {
    int64_t length = (int64_t)(seconds * rate);
    float *samples = scratch_alloc(length, sizeof *samples);
    for (int k = 0; k < count; k++)
        for (int64_t i = llround(spans[k].start * rate); i < llround(spans[k].end * rate); i++)
            samples[i] = (float)(level * sin(2 * VF_PI * 400 * (double)i / rate));
    write_audio(path, samples, length, rate, 1, FLOAT);
}

static double peak_of(const char *path) {
    waveform s = read_sound(path);
    double peak = 0;
    for (int64_t i = 0; i < s.count; i++)
        peak = fmax(peak, fabsf(s.samples[i]));
    return peak;
}

TEST(a_clip_is_resampled_and_trimmed_and_its_source_is_listed) {
    write_tones("d/a.wav", 48000, 14, 0.5F, &(vf_span){2, 4}, 1);
    write_text("d/a.txt", "One tone.");
    voicefit_ok("prepare d --out out --rate 16000");
    assert_string_equal(read_file("out/metadata.csv", NULL), "a|One tone.\n");
    assert_string_equal(read_file("out/sources.tsv", NULL), "a\td/a.wav\t1.950000\t4.050000\n");
    waveform s = read_sound("out/wavs/a.wav");
    CHECK(s.rate == 16000 && s.count == 33600);
    for (int i = 2000; i < 31000; i++)
        CHECK_NEAR(s.samples[i], 0.5 * sin(2 * VF_PI * 400 * (1.95 + i / 16000.0)), 1e-4);
    voicefit_ok("prepare d --out whole --no-trim --max-seconds 20");
    CHECK(read_sound("whole/wavs/a.wav").count == (int64_t)14 * 22050);
}

TEST(levels_are_kept_saturated_or_normalised) {
    write_tones("d/loud.wav", 16000, 1, 1.5F, &(vf_span){0, 1}, 1);
    write_tones("d/soft.wav", 16000, 1, 0.01F, &(vf_span){0, 1}, 1);
    CHECK_HAS(voicefit_ok("prepare d --out kept --rate 16000").err,
              "1 clip with samples over full scale");
    waveform s = read_sound("kept/wavs/loud.wav"), source = read_sound("d/loud.wav");
    for (int i = 0; i < 16000; i++)
        CHECK_NEAR(s.samples[i], fmax(-1, fmin(source.samples[i], 32767 / 32768.0)), 0.51 / 32768);
    CHECK_NEAR(peak_of("kept/wavs/soft.wav"), 0.01, 1e-4);
    voicefit_ok("prepare d --out peak --normalize peak");
    voicefit_ok("prepare d --out even --normalize loudness --rate 16000");
    for (int i = 0; i < 2; i++) {
        CHECK_NEAR(peak_of(format("peak/wavs/%s.wav", i ? "loud" : "soft")), 0.95, 1e-4);
        CHECK_NEAR(peak_of(format("even/wavs/%s.wav", i ? "loud" : "soft")),
                   sqrt(2) * pow(10, -23 / 20.0), 1e-3);
    }
}

TEST(ids_are_safe_and_distinct_and_the_copy_reads_back_the_same) {
    const char *const files[] = {"d/7/a|b",    "d/7/x",       "d/8/X",   "d/8/wavs/x",
                                 "d/9/wavs/x", "d/9/x-p0001", "d/9/語 1"};
    for (int i = 0; i < VF_COUNT(files); i++) {
        write_clip(format("%s.wav", files[i]), 1);
        write_text(format("%s.txt", files[i]), format("%d|\"a\"\"b\"", i));
    }
    write_clip("d/9/textless.wav", 1);
    voicefit_ok("prepare d --out out --rate 16000");
    check_reading(
        "out", "piper",
        "out/wavs/a_b.wav|7|1.000|0|\"a\"\"b\"\nout/wavs/x.wav|7|1.000|1|\"a\"\"b\"\n"
        "out/wavs/8_X.wav|8|1.000|2|\"a\"\"b\"\nout/wavs/wavs_x.wav|8|1.000|3|\"a\"\"b\"\n"
        "out/wavs/wavs_x_2.wav|9|1.000|4|\"a\"\"b\"\nout/wavs/x_p0001.wav|9|1.000|5|\"a\"\"b\"\n"
        "out/wavs/語_1.wav|9|1.000|6|\"a\"\"b\"\n");
    CHECK_HAS(read_file("out/skipped.tsv", NULL), "d/9/textless.wav\t0\tit has no text");
    voicefit_ok("prepare d --out out --rate 16000 --keep-textless");
    CHECK_HAS(read_file("out/metadata.csv", NULL), "\ntextless|9|\n");
    CHECK(!exists("out/skipped.tsv"));
}

TEST(a_slice_that_ends_within_a_word_goes_on_to_the_pause) {
    write_tones("d/a.wav", 16000, 6, 0.5F, (vf_span[]){{0.5, 2}, {2.3, 3}, {3.5, 6}}, 3);
    write_text("d/wav.scp", "a a.wav\n");
    write_text("d/segments", "cut a 0 1.8\nwhole a 2.2 3.4\nendless a 3.4 4.5\n");
    voicefit_ok("prepare d --out out --rate 16000");
    assert_string_equal(read_file("out/sources.tsv", NULL),
                        "cut\td/a.wav\t0.450000\t2.050000\nwhole\td/a.wav\t2.250000\t3.050000\n"
                        "endless\td/a.wav\t3.450000\t4.500000\n");
}

TEST(cues_become_pieces_with_their_speakers_and_their_last_words) {
    write_tones("d/talk.wav", 16000, 9, 0.5F, (vf_span[]){{1, 3}, {4, 5}, {6, 8}}, 3);
    write_text(
        "d/talk.vtt",
        "WEBVTT\n\n00:01.000 --> 00:02.800\n<v Ann>The gate\n\n"
        "00:04.100 --> 00:04.900\n<v Bob>was open.\n\n00:06.000 --> 00:07.700\n<v Ann>No.\n");
    voicefit_ok("prepare d --out out");
    assert_string_equal(read_file("out/metadata.csv", NULL),
                        "talk-p0001|Ann|The gate\ntalk-p0002|Bob|was open.\ntalk-p0003|Ann|No.\n");
    listed_pieces all = pieces_in("out");
    const vf_span want[] = {{0.95, 3.05}, {3.95, 5.05}, {5.95, 8.05}};
    for (int i = 0; i < VF_COUNT(want); i++) {
        CHECK_NEAR(all.items[i].start, want[i].start, 0.03);
        CHECK_NEAR(all.items[i].end, want[i].end, 0.03);
    }
}

// Returns the share of the cuts that are right.
static double judge_split(const char *folder, const joined_prompts *joined, double max_seconds) {
    listed_pieces all = pieces_in(folder);
    int byte = 0, cuts = 0, right = 0;
    double listed_bytes = 0;
    for (int i = 0; i < all.count; i++) {
        const listed_piece *p = &all.items[i];
        const char *place = strstr(joined->text + byte, p->text);
        CHECK(p->end - p->start <= max_seconds && *p->text && place);
        if (i && place == joined->text + byte) { // or else a doubtful piece was left out between
            cuts++;
            right += is_cut_at_join(joined, p[-1].end, p->start, byte);
        }
        byte = (int)(place - joined->text + strlen(p->text) + 1);
        listed_bytes += (double)strlen(p->text) + 1;
    }
    CHECK(listed_bytes > 0.85 * (double)strlen(joined->text) &&
          all.count > joined->seconds / max_seconds / 2);
    return (double)right / cuts;
}

TEST(joined_prompts_are_cut_at_the_right_words_in_english_and_spanish) {
    const char *const languages[] = {"en", "es"};
    for (int i = 0; i < VF_COUNT(languages); i++) {
        write_text(format("%s/talk.wav", languages[i]), "");
        joined_prompts joined =
            join_prompts(format("%s/talk.wav", languages[i]),
                         (prompt_recipe){languages[i], 300, 41, 0.1, 0.4, 0.001});
        write_text(format("%s/talk.txt", languages[i]), joined.text);
        voicefit_ok("prepare %s --out out%d --language %s --max-seconds 8", languages[i], i,
                    languages[i]);
        CHECK(judge_split(format("out%d", i), &joined, 8) >= 0.95);
    }
    check_refusal("prepare en --out other --language elvish", "no language \"elvish\"", "--voices");
    CHECK(!exists("other"));
}

TEST(a_lists_text_is_kept_as_written_when_subtitles_guide_the_cuts) {
    write_tones("d/talk.wav", 16000, 9, 0.5F, (vf_span[]){{1, 3}, {4, 5}, {6, 8}}, 3);
    write_text("d/metadata.csv",
               "talk|\"Go,\" he said. Nobody came, and so we all went home. The end!\n");
    write_text("d/talk.srt",
               "1\n00:00:01,000 --> 00:00:03,000\ngo\n\n2\n00:00:04,000 --> 00:00:05,000\n"
               "he said nobody came and so we all went home the\n\n3\n00:00:06,000 --> "
               "00:00:08,000\nend\n");
    voicefit_ok("prepare d --out out --max-seconds 3");
    assert_string_equal(
        read_file("out/metadata.csv", NULL),
        "talk-p0001|\"Go,\"\ntalk-p0002|he said. Nobody came, and so we all went home. The\n"
        "talk-p0003|end!\n");
}

TEST(a_cut_without_a_pause_is_listed_as_unsure) {
    write_tones("d/drone.wav", 16000, 9, 0.5F, &(vf_span){0, 9}, 1);
    CHECK_HAS(voicefit_ok("prepare d --out out --max-seconds 5").err, "out/doubts.tsv");
    listed_pieces all = pieces_in("out");
    CHECK(all.count == 2 && all.items[0].start == 0 && all.items[0].end == all.items[1].start &&
          all.items[1].end == 9);
    CHECK_HAS(read_file("out/doubts.tsv", NULL), "drone-p0002\td/drone.wav\t");
}

TEST(an_hour_is_split_within_256_mib) {
    if (SANITIZED)
        skip();
    write_text("d/talk.wav", "");
    joined_prompts joined =
        join_prompts("d/talk.wav", (prompt_recipe){"en", 3600, 5, 0.1, 0.4, 0.001});
    write_text("d/talk.txt", joined.text);
    CHECK(voicefit_ok("prepare d --out out --rate 8000").peak_bytes < 256 * VF_MIB);
    CHECK(judge_split("out", &joined, 11) >= 0.95);
}

static void check_same_copy(const char *a, const char *b) {
    listed_pieces all = pieces_in(a);
    CHECK(same_bytes(format("%s/metadata.csv", a), format("%s/metadata.csv", b)) &&
          same_bytes(format("%s/sources.tsv", a), format("%s/sources.tsv", b)));
    for (int i = 0; i < all.count; i++)
        CHECK(same_bytes(format("%s/wavs/%s.wav", a, all.items[i].id),
                         format("%s/wavs/%s.wav", b, all.items[i].id)));
    CHECK_SKIPS(parse_json(voicefit_ok("check %s --json", b).out), NULL);
}

static ino_t file_number(const char *path) {
    struct stat facts;
    CHECK(stat(path, &facts) == 0);
    return facts.st_ino;
}

#define SLOWLY "prepare d --allow misfits --rate 96000 --max-seconds 2 --out"

TEST(an_interrupted_run_goes_on_to_the_same_files) {
    write_clip("d/00.wav", 5);
    write_text("d/00.txt", "The gate was open, and nobody came to shut it until the morning.");
    for (int i = 1; i < 60; i++)
        CHECK(link("d/00.wav", format("d/%02d.wav", i)) == 0 &&
              link("d/00.txt", format("d/%02d.txt", i)) == 0);
    voicefit_ok(SLOWLY " whole");
    const int signals[] = {SIGKILL, SIGINT};
    for (int i = 0; i < VF_COUNT(signals); i++) {
        pid_t process = voicefit_start(format(SLOWLY " out%d --threads 1", i));
        while (!exists(format("out%d/wavs/02-p0001.wav", i)))
            usleep(500);
        kill(process, signals[i]);
        CHECK(voicefit_wait(process).status == 128 + signals[i] &&
              !exists(format("out%d/metadata.csv", i)));
        const char *finished = format("out%d/wavs/00-p0001.wav", i),
                   *journal = format("out%d/.prepare/journal", i);
        ino_t before = file_number(finished);
        // As a power cut might leave them.
        CHECK(truncate(format("out%d/wavs/01-p0002.wav", i), 0) == 0);
        FILE *file = fopen(journal, "a");
        CHECK(file && fputs("0123\thalf a li", file) >= 0 && fclose(file) == 0);
        CHECK_HAS(voicefit_ok(SLOWLY " out%d", i).err, "going on");
        CHECK(file_number(finished) == before);
        check_same_copy("whole", format("out%d", i));
    }
}

TEST(a_second_run_follows_changes_in_the_dataset) {
    write_second_clips("d/a.wav d/b.wav d/c.wav");
    voicefit_ok("prepare d --out d/clean");
    write_clip("d/b.wav", 2);
    write_clip("d/e.wav", 1);
    CHECK(unlink("d/c.wav") == 0);
    CHECK_HAS(voicefit_ok("prepare d --out d/clean --force").err, "1 of 3 were done");
    CHECK_SKIPS(
        check_reading(
            "d/clean", "ljspeech",
            "d/clean/wavs/a.wav||1.000|\nd/clean/wavs/b.wav||2.000|\nd/clean/wavs/e.wav||1.000|\n"),
        NULL);
}

TEST(an_id_that_passes_to_another_clip_and_back_gets_the_right_audio) {
    write_tones("d/bob/1.wav", 16000, 1, 0.5F, &(vf_span){0, 1}, 1);
    voicefit_ok("prepare d --out out --rate 16000");
    write_tones("d/ann/1.wav", 16000, 1, 0.25F, &(vf_span){0, 1}, 1);
    voicefit_ok("prepare d --out out --rate 16000 --force");
    CHECK(unlink("d/ann/1.wav") == 0);
    voicefit_ok("prepare d --out out --rate 16000 --force");
    CHECK(peak_of("out/wavs/1.wav") == 0.5 && !exists("out/wavs/bob_1.wav"));
}

TEST(a_first_row_that_looks_like_a_header_is_read_back_as_a_row) {
    write_second_clips("d/audio.wav");
    write_text("d/audio.txt", "Text");
    voicefit_ok("prepare d --out out");
    check_reading("out", "ljspeech", "out/wavs/audio.wav||1.000|Text\n");
}

TEST(sound_without_a_cue_and_a_cue_without_sound_are_left_out_with_a_word) {
    write_tones("d/talk.wav", 16000, 12, 0.5F, (vf_span[]){{1, 3}, {7, 11}}, 2);
    write_text("d/talk.srt", "1\n00:00:01,000 --> 00:00:03,000\nOnly this.\n\n"
                             "2\n00:00:13,000 --> 00:00:14,000\nToo late.\n");
    CHECK_HAS(voicefit_ok("prepare d --out out").err, "leaving out 4.0 s of sound");
    assert_string_equal(read_file("out/metadata.csv", NULL), "talk|Only this.\n");
    CHECK_HAS(read_file("out/skipped.tsv", NULL), "d/talk.srt\t6\tits times lie past the end");
}

TEST(no_file_of_the_users_is_replaced) {
    write_second_clips("d/a.wav other/a.wav");
    write_text("theirs/metadata.csv", "mine");
    voicefit_ok("prepare d --out out");
    check_refusal("prepare d --out d", "is the dataset itself", "new folder");
    check_refusal("prepare d --out d/a.wav", "is a file", "Give a folder");
    check_refusal("prepare d --out theirs", "did not write", "empty folder");
    check_refusal("prepare other --out out", "was prepared with DATA", "another --out");
    check_refusal("prepare d --out out --rate 8000", "--rate 22050", "another --out");
    write_text("out/metadata.csv", "a|My own words.\n");
    voicefit_ok("prepare d --out out");
    assert_string_equal(read_file("out/metadata.csv", NULL), "a|My own words.\n");
    assert_string_equal(read_file("theirs/metadata.csv", NULL), "mine");
    check_refusal("prepare d --out x --max-seconds 0", "--max-seconds 0", "from 1");
    check_refusal("prepare missing --out x", "cannot find the dataset", "Give a folder");
    CHECK(!exists("x"));
}

TEST(a_copy_of_format_1_is_still_known) {
    write_second_clips("d/a.wav");
    char folder[4096];
    const char *record = read_file(test_file("fixtures/format-1/prepare-record.json"), NULL);
    const char *hole = strstr(record, "FOLDER");
    write_text("out/.prepare/record.json",
               format("%.*s%s%s", (int)(hole - record), record, getcwd(folder, sizeof folder),
                      hole + strlen("FOLDER")));
    write_text("out/metadata.csv", "a|\n");
    voicefit_ok("prepare d --out out");
    CHECK(pieces_in("out").count == 1);
}

TEST(transcribing_without_whisper_says_what_to_install) {
    write_second_clips("d/a.wav");
    setenv("VOICEFIT_WHISPER", "/nowhere/whisper-cli", true);
    outcome run = voicefit("prepare d --out out --transcribe model.bin");
    unsetenv("VOICEFIT_WHISPER");
    CHECK(run.status == 2 && !exists("out"));
    CHECK_HAS(run.err, "whisper");
}

TEST(whisper_tiny_gives_words_only_to_the_clips_without) {
    if (!exists(BUILD_FOLDER "/whisper/bin/whisper-cli") || !exists(BUILD_FOLDER "/whisper-tiny"))
        skip();
    write_clip("d/own.wav", 1);
    write_text("d/own.txt", "My own words.");
    CHECK(symlink("/usr/share/asterisk/sounds/en_US_f_Allison/auth-thankyou.wav", "d/thanks.wav") ==
          0);
    const char *command =
        "prepare d --out out --language en --transcribe " BUILD_FOLDER "/whisper-tiny";
    CHECK_HAS(voicefit_ok("%s", command).err, "1 piece transcribed");
    listed_pieces all = pieces_in("out");
    CHECK(all.count == 2 && strcasestr(all.items[1].text, "thank you"));
    assert_string_equal(all.items[0].text, "My own words.");
    CHECK(!strstr(voicefit_ok("%s", command).err, "transcript "));
    assert_string_equal(pieces_in("out").items[1].text, all.items[1].text);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_clip_is_resampled_and_trimmed_and_its_source_is_listed),
        LIST(levels_are_kept_saturated_or_normalised),
        LIST(ids_are_safe_and_distinct_and_the_copy_reads_back_the_same),
        LIST(a_slice_that_ends_within_a_word_goes_on_to_the_pause),
        LIST(cues_become_pieces_with_their_speakers_and_their_last_words),
        LIST(joined_prompts_are_cut_at_the_right_words_in_english_and_spanish),
        LIST(a_lists_text_is_kept_as_written_when_subtitles_guide_the_cuts),
        LIST(a_cut_without_a_pause_is_listed_as_unsure),
        LIST(an_hour_is_split_within_256_mib),
        LIST(an_interrupted_run_goes_on_to_the_same_files),
        LIST(a_second_run_follows_changes_in_the_dataset),
        LIST(an_id_that_passes_to_another_clip_and_back_gets_the_right_audio),
        LIST(a_first_row_that_looks_like_a_header_is_read_back_as_a_row),
        LIST(sound_without_a_cue_and_a_cue_without_sound_are_left_out_with_a_word),
        LIST(no_file_of_the_users_is_replaced),
        LIST(a_copy_of_format_1_is_still_known),
        LIST(transcribing_without_whisper_says_what_to_install),
        LIST(whisper_tiny_gives_words_only_to_the_clips_without),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
