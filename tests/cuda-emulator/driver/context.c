// The driver, its one card and that card's primary context.
#include "cuda-emulator/driver/context.h"

#include "base/numbers.h"
#include "cuda-emulator/device/memory.h"
#include "cuda-emulator/driver/copies.h"
#include "cuda-emulator/driver/report.h"
#include "cuda-emulator/driver/stream.h"

#include <stdio.h>
#include <string.h>

#define CONTEXT_BYTES (160 * VF_MIB)
#define PAGE_BYTES (2 * VF_MIB)

#define REQUIRE_CARD(device) \
    EMU_REQUIRE((device) == 0, CUDA_ERROR_INVALID_DEVICE, "there is no card %d", device)

static bool is_initialised;

static struct CUctx_st {
    int users;
    emu_object *objects;
} primary;

static _Thread_local CUcontext current;

bool emu_is_initialised(void) {
    return is_initialised;
}

bool emu_has_context(void) {
    return current && current->users;
}

int64_t emu_used_bytes(void) {
    int64_t bytes = primary.users ? CONTEXT_BYTES : 0;
    for (const emu_allocation *a = emu_allocations; a; a = a->next)
        bytes += vf_round_up((int64_t)a->bytes, PAGE_BYTES);
    return bytes;
}

void *emu_object_create(emu_kind kind, size_t bytes) {
    emu_object *object = emu_alloc(bytes);
    *object = (emu_object){primary.objects, kind};
    return primary.objects = object;
}

CUresult cuInit(unsigned Flags) {
    EMU_CALL(EMU_ANY_TIME);
    EMU_REQUIRE(Flags == 0, CUDA_ERROR_INVALID_VALUE, "its flags must be 0");
    is_initialised = true;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    EMU_CALL(EMU_ANY_TIME);
    *driverVersion = emu_settings.driver_version;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    EMU_CALL(EMU_AFTER_INIT);
    *count = 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    EMU_CALL(EMU_AFTER_INIT);
    REQUIRE_CARD(ordinal);
    *device = 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    EMU_CALL(EMU_AFTER_INIT);
    REQUIRE_CARD(dev);
    snprintf(name, (size_t)len, "emulated sm_%d", emu_settings.architecture);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev) {
    EMU_CALL(EMU_AFTER_INIT);
    REQUIRE_CARD(dev);
    snprintf(pciBusId, (size_t)len, EMU_BUS_ID);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
    EMU_CALL(EMU_AFTER_INIT);
    REQUIRE_CARD(dev);
    *bytes = (size_t)emu_settings.memory_bytes;
    return CUDA_SUCCESS;
}

static int attribute_of(CUdevice_attribute attribute) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return emu_settings.architecture / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return emu_settings.architecture % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return 28; // as an RTX 3060
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
        return false;
    default:
        emu_fault("the attribute %d is not emulated", attribute);
    }
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    EMU_CALL(EMU_AFTER_INIT);
    REQUIRE_CARD(dev);
    *pi = attribute_of(attrib);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    EMU_CALL(EMU_AFTER_INIT | EMU_ALLOCATES);
    REQUIRE_CARD(dev);
    if (emu_settings.memory_bytes < CONTEXT_BYTES)
        return CUDA_ERROR_OUT_OF_MEMORY;
    emu_count("contexts left", !primary.users++);
    *pctx = &primary;
    return CUDA_SUCCESS;
}

static void destroy_primary(void) {
    emu_close_streams();
    emu_release_all_memory();
    for (emu_object *object = primary.objects; object; object = object->next)
        object->kind = EMU_DEAD;
    emu_count("contexts left", -1);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
    EMU_CALL(EMU_AFTER_INIT);
    REQUIRE_CARD(dev);
    EMU_REQUIRE(primary.users, CUDA_ERROR_INVALID_CONTEXT, "the context has not been retained");
    if (--primary.users == 0)
        destroy_primary();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    EMU_CALL(EMU_AFTER_INIT);
    *pctx = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    EMU_CALL(EMU_AFTER_INIT);
    EMU_REQUIRE(!ctx || (ctx == &primary && primary.users), CUDA_ERROR_INVALID_CONTEXT,
                "the context has been released");
    current = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    EMU_CALL(EMU_IN_CONTEXT | EMU_OUTSIDE_CAPTURE);
    emu_count("waits", 1);
    emu_finish_all_work();
    return CUDA_SUCCESS;
}
