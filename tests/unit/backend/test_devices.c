// Choosing, checking and budgeting a device, on PoCL. The driver's calls to OpenCL and CLBlast
// reach the functions below first, which count them, and can make the device small, a GPU, or
// faulty.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
#include <clblast_c.h>

#include "os/module.h"
#include "runtime/device_choice.h"
#include "support/pocl.h"
#include "voicefit.h"

#include <glob.h>

static struct {
    cl_ulong largest_buffer, total; // 0: as they are
    size_t longest_side;            // of a product whose copies fit CLBlast's workspace; 0: any
    bool is_gpu, skips_kernels, skips_products;
    int buffers, sources_compiled, waits, side_writes, launches, products;
    int64_t bytes_held, most_bytes_held;
    cl_command_queue computing_queue;
    int unflushed, most_unflushed;
    // With the first, the device reports its free memory. The second is taken by another program
    // once there has been a launch.
    int64_t context_bytes, foreign_bytes;
    bool has_context;
} spy;

#define REAL(library, function)        \
    static __typeof__(function) *real; \
    if (!real)                         \
    vf_library_function(library, #function, &real)
#define OPENCL "libOpenCL.so.1"

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info question, size_t room, void *answer,
                       size_t *size) {
    REAL(OPENCL, clGetDeviceInfo);
    cl_int status = real(device, question, room, answer, size);
    if (answer && question == CL_DEVICE_MAX_MEM_ALLOC_SIZE && spy.largest_buffer)
        *(cl_ulong *)answer = spy.largest_buffer;
    if (answer && question == CL_DEVICE_GLOBAL_MEM_SIZE && spy.total)
        *(cl_ulong *)answer = spy.total;
    if (answer && question == CL_DEVICE_TYPE && spy.is_gpu)
        *(cl_device_type *)answer = CL_DEVICE_TYPE_GPU;
    if (!answer || question != CL_DEVICE_GLOBAL_FREE_MEMORY_AMD || !spy.context_bytes)
        return status;
    int64_t used = spy.has_context * spy.context_bytes + (spy.launches ? spy.foreign_bytes : 0);
    *(size_t *)answer = (size_t)((4 * VF_GIB - used) / VF_KIB);
    return CL_SUCCESS;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count,
                           const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *data,
                           cl_int *status) {
    REAL(OPENCL, clCreateContext);
    spy.has_context = true;
    return real(properties, count, devices, notify, data, status);
}

cl_int clReleaseContext(cl_context context) {
    REAL(OPENCL, clReleaseContext);
    spy.has_context = false;
    return real(context);
}

cl_int clFlush(cl_command_queue queue) {
    REAL(OPENCL, clFlush);
    spy.unflushed = 0;
    return real(queue);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *status) {
    REAL(OPENCL, clCreateBuffer);
    CHECK(!spy.largest_buffer || size <= spy.largest_buffer);
    spy.buffers++;
    spy.bytes_held += (int64_t)size;
    spy.most_bytes_held = vf_max(spy.most_bytes_held, spy.bytes_held);
    return real(context, flags, size, host, status);
}

cl_int clReleaseMemObject(cl_mem buffer) {
    REAL(OPENCL, clReleaseMemObject);
    size_t size = 0;
    clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL);
    spy.bytes_held -= (int64_t)size;
    return real(buffer);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                     const size_t *sizes, cl_int *status) {
    REAL(OPENCL, clCreateProgramWithSource);
    spy.sources_compiled += !sizes; // CLBlast gives sizes with its own
    return real(context, count, texts, sizes, status);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t *start, const size_t *all, const size_t *group,
                              cl_uint count, const cl_event *after, cl_event *done) {
    REAL(OPENCL, clEnqueueNDRangeKernel);
    spy.computing_queue = queue;
    spy.launches++;
    spy.most_unflushed = (int)vf_max(spy.most_unflushed, ++spy.unflushed);
    return spy.skips_kernels ? CL_SUCCESS
                             : real(queue, kernel, rank, start, all, group, count, after, done);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, void *to, cl_uint count, const cl_event *after,
                           cl_event *done) {
    REAL(OPENCL, clEnqueueReadBuffer);
    spy.waits++;
    return real(queue, buffer, blocking, offset, size, to, count, after, done);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                            size_t size, const void *from, cl_uint count, const cl_event *after,
                            cl_event *done) {
    REAL(OPENCL, clEnqueueWriteBuffer);
    ++*(queue == spy.computing_queue ? &spy.waits : &spy.side_writes);
    return real(queue, buffer, blocking, offset, size, from, count, after, done);
}

