// Packed messages of one type merge when they are joined, so the graph grows by a small message for
// each node. Only the frames around the graph and the weights are written by hand.
#include "formats/onnx_writer.h"

#include "base/numbers.h"
#include "base/strings.h"
#include "formats/onnx.pb-c.h"
#include "formats/signature.h"
#include "voicefit.h"

#include <assert.h>

enum { IR_VERSION = 8, OPSET = 15, MAX_INPUTS = 6 };

static void pack(vf_buffer *into, const ProtobufCMessage *message, vf_error *error) {
    int64_t before = into->count, bytes = (int64_t)protobuf_c_message_get_packed_size(message);
    if (error->status == VF_OK && vf_buffer_resize(into, before + bytes, error))
        protobuf_c_message_pack(message, (uint8_t *)into->items + before);
}

// What comes before a field of so many bytes.
static void put_frame(vf_buffer *into, int field, int64_t bytes, vf_error *error) {
    uint8_t frame[1 + VF_MAX_VARINT_BYTES] = {(uint8_t)(field << 3 | VF_WIRE_BYTES)};
    int count = 1;
    for (; bytes >= 0x80; bytes >>= 7)
        frame[count++] = (uint8_t)(bytes | 0x80);
    frame[count++] = (uint8_t)bytes;
    vf_buffer_add(into, frame, count, error);
}

static vf_onnx_value value_named(const char *name) {
    vf_onnx_value value;
    snprintf(value.name, sizeof value.name, "%s", name);
    return value;
}

static void declare(vf_onnx_writer *w, const char *name, vf_onnx_type type, const char *const *axes,
                    bool is_output) {
    Onnx__Dimension dimensions[VF_ONNX_MAX_AXES], *list[VF_ONNX_MAX_AXES];
    Onnx__Shape shape = ONNX__SHAPE__INIT;
    shape.dim = list;
    for (; *axes; axes++, shape.n_dim++) {
        assert(shape.n_dim < VF_ONNX_MAX_AXES);
        Onnx__Dimension *d = list[shape.n_dim] = &dimensions[shape.n_dim];
        onnx__dimension__init(d);
        d->has_dim_value = vf_parse_integer(*axes, &d->dim_value);
        d->dim_param = d->has_dim_value ? NULL : (char *)*axes;
    }
    Onnx__TensorType tensor = {PROTOBUF_C_MESSAGE_INIT(&onnx__tensor_type__descriptor),
                               .has_elem_type = true, .elem_type = (int32_t)type, .shape = &shape};
    Onnx__Type whole = {PROTOBUF_C_MESSAGE_INIT(&onnx__type__descriptor), .tensor_type = &tensor};
    Onnx__Value value = {PROTOBUF_C_MESSAGE_INIT(&onnx__value__descriptor), .name = (char *)name,
                         .type = &whole};
    Onnx__Graph graph = ONNX__GRAPH__INIT;
    graph.input = graph.output = (Onnx__Value *[]){&value};
    graph.n_input = !is_output;
    graph.n_output = is_output;
    pack(&w->graph, &graph.base, w->error);
}

vf_onnx_value vf_onnx_input(vf_onnx_writer *w, const char *name, vf_onnx_type type,
                            const char *const *axes) {
    declare(w, name, type, axes, false);
    return value_named(name);
}

void vf_onnx_output(vf_onnx_writer *w, vf_onnx_value value, vf_onnx_type type,
                    const char *const *axes) {
    declare(w, value.name, type, axes, true);
}

vf_onnx_value vf_onnx_weight(vf_onnx_writer *w, const char *name, int rank, const int64_t *sizes) {
    if (!vf_tensor_file_find(&w->weights, name))
        vf_tensor_file_declare(&w->weights, "", name, VF_FILE_F32, rank, sizes, w->error);
    return value_named(name);
}

static Onnx__Attribute attribute_of(vf_onnx_attribute *given) {
    return (Onnx__Attribute){PROTOBUF_C_MESSAGE_INIT(&onnx__attribute__descriptor),
                             .name = (char *)given->name,
                             .has_f = given->type == VF_ONNX_A_FLOAT,
                             .f = given->real,
                             .has_i = given->type == VF_ONNX_AN_INT,
                             .i = given->ints[0],
                             .n_ints = given->type == VF_ONNX_INTS ? (size_t)given->count : 0,
                             .ints = given->ints,
                             .has_type = true,
                             .type = (int32_t)given->type};
}

vf_onnx_value vf_onnx_apply(vf_onnx_writer *w, vf_onnx_operator op, const vf_onnx_value *inputs,
                            int count) {
    assert(count <= MAX_INPUTS);
    vf_onnx_value output = value_named(op.output ? op.output : "");
    if (!op.output)
        snprintf(output.name, sizeof output.name, "%s_%d", op.type, ++w->values);

    char *names[MAX_INPUTS];
    for (int i = 0; i < count; i++)
        names[i] = (char *)inputs[i].name;
    Onnx__Attribute attributes[VF_ONNX_MAX_ATTRIBUTES], *list[VF_ONNX_MAX_ATTRIBUTES];
    size_t given = 0;
    for (; given < VF_ONNX_MAX_ATTRIBUTES && op.attributes[given].name; given++) {
        attributes[given] = attribute_of(&op.attributes[given]);
        list[given] = &attributes[given];
    }
    Onnx__Node node = {PROTOBUF_C_MESSAGE_INIT(&onnx__node__descriptor),
                       .n_input = (size_t)count,
                       .input = names,
                       .n_output = 1,
                       .output = (char *[]){output.name},
                       .op_type = (char *)op.type,
                       .n_attribute = given,
                       .attribute = list};
    Onnx__Graph graph = {PROTOBUF_C_MESSAGE_INIT(&onnx__graph__descriptor), .n_node = 1,
                         .node = (Onnx__Node *[]){&node}};
    pack(&w->graph, &graph.base, w->error);
    return output;
}

