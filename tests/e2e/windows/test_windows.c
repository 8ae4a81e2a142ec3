// voicefit.exe under Wine, and beside the program for Linux. run.sh sets the stage.
#include "prepare/transcribe/ggml.h"
#include "support/datasets.h"
#include "support/hub.h"
#include "support/runs.h"

#include <signal.h>
#include <sndfile.h>
#include <unistd.h>

#define FOLDER "Données 声音"
#define GLOWTTS "train glowtts list.txt " NARROW_GLOWTTS "--threads 2 --memory 200M --save-every 4 "
#define PROMISES BUILD_FOLDER "/windows/promises.exe"

enum { ENDED_BY_CTRL_C = 0x3A }; // the last byte of STATUS_CONTROL_C_EXIT

static outcome on_linux(const char *arguments) {
    outcome run =
        voicefit_wait(program_start(format("%s %s", quoted(BUILD_FOLDER "/voicefit"), arguments)));
    if (run.status != 0)
        FAIL("on Linux, voicefit %s: %s", arguments, last_line(run));
    return run;
}

static outcome on_windows(const char *arguments) {
    return voicefit_ok("%s", arguments);
}

static void enter(const char *folder) {
    CHECK(shell("mkdir -p '%s'", folder).status == 0 && chdir(folder) == 0);
}

static int steps_taken(const char *run) {
    return (int)json_array_size(metrics_with(run, "losses"));
}

TEST(the_system_layer_keeps_its_promises) {
    outcome run = shell("wine '" PROMISES "'");
    if (run.status != 0)
        FAIL("%s", run.err);
}

TEST(a_run_that_is_interrupted_or_killed_resumes_to_the_same_bits) {
    enter(FOLDER);
    write_spoken_clips(6, 0.6, 0);
    const char *command = GLOWTTS "--out cassée\\训练 --steps 1000", *run = "cassée/训练";
    pid_t process = voicefit_start(command);
    wait_for_step(run, 2);
    CHECK_HAS(voicefit("%s", command).err, "another process");
    CHECK(kill(process, SIGINT) == 0 && voicefit_wait(process).status == ENDED_BY_CTRL_C);
    int saved = steps_taken(run);
    CHECK(exists(checkpoint(run, saved)));

    process = voicefit_start(command);
    wait_for_step(run, saved + 6);
    CHECK(kill(process, SIGKILL) == 0 && voicefit_wait(process).status == 128 + SIGKILL);
    int last = steps_taken(run) + 3;
    CHECK_HAS(voicefit_ok("%s --steps %d", command, last).err, "resuming");
    voicefit_ok("%s --steps %d --out whole", command, last);
    CHECK(same_bytes(checkpoint(run, last), checkpoint("whole", last)));
    check_same_losses(run, "whole", 0);
}

TEST(closing_the_console_saves_the_run) {
    write_spoken_clips(4, 0.6, 0);
    outcome closed = shell("wine '" PROMISES "' close run/metrics.jsonl "
                           "\"\\\"Z:$VOICEFIT_WINDOWS/voicefit.exe\\\" " GLOWTTS
                           "--out run --steps 1000 --save-every 999\"");
    CHECK(closed.status == 0 && steps_taken("run") < 999);
    CHECK(exists(checkpoint("run", steps_taken("run"))));
}

// The folder is renamed too, so the paths that the run remembers lead nowhere.
static void check_move(outcome (*first)(const char *), outcome (*second)(const char *)) {
    enter("before");
    write_spoken_clips(6, 0.6, 0);
    CHECK(shell("tail -n 2 list.txt >held-out.txt").status == 0);
    first(GLOWTTS "--out run --steps 2 --validation held-out.txt");
    first(GLOWTTS "--out stayed --steps 4 --validation held-out.txt");
    CHECK(chdir("..") == 0 && rename("before", FOLDER) == 0 && chdir(FOLDER) == 0);
    outcome resumed = second("train glowtts list.txt --out run --steps 4");
    CHECK_HAS(resumed.err, "resuming");
    CHECK_HAS(resumed.err, FOLDER "/held-out.txt");
    CHECK(!strstr(resumed.err, "the run's clips"));
    check_same_losses("run", "stayed", 1e-4);
    first("train glowtts list.txt --out run --steps 5");
    second("speak run Hello. --out hello.wav");
}

