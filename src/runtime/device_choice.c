#include "runtime/device_choice.h"

#include "base/strings.h"
#include "formats/json.h"
#include "os/file.h"
#include "os/system.h"

// A driver's own tables grow as it is used.
#define CONTEXT_MARGIN_BYTES (32 * VF_MIB)
// Free memory that moves by more than this has been used by another program.
#define STEADY_BYTES (16 * VF_MIB)
#define TEST_SCRATCH_BYTES (16 * VF_MIB)
#define HOST_MARGIN_SHARE 0.25
#define ROUNDING_BYTES (32 * VF_MIB)

enum { QUICK_VARIANTS = 2 };

static char *record_path(const vf_device *device, bool make_folder) {
    char *stem = vf_device_cache_path(device, make_folder);
    char *path = stem ? vf_format(&(vf_error){0}, "%s.json", stem) : NULL;
    vf_free(stem);
    return path;
}

// A record is only a shortcut: without one, the device is tested again.
static void save_result(const vf_device *device, bool passed, unsigned faulty_routines) {
    char *path = record_path(device, true);
    json_t *record =
        json_pack("{s:i, s:I, s:I}", "faulty_routines", (int)faulty_routines, "context_bytes",
                  (json_int_t)device->context_bytes, "host_bytes", (json_int_t)device->host_bytes);
    if (path && passed)
        vf_json_write(path, record, &(vf_error){0});
    else if (path)
        vf_remove_file(path);
    json_decref(record);
    vf_free(path);
}

static bool load_result(vf_device *device) {
    char *path = device->driver ? record_path(device, false) : NULL;
    json_t *record = path ? vf_json_read(path, &(vf_error){0}) : NULL;
    int faulty = 0;
    json_int_t context = 0, host = 0;
    bool known = json_unpack(record, "{s:i, s:I, s:I}", "faulty_routines", &faulty, "context_bytes",
                             &context, "host_bytes", &host) == 0 &&
                 context >= 0 && context < device->facts.total_bytes && host > 0 &&
                 host < 64 * VF_GIB;
    if (known) {
        device->routines &= ~(unsigned)faulty;
        device->context_bytes = context;
        device->host_bytes = host;
    }
    json_decref(record);
    vf_free(path);
    return known;
}

static int item_of(unsigned routine) {
    return VF_CASE_COUNT + (routine == VF_VENDOR_CONVOLUTIONS);
}

static bool run_case(vf_selftest *t, vf_device *device, int threads, vf_selftest_results *results) {
    vf_backend *backend = vf_device_backend(device, threads, &t->error);
    if (backend && device->libraries.are_forced)
        backend->scratch_bytes = vf_min(TEST_SCRATCH_BYTES, backend->chunk_bytes);
    int multiprocessors = device->facts.multiprocessors;
    device->facts.multiprocessors = VF_CASE_MULTIPROCESSORS;
    bool ok = vf_selftest_run_on(t, backend, results);
    device->facts.multiprocessors = multiprocessors;
    return ok;
}

static bool has_convolution(const vf_graph *graph) {
    for (int i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i].op == VF_OP_CONV ||
            graph->nodes.items[i].op == VF_OP_CONV_TRANSPOSE)
            return true;
    return false;
}

// Runs it twice, since a sum that varies would break resuming to the same bits.
static bool try_variant(vf_device *device, int threads, int index, int variant, vf_error *fault,
                        vf_error *error) {
    vf_selftest *t = vf_case_build(index, variant, false);
    vf_selftest_results want, got, again;
    bool applies = t && (!device->libraries.are_forced || has_convolution(&t->graph));
    bool ok = t && (!applies || vf_selftest_run_unplanned(t, &want));
    if (ok && applies &&
        !(run_case(t, device, threads, &got) &&
          vf_selftest_compare(t, &got, &want, VF_CASE_TOLERANCE) &&
          run_case(t, device, threads, &again) && vf_selftest_compare(t, &again, &got, 0)))
        vf_error_set(fault, t->error.status, "in a %s, %s", vf_case_name(index), t->error.message);
    if (t)
        vf_selftest_free(t);
    // A card that is full says nothing about whether it computes rightly.
    if (fault->status == VF_NO_FIT)
        return vf_propagate(error, fault);
    return ok || VF_FAIL(error, VF_NO_FIT, "the host has too little memory to check %s. Free some.",
                         device->id);
}

static bool try_case(vf_device *device, int threads, int index, bool thorough, vf_error *fault,
                     vf_error *error) {
    int64_t variants = vf_min(vf_case_variants(index), thorough ? INT64_MAX : QUICK_VARIANTS);
    for (int variant = 0; variant < variants && fault->status == VF_OK; variant++)
        if (!try_variant(device, threads, index, variant, fault, error))
            return false;
    return true;
}

// A library that is not installed takes itself out of use, and is not named.
static bool try_routine(vf_device *device, int threads, unsigned routine, vf_device_test *test,
                        vf_error *error) {
    vf_error *fault = &test->faults[item_of(routine)];
    bool ok = true;
    device->routines = routine;
    for (int index = 0; ok && device->routines && index < VF_CASE_COUNT; index++) {
        device->routines_run = 0;
        ok = try_case(device, threads, index, true, fault, error);
        if (device->routines_run || fault->status != VF_OK)
            test->names[item_of(routine)] = vf_library_name(device, routine);
    }
    return ok;
}

