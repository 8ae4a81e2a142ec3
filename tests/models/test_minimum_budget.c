// The minimum budget never falls when a clip or a batch grows, and the shortcuts to it do not
// change it.
#include "models/registry.h"
#include "plan/tasks.h"
#include "support/runs.h"
#include "support/sessions.h"
#include "support/xtts_files.h"
#include "train/resume.h"
#include "train/training_plan.h"

enum { MAX_BATCH = 32, MAX_DRAWN_BATCH = 6, GROWTHS = 4, MAX_FRAMES = 1200 };
static const char *const devices[] = {"cpu", "cuda", "opencl"};

// What a model needs to read write_spoken_clips's data: options and their values.
static const char *const needs[][3] = {{"glowtts", "language", "en"},
                                       {"deepvoice3", "set", "min_text=0"},
                                       {"tortoise", "set", "tokenizer=tokenizer.json"},
                                       {"tortoise", "set", "mel_norms=norms.safetensors"},
                                       {"xtts", "set", "tokenizer=vocab.json"},
                                       {"xtts", "set", "grad_accum_steps=1"}};

// A run that is open for planning, whose corpus can pose as one of other lengths.
typedef struct {
    voicefit_job *job;
    vf_resumption resumption;
    vf_training_plan plan;
    vf_corpus corpus;
} dry_run;

typedef struct {
    vf_lengths lengths;
    int batch_size;
    bool is_bf16;
} workload;

static void set(dry_run *r, const char *option, const char *value) {
    CHECK_OK(voicefit_job_set(r->job, option, value) == VOICEFIT_OK, r->job->error);
}

static void write_data(void) {
    write_spoken_clips(MAX_BATCH + 2, 1, 0);
    write_xtts_files();
}

static void open_run(dry_run *r, const char *model, const char *preset) {
    *r = (dry_run){voicefit_job_new()};
    set(r, "config", preset);
    set(r, "device", "cpu");
    set(r, "threads", "2");
    set(r, "batch-size", format("%d", MAX_BATCH));
    set(r, "spill-dir", BUILD_FOLDER);
    for (int i = 0; i < VF_COUNT(needs); i++)
        if (strcmp(needs[i][0], model) == 0)
            set(r, needs[i][1], needs[i][2]);
    vf_resume_begin(&r->resumption, r->job, model, NULL);
    r->plan = vf_training_plan_for(r->job, VF_PLAN_FOR_DEVICE);
    CHECK_OK(vf_resume_open(&r->resumption, &r->plan.session, &r->corpus, model, "list.txt"),
             r->job->error);
}

static void close_run(dry_run *r) {
    vf_training_plan_close(&r->plan);
    vf_corpus_close(&r->corpus);
    vf_resume_end(&r->resumption);
    voicefit_job_free(r->job);
}

static int64_t minimum_for(dry_run *r, workload w, bool spills) {
    vf_corpus *c = &r->corpus;
    vf_lengths lengths = {
        vf_round_up(w.lengths.frames, vf_max(r->plan.session.model->frame_multiple, 1)),
        w.lengths.symbols};
    c->batch_size = w.batch_size;
    c->largest_training.lengths = lengths;
    for (int i = 0; i < MAX_BATCH; i++)
        c->heaviest[i] = lengths;
    vf_change change = {{w.is_bf16 ? VF_PRECISION_KEY "=bf16" : NULL}, .never_spills = !spills};
    int64_t minimum = vf_minimum_with(&r->plan.session, c, change);
    CHECK(minimum > 0);
    return minimum;
}

// By a little in one way, since what a large step gains would hide a fall.
static workload grown(workload w, uint64_t key) {
    int64_t way = vf_random_below(key, 0, 3), percent = vf_random_below(key, 1, 8);
    w.lengths.frames += way == 0 ? 1 + w.lengths.frames * percent / 100 : 0;
    w.lengths.symbols += way == 1 ? 1 + w.lengths.symbols * percent / 100 : 0;
    w.batch_size += way == 2;
    return w;
}

static workload drawn(uint64_t key) {
    int64_t frames = 100 + vf_random_below(key, 0, MAX_FRAMES);
    return (workload){{frames, 10 + frames * (5 + vf_random_below(key, 1, 25)) / 100},
                      1 + (int)vf_random_below(key, 2, MAX_DRAWN_BATCH),
                      vf_random_below(key, 3, 3) == 0};
}

static void check_growth(dry_run *r, bool spills, uint64_t key) {
    const vf_session *s = &r->plan.session;
    workload w = drawn(key);
    int64_t last = minimum_for(r, w, spills);
    for (int i = 0; i < GROWTHS; i++) {
        w = grown(w, vf_random(key, 100 + (uint64_t)i));
        int64_t minimum = minimum_for(r, w, spills);
        if (minimum < last)
            FAIL("%s on %s, %s spilling, falls from %s to %s at %d clips of %" PRId64
                 " frames and %" PRId64 " symbols",
                 s->type->name, s->device.id, spills ? "with" : "without", vf_size_flag(last).text,
                 vf_size_flag(minimum).text, w.batch_size, w.lengths.frames, w.lengths.symbols);
        last = minimum;
    }
}

