// A voice on disk: a checkpoint or an export, or another program's weights with a config.json
// beside them.
#ifndef VF_TRAIN_SESSION_VOICE_H
#define VF_TRAIN_SESSION_VOICE_H

#include "models/exchange.h"
#include "train/session/shelf.h"

// Of checkpoints and exports. docs/files.md describes it.
enum { VF_VOICE_FORMAT_VERSION = 1 };

#define VF_MOST_STEPS (INT64_C(1) << 40)

// Where a run took over from another with --continue. Zeroed for one that began at step 1.
typedef struct {
    int64_t step, epoch; // the steps done by then, and the epoch of the next
    int64_t adam_lag;    // how many of those steps came before the optimizer's state began
} vf_takeover;

// How far a run has come.
typedef struct {
    int64_t step;
    int64_t skipped_steps; // of those, how many were not applied
    int64_t epoch;         // of the next step
    vf_takeover origin;
    int64_t had_extras; // 1 if its first weights had the extra tensors of models/exchange.h
} vf_position;

// Beside an export in an original's format: the whole config, with the keys that are voicefit's
// own.
#define VF_OWN_CONFIG_ENDING ".voicefit.json"

// The origin of a config's keys that were kept from a continued checkpoint.
#define VF_CONTINUE_FLAG "--continue"

// A zeroed one is closed. vf_voice_close is due even after a failure.
typedef struct {
    vf_tensor_file weights;
    const vf_model_kind *kind; // null if the file does not tell
    vf_position position;      // zeroed if the file does not tell
    int64_t shelved_step;      // in its name, if it came from a run's folder
    bool has_own_config;       // in it or beside it, as voicefit wrote that
    bool is_continued;         // by --continue
    vf_takeover origin;        // of the run that starts from it
    vf_adam_group saved_adam;  // if it is also another program's
    float adapter_scale;       // 0 if it has no adapters
    bool merges_adapters;      // into its weights, as they are loaded
    int64_t symbol_rows;       // of its embedding, before any blank; 0 if their meaning is unknown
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

bool vf_voice_has_config_beside(const vf_voice *voice);

// Overlays the config stored in the voice, or else the one beside it, if there is one.
bool vf_voice_overlay_config(const vf_voice *voice, vf_config *config);

// Adds the notes that make a safetensors file a voice. vf_checksum_commit must end it.
bool vf_voice_label(vf_tensor_file *file, const vf_model_kind *kind, const vf_config *config,
                    vf_position position, vf_error *error);
// Those of its settings that came from VF_CONTINUE_FLAG, by key. Null on failure.
json_t *vf_voice_kept_settings(const vf_voice *voice, vf_error *error);

#endif
