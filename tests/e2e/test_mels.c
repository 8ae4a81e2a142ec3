// `mels`, and fine-tuning a vocoder on its files or on other programs'.
#include "audio/mel_extractor.h"
#include "audio/mel_file.h"
#include "base/random.h"
#include "support/datasets.h"
#include "support/prompts.h"
#include "support/runs.h"
#include "voicefit.h"

#include <glob.h>

#define VOCODER NARROW_HIFIGAN "--batch-size 1 --threads 1 "
#define TUNE "train hifigan d " VOCODER
#define CHECK_MELS "check d --model hifigan " VOCODER "--json --mels "

enum { RATE = 22050, HOP = 256, BANDS = 80, CLIPS = 4, SILENCE = 20 * HOP };

static const vf_mel_settings hifigan = {RATE, 1024, HOP, 1024, BANDS, 384, 0, 8000, 1e-9F, 1e-5F};
static const vf_mel_settings centred = {RATE, 1024, HOP, 1024, BANDS, 512, 0, 8000, 0, 1e-5F};

// Prompts, with a room's noise throughout and alone at both ends, as d/0.wav and so on.
static void write_speech(waveform clips[CLIPS]) {
    for (int i = 0; i < CLIPS; i++) {
        vf_error error = {0};
        join_prompts("prompt.wav", (prompt_recipe){"en", 1, i, .longest_prompt = 1.5});
        vf_recording *prompt = vf_recording_open("prompt.wav", RATE, &error);
        CHECK_OK(prompt, error);
        int64_t spoken = vf_recording_length(prompt), count = spoken + 2L * SILENCE;
        float *samples = scratch_alloc(count, sizeof *samples);
        CHECK_OK(vf_recording_read(prompt, 0, spoken, samples + SILENCE, &error), error);
        vf_recording_close(prompt);
        for (int64_t at = 0; at < count; at++)
            samples[at] = samples[at] / 2 + 1e-3F * vf_random_signed(i, at);
        write_audio(format("d/%d.wav", i), samples, count, RATE, 1, PCM);
        clips[i] = read_sound(format("d/%d.wav", i));
    }
}

static waveform cut(waveform w, int64_t before, int64_t after) {
    return (waveform){w.samples + before, w.count - before - after, w.rate};
}

static waveform filtered(waveform w, float gain, float emphasis) {
    float *samples = scratch_alloc(w.count, sizeof *samples);
    for (int64_t i = 0; i < w.count; i++)
        samples[i] = gain * (w.samples[i] - (i ? emphasis * w.samples[i - 1] : 0));
    return (waveform){samples, w.count, w.rate};
}

typedef struct {
    float *values; // [frames][bands]
    int64_t frames;
    int bands;
} mel;

static mel mel_of(waveform w, vf_mel_settings settings) {
    vf_error error = {0};
    vf_mel *analysis = vf_mel_open(settings, &error);
    int64_t frames = vf_mel_frame_count(&settings, w.count);
    mel m = {scratch_alloc(frames * settings.bands, sizeof(float)), frames, settings.bands};
    CHECK_OK(analysis, error);
    vf_mel_frames(analysis, (vf_excerpt){w.samples, 0, w.count}, 0, frames, m.values);
    vf_mel_close(analysis);
    return m;
}

static mel mapped(mel m, float scale, float offset, float least) {
    for (int64_t i = 0; i < m.frames * m.bands; i++)
        m.values[i] = fmaxf(scale * m.values[i] + offset, least);
    return m;
}

// Smoothed over so many frames and bands on each side, and a little wrong, as a model predicts it.
static mel blurred(mel m, int reach) {
    mel out = {scratch_alloc(m.frames * m.bands, sizeof(float)), m.frames, m.bands};
    int width = 2 * reach + 1;
    for (int64_t i = 0; i < m.frames * m.bands; i++) {
        for (int near = 0; near < width * width; near++) {
            int64_t frame = vf_clamp(i / m.bands + near / width - reach, 0, m.frames - 1);
            int64_t band = vf_clamp(i % m.bands + near % width - reach, 0, m.bands - 1);
            out.values[i] += m.values[frame * m.bands + band] / (float)(width * width);
        }
        out.values[i] += 0.3F * (float)reach * vf_random_signed(1, i);
    }
    return out;
}

