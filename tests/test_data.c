// From files to batches: decoding, resampling, layouts and the loader.
#include "audio/spectrogram.h"
#include "audio/wav.h"
#include "data/loader.h"
#include "support/testing.h"

#include <unistd.h>

enum {
    PCM = SF_FORMAT_WAV | SF_FORMAT_PCM_16,
    FLOAT = SF_FORMAT_WAV | SF_FORMAT_FLOAT,
    FLAC = SF_FORMAT_FLAC | SF_FORMAT_PCM_16
};

enum { MP3 = 0x230082 }; // from libsndfile 1.1

static bool has_mp3(void) {
    return sf_format_check(&(SF_INFO){.samplerate = 48000, .channels = 1, .format = MP3});
}

static float *read_stretch(const char *path, int rate, int64_t first, int64_t count) {
    vf_error error = {0};
    float *samples = scratch_alloc(count, sizeof *samples);
    vf_recording *recording = vf_recording_open(path, rate, &error);
    CHECK_OK(recording && vf_recording_read(recording, first, count, samples, &error), error);
    vf_recording_close(recording);
    return samples;
}

TEST(every_sample_format_reads_at_its_true_scale_and_stereo_is_averaged) {
    const int kinds[] = {PCM, FLOAT, FLAC, SF_FORMAT_WAV | SF_FORMAT_PCM_24,
                         SF_FORMAT_WAV | SF_FORMAT_PCM_32};
    const float *pairs = voiced_sound(12000, 22050, 1);
    for (int k = 0; k < VF_COUNT(kinds); k++) {
        write_audio("clip.wav", pairs, 6000, 22050, 2, kinds[k]);
        const float *got = read_stretch("clip.wav", 22050, 1000, 5010);
        for (int64_t i = 0; i < 5010; i++)
            CHECK_NEAR(got[i], i < 5000 ? (pairs[2000 + 2 * i] + pairs[2001 + 2 * i]) / 2 : 0,
                       5e-5);
    }
}

TEST(any_stretch_of_a_resampled_tone_is_that_tone) {
    const int rates[] = {8000, 44100, 48000, 22051};
    for (int r = 0; r < VF_COUNT(rates); r++) {
        int64_t count = 3 * (int64_t)rates[r];
        float *tone = scratch_alloc(count, sizeof *tone);
        for (int64_t i = 0; i < count; i++)
            tone[i] = (float)(0.5 * sin(2 * VF_PI * 997 * (double)i / rates[r]));
        write_audio("tone.wav", tone, count, rates[r], 1, FLOAT);
        const float *got = read_stretch("tone.wav", 22050, 30011, 9000);
        for (int i = 0; i < 9000; i++)
            CHECK_NEAR(got[i], 0.5 * sin(2 * VF_PI * 997 * (30011 + i) / 22050), 1e-4);
    }
}

TEST(a_stretch_of_compressed_audio_is_the_same_however_it_is_reached) {

    const int kinds[] = {FLAC, SF_FORMAT_WAV | SF_FORMAT_GSM610, SF_FORMAT_OGG | SF_FORMAT_VORBIS,
                         MP3};

    for (int k = 0; k < VF_COUNT(kinds) - !has_mp3(); k++) {
        write_audio("clip", voiced_sound(96000, 48000, 2), 96000, 48000, 1, kinds[k]);
        const float *whole = read_stretch("clip", 22050, 0, 44100), *part = NULL;
        for (int first = 1234; first < 44000; first += 3000) {
            part = read_stretch("clip", 22050, first, 800);
            for (int i = 0; i < 800; i++)
                CHECK_NEAR(part[i], whole[first + i], 1e-5);
        }
        // The pass that finds a clip's peak is made once a process, so it must leave no trace.
        vf_error error = {0};
        vf_recording *recording = vf_recording_open("clip", 22050, &error);
        float again[800], peak = 0;
        CHECK_OK(vf_recording_peak(recording, &peak, &error) &&
                     vf_recording_read(recording, 43234, 800, again, &error),
                 error);
        assert_memory_equal(again, part, sizeof again);
        vf_recording_close(recording);
    }
}

