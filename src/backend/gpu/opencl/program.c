// Compiles the kernels for a device, and keeps the result between runs. The cache is only ever a
// shortcut: whatever goes wrong with it, the source is compiled instead.
#include "backend/gpu/opencl/opencl.h"
#include "base/random.h"
#include "os/file.h"

#define LARGEST_BINARY_BYTES (256 * VF_MIB)

// A cached file begins with this, since some drivers crash on a damaged binary.
static uint64_t checksum(const unsigned char *bytes, size_t count) {
    uint64_t sum = count;
    for (size_t i = 0; i < count; i++)
        sum = vf_random(sum, bytes[i]);
    return sum;
}

static cl_int compile(const vf_gpu *gpu) {
    return clBuildProgram(gpu->program, 1, &gpu->device, "", NULL, NULL);
}

static bool load_cached(vf_gpu *gpu, const char *path) {
    vf_error ignored = {0};
    vf_file file;
    uint64_t sum = 0;
    bool found = vf_file_open(&file, path, &ignored) && file.bytes < LARGEST_BINARY_BYTES &&
                 vf_file_read(&file, 0, &sum, sizeof sum, &ignored);
    size_t bytes = found ? (size_t)file.bytes - sizeof sum : 0;
    unsigned char *binary = bytes ? vf_alloc((int64_t)bytes, 1, &ignored) : NULL;
    if (binary && vf_file_read(&file, sizeof sum, binary, (int64_t)bytes, &ignored) &&
        checksum(binary, bytes) == sum)
        gpu->program = clCreateProgramWithBinary(gpu->context, 1, &gpu->device, &bytes,
                                                 (const unsigned char *[]){binary}, NULL, NULL);
    vf_free(binary);
    vf_file_close(&file);
    if (gpu->program && compile(gpu) != CL_SUCCESS) {
        clReleaseProgram(gpu->program);
        gpu->program = NULL;
    }
    return gpu->program != NULL;
}

static void store_cached(const vf_gpu *gpu, const char *path) {
    vf_error ignored = {0};
    size_t bytes = 0;
    if (clGetProgramInfo(gpu->program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL) !=
            CL_SUCCESS ||
        !bytes)
        return;
    unsigned char *binary = vf_alloc((int64_t)bytes, 1, &ignored);
    vf_file file = {0};
    if (binary && clGetProgramInfo(gpu->program, CL_PROGRAM_BINARIES, sizeof binary, &binary,
                                   NULL) == CL_SUCCESS) {
        uint64_t sum = checksum(binary, bytes);
        if (vf_file_create(&file, path, &ignored) &&
            vf_file_append_bytes(&file, &sum, sizeof sum, &ignored) &&
            vf_file_append_bytes(&file, binary, (int64_t)bytes, &ignored))
            vf_file_commit(&file, &ignored);
    }
    vf_file_close(&file);
    vf_free(binary);
}

static bool report_failure(const vf_gpu *gpu, cl_int status, vf_error *error) {
    size_t bytes = 0;
    clGetProgramBuildInfo(gpu->program, gpu->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = vf_alloc((int64_t)bytes + 1, 1, error);
    if (log) {
        clGetProgramBuildInfo(gpu->program, gpu->device, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
        vf_error_set(error, VF_FAILED,
                     "the device's OpenCL compiler rejects voicefit's kernels (error %d). Update "
                     "its driver, or choose --device cpu. It says: %.1200s",
                     (int)status, log);
    }
    vf_free(log);
    return false;
}

static bool compile_source(vf_gpu *gpu, vf_error *error) {
    cl_int status = CL_SUCCESS;
    gpu->program = clCreateProgramWithSource(
        gpu->context, 1, (const char *[]){(const char *)vf_opencl_source}, NULL, &status);
    if (!vf_opencl_check(status, "loading the kernels", error))
        return false;
    status = compile(gpu);
    return status == CL_SUCCESS || report_failure(gpu, status, error);
}

bool vf_opencl_build(vf_gpu *gpu, const char *cache, vf_error *error) {
    char *path = cache ? vf_format(&(vf_error){0}, "%s.kernels", cache) : NULL;
    bool cached = path && load_cached(gpu, path), ok = cached || compile_source(gpu, error);
    if (ok && path && !cached)
        store_cached(gpu, path);
    vf_free(path);
    return ok;
}
