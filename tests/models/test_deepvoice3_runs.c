// Deep Voice 3's runs, as a user makes them.
#include "support/datasets.h"
#include "support/runs.h"

#include <unistd.h>

#define TRAIN "train deepvoice3 list.txt " NARROW_DEEPVOICE3
#define EMBEDDING "seq2seq.encoder.embed_tokens.weight"
#define ANGLES "seq2seq.decoder.embed_query_positions.weight"

static double deviation_of(numbers n) {
    double square = 0;
    for (int64_t i = 0; i < n.count; i++)
        square += (double)n.values[i] * n.values[i] / (double)n.count;
    return sqrt(square);
}

TEST(new_weights_have_the_originals_scales) {
    write_spoken_clips(2, 0.2, 0);
    voicefit_ok("train deepvoice3 list.txt --config tiny --out run --steps 1 --validation none "
                "--set initial_learning_rate=0 --set converter_channels=64");
    const struct {
        const char *layer;
        double variance; // times its inputs
    } layers[] = {{"seq2seq.encoder.convolutions.0.conv", 0.95},
                  {"seq2seq.encoder.convolutions.1.conv", 3.8},
                  {"seq2seq.decoder.preattention.0", 1},
                  {"seq2seq.decoder.preattention.2.conv", 1.9},
                  {"seq2seq.decoder.attention.4.out_projection", 1},
                  {"seq2seq.decoder.last_conv", 3.8},
                  {"postnet.convolutions.1", 1},
                  {"postnet.convolutions.2.conv", 0.95},
                  {"postnet.convolutions.4", 4},
                  {"postnet.convolutions.9", 4},
                  {"postnet.convolutions.13", 3.8}};
    const char *path = checkpoint("run", 1);
    for (int i = 0; i < VF_COUNT(layers); i++) {
        numbers v = read_tensor(path, format("%s.weight_v", layers[i].layer));
        numbers g = read_tensor(path, format("%s.weight_g", layers[i].layer));
        numbers row = {v.values, v.count / g.count};
        CHECK_NEAR(deviation_of(g) / sqrt(layers[i].variance), 1, 0.04);
        CHECK_NEAR(deviation_of(row) * sqrt((double)row.count), g.values[0], 1e-5);
        CHECK(deviation_of(read_tensor(path, format("%s.bias", layers[i].layer))) == 0);
    }
    CHECK_NEAR(deviation_of(read_tensor(path, EMBEDDING)), 0.1, 0.004);
    CHECK_NEAR(read_tensor(path, ANGLES).values[7 * 64 + 33], 7 / 100.0, 1e-8);
}

TEST(a_run_learns_validates_previews_and_speaks) {
    write_spoken_clips(7, 0.8, 0);
    voicefit_ok(TRAIN "--out run --steps 100 --set lr_schedule_kwargs.warmup_steps=30 "
                      "--set initial_learning_rate=0.01");
    json_t *lines = metrics_with("run", "validation");
    CHECK(number_at(json_array_get(lines, 1), "validation") <
          number_at(json_array_get(lines, 0), "validation") / 2);
    CHECK(number_at(metrics_of_step("run", 99), "alignment") >
          number_at(metrics_of_step("run", 0), "alignment"));
    CHECK(read_sound("run/samples/step-100/1-speech.wav").count >= 11L * 4 * 128);

    voicefit_ok("export run --out voice.safetensors");
    outcome run = voicefit_ok("speak voice.safetensors %s --out a.wav", quoted("A red, red."));
    waveform speech = read_sound("a.wav");
    CHECK(!strstr(run.err, "warning") && speech.rate == 8000);
    CHECK_NEAR((double)speech.count / 8000, 0.9, 0.3);
    check_refusal("speak run a --out b.wav --vocoder run", "linear spectrogram",
                  "Leave --vocoder out");
    check_refusal("mels run list.txt --out mels", "another kind", "glowtts or tacotron2");
}

