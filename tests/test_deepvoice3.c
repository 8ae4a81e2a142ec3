// Deep Voice 3 from the inside, and its runs as a user makes them.
#include "audio/lws.h"
#include "base/random.h"
#include "models/deepvoice3/deepvoice3.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "text/choices.h"
#include "text/front_end.h"
#include "train/batch_file.h"
#include "train/reciter.h"
#include "train/weights.h"

#include <unistd.h>

#define NARROW                                                                        \
    "--config tiny --batch-size 2 --set text_embed_dim=8 --set encoder_channels=12 "  \
    "--set decoder_channels=12 --set converter_channels=8 --set max_positions=64 "    \
    "--set sample_rate=8000 --set fft_size=256 --set hop_size=128 --set num_mels=10 " \
    "--set fmax=3800 "
#define TRAIN "train deepvoice3 list.txt " NARROW
#define EMBEDDING "seq2seq.encoder.embed_tokens.weight"
#define ANGLES "seq2seq.decoder.embed_query_positions.weight"

static const vf_linear_settings published = {
    {22050, 1024, 256, 1024, 80, 0, 125, 7600}, 0.97F, -100, 20, 1};

static voicefit_job *job;

// `settings` are assignments, parted by spaces.
static const deepvoice3 *open_session(vf_session *s, const char *config, const char *settings) {
    job = voicefit_job_new();
    CHECK(voicefit_job_set(job, "config", config) == VOICEFIT_OK);
    for (char *word = strtok(format("%s", settings), " "); word; word = strtok(NULL, " "))
        CHECK(voicefit_job_set(job, "set", word) == VOICEFIT_OK);
    *s = vf_session_for(job, VF_NO_DEVICE);
    CHECK_OK(vf_session_configure(s, "deepvoice3", NULL) &&
                 vf_session_open_model(s, VF_FOR_SYNTHESIS),
             job->error);
    return (const deepvoice3 *)s->model;
}

static void close_session(vf_session *s) {
    vf_session_close(s);
    voicefit_job_free(job);
}

static const json_t *step_of(const char *run, size_t index) {
    return json_array_get(metrics_with(run, "losses"), index);
}

static double loss_of(const char *run, size_t index, const char *name) {
    return number_at(json_object_get(step_of(run, index), "losses"), name);
}

TEST(the_vctk_preset_has_the_originals_tensors) {
    vf_session s;
    open_session(&s, "vctk", "");
    const json_t *weights = json_object_get(
        parse_json(read_file(test_file("reference/deepvoice3-vctk/case.json"), NULL)), "weights");
    size_t declared = 0;
    for (int i = 0; i < s.store.slots.count; i++) {
        const vf_slot *slot = &s.store.slots.items[i];
        const json_t *shape = json_array_get(json_object_get(weights, slot->name), 0);
        CHECK(slot->role == VF_CONSTANT || (int)json_array_size(shape) == slot->axes.rank);
        for (size_t axis = 0; axis < json_array_size(shape); axis++)
            CHECK(json_integer_value(json_array_get(shape, axis)) == slot->axes.sizes[axis]);
        declared += shape != NULL;
    }
    CHECK(declared == json_object_size(weights));
    close_session(&s);
}

TEST(keys_that_a_file_lacks_have_the_originals_defaults) {
    write_text("few.json", "{\"name\": \"x\", \"key_position_rate\": 7.6, \"dropout\": 0, "
                           "\"lr_schedule_kwargs\": {}}");
    vf_session s;
    const dv3_config *c = &open_session(&s, "few.json", "")->config;
    CHECK(c->text_channels == 128 && c->encoder_channels == 256 && !c->projects_keys &&
          !c->projects_values && c->dropout == 0 && c->period == 4000);
    close_session(&s);
    c = &open_session(&s, "ljspeech", "")->config;
    CHECK(c->text_channels == 256 && c->encoder_channels == 512 && c->projects_keys);
    close_session(&s);
}

TEST(a_config_that_cannot_work_is_refused_by_its_key) {
    const char *const wrong[][3] = {
        {"builder=nyanko", "builder is \"nyanko\"", "deepvoice3_multispeaker"},
        {"frontend=jp", "frontend is \"jp\"", "--language"},
        {"outputs_per_step=2", "downsample_step is 4", "since outputs_per_step is 2"},
        {"downsample_step=3", "downsample_step is 3", "1, 2 or 4"},
        {"downsample_step=1 --set outputs_per_step=3", "decoder_channels is 256", "multiple"},
        {"hop_size=300", "hop_size is 300", "fft_size, which is 1024"},
        {"kernel_size=4", "kernel_size is 4", "be odd"},
        {"lr_schedule=linear", "lr_schedule is", "cyclic_cosine_annealing"},
        {"lr_schedule=cyclic_cosine_annealing", "lr_schedule_kwargs.T is null", "whole number"},
        {"train_only=postnet", "use_decoder_state_for_postnet_input is true", "be false"},
        {"train_only=seq2seq --set n_speakers=2", "train_only is", "both halves"},
        {"padding_idx=149", "padding_idx is 149", "0 to 148"},
        {"cmudict_path=absent.txt", "absent.txt", "Correct cmudict_path"}};
    for (int i = 0; i < VF_COUNT(wrong); i++)
        check_refusal(format("text deepvoice3 a --set %s", wrong[i][0]), wrong[i][1], wrong[i][2]);
}

