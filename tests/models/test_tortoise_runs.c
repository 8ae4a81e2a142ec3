// Training Tortoise and speaking with it, from the command line.
#include "formats/torch.h"
#include "prepare/transcribe/ggml.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "support/tortoise_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRAIN "train tortoise list.txt " NARROW_TORTOISE
#define GPT "--set networks.gpt.kwargs."

static void set_up(int clips) {
    write_tortoise_files();
    write_spoken_clips(clips, 0.6, 0);
}

static double loss_at(const char *run, size_t index) {
    return loss_of_step(run, index, "mel_ce");
}

static json_t *setting(const char *run, const char *key) {
    json_t *value = parse_json(read_file(format("%s/config.json", run), NULL));
    for (const char *dot = NULL; (dot = strchr(key, '.')); key = dot + 1)
        value = json_object_getn(value, key, (size_t)(dot - key));
    return json_object_get(value, key);
}

TEST(an_originals_config_is_read_with_its_second_file_and_its_own_defaults) {
    set_up(3);
    write_text("training/tom/train.yaml",
               "name: 'tom'\ngpu_ids: [0]\nfp16: False\nbitsandbytes: True\n"
               "datasets:\n"
               "  train:\n    name: training\n    path: ./gone.txt\n    fetcher_mode: ['lj']\n"
               "    tokenizer_vocab: ./tokenizer.json # beside training/\n"
               "  val: {batch_size: 1}\n"
               "steps:\n  gpt_train:\n    training: gpt\n"
               "    optimizer_params:\n      lr: !!float 1e-4\n"
               "    injectors:\n"
               "      paired_to_mel: {type: t, in: wav, mel_norm_file: norms.safetensors}\n"
               "      to_codes:\n        dvae_config: \"../../dvae.yaml\"\n"
               "      paired_fwd_text: {generator: gpt}\n"
               "    losses: {text_ce: {type: direct, weight: .02, key: loss_text_ce}}\n"
               "networks:\n  gpt:\n    which_model_G: unified_voice2\n"
               "    kwargs: {layers: 1, model_dim: 8, checkpointing: True}\n"
               "path:\n  # resume_state: 0.state\n"
               "train: {niter: 2, val_freq: 9, gen_lr_steps: []}\n"
               "logger: {visuals: [gen, mel], save_checkpoint_freq: 1}\n");
    CHECK(chdir("d") == 0);
    const char *train = "train tortoise ../list.txt --config ../training/tom/train.yaml";
    CHECK_HAS(voicefit_ok("%s --out ../a", train).err, "moments in 8 bits");
    voicefit_ok("%s --out ../a --set train.niter=3", train);
    voicefit_ok("%s --out ../b --optimizer-bits 32 --set train.ema_enabled=False", train);
    CHECK(chdir("..") == 0);
    assert_string_equal(steps_of(metrics_with("a", "losses")), "1 2 3 ");
    CHECK(exists(checkpoint("a", 1)));
    const struct {
        const char *run, *key, *json;
    } wanted[] = {{"a", "numerics.optimizer_bits", "8"},
                  {"b", "numerics.optimizer_bits", "32"},
                  {"a", "train.ema_enabled", "true"},
                  {"b", "train.ema_enabled", "false"},
                  {"a", "start_step", "-1"},
                  {"a", "networks.gpt.kwargs.heads", "8"},
                  {"a", "steps.gpt_train.optimizer_params.lr", "1e-4"},
                  {"a", "steps.gpt_train.losses.text_ce.weight", "0.02"}};
    for (int i = 0; i < VF_COUNT(wanted); i++)
        if (!json_equal(setting(wanted[i].run, wanted[i].key),
                        json_array_get(parse_json(format("[%s]", wanted[i].json)), 0)))
            FAIL("%s of %s is not %s", wanted[i].key, wanted[i].run, wanted[i].json);
}

TEST(what_lies_outside_the_recipe_is_refused) {
    set_up(2);
    const char *const cases[][3] = {
        {"--set fp16=true", "fp16 is true", "--precision bf16"},
        {"--set steps.gpt_train.optimizer=lion", "\"lion\"", "\"adamw\""},
        {"--set train.default_lr_scheme=CosineAnnealingLR_Restart", "Cosine", "MultiStepLR"},
        {"--set train.restarts=[9]", "train.restarts", "be null"},
        {"--set lr=1", "unknown key", "steps.gpt_train.optimizer_params.lr"},
        {"--set steps.gpt_train=1", "is a section", "steps.gpt_train.KEY=VALUE"},
        {GPT "heads=3", "model_dim is 16", "3 heads"},
        {GPT "max_mel_tokens=30", "max_wav_length", "max_mel_tokens"},
        {GPT "start_mel_token=29", "30 codes", "raise them"},
        {"--language de", "text.language", "tokenizer"}};
    for (int i = 0; i < VF_COUNT(cases); i++)
        check_refusal(format(TRAIN "--out run %s", cases[i][0]), cases[i][1], cases[i][2]);
    CHECK(!exists("run"));
}

