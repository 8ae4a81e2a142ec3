// Training XTTS from Coqui's files, and exporting it, from the command line.
#include "config/config.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "support/xtts_files.h"

#define BRIEFLY " --steps 1 --threads 1 --validation none "
#define TRAIN "train xtts list.txt " NARROW_XTTS BRIEFLY
#define PLAN "plan xtts --threads 1 --allow skips "
#define LICENCE "only non-commercial use"

static void set_up(void) {
    write_xtts_files();
    write_spoken_clips(4, 0.6, 0);
}

static json_t *setting(const char *folder, const char *key) {
    return vf_config_lookup(parse_json(read_file(format("%s/config.json", folder), NULL)), key);
}

static bool is_said_once(outcome run, const char *words) {
    const char *first = strstr(run.err, words);
    return first && !strstr(first + 1, words);
}

static void write_published_folder(void) {
    set_up();
    voicefit_ok(TRAIN "--out base");
    voicefit_ok("export base --out published");
    CHECK(shell("rm published/*.voicefit.json vocab.json && mv dvae.safetensors published/dvae.pth "
                "&& mv norms.safetensors published/mel_stats.pth")
              .status == 0);
}

TEST(a_run_takes_the_published_folder_whole_and_then_outlives_it) {
    write_published_folder();
    CHECK(is_said_once(voicefit_ok("train xtts list.txt --init published --out run" BRIEFLY),
                       LICENCE));
    check_same_tensors(checkpoint("base", 1), checkpoint("run", 1), "hifigan_decoder.", 0);
    voicefit_ok("export run --out whole");
    CHECK(same_bytes("whole/dvae.pth", "published/dvae.pth") && exists("whole/mel_stats.pth"));
    voicefit_ok("export run --out whole");

    CHECK(shell("rm -r published && mv run moved").status == 0);
    CHECK(is_said_once(voicefit_ok("speak moved Red. --out a.wav"), LICENCE));
    voicefit_ok("export moved --out voice");
    CHECK(same_bytes("voice/vocab.json", "whole/vocab.json"));
    assert_string_equal(json_string_value(setting("voice", "model")), "xtts");
    voicefit_ok("speak voice Red. --speaker moved/voice --out b.wav");
    CHECK(same_bytes("a.wav", "b.wav"));

    write_text("other/vocab.json", "{}");
    check_refusal("export moved --out other", "would replace other/vocab.json", "--force");
    check_refusal("train xtts list.txt --init whole --out other" BRIEFLY,
                  "would replace other/vocab.json", "--force");
    CHECK(!exists("other/model.pth") && !exists("other/run.json"));
}

TEST(a_larger_vocabulary_gets_fresh_rows_and_a_smaller_one_is_refused) {
    set_up();
    write_xtts_vocabulary("larger.json", 5);
    voicefit_ok(TRAIN "--out base");
    CHECK_HAS(voicefit_ok(TRAIN "--out run --init base --set tokenizer=larger.json --set lr=0").err,
              "get fresh rows");
    const char *const names[] = {"gpt.text_embedding.weight", "gpt.text_head.weight",
                                 "gpt.text_head.bias"};
    for (int i = 0; i < VF_COUNT(names); i++) {
        numbers old = read_tensor(checkpoint("base", 1), names[i]);
        numbers grown = read_tensor(checkpoint("run", 1), names[i]);
        bool is_bias = i == 2;
        CHECK(grown.count == old.count + (is_bias ? 5 : 5 * 16));
        CHECK(memcmp(old.values, grown.values, (size_t)old.count * sizeof(float)) == 0);
        CHECK((grown.values[old.count] == 0) == is_bias);
    }
    check_refusal(TRAIN "--out cut --init run --set tokenizer=vocab.json",
                  "gpt.text_embedding.weight is [49, 16]", "[44, 16]");
}