TEST(each_schedule_gives_the_originals_rates) {
    const struct {
        const char *settings;
        double shares[5];
    } cases[] = {
        {"lr_schedule_kwargs.warmup_steps=2", {0.5, 1, sqrt(2.0 / 3), sqrt(0.5), sqrt(0.4)}},
        {"lr_schedule=step_learning_rate_decay lr_schedule_kwargs.anneal_interval=2",
         {1, 1, 0.98, 0.98, 0.98 * 0.98}},
        {"lr_schedule=cyclic_cosine_annealing lr_schedule_kwargs={\"T\":7,\"M\":2}",
         {0.25, 1, 0.75, 0.25, 1}},
        {"lr_schedule=null", {1, 1, 1, 1, 1}}};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        vf_session s;
        open_session(&s, "ljspeech", format("adam_beta1=0 %s", cases[i].settings));
        for (int update = 1; update <= 5; update++) {
            float rates[VF_RATE_COUNT];
            s.kind->rates(s.model, update, 0, rates);
            CHECK_NEAR(rates[VF_RATE_STEP], 5e-4 * cases[i].shares[update - 1], 1e-10);
        }
        close_session(&s);
    }
}

static const char *read_as(const char *text, const char *flags) {
    return voicefit_ok("text deepvoice3 %s %s", quoted(text), flags).out;
}

TEST(text_has_the_originals_ids_and_full_stops) {
    const char *stella = "43 39 32 28 46 32 64 30 28 39 39 64 46 47 32 39 39 28 60 1\n";
    CHECK_HAS(read_as("Please call Stella.", ""), stella);
    CHECK_HAS(read_as("Please call Stella", ""), stella);
    CHECK_HAS(read_as("Please call Stel~la_", "--reading original"), stella);
    CHECK_HAS(read_as("we {K AO1 L}", "--reading original"), "\n50 32 64 60 117 79 118 1\n");
    CHECK_HAS(read_as("we {K AO1 L} on", ""), "we {K AO1 L} on.\n");
    CHECK_HAS(read_as("Oh", "--language de"), " 1\n");
    write_text("mine.txt", "we w iː\n");
    CHECK_HAS(read_as("We go", "--lexicon mine.txt"), "{w iː} go.\n149 150 64 34 42 60 1\n");
    write_text("cmudict", "WE  W IY1\n");
    CHECK_HAS(read_as("we go", "--set cmudict_path=cmudict"), "we go.\n");
    CHECK_HAS(read_as("we go", "--set cmudict_path=cmudict --set replace_pronunciation_prob=1"),
              "{W IY1} go.\n");
    check_refusal("text deepvoice3 \"\"", "nothing that this voice can read", "Give words");
}

// Every choice must give the ids of one of the texts, and every text must come up.
static void check_choices(bool as_original, const char *text, const char *const readings[4]) {
    enum { DRAWS = 400 };
    vf_error error = {0};
    vf_text_settings settings = {VF_ENGLISH_CLEANER, as_original, "cmudict", .is_deep_voice = true,
                                 .offers_cmudict = true};
    vf_front_end *front_end = vf_front_end_open(settings, &(vf_log){0}, &error);
    vf_spelling offered = {0}, plain = {0};
    CHECK_OK(front_end && vf_spell_with_choices(front_end, text, &offered, &error), error);
    int seen[4] = {0}, ids[100], longest = 0;
    for (uint64_t key = 0; key < DRAWS; key++) {
        memcpy(ids, offered.ids.items, (size_t)offered.ids.count * sizeof *ids);
        int count = vf_choose(ids, offered.ids.count, 0.5F, vf_random(1, key));
        for (int i = 0; i < 4 && vf_spell(front_end, readings[i], &plain, &error); i++)
            seen[i] += count == plain.ids.count &&
                       memcmp(ids, plain.ids.items, (size_t)count * sizeof *ids) == 0;
        longest = (int)vf_max(longest, count);
    }
    CHECK(seen[0] + seen[1] + seen[2] + seen[3] == DRAWS);
    for (int i = 0; i < 4; i++)
        CHECK_NEAR(seen[i], DRAWS / 4.0, 30);
    CHECK(longest == vf_longest_choice(offered.ids.items, offered.ids.count));
    vf_spelling_free(&offered);
    vf_spelling_free(&plain);
    vf_front_end_close(front_end);
}

TEST(listed_words_become_phonemes_by_chance) {
    write_text("cmudict", "WE  W IY1\nOX  AA1 K S\n");
    check_choices(true, "We, we, We we ox",
                  (const char *[]){"We, we, We we ox", "We, we, We {W IY1} ox",
                                   "We, we, We we {AA1 K S}", "We, we, We {W IY1} {AA1 K S}"});
    check_choices(true, "ox 2 we go",
                  (const char *[]){"ox 2 we go", "{AA1 K S} 2 we go", "ox 2 {W IY1} go",
                                   "{AA1 K S} 2 {W IY1} go"});
    check_choices(false, "We, an ox!",
                  (const char *[]){"We, an ox!", "{W IY1}, an ox!", "We, an {AA1 K S}!",
                                   "{W IY1}, an {AA1 K S}!"});
}

