// Graphs spread over ranks, which are threads here, against the same graphs whole.
#include "plan/check.h"
#include "plan/pooler.h"
#include "support/random_graphs.h"

#include <pthread.h>

enum { MOST_RANKS = 3 };

typedef struct {
    pthread_barrier_t barrier;
    void *items[MOST_RANKS];
} table;

static void fold(vf_merger merger, void *into, const void *from, int count) {
    for (int i = 0; i < count; i++)
        if (merger == VF_SUM_OF_FLOATS)
            ((float *)into)[i] += ((const float *)from)[i];
        else if (merger == VF_GREATEST_OF_INTEGERS)
            ((int64_t *)into)[i] = vf_max(((int64_t *)into)[i], ((const int64_t *)from)[i]);
        else
            ((uint8_t *)into)[i] |= ((const uint8_t *)from)[i];
}

static bool merge(const vf_seat *seat, vf_merger merger, void *items, int count, vf_error *error) {
    (void)error;
    static const size_t sizes[] = {sizeof(float), sizeof(int64_t), 1};
    table *t = seat->connection;
    t->items[seat->rank] = items;
    pthread_barrier_wait(&t->barrier);
    for (int rank = 1; seat->rank == 0 && rank < seat->ranks; rank++)
        fold(merger, items, t->items[rank], count);
    pthread_barrier_wait(&t->barrier);
    if (seat->rank)
        memcpy(items, t->items[0], sizes[merger] * (size_t)count);
    pthread_barrier_wait(&t->barrier);
    return true;
}

static void leave(vf_seat *seat) {
    (void)seat;
}

static const vf_link threads_link = {VF_LINK_VERSION, NULL, merge, leave};

typedef struct {
    vf_trial *trial;
    vf_team team;
    vf_arena arena;
    vf_plan plan;
    vf_trial_results results;
} member;

static void *run_member(void *context) {
    member *m = context;
    if (m->trial->error.status == VF_OK)
        vf_trial_run(m->trial, &m->arena, &m->plan, &m->results);
    vf_team_leave(&m->team, &m->trial->error);
    return NULL;
}

static void run_together(member *members, int ranks, void *(*work)(void *member)) {
    table t;
    pthread_t threads[MOST_RANKS];
    CHECK(pthread_barrier_init(&t.barrier, NULL, (unsigned)ranks) == 0);
    for (int rank = 0; rank < ranks; rank++) {
        members[rank].team = (vf_team){&threads_link, {rank, ranks, .machine = "here", &t}};
        members[rank].arena.team = &members[rank].team;
        CHECK(pthread_create(&threads[rank], NULL, work, &members[rank]) == 0);
    }
    for (int rank = 0; rank < ranks; rank++)
        pthread_join(threads[rank], NULL);
    pthread_barrier_destroy(&t.barrier);
}

typedef enum { AMPLE, LEAST, SPILLING, BUDGET_COUNT } budget;

static void prepare_member(member *m, vf_trial *trial, int rank, int ranks, budget b) {
    const vf_cpu_options options = {.threads = 1, .reference = true};
    int clips = trial->graph.clips, first = clips * rank / ranks;
    m->trial = trial;
    trial->graph.share = (vf_share){first, clips * (rank + 1) / ranks - first};
    end_graph(trial);
    if (b != SPILLING) {
        open_arena(trial, &m->arena, options);
        m->plan = plan_within(trial, &m->arena, b == AMPLE ? VF_GIB : 0);
        return;
    }
    m->plan = least_with_annex(trial, &m->arena, options);
    vf_arena_divide(&m->arena, m->plan.bytes, m->plan.bytes,
                    m->arena.space.annex_bytes = m->plan.annex_bytes);
    m->arena.annex->host_bytes = m->arena.annex->bytes;
}

static void dismiss(member *m) {
    vf_plan_free(&m->plan);
    vf_arena_close(&m->arena);
    vf_trial_free(m->trial);
}

// Each rank has given only its own clips' rows of a batched output, and zeros for the rest.
static void gather_outputs(member *members, int ranks) {
    const vf_graph *graph = &members[0].trial->graph;
    for (int port = 0; port < graph->outputs.count; port++) {
        vf_shape shape = graph->outputs.items[port].shape;
        float *all = members[0].results.outputs[port];
        for (int rank = 1; shape.clips && rank < ranks; rank++)
            fold(VF_SUM_OF_FLOATS, all, members[rank].results.outputs[port],
                 (int)vf_elements(shape));
        for (int rank = 1; shape.clips && rank < ranks; rank++)
            members[rank].results.outputs[port] = all;
    }
}

typedef vf_trial *graph_maker(uint64_t seed);

