// HiFi-GAN's presets, the work its step does, and synthesis in chunks.
#include "models/chunks.h"
#include "support/sessions.h"
#include "train/evaluate.h"
#include "train/step.h"

#define NARROW "upsample_initial_channel=32"

static int64_t parameters(const vf_params *store, const char *prefix) {
    int64_t count = 0;
    for (int i = 0; i < store->count; i++) {
        const vf_param *slot = &store->items[i];
        if (slot->role == VF_WEIGHT && strncmp(slot->name, prefix, strlen(prefix)) == 0)
            count += vf_elements(slot->shape);
    }
    return count;
}

TEST(the_presets_have_the_published_sizes) {
    static const struct {
        const char *name;
        int64_t generator;
    } presets[] = {{"v1", 13936130}, {"v2", 928514}, {"v3", 1464322}};
    for (int i = 0; i < VF_COUNT(presets); i++) {
        vf_session s;
        open_session_for(&s, VF_TRAINING_PHASES, "hifigan", presets[i].name, "");
        assert_int_equal(parameters(&s.runner.params, "generator."), presets[i].generator);
        assert_int_equal(parameters(&s.runner.params, "mpd."), 41105770);
        assert_int_equal(parameters(&s.runner.params, "msd."), 29618821);
        close_session(&s);
    }
}

TEST(a_step_computes_no_gradient_or_kernel_that_it_does_not_need) {
    enum { GENERATOR = 78, DISCRIMINATORS = 54, SPECTRAL = 8 }; // layers
    vf_session s;
    open_session_for(&s, VF_TRAINING_PHASES, "hifigan", "v1", "");
    vf_dynamic_graph step;
    CHECK_OK(vf_dynamic_graph_open(&step, vf_step_spec(&s, 16, (vf_lengths){0}), &s.runner.arena, 0,
                                   s.error),
             *s.error);
    int count[VF_OP_COUNT] = {0};
    double flops = 0;
    for (int n = 0; n < step.graph.nodes.count; n++) {
        const vf_node *node = &step.graph.nodes.items[n];
        count[node->op]++;
        flops +=
            vf_op_info_of(node->op)->flops ? vf_op_info_of(node->op)->flops(&step.graph, node) : 0;
    }
    assert_int_equal(count[VF_OP_CONV_WGRAD], GENERATOR + 2 * DISCRIMINATORS);
    assert_int_equal(count[VF_OP_WEIGHT_NORM], GENERATOR + 2 * (DISCRIMINATORS - SPECTRAL));
    assert_int_equal(count[VF_OP_POWER_ITERATION], 4 * SPECTRAL);
    CHECK(flops < 0.82 * 4262e9); // the original's, of which a fifth is wasted
    vf_dynamic_graph_close(&step);
    close_session(&s);
}

TEST(the_learning_rate_decays_once_an_epoch) {
    vf_session s;
    open_session(&s, "hifigan", test_file("reference/hifigan-v1/config.json"));
    CHECK_NEAR(step_size_of(&s, 5000, 100), 2e-4 * pow(0.999, 100), 1e-10);
    close_session(&s);
}

typedef struct {
    const float *mel;
    float *audio;
    int hop, chunks;
} synthesis;

static bool give_mel(void *context, int64_t first, int64_t count, float *mel, vf_error *error) {
    (void)error;
    memcpy(mel, ((synthesis *)context)->mel + first * 80, (size_t)count * 80 * sizeof *mel);
    return true;
}

static bool keep_audio(void *context, vf_excerpt audio, int64_t first, int64_t count,
                       vf_error *error) {
    (void)error;
    synthesis *s = context;
    memcpy(s->audio + first * s->hop, audio.samples + (first * s->hop - audio.first),
           (size_t)(count * s->hop) * sizeof(float));
    s->chunks++;
    return true;
}

static void vocode(vf_session *session, int64_t frames, synthesis *s) {
    vf_request request = {{frames}, .read_mel = give_mel, .context = s};
    CHECK_OK(session->type->generate(session->model, &session->runner, &request,
                                     &(vf_sink){keep_audio, s}, session->error),
             *session->error);
}

// A NaN in one frame marks every sample that depends on it, however faintly.
static synthesis synthesise(vf_session *session, int64_t frames, int64_t marked_frame) {
    int hop = session->model->features.hop;
    float *mel = voiced_sound(frames * 80, 8000, 0);
    if (marked_frame >= 0)
        mel[marked_frame * 80] = NAN;
    synthesis s = {mel, scratch_alloc(frames * hop, sizeof(float)), hop};
    vocode(session, frames, &s);
    return s;
}

static void start(vf_session *s) {
    CHECK_OK(vf_plan_chunks(s->model, &s->runner, s->error), *s->error);
    start_with_random_weights(s, 64 * VF_MIB, 0);
}

static void lengthen_chunks(vf_session *s) {
    vf_runner_release(&s->runner);
    CHECK_OK(vf_lengthen_chunks(s->model, &s->runner, 64 * VF_MIB, s->error), *s->error);
}

