// Tortoise's parts: its text, its mel, its schedule and its sampling.
#include "audio/griffin_lim.h"
#include "formats/safetensors.h"
#include "models/tortoise/tortoise.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "support/speech.h"
#include "support/tortoise_files.h"
#include "train/batch_file.h"

static void check_ids(const char *text, const char *ids) {
    const char *out = voicefit_ok("text tortoise %s " NARROW_TORTOISE, quoted(text)).out;
    assert_string_equal(strchr(out, '\n') + 1, format("%s\n", ids));
}

TEST(tokens_are_joined_by_rank_within_words) {
    write_tortoise_files();
    check_ids("The", "42");
    check_ids("that he", "41 14 33 2 40");
    check_ids("eee", "43 18");
    check_ids("e.", "18 9"); // a word and a mark never join
    check_ids("t\"he\" {a} [`b]", "42 2 5 14 6 2 5 4 15 6");
    check_ids("Dr. 2", "17 28 16 33 28 31 2 33 36 28");
    outcome lossy = voicefit_ok("text tortoise h*e " NARROW_TORTOISE);
    CHECK_HAS(lossy.out, "\n21 18\n");
    CHECK_HAS(lossy.err, "leaving out \"*\"");
}

TEST(without_a_pre_tokenizer_only_spaces_split_words) {
    write_tortoise_files();
    json_t *tokenizer = parse_json(read_file("tokenizer.json", NULL));
    json_object_set_new(tokenizer, "pre_tokenizer", json_null());
    CHECK(json_dump_file(tokenizer, "tokenizer.json", 0) == 0);
    check_ids("ae. t he", "14 44 2 33 2 40");
}

TEST(a_tokenizer_of_another_kind_is_refused) {
    const char *const cases[][3] = {
        {"Whitespace", "\"words\": {}", "lacks model.vocab"},
        {"ByteLevel", "\"vocab\": {}, \"merges\": []", "not Whitespace"},
        {"Whitespace", "\"vocab\": {\"a\": 0, \"b\": 0}, \"merges\": []", "not all different"},
        {"Whitespace", "\"vocab\": {\"a\": 0, \"b\": 1}, \"merges\": [\"a b\"]", "a merge"},
        {"Whitespace", "\"vocab\": {\"a\": 0, \"b\": 1}, \"merges\": []", "[SPACE]"}};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        write_text("t.json", format("{\"pre_tokenizer\": {\"type\": \"%s\"}, \"model\": {%s}}",
                                    cases[i][0], cases[i][1]));
        check_refusal("text tortoise a --set tokenizer=t.json", cases[i][2], "tokenizer.json");
    }
    write_tortoise_files();
    check_refusal("text tortoise a " NARROW_TORTOISE
                  "--set networks.gpt.kwargs.number_text_tokens=40 --set "
                  "networks.gpt.kwargs.start_text_token=39",
                  "number_text_tokens", "the 45 tokens");
}

static tortoise *open_narrow(vf_session *s) {
    write_tortoise_files();
    open_session(s, "tortoise", "narrow.yaml");
    CHECK_OK(vf_tortoise_dvae_file.find(s->model, &s->config, s->error), *s->error);
    return (tortoise *)s->model;
}

static vf_recording *recording_of(const float *samples, int64_t count, vf_error *error) {
    write_audio("sound.wav", samples, count, 22050, 1, FLOAT);
    vf_recording *recording = vf_recording_open("sound.wav", 22050, error);
    CHECK_OK(recording, *error);
    return recording;
}

TEST(a_tone_has_the_originals_mel_and_comes_back_at_its_level) {
    enum { SAMPLES = 4096, FRAMES = 17, HEARD = 8 * VF_DVAE_BANDS + 13 };
    const double original[] = {1.5258, 5.4566, 6.0948, 2.3469, -2.7891};
    float tone[SAMPLES], mel[2 * FRAMES * VF_DVAE_BANDS];
    for (int i = 0; i < SAMPLES; i++)
        tone[i] = (float)(0.5 * sin(2 * VF_PI * 440 * i / 22050));
    vf_session s;
    const tortoise *t = open_narrow(&s);
    vf_recording *recording = recording_of(tone, SAMPLES, s.error);
    CHECK(vf_read_normalised_mel(&s.model->mel_extractor, t->norms, recording, 0, 2L * SAMPLES, mel,
                                 s.error));
    for (int i = 0; i < FRAMES * VF_DVAE_BANDS; i++)
        mel[i] *= t->norms[i % VF_DVAE_BANDS];
    for (int i = 0; i < VF_COUNT(original); i++)
        CHECK_NEAR(mel[HEARD + i], original[i], 2e-4);
    CHECK_NEAR(mel[30L * VF_DVAE_BANDS], log(1e-5) / -2, 1e-5); // the padding

    vf_griffin_lim *inverter = vf_griffin_lim_open(s.model->features, FRAMES, s.error);
    const float *again = vf_griffin_lim_run(inverter, mel, FRAMES);
    double power = 0;
    for (int i = SAMPLES / 4; i < 3 * SAMPLES / 4; i++)
        power += 2.0 * again[i] * again[i] / SAMPLES;
    CHECK_NEAR(sqrt(2 * power), 0.5, 0.05);
    vf_griffin_lim_close(inverter);
    vf_recording_close(recording);
    close_session(&s);
}

