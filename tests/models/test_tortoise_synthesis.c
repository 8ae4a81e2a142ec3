// Tortoise's whole synthesis: `speak --models`.
#include "formats/torch_writer.h"
#include "models/tortoise/synthesis.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "support/speech.h"
#include "support/tortoise_models.h"

#define SPEAK "speak models " NARROW_MODELS
#define AS_CLIP "--speaker d/0.wav "
#define SET "--set synthesis."

enum { MAX_CODES = 40, VOCABULARY = 258, WIDTH = 16, DIFFUSION_WIDTH = 24 };

static void set_up(void) {
    write_narrow_models();
    write_spoken_clips(2, 0.6, 0);
}

#define TRAIN                                                                             \
    "train tortoise list.txt --config whole.yaml --init models --steps 1 --batch-size 2 " \
    "--validation none --set dvae_config=dvae.yaml --set tokenizer=tokenizer.json "       \
    "--set mel_norms=norms.safetensors --out run "

TEST(a_run_and_its_export_speak_alike_without_the_dvae) {
    set_up();
    voicefit_ok(TRAIN);
    voicefit_ok("export run --out tom.pth");
    CHECK(shell("rm dvae.safetensors tokenizer.json norms.safetensors").status == 0);
    outcome spoken = voicefit_ok("speak run Red. --models models --out run.wav");
    CHECK_HAS(spoken.err, "speaking as 2 recordings in run/voice");
    CHECK_HAS(spoken.err, "at 24000 Hz.\n");
    CHECK(read_sound("run.wav").rate == 24000);
    voicefit_ok("speak tom.pth Red. --models models --speaker run/voice --out tom.wav");
    voicefit_ok("speak run Red. --models models --out other.wav --seed 2");
    CHECK(same_bytes("run.wav", "tom.wav") && !same_bytes("run.wav", "other.wav"));
}

// ---- Candidates.

typedef struct {
    int64_t steps, rows, largest_batch;
} usage;

// It also makes each candidate stop after certain codes, so that their lengths spread.
static void count_rows(void *context, vf_runner *runner, const char *graph) {
    usage *u = context;
    if (strcmp(graph, "decode_step") != 0)
        return;
    const float *code = vf_buffer_of(runner, graph, "code");
    float *logits = vf_buffer_of(runner, graph, "logits");
    for (int64_t i = 0; i < runner->lengths.frames; i++)
        logits[(i + 1) * VOCABULARY - 1] = (int)code[i] % 24 ? -1e4F : 1e4F;
    u->steps++;
    u->rows += runner->lengths.frames;
    u->largest_batch = vf_max(u->largest_batch, runner->lengths.frames);
}

static bool discard(void *context, vf_excerpt audio, int64_t first, int64_t count,
                    vf_error *error) {
    (void)context, (void)audio, (void)first, (void)count, (void)error;
    return true;
}

// The KV cache gets so many rows beyond the fewest that this text needs.
static void start(vf_session *s, const char *settings, int64_t symbols, int64_t extra_rows) {
    open_narrow_models(s, settings);
    for (vf_param *p = s->runner.params.items; p < s->runner.params.items + s->runner.params.count;
         p++)
        if (p->role == VF_STATE)
            p->shape.rows += extra_rows - (s->model->max_speech.symbols - symbols);
    s->model->max_speech.symbols = symbols;
    plan_generation(s);
    start_with_random_weights(s, 0, 0);
}

static vf_request request_for_text(void) {
    static const float text[] = {9, 14, 2, 40, 3};
    return (vf_request){{.symbols = VF_COUNT(text)},
                        text,
                        .speaker_embedding = voiced_sound(WIDTH + 2 * DIFFUSION_WIDTH, 2000, 1),
                        .variation = -1};
}

TEST(the_candidates_are_the_same_however_many_the_cache_holds) {
    enum { COUNT = 70 };
    static const int64_t extra_rows[] = {0, 30, 200, 4000};
    static float first[COUNT * MAX_CODES];
    int64_t steps = INT64_MAX;
    set_up();
    for (int i = 0; i < VF_COUNT(extra_rows); i++) {
        vf_session s;
        vf_request request = request_for_text();
        start(&s, "synthesis.num_autoregressive_samples=70", request.lengths.symbols,
              extra_rows[i]);
        usage u = {0};
        generate_into(&s, request, (vf_sink){discard}, count_rows, &u);
        const tortoise_candidates *c = &((const tortoise *)s.model)->candidates;
        if (!i)
            memcpy(first, c->codes, sizeof first);
        assert_memory_equal(first, c->codes, sizeof first);

        int64_t draws = 0, unended = 0;
        for (int k = 0; k < COUNT; k++) {
            draws += vf_min(c->lengths[k] + 1, MAX_CODES);
            unended += c->lengths[k] == MAX_CODES;
        }
        CHECK(unended > 0 && unended < COUNT / 2);
        CHECK(u.rows == draws); // none runs on after its end
        CHECK(u.steps < steps);
        CHECK(i ? u.largest_batch > 1 : u.largest_batch == 1);
        CHECK(i < VF_COUNT(extra_rows) - 1 || u.largest_batch == 64);
        steps = u.steps;
        close_session(&s);
    }
}

