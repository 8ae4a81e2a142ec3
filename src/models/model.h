// What voicefit needs to know of a model. A model describes its parameters, its graphs and its
// examples, and owns the control flow of generation. Where and when anything is computed, and in
// how much memory, is decided elsewhere. docs/adding-a-model.md builds one.
#pragma once

#include "audio/linear.h"
#include "audio/mel_extractor.h"
#include "config/config.h"
#include "data/example.h"
#include "graph/ops.h"
#include "models/replay.h"
#include "optim/adamw.h"
#include "runtime/runner.h"

typedef struct vf_model vf_model;
typedef struct vf_model_class vf_model_class;

// What a model is opened for. A phase has one graph, except that generation and adaptation may
// have several.
typedef enum {
    VF_TRAIN = 1 << 0,     // a step, from an example's fields and then the optimizer's input
    VF_DATA_INIT = 1 << 1, // sets a new model's weights from its first batch
    VF_EVAL = 1 << 2,      // the validation loss of an example; a vocoder needs no such graph
    VF_GENERATE = 1 << 3,
    VF_TEACHER_FORCING = 1 << 4, // the mel that is predicted in step with an example
    VF_PREPROCESS = 1 << 5,      // once for each clip, on the CPU in float32
    VF_ADAPT = 1 << 6,           // what speaker adaptation runs besides its steps
    VF_EXPORT = 1 << 7, // along with VF_GENERATE, whose weights are then written and not run
    VF_TRAINING_PHASES = VF_TRAIN | VF_DATA_INIT | VF_EVAL | VF_GENERATE | VF_ADAPT
} vf_phase;

// Frozen weights that the user supplies in a file of their own.
typedef struct {
    const char *title;  // for messages
    const char *prefix; // of the parameters' names, which the file may lack
    const char *remedy; // for a file of other shapes
    // Returns its path. Null, with the remedy, if the user has yet to supply it.
    const char *(*find)(vf_model *model, vf_config *config, vf_error *error);

    // In place of `find`, for a file of --models. The components must declare all of its tensors.
    const char *name;
    const char *entry;                        // that holds its state dict; may be null
    bool (*is_needed)(const vf_model *model); // null if it always is
} vf_weights_file;

// One network, or the state of generation. State, and weights from a file of their own, are
// resident only while graphs that name them run: see runtime/runner.h.
typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): its tables read best so
    const char *name;
    unsigned phases; // that need it; 0 for all
    void (*declare)(vf_model *model, vf_params *params);
    const vf_weights_file *file; // null if it is in the checkpoint, or is state
    bool is_reloaded;            // from the checkpoint, on demand too, if the model only speaks
} vf_component;

// One graph, which is planned beforehand for its maximum lengths.
typedef struct {
    const char *name;
    vf_graph_builder *build;
    vf_phase phase;
    unsigned components;  // a bit for each on-demand one that it uses
    vf_axis mean_axes[2]; // of VF_EVAL: what each of its outputs is a mean along
    int clips; // that vf_run gives it at once, if more than one; their shapes are then fixed
    // Of a graph whose lengths have nothing to do with those of its phase. May be null.
    vf_lengths (*max_lengths)(const vf_model *model);
} vf_graph_def;

// Writes so many frames of a mel, as [count][bands].
typedef bool vf_mel_reader(void *context, int64_t first, int64_t count, float *mel,
                           vf_error *error);

// What to generate from: a text, or for a vocoder a mel.
typedef struct {
    vf_lengths lengths; // the text's symbols, or the mel's frames
    const float *symbols;
    vf_mel_reader *read_mel;
    void *context;

    int speaker;
    const float *speaker_embedding; // from `embed_speaker`, for a model that has that
    double speed;
    double variation; // below 0: the model's default
    uint64_t key;     // of all randomness
    uint64_t seed;    // in its place, where every piece of a text is to have the same
    vf_replay
        *replay; // unless null, it has the random draws, and takes what is computed on the way
} vf_request;

// Where the result goes: a waveform to `write`, or else a spectrogram to `spectrogram`.
typedef struct {
    // Takes the audio of `count` frames from `first`: in order, and each frame once.
    bool (*write)(void *context, vf_excerpt audio, int64_t first, int64_t count, vf_error *error);
    void *context;
    float *attention; // null, or zeros to add to: [maximum frames][the text's symbols]

    const float *spectrogram; // lasts until the next generation
    int64_t frames;
    bool is_cut_off;    // at the maximum frames, or by the model's own limit
    bool never_stopped; // and that by a decoder which should have stopped by itself
} vf_sink;

// Runs the graphs of VF_GENERATE as it likes.
typedef bool vf_generate_function(const vf_model *model, vf_runner *runner,
                                  const vf_request *request, vf_sink *sink, vf_error *error);

// The recordings of a speaker.
typedef struct {
    int count; // 0 for the model's default speaker
    // Opens one afresh, at the rate of the model's features, and closes the last. Null on failure.
    vf_recording *(*open)(void *context, int index, vf_error *error);
    void *context;
} vf_reference_clips;