static float *analysed(const char *path, int64_t *frames, float **mel) {
    vf_error error = {0};
    vf_recording *recording = vf_recording_open(path, 22050, &error);
    vf_linear_analyser *analyser = vf_linear_analyser_open(published, &error);
    CHECK_OK(recording && analyser, error);
    *frames = vf_linear_frame_count(&published, vf_recording_length(recording));
    float *linear = scratch_alloc(*frames * 513, sizeof(float));
    *mel = scratch_alloc(*frames * 80, sizeof(float));
    CHECK_OK(vf_linear_analyse(analyser, recording, *frames, linear, *mel, &error), error);
    vf_linear_analyser_close(analyser);
    vf_recording_close(recording);
    return linear;
}

static double normalised(double magnitude) {
    return fmin(1, fmax(0, (20 * log10(fmax(magnitude, 1e-5)) - 20 + 100) / 100));
}

TEST(the_features_follow_their_definition_to_both_ends_of_a_clip) {
    enum { LENGTH = 9000 };
    const float *x = voiced_sound(LENGTH, 22050, 1);
    write_audio("a.wav", x, LENGTH, 22050, 1, FLOAT);
    int64_t frames = 0;
    float *mel = NULL, *linear = analysed("a.wav", &frames, &mel), filter[513];
    CHECK(frames == 36 + 3);
    const int64_t chosen[] = {0, 2, 31, 32, 33, 36, 38};
    vf_mel_filter(&published.mel, 7, filter);
    for (const int64_t *t = chosen; t < chosen + VF_COUNT(chosen); t++) {
        double band = 0;
        for (int bin = 0; bin < 40; bin++) {
            double real = 0, imaginary = 0;
            for (int64_t j = 0, i = 256 * *t - 768; j < 1024; j++, i++) {
                double y = i < 0 || i >= LENGTH ? 0 : x[i] - (i ? 0.97 * x[i - 1] : 0);
                y *= sqrt(0.5) * sin(VF_PI * ((double)j + 0.5) / 1024);
                real += y * cos(2 * VF_PI * bin * (double)j / 1024);
                imaginary += y * sin(2 * VF_PI * bin * (double)j / 1024);
            }
            CHECK_NEAR(linear[*t * 513 + bin], normalised(hypot(real, imaginary)), 1e-3);
            band += filter[bin] * hypot(real, imaginary);
        }
        CHECK_NEAR(mel[*t * 80 + 7], normalised(band), 1e-4);
    }
}

TEST(local_weighted_sums_find_a_sound_that_has_the_spectrogram) {
    write_audio("a.wav", voiced_sound(9000, 22050, 1), 9000, 22050, 1, FLOAT);
    int64_t frames = 0, more = 0;
    float *mel = NULL, *want = analysed("a.wav", &frames, &mel);
    vf_lws *lws = vf_lws_open(published, frames, &(vf_error){0});
    write_audio("b.wav", vf_lws_run(lws, want, frames), frames * 256, 22050, 1, FLOAT);
    vf_lws_close(lws);
    const float *got = analysed("b.wav", &more, &mel);
    double across = 0, ours = 0, theirs = 0;
    for (int64_t i = 0; i < frames * 513; i++) {
        double a = pow(10, 5 * got[i]), b = pow(10, 5 * want[i]);
        across += a * b;
        ours += a * a;
        theirs += b * b;
    }
    CHECK(across / sqrt(ours * theirs) > 0.98);
}

enum { SYMBOLS = 9, SPEAKER = 1 };

// The decoder over all steps at once, on the mels that the given states stand for.
static void build_taught(const vf_model *model, vf_graph *graph, const vf_extent *extent) {
    const deepvoice3 *m = (const deepvoice3 *)model;
    const dv3_config *c = &m->config;
    vf_shape text = vf_even_shape(graph, extent->symbols, 1);
    vf_shape steps =
        vf_even_shape(graph, extent->frames / vf_dv3_frames_a_step(c), c->decoder_channels);
    vf_tensor symbols = vf_input(graph, "symbols", text, (vf_axes){0});
    vf_tensor states = vf_input(graph, "states", steps, (vf_axes){0});
    vf_tensor speaker =
        vf_dv3_speaker(graph, m, vf_fill(graph, vf_even_shape(graph, 1, 1), SPEAKER));
    vf_tensor mels = vf_sigmoid(graph, vf_conv_apply(graph, &m->decoder.mel, states));
    dv3_memory memories[DV3_MAX_ATTENTIONS];
    vf_dv3_memorise(graph, &m->decoder, vf_dv3_encode(graph, &m->encoder, symbols, speaker), text,
                    speaker, memories);
    mels = vf_stretch(graph, mels, -1, steps);
    dv3_decoded decoded =
        vf_dv3_decode(graph, &m->decoder, memories, mels, vf_ramp(graph, steps), speaker, NULL);
    vf_output(graph, decoded.states, (vf_axes){0}, "states");
}

