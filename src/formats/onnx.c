// The model, its graph and the initializers are walked field by field, so that no weight is read.
// Nodes are small, and protobuf-c unpacks them one at a time.
#include "formats/onnx.h"

#include "base/numbers.h"
#include "base/unicode.h"
#include "formats/onnx.pb-c.h"
#include "formats/onnx_codes.h"

// Far beyond any voice. They bound the memory and the time that a file can cost.
enum { MAX_TENSORS = 4000, MAX_NODES = 50000, MAX_NODE_BYTES = 1 << 14, MAX_NAME_BYTES = 256 };

typedef struct {
    vf_onnx_graph *graph;
    const vf_file *file;
    vf_error *error;
    int nodes; // seen so far
} reader;

// The bytes of the file from `at` to `end - 1`.
typedef struct {
    int64_t at, end;
} span;

typedef struct {
    uint64_t number, wire_type;
    uint64_t value; // of a varint
    span bytes;     // of any other type
} field;

static bool damaged(const reader *r, const char *cause) {
    return VF_FAIL(r->error, VF_BAD_INPUT,
                   "%s is not a whole ONNX model: %s. Check the path, or copy the file again.",
                   r->file->path, cause);
}

static bool cut_short(const reader *r, const span *message) {
    return damaged(r, message->end == r->file->bytes ? "it is cut short"
                                                     : "a field runs past its message");
}

static bool too_large(const reader *r) {
    return VF_FAIL(r->error, VF_BAD_INPUT,
                   "%s has far more tensors or nodes than any voice. Check the path.",
                   r->file->path);
}

static bool read_varint(const reader *r, span *from, uint64_t *value) {
    unsigned char bytes[VF_MAX_VARINT_BYTES];
    int64_t count = vf_min(VF_COUNT(bytes), from->end - from->at);
    if (!vf_file_read(r->file, from->at, bytes, count, r->error))
        return false;
    *value = 0;
    for (int i = 0; i < count; i++) {
        *value |= (uint64_t)(bytes[i] & 0x7f) << 7 * i;
        if (bytes[i] < 0x80) {
            from->at += i + 1;
            return true;
        }
    }
    return count < VF_COUNT(bytes) ? cut_short(r, from) : damaged(r, "a number in it has no end");
}

// False at the end of the message, and on failure.
static bool next_field(const reader *r, span *message, field *f) {
    uint64_t tag = 0, bytes = 0;
    if (r->error->status != VF_OK || message->at == message->end || !read_varint(r, message, &tag))
        return false;
    *f = (field){tag >> 3, tag & 7};
    if (!f->number)
        return damaged(r, "it has a field without a number");
    switch (f->wire_type) {
    case VF_WIRE_VARINT:
        return read_varint(r, message, &f->value);
    case VF_WIRE_FIXED64:
        bytes = 8;
        break;
    case VF_WIRE_FIXED32:
        bytes = 4;
        break;
    case VF_WIRE_BYTES:
        if (!read_varint(r, message, &bytes))
            return false;
        break;
    default:
        return damaged(r, "it has a field of an unknown type");
    }
    if (bytes > (uint64_t)(message->end - message->at))
        return cut_short(r, message);
    f->bytes = (span){message->at, message->at + (int64_t)bytes};
    message->at = f->bytes.end;
    return true;
}

static bool add_axis(const reader *r, vf_file_tensor *tensor, uint64_t size) {
    if (tensor->rank == VF_FILE_MAX_RANK || size > INT32_MAX ||
        __builtin_mul_overflow(tensor->elements, (int64_t)size, &tensor->elements))
        return damaged(r, "a tensor has an impossible shape");
    tensor->sizes[tensor->rank++] = (int64_t)size;
    return true;
}

// They come one to a field, or packed.
static void read_axes(const reader *r, field f, vf_file_tensor *tensor) {
    if (f.wire_type == VF_WIRE_VARINT)
        add_axis(r, tensor, f.value);
    while (f.bytes.at < f.bytes.end && read_varint(r, &f.bytes, &f.value) &&
           add_axis(r, tensor, f.value))
        continue;
}

static void read_name(const reader *r, span text, char name[MAX_NAME_BYTES]) {
    int64_t bytes = vf_min(text.end - text.at, MAX_NAME_BYTES - 1);
    name[bytes] = '\0';
    vf_file_read(r->file, text.at, name, bytes, r->error);
}

static vf_file_type file_type_of(uint64_t type) {
    return type == VF_ONNX_FLOAT      ? VF_FILE_F32
           : type == VF_ONNX_FLOAT16  ? VF_FILE_F16
           : type == VF_ONNX_BFLOAT16 ? VF_FILE_BF16
           : type == VF_ONNX_DOUBLE   ? VF_FILE_F64
                                      : VF_FILE_OTHER;
}

// Messages show its name, so that must be one line of text.
static bool add_tensor(const reader *r, vf_file_tensor tensor, const char *name) {
    vf_tensor_file *list = &r->graph->initializers;
    char line[MAX_NAME_BYTES];
    snprintf(line, sizeof line, "%s", name);
    if (list->tensors.count == MAX_TENSORS)
        return too_large(r);
    return vf_tensor_file_add(list, tensor, "", vf_collapse_spaces(line), r->error);
}

