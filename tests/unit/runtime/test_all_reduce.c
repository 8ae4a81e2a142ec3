// Graphs spread over ranks, which are threads here, against the same graphs whole.
#include "plan/check.h"
#include "runtime/reducer.h"
#include "support/random_graphs.h"

#include <pthread.h>

enum { MAX_RANKS = 3 };

typedef struct {
    pthread_barrier_t barrier;
    void *items[MAX_RANKS];
} table;

static void fold(vf_reduce_op reduce_op, void *into, const void *from, int count) {
    for (int i = 0; i < count; i++)
        if (reduce_op == VF_REDUCE_SUM_F32)
            ((float *)into)[i] += ((const float *)from)[i];
        else if (reduce_op == VF_REDUCE_MAX_I64)
            ((int64_t *)into)[i] = vf_max(((int64_t *)into)[i], ((const int64_t *)from)[i]);
        else
            ((uint8_t *)into)[i] |= ((const uint8_t *)from)[i];
}

static bool all_reduce(const vf_rank_info *rank_info, vf_reduce_op reduce_op, void *items,
                       int count, vf_error *error) {
    (void)error;
    static const size_t sizes[] = {sizeof(float), sizeof(int64_t), 1};
    table *t = rank_info->connection;
    t->items[rank_info->rank] = items;
    pthread_barrier_wait(&t->barrier);
    for (int rank = 1; rank_info->rank == 0 && rank < rank_info->ranks; rank++)
        fold(reduce_op, items, t->items[rank], count);
    pthread_barrier_wait(&t->barrier);
    if (rank_info->rank)
        memcpy(items, t->items[0], sizes[reduce_op] * (size_t)count);
    pthread_barrier_wait(&t->barrier);
    return true;
}

static void leave(vf_rank_info *rank_info) {
    (void)rank_info;
}

static const vf_transport threads_transport = {VF_TRANSPORT_VERSION, NULL, all_reduce, leave};

typedef struct {
    vf_selftest *trial;
    vf_comm comm;
    vf_arena arena;
    vf_plan plan;
    vf_selftest_results results;
} member;

static void *run_member(void *context) {
    member *m = context;
    if (m->trial->error.status == VF_OK)
        vf_selftest_run(m->trial, &m->arena, &m->plan, &m->results);
    vf_comm_finalize(&m->comm, &m->trial->error);
    return NULL;
}

static void run_together(member *members, int ranks, void *(*work)(void *member)) {
    table t;
    pthread_t threads[MAX_RANKS];
    CHECK(pthread_barrier_init(&t.barrier, NULL, (unsigned)ranks) == 0);
    for (int rank = 0; rank < ranks; rank++) {
        members[rank].comm = (vf_comm){&threads_transport, {rank, ranks, .machine = "here", &t}};
        members[rank].arena.comm = &members[rank].comm;
        CHECK(pthread_create(&threads[rank], NULL, work, &members[rank]) == 0);
    }
    for (int rank = 0; rank < ranks; rank++)
        pthread_join(threads[rank], NULL);
    pthread_barrier_destroy(&t.barrier);
}

typedef enum { AMPLE, MIN, SPILLING, BUDGET_COUNT } budget;

static void prepare_member(member *m, vf_selftest *trial, int rank, int ranks, budget b) {
    const vf_cpu_options options = {.threads = 1, .reference = true};
    int clips = trial->graph.clips, first = clips * rank / ranks;
    m->trial = trial;
    trial->graph.shard = (vf_shard){first, clips * (rank + 1) / ranks - first};
    end_graph(trial);
    if (b != SPILLING) {
        open_arena(trial, &m->arena, options);
        m->plan = plan_within(trial, &m->arena, b == AMPLE ? VF_GIB : 0);
        return;
    }
    m->plan = min_plan_with_offload(trial, &m->arena, options);
    vf_arena_divide(&m->arena, m->plan.bytes, m->plan.bytes,
                    m->arena.space.offload_bytes = m->plan.offload_bytes);
    m->arena.offload->host_bytes = m->arena.offload->bytes;
}

static void dismiss(member *m) {
    vf_plan_free(&m->plan);
    vf_arena_close(&m->arena);
    vf_selftest_free(m->trial);
}

