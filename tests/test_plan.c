// The planner on random graphs and budgets.
#include "graph/scan.h"
#include "plan/cost.h"
#include "support/trials.h"

enum { MOST_TENSORS = 128 };

// Layers on ragged clips, each reading any earlier layer. All keep one shape, so any two can add.
typedef struct {
    vf_trial *r;
    int channels, count;
    vf_tensor tensors[MOST_TENSORS];
} network;

static vf_tensor pick(network *n) {
    int back = vf_trial_between(n->r, 0, 3) ? 0 : vf_trial_between(n->r, 0, n->count - 1);
    return n->tensors[n->count - 1 - back];
}

static vf_tensor random_kernel(network *n, int taps) {
    vf_trial *r = n->r;
    int width = taps * n->channels;
    // Sometimes an earlier weight again, perhaps updated since.
    int slot = r->slots_used ? vf_trial_between(r, 0, r->slots_used - 1) : 0;
    const vf_slot *earlier = &r->store.slots.items[slot];
    bool reusable = earlier->role == VF_WEIGHT &&
                    vf_same_shape(earlier->shape, vf_shared_shape(n->channels, width));
    vf_tensor weight = reusable
                           ? vf_read(&r->graph, slot)
                           : vf_trial_weight(r, n->channels, width, 1.5F / sqrtf((float)width));
    switch (vf_trial_between(r, 0, 3)) {
    case 0:
        return vf_weight_norm(&r->graph, weight, vf_trial_weight(r, n->channels, 1, 1));
    case 1:
        slot = vf_trial_slot(r, VF_BUFFER, 1, n->channels, 1);
        return vf_spectral_norm(&r->graph, weight, slot, vf_trial_slot(r, VF_BUFFER, 1, width, 1));
    default:
        return weight;
    }
}

// Like batch normalisation, it makes each clip wait for all the others.
static vf_tensor batch_mean(network *n, vf_tensor x) {
    vf_graph *g = &n->r->graph;
    vf_tensor sum = vf_batch_sum(g, vf_shared_shape(1, n->channels));
    vf_append(g, (vf_node){VF_OP_COLUMN_SUM, .in = {x}, .out = {sum}});
    return vf_scale(g, sum, -1 / (float)vf_shape_of(g, x).rows);
}

// Smooth functions only: rounding could flip a ReLU, and no tolerance would cover that.
static vf_tensor random_layer(network *n) {
    vf_graph *g = &n->r->graph;
    vf_tensor x = pick(n);
    int kind = vf_trial_between(n->r, 0, 9), taps = 1 + 2 * vf_trial_between(n->r, 0, 1);
    if (kind < 2)
        return vf_tanh(g, x);
    if (kind < 4)
        return vf_scale(g, vf_add(g, x, pick(n)), 0.6F);
    vf_tensor bias = kind == 4   ? batch_mean(n, pick(n))
                     : kind == 5 ? vf_trial_weight(n->r, 1, n->channels, 0.3F)
                                 : VF_NONE;
    vf_tensor y = (kind == 6 ? vf_deconv : vf_conv)(
        g, x, random_kernel(n, taps), bias, (vf_geometry){.taps = taps, .padding = taps / 2});
    return kind == 7 ? vf_add(g, y, pick(n)) : y;
}

// Layers, a loss and an update. Later phases go on from earlier ones' tensors, as a GAN's do.
static void random_phase(network *n) {
    vf_trial *r = n->r;
    vf_graph *g = &r->graph;
    vf_slot_range own = {.first = r->slots_used};
    vf_tensor begun = n->tensors[n->count - 1];
    for (int layers = vf_trial_between(r, 3, 20); layers--;) {
        vf_tensor y = random_layer(n);
        n->tensors[n->count++] = y;
    }
    vf_tensor loss = vf_batch_sum(g, vf_shared_shape(1, 1));
    vf_add_mean_squared_error(g, loss, 1, n->tensors[n->count - 1], 0.5F);
    vf_add_mean_squared_error(g, loss, 2, pick(n), 0);
    own.end = r->slots_used;
    vf_tape tape = vf_tape_for(g, own);
    vf_tape_pull(&tape, loss, begun);
    for (int slot = own.first; slot < own.end; slot++) {
        vf_tensor gradient = vf_tape_take(&tape, g->current[slot]);
        if (gradient && r->store.slots.items[slot].role == VF_WEIGHT) {
            vf_trial_output(r, gradient);
            vf_trial_update(r, slot, gradient);
        }
    }
    vf_tape_free(&tape);
    vf_trial_output(r, loss);
    vf_trial_output(r, pick(n));
}