// Every rank has another kind of plan. Returns whether the batch could be spread at all.
static bool check_spread(graph_maker *make, uint64_t seed, void *(*work)(void *member)) {
    vf_trial *whole = make(seed);
    int ranks = (int)vf_min(whole->graph.clips, 2 + (int64_t)(seed % 2));
    member members[MOST_RANKS] = {0};
    for (int rank = 0; ranks > 1 && rank < ranks; rank++)
        prepare_member(&members[rank], make(seed), rank, ranks,
                       (seed / 2 + (unsigned)rank) % BUDGET_COUNT);
    if (ranks > 1) {
        end_graph(whole);
        vf_trial_results want = run_unplanned(whole);
        run_together(members, ranks, work);
        CHECK_OK(members[0].trial->error.status == VF_OK, members[0].trial->error);
        gather_outputs(members, ranks);
        check_results(whole, &members[0].results, &want, 1e-4);
        for (int rank = 1; rank < ranks; rank++)
            check_results(whole, &members[rank].results, &members[0].results, 0);
    }
    for (int rank = 0; ranks > 1 && rank < ranks; rank++)
        dismiss(&members[rank]);
    vf_trial_free(whole);
    return ranks > 1;
}

static vf_trial *layered_graph(uint64_t seed) {
    return random_graph(seed, 0);
}

static vf_trial *scanning_graph(uint64_t seed) {
    return scanning_graph_that(seed % 3 == 0, seed, 8, 0);
}

TEST(ranks_with_any_plans_get_the_whole_batchs_result_and_the_same_bits) {
    int spread = 0;
    for (uint64_t seed = 0; seed < 60; seed++)
        spread += check_spread(layered_graph, seed, run_member);
    for (uint64_t seed = 0; seed < SCAN_FORMS; seed++)
        spread += check_spread(scanning_graph, seed, run_member);
    CHECK(spread > 70);
}

enum { WIDE_LAYERS = 12, WIDE_CHANNELS = 600 };

// The verdict gathers the squares of all gradients.
static void vet_gradient(void *trial, int slot, vf_tensor gradient) {
    (void)slot;
    vf_trial *t = trial;
    t->graph.verdict =
        vf_veto(&t->graph, t->graph.verdict, gradient, (vf_veto_settings){1e9F, 1, true});
}

// Each gradient is larger than a piece, and together they overfill the window.
static vf_trial *wide_graph(uint64_t seed) {
    vf_trial *t = vf_trial_begin(seed, 3);
    vf_graph *g = &t->graph;
    vf_tensor x = vf_trial_input(t, vf_even_shape(g, 1, WIDE_CHANNELS));
    for (int layer = 0; layer < WIDE_LAYERS; layer++) {
        vf_tensor kernel = vf_trial_weight(t, WIDE_CHANNELS, WIDE_CHANNELS, 0.08F);
        x = vf_tanh(g, vf_linear(g, x, kernel, vf_trial_weight(t, 1, WIDE_CHANNELS, 0.1F)));
    }
    vf_tensor loss = vf_batch_sum(g, vf_shared_shape(1, 1));
    vf_add_mean_squared_error(g, loss, 1, x, 0.5F);
    vf_tape tape = vf_tape_for(g, (vf_slot_range){0, t->slots_used});
    g->verdict = vf_fill(g, vf_shared_shape(1, VF_RATE_COUNT), 0);
    vf_tape_drain(&tape, loss, vet_gradient, t);
    vf_trial_output(t, g->verdict);
    vf_tape_free(&tape);
    return t;
}

TEST(gradients_travel_while_the_backward_pass_goes_on) {
    vf_trial *t = wide_graph(0);
    t->graph.share.clips = 1;
    end_graph(t);
    int pooling = 0, most = 0, overlapped = 0, released = 0;
    for (int n = 0; n < t->graph.nodes.count; n++) {
        vf_op op = t->graph.nodes.items[n].op;
        pooling += (op == VF_OP_POOL) - (op == VF_OP_POOLED);
        most = (int)vf_max(most, pooling);
        overlapped += op == VF_OP_KERNEL_GRAD && pooling > 1;
        released += op == VF_OP_POOLED && overlapped < WIDE_LAYERS - 1;
    }
    CHECK(overlapped == WIDE_LAYERS - 1 && released > 0 && most < 2 * WIDE_LAYERS && !pooling);
    vf_trial_free(t);
    CHECK(check_spread(wide_graph, 2, run_member));
}

// A bridge that goes through the host after all, and counts its sums.
static _Thread_local member *joining;
static member *bridged[MOST_RANKS];
static _Atomic int sums_bridged;

static bool invite(vf_backend *backend, char ticket[VF_TICKET_BYTES], vf_error *error) {
    (void)backend, (void)error;
    snprintf(ticket, VF_TICKET_BYTES, "from rank %d", joining->team.seat.rank);
    return true;
}

