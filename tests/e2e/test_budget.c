// The program's resident size against its plan and its budget.
#include "support/prompts.h"
#include "support/runs.h"
#include "support/tortoise_files.h"
#include "support/tortoise_models.h"
#include "support/xtts_files.h"

#include <sndfile.h>
#include <unistd.h>

static json_t *plan_for(const char *flags) {
    return parse_json(voicefit_ok("plan hifigan d --json %s", flags).out);
}

// `flags` begin with a model and its data. Returns the run's folder.
static const char *check_training(const char *flags) {
    if (SANITIZED) // whose shadow memory no plan counts
        skip();
    static int runs;
    json_t *plan = parse_json(voicefit_ok("plan %s --json", flags).out);
    outcome run = voicefit_ok("train %s --out run%d", flags, ++runs);
    double planned = number_at(plan, "peak"), measured = (double)run.peak_bytes;
    if (measured > planned || planned > number_at(plan, "budget") ||
        planned - measured > fmax(measured / 10, 32 * VF_MIB))
        FAIL("%s: measured %.0f, planned %.0f, allowed %.0f", flags, measured, planned,
             number_at(plan, "budget"));
    return format("run%d", runs);
}

static void check_run(const char *flags) {
    check_training(format("hifigan d %s", flags));
}

TEST(large_hifigan_at_batch_16_trains_validates_and_saves_within_2_gib) {
    write_clips("d", 17, 2);
    check_run("--memory 2G --no-spill --steps 1 --threads 2");
}

TEST(large_and_slow_hifigan_at_batch_16_trains_within_512_mib_by_spilling) {
    write_clips("d", 17, 0.5);
    check_run("--memory 512M --steps 1 --threads 2");
}

// Its memory is taken for the longest speech, and ten candidates can use all that is left.
TEST(large_and_slow_tortoise_speaks_at_its_published_sizes_within_2_gib) {
    if (SANITIZED)
        skip();
    write_tortoise_models("models", "default");
    write_clips("d", 1, 1);
    outcome run =
        voicefit_ok("speak models Red. --models models --speaker d --out a.wav --threads 2 "
                    "--memory 2G --set synthesis.diffusion_iterations=2 "
                    "--set synthesis.num_autoregressive_samples=10");
    CHECK(run.peak_bytes > 1.9 * VF_GIB && run.peak_bytes <= 2 * VF_GIB);
}

TEST(tortoise_speaks_within_its_least_budget) {
    if (SANITIZED)
        skip();
    write_narrow_models();
    const char *speak = "speak models Red. " NARROW_MODELS "--speaker random --out a.wav "
                        "--set synthesis.num_autoregressive_samples=20";
    long least = least_named_by(voicefit("%s --memory 1M", speak));
    CHECK(voicefit_ok("%s --memory %ldM", speak, least).peak_bytes <= least * VF_MIB);
}

TEST(a_small_model_stays_within_its_plan_at_any_budget_batch_and_thread_count) {
    write_clips("d", 65, 0.3);
    check_run("--config tiny --memory min --steps 6 --save-every 2 --validate-every 2");
    check_run("--config tiny --memory min --steps 1 --batch-size 64 --threads 1");
    check_run("--config tiny --memory 120M --steps 2 --batch-size 16 --set segment_size=8192 "
              "--threads 2");
    check_run("--config tiny --memory 1G --steps 2 --threads 7");
    check_run("--config tiny --memory min --steps 2 --threads 2 --precision bf16");
}

static const char *repeated(const char *words, int characters) {
    char *text = scratch_alloc(characters + 1, 1);
    for (int i = 0; i < characters; i++)
        text[i] = words[i % strlen(words)];
    return text;
}

TEST(large_and_slow_glowtts_at_batch_32_trains_within_1_gib_with_a_clip_of_a_minute) {
    write_clips("d", 31, 1);
    write_clips("long", 1, 60);
    const char *list = format("long/0.wav|%s\n", repeated("the cat sat on a mat.", 900));
    for (int i = 0; i < 31; i++)
        list = format("%sd/%d.wav|%s\n", list, i, repeated("a dog ran off. ", 16 + i / 4));
    write_text("list.txt", list);
    write_clips("held", 1, 59);
    write_text("held.txt", format("held/0.wav|%s\n", repeated("a hen ate the corn.", 900)));
    const char *run = check_training("glowtts list.txt --config base_blank --memory 1G --no-spill "
                                     "--steps 1 --threads 2 --validation held.txt");
    const json_t *step = json_array_get(metrics_with(run, "losses"), 0);
    CHECK(number_at(step, "clips") == 32 && number_at(step, "longest") == 60);
}

