// From files to batches: decoding, resampling and the loader.
#include "audio/mel_extractor.h"
#include "audio/mel_file.h"
#include "audio/wav.h"
#include "base/random.h"
#include "data/feature_cache.h"
#include "data/loader.h"
#include "support/datasets.h"
#include "support/runs.h"

#include <unistd.h>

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
    const int kinds[] = {FLAC, SF_FORMAT_WAV | SF_FORMAT_GSM610, VORBIS};
    for (int k = 0; k <= VF_COUNT(kinds); k++) {
        bool is_mp3 = k == VF_COUNT(kinds);
        write_audio(is_mp3 ? "source" : "clip", voiced_sound(96000, 48000, 2), 96000, 48000, 1,
                    is_mp3 ? PCM : kinds[k]);
        if (is_mp3)
            ffmpeg("-i source -b:a 32k -f mp3 clip");
        const float *whole = read_stretch("clip", 22050, 0, 44100), *part = NULL;
        for (int first = 1234; first < 44000; first += 3000) {
            part = read_stretch("clip", 22050, first, 800);
            for (int i = 0; i < 800; i++)
                CHECK_NEAR(part[i], whole[first + i], 1e-5);
        }
        // The pass that finds a clip's peak is made once a process, so it must leave no trace.
        vf_error error = {0};
        vf_recording *recording = vf_recording_open("clip", 22050, &error);
        float again[800];
        CHECK_OK(vf_recording_extremes(recording, 0, 44100, &(vf_extremes){0}, &error) &&
                     vf_recording_read(recording, 43234, 800, again, &error),
                 error);
        assert_memory_equal(again, part, sizeof again);
        vf_recording_close(recording);
    }
}