static void check_preset(const char *model, const char *preset) {
    dry_run r;
    open_run(&r, model, preset);
    uint64_t key = vf_random_key(1, format("%s %s", model, preset));
    for (int trial = 0; trial < 2 * VF_COUNT(devices); trial++) {
        r.plan.session.device = imagined_device(devices[trial / 2]);
        check_growth(&r, trial % 2, vf_random(key, (uint64_t)trial));
    }
    close_run(&r);
}

TEST(no_narrow_model_needs_less_for_more) {
    write_data();
    for (const vf_model_class *const *type = vf_models; *type; type++)
        check_preset((*type)->name, "tiny");
}

TEST(no_full_size_model_needs_less_for_more) {
    write_data();
    for (const vf_model_class *const *type = vf_models; *type; type++)
        check_preset((*type)->name, (*type)->config->presets[0].name);
}

// The longest of Debian's English prompts, and of its Russian ones.
TEST(a_clip_of_a_minute_needs_no_more_than_a_longer_one) {
    write_data();
    dry_run r;
    open_run(&r, "glowtts", "base_blank");
    r.plan.session.device = imagined_device("cuda");
    for (int spills = 0; spills < 2; spills++)
        CHECK(minimum_for(&r, (workload){{6318, 2425}, MAX_BATCH}, spills) <=
              minimum_for(&r, (workload){{6354, 2969}, MAX_BATCH}, spills));
    close_run(&r);
}

// Each figure that lets a micro-batch be passed over is at most the next. Returns the largest share
// of a plan's copies that their bound accounts for.
static double check_bounds(const vf_graph *graph, vf_space space) {
    vf_error error = {0};
    double share = 0;
    for (int size = 1; size <= graph->clips; size *= 2) {
        vf_plan outline, plan;
        CHECK_OK(vf_plan_min_memory_at(&outline, graph, size, space, 0, &error), error);
        CHECK_OK(vf_plan_min_memory_at(&plan, graph, size, space, outline.bytes, &error), error);
        int64_t bound = vf_min_plan_bound(graph, size, space, &error);
        CHECK(outline.is_outline && !plan.is_outline);
        CHECK(0 < bound && bound <= outline.bytes && outline.bytes <= plan.bytes);
        CHECK(vf_plan_table_bytes(&outline) <= vf_plan_table_bytes(&plan));
        if (space.is_offloaded)
            share = fmax(share, vf_min_copy_cost(graph, space, plan.live_bytes, &error) *
                                    (vf_micro_batch_count(graph, size) - 1) / plan.copy_cost);
        vf_plan_free(&outline);
        vf_plan_free(&plan);
    }
    CHECK(share <= 1);
    return share;
}

static double check_bounds_of(const char *model, const char *preset) {
    dry_run r;
    open_run(&r, model, preset);
    vf_session *s = &r.plan.session;
    vf_lengths lengths[11];
    r.corpus.batch_size = VF_COUNT(lengths);
    for (int i = 0; i < VF_COUNT(lengths); i++)
        lengths[i] = vf_padded_lengths(&r.corpus, r.corpus.largest_training.lengths);
    CHECK_OK(vf_training_plan_fit(&r.plan, &r.corpus, 1) &&
                 vf_dynamic_graph_build(s->step, lengths, 0, s->error),
             r.job->error);
    vf_space space = {s->runner.arena.backend, .is_offloaded = s->runner.arena.is_offloaded};
    space.offload_bytes = space.is_offloaded ? INT64_MAX : 0;
    double share = check_bounds(&s->step->graph, space);
    close_run(&r);
    return share;
}

TEST(no_bound_on_a_minimum_plan_is_above_it) {
    write_data();
    for (const vf_model_class *const *type = vf_models; *type; type++)
        check_bounds_of((*type)->name, "tiny");
    CHECK(check_bounds_of("glowtts", "base") > 0.25);
}

TEST(a_ceiling_hides_only_the_minimums_above_it) {
    const char *const models[][2] = {{"tacotron2", "tiny"}, {"glowtts", "base"}};
    write_data();
    for (int trial = 0; trial < 2 * VF_COUNT(models); trial++) {
        dry_run r;
        open_run(&r, models[trial / 2][0], models[trial / 2][1]);
        vf_change change = {.never_spills = trial % 2};
        int64_t minimum = minimum_for(&r, (workload){{500, 80}, 5}, !change.never_spills);
        change.ceiling = minimum;
        CHECK(vf_minimum_with(&r.plan.session, &r.corpus, change) == minimum);
        change.ceiling = minimum - 1;
        CHECK(vf_minimum_with(&r.plan.session, &r.corpus, change) == 0);
        close_run(&r);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(no_narrow_model_needs_less_for_more),
        LIST(no_full_size_model_needs_less_for_more),
        LIST(no_bound_on_a_minimum_plan_is_above_it),
        LIST(a_ceiling_hides_only_the_minimums_above_it),
        LIST(a_clip_of_a_minute_needs_no_more_than_a_longer_one),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
