#include "hub/model_files.h"

#include "base/numbers.h"
#include "base/strings.h"

const char *const vf_model_folder_files[] = {"config.json",
                                             "generation_config.json",
                                             "preprocessor_config.json",
                                             "vocab.json",
                                             "vocab.txt",
                                             "merges.txt",
                                             "tokenizer.json",
                                             "tokenizer_config.json",
                                             "added_tokens.json",
                                             "special_tokens_map.json",
                                             "speakers.json",
                                             "speaker_ids.json",
                                             "language_ids.json",
                                             NULL};

vf_hub_path vf_sidecar_of(const char *path) {
    vf_hub_path sidecar = {""};
    if (vf_ends_with(path, ".onnx"))
        snprintf(sidecar.text, sizeof sidecar.text, "%s.json", path);
    else if (!vf_ends_with(path, ".json"))
        sidecar = vf_hub_path_join(vf_hub_path_parent(path).text, "config.json");
    return sidecar;
}

void vf_offer_weights(vf_weights_choice *choice, const char *name) {
    // The best first. One that begins with a dot is an extension.
    static const char *const kinds[] = {"model.safetensors",
                                        ".safetensors",
                                        "pytorch_model.bin",
                                        "model.pth",
                                        "model_file.pth",
                                        "best_model.pth",
                                        ".onnx",
                                        ".ckpt",
                                        ".pth",
                                        ".pt",
                                        ".bin"};
    for (int i = 0; i < VF_COUNT(kinds); i++) {
        bool is_extension = *kinds[i] == '.';
        int rank = VF_COUNT(kinds) - i;
        if (is_extension ? !vf_ends_with(name, kinds[i]) : strcmp(name, kinds[i]) != 0)
            continue;
        if (rank == choice->rank)
            snprintf(choice->rival, sizeof choice->rival, "%s", name);
        if (rank > choice->rank) {
            *choice = (vf_weights_choice){.rank = rank, .has_standard_name = !is_extension};
            snprintf(choice->name, sizeof choice->name, "%s", name);
        }
        return;
    }
}
