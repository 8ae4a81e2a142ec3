#include "runtime/device_choice.h"

#include "base/strings.h"
#include "formats/json.h"
#include "os/file.h"
#include "os/system.h"

// Libraries load more kernels for shapes that the self-test did not have.
#define CONTEXT_MARGIN_BYTES (96 * VF_MIB)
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
static void save_result(const vf_device *device, bool passed) {
    char *path = record_path(device, true);
    json_t *record =
        json_pack("{s:i, s:I, s:I}", "routines", (int)device->routines, "context_bytes",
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
    int routines = 0;
    json_int_t context = 0, host = 0;
    bool known = json_unpack(record, "{s:i, s:I, s:I}", "routines", &routines, "context_bytes",
                             &context, "host_bytes", &host) == 0 &&
                 context >= 0 && context < device->facts.total_bytes && host > 0 &&
                 host < 64 * VF_GIB;
    if (known) {
        device->routines &= (unsigned)routines;
        device->context_bytes = context;
        device->host_bytes = host;
    }
    json_decref(record);
    vf_free(path);
    return known;
}

static const char *library_of(const vf_device *device, unsigned routine) {
    return routine == VF_VENDOR_PRODUCTS ? device->family->product_library
                                         : device->family->convolution_library;
}

static int item_of(unsigned routine) {
    return VF_CASE_COUNT + (routine == VF_VENDOR_CONVOLUTIONS);
}

// Runs a trial twice, since a sum that varies would break resuming to the same bits.
static void try_once(vf_selftest *t, vf_device *device, int threads,
                     const vf_selftest_results *want, const char *name, vf_error *fault) {
    vf_selftest_results got, again;
    if (fault->status == VF_OK &&
        !(vf_selftest_run_on(t, vf_device_backend(device, threads, &t->error), &got) &&
          vf_selftest_compare(t, &got, want, VF_CASE_TOLERANCE) &&
          vf_selftest_run_on(t, vf_device_backend(device, threads, &t->error), &again) &&
          vf_selftest_compare(t, &again, &got, 0)))
        vf_error_set(fault, t->error.status, "in a %s, %s", name, t->error.message);
    t->error = (vf_error){0};
}

static bool try_variant(vf_device_test *test, vf_device *device, int threads, int index,
                        int variant, vf_error *error) {
    vf_selftest *t = vf_case_build(index, variant, false);
    vf_selftest_results want;
    bool ok = t && vf_selftest_run_unplanned(t, &want);
    unsigned offered = device->routines;
    // First its own kernels, then each of the vendor's routines alone.
    for (unsigned routine = 0; ok && routine <= VF_VENDOR_CONVOLUTIONS; routine++) {
        device->routines = routine;
        if (!routine || (offered & routine && test->faults[index].status == VF_OK))
            try_once(t, device, threads, &want, vf_case_name(index),
                     &test->faults[routine ? item_of(routine) : index]);
    }
    device->routines = offered;
    if (t)
        vf_selftest_free(t);
    return ok || VF_FAIL(error, VF_NO_FIT, "the host has too little memory to check %s. Free some.",
                         device->id);
}

static void check_routines(vf_device_test *test, vf_device *device, const vf_log *log) {
    for (unsigned routine = VF_VENDOR_PRODUCTS; routine <= VF_VENDOR_CONVOLUTIONS; routine++) {
        const vf_error *fault = &test->faults[item_of(routine)];
        if (fault->status != VF_OK)
            vf_logf(
                log,
                "warning: %s fails its check on %s (%s). Voicefit's own kernels take its place.",
                library_of(device, routine), device->id, fault->message);
        if (fault->status != VF_OK || device->routines_run & routine)
            test->names[item_of(routine)] = library_of(device, routine);
        // One that declined everything is unproven.
        if (fault->status != VF_OK || !(device->routines_run & routine))
            device->routines &= ~routine;
    }
}

// Every kernel has run by now, and the arena is gone: what remains is the driver's.
static void measure(vf_device *device) {
    int64_t used = device->driver->used_bytes(device->gpu);
    if (used > 0)
        device->context_bytes = vf_round_up(used + CONTEXT_MARGIN_BYTES, ROUNDING_BYTES);
    int64_t resident = (int64_t)((1 + HOST_MARGIN_SHARE) * (double)vf_peak_resident_bytes());
    device->host_bytes = vf_max(device->host_bytes, vf_round_up(resident, ROUNDING_BYTES));
}

vf_device_test *vf_test_device(vf_device *device, int threads, bool thorough, const vf_log *log,
                               vf_error *error) {
    vf_device_test *test = vf_alloc(1, sizeof *test, error);
    bool ok = test && vf_device_connect(device, error), passed = true;
    for (int index = 0; ok && index < VF_CASE_COUNT; index++) {
        int variants = thorough ? vf_case_variants(index)
                                : (int)vf_min(QUICK_VARIANTS, vf_case_variants(index));
        for (int variant = 0; ok && variant < variants; variant++)
            ok = try_variant(test, device, threads, index, variant, error);
        test->names[index] = vf_case_name(index);
        passed = passed && test->faults[index].status == VF_OK;
    }
    // A card that is full says nothing about whether it computes rightly.
    for (int item = 0; ok && item < VF_DEVICE_TEST_ITEMS; item++)
        ok = test->faults[item].status != VF_NO_FIT ||
             VF_FAIL(error, VF_NO_FIT, "%s", test->faults[item].message);
    if (!ok) {
        vf_free(test);
        return NULL;
    }
    test->passed = passed;
    if (device->family) {
        check_routines(test, device, log);
        measure(device);
        save_result(device, passed);
    }
    return test;
}

static bool verify_device(vf_device *device, bool connect, const vf_log *log, vf_error *error) {
    if (!device->family)
        return true;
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