static void write_long_recording(const char *path, int seconds) {
    SF_INFO info = {.samplerate = 48000, .channels = 2, .format = SF_FORMAT_WAV | SF_FORMAT_PCM_16};
    SNDFILE *file = sf_open(path, SFM_WRITE, &info);
    const float *second = voiced_sound(96000, 96000, 0);
    while (seconds--)
        CHECK(sf_writef_float(file, second, 48000) == 48000);
    sf_close(file);
}

// At full width a step takes minutes, so `make bench-tacotron2` takes it. Here that width is
// planned, and a narrower one shows that a run keeps to its plan.
static void check_tacotron(const char *flags, const char *narrower) {
    if (SANITIZED)
        skip();
    json_t *plan =
        parse_json(voicefit_ok("plan tacotron2 list.txt --no-spill --json %s", flags).out);
    CHECK(number_at(plan, "micro_batch") == number_at(plan, "batch_size"));
    check_training(format("tacotron2 list.txt %s %s --steps 1", flags, narrower));
}

TEST(large_and_slow_tacotron2_at_48_khz_fits_1_gib_with_a_clip_of_47_seconds) {
    write_long_recording("long.wav", 47);
    write_long_recording("short.wav", 3);
    write_text("list.txt", format("long.wav|%s\nshort.wav|A dog ran off.\n",
                                  repeated("the cat sat on a mat.", 705)));
    check_tacotron(
        "--set sampling_rate=48000 --batch-size 2 --validation none --memory 1G --threads 2",
        "--config tiny --memory min");
}

static void write_ten_second_clips(int count) {
    write_clips("d", 1, 10);
    FILE *list = fopen("list.txt", "w");
    for (int i = 0; i < count; i++) {
        CHECK(!i || link("d/0.wav", format("d/%d.wav", i)) == 0);
        CHECK(fprintf(list, "d/%d.wav|%s\n", i, repeated("a dog ran off. ", 100 + i)) > 0);
    }
    CHECK(fclose(list) == 0);
}

TEST(large_and_slow_tacotron2_at_batch_64_fits_2_gib_with_clips_of_10_seconds) {
    write_ten_second_clips(65);
    check_tacotron("--batch-size 64 --memory 2G --threads 2", "--config tiny --memory 300M");
}

TEST(large_and_slow_vits_at_batch_32_trains_within_2_gib_and_within_512_mib_by_spilling) {
    write_ten_second_clips(33);
    const char *ample =
        check_training("vits list.txt --steps 1 --threads 2 --memory 2G --no-spill");
    const char *tight = check_training("vits list.txt --steps 1 --threads 2 --memory 512M");
    CHECK(number_at(metrics_of_step(ample, 0), "clips") == 32);
    check_same_losses(ample, tight, 1e-4);
}

TEST(three_languages_train_under_one_budget_with_flat_memory) {
    const char *const languages[] = {"en", "es", "ru"};
    for (int i = 0; i < VF_COUNT(languages); i++) {
        write_prompt_list("list.txt", languages[i], 6, 34);
        const char *run =
            check_training(format("glowtts list.txt --config tiny --language %s --memory 96M "
                                  "--threads 2 --steps 16 --validate-every 4",
                                  languages[i]));
        json_t *steps = metrics_with(run, "losses");
        double settled = number_at(json_array_get(steps, 4), "rss"); // after an epoch
        for (size_t step = 5; step < 16; step++)
            CHECK(number_at(json_array_get(steps, step), "rss") <= settled + VF_MIB);
    }
}

TEST(glowtts_stays_within_its_least_budget_whatever_batch_comes) {
    write_prompt_list("list.txt", "en", 12, 40);
    check_training("glowtts list.txt --config tiny --memory min --steps 10 --no-length-groups "
                   "--save-every 4 --validate-every 4 --set data.add_blank=true");
}

TEST(speech_of_any_length_stays_within_one_budget) {
    if (SANITIZED)
        skip();
    write_spoken_clips(3, 0.5, 0);
    voicefit_ok("train glowtts list.txt " NARROW_GLOWTTS "--out voice --steps 1");
    voicefit_ok(
        "train hifigan d --config tiny --set upsample_initial_channel=16 --out vocoder --steps 1");
    write_text("long.txt", repeated("A grey cat sat on a red mat, and it slept. ", 20000));
    write_text("endless.txt", repeated("and on ", 3000));
    const char *const ways[][2] = {{"--vocoder vocoder", "long.txt"}, {"", "endless.txt"}};
    for (int i = 0; i < VF_COUNT(ways); i++) {
        const char *speak = format("speak voice - --out x.wav %s --memory", ways[i][0]);
        long least = least_named_by(voicefit("%s 1M <%s", speak, ways[i][1]));
        CHECK(least < 64 &&
              voicefit_ok("%s %ldM <%s", speak, least, ways[i][1]).peak_bytes <= least * VF_MIB);
    }
}

