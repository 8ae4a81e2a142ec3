// XTTS's synthesis, beyond what the reference case shows.
#include "base/random.h"
#include "formats/safetensors.h"
#include "infer/synthesizer.h"
#include "models/chunks.h"
#include "models/xtts/xtts.h"
#include "session/weights.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "support/sessions.h"
#include "support/xtts_files.h"

#define SPEAK "speak run --threads 1 --force "

enum { WIDTH = 16, EMBEDDING = 8, HOP = 256 };

TEST(a_stretch_reads_between_neighbours_and_copies_if_the_length_stays) {
    const float latents[] = {0, 4, 12};
    float frames[6];
    xtts_stretch s = {{1, 2, 1.1}, latents, 3, 1};
    CHECK(vf_xtts_stretched_frames(&s) == 6);
    vf_xtts_read_stretched(&s, 0, 6, frames);
    assert_memory_equal(frames, ((float[]){0, 1, 3, 6, 10, 12}), sizeof frames);
}

// At a speed of 0.97, the first stage only copies until there are 33 latents.
TEST(a_settled_frame_is_the_same_however_many_latents_follow) {
    enum { LATENTS = 40, MOST_FRAMES = 15 * LATENTS };
    const double speeds[] = {1, 0.97, 0.3, 1.02, 3.5};
    float latents[LATENTS], early[MOST_FRAMES], late[MOST_FRAMES];
    for (int i = 0; i < LATENTS; i++)
        latents[i] = vf_random_signed(1, (uint64_t)i);
    for (int i = 0; i < VF_COUNT(speeds); i++) {
        xtts_stretch all = {{1 / speeds[i], 4, 24000 / 22050.0}, latents, LATENTS, 1}, some = all;
        int64_t frames = vf_xtts_stretched_frames(&all);
        vf_xtts_read_stretched(&all, 0, frames, late);
        for (some.count = 0; some.count <= LATENTS; some.count++) {
            int64_t settled = vf_xtts_settled_frames(&some);
            CHECK(settled <= vf_xtts_stretched_frames(&some));
            vf_xtts_read_stretched(&some, 0, settled, early);
            assert_memory_equal(early, late, (size_t)settled * sizeof *early);
        }
        CHECK(vf_xtts_settled_frames(&all) > frames * 3 / 4);
    }
}

typedef struct {
    vf_runner *runner;
    float *samples;
    int chunks;
    float codes_before_sound;
} listener;

static bool listen(void *context, vf_excerpt audio, int64_t first, int64_t count, vf_error *error) {
    (void)error;
    listener *l = context;
    if (!l->chunks++)
        l->codes_before_sound = 1 + *vf_buffer_of(l->runner, XTTS_DECODE_STEP, "position");
    memcpy(l->samples + first * HOP, audio.samples + (first * HOP - audio.first),
           (size_t)(count * HOP) * sizeof(float));
    return true;
}

static void forbid_stopping(vf_session *s) {
    const xtts *x = (const xtts *)s->model;
    int64_t place = s->runner.arena.param_offsets[x->gpt.audio.head.bias] +
                    x->config.gpt.audio.stop * (int64_t)sizeof(float);
    CHECK(vf_arena_write(&s->runner.arena, place, &(float){-1e4F}, sizeof(float), s->error));
}