static void check_incremental(const char *settings) {
    enum { STEPS = 70 }; // more than any kernel spans
    vf_session s;
    const dv3_config *c = &open_session(&s, "tiny", settings)->config;
    const vf_extent most = {(int64_t)STEPS * vf_dv3_frames_a_step(c), SYMBOLS + 1};
    const int ids[SYMBOLS] = {43, 39, 32, 28, 46, 32, 64, 30, 60};
    vf_reciter r;
    vf_routine taught;
    vf_tally tally = {0};
    CHECK_OK(vf_reciter_open(&r, s.model, &s.arena, most, s.error) &&
                 vf_routine_open(&taught, (vf_sketch){s.model, build_taught, 1}, &s.arena, most,
                                 s.error),
             job->error);
    vf_tally_reciter(&tally, &r);
    vf_tally_routine(&tally, &taught);
    int64_t done = ((const deepvoice3 *)s.model)->decoder.done.bias;
    float *states = scratch_alloc((int64_t)STEPS * c->decoder_channels, sizeof(float));
    CHECK_OK(
        vf_transfer_open(&s.transfer, &s.store, NULL, s.error) &&
            vf_weights_start(&s, tally.space_bytes, false) &&
            vf_arena_write(&s.arena, s.arena.slot_offsets[done], &(float){-99}, 4, s.error) &&
            vf_reciter_read(&r, ids, SYMBOLS, SPEAKER, (vf_delivery){0}, s.error) &&
            vf_routine_run(&taught, &most, (const void *[]){r.symbols, r.drawn}, states, s.error),
        job->error);
    CHECK(r.frames == most.frames && r.never_stopped);
    double size = 0;
    for (int i = 0; i < STEPS * c->decoder_channels; i++) {
        CHECK_NEAR(r.drawn[i], states[i], 1e-4);
        size += fabsf(states[i]);
    }
    CHECK(size > 0.1 * STEPS * c->decoder_channels);
    vf_routine_close(&taught);
    vf_reciter_close(&r);
    close_session(&s);
}

TEST(incremental_synthesis_equals_the_teacher_forced_pass_on_its_own_outputs) {
    check_incremental("");
    check_incremental(
        "n_speakers=3 builder=deepvoice3_multispeaker speaker_embedding_weight_std=1");
    check_incremental("downsample_step=1 outputs_per_step=2 kernel_size=1 key_projection=false");
}

// A decoder that always looks furthest ahead, and is done from a given step on.
typedef struct {
    int steps, done_from;
    int64_t done_at, weights_at;
} script;

static bool scripted_step(void *context, const void *const *inputs, float *outputs) {
    script *s = context;
    const float *penalties = inputs[1];
    int focus = (int)vf_min(2 * (int64_t)s->steps, SYMBOLS - 1);
    CHECK(*(const float *)inputs[4] == (float)s->steps);
    for (int i = 0; i < SYMBOLS; i++) {
        CHECK((penalties[i] == 0) == (i >= focus - 1 && i <= focus + 2));
        outputs[s->weights_at + i] = penalties[i] == 0 ? (float)i : 0;
    }
    outputs[s->done_at] = ++s->steps >= s->done_from ? 0.6F : 0.5F;
    return true;
}

TEST(speech_keeps_to_its_window_and_stops_when_done_or_at_its_limit) {
    vf_session s;
    open_session(&s, "tiny", "builder=deepvoice3_multispeaker force_monotonic_attention=true");
    int64_t floats = vf_dv3_scratch_floats(s.model, SYMBOLS), outputs = (floats - SYMBOLS) / 2;
    const int cases[][2] = {{1, 11}, {40, 40}, {999, 501}};
    for (int i = 0; i < VF_COUNT(cases); i++) {
        script decoder = {0, cases[i][0], outputs - SYMBOLS - 64 - 1, outputs - SYMBOLS};
        vf_drawing d = {.symbols = SYMBOLS,
                        .most_frames = vf_reciter_bound(s.model, (vf_extent){9999, 9}).frames,
                        .step = scripted_step,
                        .context = &decoder,
                        .scratch = scratch_alloc(floats, sizeof(float)),
                        .drawn = scratch_alloc(501L * 64, sizeof(float))};
        CHECK(vf_dv3_draw(s.model, &d));
        CHECK(d.frames == 4L * cases[i][1] && d.never_stopped == (i == 2));
    }
    close_session(&s);
}

static double deviation_of(numbers n) {
    double square = 0;
    for (int64_t i = 0; i < n.count; i++)
        square += (double)n.values[i] * n.values[i] / (double)n.count;
    return sqrt(square);
}

