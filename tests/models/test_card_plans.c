// What is planned differently for a card. None is needed.
#include "support/idle_driver.h"
#include "support/runs.h"
#include "support/sessions.h"
#include "train/loop.h"

enum { CLIPS = 32 };

// Opens a model's step for clips of one length, and leaves it built.
static void open_step(vf_session *s, const char *device, const char *model, const char *preset,
                      const char *settings) {
    open_session_for(s, VF_TRAIN, model, preset, settings);
    s->device = imagined_device(device);
    vf_graph_spec spec = vf_step_spec(s, CLIPS, (vf_lengths){400, 100});
    CHECK(vf_session_lay_out(s));
    s->step = vf_runner_add(&s->runner, spec, 0, VF_NO_BUFFERS, s->error);
    vf_lengths lengths[CLIPS];
    for (int i = 0; i < CLIPS; i++)
        lengths[i] = spec.max_lengths;
    CHECK_OK(s->step && vf_dynamic_graph_build(s->step, lengths, 0, s->error), *s->error);
}

// Only its figures.
static vf_plan plan_within(int64_t bytes, const char *device, const char *model, const char *preset,
                           const char *settings) {
    vf_session s;
    open_step(&s, device, model, preset, settings);
    CHECK_OK(vf_dynamic_graph_improve(s.step, bytes, s.error) && s.step->plan.clips, *s.error);
    vf_plan_drop_tables(&s.step->plan);
    vf_plan plan = s.step->plan;
    close_session(&s);
    return plan;
}

TEST(a_card_recomputes_where_a_cpu_takes_small_micro_batches) {
    vf_plan cpu = plan_within(400 * VF_MIB, "cpu", "glowtts", "base", "");
    vf_plan card = plan_within(400 * VF_MIB, "cuda", "glowtts", "base", "");
    CHECK(card.micro_batch >= 2 * cpu.micro_batch && card.micro_batch >= CLIPS / 4);
    CHECK(card.recompute_cost / card.cost > cpu.recompute_cost / cpu.cost);
}

static double cost_of_single_clips(const char *device) {
    vf_session s;
    open_step(&s, device, "glowtts", "base", "");
    const vf_plan *plan = &s.step->fallback;
    CHECK(plan->micro_batch == 1);
    double ratio = (plan->cost - plan->recompute_cost) / plan->ideal_cost;
    close_session(&s);
    return ratio;
}

TEST(single_clips_leave_a_card_idle) {
    CHECK(cost_of_single_clips("cpu") < 1.5 && cost_of_single_clips("cuda") > 3);
}

static double cost_in(const char *precision, const char *device) {
    return plan_within(16 * VF_GIB, device, "glowtts", "base",
                       format("numerics.precision=%s", precision))
        .cost;
}

TEST(only_tensor_cores_make_narrow_products_cheaper) {
    double float32 = cost_in("fp32", "cuda");
    CHECK(cost_in("fp32", "opencl") == float32 && cost_in("tf32", "opencl") == float32);
    CHECK(cost_in("tf32", "cuda") < float32);
    CHECK(cost_in("bf16", "cuda") < 0.75 * cost_in("bf16", "opencl"));
}

// A driver that does nothing but note what it is asked: L for launches and R for reads. The model
// adds a B for each graph that it builds. Each thread has its own notes.
static _Thread_local char events[64];
static _Atomic int builds; // on any thread

static bool note(char event) {
    size_t count = strlen(events);
    CHECK(count + 1 < sizeof events);
    if (!count || events[count - 1] != event || event == 'B')
        events[count] = event;
    return true;
}

static bool note_launch(vf_gpu *gpu, const vf_launch *launch, vf_error *error) {
    (void)gpu, (void)launch, (void)error;
    return note('L');
}

static bool note_copy(vf_gpu *gpu, vf_pointer to, vf_pointer from, int64_t bytes, vf_error *error) {
    (void)to, (void)from, (void)bytes;
    return note_launch(gpu, NULL, error);
}

static bool note_read(vf_gpu *gpu, vf_pointer from, void *to, int64_t bytes, vf_error *error) {
    return idle_driver().read(gpu, from, to, bytes, error) && note('R');
}

static void note_build(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    note('B');
    builds++;
    vf_graph_for(model->type, VF_TRAIN)->build(model, graph, lengths);
}

