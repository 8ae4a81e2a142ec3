// Finds the generator's weights in a Piper voice. PyTorch's exporter keeps most names, but gives
// made-up ones to whatever it has folded, so those are found by the nodes that read them.
#include "base/strings.h"
#include "models/vits/onnx_voice.h"

// Far beyond any voice; the model itself refuses what it cannot build.
enum { MAX_LAYERS = 64, MAX_HOP = 1 << 16 };
enum { WINDOW_FRAMES = 4, SEGMENT_FRAMES = 32 };

typedef struct {
    const vf_onnx_graph *graph;
    vf_tensor_file *weights;
    json_t *config;
    vf_error *error;
} importer;

typedef struct {
    char text[VF_NAME_BYTES];
} tensor_name;

static VF_PRINTF(1, 2) tensor_name name_of(const char *format, ...) {
    tensor_name name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    return name;
}

bool vf_piper_recognises(const vf_onnx_graph *graph) {
    return vf_tensor_file_find(&graph->initializers, "enc_p.proj.bias") &&
           vf_tensor_file_find(&graph->initializers, "dec.conv_pre.bias");
}

// ---- Names.

static const vf_file_tensor *find(const importer *m, const char *name) {
    return vf_tensor_file_find(m->weights, name_of(VITS_G "%s", name).text);
}

// The first source of a name holds.
static void take(const importer *m, const char *source, const char *name, bool is_negated) {
    const vf_file_tensor *found = vf_tensor_file_find(&m->graph->initializers, source);
    if (!found || find(m, name))
        return;
    vf_file_tensor tensor = *found;
    tensor.is_negated = is_negated;
    vf_tensor_file_add(m->weights, tensor, VITS_G, name, m->error);
}

static bool has_own_name(const char *name) {
    static const char *const networks[] = {"enc_p.", "dp.", "flow.", "dec.", "emb_g."};
    for (int i = 0; i < VF_COUNT(networks); i++)
        if (vf_starts_with(name, networks[i]))
            return true;
    return false;
}

static bool is_convolution(const vf_onnx_node *node) {
    return strcmp(node->op_type, "Conv") == 0 || strcmp(node->op_type, "ConvTranspose") == 0;
}

static void take_by_wiring(const importer *m, const vf_onnx_node *node) {
    const char *bias = node->inputs[2];
    if (is_convolution(node) && has_own_name(bias) && vf_ends_with(bias, ".bias"))
        take(m, node->inputs[1],
             name_of("%.*s.weight", (int)(strlen(bias) - strlen(".bias")), bias).text, false);
    else if (strcmp(node->op_type, "Gather") == 0 && strcmp(node->inputs[1], "input") == 0)
        take(m, node->inputs[0], "enc_p.emb.weight", false);
    else if (strcmp(node->op_type, "Exp") == 0) // of the reversed flow, so it is exp(-logs)
        take(m, node->inputs[0], "dp.flows.0.logs", true);
}

static bool is_taken(const importer *m, const vf_file_tensor *initializer) {
    for (int i = 0; i < m->weights->tensors.count; i++)
        if (m->weights->tensors.items[i].offset == initializer->offset)
            return true;
    return false;
}

static bool take_weights(const importer *m) {
    const vf_file_tensor *all = m->graph->initializers.tensors.items;
    int count = m->graph->initializers.tensors.count;
    for (int i = 0; i < count; i++)
        if (has_own_name(all[i].name))
            take(m, all[i].name, all[i].name, false);
    for (int i = 0; i < m->graph->nodes.count; i++)
        take_by_wiring(m, &m->graph->nodes.items[i]);
    // A lone number is one of the graph's constants, which some optimizers make initializers of.
    for (int i = 0; i < count; i++)
        if (all[i].elements > 1 && !is_taken(m, &all[i]))
            return VF_FAIL(m->error, VF_BAD_INPUT,
                           "%s has a weight that Piper's VITS has no place for: %s, %s. Give the "
                           "voice as Piper exported it.",
                           m->weights->file.path, all[i].name,
                           vf_sizes_text(all[i].rank, all[i].sizes).text);
    return m->error->status == VF_OK;
}

// ---- The config. The first error sticks, and these then return harmless values.

static int64_t lacks(const importer *m, const char *what, const char *name) {
    vf_error_set(
        m->error, VF_BAD_INPUT,
        "%s lacks %s %s, which every Piper voice has. Give the voice as Piper exported it.",
        m->weights->file.path, what, name);
    return 1;
}

static int64_t size_of(const importer *m, const char *name, int axis) {
    const vf_file_tensor *tensor = find(m, name);
    return tensor && tensor->sizes[axis] > 0 ? tensor->sizes[axis] : lacks(m, "the tensor", name);
}

static int64_t kernel_size_of(const importer *m, const char *layer) {
    return size_of(m, name_of("%s.weight", layer).text, 2);
}

static vf_onnx_node convolution_of(const importer *m, const char *layer) {
    tensor_name bias = name_of("%s.bias", layer);
    for (int i = 0; i < m->graph->nodes.count; i++) {
        const vf_onnx_node *node = &m->graph->nodes.items[i];
        if (is_convolution(node) && strcmp(node->inputs[2], bias.text) == 0)
            return *node;
    }
    lacks(m, "the convolution", layer);
    return (vf_onnx_node){.stride = 1, .dilation = 1};
}