TEST(new_weights_have_the_originals_scales) {
    write_spoken_clips(2, 0.2, 0);
    voicefit_ok("train deepvoice3 list.txt --config tiny --out run --steps 1 --validation none "
                "--set initial_learning_rate=0 --set converter_channels=64");
    const struct {
        const char *layer;
        double variance; // times its inputs
    } layers[] = {{"seq2seq.encoder.convolutions.0.conv", 0.95},
                  {"seq2seq.encoder.convolutions.1.conv", 3.8},
                  {"seq2seq.decoder.preattention.0", 1},
                  {"seq2seq.decoder.preattention.2.conv", 1.9},
                  {"seq2seq.decoder.attention.4.out_projection", 1},
                  {"seq2seq.decoder.last_conv", 3.8},
                  {"postnet.convolutions.1", 1},
                  {"postnet.convolutions.2.conv", 0.95},
                  {"postnet.convolutions.4", 4},
                  {"postnet.convolutions.9", 4},
                  {"postnet.convolutions.13", 3.8}};
    const char *path = checkpoint("run", 1);
    for (int i = 0; i < VF_COUNT(layers); i++) {
        numbers v = read_tensor(path, format("%s.weight_v", layers[i].layer));
        numbers g = read_tensor(path, format("%s.weight_g", layers[i].layer));
        numbers row = {v.values, v.count / g.count};
        CHECK_NEAR(deviation_of(g) / sqrt(layers[i].variance), 1, 0.04);
        CHECK_NEAR(deviation_of(row) * sqrt((double)row.count), g.values[0], 1e-5);
        CHECK(deviation_of(read_tensor(path, format("%s.bias", layers[i].layer))) == 0);
    }
    CHECK_NEAR(deviation_of(read_tensor(path, EMBEDDING)), 0.1, 0.004);
    CHECK_NEAR(read_tensor(path, ANGLES).values[7 * 64 + 33], 7 / 100.0, 1e-8);
}

TEST(a_run_learns_validates_previews_and_speaks) {
    write_spoken_clips(7, 0.8, 0);
    voicefit_ok(TRAIN "--out run --steps 100 --set lr_schedule_kwargs.warmup_steps=30 "
                      "--set initial_learning_rate=0.01");
    json_t *lines = metrics_with("run", "validation");
    CHECK(number_at(json_array_get(lines, 1), "validation") <
          number_at(json_array_get(lines, 0), "validation") / 2);
    CHECK(number_at(step_of("run", 99), "alignment") > number_at(step_of("run", 0), "alignment"));
    CHECK(read_sound("run/previews/step-100.wav").count >= 11L * 4 * 128);

    voicefit_ok("export run --out voice.safetensors");
    outcome run = voicefit_ok("speak voice.safetensors %s --out a.wav", quoted("A red, red."));
    waveform speech = read_sound("a.wav");
    CHECK(!strstr(run.err, "warning") && speech.rate == 8000);
    CHECK_NEAR((double)speech.count / 8000, 0.9, 0.3);
    check_refusal("speak run a --out b.wav --vocoder run", "linear spectrogram",
                  "Leave --vocoder out");
    check_refusal("mels run list.txt --out mels", "another kind", "glowtts or tacotron2");
}

TEST(speech_that_never_stops_is_cut_off_within_its_budget) {
    write_spoken_clips(2, 0.2, 0);
    voicefit_ok(TRAIN "--out run --steps 1 --validation none");
    write_tensors("endless.safetensors",
                  (given_tensor[]){{"seq2seq.decoder.fc.bias", 1, {1}, &(float){-99}}, {0}});
    voicefit_ok(TRAIN "--out endless --steps 1 --validation none --init endless.safetensors");
    long least = least_named_by(voicefit("speak endless Hello --out a.wav --memory 1M"));
    outcome run = voicefit_ok("speak endless Hello --out a.wav --memory %ldM --speed 2", least);
    CHECK_HAS(run.err, "never stopped");
    CHECK_HAS(run.err, "ignoring --speed");
    CHECK(read_sound("a.wav").count == 63L * 4 * 128);
    CHECK(SANITIZED || run.peak_bytes <= least * VF_MIB);
}

TEST(a_resumed_run_has_the_same_bits_and_a_budget_changes_only_rounding) {
    write_spoken_clips(7, 0.5, 3);
    write_text("cmudict", "RED  R EH1 D\nA  AH0\n");
    const char *train = TRAIN "--set n_speakers=2 --set cmudict_path=cmudict --set amsgrad=true "
                              "--set use_memory_mask=false --batch-size 3 --validation none";
    CHECK_HAS(voicefit_ok("%s --out whole --steps 5 --memory 1G", train).err, "50% of the time");
    voicefit_ok("%s --out parts --steps 2 --memory 1G", train);
    voicefit_ok("train deepvoice3 list.txt --out parts --steps 5 --memory 1G --validation none");
    check_same_tensors(checkpoint("whole", 5), checkpoint("parts", 5), "", 0);
    voicefit_ok("%s --out least --steps 5 --memory min", train);
    check_same_losses("whole", "least", 1e-3);
    voicefit_ok("%s --out spelt --steps 1 --set replace_pronunciation_prob=0", train);
    CHECK(loss_of("spelt", 0, "total") != loss_of("whole", 0, "total"));
}