static bool try_libraries(vf_device *device, int threads, vf_device_test *test, unsigned *faulty,
                          vf_error *error) {
    unsigned offered = device->routines;
    bool ok = true;
    device->libraries.are_forced = true;
    for (unsigned routine = VF_VENDOR_PRODUCTS; ok && routine <= VF_VENDOR_CONVOLUTIONS;
         routine++) {
        const vf_error *fault = &test->faults[item_of(routine)];
        ok = !(offered & routine) || try_routine(device, threads, routine, test, error);
        if (ok && fault->status != VF_OK) {
            vf_logf(
                &device->log,
                "warning: %s fails its check on %s (%s). Voicefit's own kernels take its place.",
                vf_library_name(device, routine), device->id, fault->message);
            *faulty |= routine;
        }
    }
    device->libraries.are_forced = false;
    device->routines = offered & ~*faulty;
    return ok;
}

// Whether the device's free memory, once we have let go of ours, is what it was at first.
static bool was_left_alone(vf_device *device) {
    vf_device_facts now;
    vf_device_close(device);
    return device->driver->describe(device->index, &now, &(vf_error){0}) &&
           llabs(now.free_bytes - device->facts.free_bytes) <= STEADY_BYTES;
}

// Every kernel has run by now, and the arena is gone: what remains is the driver's. The figure is
// kept for good, so one that may count another program's memory leaves the allowance as it is.
static bool measure_context(vf_device *device, vf_error *error) {
    const vf_driver *driver = device->driver;
    int64_t used = driver->used_bytes(device->gpu);
    if (used <= 0)
        return true;
    if ((driver->counts_own_bytes && driver->counts_own_bytes(device->gpu)) ||
        was_left_alone(device))
        device->context_bytes = vf_round_up(used + CONTEXT_MARGIN_BYTES, ROUNDING_BYTES);
    else
        vf_logf(&device->log,
                "another program was using %s, so its context is allowed %s. `voicefit devices "
                "--test` measures it again.",
                device->id, vf_size_text(device->context_bytes).text);
    return vf_device_connect(device, error);
}

static void measure_host(vf_device *device) {
    int64_t resident = (int64_t)((1 + HOST_MARGIN_SHARE) * (double)vf_peak_resident_bytes());
    device->host_bytes = vf_max(device->host_bytes, vf_round_up(resident, ROUNDING_BYTES));
}

// The libraries come after the measuring, since their code stays in the context. Only a thorough
// test loads them: in a run, each is checked on the very shapes that it is to take.
static bool finish_gpu_test(vf_device *device, int threads, bool thorough, vf_device_test *test,
                            vf_error *error) {
    unsigned faulty = 0;
    if (!measure_context(device, error) ||
        (thorough && test->passed && !try_libraries(device, threads, test, &faulty, error)))
        return false;
    measure_host(device);
    save_result(device, test->passed, faulty);
    return true;
}

vf_device_test *vf_test_device(vf_device *device, int threads, bool thorough, const vf_log *log,
                               vf_error *error) {
    vf_device_test *test = vf_alloc(1, sizeof *test, error);
    bool ok = test && vf_device_connect(device, error), passed = true;
    device->log = *log;
    for (int index = 0; ok && index < VF_CASE_COUNT; index++) {
        ok = try_case(device, threads, index, thorough, &test->faults[index], error);
        test->names[index] = vf_case_name(index);
        test->passed = passed = passed && test->faults[index].status == VF_OK;
    }
    if (ok && (!device->family || finish_gpu_test(device, threads, thorough, test, error)))
        return test;
    vf_free(test);
    return NULL;
}

static bool verify_device(vf_device *device, bool connect, const vf_log *log, vf_error *error) {
    if (!device->family)
        return true;
    device->log = *log;
    if (load_result(device))
        return !connect || vf_device_connect(device, error);
    if (!connect) {
        if (device->facts.is_gpu)
            vf_logf(log, "allowing %s for the context of %s (%s). Its first use measures that.",
                    vf_size_text(device->context_bytes).text, device->id, device->facts.name);
        return true;
    }
    vf_logf(log, "checking %s (%s), once for this driver.", device->id, device->facts.name);
    vf_device_test *test = vf_test_device(device, 1, false, log, error);
    for (int index = 0; test && index < VF_CASE_COUNT; index++)
        if (test->faults[index].status != VF_OK)
            vf_error_set(
                error, VF_BAD_INPUT,
                "%s (%s) computes wrongly: %s. Update its driver, or choose another --device.",
                device->id, device->facts.name, test->faults[index].message);
    vf_free(test);
    return error->status == VF_OK;
}

bool vf_choose_device(vf_device *device, const char *name, bool connect, const vf_log *log,
                      vf_error *error) {
    if (!vf_check_library_names(error))
        return false;
    name = name ? name : vf_env("VOICEFIT_DEVICE");
    if (name && *name)
        return vf_device_named(device, name, !connect, error) &&
               verify_device(device, connect, log, error);
    for (int rank = 0; vf_device_preferred(device, rank); rank++) {
        vf_error fault = {0};
        if (verify_device(device, connect, log, &fault))
            return true;
        vf_logf(log, "passing over a GPU: %s", fault.message);
        vf_device_close(device);
    }
    return true;
}