// `shortening` takes rows off every clip, and leaves the nodes as they are.
static vf_trial *random_graph(uint64_t seed, int shortening) {
    vf_trial *r = vf_trial_begin(seed, 1 + (int)(seed % 7));
    network n = {r, .channels = vf_trial_between(r, 2, 9), .count = 1};
    int64_t lengths[8];
    for (int clip = 0; clip < r->graph.clips; clip++)
        lengths[clip] = vf_trial_between(r, 10, 150) - shortening;
    uint64_t draws = r->draws;
    n.tensors[0] = vf_trial_input(r, vf_ragged_shape(&r->graph, lengths, n.channels));
    r->draws = draws + 1000000;
    for (int phases = vf_trial_between(r, 1, 3); phases--;)
        random_phase(&n);
    end_graph(r);
    return r;
}

static int64_t footprint_within(vf_trial *r, vf_cpu_options options, int64_t bytes) {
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

// The least plan itself, then the best at its budget and at three more. Frees the trial.
static void check_plans(vf_trial *r, vf_cpu_options options, tally *seen) {
    vf_trial_results want = run_unplanned(r);
    int64_t least = footprint_within(r, options, 0),
            most = vf_max(least, footprint_within(r, options, VF_GIB));
    for (int trial = 0; trial < 5; trial++) {
        int64_t budget =
            least + (trial > 1 ? (most - least) * vf_trial_between(r, 1, 110) / 100 : 0);
        vf_arena arena;
        open_arena(r, &arena, options);
        vf_plan plan = plan_within(r, &arena, trial ? budget : 0);
        CHECK(vf_plan_footprint(&plan) <= budget);
        vf_trial_results got = run_planned(r, &arena, &plan);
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
    vf_trial_free(r);
}

static vf_cpu_options options_for(uint64_t seed) {
    return (vf_cpu_options){
        .threads = 1, .reference = seed % 4 != 0, .chunk_bytes = seed % 4 == 1 ? 40960 : 0};
}

TEST(every_plan_is_valid_and_gives_the_unplanned_result) {
    tally seen = {0};
    for (uint64_t seed = 0; seed < 120; seed++)
        check_plans(random_graph(seed, 0), options_for(seed), &seen);
    CHECK(seen.split > 100 && seen.recomputing > 100 && seen.exact > 20 && seen.chunked > 20);
}

typedef struct {
    int shelving, overlapping, keeping, recomputing, exact;
} spill_tally;

static void count_spilling(spill_tally *seen, const vf_arena *arena, const vf_plan *plan) {
    int overlapping = 0;
    for (int i = 0; i < plan->moves.count; i++)
        overlapping +=
            !plan->moves.items[i].saves && plan->moves.items[i].start < plan->moves.items[i].due;
    seen->overlapping += overlapping > 0;
    seen->shelving += plan->annex_bytes > 0;
    seen->keeping += arena->kept_bytes > 0 && plan->moves.count > 0;
    seen->recomputing += plan->recompute_cost > 0 && plan->annex_bytes > 0;
}

// The least plan, then the best in three spaces, with ever other slots away. Frees the trial.
static void check_spilling_plans(vf_trial *r, vf_cpu_options options, spill_tally *seen) {
    vf_trial_results want = run_unplanned(r);
    int64_t slot_bytes =
        vf_store_bytes(&r->store, VF_WEIGHT) + vf_store_bytes(&r->store, VF_MOMENT);
    for (int trial = 0; trial < 4; trial++) {
        vf_arena arena;
        vf_plan plan = least_with_annex(r, &arena, options);
        int64_t space =
            vf_plan_footprint(&plan) * vf_trial_between(r, 100, 100 + 100 * trial) / 100;
        int64_t room = space + slot_bytes * vf_trial_between(r, 0, 80) / 100;
        vf_arena_divide(&arena, space, room, 0);
        CHECK_OK(!trial || vf_plan_improve(&plan, &r->graph, arena.space, space, &r->error),
                 r->error);
        vf_arena_divide(&arena, plan.bytes, room, arena.space.annex_bytes = plan.annex_bytes);
        CHECK(vf_plan_footprint(&plan) <= space && plan.bytes + arena.kept_bytes <= room);
        arena.annex->buffer_bytes = VF_SECTOR_BYTES * (int64_t)vf_trial_between(r, 1, 4);
        // Mostly in memory, since a disk takes its time over so many small moves.
        int64_t in_file = trial == 3 ? vf_trial_between(r, 0, 16) * (int64_t)VF_SECTOR_BYTES : 0;
        arena.annex->host_bytes = vf_max(0, vf_min(arena.annex->bytes - in_file,
                                                   r->graph.clips == 2 ? VF_SECTOR_BYTES : VF_GIB));

        vf_trial_results got = run_planned(r, &arena, &plan);
        bool exact = plan.micro_batch == r->graph.clips && options.reference;
        check_results(r, &got, &want, exact ? 0 : 1e-4);
        seen->exact += exact && plan.annex_bytes > 0;
        count_spilling(seen, &arena, &plan);
        vf_plan_free(&plan);
        vf_arena_close(&arena);
    }
    vf_trial_free(r);
}

TEST(every_plan_that_spills_is_valid_and_gives_the_unplanned_result) {
    spill_tally seen = {0};
    for (uint64_t seed = 0; seed < 60; seed++)
        check_spilling_plans(random_graph(seed, 0), options_for(seed), &seen);
    CHECK(seen.shelving > 50 && seen.overlapping > 50 && seen.keeping > 50 &&
          seen.recomputing > 20 && seen.exact > 10);
}

// Frees both trials.
static void check_plan_of_longer(vf_trial *longer, vf_trial *shorter) {
    vf_arena arena;
    open_arena(longer, &arena, (vf_cpu_options){.threads = 1, .reference = true});
    vf_plan plan = plan_within(longer, &arena, 0);
    vf_trial_results want = run_unplanned(shorter), got = run_planned(shorter, &arena, &plan);
    check_results(shorter, &got, &want, 1e-4);
    vf_plan_free(&plan);
    vf_arena_close(&arena);
    vf_trial_free(longer);
    vf_trial_free(shorter);
}

TEST(a_plan_also_runs_shorter_clips) {
    for (uint64_t seed = 0; seed < 10; seed++)
        check_plan_of_longer(random_graph(seed, 0), random_graph(seed, 9));
}

// An LSTM with dropout over x, which attends to `memory`.
static vf_tensor recurrent_layer(network *n, vf_tensor x, vf_tensor memory) {
    vf_graph *g = &n->r->graph;
    int units = n->channels;
    vf_tensor entry = vf_trial_weight(n->r, 4 * (int64_t)units, units, 0.5F);
    vf_tensor loop = vf_trial_weight(n->r, 4 * (int64_t)units, units, 0.3F);
    vf_dropout_settings dropout = vf_dropout_site(g, 0.2F);

    vf_scan scan = vf_scan_begin(g, vf_shape_of(g, x));
    vf_state lstm = vf_scan_state(&scan, vf_even_shape(g, 1, 2 * units));
    vf_tensor inputs = vf_conv(g, vf_scan_read(&scan, x), entry, VF_NONE, (vf_geometry){.taps = 1});
    vf_tensor outputs = VF_NONE, h = vf_channels_of(g, lstm.value, 0, units);
    for (int frame = 0; frame < scan.frames; frame++) {
        vf_tensor weights = vf_softmax(g, vf_clip_product(g, VF_A_B_TRANSPOSED, memory, h));
        vf_scan_keep(g, weights);
        h = vf_add(g, h, vf_clip_product(g, VF_A_TRANSPOSED_B, weights, memory));
        vf_tensor input = vf_scan_frame(&scan, inputs, frame);
        vf_tensor gates = vf_add(g, input, vf_recurrent_product(scan.graph, h, loop));
        vf_scan_keep(g, gates);
        lstm.value = vf_cell(g, gates, lstm.value, dropout, frame);
        h = vf_channels_of(g, lstm.value, 0, units);
        vf_scan_set_frame(&scan, &outputs, frame, h);
    }
    vf_scan_carry(&scan, lstm);
    vf_tensor y = vf_scan_write(&scan, outputs);
    vf_scan_end(&scan);
    return y;
}

static vf_tensor centred(network *n, vf_tensor x) {
    vf_graph *g = &n->r->graph;
    vf_tensor sum = vf_batch_sum(g, vf_shared_shape(1, n->channels));
    vf_add_rows(g, sum, x, VF_NONE);
    vf_tensor shift = vf_scale(g, sum, -1 / (float)vf_shape_of(g, x).rows);
    return vf_affine(g, x, vf_trial_weight(n->r, 1, n->channels, 1), shift);
}

static vf_tensor plain_layers(network *n, vf_tensor x) {
    vf_graph *g = &n->r->graph;
    for (int layers = vf_trial_between(n->r, 1, 4); layers--;)
        x = vf_tanh(g, vf_conv(g, x, vf_trial_weight(n->r, n->channels, 3 * n->channels, 0.3F),
                               VF_NONE, (vf_geometry){.taps = 3, .padding = 1}));
    return x;
}

// The bits of a seed that choose a graph's form.
enum { SUMS_BEFORE = 4, SUMS_AFTER = 8, SCANS_TWICE = 16, SCAN_FORMS = 32 };

static vf_trial *scanning_graph_that(bool keeps, uint64_t seed, int segment_frames,
                                     int more_frames) {
    vf_trial *r = vf_trial_begin(seed, 1 + (int)(seed % 5));
    vf_graph *g = &r->graph;
    g->drops = true;
    g->dropout_key = r->key;
    g->segment_frames = segment_frames;
    g->scans_keep = keeps;
    network n = {r, .channels = vf_trial_between(r, 4, 12)};
    int64_t frames[8], symbols[8];
    for (int clip = 0; clip < g->clips; clip++) {
        frames[clip] = vf_trial_between(r, 1, 90) + more_frames;
        symbols[clip] = vf_trial_between(r, 1, 60);
    }
    uint64_t draws = r->draws;
    vf_tensor memory = vf_trial_input(r, vf_ragged_shape(g, symbols, n.channels));
    vf_tensor x = vf_trial_input(r, vf_ragged_shape(g, frames, n.channels));
    r->draws = draws + 1000000;

    memory = plain_layers(&n, memory);
    memory = seed & SUMS_BEFORE ? centred(&n, memory) : memory;
    x = plain_layers(&n, x);
    vf_tensor y = recurrent_layer(&n, x, memory);
    y = plain_layers(&n, seed & SUMS_AFTER ? centred(&n, y) : y);
    y = seed & SCANS_TWICE ? recurrent_layer(&n, y, memory) : y;
    vf_tensor loss = vf_batch_sum(g, vf_shared_shape(1, 1));
    vf_add_mean_squared_error(g, loss, 1, vf_add(g, x, y), 0.5F);
    vf_trial_output(r, loss);
    vf_trial_output(r, y);

    vf_slot_range weights = {0, r->slots_used};
    vf_tape tape = vf_tape_for(g, weights);
    vf_tape_pull(&tape, loss, VF_NONE);
    for (int slot = 0; slot < weights.end; slot++) {
        vf_tensor gradient = vf_tape_take(&tape, g->current[slot]);
        vf_trial_output(r, gradient);
        vf_trial_update(r, slot, gradient);
    }
    vf_tape_free(&tape);
    end_graph(r);
    return r;
}

static vf_trial *scanning_graph(uint64_t seed, int segment_frames, int more_frames) {
    return scanning_graph_that(seed % 11 < 5, seed, segment_frames, more_frames);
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
        vf_trial *longer = scanning_graph(seed, 4, 500), *shorter = scanning_graph(seed, 4, 0);
        CHECK(longer->graph.nodes.count == shorter->graph.nodes.count);
        check_plan_of_longer(longer, shorter);
    }
}

TEST(a_scan_with_dropout_gives_the_same_result_in_segments_of_any_length) {
    const int segments[] = {2, 7, 100};
    for (uint64_t seed = 0; seed < SCAN_FORMS; seed += 7) {
        vf_trial *by_frames = scanning_graph(seed, 1, 0);
        vf_trial_results want = run_unplanned(by_frames);
        for (int i = 0; i < VF_COUNT(segments); i++) {
            vf_trial *r = scanning_graph(seed, segments[i], 0);
            vf_trial_results got = run_unplanned(r);
            check_results(r, &got, &want, 1e-4);
            vf_trial_free(r);
        }
        vf_trial_free(by_frames);
    }
}

TEST(a_scan_that_keeps_its_gates_does_less_work_for_the_same_bits) {
    for (uint64_t seed = 0; seed < SCAN_FORMS; seed += 7) {
        vf_trial *repeating = scanning_graph_that(false, seed, 3, 0);
        vf_trial *keeping = scanning_graph_that(true, seed, 3, 0);
        CHECK(vf_graph_flops(&keeping->graph) < 0.95 * vf_graph_flops(&repeating->graph));
        vf_trial_results want = run_unplanned(repeating), got = run_unplanned(keeping);
        check_results(keeping, &got, &want, 0);
        vf_trial_free(repeating);
        vf_trial_free(keeping);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LIST(every_plan_is_valid_and_gives_the_unplanned_result),
        LIST(every_plan_that_spills_is_valid_and_gives_the_unplanned_result),
        LIST(a_plan_also_runs_shorter_clips),
        LIST(plans_with_scans_give_the_unplanned_result),
        LIST(plans_that_spill_around_scans_give_the_unplanned_result),
        LIST(a_scan_has_the_same_nodes_and_plan_at_any_length),
        LIST(a_scan_with_dropout_gives_the_same_result_in_segments_of_any_length),
        LIST(a_scan_that_keeps_its_gates_does_less_work_for_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
