// Whole steps against what the original trainer computes. reference/README.md gives the format.
#include "audio/mel.h"
#include "base/random.h"
#include "base/strings.h"
#include "checkpoint/checkpoint.h"
#include "formats/safetensors.h"
#include "support/datasets.h"
#include "support/runs.h"

enum { BLOCK = 4096, BUCKETS = 8 };

static vf_error error;

static double number_in(const json_t *list, size_t index) {
    CHECK(json_is_number(json_array_get(list, index)));
    return json_number_value(json_array_get(list, index));
}

static int read_sizes(const json_t *entry, int64_t *sizes) {
    const json_t *shape = json_array_get(entry, 0);
    for (size_t i = 0; i < json_array_size(shape); i++)
        sizes[i] = (int64_t)number_in(shape, i);
    return (int)json_array_size(shape);
}

static void write_weight(vf_tensor_file *file, const vf_file_tensor *tensor, const json_t *rule,
                         int seed, const vf_tensor_file *fixed) {
    const vf_file_tensor *given = vf_tensor_file_find(fixed, tensor->name);
    uint64_t key = vf_hash(format("%d:%s", seed, tensor->name));
    double centre = number_in(rule, 1), spread = number_in(rule, 2);
    float values[BLOCK];
    for (int64_t first = 0; first < tensor->elements; first += BLOCK) {
        int64_t count = vf_min(BLOCK, tensor->elements - first);
        for (int64_t i = 0; i < count; i++)
            values[i] = (float)(centre + spread * vf_random_signed(key, (uint64_t)(first + i)));
        CHECK_OK(!given || vf_tensor_file_read(fixed, given, first, count, values, &error), error);
        CHECK_OK(vf_tensor_file_write(file, tensor, first, count, values, &error), error);
    }
}

static void write_weights(const char *folder, json_t *facts) {
    vf_tensor_file file = {0}, fixed = {0};
    const char *path = format("%s/fixed.safetensors", folder);
    CHECK_OK(!exists(path) || vf_safetensors_open(&fixed, path, &error), error);
    json_t *rules = json_object_get(facts, "weights"), *rule = NULL;
    const char *name = NULL;
    json_object_foreach(rules, name, rule) {
        int64_t sizes[VF_FILE_MAX_RANK];
        CHECK(vf_safetensors_declare(&file, "", name, read_sizes(rule, sizes), sizes, &error));
    }
    for (int i = 0; i < fixed.tensors.count; i++) {
        const vf_file_tensor *t = &fixed.tensors.items[i];
        CHECK(json_object_get(rules, t->name) ||
              vf_safetensors_declare(&file, "", t->name, t->rank, t->sizes, &error));
    }
    CHECK_OK(vf_safetensors_create(&file, "start.safetensors", &error), error);
    for (int i = 0; i < file.tensors.count; i++) {
        rule = json_object_get(rules, file.tensors.items[i].name);
        write_weight(&file, &file.tensors.items[i], rule ? rule : parse_json("[0, 0, 0]"),
                     (int)number_at(facts, "seed"), &fixed);
    }
    CHECK_OK(vf_file_commit(&file.file, &error), error);
    vf_tensor_file_close(&file);
    vf_tensor_file_close(&fixed);
}

static void check_loss(const vf_tensor_file *result, const char *name, const json_t *want,
                       int steps) {
    const vf_file_tensor *tensor = vf_tensor_file_find(result, name);
    float got[BLOCK];
    CHECK(tensor && vf_has_sizes(tensor, 1, (int64_t[]){steps}) &&
          vf_tensor_file_read(result, tensor, 0, steps, got, &error));
    for (size_t step = 0; step < (size_t)steps; step++) {
        double value = number_in(json_object_get(want, "values"), step);
        if (!(fabs(got[step] - value) <= number_in(json_object_get(want, "tolerance"), step)))
            FAIL("%s at step %zu is %.9g, not %.9g", name, step + 1, got[step], value);
    }
}

