// Finds the device that a name such as "cuda:1" stands for, loading its driver on demand.
#pragma once

#include "backend/backend.h"
#include "backend/gpu/choices.h"
#include "backend/gpu/driver.h"

// What is known of a family of devices without its driver, and so without a card.
typedef struct {
    const char *name, *remedy; // the second: what to install
    const char *signs[2];      // patterns of paths that all exist where such a GPU could be used
    const char *libraries[VF_VENDOR_ROUTINES]; // of products, and of convolutions; may be null
    int64_t scratch_bytes, library_bytes;      // for those, and for their own code and tables
    int64_t context_allowance_bytes, host_allowance_bytes; // until they have been measured
    int64_t replay_bytes; // for a scan's iteration, beside the context
    int64_t nccl_bytes;   // for the NCCL communicator; as much again on the host
    int fused_ops;        // that one launch has room for
} vf_device_family;

enum { VF_FAMILY_COUNT = 2, VF_DEVICE_ID_BYTES = 24 };
extern const vf_device_family vf_device_families[VF_FAMILY_COUNT];

typedef struct {
    bool is_loaded;
    int64_t version;
    int shapes_tried, shapes_won, shapes_declined; // since the device was connected
} vf_library;

typedef struct {
    vf_library of[VF_VENDOR_ROUTINES];
    vf_choices *choices;   // once connected
    int64_t scratch_bytes; // beside the present arena; without any, no library is used
    bool are_forced;       // for a test: they take all that they can, and a failure is an error
    bool is_recording;
} vf_libraries;

typedef struct {
    char id[VF_DEVICE_ID_BYTES];
    const vf_device_family *family; // null for the CPU
    const vf_driver *driver;        // null for the CPU, and for a card that is only imagined
    int index;
    vf_device_facts facts;
    vf_gpu *gpu; // once connected

    vf_log log;

    unsigned routines, routines_run; // the vendor's routines in use, and those called so far
    vf_libraries libraries;
    int64_t context_bytes; // what the driver holds on the device
    int64_t host_bytes;    // and on the host
} vf_device;

static inline vf_library *vf_library_of(vf_device *device, unsigned routine) {
    return &device->libraries.of[routine == VF_VENDOR_CONVOLUTIONS];
}

static inline const char *vf_library_name(const vf_device *device, unsigned routine) {
    return device->family->libraries[routine == VF_VENDOR_CONVOLUTIONS];
}

vf_device vf_cpu_device(void);

// How many devices the family has. When there are none, `why` has the reason and the remedy.
int vf_device_count(const vf_device_family *family, vf_error *why);
bool vf_device_at(vf_device *device, const vf_device_family *family, int index, vf_error *error);

// `name` is cpu, FAMILY or FAMILY:N. FAMILY alone is its first real GPU, or else its first device.
// With `may_imagine`, CUDA without a card gives a device that can be planned for but not connected.
bool vf_device_named(vf_device *device, const char *name, bool may_imagine, vf_error *error);
bool vf_is_device_name(const char *name);

// Real GPU number `rank` in order of preference. False when there are no more. Loads a driver only
// where there are signs of its GPUs, so that a CPU run elsewhere carries none of its memory.
bool vf_device_preferred(vf_device *device, int rank);

// The name of the device that a machine's rank number `rank` takes, if `name` leaves that open: the
// GPUs of its family, or of the preferred one if it is null, go round. Otherwise `name` itself.
const char *vf_device_of_rank(const char *name, int rank, char room[VF_DEVICE_ID_BYTES]);

// A path, without an ending, for what is remembered about this device with this software. Null if
// the user has no cache folder. For vf_free.
char *vf_device_cache_path(const vf_device *device, bool make_folder);

bool vf_device_connect(vf_device *device, vf_error *error);
// Lets this thread compute on a device that another may have connected. `threads` is for the CPU.
bool vf_device_enter(vf_device *device, int threads, vf_error *error);
void vf_device_close(vf_device *device);

// The device must outlive it, and be connected before its arena is taken.
vf_backend *vf_device_backend(vf_device *device, int threads, vf_error *error);
vf_backend *vf_gpu_open(vf_device *device, vf_error *error);

// Fails if $VOICEFIT_GPU_LIBRARIES, which limits the libraries in use, names an unknown one.
bool vf_check_library_names(vf_error *error);
// Lets the vendor's libraries work for a back end whose arena is yet to be taken, if they fit into
// what its plan leaves of the budget. Its figures then count them.
void vf_admit_libraries(const vf_device *device, vf_backend *backend, int64_t spare_bytes);
// Keeps the choices between those and our kernels with a run, so that it resumes to the same bits.
bool vf_keep_library_choices(vf_device *device, const char *run_folder, vf_error *error);
