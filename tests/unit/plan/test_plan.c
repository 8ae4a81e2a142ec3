// The planner on random graphs and budgets.
#include "plan/stages.h"
#include "support/random_graphs.h"

static vf_selftest *ended(vf_selftest *r) {
    end_graph(r);
    return r;
}

static int64_t footprint_within(vf_selftest *r, vf_cpu_options options, int64_t bytes) {
    vf_arena arena;
    open_arena(r, &arena, options);
    vf_plan plan = plan_within(r, &arena, bytes);
    int64_t footprint = vf_plan_footprint(&plan);
    vf_plan_free(&plan);
    vf_arena_close(&arena);
    return footprint;
}

// How many plans of each kind have been tried.
typedef struct {
    int split, recomputing, chunked, exact;
} tally;

// The plan of least memory, then the best at its budget and at three more. Frees the self-test.
static void check_plans(vf_selftest *r, vf_cpu_options options, tally *seen) {
    vf_selftest_results want = run_unplanned(r);
    int64_t minimum = footprint_within(r, options, 0),
            maximum = vf_max(minimum, footprint_within(r, options, VF_GIB));
    for (int trial = 0; trial < 5; trial++) {
        int64_t budget =
            minimum + (trial > 1 ? (maximum - minimum) * vf_selftest_between(r, 1, 110) / 100 : 0);
        vf_arena arena;
        open_arena(r, &arena, options);
        vf_plan plan = plan_within(r, &arena, trial ? budget : 0);
        CHECK(vf_plan_footprint(&plan) <= budget);
        vf_selftest_results got = run_planned(r, &arena, &plan);
        // Only splitting a sum, or a fast kernel, may change the rounding.
        bool whole = plan.micro_batch == r->graph.clips;
        check_results(r, &got, &want, whole && options.reference ? 0 : 1e-4);
        seen->split += !whole;
        seen->recomputing += plan.recompute_cost > 0;
        seen->exact += whole && options.reference && plan.recompute_cost > 0;
        seen->chunked += arena.space.base + plan.bytes > arena.backend->chunk_bytes;
        vf_plan_free(&plan);
        vf_arena_close(&arena);
    }
    vf_selftest_free(r);
}

static vf_cpu_options options_for(uint64_t seed) {
    return (vf_cpu_options){
        .threads = 1, .reference = seed % 4 != 0, .chunk_bytes = seed % 4 == 1 ? 40960 : 0};
}

TEST(every_plan_is_valid_and_gives_the_unplanned_result) {
    tally seen = {0};
    for (uint64_t seed = 0; seed < 120; seed++)
        check_plans(ended(random_graph(seed, 0)), options_for(seed), &seen);
    CHECK(seen.split > 100 && seen.recomputing > 100 && seen.exact > 20 && seen.chunked > 20);
}

typedef struct {
    int shelving, overlapping, keeping, recomputing, exact;
} spill_tally;

static void count_spilling(spill_tally *seen, const vf_arena *arena, const vf_plan *plan) {
    int overlapping = 0;
    for (int i = 0; i < plan->copies.count; i++)
        overlapping += !plan->copies.items[i].offloads &&
                       plan->copies.items[i].start < plan->copies.items[i].due;
    seen->overlapping += overlapping > 0;
    seen->shelving += plan->offload_bytes > 0;
    seen->keeping += arena->kept_bytes > 0 && plan->copies.count > 0;
    seen->recomputing += plan->recompute_cost > 0 && plan->offload_bytes > 0;
}

