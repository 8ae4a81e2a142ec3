// A voice on disk: a checkpoint or an export, or another program's weights with a config.json
// beside them.
#ifndef VF_TRAIN_VOICE_H
#define VF_TRAIN_VOICE_H

#include "models/model.h"
#include "train/shelf.h"

// Of checkpoints and exports. docs/files.md describes it.
enum { VF_VOICE_FORMAT_VERSION = 1 };

// Where a run took over from another with --continue. Zeroed for one that began at step 1.
typedef struct {
    int64_t step, epoch; // the steps done by then, and the epoch of the next
    int64_t adam_lag;    // how many of those steps came before the optimizer's state began
} vf_takeover;

// A zeroed one is closed. vf_voice_close is due even after a failure.
typedef struct {
    vf_tensor_file weights;
    const vf_model_kind *kind; // null if the file does not tell
    int64_t step;              // 0 if the file does not tell
    int64_t skipped_steps;     // of those, how many were not applied
    int64_t shelved_step;      // in its name, if it came from a run's folder
} vf_voice;

// `path` is a safetensors or PyTorch file, or a run's folder for its newest intact checkpoint.
bool vf_voice_open(vf_voice *voice, const char *path, const vf_log *log, vf_error *error);
void vf_voice_close(vf_voice *voice);

// What its header holds, beyond the allowances of any run.
int64_t vf_voice_host_bytes(const vf_voice *voice);

static inline const char *vf_voice_path(const vf_voice *voice) {
    return voice->weights.file.path; // null when closed
}

// Whether voicefit wrote it, config and all. False when closed.
static inline bool vf_voice_is_ours(const vf_voice *voice) {
    return vf_tensor_file_note(&voice->weights, "voicefit_format") != NULL;
}

// Overlays the config stored in the voice, or else the config.json beside it, if there is one.
bool vf_voice_overlay_config(const vf_voice *voice, vf_config *config);

// Adds the notes that make a safetensors file a voice. vf_checksum_commit must end it.
bool vf_voice_label(vf_tensor_file *file, const vf_model_kind *kind, const vf_config *config,
                    int64_t step, int64_t skipped_steps, vf_error *error);

#endif
