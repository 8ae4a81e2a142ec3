// Names from the hub, wherever the program takes a voice or weights.
#include "prepare/transcribe/ggml.h"
#include "support/hub.h"
#include "support/runs.h"
#include "support/tortoise_files.h"
#include "support/tortoise_models.h"
#include "support/xtts_files.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define HIFIGAN "hifigan list.txt " NARROW_HIFIGAN "--batch-size 2 --validation none "

static void publish_vocoder(void) {
    write_spoken_clips(2, 0.6, 0);
    voicefit_ok("train " HIFIGAN "--out first --steps 1");
    CHECK(shell("mkdir -p hub/o/r").status == 0);
    voicefit_ok("export first --out hub/o/r/vocoder.safetensors");
}

TEST(a_voice_and_a_vocoder_from_the_hub_speak_as_their_files_do) {
    publish_vocoder();
    voicefit_ok("train glowtts list.txt " NARROW_GLOWTTS "--out glow --steps 1 --validation none");
    voicefit_ok("export glow --out hub/o/r/voice.safetensors");
    voicefit_ok(
        "speak hub/o/r/voice.safetensors Hi. --vocoder hub/o/r/vocoder.safetensors --out a.wav");
    assert_string_equal(hub_requests(), "");
    assert_string_equal(voicefit_ok("text hf:o/r/voice.safetensors Hi.").out,
                        voicefit_ok("text glow Hi.").out);
    voicefit_ok(
        "speak hf:o/r/voice.safetensors Hi. --vocoder hf:o/r/vocoder.safetensors --out b.wav");
    CHECK(same_bytes("a.wav", "b.wav"));
}

TEST(xtts_speaks_from_the_hub_and_fetches_nothing_that_only_training_needs) {
    write_xtts_files();
    write_spoken_clips(2, 0.6, 0);
    voicefit_ok("train xtts list.txt " NARROW_XTTS "--out run --steps 1 --validation none");
    voicefit_ok("speak run Hi. --speaker d --out a.wav");
    voicefit_ok("export run --out hub/o/r");
    write_text("hub/o/r/speakers_xtts.pth", "unread");
    write_text("hub/o/r/dvae.pth", "unread");
    CHECK(shell("rm -r run vocab.json hub/o/r/*.voicefit.json").status == 0);
    voicefit_ok("speak hf:o/r Hi. --speaker d --out b.wav");
    CHECK(same_bytes("a.wav", "b.wav"));
    CHECK(exists(SNAPSHOT "/speakers_xtts.pth") && !exists(SNAPSHOT "/dvae.pth"));
}

TEST(a_download_keeps_the_budget_and_does_not_change_the_plan) {
    publish_vocoder();
    const char *plan = "plan " HIFIGAN "--init hf:o/r/vocoder.safetensors --json --memory 200M";
    double peak = number_at(parse_json(voicefit_ok("%s", plan).out), "minimum");
    CHECK(peak == number_at(parse_json(voicefit_ok("%s", plan).out), "minimum"));

    const char *vocode = "vocode hf:o/r/vocoder.safetensors d/0.wav --out a.wav --no-spill";
    long least = least_named_by(voicefit("%s --memory 1M", vocode));
    CHECK(shell("rm -r home").status == 0);
    outcome refusal = voicefit("%s --memory 12M", vocode);
    CHECK(refusal.status == 3);
    CHECK_HAS(refusal.err, "a download does not fit in 12.0 MiB");
    if (!SANITIZED)
        CHECK(voicefit_ok("%s --memory %ldM", vocode, least).peak_bytes <= least * VF_MIB);
}

TEST(a_run_remembers_the_name_and_resumes_without_hub_or_cache) {
    publish_vocoder();
    const char *train = "train " HIFIGAN "--out run --init hf:o/r/vocoder.safetensors";
    voicefit_ok("%s --steps 1", train);
    CHECK_HAS(read_file("run/run.json", NULL), "\"hf:o/r/vocoder.safetensors\"");
    CHECK(shell("rm -r home").status == 0);
    set_mishaps("{}");
    voicefit_ok("%s --steps 2", train);
    voicefit_ok("train hifigan list.txt --out run --steps 3");
    CHECK_HAS(steps_of(metrics_with("run", "step")), "3 ");
    CHECK_HAS(voicefit("train hifigan list.txt --out run --init hf:o/other").err,
              "did not begin from hf:o/other. Leave");
    assert_string_equal(hub_requests(), "");
}

TEST(a_continued_checkpoint_brings_its_other_files) {
    publish_vocoder();
    voicefit_ok("export first --out hub/o/r/g_00000001");
    voicefit_ok("vocode hf:o/r/g_00000001 d/0.wav --out a.wav");
    CHECK(exists(SNAPSHOT "/config.json") && !exists(SNAPSHOT "/do_00000001"));
    voicefit_ok("plan " HIFIGAN "--continue hf:o/r/g_00000001");
    CHECK(same_bytes(SNAPSHOT "/do_00000001", "hub/o/r/do_00000001"));
}

