// The planner on random graphs and budgets, and the checker on plans that are wrong.
#include "graph/scan.h"
#include "plan/check.h"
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

static vf_plan plan_within(vf_trial *r, const vf_arena *arena, int64_t bytes) {
    vf_plan plan;
    CHECK_OK(vf_plan_least(&plan, &r->graph, arena->space, &r->error) &&
                 vf_plan_improve(&plan, &r->graph, arena->space, bytes, &r->error),
             r->error);
    return plan;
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

// The annex is in the scratch folder, and every slot may go there.
static vf_plan least_with_annex(vf_trial *r, vf_arena *arena, vf_cpu_options options) {
    vf_plan plan;
    open_arena(r, arena, options);
    CHECK_OK(vf_arena_add_annex(arena, 0, &r->error) &&
                 vf_plan_least(&plan, &r->graph, arena->space, &r->error),
             r->error);
    arena->annex->folder = ".";
    return plan;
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

// x -> conv -> tanh -> loss for two clips, and an update of the kernel.
static vf_trial *small_step(void) {
    vf_trial *r = vf_trial_begin(0, 2);
    vf_graph *g = &r->graph;
    vf_tensor x = vf_trial_input(r, vf_even_shape(g, 100, 4)), kernel = vf_trial_weight(r, 4, 4, 1);
    vf_tensor loss = vf_batch_sum(g, vf_shared_shape(1, 1));
    vf_add_mean_squared_error(
        g, loss, 1, vf_tanh(g, vf_conv(g, x, kernel, VF_NONE, (vf_geometry){.taps = 1})), 0);
    vf_tape tape = vf_tape_for(g, (vf_slot_range){0, 1});
    vf_tape_pull(&tape, loss, VF_NONE);
    vf_trial_output(r, loss);
    vf_trial_update(r, 0, vf_tape_take(&tape, kernel));
    vf_tape_free(&tape);
    end_graph(r);
    return r;
}

static vf_step *last_step_of(const vf_trial *r, const vf_plan *plan, vf_op op) {
    for (int i = plan->steps.count - 1; i >= 0; i--)
        if (r->graph.nodes.items[plan->steps.items[i].node].op == op)
            return &plan->steps.items[i];
    FAIL("the plan has no %s", vf_op_info_of(op)->name);
}

static void remove_step(vf_plan *plan, vf_step *step) {
    memmove(step, step + 1,
            (size_t)(plan->steps.items + --plan->steps.count - step) * sizeof *step);
}

// Returns what the checker should say.
static const char *spoil(vf_trial *r, vf_plan *plan, int fault) {
    vf_step *conv = last_step_of(r, plan, VF_OP_CONV);
    vf_block_use *blocks = plan->blocks.items;
    switch (fault) {
    case 0:
        blocks[conv->out[0]].offset = blocks[conv->in[0]].offset;
        return "writes over one of its own operands";
    case 1:
        blocks[last_step_of(r, plan, VF_OP_DISTANCE)->out[0]].offset = blocks[conv->in[0]].offset;
        return "does not hold its input";
    case 2:
        remove_step(plan, last_step_of(r, plan, VF_OP_INPUT));
        return "does not hold its input";
    case 3:
        plan->bytes -= VF_ALIGNMENT_BYTES;
        return "out of bounds";
    case 4:
        remove_step(plan, last_step_of(r, plan, VF_OP_KERNEL_GRAD));
        return "unfinished sum";
    case 5:
        CHECK(VF_PUSH(plan->steps, &r->error, *last_step_of(r, plan, VF_OP_CONV)));
        plan->steps.items[plan->steps.count - 1].in[0] = VF_NO_BLOCK;
        return "has no place";
    case 6:
        CHECK(VF_PUSH(plan->steps, &r->error, *last_step_of(r, plan, VF_OP_ADAMW)));
        return "wrong side of its update";
    case 7:
        remove_step(plan, last_step_of(r, plan, VF_OP_OUTPUT));
        return "work undone";
    case 8:
        last_step_of(r, plan, VF_OP_KERNEL_GRAD)->part = 0;
        return "does not hold its input";
    case 9:
        plan->workspace_bytes = 0;
        return "too little workspace";
    default:
        return NULL;
    }
}

// The plan must be sound if there is no complaint. Frees all, and returns whether there was one.
static bool check_complaint(vf_trial *r, vf_arena *arena, vf_plan *plan, const char *complaint) {
    CHECK(vf_plan_check(plan, &r->graph, arena->space, &r->error) == !complaint);
    if (complaint)
        CHECK_HAS(r->error.message, complaint);
    vf_plan_free(plan);
    vf_arena_close(arena);
    vf_trial_free(r);
    return complaint != NULL;
}

TEST(the_checker_finds_each_kind_of_fault) {
    for (int fault = 0, more = true; more; fault++) {
        vf_trial *r = small_step();
        vf_arena arena;
        vf_plan plan;
        open_arena(r, &arena, (vf_cpu_options){.threads = 1});
        CHECK(vf_plan_least(&plan, &r->graph, arena.space, &r->error));
        more = check_complaint(r, &arena, &plan, spoil(r, &plan, fault));
    }
}

static vf_move *last_move_of(const vf_plan *plan, int slot, bool saves) {
    for (int i = plan->moves.count - 1; i >= 0; i--)
        if (plan->moves.items[i].slot == slot && plan->moves.items[i].saves == saves)
            return &plan->moves.items[i];
    FAIL("the plan does not move slot %d", slot);
}

static const char *spoil_moves(vf_plan *plan, int fault) {
    vf_move *fetch = last_move_of(plan, 0, false), *save = last_move_of(plan, 0, true);
    switch (fault) {
    case 0:
        fetch->due = plan->steps.count;
        return "does not hold its input";
    case 1:
        for (vf_move *move = fetch + 1; move <= save; move++) // so that it starts before the update
            move->start = fetch->due;
        return "changes memory that is being moved";
    case 2:
        memmove(save, save + 1,
                (size_t)(plan->moves.items + --plan->moves.count - save) * sizeof *save);
        return "without saving an update";
    case 3:
        save->slot = 1;
        return "saves memory that holds something else";
    case 4:
        *fetch = (vf_move){fetch->block, VF_NO_SLOT, VF_GIB, fetch->start, fetch->due};
        return "fetches what was never saved";
    default:
        return NULL;
    }
}

TEST(the_checker_finds_each_kind_of_fault_in_moves) {
    for (int fault = 0, more = true; more; fault++) {
        vf_trial *r = small_step();
        vf_arena arena;
        vf_plan plan = least_with_annex(r, &arena, (vf_cpu_options){.threads = 1});
        more = check_complaint(r, &arena, &plan, spoil_moves(&plan, fault));
    }
}

// Each turn reads x and then writes the tanh, so one turn alone does not mind their sharing memory.
TEST(the_checker_refuses_a_body_that_overwrites_what_its_next_turn_needs) {
    vf_trial *r = vf_trial_begin(0, 1);
    vf_graph *g = &r->graph;
    vf_tensor x = vf_trial_input(r, vf_even_shape(g, 100, 4));
    vf_scan scan = vf_scan_begin(g, vf_shape_of(g, x));
    vf_tensor y = vf_scan_write(&scan, vf_tanh(g, vf_scan_read(&scan, x)));
    vf_scan_end(&scan);
    vf_trial_output(r, y);
    end_graph(r);
    vf_arena arena;
    open_arena(r, &arena, (vf_cpu_options){.threads = 1});
    vf_plan plan = plan_within(r, &arena, 0);
    CHECK_OK(vf_plan_check(&plan, g, arena.space, &r->error), r->error);

    const vf_step *take = last_step_of(r, &plan, VF_OP_TAKE);
    last_step_of(r, &plan, VF_OP_MAP)->out[0] = take->in[0];
    last_step_of(r, &plan, VF_OP_PUT)->in[0] = take->in[0];
    CHECK(!vf_plan_check(&plan, g, arena.space, &r->error));
    int end = (int)(last_step_of(r, &plan, VF_OP_SCAN_END) - plan.steps.items);
    char complaint[80];
    snprintf(complaint, sizeof complaint, "step %d of the memory plan reads memory", end);
    CHECK_HAS(r->error.message, complaint);
    vf_plan_free(&plan);
    vf_arena_close(&arena);
    vf_trial_free(r);
}

TEST(a_tensor_larger_than_a_chunk_does_not_fit) {
    vf_trial *r = small_step();
    vf_arena arena;
    vf_plan plan;
    open_arena(r, &arena, (vf_cpu_options){.threads = 1, .reference = true, .chunk_bytes = 1024});
    CHECK(!vf_plan_least(&plan, &r->graph, arena.space, &r->error) && r->error.status == VF_NO_FIT);
    vf_arena_close(&arena);
    vf_trial_free(r);
}

TEST(a_graph_may_not_read_a_weight_from_before_its_update) {
    vf_trial *r = vf_trial_begin(0, 1);
    vf_tensor weight = vf_trial_weight(r, 2, 2, 1);
    vf_trial_update(r, 0, vf_trial_input(r, vf_shared_shape(2, 2)));
    CHECK(vf_tanh(&r->graph, weight) == VF_NONE);
    CHECK_HAS(r->error.message, "before its update");
    vf_trial_free(r);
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
        LIST(the_checker_finds_each_kind_of_fault),
        LIST(the_checker_finds_each_kind_of_fault_in_moves),
        LIST(the_checker_refuses_a_body_that_overwrites_what_its_next_turn_needs),
        LIST(a_tensor_larger_than_a_chunk_does_not_fit),
        LIST(a_graph_may_not_read_a_weight_from_before_its_update),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