static void check_unreadable(const char *path, const char *cause) {
    vf_error error = {0};
    vf_recording *recording = vf_recording_open(path, 22050, &error);
    CHECK(!recording || !vf_recording_peak(recording, &(float){0}, &error));
    CHECK_HAS(error.message, cause);
    vf_recording_close(recording);
}

TEST(audio_that_is_not_as_long_as_its_header_says_is_refused) {
    const int kinds[] = {PCM, SF_FORMAT_AIFF | SF_FORMAT_PCM_16, MP3};
    for (int k = 0; k < VF_COUNT(kinds) - !has_mp3(); k++) {
        write_audio("clip", voiced_sound(200000, 22050, 2), 200000, 22050, 1, kinds[k]);
        int64_t bytes = 0;
        char *data = read_file("clip", &bytes), *twice = scratch_alloc(2 * bytes, 1);
        write_bytes("cut", data, (size_t)bytes / 3);
        check_unreadable("cut", "shorter than its header says");
        if (kinds[k] == MP3) {
            memcpy((char *)memcpy(twice, data, (size_t)bytes) + bytes, data, (size_t)bytes);
            write_bytes("joined", twice, 2 * (size_t)bytes);
            check_unreadable("joined", "longer than its header says");
        } else if (kinds[k] == PCM) { // as written to a pipe, with no size at all
            memset(data + 40, 0xFF, 4);
            write_bytes("streamed", data, (size_t)bytes);
            CHECK(read_stretch("streamed", 22050, 199999, 1)[0] ==
                  read_stretch("clip", 22050, 199999, 1)[0]);
        }
    }
}

TEST(written_audio_truncates_toward_zero_and_saturates) {
    const float samples[] = {0, 1, -1, 2, -2, 1.9F / 32768, -1.9F / 32768};
    const int want[] = {0, 32767, -32768, 32767, -32768, 1, -1};
    vf_error error = {0};
    vf_wav wav;
    CHECK_OK(vf_wav_create(&wav, "out.wav", 8000, 7, &error) &&
                 vf_wav_append(&wav, samples, 7, &error) && vf_wav_commit(&wav, &error),
             error);
    vf_wav_close(&wav);
    const float *got = read_stretch("out.wav", 8000, 0, 7);
    for (int i = 0; i < 7; i++)
        CHECK(got[i] * 32768 == (float)want[i]);
}

TEST(a_mel_file_reads_the_same_in_any_order_and_type) {
    // Two bands and three frames: band b of frame t is -(2 t + b + 1).
    const float by_band[] = {-1, -3, -5, -2, -4, -6}, by_frame[] = {-1, -2, -3, -4, -5, -6};
    const double wide[] = {-1, -3, -5, -2, -4, -6};
    const uint16_t half[] = {0xBC00, 0xC200, 0xC500, 0xC000, 0xC400, 0xC600};
    const struct {
        const char *type, *order, *shape;
        const void *data;
        size_t bytes;
    } files[] = {
        {"<f4", "False", "2, 3", by_band, sizeof by_band},
        {"<f4", "False", "1, 2, 3", by_band, sizeof by_band},
        {"<f4", "True", "2, 3", by_frame, sizeof by_frame},
        {"<f4", "False", "3, 2", by_frame, sizeof by_frame},
        {"<f4", "True", "1, 3, 2", by_band, sizeof by_band},
        {"<f8", "False", "2, 3", wide, sizeof wide},
        {"<f2", "False", "2, 3", half, sizeof half},
    };
    for (int i = 0; i < VF_COUNT(files); i++) {
        write_npy("mel.npy",
                  format("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }", files[i].type,
                         files[i].order, files[i].shape),
                  files[i].data, files[i].bytes);
        vf_error error = {0};
        vf_mel_file file;
        float got[4];
        CHECK_OK(vf_mel_file_open(&file, "mel.npy", (vf_mel_settings){.bands = 2, .floor = 1e-5F},
                                  &(vf_log){0}, &error) &&
                     file.frames == 3 && vf_mel_file_read(&file, 1, 2, got, &error),
                 error);
        assert_memory_equal(got, by_frame + 2, sizeof got);
        vf_file_close(&file.npy.file);
    }
}