TEST(a_run_moves_from_linux_to_windows) {
    check_move(on_linux, on_windows);
}

TEST(a_run_moves_from_windows_to_linux) {
    check_move(on_windows, on_linux);
}

static void check_same_sound(const char *first, const char *second) {
    waveform a = read_sound(first), b = read_sound(second);
    CHECK(a.count == b.count);
    double energy = 0, difference = 0;
    for (int64_t i = 0; i < a.count; i++) {
        energy += pow(a.samples[i], 2);
        difference += pow(a.samples[i] - b.samples[i], 2);
    }
    CHECK(energy > 0 && difference < 1e-4 * energy);
}

TEST(a_piper_voice_is_downloaded_and_speaks_as_on_linux_also_through_pipes) {
    write_spoken_clips(4, 1.8, 0);
    on_linux("train vits list.txt --config tiny --batch-size 2 --validation none --language fr "
             "--steps 1 --out run");
    CHECK(shell("mkdir -p hub/o/r").status == 0);
    on_linux("export run --out hub/o/r/voice.onnx");
    const char *text = "Où est le garçon? 🎤 Il a 21 ans.";
    on_linux(format("speak hub/o/r/voice.onnx %s --out linux.wav", quoted(text)));
    voicefit_ok("speak hf:o/r/voice.onnx %s --out été.wav", quoted(text));
    check_same_sound("linux.wav", "été.wav");
    write_text("text", text);
    CHECK(shell("\"$VOICEFIT\" speak hf:o/r/voice.onnx - --out - <text | cat >piped.wav").status ==
          0);
    check_same_sound("linux.wav", "piped.wav");
}

TEST(texts_are_read_as_on_linux) {
    static const char *const texts[][2] = {{"en-us", "Dr. Smith paid $12.50 in 1984. 😀"},
                                           {"de", "Größe: 2.557 Äpfel."},
                                           {"ru", "Съешь ещё 3 булки."},
                                           {"hi", "नमस्ते दुनिया"}};
    for (int i = 0; i < VF_COUNT(texts); i++) {
        const char *command =
            format("text vits %s --language %s", quoted(texts[i][1]), texts[i][0]);
        assert_string_equal(on_windows(command).out, on_linux(command).out);
    }
}

TEST(every_format_and_encoding_is_prepared_as_on_linux) {
    static const struct {
        const char *ending;
        int kind;
    } formats[] = {{"wav", SF_FORMAT_WAV | SF_FORMAT_PCM_24},
                   {"flac", SF_FORMAT_FLAC | SF_FORMAT_PCM_16},
                   {"ogg", SF_FORMAT_OGG | SF_FORMAT_VORBIS},
                   {"opus", SF_FORMAT_OGG | SF_FORMAT_OPUS},
                   {"mp3", SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III}};
    const char *list = "";
    for (int i = 0; i < VF_COUNT(formats); i++) {
        write_audio(format("é/d/%d.%s", i, formats[i].ending), voiced_sound(48000, 48000, i), 48000,
                    48000, 1, formats[i].kind);
        list = format("%sd\\%d.%s|Un caf\xE9 au lait.\r\n", list, i, formats[i].ending);
    }
    write_text("é/list.txt", list);
    on_linux("prepare é/list.txt --encoding windows-1252 --rate 22050 --out linux");
    voicefit_ok("prepare Z:%s\\é\\list.txt --encoding windows-1252 --rate 22050 --out windows\\",
                getcwd(scratch_alloc(4096, 1), 4096));
    assert_string_equal(read_file("windows/metadata.csv", NULL),
                        read_file("linux/metadata.csv", NULL));
    for (int i = 0; i < VF_COUNT(formats); i++)
        check_same_sound(format("linux/wavs/%d.wav", i), format("windows/wavs/%d.wav", i));
}

