// Runs that pass through the originals' formats, and voices that grow. e2e/pytorch/test_upstream.py
// has the same files read and written by PyTorch itself.
#include "checkpoint/checkpoint.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "support/tortoise_files.h"

#include <unistd.h>

#define QUIETLY "--threads 1 --validation none "
#define HIFIGAN                                                                         \
    "train hifigan list.txt --config tiny --batch-size 2 --set segment_size=512 --set " \
    "upsample_initial_channel=16 --set lr_decay=0.5 " QUIETLY
#define GLOWTTS "train glowtts list.txt " NARROW_GLOWTTS QUIETLY
#define TACOTRON "train tacotron2 list.txt " NARROW_TACOTRON QUIETLY
#define DEEP_VOICE                                                                         \
    "train deepvoice3 list.txt --config tiny --batch-size 2 --set text_embed_dim=8 --set " \
    "encoder_channels=8 --set decoder_channels=8 --set converter_channels=8 " QUIETLY
#define TORTOISE "train tortoise list.txt " NARROW_TORTOISE "--batch-size 2 " QUIETLY
#define OLD_CASE "reference/tacotron2-small/"

// Empty if the voice lacks it.
static numbers tensor_of(const char *path, const char *name) {
    vf_error error = {0};
    vf_checkpoint voice;
    CHECK_OK(vf_checkpoint_open(&voice, path, &(vf_log){0}, &error), error);
    const vf_file_tensor *tensor = vf_tensor_file_find(&voice.weights, name);
    int64_t count = tensor ? tensor->elements : 0;
    numbers read = {scratch_alloc(count + 1, sizeof(float)), count};
    CHECK(!tensor || vf_tensor_file_read(&voice.weights, tensor, 0, count, read.values, &error));
    vf_checkpoint_close(&voice);
    return read;
}

static bool same_numbers(const float *a, const float *b, int64_t count) {
    while (count && a[count - 1] == b[count - 1])
        count--;
    return !count;
}

// Two steps, an export, and two more, of which the second is resumed.
static void check_round_trip(const char *train, const char *file) {
    write_spoken_clips(4, 0.3, 0);
    voicefit_ok("%s --out straight --steps 4 --save-every 2", train);
    voicefit_ok("export %s --out theirs/", checkpoint("straight", 2));
    const char *again = format("%s --out continued --continue theirs/%s", train, file);
    check_refusal(format("%s --steps 2", again), "at step 2 already", "higher --steps");
    CHECK_HAS(voicefit_ok("%s --steps 3", again).err, "with its optimizer's state");
    CHECK_HAS(voicefit_ok("%s --steps 4", again).err, "resuming from");
    assert_string_equal(steps_of(metrics_with("continued", "losses")), "3 4 ");
    check_same_tensors(checkpoint("straight", 4), checkpoint("continued", 4), "", 0);
}

TEST(hifigan_goes_on_from_either_of_its_files_at_the_rate_of_its_epoch) {
    check_round_trip(HIFIGAN, "do_00000001");
    CHECK_HAS(voicefit_ok("plan hifigan list.txt --continue theirs/g_00000001").err,
              "learning rate of 0.0005");
    CHECK(!json_object_get(parse_json(read_file("theirs/config.json", NULL)), "numerics"));
    CHECK(rename("theirs/do_00000001", "elsewhere") == 0);
    check_refusal("plan hifigan list.txt --continue theirs", "theirs/do_00000001", "--init");
    CHECK_HAS(voicefit_ok("export theirs --out generator").err, "has no discriminators");
    CHECK(exists("generator") && !exists("do_generator"));
}

TEST(glowtts_takes_its_step_from_its_optimizer) {
    check_round_trip(GLOWTTS, "G_1.pth");
    voicefit_ok("export straight --out weights.safetensors");
    voicefit_ok("export weights.safetensors --out bare.pth");
    check_refusal(GLOWTTS "--out x --continue bare.pth", "nothing else tells its step", "--init");
    check_refusal(GLOWTTS "--out x --continue straight --init straight", "exclude each other",
                  "only weights");
    check_refusal("plan glowtts list.txt --continue theirs --set model.n_blocks_dec=1",
                  "does not match the config", "--config");
}

