// The smallest model from text to a mel, which docs/adding-a-model.md explains. It takes every
// symbol to last equally long, and so needs no alignment.
#include "config/text_keys.h"
#include "models/centred_mel.h"
#include "nn/conv.h"
#include "nn/linear.h"

// clang-format off
static const vf_preset presets[] = {
    {"default", VF_JSON({
        "channels": 256, "frames_per_symbol": 6,
        "batch_size": 16, "epochs": 100, "seed": 1, "learning_rate": 1e-3,

        "sampling_rate": 22050, "filter_length": 1024, "hop_length": 256, "win_length": 1024,
        "n_mel_channels": 80, "mel_fmin": 0, "mel_fmax": 8000,
        "text_cleaners": ["english_cleaners"], "cmudict_path": null, "lexicon_path": null,
        "language": null, "reading": null, "speakers": [], "symbols": null
    })},
    {"tiny", VF_JSON({"channels": 16, "learning_rate": 1e-2})},
    {0}};
// clang-format on

static const vf_config_key keys[] = {
    {"batch_size", VF_KEY_BATCH_SIZE}, {"epochs", VF_KEY_EPOCHS}, {"seed", VF_KEY_SEED}, {0}};

static const vf_config_spec config_spec = {presets, keys, .text_section = ""};

typedef struct {
    vf_model model;
    int symbols, channels;
    double frames_per_symbol, learning_rate;

    int embedding; // the number of a parameter
    vf_conv_layer encoder, decoder;
    vf_param_range weights;
} toy;

// An example's fields. The last holds, for each frame, the place of its symbol in the text.
enum { SYMBOLS, MEL, ALIGNMENT };

static const vf_adam_settings adam = {0.9, 0.999, 1e-8};

static void init(vf_model *model, vf_config *config) {
    toy *t = (toy *)model;
    t->symbols = vf_text_config_read(config).symbols;
    t->channels = vf_config_int(config, "channels", 1, 4096);
    t->frames_per_symbol = vf_config_number(config, "frames_per_symbol", 1, 100);
    t->learning_rate = vf_config_number(config, "learning_rate", 0, 1);
    model->batch_size = vf_config_int(config, "batch_size", 1, 1024);
    model->epochs = vf_config_int(config, "epochs", 1, INT32_MAX);
    model->seed = (uint64_t)vf_config_integer(config, "seed", 0, INT64_MAX);

    vf_centred_mel_open(model, vf_centred_mel_settings(config), config->error);
    int bands = model->features.bands;
    model->examples.fields = (vf_fields){
        3,
        {[SYMBOLS] = {"text", VF_PER_SYMBOL, 1, 1, t->symbols, .lengths_name = "text_lengths"},
         [MEL] = {"mel", VF_PER_FRAME, 1, bands, .lengths_name = "mel_lengths"},
         [ALIGNMENT] = {"alignment", VF_PER_FRAME, 1, 1, .lengths_name = "mel_lengths"}}};
}

static void align_evenly(vf_lengths lengths, float *alignment) {
    for (int64_t frame = 0; frame < lengths.frames; frame++) {
        int64_t symbol = frame * lengths.symbols / lengths.frames;
        alignment[frame] = (float)symbol;
    }
}

static bool make_example(const vf_model *model, const vf_source *source, float *const *fields,
                         vf_error *error) {
    vf_symbols_for(model, source->ids, source->info.id_count, fields[SYMBOLS]);
    align_evenly(source->info.lengths, fields[ALIGNMENT]);
    return vf_centred_mel_read(&model->mel_extractor, source, fields[MEL], error);
}

static void declare(vf_model *model, vf_params *params) {
    toy *t = (toy *)model;
    int width = t->channels, bands = model->features.bands;
    t->weights.first = params->count;
    t->embedding = vf_params_add(params, vf_matrix_param(t->symbols, width, vf_fill_normal, 1, 1),
                                 "embedding.weight");
    t->encoder = vf_conv_declare(params, vf_plain_conv(width, width, 5), "encoder");
    t->decoder = vf_conv_declare(params, vf_plain_conv(width, bands, 5), "decoder");
    t->weights.end = params->count;
}