// The fast kernels' rounding depends on where a chunk begins, and they spread a NaN over a bundle.
static void use_reference_kernels(vf_session *s) {
    vf_backend *backend = vf_cpu_open((vf_cpu_options){1, .reference = true}, s->error);
    CHECK_OK(vf_runner_lay_out(&s->runner, backend, s->error), *s->error);
}

TEST(chunks_give_the_audio_of_a_single_pass) {
    write_text("odd.json",
               "{\"upsample_rates\": [5, 3], \"upsample_kernel_sizes\": [21, 3], \"hop_size\": 15, "
               "\"n_fft\": 63, \"win_size\": 63, \"segment_size\": 150}");
    const char *const configs[] = {"v1", "v3", "odd.json"};
    for (int i = 0; i < VF_COUNT(configs); i++) {
        vf_session s;
        open_session_with(&s, "hifigan", configs[i], NARROW);
        use_reference_kernels(&s);
        start(&s);
        synthesis cut = synthesise(&s, 201, 120);
        lengthen_chunks(&s);
        synthesis whole = synthesise(&s, 201, 120);
        CHECK(cut.chunks > 4 && whole.chunks == 1 && whole.audio[100] != whole.audio[101]);
        int64_t reach = 0;
        for (int64_t at = 0; at < 201 * (int64_t)cut.hop; at++) {
            CHECK(isnan(whole.audio[at]) == isnan(cut.audio[at]));
            if (isnan(whole.audio[at]))
                reach = vf_max(reach, labs(at / cut.hop - 120));
            else
                CHECK_NEAR(cut.audio[at], whole.audio[at], 1e-6);
        }
        CHECK(reach <= s.model->context_frames && reach >= s.model->context_frames - 1);
        close_session(&s);
    }
}

TEST(the_fast_kernels_chunks_differ_from_a_single_pass_only_by_rounding) {
    vf_session s;
    open_session(&s, "hifigan", "v2");
    start(&s);
    synthesis cut = synthesise(&s, 101, -1);
    lengthen_chunks(&s);
    synthesis whole = synthesise(&s, 101, -1);
    CHECK(cut.chunks > 2 && whole.chunks == 1 && whole.audio[100] != whole.audio[101]);
    for (int64_t at = 0; at < 101 * (int64_t)cut.hop; at++)
        CHECK_NEAR(cut.audio[at], whole.audio[at], 1e-6);
    close_session(&s);
}

// Straight from the definition, with the whole clip in memory.
static double whole_clip_error(vf_evaluator *v, vf_dataset *dataset, int clip) {
    vf_error error = {0};
    vf_recording *recording = vf_dataset_open_clip(dataset, clip, 0.95F, &error);
    int64_t length = vf_recording_length(recording), frames = length / 256;
    float *samples = scratch_alloc(length, sizeof(float)),
          *mels = scratch_alloc(3 * frames * 80, sizeof(float));
    float *real = mels + frames * 80, *generated = real + frames * 80;
    CHECK(vf_recording_read(recording, 0, length, samples, &error));
    vf_recording_close(recording);
    vf_mel_frames(v->input.mel, (vf_excerpt){samples, 0, length}, 0, frames, mels);
    vf_mel_frames(v->target.mel, (vf_excerpt){samples, 0, length}, 0, frames, real);
    synthesis s = {mels, samples, 256};
    vocode(v->session, frames, &s);
    CHECK(s.chunks == 1);
    vf_mel_frames(v->target.mel, (vf_excerpt){samples, 0, frames * 256}, 0, frames, generated);
    double sum = 0;
    for (int64_t i = 0; i < frames * 80; i++)
        sum += fabsf(real[i] - generated[i]);
    return sum / (double)(frames * 80);
}

static bool always(void *context) {
    (void)context;
    return true;
}

TEST(validation_in_chunks_is_the_mean_error_of_whole_clips) {
    write_clips("d", 2, 1.5);
    vf_session s;
    open_session_with(&s, "hifigan", "tiny", NARROW);
    use_reference_kernels(&s);
    vf_dataset dataset = {{.rate = 22050}};
    vf_evaluator v;
    CHECK_OK(vf_dataset_list(&dataset, "d", (vf_layout_hints){0}, s.error) &&
                 vf_dataset_measure(&dataset, NULL, s.error) &&
                 vf_evaluator_open(&v, &s, (vf_lengths){0}),
             *s.error);
    start(&s);
    vf_validation got = {&dataset, {0, 2}, always};
    CHECK_OK(vf_evaluate(&v, &got) && got.clips_used == 2, *s.error);
    lengthen_chunks(&s);
    double want = (whole_clip_error(&v, &dataset, 0) + whole_clip_error(&v, &dataset, 1)) / 2;
    CHECK_NEAR(got.result, want, 1e-9);
    vf_evaluator_close(&v);
    vf_dataset_free(&dataset);
    close_session(&s);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(the_presets_have_the_published_sizes),
        LIST(a_step_computes_no_gradient_or_kernel_that_it_does_not_need),
        LIST(the_learning_rate_decays_once_an_epoch),
        LIST(chunks_give_the_audio_of_a_single_pass),
        LIST(the_fast_kernels_chunks_differ_from_a_single_pass_only_by_rounding),
        LIST(validation_in_chunks_is_the_mean_error_of_whole_clips),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