TEST(tortoise_takes_only_the_networks_that_it_needs_from_the_hub) {
    write_narrow_models();
    write_spoken_clips(1, 0.6, 0);
    const char *flags = "Red. --config whole.yaml --speaker d";
    voicefit_ok("speak models %s --models models --out a.wav", flags);
    CHECK(shell("mkdir -p hub/o/r/data && mv models/tokenizer.json hub/o/r/data && "
                "mv models hub/o/r/.models && rm hub/o/r/.models/rlg_auto.pth")
              .status == 0);
    const char *speak =
        format("speak hf:o/r/.models/autoregressive.pth %s --models hf:o/r --out b.wav", flags);
    voicefit_ok("%s", speak);
    CHECK(same_bytes("a.wav", "b.wav") && !exists(SNAPSHOT "/.models/rlg_diffuser.pth"));
    set_mishaps("{}");
    voicefit_ok("%s", speak);
    assert_string_equal(hub_requests(), "");

    CHECK_HAS(voicefit("%s --speaker random", speak).err, "hf:o/r has no rlg_auto.pth");
    stop_hub();
    CHECK_HAS(voicefit("%s --speaker random", speak).err, "rlg_auto.pth is not in the cache");
}

TEST(a_config_may_name_files_on_the_hub) {
    write_tortoise_files();
    write_spoken_clips(2, 0.6, 0);
    CHECK(shell("mkdir -p hub/o/r && mv dvae.safetensors tokenizer.json hub/o/r").status == 0);
    const char *train = "train tortoise list.txt " NARROW_TORTOISE "--batch-size 2 --out run "
                        "--set dvae=hf:o/r/dvae.safetensors --set tokenizer=hf:o/r/tokenizer.json";
    voicefit_ok("%s --steps 1", train);
    set_mishaps("{}");
    voicefit_ok("%s --steps 2", train);
    voicefit_ok("train tortoise list.txt --out run --steps 3");
    assert_string_equal(hub_requests(), "");
}

TEST(prepare_takes_whisper_from_the_hub) {
    write_clips("d", 1, 1);
    write_text("whisper",
               "#!/bin/sh\n"
               "while [ $# -gt 0 ]; do\n"
               "    [ \"$1\" = --output-file ] && echo '[00:00.00] Hello there.' >\"$2.lrc\"\n"
               "    shift\n"
               "done\n");
    write_bytes("hub/o/r/ggml.bin",
                &(vf_ggml_header){VF_GGML_MAGIC, VF_MULTILINGUAL_TOKENS, .decoder.width = 32},
                sizeof(vf_ggml_header));
    CHECK(chmod("whisper", 0755) == 0 && truncate("hub/o/r/ggml.bin", VF_MIB) == 0);
    setenv("VOICEFIT_WHISPER", "./whisper", true);
    outcome run = voicefit_ok("prepare d --out out --language en --transcribe hf:o/r");
    CHECK_HAS(run.err, "downloading hf:o/r/ggml.bin (1.0 MiB)");
    CHECK_HAS(run.err, "1 piece transcribed");
}

TEST(ctrl_c_stops_a_stalled_download_and_keeps_its_part) {
    write_bytes("hub/o/r/w.bin", scratch_alloc(50000, 1), 50000);
    set_mishaps("{\"stall_at\": 20000}");
    setenv("HF_HUB_DOWNLOAD_TIMEOUT", "600", true);
    pid_t process =
        voicefit_start("replay hifigan batch --init hf:o/r/w.bin --out out.safetensors");
    for (int i = 0; i < 500 && !*shell("find home -name '*.incomplete' -size 20000c").out; i++)
        usleep(20000);
    CHECK(kill(process, SIGINT) == 0);
    outcome stopped = voicefit_wait(process);
    CHECK(stopped.status == 128 + SIGINT && !*stopped.out);
    CHECK_HAS(stopped.err, "The same command goes on with the download");
    CHECK(*shell("find home -name '*.incomplete' -size 20000c").out);
}

TEST(only_training_fetches_the_dvae_of_a_published_folder) {
    write_xtts_files();
    write_spoken_clips(2, 0.6, 0);
    voicefit_ok("train xtts list.txt " NARROW_XTTS "--out base --steps 1 --validation none");
    voicefit_ok("export base --out hub/o/r");
    CHECK(shell("rm vocab.json && mv dvae.safetensors hub/o/r/dvae.pth && "
                "mv norms.safetensors hub/o/r/mel_stats.pth")
              .status == 0);
    voicefit_ok("text hf:o/r Red.");
    CHECK(exists(SNAPSHOT "/vocab.json") && !exists(SNAPSHOT "/dvae.pth"));
    voicefit_ok("train xtts list.txt --init hf:o/r --out run --steps 1 --validation none");
    CHECK(same_bytes(SNAPSHOT "/dvae.pth", "hub/o/r/dvae.pth"));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST_WITH_HUB(a_voice_and_a_vocoder_from_the_hub_speak_as_their_files_do),
        LIST_WITH_HUB(xtts_speaks_from_the_hub_and_fetches_nothing_that_only_training_needs),
        LIST_WITH_HUB(a_download_keeps_the_budget_and_does_not_change_the_plan),
        LIST_WITH_HUB(a_run_remembers_the_name_and_resumes_without_hub_or_cache),
        LIST_WITH_HUB(a_continued_checkpoint_brings_its_other_files),
        LIST_WITH_HUB(tortoise_takes_only_the_networks_that_it_needs_from_the_hub),
        LIST_WITH_HUB(a_config_may_name_files_on_the_hub),
        LIST_WITH_HUB(only_training_fetches_the_dvae_of_a_published_folder),
        LIST_WITH_HUB(prepare_takes_whisper_from_the_hub),
        LIST_WITH_HUB(ctrl_c_stops_a_stalled_download_and_keeps_its_part),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