// Of the stretch of the recording whose mel a window holds; -1 if there is none.
static int start_of(vf_session *s, vf_recording *recording, const float *windows, int64_t which) {
    enum { FRAMES = 16 };
    float mel[FRAMES * VF_DVAE_BANDS];
    for (int first = 0; first <= vf_max(vf_recording_length(recording) - 4000, 0); first++) {
        CHECK(vf_read_normalised_mel(&s->model->mel_extractor, ((tortoise *)s->model)->norms,
                                     recording, first, 4000, mel, s->error));
        bool is_same = true;
        for (int64_t i = 0; i < VF_COUNT(mel); i++)
            is_same &= mel[i] ==
                       windows[(i / VF_DVAE_BANDS * 2 + which) * VF_DVAE_BANDS + i % VF_DVAE_BANDS];
        if (is_same)
            return first;
    }
    return -1;
}

TEST(windows_are_stretches_of_the_clip_drawn_anew_at_each_visit) {
    vf_session s;
    open_narrow(&s);
    const vf_example_spec *recipe = &s.model->examples;
    float *fields[VF_MAX_FIELDS];
    for (int f = 0; f < VF_MAX_FIELDS; f++)
        fields[f] = scratch_alloc(16L * 2 * VF_DVAE_BANDS, sizeof(float));
    for (int length = 3000; length <= 4040; length += 1040) {
        vf_source source = {"", recording_of(voiced_sound(length, 22050, 1), length, s.error),
                            .info = {{vf_dvae_frames_of(length)}}, .features = &(float){0}};
        int starts[4];
        for (int i = 0; i < VF_COUNT(starts); i++) {
            source.key = (uint64_t)i / 2;
            CHECK_OK(recipe->make(s.model, &source, fields, s.error), *s.error);
            starts[i] = start_of(&s, source.recording, fields[TORTOISE_WINDOWS], i % 2);
            CHECK(starts[i] >= 0 && *fields[TORTOISE_SAMPLES] == (float)length);
        }
        CHECK(length < 4000 || (starts[0] != starts[1] && starts[0] != starts[2]));
        vf_recording_close(source.recording);
    }
    close_session(&s);
}

TEST(a_batch_is_saved_as_the_original_has_it) {
    const char *original = test_file("reference/tortoise-small/batch.safetensors");
    vf_session s;
    open_session(&s, "tortoise", test_file("reference/tortoise-small/config.json"));
    vf_tensor_file file;
    vf_batch batch = {0};
    CHECK_OK(vf_safetensors_open(&file, original, s.error) &&
                 vf_batch_read(&batch, s.model, &file, s.error) &&
                 vf_batch_write(&batch, s.model, 1, "saved.safetensors", s.error),
             *s.error);
    const char *const names[] = {"paired_", "wav_lengths", "text_lengths"};
    for (int i = 0; i < VF_COUNT(names); i++)
        check_same_tensors(original, "saved.safetensors", names[i], 0);
    vf_batch_free(&batch);
    vf_tensor_file_close(&file);
    close_session(&s);
}

static double next_rate(const tortoise_schedule *s, int64_t step, double rate) {
    if (step < s->warmup_iter)
        return s->rate * (double)step / (double)s->warmup_iter;
    if (step == 0)
        return s->rate;
    if (step + 1 < s->warmup_steps)
        return s->rate * (double)(step + 1) / (double)s->warmup_steps;
    for (int i = 0; i < s->milestone_count; i++)
        rate *= s->milestones[i] == step + 1 ? s->gamma : 1;
    return rate;
}

TEST(the_rate_is_the_originals_running_value) {
    tortoise_schedule s = {0.1, 0.5, .milestones = {1, 2, 5, 5, 9}, .milestone_count = 5};
    for (s.start_step = -1; s.start_step < 6; s.start_step++)
        for (s.warmup_iter = -1; s.warmup_iter < 7; s.warmup_iter++)
            for (s.warmup_steps = 0; s.warmup_steps < 8; s.warmup_steps++) {
                double rate = s.rate;
                for (int64_t step = s.start_step + 1; step < 12; step++) {
                    rate = next_rate(&s, step, rate);
                    CHECK_NEAR(vf_tortoise_learning_rate(&s, step), rate, 1e-15);
                }
            }
}

enum { TOKENS = 5, CODES = 12, VOCABULARY = 32, WIDTH = 16 };

