// Coqui's files: the published model.pth, and its trainer's checkpoint_N.pth and best_model.pth.
#include "base/strings.h"
#include "models/xtts/xtts.h"

static const vf_saved_item items[] = {{VF_SAVED_WEIGHTS, VF_MAIN_FILE, "model", {""}}, {0}};

// The trainer wraps the model. Generation leaves other names for the GPT's weights behind.
static bool rename_upstream(vf_tensor_file *weights, vf_error *error) {
    if (!vf_tensor_file_find(weights, "xtts.gpt.text_head.weight") &&
        !vf_tensor_file_find(weights, "gpt.text_head.weight"))
        return true;
    return vf_tensor_file_rename(weights, "xtts.", "", error) &&
           vf_tensor_file_rename(weights, "gpt.gpt_inference.", "alias.", error) &&
           vf_tensor_file_rename(weights, "gpt.gpt.wte.", "alias.", error);
}

const vf_upstream_format vf_xtts_upstream = {
    .signature_tensor = "gpt.mel_pos_embedding.emb.weight",
    .items = items,
    .stem = "checkpoint_",
    .ending = ".pth",
    .lora_scale = vf_read_lora_scale,
    .rename_upstream = rename_upstream,
    .unnumbered_names = (const char *const[]){"model.pth", "best_model.pth", NULL},
};