// The plan of least memory, then the best in three spaces, with ever other parameters offloaded.
// Frees the self-test.
static void check_spilling_plans(vf_selftest *r, vf_cpu_options options, spill_tally *seen) {
    vf_selftest_results want = run_unplanned(r);
    int64_t param_bytes =
        vf_params_bytes(&r->params, VF_WEIGHT) + vf_params_bytes(&r->params, VF_OPTIMIZER_STATE);
    for (int trial = 0; trial < 4; trial++) {
        vf_arena arena;
        vf_plan plan = min_plan_with_offload(r, &arena, options);
        int64_t space =
            vf_plan_footprint(&plan) * vf_selftest_between(r, 100, 100 + 100 * trial) / 100;
        int64_t room = space + param_bytes * vf_selftest_between(r, 0, 80) / 100;
        vf_arena_divide(&arena, space, room, 0);
        CHECK_OK(!trial || vf_plan_improve(&plan, &r->graph, arena.space, space, &r->error),
                 r->error);
        vf_arena_divide(&arena, plan.bytes, room, arena.space.offload_bytes = plan.offload_bytes);
        CHECK(vf_plan_footprint(&plan) <= space && plan.bytes + arena.kept_bytes <= room);
        arena.offload->buffer_bytes = VF_SECTOR_BYTES * (int64_t)vf_selftest_between(r, 1, 4);
        // Mostly in memory, since a disk takes its time over so many small copies.
        int64_t in_file = trial == 3 ? vf_selftest_between(r, 0, 16) * (int64_t)VF_SECTOR_BYTES : 0;
        arena.offload->host_bytes =
            vf_max(0, vf_min(arena.offload->bytes - in_file,
                             r->graph.clips == 2 ? VF_SECTOR_BYTES : VF_GIB));

        vf_selftest_results got = run_planned(r, &arena, &plan);
        bool exact = plan.micro_batch == r->graph.clips && options.reference;
        check_results(r, &got, &want, exact ? 0 : 1e-4);
        seen->exact += exact && plan.offload_bytes > 0;
        count_spilling(seen, &arena, &plan);
        vf_plan_free(&plan);
        vf_arena_close(&arena);
    }
    vf_selftest_free(r);
}

TEST(every_plan_that_spills_is_valid_and_gives_the_unplanned_result) {
    spill_tally seen = {0};
    for (uint64_t seed = 0; seed < 60; seed++)
        check_spilling_plans(ended(random_graph(seed, 0)), options_for(seed), &seen);
    CHECK(seen.shelving > 50 && seen.overlapping > 50 && seen.keeping > 50 &&
          seen.recomputing > 20 && seen.exact > 10);
}

// Frees both self-tests.
static void check_plan_of_longer(vf_selftest *longer, vf_selftest *shorter) {
    vf_arena arena;
    open_arena(longer, &arena, (vf_cpu_options){.threads = 1, .reference = true});
    vf_plan plan = plan_within(longer, &arena, 0);
    vf_selftest_results want = run_unplanned(shorter), got = run_planned(shorter, &arena, &plan);
    check_results(shorter, &got, &want, 1e-4);
    vf_plan_free(&plan);
    vf_arena_close(&arena);
    vf_selftest_free(longer);
    vf_selftest_free(shorter);
}

TEST(a_plan_also_runs_shorter_clips) {
    for (uint64_t seed = 0; seed < 10; seed++)
        check_plan_of_longer(ended(random_graph(seed, 0)), ended(random_graph(seed, 9)));
}

static vf_selftest *scanning_graph(uint64_t seed, int segment_frames, int more_frames) {
    return ended(scanning_graph_that(seed % 11 < 5, seed, segment_frames, more_frames));
}

TEST(plans_with_scans_give_the_unplanned_result) {
    tally seen = {0};
    for (uint64_t seed = 0; seed < SCAN_FORMS; seed++)
        check_plans(scanning_graph(seed, 1 + (int)(seed % 3), 0), options_for(seed), &seen);
    CHECK(seen.split > 20 && seen.recomputing > 20 && seen.exact > 0 && seen.chunked > 0);
}

TEST(plans_that_spill_around_scans_give_the_unplanned_result) {
    spill_tally seen = {0};
    for (uint64_t seed = 0; seed < SCAN_FORMS; seed++)
        check_spilling_plans(scanning_graph(seed, 1 + (int)(seed % 3), 0), options_for(seed),
                             &seen);
    CHECK(seen.shelving > 20 && seen.overlapping > 20 && seen.exact > 0);
}

TEST(a_scan_has_the_same_nodes_and_plan_at_any_length) {
    for (uint64_t seed = 0; seed < SCAN_FORMS; seed += 7) {
        vf_selftest *longer = scanning_graph(seed, 4, 500), *shorter = scanning_graph(seed, 4, 0);
        CHECK(longer->graph.nodes.count == shorter->graph.nodes.count);
        check_plan_of_longer(longer, shorter);
    }
}

TEST(a_scan_with_dropout_gives_the_same_result_in_segments_of_any_length) {
    const int segments[] = {2, 7, 100};
    for (uint64_t seed = 0; seed < SCAN_FORMS; seed += 7) {
        vf_selftest *by_frames = scanning_graph(seed, 1, 0);
        vf_selftest_results want = run_unplanned(by_frames);
        for (int i = 0; i < VF_COUNT(segments); i++) {
            vf_selftest *r = scanning_graph(seed, segments[i], 0);
            vf_selftest_results got = run_unplanned(r);
            check_results(r, &got, &want, 1e-4);
            vf_selftest_free(r);
        }
        vf_selftest_free(by_frames);
    }
}