static vf_dataset index_of(const char *path, transcript *said) {
    vf_error error = {0};
    vf_dataset dataset = {.rate = 22050};
    CHECK_OK(vf_dataset_add(&dataset, path, &(vf_log){note_message, said}, &error), error);
    return dataset;
}

static const char *paths_in(const char *path, transcript *said) {
    vf_dataset dataset = index_of(path, said);
    const char *all = "";
    for (int i = 0; i < dataset.clips.count; i++)
        all = format("%s%s;", all, dataset.paths.items + dataset.clips.items[i].path);
    vf_dataset_free(&dataset);
    return all;
}

TEST(a_list_names_its_clips_and_each_skip_has_a_line_and_a_reason) {
    write_clips("lj/wavs", 4, 0.1);
    write_audio("lj/wavs/a,b.flac", voiced_sound(999, 22050, 0), 999, 22050, 1, FLAC);
    write_text("lj/wavs/text.wav", "not audio");
    write_text(
        "lj/metadata.csv",
        "2|\"Wait, she said.|x\r\n\r\na,b|x|y\r\ngone|x\r\ntext|x\r\n0.wav\r\n\"1\";x;y\r\n");
    transcript said = {0};
    assert_string_equal(paths_in("lj", &said),
                        "lj/wavs/2.wav;lj/wavs/a,b.flac;lj/wavs/0.wav;lj/wavs/1.wav;");
    CHECK_HAS(said.text, "lj/metadata.csv, line 4: no audio file for \"gone\"");
    CHECK_HAS(said.text, "cannot read lj/wavs/text.wav as audio");
    CHECK_HAS(said.text, "4 clips, 0.0 minutes, 2 skipped");
}

TEST(a_bare_folder_is_searched_in_name_order_without_following_loops) {
    write_clips("d/b", 2, 0.1);
    write_audio("d/a.FLAC", voiced_sound(999, 8000, 0), 999, 8000, 1, FLAC);
    write_text("d/notes.txt", "not a clip");
    write_text("d/._a.wav", "left by macOS");
    CHECK(symlink("..", "d/b/up") == 0);
    transcript said = {0};
    assert_string_equal(paths_in("d", &said), "d/a.FLAC;d/b/0.wav;d/b/1.wav;");
    CHECK_HAS(said.text, "0 skipped");
    CHECK_HAS(said.text, "resampling 1 of them");
}

static float peak_of_clip(vf_dataset *dataset, int clip) {
    vf_error error = {0};
    float peak = 0;
    vf_recording *recording = vf_dataset_open_clip(dataset, clip, 0.95F, &error);
    CHECK_OK(recording && vf_recording_peak(recording, &peak, &error), error);
    vf_recording_close(recording);
    return peak;
}

TEST(a_clips_peak_is_found_once_and_silence_is_left_alone) {
    write_audio("d/0.wav", (float[]){0.1F, -0.4F, 0.2F}, 3, 22050, 1, FLOAT);
    write_audio("d/1.wav", (float[]){0, 0, 0}, 3, 22050, 1, FLOAT);
    vf_dataset dataset = index_of("d", &(transcript){0});
    CHECK_NEAR(peak_of_clip(&dataset, 0), 0.95, 1e-6);
    CHECK(peak_of_clip(&dataset, 1) == 0);
    write_audio("d/0.wav", (float[]){0.1F, -0.2F, 0.2F}, 3, 22050, 1, FLOAT);
    CHECK_NEAR(peak_of_clip(&dataset, 0), 0.475, 1e-6);
    vf_dataset_free(&dataset);
}

// An example is the clip's number, told by its length, and part of the key.
static bool identify(void *context, vf_recording *clip, uint64_t key, float *const *fields,
                     vf_error *error) {
    (void)context, (void)error;
    fields[0][0] = (float)(vf_recording_length(clip) - 2205) / 441;
    fields[0][1] = (float)(key % 1000000);
    return true;
}

enum { CLIPS = 7, BATCH = 3, STEPS = 12 };