static bool join(vf_backend *backend, const char ticket[VF_TICKET_BYTES], int rank, int ranks,
                 vf_error *error) {
    (void)backend, (void)ranks, (void)error;
    bridged[rank] = joining;
    return strcmp(ticket, "from rank 0") == 0;
}

static bool add_up(vf_backend *backend, int mark, vf_address place, int64_t floats,
                   vf_error *error) {
    (void)mark;
    int rank = 0;
    while (bridged[rank]->arena.backend != backend)
        rank++;
    int64_t bytes = floats * (int64_t)sizeof(float);
    float *values = vf_alloc(floats, sizeof *values, error);
    bool ok = values && backend->read(backend, place, values, bytes, error) &&
              vf_team_add_up(&bridged[rank]->team, values, floats, error) &&
              backend->write(backend, place, values, bytes, error);
    vf_free(values);
    sums_bridged++;
    return ok;
}

static bool has_mostly_added_up(vf_backend *backend, vf_error *error) {
    (void)backend, (void)error;
    static _Atomic int looks;
    return ++looks % 7 != 0;
}

static void *run_bridged(void *context) {
    static const vf_bridge bridge = {invite, join, add_up, has_mostly_added_up};
    joining = context;
    joining->arena.backend->bridge = &bridge;
    return run_member(context);
}

TEST(devices_with_a_bridge_add_up_over_it) {
    for (uint64_t seed = 1; seed < 7; seed++)
        CHECK(check_spread(layered_graph, seed, run_bridged));
    CHECK(sums_bridged > 100);
}

static bool queue_but_on_rank_1(vf_backend *backend, int mark, vf_address place, int64_t floats,
                                vf_error *error) {
    (void)mark, (void)place, (void)floats;
    return backend != bridged[1]->arena.backend || VF_FAIL(error, VF_FAILED, "the card is gone");
}

static bool has_never_added_up(vf_backend *backend, vf_error *error) {
    (void)backend, (void)error;
    return false;
}

static void *run_over_broken_bridge(void *context) {
    static const vf_bridge bridge = {invite, join, queue_but_on_rank_1, has_never_added_up};
    joining = context;
    joining->arena.backend->bridge = &bridge;
    return run_member(context);
}

TEST(a_card_that_fails_on_the_bridge_does_not_hold_the_others) {
    member members[MOST_RANKS] = {0};
    for (int rank = 0; rank < MOST_RANKS; rank++)
        prepare_member(&members[rank], layered_graph(5), rank, MOST_RANKS, AMPLE);
    run_together(members, MOST_RANKS, run_over_broken_bridge);
    for (int rank = 0; rank < MOST_RANKS; rank++) {
        assert_string_equal(members[rank].trial->error.message,
                            "rank 1, on here: the card is gone");
        dismiss(&members[rank]);
    }
}

TEST(a_rank_that_fails_ends_the_others_steps_with_its_error) {
    member members[MOST_RANKS] = {0};
    for (int rank = 0; rank < MOST_RANKS; rank++)
        prepare_member(&members[rank], layered_graph(5), rank, MOST_RANKS, AMPLE);
    vf_error_set(&members[2].trial->error, VF_NO_FIT, "it is full");
    run_together(members, MOST_RANKS, run_member);
    for (int rank = 0; rank < MOST_RANKS; rank++) {
        CHECK(members[rank].trial->error.status == VF_NO_FIT);
        assert_string_equal(members[rank].trial->error.message, "rank 2, on here: it is full");
        dismiss(&members[rank]);
    }
}

static int step_of(const member *m, vf_op op) {
    int step = 0;
    while (m->trial->graph.nodes.items[m->plan.steps.items[step].node].op != op)
        step++;
    return step;
}

TEST(the_checker_finds_a_sum_that_is_read_while_it_travels_or_never_sent) {
    for (vf_op missing = VF_OP_POOL; missing <= VF_OP_POOLED; missing++) {
        member m = {0};
        prepare_member(&m, layered_graph(5), 0, 2, AMPLE);
        vf_step *steps = m.plan.steps.items;
        int at = step_of(&m, missing);
        memmove(steps + at, steps + at + 1, (size_t)(--m.plan.steps.count - at) * sizeof *steps);
        CHECK(!vf_plan_check(&m.plan, &m.trial->graph, m.arena.space, &m.trial->error));
        CHECK_HAS(m.trial->error.message, missing == VF_OP_POOL ? "pools memory" : "does not hold");
        dismiss(&m);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LIST(ranks_with_any_plans_get_the_whole_batchs_result_and_the_same_bits),
        LIST(gradients_travel_while_the_backward_pass_goes_on),
        LIST(devices_with_a_bridge_add_up_over_it),
        LIST(a_card_that_fails_on_the_bridge_does_not_hold_the_others),
        LIST(a_rank_that_fails_ends_the_others_steps_with_its_error),
        LIST(the_checker_finds_a_sum_that_is_read_while_it_travels_or_never_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