TEST(a_missing_or_wrong_file_is_explained_before_anything_is_written) {
    set_up(2);
    const char *const cases[][3] = {
        {"--set dvae=null", "a copy that you already have", "--set dvae=FILE"},
        {"--set dvae=gone.pth", "no file gone.pth", "--set dvae=FILE"},
        {"--set dvae=norms.safetensors", "encoder.0.0.weight is absent", "dvae_config"},
        {"--set dvae_config=gone.yml", "no file gone.yml", "Check the path"},
        {"--set tokenizer=null", "its tokenizer", "--set tokenizer=FILE"},
        {"--set mel_norms=null", "mel_norms.pth", "--set mel_norms=FILE"},
        {"--set mel_norms=dvae.safetensors", "holds no mel norms", "--set mel_norms=FILE"},
        {"--set mel_norms=tokenizer.json", "holds no mel norms", "--set mel_norms=FILE"}};
    for (int i = 0; i < VF_COUNT(cases); i++)
        check_refusal(format(TRAIN "--out run %s", cases[i][0]), cases[i][1], cases[i][2]);
    CHECK_HAS(
        voicefit_ok("plan tortoise list.txt --out run " NARROW_TORTOISE "--set dvae=null").err,
        "training would be refused");
    CHECK_HAS(voicefit_ok("check list.txt --model tortoise " NARROW_TORTOISE).out,
              "minimum budget of tortoise");
    CHECK(!exists("run"));
}

TEST(clips_over_the_limits_come_with_the_command_that_splits_them) {
    set_up(2);
    write_clip("d/long.wav", 3);
    write_text("list.txt", format("%sd/long.wav|A long one, and then some more of it.\n",
                                  read_file("list.txt", NULL)));
    const char *said = voicefit("plan tortoise list.txt " NARROW_TORTOISE).err;
    CHECK_HAS(said, "d/long.wav lasts 3.0 s");
    CHECK_HAS(said, "leaving out 1 clip (3.0 s)");
    CHECK_HAS(said, "`voicefit prepare list.txt --out DIR --max-seconds 2`");
    said = voicefit("plan tortoise list.txt " NARROW_TORTOISE
                    "--set datasets.train.max_wav_length=88200 --set "
                    "datasets.train.max_text_length=16")
               .err;
    CHECK_HAS(said, "--max-seconds 1`");
}

static void check_computed(int step, int count) {
    CHECK_HAS(voicefit_ok(TRAIN "--out run --steps %d", step).err,
              format("codes of 4 clips: %d computed now", count));
}

TEST(codes_are_computed_once_and_again_only_after_a_change) {
    set_up(4);
    check_computed(1, 4);
    check_computed(2, 0);
    int64_t bytes = 0;
    char *cache = read_file("run/codes.cache", &bytes);
    cache[40] ^= 1;
    write_bytes("run/codes.cache", cache, (size_t)bytes - 3);
    check_computed(3, 2);
    voicefit_ok(TRAIN "--out whole --steps 3");
    check_same_tensors(checkpoint("whole", 3), checkpoint("run", 3), "", 0);

    write_clip("d/1.wav", 0.9);
    check_computed(4, 1);
    write_dvae("dvae.safetensors", "narrow.yaml", 1);
    check_computed(5, 0);
    write_dvae("dvae.safetensors", "narrow.yaml", 2);
    check_refusal(TRAIN "--out run --steps 6", "codes of another DVAE", "--allow new-data");
    CHECK_HAS(voicefit_ok(TRAIN "--out run --steps 6 --allow new-data").err, "4 computed now");
    voicefit_ok(TRAIN "--out other --steps 1");
    CHECK(loss_at("other", 0) != loss_at("whole", 0));
}