TEST(speech_that_never_stops_is_cut_off_within_its_budget) {
    write_spoken_clips(2, 0.2, 0);
    voicefit_ok(TRAIN "--out run --steps 1 --validation none");
    write_tensors("endless.safetensors",
                  (given_tensor[]){{"seq2seq.decoder.fc.bias", 1, {1}, &(float){-99}}, {0}});
    voicefit_ok(TRAIN "--out endless --steps 1 --validation none --init endless.safetensors "
                      "--allow random-weights");
    long least = least_named_by(voicefit("speak endless Hello --out a.wav --memory 1M"));
    outcome run = voicefit_ok("speak endless Hello --out a.wav --memory %ldM --speed 2", least);
    CHECK_HAS(run.err, "never stopped");
    CHECK_HAS(run.err, "ignoring --speed");
    CHECK(read_sound("a.wav").count == 63L * 4 * 128);
    CHECK(SANITIZED || run.peak_bytes <= least * VF_MIB);
}

TEST(a_dictionary_is_used_by_chance_and_that_changes_the_loss) {
    write_spoken_clips(7, 0.5, 3);
    write_text("cmudict", "RED  R EH1 D\nA  AH0\n");
    const char *train = TRAIN "--set n_speakers=2 --set cmudict_path=cmudict --set amsgrad=true "
                              "--set use_memory_mask=false --batch-size 3 --validation none";
    CHECK_HAS(voicefit_ok("%s --out whole --steps 1", train).err, "50% of the time");
    voicefit_ok("%s --out spelt --steps 1 --set replace_pronunciation_prob=0", train);
    CHECK(loss_of_step("spelt", 0, "total") != loss_of_step("whole", 0, "total"));
}

TEST(amsgrad_divides_by_the_largest_variance_so_far) {
    enum { STEPS = 4 };
    const char *name = "seq2seq.decoder.last_conv.bias";
    write_spoken_clips(4, 0.3, 0);
    voicefit_ok(
        TRAIN "--out run --steps %d --save-every 1 --keep all --validation none --set amsgrad=true "
              "--set lr_schedule=null --set adam_beta2=0.1 --set weight_decay=0.01",
        STEPS);
    int falls = 0;
    for (int step = 2; step <= STEPS; step++) {
        const char *last = checkpoint("run", step - 1), *now = checkpoint("run", step);
        const char *peak = format("optimizer.peak_variance.%s", name);
        const float *mean = read_tensor(now, format("optimizer.mean.%s", name)).values;
        const float *variance = read_tensor(now, format("optimizer.variance.%s", name)).values;
        const float *before = read_tensor(last, name).values,
                    *after = read_tensor(now, name).values;
        for (int i = 0; i < 10; i++) {
            double highest = fmaxf(read_tensor(last, peak).values[i], variance[i]);
            double root = sqrt(highest / (1 - pow(0.1, step)));
            falls += highest > variance[i];
            CHECK_NEAR(read_tensor(now, peak).values[i] / highest, 1, 1e-6);
            CHECK_NEAR(before[i] - after[i], 0.003 * mean[i] / (1 - pow(0.5, step)) / (root + 1e-6),
                       1e-7);
        }
    }
    CHECK(falls > 0);
}

static bool moved(const char *run, const char *name, int64_t element) {
    return read_tensor(checkpoint(run, 1), name).values[element] !=
           read_tensor(checkpoint(run, 2), name).values[element];
}

TEST(only_what_is_trained_moves) {
    const char *decoder = "seq2seq.decoder.fc.bias", *converter = "postnet.convolutions.0.bias";
    const char *train = TRAIN "--steps 2 --save-every 1 --validation none";
    const int64_t letter = 28L * 8, padding = 0;
    write_spoken_clips(2, 0.3, 0);
    voicefit_ok("%s --out usual", train);
    CHECK(moved("usual", EMBEDDING, letter) && !moved("usual", EMBEDDING, padding) &&
          !moved("usual", ANGLES, 12));
    voicefit_ok("%s --out other --set freeze_embedding=true "
                "--set trainable_positional_encodings=true",
                train);
    CHECK(!moved("other", EMBEDDING, letter) && moved("other", ANGLES, 12) &&
          !moved("other", ANGLES, 0));

    train = format("%s --set use_decoder_state_for_postnet_input=false", train);
    voicefit_ok("%s --out first --set train_only=seq2seq", train);
    CHECK(moved("first", decoder, 0) && !moved("first", converter, 0));
    voicefit_ok("%s --out second --set train_only=postnet --init first", train);
    CHECK(!moved("second", decoder, 0) && moved("second", converter, 0));
    check_same_tensors(checkpoint("first", 2), checkpoint("second", 2), "seq2seq.", 0);
    CHECK(json_object_size(json_object_get(metrics_of_step("second", 0), "losses")) == 3);
    voicefit_ok("train deepvoice3 list.txt --out both --steps 1 --init second");
    CHECK(json_object_size(json_object_get(metrics_of_step("both", 0), "losses")) == 7);
}