static vf_tensor embedded(vf_graph *graph, const vf_token_stream *stream, int rows) {
    vf_shape shape = vf_even_shape(graph, rows, 1);
    vf_tensor ids = vf_input(graph, "ids", shape, (vf_axes){0});
    return vf_stream_embed(graph, stream, ids, vf_arange(graph, shape));
}

static void build_whole_pass(const vf_model *model, vf_graph *graph, const vf_lengths *extent) {
    (void)extent;
    const tortoise *t = (const tortoise *)model;
    vf_shape all = vf_even_shape(graph, 1 + TOKENS + 3 + CODES + 1, WIDTH);
    vf_tensor x = vf_input(graph, "voice", vf_even_shape(graph, 1, WIDTH), (vf_axes){0});
    x = vf_slice_rows(graph, x, 0, all);
    x = vf_add(graph, x, vf_slice_rows(graph, embedded(graph, &t->gpt.text, TOKENS + 3), -1, all));
    x = vf_add(graph, x,
               vf_slice_rows(graph, embedded(graph, &t->gpt.audio, CODES + 1), -TOKENS - 4, all));
    x = vf_layer_norm_apply(graph, t->gpt.final_norm, vf_gpt2_apply(graph, &t->gpt.transformer, x));
    x = vf_slice_rows(graph, x, TOKENS + 4, vf_even_shape(graph, CODES + 1, WIDTH));
    vf_output(graph, vf_linear_apply(graph, t->gpt.audio.head, x), (vf_axes){0}, "logits");
}

typedef struct {
    int steps, favoured; // a code that is made certain, unless 0
    float logits[CODES + 1][VOCABULARY];
} spy;

static void record_logits(void *context, vf_runner *runner, const char *graph) {
    spy *s = context;
    if (strcmp(graph, "decode_step") != 0)
        return;
    float *logits = vf_buffer_of(runner, graph, "logits");
    CHECK(s->steps <= CODES);
    memcpy(s->logits[s->steps++], logits, sizeof *s->logits);
    logits[VOCABULARY - 2] = 1e6F; // the start, which must never be drawn
    logits[VOCABULARY - 1] = -1e6F;
    logits[s->favoured] = s->favoured ? 1e5F : logits[0];
}

TEST(decoding_with_the_cache_gives_the_logits_of_a_whole_pass) {
    vf_session s;
    tortoise *t = open_narrow(&s);
    const vf_lengths extent = {1000, TOKENS};
    plan_generation(&s);
    add_test_graph(&s, build_whole_pass, extent);
    start_with_random_weights(&s, 4 * VF_MIB, 0.5F);
    float *voice = voiced_sound(WIDTH, 2000, 1);
    float text[] = {255, 9, 14, 2, 40, 3, 0, 0}, codes[CODES + 1] = {VOCABULARY - 2};
    const vf_request request = {{.symbols = TOKENS}, text + 1,        .speaker_embedding = voice,
                                .speed = 1,          .variation = -1, .key = 7};
    spy cached = {0};
    vf_sink d = generate_with(&s, request, record_logits, &cached);
    CHECK(d.never_stopped && d.frames == 4L * CODES && cached.steps == CODES);

    float logits[CODES + 1][VOCABULARY];
    memcpy(codes + 1, vf_buffer_of(&s.runner, "dvae_decode", "codes"), CODES * sizeof *codes);
    CHECK_OK(vf_run_on(&s.runner, "test", extent, (float *[]){voice, text, codes}, s.error),
             *s.error);
    memcpy(logits, vf_buffer_of(&s.runner, "test", "logits"), sizeof logits);
    for (int row = 0; row < CODES; row++) {
        CHECK(!row || codes[row] < VOCABULARY - 2);
        CHECK(!row || fabsf(logits[row][0] - logits[row - 1][0]) > 1e-4F);
        for (int code = 0; code < VOCABULARY; code++)
            CHECK_NEAR(cached.logits[row][code], logits[row][code], 2e-5);
    }

    d = generate_with(&s, request, record_logits, &(spy){.favoured = VOCABULARY - 1});
    CHECK(!d.never_stopped && d.frames == 4);
    t->config.sampling.silence_code = 5;
    d = generate_with(&s, request, record_logits, &(spy){.favoured = 5});
    CHECK(!d.never_stopped && d.frames == 4L * 8);
    close_session(&s);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(tokens_are_joined_by_rank_within_words),
        LIST(without_a_pre_tokenizer_only_spaces_split_words),
        LIST(a_tokenizer_of_another_kind_is_refused),
        LIST(a_tone_has_the_originals_mel_and_comes_back_at_its_level),
        LIST(windows_are_stretches_of_the_clip_drawn_anew_at_each_visit),
        LIST(a_batch_is_saved_as_the_original_has_it),
        LIST(the_rate_is_the_originals_running_value),
        LIST(decoding_with_the_cache_gives_the_logits_of_a_whole_pass),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