TEST(tacotron_keeps_the_files_decay_and_its_rate_only_on_request) {
    check_round_trip(TACOTRON "--set weight_decay=0.25", "checkpoint_1");
    CHECK(*tensor_of("theirs", "postnet.convolutions.0.1.num_batches_tracked").values == 2);
    const char *again = TACOTRON "--continue theirs --out other";
    CHECK_HAS(voicefit_ok("%s --steps 3", again).err, "taking weight_decay 0.25");
    voicefit_ok("%s --steps 4", again);
    check_same_tensors(checkpoint("straight", 4), checkpoint("other", 4), "", 0);

    const char *plan = "plan tacotron2 list.txt --continue theirs --set weight_decay=0 --config "
                       "symbols_embedding_dim=8,encoder_embedding_dim=8,encoder_n_convolutions=2,"
                       "attention_dim=8,attention_rnn_dim=16,decoder_rnn_dim=16,prenet_dim=32,"
                       "attention_location_n_filters=8,attention_location_kernel_size=9,"
                       "postnet_embedding_dim=8,postnet_n_convolutions=3";
    outcome run = voicefit_ok("%s", plan);
    CHECK_HAS(run.err, "learning rate of 0.001.");
    CHECK_HAS(run.err, "had the weight decay 0.25, and this has 0");
    CHECK_HAS(voicefit_ok("%s,use_saved_learning_rate=True", plan).err, "learning rate of 0.003.");
}

TEST(deep_voice_keeps_its_largest_variance_and_numbers_only_what_is_trained) {
    check_round_trip(DEEP_VOICE "--set amsgrad=true --set freeze_embedding=true",
                     "checkpoint_step000000002.pth");
    check_refusal("plan deepvoice3 list.txt --continue theirs --set freeze_embedding=false",
                  "has 126 parameters where this config has 127", "--config");
    json_t *config = parse_json(read_file("theirs/config.json", NULL));
    CHECK(json_equal(json_object_get(config, "lr_schedule_kwargs"),
                     parse_json("{\"warmup_steps\": 200}")) &&
          !json_object_get(config, "symbols"));
}

TEST(tortoise_goes_on_from_its_state_with_its_average_and_its_milestones) {
    write_tortoise_files();
    check_round_trip(TORTOISE "--set train.ema_enabled=true --set train.ema_rate=0.5 "
                              "--set start_step=10 --set train.gen_lr_steps=[12,15]",
                     "training_state/12.state");
    CHECK(exists("theirs/models/12_gpt_ema.pth"));
    write_text("narrow.yaml", format("%spath: {pretrain_model_gpt: autoregressive.pth}\n",
                                     read_file("narrow.yaml", NULL)));
    check_refusal(TORTOISE "--out new", "autoregressive.pth, but there is no such file", "--init");
    voicefit_ok("export straight --out autoregressive.pth");
    CHECK(!tensor_of("autoregressive.pth", "gpt.h.0.attn.bias").count);
    CHECK_HAS(voicefit_ok(TORTOISE "--out new --steps 1").err, "starting from");
}

TEST(an_export_has_its_adapters_merged) {
    write_tortoise_files();
    write_spoken_clips(2, 0.3, 0);
    voicefit_ok(TORTOISE "--out run --steps 3 --lora 3 --set lora.alpha=6");
    const char *saved = checkpoint("run", 3), *name = "gpt.h.1.mlp.c_fc.weight";
    numbers base = read_tensor(saved, name), up = read_tensor(saved, format("lora.%s.up", name));
    numbers down = read_tensor(saved, format("lora.%s.down", name));
    CHECK_HAS(voicefit_ok("export run --out theirs/").err, "cannot resume");
    voicefit_ok("export run --out merged.safetensors");
    numbers merged = tensor_of("theirs/models/3_gpt.pth", name);
    CHECK(merged.count == 16L * 64 && merged.values[5] != base.values[5]);
    CHECK(
        same_numbers(merged.values, read_tensor("merged.safetensors", name).values, merged.count));
    for (int64_t i = 0; i < merged.count; i++) {
        double want = base.values[i];
        for (int64_t r = 0; r < 3; r++)
            want += 2.0 * down.values[i / 64 * 3 + r] * up.values[r * 64 + i % 64];
        CHECK_NEAR(merged.values[i], want, 1e-7);
    }
    voicefit_ok(TORTOISE "--out whole --steps 1 --init merged.safetensors");
    CHECK_HAS(voicefit_ok(TORTOISE "--out direct --steps 1 --init run").err, "merging the LoRA");
    check_same_tensors(checkpoint("whole", 1), checkpoint("direct", 1), "", 0);
    check_refusal("speak run a --out a.wav --set lora.rank=0", "has LoRA adapters",
                  "voicefit export");
    check_refusal(TORTOISE "--out x --continue whole --lora 2", "no LoRA adapters", "--init");
}

