// The parts of XTTS's training: its windows, its draws and its schedule.
#include "data/sampler.h"
#include "models/xtts/xtts.h"
#include "support/datasets.h"
#include "support/sessions.h"
#include "support/xtts_files.h"

enum { MIN_WINDOW = 2000, MAX_WINDOW = 8192, WINDOW_FRAMES = 33 };

typedef struct {
    int first, count;
    float mel[WINDOW_FRAMES][VF_DVAE_BANDS]; // before it is divided by the norms
} window;

static void open_narrow(vf_session *s) {
    write_xtts_files();
    open_session_for(s, VF_TRAIN, "xtts", "narrow.json", "model_args.max_conditioning_length=8192");
    CHECK_OK(vf_xtts_dvae_file.find(s->model, &s->config, s->error), *s->error);
}

static window window_of(vf_session *s, const float *sound, int samples, vf_source source) {
    window w;
    float length = 0, span[2];
    write_audio("sound.wav", sound, samples, 22050, 1, FLOAT);
    source.recording = vf_recording_open("sound.wav", 22050, s->error);
    source.info.lengths.frames = vf_clip_frames(s->model, samples);
    source.features = &length;
    float *fields[] = {[XTTS_SAMPLES] = &length,
                       [XTTS_CODES] = &(float){0},
                       [XTTS_WINDOW] = *w.mel,
                       [XTTS_WINDOW_SPAN] = span};
    CHECK_OK(source.recording && s->model->examples.make(s->model, &source, fields, s->error),
             *s->error);
    vf_recording_close(source.recording);
    CHECK(length == (float)samples);
    for (int frame = 0; frame < WINDOW_FRAMES; frame++)
        for (int band = 0; band < VF_DVAE_BANDS; band++)
            w.mel[frame][band] *= ((const xtts *)s->model)->norms[band];
    w.first = (int)span[0];
    w.count = (int)span[1] - w.first;
    return w;
}

TEST(a_window_has_the_originals_mel_and_then_silence) {
    enum { SAMPLES = 12000 };
    const double original[] = {1.5352, 6.2082, 6.7403, 3.6565, -2.7595};
    float tone[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        tone[i] = (float)(0.5 * sin(2 * VF_PI * 440 * i / 22050));
    vf_session s;
    open_narrow(&s);
    window w = window_of(&s, tone, SAMPLES, (vf_source){.is_for_validation = true});
    CHECK(w.first == 0 && w.count == (MIN_WINDOW + MAX_WINDOW) / 2);
    for (int i = 0; i < VF_COUNT(original); i++)
        CHECK_NEAR(w.mel[8][13 + i], original[i], 2e-4);
    CHECK_NEAR(w.mel[24][15], log(1e-5), 1e-5); // though the tone goes on there
    close_session(&s);
}

TEST(a_window_is_drawn_within_its_clip_and_is_half_of_one_that_is_too_short) {
    enum { SAMPLES = 5001 };
    const float *sound = voiced_sound(SAMPLES, 22050, 1);
    vf_session s;
    open_narrow(&s);
    int halves = 0, longest = 0, latest = 0;
    for (uint64_t key = 0; key < 40; key++) {
        window w = window_of(&s, sound, SAMPLES, (vf_source){.key = key});
        CHECK(w.first >= 0 && w.count >= MIN_WINDOW && w.first + w.count <= SAMPLES);
        halves += w.count == SAMPLES / 2;
        longest = (int)vf_max(longest, w.count);
        latest = (int)vf_max(latest, w.first);
    }
    CHECK(halves > 10 && halves < 30 && longest > 4000 && latest > 1500);
    close_session(&s);
}

TEST(each_language_is_drawn_as_often_however_many_clips_it_has) {
    enum { CLIPS = 22, BATCH = 10, STEPS = 400 };
    const vf_clip_range languages[] = {{0, 2}, {2, CLIPS}};
    vf_sampler sampler = {{NULL, CLIPS, BATCH, 1, .languages = languages, .language_count = 2}};
    vf_error error = {0};
    int draws[CLIPS] = {0}, first_batch[BATCH];
    memcpy(first_batch, vf_sample(&sampler, 1, &error), sizeof first_batch);
    for (int step = 1; step <= STEPS; step++) {
        const int *clips = vf_sample(&sampler, step, &error);
        for (int place = 0; place < BATCH; place++)
            draws[clips[place]]++;
    }
    for (int clip = 0; clip < CLIPS; clip++) {
        double expected = BATCH * STEPS / 2.0 / (clip < 2 ? 2 : CLIPS - 2);
        CHECK_NEAR(draws[clip], expected, 4 * sqrt(expected));
    }
    CHECK(memcmp(first_batch, vf_sample(&sampler, 1, &error), sizeof first_batch) == 0);
    vf_free(sampler.order);
}

TEST(a_milestone_counts_completed_epochs_or_updates) {
    xtts_schedule s = {8, 0.5, {2, 5, 5}, 3, .counts_epochs = true};
    CHECK(vf_xtts_learning_rate(&s, 99, 1) == 8 && vf_xtts_learning_rate(&s, 1, 2) == 4);
    CHECK(vf_xtts_learning_rate(&s, 1, 5) == 1);
    s.counts_epochs = false;
    CHECK(vf_xtts_learning_rate(&s, 2, 99) == 8 && vf_xtts_learning_rate(&s, 3, 0) == 4);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_window_has_the_originals_mel_and_then_silence),
        LIST(a_window_is_drawn_within_its_clip_and_is_half_of_one_that_is_too_short),
        LIST(each_language_is_drawn_as_often_however_many_clips_it_has),
        LIST(a_milestone_counts_completed_epochs_or_updates),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
