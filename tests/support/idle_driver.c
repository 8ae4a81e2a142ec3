#include "support/idle_driver.h"

static bool allocate(vf_gpu *gpu, const int64_t *sizes, int count, vf_error *error) {
    (void)gpu, (void)sizes, (void)count, (void)error;
    return true;
}

static void release(vf_gpu *gpu) {
    (void)gpu;
}

static bool write_nothing(vf_gpu *gpu, vf_pointer to, const void *from, int64_t bytes,
                          bool alongside, vf_error *error) {
    (void)gpu, (void)to, (void)from, (void)bytes, (void)alongside, (void)error;
    return true;
}

static bool read_zeros(vf_gpu *gpu, vf_pointer from, void *to, int64_t bytes, vf_error *error) {
    (void)gpu, (void)from, (void)error;
    memset(to, 0, (size_t)bytes);
    return true;
}

vf_driver idle_driver(void) {
    return (vf_driver){
        .allocate = allocate, .release = release, .write = write_nothing, .read = read_zeros};
}