static void add_to_sketch(double *sketch, double sign, const char *key, const vf_tensor_file *file,
                          const char *name, const json_t *want) {
    const vf_file_tensor *tensor = vf_tensor_file_find(file, name);
    int64_t sizes[VF_FILE_MAX_RANK];
    if (!tensor || !vf_has_sizes(tensor, read_sizes(want, sizes), sizes))
        FAIL("%s is missing or has another shape", name);
    uint64_t hash = vf_hash(key);
    float values[BLOCK];
    for (int64_t first = 0; first < tensor->elements; first += BLOCK) {
        int64_t count = vf_min(BLOCK, tensor->elements - first);
        CHECK_OK(vf_tensor_file_read(file, tensor, first, count, values, &error), error);
        for (int64_t i = 0; i < count; i++)
            sketch[i % BUCKETS] +=
                sign * values[i] * (1 - 2 * (int)(vf_random(hash, (uint64_t)(first + i)) >> 63));
    }
}

static void check_tensor(const vf_tensor_file *result, const vf_tensor_file *start,
                         const char *name, const json_t *want) {
    double sketch[BUCKETS] = {0}, distance = 0;
    if (strncmp(name, "update/", strlen("update/")) == 0) {
        const char *weight = name + strlen("update/");
        add_to_sketch(sketch, 1, name, result, format("weight/%s", weight), want);
        add_to_sketch(sketch, -1, name, start, weight, want);
    } else {
        add_to_sketch(sketch, 1, name, result, name, want);
    }
    for (size_t i = 0; i < BUCKETS; i++)
        distance = hypot(distance, sketch[i] - number_in(json_array_get(want, 3), i));
    if (!(distance <= number_in(want, 2)))
        FAIL("%s is off by %g, and %g is allowed", name, distance, number_in(want, 2));
}

static void check_result(json_t *facts) {
    vf_tensor_file result, start;
    CHECK_OK(vf_safetensors_open(&result, "result.safetensors", &error) &&
                 vf_safetensors_open(&start, "start.safetensors", &error),
             error);
    json_t *losses = json_object_get(facts, "losses"), *tensors = json_object_get(facts, "tensors"),
           *want = NULL;
    if (number_at(facts, "steps"))
        CHECK(json_object_size(losses) >= 3 &&
              json_object_size(tensors) > json_object_size(json_object_get(facts, "weights")));
    else // a synthesis
        CHECK(json_object_get(tensors, "out/audio"));
    const char *name = NULL;
    json_object_foreach(losses, name, want) {
        check_loss(&result, name, want, (int)number_at(facts, "steps"));
    }
    json_object_foreach(tensors, name, want) {
        check_tensor(&result, &start, name, want);
    }
    vf_tensor_file_close(&result);
    vf_tensor_file_close(&start);
}

// Leaves its batch, its config and its starting weights in the scratch folder.
static json_t *lay_out_case(const char *name) {
    const char *folder = test_file(format("reference/%s", name));
    json_t *facts = parse_json(read_file(format("%s/case.json", folder), NULL));
    write_weights(folder, facts);
    // Copied, since arguments may not hold spaces.
    int64_t bytes = 0;
    const char *batch = read_file(format("%s/batch.safetensors", folder), &bytes);
    write_bytes("batch.safetensors", batch, (size_t)bytes);
    write_text("config.json", read_file(format("%s/config.json", folder), NULL));
    return facts;
}

static void replay_case(const char *name) {
    json_t *facts = lay_out_case(name);
    for (int least = 0; least < 2; least++) {
        int steps = (int)number_at(facts, "steps");
        outcome run = voicefit_ok(
            "replay %s batch.safetensors --config config.json --init start.safetensors "
            "--steps %d --no-dropout --out result.safetensors %s",
            json_string_value(json_object_get(facts, "model")), steps, least ? "--memory min" : "");
        CHECK((int)json_array_size(parse_json_lines(run.out)) == steps);
        check_result(facts);
    }
}