TEST(amsgrad_divides_by_the_largest_variance_so_far) {
    enum { STEPS = 4 };
    const char *name = "seq2seq.decoder.last_conv.bias";
    write_spoken_clips(4, 0.3, 0);
    voicefit_ok(
        TRAIN "--out run --steps %d --save-every 1 --keep all --validation none --set amsgrad=true "
              "--set lr_schedule=null --set adam_beta2=0.1 --set weight_decay=0.01",
        STEPS);
    int falls = 0;
    for (int step = 2; step <= STEPS; step++) {
        const char *last = checkpoint("run", step - 1), *now = checkpoint("run", step);
        const char *peak = format("optimizer.peak_variance.%s", name);
        const float *mean = read_tensor(now, format("optimizer.mean.%s", name)).values;
        const float *variance = read_tensor(now, format("optimizer.variance.%s", name)).values;
        const float *before = read_tensor(last, name).values,
                    *after = read_tensor(now, name).values;
        for (int i = 0; i < 10; i++) {
            double highest = fmaxf(read_tensor(last, peak).values[i], variance[i]);
            double root = sqrt(highest / (1 - pow(0.1, step)));
            falls += highest > variance[i];
            CHECK_NEAR(read_tensor(now, peak).values[i] / highest, 1, 1e-6);
            CHECK_NEAR(before[i] - after[i], 0.003 * mean[i] / (1 - pow(0.5, step)) / (root + 1e-6),
                       1e-7);
        }
    }
    CHECK(falls > 0);
}

static bool moved(const char *run, const char *name, int64_t element) {
    return read_tensor(checkpoint(run, 1), name).values[element] !=
           read_tensor(checkpoint(run, 2), name).values[element];
}

TEST(only_what_is_trained_moves) {
    const char *decoder = "seq2seq.decoder.fc.bias", *converter = "postnet.convolutions.0.bias";
    const char *train = TRAIN "--steps 2 --save-every 1 --validation none";
    const int64_t letter = 28L * 8, padding = 0;
    write_spoken_clips(2, 0.3, 0);
    voicefit_ok("%s --out usual", train);
    CHECK(moved("usual", EMBEDDING, letter) && !moved("usual", EMBEDDING, padding) &&
          !moved("usual", ANGLES, 12));
    voicefit_ok("%s --out other --set freeze_embedding=true "
                "--set trainable_positional_encodings=true",
                train);
    CHECK(!moved("other", EMBEDDING, letter) && moved("other", ANGLES, 12) &&
          !moved("other", ANGLES, 0));

    train = format("%s --set use_decoder_state_for_postnet_input=false", train);
    voicefit_ok("%s --out first --set train_only=seq2seq", train);
    CHECK(moved("first", decoder, 0) && !moved("first", converter, 0));
    voicefit_ok("%s --out second --set train_only=postnet --init first", train);
    CHECK(!moved("second", decoder, 0) && moved("second", converter, 0));
    check_same_tensors(checkpoint("first", 2), checkpoint("second", 2), "seq2seq.", 0);
    CHECK(json_object_size(json_object_get(step_of("second", 0), "losses")) == 3);
    voicefit_ok("train deepvoice3 list.txt --out both --steps 1 --init second");
    CHECK(json_object_size(json_object_get(step_of("both", 0), "losses")) == 7);
}

TEST(clips_beyond_a_limit_are_named_before_the_first_step) {
    write_spoken_clips(3, 0.5, 0);
    write_clips("long", 1, 4);
    write_clips("short", 1, 0.01);
    write_text(
        "list.txt",
        format("%slong/0.wav|A long, long, long, long, long, long clip.\nshort/0.wav|A tiny one.\n"
               "d/0.wav|No.\n",
               read_file("list.txt", NULL)));
    json_t *report = parse_json(
        voicefit_ok("check list.txt --model deepvoice3 " NARROW "--set min_text=5 --json").out);
    CHECK_SKIPS(report, "list.txt:4", "takes 64 steps of the decoder", "list.txt:5",
                "one step of the decoder needs 4", "list.txt:6", "");
    CHECK_HAS(voicefit_ok(TRAIN "--out run --steps 1").err, "long/0.wav has 43 symbols");
    CHECK_HAS(voicefit("plan deepvoice3 list.txt").err, "min_text. Set that to 0");
    check_refusal(format("replay deepvoice3 %s --config %s --set max_positions=33",
                         test_file("reference/deepvoice3-small/batch.safetensors"),
                         test_file("reference/deepvoice3-small/config.json")),
                  "clip 0 has 33 symbols", "max_positions");
}

TEST(a_saved_batch_is_read_back_as_it_was) {
    vf_session s;
    vf_tensor_file theirs, ours;
    vf_batch first, second;
    open_session(&s, test_file("reference/deepvoice3-small/config.json"), "");
    CHECK_OK(vf_safetensors_open(&theirs, test_file("reference/deepvoice3-small/batch.safetensors"),
                                 s.error) &&
                 vf_batch_read(&first, s.model, &theirs, s.error) &&
                 vf_batch_write(&first, s.model, 1, "b.safetensors", s.error) &&
                 vf_safetensors_open(&ours, "b.safetensors", s.error) &&
                 vf_batch_read(&second, s.model, &ours, s.error),
             job->error);
    for (int f = 0; f < s.model->examples.fields.count; f++)
        for (int64_t i = 0; i < vf_max(first.floats[f], second.floats[f]); i++)
            CHECK(first.fields[f][i] == second.fields[f][i]);
    vf_batch_free(&first);
    vf_batch_free(&second);
    vf_tensor_file_close(&theirs);
    vf_tensor_file_close(&ours);
    close_session(&s);
}