TEST(sound_starts_early_and_is_that_of_one_pass_over_all_latents) {
    enum { CODES = 60, FRAMES = CODES * 4 * 24000 / 22050 };
    write_xtts_files();
    vf_session s;
    open_session_with(&s, "xtts", "narrow.json", "max_new_tokens=60");
    vf_synthesizer synthesizer = {s.model, &s.runner};
    CHECK_OK(vf_synthesizer_open(&synthesizer, s.error), *s.error);
    start_with_random_weights(&s, vf_synthesizer_grow_chunks(&synthesizer, VF_GIB, s.error), 0.2F);
    forbid_stopping(&s);

    vf_request request = {{.symbols = 3},
                          (const float[]){3, 20, 21},
                          .speed = 1,
                          .variation = -1,
                          .speaker_embedding = voiced_sound(vf_speaker_floats(s.model), 8000, 1)};
    listener heard = {&s.runner, scratch_alloc((int64_t)FRAMES * HOP, sizeof(float))};
    vf_sink sink = {listen, &heard};
    CHECK_OK(vf_generate(&synthesizer, &request, &sink, s.error), *s.error);
    CHECK(sink.frames == FRAMES && sink.never_stopped);
    CHECK(heard.chunks >= 3 && heard.codes_before_sound <= 13);

    xtts_stretch all = {
        {1, 4, 24000 / 22050.0}, ((xtts *)s.model)->synthesis.latents, CODES, WIDTH};
    vf_xtts_read_stretched(&all, 0, FRAMES, vf_buffer_of(&s.runner, VF_VOCODER_GRAPH, "frames"));
    CHECK_OK(vf_run(&s.runner, VF_VOCODER_GRAPH, (vf_lengths){FRAMES}, s.error), *s.error);
    const float *whole = vf_buffer_of(&s.runner, VF_VOCODER_GRAPH, "audio");
    float change = 0;
    for (int i = 1; i < FRAMES * HOP; i++) {
        CHECK_NEAR(heard.samples[i], whole[i], 1e-5);
        change = fmaxf(change, fabsf(whole[i] - whole[i % HOP + 20 * HOP]));
    }
    CHECK(change > 1e-3);
    vf_synthesizer_close(&synthesizer);
    close_session(&s);
}

// Its sampling seldom stops within the codes that it may draw.
static void train_voice(const char *flags) {
    write_xtts_files();
    write_spoken_clips(3, 0.6, 0);
    voicefit_ok("train xtts list.txt " NARROW_XTTS "--steps 1 --threads 1 --out run %s", flags);
}

static void put_speaker(vf_torch_writer *w, int width) {
    vf_put_begin(w, VF_PUT_DICT);
    vf_put_text(w, "gpt_cond_latent");
    vf_put_tensor(w, "prefix", VF_FILE_F32, 3, (int64_t[]){1, XTTS_PREFIX_ROWS, width});
    vf_put_text(w, "speaker_embedding");
    vf_put_tensor(w, "embedding", VF_FILE_F32, 3, (int64_t[]){1, EMBEDDING, 1});
    vf_put_end(w, VF_PUT_DICT);
}

// Without names, there is one speaker. The first of each file is the same.
static void write_speakers(const char *path, const char *const *names, int width) {
    vf_error error = {0};
    vf_torch_writer w = {&error};
    if (names) {
        vf_put_begin(&w, VF_PUT_DICT);
        for (; *names; names++) {
            vf_put_text(&w, *names);
            put_speaker(&w, width);
        }
        vf_put_end(&w, VF_PUT_DICT);
    } else {
        put_speaker(&w, width);
    }
    CHECK_OK(vf_torch_create(&w, path), error);
    for (int i = 0; i < w.file.tensors.count; i++) {
        const vf_file_tensor *t = &w.file.tensors.items[i];
        CHECK(vf_tensor_file_write(&w.file, t, 0, t->elements, voiced_sound(t->elements, 800, i),
                                   &error));
    }
    CHECK_OK(vf_file_commit(&w.file.file, &error), error);
    vf_torch_writer_close(&w);
}

