// What a run needs to know of a model. A model describes its tensors, its step and its examples;
// where and when those are computed is decided elsewhere.
#ifndef VF_MODELS_MODEL_H
#define VF_MODELS_MODEL_H

#include "audio/linear.h"
#include "data/example.h"
#include "formats/safetensors.h"
#include "graph/graph.h"
#include "models/config.h"
#include "nn/adamw.h"
#include "text/front_end.h"

// The last makes examples, as training does, but has no optimizer.
typedef enum { VF_FOR_TRAINING, VF_FOR_SYNTHESIS, VF_FOR_TEACHER_FORCING } vf_purpose;

typedef struct vf_model_kind vf_model_kind;

// The start of the names of low-rank adapters, and of a codec's tensors.
#define VF_LORA_PREFIX "lora."
#define VF_CODEC_PREFIX "dvae."

typedef struct {
    int codes;              // of every clip, once it is padded
    int64_t voice_samples;  // that are heard of a recording of the voice to speak in
    int voice_channels;     // of build_voice's output
    vf_slot_range decoder;  // constants, to be read from the codec's file
    const float *mel_norms; // one for each band, once the codec is prepared
} vf_codec_sizes;

typedef struct {
    const vf_model_kind *kind;
    int batch_size, epochs;
    int min_steps;           // of a run that counts epochs
    int64_t steps;           // of a run, where the config counts those and not epochs
    int checkpoint_steps;    // how often its config saves and validates; 0 if it does not say
    bool is_for_fine_tuning; // its config would learn next to nothing from random weights
    uint64_t seed;
    vf_example_recipe examples;
    int64_t host_bytes; // held for making examples
    vf_mel_settings features;

    // A vocoder's.
    double example_seconds;          // of audio in one example
    vf_mel_settings judged_features; // what validation compares
    int context_frames;              // on each side, that a synthesised sample depends on

    // Of a model with text.
    int speakers;                    // in its table; 0 if it has none
    int frame_multiple;              // a clip's frames are rounded down to one
    int shortest_text, longest_text; // in characters, where the config limits them
    const char *text_limits;         // their keys, and how to lift them
    bool takes_stored_mels;
    bool trims_vctk, takes_any_vctk_text; // whatever its length
    bool needs_frame_per_symbol;
    int prior_channels; // of build_encoder's output
    int drawn_channels; // of build_decoder's input, for each frame
    int start_passes;   // how often a new model runs build_start on its first batch

    vf_extent longest_speech;         // that it can make in one pass; zeroed for no limit
    const vf_linear_settings *linear; // if it speaks such a spectrogram, and not a mel

    // Of a model with a codec.
    int64_t most_samples; // of a clip
    int most_symbols;     // likewise
    int added_prior_rows; // beyond one for each symbol
    vf_codec_sizes codec;
} vf_model;

// Of a frame of what a model with text speaks.
static inline int vf_spoken_channels(const vf_model *model) {
    return model->linear ? vf_mel_bins(&model->features) : model->features.bands;
}

// Adds a graph's nodes, for clips of these extents. A model without text ignores them.
typedef void vf_graph_builder(const vf_model *model, vf_graph *graph, const vf_extent *extents);

// How a text is spoken.
typedef struct {
    double speed;
    double variation; // below 0: the model's usual
    uint64_t key;
} vf_delivery;

// The making of one text's frames, between a model's encoder and its decoder.
typedef struct {
    const float *prior;
    int64_t symbols;
    int speaker;
    vf_delivery delivery;
    int64_t most_frames;

    // For a model that builds a stepper: this runs it, and gives its outputs one after another.
    bool (*step)(void *context, const void *const *inputs, float *outputs);
    void *context;
    float *scratch; // zeros

    float *drawn;       // no more than the most
    int64_t frames;     // that the text asks for; any number above the most if it needs more
    bool never_stopped; // the model's own limit ended it
    float *attention;   // null, or zeros to add to: [most frames][symbols]
} vf_drawing;

// Records that the frames `first` to `end` - 1 attend so much to a symbol.
static inline void vf_note_attention(const vf_drawing *d, int64_t first, int64_t end,
                                     int64_t symbol, float weight) {
    for (int64_t frame = first; d->attention && frame < vf_min(end, d->most_frames); frame++)
        d->attention[frame * d->symbols + symbol] += weight;
}

