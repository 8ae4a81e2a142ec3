// `devices`: lists them, and checks them on request.
#include "api/commands.h"
#include "runtime/device_choice.h"

typedef struct {
    voicefit_job *job;
    bool test;
    vf_resources room;
    vf_device usual;
    vf_error failure; // the first; the other devices still get their turn
} listing;

static void show(listing *l, vf_device *device) {
    const vf_device_facts *facts = &device->facts;
    char cores[32];
    snprintf(cores, sizeof cores, "%d cores", l->room.cores);
    voicefit_trial checks[VF_DEVICE_TEST_ITEMS];
    voicefit_device entry = {device->id, "this machine's processor", cores, vf_machine_bytes(),
                             l->room.bytes};
    if (device->family)
        entry = (voicefit_device){device->id,         facts->name,       facts->software,
                                  facts->total_bytes, facts->free_bytes, facts->is_gpu};
    entry.is_default = strcmp(device->id, l->usual.id) == 0;
    entry.checks = checks;

    vf_error fault = {0};
    vf_device_test *result =
        l->test ? vf_test_device(device, l->room.threads, true, &l->job->log, &fault) : NULL;
    for (int i = 0; result && i < VF_DEVICE_TEST_ITEMS; i++)
        if (result->names[i])
            checks[entry.check_count++] = (voicefit_trial){
                result->names[i], result->faults[i].status ? result->faults[i].message : NULL};
    if (l->test && !result)
        checks[entry.check_count++] = (voicefit_trial){"starting", fault.message};
    if (l->test && !(result && result->passed))
        vf_error_set(&l->failure, VF_FAILED,
                     "%s failed its test. Update its driver, or choose another --device.",
                     device->id);
    if (l->job->on_device)
        l->job->on_device(l->job->device_context, &entry);
    vf_free(result);
    vf_device_close(device);
}

static void show_family(listing *l, const vf_device_family *family) {
    vf_error why = {0};
    vf_device device;
    int count = vf_device_count(family, &why);
    if (!count)
        vf_logf(&l->job->log, "no %s device: %s.", family->name, why.message);
    for (int i = 0; i < count; i++)
        if (vf_device_at(&device, family, i, &l->failure))
            show(l, &device);
}

void vf_list_devices(voicefit_job *job, bool test) {
    listing l = {job, test, vf_available_resources("")};
    vf_device device = vf_cpu_device();
    vf_choose_device(&l.usual, NULL, false, &(vf_log){0}, &(vf_error){0});
    if (job->options.device && !vf_device_named(&device, job->options.device, false, &job->error))
        return;
    show(&l, &device);
    for (int f = 0; f < VF_FAMILY_COUNT && !job->options.device; f++)
        show_family(&l, &vf_device_families[f]);
    job->error = l.failure;
}