TEST(a_stored_speaker_is_found_by_name_or_by_file) {
    train_voice("--validation none");
    voicefit_ok("export run --out voice");
    write_speakers("voice/speakers_xtts.pth", (const char *[]){"Ann Lee", "Bo", NULL}, WIDTH);
    CHECK(shell("mkdir one").status == 0);
    write_speakers("one/ann.pth", NULL, WIDTH);
    CHECK_HAS(
        voicefit_ok("speak voice Red. --threads 1 --out ann.wav --speaker %s", quoted("Ann Lee"))
            .err,
        "speaking as Ann Lee in voice/speakers_xtts.pth");
    voicefit_ok("speak voice Red. --threads 1 --out bo.wav --speaker Bo");
    CHECK(!same_bytes("ann.wav", "bo.wav"));
    const char *const others[][2] = {
        {"one/ann.pth", "ann.wav"}, {"one", "ann.wav"}, {"voice/speakers_xtts.pth:Bo", "bo.wav"}};
    for (int i = 0; i < VF_COUNT(others); i++) {
        voicefit_ok(SPEAK "Red. --out a.wav --speaker %s", others[i][0]);
        CHECK(same_bytes("a.wav", others[i][1]));
    }

    write_speakers("wide.pth", NULL, 2 * WIDTH);
    write_text("text.pth", "Not a pickle.");
    check_refusal("speak voice Red. --out a.wav", "no recording", "a stored speaker's name");
    check_refusal("speak voice Red. --out a.wav --speaker Cy", "no speaker of",
                  "\"Ann Lee\", \"Bo\"");
    check_refusal(SPEAK "Red. --out a.wav --speaker voice/speakers_xtts.pth", "several", "a colon");
    check_refusal(SPEAK "Red. --out a.wav --speaker one/ann.pth:Ann", "no speakers by name",
                  "just");
    check_refusal(SPEAK "Red. --out a.wav --speaker wide.pth", "512 numbers", "Give recordings");
    check_refusal(SPEAK "Red. --out a.wav --speaker text.pth", "text.pth", "");
}

static bool sound_alike(const char *flags, const char *other_flags) {
    voicefit_ok(SPEAK "Red. --out a.wav %s", flags);
    voicefit_ok(SPEAK "Red. --out b.wav %s", other_flags);
    return same_bytes("a.wav", "b.wav");
}

TEST(reference_clips_are_cut_and_levelled_as_the_config_says) {
    enum { RATE = 22050, SAMPLES = 3 * RATE };
    train_voice("--validation none");
    float *sound = voiced_sound(SAMPLES, RATE, 1);
    write_audio("long.wav", sound, SAMPLES, RATE, 1, FLOAT);
    write_audio("cut.wav", sound, 2L * RATE, RATE, 1, FLOAT);
    write_audio("short.wav", sound, RATE / 4, RATE, 1, FLOAT);
    for (int i = 0; i < SAMPLES; i++)
        sound[i] /= 8;
    write_audio("quiet.wav", sound, SAMPLES, RATE, 1, FLOAT);

    CHECK(sound_alike("--speaker long.wav", "--speaker cut.wav"));
    CHECK(!sound_alike("--speaker long.wav", "--speaker long.wav --set gpt_cond_len=1"));
    CHECK(!sound_alike("--speaker long.wav", "--speaker quiet.wav"));
    CHECK(sound_alike("--speaker long.wav --set sound_norm_refs=true",
                      "--speaker quiet.wav --set sound_norm_refs=true"));
    check_refusal(SPEAK "Red. --out a.wav --speaker short.wav", "too short", "--speaker");
}

static int64_t frames_of(const char *text, const char *flags) {
    voicefit_ok(SPEAK "%s --out a.wav %s", quoted(text), flags);
    waveform sound = read_sound("a.wav");
    CHECK(sound.rate == 24000 && sound.count % HOP == 0);
    return sound.count / HOP;
}

// One code makes four frames.
static int64_t pieces_of(const char *text, const char *flags) {
    return frames_of(text, format("--set max_new_tokens=1 %s", flags)) / 4;
}

static const char *times(int count, const char *text) {
    return count ? format("%s%s", text, times(count - 1, text)) : "";
}

TEST(long_text_is_packed_to_its_languages_limit_and_joined_without_pauses) {
    train_voice("--validation none");
    const char *sentence = "The grey cat sat on a red mat, and a dog ran off. "; // 50 characters
    CHECK(pieces_of(times(5, sentence), "") == 1);
    CHECK(pieces_of(times(5, sentence), "--language es") == 2);
    CHECK(pieces_of(times(41, sentence), "") == 9);
    CHECK(pieces_of(times(110, "word "), "") == 3);
    CHECK(pieces_of(times(7, "It was 777. "), "") == 1);
    CHECK(pieces_of(times(10, "It was 777. "), "") == 2); // too long, once it is in words
    check_refusal(format(SPEAK "%s --out a.wav", quoted(" \" ")), "nothing", "Give words");
}