// A second of sound, of which the second half is 20 dB down, between half seconds of silence.
static void write_vctk_clip(const char *root, const char *speaker, int number, bool is_new) {
    enum { RATE = 48000 };
    float *samples = scratch_alloc(2L * RATE, sizeof(float));
    for (int i = 0; i < RATE; i++)
        samples[RATE / 2 + i] = (i < RATE / 2 ? 0.5F : 0.05F) * sinf(0.03F * (float)i);
    const char *name = format("%s/%s_%03d", speaker, speaker, number);
    write_audio(
        format(is_new ? "%s/wav48_silence_trimmed/%s_mic1.flac" : "%s/wav48/%s.wav", root, name),
        samples, 2L * RATE, RATE, 1, is_new ? FLAC : PCM);
    if (strcmp(speaker, "p315") != 0)
        write_text(format("%s/txt/%s.txt", root, name), "Please call Stella.\n");
}

static void write_vctk(const char *root, bool is_new) {
    const char *const speakers[] = {"s5", "p376", "p315", "p225"};
    for (int i = 0; i < 2 * VF_COUNT(speakers); i++)
        write_vctk_clip(root, speakers[i / 2], 1 + i % 2, is_new);
}

// In hops of 512 samples.
static double kept_of(const char *list, const char *clip) {
    const char *line = strstr(list, clip);
    CHECK(line);
    return strtod(strchr(strchr(line, '\t') + 1, '\t'), NULL) * 22050 / 512;
}

TEST(vctk_is_trimmed_by_loudness_and_by_its_labels) {
    for (int is_new = 0; is_new < 2; is_new++) {
        const char *root = is_new ? "new" : "old";
        write_vctk(root, is_new);
        write_text(format("%s/lab/p225/p225_002.lab", root),
                   "0 6000000 pau\n 6000000\t8000000 p\r\n8000000 9000000 pau\n"
                   "9000000 19000000 iy\n19000000 20000000 pau\n\n");
        write_text(format("%s/lab/s5/s5_001.lab", root), "0 1 pau\nhello\n");
        write_text(format("%s/lab/s5/s5_002.lab", root), "0 20000000 pau\n");
        const char *check =
            format("check %s --model deepvoice3 --config tiny --set min_text=20", root);
        const char *list = voicefit_ok("%s --list", check).out;
        // Frames 20 to 44 are loud. From 0.6 s on and within 25 dB, 0 to 39 are.
        CHECK_NEAR(kept_of(list, "p225_001"), 25, 0.05);
        CHECK_NEAR(kept_of(list, "p225_002"), 40, 0.05);
        outcome report = voicefit_ok("%s --json", check);
        CHECK(repairs_of(parse_json(report.out), "trimmed") == 4);
        CHECK_HAS(report.out, "s5_001.lab, line 2 is not a start");
        CHECK_HAS(report.out, "s5_002.lab has no phone but pau");
        list = voicefit_ok("%s --list --set trim_vctk=false", check).out;
        CHECK_NEAR(kept_of(list, "p225_001"), 2 * 22050 / 512.0, 0.05);
    }
}

static const json_t *speakers_of(const char *run) {
    return json_object_get(parse_json(read_file(format("%s/config.json", run), NULL)), "speakers");
}

TEST(vctk_trains_with_speakers_in_order_and_remembers_its_trimming) {
    write_vctk("vctk", true);
    const char *train = "train deepvoice3 vctk " NARROW "--set n_speakers=2 --batch-size 6 "
                        "--validation none --memory 1G";
    voicefit_ok("%s --out whole --steps 2", train);
    CHECK(json_equal(speakers_of("whole"), parse_json("[\"p225\", \"p376\", \"s5\"]")));
    CHECK(number_at(step_of("whole", 0), "longest") < 0.8);
    voicefit_ok("%s --out parts --steps 1", train);
    voicefit_ok("%s --out parts --steps 2", train);
    check_same_tensors(checkpoint("whole", 2), checkpoint("parts", 2), "", 0);
    write_text("vctk/lab/s5/s5_001.lab", "5000000 15000000 p\n");
    voicefit_ok("%s --out parts --steps 3", train);
    CHECK_NEAR(number_at(step_of("parts", 2), "longest"), 1, 1e-3);
}