// Each rank has given only its own clips' rows of a batched output, and zeros for the rest.
static void gather_outputs(member *members, int ranks) {
    const vf_graph *graph = &members[0].trial->graph;
    for (int port = 0; port < graph->outputs.count; port++) {
        vf_shape shape = graph->outputs.items[port].shape;
        float *all = members[0].results.outputs[port];
        for (int rank = 1; shape.clips && rank < ranks; rank++)
            fold(VF_REDUCE_SUM_F32, all, members[rank].results.outputs[port],
                 (int)vf_elements(shape));
        for (int rank = 1; shape.clips && rank < ranks; rank++)
            members[rank].results.outputs[port] = all;
    }
}

typedef vf_selftest *graph_maker(uint64_t seed);

// Every rank has another kind of plan. Returns whether the batch could be spread at all.
static bool check_spread(graph_maker *make, uint64_t seed, void *(*work)(void *member)) {
    vf_selftest *whole = make(seed);
    int ranks = (int)vf_min(whole->graph.clips, 2 + (int64_t)(seed % 2));
    member members[MAX_RANKS] = {0};
    for (int rank = 0; ranks > 1 && rank < ranks; rank++)
        prepare_member(&members[rank], make(seed), rank, ranks,
                       (seed / 2 + (unsigned)rank) % BUDGET_COUNT);
    if (ranks > 1) {
        end_graph(whole);
        vf_selftest_results want = run_unplanned(whole);
        run_together(members, ranks, work);
        CHECK_OK(members[0].trial->error.status == VF_OK, members[0].trial->error);
        gather_outputs(members, ranks);
        check_results(whole, &members[0].results, &want, 1e-4);
        for (int rank = 1; rank < ranks; rank++)
            check_results(whole, &members[rank].results, &members[0].results, 0);
    }
    for (int rank = 0; ranks > 1 && rank < ranks; rank++)
        dismiss(&members[rank]);
    vf_selftest_free(whole);
    return ranks > 1;
}

static vf_selftest *layered_graph(uint64_t seed) {
    return random_graph(seed, 0);
}

