#include "backend/device.h"

#include "base/random.h"
#include "base/strings.h"
#include "os/file.h"
#include "os/module.h"
#include "os/path.h"
#include "os/system.h"
#include "os/team.h"

#define LIBRARY_VARIABLE "VOICEFIT_GPU_LIBRARIES"

#ifdef _WIN32
#define THEN_BUILD(commands) ""
#define CUDA_SIGNS "%SystemRoot%/System32/nvcuda.dll", "%SystemRoot%"
#define OPENCL_SIGNS "", "" // even the weakest graphics have a driver, so that is no sign
#else
#define THEN_BUILD(commands) "; then " commands ", if voicefit lacks the module"
#define CUDA_SIGNS "{/dev/nvidiactl,/dev/dxg,/proc/driver/nvidia}", "/" // dxg is WSL's
// A GPU, and a driver other than PoCL.
#define OPENCL_SIGNS \
    "/dev/{nvidiactl,dxg,kfd,mali*,dri/renderD*}", "/etc/OpenCL/vendors/{[!p],p[!o]}*.icd"
#endif

const vf_device_family vf_device_families[VF_FAMILY_COUNT] = {
    {"cuda",
     "Install NVIDIA's driver" THEN_BUILD("`make cuda`"),
     {CUDA_SIGNS},
     {"cuBLAS", "cuDNN"},
     .fused_ops = VF_CUDA_FUSED_OPS,
     .scratch_bytes = 256 * VF_MIB,
     .library_bytes = 512 * VF_MIB,
     .context_allowance_bytes = 640 * VF_MIB,
     .host_allowance_bytes = 1536 * VF_MIB,
     .replay_bytes = VF_REPLAY_BYTES,
     .nccl_bytes = 384 * VF_MIB},
    {"opencl",
     "Install your card's OpenCL driver" THEN_BUILD("`make deps` and `make`"),
     {OPENCL_SIGNS},
     {"CLBlast"},
     .fused_ops = VF_OPENCL_FUSED_OPS,
     .scratch_bytes = 128 * VF_MIB,
     .library_bytes = 32 * VF_MIB,
     .context_allowance_bytes = 256 * VF_MIB,
     .host_allowance_bytes = 768 * VF_MIB},
};

vf_device vf_cpu_device(void) {
    return (vf_device){.id = "cpu"};
}

static const vf_driver *load_driver(const vf_device_family *family, vf_error *why) {
    char cause[VF_MESSAGE_BYTES / 2];
    const vf_driver *driver =
        vf_module_symbol(family->name, "vf_module_driver", cause, sizeof cause);
    if (!driver)
        vf_error_set(why, VF_BAD_INPUT, "%s. %s", cause, family->remedy);
    else if (strcmp(driver->build, VF_GPU_BUILD) != 0)
        vf_error_set(why, VF_BAD_INPUT,
                     "its module is from another build of voicefit. Run `make` again");
    return why->status == VF_OK ? driver : NULL;
}

int vf_device_count(const vf_device_family *family, vf_error *why) {
    const vf_driver *driver = load_driver(family, why);
    return driver ? (int)vf_max(driver->count(why), 0) : 0;
}

// The routine that a family's library of this name supplies, or 0. The name ends at a comma.
static unsigned routine_named(const vf_device_family *family, const char *name) {
    size_t length = strcspn(name, ",");
    for (int i = 0; i < VF_VENDOR_ROUTINES && family->libraries[i]; i++)
        if (strlen(family->libraries[i]) == length &&
            vf_strncasecmp(name, family->libraries[i], length) == 0)
            return 1U << i;
    return 0;
}

// In a list with commas. Null after the last.
static const char *next_name(const char *name) {
    const char *comma = strchr(name, ',');
    return comma ? comma + 1 : NULL;
}

static unsigned allowed_routines(const vf_device_family *family) {
    const char *names = vf_env(LIBRARY_VARIABLE);
    if (!names || !*names)
        return VF_VENDOR_PRODUCTS | VF_VENDOR_CONVOLUTIONS;
    unsigned routines = 0;
    for (const char *name = names; name; name = next_name(name))
        routines |= routine_named(family, name);
    return routines;
}

