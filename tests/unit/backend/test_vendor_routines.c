// When a vendor's library is used, and what becomes of one that fails. The device is PoCL, and the
// library a stand-in that multiplies on the host, against a clock that only it and launches move.
#include "os/file.h"
#include "runtime/selftest/cases.h"
#include "support/pocl.h"

typedef enum { SOUND, ABSENT, BROKEN, DECLINING, IDLE, WRONG, VARYING } condition;

static struct {
    const vf_driver *real;
    vf_driver driver;
    condition condition;
    double product_seconds, clock, timer_start; // a launch takes one second
    int failing_product;                        // from 1; 0 if none fails
    int loads, products, bf16_products, timings;
    transcript said;
} vendor;

static vf_vendor_outcome load_library(vf_gpu *gpu, unsigned routine, int64_t *version,
                                      vf_error *why) {
    (void)gpu, (void)routine;
    vendor.loads++;
    *version = 1;
    if (vendor.condition == BROKEN)
        vf_error_set(why, VF_FAILED, "a part is missing");
    return vendor.condition == BROKEN   ? VF_VENDOR_FAILED
           : vendor.condition == ABSENT ? VF_VENDOR_DECLINED
                                        : VF_VENDOR_DONE;
}

static const float *fetch(vf_gpu *gpu, vf_pointer from, int rows, int columns, vf_type type) {
    vf_shape shape = vf_with_type(vf_shared_shape(rows, columns), type);
    void *packed = scratch_alloc(vf_shape_bytes(shape), 1);
    float *values = scratch_alloc(vf_elements(shape), sizeof *values);
    CHECK(vendor.real->read(gpu, from, packed, vf_shape_bytes(shape), &(vf_error){0}));
    vf_unpack(values, packed, shape);
    return values;
}

static float *product_of(vf_gpu *gpu, const vf_product *p) {
    vf_type type = p->precision == VF_PRECISION_BF16 ? VF_BF16 : VF_F32;
    const float *a = fetch(gpu, p->a, p->rows, p->depth, type);
    const float *b = fetch(gpu, p->b, p->depth, p->columns, type);
    float *c = scratch_alloc((int64_t)p->rows * p->columns, sizeof *c);
    for (int64_t row = 0, at = 0; row < p->rows; row++)
        for (int64_t column = 0; column < p->columns; column++, at++)
            for (int64_t k = p->depth; k--;) // in another order than our kernels
                c[at] += a[p->a_transposed ? k * p->rows + row : row * p->depth + k] *
                         b[p->b_transposed ? column * p->depth + k : k * p->columns + column];
    return c;
}

// A product that fails has already spoilt its result.
static vf_vendor_outcome multiply(vf_gpu *gpu, const vf_product *p, vf_error *why) {
    if (vendor.condition == DECLINING || vendor.condition == IDLE)
        return vendor.condition == IDLE ? VF_VENDOR_DONE : VF_VENDOR_DECLINED;
    bool fails = ++vendor.products == vendor.failing_product;
    vendor.bf16_products += p->precision == VF_PRECISION_BF16;
    vendor.clock += vendor.product_seconds;
    float *c = product_of(gpu, p);
    int64_t count = (int64_t)p->rows * p->columns;
    if (fails || vendor.condition == WRONG)
        c[count - 1] = fails ? NAN : c[count - 1] + 10;
    if (vendor.condition == VARYING && vendor.products % 2)
        c[0] *= 1.00001F;
    CHECK(vendor.real->write(gpu, p->c, c, count * (int64_t)sizeof *c, false, why));
    if (fails)
        vf_error_set(why, VF_FAILED, "an internal error");
    return fails ? VF_VENDOR_FAILED : VF_VENDOR_DONE;
}

// Staging is cheap beside a product on our own kernels.
static bool launch(vf_gpu *gpu, const vf_launch *l, vf_error *error) {
    vendor.clock += l->arguments.kernel_size ? 10 : 1;
    return vendor.real->launch(gpu, l, error);
}

static bool start_timer(vf_gpu *gpu, vf_error *error) {
    (void)gpu, (void)error;
    vendor.timer_start = vendor.clock;
    return true;
}

static bool stop_timer(vf_gpu *gpu, double *seconds, vf_error *error) {
    (void)gpu, (void)error;
    vendor.timings++;
    *seconds = vendor.clock - vendor.timer_start;
    return true;
}

enum { FAST = 1, SLOW = 100, FAST_BUT_FOR_STAGING = 9 };

