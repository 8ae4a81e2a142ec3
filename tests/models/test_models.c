// What every model of the registry must do. A test is named MODEL_TEST, so the pattern 'MODEL_*'
// selects one model's. A new model needs only a preset "tiny".
#include "models/registry.h"
#include "os/file.h"
#include "support/datasets.h"
#include "support/runs.h"
#include "support/sessions.h"
#include "support/tortoise_files.h"
#include "support/xtts_files.h"

typedef struct {
    const char *name;
    const char *flags;         // of training
    const char *wider;         // more of those, for weights large enough to be offloaded
    const char *speech;        // flags of `speak`
    double rounding;           // how far a budget may move a loss, as a share of it
    int speakers;              // in the data
    void (*write_files)(void); // that the flags name
} model_case;

static void write_cmudict(void) {
    write_text("cmudict", "RED  R EH1 D\nA  AH0\n");
}

// These take the place of "tiny", to be faster or to use more of the model.
static const model_case special_cases[] = {
    {"hifigan", NARROW_HIFIGAN "--set segment_size=1024", "--set upsample_initial_channel=768", "",
     1e-4},
    {"glowtts", NARROW_GLOWTTS "--language en --set model.n_speakers=2 --set model.gin_channels=4",
     "--set model.hidden_channels_dec=512", "--speaker south", 1e-3, 3},
    {"tacotron2", NARROW_TACOTRON "--language en",
     "--set attention_rnn_dim=768,decoder_rnn_dim=768", "--set gate_threshold=1", 1e-4},
    {"deepvoice3",
     NARROW_DEEPVOICE3 "--set n_speakers=2 --set cmudict_path=cmudict --set amsgrad=true "
                       "--set use_memory_mask=false",
     "--set decoder_channels=512", "--speaker south", 1e-3, 3, write_cmudict},
    {"tortoise", NARROW_TORTOISE, "--set networks.gpt.kwargs.model_dim=384", "--speaker d/0.wav",
     1e-4, 0, write_tortoise_files},
    {"xtts", NARROW_XTTS,
     "--set model_args.gpt_n_model_channels=256 --set model_args.decoder_input_dim=256 "
     "--set model_args.gpt_layers=5",
     "--speaker d/0.wav", 1e-4, 0, write_xtts_files}};

typedef struct {
    const vf_model_class *type;
    model_case c;
    char name[128];
} subject;

static const subject *subject_of(void **state) {
    return *state;
}

// Writes the data. Returns the arguments of `train` and `plan`.
static const char *set_up(const subject *m) {
    write_spoken_clips(7, 0.5, m->c.speakers);
    if (m->c.write_files)
        m->c.write_files();
    return format("%s list.txt %s --batch-size 3", m->type->name, m->c.flags);
}

TEST(learns_within_its_plan_at_the_minimum_budget) {
    const char *flags = format("%s --memory min --steps 20", set_up(subject_of(state)));
    json_t *plan = parse_json(voicefit_ok("plan %s --json", flags).out);
    outcome run = voicefit_ok("train %s --out run", flags);
    CHECK(number_at(plan, "peak") <= number_at(plan, "budget"));
    CHECK(SANITIZED || (double)run.peak_bytes <= number_at(plan, "peak"));

    json_t *lines = metrics_with("run", "validation");
    assert_string_equal(steps_of(lines), "1 20 ");
    CHECK(number_at(json_array_get(lines, 1), "validation") <
          number_at(json_array_get(lines, 0), "validation"));
    CHECK(!json_array_size(metrics_with("run", "skipped")));
}

TEST(resumes_to_the_same_bits_and_a_budget_changes_only_rounding) {
    const subject *m = subject_of(state);
    const char *flags = set_up(m);
    voicefit_ok("train %s --out whole --steps 5 --memory 1G", flags);
    voicefit_ok("train %s --out parts --steps 2 --memory 1G", flags);
    voicefit_ok("train %s --out parts --steps 4 --memory 1G", flags);
    voicefit_ok("train %s list.txt --out parts --steps 5 --memory 1G", m->type->name);
    check_same_tensors(checkpoint("whole", 5), checkpoint("parts", 5), "", 0);
    voicefit_ok("train %s --out least --steps 5 --memory min", flags);
    check_same_losses("whole", "least", m->c.rounding);
}