TEST(clips_beyond_a_limit_are_named_before_the_first_step) {
    write_spoken_clips(3, 0.5, 0);
    write_clips("long", 1, 4);
    write_clips("short", 1, 0.01);
    write_text(
        "list.txt",
        format("%slong/0.wav|A long, long, long, long, long, long clip.\nshort/0.wav|A tiny one.\n"
               "d/0.wav|No.\n",
               read_file("list.txt", NULL)));
    json_t *report = parse_json(voicefit_ok("check list.txt --model deepvoice3 " NARROW_DEEPVOICE3
                                            "--set min_text=5 --json")
                                    .out);
    CHECK_SKIPS(report, "list.txt:4", "takes 64 steps of the decoder", "list.txt:5",
                "one step of the decoder needs 4", "list.txt:6", "");
    CHECK_HAS(voicefit_ok(TRAIN "--out run --steps 1 --allow skips").err,
              "long/0.wav has 43 symbols");
    CHECK_HAS(voicefit("plan deepvoice3 list.txt").err, "min_text. Set that to 0");
    check_refusal(format("replay deepvoice3 %s --config %s --set max_positions=33",
                         test_file("reference/deepvoice3-small/batch.safetensors"),
                         test_file("reference/deepvoice3-small/config.json")),
                  "clip 0 has 33 symbols", "max_positions");
}

TEST(vctk_at_batch_16_of_14_second_clips_trains_within_1_gib) {
    if (SANITIZED) // whose shadow memory no plan counts
        skip();
    const char *list = "", *text = "";
    write_clips("d", 1, 14);
    for (int i = 0; i < 12; i++)
        text = format("%sThe cat sat down. ", text);
    for (int i = 0; i < 16; i++) {
        CHECK(!i || link("d/0.wav", format("d/%d.wav", i)) == 0);
        list = format("%sd/%d.wav|p%d|%s\n", list, i, 225 + i, text + i);
    }
    write_text("list.txt", list);
    write_clip("other.wav", 14);
    write_text("one.txt", format("other.wav|p225|%s\n", text));
    const char *flags =
        "deepvoice3 list.txt --config vctk --memory 1G --no-spill --steps 1 --validation one.txt";
    double planned = number_at(parse_json(voicefit_ok("plan %s --json", flags).out), "peak");
    double measured = (double)voicefit_ok("train %s --out run", flags).peak_bytes;
    CHECK(measured <= planned && planned <= VF_GIB && measured > 0.9 * planned);
    CHECK(number_at(metrics_of_step("run", 0), "clips") == 16 &&
          number_at(metrics_of_step("run", 0), "longest") == 14);
}

TEST(resident_memory_is_flat_after_the_first_epoch) {
    enum { CLIPS = 16, STEPS = 100 };
    if (SANITIZED)
        skip();
    write_spoken_clips(CLIPS, 0.15, 0);
    voicefit_ok("train deepvoice3 list.txt --config tiny --batch-size 2 --out run --steps %d "
                "--validate-every 25 --save-every 25",
                STEPS);
    json_t *steps = metrics_with("run", "losses");
    double settled = number_at(json_array_get(steps, CLIPS / 2), "rss");
    for (size_t step = CLIPS / 2; step < STEPS; step++)
        CHECK(number_at(json_array_get(steps, step), "rss") <= settled + 2 * VF_MIB);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(new_weights_have_the_originals_scales),
        LIST(a_run_learns_validates_previews_and_speaks),
        LIST(speech_that_never_stops_is_cut_off_within_its_budget),
        LIST(a_dictionary_is_used_by_chance_and_that_changes_the_loss),
        LIST(amsgrad_divides_by_the_largest_variance_so_far),
        LIST(only_what_is_trained_moves),
        LIST(clips_beyond_a_limit_are_named_before_the_first_step),
        LIST(vctk_at_batch_16_of_14_second_clips_trains_within_1_gib),
        LIST(resident_memory_is_flat_after_the_first_epoch),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