TEST(speed_stretches_the_same_codes_and_a_stream_is_the_file) {
    train_voice("--lora 2 --sample-text Red.");
    CHECK(read_sound("run/samples/step-1/1-speech.wav").rate == 24000);
    CHECK(frames_of("Red.", "--speed 0.5 --set max_new_tokens=3") == 6 * 4 * 24000 / 22050);
    CHECK(frames_of("Red.", "--set speed=3 --set max_new_tokens=3") == 4);

    int64_t frames = frames_of("Red.", "--set max_new_tokens=40");
    CHECK(shell("$VOICEFIT " SPEAK "Red. --out - --set max_new_tokens=40 > b.wav").status == 0);
    waveform file = read_sound("a.wav"), stream = read_sound("b.wav");
    CHECK(frames > 50 && stream.count == file.count);
    assert_memory_equal(file.samples, stream.samples, (size_t)file.count * sizeof(float));

    CHECK(!sound_alike("--seed 1", "--seed 2"));
    CHECK(sound_alike("--seed 1 --variation 0", "--seed 2 --set top_k=1"));
}

static bool stop_at_code(void *codes, const voicefit_progress *p) {
    *(int64_t *)codes = p->done;
    return p->event != VOICEFIT_CODE;
}

TEST(a_piece_can_be_stopped_after_any_code) {
    train_voice("--validation none");
    int64_t codes = 0;
    voicefit_job *job = voicefit_job_new();
    voicefit_job_on_progress(job, stop_at_code, &codes);
    CHECK(voicefit_speak(job, "run", "Red.", "a.wav") == VOICEFIT_FAILED);
    CHECK(codes == 1 && !exists("a.wav"));
    voicefit_job_free(job);
}

// The GPT is zeros, which the file need not store. Its biases make it draw so many codes, each
// once.
static void write_full_size_voice(int codes) {
    vf_session s;
    vf_tensor_file file = {0};
    open_session(&s, "xtts", "default");
    CHECK_OK(vf_weights_declare(&s, &file, "", false, s.error) &&
                 vf_safetensors_create(&file, "model.safetensors", s.error),
             *s.error);
    for (const vf_file_tensor *t = file.tensors.items; t < file.tensors.items + file.tensors.count;
         t++) {
        bool is_head = strcmp(t->name, "gpt.mel_head.bias") == 0;
        if (vf_starts_with(t->name, "gpt.") && !is_head)
            continue;
        float *values = scratch_alloc(t->elements, sizeof *values);
        for (int64_t i = 0; i < t->elements; i++)
            values[i] = !is_head ? 0.01F : i <= codes ? 2 : (float)(i == t->elements - 1);
        CHECK_OK(vf_tensor_file_write(&file, t, 0, t->elements, values, s.error), *s.error);
    }
    CHECK_OK(vf_file_commit(&file.file, s.error), *s.error);
    vf_tensor_file_close(&file);
    close_session(&s);
}

TEST(large_and_slow_the_published_sizes_speak_within_2_gib_without_spilling) {
    enum { CODES = 80 };
    write_full_size_voice(CODES);
    write_xtts_vocabulary("vocab.json", 6681 - 44);
    write_clips("d", 1, 31);
    outcome run = voicefit_ok("speak model.safetensors %s --speaker d --variation 0 --out a.wav "
                              "--memory 2G --no-spill --threads 2",
                              quoted(times(50, "word ")));
    CHECK(run.peak_bytes <= 2 * VF_GIB);
    CHECK(read_sound("a.wav").count == (int64_t)((CODES + 1) * 4 * 24000 / 22050) * HOP);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_stretch_reads_between_neighbours_and_copies_if_the_length_stays),
        LIST(a_settled_frame_is_the_same_however_many_latents_follow),
        LIST(sound_starts_early_and_is_that_of_one_pass_over_all_latents),
        LIST(a_stored_speaker_is_found_by_name_or_by_file),
        LIST(reference_clips_are_cut_and_levelled_as_the_config_says),
        LIST(long_text_is_packed_to_its_languages_limit_and_joined_without_pauses),
        LIST(speed_stretches_the_same_codes_and_a_stream_is_the_file),
        LIST(a_piece_can_be_stopped_after_any_code),
        LIST(large_and_slow_the_published_sizes_speak_within_2_gib_without_spilling),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