TEST(audio_whose_header_gives_no_true_length_is_read_to_its_end) {
    write_clip("source.wav", 20);
    ffmpeg("-i source.wav -q:a 5 -write_xing 0 bare.mp3 -id3v2_version 0 one.mp3 -codec:a "
           "libmp3lame wrapped.wav -f wav - >piped.wav");
    ffmpeg("-i source.wav -f flac - >piped.flac");
    int64_t bytes = 0;
    const char *one = read_file("one.mp3", &bytes);
    char *twice = scratch_alloc(2 * bytes, 1);
    memcpy((char *)memcpy(twice, one, (size_t)bytes) + bytes, one, (size_t)bytes);
    write_bytes("joined.mp3", twice, 2 * (size_t)bytes);
    CHECK(read_sound("piped.wav").count == 320000 && read_sound("piped.flac").count == 320000 &&
          read_sound("one.mp3").count == 320000);
    // Without its header, an MP3 keeps the encoder's delay and its last frame's padding.
    CHECK(*read_stretch("piped.flac", 16000, 319000, 1) ==
          *read_stretch("source.wav", 16000, 319000, 1));
    CHECK_NEAR(read_sound("bare.mp3").count, 321000, 1000);
    CHECK_NEAR(read_sound("wrapped.wav").count, 321000, 1000);
    CHECK_NEAR(read_sound("joined.mp3").count, 642000, 2000);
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

static vf_dataset index_of(const char *path) {
    vf_error error = {0};
    vf_dataset dataset = {{.rate = 22050}};
    CHECK_OK(vf_dataset_list(&dataset, path, (vf_layout_hints){0}, &error) &&
                 vf_dataset_measure(&dataset, NULL, &error),
             error);
    return dataset;
}

static float peak_of_clip(vf_dataset *dataset, int clip) {
    vf_error error = {0};
    vf_extremes extremes;
    vf_recording *recording = vf_dataset_open_clip(dataset, clip, 0.95F, &error);
    CHECK_OK(recording && vf_recording_extremes(recording, 0, 3, &extremes, &error), error);
    vf_recording_close(recording);
    return vf_peak_of(extremes);
}

TEST(a_clips_peak_is_found_once_and_channels_that_cancel_are_remembered) {
    write_audio("d/0.wav", (float[]){0.1F, -0.4F, 0.2F}, 3, 22050, 1, FLOAT);
    write_audio("d/1.wav", (float[]){0.1F, -0.1F, -0.3F, 0.3F, 0, 0}, 3, 22050, 2, FLOAT);
    vf_dataset dataset = index_of("d");
    CHECK_NEAR(peak_of_clip(&dataset, 0), 0.95, 1e-6);
    for (int time = 0; time < 2; time++)
        CHECK_NEAR(peak_of_clip(&dataset, 1), 0.95, 1e-6);
    write_audio("d/0.wav", (float[]){0.1F, -0.2F, 0.2F}, 3, 22050, 1, FLOAT);
    CHECK_NEAR(peak_of_clip(&dataset, 0), 0.475, 1e-6);
    vf_dataset_free(&dataset);
}

// An example is the clip's number, told by its length, and part of the key.
static bool identify(const struct vf_model *model, const vf_source *source, float *const *fields,
                     vf_error *error) {
    (void)model, (void)error;
    fields[0][0] = (float)(vf_recording_length(source->recording) - 2205) / 441;
    fields[0][1] = (float)(source->key % 1000000);
    return true;
}

enum { CLIPS = 7, BATCH = 3, STEPS = 12 };

static float *load_steps(uint64_t seed, int64_t first_step, transcript *said) {
    vf_error error = {0};
    vf_dataset dataset = index_of("d");
    vf_loader_settings settings = {&dataset,
                                   {dataset.clips.items, CLIPS, BATCH, seed},
                                   {{1, {{"both", VF_PER_CLIP, 1, 2}}}, 0.95F, identify}};
    vf_loader *loader = vf_loader_open(settings, &error);
    CHECK_OK(loader && vf_loader_start(loader, settings, first_step, &error), error);
    float *all = scratch_alloc((int64_t)STEPS * BATCH * 2, sizeof *all);
    for (int64_t step = first_step; step <= STEPS; step++) {
        const vf_batch *batch = vf_loader_next(loader, &(vf_log){note_message, said}, &error);
        CHECK_OK(batch, error);
        memcpy(all + (step - 1) * BATCH * 2, batch->fields[0], sizeof(float[BATCH][2]));
    }
    vf_loader_close(loader);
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

static const int *frames_by_length(void *context, const vf_row *row, int64_t samples,
                                   vf_sample_info *info, vf_error *fault) {
    (void)row, (void)fault;
    *info = (vf_sample_info){{samples / 256, 1}, .id_count = 1};
    return context;
}

static vf_mel_extractor shared_extractor;

static bool make_mel(const struct vf_model *model, const vf_source *source, float *const *fields,
                     vf_error *error) {
    (void)model;
    vf_mel_extractor dithered = shared_extractor;
    dithered.dither = 0.01F;
    dithered.dither_key = source->key;
    return vf_extract_mels(&dithered, source->recording, 0, source->info.lengths.frames, fields[0],
                           error);
}

// Of all that the batches hold, and of all that is said.
static uint64_t digest_of_batches(int threads, bool draws) {
    enum { ALL = 12, WIDE_BATCH = 6 };
    vf_error error = {0};
    vf_dataset dataset = {{22050, .write_info = frames_by_length, .context = &(int){0}}};
    CHECK_OK(vf_dataset_list(&dataset, "list.txt", (vf_layout_hints){0}, &error) &&
                 vf_dataset_measure(&dataset, NULL, &error) && dataset.clips.count == ALL,
             error);
    vf_loader_settings settings = {&dataset,
                                   {dataset.clips.items, ALL, WIDE_BATCH, 1, false,
                                    draws ? &(vf_clip_range){0, ALL} : NULL, 1},
                                   {{1, {{"mel", VF_PER_FRAME, 1, 20}}}, 0.95F, make_mel},
                                   {1000, 1000},
                                   .threads = threads};
    vf_loader *loader = vf_loader_open(settings, &error);
    CHECK_OK(loader && vf_loader_start(loader, settings, 1, &error), error);
    transcript said = {0};
    uint64_t digest = 0;
    for (int step = 1; step <= STEPS; step++) {
        vf_lengths expected[WIDE_BATCH];
        memcpy(expected, vf_loader_expected_lengths(loader), sizeof expected);
        size_t said_before = strlen(said.text);
        const vf_batch *batch = vf_loader_next(loader, &(vf_log){note_message, &said}, &error);
        CHECK_OK(batch && batch->count == WIDE_BATCH, error);
        if (strlen(said.text) == said_before)
            assert_memory_equal(expected, batch->lengths, sizeof expected);
        digest = vf_hash_floats(digest, batch->fields[0], batch->floats[0]);
    }
    vf_loader_close(loader);
    CHECK(dataset.blamed == 2);
    vf_dataset_free(&dataset);
    return vf_random_key(digest, said.text);
}

TEST(batches_and_complaints_do_not_depend_on_the_loaders_threads) {
    write_spoken_clips(12, 0.3, 0);
    float *spoilt = voiced_sound(9000, 22050, 0);
    spoilt[8000] = NAN;
    write_audio("d/3.wav", spoilt, 9000, 22050, 1, FLOAT);
    write_audio("d/8.wav", spoilt, 8500, 22050, 1, FLOAT);
    vf_error error = {0};
    const vf_mel_settings mel = {22050, 512, 256, 512, 20, 256, 0, 8000, .floor = 1e-5F};
    CHECK_OK(vf_mel_extractor_open(&shared_extractor, mel, &error), error);
    for (int draws = 0; draws < 2; draws++) { // a clip may then come twice in a batch
        uint64_t alone = digest_of_batches(1, draws);
        CHECK(digest_of_batches(2, draws) == alone && digest_of_batches(9, draws) == alone);
    }
    vf_mel_extractor_close(&shared_extractor);
}

static double magnitude_by_definition(const vf_mel_settings *s, const float *signal, int64_t length,
                                      int64_t frame, int bin) {
    double re = 0, im = 0;
    for (int j = 0; j < s->fft_size; j++) {
        double x =
            vf_mel_window(s, j) * signal[vf_reflect(frame * s->hop - s->reflected + j, length)];
        re += x * cos(2 * VF_PI * j * bin / s->fft_size);
        im += x * sin(2 * VF_PI * j * bin / s->fft_size);
    }
    return hypot(re, im);
}

TEST(spectra_of_any_size_are_those_of_the_definition_however_frames_are_grouped) {
    enum { LENGTH = 40000 };
    const int sizes[] = {2, 3, 4, 6, 8, 15, 16, 30, 32, 98, 101, 202, 400, 512, 1024};
    float *signal = scratch_alloc(LENGTH, sizeof *signal);
    for (int i = 0; i < LENGTH; i++)
        signal[i] = vf_random_signed(1, (uint64_t)i);
    write_audio("noise.wav", signal, LENGTH, 22050, 1, FLOAT);
    for (const int *size = sizes; size < sizes + VF_COUNT(sizes); size++) {
        vf_mel_settings s = {22050, *size, *size / 3 + 1, *size, VF_NO_FILTERS, *size / 2};
        int64_t frames = vf_mel_frame_count(&s, LENGTH), bins = vf_mel_bins(&s);
        float *all = scratch_alloc(frames * bins, sizeof *all),
              *one = scratch_alloc(bins, sizeof *one);
        vf_error error = {0};
        vf_mel_extractor extractor;
        vf_recording *recording = vf_recording_open("noise.wav", 22050, &error);
        CHECK_OK(recording && vf_mel_extractor_open(&extractor, s, &error) &&
                     vf_extract_mels(&extractor, recording, 0, frames, all, &error),
                 error);
        for (int64_t t = 0; t < frames; t++) {
            vf_mel_frames(extractor.mel, (vf_excerpt){signal, 0, LENGTH}, t, 1, one);
            assert_memory_equal(one, all + t * bins, (size_t)bins * sizeof *one);
        }
        for (int64_t t = 0; t < frames; t += t < 2 || t > frames - 3 ? 1 : frames - 4)
            for (int bin = 0; bin < bins; bin++)
                CHECK_NEAR(all[t * bins + bin], magnitude_by_definition(&s, signal, LENGTH, t, bin),
                           2e-6 * sqrt(*size));
        vf_mel_extractor_close(&extractor);
        vf_recording_close(recording);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(every_sample_format_reads_at_its_true_scale_and_stereo_is_averaged),
        LIST(any_stretch_of_a_resampled_tone_is_that_tone),
        LIST(a_stretch_of_compressed_audio_is_the_same_however_it_is_reached),
        LIST(audio_whose_header_gives_no_true_length_is_read_to_its_end),
        LIST(written_audio_truncates_toward_zero_and_saturates),
        LIST(a_mel_file_reads_the_same_in_any_order_and_type),
        LIST(a_clips_peak_is_found_once_and_channels_that_cancel_are_remembered),
        LIST(batches_depend_only_on_seed_and_step_and_an_epoch_repeats_no_clip),
        LIST(a_clip_that_breaks_past_its_header_is_reported_once_and_left_out),
        LIST(batches_and_complaints_do_not_depend_on_the_loaders_threads),
        LIST(spectra_of_any_size_are_those_of_the_definition_however_frames_are_grouped),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