TEST(hifigan_small_matches_at_an_ample_and_the_least_budget) {
    replay_case("hifigan-small");
}

TEST(hifigan_resblock2_matches_at_an_ample_and_the_least_budget) {
    replay_case("hifigan-resblock2");
}

TEST(large_hifigan_v1_matches_at_an_ample_and_the_least_budget) {
    replay_case("hifigan-v1");
}

TEST(glowtts_small_matches_at_an_ample_and_the_least_budget) {
    replay_case("glowtts-small");
}

TEST(large_glowtts_base_matches_at_an_ample_and_the_least_budget) {
    replay_case("glowtts-base");
}

TEST(tacotron2_small_matches_at_an_ample_and_the_least_budget) {
    replay_case("tacotron2-small");
}

TEST(tacotron2_small_ends_with_the_weights_that_pytorch_1_1_saved) {
    json_t *tensors = json_object_get(lay_out_case("tacotron2-small"), "tensors"), *want = NULL;
    vf_checkpoint saved;
    vf_tensor_file start;
    CHECK_OK(vf_checkpoint_open(&saved, test_file("reference/tacotron2-small/pytorch1.1.pt"),
                                &(vf_log){0}, &error) &&
                 vf_safetensors_open(&start, "start.safetensors", &error),
             error);
    for (int i = 0; i < saved.weights.tensors.count; i++) {
        char *name = saved.weights.tensors.items[i].name;
        saved.weights.tensors.items[i].name = vf_format(&error, "weight/%s", name);
        vf_free(name);
    }
    int checked = 0;
    const char *name = NULL;
    json_object_foreach(tensors, name, want) {
        if (vf_starts_with(name, "update/") && ++checked)
            check_tensor(&saved.weights, &start, name, want);
    }
    CHECK(checked >= 60);
    vf_checkpoint_close(&saved);
    vf_tensor_file_close(&start);
}

TEST(tacotron2_unmasked_matches_at_an_ample_and_the_least_budget) {
    replay_case("tacotron2-unmasked");
}

TEST(large_tacotron2_full_matches_at_an_ample_and_the_least_budget) {
    replay_case("tacotron2-full");
}

TEST(deepvoice3_small_matches_at_an_ample_and_the_least_budget) {
    replay_case("deepvoice3-small");
}

TEST(large_deepvoice3_vctk_matches_at_an_ample_and_the_least_budget) {
    replay_case("deepvoice3-vctk");
}

TEST(tortoise_small_matches_at_an_ample_and_the_least_budget) {
    replay_case("tortoise-small");
}

TEST(tortoise_dvae_matches_at_an_ample_and_the_least_budget) {
    replay_case("tortoise-dvae");
}

TEST(tortoise_synthesis_matches_at_an_ample_and_the_least_budget) {
    replay_case("tortoise-synthesis");
}

TEST(xtts_small_matches_at_an_ample_and_the_least_budget) {
    replay_case("xtts-small");
}

TEST(xtts_synthesis_matches_at_an_ample_and_the_least_budget) {
    replay_case("xtts-synthesis");
}

TEST(a_synthesis_refuses_a_batch_or_a_model_that_it_cannot_replay) {
    const char *replay =
        "replay xtts batch.safetensors --config config.json --init start.safetensors --steps 0";
    lay_out_case("xtts-synthesis");
    check_refusal(format("%s --set max_new_tokens=10", replay), "\"codes\" is [11]", "[up to 10]");
    write_tensors("batch.safetensors", (given_tensor[]){{"text", 1, {2}, (float[]){3, 28}}, {0}});
    check_refusal(replay, "\"text\" holds 28", "only 0 to 27");
    write_tensors("batch.safetensors", (given_tensor[]){{"text", 1, {2}, (float[]){3, 27}}, {0}});
    check_refusal(replay, "\"speaker_audio\" is absent", "a batch of synthesis");
    check_refusal("replay hifigan batch.safetensors --steps 0", "not of hifigan", "1 step or more");
    check_refusal("train xtts clips --out run --steps 0", "only for `replay`", "1 or more");
}

