#include "prepare/transcribe/hub_model.h"

#include "prepare/transcribe/vocabulary.h"

// Keeps every tensor's count of elements within 32 bits, as whisper.cpp needs.
enum { LARGEST_SIZE = 8192 };

typedef struct {
    const char *path;
    json_t *values;
    vf_error *error;
} config;

static int32_t size_between(const config *c, const char *key, int min, int max) {
    json_int_t size = json_integer_value(json_object_get(c->values, key));
    if (size >= min && size <= max)
        return (int32_t)size;
    vf_error_set(c->error, VF_BAD_INPUT,
                 "%s: \"%s\" must be a whole number from %d to %d, as in a Whisper "
                 "model. " VF_WHERE_MODELS_ARE,
                 c->path, key, min, max);
    return min;
}

static vf_ggml_stack stack_of(const config *c, const char *positions, const char *heads,
                              const char *layers) {
    vf_ggml_stack stack;
    stack.width = size_between(c, "d_model", 1, LARGEST_SIZE);
    stack.positions = size_between(c, positions, 1, LARGEST_SIZE);
    stack.heads = size_between(c, heads, 1, LARGEST_SIZE);
    stack.layers = size_between(c, layers, 1, LARGEST_SIZE);
    if (stack.width % stack.heads || stack.width % VF_GGML_Q8_GROUP)
        vf_error_set(
            c->error, VF_BAD_INPUT,
            "%s: \"d_model\" must be a multiple of %d and of \"%s\". Download the file again.",
            c->path, VF_GGML_Q8_GROUP, heads);
    return stack;
}

static bool read_config(vf_ggml_header *header, const char *folder, vf_error *error) {
    char *path = vf_path_join(folder, "config.json", error);
    if (path && vf_path_kind_of(path) == VF_PATH_ABSENT)
        vf_error_set(
            error, VF_BAD_INPUT,
            "%s has no config.json, so it is not a Hugging Face model. " VF_WHERE_MODELS_ARE,
            folder);
    config c = {path, path ? vf_json_read(path, error) : NULL, error};
    if (c.values) {
        *header = (vf_ggml_header){.magic = VF_GGML_MAGIC, .storage = VF_GGML_MOSTLY_Q8};
        header->tokens =
            size_between(&c, "vocab_size", VF_ENGLISH_TOKENS, VF_TOKENS_WITH_CANTONESE);
        header->encoder =
            stack_of(&c, "max_source_positions", "encoder_attention_heads", "encoder_layers");
        header->decoder =
            stack_of(&c, "max_target_positions", "decoder_attention_heads", "decoder_layers");
        header->bands = size_between(&c, "num_mel_bins", 1, LARGEST_SIZE);
    }
    json_decref(c.values);
    vf_free(path);
    return error->status == VF_OK;
}

// What a tensor, or the start of several, is called in each format.
typedef struct {
    vf_ggml_name hub, ggml;
} names;

static names within(names scope, const char *hub, const char *ggml) {
    strncat(scope.hub.text, hub, sizeof scope.hub.text - 1 - strlen(scope.hub.text));
    strncat(scope.ggml.text, ggml, sizeof scope.ggml.text - 1 - strlen(scope.ggml.text));
    return scope;
}

static names layer_of(const char *stack, int layer) {
    names scope;
    snprintf(scope.hub.text, sizeof scope.hub.text, "model.%s.layers.%d.", stack, layer);
    snprintf(scope.ggml.text, sizeof scope.ggml.text, "%s.blocks.%d.", stack, layer);
    return scope;
}

static bool add_tensor(vf_ggml_model *m, names at, vf_ggml_type type, vf_ggml_shape shape,
                       vf_error *error) {
    const vf_file_tensor *found = vf_tensor_file_find(&m->weights, at.hub.text);
    if (!found || found->type == VF_FILE_OTHER)
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s has no floating-point tensor %s, which its config.json calls "
                       "for. " VF_WHERE_MODELS_ARE,
                       m->weights.file.path, at.hub.text);
    if (!vf_has_sizes(found, shape.rank, shape.sizes))
        return VF_FAIL(error, VF_BAD_INPUT,
                       "%s: %s is %s, but config.json calls for %s. Download both from one model.",
                       m->weights.file.path, found->name,
                       vf_sizes_text(found->rank, found->sizes).text,
                       vf_sizes_text(shape.rank, shape.sizes).text);
    return VF_PUSH(m->tensors, error, (vf_ggml_tensor){at.ggml, shape, type, found});
}

// conda-forge's whisper.cpp has no instructions for float16, and runs Q8 nearly twice as fast.
static bool add_weight(vf_ggml_model *m, names at, vf_ggml_shape shape, vf_error *error) {
    static const vf_ggml_type type_of_rank[] = {[1] = VF_GGML_F32, VF_GGML_Q8, VF_GGML_F16};
    return add_tensor(m, within(at, ".weight", ".weight"), type_of_rank[shape.rank], shape, error);
}

static bool add_weight_and_bias(vf_ggml_model *m, names at, vf_ggml_shape shape, vf_error *error) {
    vf_ggml_shape bias = {1, {shape.sizes[0]}};
    return add_weight(m, at, shape, error) &&
           add_tensor(m, within(at, ".bias", ".bias"), VF_GGML_F32, bias, error);
}