// The length of the first piece of a long text, from 1 to `max_bytes`. The text is not empty, and
// is either all that is left or longer than that.
typedef int vf_text_splitter(const vf_model *model, const char *text, int max_bytes);

// A clip that is about to be trained on.
typedef struct {
    const char *name; // for messages
    vf_lengths lengths;
    int64_t samples; // these three are zeroed for a clip of a stored batch
    int characters;  // of its text
    const vf_dataset *dataset;
    double split_seconds; // may be set along with a fault: pieces of this length would do
} vf_clip_facts;

// How a model reads text. All but the first may be zeroed.
typedef struct {
    const char *embedding; // the parameter with a row for each symbol
    // What it reads for the front end's ids, if not just those. Returns how many symbols.
    int64_t (*symbols_for)(const vf_model *model, const int *ids, int count, float *symbols);
    // Fails, with VF_BAD_INPUT and the reason, if it cannot train on the clip.
    bool (*check_clip)(const vf_model *model, vf_clip_facts *clip, vf_error *fault);
    // May change how a listed dataset is to be measured.
    void (*prepare_dataset)(const vf_model *model, vf_dataset *dataset, const vf_log *log);
    vf_front_end *(*open_tokenizer)(const vf_model *model, vf_config *config);
    const char *speaker_tensors[2]; // parts of the names of tensors that only several speakers need
    bool needs_text_settings;       // imported weights need a config that says how they read text
    bool ignores_speed, ignores_variation;
    bool makes_own_pauses;        // so none is put between its sentences
    const char *takes_no_vocoder; // why not, if its spectrogram is not HiFi-GAN's mel
    const char *speech_remark;    // follows the line that says what `speak` made of a spectrogram
} vf_text_model;

// Precomputes features of each clip, which are cached for the run and used by its examples.
typedef struct {
    const char *name;    // of the features, in messages and as the name of their cache
    const char *sources; // what they depend on, as in "one of the ranks has another SOURCES"
    // The first reads a recording into a graph's buffer, and the second runs that.
    bool (*read)(vf_model *model, vf_runner *runner, vf_recording *recording, vf_error *error);
    const float *(*run)(vf_runner *runner, vf_error *error);
} vf_preprocessor;

// A change to the config that would need less memory.
typedef struct {
    char assignment[64];
    const char *effect;
} vf_memory_hint;

enum { VF_MAX_MEMORY_HINTS = 4, VF_SPEAKER_PARTS = 2 };

// What speaks in a model's place once `speak --models` supplies its other networks.
typedef struct {
    const vf_model_class *type; // with the same name and config
    const char *preset_key;     // that --preset sets
    const char *const *folders; // up to null: where the files may lie within --models
    struct {
        const char *key, *name;
    } small_files[2]; // that --models may hold, for keys that name no file
} vf_pipeline;

struct vf_model_class {
    const char *name, *summary;
    size_t size; // of its own structure, which begins with a vf_model
    const vf_config_spec *config;
    const vf_component *components; // both up to one without a name
    const vf_graph_def *graphs;
    const vf_text_model *text; // null for a vocoder

    // Reads the config, and fills in the vf_model. It fails by setting the config's error.
    void (*init)(vf_model *model, vf_config *config);
    vf_example_maker *make_example;
    // Updates count from 1, and epochs from 0.
    vf_hyperparams (*schedule)(const vf_model *model, int group, int64_t update, int64_t epoch);
    vf_generate_function *generate;

    // The rest may be zeroed.
    bool is_autoregressive;         // `generate` reads most weights again for each frame or token
    void (*close)(vf_model *model); // frees what `init` has allocated, even if that failed
    // For a model that imitates recordings: fills in a zeroed `embedding`, part after part. A file
    // in which the original has stored a speaker has a tensor for each part.
    bool (*embed_speaker)(vf_model *model, vf_runner *runner, const vf_reference_clips *clips,
                          float *embedding, vf_error *error);
    // The same from a stored synthesis, whose "text" then goes to `generate`. The model must
    // stream. Its `init` finds the batch in the config.
    bool (*replay_speaker)(vf_model *model, vf_runner *runner, vf_replay *replay, float *embedding,
                           vf_error *error);
    const char *speakers_file; // the name of one beside the weights, with stored speakers by name
    bool has_random_speakers;  // which `embed_speaker` draws if it has no clips
    // Up to null: how the names start of tensors that generation leaves out of a network.
    const char *const *training_only;
    const char *licence_notice; // said when weights are loaded
    const vf_pipeline *pipeline;
    const vf_preprocessor *preprocessor;
    int (*memory_hints)(const vf_model *model, vf_memory_hint hints[VF_MAX_MEMORY_HINTS]);
    const struct vf_adaptation_method *adaptation; // see models/adaptation.h
    const struct vf_upstream_format *upstream;     // its original trainer's files
};

// `type` and `phases` are set before `init`. What does not apply stays zero.
struct vf_model {
    const vf_model_class *type;
    unsigned phases;

