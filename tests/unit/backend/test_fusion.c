// What a GPU's back end launches, on a driver that only counts. test_ops checks the results.
#include "backend/gpu/fused.h"
#include "backend/gpu/tiles.h"
#include "runtime/selftest/cases.h"
#include "support/idle_driver.h"
#include "support/selftests.h"
#include "support/sessions.h"
#include "train/step.h"

enum { KINDS = VF_FUSED_SOFTMAX + 1 };

static struct {
    int launches, fullest;
    unsigned layouts[KINDS]; // a bit for each sum of is_aligned and twice by_clip
    unsigned halves[KINDS];
    bool kernels[VF_KERNEL_COUNT], in_parts[VF_KERNEL_COUNT];
} seen;

static bool note_launch(vf_gpu *gpu, const vf_launch *launch, vf_error *error) {
    (void)gpu, (void)error;
    CHECK(launch->groups[0] > 0 && launch->groups[1] > 0 && launch->groups[2] > 0);
    seen.launches++;
    seen.kernels[launch->kernel] = true;
    seen.in_parts[launch->kernel] |= launch->arguments.parts > 1;
    for (int i = 0; launch->fused && i < launch->fused->count; i++) {
        const vf_fused_op *op = &launch->fused->ops[i];
        seen.fullest = (int)vf_max(seen.fullest, i + 1);
        seen.layouts[op->kind] |= 1U << (op->is_aligned + 2 * op->by_clip);
        seen.halves[op->kind] |= op->halves;
    }
    return true;
}

static bool note_copy(vf_gpu *gpu, vf_pointer to, vf_pointer from, int64_t bytes, vf_error *error) {
    (void)gpu, (void)to, (void)from, (void)bytes, (void)error;
    seen.launches++;
    return true;
}

static vf_device counting_card(void) {
    static vf_driver driver;
    driver = idle_driver();
    driver.copy = note_copy;
    driver.launch = note_launch;
    memset(&seen, 0, sizeof seen);
    return (vf_device){"cuda:0", &vf_device_families[0], &driver,
                       .facts = {.has_tensor_cores = true,
                                 .multiprocessors = 132,
                                 .largest_buffer_bytes = INT64_MAX}};
}

static bool ignore_output(void *context, const vf_arena *arena, const vf_output_rows *output,
                          vf_error *error) {
    (void)context, (void)arena, (void)output, (void)error;
    return true;
}

static double cast_share_of(const vf_graph *graph) {
    double all = 0, casts = 0;
    for (const vf_node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count;
         node++) {
        vf_call call = vf_call_for(graph, node, graph->shard);
        bool only_casts = (node->op == VF_OP_CAST || node->op == VF_OP_RESHAPE) &&
                          call.in[0].shape.type != call.out[0].shape.type;
        for (int i = 0; i < VF_WORKSPACE; i++) {
            all += (double)vf_shape_bytes(vf_shape_at(&call, i));
            casts += only_casts ? (double)vf_shape_bytes(vf_shape_at(&call, i)) : 0;
        }
    }
    return casts / all;
}

typedef struct {
    int launches;
    double cast_share;
} step_counts;

// At the model's full size, with ample memory. The last clip has half the symbols of the first.
static step_counts count_step(const char *model, const char *config, vf_precision precision,
                              int clips, vf_lengths longest) {
    vf_session s;
    open_session_for(&s, VF_TRAIN, model, config, "");
    s.runner.params.numerics.precision = precision;
    vf_lengths *lengths = scratch_alloc(clips, sizeof *lengths);
    for (int clip = 0; clip < clips; clip++)
        lengths[clip] =
            (vf_lengths){longest.frames, longest.symbols - longest.symbols * clip / clips / 2};
    vf_graph_spec spec = vf_step_spec(&s, clips, longest);
    spec.fixed_lengths = lengths;

    vf_device device = counting_card();
    vf_arena arena;
    vf_dynamic_graph step;
    vf_ports ports = {.sink = ignore_output, .uploaded_step = 1};
    CHECK_OK(vf_arena_open(&arena, vf_gpu_open(&device, s.error), &s.runner.params, s.error) &&
                 vf_dynamic_graph_open(&step, spec, &arena, 0, s.error) &&
                 vf_dynamic_graph_improve(&step, 64 * VF_GIB, s.error) &&
                 vf_execute(&arena, vf_plan_of(&step), &step.graph, ports, s.error),
             *s.error);
    step_counts counts = {seen.launches, cast_share_of(&step.graph)};
    vf_dynamic_graph_close(&step);
    vf_arena_close(&arena);
    close_session(&s);
    return counts;
}