TEST(the_cache_takes_what_the_budget_leaves_and_no_more_than_it_can_use) {
    set_up();
    int64_t rows[3];
    for (int i = 0; i < VF_COUNT(rows); i++) {
        vf_session s;
        open_narrow_models(&s, "synthesis.num_autoregressive_samples=64 "
                               "networks.gpt.kwargs.layers=60");
        CHECK(vf_model_plan(s.model, &s.runner, VF_GENERATE, s.model->max_speech, s.error));
        const vf_param *cache =
            &s.runner.params.items[((tortoise *)s.model)->gpt.transformer.blocks->kv_cache];
        int64_t bytes = vf_needs_of(&s.runner).space_bytes + (int64_t[]){0, VF_MIB, VF_GIB}[i];
        CHECK(vf_runner_grow_pools(&s.runner, bytes, s.error));
        int64_t needed = vf_needs_of(&s.runner).space_bytes;
        rows[i] = cache->shape.rows;
        CHECK(needed <= bytes);
        CHECK(i == 2 ? rows[i] == cache->pool.max_rows : needed > bytes - 16 * VF_KIB);
        close_session(&s);
    }
    CHECK(rows[0] < rows[1] && rows[1] < rows[2]);
}

// A text and a random speaker, and `third` unless that is zeroed.
static void write_batch(given_tensor third) {
    enum { CHANNELS = WIDTH + 2 * DIFFUSION_WIDTH };
    write_tensors("batch.safetensors",
                  (given_tensor[]){{"text", 1, {5}, request_for_text().symbols},
                                   {"voice_noise", 1, {CHANNELS}, voiced_sound(CHANNELS, 2000, 1)},
                                   third,
                                   {0}});
}

TEST(adapters_are_loaded_with_the_gpt) {
    set_up();
    write_batch((given_tensor){0});
    voicefit_ok(TRAIN "--lora 2 --set steps.gpt_train.optimizer_params.lr=0.1");
    voicefit_ok("export run --out merged.pth");
    const char *voices[] = {"run", "merged.pth", "models"};
    for (int i = 0; i < VF_COUNT(voices); i++)
        voicefit_ok("replay tortoise batch.safetensors --steps 0 " NARROW_MODELS
                    "--init %s --out %d.safetensors",
                    voices[i], i);
    check_same_tensors("0.safetensors", "1.safetensors", "out/gpt_latents", 1e-4);
    CHECK(fabsf(*read_tensor("0.safetensors", "out/gpt_latents").values -
                *read_tensor("2.safetensors", "out/gpt_latents").values) > 1e-2F);
}

TEST(a_replay_draws_what_its_batch_lacks_as_on_the_cpu) {
    enum { COUNT = 6 };
    set_up();
    write_batch((given_tensor){0});
    const char *replay =
        "replay tortoise batch.safetensors --steps 0 --init models " NARROW_MODELS SET
        "num_autoregressive_samples=6 " SET "temperature=2";
    voicefit_ok("%s --out a.safetensors --device cpu", replay);
    voicefit_ok("%s --out b.safetensors --memory min", replay);
    check_same_tensors("a.safetensors", "b.safetensors", "out/candidates", 0);
    check_same_tensors("a.safetensors", "b.safetensors", "out/", 1e-3);
    numbers codes = read_tensor("a.safetensors", "out/candidates");
    int long_ones = 0; // which have taken a second page of the cache
    for (int i = 0; i < COUNT; i++)
        long_ones += codes.values[i * MAX_CODES + 12] < VOCABULARY - 1;
    CHECK(codes.count == (int64_t)COUNT * MAX_CODES && long_ones > 1 && long_ones < COUNT);

    write_batch((given_tensor){"vocoder_noise", 2, {4, 3}, voiced_sound(12, 2000, 1)});
    check_refusal(replay, "\"vocoder_noise\" is [4, 3]", "the config that the batch was made with");
}

typedef struct {
    voicefit_event stop_at;
    int64_t last[VOICEFIT_DIFFUSION + 1], totals[VOICEFIT_DIFFUSION + 1];
} watcher;