// As a new process would have it. The user's cache and the run are folders in the scratch one.
static vf_device connect_with(condition fault, double seconds, const char *cache, const char *run) {
    vf_device device = connect_pocl();
    vf_error error = {0};
    CHECK_OK(vf_make_folders(run, &error), error);
    vf_choices_close(device.libraries.choices);
    device.libraries.choices = vf_choices_open(cache, &error);
    CHECK_OK(vf_keep_library_choices(&device, run, &error), error);

    memset(&vendor, 0, sizeof vendor);
    vendor.condition = fault;
    vendor.product_seconds = seconds;
    vendor.driver = *(vendor.real = device.driver);
    vendor.driver.launch = launch;
    vendor.driver.start_timer = start_timer;
    vendor.driver.stop_timer = stop_timer;
    vendor.driver.load_library = load_library;
    vendor.driver.multiply = multiply;
    device.driver = &vendor.driver;
    device.routines = VF_VENDOR_PRODUCTS;
    device.log = (vf_log){note_message, &vendor.said};
    return device;
}

enum { CHANNELS = 16, PRODUCTS = 6, SHAPES = 3 };

// Two residual layers with one weight, forward and backward. Every product has an operand to stage
// and an epilogue, and the weight's gradient is added to twice.
static vf_selftest *residual_layers(int clips, int rows) {
    vf_selftest *t = vf_selftest_begin(0, clips);
    vf_graph *g = &t->graph;
    vf_tensor weight = vf_selftest_weight(t, CHANNELS, CHANNELS, 0.3F);
    vf_tensor bias = vf_selftest_weight(t, 1, CHANNELS, 1);
    vf_tensor x = vf_selftest_input(t, vf_even_shape(g, rows, CHANNELS));
    x = vf_affine(g, x, vf_selftest_weight(t, 1, CHANNELS, 1), VF_NONE);
    for (int layer = 0; layer < 2; layer++)
        x = vf_add(
            g, vf_conv(g, vf_leaky_relu(g, x, 0.1F), weight, bias, (vf_geometry){.kernel_size = 1}),
            x);
    return end_with_gradients(t, x);
}

// How many products a step gives the library once it has nothing left to time.
static int products_in_a_step(vf_device *device, vf_selftest *t) {
    vf_selftest_results first = run_checked(device, t);
    vendor.products = vendor.timings = 0;
    vf_selftest_results second = run_checked(device, t);
    check_results(t, &second, &first, 0);
    CHECK(vendor.timings == 0);
    return vendor.products;
}

static int warnings(void) {
    int count = 0;
    for (const char *at = vendor.said.text; (at = strstr(at, "warning:")); at++)
        count++;
    return count;
}

TEST(a_library_takes_a_shape_only_if_it_is_faster_with_its_staging) {
    const int seconds[] = {FAST, SLOW, FAST_BUT_FOR_STAGING};
    vf_selftest *t = residual_layers(3, 20);
    for (int i = 0; i < VF_COUNT(seconds); i++) {
        vf_device device = connect_with(SOUND, seconds[i], NULL, format("run-%d", i));
        CHECK(products_in_a_step(&device, t) == (seconds[i] == FAST ? PRODUCTS : 0));
        vf_device_close(&device);
        CHECK(warnings() == 0 && vendor.loads == 1);
        CHECK_HAS(vendor.said.text, format("faster on %d,", seconds[i] == FAST ? SHAPES : 0));
    }
    vf_selftest_free(t);
}

TEST(lengths_within_a_power_of_two_are_timed_once) {
    vf_device device = connect_with(SOUND, FAST, NULL, "run");
    for (int rows = 32; rows < 128; rows += 16) {
        vf_selftest *t = residual_layers(1, rows);
        vendor.timings = 0;
        run_checked(&device, t);
        CHECK((vendor.timings > 0) == (rows == 32 || rows == 64));
        vf_selftest_free(t);
    }
    vf_device_close(&device);
}

TEST(the_first_timing_stands_for_other_runs_and_for_a_run_that_lost_the_cache) {
    const struct {
        const char *cache, *run;
        int seconds, products;
    } sessions[] = {{"cache", "first", FAST, PRODUCTS},      {"cache", "second", SLOW, PRODUCTS},
                    {"new-cache", "third", SLOW, 0},         {"new-cache", "first", SLOW, PRODUCTS},
                    {"new-cache", "second", SLOW, PRODUCTS}, {"cache", "third", FAST, 0}};
    vf_selftest *t = residual_layers(3, 20);
    for (int i = 0; i < VF_COUNT(sessions); i++) {
        vf_device device =
            connect_with(SOUND, sessions[i].seconds, sessions[i].cache, sessions[i].run);
        CHECK(products_in_a_step(&device, t) == sessions[i].products);
        vf_device_close(&device);
    }
    vf_selftest_free(t);
}