// Wine adds $WINEPATH to the PATH.
static outcome with_helpers(const char *arguments) {
    CHECK(shell("mkdir -p 'outils 工具' && for name in ffmpeg whisper-cli; do cp '%s' "
                "\"outils 工具/$name.exe\"; done",
                BUILD_FOLDER "/windows/stand_in.exe")
              .status == 0);
    return shell("WINEPATH=\"Z:$PWD/outils 工具\" \"$VOICEFIT\" %s", arguments);
}

TEST(ffmpeg_decodes_a_file_of_any_name_and_its_complaint_is_passed_on) {
    write_audio("d/0.wav", voiced_sound(22050, 22050, 1), 22050, 22050, 1,
                SF_FORMAT_WAV | SF_FORMAT_PCM_16);
    ffmpeg("-i d/0.wav -codec:a alac d/1.m4a");
    ffmpeg("-i d/0.wav -codec:a pcm_f32be d/1.au");
    CHECK(shell("cp d/1.m4a 'é 声 & %%x%%.m4a' && mv d/1.au 'é 声 & %%x%%.m4a.au' && "
                "mv d/1.m4a 坏.m4a")
              .status == 0);
    write_text("list.txt", "é 声 & %x%.m4a|It was a day.\n坏.m4a|It was a day.\n");
    CHECK(with_helpers("prepare list.txt --out copy --no-trim --allow skips").status == 0);
    CHECK_HAS(read_file("copy/skipped.tsv", NULL), "坏.m4a.au: Invalid data");
    on_linux("prepare d --out linux --no-trim --keep-textless");
    check_same_sound("linux/wavs/0.wav", "copy/wavs/é_声____x_.wav");
}

TEST(whisper_transcribes_where_no_path_is_in_the_code_page) {
    vf_ggml_header header = {VF_GGML_MAGIC, VF_MULTILINGUAL_TOKENS, .decoder.width = 32};
    write_bytes("模型.bin", &header, sizeof header);
    CHECK(truncate("模型.bin", VF_MIB) == 0);
    write_spoken_clips(2, 1, 0);
    CHECK(rename("d/1.wav", "d/声.wav") == 0);
    outcome run = with_helpers("prepare d --out '" FOLDER "' --language en --transcribe 模型.bin");
    if (run.status != 0)
        FAIL("%s", last_line(run));
    assert_string_equal(read_file(FOLDER "/metadata.csv", NULL),
                        "0|It was a day.\n声|It was a day.\n");
    CHECK(!*shell("find '" FOLDER "' -name 'whisper*'").out && exists("模型.bin"));
}

TEST(what_it_lacks_is_refused_by_name) {
    write_spoken_clips(2, 0.6, 0);
    CHECK_HAS(voicefit(GLOWTTS "--out run --device cuda").err, "nvcuda.dll");
    CHECK_HAS(shell("PMI_SIZE=2 \"$VOICEFIT\" " GLOWTTS "--out run").err,
              "The Windows build has no MPI");
    write_bytes("ggml.bin", "", 0);
    CHECK_HAS(voicefit("prepare d --out copy --language en --transcribe ggml.bin").err,
              "whisper.cpp");
    ffmpeg("-i d/0.wav clip.m4a");
    write_text("m4a.txt", "clip.m4a|Hello.\n");
    outcome audit = voicefit("check m4a.txt");
    CHECK_HAS(format("%s%s", audit.out, audit.err), "needs ffmpeg");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(the_system_layer_keeps_its_promises),
        LIST(a_run_that_is_interrupted_or_killed_resumes_to_the_same_bits),
        LIST(closing_the_console_saves_the_run),
        LIST(a_run_moves_from_linux_to_windows),
        LIST(a_run_moves_from_windows_to_linux),
        LIST_WITH_HUB(a_piper_voice_is_downloaded_and_speaks_as_on_linux_also_through_pipes),
        LIST(texts_are_read_as_on_linux),
        LIST(every_format_and_encoding_is_prepared_as_on_linux),
        LIST(ffmpeg_decodes_a_file_of_any_name_and_its_complaint_is_passed_on),
        LIST(whisper_transcribes_where_no_path_is_in_the_code_page),
        LIST(what_it_lacks_is_refused_by_name),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