CLBlastStatusCode CLBlastSGemmTempBufferSize(CLBlastLayout layout, CLBlastTranspose a_order,
                                             CLBlastTranspose b_order, size_t m, size_t n, size_t k,
                                             size_t a_offset, size_t a_stride, size_t b_offset,
                                             size_t b_stride, size_t c_offset, size_t c_stride,
                                             cl_command_queue *queue, size_t *bytes) {
    REAL("libclblast.so.1", CLBlastSGemmTempBufferSize);
    CLBlastStatusCode status = real(layout, a_order, b_order, m, n, k, a_offset, a_stride, b_offset,
                                    b_stride, c_offset, c_stride, queue, bytes);
    if (spy.longest_side && (m > spy.longest_side || n > spy.longest_side || k > spy.longest_side))
        *bytes = SIZE_MAX;
    return status;
}

CLBlastStatusCode CLBlastSgemmWithTempBuffer(CLBlastLayout layout, CLBlastTranspose a_order,
                                             CLBlastTranspose b_order, size_t m, size_t n, size_t k,
                                             float alpha, cl_mem a, size_t a_offset,
                                             size_t a_stride, cl_mem b, size_t b_offset,
                                             size_t b_stride, float beta, cl_mem c, size_t c_offset,
                                             size_t c_stride, cl_command_queue *queue,
                                             cl_event *done, cl_mem scratch) {
    REAL("libclblast.so.1", CLBlastSgemmWithTempBuffer);
    spy.products++;
    return spy.skips_products
               ? CLBlastSuccess
               : real(layout, a_order, b_order, m, n, k, alpha, a, a_offset, a_stride, b, b_offset,
                      b_stride, beta, c, c_offset, c_stride, queue, done, scratch);
}

enum { STEPS = 3 };

typedef struct {
    voicefit_status status;
    transcript said;
    voicefit_report report;
    double mel[STEPS + 1];
    int buffers[STEPS + 1], waits[STEPS + 1], side_writes[STEPS + 1]; // by the end of each step
} record;

static void note_report(void *context, const voicefit_report *report) {
    ((record *)context)->report = *report;
    spy.buffers = 0;
    spy.most_bytes_held = spy.bytes_held;
}

static bool note_step(void *context, const voicefit_progress *progress) {
    record *r = context;
    if (progress->event == VOICEFIT_STEP) {
        r->mel[progress->done] = progress->losses[2].value;
        r->buffers[progress->done] = spy.buffers;
        r->waits[progress->done] = spy.waits;
        r->side_writes[progress->done] = spy.side_writes;
    }
    return true;
}

// Trains a small model in this process, with more options as name, value, ..., null.
static record *train(const char *run, ...) {
    record *r = scratch_alloc(1, sizeof *r);
    voicefit_job *job = voicefit_job_new();
    const char *const usual[][2] = {{"config", "tiny"},
                                    {"batch-size", "2"},
                                    {"set", "segment_size=512"},
                                    {"set", "upsample_initial_channel=64"},
                                    {"steps", "3"},
                                    {"device", "opencl"}};
    for (int i = 0; i < VF_COUNT(usual); i++)
        CHECK(voicefit_job_set(job, usual[i][0], usual[i][1]) == VOICEFIT_OK);
    va_list more;
    va_start(more, run);
    for (const char *name = NULL; (name = va_arg(more, const char *));)
        r->status |= voicefit_job_set(job, name, va_arg(more, const char *));
    va_end(more);
    CHECK(r->status == VOICEFIT_OK);
    voicefit_job_on_message(job, note_message, &r->said);
    voicefit_job_on_report(job, note_report, r);
    voicefit_job_on_progress(job, note_step, r);
    r->status = voicefit_train(job, "hifigan", "d", run);
    note_message(&r->said, voicefit_job_error(job));
    voicefit_job_free(job);
    return r;
}