static vf_selftest *scanning_graph(uint64_t seed) {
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

// The finite checks gather the squares of all gradients.
static void vet_gradient(void *trial, int param, vf_tensor gradient) {
    (void)param;
    vf_selftest *t = trial;
    t->graph.found_inf = vf_check_finite(&t->graph, t->graph.found_inf, gradient,
                                         (vf_check_finite_settings){1e9F, 1, true});
}

// Each gradient is larger than a bucket, and together they overfill the window.
static vf_selftest *wide_graph(uint64_t seed) {
    vf_selftest *t = vf_selftest_begin(seed, 3);
    vf_graph *g = &t->graph;
    vf_tensor x = vf_selftest_input(t, vf_even_shape(g, 1, WIDE_CHANNELS));
    for (int layer = 0; layer < WIDE_LAYERS; layer++) {
        vf_tensor kernel = vf_selftest_weight(t, WIDE_CHANNELS, WIDE_CHANNELS, 0.08F);
        x = vf_tanh(g, vf_linear(g, x, kernel, vf_selftest_weight(t, 1, WIDE_CHANNELS, 0.1F)));
    }
    vf_tensor loss = vf_batch_sum(g, vf_shared_shape(1, 1));
    vf_add_mse_to_constant(g, loss, 1, x, 0.5F);
    vf_autograd autograd = vf_autograd_for(g, (vf_param_range){0, t->params_used});
    g->found_inf = vf_fill(g, vf_shared_shape(1, VF_HYPER_COUNT), 0);
    vf_autograd_backward_each(&autograd, loss, vet_gradient, t);
    vf_selftest_output(t, g->found_inf);
    vf_autograd_free(&autograd);
    return t;
}

TEST(gradients_travel_while_the_backward_pass_goes_on) {
    vf_selftest *t = wide_graph(0);
    t->graph.shard.clips = 1;
    end_graph(t);
    int pending = 0, maximum = 0, overlapped = 0, released = 0;
    for (int n = 0; n < t->graph.nodes.count; n++) {
        vf_op op = t->graph.nodes.items[n].op;
        pending += (op == VF_OP_ALL_REDUCE) - (op == VF_OP_ALL_REDUCE_WAIT);
        maximum = (int)vf_max(maximum, pending);
        overlapped += op == VF_OP_CONV_WGRAD && pending > 1;
        released += op == VF_OP_ALL_REDUCE_WAIT && overlapped < WIDE_LAYERS - 1;
    }
    CHECK(overlapped == WIDE_LAYERS - 1 && released > 0 && maximum < 2 * WIDE_LAYERS && !pending);
    vf_selftest_free(t);
    CHECK(check_spread(wide_graph, 2, run_member));
}

// A stand-in for NCCL that goes through the host after all, and counts its sums.
static _Thread_local member *joining;
static member *bridged[MAX_RANKS];
static _Atomic int sums_bridged;

static bool get_unique_id(vf_backend *backend, char unique_id[VF_UNIQUE_ID_BYTES],
                          vf_error *error) {
    (void)backend, (void)error;
    snprintf(unique_id, VF_UNIQUE_ID_BYTES, "from rank %d", joining->comm.rank_info.rank);
    return true;
}

static bool join(vf_backend *backend, const char unique_id[VF_UNIQUE_ID_BYTES], int rank, int ranks,
                 vf_error *error) {
    (void)backend, (void)ranks, (void)error;
    bridged[rank] = joining;
    return strcmp(unique_id, "from rank 0") == 0;
}

static bool nccl_all_reduce(vf_backend *backend, int mark, vf_address place, int64_t floats,
                            vf_error *error) {
    (void)mark;
    int rank = 0;
    while (bridged[rank]->arena.backend != backend)
        rank++;
    int64_t bytes = floats * (int64_t)sizeof(float);
    float *values = vf_alloc(floats, sizeof *values, error);
    bool ok = values && backend->read(backend, place, values, bytes, error) &&
              vf_comm_all_reduce_sum(&bridged[rank]->comm, values, floats, error) &&
              backend->write(backend, place, values, bytes, error);
    vf_free(values);
    sums_bridged++;
    return ok;
}

static bool is_mostly_done(vf_backend *backend, vf_error *error) {
    (void)backend, (void)error;
    static _Atomic int looks;
    return ++looks % 7 != 0;
}

static void *run_bridged(void *context) {
    static const vf_nccl_ops nccl = {get_unique_id, join, nccl_all_reduce, is_mostly_done};
    joining = context;
    joining->arena.backend->nccl = &nccl;
    return run_member(context);
}

TEST(devices_with_nccl_all_reduce_over_it) {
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

static void *run_with_broken_nccl(void *context) {
    static const vf_nccl_ops nccl = {get_unique_id, join, queue_but_on_rank_1, has_never_added_up};
    joining = context;
    joining->arena.backend->nccl = &nccl;
    return run_member(context);
}

TEST(a_card_that_fails_in_nccl_does_not_hold_the_others) {
    member members[MAX_RANKS] = {0};
    for (int rank = 0; rank < MAX_RANKS; rank++)
        prepare_member(&members[rank], layered_graph(5), rank, MAX_RANKS, AMPLE);
    run_together(members, MAX_RANKS, run_with_broken_nccl);
    for (int rank = 0; rank < MAX_RANKS; rank++) {
        assert_string_equal(members[rank].trial->error.message,
                            "rank 1, on here: the card is gone");
        dismiss(&members[rank]);
    }
}

TEST(a_rank_that_fails_ends_the_others_steps_with_its_error) {
    member members[MAX_RANKS] = {0};
    for (int rank = 0; rank < MAX_RANKS; rank++)
        prepare_member(&members[rank], layered_graph(5), rank, MAX_RANKS, AMPLE);
    vf_error_set(&members[2].trial->error, VF_NO_FIT, "it is full");
    run_together(members, MAX_RANKS, run_member);
    for (int rank = 0; rank < MAX_RANKS; rank++) {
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
    for (vf_op missing = VF_OP_ALL_REDUCE; missing <= VF_OP_ALL_REDUCE_WAIT; missing++) {
        member m = {0};
        prepare_member(&m, layered_graph(5), 0, 2, AMPLE);
        vf_plan_step *steps = m.plan.steps.items;
        int at = step_of(&m, missing);
        memmove(steps + at, steps + at + 1, (size_t)(--m.plan.steps.count - at) * sizeof *steps);
        CHECK(!vf_plan_check(&m.plan, &m.trial->graph, m.arena.space, &m.trial->error));
        CHECK_HAS(m.trial->error.message,
                  missing == VF_OP_ALL_REDUCE ? "all-reduces memory" : "does not hold");
        dismiss(&m);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(ranks_with_any_plans_get_the_whole_batchs_result_and_the_same_bits),
        LIST(gradients_travel_while_the_backward_pass_goes_on),
        LIST(devices_with_nccl_all_reduce_over_it),
        LIST(a_card_that_fails_in_nccl_does_not_hold_the_others),
        LIST(a_rank_that_fails_ends_the_others_steps_with_its_error),
        LIST(the_checker_finds_a_sum_that_is_read_while_it_travels_or_never_sent),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
