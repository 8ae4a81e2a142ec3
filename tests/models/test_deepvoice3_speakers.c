// Deep Voice 3 with many speakers: trimming VCTK, training on it, and adapting a voice to others.
#include "support/datasets.h"
#include "support/runs.h"

#define TRAIN "train deepvoice3 list.txt " NARROW_DEEPVOICE3
#define EMBEDDING "seq2seq.encoder.embed_tokens.weight"
#define ANGLES "seq2seq.decoder.embed_query_positions.weight"

// A second of sound, of which the second half is 20 dB down, between half seconds of silence.
static void write_vctk_clip(const char *root, const char *speaker, int number, bool is_new) {
    enum { RATE = 48000 };
    float *samples = scratch_alloc(2L * RATE, sizeof(float));
    for (int i = 0; i < RATE; i++)
        samples[RATE / 2 + i] = (i < RATE / 2 ? 0.5F : 0.05F) * sinf(0.03F * (float)i);
    const char *name = format("%s/%s_%03d", speaker, speaker, number);
    write_audio(
        format(is_new ? "%s/wav48_silence_trimmed/%s_mic1.flac" : "%s/wav48/%s.wav", root, name),
        samples, 2L * RATE, RATE, 1, is_new ? FLAC : PCM);
    if (strcmp(speaker, "p315") != 0)
        write_text(format("%s/txt/%s.txt", root, name), "Please call Stella.\n");
}

static void write_vctk(const char *root, bool is_new) {
    const char *const speakers[] = {"s5", "p376", "p315", "p225"};
    for (int i = 0; i < 2 * VF_COUNT(speakers); i++)
        write_vctk_clip(root, speakers[i / 2], 1 + i % 2, is_new);
}

// In hops of 512 samples.
static double kept_of(const char *list, const char *clip) {
    const char *line = strstr(list, clip);
    CHECK(line);
    return strtod(strchr(strchr(line, '\t') + 1, '\t'), NULL) * 22050 / 512;
}

TEST(vctk_is_trimmed_by_loudness_and_by_its_labels) {
    for (int is_new = 0; is_new < 2; is_new++) {
        const char *root = is_new ? "new" : "old";
        write_vctk(root, is_new);
        write_text(format("%s/lab/p225/p225_002.lab", root),
                   "0 6000000 pau\n 6000000\t8000000 p\r\n8000000 9000000 pau\n"
                   "9000000 19000000 iy\n19000000 20000000 pau\n\n");
        write_text(format("%s/lab/s5/s5_001.lab", root), "0 1 pau\nhello\n");
        write_text(format("%s/lab/s5/s5_002.lab", root), "0 20000000 pau\n");
        const char *check =
            format("check %s --model deepvoice3 --config tiny --set min_text=20", root);
        const char *list = voicefit_ok("%s --list", check).out;
        // Frames 20 to 44 are loud. From 0.6 s on and within 25 dB, 0 to 39 are.
        CHECK_NEAR(kept_of(list, "p225_001"), 25, 0.05);
        CHECK_NEAR(kept_of(list, "p225_002"), 40, 0.05);
        outcome report = voicefit_ok("%s --json", check);
        CHECK(repairs_of(parse_json(report.out), "trimmed") == 4);
        CHECK_HAS(report.out, "s5_001.lab, line 2 is not a start");
        CHECK_HAS(report.out, "s5_002.lab has no phone but pau");
        list = voicefit_ok("%s --list --set trim_vctk=false", check).out;
        CHECK_NEAR(kept_of(list, "p225_001"), 2 * 22050 / 512.0, 0.05);
    }
}

static const json_t *speakers_of(const char *run) {
    return json_object_get(parse_json(read_file(format("%s/config.json", run), NULL)), "speakers");
}

TEST(vctk_trains_with_speakers_in_order_and_remembers_its_trimming) {
    write_vctk("vctk", true);
    const char *train =
        "train deepvoice3 vctk " NARROW_DEEPVOICE3 "--set n_speakers=2 --batch-size 6 "
        "--validation none --memory 1G --allow skips";
    voicefit_ok("%s --out whole --steps 2", train);
    CHECK(json_equal(speakers_of("whole"), parse_json("[\"p225\", \"p376\", \"s5\"]")));
    CHECK(number_at(metrics_of_step("whole", 0), "longest") < 0.8);
    voicefit_ok("%s --out parts --steps 1", train);
    voicefit_ok("%s --out parts --steps 2", train);
    check_same_tensors(checkpoint("whole", 2), checkpoint("parts", 2), "", 0);
    write_text("vctk/lab/s5/s5_001.lab", "5000000 15000000 p\n");
    voicefit_ok("%s --out parts --steps 3", train);
    CHECK_NEAR(number_at(metrics_of_step("parts", 2), "longest"), 1, 1e-3);
}

TEST(a_voice_adapts_to_new_speakers_and_says_what_it_takes) {
    const char *still = "--steps 1 --validation none --set initial_learning_rate=0";
    const char *table = "embed_speakers.weight";
    write_spoken_clips(4, 0.3, 2);
    write_vctk("vctk", false);
    voicefit_ok(TRAIN "--out one --steps 1 --validation none --allow mixed-speakers");
    outcome run =
        voicefit_ok("train deepvoice3 vctk --speaker p376 --init one --out p376 %s", still);
    CHECK_HAS(run.err, "vctk: 2 clips");
    CHECK_HAS(run.err, "132 of the model's 132 tensors");
    check_same_tensors(checkpoint("one", 1), checkpoint("p376", 1), "seq2seq.", 0);
    check_refusal("plan deepvoice3 vctk --speaker p999", "no such speaker", "check --list");

    run = voicefit_ok(
        "train deepvoice3 list.txt --init one --set n_speakers=2 --out two %s --seed 5", still);
    CHECK_HAS(run.err,
              "such as seq2seq.encoder.speaker_fc1.bias, start fresh, since the voice has no");
    check_same_tensors(checkpoint("one", 1), checkpoint("two", 1), EMBEDDING, 0);

    run = voicefit_ok("train deepvoice3 vctk --speaker s5 --init two --out three %s --seed 6 "
                      "--set max_positions=99",
                      still);
    CHECK_HAS(run.err, "speakers from 2 to 3");
    CHECK(json_equal(speakers_of("three"), parse_json("[\"north\", \"south\", \"s5\"]")));
    numbers old = read_tensor(checkpoint("two", 1), table);
    numbers grown = read_tensor(checkpoint("three", 1), table);
    CHECK(grown.count == 48 && grown.values[31] == old.values[31] && grown.values[32] != 0);
    CHECK(read_tensor(checkpoint("three", 1), ANGLES).values[98L * 12] == 98);
    voicefit_ok("speak three Hello --speaker s5 --out a.wav");

    run = voicefit_ok("plan deepvoice3 list.txt --init two --set n_speakers=1 --set num_mels=9 "
                      "--allow mixed-speakers --allow random-weights");
    CHECK_HAS(run.err, "preattention.0.weight_v, start fresh, since the voice has another shape");
    CHECK_HAS(run.err, "are left out, since this config has no such name");
    check_refusal("speak two a --out a.wav --set num_mels=9", "does not match", "--config");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(vctk_is_trimmed_by_loudness_and_by_its_labels),
        LIST(vctk_trains_with_speakers_in_order_and_remembers_its_trimming),
        LIST(a_voice_adapts_to_new_speakers_and_says_what_it_takes),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