TEST(a_voice_adapts_to_new_speakers_and_says_what_it_takes) {
    const char *still = "--steps 1 --validation none --set initial_learning_rate=0";
    const char *table = "embed_speakers.weight";
    write_spoken_clips(4, 0.3, 2);
    write_vctk("vctk", false);
    voicefit_ok(TRAIN "--out one --steps 1 --validation none");
    outcome run =
        voicefit_ok("train deepvoice3 vctk --speaker p376 --init one --out p376 %s", still);
    CHECK_HAS(run.err, "vctk: 2 clips");
    CHECK_HAS(run.err, "132 of the model's 132 tensors");
    check_same_tensors(checkpoint("one", 1), checkpoint("p376", 1), "seq2seq.", 0);
    check_refusal("plan deepvoice3 vctk --speaker p999", "no such speaker", "check --list");

    run = voicefit_ok(
        "train deepvoice3 list.txt --init one --set n_speakers=2 --out two %s --seed 5", still);
    CHECK_HAS(run.err,
              "such as seq2seq.encoder.speaker_fc1.bias, start fresh, since the voice has no");
    check_same_tensors(checkpoint("one", 1), checkpoint("two", 1), EMBEDDING, 0);

    run = voicefit_ok("train deepvoice3 vctk --speaker s5 --init two --out three %s --seed 6 "
                      "--set max_positions=99",
                      still);
    CHECK_HAS(run.err, "speakers from 2 to 3");
    CHECK(json_equal(speakers_of("three"), parse_json("[\"north\", \"south\", \"s5\"]")));
    numbers old = read_tensor(checkpoint("two", 1), table);
    numbers grown = read_tensor(checkpoint("three", 1), table);
    CHECK(grown.count == 48 && grown.values[31] == old.values[31] && grown.values[32] != 0);
    CHECK(read_tensor(checkpoint("three", 1), ANGLES).values[98L * 12] == 98);
    voicefit_ok("speak three Hello --speaker s5 --out a.wav");

    run = voicefit_ok("plan deepvoice3 list.txt --init two --set n_speakers=1 --set num_mels=9");
    CHECK_HAS(run.err, "preattention.0.weight_v, start fresh, since the voice has another shape");
    CHECK_HAS(run.err, "are left out, since this config has no such name");
    check_refusal("speak two a --out a.wav --set num_mels=9", "does not match", "--config");
}

TEST(vctk_at_batch_16_of_14_second_clips_trains_within_1_gib) {
    if (SANITIZED) // whose shadow memory no plan counts
        skip();
    const char *list = "", *text = "";
    write_clips("d", 1, 14);
    for (int i = 0; i < 12; i++)
        text = format("%sThe cat sat down. ", text);
    for (int i = 0; i < 16; i++) {
        CHECK(!i || link("d/0.wav", format("d/%d.wav", i)) == 0);
        list = format("%sd/%d.wav|p%d|%s\n", list, i, 225 + i, text + i);
    }
    write_text("list.txt", list);
    write_text("one.txt", format("d/0.wav|p225|%s\n", text));
    const char *flags =
        "deepvoice3 list.txt --config vctk --memory 1G --no-spill --steps 1 --validation one.txt";
    double planned = number_at(parse_json(voicefit_ok("plan %s --json", flags).out), "peak");
    double measured = (double)voicefit_ok("train %s --out run", flags).peak_bytes;
    CHECK(measured <= planned && planned <= VF_GIB && measured > 0.9 * planned);
    CHECK(number_at(step_of("run", 0), "clips") == 16 &&
          number_at(step_of("run", 0), "longest") == 14);
}

TEST(resident_memory_is_flat_after_the_first_epoch) {
    enum { CLIPS = 16, STEPS = 100 };
    if (SANITIZED)
        skip();
    write_spoken_clips(CLIPS, 0.15, 0);
    voicefit_ok("train deepvoice3 list.txt --config tiny --batch-size 2 --out run --steps %d "
                "--validate-every 25 --save-every 25",
                STEPS);
    json_t *steps = metrics_with("run", "losses");
    double settled = number_at(json_array_get(steps, CLIPS / 2), "rss");
    for (size_t step = CLIPS / 2; step < STEPS; step++)
        CHECK(number_at(json_array_get(steps, step), "rss") <= settled + 2 * VF_MIB);
}

// An argument is a pattern of the tests to skip.
int main(int count, char **words) {
    if (count > 1)
        cmocka_set_skip_filter(words[1]);
    const struct CMUnitTest tests[] = {
        LIST(the_vctk_preset_has_the_originals_tensors),
        LIST(keys_that_a_file_lacks_have_the_originals_defaults),
        LIST(a_config_that_cannot_work_is_refused_by_its_key),
        LIST(each_schedule_gives_the_originals_rates),
        LIST(text_has_the_originals_ids_and_full_stops),
        LIST(listed_words_become_phonemes_by_chance),
        LIST(the_features_follow_their_definition_to_both_ends_of_a_clip),
        LIST(local_weighted_sums_find_a_sound_that_has_the_spectrogram),
        LIST(incremental_synthesis_equals_the_teacher_forced_pass_on_its_own_outputs),
        LIST(speech_keeps_to_its_window_and_stops_when_done_or_at_its_limit),
        LIST(new_weights_have_the_originals_scales),
        LIST(a_run_learns_validates_previews_and_speaks),
        LIST(speech_that_never_stops_is_cut_off_within_its_budget),
        LIST(a_resumed_run_has_the_same_bits_and_a_budget_changes_only_rounding),
        LIST(amsgrad_divides_by_the_largest_variance_so_far),
        LIST(only_what_is_trained_moves),
        LIST(clips_beyond_a_limit_are_named_before_the_first_step),
        LIST(a_saved_batch_is_read_back_as_it_was),
        LIST(vctk_is_trimmed_by_loudness_and_by_its_labels),
        LIST(vctk_trains_with_speakers_in_order_and_remembers_its_trimming),
        LIST(a_voice_adapts_to_new_speakers_and_says_what_it_takes),
        LIST(vctk_at_batch_16_of_14_second_clips_trains_within_1_gib),
        LIST(resident_memory_is_flat_after_the_first_epoch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
