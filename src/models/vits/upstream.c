// The files of VITS's other trainers and runtimes.
#include "models/vits/onnx_voice.h"
#include "models/vits/vits.h"

const vf_upstream_format vf_vits_upstream = {
    .signature_tensor = VITS_EMBEDDING,
    .items = (const vf_saved_item[]){{0}},
    .onnx = &vf_vits_onnx_form,
};