static vf_onnx_value constant(vf_onnx_writer *w, vf_onnx_attribute value) {
    return vf_onnx_apply(w, (vf_onnx_operator){"Constant", {value}}, NULL, 0);
}

vf_onnx_value vf_onnx_float(vf_onnx_writer *w, float value) {
    return constant(w, (vf_onnx_attribute)VF_ONNX_FLOAT_IS("value_float", value));
}

vf_onnx_value vf_onnx_int(vf_onnx_writer *w, int64_t value) {
    return constant(w, (vf_onnx_attribute)VF_ONNX_INT_IS("value_int", value));
}

vf_onnx_value vf_onnx_ints(vf_onnx_writer *w, const int64_t *values, int count) {
    assert(count <= VF_ONNX_MAX_INTS);
    vf_onnx_attribute list = {"value_ints", VF_ONNX_INTS, count};
    memcpy(list.ints, values, (size_t)count * sizeof *values);
    return constant(w, list);
}

void vf_onnx_property(vf_onnx_writer *w, const char *key, const char *value) {
    Onnx__Property property = {PROTOBUF_C_MESSAGE_INIT(&onnx__property__descriptor),
                               .key = (char *)key, .value = (char *)value};
    Onnx__Model model = {PROTOBUF_C_MESSAGE_INIT(&onnx__model__descriptor), .n_metadata_props = 1,
                         .metadata_props = (Onnx__Property *[]){&property}};
    pack(&w->properties, &model.base, w->error);
}

static int64_t data_bytes(const vf_file_tensor *weight) {
    return weight->elements * vf_file_type_bytes(weight->type);
}

// All of a graph's initializer that comes before its values.
static void put_weight_head(vf_buffer *into, vf_file_tensor *weight, vf_error *error) {
    Onnx__Tensor tensor = {PROTOBUF_C_MESSAGE_INIT(&onnx__tensor__descriptor),
                           .n_dims = (size_t)weight->rank,
                           .dims = weight->sizes,
                           .has_data_type = true,
                           .data_type = VF_ONNX_FLOAT,
                           .name = weight->name};
    vf_buffer fields = {0};
    pack(&fields, &tensor.base, error);
    put_frame(&fields, VF_ONNX_TENSOR_RAW_DATA, data_bytes(weight), error);
    put_frame(into, VF_ONNX_GRAPH_INITIALIZER, fields.count + data_bytes(weight), error);
    vf_buffer_add(into, fields.items, fields.count, error);
    vf_free(fields.items);
}

// The graph comes last, so that a file which is cut short never passes for a whole one.
static void put_model_head(vf_buffer *into, vf_onnx_writer *w) {
    Onnx__OperatorSet opset = {PROTOBUF_C_MESSAGE_INIT(&onnx__operator_set__descriptor),
                               .has_version = true, .version = OPSET};
    Onnx__Model model = {PROTOBUF_C_MESSAGE_INIT(&onnx__model__descriptor),
                         .has_ir_version = true,
                         .ir_version = IR_VERSION,
                         .producer_name = "voicefit",
                         .producer_version = VOICEFIT_VERSION,
                         .doc_string = VF_ONNX_SIGNATURE VF_UNSIGNED,
                         .n_opset_import = 1,
                         .opset_import = (Onnx__OperatorSet *[]){&opset}};
    vf_buffer heads = {0};
    for (int i = 0; i < w->weights.tensors.count; i++)
        put_weight_head(&heads, &w->weights.tensors.items[i], w->error);
    pack(into, &model.base, w->error);
    if (w->properties.count)
        vf_buffer_add(into, w->properties.items, w->properties.count, w->error);
    put_frame(into, VF_ONNX_MODEL_GRAPH, w->graph.count + heads.count + w->weights.data_bytes,
              w->error);
    vf_free(heads.items);
}

static bool append(vf_onnx_writer *w, const vf_buffer *part) {
    return w->error->status == VF_OK &&
           vf_file_append_bytes(&w->weights.file, part->items, part->count, w->error);
}

bool vf_onnx_create(vf_onnx_writer *w, const char *path) {
    const int64_t max_weight_bytes = 2000 * VF_MIB; // a message of protobuf's stays under 2 GiB
    if (w->weights.data_bytes > max_weight_bytes)
        return VF_FAIL(w->error, VF_BAD_INPUT,
                       "%s would hold %s of weights, which is too much for an ONNX file.", path,
                       vf_size_text(w->weights.data_bytes).text);
    Onnx__Graph graph = {PROTOBUF_C_MESSAGE_INIT(&onnx__graph__descriptor), .name = "voice"};
    pack(&w->graph, &graph.base, w->error);

    vf_buffer head = {0};
    put_model_head(&head, w);
    bool ok = w->error->status == VF_OK && vf_file_create(&w->weights.file, path, w->error) &&
              append(w, &head) && append(w, &w->graph);
    for (int i = 0; ok && i < w->weights.tensors.count; i++) {
        vf_file_tensor *weight = &w->weights.tensors.items[i];
        head.count = 0;
        put_weight_head(&head, weight, w->error);
        ok = append(w, &head);
        weight->offset = w->weights.file.bytes;
        w->weights.file.bytes += data_bytes(weight);
    }
    vf_free(head.items);
    return ok;
}

void vf_onnx_writer_close(vf_onnx_writer *w) {
    vf_tensor_file_close(&w->weights);
    VF_FREE_ALL(w->graph.items, w->properties.items);
    *w = (vf_onnx_writer){0};
}