static bool watch(void *context, const voicefit_progress *p) {
    watcher *w = context;
    w->last[p->event] = p->done;
    w->totals[p->event] = p->total;
    return p->event != w->stop_at;
}

static voicefit_status speak_watched(watcher *w, const char *flag, const char *value) {
    voicefit_job *job = voicefit_job_new();
    const char *flags[][2] = {
        {"config", "whole.yaml"}, {"models", "models"}, {"speaker", "random"}, {flag, value}};
    for (int i = 0; i < VF_COUNT(flags); i++)
        CHECK(voicefit_job_set(job, flags[i][0], flags[i][1]) == VOICEFIT_OK);
    voicefit_job_on_progress(job, watch, w);
    voicefit_status status = voicefit_speak(job, "models", "Red.", "a.wav");
    voicefit_job_free(job);
    return status;
}

TEST(each_stage_reports_its_progress_and_can_be_stopped) {
    set_up();
    for (voicefit_event stage = VOICEFIT_CANDIDATE; stage <= VOICEFIT_DIFFUSION; stage++) {
        watcher w = {stage};
        CHECK(speak_watched(&w, "seed", "1") == VOICEFIT_FAILED && !exists("a.wav"));
        CHECK(w.last[stage] < w.totals[stage]);
    }
    watcher w = {0};
    CHECK(speak_watched(&w, "preset", "ultra_fast") == VOICEFIT_OK); // which outranks the file
    CHECK(w.last[VOICEFIT_CANDIDATE] == 16 && w.last[VOICEFIT_RANKING] == 16 &&
          w.last[VOICEFIT_DIFFUSION] == 30);

    w = (watcher){0};
    CHECK(speak_watched(&w, "variation", "0") == VOICEFIT_OK); // all would be alike
    CHECK(w.last[VOICEFIT_CANDIDATE] == 1 && !w.last[VOICEFIT_RANKING]);
}

// ---- The voice and the files.

static void store_speaker(const char *path, int first_floats) {
    vf_error error = {0};
    vf_torch_writer w = {&error};
    vf_put_begin(&w, VF_PUT_TUPLE);
    vf_put_tensor(&w, "gpt", VF_FILE_F32, 2, (int64_t[]){1, first_floats});
    vf_put_tensor(&w, "diffusion", VF_FILE_F32, 2, (int64_t[]){1, 2L * DIFFUSION_WIDTH});
    vf_put_end(&w, VF_PUT_TUPLE);
    CHECK_OK(vf_torch_create(&w, path), error);
    for (const vf_file_tensor *t = w.file.tensors.items; t < w.file.tensors.items + 2; t++)
        CHECK(vf_tensor_file_write(&w.file, t, 0, t->elements, voiced_sound(t->elements, 2000, 1),
                                   &error));
    CHECK_OK(vf_file_commit(&w.file.file, &error), error);
    vf_torch_writer_close(&w);
}

TEST(a_voice_comes_from_clips_from_a_file_or_at_random) {
    set_up();
    voicefit_ok(SPEAK "Red. --speaker random --out random.wav");
    check_refusal(SPEAK "Red. --out a.wav", "no recording", "--speaker random");
    CHECK(shell("rm models/rlg_*").status == 0);
    check_refusal(SPEAK "Red. --speaker random --out a.wav", "no rlg_auto.pth",
                  "Put the published");

    voicefit_ok(SPEAK "Red. --speaker d --out both.wav");
    voicefit_ok(SPEAK "Red. " AS_CLIP "--out one.wav");
    store_speaker("tom.pth", WIDTH);
    CHECK_HAS(voicefit_ok(SPEAK "Red. --speaker tom.pth --out tom.wav").err, "speaker in tom.pth");
    CHECK(!same_bytes("both.wav", "one.wav") && !same_bytes("tom.wav", "one.wav") &&
          !same_bytes("tom.wav", "random.wav"));
    store_speaker("wide.pth", WIDTH + 1);
    check_refusal(SPEAK "Red. --speaker wide.pth --out a.wav", "no speaker of this", "recordings");
}

