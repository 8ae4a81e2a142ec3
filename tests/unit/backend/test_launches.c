// How many launches a step takes on PoCL, with CLBlast for every product, and how a scan is
// recorded and replayed.
#include "graph/scan.h"
#include "support/pocl.h"

// Every kind of op that must know where clips end, and one matrix product.
static vf_tensor ragged_network(vf_selftest *t) {
    enum { CHANNELS = 24 };
    vf_graph *g = &t->graph;
    int64_t *lengths = scratch_alloc(g->clips, sizeof *lengths);
    for (int clip = 0; clip < g->clips; clip++)
        lengths[clip] = 3 + clip % 7;
    vf_tensor index = vf_selftest_input(t, vf_ragged_shape(g, lengths, 1));
    vf_tensor x = vf_gather(g, vf_selftest_weight(t, 5, CHANNELS, 1), index);
    vf_tensor kernel = vf_selftest_weight(t, CHANNELS, 3 * CHANNELS, 1);
    const vf_geometry halving = {.kernel_size = 3, .stride = 2, .padding = 1};
    x = vf_conv_transpose(g, vf_conv(g, x, kernel, VF_NONE, halving), kernel, VF_NONE, halving);
    x = vf_conv(g, x, vf_selftest_weight(t, CHANNELS, CHANNELS, 1), VF_NONE,
                (vf_geometry){.kernel_size = 1});
    vf_tensor table = vf_selftest_weight(t, 1, 3 * CHANNELS / 6, 1);
    x = vf_attention(g, x, table, table, 2, VF_ANY_REACH, 0.1F);
    x = vf_dropout(g, vf_gate(g, x), 0.1F);
    return vf_gather(g, x, vf_align(g, x, x, VF_NONE).path);
}

static vf_selftest *step_of(vf_tensor (*network)(vf_selftest *t), int clips) {
    vf_selftest *t = vf_selftest_begin(0, clips);
    t->graph.drops = true;
    return end_with_gradients(t, network(t));
}

typedef struct {
    int launches, products;
} counts;

static counts counted;

static bool count_launch(vf_gpu *gpu, const vf_launch *launch, vf_error *error) {
    (void)gpu, (void)launch, (void)error;
    counted.launches++;
    return true;
}

static vf_vendor_outcome count_product(vf_gpu *gpu, const vf_product *product, vf_error *error) {
    (void)gpu, (void)product, (void)error;
    counted.products++;
    return VF_VENDOR_DONE;
}

// Nothing is computed, so nothing need be compiled.
static counts counts_for(vf_tensor (*network)(vf_selftest *t), int clips) {
    vf_device device = connect_pocl();
    vf_driver driver = *device.driver;
    driver.launch = count_launch;
    driver.multiply = count_product;
    device.driver = &driver;
    device.libraries.are_forced = true;
    vf_selftest *t = step_of(network, clips);
    counted = (counts){0};
    run_on(&device, t, SCRATCH_BYTES);
    vf_selftest_free(t);
    vf_device_close(&device);
    return counted;
}

TEST(a_ragged_batch_takes_no_more_launches_than_one_clip) {
    counts one = counts_for(ragged_network, 1),
           more = counts_for(ragged_network, 2 * VF_LAUNCH_CLIPS);
    CHECK(counts_for(ragged_network, VF_LAUNCH_CLIPS).launches == one.launches);
    CHECK(one.launches < more.launches && more.launches < 2 * one.launches);
    CHECK(more.products == 3); // forward, to the input and to the kernel
}

enum { TURNS = 6, SEGMENT_FRAMES = 2 };

static vf_tensor lstm_network(vf_selftest *t) {
    enum { UNITS = 8, GATES = 4 * UNITS, STATE = 2 * UNITS, FRAMES = TURNS * SEGMENT_FRAMES };
    vf_graph *g = &t->graph;
    g->segment_frames = SEGMENT_FRAMES;
    vf_tensor x = vf_selftest_input(t, vf_even_shape(g, FRAMES, GATES));
    vf_tensor kernel = vf_selftest_weight(t, GATES, STATE, 0.3F), outputs = VF_NONE;
    vf_dropout_settings dropout = vf_dropout_site(g, 0.1F);
    vf_scan scan = vf_scan_begin(g, vf_shape_of(g, x));
    vf_scan_state lstm = vf_scan_add_state(&scan, vf_even_shape(g, 1, STATE));
    vf_tensor inputs = vf_detach(g, vf_scan_read(&scan, x));
    for (int frame = 0; frame < scan.frames; frame++) {
        // Without the ReLU, so small a layer would be fused and never reach a library.
        vf_tensor gates = vf_recurrent_linear(g, vf_leaky_relu(g, lstm.value, 0.5F), kernel);
        gates = vf_add(g, gates, vf_scan_frame(&scan, inputs, frame));
        lstm.value = vf_lstm_cell(g, gates, lstm.value, dropout, frame);
        vf_scan_set_frame(&scan, &outputs, frame, lstm.value);
    }
    vf_scan_carry(&scan, lstm);
    vf_tensor y = vf_scan_write(&scan, outputs);
    vf_scan_end(&scan);
    return y;
}