TEST(a_failure_in_any_product_costs_one_warning_and_lasts_for_that_run_only) {
    vf_selftest *t = residual_layers(3, 20);
    vf_device device = connect_with(SOUND, FAST, NULL, "sound");
    run_checked(&device, t);
    vf_device_close(&device);
    for (int failing = vendor.products; failing > 0; failing--) {
        device = connect_with(SOUND, FAST, format("cache-%d", failing), format("run-%d", failing));
        vendor.failing_product = failing;
        run_checked(&device, t);
        run_checked(&device, t);
        CHECK(vendor.products == failing && warnings() == 1);
        CHECK_HAS(vendor.said.text, "CLBlast fails on opencl:0 (an internal error)");
        vf_device_close(&device);
    }
    device = connect_with(SOUND, FAST, "cache-1", "run-1");
    CHECK(products_in_a_step(&device, t) == 0 && vendor.loads == 0);
    vf_device_close(&device);
    device = connect_with(SOUND, FAST, "cache-1", "another-run");
    CHECK(products_in_a_step(&device, t) == PRODUCTS);
    vf_device_close(&device);
    vf_selftest_free(t);
}

TEST(a_library_that_is_absent_broken_or_wrong_leaves_the_bits_of_our_own_kernels) {
    const char *const warning[] = {[BROKEN] = "a part is missing",
                                   [IDLE] = "numbers differ",
                                   [WRONG] = "numbers differ",
                                   [VARYING] = "numbers change"};
    vf_selftest *t = residual_layers(3, 20);
    vf_device device = connect_with(SOUND, FAST, NULL, "run");
    vf_selftest_results own = run_on(&device, t, 0);
    CHECK(vendor.loads == 0);
    vf_device_close(&device);
    for (condition fault = ABSENT; fault <= VARYING; fault++) {
        device = connect_with(fault, FAST, NULL, format("run-%d", fault));
        vf_selftest_results got = run_checked(&device, t);
        check_results(t, &got, &own, 0);
        vf_device_close(&device);
        CHECK(vendor.loads == 1 && warnings() == (warning[fault] != NULL));
        if (warning[fault] || fault == DECLINING)
            CHECK_HAS(vendor.said.text, warning[fault] ? warning[fault] : "declined 3");
    }
    vf_selftest_free(t);
}

TEST(a_batch_that_is_larger_than_the_scratch_goes_some_clips_at_a_time) {
    enum { CLIP_BYTES = sizeof(float) * 64 * CHANNELS };
    vf_selftest *t = residual_layers(7, 64);
    vf_selftest_results want = run_unplanned(t);
    vf_device device = connect_with(SOUND, FAST, NULL, "run");
    device.libraries.are_forced = true;
    for (int clips = 0; clips <= 40; clips += 8) {
        vendor.products = 0;
        vf_selftest_results got = run_on(&device, t, 1024 + (int64_t)clips * CLIP_BYTES);
        check_results(t, &got, &want, VF_CASE_TOLERANCE);
        CHECK(clips == 0   ? vendor.products == 0
              : clips < 32 ? vendor.products > PRODUCTS
                           : vendor.products == PRODUCTS);
    }
    vf_device_close(&device);
    vf_selftest_free(t);
}

TEST(bf16_factors_reach_a_library_as_they_are_only_with_tensor_cores) {
    int index = 0;
    while (strcmp(vf_case_name(index), "bf16 product") != 0)
        index++;
    for (int variant = 0; variant < 6; variant++) {
        vf_device device = connect_with(SOUND, FAST, NULL, format("run-%d", variant));
        device.facts.has_tensor_cores = variant % 2;
        vf_selftest *t = vf_case_build(index, variant, false);
        run_checked(&device, t);
        CHECK(warnings() == 0 && vf_library_of(&device, VF_VENDOR_PRODUCTS)->shapes_won > 0);
        CHECK(vendor.bf16_products == (variant % 2 ? vendor.products : 0));
        vf_selftest_free(t);
        vf_device_close(&device);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(a_library_takes_a_shape_only_if_it_is_faster_with_its_staging),
        LIST(lengths_within_a_power_of_two_are_timed_once),
        LIST(the_first_timing_stands_for_other_runs_and_for_a_run_that_lost_the_cache),
        LIST(a_failure_in_any_product_costs_one_warning_and_lasts_for_that_run_only),
        LIST(a_library_that_is_absent_broken_or_wrong_leaves_the_bits_of_our_own_kernels),
        LIST(a_batch_that_is_larger_than_the_scratch_goes_some_clips_at_a_time),
        LIST(bf16_factors_reach_a_library_as_they_are_only_with_tensor_cores),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