// The same speech, quick at first and slow after, as free-running synthesis might give it.
static mel at_own_pace(mel m) {
    int64_t quick = m.frames / 3, frames = quick + (m.frames - quick * 3 / 2) * 5 / 4;
    mel out = {scratch_alloc(frames * m.bands, sizeof(float)), frames, m.bands};
    for (int64_t t = 0; t < frames; t++) {
        int64_t from = t < quick ? t * 3 / 2 : quick * 3 / 2 + (t - quick) * 4 / 5;
        memcpy(out.values + t * m.bands, m.values + from * m.bands, m.bands * sizeof(float));
    }
    return out;
}

static mel padded(mel m, int64_t frames) {
    mel out = {scratch_alloc((m.frames + frames) * m.bands, sizeof(float)), m.frames + frames,
               m.bands};
    memcpy(out.values, m.values, m.frames * m.bands * sizeof(float));
    return out;
}

enum { FRAMES_FIRST = 1, FORTRAN = 2, DOUBLES = 4, EXTRA_AXIS = 8 };

static void save(const char *path, mel m, int style) {
    int64_t count = m.frames * m.bands;
    bool is_by_frame = !(style & FRAMES_FIRST) != !(style & FORTRAN);
    float *floats = scratch_alloc(count, sizeof *floats);
    double *doubles = scratch_alloc(count, sizeof *doubles);
    for (int64_t i = 0; i < count; i++)
        doubles[i] = floats[i] = m.values[is_by_frame ? i : i % m.frames * m.bands + i / m.frames];
    long rows = style & FRAMES_FIRST ? m.frames : m.bands;
    write_npy(path,
              format("{'descr': '<f%d', 'fortran_order': %s, 'shape': (%s%ld, %ld), }",
                     style & DOUBLES ? 8 : 4, style & FORTRAN ? "True" : "False",
                     style & EXTRA_AXIS ? "1, " : "", rows, (long)count / rows),
              style & DOUBLES ? (void *)doubles : floats, count * (style & DOUBLES ? 8 : 4));
}

// Rounded down to float16's digits.
static void save_halves(const char *path, mel m) {
    int64_t count = m.frames * m.bands;
    uint16_t *halves = scratch_alloc(count, sizeof *halves);
    for (int64_t i = 0; i < count; i++) {
        int exponent = 0;
        float fraction = frexpf(fmaxf(fabsf(m.values[i]), 1e-3F), &exponent);
        halves[i] = (uint16_t)((m.values[i] < 0) << 15 | (exponent + 14) << 10 |
                               (int)(2048 * fraction - 1024));
    }
    write_npy(path,
              format("{'descr': '<f2', 'fortran_order': False, 'shape': (%ld, %d), }",
                     (long)m.frames, m.bands),
              halves, count * 2);
}

static void save_exact(const char *folder, const waveform *clips) {
    for (int i = 0; i < CLIPS; i++)
        save(format("%s/%d.npy", folder, i), mel_of(clips[i], hifigan), 0);
}

static mel load(const char *path) {
    vf_error error = {0};
    vf_mel_file file;
    CHECK_OK(vf_mel_file_open(&file, path, hifigan, &(vf_log){0}, &error), error);
    CHECK(file.npy.type == VF_FILE_F32 && file.npy.rank == 2 && file.npy.rows == BANDS &&
          !file.npy.by_column && file.npy.data_start % 64 == 0);
    mel m = {scratch_alloc(file.frames * BANDS, sizeof(float)), file.frames, BANDS};
    CHECK_OK(vf_mel_file_read(&file, 0, m.frames, m.values, &error), error);
    vf_file_close(&file.npy.file);
    return m;
}

static json_t *report_on(const char *mels) {
    return parse_json(voicefit_ok(CHECK_MELS "%s", mels).out);
}