static void write_coqui_config(const char *training, const char *arguments) {
    write_text(
        "coqui.json",
        format("{\"model\": \"xtts\", \"run_name\": \"GPT\", \"max_audio_len\": Infinity, %s,\n"
               " \"audio\": {\"sample_rate\": 22050}, \"model_args\": {%s \"kv_cache\": true,\n"
               "  \"gpt_layers\": 1, \"gpt_n_model_channels\": 16, \"decoder_input_dim\": 16,\n"
               "  \"gpt_start_text_token\": null, \"tokenizer_file\": \"vocab.json\",\n"
               "  \"gpt_use_perceiver_resampler\": true, \"xtts_checkpoint\": \"\"}}",
               training, arguments));
}

TEST(coquis_training_settings_are_taken_and_the_published_ones_are_not) {
    write_xtts_files();
    write_spoken_clips(8, 0.6, 0);
    const char *plan = PLAN "list.txt --config coqui.json --validation none --json";
    write_coqui_config("\"optimizer\": \"radam\", \"optimizer_params\": null, \"batch_size\": 32",
                       "");
    CHECK_HAS(voicefit_ok("%s", plan).err, "shrinking the batch from 252");
    write_coqui_config(
        "\"optimizer\": \"AdamW\", \"batch_size\": 2, \"epochs\": 7, \"lr_scheduler\": null,"
        "\"datasets\": [{\"language\": \"es\", \"path\": \"gone\"}]",
        "\"max_wav_length\": 30000,");
    outcome taken = voicefit_ok("%s", plan);
    CHECK_HAS(taken.err, "--set grad_accum_steps=84");
    CHECK_HAS(taken.err, "reading the texts as es");
    CHECK(number_at(parse_json(taken.out), "run_steps") == 7 * 4);
    taken = voicefit_ok("%s --set grad_accum_steps=2", plan);
    CHECK(number_at(parse_json(taken.out), "batch_size") == 4 && !strstr(taken.err, "=84"));
}

TEST(what_lies_outside_the_recipe_is_refused) {
    set_up();
    const char *const cases[][3] = {
        {"mixed_precision=true", "mixed_precision is true", "--precision bf16"},
        {"optimizer=radam", "\"radam\"", "\"AdamW\""},
        {"lr_scheduler=NoamLR", "NoamLR", "MultiStepLR"},
        {"audio.sample_rate=24000", "audio.sample_rate", "22050"},
        {"model_args.gpt_use_perceiver_resampler=false", "perceiver", "version 1"},
        {"model_args.min_conditioning_length=4001", "min_conditioning_length", "to 4000"},
        {"grad_accum_steps=0", "grad_accum_steps is 0", "from 1"},
        {"dvae=null", "dvae.pth", "--set dvae=FILE"},
        {"mel_norms=gone.pth", "no file gone.pth", "--set mel_norms=FILE"}};
    for (int i = 0; i < VF_COUNT(cases); i++)
        check_refusal(format(TRAIN "--out run --set %s", cases[i][0]), cases[i][1], cases[i][2]);
    CHECK(!exists("run"));
}

TEST(the_web_demos_lists_are_read_with_their_language) {
    write_xtts_files();
    write_clips("demo/wavs", 3, 0.6);
    write_clip("demo/wavs/short.wav", 0.4);
    write_text("demo/metadata_train.csv",
               "audio_file|text|speaker_name\nwavs/0.wav|Ein Hund.|coqui\n"
               "wavs/1.wav|\"Er sagt \"\"ja\"\".\"|coqui\nwavs/short.wav|Ja.|coqui\n");
    write_text("demo/metadata_eval.csv",
               "audio_file|text|speaker_name\nwavs/2.wav|Es regnet.|coqui\n");
    write_text("demo/lang.txt", "de\n");
    const char *said = voicefit_ok(PLAN "demo " NARROW_XTTS).err;
    CHECK_HAS(said, "reading the texts as de");
    CHECK_HAS(said, "validating on 1 of the dataset's validation clips");
    CHECK_HAS(said, "short.wav is shorter than half a second");
    CHECK_HAS(voicefit_ok(PLAN "demo/metadata_train.csv --language es " NARROW_XTTS).err,
              "reading the texts as es");
    voicefit_ok("prepare demo --out copy --no-trim");
    CHECK_HAS(voicefit_ok(PLAN "copy " NARROW_XTTS).err, "reading the texts as de");
    write_text("demo/lang.txt", "ja");
    check_refusal(PLAN "demo " NARROW_XTTS, "Japanese", "dictionary");
}