static vf_tensor forward(vf_graph *graph, const toy *t, vf_tensor symbols, vf_tensor alignment) {
    vf_tensor x = vf_embed(graph, t->embedding, VF_NO_PADDING_ID, symbols); // [symbols, channels]
    x = vf_gelu(graph, vf_conv_apply(graph, &t->encoder, x));
    x = vf_gather(graph, x, alignment);          // [frames, channels]
    return vf_conv_apply(graph, &t->decoder, x); // [frames, bands]
}

static vf_tensor mel_loss(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    vf_tensor in[VF_MAX_FIELDS] = {0};
    vf_example_inputs(model, graph, lengths, in);
    vf_tensor mel = forward(graph, (const toy *)model, in[SYMBOLS], in[ALIGNMENT]);
    vf_tensor loss = vf_new_loss(graph);
    vf_add_l1_loss(graph, loss, 1, mel, in[MEL]);
    return loss;
}

static void build_train(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    vf_tensor loss = mel_loss(model, graph, lengths);
    vf_optimizer optimizer = vf_optimizer_begin(graph, adam);
    vf_autograd autograd = vf_autograd_for(graph, ((const toy *)model)->weights);
    vf_backward_and_step(&optimizer, &autograd, loss);
    vf_report_loss(&optimizer, "mel", loss);
    vf_optimizer_end(&optimizer);
}

static void build_eval(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    vf_output(graph, mel_loss(model, graph, lengths), (vf_axes){0}, "loss");
}

static vf_hyperparams schedule(const vf_model *model, int group, int64_t update, int64_t epoch) {
    (void)group, (void)update, (void)epoch;
    double rate = ((const toy *)model)->learning_rate;
    return vf_hyperparams_of(adam, rate, rate, 0);
}

static void build_speak(const vf_model *model, vf_graph *graph, const vf_lengths *lengths) {
    vf_tensor symbols = vf_fixed_length_input(graph, "symbols", lengths->symbols, 1);
    vf_tensor alignment = vf_fixed_length_input(graph, "alignment", lengths->frames, 1);
    vf_output(graph, forward(graph, (const toy *)model, symbols, alignment), (vf_axes){0}, "mel");
}

static bool generate(const vf_model *model, vf_runner *runner, const vf_request *request,
                     vf_sink *sink, vf_error *error) {
    double pace = ((const toy *)model)->frames_per_symbol / request->speed;
    int64_t frames = (int64_t)ceil(pace * (double)request->lengths.symbols);
    vf_request sized = *request;
    sized.lengths.frames = sink->frames = vf_min(frames, model->max_speech.frames);
    sink->is_cut_off = frames > sink->frames;
    align_evenly(sized.lengths, vf_buffer_of(runner, "speak", "alignment"));
    sink->spectrogram = vf_buffer_of(runner, "speak", "mel");
    return vf_run_on_text(runner, "speak", &sized, error);
}

static const vf_component components[] = {{"network", .declare = declare}, {0}};

static const vf_graph_def graphs[] = {{"train", build_train, VF_TRAIN},
                                      {"eval", build_eval, VF_EVAL, .mean_axes = {VF_PER_FRAME}},
                                      {"speak", build_speak, VF_GENERATE},
                                      {0}};

static const vf_text_model text = {.embedding = "embedding.weight", .ignores_variation = true};

const vf_model_class vf_toy_class = {
    .name = "toy",
    .summary = "an example, from text to a mel at an even pace",
    .size = sizeof(toy),
    .config = &config_spec,
    .components = components,
    .graphs = graphs,
    .text = &text,
    .init = init,
    .make_example = make_example,
    .schedule = schedule,
    .generate = generate,
};
