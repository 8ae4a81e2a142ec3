// Lists and describes NVIDIA's cards, without making a context on any.
#include "backend/gpu/cuda/gpu.h"
#include "backend/gpu/cuda/images.h"
#include "backend/gpu/nvidia_memory.h"
#include "base/numbers.h"

#define DESCRIBING "describing the card"

enum { TURING = 75, AMPERE = 80 };

int vf_cuda_count(vf_error *error) {
    int count = 0;
    if (!vf_cuda_start(error))
        return -1;
    if (vf_cuda.cuDeviceGetCount(&count) == CUDA_SUCCESS && count > 0)
        return count;
    vf_error_set(error, VF_BAD_INPUT,
                 "CUDA finds no card. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES");
    return -1;
}

static bool ask(const vf_card *card, CUdevice_attribute question, int *answer, vf_error *error) {
    return vf_cuda_check(vf_cuda.cuDeviceGetAttribute(answer, question, card->device), DESCRIBING,
                         error);
}

static bool read_attributes(vf_card *card, vf_error *error) {
    int major = 0, minor = 0, integrated = 0;
    bool ok = ask(card, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major, error) &&
              ask(card, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor, error) &&
              ask(card, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &card->multiprocessors, error) &&
              ask(card, CU_DEVICE_ATTRIBUTE_INTEGRATED, &integrated, error);
    card->architecture = 10 * major + minor;
    card->is_integrated = integrated;
    return ok;
}

bool vf_cuda_card_at(int index, vf_card *card, vf_error *error) {
    *card = (vf_card){0};
    if (!vf_cuda_start(error))
        return false;
    CUresult status = vf_cuda.cuDeviceGet(&card->device, index);
    if (status == CUDA_SUCCESS)
        status = vf_cuda.cuDeviceGetName(card->name, sizeof card->name, card->device);
    if (status == CUDA_SUCCESS)
        status = vf_cuda.cuDeviceTotalMem(&card->total_bytes, card->device);
    if (status == CUDA_SUCCESS)
        status =
            vf_cuda.cuDeviceGetPCIBusId(card->pci_address, sizeof card->pci_address, card->device);
    if (status == CUDA_SUCCESS)
        status = vf_cuda.cuDriverGetVersion(&card->driver_version);
    return vf_cuda_check(status, DESCRIBING, error) && read_attributes(card, error);
}

bool vf_cuda_runs_on(int major, const vf_card *card) {
    return major <= card->driver_version / 1000 && (major < 13 || card->architecture >= TURING);
}

// A card that no kernels run on is still described. Opening it says what is wrong.
bool vf_cuda_describe(int index, vf_device_facts *facts, vf_error *error) {
    vf_card card;
    if (!vf_cuda_card_at(index, &card, error))
        return false;
    const vf_cuda_image *image = vf_cuda_image_for(card.architecture, card.name, &(vf_error){0});
    // NVML tells of the whole card, of which this may be a MIG slice.
    int64_t free_bytes = vf_min(vf_nvidia_free_bytes(card.pci_address), (int64_t)card.total_bytes);
    *facts = (vf_device_facts){.is_gpu = true,
                               .uses_host_memory = card.is_integrated,
                               .has_tensor_cores = image && image->architecture >= AMPERE,
                               .multiprocessors = card.multiprocessors,
                               .total_bytes = (int64_t)card.total_bytes,
                               .largest_buffer_bytes = INT64_MAX,
                               .free_bytes = free_bytes};
    snprintf(facts->name, sizeof facts->name, "%s", card.name);
    snprintf(facts->software, sizeof facts->software, "sm_%d, driver for CUDA %d.%d%s",
             card.architecture, card.driver_version / 1000, card.driver_version % 1000 / 10,
             image ? "" : ", no kernels");
    return true;
}