bool vf_check_library_names(vf_error *error) {
    const char *names = vf_env(LIBRARY_VARIABLE);
    if (!names || !*names || strcmp(names, "none") == 0)
        return true;
    for (const char *name = names; name; name = next_name(name))
        if (!routine_named(&vf_device_families[0], name) &&
            !routine_named(&vf_device_families[1], name))
            return VF_FAIL(error, VF_BAD_INPUT,
                           "$" LIBRARY_VARIABLE " is \"%s\". Write none, or some of cublas, cudnn "
                           "and clblast with commas between them.",
                           names);
    return true;
}

static vf_device undescribed(const vf_device_family *family, int index) {
    vf_device device = {.family = family,
                        .index = index,
                        .routines = allowed_routines(family),
                        .context_bytes = family->context_allowance_bytes,
                        .host_bytes = family->host_allowance_bytes};
    snprintf(device.id, sizeof device.id, "%s:%d", family->name, index);
    return device;
}

bool vf_device_at(vf_device *device, const vf_device_family *family, int index, vf_error *error) {
    *device = undescribed(family, index);
    vf_error why = {0};
    const vf_driver *driver = device->driver = load_driver(family, &why);
    if (!driver)
        return vf_propagate(error, &why);
    if (!driver->describe(index, &device->facts, error))
        return false;
    device->routines &= (driver->multiply ? VF_VENDOR_PRODUCTS : 0) |
                        (driver->convolve ? VF_VENDOR_CONVOLUTIONS : 0);
    if (!device->facts.is_gpu) // whose driver's memory is all the host's
        device->context_bytes = 0;
    return true;
}

// Sets `index` to -1 if the name has none.
static const vf_device_family *parse_name(const char *name, int64_t *index) {
    for (int f = 0; f < VF_FAMILY_COUNT; f++) {
        if (!vf_starts_with(name, vf_device_families[f].name))
            continue;
        const char *rest = name + strlen(vf_device_families[f].name);
        *index = -1;
        if (!*rest || (*rest == ':' && vf_parse_integer(rest + 1, index) && *index >= 0))
            return &vf_device_families[f];
    }
    return NULL;
}

bool vf_is_device_name(const char *name) {
    int64_t index = 0;
    return strcmp(name, "cpu") == 0 || parse_name(name, &index);
}

// Passes over `*skip` real GPUs of the family, counting them off.
static bool find_gpu(vf_device *device, const vf_device_family *family, int *skip) {
    for (int i = 0, count = vf_device_count(family, &(vf_error){0}); i < count; i++)
        if (vf_device_at(device, family, i, &(vf_error){0}) && device->facts.is_gpu &&
            (*skip)-- == 0)
            return true;
    return false;
}

bool vf_device_named(vf_device *device, const char *name, bool may_imagine, vf_error *error) {
    *device = vf_cpu_device();
    if (!vf_is_device_name(name))
        return VF_FAIL(error, VF_BAD_INPUT,
                       "there is no device \"%s\". Write cpu, cuda[:N] or opencl[:N].", name);
    int64_t index = 0;
    const vf_device_family *family = parse_name(name, &index);
    if (!family)
        return true;
    vf_error why = {0};
    int count = vf_device_count(family, &why);
    if (!count && may_imagine && family == &vf_device_families[0]) {
        *device = undescribed(family, 0);
        device->facts =
            (vf_device_facts){"a card that is not here",         .is_gpu = true,
                              .has_tensor_cores = true,          .total_bytes = INT64_MAX / 2,
                              .largest_buffer_bytes = INT64_MAX, .free_bytes = VF_UNKNOWN_BYTES};
        return true;
    }
    if (!count)
        return VF_FAIL(error, VF_BAD_INPUT, "cannot use --device %s: %s, or choose --device cpu.",
                       name, why.message);
    if (index >= count)
        return VF_FAIL(
            error, VF_BAD_INPUT,
            "cannot use --device %s: the last one here is %s:%d. Choose from `voicefit devices`.",
            name, family->name, count - 1);
    return (index < 0 && find_gpu(device, family, &(int){0})) ||
           vf_device_at(device, family, (int)vf_max(index, 0), error);
}