TEST(a_long_recording_is_never_held_whole) {
    write_clips("d", 1, 0.5);
    write_long_recording("d/long.wav", 600); // 53 MB as floats at the model's rate
    const char *flags = "--config tiny --set upsample_initial_channel=16 --memory min --steps 1";
    check_run(format("%s --validation d/long.wav", flags));

    voicefit_ok("train hifigan d --out voice --validation none %s", flags);
    long least = least_named_by(voicefit("vocode voice d/long.wav --out long.wav --memory 1M"));
    CHECK(least < 50 &&
          voicefit_ok("vocode voice d/long.wav --out long.wav --memory %ldM", least).peak_bytes <=
              least * VF_MIB);
}

TEST(the_ledger_adds_up_and_the_minimum_is_exact) {
    write_clips("d", 5, 0.3);
    json_t *plan = plan_for("--config tiny --memory 1G"), *ledger = json_object_get(plan, "ledger");
    const char *const names[] = {"weights",   "gradients", "optimizer", "activations",
                                 "workspace", "loader",    "runtime"};
    double sum = 0, minimum = number_at(plan, "minimum");
    for (int i = 0; i < VF_COUNT(names); i++) {
        CHECK(number_at(ledger, names[i]) > 0);
        sum += number_at(ledger, names[i]);
    }
    CHECK(json_object_size(ledger) == VF_COUNT(names) && sum == number_at(plan, "peak"));
    CHECK(json_is_true(json_object_get(plan, "fits")) && number_at(plan, "clips") == 5 &&
          number_at(plan, "budget") == VF_GIB);
    CHECK(number_at(plan_for("--config tiny --memory min"), "budget") == minimum);
    CHECK(number_at(plan_for(format("--config tiny --memory %.0fK", minimum / 1024)), "minimum") ==
          minimum);

    outcome refusal =
        voicefit("plan hifigan d --json --config tiny --memory %.0fK", minimum / 1024 - 1);
    CHECK(refusal.status == 3 && json_is_false(json_object_get(parse_json(refusal.out), "fits")));
    CHECK_HAS(refusal.err, format("--memory %.0fM", minimum / VF_MIB));
}

// Returns how many there are.
static size_t check_savings(const char *flags) {
    json_t *plan = plan_for(format("--memory min %s", flags)),
           *savings = json_object_get(plan, "savings"), *bytes = NULL;
    const char *flag = NULL;
    json_object_foreach(savings, flag, bytes) {
        CHECK(json_number_value(bytes) < number_at(plan, "minimum"));
        CHECK(json_number_value(bytes) ==
              number_at(plan_for(format("%s %s", flags, flag)), "minimum"));
    }
    return json_object_size(savings);
}

TEST(each_saving_that_plan_suggests_is_real) {
    write_clips("d", 3, 0.3);
    CHECK(check_savings("") >= 1 && check_savings("--no-spill") >= 2);
}

TEST(a_budget_too_small_or_above_what_is_free_is_refused_before_anything_is_written) {
    write_clips("d", 17, 0.3);
    const char *least =
        format("--memory %.0fM", number_at(plan_for("--memory min --steps 1"), "minimum") / VF_MIB);
    outcome small = voicefit("train hifigan d --out run --memory 64M"),
            huge = voicefit("train hifigan d --out run --memory 900T");
    CHECK(small.status == 3 && huge.status == 3 && !exists("run"));
    CHECK_HAS(small.err, least);
    CHECK_HAS(huge.err, least);
    CHECK_HAS(huge.err, "is free");
}

TEST(a_large_dataset_is_refused_from_its_list_with_the_minimum_that_plan_gives) {
    write_clips("d", 1, 0.3);
    for (int i = 1; i < 1000; i++)
        CHECK(link("d/0.wav", format("d/%d.wav", i)) == 0);
    outcome refusal = voicefit("train hifigan d --out run --config tiny --memory 10M");
    CHECK(refusal.status == 3 && !strstr(refusal.err, "1000 clips"));
    CHECK_HAS(refusal.err,
              format("--memory %.0fM", number_at(plan_for("--config tiny"), "minimum") / VF_MIB));
}

// A FLAC file gets one more block of metadata, after the first: a picture.
TEST(cover_art_is_counted) {
    enum { FIRST_BLOCK_END = 42, ART_BYTES = 12 << 20 };
    write_audio("plain", voiced_sound(9000, 22050, 0), 9000, 22050, 1,
                SF_FORMAT_FLAC | SF_FORMAT_PCM_16);
    int64_t bytes = 0;
    const char *plain = read_file("plain", &bytes);
    const unsigned char block[36] = {6, ART_BYTES >> 16, 0, 32, [33] = ART_BYTES >> 16};
    write_bytes("d/art.flac", plain, FIRST_BLOCK_END);
    FILE *file = fopen("d/art.flac", "r+b");
    CHECK(fseek(file, 0, SEEK_END) == 0 && fwrite(block, sizeof block, 1, file) == 1 &&
          fseek(file, ART_BYTES, SEEK_CUR) == 0 &&
          fwrite(plain + FIRST_BLOCK_END, (size_t)bytes - FIRST_BLOCK_END, 1, file) == 1 &&
          fclose(file) == 0);
    check_run("--config tiny --memory min --steps 2 --validation none");
}