// As after unpacking an archive.
TEST(files_alike_in_name_size_and_time_keep_their_own_codes_when_the_dataset_moves) {
    write_tortoise_files();
    const struct timespec times[] = {{1000}, {1000}};
    for (int take = 1; take <= 2; take++) {
        const char *path = format("data/take%d/clip.wav", take);
        write_bytes(path, "", 0);
        write_audio(path, voiced_sound(15000, 22050, take), 15000, 22050, 1, PCM);
        CHECK(utimensat(AT_FDCWD, path, times, 0) == 0);
    }
    write_text("data/list.txt", "take1/clip.wav|A red one.\ntake2/clip.wav|A red one.\n");
    const char *flags = NARROW_TORTOISE "--batch-size 2 --validation none";
    voicefit_ok("train tortoise data/list.txt %s --out whole --steps 2", flags);
    voicefit_ok("train tortoise data/list.txt %s --out run --steps 1", flags);
    CHECK(rename("data", "moved") == 0);
    CHECK_HAS(voicefit_ok("train tortoise ./moved/list.txt %s --out run --steps 2", flags).err,
              "0 computed now");
    check_same_losses("whole", "run", 0);
}

TEST(a_silent_clip_is_left_out_with_a_word) {
    set_up(4);
    write_audio("d/2.wav", scratch_alloc(15000, sizeof(float)), 15000, 22050, 1, PCM);
    CHECK_HAS(voicefit_ok(TRAIN "--out run --steps 1 --validation none --allow skips").err,
              "2.wav is silent");
    CHECK(isfinite(loss_at("run", 0)));
}

TEST(a_dvae_far_larger_than_the_model_keeps_to_the_least_budget) {
    set_up(2);
    write_text("dvae.yaml", "path: {pretrain_model_dvae: dvae.safetensors}\n"
                            "networks: {dvae: {kwargs: {hidden_dim: 320, num_tokens: 30}}}\n");
    write_dvae("dvae.safetensors", "narrow.yaml", 1);
    long least = least_named_by(voicefit(TRAIN "--out run --memory 1M --device cpu"));
    outcome run = voicefit_ok(TRAIN "--out run --steps 1 --memory %ldM --device cpu", least);
    double stepping = number_at(metrics_of_step("run", 0), "rss");
    CHECK(SANITIZED ||
          (run.peak_bytes <= least * VF_MIB && stepping < (double)(run.peak_bytes - 25 * VF_MIB)));
}

TEST(with_dropout_and_uneven_chunks_the_least_budget_gives_the_same_losses) {
    set_up(7);
    const char *train =
        TRAIN GPT "tortoise_compat=false " GPT "model_dim=64 --set "
                  "datasets.train.conditioning_length=30000 --validation none --steps 3";
    CHECK_HAS(voicefit_ok("%s --out ample", train).err, "at no cost");
    CHECK_HAS(voicefit_ok("%s --out least --memory min", train).err, "at a time");
    check_same_losses("ample", "least", 1e-4);
}

static double distance(const char *file, const char *name, const char *other_file,
                       const char *other_name) {
    numbers a = read_tensor(file, name), b = read_tensor(other_file, other_name);
    double most = 0;
    for (int64_t i = 0; i < a.count; i++)
        most = fmax(most, fabsf(a.values[i] - b.values[i]));
    return most;
}

TEST(lora_starts_as_the_voice_is_and_trains_only_its_adapters) {
    set_up(3);
    voicefit_ok(TRAIN "--out base --steps 2");
    voicefit_ok(TRAIN "--out whole --init base --steps 1");
    voicefit_ok(TRAIN "--out lora --init base --steps 15 --lora 4");
    CHECK_NEAR(loss_at("lora", 0), loss_at("whole", 0), 1e-6);
    CHECK(loss_at("lora", 14) < loss_at("lora", 0) - 0.05);
    const char *const frozen[] = {"gpt.", "conditioning_encoder.", "mel_", "text_", "final_norm."};
    for (int i = 0; i < VF_COUNT(frozen); i++)
        check_same_tensors(checkpoint("base", 2), checkpoint("lora", 15), frozen[i], 0);
    CHECK(read_tensor(checkpoint("lora", 15), "lora.gpt.h.1.mlp.c_fc.weight.up").count == 4L * 64);

    const char *plan = "plan tortoise list.txt --set tokenizer=tokenizer.json --json --lora 16 "
                       "--set networks.gpt.kwargs.layers=3 --precision bf16 --no-spill";
    const json_t *ledger = json_object_get(parse_json(voicefit_ok("%s", plan).out), "ledger");
    double parameters = 421526786 - 27 * (12 * 1024 * 1024 + 13 * 1024.0);
    CHECK(number_at(ledger, "weights") < 2.4 * parameters);
    CHECK(number_at(ledger, "optimizer") == 2 * 4 * 3 * 16 * 16 * 1024);
}