TEST(hifigan_takes_at_most_2000_launches_a_step) {
    step_counts step = count_step("hifigan", "v1", VF_PRECISION_BF16, 16, (vf_lengths){32});
    assert_in_range(step.launches, 500, 2000);
    CHECK(step.cast_share < 0.1);
}

TEST(tacotron2_takes_at_most_30_launches_a_frame) {
    enum { FRAMES = 864 };
    step_counts step =
        count_step("tacotron2", "default", VF_PRECISION_BF16, 32, (vf_lengths){FRAMES, 160});
    assert_in_range(step.launches, 10 * FRAMES, 30 * FRAMES);
}

TEST(casts_are_under_a_tenth_of_the_traffic_of_tortoise_and_vits) {
    const vf_lengths longest = {400, 100};
    CHECK(count_step("tortoise", "default", VF_PRECISION_BF16, 4, longest).cast_share < 0.1);
    CHECK(count_step("vits", "medium", VF_PRECISION_BF16, 4, longest).cast_share < 0.1);
}

static void run_cases(void) {
    vf_device device = counting_card();
    device.facts.multiprocessors = VF_CASE_MULTIPROCESSORS;
    for (int c = 0; c < VF_CASE_COUNT; c++)
        for (int variant = 0; variant < vf_case_variants(c); variant++) {
            vf_selftest *t = vf_case_build(c, variant, false);
            vf_selftest_results results;
            CHECK_OK(vf_selftest_run_on(t, vf_gpu_open(&device, &t->error), &results), t->error);
            vf_selftest_free(t);
        }
}

#define KERNEL_NAME(name) #name,

TEST(the_cases_run_every_tiled_kernel_and_split_each_kind_of_sum) {
    static const char *const names[] = {VF_KERNELS(KERNEL_NAME)};
    run_cases();
    for (int kernel = VF_KERNEL_conv_large; kernel < VF_KERNEL_COUNT; kernel++)
        if (!seen.kernels[kernel])
            FAIL("no case runs %s", names[kernel]);
    const vf_kernel_id split[] = {VF_KERNEL_conv_small, VF_KERNEL_conv_transpose_small,
                                  VF_KERNEL_conv_wgrad_large};
    for (int i = 0; i < VF_COUNT(split); i++)
        for (int precision = VF_PRECISION_FLOAT32; precision <= VF_PRECISION_TF32; precision++)
            CHECK(seen.in_parts[vf_kernel_in(split[i], precision)]);
}

TEST(the_cases_run_every_fused_op_in_every_layout_and_type) {
    run_cases();
    enum { BY_ROWS = 3, BY_CLIP = 3 << 2, FIRST = 1, SECOND = 2, RESULT = 1 << VF_RESULT };
    const struct {
        unsigned layouts, halves;
    } wanted[KINDS] = {
        [VF_FUSED_FILL] = {BY_ROWS | BY_CLIP},
        [VF_FUSED_ASSIGN] = {BY_ROWS, FIRST | RESULT},
        [VF_FUSED_EMA] = {BY_ROWS},
        [VF_FUSED_ADD] = {BY_ROWS | BY_CLIP, FIRST | SECOND | RESULT},
        [VF_FUSED_AFFINE] = {BY_ROWS | BY_CLIP, FIRST | SECOND | RESULT},
        [VF_FUSED_UNARY] = {BY_ROWS | BY_CLIP, FIRST | RESULT},
        [VF_FUSED_UNARY_GRAD] = {BY_ROWS | BY_CLIP, FIRST | SECOND | RESULT},
        [VF_FUSED_DISTANCE_GRAD] = {BY_ROWS, FIRST | SECOND | RESULT},
        [VF_FUSED_ADAMW] = {BY_ROWS},
        [VF_FUSED_WINDOW] = {BY_ROWS | BY_CLIP, FIRST | SECOND | RESULT},
        [VF_FUSED_GATHER] = {BY_ROWS | BY_CLIP, FIRST | RESULT},
        [VF_FUSED_SLICE] = {BY_ROWS | BY_CLIP, FIRST | RESULT},
        [VF_FUSED_DROPOUT] = {BY_ROWS, FIRST | RESULT},
        [VF_FUSED_GATE] = {BY_ROWS, FIRST | SECOND | RESULT},
        [VF_FUSED_LSTM_CELL] = {BY_ROWS | BY_CLIP},
        [VF_FUSED_LAYER_NORM] = {BY_ROWS, FIRST | SECOND | RESULT},
        [VF_FUSED_WEIGHT_NORM] = {BY_ROWS},
        [VF_FUSED_MATRIX_VECTOR] = {BY_ROWS | BY_CLIP},
        [VF_FUSED_COLUMN_SUM] = {BY_ROWS | BY_CLIP, FIRST | SECOND},
        [VF_FUSED_DISTANCE] = {BY_ROWS, FIRST | SECOND},
        [VF_FUSED_CHECK_FINITE] = {BY_ROWS},
        [VF_FUSED_SOFTMAX] = {1 << 2}, // one column is no quad
    };
    for (int kind = 0; kind < KINDS; kind++)
        if (wanted[kind].layouts & ~seen.layouts[kind] || wanted[kind].halves & ~seen.halves[kind])
            FAIL("kind %d has run only in the layouts %#x, and with the bf16 operands %#x", kind,
                 seen.layouts[kind], seen.halves[kind]);
    CHECK(seen.fullest == VF_CUDA_FUSED_OPS);
}