// An argument is a pattern of the tests to skip.
// The recipe at the published sizes, but for a narrow DVAE, which is gone before the first step.
#define XTTS                                                                              \
    "xtts list.txt --set tokenizer=large.json --set dvae=dvae.safetensors "               \
    "--set mel_norms=norms.safetensors --set dvae_config.hidden_dim=8 --set "             \
    "dvae_config.codebook_dim=6 "                                                         \
    "--set dvae_config.num_resnet_blocks=1 --allow random-weights --steps 1 --memory 2G " \
    "--threads 2 "

static void list_copies(int count, double seconds, int characters) {
    FILE *list = fopen("list.txt", "w");
    CHECK(list);
    write_clips("same", 1, seconds);
    for (int i = 0; i < count; i++) {
        CHECK(link("same/0.wav", format("same/copy%d.wav", i)) == 0);
        fprintf(list, "same/copy%d.wav|%s\n", i, repeated("red cat ", characters));
    }
    CHECK(fclose(list) == 0);
}

// A step of 84 batches would take hours, so that is only planned, for the longest clips that the
// recipe allows. A narrow model shows below that such a plan holds.
static void check_xtts(const char *flags) {
    write_xtts_files();
    write_xtts_vocabulary("large.json", 6681 - 44);
    write_text("dvae.yaml", "networks: {dvae: {kwargs: {hidden_dim: 8, codebook_dim: 6, "
                            "num_tokens: 1024, num_resnet_blocks: 1}}}");
    write_dvae("dvae.safetensors", "narrow.yaml", 1);
    write_spoken_clips(7, 0.6, 0);
    check_training(format(XTTS "--set grad_accum_steps=2 %s", flags));

    list_copies(260, 11.6, 199);
    json_t *plan = parse_json(voicefit_ok("plan " XTTS "--json %s", flags).out);
    CHECK(number_at(plan, "batch_size") == 3 * 84 && number_at(plan, "peak") <= 2.0 * VF_GIB);
}

TEST(large_and_slow_xtts_takes_the_recipes_step_within_2_gib) {
    check_xtts("");
}

TEST(large_and_slow_xtts_with_lora_in_bf16_stays_within_2_gib_without_spilling) {
    check_xtts("--lora 16 --precision bf16 --no-spill");
}

TEST(large_and_slow_a_narrow_xtts_stays_within_its_plan_for_84_batches) {
    write_xtts_files();
    list_copies(260, 1, 14);
    check_training("xtts list.txt " NARROW_XTTS
                   "--batch-size 3 --set grad_accum_steps=84 --steps 2 --memory min");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(large_hifigan_at_batch_16_trains_validates_and_saves_within_2_gib),
        LIST(large_and_slow_tortoise_speaks_at_its_published_sizes_within_2_gib),
        LIST(tortoise_speaks_within_its_least_budget),
        LIST(large_and_slow_hifigan_at_batch_16_trains_within_512_mib_by_spilling),
        LIST(a_small_model_stays_within_its_plan_at_any_budget_batch_and_thread_count),
        LIST(large_and_slow_glowtts_at_batch_32_trains_within_1_gib_with_a_clip_of_a_minute),
        LIST(large_and_slow_tacotron2_at_48_khz_fits_1_gib_with_a_clip_of_47_seconds),
        LIST(large_and_slow_tacotron2_at_batch_64_fits_2_gib_with_clips_of_10_seconds),
        LIST(large_and_slow_vits_at_batch_32_trains_within_2_gib_and_within_512_mib_by_spilling),
        LIST(three_languages_train_under_one_budget_with_flat_memory),
        LIST(glowtts_stays_within_its_least_budget_whatever_batch_comes),
        LIST(speech_of_any_length_stays_within_one_budget),
        LIST(a_long_recording_is_never_held_whole),
        LIST(the_ledger_adds_up_and_the_minimum_is_exact),
        LIST(each_saving_that_plan_suggests_is_real),
        LIST(a_budget_too_small_or_above_what_is_free_is_refused_before_anything_is_written),
        LIST(a_large_dataset_is_refused_from_its_list_with_the_minimum_that_plan_gives),
        LIST(cover_art_is_counted),
        LIST(large_and_slow_xtts_takes_the_recipes_step_within_2_gib),
        LIST(large_and_slow_xtts_with_lora_in_bf16_stays_within_2_gib_without_spilling),
        LIST(large_and_slow_a_narrow_xtts_stays_within_its_plan_for_84_batches),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
