// HiFi-GAN's presets, the work its step does, and synthesis in pieces.
#include "support/testing.h"
#include "train/run/validate.h"
#include "train/session/weights.h"

static void open_hifigan(vf_session *s, voicefit_job *job, const char *config, vf_purpose purpose) {
    CHECK(voicefit_job_set(job, "config", config) == VOICEFIT_OK);
    *s = vf_session_for(job, VF_NO_DEVICE);
    CHECK_OK(vf_session_configure(s, "hifigan", NULL) && vf_session_open_model(s, purpose),
             job->error);
}

static int64_t parameters(const vf_store *store, const char *prefix) {
    int64_t count = 0;
    for (int i = 0; i < store->slots.count; i++) {
        const vf_slot *slot = &store->slots.items[i];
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
    voicefit_job *job = voicefit_job_new();
    for (int i = 0; i < VF_COUNT(presets); i++) {
        vf_session s;
        open_hifigan(&s, job, presets[i].name, VF_FOR_TRAINING);
        assert_int_equal(parameters(&s.store, "generator."), presets[i].generator);
        assert_int_equal(parameters(&s.store, "mpd."), 41105770);
        assert_int_equal(parameters(&s.store, "msd."), 29618821);
        vf_session_close(&s);
    }
    voicefit_job_free(job);
}

TEST(a_step_computes_no_gradient_or_kernel_that_it_does_not_need) {
    enum { GENERATOR = 78, DISCRIMINATORS = 54, SPECTRAL = 8 }; // layers
    voicefit_job *job = voicefit_job_new();
    vf_session s;
    open_hifigan(&s, job, "v1", VF_FOR_TRAINING);
    CHECK_OK(vf_session_build_step(&s, vf_step_sketch(&s, 16), NULL), job->error);
    int count[VF_OP_COUNT] = {0};
    double flops = 0;
    for (int n = 0; n < s.graph.nodes.count; n++) {
        const vf_node *node = &s.graph.nodes.items[n];
        count[node->op]++;
        flops +=
            vf_op_info_of(node->op)->flops ? vf_op_info_of(node->op)->flops(&s.graph, node) : 0;
    }
    assert_int_equal(count[VF_OP_KERNEL_GRAD], GENERATOR + 2 * DISCRIMINATORS);
    assert_int_equal(count[VF_OP_WEIGHT_NORM], GENERATOR + 2 * (DISCRIMINATORS - SPECTRAL));
    assert_int_equal(count[VF_OP_POWER_ITERATION], 4 * SPECTRAL);
    CHECK(flops < 0.82 * 4262e9); // the original's, of which a fifth is wasted
    vf_session_close(&s);
    voicefit_job_free(job);
}

TEST(the_learning_rate_decays_once_an_epoch) {
    voicefit_job *job = voicefit_job_new();
    vf_session s;
    open_hifigan(&s, job, test_file("reference/hifigan-v1/config.json"), VF_FOR_SYNTHESIS);
    float rates[VF_RATE_COUNT];
    s.kind->rates(s.model, 5000, 100, rates);
    CHECK_NEAR(rates[VF_RATE_STEP], 2e-4 * pow(0.999, 100), 1e-10);
    vf_session_close(&s);
    voicefit_job_free(job);
}

typedef struct {
    const float *mel;
    float *audio;
    int hop, pieces;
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
    s->pieces++;
    return true;
}

// A NaN in one frame marks every sample that depends on it, however faintly.
static synthesis synthesise(vf_pieces *pieces, int64_t frames, int64_t marked_frame) {
    int hop = pieces->model->features.hop;
    float *mel = voiced_sound(frames * 80, 8000, 0);
    if (marked_frame >= 0)
        mel[marked_frame * 80] = NAN;
    synthesis s = {mel, scratch_alloc(frames * hop, sizeof(float)), hop};
    vf_error error = {0};
    CHECK_OK(vf_pieces_run(pieces, frames, (vf_piece_stream){give_mel, keep_audio, &s}, &error),
             error);
    return s;
}

static void start(vf_session *s) {
    CHECK_OK(vf_transfer_open(&s->transfer, &s->store, NULL, s->error) &&
                 vf_weights_start(s, 64 * VF_MIB, false),
             *s->error);
}

// The fast kernels' rounding depends on where a piece begins, and they spread a NaN over a bundle.
static void use_reference_kernels(vf_session *s) {
    vf_arena_close(&s->arena);
    vf_backend *backend = vf_cpu_open((vf_cpu_options){1, .reference = true}, s->error);
    CHECK_OK(vf_arena_open(&s->arena, backend, &s->store, s->error), *s->error);
}

TEST(pieces_give_the_audio_of_a_single_pass) {
    write_text("odd.json",
               "{\"upsample_rates\": [5, 3], \"upsample_kernel_sizes\": [21, 3], \"hop_size\": 15, "
               "\"n_fft\": 63, \"win_size\": 63, \"segment_size\": 150}");
    const char *const configs[] = {"v1", "v3", "odd.json"};
    voicefit_job *job = voicefit_job_new();
    CHECK(voicefit_job_set(job, "set", "upsample_initial_channel=32") == VOICEFIT_OK);
    for (int i = 0; i < VF_COUNT(configs); i++) {
        vf_session s;
        open_hifigan(&s, job, configs[i], VF_FOR_SYNTHESIS);
        use_reference_kernels(&s);
        vf_pieces pieces;
        CHECK_OK(vf_pieces_open(&pieces, s.model, &s.arena, 0, s.error), job->error);
        start(&s);
        synthesis cut = synthesise(&pieces, 201, 120);
        CHECK_OK(vf_pieces_widen(&pieces, 64 * VF_MIB, s.error), job->error);
        synthesis whole = synthesise(&pieces, 201, 120);
        CHECK(cut.pieces > 4 && whole.pieces == 1 && whole.audio[100] != whole.audio[101]);
        int64_t reach = 0;
        for (int64_t at = 0; at < 201 * (int64_t)cut.hop; at++) {
            CHECK(isnan(whole.audio[at]) == isnan(cut.audio[at]));
            if (isnan(whole.audio[at]))
                reach = vf_max(reach, labs(at / cut.hop - 120));
            else
                CHECK_NEAR(cut.audio[at], whole.audio[at], 1e-6);
        }
        CHECK(reach <= s.model->context_frames && reach >= s.model->context_frames - 1);
        vf_pieces_close(&pieces);
        vf_session_close(&s);
    }
    voicefit_job_free(job);
}

TEST(the_fast_kernels_pieces_differ_from_a_single_pass_only_by_rounding) {
    voicefit_job *job = voicefit_job_new();
    vf_session s;
    open_hifigan(&s, job, "v2", VF_FOR_SYNTHESIS);
    vf_pieces pieces;
    CHECK_OK(vf_pieces_open(&pieces, s.model, &s.arena, 0, s.error), job->error);
    start(&s);
    synthesis cut = synthesise(&pieces, 101, -1);
    CHECK_OK(vf_pieces_widen(&pieces, 64 * VF_MIB, s.error), job->error);
    synthesis whole = synthesise(&pieces, 101, -1);
    CHECK(cut.pieces > 2 && whole.pieces == 1 && whole.audio[100] != whole.audio[101]);
    for (int64_t at = 0; at < 101 * (int64_t)cut.hop; at++)
        CHECK_NEAR(cut.audio[at], whole.audio[at], 1e-6);
    vf_pieces_close(&pieces);
    vf_session_close(&s);
    voicefit_job_free(job);
}

// Straight from the definition, with the whole clip in memory.
static double whole_clip_error(vf_validator *v, vf_dataset *dataset, int clip) {
    vf_error error = {0};
    vf_recording *recording = vf_dataset_open_clip(dataset, clip, 0.95F, &error);
    int64_t length = vf_recording_length(recording), frames = length / 256;
    float *samples = scratch_alloc(length, sizeof(float)),
          *mels = scratch_alloc(3 * frames * 80, sizeof(float));
    float *real = mels + frames * 80, *generated = real + frames * 80;
    CHECK(vf_recording_read(recording, 0, length, samples, &error));
    vf_recording_close(recording);
    vf_mel_frames(v->input.mel, (vf_excerpt){samples, 0, length}, 0, frames, mels);
    vf_mel_frames(v->judge.mel, (vf_excerpt){samples, 0, length}, 0, frames, real);
    synthesis s = {mels, samples, 256};
    CHECK(vf_pieces_run(&v->pieces, frames, (vf_piece_stream){give_mel, keep_audio, &s}, &error) &&
          s.pieces == 1);
    vf_mel_frames(v->judge.mel, (vf_excerpt){samples, 0, frames * 256}, 0, frames, generated);
    double sum = 0;
    for (int64_t i = 0; i < frames * 80; i++)
        sum += fabsf(real[i] - generated[i]);
    return sum / (double)(frames * 80);
}

TEST(validation_in_pieces_is_the_mean_error_of_whole_clips) {
    write_clips("d", 2, 1.5);
    voicefit_job *job = voicefit_job_new();
    vf_session s;
    CHECK(voicefit_job_set(job, "set", "upsample_initial_channel=32") == VOICEFIT_OK);
    open_hifigan(&s, job, "tiny", VF_FOR_SYNTHESIS);
    use_reference_kernels(&s);
    vf_dataset dataset = {{.rate = 22050}};
    vf_validator v;
    CHECK_OK(vf_dataset_list(&dataset, "d", (vf_hints){0}, s.error) &&
                 vf_dataset_measure(&dataset, NULL, s.error) &&
                 vf_validator_open(&v, s.model, &s.arena, s.error),
             job->error);
    start(&s);
    vf_validation got = {&dataset, {0, 2}, s.log};
    CHECK_OK(vf_validate(&v, &got, s.error) && got.clips_used == 2 &&
                 vf_pieces_widen(&v.pieces, 64 * VF_MIB, s.error),
             job->error);
    double want = (whole_clip_error(&v, &dataset, 0) + whole_clip_error(&v, &dataset, 1)) / 2;
    CHECK_NEAR(got.result, want, 1e-9);
    vf_validator_close(&v);
    vf_dataset_free(&dataset);
    vf_session_close(&s);
    voicefit_job_free(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LIST(the_presets_have_the_published_sizes),
        LIST(a_step_computes_no_gradient_or_kernel_that_it_does_not_need),
        LIST(the_learning_rate_decays_once_an_epoch),
        LIST(pieces_give_the_audio_of_a_single_pass),
        LIST(the_fast_kernels_pieces_differ_from_a_single_pass_only_by_rounding),
        LIST(validation_in_pieces_is_the_mean_error_of_whole_clips),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
