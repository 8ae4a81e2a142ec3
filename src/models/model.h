// What a run needs to know of a model. A model describes its tensors, its step and its examples;
// where and when those are computed is decided elsewhere.
#ifndef VF_MODELS_MODEL_H
#define VF_MODELS_MODEL_H

#include "audio/mel.h"
#include "data/loader.h"
#include "formats/safetensors.h"
#include "graph/graph.h"
#include "models/config.h"
#include "nn/adamw.h"

typedef enum { VF_FOR_TRAINING, VF_FOR_SYNTHESIS } vf_purpose;

typedef struct vf_model_kind vf_model_kind;

typedef struct {
    const vf_model_kind *kind;
    int batch_size, epochs;
    uint64_t seed;
    float level;            // the peak that training clips are scaled to
    double example_seconds; // of audio in one example
    int64_t host_bytes;     // held for making examples
    vf_mel_settings features;
    vf_mel_settings judged_features; // what validation compares
    int context_frames;              // on each side, that a synthesised sample depends on
} vf_model;

// A change to the config that would need less memory.
typedef struct {
    char assignment[64];
    const char *effect;
} vf_economy;

enum { VF_MAX_ECONOMIES = 4 };

struct vf_model_kind {
    const char *name;
    vf_config_schema schema;

    // Sets the config keys that the shapes of a stored batch decide.
    bool (*adopt_batch)(vf_config *config, const vf_safetensors *batch);
    // Reads the config and declares the model's tensors. Null, with the config's error set, if not.
    vf_model *(*open)(vf_config *config, vf_purpose purpose, vf_store *store);
    void (*close)(vf_model *model);

    // One training step. Its first inputs are an example's fields, and its last is `rates`.
    void (*build_step)(const vf_model *model, vf_graph *graph);
    void (*rates)(const vf_model *model, int64_t step, int64_t epoch, float rates[VF_RATE_COUNT]);
    vf_example_maker *make_example; // its context is the model

    // From one input, [frames][bands], to one output, a hop of samples for each frame.
    void (*build_vocoder)(const vf_model *model, vf_graph *graph, int64_t frames);

    int (*economies)(const vf_model *model, vf_economy economies[VF_MAX_ECONOMIES]);
};

extern const vf_model_kind vf_hifigan_kind;

const vf_model_kind *vf_model_kind_named(const char *name, vf_error *error);

// The kind of weights that do not say, judged by a tensor's name; null if unknown.
const vf_model_kind *vf_model_kind_of_tensor(const char *name);

#endif