bool vf_device_preferred(vf_device *device, int rank) {
    for (int f = 0; f < VF_FAMILY_COUNT; f++) {
        const vf_device_family *family = &vf_device_families[f];
        if (vf_any_path_matches(family->signs[0]) && vf_any_path_matches(family->signs[1]) &&
            find_gpu(device, family, &rank))
            return true;
    }
    *device = vf_cpu_device();
    return false;
}

const char *vf_device_of_rank(const char *name, int rank, char room[VF_DEVICE_ID_BYTES]) {
    vf_device device;
    int64_t index = -1;
    const vf_device_family *family = name                              ? parse_name(name, &index)
                                     : vf_device_preferred(&device, 0) ? device.family
                                                                       : NULL;
    int gpus = 0;
    while (family && index < 0 && find_gpu(&device, family, &(int){gpus}))
        gpus++;
    if (gpus < 2 || !find_gpu(&device, family, &(int){rank % gpus}))
        return name;
    return memcpy(room, device.id, sizeof device.id);
}

char *vf_device_cache_path(const vf_device *device, bool make_folder) {
    vf_error ignored = {0};
    char *folder = vf_cache_folder(&ignored);
    uint64_t key =
        vf_random(vf_random(vf_hash(device->facts.name), vf_hash(device->facts.software)),
                  vf_hash(VF_GPU_BUILD));
    char *path = folder && (!make_folder || vf_make_folders(folder, &ignored))
                     ? vf_format(&ignored, "%s/%s-%016" PRIx64, folder, device->family->name, key)
                     : NULL;
    vf_free(folder);
    return path;
}

bool vf_device_connect(vf_device *device, vf_error *error) {
    if (!device->family || device->gpu)
        return true;
    char *cache = vf_device_cache_path(device, true);
    vf_choices *choices = vf_choices_open(cache, error);
    device->gpu = choices ? device->driver->open(device->index, cache, error) : NULL;
    vf_free(cache);
    if (device->gpu)
        device->libraries.choices = choices;
    else
        vf_choices_close(choices);
    return device->gpu != NULL;
}

static void report_trials(const vf_device *device) {
    for (int i = 0; i < VF_VENDOR_ROUTINES; i++) {
        const vf_library *library = &device->libraries.of[i];
        if (library->shapes_tried)
            vf_logf(&device->log, "%s was tried on %s: it was faster on %d, and declined %d.",
                    device->family->libraries[i],
                    vf_counted(library->shapes_tried, 0, "new shape~").text, library->shapes_won,
                    library->shapes_declined);
    }
}

bool vf_device_enter(vf_device *device, int threads, vf_error *error) {
    if (device->gpu && device->driver->enter)
        device->driver->enter(device->gpu);
    return device->family || vf_team_start(threads, error);
}

void vf_device_close(vf_device *device) {
    if (!device->gpu)
        return;
    report_trials(device);
    device->driver->close(device->gpu);
    device->gpu = NULL;
    vf_choices_close(device->libraries.choices);
    device->libraries = (vf_libraries){0};
}

// Of a card that is only imagined, nothing speaks against it.
static bool has_a_library(const vf_device *device) {
    const vf_driver *driver = device->driver;
    for (unsigned routine = VF_VENDOR_PRODUCTS; routine <= VF_VENDOR_CONVOLUTIONS; routine++)
        if (device->routines & routine &&
            (!driver || !driver->has_library || driver->has_library(device->index, routine)))
            return true;
    return false;
}

void vf_admit_libraries(const vf_device *device, vf_backend *backend, int64_t spare_bytes) {
    const vf_device_family *family = device->family;
    if (!family || family->scratch_bytes > device->facts.largest_buffer_bytes)
        return;
    int64_t own_bytes = device->facts.is_gpu ? family->library_bytes : 0;
    if (family->scratch_bytes + own_bytes <= spare_bytes && has_a_library(device)) {
        backend->scratch_bytes = family->scratch_bytes;
        backend->runtime_bytes += own_bytes;
    }
}

bool vf_keep_library_choices(vf_device *device, const char *run_folder, vf_error *error) {
    return !device->gpu || vf_choices_keep_in(device->libraries.choices, run_folder, error);
}

vf_backend *vf_device_backend(vf_device *device, int threads, vf_error *error) {
    return device->family ? vf_gpu_open(device, error)
                          : vf_cpu_open((vf_cpu_options){.threads = threads}, error);
}