TEST(makes_the_same_sound_within_the_minimum_budget_as_with_ample_memory) {
    const subject *m = subject_of(state);
    bool is_vocoder = vf_is_vocoder(m->type);
    voicefit_ok("train %s %s --out run --steps 1 --validation none", set_up(m), m->c.wider);
    voicefit_ok("export run --out voice.safetensors");
    const char *command = is_vocoder ? "vocode voice.safetensors d/6.wav"
                                     : format("speak voice.safetensors Red. %s", m->c.speech);
    voicefit_ok("%s --out ample.wav --memory 1G", command);
    long minimum =
        least_named_by(voicefit("%s --out least.wav --memory 1M --spill-dir .", command));
    outcome run = voicefit_ok("%s --out least.wav --memory min --spill-dir .", command);
    CHECK(SANITIZED || run.peak_bytes <= minimum * VF_MIB);
    if (*m->c.wider && !vf_disk_of(".").is_memory)
        CHECK_HAS(run.err, "spilling");

    waveform ample = read_sound("ample.wav"), least = read_sound("least.wav");
    CHECK(ample.count > 0 && least.count == ample.count);
    bool varies = false;
    for (int64_t i = 0; i < ample.count; i++) {
        // A vocoder's rounding depends on where its chunks begin, which may tip the last bit.
        CHECK_NEAR(least.samples[i], ample.samples[i], is_vocoder ? 0x1p-15 : 0);
        varies |= ample.samples[i] != *ample.samples;
    }
    CHECK(varies);
}

static bool has_state(const vf_model_class *type) {
    for (const vf_component *c = type->components; c->name; c++)
        if (c->phases == VF_GENERATE && !c->file)
            return true;
    return false;
}

typedef struct {
    int64_t state, inputs, outputs;
} step_bytes;

static step_bytes decode_step_bytes(const vf_model_class *type, vf_speech_limit limit) {
    vf_session s;
    open_session(&s, type->name, "tiny");
    s.speech_limit = limit;
    CHECK_OK(vf_session_reopen_model(&s, VF_GENERATE) &&
                 vf_model_plan(s.model, &s.runner, VF_GENERATE, s.model->max_speech, s.error),
             *s.error);
    vf_dynamic_graph *step = vf_runner_graph(&s.runner, "decode_step");
    if (!step)
        FAIL("%s has state, but no graph \"decode_step\"", type->name);
    CHECK_OK(vf_dynamic_graph_build(step, &s.model->max_speech, 0, s.error), *s.error);
    step_bytes bytes = {vf_params_bytes(&s.runner.params, VF_STATE)};
    for (int i = 0; i < step->graph.inputs.count; i++)
        bytes.inputs += vf_shape_bytes(step->graph.inputs.items[i].shape);
    for (int i = 0; i < step->graph.outputs.count; i++)
        bytes.outputs += vf_shape_bytes(step->graph.outputs.items[i].shape);
    bool writes_state = false;
    for (int i = 0; i < step->graph.nodes.count; i++)
        writes_state |= step->graph.nodes.items[i].op == VF_OP_INDEX_COPY;
    CHECK(writes_state);
    close_session(&s);
    return bytes;
}

// All that may grow is the attention that is reported: a number for each symbol.
TEST(copies_no_state_through_the_host_in_a_decode_step) {
    enum { FEW = 10, MANY = 100 };
    const vf_model_class *type = subject_of(state)->type;
    step_bytes brief = decode_step_bytes(type, (vf_speech_limit){1, FEW});
    step_bytes slow = decode_step_bytes(type, (vf_speech_limit){10, FEW});
    step_bytes wordy = decode_step_bytes(type, (vf_speech_limit){10, MANY});
    CHECK(wordy.state > 2 * brief.state);
    CHECK(slow.inputs == brief.inputs && slow.outputs == brief.outputs);
    CHECK(wordy.inputs == brief.inputs && wordy.inputs <= VF_KIB);
    CHECK(wordy.outputs - brief.outputs <= (MANY - FEW) * (int64_t)sizeof(float));
}

static model_case case_of(const char *name) {
    for (int i = 0; i < VF_COUNT(special_cases); i++)
        if (strcmp(special_cases[i].name, name) == 0)
            return special_cases[i];
    return (model_case){name, "--config tiny", "", "", 1e-4};
}

int main(int argc, char **argv) {
    const struct CMUnitTest each[] = {
        LIST(learns_within_its_plan_at_the_minimum_budget),
        LIST(resumes_to_the_same_bits_and_a_budget_changes_only_rounding),
        LIST(makes_the_same_sound_within_the_minimum_budget_as_with_ample_memory),
        LIST(copies_no_state_through_the_host_in_a_decode_step),
    };
    enum { MAX_TESTS = 256 };
    static subject subjects[MAX_TESTS];
    static struct CMUnitTest tests[MAX_TESTS];
    int count = 0;
    for (const vf_model_class *const *type = vf_models; *type; type++)
        for (const struct CMUnitTest *test = each; test < each + VF_COUNT(each); test++) {
            if (test->test_func == copies_no_state_through_the_host_in_a_decode_step &&
                !has_state(*type))
                continue;
            CHECK(count < MAX_TESTS);
            subject *m = &subjects[count];
            *m = (subject){*type, case_of((*type)->name)};
            snprintf(m->name, sizeof m->name, "%s_%s", (*type)->name, test->name);
            tests[count++] = (struct CMUnitTest){m->name, test->test_func, test->setup_func,
                                                 test->teardown_func, m};
        }
    return run_selected(argc, argv, tests, count);
}