TEST(a_list_may_give_each_clip_its_language) {
    set_up();
    const char *rows =
        "audio_file|text|language\nd/0.wav|Un gato.|es\nd/2.wav|Dos.|es\nd/3.wav|Hai.|ja\n";
    write_text("list.txt", format("%sd/1.wav|A cat.|en\n", rows));
    const char *said = voicefit_ok(TRAIN "--out two --allow skips --batch-size 3").err;
    CHECK_HAS(said, "language from \"language\"");
    CHECK_HAS(said, "drawing clips equally from 2 languages");
    CHECK_HAS(said, "XTTS reads Japanese");
    assert_string_equal(json_string_value(setting("two", "text.language")), "es");
    write_text("list.txt", format("%sd/1.wav|Sin idioma.|\n", rows));
    CHECK(
        !strstr(voicefit_ok(PLAN "list.txt --validation none " NARROW_XTTS).err, "drawing clips"));
}

TEST(a_prepared_copy_keeps_each_clips_language) {
    set_up();
    const char *rows = "audio_file|text|lang\nd/0.wav|Un gato.|es\nd/1.wav|Sin idioma.|\n";
    write_text("list.txt", format("%sd/2.wav|A cat.|en\n", rows));
    for (int pass = 0; pass < 2; pass++) { // the second keeps a clip whose source is gone
        voicefit_ok("prepare list.txt --out copy --no-trim");
        assert_string_equal(read_file("copy/languages.tsv", NULL), "0\tes\n2\ten\n");
        write_text("list.txt", rows);
    }
    CHECK_HAS(voicefit_ok(PLAN "copy --validation none " NARROW_XTTS).err,
              "drawing clips equally from 2 languages");
}

TEST(lora_trains_only_its_adapters_and_an_export_merges_them) {
    set_up();
    voicefit_ok(TRAIN "--out base");
    voicefit_ok(TRAIN "--out lora --init base --lora 4");
    check_same_tensors(checkpoint("base", 1), checkpoint("lora", 1), "gpt.", 0);
    voicefit_ok("export lora --out merged");
    voicefit_ok(TRAIN "--out adapted --init lora --lora 4");
    voicefit_ok(TRAIN "--out whole --init merged");
    CHECK_NEAR(loss_of_step("whole", 0, "loss"), loss_of_step("adapted", 0, "loss"), 1e-5);
    CHECK(loss_of_step("whole", 0, "loss") < loss_of_step("lora", 0, "loss") - 1e-3);
}

// As a batch of one clip can lose them all to its window.
TEST(a_batch_without_code_targets_still_trains_on_its_text) {
    write_xtts_files();
    write_spoken_clips(1, 0.6, 0);
    voicefit_ok(TRAIN "--out run --set model_args.min_conditioning_length=13200 "
                      "--set model_args.max_conditioning_length=13200");
    CHECK(!json_array_size(metrics_with("run", "skipped")));
    CHECK(loss_of_step("run", 0, "loss_mel_ce") == 0 &&
          loss_of_step("run", 0, "loss_text_ce") > 0.03);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_run_takes_the_published_folder_whole_and_then_outlives_it),
        LIST(a_larger_vocabulary_gets_fresh_rows_and_a_smaller_one_is_refused),
        LIST(coquis_training_settings_are_taken_and_the_published_ones_are_not),
        LIST(what_lies_outside_the_recipe_is_refused),
        LIST(the_web_demos_lists_are_read_with_their_language),
        LIST(a_list_may_give_each_clip_its_language),
        LIST(a_prepared_copy_keeps_each_clips_language),
        LIST(lora_trains_only_its_adapters_and_an_export_merges_them),
        LIST(a_batch_without_code_targets_still_trains_on_its_text),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
