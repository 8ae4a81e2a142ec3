// The back end of any GPU, on top of its driver.
#include "backend/gpu/ops.h"
#include "base/memory.h"

// A driver may round each buffer up to a large page.
#define PAGE_BYTES (2 * VF_MIB)

enum { FEWEST_RECORDED_TURNS = 4 }; // recording costs more than a plain turn

typedef struct {
    vf_backend backend;
    vf_device *device;
    bool taken;
} gpu_backend;

static vf_device *device_of(const vf_backend *backend) {
    return ((const gpu_backend *)backend)->device;
}

static int64_t gpu_workspace_bytes(const vf_backend *backend, const vf_call *call) {
    return vf_gpu_workspace_floats(device_of(backend), call) * (int64_t)sizeof(float);
}

static bool gpu_take(vf_backend *backend, int64_t bytes, int64_t inbox_bytes, vf_error *error) {
    vf_device *device = device_of(backend);
    int count = VF_FIRST_CHUNK_BUFFER + (int)vf_ceil_div(bytes, backend->chunk_bytes);
    int64_t *sizes = vf_alloc(count, sizeof *sizes, error);
    if (!sizes)
        return false;
    sizes[0] = device->family->scratch_bytes;
    sizes[1] = sizes[2] = vf_max(inbox_bytes, sizeof(float));
    for (int i = VF_FIRST_CHUNK_BUFFER; i < count; bytes -= sizes[i++])
        sizes[i] = vf_min(bytes, backend->chunk_bytes);
    ((gpu_backend *)backend)->taken = true;
    bool ok = device->driver->allocate(device->gpu, sizes, count, error);
    vf_free(sizes);
    return ok;
}

static bool gpu_write(vf_backend *backend, vf_address to, const void *from, int64_t bytes,
                      vf_error *error) {
    vf_device *device = device_of(backend);
    return device->driver->write(device->gpu, vf_pointer_to(to), from, bytes, to.chunk < 0, error);
}

static bool gpu_read(vf_backend *backend, vf_address from, void *to, int64_t bytes,
                     vf_error *error) {
    vf_device *device = device_of(backend);
    return device->driver->read(device->gpu, vf_pointer_to(from), to, bytes, error);
}

static bool gpu_mark(vf_backend *backend, int number, vf_error *error) {
    vf_device *device = device_of(backend);
    return device->driver->mark(device->gpu, number, error);
}

static bool gpu_carry(vf_backend *backend, int mark, vf_address place, void *host, int64_t bytes,
                      bool to_host, vf_error *error) {
    vf_device *device = device_of(backend);
    return device->driver->carry(device->gpu, mark, vf_pointer_to(place), host, bytes, to_host,
                                 error);
}

static bool gpu_invite(vf_backend *backend, char ticket[VF_TICKET_BYTES], vf_error *error) {
    vf_device *device = device_of(backend);
    return device->driver->invite(device->gpu, ticket, error);
}

static bool gpu_join(vf_backend *backend, const char ticket[VF_TICKET_BYTES], int rank, int ranks,
                     vf_error *error) {
    vf_device *device = device_of(backend);
    return device->driver->join(device->gpu, ticket, rank, ranks, error);
}

static bool gpu_add_up(vf_backend *backend, int mark, vf_address place, int64_t floats,
                       vf_error *error) {
    vf_device *device = device_of(backend);
    return device->driver->add_up(device->gpu, mark, vf_pointer_to(place), floats, error);
}

static bool gpu_has_added_up(vf_backend *backend, vf_error *error) {
    vf_device *device = device_of(backend);
    return device->driver->has_added_up(device->gpu, error);
}

static const vf_bridge bridge = {gpu_invite, gpu_join, gpu_add_up, gpu_has_added_up};

static bool gpu_run(vf_backend *backend, const vf_call *call, vf_error *error) {
    return vf_gpu_run(device_of(backend), call, error);
}

// If this fails, nothing has been done, and a lasting fault will show again in a plain turn.
static bool record(vf_device *device, vf_turn *turn, void *context) {
    if (!device->driver->start_recording(device->gpu))
        return false;
    bool is_whole = turn(context, &(vf_error){0});
    return device->driver->stop_recording(device->gpu) && is_whole;
}

// The first turn is plain, since a vendor's library may load or allocate when it first meets a
// shape, which cannot be recorded.
static bool gpu_repeat(vf_backend *backend, int turns, vf_turn *turn, void *context,
                       vf_error *error) {
    vf_device *device = device_of(backend);
    bool ok = turn(context, error);
    bool recorded = ok && turns >= FEWEST_RECORDED_TURNS && record(device, turn, context);
    while (ok && --turns)
        ok = recorded ? device->driver->replay(device->gpu, error) : turn(context, error);
    return ok;
}

// Of a card that is only imagined, nothing speaks against it.
static bool gpu_has_native_bf16(vf_backend *backend) {
    const vf_device *device = device_of(backend);
    return !device->driver ||
           (device->facts.multiplies_bf16 && device->routines & VF_VENDOR_PRODUCTS);
}

static void gpu_close(vf_backend *backend) {
    vf_device *device = device_of(backend);
    if (((gpu_backend *)backend)->taken)
        device->driver->release(device->gpu);
    vf_free(backend);
}

vf_backend *vf_gpu_open(vf_device *device, vf_error *error) {
    gpu_backend *gpu = vf_alloc(1, sizeof *gpu, error);
    if (!gpu)
        return NULL;
    gpu->device = device;
    gpu->backend = (vf_backend){
        .name = device->id,
        .is_remote = true,
        // Whole pages, so that only the last chunk can be rounded up.
        .chunk_bytes = device->facts.largest_buffer_bytes / PAGE_BYTES * PAGE_BYTES,
        .runtime_bytes = device->context_bytes + device->family->replay_bytes +
                         VF_FIRST_CHUNK_BUFFER * PAGE_BYTES,
        .scratch_bytes = device->family->scratch_bytes,
        .workspace_bytes = gpu_workspace_bytes,
        .take = gpu_take,
        .write = gpu_write,
        .read = gpu_read,
        .run = gpu_run,
        .repeat = device->driver && device->driver->replay ? gpu_repeat : NULL,
        .mark = device->driver && device->driver->mark ? gpu_mark : NULL,
        .carry = device->driver && device->driver->carry ? gpu_carry : NULL,
        .has_native_bf16 = gpu_has_native_bf16,
        .close = gpu_close,
        .bridge = device->driver && device->driver->invite ? &bridge : NULL,
    };
    return &gpu->backend;
}