TEST(a_scan_that_keeps_its_gates_does_less_work_for_the_same_bits) {
    for (uint64_t seed = 0; seed < SCAN_FORMS; seed += 7) {
        vf_selftest *repeating = ended(scanning_graph_that(false, seed, 3, 0));
        vf_selftest *keeping = ended(scanning_graph_that(true, seed, 3, 0));
        CHECK(vf_graph_flops(&keeping->graph) < 0.95 * vf_graph_flops(&repeating->graph));
        vf_selftest_results want = run_unplanned(repeating), got = run_unplanned(keeping);
        check_results(keeping, &got, &want, 0);
        vf_selftest_free(repeating);
        vf_selftest_free(keeping);
    }
}

static bool is_placed_before(const vf_block_use *a, const vf_block_use *b) {
    int longer = (a->last_step - a->first_step) - (b->last_step - b->first_step);
    return a->bytes != b->bytes ? a->bytes > b->bytes : longer ? longer > 0 : a < b;
}

static int64_t lowest_free(const vf_block_use *blocks, int count, const vf_block_use *own,
                           vf_address_range range) {
    int64_t offset = range.base;
    for (int64_t tried = -1; offset != tried;) {
        tried = offset = vf_fit_in_chunk(offset, own->bytes, range.chunk_bytes);
        for (const vf_block_use *b = blocks; b < blocks + count; b++)
            if (b->first_step <= own->last_step && own->first_step <= b->last_step &&
                b->offset < offset + own->bytes && offset < b->offset + b->bytes &&
                is_placed_before(b, own))
                offset = b->offset + b->bytes;
    }
    return offset;
}

// Lives of all scales, many of which begin or end at a power of two.
static vf_block_use random_block(uint64_t key, int steps) {
    int grain = 1 << vf_random_below(key, 0, 9);
    int first = (int)vf_random_below(key, 1, steps) / grain * grain;
    int life = grain * (1 + (int)vf_random_below(key, 2, 1 << vf_random_below(key, 3, 12)));
    return (vf_block_use){0, VF_ALIGNMENT_BYTES * (1 + vf_random_below(key, 4, 20)), first,
                          (int)vf_min(first + life, steps) - 1};
}

TEST(each_block_lies_at_the_lowest_address_that_the_larger_leave_free) {
    enum { COUNT = 300 };
    const int step_counts[] = {1, 127, 128, 1000, 8191, 8192, 16384, 70001};
    for (int trial = 0; trial < 2 * VF_COUNT(step_counts); trial++) {
        int steps = step_counts[trial / 2];
        vf_block_use blocks[COUNT];
        for (int i = 0; i < COUNT; i++)
            blocks[i] = random_block(vf_random((uint64_t)trial, (uint64_t)i), steps);
        vf_address_range range = {100, INT64_MAX, trial % 2 ? 4 * VF_KIB : INT64_MAX};
        vf_error error = {0};
        int64_t top = vf_place_blocks(blocks, COUNT, steps, range, VF_LARGEST_FIRST, &error),
                end = 0;
        for (const vf_block_use *b = blocks; b < blocks + COUNT; b++) {
            CHECK(b->offset == lowest_free(blocks, COUNT, b, range));
            end = vf_max(end, b->offset + b->bytes);
        }
        CHECK(top == end);

        range.ceiling = top / 2;
        int64_t reached = vf_place_blocks(blocks, COUNT, steps, range, VF_LARGEST_FIRST, &error);
        CHECK(range.ceiling < reached && reached < top);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(every_plan_is_valid_and_gives_the_unplanned_result),
        LIST(every_plan_that_spills_is_valid_and_gives_the_unplanned_result),
        LIST(each_block_lies_at_the_lowest_address_that_the_larger_leave_free),
        LIST(a_plan_also_runs_shorter_clips),
        LIST(plans_with_scans_give_the_unplanned_result),
        LIST(plans_that_spill_around_scans_give_the_unplanned_result),
        LIST(a_scan_has_the_same_nodes_and_plan_at_any_length),
        LIST(a_scan_with_dropout_gives_the_same_result_in_segments_of_any_length),
        LIST(a_scan_that_keeps_its_gates_does_less_work_for_the_same_bits),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