TEST(vits_small_matches_at_an_ample_and_the_least_budget) {
    replay_case("vits-small");
}

TEST(vits_speakers_matches_at_an_ample_and_the_least_budget) {
    replay_case("vits-speakers");
}

TEST(vits_nosdp_matches_at_an_ample_and_the_least_budget) {
    replay_case("vits-nosdp");
}

// The cases' own batches are too light for any budget to divide.
static void write_heavy_batch(const char *const names[4], int bands) {
    enum { CLIPS = 3, SYMBOLS = 40, FRAMES = 600 };
    float ids[CLIPS * SYMBOLS], *mel = voiced_sound((int64_t)CLIPS * bands * FRAMES, 4000, 1);
    for (int i = 0; i < CLIPS * SYMBOLS; i++)
        ids[i] = (float)vf_random_below(1, (uint64_t)i, 148);
    write_tensors("batch.safetensors",
                  (given_tensor[]){{names[0], 2, {CLIPS, SYMBOLS}, ids},
                                   {names[1], 1, {CLIPS}, (float[]){SYMBOLS, 33, 7}},
                                   {names[2], 3, {CLIPS, bands, FRAMES}, mel},
                                   {names[3], 1, {CLIPS}, (float[]){500, FRAMES, 311}},
                                   {"sid", 1, {CLIPS}, (float[]){1, 3, 1}},
                                   {0}});
}

static void check_dropout(const char *replay, const char *loss) {
    CHECK_HAS(voicefit_ok("%s --out ample.safetensors", replay).err, "at no cost");
    CHECK_HAS(voicefit_ok("%s --out least.safetensors --memory min", replay).err, "more time");
    check_same_tensors("ample.safetensors", "least.safetensors", "grad/", 1e-4);
    check_same_tensors("ample.safetensors", "least.safetensors", "loss/", 1e-6);
    voicefit_ok("%s --out other.safetensors --seed 5", replay);
    CHECK(fabsf(read_tensor("ample.safetensors", loss).values[0] -
                read_tensor("other.safetensors", loss).values[0]) > 1e-3);
}

TEST(with_dropout_glowtts_has_the_same_gradients_at_an_ample_and_the_least_budget) {
    const char *const fields[] = {"x", "x_lengths", "y", "y_lengths"};
    const char *const cases[] = {"glowtts-small", "glowtts-base"};
    for (int i = 0; i < (SANITIZED || strcmp(device_under_test(), "cpu") != 0 ? 1 : 2); i++) {
        lay_out_case(cases[i]);
        write_heavy_batch(fields, i ? 80 : 8);
        check_dropout(
            "replay glowtts batch.safetensors --config config.json --init start.safetensors",
            "loss/duration");
    }
}

TEST(with_dropout_tacotron2_has_the_same_gradients_at_an_ample_and_the_least_budget) {
    const char *const fields[] = {"text_padded", "input_lengths", "mel_padded", "output_lengths"};
    if (strcmp(device_under_test(), "cpu") != 0) // PoCL takes minutes over so many launches
        skip();
    write_spoken_clips(2, 0.3, 0);
    voicefit_ok("train tacotron2 list.txt --config tiny --set postnet_embedding_dim=128 --steps 1 "
                "--validation none --out voice");
    write_heavy_batch(fields, 80);
    check_dropout("replay tacotron2 batch.safetensors --init voice", "loss/total");
}

static float *read_all(const vf_tensor_file *file, const vf_file_tensor *tensor) {
    float *values = scratch_alloc(tensor->elements, sizeof *values);
    CHECK_OK(vf_tensor_file_read(file, tensor, 0, tensor->elements, values, &error), error);
    return values;
}