// A frozen network, in a file of its own, between mels and the codes that a model predicts.
typedef struct {
    // Reads what else it needs, which examples and speech wait for, and returns that file's path.
    // Null, with the remedy, if the user has yet to supply one.
    const char *(*prepare)(vf_model *model, vf_config *config, vf_error *error);
    // The mel of so many samples from `first` on, past the recording's end if need be.
    bool (*listen)(vf_model *model, vf_recording *recording, int64_t first, int64_t samples,
                   float *mel, vf_error *error);
    // In a store of its own: from a padded clip's mel to its codes.
    void (*declare_encoder)(vf_model *model, vf_store *store);
    vf_graph_builder *build_encoder;
    // From a recording's mel to a row that stands for its speaker.
    vf_graph_builder *build_voice;
    // Gives a model that trains what its build_decoder reads, in another store. Returns the slots
    // that come from the codec's file.
    vf_slot_range (*declare_decoder)(vf_model *model, vf_store *store);
} vf_codec;

// What only a model with text has.
typedef struct {
    // What it reads for so many ids of the front end. Returns how many; `symbols` may be null.
    int64_t (*symbols_for)(const vf_model *model, const int *ids, int count, float *symbols);
    // Fails, naming `clip`, if it cannot train on one of this extent. May be null.
    bool (*admits)(const vf_model *model, vf_extent extent, const char *clip, vf_error *fault);

    // These take an example's fields. The first sets weights from data. The second's one or two
    // outputs are means along `validation_axes`, which add up to the validation loss.
    vf_graph_builder *build_start, *build_validation;
    vf_axis validation_axes[2];
    // From an example's fields to the mel that the model predicts in step with it, [frames][bands].
    vf_graph_builder *build_teacher_forced;

    // From the symbols and the speaker to a prior, a row for each symbol.
    vf_graph_builder *build_encoder;
    bool has_one_delivery; // it has no pace and no randomness to change
    bool has_one_pace;
    // Fails only if a step does.
    bool (*draw)(const vf_model *model, vf_drawing *drawing);
    // Both null, unless each frame is made from those before it.
    vf_graph_builder *build_stepper;
    int64_t (*scratch_floats)(const vf_model *model, int64_t symbols);
    // From those frames and the speaker to a spectrogram.
    vf_graph_builder *build_decoder;

    // These may be null. The first stands in for vf_front_end_for.
    vf_front_end *(*open_front_end)(const vf_model *model, vf_config *config);
    const vf_codec *codec;
} vf_text_model;

// A change to the config that would need less memory.
typedef struct {
    char assignment[64];
    const char *effect;
} vf_economy;

enum { VF_MAX_ECONOMIES = 4 };

struct vf_model_kind {
    const char *name;
    vf_config_schema schema;
    bool adapts_by_shape; // see train/session/adapt.h

    // Sets the config keys, besides the batch's size, that a stored batch decides. May be null.
    bool (*adopt_batch)(vf_config *config, const vf_tensor_file *batch);
    // Reads the config and declares the model's tensors. Null, with the config's error set, if not.
    vf_model *(*open)(vf_config *config, vf_purpose purpose, vf_store *store);
    void (*close)(vf_model *model);

    // One training step. Its first inputs are an example's fields, and its last is `rates`.
    vf_graph_builder *build_step;
    void (*rates)(const vf_model *model, int64_t update, int64_t epoch, float rates[VF_RATE_COUNT]);

    // A model has one of these two. The first goes from one input, [frames][bands], to one output,
    // a hop of samples for each frame.
    void (*build_vocoder)(const vf_model *model, vf_graph *graph, int64_t frames);
    const vf_text_model *text;

    int (*economies)(const vf_model *model, vf_economy economies[VF_MAX_ECONOMIES]);
};

extern const vf_model_kind vf_hifigan_kind, vf_glowtts_kind;
extern const vf_model_kind vf_tacotron2_kind, vf_deepvoice3_kind, vf_tortoise_kind;

// The edges of a mel's filters, given its rate. A top of null means half of that.
void vf_config_read_band(vf_config *config, const char *low_key, const char *high_key,
                         vf_mel_settings *mel);

// From the schema's key of epochs. Null means the original's count, and a floor for small datasets.
int vf_config_epochs(vf_config *config, int *min_steps);

int vf_config_odd_taps(vf_config *config, const char *key);

vf_economy vf_economy_of(const char *key, double value, const char *effect);

// Makes an input of each of an example's fields, in order.
void vf_example_inputs(const vf_model *model, vf_graph *graph, const vf_extent *extents,
                       vf_tensor inputs[VF_MAX_FIELDS]);
// As the originals hold a batch: [clips, channels, the longest clip's rows].
vf_axes vf_padded_axes(const vf_graph *graph, vf_tensor x);

bool vf_is_model_name(const char *name);

const vf_model_kind *vf_model_kind_named(const char *name, vf_error *error);

// The kind of weights that do not say, judged by a tensor's name; null if unknown.
const vf_model_kind *vf_model_kind_of_tensor(const char *name);

#endif