static bool read_initializer(reader *r, span message) {
    vf_file_tensor tensor = {.elements = 1};
    char name[MAX_NAME_BYTES] = "";
    uint64_t type = 0;
    bool is_external = false;
    span data = {0};
    for (field f; next_field(r, &message, &f);)
        if (f.number == VF_ONNX_TENSOR_DIMS)
            read_axes(r, f, &tensor);
        else if (f.number == VF_ONNX_TENSOR_DATA_TYPE)
            type = f.value;
        else if (f.number == VF_ONNX_TENSOR_NAME)
            read_name(r, f.bytes, name);
        else if (f.number == VF_ONNX_TENSOR_RAW_DATA || f.number == VF_ONNX_TENSOR_FLOAT_DATA)
            data = f.bytes; // packed floats are laid out like raw ones
        else if (f.number == VF_ONNX_TENSOR_DATA_LOCATION)
            is_external = f.value != 0;
    if (r->error->status != VF_OK)
        return false;

    if (type == VF_ONNX_INT8 || type == VF_ONNX_UINT8)
        return VF_FAIL(r->error, VF_BAD_INPUT,
                       "%s is quantised to 8 bits, which voicefit does not read. Give the float32 "
                       "model that it was made from.",
                       r->file->path);
    if (is_external)
        return VF_FAIL(r->error, VF_BAD_INPUT,
                       "%s keeps its weights in other files, which voicefit does not read. Save it "
                       "as one file.",
                       r->file->path);
    tensor.type = file_type_of(type);
    tensor.offset = data.at;
    if (tensor.type == VF_FILE_OTHER)
        return true;
    if (tensor.elements > r->file->bytes ||
        tensor.elements * vf_file_type_bytes(tensor.type) != data.end - data.at)
        return damaged(r, "a tensor's shape does not match its bytes");
    return add_tensor(r, tensor, name);
}

static int64_t first_integer(const Onnx__Node *node, const char *attribute) {
    for (size_t i = 0; i < node->n_attribute; i++) {
        const Onnx__Attribute *a = node->attribute[i];
        if (a->name && strcmp(a->name, attribute) == 0 && a->n_ints)
            return a->ints[0];
    }
    return 1;
}

static bool keep_node(const reader *r, const Onnx__Node *node) {
    vf_onnx_graph *graph = r->graph;
    if (graph->nodes.count == MAX_TENSORS)
        return too_large(r);
    vf_onnx_node blank = {.stride = first_integer(node, "strides"),
                          .dilation = first_integer(node, "dilations")};
    if (!VF_PUSH(graph->nodes, r->error, blank))
        return false;
    vf_onnx_node *kept = &graph->nodes.items[graph->nodes.count - 1];
    kept->op_type = vf_format(r->error, "%.*s", MAX_NAME_BYTES - 1, node->op_type);
    for (size_t i = 0; i < VF_ONNX_NODE_INPUTS; i++)
        kept->inputs[i] = vf_format(r->error, "%.*s", MAX_NAME_BYTES - 1,
                                    i < node->n_input ? node->input[i] : "");
    return r->error->status == VF_OK;
}

static bool take_node(const reader *r, const Onnx__Node *node) {
    const vf_file_tensor *weight = NULL;
    for (size_t i = 0; !weight && i < node->n_input && i < VF_ONNX_NODE_INPUTS; i++)
        weight = vf_tensor_file_find(&r->graph->initializers, node->input[i]);
    if (!weight || !node->op_type || !node->n_output)
        return true;
    bool is_alias = strcmp(node->op_type, "Identity") == 0 || strcmp(node->op_type, "Cast") == 0;
    return is_alias ? add_tensor(r, *weight, node->output[0]) : keep_node(r, node);
}

static void *allocate(void *error, size_t bytes) {
    return vf_alloc((int64_t)bytes, 1, error);
}

static void release(void *error, void *memory) {
    (void)error;
    vf_free(memory);
}

static bool read_node(reader *r, span message) {
    uint8_t packed[MAX_NODE_BYTES];
    int64_t bytes = message.end - message.at;
    if (++r->nodes > MAX_NODES)
        return too_large(r);
    if (bytes > MAX_NODE_BYTES) // it holds a constant or a subgraph
        return true;
    if (!vf_file_read(r->file, message.at, packed, bytes, r->error))
        return false;
    ProtobufCAllocator allocator = {allocate, release, r->error};
    Onnx__Node *node = onnx__node__unpack(&allocator, (size_t)bytes, packed);
    if (!node)
        return damaged(r, "a node is malformed");
    bool ok = take_node(r, node);
    onnx__node__free_unpacked(node, &allocator);
    return ok;
}

static bool read_each(reader *r, span message, uint64_t number, bool (*read)(reader *, span)) {
    for (field f; next_field(r, &message, &f);)
        if (f.number == number && f.wire_type == VF_WIRE_BYTES && !read(r, f.bytes))
            return false;
    return r->error->status == VF_OK;
}

bool vf_onnx_read(vf_onnx_graph *graph, const vf_file *file, vf_error *error) {
    reader r = {graph, file, error};
    span model = {0, file->bytes}, found = {0};
    for (field f; next_field(&r, &model, &f);)
        if (f.number == VF_ONNX_MODEL_GRAPH && f.wire_type == VF_WIRE_BYTES)
            found = f.bytes;
    if (!found.end)
        return damaged(&r, "it has no graph");
    return read_each(&r, found, VF_ONNX_GRAPH_INITIALIZER, read_initializer) &&
           read_each(&r, found, VF_ONNX_GRAPH_NODE, read_node);
}

void vf_onnx_graph_free(vf_onnx_graph *graph) {
    vf_tensor_file_close(&graph->initializers);
    for (int n = 0; n < graph->nodes.count; n++) {
        vf_free(graph->nodes.items[n].op_type);
        for (int i = 0; i < VF_ONNX_NODE_INPUTS; i++)
            vf_free(graph->nodes.items[n].inputs[i]);
    }
    vf_free(graph->nodes.items);
    *graph = (vf_onnx_graph){0};
}