static void check_features(const char *name, const char *field, vf_mel_settings settings) {
    vf_tensor_file batch;
    CHECK_OK(vf_safetensors_open(&batch, test_file(format("reference/%s/batch.safetensors", name)),
                                 &error),
             error);
    const vf_file_tensor *audio = vf_tensor_file_find(&batch, "audio"),
                         *mel = vf_tensor_file_find(&batch, field);
    const float *samples = read_all(&batch, audio), *want = read_all(&batch, mel);
    int64_t length = audio->sizes[1], frames = mel->sizes[2];
    float *got = scratch_alloc(frames * 80, sizeof *got);
    vf_mel *analysis = vf_mel_open(settings, &error);
    for (int64_t clip = 0; clip < audio->sizes[0]; clip++) {
        vf_mel_frames(analysis, (vf_excerpt){samples + clip * length, 0, length}, 0, frames, got);
        for (int64_t i = 0; i < frames * 80; i++)
            CHECK_NEAR(got[i], want[(clip * 80 + i % 80) * frames + i / 80], 1e-3);
    }
    vf_mel_close(analysis);
    vf_tensor_file_close(&batch);
}

TEST(the_loaders_mel_is_the_originals) {
    check_features("hifigan-v1", "mel",
                   (vf_mel_settings){22050, 1024, 256, 1024, 80, 384, 0, 8000, 1e-9F, 1e-5F});
    check_features("hifigan-small", "mel_loss",
                   (vf_mel_settings){22050, 1024, 64, 1024, 80, 480, 0, 11025, 1e-9F, 1e-5F});
    check_features("hifigan-resblock2", "mel_loss",
                   (vf_mel_settings){16000, 1024, 60, 800, 80, 482, 55, 7000, 1e-9F, 1e-5F});
}

// An argument is a pattern for the names of tests to leave out.
int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(hifigan_small_matches_at_an_ample_and_the_least_budget),
        LIST(hifigan_resblock2_matches_at_an_ample_and_the_least_budget),
        LIST(large_hifigan_v1_matches_at_an_ample_and_the_least_budget),
        LIST(glowtts_small_matches_at_an_ample_and_the_least_budget),
        LIST(large_glowtts_base_matches_at_an_ample_and_the_least_budget),
        LIST(tacotron2_small_matches_at_an_ample_and_the_least_budget),
        LIST(tacotron2_small_ends_with_the_weights_that_pytorch_1_1_saved),
        LIST(tacotron2_unmasked_matches_at_an_ample_and_the_least_budget),
        LIST(large_tacotron2_full_matches_at_an_ample_and_the_least_budget),
        LIST(deepvoice3_small_matches_at_an_ample_and_the_least_budget),
        LIST(large_deepvoice3_vctk_matches_at_an_ample_and_the_least_budget),
        LIST(tortoise_small_matches_at_an_ample_and_the_least_budget),
        LIST(tortoise_dvae_matches_at_an_ample_and_the_least_budget),
        LIST(tortoise_synthesis_matches_at_an_ample_and_the_least_budget),
        LIST(xtts_small_matches_at_an_ample_and_the_least_budget),
        LIST(xtts_synthesis_matches_at_an_ample_and_the_least_budget),
        LIST(a_synthesis_refuses_a_batch_or_a_model_that_it_cannot_replay),
        LIST(vits_small_matches_at_an_ample_and_the_least_budget),
        LIST(vits_speakers_matches_at_an_ample_and_the_least_budget),
        LIST(vits_nosdp_matches_at_an_ample_and_the_least_budget),
        LIST(with_dropout_glowtts_has_the_same_gradients_at_an_ample_and_the_least_budget),
        LIST(with_dropout_tacotron2_has_the_same_gradients_at_an_ample_and_the_least_budget),
        LIST(the_loaders_mel_is_the_originals),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