static voicefit_job *start_on_idle_card(vf_trainer *t, const char *threads) {
    static vf_driver driver;
    driver = idle_driver();
    driver.read = note_read;
    driver.copy = note_copy;
    driver.launch = note_launch;
    write_spoken_clips(7, 0.5, 0);
    voicefit_job *job = voicefit_job_new();
    const char *const options[][2] = {
        {"config", "tiny"},  {"device", "cpu"},      {"language", "en"},  {"steps", "3"},
        {"batch-size", "2"}, {"validation", "none"}, {"threads", threads}};
    for (int i = 0; i < VF_COUNT(options); i++)
        CHECK(voicefit_job_set(job, options[i][0], options[i][1]) == VOICEFIT_OK);
    CHECK_OK(vf_trainer_open(t, job, "glowtts", "list.txt", "run"), job->error);
    t->plan.session.device = imagined_device("cuda");
    t->plan.session.device.driver = &driver;
    t->deadline = INFINITY;
    CHECK_OK(vf_trainer_plan(t) && vf_trainer_start(t), job->error);
    t->plan.session.step->spec.build = note_build;
    memset(events, 0, sizeof events);
    builds = 0;
    return job;
}

static void check_events(const char *threads, const char *want) {
    vf_trainer t = {0};
    voicefit_job *job = start_on_idle_card(&t, threads);
    while (t.step < t.last_step)
        CHECK_OK(vf_trainer_step(&t) && note(' '), job->error);
    assert_string_equal(events, want);
    CHECK(builds == t.last_step);
    vf_trainer_close(&t);
    voicefit_job_free(job);
}

TEST(the_next_batch_is_planned_after_a_step_is_queued_and_before_it_is_waited_for) {
    check_events("1", "BLBR LBR LR ");
}

TEST(with_a_spare_core_the_thread_that_launches_plans_only_the_first_batch) {
    check_events("2", "BLR LR LR ");
}

// Of all that a run takes from the graph and its plan.
static uint64_t digest_of_prepared(vf_dynamic_graph *g, const vf_lengths *lengths, int64_t step) {
    vf_error error = {0};
    CHECK_OK(vf_dynamic_graph_prepare(g, lengths, step, &error), error);
    const vf_plan *plan = vf_plan_of(g);
    uint64_t digest = vf_random(g->graph.dropout_key, (uint64_t)plan->micro_batch);
    for (vf_tensor tensor = 0; tensor < g->graph.tensors.count; tensor++)
        digest = vf_random(digest, (uint64_t)vf_shape_bytes(vf_shape_of(&g->graph, tensor)));
    for (int i = 0; i < plan->blocks.count; i++)
        digest = vf_random(digest, (uint64_t)plan->blocks.items[i].offset);
    return digest;
}

static void check_prepared_early(const char *threads) {
    vf_trainer t = {0};
    voicefit_job *job = start_on_idle_card(&t, threads);
    vf_dynamic_graph *g = t.plan.session.step;
    const vf_lengths batch[] = {{30, 9}, {20, 7}}, other[] = {{30, 9}, {22, 7}};
    uint64_t want = digest_of_prepared(g, batch, 5);
    vf_dynamic_graph_prepare_next(g, batch, 5);
    CHECK(digest_of_prepared(g, batch, 5) == want);
    CHECK(builds == 2);
    vf_dynamic_graph_prepare_next(g, other, 5);
    CHECK(digest_of_prepared(g, batch, 5) == want);
    vf_dynamic_graph_prepare_next(g, batch, 6);
    CHECK(digest_of_prepared(g, batch, 5) == want);
    CHECK(digest_of_prepared(g, other, 5) != want && digest_of_prepared(g, batch, 6) != want);
    vf_trainer_close(&t);
    voicefit_job_free(job);
}

TEST(what_is_prepared_early_is_the_same_and_serves_only_its_own_batch) {
    check_prepared_early("1");
    check_prepared_early("2");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_card_recomputes_where_a_cpu_takes_small_micro_batches),
        LIST(single_clips_leave_a_card_idle),
        LIST(only_tensor_cores_make_narrow_products_cheaper),
        LIST(the_next_batch_is_planned_after_a_step_is_queued_and_before_it_is_waited_for),
        LIST(with_a_spare_core_the_thread_that_launches_plans_only_the_first_batch),
        LIST(what_is_prepared_early_is_the_same_and_serves_only_its_own_batch),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