TEST(adapters_keep_their_scale_under_another_config) {
    set_up(3);
    voicefit_ok(TRAIN "--out first --steps 1 --lora 4 --set lora.alpha=64");
    voicefit_ok(TRAIN "--out second --steps 1 --init first --lora 4");
    CHECK(json_number_value(setting("second", "lora.alpha")) == 64);
    CHECK(json_number_value(setting("second", "lora.rank")) == 4);
}

TEST(an_export_leaves_no_average_of_another_voice_beside_it) {
    set_up(3);
    voicefit_ok(TRAIN "--out averaged --steps 1 --set train.ema_enabled=true");
    voicefit_ok(TRAIN "--out plain --steps 1 --set train.ema_enabled=false");
    voicefit_ok("export averaged --out voice.pth");
    outcome refusal = voicefit("export plain --out voice.pth");
    CHECK(refusal.status == 2);
    CHECK_HAS(refusal.err, "voice_ema.pth");
}

TEST(plan_counts_the_wear_over_the_configs_steps) {
    set_up(3);
    const char *plan =
        "plan tortoise list.txt " NARROW_TORTOISE GPT "model_dim=256 --memory min --device cpu";
    check_refusal(format("%s --set train.niter=5000000", plan), "5000000 steps would write",
                  "--allow wear");
}

TEST(the_moving_average_follows_the_weights_from_where_they_began) {
    set_up(3);
    voicefit_ok(TRAIN "--out base --steps 1");
    voicefit_ok(TRAIN "--out run --init base --steps 1 --set train.ema_enabled=true --set "
                      "train.ema_rate=0.75");
    const char *name = "mel_head.weight", *average = "optimizer.average.mel_head.weight";
    double moved = distance(checkpoint("base", 1), name, checkpoint("run", 1), name);
    CHECK(moved > 1e-3);
    CHECK_NEAR(distance(checkpoint("base", 1), name, checkpoint("run", 1), average), moved / 4,
               1e-6);
}

// A new model's blocks add nothing, so with Tortoise's skip they change nothing either.
TEST(the_inference_skip_passes_a_blocks_input_by_its_norm) {
    write_tortoise_files();
    copy_test_file("reference/tortoise-small/batch.safetensors", "batch.safetensors");
    copy_test_file("reference/tortoise-small/config.json", "config.json");
    const char *replay = "replay tortoise batch.safetensors --config config.json --set "
                         "steps.gpt_train.optimizer_params.lr=0";
    voicefit_ok("%s --out skip.safetensors " GPT "inference_skip=true", replay);
    voicefit_ok("%s --out norm.safetensors", replay);
    const float *mel = read_tensor("batch.safetensors", "paired_conditioning_mel").values;
    const float *kernel =
        read_tensor("skip.safetensors", "weight/conditioning_encoder.init.weight").values;
    double entry =
        read_tensor("skip.safetensors", "weight/conditioning_encoder.init.bias").values[0];
    for (int64_t band = 0; band < 80; band++)
        entry += kernel[band] * mel[band * 11];
    CHECK_NEAR(read_tensor("skip.safetensors", "out/conditioning").values[0], entry, 1e-5);
    CHECK(distance("skip.safetensors", "out/conditioning", "norm.safetensors", "out/conditioning") >
          0.1);
}

TEST(a_preview_takes_its_voice_from_recordings) {
    set_up(5);
    voicefit_ok(TRAIN "--out run --steps 3");
    outcome spoken = voicefit_ok("speak run Red. --out a.wav --memory min");
    CHECK_HAS(spoken.err, "speaking as 3 recordings in run/voice");
    CHECK_HAS(spoken.err, "--models DIR gives full quality");
    waveform sound = read_sound("a.wav");
    CHECK(sound.rate == 22050 && sound.count % 1024 == 0 && sound.count <= 12L * 1024);
    voicefit_ok("speak run Red. --out b.wav --speaker run/voice");
    voicefit_ok("speak run Red. --out c.wav --seed 2");
    CHECK(same_bytes("a.wav", "b.wav") && !same_bytes("a.wav", "c.wav"));

    voicefit_ok("export run --out voice.safetensors");
    check_refusal("speak voice.safetensors Red. --out d.wav", "no recording", "--speaker PATH");
    CHECK_HAS(voicefit_ok("speak voice.safetensors Red. --out d.wav --speaker d/0.wav").err,
              "1 recording in d/0.wav");
    check_refusal("speak run Red. --out d/0.wav --speaker d/0.wav", "would replace", "name");
    check_refusal("speak run Red. --out dvae.safetensors", "would replace", "name");
    check_refusal("speak run Red. --out e.wav --speaker tom", "--speaker tom", "an audio file");
    check_refusal("speak run Red. --out e.wav --vocoder run", "another kind", "--models");
    CHECK(remove("dvae.safetensors") == 0);
    check_refusal("speak run Red. --out e.wav", "no file", "--set dvae=FILE");
}