TEST(a_scan_over_clips_of_one_length_shares_launches_and_takes_the_products_of_one_clip) {
    counts one = counts_for(lstm_network, 1), more = counts_for(lstm_network, 2 * VF_LAUNCH_CLIPS);
    CHECK(more.launches < 2 * counts_for(lstm_network, VF_LAUNCH_CLIPS).launches);
    // A frame's goes forward, again, and back. The kernel's gradient takes one a turn.
    CHECK(more.products == one.products && one.products == TURNS * (3 * SEGMENT_FRAMES + 1));
}

// A driver that records and replays, as CUDA's does, on top of OpenCL's.
typedef enum { NO_FAULT, CANNOT_START, CANNOT_RECORD_A_PRODUCT, CANNOT_STOP, CANNOT_REPLAY } fault;

typedef struct {
    enum { LAUNCH, COPY, PRODUCT } kind;
    vf_launch launch;
    vf_product product;
    vf_pointer to, from;
    int64_t bytes;
    vf_fused_arguments fused; // a launch's own last only for the call
} command;

static struct {
    const vf_driver *real;
    fault fault;
    bool is_recording;
    int count, replays;
    command commands[200];
} recorder;

static bool submit(vf_gpu *gpu, const command *c, vf_error *error) {
    if (recorder.is_recording) {
        if (c->kind == PRODUCT && recorder.fault == CANNOT_RECORD_A_PRODUCT)
            return VF_FAIL(error, VF_FAILED, "cannot record a product");
        CHECK(recorder.count < VF_COUNT(recorder.commands));
        command *kept = &recorder.commands[recorder.count++];
        *kept = *c;
        if (c->launch.fused)
            kept->launch.fused = memcpy(&kept->fused, c->launch.fused, sizeof kept->fused);
        return true;
    }
    if (c->kind == PRODUCT)
        return recorder.real->multiply(gpu, &c->product, error) == VF_VENDOR_DONE;
    return c->kind == LAUNCH ? recorder.real->launch(gpu, &c->launch, error)
                             : recorder.real->copy(gpu, c->to, c->from, c->bytes, error);
}

static bool submit_launch(vf_gpu *gpu, const vf_launch *launch, vf_error *error) {
    return submit(gpu, &(command){LAUNCH, .launch = *launch}, error);
}

static bool submit_copy(vf_gpu *gpu, vf_pointer to, vf_pointer from, int64_t bytes,
                        vf_error *error) {
    return submit(gpu, &(command){COPY, .to = to, .from = from, .bytes = bytes}, error);
}

static vf_vendor_outcome submit_product(vf_gpu *gpu, const vf_product *product, vf_error *error) {
    return submit(gpu, &(command){PRODUCT, .product = *product}, error) ? VF_VENDOR_DONE
                                                                        : VF_VENDOR_FAILED;
}

static bool start_recording(vf_gpu *gpu) {
    (void)gpu;
    CHECK(!recorder.is_recording);
    recorder.count = 0;
    recorder.is_recording = recorder.fault != CANNOT_START;
    return recorder.is_recording;
}

static bool stop_recording(vf_gpu *gpu) {
    (void)gpu;
    CHECK(recorder.is_recording);
    recorder.is_recording = false;
    return recorder.fault != CANNOT_STOP;
}

static bool replay(vf_gpu *gpu, vf_error *error) {
    bool ok = recorder.fault != CANNOT_REPLAY || VF_FAIL(error, VF_FAILED, "cannot replay");
    for (int i = 0; ok && i < recorder.count; i++)
        ok = submit(gpu, &recorder.commands[i], error);
    recorder.replays++;
    return ok;
}

TEST(a_scan_replays_one_recorded_turn_and_runs_plainly_if_recording_fails) {
    vf_device device = connect_pocl();
    device.libraries.are_forced = true;
    vf_selftest *t = step_of(lstm_network, 3);
    vf_selftest_results want = run_checked(&device, t);

    vf_driver driver = *(recorder.real = device.driver);
    driver.launch = submit_launch;
    driver.copy = submit_copy;
    driver.multiply = submit_product;
    driver.start_recording = start_recording;
    driver.stop_recording = stop_recording;
    driver.replay = replay;
    device.driver = &driver;
    for (recorder.fault = NO_FAULT; recorder.fault < CANNOT_REPLAY; recorder.fault++) {
        recorder.replays = 0;
        vf_selftest_results got = run_on(&device, t, SCRATCH_BYTES);
        check_results(t, &got, &want, 0);
        CHECK(recorder.replays == (recorder.fault == NO_FAULT ? 2 * (TURNS - 1) : 0));
    }
    CHECK(!vf_selftest_run_on(t, vf_device_backend(&device, 1, &t->error), &want));
    CHECK_HAS(t->error.message, "cannot replay");
    vf_selftest_free(t);
    vf_device_close(&device);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_ragged_batch_takes_no_more_launches_than_one_clip),
        LIST(a_scan_over_clips_of_one_length_shares_launches_and_takes_the_products_of_one_clip),
        LIST(a_scan_replays_one_recorded_turn_and_runs_plainly_if_recording_fails),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