static void check_step(const record *got, const record *want, int step) {
    if (got->status != VOICEFIT_OK || want->mel[step] == 0)
        FAIL("%s%s", got->said.text, want->said.text);
    CHECK_NEAR(got->mel[step], want->mel[step], 2e-3 * want->mel[step]);
}

static int prepare(void **state) {
    memset(&spy, 0, sizeof spy);
    int status = enter_scratch(state);
    write_clips("d", 5, 0.1);
    return status;
}

// For the tests of a device's first use.
static int prepare_afresh(void **state) {
    const char *usual_cache = getenv("XDG_CACHE_HOME");
    int status = prepare(state);
    *state = format("%s", usual_cache ? usual_cache : "");
    char *here = realpath(".", NULL);
    setenv("XDG_CACHE_HOME", here, true);
    free(here);
    return status;
}

static int restore_cache(void **state) {
    setenv("XDG_CACHE_HOME", *state, true);
    return leave_scratch(state);
}

TEST(a_run_allocates_once_within_its_budget_and_waits_only_for_its_losses) {
    const record *want = train("on-cpu", "device", "cpu", NULL),
                 *r = train("run", "memory", "min", "no-spill", NULL, NULL);
    for (int step = 1; step <= STEPS; step++)
        check_step(r, want, step);
    CHECK(r->buffers[1] == 4 && spy.buffers == 4 &&
          spy.bytes_held == 0); // scratch, two inboxes, the arena
    CHECK(spy.most_bytes_held <= r->report.peak && r->report.peak <= r->report.budget);
    CHECK(r->report.peak - spy.most_bytes_held < 8 * VF_MIB);
    // Step 3's four inputs went in during step 2, so it reads only nine losses and the verdict.
    CHECK(r->side_writes[2] - r->side_writes[1] == 4 && r->side_writes[3] == r->side_writes[2]);
    CHECK(spy.launches > 100 && spy.most_unflushed <= 16);
    CHECK(r->waits[3] - r->waits[2] == 10);
    train("again", "memory", "min", "steps", "1", NULL); // these two spill
    train("again", "memory", "min", NULL);
    CHECK(same_bytes("run/checkpoints/step-3.safetensors", "again/checkpoints/step-3.safetensors"));
}

TEST(an_arena_split_over_several_buffers_gives_the_same_steps) {
    const record *whole = train("whole", "set", "discriminator_width=0.25", "steps", "2", NULL);
    spy.largest_buffer = 16 * VF_MIB;
    const record *split = train("split", "set", "discriminator_width=0.25", "steps", "2", NULL);
    CHECK(split->buffers[1] >= whole->buffers[1] + 3 && spy.most_bytes_held <= split->report.peak);
    check_step(split, whole, 2);
}

static vf_tensor wide_layer(vf_selftest *t) {
    enum { ROWS = 150, INS = 290, OUTS = 140 };
    vf_graph *g = &t->graph;
    vf_tensor x = vf_selftest_input(t, vf_even_shape(g, ROWS, INS));
    x = vf_affine(g, x, vf_selftest_weight(t, 1, INS, 1), VF_NONE);
    return vf_conv(g, x, vf_selftest_weight(t, OUTS, INS, 0.1F), VF_NONE,
                   (vf_geometry){.kernel_size = 1});
}

TEST(clblast_takes_in_blocks_a_product_whose_copies_would_not_fit) {
    vf_device device = connect_pocl();
    device.libraries.are_forced = true;
    vf_selftest *t = vf_selftest_begin(0, 2);
    spy.longest_side = 128;
    run_checked(&device, end_with_gradients(t, wide_layer(t)));
    CHECK(spy.products == 3 * (3 * 3 * 2)); // three products, of 300 by 290 by 140 in some order
    vf_selftest_free(t);
    vf_device_close(&device);
}

static record *train_a_step(const char *run, const char *memory) {
    spy.products = 0;
    return train(run, "steps", "1", "no-spill", NULL, "memory", memory, NULL);
}

