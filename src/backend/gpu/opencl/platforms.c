// Lists and describes OpenCL devices, without making a context on any.
#include "backend/gpu/nvidia_memory.h"
#include "backend/gpu/opencl/opencl.h"
#include "base/numbers.h"

#include <CL/cl_ext.h>

#ifdef VF_HAS_CLBLAST
#define LIBRARIES ", CLBlast " VF_HAS_CLBLAST
#else
#define LIBRARIES ""
#endif

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64 };

// From cl_nv_device_attribute_query, which older headers have only in part.
enum { PCI_BUS_NV = 0x4008, PCI_SLOT_NV = 0x4009, PCI_DOMAIN_NV = 0x400A };

bool vf_opencl_check(cl_int status, const char *action, vf_error *error) {
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY)
        return VF_FAIL(
            error, VF_NO_FIT,
            "OpenCL ran out of memory while %s. Close other programs that use the device, or "
            "give a smaller --memory.",
            action);
    return status == CL_SUCCESS ||
           VF_FAIL(error, VF_FAILED,
                   "OpenCL failed with error %d while %s. Check the device with `voicefit devices "
                   "--test`, update its driver, or choose --device cpu.",
                   (int)status, action);
}

static int list_devices(cl_device_id devices[MAX_DEVICES]) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0, count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return 0;
    for (cl_uint p = 0; p < platform_count && p < MAX_PLATFORMS && count < MAX_DEVICES; p++) {
        cl_uint found = 0;
        if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_DEVICES - count, devices + count,
                           &found) == CL_SUCCESS)
            count = (cl_uint)vf_min(count + found, MAX_DEVICES);
    }
    return (int)count;
}

int vf_opencl_count(vf_error *error) {
    cl_device_id devices[MAX_DEVICES];
    int count = list_devices(devices);
    if (count)
        return count;
    vf_error_set(
        error, VF_BAD_INPUT,
        "no OpenCL driver offers a device. Install your card's (mesa-opencl-icd or ROCm for AMD, "
        "intel-opencl-icd, nvidia-opencl-icd)");
    return -1;
}

cl_device_id vf_opencl_device(int index, vf_error *error) {
    cl_device_id devices[MAX_DEVICES];
    if (index < list_devices(devices))
        return devices[index];
    vf_opencl_check(CL_DEVICE_NOT_FOUND, "finding the device", error);
    return NULL;
}

#define ASK(device, question, answer) \
    (clGetDeviceInfo(device, question, sizeof(answer), &(answer), NULL) == CL_SUCCESS)

// OpenCL itself has no way to ask, but two vendors do.
int64_t vf_opencl_free_bytes(cl_device_id device) {
    size_t kibibytes[4] = {0};
    if (ASK(device, CL_DEVICE_GLOBAL_FREE_MEMORY_AMD, kibibytes) && kibibytes[0])
        return (int64_t)kibibytes[0] * VF_KIB;
    cl_uint domain = 0, bus = 0, param = 0;
    if (!ASK(device, PCI_BUS_NV, bus) || !ASK(device, PCI_SLOT_NV, param))
        return VF_UNKNOWN_BYTES;
    if (!ASK(device, PCI_DOMAIN_NV, domain))
        domain = 0;
    char address[32];
    snprintf(address, sizeof address, "%04x:%02x:%02x.%x", domain, bus, param >> 3, param & 7);
    return vf_nvidia_free_bytes(address);
}

bool vf_opencl_describe(int index, vf_device_facts *facts, vf_error *error) {
    cl_device_id device = vf_opencl_device(index, error);
    char name[1024], version[1024];
    cl_device_type type = 0;
    cl_ulong total = 0, largest = 0;
    cl_uint units = 0;
    cl_bool unified = CL_FALSE;
    if (!device ||
        !(ASK(device, CL_DEVICE_NAME, name) && ASK(device, CL_DRIVER_VERSION, version) &&
          ASK(device, CL_DEVICE_TYPE, type) && ASK(device, CL_DEVICE_GLOBAL_MEM_SIZE, total) &&
          ASK(device, CL_DEVICE_MAX_COMPUTE_UNITS, units) &&
          ASK(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest)))
        return vf_opencl_check(CL_INVALID_DEVICE, "describing the device", error);
    bool is_processor = type & CL_DEVICE_TYPE_CPU;
    *facts = (vf_device_facts){
        .is_gpu = (type & CL_DEVICE_TYPE_GPU) && !is_processor,
        .uses_host_memory =
            is_processor || (ASK(device, CL_DEVICE_HOST_UNIFIED_MEMORY, unified) && unified),
        .multiprocessors = (int)units,
        .total_bytes = (int64_t)total,
        .largest_buffer_bytes = (int64_t)largest,
        .free_bytes = vf_opencl_free_bytes(device),
    };
    snprintf(facts->name, sizeof facts->name, "%.127s", name);
    snprintf(facts->software, sizeof facts->software, "driver %.200s" LIBRARIES, version);
    return true;
}