static vf_view view_at(int64_t mebibytes, int64_t rows, int channels) {
    return (vf_view){vf_shared_shape(rows, channels), {0, mebibytes * VF_MIB}};
}

static int launches_for(const vf_call *calls, int count) {
    vf_device device = counting_card();
    vf_error error = {0};
    vf_backend *backend = vf_gpu_open(&device, &error);
    for (int i = 0; i < count; i++)
        CHECK_OK(backend->run(backend, &calls[i], &error), error);
    CHECK_OK(backend->flush(backend, &error), error);
    backend->close(backend);
    return seen.launches;
}

#define LAUNCHES(...) launches_for((vf_call[]){__VA_ARGS__}, VF_COUNT(((vf_call[]){__VA_ARGS__})))

TEST(ops_share_a_launch_only_if_no_group_needs_the_work_of_another) {
    const vf_node unary = {VF_OP_UNARY}, shift = {VF_OP_WINDOW, .window = {1, 0}},
                  own_kernel = {VF_OP_MAGNITUDE};
    const vf_view x = view_at(2, 256, 64), y = view_at(3, 256, 64), z = view_at(4, 256, 64);
    const vf_view narrower_x = view_at(2, 256, 32), narrower_z = view_at(4, 256, 32);
    const vf_call x_to_y = {&unary, {x}, {y}}, y_to_z = {&unary, {y}, {z}};
    CHECK(LAUNCHES(x_to_y, y_to_z) == 1);
    CHECK(LAUNCHES(x_to_y, {&unary, {narrower_z}, {narrower_z}}) == 1);
    CHECK(LAUNCHES(x_to_y, {&shift, {y}, {z}}) == 2);
    CHECK(LAUNCHES(x_to_y, {&unary, {narrower_z}, {narrower_x}}) == 2);
    CHECK(LAUNCHES(x_to_y, {&own_kernel, {x}, {view_at(5, 256, 32)}}, y_to_z) == 2);
    CHECK(LAUNCHES(x_to_y, {&own_kernel, {y}, {view_at(5, 256, 32)}}, y_to_z) == 3);
    CHECK(LAUNCHES(x_to_y, {&own_kernel, {view_at(5, 256, 64)}, {narrower_x}}, y_to_z) == 3);
}

TEST(an_empty_grid_is_not_passed_on) {
    vf_device device = counting_card();
    CHECK(vf_launch_groups(&device, &(vf_launch){0}, VF_KERNEL_cast, 4, 0, 1, &(vf_error){0}));
    CHECK(vf_launch_elements(&device, &(vf_launch){0}, VF_KERNEL_cast, 0, &(vf_error){0}));
    CHECK(seen.launches == 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(hifigan_takes_at_most_2000_launches_a_step),
        LIST(tacotron2_takes_at_most_30_launches_a_frame),
        LIST(casts_are_under_a_tenth_of_the_traffic_of_tortoise_and_vits),
        LIST(the_cases_run_every_tiled_kernel_and_split_each_kind_of_sum),
        LIST(the_cases_run_every_fused_op_in_every_layout_and_type),
        LIST(ops_share_a_launch_only_if_no_group_needs_the_work_of_another),
        LIST(an_empty_grid_is_not_passed_on),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