// It hears the same words in every file.
static void install_whisper(void) {
    write_text("whisper",
               "#!/bin/sh\n"
               "while [ $# -gt 0 ]; do\n"
               "    [ \"$1\" = --output-file ] && echo '[00:00.00] One of the nine.' >\"$2.lrc\"\n"
               "    shift\n"
               "done\n");
    write_bytes("whisper.bin",
                &(vf_ggml_header){VF_GGML_MAGIC, VF_MULTILINGUAL_TOKENS, .decoder.width = 32},
                sizeof(vf_ggml_header));
    CHECK(chmod("whisper", 0755) == 0 && truncate("whisper.bin", VF_MIB) == 0 &&
          setenv("VOICEFIT_WHISPER", "./whisper", true) == 0);
}

TEST(nine_recordings_without_text_become_a_checkpoint_for_tortoise) {
    set_up(2);
    voicefit_ok(TRAIN "--out pretrained --steps 1");
    voicefit_ok("export pretrained --out autoregressive.pth");
    for (int i = 0; i < 9; i++)
        write_clip(format("tom/%d.%s", i, i % 2 ? "flac" : "wav"), 1 + 0.1 * i);
    const char *train = "--out run " NARROW_TORTOISE "--init autoregressive.pth --steps 12";
    check_refusal(format("train tortoise tom %s", train), "no transcripts", "prepare --transcribe");

    install_whisper();
    voicefit_ok("prepare tom --out clips --transcribe whisper.bin");
    unsetenv("VOICEFIT_WHISPER");
    CHECK_HAS(voicefit_ok("train tortoise clips %s", train).err, "batch from 128 to 8");
    CHECK(loss_at("run", 11) < 0.7 * loss_at("run", 0));
    const json_t *validations = metrics_with("run", "validation");
    CHECK(number_at(json_array_get(validations, 1), "validation") <
          number_at(json_array_get(validations, 0), "validation"));

    voicefit_ok("export run --out tom.pth");
    vf_error error = {0};
    vf_file file;
    vf_torch saved;
    CHECK_OK(vf_file_open(&file, "tom.pth", &error) && vf_torch_open(&saved, &file, &error), error);
    CHECK(vf_py_kind_of(&saved.pickle, vf_py_member(&saved.pickle, saved.root,
                                                    "mel_head.weight")) == VF_PY_TENSOR);
    vf_torch_close(&saved);
    vf_file_close(&file);
    voicefit_ok("speak run Nine. --out run.wav");
    voicefit_ok("speak tom.pth Nine. --out tom.wav --speaker run/voice " NARROW_TORTOISE);
    CHECK(same_bytes("run.wav", "tom.wav"));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(an_originals_config_is_read_with_its_second_file_and_its_own_defaults),
        LIST(what_lies_outside_the_recipe_is_refused),
        LIST(a_missing_or_wrong_file_is_explained_before_anything_is_written),
        LIST(clips_over_the_limits_come_with_the_command_that_splits_them),
        LIST(codes_are_computed_once_and_again_only_after_a_change),
        LIST(files_alike_in_name_size_and_time_keep_their_own_codes_when_the_dataset_moves),
        LIST(a_silent_clip_is_left_out_with_a_word),
        LIST(a_dvae_far_larger_than_the_model_keeps_to_the_least_budget),
        LIST(with_dropout_and_uneven_chunks_the_least_budget_gives_the_same_losses),
        LIST(lora_starts_as_the_voice_is_and_trains_only_its_adapters),
        LIST(adapters_keep_their_scale_under_another_config),
        LIST(an_export_leaves_no_average_of_another_voice_beside_it),
        LIST(plan_counts_the_wear_over_the_configs_steps),
        LIST(the_moving_average_follows_the_weights_from_where_they_began),
        LIST(the_inference_skip_passes_a_blocks_input_by_its_norm),
        LIST(a_preview_takes_its_voice_from_recordings),
        LIST(nine_recordings_without_text_become_a_checkpoint_for_tortoise),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