static int count_files(const char *pattern) {
    glob_t found = {0};
    int count = glob(pattern, 0, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static bool kept_within(outcome run, long mebibytes) {
    return SANITIZED || strcmp(device_under_test(), "cpu") != 0 ||
           run.peak_bytes <= mebibytes * VF_MIB;
}

static bool same_state(const char *a, const char *b, int step) {
    return same_bytes(format("%s/checkpoints/step-%d.safetensors", a, step),
                      format("%s/checkpoints/step-%d.safetensors", b, step));
}

static double last_validation(const char *run) {
    const json_t *lines = metrics_with(run, "validation");
    return number_at(json_array_get(lines, json_array_size(lines) - 1), "validation");
}

static void train_voice(const char *flags) {
    voicefit_ok("train glowtts list.txt " NARROW_GLOWTTS
                "--threads 1 --validation none --out voice "
                "--steps 2 %s",
                flags);
}

TEST(a_voice_gives_mels_that_tune_a_vocoder_to_speak_with) {
    write_spoken_clips(CLIPS, 0.5, 0);
    train_voice("");
    voicefit_ok(TUNE "--out general --steps 1 --validation none");
    CHECK_HAS(voicefit_ok("mels voice list.txt --out m --threads 1").err, "wrote 4 mels");
    for (int i = 0; i < CLIPS; i++) {
        mel real = mel_of(read_sound(format("d/%d.wav", i)), hifigan);
        mel made = load(format("m/%d.npy", i));
        double bias = 0;
        assert_int_equal(made.frames, real.frames);
        for (int64_t at = 0; at < real.frames * BANDS; at++)
            bias += (made.values[at] - real.values[at]) / (double)(real.frames * BANDS);
        CHECK_NEAR(bias, 0, 1.5); // the flow has undone its standardising
    }
    outcome tuning = voicefit_ok(TUNE "--out tuned --init general --mels m --steps 2");
    CHECK(!strstr(tuning.err, "one frame too long") && !strstr(tuning.err, "skipping"));
    voicefit_ok("speak voice red --vocoder tuned --out tuned.wav --threads 1");
    voicefit_ok("speak voice red --vocoder general --out general.wav --threads 1");
    CHECK(read_sound("tuned.wav").count == read_sound("general.wav").count &&
          !same_bytes("tuned.wav", "general.wav"));
    check_refusal(TUNE "--out no --mels m --set fmax=7600", "from 0 to 8000 Hz", "same settings");
    check_refusal("mels general list.txt --out no", "is a vocoder", "glowtts");
    check_refusal("train glowtts list.txt --out no --mels m", "for fine-tuning a vocoder",
                  "hifigan");
}

TEST(tacotron_2s_mels_tune_a_vocoder_too) {
    write_spoken_clips(2, 0.5, 0);
    voicefit_ok("train tacotron2 list.txt --config tiny --set max_decoder_steps=20 --threads 1 "
                "--validation none --out voice --steps 1");
    outcome run = voicefit_ok("mels voice list.txt --out m --threads 1 --memory min");
    CHECK(kept_within(
        run, least_named_by(voicefit("mels voice list.txt --out m --threads 1 --memory 1M"))));
    assert_int_equal(load("m/0.npy").frames, read_sound("d/0.wav").count / HOP);
    CHECK_HAS(voicefit_ok(TUNE "--out tuned --mels m --steps 1").err, "0 skipped");
    voicefit_ok("speak voice red --vocoder tuned --out tuned.wav --threads 1");
    CHECK(read_sound("tuned.wav").count > 0);
}

TEST(frames_that_the_voice_rounds_away_are_made_up) {
    write_spoken_clips(2, 0.5, 0);
    train_voice("--set model.n_sqz=4");
    write_audio("d/0.wav", voiced_sound(42L * HOP + 9, RATE, 0), 42L * HOP + 9, RATE, 1, PCM);
    voicefit_job *job = voicefit_job_new();
    CHECK(voicefit_job_set(job, "threads", "1") == VOICEFIT_OK &&
          voicefit_mels(job, "voice", "list.txt", "m") == VOICEFIT_OK);
    CHECK(voicefit_mels(job, "voice", "list.txt", "d") == VOICEFIT_BAD_INPUT);
    CHECK_HAS(voicefit_job_error(job), "which `mels` did not write");
    voicefit_job_free(job);
    mel m = load("m/0.npy");
    assert_int_equal(m.frames, 42);
    assert_memory_equal(m.values + 41L * BANDS, m.values + 39L * BANDS, BANDS * sizeof(float));
}

TEST(clips_of_one_name_and_slices_each_get_a_mel_that_is_found_again) {
    write_spoken_clips(2, 0.5, 0);
    train_voice("");
    write_clip("n/a/x.wav", 0.6);
    write_clip("n/b/x.wav", 0.9);
    write_clip("n/c/x.wav", 0.7);
    write_clip("n/long.wav", 2);
    const char *first = "{\"audio_filepath\": \"a/x.wav\", \"text\": \"A red.\"}\n";
    write_text("n/one.json", first);
    write_text("n/all.json",
               format("%s{\"audio_filepath\": \"b/x.wav\", \"text\": \"A blue.\"}\n"
                      "{\"audio_filepath\": \"c/x.wav\", \"text\": \"\"}\n"
                      "{\"audio_filepath\": \"long.wav\", \"text\": \"A pink.\", \"offset\": 0.1, "
                      "\"duration\": 0.7}\n"
                      "{\"audio_filepath\": \"long.wav\", \"text\": \"A grey.\", \"offset\": 1, "
                      "\"duration\": 0.8}\n",
                      first));
    CHECK_HAS(voicefit_ok("mels voice n/all.json --out m --threads 1").err, "n/all.json, line 3");
    CHECK(count_files("m/*") == 4 && load("m/a_x.npy").frames == 51 &&
          load("m/b_x.npy").frames == 77 && load("m/long_0000100.npy").frames == 60 &&
          load("m/long_0001000.npy").frames == 68);
    json_t *all =
        parse_json(voicefit_ok("check n/all.json --model hifigan " VOCODER "--json --mels m").out);
    CHECK(number_at(all, "clips") == 4 && !repairs_of(all, "mel_centred") &&
          !repairs_of(all, "mel_trimmed"));
    CHECK_SKIPS(all, "n/all.json:3", "m/c_x.npy is missing");
    CHECK(
        number_at(parse_json(voicefit_ok("plan hifigan n/one.json " VOCODER "--json --mels m").out),
                  "clips") == 1);

    save("theirs/x.npy", load("m/a_x.npy"), 0);
    save("theirs/long.npy", mel_of(read_sound("n/long.wav"), centred), 0);
    check_refusal("plan hifigan n/all.json " VOCODER "--mels theirs",
                  "theirs/a_x.npy is missing (another clip has the same name)",
                  "(each span of a recording needs its own)");
}

TEST(mels_keeps_to_its_budget_and_away_from_the_users_files) {
    write_spoken_clips(3, 0.5, 2);
    train_voice("--set model.n_speakers=2 --set model.gin_channels=4");
    write_clip("long.wav", 20);
    write_text("more.txt", "audio_file|text|speaker_name\nlong.wav|A red, red.|north\n"
                           "d/0.wav|A red.|south\nd/1.wav|A blue.|east\n");
    outcome refusal = voicefit("mels voice more.txt --out m --memory 1M --threads 1");
    long least = least_named_by(refusal);
    CHECK_HAS(refusal.err, "The clip that sets it is ./long.wav");
    CHECK(!exists("m"));
    outcome run = voicefit_ok("mels voice more.txt --out m --memory %ldM --threads 1", least);
    CHECK(kept_within(run, least));
    CHECK_HAS(run.err, "no speaker \"east\"");

    rename("m/0.npy", "before.npy");
    write_text("m/0.npy.7.partial", "");
    voicefit_ok("mels voice list.txt --out m --threads 1");
    CHECK(count_files("m/*") == 4 && !same_bytes("m/0.npy", "before.npy"));
    CHECK_HAS(voicefit_ok("mels voice list.txt --out m --threads 1").err, "replaced 3 mels");
    save("theirs/0.npy", load("m/0.npy"), 0);
    check_refusal("mels voice list.txt --out theirs", "would replace theirs/0.npy", "--force");
    check_refusal("mels voice d --out d/new/mels", "is in the dataset", "outside d");
    check_refusal("mels voice list.txt --out list.txt", "is a file", "Give a folder");
}

TEST(however_mels_are_stored_they_train_alike_and_resume_exactly) {
    waveform clips[CLIPS];
    write_speech(clips);
    clips[3] = cut(clips[3], 0, clips[3].count - (int64_t)BANDS * HOP);
    write_audio("d/3.wav", clips[3].samples, clips[3].count, RATE, 1, FLOAT);
    mel mels[CLIPS];
    for (int i = 0; i < CLIPS; i++) {
        mels[i] = mel_of(clips[i], hifigan);
        for (int64_t t = 0; i == 0 && t < mels[i].frames; t++)
            mels[i].values[t * BANDS] = logf(hifigan.floor);
        save(format("plain/%d.npy", i), mels[i], 0);
    }
    for (int64_t t = 0; t < mels[0].frames; t++)
        mels[0].values[t * BANDS] = -18;
    save("odd/0.npy", mels[0], FRAMES_FIRST | DOUBLES);
    save("odd/1.npy", padded(mels[1], 1), FRAMES_FIRST | FORTRAN);
    save("odd/2.npy", padded(mels[2], 30), FORTRAN | EXTRA_AXIS);
    save("odd/anna-mel-3.npy", mels[3], FRAMES_FIRST); // square
    const json_t *report = report_on("odd");
    const char *const once[] = {"mel_number_type", "mel_extra_axis", "mel_prefixed",
                                "mel_centred",     "mel_padded",     "mel_floored"};
    for (int i = 0; i < VF_COUNT(once); i++)
        assert_int_equal(repairs_of(report, once[i]), 1);
    CHECK(repairs_of(report, "mel_transposed") == 3 &&
          repairs_of(report, "mel_fortran_order") == 2);

    voicefit_ok(TUNE "--validation none --mels plain --out a --steps 4");
    CHECK_HAS(voicefit_ok(TUNE "--validation none --mels odd --out b --steps 2").err,
              "1 mel padded at the end");
    CHECK(
        !strstr(voicefit_ok(TUNE "--validation none --mels odd --out b --steps 4").err, "warning"));
    CHECK(same_state("a", "b", 4));
    voicefit_ok(TUNE "--out a --steps 5");
    CHECK_HAS(voicefit_ok(TUNE "--out b --steps 5").err, "1 mel padded at the end");
    CHECK(same_state("a", "b", 5));
    CHECK_HAS(voicefit_ok(TUNE "--out b --mels plain").err, "changing the run's --mels");
    CHECK_HAS(voicefit_ok(TUNE "--out b --forget mels").err, "forgetting the run's --mels");
}

TEST(a_trimmed_mel_trains_as_if_its_audio_had_been_cut_and_at_the_audios_own_level) {
    waveform clips[CLIPS];
    write_speech(clips);
    for (int i = 0; i < CLIPS; i++) {
        waveform span = cut(clips[i], (int64_t)(6 * i + 1) * HOP, 9L * HOP);
        write_audio(format("cut/%d.wav", i), span.samples, span.count, RATE, 1, FLOAT);
        write_audio(format("soft/%d.wav", i), filtered(span, 0.5F, 0).samples, span.count, RATE, 1,
                    FLOAT);
        save(format("m/%d.npy", i), blurred(mel_of(span, hifigan), 1), 0);
    }
    const char *flags = VOCODER "--mels m --no-length-groups --steps 2";
    CHECK_HAS(voicefit_ok("train hifigan d %s --out a", flags).err, "4 mels with silence trimmed");
    voicefit_ok("train hifigan cut %s --out b", flags);
    CHECK(same_state("a", "b", 2));
    CHECK_NEAR(last_validation("a"), last_validation("b"), 0.01);
    CHECK_HAS(voicefit_ok("train hifigan soft %s --out c", flags).err,
              "4 mels found louder or quieter than the audio: levelled");
    CHECK(fabs(last_validation("c") - last_validation("b")) > 0.2);
}

TEST(fastspeech_2s_files_simply_work) {
    waveform clips[CLIPS];
    write_speech(clips);
    for (int i = 0; i < CLIPS; i++) {
        waveform spoken = filtered(cut(clips[i], SILENCE + 77 * i, SILENCE), 2, 0);
        mel m = mel_of(spoken, centred);
        m.frames--;
        save(format("preprocessed/mel/LJSpeech-mel-%d.npy", i), i % 2 ? blurred(m, 1) : m,
             FRAMES_FIRST | FORTRAN);
    }
    const json_t *report = report_on("preprocessed");
    const char *const keys[] = {"mel_prefixed", "mel_transposed", "mel_trimmed", "mel_off_level"};
    for (int i = 0; i < VF_COUNT(keys); i++)
        assert_int_equal(repairs_of(report, keys[i]), CLIPS);
    outcome run = voicefit(TUNE "--mels preprocessed/mel --out run --steps 1 --memory min");
    CHECK(run.status == 0 && isfinite(last_validation("run")));
    CHECK(!strstr(run.err, "warning"));
    save("preprocessed/mel/other-mel-1.npy", mel_of(clips[1], centred), FRAMES_FIRST);
    check_refusal(TUNE "--mels preprocessed --out no", "could both be the mel of d/1.wav",
                  "Rename");
}

TEST(a_half_trained_models_mels_are_taken_whether_trimmed_or_not) {
    waveform clips[CLIPS];
    write_speech(clips);
    for (int i = 0; i < CLIPS; i++) {
        mel m = mel_of(i % 2 ? cut(clips[i], SILENCE, SILENCE) : clips[i], centred);
        save(format("m/%d.npy", i), mapped(blurred(m, 3), 0.8F, -1.2F, -99), 0);
    }
    const json_t *report = report_on("m");
    CHECK(number_at(report, "clips") == CLIPS && repairs_of(report, "mel_trimmed") == 2);
}

TEST(the_note_of_version_1_vouches_for_values_that_would_be_refused) {
    write_audio("d/0.wav", voiced_sound(RATE / 2, RATE, 0), RATE / 2, RATE, 1, PCM);
    mel m = mapped(mel_of(read_sound("d/0.wav"), hifigan), 0, 0.5F, 0);
    const vf_npy_note note = {
        "voicefit mel 1: rate 22050, FFT 1024, window 1024, hop 256, bands from 0 to 8000 Hz"};
    vf_error error = {0};
    vf_npy npy;
    CHECK_OK(vf_make_folders("m", &error) &&
                 vf_npy_create(&npy, "m/0.npy", BANDS, m.frames, note, &error) &&
                 vf_npy_write(&npy, 0, m.frames * BANDS, m.values, &error) &&
                 vf_file_commit(&npy.file, &error),
             error);
    vf_file_close(&npy.file);
    const json_t *report = report_on("m --mel-scale 2");
    CHECK(repairs_of(report, "mel_unlike") == 1 && !repairs_of(report, "mel_converted"));
    save("m/0.npy", m, 0);
    check_refusal(TUNE "--out no --mels m", "from 0.5 to 0.5", "natural logarithms");
}

TEST(check_plan_and_train_find_the_same_and_a_rare_misfit_is_only_skipped) {
    enum { ALL = 3 * CLIPS };
    waveform clips[CLIPS];
    write_speech(clips);
    for (int i = 0; i < ALL; i++) {
        waveform w = clips[i % CLIPS];
        write_audio(format("d/%d.wav", i), w.samples, w.count, RATE, 1, PCM);
        save(format("m/%d.npy", i), mel_of(filtered(w, 1, i == 5 ? 0.97F : 0), centred), 0);
    }
    save_halves("m/1.npy", mel_of(clips[1], hifigan));
    save("m/2.npy", mel_of(clips[2], hifigan), FORTRAN);
    save("copy.npy", mel_of(clips[2], hifigan), FORTRAN);
    long least = least_named_by(voicefit("plan hifigan d " VOCODER "--mels m --memory 1M"));
    const outcome runs[] = {voicefit_ok("check d --model hifigan " VOCODER "--mels m"),
                            voicefit_ok("plan hifigan d " VOCODER "--mels m"),
                            voicefit_ok(TUNE "--mels m --out run --steps 1 --memory %ldM", least)};
    for (int i = 0; i < VF_COUNT(runs); i++) {
        const char *said = format("%s%s", runs[i].out, runs[i].err);
        CHECK_HAS(said, "m/5.npy is not the vocoder's kind of mel");
        CHECK_HAS(said, "1 mel of float64 or float16");
        CHECK_HAS(said, "9 mels one frame too long");
    }
    CHECK(kept_within(runs[2], least));
    CHECK(count_files("m/*") == ALL && count_files("d/*") == ALL &&
          same_bytes("m/2.npy", "copy.npy"));
    save("m/6.npy", mel_of(filtered(clips[2], 1, 0.97F), centred), 0);
    check_refusal(TUNE "--out no --mels m", "2 of the 12 mels cannot be used", "m/5.npy");
}

TEST(a_louder_mel_trains_as_one_of_its_audios_level_does) {
    waveform clips[CLIPS];
    write_speech(clips);
    save_exact("exact", clips);
    for (int i = 0; i < CLIPS; i++)
        save(format("loud/%d.npy", i), mel_of(filtered(clips[i], 2, 0), hifigan), 0);
    voicefit_ok(TUNE "--mels exact --out a --steps 2");
    voicefit_ok(TUNE "--mels loud --out b --steps 2");
    check_same_losses("a", "b", 1e-4);
}

TEST(mels_that_are_unlike_their_audio_are_not_trained_on_unless_allowed) {
    waveform clips[CLIPS];
    write_speech(clips);
    save_exact("m", clips);
    save("m/2.npy", mapped(mel_of(clips[2], hifigan), 0, -6, -99), 0);
    check_refusal(TUNE "--out no --mels m", "m/2.npy hardly resembles d/2.wav", "--allow misfits");
    CHECK_HAS(voicefit_ok(TUNE "--out run --mels m --steps 1 --allow misfits").err,
              "1 of the 4 mels hardly resemble their audio, such as m/2.npy");
}

TEST(another_recipe_is_refused_unless_its_conversion_is_given) {
    waveform clips[CLIPS];
    write_speech(clips);
    vf_mel_settings wide = centred, narrow = centred, more = centred, other_hop = centred;
    wide.high_hz = 11025;
    narrow.low_hz = 125;
    narrow.high_hz = 7600;
    more.bands = 100;
    other_hop.hop = 275;
    for (int i = 0; i < CLIPS; i++) {
        const struct {
            const char *folder;
            mel mel;
        } kinds[] = {{"wide", mel_of(clips[i], wide)},
                     {"narrow", mel_of(clips[i], narrow)},
                     {"more", mel_of(clips[i], more)},
                     {"hop", mel_of(clips[i], other_hop)},
                     {"free", at_own_pace(mel_of(clips[i], centred))},
                     {"emphasis", mel_of(filtered(clips[i], 1, 0.97F), centred)},
                     {"power", mapped(mel_of(clips[i], centred), 2, 4, -11.5F)},
                     {"log10", mapped(mel_of(clips[i], centred), 0.434294F, 0, -99)},
                     {"coqui", mapped(mel_of(clips[i], centred), 0.694871F, 2.4F, -4)},
                     {"normed", mapped(mel_of(clips[i], centred), -0.3F, -0.7F, -99)},
                     {"dv3", mapped(mel_of(clips[i], centred), 0.0868589F, 0.8F, 0)}};
        for (int k = 0; k < VF_COUNT(kinds); k++)
            save(format("%s/%d.npy", kinds[k].folder, i), kinds[k].mel, 0);
    }
    const char *const causes[][2] = {
        {"wide", "other frequencies"},     {"narrow", "other frequencies"},
        {"more", "takes 80 bands"},        {"hop", "no shift lines them up"},
        {"emphasis", "pre-emphasis"},      {"power", "as those of power"},
        {"log10", "another logarithm"},    {"coqui", "Coqui"},
        {"normed", "nothing like"},        {"dv3", "Deep Voice 3"},
        {"free", "no shift lines them up"}};
    for (int k = 0; k < VF_COUNT(causes); k++)
        check_refusal(format(TUNE "--out no --mels %s", causes[k][0]), causes[k][1],
                      format("%s/0.npy", causes[k][0]));
    check_refusal(CHECK_MELS "power", "training would be refused", "--mel-scale");
    const json_t *report = report_on("coqui --mel-scale 1.439116 --mel-offset -3.453878");
    CHECK(repairs_of(report, "mel_converted") == CLIPS && !repairs_of(report, "mel_off_level") &&
          !exists("no"));
}

TEST(a_bad_file_is_refused_by_name_and_a_missing_one_skips_its_clip) {
    waveform clips[CLIPS];
    write_speech(clips);
    save_exact("m", clips);
    mel m = mel_of(clips[1], hifigan);
    save("m/1.npy", (mel){m.values, 7, BANDS}, 0);
    check_refusal(TUNE "--out no --mels m", "m/1.npy has 7 frames", "less than a segment");
    save("m/1.npy", mel_of(cut(clips[2], SILENCE, SILENCE + 999), centred), 0);
    check_refusal(TUNE "--out no --mels m", "m/1.npy", "by teacher forcing");
    write_npy("m/1.npy", "{'descr': '|O', 'fortran_order': False, 'shape': (), }", "pickle", 6);
    check_refusal(TUNE "--out no --mels m", "m/1.npy holds pickled objects", "numpy.save");
    m.values[m.frames * BANDS / 2] = NAN;
    save("m/1.npy", m, 0);
    check_refusal(TUNE "--out no --mels m", "m/1.npy holds NaN", "program that made it");
    m.values[m.frames * BANDS / 2] = -INFINITY;
    save("m/1.npy", m, 0);
    check_refusal(TUNE "--out no --mels m", "m/1.npy holds NaN or infinity", "program");
    remove("m/2.npy");
    CHECK_SKIPS(report_on("m"), "d/1.wav", "NaN", "d/2.wav", "m/2.npy is missing");
    remove("m/1.npy");
    CHECK(number_at(parse_json(
                        voicefit_ok("plan hifigan d " VOCODER "--mels m --allow skips --json").out),
                    "clips") == 2);
    save("serial/ljspeech-mel-00001.npy", m, FRAMES_FIRST);
    check_refusal(TUNE "--out no --mels serial", "such as ljspeech-mel-00001.npy", "serial/0.npy");
    check_refusal(TUNE "--out no --mels d", "not a folder with .npy files", "voicefit mels");
    check_refusal(TUNE "--out no --mel-scale 2", "convert stored mels", "--mels");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_voice_gives_mels_that_tune_a_vocoder_to_speak_with),
        LIST(tacotron_2s_mels_tune_a_vocoder_too),
        LIST(frames_that_the_voice_rounds_away_are_made_up),
        LIST(clips_of_one_name_and_slices_each_get_a_mel_that_is_found_again),
        LIST(mels_keeps_to_its_budget_and_away_from_the_users_files),
        LIST(however_mels_are_stored_they_train_alike_and_resume_exactly),
        LIST(a_trimmed_mel_trains_as_if_its_audio_had_been_cut_and_at_the_audios_own_level),
        LIST(fastspeech_2s_files_simply_work),
        LIST(a_half_trained_models_mels_are_taken_whether_trimmed_or_not),
        LIST(the_note_of_version_1_vouches_for_values_that_would_be_refused),
        LIST(check_plan_and_train_find_the_same_and_a_rare_misfit_is_only_skipped),
        LIST(a_louder_mel_trains_as_one_of_its_audios_level_does),
        LIST(mels_that_are_unlike_their_audio_are_not_trained_on_unless_allowed),
        LIST(another_recipe_is_refused_unless_its_conversion_is_given),
        LIST(a_bad_file_is_refused_by_name_and_a_missing_one_skips_its_clip),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