    // Training.
    int batch_size, epochs; // the first counts the clips of a step
    int grad_accum_steps;   // how many of the original's batches those make, if it accumulates
    int min_steps;          // of a run that counts epochs
    int64_t steps;          // of a run, where the config counts those and not epochs
    int checkpoint_steps;   // how often its config saves and validates
    int data_init_passes;   // how often a new model runs VF_DATA_INIT
    uint64_t seed;
    vf_numerics numerics; // set from the config before `init`, which may ask for 8-bit state
    bool amsgrad, has_ema;
    bool adapts;             // its config asks for its class's adaptation
    int base_rate;           // if it does: the sample rate that its base voice had
    bool is_for_fine_tuning; // its config would learn next to nothing from random weights

    // Data.
    vf_example_spec examples;
    vf_mel_settings features;
    vf_mel_extractor mel_extractor; // for examples, if `init` opens it
    double example_seconds;         // of a model that takes a fixed segment of each clip
    int frame_multiple;         // a clip's frames are rounded down to a multiple of this; default 1
    bool counts_partial_frames; // so a clip has a frame for each hop that it begins
    bool draws_by_language;     // see data/sampler.h
    bool takes_stored_mels;
    int preprocessed_floats; // of each clip
    uint64_t preprocess_key; // stands for all that those depend on, besides weights and audio

    // Generation.
    int speakers;                         // in its table
    int speaker_floats[VF_SPEAKER_PARTS]; // of each part of what `embed_speaker` gives
    bool lacks_recordings; // or a stored speaker; known before the files of --models are opened
    int speech_rate, speech_hop; // of what it generates; default: those of `features`
    vf_lengths max_speech;       // of one generation; `init` sets only limits of its own
    bool has_attention;          // which `generate` can record
    bool makes_waveform;         // and no spectrogram
    bool streams; // that waveform: it is passed on as it comes, neither scaled nor given pauses
    vf_text_splitter *split_text;     // null: into sentences
    const vf_linear_settings *linear; // if that is linear, and not a mel
    int context_frames;               // of a vocoder: how many on each side a sample depends on
    vf_mel_settings loss_features;    // what a waveform is compared by
};

// A bound on one generation, within which a model may have a lower one.
typedef struct {
    double seconds;
    int64_t symbols;
} vf_speech_limit;

// Reads the config, and declares the components of these phases in the runner. Null, with the
// config's error set, on failure.
vf_model *vf_model_open(const vf_model_class *type, vf_config *config, unsigned phases,
                        vf_speech_limit limit, vf_runner *runner);
void vf_model_close(vf_model *model); // accepts null
// Declares only the components that name this phase, in a runner of their own.
void vf_model_declare_phase(vf_model *model, vf_phase phase, vf_runner *runner);

const vf_graph_def *vf_graph_for(const vf_model_class *type, vf_phase phase); // null if it has none
vf_graph_spec vf_spec_of(const vf_model *model, const vf_graph_def *def, int clips,
                         vf_lengths max_lengths);
// Plans a phase's graphs, with buffers for vf_run, but for any that
// the runner has already.
bool vf_model_plan(const vf_model *model, vf_runner *runner, vf_phase phase, vf_lengths max_lengths,
                   vf_error *error);

int64_t vf_clip_frames(const vf_model *model, int64_t samples);

// `symbols` may be null, to count them.
int64_t vf_symbols_for(const vf_model *model, const int *ids, int count, float *symbols);

// As it does in every phase but generation and export.
static inline bool vf_reads_clips(const vf_model *model) {
    return model->phases & ~(VF_GENERATE | VF_EXPORT);
}

// Its weights are then neither changed nor written.
static inline bool vf_only_speaks(const vf_model *model) {
    return model->phases == VF_GENERATE;
}

static inline int vf_speaker_floats(const vf_model *model) {
    return model->speaker_floats[0] + model->speaker_floats[1];
}

static inline double vf_speech_seconds(const vf_model *model, int64_t frames) {
    return (double)frames * model->speech_hop / model->speech_rate;
}

// Of a frame of its spectrogram.
static inline int vf_output_channels(const vf_model *model) {
    return model->linear ? vf_mel_bins(&model->features) : model->features.bands;
}

// ---- For models' own code.

// Makes an input of each of an example's fields, in order.
void vf_example_inputs(const vf_model *model, vf_graph *graph, const vf_lengths *lengths,
                       vf_tensor inputs[VF_MAX_FIELDS]);
// As the originals hold a batch: [clips, channels, the longest clip's rows].
vf_axes vf_padded_axes(const vf_graph *graph, vf_tensor x);
vf_memory_hint vf_memory_hint_of(const char *key, double value, const char *effect);
// Records that the frames `first` to `end` - 1 attend so much to a symbol.
void vf_note_attention(const vf_model *model, const vf_request *request, vf_sink *sink,
                       int64_t first, int64_t end, int64_t symbol, float weight);
// Copies the text to the graph's input "symbols", and runs it.
bool vf_run_on_text(vf_runner *runner, const char *graph, const vf_request *request,
                    vf_error *error);

// An input with the same number of rows for each clip.
static inline vf_tensor vf_fixed_length_input(vf_graph *graph, const char *name, int64_t rows,
                                              int channels) {
    return vf_input(graph, name, vf_even_shape(graph, rows, channels), (vf_axes){0});
}