TEST(a_library_is_given_only_memory_that_the_plan_leaves_and_can_be_turned_off) {
    const record *least = train_a_step("least", "min");
    CHECK(least->status == VOICEFIT_OK && spy.products == 0);
    setenv("VOICEFIT_GPU_LIBRARIES", "cublas,cuDNN", true);
    const record *without = train_a_step("without", "1G");
    CHECK(without->status == VOICEFIT_OK && spy.products == 0);
    setenv("VOICEFIT_GPU_LIBRARIES", "clblast,cublast", true);
    const record *refused = train_a_step("refused", "1G");
    unsetenv("VOICEFIT_GPU_LIBRARIES");
    CHECK(refused->status == VOICEFIT_BAD_INPUT);
    CHECK_HAS(refused->said.text, "Write none, or some of");

    const record *with = train_a_step("with", "1G");
    check_step(with, without, 1);
    CHECK(exists("with/libraries.jsonl") && !exists("least/libraries.jsonl"));
    CHECK(with->report.peak - without->report.peak == vf_device_families[1].scratch_bytes);
    CHECK(with->report.minimum == without->report.minimum);
    CHECK(spy.most_bytes_held <= with->report.peak);
}

TEST(a_run_starts_on_one_device_and_resumes_on_another) {
    const record *want = train("whole", "device", "cpu", NULL);
    CHECK(train("run", "steps", "1", "device", "cpu", NULL)->status == VOICEFIT_OK);
    check_step(train("run", "steps", "2", NULL), want, 2);
    check_step(train("run", "device", "cpu", NULL), want, 3);
}

TEST(a_budget_is_held_against_the_devices_memory_and_the_hosts) {
    const record *r = train("run", "host-memory", "100M", NULL);
    CHECK(r->status == VOICEFIT_NO_FIT);
    CHECK_HAS(r->said.text, "Give --host-memory");
    spy.total = 200 * VF_MIB;
    r = train("run", "memory", "1G", NULL);
    CHECK(r->status == VOICEFIT_NO_FIT && spy.buffers == 0 && !exists("run"));
    CHECK_HAS(r->said.text, "only 200.0 MiB is free on opencl:0");
}

TEST(the_host_stays_within_its_least_budget) {
    const char *flags = "hifigan d --config tiny --set segment_size=512 --device opencl "
                        "--host-memory min --steps 1";
    outcome run = voicefit_ok("train %s --out run", flags);
    CHECK(SANITIZED ||
          run.peak_bytes <=
              number_at(parse_json(voicefit_ok("plan %s --json", flags).out), "host_peak"));
}

TEST(a_faulty_vendor_routine_is_replaced_and_the_verdict_and_kernels_are_remembered) {
    const record *want = train("on-cpu", "device", "cpu", NULL);
    spy.skips_products = true;
    transcript said = {0};
    voicefit_job *job = voicefit_job_new();
    voicefit_job_on_message(job, note_message, &said);
    CHECK(voicefit_job_set(job, "device", "opencl") == VOICEFIT_OK &&
          voicefit_devices(job, true) == VOICEFIT_OK);
    voicefit_job_free(job);
    CHECK_HAS(said.text, "warning: CLBlast fails its check");
    spy.products = 0;
    const record *first = train("run", "steps", "1", NULL),
                 *second = train("run", "steps", "2", NULL);
    CHECK(!strstr(first->said.text, "checking") && spy.sources_compiled == 1 && !spy.products);
    check_step(first, want, 1);
    check_step(second, want, 2);

    glob_t found;
    CHECK(glob("voicefit/*.kernels", 0, NULL, &found) == 0);
    write_text(found.gl_pathv[0], "a damaged copy of the kernels");
    globfree(&found);
    check_step(train("run", NULL), want, 3);
    CHECK(spy.sources_compiled == 2);
}

TEST(a_device_that_computes_wrongly_is_refused) {
    spy.skips_kernels = true;
    const record *r = train("run", NULL);
    CHECK(r->status == VOICEFIT_BAD_INPUT && !exists("run"));
    CHECK_HAS(r->said.text, "computes wrongly");
    voicefit_job *job = voicefit_job_new();
    CHECK(voicefit_job_set(job, "device", "opencl") == VOICEFIT_OK &&
          voicefit_devices(job, true) == VOICEFIT_FAILED);
    voicefit_job_free(job);
}