TEST(files_and_settings_that_do_not_fit_are_refused) {
    set_up();
#define RED SPEAK "Red. --out a.wav " AS_CLIP
#define NETWORKS "--set networks."
    check_refusal(RED NETWORKS "clvp.kwargs.speech_enc_depth=1", "which has no speech_transformer",
                  "networks.clvp.kwargs");
    check_refusal(RED NETWORKS "diffusion.kwargs.model_channels=12",
                  "diffusion_decoder.pth is not the diffusion decoder", "should be [12, 100, 3]");
    check_refusal(RED NETWORKS "diffusion.kwargs.in_latent_channels=8", "model_dim", "fine-tune");
    check_refusal(RED NETWORKS "clvp.kwargs.num_text_tokens=50", "number_text_tokens", "=1");
    check_refusal(RED "--preset best", "--preset", "ultra_fast, fast, standard or high_quality");
    check_refusal(RED SET "diffusion_iterations=1", "diffusion_iterations", "2");
    check_refusal(RED "--set tokenizer=gone.json", "gone.json", "--set tokenizer=FILE");
    check_refusal(RED "--vocoder models", "takes no vocoder", "Leave --vocoder out");
    check_refusal("speak models Red. --out a.wav --preset fast", "no effect", "--models DIR");
    check_refusal("speak models Red. --out a.wav --models gone", "no such folder", "hf:");

    CHECK(remove("models/clvp2.pth") == 0);
    check_refusal(RED, "has no clvp2.pth", "Put the published file");
    voicefit_ok(RED SET "num_autoregressive_samples=1");
    CHECK(shell("truncate -s -4 models/vocoder.pth").status == 0);
    check_refusal(RED SET "num_autoregressive_samples=1", "vocoder.pth", "");
}

// ---- Long text.

// The lengths of the pieces that say anything, without the white space around them.
static const char *pieces_of(const char *text, int max_bytes) {
    const char *lengths = "";
    for (int bytes = 0; *text; text += bytes) {
        int end = bytes = vf_tortoise_split_text(NULL, text, max_bytes);
        CHECK(bytes > 0 && bytes <= max_bytes);
        while (end && strchr(" \n|", text[end - 1]))
            end--;
        lengths = end ? format("%s%d ", lengths, end) : lengths;
    }
    return lengths;
}

static const char *times(int count, const char *text) {
    return count ? format("%s%s", text, times(count - 1, text)) : "";
}

TEST(a_long_text_is_cut_at_bars_or_after_whole_sentences) {
    const char *sentence = "Nineteen characters and then some more, up to 49? "; // and a space
    const char *words = "abcd abcd ";
    assert_string_equal(pieces_of("One. Two. | Three||Four", 1600), "9 5 4 ");
    assert_string_equal(pieces_of(times(9, sentence), 1600), "249 199 ");
    assert_string_equal(pieces_of(format("Hi!? %s", times(40, words)), 1600), "4 299 99 ");
    assert_string_equal(pieces_of(format("%s3.5 %s", times(21, words), words), 1600), "223 ");
    assert_string_equal(pieces_of(times(45, "abcdefghij"), 1600), "200 250 ");
    assert_string_equal(pieces_of(times(35, "äöüäöüäöüä"), 1600), "400 300 ");
    assert_string_equal(pieces_of(times(30, "abcd     \nabcd "), 1600), "449 ");

    // No sentence ends within quotes, though the piece may have begun there.
    assert_string_equal(pieces_of(format("“%s” %s", times(5, sentence), times(9, words)), 1600),
                        "256 89 ");
    assert_string_equal(
        pieces_of(format("\"%send.\" %s", times(31, words), times(5, sentence)), 1600),
        "295 220 49 ");

    assert_string_equal(pieces_of("One. Two three four", 12), "4 9 4 ");
    assert_string_equal(pieces_of("ääää", 5), "4 4 ");
}

TEST(each_piece_sounds_as_it_would_alone) {
    set_up();
    voicefit_ok(SPEAK "Red. " AS_CLIP "--out a.wav");
    voicefit_ok(SPEAK "Green. " AS_CLIP "--out b.wav");
    outcome run = voicefit_ok(SPEAK "Red.|...|Green.| " AS_CLIP "--out both.wav");
    CHECK(!strstr(run.err, "symbol"));
    waveform a = read_sound("a.wav"), b = read_sound("b.wav"), both = read_sound("both.wav");
    CHECK(both.count == a.count + b.count);
    assert_memory_equal(both.samples, a.samples, (size_t)a.count * sizeof(float));
    assert_memory_equal(both.samples + a.count, b.samples, (size_t)b.count * sizeof(float));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_run_and_its_export_speak_alike_without_the_dvae),
        LIST(the_candidates_are_the_same_however_many_the_cache_holds),
        LIST(the_cache_takes_what_the_budget_leaves_and_no_more_than_it_can_use),
        LIST(adapters_are_loaded_with_the_gpt),
        LIST(a_replay_draws_what_its_batch_lacks_as_on_the_cpu),
        LIST(each_stage_reports_its_progress_and_can_be_stopped),
        LIST(a_voice_comes_from_clips_from_a_file_or_at_random),
        LIST(files_and_settings_that_do_not_fit_are_refused),
        LIST(a_long_text_is_cut_at_bars_or_after_whole_sentences),
        LIST(each_piece_sounds_as_it_would_alone),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