// Of the layers LIST.0, LIST.1 and so on, by a tensor that each has.
static int count_layers(const importer *m, const char *list, const char *member) {
    int count = 0;
    while (count < MAX_LAYERS && find(m, name_of("%s.%d.%s", list, count, member).text))
        count++;
    return count ? count : (int)lacks(m, "the layers", list);
}

static void put(const importer *m, const char *key, int64_t value) {
    vf_json_put(m->config, key, json_integer(value), m->error);
}

static void append(const importer *m, json_t *list, json_t *value) {
    if (json_array_append_new(list, value) != 0)
        vf_json_out_of_memory(m->error);
}

static void measure_encoder(const importer *m) {
    int64_t hidden = size_of(m, "enc_p.emb.weight", 1);
    put(m, "num_symbols", size_of(m, "enc_p.emb.weight", 0));
    put(m, "hidden_channels", hidden);
    put(m, "n_heads", hidden / size_of(m, "enc_p.encoder.attn_layers.0.emb_rel_k", 2));
    put(m, "n_layers", count_layers(m, "enc_p.encoder.attn_layers", "emb_rel_k"));
    put(m, "filter_channels", size_of(m, "enc_p.encoder.ffn_layers.0.conv_1.weight", 0));
    put(m, "kernel_size", kernel_size_of(m, "enc_p.encoder.ffn_layers.0.conv_1"));
    vf_json_put(m->config, "use_sdp", json_boolean(!find(m, "dp.conv_1.bias")), m->error);
}

static void measure_speakers(const importer *m) {
    bool has_several = find(m, "emb_g.weight") != NULL;
    put(m, "num_speakers", has_several ? size_of(m, "emb_g.weight", 0) : 1);
    put(m, "gin_channels", has_several ? size_of(m, "emb_g.weight", 1) : 0);
}

// Returns how many stages there are.
static int measure_upsampling(const importer *m) {
    json_t *rates = json_array(), *kernel_sizes = json_array();
    int stages = count_layers(m, "dec.ups", "bias");
    int64_t hop = 1;
    for (int i = 0; i < stages; i++) {
        tensor_name layer = name_of("dec.ups.%d", i);
        int64_t stride = convolution_of(m, layer.text).stride;
        hop *= stride > 0 && stride <= MAX_HOP / hop ? stride
                                                     : lacks(m, "a usable stride for", layer.text);
        append(m, rates, json_integer(stride));
        append(m, kernel_sizes, json_integer(kernel_size_of(m, layer.text)));
    }
    vf_json_put(m->config, "upsample_rates", rates, m->error);
    vf_json_put(m->config, "upsample_kernel_sizes", kernel_sizes, m->error);
    put(m, "upsample_initial_channel", size_of(m, "dec.conv_pre.weight", 0));
    put(m, "inter_channels", size_of(m, "dec.conv_pre.weight", 1));
    put(m, "hop_length", hop);
    // Only training reads these. They keep Piper's proportions, and an even margin around a hop.
    put(m, "filter_length", WINDOW_FRAMES * hop + hop % 2);
    put(m, "win_length", WINDOW_FRAMES * hop);
    put(m, "segment_size", SEGMENT_FRAMES * hop);
    return stages;
}

// Every stage has the same blocks, so the first one's tell.
static void measure_resblocks(const importer *m, int stages) {
    bool has_pairs = find(m, "dec.resblocks.0.convs1.0.bias") != NULL;
    const char *convs = has_pairs ? "convs1" : "convs";
    int blocks = count_layers(m, "dec.resblocks", name_of("%s.0.bias", convs).text) / stages;
    json_t *kernel_sizes = json_array(), *all_dilations = json_array();
    for (int b = 0; b < blocks; b++) {
        tensor_name list = name_of("dec.resblocks.%d.%s", b, convs);
        json_t *dilations = json_array();
        for (int i = 0, count = count_layers(m, list.text, "bias"); i < count; i++)
            append(m, dilations,
                   json_integer(convolution_of(m, name_of("%s.%d", list.text, i).text).dilation));
        append(m, all_dilations, dilations);
        append(m, kernel_sizes, json_integer(kernel_size_of(m, name_of("%s.0", list.text).text)));
    }
    vf_json_put(m->config, "resblock", json_string(has_pairs ? "1" : "2"), m->error);
    vf_json_put(m->config, "resblock_kernel_sizes", kernel_sizes, m->error);
    vf_json_put(m->config, "resblock_dilation_sizes", all_dilations, m->error);
}

bool vf_piper_import_network(const vf_onnx_graph *graph, vf_tensor_file *weights, json_t *config,
                             vf_error *error) {
    importer m = {graph, weights, config, error};
    if (!take_weights(&m))
        return false;
    measure_encoder(&m);
    measure_speakers(&m);
    measure_resblocks(&m, measure_upsampling(&m));
    return error->status == VF_OK;
}