static float *load_steps(uint64_t seed, int64_t first_step, transcript *said) {
    vf_error error = {0};
    vf_dataset dataset = index_of("d", said);
    vf_loader_settings settings = {&dataset, CLIPS, BATCH, seed, 0.95F, 1, {2}, identify};
    vf_loader *loader = vf_loader_start(settings, first_step, &error);
    float *all = scratch_alloc((int64_t)STEPS * BATCH * 2, sizeof *all);
    for (int64_t step = first_step; step <= STEPS; step++) {
        const vf_batch *batch = vf_loader_next(loader, &(vf_log){note_message, said}, &error);
        CHECK_OK(batch, error);
        memcpy(all + (step - 1) * BATCH * 2, batch->fields[0], sizeof(float[BATCH][2]));
    }
    vf_loader_stop(loader);
    vf_dataset_free(&dataset);
    return all;
}

TEST(batches_depend_only_on_seed_and_step_and_an_epoch_repeats_no_clip) {
    write_clips("d", CLIPS, 0.1);
    transcript said = {0};
    const float *all = load_steps(1, 1, &said), *late = load_steps(1, 4, &said),
                *other = load_steps(2, 1, &said);
    const int64_t skipped = (int64_t)3 * BATCH * 2;
    assert_memory_equal(all + skipped, late + skipped, sizeof(float[STEPS - 3][BATCH][2]));
    assert_memory_not_equal(all, other, sizeof(float[STEPS][BATCH][2]));
    unsigned ever = 0;
    for (int64_t epoch = 0; epoch < STEPS / 2; epoch++) {
        unsigned seen = 0;
        for (int64_t i = 0; i < 2 * (int64_t)BATCH; i++)
            seen |= 1U << (int)all[(epoch * 2 * BATCH + i) * 2];
        CHECK(__builtin_popcount(seen) == 2 * BATCH);
        ever |= seen;
    }
    CHECK(ever == (1U << CLIPS) - 1);
}

TEST(a_clip_that_breaks_past_its_header_is_reported_once_and_left_out) {
    write_clips("d", CLIPS, 0.1);
    float *sound = voiced_sound(2205 + 441 * 3, 22050, 0);
    sound[3000] = NAN;
    write_audio("d/3.wav", sound, 2205 + 441 * 3, 22050, 1, FLOAT);
    write_audio("d/5.wav", voiced_sound(50000, 22050, 0), 50000, 22050, 1, FLAC);
    CHECK(truncate("d/5.wav", 9000) == 0);
    transcript said = {0};
    const float *all = load_steps(1, 1, &said);
    for (int64_t i = 0; i < (int64_t)STEPS * BATCH; i++)
        CHECK(all[2 * i] != 3 && all[2 * i] != 5 && all[2 * i] < CLIPS);
    CHECK_HAS(said.text,
              "leaving out a clip: cannot read d/3.wav as audio: some samples are not finite");
    CHECK_HAS(said.text, "leaving out a clip: cannot read d/5.wav");
    CHECK(!strstr(strstr(said.text, "d/3.wav") + 1, "d/3.wav"));
    const float *late = load_steps(1, STEPS, &said);
    const int64_t last = (int64_t)(STEPS - 1) * BATCH * 2;
    assert_memory_equal(all + last, late + last, sizeof(float[BATCH][2]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LIST(every_sample_format_reads_at_its_true_scale_and_stereo_is_averaged),
        LIST(any_stretch_of_a_resampled_tone_is_that_tone),
        LIST(a_stretch_of_compressed_audio_is_the_same_however_it_is_reached),
        LIST(audio_that_is_not_as_long_as_its_header_says_is_refused),
        LIST(written_audio_truncates_toward_zero_and_saturates),
        LIST(a_mel_file_reads_the_same_in_any_order_and_type),
        LIST(a_list_names_its_clips_and_each_skip_has_a_line_and_a_reason),
        LIST(a_bare_folder_is_searched_in_name_order_without_following_loops),
        LIST(a_clips_peak_is_found_once_and_silence_is_left_alone),
        LIST(batches_depend_only_on_seed_and_step_and_an_epoch_repeats_no_clip),
        LIST(a_clip_that_breaks_past_its_header_is_reported_once_and_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