static bool add_norm(vf_ggml_model *m, names at, vf_error *error) {
    return add_weight_and_bias(m, at, (vf_ggml_shape){1, {m->header.encoder.width}}, error);
}

static bool add_convolution(vf_ggml_model *m, names at, int64_t inputs, vf_error *error) {
    int64_t width = m->header.encoder.width, taps = 3;
    if (!add_weight_and_bias(m, at, (vf_ggml_shape){3, {width, inputs, taps}}, error))
        return false;
    // whisper.cpp takes this bias as a column.
    m->tensors.items[m->tensors.count - 1].shape = (vf_ggml_shape){2, {width, 1}};
    return true;
}

static bool add_positions(vf_ggml_model *m, names at, vf_ggml_stack stack, vf_error *error) {
    return add_tensor(m, within(at, "embed_positions.weight", "positional_embedding"), VF_GGML_F32,
                      (vf_ggml_shape){2, {stack.positions, stack.width}}, error);
}

static bool add_attention(vf_ggml_model *m, names at, vf_error *error) {
    int64_t width = m->header.encoder.width;
    vf_ggml_shape square = {2, {width, width}};
    return add_norm(m, within(at, "_layer_norm", "_ln"), error) &&
           add_weight_and_bias(m, within(at, ".q_proj", ".query"), square, error) &&
           add_weight(m, within(at, ".k_proj", ".key"), square, error) &&
           add_weight_and_bias(m, within(at, ".v_proj", ".value"), square, error) &&
           add_weight_and_bias(m, within(at, ".out_proj", ".out"), square, error);
}

static bool add_feed_forward(vf_ggml_model *m, names at, vf_error *error) {
    int64_t width = m->header.encoder.width;
    vf_ggml_shape widening = {2, {4 * width, width}}, narrowing = {2, {width, 4 * width}};
    return add_norm(m, within(at, "final_layer_norm", "mlp_ln"), error) &&
           add_weight_and_bias(m, within(at, "fc1", "mlp.0"), widening, error) &&
           add_weight_and_bias(m, within(at, "fc2", "mlp.2"), narrowing, error);
}

static bool add_blocks(vf_ggml_model *m, const char *stack, int count, bool attends_to_encoder,
                       vf_error *error) {
    for (int i = 0; i < count; i++) {
        names at = layer_of(stack, i);
        if (!add_attention(m, within(at, "self_attn", "attn"), error) ||
            (attends_to_encoder &&
             !add_attention(m, within(at, "encoder_attn", "cross_attn"), error)) ||
            !add_feed_forward(m, at, error))
            return false;
    }
    names beyond = within(layer_of(stack, count), "fc1.weight", "");
    return !vf_tensor_file_find(&m->weights, beyond.hub.text) ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "%s has more %s layers than config.json's %d. Download both from one model.",
                   m->weights.file.path, stack, count);
}

static bool add_encoder(vf_ggml_model *m, vf_error *error) {
    vf_ggml_stack stack = m->header.encoder;
    names at = {{"model.encoder."}, {"encoder."}};
    return add_convolution(m, within(at, "conv1", "conv1"), m->header.bands, error) &&
           add_convolution(m, within(at, "conv2", "conv2"), stack.width, error) &&
           add_positions(m, at, stack, error) &&
           add_blocks(m, "encoder", stack.layers, false, error) &&
           add_norm(m, within(at, "layer_norm", "ln_post"), error);
}

static bool add_decoder(vf_ggml_model *m, vf_error *error) {
    vf_ggml_stack stack = m->header.decoder;
    vf_ggml_shape embedding = {2, {m->header.tokens, stack.width}};
    names at = {{"model.decoder."}, {"decoder."}};
    return add_weight(m, within(at, "embed_tokens", "token_embedding"), embedding, error) &&
           add_positions(m, at, stack, error) &&
           add_blocks(m, "decoder", stack.layers, true, error) &&
           add_norm(m, within(at, "layer_norm", "ln"), error);
}

static bool open_weights(vf_ggml_model *m, const char *path, vf_error *error) {
    if (vf_path_kind_of(path) == VF_PATH_ABSENT)
        return VF_FAIL(
            error, VF_BAD_INPUT,
            "there is no %s, and weights in other forms cannot be converted. " VF_WHERE_MODELS_ARE,
            path);
    return vf_refuse_lookalikes(path, error) && vf_safetensors_open(&m->weights, path, error) &&
           add_encoder(m, error) && add_decoder(m, error);
}

bool vf_hub_model_read(vf_ggml_model *m, const char *path, vf_error *error) {
    *m = (vf_ggml_model){0};
    bool is_folder = vf_path_kind_of(path) == VF_PATH_FOLDER;
    char *folder = is_folder ? vf_format(error, "%s", path) : vf_path_parent(path, error);
    char *weights = vf_format(error, "%s%s", path, is_folder ? "/model.safetensors" : "");
    bool ok = folder && weights && read_config(&m->header, folder, error) &&
              open_weights(m, weights, error) &&
              vf_vocabulary_read(&m->vocabulary, folder, m->header.tokens, error);
    vf_free(folder);
    vf_free(weights);
    return ok;
}
