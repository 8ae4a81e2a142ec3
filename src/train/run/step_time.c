#include "train/run/step_time.h"

#include "plan/estimate.h"

enum { BATCHES = 16 };

// Moves run alongside the steps, but the optimizer's have little to run alongside.
#define OVERLAPPED_SHARE 0.3

static double seconds_of(const vf_session *s, const vf_plan *plan, const vf_graph *graph) {
    int64_t arena_bytes = s->arena.space.base + s->arena.kept_bytes + vf_session_plan(s)->bytes;
    vf_heap_trim();
    double computing = vf_estimate_seconds(plan, graph, s->threads, arena_bytes, s->error);
    double moving = vf_traffic_of(&s->arena, plan).cost;
    return computing + moving - OVERLAPPED_SHARE * fmin(computing, moving);
}

static bool find_extents(const vf_course *course, vf_sampler *sampler, int64_t step,
                         vf_extent *extents) {
    vf_error *error = course->session.error;
    const int *clips = vf_sample(sampler, step, error);
    vf_script script;
    for (int i = 0; clips && i < sampler->sampling.batch_size; i++) {
        if (!vf_dataset_script(course->loading.dataset, clips[i], &script, error))
            return false;
        extents[i] = script.extent;
    }
    return clips != NULL;
}

// Times the one of the first batches that is nearest to their mean cost.
static double seconds_of_usual_batch(vf_course *course, vf_sampler *sampler, vf_extent *extents) {
    vf_session *s = &course->session;
    vf_routine *step = &course->step;
    double costs[BATCHES], mean = 0;
    for (int i = 0; i < BATCHES; i++) {
        if (!find_extents(course, sampler, i + 1, extents) ||
            !vf_sketch_build(step->sketch, &step->graph, &s->store, extents, 0, s->error))
            return 0;
        costs[i] = vf_graph_cost(&step->graph);
        mean += costs[i] / BATCHES;
    }
    int usual = 0;
    for (int i = 1; i < BATCHES; i++)
        usual = fabs(costs[i] - mean) < fabs(costs[usual] - mean) ? i : usual;
    s->arena.space_bytes = vf_session_plan(s)->bytes;
    if (!find_extents(course, sampler, usual + 1, extents) ||
        !vf_routine_shape(step, extents, 0, s->error))
        return 0;
    return seconds_of(s, vf_routine_plan(step), &step->graph) * mean / costs[usual];
}

double vf_foresee_step_seconds(vf_course *course) {
    vf_session *s = &course->session;
    if (s->device.family || !vf_budget_fits(s->budget, &(vf_error){0}))
        return 0;
    if (!s->fallback)
        return seconds_of(s, &s->plan, &s->graph);
    vf_sampler sampler = {course->loading.sampling};
    vf_extent *extents = vf_alloc(s->graph.clips, sizeof *extents, s->error);
    double seconds = extents ? seconds_of_usual_batch(course, &sampler, extents) : 0;
    vf_routine_rest(&course->step);
    vf_free(extents);
    vf_free(sampler.order);
    return seconds;
}