// The figures are of the original's code, which went on from this file under PyTorch 1.4.
TEST(a_checkpoint_of_pytorch_1_1_goes_on_as_in_the_original) {
    const double losses[] = {5.412059, 5.035123, 4.727798};
    json_t *lines = parse_json_lines(
        voicefit_ok("replay tacotron2 %s --continue %s --steps 6 --no-dropout",
                    test_file(OLD_CASE "batch.safetensors"), test_file(OLD_CASE "pytorch1.1.pt"))
            .out);
    assert_string_equal(steps_of(lines), "4 5 6 ");
    for (int i = 0; i < VF_COUNT(losses); i++)
        CHECK_NEAR(number_at(json_object_get(json_array_get(lines, (size_t)i), "losses"), "total"),
                   losses[i], 1e-5 * losses[i]);
}

TEST(an_export_replaces_only_what_was_named_and_keeps_how_the_voice_reads) {
    write_spoken_clips(2, 0.3, 0);
    write_text("list.txt", "d/0.wav|да\nd/1.wav|нет\n");
    voicefit_ok(GLOWTTS "--out run --steps 1 --set data.text_cleaners=basic_cleaners");
    write_text("config.json", "{}");
    outcome run = voicefit_ok("export run --out voice.pth");
    CHECK_HAS(run.err, "the original's is in voice.pth.config.json");
    CHECK_HAS(run.err, "has its own symbols");
    assert_string_equal(read_file("config.json", NULL), "{}");
    voicefit_ok("speak run нет --out a.wav");
    voicefit_ok("speak voice.pth нет --out b.wav");
    CHECK(same_bytes("a.wav", "b.wav"));
    voicefit_ok("export run --out voice.pth");
    write_text("theirs/G_1.pth", "theirs");
    check_refusal("export run --out theirs", "would replace theirs/G_1.pth", "another name");
    check_refusal("export voice.pth --out voice.pth", "that this command reads", "another name");
}

// Each embedding has 16 channels.
static bool same_row(numbers a, int64_t row, numbers b, int64_t other) {
    return same_numbers(a.values + 16 * row, b.values + 16 * other, 16);
}

TEST(new_symbols_get_fresh_rows_and_the_blank_stays_last) {
    const char *name = "encoder.emb.weight", *still = "--steps 1 --set train.learning_rate=0";
    write_spoken_clips(2, 0.6, 0);
    voicefit_ok(GLOWTTS "--out plain --steps 1 --seed 1");
    CHECK_HAS(
        voicefit_ok("%s --out blank --init plain --set data.add_blank=true %s", GLOWTTS, still).err,
        "encoder.emb.weight gets fresh rows");
    numbers plain = tensor_of("plain", name), blank = tensor_of("blank", name);
    CHECK(blank.count == 149L * 16 && same_row(plain, 147, blank, 147));
    check_refusal(GLOWTTS "--out x --continue plain --set data.add_blank=true", "[148, 16] there",
                  "--config");
    check_refusal(GLOWTTS "--out x --init blank", "is [149, 16] there, but [148, 16]", "--config");
    check_refusal("speak plain a --out x.wav --set data.add_blank=true", "[148, 16] there",
                  "--config");

    voicefit_ok("export blank --out G.pth");
    CHECK(unlink("G.pth" VF_OWN_CONFIG_ENDING) == 0);
    write_text("list.txt", "d/0.wav|да\nd/1.wav|ад\n");
    const char *tune = format("train glowtts list.txt --init G.pth --out grown --seed 2 " QUIETLY
                              "--set data.text_cleaners=basic_cleaners %s",
                              still);
    CHECK_HAS(voicefit_ok("%s", tune).err, "symbols from 148 to 150");
    voicefit_ok("%s --steps 2", tune);
    numbers grown = tensor_of("grown", name);
    CHECK(grown.count == 151L * 16 && same_row(blank, 147, grown, 147) &&
          same_row(blank, 148, grown, 150) && !same_row(blank, 148, grown, 148) &&
          grown.values[149L * 16] != 0);
    CHECK_HAS(voicefit_ok("text grown да").out, "150 148 150 149 150");
    check_refusal("plan glowtts list.txt --init grown --set data.symbols=[\"a\",\"b\"]",
                  "is [151, 16] there", "--config");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(hifigan_goes_on_from_either_of_its_files_at_the_rate_of_its_epoch),
        LIST(glowtts_takes_its_step_from_its_optimizer),
        LIST(tacotron_keeps_the_files_decay_and_its_rate_only_on_request),
        LIST(deep_voice_keeps_its_largest_variance_and_numbers_only_what_is_trained),
        LIST(tortoise_goes_on_from_its_state_with_its_average_and_its_milestones),
        LIST(an_export_has_its_adapters_merged),
        LIST(a_checkpoint_of_pytorch_1_1_goes_on_as_in_the_original),
        LIST(an_export_replaces_only_what_was_named_and_keeps_how_the_voice_reads),
        LIST(new_symbols_get_fresh_rows_and_the_blank_stays_last),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