TEST(a_context_is_measured_only_while_no_other_program_changes_the_free_memory) {
    const int64_t foreign[] = {0, VF_GIB, -48 * VF_MIB};
    spy.is_gpu = spy.skips_kernels = true;
    spy.context_bytes = 64 * VF_MIB;
    for (int i = 0; i < VF_COUNT(foreign); i++) {
        spy.launches = 0;
        spy.foreign_bytes = foreign[i];
        vf_device device;
        vf_error error = {0};
        CHECK_OK(vf_device_named(&device, "opencl", false, &error), error);
        vf_free(vf_test_device(&device, 1, false, &(vf_log){0}, &error));
        CHECK_OK(error.status == VF_OK && device.gpu, error);
        CHECK(device.context_bytes ==
              (foreign[i] ? device.family->context_allowance_bytes : 96 * VF_MIB));
        vf_device_close(&device);
    }
}

// Stands in for a GPU's device files and driver, which a test cannot make.
int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found) {
    REAL("libc.so.6", glob);
    return real(strstr(pattern, "/dev/") || strstr(pattern, "/etc/") ? "/" : pattern, flags,
                on_error, found);
}

static bool prefers_pocl(void) {
    vf_device device;
    for (int rank = 0; vf_device_preferred(&device, rank); rank++)
        if (strstr(device.facts.name, "pthread") || strstr(device.facts.name, "cpu-"))
            return true;
    return false;
}

TEST(a_processor_that_poses_as_a_device_is_never_the_default) {
    CHECK(!prefers_pocl());
    spy.is_gpu = true;
    CHECK(prefers_pocl());
}

TEST(an_absent_device_or_driver_says_what_to_install_or_choose) {
    CHECK_HAS(voicefit_ok("devices").out, "not a GPU");
    const char *const settings[][4] = {
        {"CUDA_VISIBLE_DEVICES", "", "cuda", "--device cpu"},
        {"UNUSED", "", "opencl:63", "`voicefit devices`"},
        {"OCL_ICD_VENDORS", "/nowhere", "opencl", "Install your card's"},
        {"VOICEFIT_MODULES", "/nowhere", "cuda", "make cuda"},
    };
    for (int i = 0; i < VF_COUNT(settings); i++) {
        const char *usual = getenv(settings[i][0]) ? format("%s", getenv(settings[i][0])) : NULL;
        setenv(settings[i][0], settings[i][1], true);
        outcome run = voicefit("train hifigan d --out run --device %s", settings[i][2]);
        outcome plan = voicefit("plan hifigan d --config v3 --device cuda --memory 4G --json");
        CHECK((usual ? setenv(settings[i][0], usual, true) : unsetenv(settings[i][0])) == 0 &&
              run.status == 2);
        CHECK_HAS(run.err, settings[i][3]);
        if (strcmp(settings[i][2], "cuda") != 0)
            continue;
        CHECK_HAS(plan.err, "allowing 640.0 MiB for the context");
        CHECK(plan.status == 0 && number_at(json_object_get(parse_json(plan.out), "ledger"),
                                            "runtime") >= 640 * VF_MIB + VF_REPLAY_BYTES);
    }
}

#define WITH_CLIPS(name) cmocka_unit_test_setup_teardown(name, prepare, leave_scratch)
#define AFRESH(name) cmocka_unit_test_setup_teardown(name, prepare_afresh, restore_cache)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        WITH_CLIPS(the_host_stays_within_its_least_budget),
        WITH_CLIPS(an_absent_device_or_driver_says_what_to_install_or_choose),
        WITH_CLIPS(a_run_allocates_once_within_its_budget_and_waits_only_for_its_losses),
        WITH_CLIPS(an_arena_split_over_several_buffers_gives_the_same_steps),
        WITH_CLIPS(clblast_takes_in_blocks_a_product_whose_copies_would_not_fit),
        WITH_CLIPS(a_library_is_given_only_memory_that_the_plan_leaves_and_can_be_turned_off),
        WITH_CLIPS(a_run_starts_on_one_device_and_resumes_on_another),
        WITH_CLIPS(a_budget_is_held_against_the_devices_memory_and_the_hosts),
        AFRESH(a_faulty_vendor_routine_is_replaced_and_the_verdict_and_kernels_are_remembered),
        AFRESH(a_device_that_computes_wrongly_is_refused),
        AFRESH(a_context_is_measured_only_while_no_other_program_changes_the_free_memory),
        WITH_CLIPS(a_processor_that_poses_as_a_device_is_never_the_default),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
